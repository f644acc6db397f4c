"""Gradient boosting that never stops: the oldest tree is dropped, and one is fitted in its index.

Each row of the window keeps its leaf in every tree, and the exponential of each class's score. So
dropping a tree, or adding one, is a multiplication. A tree is shaped for one class, on a sample of
the rows, and its leaves then take a Newton step for every class, on all of them.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._experts.nonlinear import boosted_tree, trees
from skdrift._experts.nonlinear.bins import MAX_BINS, Bins
from skdrift._experts.nonlinear.boosted_tree import N_NODES
from skdrift._experts.nonlinear.splits import L2, SUMS
from skdrift._experts.nonlinear.window import (
    Indices,
    Singles,
    Window,
    index_of,
    n_kept,
    uniform,
)
from skdrift._jit.arrays import Floats, Records, blank
from skdrift._jit.compiling import reduction, step, subroutine

NAMES = ("boosting", "boosting, updated")

N_TREES = 128
_INTERVAL = 128  # Rows between two trees, once the stream is `_INTERVAL` times as long as that.
_LEARNING_RATE = 0.1
_MAX_STEP = 4.0  # This also keeps the exponential of a score within single precision.
_UPDATE_RATE = 0.002
_SAMPLE = 8192
_HALF_WEIGHT_AGE = 24_000.0
_FIRST_SCORE = -4.0  # A class that comes late starts as a rare one.
_GAIN_DECAY = 0.99  # At each tree.


class Boosting(NamedTuple):
    schedule: Records
    nodes: Records  # (trees, nodes)
    level_sets: Indices  # (trees, nodes, bytes)
    scores: Singles  # (trees, nodes, classes), as fitted,
    updated: Singles  # and with a gradient step for each later row.
    gains: Floats  # How much each column's splits have lately lowered the loss.
    leaves: Indices  # (trees, capacity)
    odds: Singles  # (classes, capacity), up to a factor for each row.


class Scratch(NamedTuple):
    walk: trees.Walk
    proba: Floats
    weights: Singles  # Of the window's rows, less for old ones.
    norms: Singles  # One over the sum of each row's odds.
    gradients: Singles
    hessians: Singles
    indices: Indices  # Of the sample.
    leaf_sums: Records
    factors: Singles
    tree: boosted_tree.Scratch


def declare(n_columns: int, n_classes: int, capacity: int) -> Boosting:
    """Declare trees that favour no class."""
    scores = blank(N_TREES, N_NODES, n_classes, dtype=np.float32, fill=_FIRST_SCORE / N_TREES)
    return Boosting(
        schedule=blank(1, dtype=trees.SCHEDULE),
        nodes=blank(N_TREES, N_NODES, dtype=trees.NODE),
        level_sets=blank(N_TREES, N_NODES, MAX_BINS // 8, dtype=np.uint8),
        scores=scores,
        updated=scores,
        gains=blank(n_columns),
        leaves=blank(N_TREES, capacity, dtype=np.uint8),
        odds=blank(n_classes, capacity, dtype=np.float32, fill=math.exp(_FIRST_SCORE)),
    )


def declare_scratch(n_columns: int, n_classes: int, capacity: int) -> Scratch:
    """Declare the arrays that the steps work in."""
    by_row = blank(capacity, dtype=np.float32)
    return Scratch(
        walk=trees.declare_walk(N_TREES),
        proba=blank(len(NAMES), n_classes),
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
def _score(scores: Singles, leaves: Indices, k: int) -> float:
    total = 0.0
    for tree in range(len(leaves)):
        total += scores[tree, leaves[tree], k]
    return total


@subroutine
def softmax(boosting: Boosting, leaves: Indices, proba: Floats) -> None:
    """Write the two forecasts of a row that has reached `leaves`."""
    for forecast in range(len(proba)):
        scores, total = boosting.updated if forecast else boosting.scores, 0.0
        for k in range(proba.shape[1]):
            proba[forecast, k] = math.exp(min(max(_score(scores, leaves, k), -300.0), 300.0))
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
        boosting.odds[k, index] = math.exp(_score(boosting.scores, leaves, k))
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
def _weigh_rows(window: Window, odds: Singles, weights: Singles, norms: Singles) -> None:
    latest, half = index_of(window, 0), np.float32(_HALF_WEIGHT_AGE)
    for i in range(len(weights)):
        age = np.float32(np.int32((latest - i) & (len(window.codes) - 1)))
        weights[i], norms[i] = window.weights[i] * half / (half + age), 0.0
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
        code = int(window.codes[index])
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


@step
def _draw_sample(size: int, total: float, start: float, scratch: Scratch) -> int:
    """Draw rows in proportion to their derivatives, and scale those to leave their sums unbiased.

    So every row of a rare class is taken, and few that are already well predicted (Ibragimov &
    Gusev 2019). The draw is systematic, from a random `start`. Return how many there are.
    """
    gradients, hessians, indices = scratch.gradients, scratch.hessians, scratch.indices
    scale, n_drawn, reached = min(_SAMPLE, 2 * size) / max(total, 1e-30), 0, start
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
def _fit_leaves(
    leaves: Indices, scratch: Scratch, scores: Singles, updated: Singles, k: int
) -> None:
    """Give each leaf a shrunken Newton step for class `k`, whose derivatives are in `scratch`."""
    sums = scratch.leaf_sums
    for node in range(len(sums)):
        sums[node].gradient = sums[node].hessian = 0.0
    for i in range(len(leaves)):
        sums[leaves[i]].gradient += scratch.gradients[i]
        sums[leaves[i]].hessian += scratch.hessians[i]
    # With two classes, both scores move the one difference that matters.
    rate = _LEARNING_RATE * (0.5 if scores.shape[1] == 2 else 1.0)
    for node in range(len(sums)):
        newton = sums[node].gradient / (sums[node].hessian + L2)
        scores[node, k] = updated[node, k] = rate * min(max(newton, -_MAX_STEP), _MAX_STEP)


@subroutine
def regrow(boosting: Boosting, scratch: Scratch, window: Window, bins: Bins) -> None:
    """Drop the oldest tree, and fit a new one to what the others get wrong."""
    schedule, size, odds = boosting.schedule[0], n_kept(window), boosting.odds
    oldest = schedule.n_grown % N_TREES
    schedule.n_grown += 1
    schedule.due = window.status[0].n_rows + min(max(size // _INTERVAL, 2), _INTERVAL)
    codes, scores, leaves = (
        window.codes[:size],
        boosting.scores[oldest],
        boosting.leaves[oldest, :size],
    )

    _apply(scores, -1.0, leaves, odds, scratch.factors)
    _weigh_rows(window, odds, scratch.weights[:size], scratch.norms[:size])

    chosen = _choose_class(window, odds, scratch.norms[:size])
    total = _differentiate(codes, odds[chosen], chosen, scratch)
    n_drawn = _draw_sample(size, total, uniform(window.status), scratch)
    sample = boosted_tree.Sample(scratch.indices[:n_drawn], scratch.gradients, scratch.hessians)
    tree = boosted_tree.Tree(boosting.nodes[oldest], boosting.level_sets[oldest], leaves)
    for column in range(len(boosting.gains)):
        boosting.gains[column] *= _GAIN_DECAY
    boosted_tree.grow(tree, scratch.tree, sample, window, bins, boosting.gains)

    for k in range(len(odds)):
        _differentiate(codes, odds[k], k, scratch)
        _fit_leaves(leaves, scratch, scores, boosting.updated[oldest], k)
    _apply(scores, 1.0, leaves, odds, scratch.factors)
