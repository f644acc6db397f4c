"""Two forests of extremely randomised trees (Geurts, Ernst & Wehenkel 2006), regrown in turn.

The long forest samples the whole window, recent rows more densely. The short one has trees of the
last few hundred rows. Each leaf keeps the classes' shares as they were when it was grown, and a
copy that follows the labels that reach it afterwards.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._experts.nonlinear import trees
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
_PRIOR_WEIGHT = 1.0  # Of the parent's shares in a node's.
_UPDATE_RATE = 0.3

_RANGE = record_type(start=np.int64, stop=np.int64, parent=np.int64)


class Forest(NamedTuple):
    schedule: Records
    nodes: Records  # (trees, nodes)
    shares: Singles  # (trees, nodes, classes)
    updated: Singles


class Scratch(NamedTuple):
    walk: trees.Walk
    indices: Indices  # Of the sample, in random order within each node.
    ranges: Records  # Each node's part of `indices`.
    counts: Floats  # The weight of each class in a node.
    scores: Singles  # A number for each class.
    weights: Singles  # Of the rows on which splits are compared,
    targets: Singles  # and their weighted scores, less the mean.


def _n_nodes(n_classes: int) -> int:
    return min(_MAX_NODES, _MAX_SHARES // n_classes)


def declare(n_classes: int) -> Forest:
    """Declare forests that know nothing."""
    size = N_TREES, _n_nodes(n_classes)
    shares = blank(*size, n_classes, dtype=np.float32)
    return Forest(blank(1, dtype=trees.SCHEDULE), blank(*size, dtype=trees.NODE), shares, shares)


def declare_scratch(n_classes: int) -> Scratch:
    """Declare the arrays that the steps work in."""
    return Scratch(
        walk=trees.declare_walk(N_TREES),
        indices=blank(_SAMPLE, dtype=np.uint16),
        ranges=blank(_MAX_NODES, dtype=_RANGE),
        counts=blank(n_classes),
        scores=blank(n_classes, dtype=np.float32),
        weights=blank(_SAMPLE, dtype=np.float32),
        targets=blank(_SAMPLE, dtype=np.float32),
    )


def pruned(forest: Forest, n_classes: int) -> Forest:
    """Return the forests without the splits for which so many classes leave no room."""
    nodes = forest.nodes.copy()
    nodes["left"][nodes["left"] + 1 >= _n_nodes(n_classes)] = 0
    return forest._replace(nodes=nodes)


@subroutine
def average(forest: Forest, leaves: Indices, proba: Floats) -> None:
    """Write the four forecasts of a row that has reached `leaves`."""
    n_classes = proba.shape[1]
    for forecast in range(len(proba)):
        shares, total = forest.updated if forecast % 2 else forest.shares, 0.0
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
    rate = _UPDATE_RATE * min(weight, 1.0)
    for tree in range(len(leaves)):
        shares = forest.updated[tree, leaves[tree]]
        for k in range(len(shares)):
            shares[k] = max((1.0 - rate) * shares[k], 1e-20)  # Subnormals are slow.
        shares[code] += rate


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
def _count_classes(window: Window, indices: Indices, counts: Floats) -> int:
    """Add up the weight of each class, and return how many rows are not of the heaviest."""
    heaviest, n_others = 0, 0
    for k in range(len(counts)):
        counts[k] = 0.0
    for i in range(len(indices)):
        counts[window.codes[indices[i]]] += window.weights[indices[i]]
    for k in range(len(counts)):
        heaviest = k if counts[k] > counts[heaviest] else heaviest
    for i in range(len(indices)):
        n_others += window.codes[indices[i]] != heaviest
    return n_others


@step
def _set_shares(shares: Singles, updated: Singles, node: int, parent: int, counts: Floats) -> None:
    total = _PRIOR_WEIGHT
    for k in range(len(counts)):
        total += counts[k]
    for k in range(len(counts)):
        prior = shares[parent, k] if node else 1.0 / len(counts)
        shares[node, k] = updated[node, k] = max((counts[k] + _PRIOR_WEIGHT * prior) / total, 1e-20)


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
        scratch.targets[i] = scratch.scores[window.codes[indices[i]]]
        total += scratch.weights[i]
        mean += scratch.weights[i] * scratch.targets[i]
    for i in range(len(indices)):
        scratch.targets[i] = scratch.weights[i] * (scratch.targets[i] - mean / total)
    return total


@step
def _draw_threshold(values: Singles, codes: Indices, indices: Indices, status: Records) -> float:
    """Return a point between the values of two rows, of different classes if any are found."""
    first, i = indices[int(uniform(status) * len(indices))], int(uniform(status) * len(indices))
    for _ in range(min(len(indices), 16)):
        if values[indices[i]] != values[first] and codes[indices[i]] != codes[first]:
            break
        i = i + 1 if i + 1 < len(indices) else 0
    share = uniform(status)
    return share * values[first] + (1.0 - share) * values[indices[i]]


@reduction
def _gain(
    values: Singles, threshold: np.float32, indices: Indices, scratch: Scratch, total: float
) -> float:
    """Return how much a split lowers the targets' squared error, or −1 if a side is empty."""
    weight, target = np.float32(0.0), np.float32(0.0)
    for i in range(len(indices)):
        is_left = np.float32(values[indices[i]] <= threshold)
        weight += is_left * scratch.weights[i]
        target += is_left * scratch.targets[i]
    divides = 0.0 < weight < 0.9999 * total  # The two sums are rounded differently.
    return float(target * target / (weight * (total - weight))) if divides else -1.0


@step
def _choose_split(window: Window, indices: Indices, scratch: Scratch, node: Record) -> bool:
    """Give `node` the best of some random splits, and return whether any divides its rows."""
    n_columns, best = len(window.values), -1.0
    n_candidates = min(int(2.0 * math.sqrt(n_columns)) + 1, _MAX_CANDIDATES)
    total = _set_targets(window, indices, scratch)
    for candidate in range(4 * n_candidates if n_columns else 0):
        if candidate >= n_candidates and best >= 0.0:
            break
        column = int(uniform(window.status) * n_columns)
        values = window.values[column]
        threshold = np.float32(_draw_threshold(values, window.codes, indices, window.status))
        gain = _gain(values, threshold, indices, scratch, total)
        if gain > best:
            best, node.column, node.threshold = gain, column, threshold
    return best >= 0.0


@subroutine
def regrow(forest: Forest, scratch: Scratch, window: Window) -> None:
    """Replace the oldest tree. It grows breadth first, until its leaves are pure or it is full."""
    schedule, ranges = forest.schedule[0], scratch.ranges
    tree = schedule.n_grown % N_TREES
    schedule.n_grown += 1
    schedule.due = window.status[0].n_rows + min(n_kept(window) // _INTERVAL, _INTERVAL)

    ranges[0].start, ranges[0].stop = 0, _draw_sample(window, tree, scratch.indices)
    nodes, at, n_nodes = forest.nodes[tree], 0, 1
    while at < n_nodes:
        node, start, stop = nodes[at], ranges[at].start, ranges[at].stop
        indices = scratch.indices[start:stop]
        n_others = _count_classes(window, indices, scratch.counts)
        _set_shares(
            forest.shares[tree], forest.updated[tree], at, ranges[at].parent, scratch.counts
        )
        node.left = 0
        if n_others and n_nodes + 2 <= len(nodes):
            probe = indices[: int(_PROBE * len(indices) / n_others)]
            if _choose_split(window, probe, scratch, node):
                middle = start + trees.partition(
                    indices, window.values[node.column], node.threshold
                )
                left, right = ranges[n_nodes], ranges[n_nodes + 1]
                left.start, left.stop, left.parent = start, middle, at
                right.start, right.stop, right.parent = middle, stop, at
                node.left = n_nodes
                n_nodes += 2
        at += 1
