"""Columns that tell the time, such as a rising id: a model that has one is not blind to drift."""

import numpy as np
from scipy import stats

from skdrift._report.columns import Column

_N_BINS, _N_STEPS = 64, 200
# A column is slow if nearby rows differ by less than this share of what unrelated rows do.
_MAX_MOVEMENT = 0.1
# Columns tell the time if they explain this share of its variance. Months do, and seasons do not.
_MIN_TOLD = 0.95


def find_clocks(columns: list[Column]) -> list[int]:
    """Return the positions of the columns to leave out so that the rest do not tell the time.

    Those that tell most go first: of a year and a month, the year.
    """
    slow = {j: bins for j, each in enumerate(columns) if (bins := _slow_bins(each)) is not None}
    waiting, clocks = sorted(slow, key=lambda j: _time_told([slow[j]])), []
    while waiting and _time_told([slow[j] for j in waiting]) > _MIN_TOLD:
        clocks.append(waiting.pop())
    return sorted(clocks)


def _slow_bins(column: Column) -> np.ndarray | None:
    """Return the bin of each row's value, or None if the column is not slow."""
    present, is_level = ~np.isnan(column.values), column.kind == "category"
    if column.kind == "text" or present.sum() < max(len(present) / 2, 2):
        return None
    ranks = stats.rankdata(column.values[present], "min") - 1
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
