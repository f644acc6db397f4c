"""Telling a table that was sorted by its target from a target that really keeps rising."""

from typing import Literal

import numpy as np
from scipy import sparse, stats

from skdrift._jit.arrays import Floats, Integers
from skdrift._model.order import CLUSTERED, share_against
from skdrift._schema.blocks import Block
from skdrift._targets.labels import factorize

_MIN_ROWS, _MAX_ROWS, _MAX_COLUMNS = 16, 2000, 256
_WELL = 0.1  # The share of the variance of the target's ranks that the columns must predict.
# A clock moves less than this share as far in one row as in four. A random walk moves half as far.
_SLOW = 0.6
_STRAIGHT = 0.1  # Steady growth stays this near a straight line, as a share of its range.


def diagnose(block: Block, rows: Integers, values: Floats) -> Literal["time", "sorted", "unclear"]:
    """Return what the order of some rows is, given their targets.

    In a sorted table the columns predict the target, and none of them moves along with the rows as
    a clock does. A running total has no such columns, and grows steadily.
    """
    if len(rows) < _MIN_ROWS or not _only_rises(values):
        return "time"
    sample = np.linspace(0, len(rows) - 1, min(len(rows), _MAX_ROWS)).astype(int)
    X, is_level = _as_numbers(block.take(rows[sample]))
    near, far = (np.abs(X[lag:] - X[:-lag]) for lag in (1, 4))
    near, far = (np.where(is_level, steps > 0, steps).mean(axis=0) for steps in (near, far))
    if (near < _SLOW * far).any():
        return "time"
    if X.shape[1] and _share_predicted(X, stats.rankdata(values[sample])) > _WELL + 3 / len(X):
        return "sorted"
    is_steady = np.ptp(values - np.linspace(values[0], values[-1], len(values)))
    return "time" if is_steady < 2 * _STRAIGHT * np.ptp(values) else "unclear"


def _only_rises(values: Floats) -> bool:
    """Return whether numbers nearly always move one way. A few values may stand in long runs."""
    if share_against(values) < CLUSTERED:
        return True
    n_steps = np.count_nonzero(np.diff(values))
    if not 0 < n_steps < CLUSTERED * len(values):
        return False
    # The rows of the commonest value prove nothing: among mostly zeros, a zero is always in place.
    others, ordered = values != np.median(values), np.sort(values)
    in_place = max(np.mean((values == ordered[::way])[others]) for way in (1, -1))
    return bool(in_place > 1 - CLUSTERED / 3)


def _as_numbers(block: Block) -> tuple[Floats, np.ndarray]:
    """Return the rank of each number and a code for each level, and which columns hold codes."""
    matrix = block.matrix
    if matrix.shape[1] > _MAX_COLUMNS:
        matrix = matrix[:, np.argsort(-np.ravel((matrix != 0).sum(axis=0)))[:_MAX_COLUMNS]]
    matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
    ranks = stats.rankdata(np.nan_to_num(matrix, nan=-np.inf), axis=0)
    rng, columns = np.random.default_rng(0), [*ranks.T]
    for levels in block.levels.values():
        distinct, positions = factorize(levels)
        # Codes in order of appearance would give away the row's place, and so its target.
        columns.append(rng.permutation(len(distinct))[positions])
    X = np.reshape(columns, (-1, block.n_rows)).T
    return X, np.arange(X.shape[1]) >= ranks.shape[1]


def _share_predicted(X: Floats, y: Floats) -> float:
    from sklearn.ensemble import ExtraTreesRegressor  # Seldom needed, and slow to import.

    forest = ExtraTreesRegressor(
        32, min_samples_leaf=3, bootstrap=True, max_samples=0.5, oob_score=True, random_state=0
    )
    return float(forest.fit(X, y).oob_score_)
