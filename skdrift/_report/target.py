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
_FAR_NINES = 50.0  # As `_FAR`, for a code such as 999, which may also be a price or a cap.
_CUSTOMARY = re.compile(r"-(99+[78]?|888+|777+|200|32768)(\.9+)?|999+(\.9)?")  # As codes for a gap.
_TOTAL_LOSSES = -1, -100  # As a share, and as a percentage.
_MAX_SPREAD = 20.0  # A lone far value is a typo at this many times the next, however long the tail.
_MIN_TO_JUDGE = 20  # The rows, besides those of the commonest value, that show a tail's length.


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


def find_strays(values: np.ndarray, codes: np.ndarray) -> tuple[Any, Any, list[str]]:
    """Return which rows of a numeric target to leave out, which are odd but stay, and notes."""
    counts, texts = np.bincount(codes[codes >= 0]), [f"{value:.12g}" for value in values]
    is_customary = (counts >= 3) & np.array([bool(_CUSTOMARY.fullmatch(t)) for t in texts], bool)
    is_far = len(values) > 3 and _are_far(values, counts.sum()) & (values != 0)
    if len(rest := values[~(is_far | is_customary)]) < 3:
        return False, False, []
    distances, notes = abs(rest - np.median(rest)), []
    gaps = abs(values - np.median(rest)) / distances.max()
    # A sole negative value is odd, unless it is −1 or common enough to be a lost stake.
    is_sole = (values < -1) & (values[1] >= 0) & (counts >= 3) & (counts < counts.sum() / 3)
    is_odd = is_far | ((is_sole | (is_customary & (gaps > 2))) & (len(rest) > 10))
    # A refund of 25 looks just like a code of −25, so only customary codes are left out.
    are_prices = np.mean([text.endswith("9") for text in texts]) > 0.5
    is_code = is_odd & is_customary & ((values < 0) | ((gaps > _FAR_NINES) & ~are_prices))
    # The longer the others' tail, the further off a typo must be, and more so if there are several.
    is_typo = is_far & (counts < 3) & ~np.isin(values, _TOTAL_LOSSES)
    spread = min(distances.max() / np.median(distances), _MAX_SPREAD)
    is_known = counts.sum() - counts.max() >= _MIN_TO_JUDGE
    least = spread ** min(is_typo.sum(), 2) if is_known else _MAX_SPREAD**2
    is_typo &= (gaps[is_typo] > least).all()
    is_kept = is_odd & ~is_code & ~is_typo
    for are, note in (
        (is_code, "Left out, as a code for a missing target: {}."),
        (is_typo, "Left out, as so far from every other target that it may be a typo: {}."),
        (is_kept, "An odd target, kept as real: {}. If it is not, use --missing or make it NaN."),
    ):
        named = [f"{values[i]:,.12g} in {counted(counts[i], 'row')}" for i in np.flatnonzero(are)]
        named[5:] = [f"and {len(named) - 5:,} more"] * (len(named) > 5)
        notes += [note.format("; ".join(named))] * bool(named)
    return (is_code | is_typo)[codes], is_kept[codes], notes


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
