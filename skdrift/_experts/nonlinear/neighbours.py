"""The votes of the nearest recent rows.

Distance is a sum over the columns of differences in spreads, each column weighted by how useful
the boosting finds it. A difference is capped, so that an outlier, a gap beside a number and two
different levels all count alike.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skdrift._experts.nonlinear.bins import filled
from skdrift._experts.nonlinear.window import Indices, Singles, Window, index_of, n_kept
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Records, blank
from skdrift._jit.compiling import step, subroutine

NAMES = ("nearest recent rows", "near recent rows", "nearest rows", "near rows")

_N_RECENT = 256
_MAX_ROWS = 4096
_MAX_VALUES = 2**18  # Rows times columns, in one search.
N_NEIGHBOURS = 16
BLOCK = 32  # It divides `_N_RECENT`.
_VOTE_DECAYS = (0.5, 0.85)  # From each neighbour to the next.
_CAP = 4.0  # In spreads.
_MIN_RELEVANCE = 0.01

# For classes:
CLASS_NAMES = (*NAMES, "nearest of each class")

_PRIOR_VOTE = 0.05  # Spread over the classes.
_POWER = 4  # Of the distance by which a class's nearest row is discounted,
_SOFTENING = 0.05  # once this share of the last neighbour's distance has been added to it.


class Scratch(NamedTuple):
    distances: Singles  # To the latest rows, the oldest first.
    nearest: Singles  # The smallest so far, in rising order,
    indices: Indices  # and where their rows are.
    closest: Singles  # The smallest in each class.


def declare_scratch(n_columns: int, n_outputs: int) -> Scratch:
    """Declare the arrays that the steps work in."""
    return Scratch(
        distances=blank(min(_MAX_ROWS, _MAX_VALUES // max(n_columns, 1)), dtype=np.float32),
        nearest=blank(N_NEIGHBOURS, dtype=np.float32),
        indices=blank(N_NEIGHBOURS, dtype=np.uint16),
        closest=blank(n_outputs, dtype=np.float32),
    )


@subroutine
def measure(
    window: Window, columns: Records, gains: Floats, values: Singles, scratch: Scratch
) -> int:
    """Write the distances from a row to the latest ones, and return how many those are."""
    size, mean_gain = min(n_kept(window), len(scratch.distances)), 1e-30
    oldest = index_of(window, size - 1)
    n_before_end = min(size, len(window.targets) - oldest)
    for j in range(len(gains)):
        mean_gain += gains[j] / len(gains)
    vectors.fill(scratch.distances[:size], 0.0)
    for j in range(len(values)):
        relevance = math.sqrt(gains[j] / mean_gain + _MIN_RELEVANCE)
        value, cap = filled(columns[j], values[j]), np.float32(relevance * _CAP)
        scale = np.float32(relevance / max(columns[j].spread, 1e-30))
        for wrapped in range(2):
            others = window.values[j, 0 if wrapped else oldest :]
            distances = scratch.distances[n_before_end if wrapped else 0 :]
            for i in range(size - n_before_end if wrapped else n_before_end):
                difference = scale * abs(others[i] - value)
                distances[i] += difference if difference < cap else cap
    return size


@step
def _has_nearer(distances: Singles, age: int, limit: np.float32) -> bool:
    """Return whether the block of rows from `age` on may have one within `limit`. It vectorises."""
    if age + BLOCK > len(distances):
        return True
    found, first = False, np.uint64(len(distances) - age - BLOCK)
    for i in range(BLOCK):
        found |= distances[first + np.uint64(i)] < limit
    return found


def _poller(vote: Callable[..., None]) -> Callable[..., None]:
    """Build the step that asks the nearest rows, from one that makes a forecast of their votes."""

    @subroutine
    def poll(window: Window, scratch: Scratch, size: int, forecasts: Floats) -> None:
        """Write four forecasts from `size` distances. Of two rows as near, the later wins."""
        nearest, indices, n_searched = scratch.nearest, scratch.indices, 0
        newest_first = scratch.distances[:size][::-1]
        vectors.fill(nearest, np.inf)
        farthest = nearest[-1]
        for search in range(2):
            span = size if search else min(size, _N_RECENT)
            for start in range(n_searched, span, BLOCK):
                is_worth = _has_nearer(scratch.distances[:size], start, farthest)
                for age in range(start, min(start + BLOCK, span) * is_worth):
                    distance = newest_first[np.uint64(age)]
                    if distance < farthest:
                        rank = N_NEIGHBOURS - 1
                        while rank and nearest[rank - 1] > distance:
                            nearest[rank], indices[rank] = nearest[rank - 1], indices[rank - 1]
                            rank -= 1
                        nearest[rank], indices[rank] = distance, index_of(window, age)
                        farthest = nearest[-1]
            n_searched = span
            for i in range(len(_VOTE_DECAYS)):
                vote(window, indices[:span], _VOTE_DECAYS[i], forecasts[2 * search + i])

    return poll


@step
def _vote_class(window: Window, indices: Indices, decay: float, proba: Floats) -> None:
    total, rank_weight = _PRIOR_VOTE, 1.0
    vectors.fill(proba, _PRIOR_VOTE / len(proba))
    for i in range(len(indices)):
        vote = rank_weight * window.weights[indices[i]]
        proba[window.targets[indices[i]]] += vote
        total += vote
        rank_weight *= decay
    for k in range(len(proba)):
        proba[k] /= total


poll_classes = _poller(_vote_class)


@subroutine
def compare_classes(window: Window, scratch: Scratch, size: int, proba: Floats) -> None:
    """Write a forecast from each class's nearest row, after `poll_classes`.

    Unlike a vote, this also ranks the classes that are not among the neighbours.
    """
    newest_first, closest = scratch.distances[:size][::-1], scratch.closest
    for k in range(len(proba)):
        closest[k], proba[k] = np.inf, 0.0
    farthest = np.float32(np.inf)
    for start in range(0, size, BLOCK):
        if _has_nearer(scratch.distances[:size], start, farthest):
            for age in range(start, min(start + BLOCK, size)):
                index = np.uint64(index_of(window, age))
                code = window.targets[index]
                if newest_first[age] < closest[code]:
                    closest[code], proba[code] = newest_first[age], window.weights[index]
            farthest = np.float32(0.0)
            for k in range(len(closest)):
                farthest = max(farthest, closest[k])
    margin = _SOFTENING * scratch.nearest[min(size, N_NEIGHBOURS) - 1] + 1e-6
    for k in range(len(proba)):
        proba[k] = proba[k] / (closest[k] + margin) ** _POWER + 1e-100
    vectors.normalise(proba)


@step
def _vote_number(window: Window, indices: Indices, decay: float, forecasts: Floats) -> None:
    first, total, mean, spread, rank_weight = window.targets[indices[0]], 1e-300, 0.0, 0.0, 1.0
    for i in range(len(indices)):
        vote = rank_weight * window.weights[indices[i]]
        mean += vote * (window.targets[indices[i]] - first)
        spread += vote * window.errors[0, indices[i]]
        total += vote
        rank_weight *= decay
    forecasts[0], forecasts[1] = first + mean / total, spread / total


poll_numbers = _poller(_vote_number)
