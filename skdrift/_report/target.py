"""Whether a target holds classes or numbers, and which of its numbers are no outcomes."""

import re
from numbers import Real
from typing import Any

import numpy as np

from skdrift._evaluation.inputs import encode_labels, encode_numbers
from skdrift._parameters import check_option
from skdrift._schema.cells import is_missing
from skdrift._targets.labels import factorize
from skdrift._targets.numbers import look_measured
from skdrift._text import counted

KINDS = "auto", "classes", "numbers"

_FAR = 4.0  # A far value is at least this many times as far from the middle as the next value in.
_CHANCE = 0.005  # That the largest value of a heavy tail is taken to be far.
_NINES = re.compile(r"(-99+|999+)(\.9)?")


def is_numeric(target: Any, kind: str) -> tuple[bool, list[str]]:
    """Return whether a target is taken as numbers, and a note if it could have been either."""
    check_option("target_kind", kind, KINDS)
    if kind != "auto":
        return kind == "numbers", []
    labels, positions = factorize(target)
    present = [index for index, label in enumerate(labels) if not is_missing(label)]
    labels = [labels[index] for index in present]
    dtype = str(getattr(target, "dtype", getattr(target, "type", "")))
    if dtype.lower().startswith(("categor", "dictionary")):
        return False, []
    numeric = look_measured(labels, np.bincount(positions)[present])
    if len(labels) < 3 or not all(isinstance(each, Real) and each % 1 == 0 for each in labels):
        return numeric, []
    taken, other = KINDS[1 + numeric], KINDS[2 - numeric]
    return numeric, [
        f"The target's {len(labels):,} different whole numbers were taken as {taken}. If they are "
        f"{other}, pass --target-kind {other} or, in Python, target_kind={other!r}."
    ]


def read_target(target: Any, kind: str) -> tuple[np.ndarray, np.ndarray, bool, list[str]]:
    """Return the distinct values, each row's position there or −1, and `is_numeric`'s answers."""
    numeric, notes = is_numeric(target, kind)
    try:
        values, codes = (encode_numbers if numeric else encode_labels)(target, allow_missing=True)
    except ValueError as error:
        raise ValueError(f"The target must be a column of {KINDS[1 + numeric]}. {error}") from None
    return values, codes, numeric, notes


def find_strays(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return which rows of a numeric target hold a code or a typo, and notes that name those."""
    counts, notes = np.bincount(codes[codes >= 0]), []
    if len(values) < 4:
        return np.zeros(len(codes), bool), []
    is_far = _are_far(values, counts.sum())
    is_typo = is_far & (counts <= max(2, counts.sum() / 1000))
    is_code = ~is_typo & _are_codes(values, counts, is_far)
    for are, note in (
        (is_code, "Left out, as a code for a missing target: {}."),
        (is_typo, "Left out, as so far from every other target that it may be a typo: {}."),
        (is_far & ~is_typo & ~is_code, "Far from the other targets, but kept as real: {}."),
    ):
        named = [f"{values[i]:,.12g} in {counted(counts[i], 'row')}" for i in np.flatnonzero(are)]
        named[5:] = [f"and {len(named) - 5:,} more"] * (len(named) > 5)
        notes += [note.format("; ".join(named))] * bool(named)
    return (is_code | is_typo)[codes], notes


def _are_far(values: np.ndarray, n_rows: int) -> np.ndarray:
    """Return which distinct values lie beyond a gap that their tail would not leave by chance.

    In a tail of index g, the log of the ratio of the i-th largest value to the next is exponential
    with mean g / i (Rényi 1953). So the heavier the tail, the wider the gap must be.
    """
    distances = np.abs(values - np.median(values))
    logs = np.log(np.sort(distances[distances > 0])[::-1])
    most = min(max(n_rows // 100, 10), max(len(values) // 8, 1))
    index = (logs[most] - logs[2 * most]) / np.log(2)
    least = np.maximum(np.log(_FAR), -np.log(_CHANCE) * index / np.arange(1, most + 1))
    gaps = np.flatnonzero(-np.diff(logs[: most + 1]) > least)
    return distances > (np.exp(logs[gaps[-1] + 1]) * 2 if len(gaps) else np.inf)


def _are_codes(values: np.ndarray, counts: np.ndarray, is_far: np.ndarray) -> np.ndarray:
    """Return which distinct values repeat, stand apart, and are negative or all nines."""
    is_repeated = counts >= 3
    is_nines = is_repeated & [bool(_NINES.fullmatch(f"{value:.12g}")) for value in values]
    rest = values[~(is_far | is_nines)]
    is_apart = is_far.copy()
    if len(rest) > 10:
        beyond = abs(values - values.clip(rest[0], rest[-1]))
        is_apart |= is_nines & (beyond > np.ptp(rest) / 2)
        # A sole negative value is apart, unless it is −1 or common enough to be a lost stake.
        is_apart[0] |= values[0] < -1 and values[1] >= 0 and counts[0] < counts.sum() / 3
    return is_repeated & is_apart & (is_nines | (values < 0))
