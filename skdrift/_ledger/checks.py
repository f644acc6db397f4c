"""Checks of a call against what a ledger holds. None of them changes anything."""

import warnings
from collections.abc import Hashable

import numpy as np

from skdrift._engine.design import MAX_BYTES
from skdrift._jit.arrays import Floats, Integers
from skdrift._ledger.account import KEPT_WAITS, Account
from skdrift._ledger.book import EXPIRED, NONE, Book
from skdrift._ledger.digests import id_digests, plain_id
from skdrift._ledger.entries import Clock, first_of_each
from skdrift._ledger.features import SPARSE, Form

MAX_PENDING = 10_000_000


def skip_forgotten(
    is_new: np.ndarray, times: Floats, book: Book, clock: Clock, what: str
) -> Integers:
    """Return the new entries, less any so old that they may have been known and forgotten."""
    is_old = is_new & (times < book.forgotten)
    if is_old.any():
        warnings.warn(
            f"Each {what} dated before {clock.show(book.forgotten)} is skipped, as ids "
            f"that old are no longer remembered. This call has {is_old.sum():,}.",
            stacklevel=3,
        )
    return np.flatnonzero(is_new & ~is_old)


def refuse_early(ids: list[Hashable], label_times: Floats, times: Floats, clock: Clock) -> None:
    if (is_early := label_times < times).any():
        first = is_early.argmax()
        raise ValueError(
            f"A label cannot come before its row, but that of id {ids[first]!r} is dated "
            f"{clock.show(label_times[first])}, and the row {clock.show(times[first])}. Correct "
            f"the time, or leave the id out; this call has {is_early.sum():,} such."
        )


def refuse_too_many(account: Account, n_new: int, form: Form) -> None:
    n_values = 2 * len(account.labels) + (0 if form.container == SPARSE else form.width)
    limit = min(MAX_PENDING, MAX_BYTES // (8 * max(n_values, 1)))
    if (n_pending := len(account.features.slots) + n_new) > limit:
        raise ValueError(
            f"There would be {n_pending:,} pending rows, and the limit for such rows is {limit:,}. "
            f"Call advance, shorten the wait, or add a sample of the rows."
        )


def refuse_reused(ids: list[Hashable], times: Floats, digests: np.ndarray, book: Book) -> None:
    """Refuse an id that another row has, in the book or earlier in the call."""
    slots, first = book.find(ids), first_of_each(ids)
    known_times, known = book.look_up("time", slots), book.look_up("digest", slots)
    other_time = (times != times[first]) | (abs(times - known_times) > 0)
    other_values = (digests != digests[first]) | ((known != 0) & (known != digests))
    if (is_reused := other_time | other_values).any():
        row = is_reused.argmax()
        raise ValueError(
            f"The id {ids[row]!r} already belongs to a row with "
            f"{'another time' if other_time[row] else 'other values'}; this call has "
            f"{is_reused.sum():,} such. Each row needs an id of its own for good, and a frame's "
            f"index may restart with each file. A row that is repeated must come as it first did."
        )


def warn_of_misspelt(ids: list[Hashable], book: Book, *, are_rows: bool) -> None:
    """Warn if most unknown ids are other spellings of the ids that they were meant to meet."""
    if not (book.slot_of and ids and isinstance(ids[0], str)):
        return
    unknown = [each for each in ids if each not in book.slot_of]
    if not unknown or (are_rows and len(book.slot_of) + sum(book.n_forgotten) == book.n_added):
        return
    records = book.records
    slots = np.flatnonzero((records["number"] == NONE) == are_rows)
    slots = slots[np.isin(records["id_digest"][slots], id_digests(unknown))]
    known = {plain_id(each): each for each in records["id"][slots] if isinstance(each, str)}
    pairs = [
        (each, known[key]) for each in unknown if known and (key := plain_id(str(each))) in known
    ]
    # Most rows may have no label, so those are measured against the labels that wait.
    n_waiting = np.count_nonzero(records["number"] == NONE) if are_rows else len(unknown)
    if pairs and 2 * len(pairs) >= min(n_waiting, len(unknown)):
        warnings.warn(
            f"The id {pairs[0][0]!r} does not match {pairs[0][1]!r}, which the ledger has; this "
            f"call has {len(pairs):,} such. Spell the ids of rows and labels alike.",
            stacklevel=4,
        )


def warn_of_expired(slots: Integers, book: Book) -> None:
    if 2 * (n_expired := np.count_nonzero(book.look_up("state", slots) == EXPIRED)) > len(slots):
        warnings.warn(
            f"{n_expired:,} of these labels cannot be learnt, as a row is kept for only "
            f"{KEPT_WAITS} waits. Give a longer wait.",
            stacklevel=3,
        )
