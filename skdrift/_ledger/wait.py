"""How long most labels take, where that has to be found out."""

import numpy as np

from skdrift._jit.arrays import Floats, Integers

N_DELAYS = 8000  # A ledger goes by this many of the latest labels.
_MOST = 0.9
_FEW = 10


def usual_wait(delays: Floats, codes: Integers) -> float | None:
    """Return the time within which nine in ten labels of the slowest class came.

    It is None while there is one class, since the other may be the one that is still to come.
    """
    counts = np.bincount(codes)
    if np.count_nonzero(counts) < 2:
        return None
    classes = np.flatnonzero(counts >= min(_FEW, counts.max()))
    return max(float(np.quantile(delays[codes == code], _MOST)) for code in classes)


def halves(numbers: np.ndarray) -> Integers:
    """Return two classes to stand for numbers, since large ones may be slower to come."""
    return 2 * np.argsort(np.argsort(numbers, kind="stable")) // len(numbers)
