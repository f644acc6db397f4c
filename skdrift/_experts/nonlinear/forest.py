"""Two forests of extremely randomised trees (Geurts, Ernst & Wehenkel 2006), regrown in turn.

The long forest samples the whole window, recent rows more densely. The short one has trees of the
last few hundred rows. Each leaf keeps its forecast as it was when the tree was grown, and a copy
that follows the labels that reach it afterwards.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.nonlinear import trees
from skdrift._experts.nonlinear.bins import Bins
from skdrift._experts.nonlinear.window import (
    Indices,
    Singles,
    Window,
    index_of,
    n_kept,
    uniform,
)
from skdrift._jit.arrays import Floats, Record, Records, blank, record_type
from skdrift._jit.compiling import reduction, step, subroutine

NAMES = ("long forest", "long forest, updated", "short forest", "short forest, updated")

N_TREES = 48  # The even ones are long, and the odd ones short.
_INTERVAL = 64  # Rows between two trees, once the stream is `_INTERVAL` times as long as that.
_SAMPLE = 4096
_SHORT_SPANS = (128, 256, 512, 1024)
_MAX_NODES = 2047
_MAX_SHARES = 2**17  # Nodes times classes, in a tree.
_MAX_CANDIDATES = 24
_PROBE = 64.0  # Splits are compared on enough rows to have this many outside the largest class.
_TIE = 0.999  # Of two gains that differ only by rounding.
PRIOR_WEIGHT = 1.0  # Of the parent's forecast in a node's.
UPDATE_RATE = 0.3

_RANGE = record_type(start=np.int64, stop=np.int64, parent=np.int64)


class Forest(NamedTuple):
    schedule: Records
    nodes: Records  # (trees, nodes)
    fitted: Any  # (trees, nodes, outputs): the classes' shares, or a mean and a spread.
    updated: Any


class Scratch(NamedTuple):
    walk: trees.Walk
    indices: Indices  # Of the sample, in random order within each node.
    ranges: Records  # Each node's part of `indices`.
    columns: Indices  # Those to draw from.
    counts: Floats  # The weight of each class in a node.
    scores: Singles  # A number for each class.
    weights: Singles  # Of the rows on which splits are compared,
    targets: Singles  # and their weighted scores, less the mean.


def n_nodes_for(n_outputs: int) -> int:
    return min(_MAX_NODES, _MAX_SHARES // n_outputs)


def declare(fitted: Any, updated: Any) -> Forest:
    """Declare forests that know nothing, given the declarations of what their nodes hold."""
    nodes = blank(*fitted.shape[:2], dtype=trees.NODE)
    return Forest(blank(1, dtype=trees.SCHEDULE), nodes, fitted, updated)


def declare_scratch(n_outputs: int, n_drawn: int) -> Scratch:
    """Declare the arrays that the steps work in."""
    return Scratch(
        walk=trees.declare_walk(N_TREES),
        indices=blank(_SAMPLE, dtype=np.uint16),
        ranges=blank(_MAX_NODES, dtype=_RANGE),
        columns=np.arange(n_drawn, dtype=np.uint16),
        counts=blank(n_outputs),
        scores=blank(n_outputs, dtype=np.float32),
        weights=blank(_SAMPLE, dtype=np.float32),
        targets=blank(_SAMPLE, dtype=np.float32),
    )


def pruned(forest: Forest, n_outputs: int) -> Forest:
    """Return the forests without the splits for which so many classes leave no room."""
    nodes = forest.nodes.copy()
    nodes["left"][nodes["left"] + 1 >= n_nodes_for(n_outputs)] = 0
    return forest._replace(nodes=nodes)


@step
def _draw_sample(window: Window, tree: int, indices: Indices) -> int:
    """Fill `indices` with a tree's rows, shuffled, and return how many they are."""
    span = n_kept(window)
    if tree % 2:
        span = min(span, _SHORT_SPANS[tree // 2 % len(_SHORT_SPANS)])
    size = min(span, len(indices))
    for i in range(size):
        # With this curve the latest rows are all taken, and none twice.
        age = i + int((span - size) * ((i + uniform(window.status)) / size) ** 2)
        other = int(uniform(window.status) * (i + 1))
        indices[i] = indices[other]
        indices[other] = index_of(window, age)
    return size


@step
def _draw_threshold(values: Singles, targets: Any, indices: Indices, status: Records) -> float:
    """Return a point between the values of two rows, of different labels if any are found."""
    first, i = indices[int(uniform(status) * len(indices))], int(uniform(status) * len(indices))
    for _ in range(min(len(indices), 16)):
        if values[indices[i]] != values[first] and targets[indices[i]] != targets[first]:
            break
        i = i + 1 if i + 1 < len(indices) else 0
    share = uniform(status)
    return share * values[first] + (1.0 - share) * values[indices[i]]


@reduction
def _gain(
    values: Singles, cut: Any, gap_right: bool, indices: Indices, scratch: Scratch, total: float
) -> float:
    """Return how much a split lowers the targets' squared error, or −1 if a side is empty."""
    weight, target = np.float32(0.0), np.float32(0.0)
    for i in range(len(indices)):
        is_left = np.float32(not trees.is_right(values[indices[i]], cut, gap_right))
        weight += is_left * scratch.weights[i]
        target += is_left * scratch.targets[i]
    divides = 0.0 < weight < 0.9999 * total  # The two sums are rounded differently.
    return float(target * target / (weight * (total - weight))) if divides else -1.0


@step
def _choose_split(
    window: Window, bins: Bins, indices: Indices, scratch: Scratch, total: float, node: Record
) -> bool:
    """Give `node` the best of some random splits, and return whether any divides its rows."""
    n_columns, best = len(window.values), -1.0
    n_candidates = min(int(2.0 * math.sqrt(n_columns)) + 1, _MAX_CANDIDATES)
    for candidate in range(4 * n_candidates if n_columns else 0):
        if candidate >= n_candidates and best >= 0.0:
            break
        column = scratch.columns[int(uniform(window.status) * len(scratch.columns))]
        values = window.values[column]
        threshold = np.float32(_draw_threshold(values, window.targets, indices, window.status))
        gain = _gain(values, threshold, False, indices, scratch, total)
        if gain > best:
            best, node.column, node.threshold = gain, column, threshold
    # Gaps go with the usual value, unless these rows show that they belong on the left.
    node.gap_right = (
        best >= 0.0
        and bins.columns[node.column].usual > node.threshold
        and _gain(window.values[node.column], node.threshold, True, indices, scratch, total)
        >= _TIE * best
    )
    return best >= 0.0


@step
def rest(forest: Forest, window: Window, is_late: bool) -> None:
    """Put the next tree off while labels are late, since freshness is then worth little."""
    if is_late and n_kept(window) >= _SAMPLE:
        forest.schedule[0].due += _INTERVAL


def regrower(fill: Callable[..., int], set_targets: Callable[..., float]) -> Callable[..., None]:
    """Build the step that grows a tree, from two that know the kind of target.

    `fill` gives a node its forecast, and returns about how many of its rows are unlike most.
    `set_targets` writes the scratch's `weights` and `targets`, and returns the total weight.
    """

    @subroutine
    def regrow(forest: Forest, scratch: Scratch, window: Window, bins: Bins) -> None:
        """Replace the oldest tree. It grows breadth first, until it is pure or full."""
        schedule, ranges = forest.schedule[0], scratch.ranges
        tree = schedule.n_grown % N_TREES
        schedule.n_grown += 1
        schedule.due = window.status[0].n_rows + min(n_kept(window) // _INTERVAL, _INTERVAL)

        ranges[0].start, ranges[0].stop = 0, _draw_sample(window, tree, scratch.indices)
        nodes, at, n_nodes = forest.nodes[tree], 0, 1
        while at < n_nodes:
            node, start, stop = nodes[at], ranges[at].start, ranges[at].stop
            indices = scratch.indices[start:stop]
            n_others = fill(forest, scratch, window, indices, tree, at)
            node.left = 0
            if n_others and n_nodes + 2 <= len(nodes):
                probe = indices[: int(_PROBE * len(indices) / n_others)]
                total = set_targets(window, probe, scratch)
                if _choose_split(window, bins, probe, scratch, total, node):
                    middle = start + trees.partition(
                        indices, window.values[node.column], node.threshold, node.gap_right
                    )
                    left, right = ranges[n_nodes], ranges[n_nodes + 1]
                    left.start, left.stop, left.parent = start, middle, at
                    right.start, right.stop, right.parent = middle, stop, at
                    node.left = n_nodes
                    n_nodes += 2
            at += 1

    return regrow
