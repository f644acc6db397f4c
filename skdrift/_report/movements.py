"""What else has moved along the history, the inputs or the target's level, and what that costs.

A cost is a share of the loss of the frozen trees, whose forecasts start at the row `first`.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from skdrift._report.history import History, seasons
from skdrift._report.measures import row_losses
from skdrift._report.shift import Shift, how_shifted
from skdrift._report.trees import Inputs, careful_trees

_N_STRETCHES = 5
_CHANCE = 1e-3
_MIN_RATIO, _MIN_DEVIATIONS = 1.1, 0.1  # For a class's share, and for a number's mean.


class Level(NamedTuple):
    """The two stretches of rows in which a class's share, or the mean, is furthest apart."""

    has_moved: bool
    code: int | None
    stretches: list[slice]
    means: list[float]


def _stretches(history: History) -> list[slice]:
    bounds = history.aligned(np.linspace(0, len(history.y), _N_STRETCHES, endpoint=False))
    return list(map(slice, bounds[:-1], bounds[1:]))


def shifts(history: History) -> dict[str, tuple[slice, slice, Shift]]:
    """For each column that has moved, return the first fifth, the latest unlike it, and how."""
    (first, *later), found = _stretches(history), {}
    for column in (each for each in history.columns if each.name not in history.from_time):
        for rows in reversed(later):
            if how := how_shifted(column.take(first), column.take(rows), len(history.columns)):
                found[column.name] = first, rows, how.traced(column.values)
                break
    return found


def level(history: History) -> Level:
    """Test whether the target's mean, or any class's share, differs between the fifths."""
    stretches = _stretches(history)
    starts, sizes = np.array([(rows.start, rows.stop - rows.start) for rows in stretches]).T
    values = history.outcomes(history.tamed)
    for season in seasons(history.time).values():  # A fifth may hold more nights than another.
        cells = np.unique(season, return_inverse=True)[1]
        usual = np.column_stack([np.bincount(cells, v) / np.bincount(cells) for v in values.T])
        values = values - usual[cells] + values.mean(axis=0)
    means = np.add.reduceat(values, starts) / sizes[:, None]
    statistics = sizes @ (means - values.mean(axis=0)) ** 2 / (values.var(axis=0) + 1e-300)
    best = int(statistics.argmax())
    ends = sorted([means[:, best].argmin(), means[:, best].argmax()])
    low, high = np.sort(means[ends, best])
    least = _MIN_DEVIATIONS * values.std() if history.numeric else (_MIN_RATIO - 1) * low
    is_sure = stats.chi2.sf(statistics[best], max(len(sizes) - 1, 1)) < _CHANCE / len(statistics)
    shown = [stretches[end] for end in ends]
    plain = history.outcomes(history.y)[:, best]
    code = None if history.numeric else history.followed[best]
    return Level(
        bool(high - low > least and is_sure), code, shown, [plain[rows].mean() for rows in shown]
    )


def cost_of_level(history: History, frozen: np.ndarray, first: int) -> float:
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


def cost_of_inputs(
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
