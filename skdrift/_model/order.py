"""The order in which to learn a call's rows: that of their time, or else the one they came in.

Without a time, the targets may prove that the order is not time. Each mend then moves as few rows
as it can, so that it does little harm if the proof was a coincidence.
"""

import math

import numpy as np
from numpy.random import Generator

from skdrift._jit.arrays import Floats, Integers

_MAX_AGAINST = 0.3  # The share of a time column's steps that may go the other way.
_SURE = 4.0  # In standard deviations.

# Labels are clustered if they change this much less often than they would in a random order.
CLUSTERED = 0.15
# They are then mixed in stretches of this many runs a class, so that slower drift is kept.
_RUNS_A_CLASS = 8

# A run may contain other classes, at up to this fraction of their usual rate.
_IMPURITY = 0.15
# It stands out if it is this surprising, in nats, and this many times as long as any other.
_MIN_SURPRISE, _OUTLYING = 20.0, 3.0
NEARLY_ALL = 0.9


def runs(labels: np.ndarray) -> tuple[np.ndarray, Integers]:
    """Return the label and the length of each run."""
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    return labels[starts], np.diff(starts, append=len(labels))


def log_orders(counts: Integers | list[int]) -> float:
    """Return the logarithm of the number of orders of labels that have these counts."""
    return math.lgamma(sum(counts) + 1) - sum(math.lgamma(n + 1) for n in counts if n > 1)


def share_against(values: Floats) -> float:
    """Return the share of the steps that go against most; 0.5, as by chance, if there are none."""
    n_up, n_down = (values[1:] > values[:-1]).sum(), (values[1:] < values[:-1]).sum()
    return float(min(n_up, n_down) / (n_up + n_down)) if n_up + n_down else 0.5


def find_time(dates: Floats) -> Floats | None:
    """Return the column of ``dates[row, column]`` that runs most nearly in order, if any does.

    A gap is given a time between those of its neighbours.
    """
    best, least = None, _MAX_AGAINST
    for column in dates.T:
        known = np.flatnonzero(~np.isnan(column))
        if 2 * len(known) > len(column):
            against = share_against(column[known])
            is_sure = (0.5 - against) * math.sqrt(12 * len(known)) > _SURE
            if is_sure and against < least:
                around = np.r_[column[known[0]] - 1, column[known], column[known[-1]] + 1]
                best = np.interp(np.arange(len(column)), np.r_[-1, known, len(column)], around)
                least = against
    return best


def misplaced_run(labels: Integers) -> Integers:
    """Return the rows of a run of one class that is unlike any other and would mislead, if any.

    It would mislead if the model had no time to recover from it, or if the rest of the call then
    showed too few of its class.
    """
    (classes, lengths), shares = runs(labels), np.bincount(labels) / len(labels)
    surprises, ends = -np.log(shares[classes]) * lengths, np.append(0, lengths.cumsum())
    # Stray rows may cut a run into pieces, of which one is still the most surprising.
    near_end = int(ends.searchsorted(NEARLY_ALL * len(labels))) - 1
    for piece in {near_end + int(surprises[near_end:].argmax()), int(surprises.argmax())}:
        if surprises[piece] < _MIN_SURPRISE / 4:
            continue
        label = classes[piece]
        start, stop = ends[list(_outlying_run(classes == label, lengths, shares[label]))]
        rows = start + np.flatnonzero(labels[start:stop] == label)
        is_last = len(labels) - stop < min(stop - start, (1 - NEARLY_ALL) * len(labels))
        is_first_of_few = start < stop - start and shares[label] < 0.5 / np.count_nonzero(shares)
        is_all = len(rows) > NEARLY_ALL * shares[label] * len(labels)
        if len(rows) and (is_last or is_first_of_few or is_all):
            return rows
    return np.empty(0, np.int64)


def _outlying_run(is_own: np.ndarray, lengths: Integers, share: float) -> tuple[int, int]:
    """Return the first and last runs of a class's densest stretch, or (0, 0) if it is usual."""

    def densest(gains: np.ndarray) -> tuple[float, int, int]:
        totals = np.append(0, gains.cumsum())
        stop = int((totals - np.minimum.accumulate(totals)).argmax())
        start = int(totals[: stop + 1].argmin())
        return totals[stop] - totals[start], start, stop

    gains = np.where(is_own, 1, 1 - 1 / (_IMPURITY * (1 - share))) * lengths
    size, start, stop = densest(gains)
    other = max(densest(gains[:start])[0], densest(gains[stop:])[0])
    stands_out = size > _OUTLYING * other and -math.log(share) * size > _MIN_SURPRISE
    return (start, stop) if stands_out else (0, 0)


def spread_classes(labels: Integers, run: Integers, rng: Generator) -> Integers | None:
    """Return an order with a `misplaced_run` spread out, and any other long runs; or None.

    The rows of each class keep their order, and so do all the others around the run.
    """
    others = np.delete(np.arange(len(labels)), run)
    lengths, shares = runs(labels[others])[1], np.bincount(labels[others]) / len(others)
    n_classes = int(np.count_nonzero(shares))
    by_chance = len(others) * float(1 - shares @ shares)
    if 1 < len(lengths) <= max(CLUSTERED * by_chance, n_classes):
        step = _RUNS_A_CLASS * n_classes
        stretches = np.split(others, lengths.cumsum()[::-1][step:-step:step][::-1])
        others = np.concatenate([_riffle(rows, labels[rows], rng) for rows in stretches])
    elif not len(run):
        return None
    return _riffle(np.append(others, run), np.arange(len(labels)) >= len(others), rng)


def _riffle(rows: Integers, packs: np.ndarray, rng: Generator) -> Integers:
    """Merge packs of rows at random, as cards are: each pack stays in order."""
    merged = np.empty_like(rows)
    merged[np.argsort(rng.permutation(packs), kind="stable")] = rows[packs.argsort(kind="stable")]
    return merged


def shuffle_sorted(values: Floats, rng: Generator) -> Integers:
    """Return a shuffled order for sorted numbers. Parts sorted apart mix only with nearby ones."""
    steps = np.diff(values)
    direction = 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    starts = 1 + np.flatnonzero(direction * steps < -np.ptp(values) / 4)
    middles = [np.median(part) for part in np.array_split(values, 4)]
    is_whole = np.ptp(middles) > np.subtract(*np.quantile(values, [0.75, 0.25]))
    cuts = starts[:0] if is_whole else starts[_RUNS_A_CLASS::_RUNS_A_CLASS]
    return np.concatenate(list(map(rng.permutation, np.split(np.arange(len(values)), cuts))))
