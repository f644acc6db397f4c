"""What the forest and the boosting share: how trees are stored, walked, and take turns to grow."""

from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.nonlinear.bins import level_bin
from skdrift._experts.nonlinear.window import GAP, Indices, Singles
from skdrift._jit.arrays import Record, Records, blank, record_type
from skdrift._jit.compiling import step, subroutine

# A tree is a row of nodes, the root first. Zeros are a tree of one leaf.
NODE = record_type(
    threshold=np.float32,  # Greater values go right. NaN if a set of levels decides.
    column=np.uint16,
    left=np.uint16,  # The right child comes next. 0 in a leaf.
    gap_right=np.bool_,  # Whether a gap goes right.
)
SCHEDULE = record_type(
    n_grown=np.int64,
    due=np.int64,  # The row at which the oldest tree is next replaced.
)


class Walk(NamedTuple):
    """Scratch space for taking a row down every tree."""

    leaves: Indices  # The node that it has reached in each.
    unfinished: Indices


def declare_walk(n_trees: int) -> Walk:
    """Declare the scratch space of `descend`."""
    return Walk(blank(n_trees, dtype=np.uint16), blank(n_trees, dtype=np.uint16))


@step
def is_right(value: Any, threshold: Any, gap_right: bool) -> bool:
    """Return whether a split sends a value right."""
    return (value > threshold) | (gap_right & (value == GAP))


def descender(goes_right: Any) -> Any:
    """Return the function that finds a row's leaf in each tree, given the rule of one split.

    The trees go down a level together, so that the processor can wait for all their nodes at once.
    """

    @subroutine
    def descend(nodes: Records, level_sets: Any, values: Singles, walk: Walk) -> None:
        leaves, unfinished = walk.leaves, walk.unfinished
        n_unfinished = 0
        for first in range(len(nodes)):
            leaves[first], unfinished[n_unfinished] = 0, first
            n_unfinished += nodes[first, 0].left > 0
        while n_unfinished:
            n_before, n_unfinished = n_unfinished, 0
            for i in range(n_before):
                tree = unfinished[i]
                node = nodes[tree, leaves[tree]]
                side = goes_right(node, values[node.column], level_sets, tree, leaves[tree])
                child = np.uint16(node.left + side)
                leaves[tree], unfinished[n_unfinished] = child, tree
                n_unfinished += nodes[tree, child].left > 0

    return descend


@step
def _goes_right(node: Record, value: Any, level_sets: Any, tree: int, index: int) -> bool:
    """``level_sets[tree, index]``, if there are any, has a bit for each level's bin."""
    if level_sets is not None and node.threshold != node.threshold:
        level = level_bin(value)
        return (level_sets[tree, index, level >> 3] >> (level & 7)) & 1 == 1
    return is_right(value, node.threshold, node.gap_right)


descend = descender(_goes_right)


@step
def partition(indices: Indices, values: Any, threshold: Any, gap_right: bool) -> int:
    """Move the indices whose values a split sends left to the front; return their count."""
    n_left = 0
    for i in range(len(indices)):  # Every row is swapped, since a branch could not be predicted.
        index = indices[i]
        indices[i] = indices[n_left]
        indices[n_left] = index
        n_left += not is_right(values[index], threshold, gap_right)
    return n_left
