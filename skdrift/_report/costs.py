"""What each kind of movement costs the frozen trees, as a share of their loss.

`frozen` holds their forecasts for the rows from `first` on. The costs overlap, and do not add up.
"""

import numpy as np

from skdrift._report.history import History
from skdrift._report.measures import row_losses
from skdrift._report.trees import Inputs, careful_trees


def of_level(history: History, frozen: np.ndarray, first: int) -> float:
    """Return what they would save if they were given each stretch's true mean, or shares."""
    bounds, y, moved = history.stretches(5, first) - first, history.y[first:], frozen.copy()
    for rows in map(slice, bounds[:-1], bounds[1:]):
        if history.numeric:
            moved[rows] += np.mean(y[rows] - frozen[rows])
            continue
        for _ in range(20):  # Rescale the probabilities until their means are the true shares.
            shares = np.bincount(y[rows], minlength=frozen.shape[1]) / len(y[rows])
            moved[rows] = (moved[rows] + 1e-9) * shares / (moved[rows] + 1e-9).mean(axis=0)
            moved[rows] /= moved[rows].sum(axis=1, keepdims=True)
    return _saved(frozen, moved, y)


def of_inputs(
    history: History, inputs: Inputs, frozen: np.ndarray, first: int, of_rule: float
) -> float:
    """Return what they would save by learning rows drawn from all the history, less `of_rule`."""
    order = np.random.default_rng(0).permutation(len(history.y))
    learnt, others = np.split(order, [min(first, len(order) // 2)])
    trees, matrix = careful_trees(inputs, learnt, history.y[learnt])
    later = others[others >= first]
    if not len(later):
        return 0.0
    saved = _saved(frozen[later - first], trees.forecast(matrix[later]), history.y[later])
    return max(saved - of_rule, 0.0)


def _saved(frozen: np.ndarray, better: np.ndarray, y: np.ndarray) -> float:
    return max(float(1 - row_losses(better, y).sum() / (row_losses(frozen, y).sum() + 1e-300)), 0.0)
