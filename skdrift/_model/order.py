"""The order in which a call's rows are learnt: as they came, unless that cannot be time."""

import numpy as np

from skdrift._jit.arrays import Floats, Integers

# Labels are clustered if they change this much less often than they would in a random order.
_CLUSTERED = 0.15
# They are then mixed in stretches of this many runs a class, so that slower drift is kept.
_RUNS_A_CLASS = 8

# A run may hold this share of the rows that other classes would usually have.
_IMPURITY = 0.15
# It is an outlier if it is this surprising, in nats, and this many times as long as any before.
_MIN_SURPRISE = 20.0
OUTLYING = 3.0
_LAST_PART = 0.1  # A model recovers from a run that ends before this part of the call.
_MIN_SORTED = 16
_MIN_REAL_RUN = 5  # A run with this many rows on each side of a cut between calls is in time order.


def runs(labels: Integers) -> tuple[Integers, Integers]:
    """Return the label and the length of each run."""
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    return labels[starts], np.diff(starts, append=len(labels))


def mend_history(labels: Integers, seed: list[int]) -> Integers | None:
    """Return the order in which to learn a long call with these labels, or None for its own.

    It is shuffled. Interleaving the classes would pair old rows of one with new rows of another.
    """
    if not (stretches := _stretches_to_mix(labels, both_ends=True)):
        return None
    return np.concatenate(list(map(np.random.default_rng(seed).permutation, stretches)))


def mend_batch(labels: Integers, n_before: int) -> Integers | None:
    """Return the order for one batch, whose first run had `n_before` rows in the last one.

    Its classes are interleaved, which keeps the latest rows of each for last.
    """
    if not _stretches_to_mix(labels, both_ends=False):
        return None
    counts, lengths = np.bincount(labels), runs(labels)[1]
    if min(n_before, lengths[0]) >= _MIN_REAL_RUN and len(lengths) > np.count_nonzero(counts):
        return None
    ranks = np.argsort(np.argsort(labels, kind="stable")) - (counts.cumsum() - counts)[labels]
    return np.argsort((ranks + 0.5) / counts[labels], kind="stable")


def mend_numbers(values: Floats, before: float | None, seed: list[int]) -> Integers | None:
    """Return a shuffled order for numbers that have been sorted, whole or in parts; or else None.

    A real series goes down about as often as up, unless it carries on from the value `before`.
    """
    steps = np.diff(values)
    n_against = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    n_steps = np.count_nonzero(steps)
    n_rises = n_steps - n_against
    few_values = n_steps < _CLUSTERED * len(values) and n_against <= n_rises / 4
    if (
        len(values) < _MIN_SORTED
        or not n_steps
        or not (n_against < _CLUSTERED * n_steps or few_values)
    ):
        return None
    if before is not None and abs(values[0] - before) < abs(values[-1] - before) / 2:
        return None
    # Parts that were each sorted, such as days, are mixed a few at a time.
    direction = 1 if np.count_nonzero(steps > 0) == n_rises else -1
    starts = 1 + np.flatnonzero(direction * steps < -np.ptp(values) / 4)
    middles = [np.median(part) for part in np.array_split(values, 4)]
    is_whole = np.ptp(middles) > np.subtract(*np.quantile(values, [0.75, 0.25]))
    stretches = np.split(
        np.arange(len(values)), [] if is_whole else starts[_RUNS_A_CLASS::_RUNS_A_CLASS]
    )
    return np.concatenate(list(map(np.random.default_rng(seed).permutation, stretches)))


def _stretches_to_mix(labels: Integers, *, both_ends: bool) -> list[Integers]:
    """Return the rows in stretches that each have to be mixed, or none if their order is time."""
    counts = np.bincount(labels)
    n_rows, n_classes = len(labels), int(np.count_nonzero(counts))
    if n_classes < 2:
        return []
    shares, (classes, lengths) = counts / n_rows, runs(labels)
    # The rest of a call misses a rare class's rows, and so their run harms at its start too.
    ends = (1, -1) if both_ends and shares[labels[0]] < 0.5 / n_classes else (1,)
    if any(_ends_in_outlying_run(classes[::end], lengths[::end], shares) for end in ends):
        return [np.arange(n_rows)]
    if len(lengths) > max(_CLUSTERED * n_rows * float(1 - shares @ shares), n_classes):
        return []
    step = _RUNS_A_CLASS * n_classes
    return np.split(np.arange(n_rows), lengths.cumsum()[::-1][step:-step:step][::-1])


def _ends_in_outlying_run(classes: Integers, lengths: Integers, shares: Floats) -> bool:
    """Return whether a class has a run near the end that none of its earlier ones resembles."""
    first = int(np.searchsorted(lengths.cumsum(), (1 - _LAST_PART) * lengths.sum()))
    # Stray rows may cut the run into pieces, of which one is still the most surprising.
    label = classes[first + np.argmin(np.log(shares[classes[first:]]) * lengths[first:])]
    if -np.log(shares[label]) * lengths[first:].max() < _MIN_SURPRISE / 4:  # The usual case.
        return False
    impurity = _IMPURITY * (1 - shares[label])
    totals = np.cumsum(np.append(0, np.where(classes == label, 1, 1 - 1 / impurity) * lengths))
    rises = (totals - np.minimum.accumulate(totals)) * -np.log(shares[label])
    stop = first + 1 + rises[first + 1 :].argmax()
    earlier = rises[: totals[: stop + 1].argmin() + 1].max()
    return bool(rises[stop] > max(_MIN_SURPRISE, OUTLYING * earlier))
