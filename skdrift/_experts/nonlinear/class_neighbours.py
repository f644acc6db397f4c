"""The nearest rows, where the target is a class."""

import numpy as np

from skdrift._experts.nonlinear import neighbours
from skdrift._experts.nonlinear.neighbours import BLOCK, N_NEIGHBOURS, Scratch, has_nearer
from skdrift._experts.nonlinear.window import Indices, Window, index_of
from skdrift._jit.arrays import Floats
from skdrift._jit.compiling import step, subroutine

NAMES = (*neighbours.NAMES, "nearest of each class")

_PRIOR_VOTE = 0.05  # Spread over the classes.
_POWER = 4  # Of the distance by which a class's nearest row is discounted,
_SOFTENING = 0.05  # once this share of the last neighbour's distance has been added to it.


@step
def _vote(window: Window, indices: Indices, decay: float, proba: Floats) -> None:
    total, rank_weight = _PRIOR_VOTE, 1.0
    for k in range(len(proba)):
        proba[k] = _PRIOR_VOTE / len(proba)
    for i in range(len(indices)):
        vote = rank_weight * window.weights[indices[i]]
        proba[window.targets[indices[i]]] += vote
        total += vote
        rank_weight *= decay
    for k in range(len(proba)):
        proba[k] /= total


poll = neighbours.poller(_vote)


@subroutine
def compare_classes(window: Window, scratch: Scratch, size: int, proba: Floats) -> None:
    """Write a forecast from each class's nearest row, after `poll`.

    Unlike a vote, this also ranks the classes that are not among the neighbours.
    """
    newest_first, closest, total = scratch.distances[:size][::-1], scratch.closest, 0.0
    for k in range(len(proba)):
        closest[k], proba[k] = np.inf, 0.0
    farthest = np.float32(np.inf)
    for start in range(0, size, BLOCK):
        if has_nearer(scratch.distances[:size], start, farthest):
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
        total += proba[k]
    for k in range(len(proba)):
        proba[k] /= total
