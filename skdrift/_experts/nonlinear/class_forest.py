"""The forests, where the target is a class: a node holds the classes' shares."""

import numpy as np

from skdrift._experts.nonlinear import forest as forests
from skdrift._experts.nonlinear.forest import N_TREES, PRIOR_WEIGHT, UPDATE_RATE, Forest, Scratch
from skdrift._experts.nonlinear.window import Indices, Singles, Window, uniform
from skdrift._jit.arrays import Floats, blank
from skdrift._jit.compiling import step, subroutine


def declare(n_classes: int) -> Forest:
    shares = blank(N_TREES, forests.n_nodes_for(n_classes), n_classes, dtype=np.float32)
    return forests.declare(shares, shares)


@subroutine
def average(forest: Forest, leaves: Indices, proba: Floats) -> None:
    """Write the four forecasts of a row that has reached `leaves`."""
    n_classes = proba.shape[1]
    for forecast in range(len(proba)):
        shares, total = forest.updated if forecast % 2 else forest.fitted, 0.0
        for k in range(n_classes):
            proba[forecast, k] = 1e-9  # Trees that have not been grown yet add nothing.
        for tree in range(forecast // 2, len(leaves), 2):
            for k in range(n_classes):
                proba[forecast, k] += shares[tree, leaves[tree], k]
        for k in range(n_classes):
            total += proba[forecast, k]
        for k in range(n_classes):
            proba[forecast, k] /= total


@step
def update_leaves(forest: Forest, leaves: Indices, code: int, weight: float) -> None:
    """Move the updated shares of a row's leaves toward its label."""
    rate = UPDATE_RATE * min(weight, 1.0)
    for tree in range(len(leaves)):
        shares = forest.updated[tree, leaves[tree]]
        for k in range(len(shares)):
            shares[k] = max((1.0 - rate) * shares[k], 1e-20)  # Subnormals are slow.
        shares[code] += rate


@step
def _count_classes(window: Window, indices: Indices, counts: Floats) -> int:
    """Add up the weight of each class, and return how many rows are not of the heaviest."""
    heaviest, n_others = 0, 0
    for k in range(len(counts)):
        counts[k] = 0.0
    for i in range(len(indices)):
        counts[window.targets[indices[i]]] += window.weights[indices[i]]
    for k in range(len(counts)):
        heaviest = k if counts[k] > counts[heaviest] else heaviest
    for i in range(len(indices)):
        n_others += window.targets[indices[i]] != heaviest
    return n_others


@step
def _set_shares(shares: Singles, updated: Singles, node: int, parent: int, counts: Floats) -> None:
    total = PRIOR_WEIGHT
    for k in range(len(counts)):
        total += counts[k]
    for k in range(len(counts)):
        prior = shares[parent, k] if node else 1.0 / len(counts)
        shares[node, k] = updated[node, k] = max((counts[k] + PRIOR_WEIGHT * prior) / total, 1e-20)


@step
def _set_targets(window: Window, indices: Indices, scratch: Scratch) -> float:
    """Give the classes random scores for a split to separate; return the rows' total weight.

    A split then costs the same for any number of classes. For two, its gain is Gini's.
    """
    total, mean = 0.0, 0.0
    for k in range(len(scratch.scores)):
        scratch.scores[k] = uniform(window.status)
    for i in range(len(indices)):
        scratch.weights[i] = window.weights[indices[i]]
        scratch.targets[i] = scratch.scores[window.targets[indices[i]]]
        total += scratch.weights[i]
        mean += scratch.weights[i] * scratch.targets[i]
    for i in range(len(indices)):
        scratch.targets[i] = scratch.weights[i] * (scratch.targets[i] - mean / total)
    return total


@step
def _fill(
    forest: Forest, scratch: Scratch, window: Window, indices: Indices, tree: int, node: int
) -> int:
    n_others, parent = _count_classes(window, indices, scratch.counts), scratch.ranges[node].parent
    _set_shares(forest.fitted[tree], forest.updated[tree], node, parent, scratch.counts)
    return n_others


regrow = forests.regrower(_fill, _set_targets)
