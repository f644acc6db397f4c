"""How a column goes with the label over time, from counts alone.

Importance has no sign, so it cannot show that a column now means the opposite of what it did.
"""

import itertools
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import stats

from skdrift.evaluate._report.columns import Column
from skdrift.evaluate._report.history import History

Trend: TypeAlias = Literal["faint", "steady", "reversed", "stronger", "weaker", "varies"]

_MAX_LEVELS = 4
_MIN_SHARE = 0.01  # Of the rows, for a group to be shown.
_CLEAR = 3.5  # Standard errors. It is high because the clearest of many contrasts is tested.
_MIN_CHANGE = 0.4  # In log-odds.


class Effect(NamedTuple):
    """The rows of one class, in each group of a column's values and each stretch of time."""

    groups: list[str]
    label: int  # The class.
    hits: np.ndarray  # Of shape (n_groups, n_stretches), as `totals` is.
    totals: np.ndarray
    pair: tuple[int, int]  # The two groups that differ most.
    trend: Trend
    extremes: tuple[int, int]  # The stretches where they differ least and most, in order of time.


def column_effect(history: History, column: Column, bounds: np.ndarray) -> Effect | None:
    """Return the column's clearest effect, or None if its rows cannot be put in a few groups."""
    groups = {name: rows for name, rows in _groups(column).items() if rows.mean() >= _MIN_SHARE}
    if len(groups) < 2:
        return None
    members, codes = np.array(list(groups.values())), history.data.codes
    labels = [history.rarest] if len(history.counts) == 2 else range(len(history.counts))
    totals = np.add.reduceat(members, bounds[:-1], axis=1, dtype=np.int64)
    hits = {
        label: np.add.reduceat(members & (codes == label), bounds[:-1], axis=1, dtype=np.int64)
        for label in labels
    }
    contrasts = {
        (label, pair): _log_odds_ratios(hits[label][list(pair)], totals[list(pair)])
        for label, pair in itertools.product(labels, itertools.combinations(range(len(groups)), 2))
    }
    label, pair = max(contrasts, key=lambda key: contrasts[key][0] ** 2 @ contrasts[key][1])
    ratios, weights = contrasts[label, pair]
    if not weights.any():  # The groups never meet, as with the months of one year.
        return None
    # Extremes are picked after shrinking, or they would be the stretches with the fewest rows.
    shrunk = (ratios - np.average(ratios, weights=weights)) * weights / (weights + weights.mean())
    early, late = sorted([int(shrunk.argmin()), int(shrunk.argmax())])
    trend = _trend(ratios[weights > 0], weights[weights > 0])
    return Effect(list(groups), label, hits[label], totals, pair, trend, (early, late))


def _groups(column: Column) -> dict[str, np.ndarray]:
    """Return which rows hold each of the commonest levels, or each third of the numbers."""
    values, gaps = column.values, np.isnan(column.values)
    present, groups = values[~gaps], {}
    distinct, counts = np.unique(present, return_counts=True)
    if column.kind == "category":
        for code in distinct[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]]:
            groups[f"'{column.levels[int(code)]}'"] = values == code
    elif column.kind == "date":
        groups["dated"] = ~gaps
    elif len(distinct) <= _MAX_LEVELS:
        groups = {f"{value:g}": values == value for value in distinct}
    else:
        thirds = np.quantile(present, [1 / 3, 2 / 3], method="lower")
        low, high = np.minimum(thirds, distinct[-2])
        start, stop = (
            np.format_float_positional(v, 4, fractional=False, trim="-") for v in (low, high)
        )
        groups[f"up to {start}"] = values <= low
        groups[f"{start} to {stop}"] = (values > low) & (values <= high)
        groups[f"over {stop}"] = values > high
    return groups | {"missing": gaps} if gaps.mean() > 0.1 else groups


def _log_odds_ratios(hits: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two groups' log odds ratio in each stretch, and its inverse variance (Woolf's)."""
    yes, no = hits + 0.5, totals - hits + 0.5
    log_odds = np.log(yes / no)
    informative = (totals.min(axis=0) > 0) & (hits.sum(axis=0) > 0)
    return log_odds[0] - log_odds[1], informative / (1 / yes + 1 / no).sum(axis=0)


def _trend(ratios: np.ndarray, weights: np.ndarray) -> Trend:
    mean = np.average(ratios, weights=weights)
    spread = (ratios - mean) ** 2 @ weights  # Cochran's Q.
    if len(ratios) < 2 or stats.chi2.sf(spread, len(ratios) - 1) > 1e-4:
        return "steady" if abs(mean) * np.sqrt(weights.sum()) > _CLEAR else "faint"
    scores = ratios * np.sqrt(weights)
    if scores.max() > _CLEAR and scores.min() < -_CLEAR:
        return "reversed"
    third = max(len(ratios) // 3, 1)
    ends = slice(third), slice(-third, None)
    early, late = (abs(np.average(ratios[end], weights=weights[end])) for end in ends)
    error = np.sqrt(sum(1 / weights[end].sum() for end in ends))
    if abs(late - early) > max(_CLEAR * error, _MIN_CHANGE):
        return "stronger" if late > early else "weaker"
    return "varies" if np.ptp(ratios) > _MIN_CHANGE else "steady"
