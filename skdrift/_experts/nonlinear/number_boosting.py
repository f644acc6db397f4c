"""The boosting, where the target is a number. The first tree's turn adds the mean.

Dropping trees as fast as they are added would shrink the fit by a fourteenth, which is much where
there is little noise. So a new tree is also fitted to a part of what all the others give.
"""

import numpy as np

from skdrift._experts.nonlinear import boosting as common
from skdrift._experts.nonlinear.bins import Bins
from skdrift._experts.nonlinear.boosted_tree import N_NODES
from skdrift._experts.nonlinear.boosting import N_TREES, Boosting, Scratch, total_score
from skdrift._experts.nonlinear.splits import L2
from skdrift._experts.nonlinear.window import Indices, Window, n_kept
from skdrift._jit.arrays import Floats, blank
from skdrift._jit.compiling import reduction, subroutine

_LEARNING_RATE = 0.14
_CARRIED = 1.0
_HESSIAN = 1.0  # Of a row of weight 1, which sets how many rows `L2` stands for.
_MAX_RESIDUAL = 20.0  # In mean ones.
_UPDATE_RATE = 0.003


def declare(n_columns: int, capacity: int) -> Boosting:
    return common.declare(n_columns, blank(N_TREES, N_NODES, 1), blank(1, capacity))


@subroutine
def predict(boosting: Boosting, leaves: Indices, centre: float, forecasts: Floats) -> None:
    """Write the means of the two forecasts of a row that has reached `leaves`."""
    is_grown = boosting.schedule[0].n_grown > 0
    forecasts[0, 0] = total_score(boosting.scores, leaves, 0) if is_grown else centre
    forecasts[1, 0] = total_score(boosting.updated, leaves, 0) if is_grown else centre


@subroutine
def add_row(boosting: Boosting, leaves: Indices, index: int, label: float, weight: float) -> None:
    """Note the leaves and score of the row at `index`, and move the updated scores toward it."""
    boosting.totals[0, index] = total_score(boosting.scores, leaves, 0)
    change = _UPDATE_RATE * min(weight, 2.0) * (label - total_score(boosting.updated, leaves, 0))
    for tree in range(len(leaves)):
        boosting.leaves[tree, index] = leaves[tree]
        boosting.updated[tree, leaves[tree], 0] += change * (boosting.schedule[0].n_grown > 0)


@reduction
def _means(labels: Floats, fitted: Floats, scratch: Scratch) -> tuple[float, float]:
    """Return the mean of the residuals, and that of the scores."""
    total, residual, score = 1e-300, 0.0, 0.0
    for i in range(len(labels)):
        total += scratch.weights[i]
        residual += scratch.weights[i] * (labels[i] - fitted[i])
        score += scratch.weights[i] * (fitted[i] - fitted[0])
    return residual / total, fitted[0] + score / total


@reduction
def _differentiate(
    labels: Floats, fitted: Floats, residual: float, score: float, scratch: Scratch
) -> tuple[float, float]:
    """Write each row's negative gradient and hessian; return their unit, and their total size."""
    unit, total, carried = 1e-300, np.float32(0.0), _CARRIED / (N_TREES * _LEARNING_RATE)
    for i in range(len(labels)):
        unit += abs(labels[i] - fitted[i] - residual + carried * (fitted[i] - score))
    inverse = len(labels) / unit
    for i in range(len(labels)):
        wanted = (labels[i] - fitted[i] - residual + carried * (fitted[i] - score)) * inverse
        hessian = scratch.weights[i] * np.float32(_HESSIAN)
        gradient = hessian * np.float32(min(max(wanted, -_MAX_RESIDUAL), _MAX_RESIDUAL))
        scratch.gradients[i], scratch.hessians[i] = gradient, hessian
        total += abs(gradient) + hessian
    return 1.0 / inverse, float(total)


@subroutine
def regrow(boosting: Boosting, scratch: Scratch, window: Window, bins: Bins) -> None:
    """Drop the oldest tree, and fit a new one to what the others get wrong."""
    size, tree = n_kept(window), common.take_turn(boosting, window, scratch)
    labels, fitted = window.targets[:size], boosting.totals[0, :size]
    scores, leaves = boosting.scores[tree, :, 0], boosting.leaves[tree, :size]
    for i in range(size):
        fitted[i] -= scores[leaves[i]]
    residual, score = _means(labels, fitted, scratch)
    for second in range(2):
        unit, total = _differentiate(labels, fitted, residual, score, scratch)
        if not second:
            common.reshape(boosting, scratch, window, bins, tree, total)
    common.sum_by_leaf(leaves, scratch)
    for node in range(len(scores)):
        newton = scratch.leaf_sums[node].gradient / (scratch.leaf_sums[node].hessian + L2)
        scores[node] = boosting.updated[tree, node, 0] = residual + _LEARNING_RATE * unit * newton
    for i in range(size):
        fitted[i] += scores[leaves[i]]
