"""The order in which a call's rows are learnt: as they came, unless that cannot be time."""

import numpy as np

from skdrift._jit.arrays import Integers

# Labels are clustered if they change this much less often than they would in a random order.
_CLUSTERED = 0.15
# They are then shuffled in stretches of this many runs a class, so that slower drift is kept.
_RUNS_A_CLASS = 8

# A run may have this share of the other classes' usual rows in it.
_IMPURITY = 0.1
# It is out of place if it is this surprising, in nats, and this many times more so than any other.
_MIN_SURPRISE = 20.0
_OUTLYING = 3.0
_MAX_CANDIDATES = 8


def mend_order(labels: Integers, seed: list[int]) -> Integers | None:
    """Return the order in which to learn rows with these labels, or None for their own.

    Classes are not interleaved, which would pair old rows of one with new rows of another.
    """
    n_rows, shares = len(labels), np.bincount(labels) / len(labels)
    n_classes, starts = int(np.count_nonzero(shares)), np.flatnonzero(labels[1:] != labels[:-1]) + 1
    if n_classes < 2:
        return None
    if _has_outlying_run(labels, shares, starts):
        cuts = starts[:0]
    elif len(starts) < max(_CLUSTERED * n_rows * float(1 - shares @ shares), n_classes):
        step = _RUNS_A_CLASS * n_classes
        cuts = starts[len(starts) % step + step :: step]  # The first stretch takes the remainder.
    else:
        return None
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.permutation(rows) for rows in np.split(np.arange(n_rows), cuts)])


def _has_outlying_run(labels: Integers, shares: np.ndarray, starts: Integers) -> bool:
    """Return whether some class has a run that none of its others resembles."""
    starts = np.append(0, starts)
    lengths, classes = np.diff(starts, append=len(labels)), labels[starts]
    surprises = -np.log(shares[classes]) * lengths
    # Stray rows cut a run into pieces, of which the longest is still far from chance.
    suspects = np.flatnonzero(surprises > _MIN_SURPRISE / 2)
    for label in set(classes[suspects[np.argsort(surprises[suspects])[-_MAX_CANDIDATES:]]]):
        impurity = _IMPURITY * (1 - shares[label])
        totals = np.cumsum(np.append(0, np.where(classes == label, 1, 1 - 1 / impurity) * lengths))
        rises = (totals - np.minimum.accumulate(totals)) * -np.log(shares[label])
        stop = rises.argmax()
        before, after = rises[: totals[: stop + 1].argmin() + 1], totals[stop:]
        later = (after - np.minimum.accumulate(after)).max() * -np.log(shares[label])
        if rises[stop] > max(_MIN_SURPRISE, _OUTLYING * max(before.max(), later)):
            return True
    return False
