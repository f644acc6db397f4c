"""The boosting, where the target is a class.

A row keeps the exponential of each class's score, so that a tree is dropped or added by a product.
A tree is shaped for one class, and its leaves then take a Newton step for every class.
"""

import math

import numpy as np

from skdrift._experts.nonlinear import boosting as common
from skdrift._experts.nonlinear.bins import Bins
from skdrift._experts.nonlinear.boosted_tree import N_NODES
from skdrift._experts.nonlinear.boosting import N_TREES, Boosting, Scratch, total_score
from skdrift._experts.nonlinear.splits import L2
from skdrift._experts.nonlinear.window import Indices, Singles, Window, n_kept, uniform
from skdrift._jit.arrays import Floats, blank
from skdrift._jit.compiling import reduction, step, subroutine

_LEARNING_RATE = 0.1
_MAX_STEP = 4.0  # This also keeps the exponential of a score within single precision.
_UPDATE_RATE = 0.002
_FIRST_SCORE = -4.0  # A class that comes late starts as a rare one.


def declare(n_columns: int, n_classes: int, capacity: int) -> Boosting:
    """Declare trees that favour no class."""
    scores = blank(N_TREES, N_NODES, n_classes, dtype=np.float32, fill=_FIRST_SCORE / N_TREES)
    odds = blank(n_classes, capacity, dtype=np.float32, fill=math.exp(_FIRST_SCORE))
    return common.declare(n_columns, scores, odds)


@subroutine
def softmax(boosting: Boosting, leaves: Indices, proba: Floats) -> None:
    """Write the two forecasts of a row that has reached `leaves`."""
    for forecast in range(len(proba)):
        scores, total = boosting.updated if forecast else boosting.scores, 0.0
        for k in range(proba.shape[1]):
            proba[forecast, k] = math.exp(min(max(total_score(scores, leaves, k), -300.0), 300.0))
            total += proba[forecast, k]
        for k in range(proba.shape[1]):
            proba[forecast, k] /= total


@subroutine
def add_row(
    boosting: Boosting, leaves: Indices, proba: Floats, index: int, code: int, weight: float
) -> None:
    """Note the leaves and odds of the row at `index`, and move the updated scores toward it."""
    for tree in range(len(leaves)):
        boosting.leaves[tree, index] = leaves[tree]
    for k in range(proba.shape[1]):
        boosting.totals[k, index] = math.exp(total_score(boosting.scores, leaves, k))
        change = _UPDATE_RATE * min(weight, 4.0) * ((k == code) - proba[1, k])
        for tree in range(len(leaves)):
            boosting.updated[tree, leaves[tree], k] += change


@subroutine
def _apply(scores: Singles, sign: float, leaves: Indices, odds: Singles, factors: Singles) -> None:
    """Add a tree's scores to those of the window's rows or, if `sign` is −1, take them away."""
    for k in range(len(odds)):
        for node in range(len(factors)):
            factors[node] = math.exp(sign * scores[node, k])
        of_class = odds[k]
        for i in range(len(leaves)):
            of_class[i] *= factors[leaves[i]]


@subroutine
def _normalise(odds: Singles, norms: Singles) -> None:
    for i in range(len(norms)):
        norms[i] = 0.0
    for k in range(len(odds)):
        of_class = odds[k]
        for i in range(len(norms)):
            norms[i] += of_class[i]
    for i in range(len(norms)):
        norms[i] = np.float32(1.0) / norms[i]


@step
def _choose_class(window: Window, odds: Singles, norms: Singles) -> int:
    """Draw a class, more often one that has many mistakes."""
    code = 0
    for _ in range(20):
        index = int(uniform(window.status) * len(norms))
        code = int(window.targets[index])
        if uniform(window.status) > odds[code, index] * norms[index]:
            break
    return code


@reduction
def _differentiate(codes: Indices, odds: Singles, k: int, scratch: Scratch) -> float:
    """Write each row's negative gradient and hessian for class `k`; return the sum of sizes."""
    total = np.float32(0.0)
    for i in range(len(codes)):
        p = min(odds[i] * scratch.norms[i], np.float32(1.0))
        gradient = scratch.weights[i] * (np.float32(codes[i] == k) - p)
        hessian = scratch.weights[i] * p * (np.float32(1.0) - p)
        scratch.gradients[i], scratch.hessians[i] = gradient, hessian
        total += abs(gradient) + hessian
    return float(total)


@subroutine
def regrow(boosting: Boosting, scratch: Scratch, window: Window, bins: Bins) -> None:
    """Drop the oldest tree, and fit a new one to what the others get wrong."""
    size, odds, tree = n_kept(window), boosting.totals, common.take_turn(boosting, window, scratch)
    codes, scores, leaves = (
        window.targets[:size],
        boosting.scores[tree],
        boosting.leaves[tree, :size],
    )
    _apply(scores, -1.0, leaves, odds, scratch.factors)
    _normalise(odds, scratch.norms[:size])
    chosen = _choose_class(window, odds, scratch.norms[:size])
    total = _differentiate(codes, odds[chosen], chosen, scratch)
    common.reshape(boosting, scratch, window, bins, tree, total)

    # With two classes, both scores move the one difference that matters.
    rate, sums = _LEARNING_RATE * (0.5 if len(odds) == 2 else 1.0), scratch.leaf_sums
    for k in range(len(odds)):
        _differentiate(codes, odds[k], k, scratch)
        common.sum_by_leaf(leaves, scratch)
        for node in range(len(sums)):
            newton = min(
                max(sums[node].gradient / (sums[node].hessian + L2), -_MAX_STEP), _MAX_STEP
            )
            scores[node, k] = boosting.updated[tree, node, k] = rate * newton
    _apply(scores, 1.0, leaves, odds, scratch.factors)
