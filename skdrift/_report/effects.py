"""How a column goes with the target over time, from sums alone.

Importance has no sign, so it cannot show that a column now means the opposite of what it did.
"""

import itertools
import math
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import stats
from sklearn.feature_selection import chi2

from skdrift._ledger.wait import halves
from skdrift._report.columns import Column
from skdrift._report.history import History

Trend: TypeAlias = Literal[
    "faint", "steady", "reversed", "stronger", "weaker", "varies", "seasonal"
]

_MAX_LEVELS = 4
_MIN_ROWS, _MIN_SHARE = 10, 0.002  # For a group to be shown.
_CLEAR = 3.5  # Standard errors. It is high because the clearest of many contrasts is tested.
_MIN_CHANGE = 0.4  # In log-odds.
_LOG_ODDS = 1.8  # What one standard deviation of a numeric target counts as.
_MIN_OVERLAP = 0.5  # The share of two groups' rows that must fall at the same times.


class Effect(NamedTuple):
    """The rows of one class, or the sum of a number, in each group and each stretch of time."""

    groups: list[str]
    label: int | None  # The class.
    hits: np.ndarray  # Of shape (n_groups, n_stretches), as `totals` is.
    totals: np.ndarray
    pair: tuple[int, int]  # The two groups that differ most.
    trend: Trend
    extremes: tuple[int, int]  # Two stretches that show the trend, in order of time.


def column_effect(history: History, column: Column, bounds: np.ndarray) -> Effect | None:
    """Return the column's clearest effect, or None if its rows cannot be put in a few groups."""
    codes = history.data.codes
    codes = halves(codes) if history.numeric else codes
    groups = _groups(column, codes, codes == (1 if history.numeric else history.rarest))
    least = max(_MIN_ROWS, _MIN_SHARE * len(codes))
    groups = {name: rows for name, rows in groups.items() if rows.sum() >= least}
    if len(groups) < 2:
        return None
    members = np.array(list(groups.values()))
    totals = np.add.reduceat(members, bounds[:-1], axis=1, dtype=np.int64)

    def sums(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(members * values, bounds[:-1], axis=1)

    tested = history.outcomes(history.tamed).T
    contrast: Any = _log_odds_ratios
    if history.numeric:
        tested, contrast = tested / (tested.std() + 1e-300), _differences
    contrasts = {
        (index, pair): contrast(hits[list(pair)], totals[list(pair)])
        for index, hits in enumerate(map(sums, tested))
        for pair in itertools.combinations(range(len(groups)), 2)
    }
    index, pair = max(contrasts, key=lambda key: contrasts[key][0] ** 2 @ contrasts[key][1])
    (ratios, weights), sizes = contrasts[index, pair], totals[list(pair)]
    label = None if history.numeric else history.followed[index]
    hits = sums(history.outcomes(history.y)[:, index])
    effect = Effect(list(groups), label, hits, totals, pair, "faint", (0, 0))
    overlap = np.minimum(*(sizes / sizes.sum(axis=1, keepdims=True))).sum()
    measured = np.flatnonzero((weights > 0) & (sizes.min(axis=0) >= _MIN_ROWS / 2))
    if overlap < _MIN_OVERLAP:  # The groups hardly meet, as with the months of one year.
        order = np.argsort(hits.sum(axis=1) / totals.sum(axis=1), kind="stable").tolist()
        return effect._replace(pair=(order[0], order[-1]), trend="seasonal")
    if not len(measured):
        return effect
    trend, telling = _trend(ratios[measured], weights[measured])
    early, late = sorted(measured[telling].tolist())
    return effect._replace(trend=trend, extremes=(early, late))


def _groups(column: Column, codes: np.ndarray, rare: np.ndarray) -> dict[str, np.ndarray]:
    """Return which rows hold each of a few levels or words, or each third of the numbers."""
    values, gaps = column.values, np.isnan(column.values)
    present, groups = values[~gaps], {}
    distinct, counts = np.unique(present, return_counts=True)
    if column.kind == "category":
        # The commonest levels may hold next to none of a rare class.
        rare_counts = np.bincount(np.searchsorted(distinct, present), rare[~gaps])
        prominence = counts / max(len(present), 1) + rare_counts / rare.sum()
        for code in distinct[np.argsort(-prominence, kind="stable")[:_MAX_LEVELS]]:
            groups[f"'{column.levels[int(code)]}'"] = values == code
    elif column.kind == "text":
        groups = _telling_words(column, codes)
    elif column.kind == "date":
        groups["dated"] = ~gaps
    elif len(distinct) <= _MAX_LEVELS:
        groups = {_exactly(value): values == value for value in distinct}
    else:
        thirds = np.quantile(present, [1 / 3, 2 / 3], method="lower")
        # The bounds are rounded before use, so that each group is just what its name says.
        digits = 2 - math.floor(math.log10(np.ptp(thirds) or np.ptp(present)))
        low, high = (round(float(bound), digits) for bound in np.minimum(thirds, distinct[-2]))
        start, stop = _exactly(low), _exactly(high)
        groups[f"up to {start}"] = values <= low
        groups[f"{start} to {stop}"] = (values > low) & (values <= high)
        groups[f"over {stop}"] = values > high
    return groups | {"missing": gaps} if gaps.mean() > 0.1 else groups


def _exactly(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _telling_words(column: Column, codes: np.ndarray) -> dict[str, np.ndarray]:
    """Return the rows with each of the words that go most with the label, and those with none."""
    by_level, words = column.words()
    has_word = by_level[column.codes]
    common = np.flatnonzero(np.ravel(has_word.sum(axis=0)) >= max(_MIN_ROWS, 0.01 * len(codes)))
    if not len(common):
        return {}
    scores, chances = chi2(has_word[:, common], codes)
    best = np.argsort(-scores, kind="stable")[: _MAX_LEVELS - 1]
    groups = {
        f"a text with '{words[word]}'": has_word[:, word].toarray().ravel() > 0
        for word in common[best[chances[best] * len(common) < 1e-3]]
    }
    return groups and groups | {"another text": ~np.any(list(groups.values()), axis=0)}


def _log_odds_ratios(hits: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two groups' log odds ratio in each stretch, and its inverse variance (Woolf's)."""
    yes, no = hits + 0.5, totals - hits + 0.5
    log_odds = np.log(yes / no)
    informative = (totals.min(axis=0) > 0) & (hits.sum(axis=0) > 0)
    return log_odds[0] - log_odds[1], informative / (1 / yes + 1 / no).sum(axis=0)


def _differences(sums: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do as `_log_odds_ratios` does, for two groups' means of a standardised number."""
    means = sums / totals.clip(1)
    weights = totals.prod(axis=0) / totals.sum(axis=0).clip(1)
    return _LOG_ODDS * (means[0] - means[1]), weights / _LOG_ODDS**2


def _trend(ratios: np.ndarray, weights: np.ndarray) -> tuple[Trend, list[int]]:
    """Return how the log odds ratios run over time, and the positions of two that show it."""
    mean = np.average(ratios, weights=weights)
    departures, scores = (ratios - mean) * np.sqrt(weights), ratios * np.sqrt(weights)
    cochran_q = departures @ departures
    if np.ptp(ratios) < _MIN_CHANGE or stats.chi2.sf(cochran_q, len(ratios) - 1) > 1e-4:
        return "steady" if abs(mean) * np.sqrt(weights.sum()) > _CLEAR else "faint", [0, -1]
    # An effect has not reversed if it flips again and again, or only for one stretch of many.
    signs = np.sign(scores[abs(scores) > _CLEAR])
    n_flips, n_fewer = np.count_nonzero(np.diff(signs)), min(np.sum(signs > 0), np.sum(signs < 0))
    if n_flips == 1 or (n_flips == 2 and n_fewer > len(ratios) / 6):
        return "reversed", [int(scores.argmin()), int(scores.argmax())]
    if len(ratios) > 2:
        line = stats.linregress(np.arange(len(ratios)), ratios * np.sign(mean))
        if line.pvalue < 0.05:
            return "stronger" if line.slope > 0 else "weaker", [0, -1]
    return "varies", [int(departures.argmin()), int(departures.argmax())]
