"""The best split of a node on one column, found from a histogram of its rows' gradients.

A leaf whose gradients add up to G, and hessians to H, lowers the loss by G² / (H + L2) / 2.
"""

import numpy as np

from skdrift._experts.nonlinear.window import Indices
from skdrift._jit.arrays import Floats, Records, record_type
from skdrift._jit.compiling import step

SUMS = record_type(gradient=np.float32, hessian=np.float32)

L2 = 5.0
N_RANKS = 32
GROUP = 4  # Columns whose histograms are filled in one pass.
MIN_HESSIAN = 2.0  # On each side of a split.
_LEVEL_PRIOR = 10.0  # Added to a level's hessian, to draw rare ones to the middle.
# If n levels do not differ, their best division still gains about 2n/π times the gradients' noise.
# The best threshold of a number gains as much as a few levels do.
_GAIN_A_LEVEL = 0.6
_FREE_LEVELS = 6


@step
def fill(
    histograms: Records, binned: Indices, columns: Indices, indices: Indices, rows: Records
) -> None:
    """Add up the `SUMS` of the rows at `indices`, bin by bin, for `GROUP` columns.

    Rows in time order often share a bin, and with one column each sum would wait for the last.
    """
    for place in range(GROUP):
        for b in range(histograms.shape[1]):
            histograms[place, b].gradient = histograms[place, b].hessian = 0.0
    of_each = binned[columns[0]], binned[columns[1]], binned[columns[2]], binned[columns[3]]
    for i in range(len(indices)):
        index, gradient, hessian = indices[i], rows[i].gradient, rows[i].hessian
        for place in range(GROUP):
            sums = histograms[place, of_each[place][index]]
            sums.gradient += gradient
            sums.hessian += hessian


@step
def best_cut(histogram: Records, gradient: float, hessian: float) -> tuple[float, int]:
    """Return the best gain, and the last bin on its left, given the histogram's totals."""
    unsplit = gradient * gradient / (hessian + L2)
    best, cut, left_gradient, left_hessian = unsplit, 0, 0.0, 0.0
    for b in range(len(histogram) - 1):
        left_gradient += histogram[b].gradient
        left_hessian += histogram[b].hessian
        left, right = left_hessian + L2, hessian - left_hessian + L2
        scaled = left_gradient**2 * right + (gradient - left_gradient) ** 2 * left
        if scaled > best * left * right and min(left, right) >= MIN_HESSIAN + L2:
            best, cut = scaled / (left * right), b
    return best - unsplit, cut


@step
def rank_levels(histogram: Records, mean: float, effects: Floats, ranks: Indices) -> float:
    """Rank levels by their mean gradient, and return the gain due to chance, per unit of noise.

    The best division of levels into two sets is a cut in that order (Fisher 1958). Close levels
    share a rank, which saves sorting them.
    """
    largest, n_present = 1e-30, 0
    for b in range(len(histogram)):
        level = histogram[b]
        effects[b] = (level.gradient - mean * level.hessian) / (level.hessian + _LEVEL_PRIOR)
        largest = max(largest, abs(effects[b]))
        n_present += level.hessian > 0.0
    for b in range(len(ranks)):
        effect = effects[b] / largest if b < len(histogram) else 0.0
        ranks[b] = int(N_RANKS / 2 * (1.0 + 0.99 * effect))
    return _GAIN_A_LEVEL * max(n_present - _FREE_LEVELS, 0)


@step
def merge_ranks(histogram: Records, ranks: Indices, merged: Records) -> None:
    """Add up the bins of each rank."""
    for rank in range(len(merged)):
        merged[rank].gradient = merged[rank].hessian = 0.0
    for b in range(len(histogram)):
        merged[ranks[b]].gradient += histogram[b].gradient
        merged[ranks[b]].hessian += histogram[b].hessian


@step
def pack_right(ranks: Indices, cut: int, level_set: Indices) -> None:
    """Set the bit of each level whose rank is above `cut`, and clear the others."""
    for byte in range(len(level_set)):
        bits = 0
        for bit in range(8):
            bits |= (ranks[8 * byte + bit] > cut) << bit
        level_set[byte] = bits
