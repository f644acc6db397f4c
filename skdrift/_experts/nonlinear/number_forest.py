"""The forests, where the target is a number: a node holds a mean and a spread."""

import math

import numpy as np

from skdrift._experts.nonlinear import forest as forests
from skdrift._experts.nonlinear.forest import N_TREES, PRIOR_WEIGHT, UPDATE_RATE, Forest, Scratch
from skdrift._experts.nonlinear.window import Indices, Window
from skdrift._jit.arrays import Floats, blank
from skdrift._jit.compiling import step, subroutine

N_DRAWN = 1024
_BY_GAIN = 0.7
_N_NODES = 1279
_MIN_SPLIT = 3  # In rows.


def declare() -> Forest:
    return forests.declare(blank(N_TREES, _N_NODES, 2), blank(N_TREES, _N_NODES, 1))


@subroutine
def average(forest: Forest, leaves: Indices, centre: float, forecasts: Floats) -> None:
    """Write the four forecasts of a row that has reached `leaves`."""
    for kind in range(2):
        mean, updated, spread, n_trees = 0.0, 0.0, 0.0, 1e-300
        for tree in range(kind, min(forest.schedule[0].n_grown, len(leaves)), 2):
            mean += forest.fitted[tree, leaves[tree], 0] - centre
            spread += forest.fitted[tree, leaves[tree], 1]
            updated += forest.updated[tree, leaves[tree], 0] - centre
            n_trees += 1.0
        forecasts[2 * kind, 0], forecasts[2 * kind + 1, 0] = (
            centre + mean / n_trees,
            centre + updated / n_trees,
        )
        forecasts[2 * kind, 1] = forecasts[2 * kind + 1, 1] = spread / n_trees


@step
def update_leaves(forest: Forest, leaves: Indices, label: float, weight: float) -> None:
    """Move the updated means of a row's leaves toward its target."""
    for tree in range(len(leaves)):
        mean = forest.updated[tree, leaves[tree]]
        mean[0] += UPDATE_RATE * min(weight, 1.0) * (label - mean[0])


@step
def _fill(
    forest: Forest, scratch: Scratch, window: Window, indices: Indices, tree: int, node: int
) -> int:
    own, parent = forest.fitted[tree, node], forest.fitted[tree, scratch.ranges[node].parent]
    first, total, mean, spread, n_others = window.targets[indices[0]], 1e-300, 0.0, 0.0, 0
    if node:
        total, mean, spread = (
            PRIOR_WEIGHT,
            PRIOR_WEIGHT * (parent[0] - first),
            PRIOR_WEIGHT * parent[1],
        )
    for i in range(len(indices)):
        weight, difference = window.weights[indices[i]], window.targets[indices[i]] - first
        total += weight
        mean += weight * difference
        spread += weight * window.errors[0, indices[i]]
        n_others += difference != 0.0
    own[0], own[1] = first + mean / total, spread / total
    forest.updated[tree, node, 0] = own[0]
    return min(n_others, len(indices) // 2) * (len(indices) >= _MIN_SPLIT)


@step
def _set_targets(window: Window, indices: Indices, scratch: Scratch) -> float:
    first, total, mean, largest = window.targets[indices[0]], 0.0, 0.0, 1e-300
    for i in range(len(indices)):
        scratch.weights[i], difference = (
            window.weights[indices[i]],
            window.targets[indices[i]] - first,
        )
        total += scratch.weights[i]
        mean += scratch.weights[i] * difference
        largest = max(largest, abs(difference))
    mean, unit = first + mean / total, 1.0 / largest
    for i in range(len(indices)):
        scratch.targets[i] = scratch.weights[i] * np.float32(
            (window.targets[indices[i]] - mean) * unit
        )
    return total


regrow = forests.regrower(_fill, _set_targets)


@subroutine
def list_columns(gains: Floats, columns: Indices) -> None:
    """List the columns to draw from, mostly by the root of what the boosting gains from each.

    The first is the clock, and is left out so that the forests differ from the boosting.
    """
    total, reached, start = 0.0, 0.0, 0
    for j in range(1, len(gains)):
        total += math.sqrt(gains[j] + 1e-9)
    for j in range(1, len(gains)):
        reached += (1.0 - _BY_GAIN) / (len(gains) - 1) + _BY_GAIN * math.sqrt(
            gains[j] + 1e-9
        ) / total
        stop = min(int(reached * len(columns) + 0.5), len(columns))
        for i in range(start, stop):
            columns[i] = j
        start = stop
    for i in range(start, len(columns)):
        columns[i] = 0
