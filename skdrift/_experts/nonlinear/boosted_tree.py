"""Growing one tree of the boosting: the leaf that gains most is split next (Ke et al. 2017)."""

from typing import NamedTuple

import numpy as np

from skdrift._experts.nonlinear import splits, trees
from skdrift._experts.nonlinear.bins import MAX_BINS, Bins, bin_of
from skdrift._experts.nonlinear.window import GAP, Indices, Singles, Window, uniform
from skdrift._jit.arrays import Floats, Record, Records, blank, record_type
from skdrift._jit.compiling import step, subroutine

N_NODES = 61  # 31 leaves.
_MAX_DEPTH = 8
_COLUMNS_A_NODE = 8.0  # At most, on average. Half are drawn evenly, and half by their past gains.

_LEAF = record_type(
    start=np.int64,  # Its part of the sample.
    stop=np.int64,
    depth=np.int64,
    gain=float,  # Of its best split, or 0 if it has none.
    column=np.int64,
    cut=np.int64,
)


class Tree(NamedTuple):
    nodes: Records
    level_sets: Indices  # (nodes, bytes)
    leaves: Indices  # That of each row in the window.


class Sample(NamedTuple):
    indices: Indices
    gradients: Singles  # By index.
    hessians: Singles


class Scratch(NamedTuple):
    leaves: Records
    chances: Floats  # For each column, that a node tries it.
    rows: Records  # The derivatives of a node's rows, side by side.
    tried: Indices  # The columns that it tries, and room to fill the last group.
    histograms: Records
    merged: Records  # The histogram of the levels' ranks.
    effects: Floats
    ranks: Indices


def declare_scratch(n_columns: int, capacity: int) -> Scratch:
    """Declare the arrays that `grow` works in."""
    return Scratch(
        leaves=blank(N_NODES, dtype=_LEAF),
        chances=blank(n_columns),
        rows=blank(capacity, dtype=splits.SUMS),
        tried=blank(n_columns + splits.GROUP, dtype=np.uint16),
        histograms=blank(splits.GROUP, MAX_BINS, dtype=splits.SUMS),
        merged=blank(splits.N_RANKS, dtype=splits.SUMS),
        effects=blank(MAX_BINS),
        ranks=blank(MAX_BINS, dtype=np.uint8),
    )


@step
def _set_chances(gains: Floats, chances: Floats) -> None:
    total = 0.0
    for column in range(len(gains)):
        total += gains[column] + 1e-9
    for column in range(len(gains)):
        chances[column] = _COLUMNS_A_NODE / 2 * (1.0 / len(gains) + (gains[column] + 1e-9) / total)


@step
def _gather(sample: Sample, indices: Indices, rows: Records) -> tuple[float, float, float]:
    """Copy derivatives to `rows`. Return their sums, and what a split gains by chance alone."""
    gradient, hessian, squares = 0.0, 0.0, 0.0
    for i in range(len(indices)):
        row = rows[i]
        row.gradient, row.hessian = sample.gradients[indices[i]], sample.hessians[indices[i]]
        gradient += row.gradient
        hessian += row.hessian
        squares += row.gradient * row.gradient
    return gradient, hessian, squares / (hessian + splits.L2)


@subroutine
def _find_split(
    leaf: Record, level_set: Indices, scratch: Scratch, sample: Sample, window: Window, bins: Bins
) -> None:
    """Note in `leaf` its best split on some columns, and in `level_set` any levels to go right."""
    indices = sample.indices[leaf.start : leaf.stop]
    gradient, hessian, noise = _gather(sample, indices, scratch.rows)
    n_tried = 0
    for candidate in range(len(scratch.chances) if hessian >= 2.0 * splits.MIN_HESSIAN else 0):
        scratch.tried[n_tried] = candidate
        n_tried += uniform(window.status) < scratch.chances[candidate]
    for i in range(n_tried):
        column, place, penalty = scratch.tried[i], i % splits.GROUP, 0.0
        if not place:
            splits.fill(scratch.histograms, bins.binned, scratch.tried[i:], indices, scratch.rows)
        histogram = scratch.histograms[place, : bins.columns[column].last_bin + 1]
        if window.is_level[column]:
            mean = gradient / (hessian + splits.L2)
            penalty = noise * splits.rank_levels(histogram, mean, scratch.effects, scratch.ranks)
            splits.merge_ranks(histogram, scratch.ranks, scratch.merged)
            histogram = scratch.merged
        gain, cut = splits.best_cut(histogram, gradient, hessian)
        if gain - penalty > leaf.gain:
            leaf.gain, leaf.column, leaf.cut = gain - penalty, column, cut
            if window.is_level[column]:
                splits.pack_right(scratch.ranks, cut, level_set)


@step
def _route_by_cut(leaves: Indices, binned: Indices, parent: int, left: int, cut: int) -> None:
    """Move the window's rows from `parent` to its children, 32 at a time since all are bytes."""
    old, new, last = np.uint8(parent), np.uint8(left), np.uint8(cut)
    for i in range(len(leaves)):
        child = np.uint8(new + (binned[i] > last))
        leaves[i] = child if leaves[i] == old else leaves[i]


@step
def _route_by_set(
    leaves: Indices, binned: Indices, parent: int, left: int, level_set: Indices, moves: Indices
) -> None:
    for b in range(len(moves)):
        moves[b] = left - parent + ((level_set[b >> 3] >> (b & 7)) & 1)
    for i in range(len(leaves)):
        leaves[i] += moves[binned[i]] * (leaves[i] == parent)


@step
def _best_leaf(leaves: Records) -> int:
    best = 0
    for at in range(len(leaves)):
        best = at if leaves[at].gain > leaves[best].gain else best
    return best


@step
def _start_leaf(leaf: Record, start: int, stop: int, depth: int) -> None:
    leaf.start, leaf.stop, leaf.depth, leaf.gain = start, stop, depth, 0.0


@subroutine
def grow(
    tree: Tree, scratch: Scratch, sample: Sample, window: Window, bins: Bins, gains: Floats
) -> None:
    """Grow `tree` afresh on a sample, and add the gain of each split to its column's."""
    _set_chances(gains, scratch.chances)
    for i in range(len(tree.leaves)):
        tree.leaves[i] = 0
    _start_leaf(scratch.leaves[0], 0, len(sample.indices), 0)
    n_searched = 0
    for n_nodes in range(1, N_NODES + 1, 2):
        for new in range(n_searched, n_nodes):
            tree.nodes[new].left = 0
            if n_nodes < N_NODES and scratch.leaves[new].depth < _MAX_DEPTH:
                _find_split(
                    scratch.leaves[new], tree.level_sets[new], scratch, sample, window, bins
                )
        n_searched = n_nodes
        at = _best_leaf(scratch.leaves[:n_nodes])
        leaf, node = scratch.leaves[at], tree.nodes[at]
        if n_nodes == N_NODES or leaf.gain <= 0.0:
            break

        node.column, node.left, binned = leaf.column, n_nodes, bins.binned[leaf.column]
        node.gap_right = bin_of(bins, window, leaf.column, float(GAP)) > leaf.cut
        if window.is_level[leaf.column]:
            node.threshold = np.nan
            _route_by_set(tree.leaves, binned, at, n_nodes, tree.level_sets[at], scratch.ranks)
        else:
            node.threshold = bins.edges[leaf.column, leaf.cut]
            _route_by_cut(tree.leaves, binned, at, n_nodes, leaf.cut)
        indices = sample.indices[leaf.start : leaf.stop]
        middle = leaf.start + trees.partition(indices, tree.leaves, n_nodes, False)
        _start_leaf(scratch.leaves[n_nodes], leaf.start, middle, leaf.depth + 1)
        _start_leaf(scratch.leaves[n_nodes + 1], middle, leaf.stop, leaf.depth + 1)
        gains[leaf.column] += leaf.gain
        leaf.gain = 0.0
