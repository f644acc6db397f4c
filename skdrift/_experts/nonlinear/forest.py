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
from skdrift._experts.nonlinear.window import Indices, Singles, Window, index_of, n_kept, uniform
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Record, Records, blank, record_type
from skdrift._jit.compiling import reduction, step, subroutine

NAMES = ("long forest", "long forest, updated", "short forest", "short forest, updated")

N_TREES = 48  # The even ones are long, and the odd ones short.
_INTERVAL = 64  # The most rows between two trees. It is less while the window is short.
_SAMPLE = 4096
_SHORT_SPANS = (128, 256, 512, 1024)
_MAX_NODES = 2047
_MAX_SHARES = 2**17  # Nodes times classes, in a tree.
_MAX_CANDIDATES = 24
_PROBE = 64.0  # Splits are compared on enough rows to have this many outside the largest class.
_TIE = 0.999  # Gains in this ratio count as equal, to allow for rounding.
_PRIOR_WEIGHT = 1.0  # Of the parent's forecast in a node's.
_UPDATE_RATE = 0.3

_RANGE = record_type(start=np.int64, stop=np.int64, parent=np.int64)

# For a number:
N_DRAWN = 1024  # The length of the list that columns are drawn from,
_BY_GAIN = 0.7  # and the share of it that is filled by their gains.
_NUMBER_NODES = 1279
_MIN_SPLIT = 3  # In rows.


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


def _n_nodes_for(n_outputs: int) -> int:
    return min(_MAX_NODES, _MAX_SHARES // n_outputs)


def declare(n_outputs: int, *, numeric: bool) -> Forest:
    """Declare forests that know nothing."""
    size = N_TREES, _NUMBER_NODES if numeric else _n_nodes_for(n_outputs)
    fitted = blank(*size, n_outputs, dtype=float if numeric else np.float32)
    updated = blank(*size, 1) if numeric else fitted
    return Forest(blank(1, dtype=trees.SCHEDULE), blank(*size, dtype=trees.NODE), fitted, updated)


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
    nodes["left"][nodes["left"] + 1 >= _n_nodes_for(n_outputs)] = 0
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


def _regrower(fill: Callable[..., int], set_targets: Callable[..., float]) -> Callable[..., None]:
    """Build the step that grows a tree, from two that know the kind of target.

    `fill` gives a node its forecast, and returns about how many of its rows are unlike most.
    `set_targets` writes the scratch's `weights` and `targets`, and returns the total weight.
    """

    @subroutine
    def regrow(forest: Forest, scratch: Scratch, window: Window, bins: Bins, is_late: bool) -> None:
        """Replace the oldest tree. It grows breadth first, until it is pure or full."""
        schedule, ranges = forest.schedule[0], scratch.ranges
        tree = schedule.n_grown % N_TREES
        schedule.n_grown += 1
        schedule.due = window.status[0].n_rows + min(n_kept(window) // _INTERVAL, _INTERVAL)
        if is_late and n_kept(window) >= _SAMPLE:  # A fresh tree is then worth little.
            schedule.due += _INTERVAL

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


@subroutine
def average_shares(forest: Forest, leaves: Indices, proba: Floats) -> None:
    """Write the four forecasts of a row that has reached `leaves`."""
    for forecast in range(len(proba)):
        shares = forest.updated if forecast % 2 else forest.fitted
        vectors.fill(proba[forecast], 1e-9)  # Trees that have not been grown yet add nothing.
        for tree in range(forecast // 2, len(leaves), 2):
            for k in range(proba.shape[1]):
                proba[forecast, k] += shares[tree, leaves[tree], k]
        vectors.normalise(proba[forecast])


@step
def update_shares(forest: Forest, leaves: Indices, code: int, weight: float) -> None:
    """Move the updated shares of a row's leaves toward its label."""
    rate = _UPDATE_RATE * min(weight, 1.0)
    for tree in range(len(leaves)):
        shares = forest.updated[tree, leaves[tree]]
        for k in range(len(shares)):
            shares[k] = max((1.0 - rate) * shares[k], 1e-20)  # Subnormals are slow.
        shares[code] += rate


@step
def _count_classes(window: Window, indices: Indices, counts: Floats) -> int:
    """Add up the weight of each class, and return how many rows are not of the heaviest."""
    vectors.fill(counts, 0.0)
    for i in range(len(indices)):
        counts[window.targets[indices[i]]] += window.weights[indices[i]]
    heaviest, n_others = vectors.argmax(counts), 0
    for i in range(len(indices)):
        n_others += window.targets[indices[i]] != heaviest
    return n_others


@step
def _score_classes(window: Window, indices: Indices, scratch: Scratch) -> float:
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
def _fill_shares(
    forest: Forest, scratch: Scratch, window: Window, indices: Indices, tree: int, node: int
) -> int:
    n_others, parent = _count_classes(window, indices, scratch.counts), scratch.ranges[node].parent
    shares, updated, counts = forest.fitted[tree], forest.updated[tree], scratch.counts
    total = _PRIOR_WEIGHT
    for k in range(len(counts)):
        total += counts[k]
    for k in range(len(counts)):
        prior = shares[parent, k] if node else 1.0 / len(counts)
        shares[node, k] = updated[node, k] = max((counts[k] + _PRIOR_WEIGHT * prior) / total, 1e-20)
    return n_others


regrow_for_classes = _regrower(_fill_shares, _score_classes)


@subroutine
def average_means(forest: Forest, leaves: Indices, centre: float, forecasts: Floats) -> None:
    """Write the four forecasts of a row that has reached `leaves`."""
    for kind in range(2):
        mean, updated, spread, n_trees = 0.0, 0.0, 0.0, 1e-300
        for tree in range(kind, min(forest.schedule[0].n_grown, len(leaves)), 2):
            mean += forest.fitted[tree, leaves[tree], 0] - centre
            spread += forest.fitted[tree, leaves[tree], 1]
            updated += forest.updated[tree, leaves[tree], 0] - centre
            n_trees += 1.0
        forecasts[2 * kind, 0] = centre + mean / n_trees
        forecasts[2 * kind + 1, 0] = centre + updated / n_trees
        forecasts[2 * kind, 1] = forecasts[2 * kind + 1, 1] = spread / n_trees


@step
def update_means(forest: Forest, leaves: Indices, label: float, weight: float) -> None:
    """Move the updated means of a row's leaves toward its target."""
    for tree in range(len(leaves)):
        mean = forest.updated[tree, leaves[tree]]
        mean[0] += _UPDATE_RATE * min(weight, 1.0) * (label - mean[0])


@step
def _fill_mean(
    forest: Forest, scratch: Scratch, window: Window, indices: Indices, tree: int, node: int
) -> int:
    own, parent = forest.fitted[tree, node], forest.fitted[tree, scratch.ranges[node].parent]
    first, total, mean, spread, n_others = window.targets[indices[0]], 1e-300, 0.0, 0.0, 0
    if node:
        total = _PRIOR_WEIGHT
        mean, spread = total * (parent[0] - first), total * parent[1]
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
def _centre_numbers(window: Window, indices: Indices, scratch: Scratch) -> float:
    first, total, mean, largest = window.targets[indices[0]], 0.0, 0.0, 1e-300
    for i in range(len(indices)):
        scratch.weights[i] = window.weights[indices[i]]
        difference = window.targets[indices[i]] - first
        total += scratch.weights[i]
        mean += scratch.weights[i] * difference
        largest = max(largest, abs(difference))
    mean, unit = first + mean / total, 1.0 / largest
    for i in range(len(indices)):
        centred = np.float32((window.targets[indices[i]] - mean) * unit)
        scratch.targets[i] = scratch.weights[i] * centred
    return total


regrow_for_numbers = _regrower(_fill_mean, _centre_numbers)


@subroutine
def list_columns(gains: Floats, columns: Indices) -> None:
    """List the columns to draw from, repeating each by the root of its gain in the boosting.

    The first is the clock, and is left out so that the forests differ from the boosting.
    """
    total, reached, start = 0.0, 0.0, 0
    for j in range(1, len(gains)):
        total += math.sqrt(gains[j] + 1e-9)
    for j in range(1, len(gains)):
        by_gain = _BY_GAIN * math.sqrt(gains[j] + 1e-9) / total
        reached += (1.0 - _BY_GAIN) / (len(gains) - 1) + by_gain
        stop = min(int(reached * len(columns) + 0.5), len(columns))
        vectors.fill(columns[start:stop], j)
        start = stop
    vectors.fill(columns[start:], 0)
