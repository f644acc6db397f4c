"""Learning a call: which of its rows, when, and in what order."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._model import copies, order
from skdrift._model.batch import Batch, join
from skdrift._model.copies import Recent
from skdrift._model.delay import NOT_LATE, Late
from skdrift._model.model import Model
from skdrift._schema import blocks

_MIN_PIECE = 64
_WATCHED = 256  # A round is checked for a change after each stretch of this many rows.

_ARE_DISTINCT = ContextVar("are_distinct", default=False)


@contextlib.contextmanager
def distinct_rows() -> Iterator[None]:
    """Take no row for a copy, in any model that is called: the caller has told them apart by id."""
    token = _ARE_DISTINCT.set(True)
    try:
        yield
    finally:
        _ARE_DISTINCT.reset(token)


def learn(model: Model, batch: Batch, *, whole: bool = False) -> None:
    """Learn a checked batch as one call, which may be the `whole` of a training set."""
    model.accept(batch)
    n_given = int(np.count_nonzero(batch.targets.weights))
    if not _is_mended(model, n_given, whole):
        if n_given:
            learn_by_row(model, batch)
        return
    rows, recent = _select(model, batch, whole)
    # Changes are dated among all the rows given, and an export mostly starts with its copies.
    n_before = int(np.count_nonzero(batch.targets.weights[: rows[0]])) if len(rows) else 0
    model.learner.count_copies(n_before)
    call = batch if len(rows) == batch.block.n_rows else batch.take(rows)
    if not model.delay.is_auto:
        mended = _order(model, call, slice(None))
        model.learn_rows(call if mended is None else call.take(mended), NOT_LATE, None)
    elif len(rows) and call.targets.are_numbers:
        _learn_together(model, [call])
    elif len(rows):
        for group in model.split.add(call, model.target.codes, lambda: _is_steady(model, call)):
            _learn_together(model, group)
    model.learner.count_copies(n_given - len(rows) - n_before)
    model.recent = recent  # Only now, or a call that is cut short and made again would be a copy.


def learn_by_row(model: Model, batch: Batch, out: Floats | None = None) -> None:
    """Learn each row as a call of its own, having first written its probabilities to `out`."""
    model.accept(batch)
    release(model)
    model.learn_rows(batch, NOT_LATE, out)


def release(model: Model) -> None:
    """Learn any calls that are held back."""
    if model.split.is_open:
        _learn_together(model, model.split.close())


def plan(model: Model, batch: Batch, *, whole: bool) -> list[Integers]:
    """Return the rows of each round in which a call would be learnt, were it not held back."""
    rows = np.flatnonzero(batch.targets.weights)
    if _is_mended(model, len(rows), whole):
        rows = _select(model, batch, whole)[0]
        mended = _order(model, batch, rows)
        rows = rows if mended is None else rows[mended]
    rounds = model.delay.rounds(model.learner, len(rows), len(batch.targets.classes))
    return [rows[part] for part in rounds]


def _is_mended(model: Model, n_rows: int, whole: bool) -> bool:
    """Return whether a call is looked at as a whole. With a delay in rows, only a fit is."""
    if model.delay.is_auto:
        return n_rows > 1 or (n_rows == 1 and model.split.is_open)
    return whole and n_rows >= copies.MIN_ROWS


def _select(model: Model, batch: Batch, whole: bool) -> tuple[Integers, Recent]:
    """Return the rows that have weight and are not copies, and what to remember afterwards."""
    rows, recent, is_auto = np.flatnonzero(batch.targets.weights), model.recent, model.delay.is_auto
    if len(rows) < copies.MIN_ROWS or _ARE_DISTINCT.get():
        return rows, recent
    if not (is_auto or _order(model, batch, rows) is not None):
        return rows, recent
    hashes = copies.hash_rows(batch.block, batch.targets)[rows]
    kept = ~copies.oversampled(hashes)
    rows, hashes = rows[kept], hashes[kept]
    if not is_auto:
        return rows, recent
    # A history may be several exports, one after another.
    n_pieces, found = model.delay.n_rounds(model.learner, len(rows)), []
    for piece in np.array_split(hashes, max(min(n_pieces, len(rows) // _MIN_PIECE), 1)):
        is_copy, recent = recent.sift(piece, 0 if whole else len(hashes))
        found.append(is_copy)
    return rows[~np.concatenate(found)], recent


def _order(model: Model, batch: Batch, rows: slice | Integers) -> Integers | None:
    positions, (label, length) = batch.targets.positions[rows], model.last_run
    seed = [model.settings.fixed.get("random_state") or 0, model.n_rows]
    if batch.targets.are_numbers:
        return order.mend_numbers(batch.targets.labels[positions], label, seed)
    if model.delay.n_rounds(model.learner, len(positions)) > 1:
        return order.mend_history(positions, seed)
    goes_on = len(positions) > 0 and batch.targets.labels[positions[0]] == label
    return order.mend_batch(positions, length * goes_on)


def _is_steady(model: Model, batch: Batch) -> bool:
    """Return whether rows add no input, so that later calls can be checked without them."""
    every = np.ones(batch.block.n_rows, bool)
    return blocks.count_steady_rows(model.columns, batch.block, every) == len(every)


def _learn_together(model: Model, calls: list[Batch]) -> None:
    """Learn calls as one, whose rows were all predicted before any of their labels came."""
    for batch in join(calls):
        mended, targets = _order(model, batch, slice(None)), batch.targets
        for rows in model.delay.rounds(model.learner, batch.block.n_rows, len(targets.classes)):
            _learn_round(model, batch.take(rows if mended is None else mended[rows]))
        classes, lengths = order.runs(targets.positions)
        model.last_run = targets.labels[classes[-1]], int(lengths[-1])


def _learn_round(model: Model, batch: Batch) -> None:
    """Forecast rows, and then learn them.

    After an abrupt change, the first forecasts are outdated, and each further stretch gets its own.
    """

    def forecast(rows: Batch) -> Late:
        model.pause()
        return Late.of(model.learner, blocks.arrange(model.columns, rows.block, None))

    model.target.note_batch(batch.targets)
    n_rows, n_changes = batch.block.n_rows, model.learner.n_changes
    parts = [batch.take(slice(start, start + _WATCHED)) for start in range(0, n_rows, _WATCHED)]
    for part, late in zip(parts, list(map(forecast, parts)), strict=True):
        model.learn_rows(
            part, forecast(part) if model.learner.n_changes > n_changes else late, None
        )
