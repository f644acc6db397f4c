"""Gradient boosting that never stops: the oldest tree is dropped, and one is fitted in its index.

Each row of the window keeps its leaf in every tree, and its total score. So dropping a tree, or
adding one, is one pass. A tree is shaped on a sample of the rows, and its leaves are then fitted on
all of them.
"""

from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.nonlinear import boosted_tree, trees
from skdrift._experts.nonlinear.bins import MAX_BINS, Bins
from skdrift._experts.nonlinear.boosted_tree import N_NODES
from skdrift._experts.nonlinear.splits import SUMS
from skdrift._experts.nonlinear.window import (
    Indices,
    Singles,
    Window,
    index_of,
    n_kept,
    uniform,
)
from skdrift._jit.arrays import Floats, Records, blank, record_type
from skdrift._jit.compiling import step

NAMES = ("boosting", "boosting, updated")

N_TREES = 128
_INTERVAL = 128  # Rows between two trees, at most.
_HALF_WEIGHT_AGE = 24_000.0
_GAIN_DECAY = 0.99  # At each tree.

EFFORT = record_type(
    n_sampled=np.int64,  # About the most rows that a tree is shaped on.
    pace=np.int64,  # The interval is at most the rows kept divided by this.
)


class Boosting(NamedTuple):
    schedule: Records
    nodes: Records  # (trees, nodes)
    level_sets: Indices  # (trees, nodes, bytes)
    scores: Any  # (trees, nodes, classes or 1), as fitted,
    updated: Any  # and with a gradient step for each later row.
    gains: Floats  # How much each column's splits have lately lowered the loss.
    leaves: Indices  # (trees, capacity)
    totals: (
        Any  # (classes or 1, capacity): each row's total score or, for classes, its exponential.
    )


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


def declare(n_columns: int, scores: Any, totals: Any) -> Boosting:
    """Declare trees of one leaf each, given the declarations of their scores and of the rows'."""
    return Boosting(
        schedule=blank(1, dtype=trees.SCHEDULE),
        nodes=blank(N_TREES, N_NODES, dtype=trees.NODE),
        level_sets=blank(N_TREES, N_NODES, MAX_BINS // 8, dtype=np.uint8),
        scores=scores,
        updated=scores,
        gains=blank(n_columns),
        leaves=blank(N_TREES, totals.shape[1], dtype=np.uint8),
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
def total_score(scores: Any, leaves: Indices, k: int) -> float:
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
def take_turn(boosting: Boosting, window: Window, scratch: Scratch) -> int:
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
def reshape(
    boosting: Boosting, scratch: Scratch, window: Window, bins: Bins, tree: int, total: float
) -> None:
    """Grow a tree afresh for the derivatives in `scratch`, of this `total` size, and spoil them."""
    size = n_kept(window)
    n_drawn = _draw_sample(size, total, uniform(window.status), scratch)
    sample = boosted_tree.Sample(scratch.indices[:n_drawn], scratch.gradients, scratch.hessians)
    parts = boosting.nodes[tree], boosting.level_sets[tree], boosting.leaves[tree, :size]
    for column in range(len(boosting.gains)):
        boosting.gains[column] *= _GAIN_DECAY
    boosted_tree.grow(boosted_tree.Tree(*parts), scratch.tree, sample, window, bins, boosting.gains)


@step
def sum_by_leaf(leaves: Indices, scratch: Scratch) -> None:
    """Add up the derivatives of each leaf's rows."""
    sums = scratch.leaf_sums
    for node in range(len(sums)):
        sums[node].gradient = sums[node].hessian = 0.0
    for i in range(len(leaves)):
        sums[leaves[i]].gradient += scratch.gradients[i]
        sums[leaves[i]].hessian += scratch.hessians[i]
