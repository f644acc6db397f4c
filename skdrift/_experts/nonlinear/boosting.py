"""Gradient boosting that never stops: the oldest tree is dropped, and a new one takes its place.

Each row of the window keeps its leaf in every tree, and its total score. So dropping a tree, or
adding one, is one pass. A tree is shaped on a sample of the rows, and its leaves are then fitted on
all of them.

For classes, a row keeps the exponential of each class's score, so that a tree is dropped or added
by a product. A tree is shaped for one class, and its leaves then take a Newton step for each.

For a number, the first tree adds the mean. Dropping trees as fast as they are added would shrink
the fit by a fourteenth, which matters where there is little noise. So a new tree is also fitted to
a part of what all the others give.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.nonlinear import boosted_tree, trees
from skdrift._experts.nonlinear.bins import MAX_BINS, Bins
from skdrift._experts.nonlinear.boosted_tree import N_NODES
from skdrift._experts.nonlinear.splits import L2, SUMS
from skdrift._experts.nonlinear.window import Indices, Singles, Window, index_of, n_kept, uniform
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Records, blank, record_type
from skdrift._jit.compiling import reduction, step, subroutine
from skdrift._numerics import clip

NAMES = ("boosting", "boosting, updated")

N_TREES = 128
_INTERVAL = 128  # Rows between two trees, at most.
_HALF_WEIGHT_AGE = 24_000.0
_GAIN_DECAY = 0.99  # At each tree.

EFFORT = record_type(
    n_sampled=np.int64,  # About the most rows that a tree is shaped on.
    pace=np.int64,  # The interval is at most the rows kept divided by this.
)

# For classes:
_LEARNING_RATE = 0.1
_MAX_STEP = 4.0  # This also keeps the exponential of a score within single precision.
_UPDATE_RATE = 0.002
_FIRST_SCORE = -4.0  # A class that comes late starts as a rare one.

# For a number:
_NUMBER_RATE = 0.14
_MAX_RESIDUAL = 20.0  # In mean residuals.
_NUMBER_UPDATE_RATE = 0.003


class Boosting(NamedTuple):
    schedule: Records
    nodes: Records  # (trees, nodes)
    level_sets: Indices  # (trees, nodes, bytes)
    scores: Any  # (trees, nodes, classes or 1), as fitted,
    updated: Any  # and with a gradient step for each later row.
    gains: Floats  # How much each column's splits have lately lowered the loss.
    leaves: Indices  # (trees, capacity)
    totals: Any  # (classes or 1, capacity): each row's score or, for classes, its exponential.


class Scratch(NamedTuple):
    effort: Records
    walk: trees.Walk
    weights: Singles  # Of the window's rows, less for old ones.
    norms: Singles  # One over the sum of each row's odds.
    gradients: Singles
    hessians: Singles
    indices: Indices  # Of the sample.
    leaf_sums: Records
    factors: Singles
    tree: boosted_tree.Scratch


def declare(n_columns: int, n_outputs: int, capacity: int, *, numeric: bool) -> Boosting:
    """Declare trees of one leaf each, which favour no class."""
    if numeric:
        scores, totals = blank(N_TREES, N_NODES, 1), blank(1, capacity)
    else:
        scores = blank(N_TREES, N_NODES, n_outputs, dtype=np.float32, fill=_FIRST_SCORE / N_TREES)
        totals = blank(n_outputs, capacity, dtype=np.float32, fill=math.exp(_FIRST_SCORE))
    return Boosting(
        schedule=blank(1, dtype=trees.SCHEDULE),
        nodes=blank(N_TREES, N_NODES, dtype=trees.NODE),
        level_sets=blank(N_TREES, N_NODES, MAX_BINS // 8, dtype=np.uint8),
        scores=scores,
        updated=scores,
        gains=blank(n_columns),
        leaves=blank(N_TREES, capacity, dtype=np.uint8),
        totals=totals,
    )


def declare_scratch(n_columns: int, capacity: int, effort: Records) -> Scratch:
    """Declare the arrays that the steps work in."""
    by_row = blank(capacity, dtype=np.float32)
    return Scratch(
        effort=effort,
        walk=trees.declare_walk(N_TREES),
        weights=by_row,
        norms=by_row,
        gradients=by_row,
        hessians=by_row,
        indices=blank(capacity, dtype=np.uint16),
        leaf_sums=blank(N_NODES, dtype=SUMS),
        factors=blank(N_NODES, dtype=np.float32),
        tree=boosted_tree.declare_scratch(n_columns, capacity),
    )


@step
def _total_score(scores: Any, leaves: Indices, k: int) -> float:
    total = 0.0
    for tree in range(len(leaves)):
        total += scores[tree, leaves[tree], k]
    return total


@step
def _draw_sample(size: int, total: float, start: float, scratch: Scratch) -> int:
    """Draw rows in proportion to their derivatives, and scale those to leave their sums unbiased.

    So every row of a rare class is taken, and few that are already well predicted (Ibragimov &
    Gusev 2019). The draw is systematic, from a random `start`. Return how many there are.
    """
    gradients, hessians, indices = scratch.gradients, scratch.hessians, scratch.indices
    scale = min(scratch.effort[0].n_sampled, 2 * size) / max(total, 1e-30)
    n_drawn, reached = 0, start
    for i in range(size):
        indices[n_drawn] = i
        reached += min(scale * (abs(gradients[i]) + hessians[i]), 1.0)
        n_drawn = min(int(reached), i + 1)
    for i in range(n_drawn):
        index = indices[i]
        chance = min(max(scale * (abs(gradients[index]) + hessians[index]), 1e-6), 1.0)
        gradients[index] /= chance
        hessians[index] /= chance
    return n_drawn


@step
def _take_turn(boosting: Boosting, window: Window, scratch: Scratch) -> int:
    """Return the oldest tree, which is to be replaced, and write the weight of each row."""
    schedule, latest, half = boosting.schedule[0], index_of(window, 0), np.float32(_HALF_WEIGHT_AGE)
    schedule.n_grown += 1
    interval = min(max(n_kept(window) // scratch.effort[0].pace, 2), _INTERVAL)
    schedule.due = window.status[0].n_rows + interval
    for i in range(n_kept(window)):
        age = np.float32(np.int32((latest - i) & (len(window.targets) - 1)))
        scratch.weights[i] = window.weights[i] * half / (half + age)
    return (schedule.n_grown - 1) % N_TREES


@step
def _reshape(
    boosting: Boosting, scratch: Scratch, window: Window, bins: Bins, tree: int, total: float
) -> None:
    """Regrow a tree on the derivatives in `scratch`, whose sizes sum to `total`. They are lost."""
    size = n_kept(window)
    n_drawn = _draw_sample(size, total, uniform(window.status), scratch)
    sample = boosted_tree.Sample(scratch.indices[:n_drawn], scratch.gradients, scratch.hessians)
    parts = boosting.nodes[tree], boosting.level_sets[tree], boosting.leaves[tree, :size]
    for column in range(len(boosting.gains)):
        boosting.gains[column] *= _GAIN_DECAY
    boosted_tree.grow(boosted_tree.Tree(*parts), scratch.tree, sample, window, bins, boosting.gains)


@step
def _sum_by_leaf(leaves: Indices, scratch: Scratch) -> None:
    """Add up the derivatives of each leaf's rows."""
    sums = scratch.leaf_sums
    for node in range(len(sums)):
        sums[node].gradient = sums[node].hessian = 0.0
    for i in range(len(leaves)):
        sums[leaves[i]].gradient += scratch.gradients[i]
        sums[leaves[i]].hessian += scratch.hessians[i]


@subroutine
def softmax(boosting: Boosting, leaves: Indices, proba: Floats) -> None:
    """Write the two forecasts of a row that has reached `leaves`."""
    for forecast in range(len(proba)):
        scores = boosting.updated if forecast else boosting.scores
        for k in range(proba.shape[1]):
            proba[forecast, k] = math.exp(clip(_total_score(scores, leaves, k), 300.0))
        vectors.normalise(proba[forecast])


@subroutine
def add_class(
    boosting: Boosting, leaves: Indices, proba: Floats, index: int, code: int, weight: float
) -> None:
    """Note the leaves and odds of the row at `index`, and move the updated scores toward it."""
    for tree in range(len(leaves)):
        boosting.leaves[tree, index] = leaves[tree]
    for k in range(proba.shape[1]):
        boosting.totals[k, index] = math.exp(_total_score(boosting.scores, leaves, k))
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
    vectors.fill(norms, 0.0)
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
def regrow_for_classes(boosting: Boosting, scratch: Scratch, window: Window, bins: Bins) -> None:
    """Drop the oldest tree, and fit a new one to what the others get wrong."""
    size, odds, tree = n_kept(window), boosting.totals, _take_turn(boosting, window, scratch)
    codes, leaves = window.targets[:size], boosting.leaves[tree, :size]
    scores = boosting.scores[tree]
    _apply(scores, -1.0, leaves, odds, scratch.factors)
    _normalise(odds, scratch.norms[:size])
    chosen = _choose_class(window, odds, scratch.norms[:size])
    total = _differentiate(codes, odds[chosen], chosen, scratch)
    _reshape(boosting, scratch, window, bins, tree, total)

    # With two classes, both scores move the one difference that matters.
    rate, sums = _LEARNING_RATE * (0.5 if len(odds) == 2 else 1.0), scratch.leaf_sums
    for k in range(len(odds)):
        _differentiate(codes, odds[k], k, scratch)
        _sum_by_leaf(leaves, scratch)
        for node in range(len(sums)):
            newton = clip(sums[node].gradient / (sums[node].hessian + L2), _MAX_STEP)
            scores[node, k] = boosting.updated[tree, node, k] = rate * newton
    _apply(scores, 1.0, leaves, odds, scratch.factors)


@subroutine
def predict_number(boosting: Boosting, leaves: Indices, centre: float, forecasts: Floats) -> None:
    """Write the means of the two forecasts of a row that has reached `leaves`."""
    is_grown = boosting.schedule[0].n_grown > 0
    forecasts[0, 0] = _total_score(boosting.scores, leaves, 0) if is_grown else centre
    forecasts[1, 0] = _total_score(boosting.updated, leaves, 0) if is_grown else centre


@subroutine
def add_number(
    boosting: Boosting, leaves: Indices, index: int, label: float, weight: float
) -> None:
    """Note the leaves and score of the row at `index`, and move the updated scores toward it."""
    boosting.totals[0, index] = _total_score(boosting.scores, leaves, 0)
    residual = label - _total_score(boosting.updated, leaves, 0)
    change = _NUMBER_UPDATE_RATE * min(weight, 2.0) * residual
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
def _differentiate_numbers(
    labels: Floats, fitted: Floats, residual: float, score: float, scratch: Scratch
) -> tuple[float, float]:
    """Write each row's negative gradient and hessian; return their unit, and their total size."""
    unit, total, carried = 1e-300, np.float32(0.0), 1.0 / (N_TREES * _NUMBER_RATE)
    for i in range(len(labels)):
        unit += abs(labels[i] - fitted[i] - residual + carried * (fitted[i] - score))
    inverse = len(labels) / unit
    for i in range(len(labels)):
        wanted = (labels[i] - fitted[i] - residual + carried * (fitted[i] - score)) * inverse
        hessian = scratch.weights[i]
        gradient = hessian * np.float32(clip(wanted, _MAX_RESIDUAL))
        scratch.gradients[i], scratch.hessians[i] = gradient, hessian
        total += abs(gradient) + hessian
    return 1.0 / inverse, float(total)


@subroutine
def regrow_for_numbers(boosting: Boosting, scratch: Scratch, window: Window, bins: Bins) -> None:
    """Drop the oldest tree, and fit a new one to what the others get wrong."""
    size, tree = n_kept(window), _take_turn(boosting, window, scratch)
    labels, fitted = window.targets[:size], boosting.totals[0, :size]
    scores, leaves = boosting.scores[tree, :, 0], boosting.leaves[tree, :size]
    for i in range(size):
        fitted[i] -= scores[leaves[i]]
    residual, score = _means(labels, fitted, scratch)
    for second in range(2):  # Shaping the tree overwrites the derivatives.
        unit, total = _differentiate_numbers(labels, fitted, residual, score, scratch)
        if not second:
            _reshape(boosting, scratch, window, bins, tree, total)
    _sum_by_leaf(leaves, scratch)
    for node in range(len(scores)):
        newton = scratch.leaf_sums[node].gradient / (scratch.leaf_sums[node].hessian + L2)
        scores[node] = boosting.updated[tree, node, 0] = residual + _NUMBER_RATE * unit * newton
    for i in range(size):
        fitted[i] += scores[leaves[i]]
