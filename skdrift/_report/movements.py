"""What else has moved along the history: the inputs, and the target's level."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from skdrift._report.history import History, seasons
from skdrift._report.shift import Shift, how_shifted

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
    for column in (each for each in history.columns if not history.is_time(each.name)):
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
    for season in seasons(
        history.time
    ).values():  # A fifth may hold more nights or weekends than another.
        cells = np.unique(season, return_inverse=True)[1]
        usual = np.column_stack([np.bincount(cells, v) / np.bincount(cells) for v in values.T])
        values = values - usual[cells] + values.mean(axis=0)
    means = np.add.reduceat(values, starts) / sizes[:, None]
    statistics = sizes @ (means - values.mean(axis=0)) ** 2 / (values.var(axis=0) + 1e-300)
    best = int(statistics.argmax())
    ends = sorted([means[:, best].argmin(), means[:, best].argmax()])
    low, high = np.sort(means[ends, best])
    is_large = (
        high - low > _MIN_DEVIATIONS * values.std() if history.numeric else high > _MIN_RATIO * low
    )
    is_sure = stats.chi2.sf(statistics[best], max(len(sizes) - 1, 1)) < _CHANCE / len(statistics)
    shown = [stretches[end] for end in ends]
    plain = history.outcomes(history.y)[:, best]
    code = None if history.numeric else history.followed[best]
    return Level(bool(is_large and is_sure), code, shown, [plain[rows].mean() for rows in shown])
