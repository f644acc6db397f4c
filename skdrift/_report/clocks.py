"""Columns that tell the time, such as a rising id: a model that has one is not blind to drift."""

import numpy as np
from scipy import stats

_N_BINS, _N_STEPS = 64, 200
_MAX_MOVEMENT = 0.1  # In one step along the rows, as a share of that between unrelated rows.
_MIN_TOLD = 0.95  # Of the time's variance. Four seasons tell less, and twelve months more.


def find_clocks(matrix: np.ndarray, is_level: np.ndarray) -> list[int]:
    """Return the columns without which the time cannot be read from the slow ones.

    Those that tell most go first: of a year and a month, the year.
    """
    binned = {j: _slow_bins(values, is_level[j]) for j, values in enumerate(matrix.T)}
    slow = {j: bins for j, bins in binned.items() if bins is not None}
    waiting, clocks = sorted(slow, key=lambda j: _time_told([slow[j]])), []
    while waiting and _time_told([slow[j] for j in waiting]) > _MIN_TOLD:
        clocks.append(waiting.pop())
    return sorted(clocks)


def _slow_bins(values: np.ndarray, is_level: bool) -> np.ndarray | None:
    """Return each row's bin if a column, oldest row first, hardly varies at any one time."""
    present = ~np.isnan(values)
    if present.sum() < max(len(values) / 2, 2):
        return None
    ranks = stats.rankdata(values[present], "min") - 1
    step, shuffled = len(ranks) // _N_STEPS + 1, np.random.default_rng(0).permutation(ranks)
    near, far = np.abs(ranks[step:] - ranks[:-step]), np.abs(ranks - shuffled)
    if is_level:
        near, far = near > 0, far > 0
    if near.mean() >= _MAX_MOVEMENT * far.mean():
        return None
    bins = ranks if is_level else ranks * _N_BINS // len(ranks)
    return bins[(present.cumsum() - 1).clip(0)]  # A gap takes the latest bin.


def _time_told(columns: list[np.ndarray]) -> float:
    cells = np.zeros(len(columns[0]), np.int64)
    for bins in columns:
        cells = np.unique(cells * len(bins) + bins, return_inverse=True)[1]
    times = np.arange(len(cells))
    return float((np.bincount(cells, times) / np.bincount(cells))[cells].var() / times.var())
