"""Did the rule from inputs to target change, and when?

If it did, a model that is told each row's time beats one that is not. If only the inputs moved, the
time adds nothing to them. Both models are cross-fitted, and their losses compared row by row.
Neither is given a column that is itself a clock.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logit

from skdrift._evaluation.adapters import Data
from skdrift._evaluation.replay import RowSchedule, replay
from skdrift._report.clocks import find_clocks
from skdrift._report.history import History
from skdrift._report.measures import blocks_of, residuals, row_losses, standard_errors
from skdrift._report.trees import Inputs, Trees, affordable_rows

N_FOLDS = 4
_OPTIONS = {"learning_rate": 0.15, "num_leaves": 16, "feature_fraction": 1.0, "extra_trees": True}
_PROOF = 3.0  # In standard errors.
_CHANCE = 0.002
_MIN_GAIN = 0.002
_EARLY, _LATE, _NEAR = 0.1, 0.9, 0.02  # As shares of the rows.
_MAX_TERMS, _MAX_CLASSES = 60, 6
_MIN_TREND, _MAX_TRENDS = 0.07, 3
_RAMPS = 0.2, 0.4, 0.7, 1.0  # The lengths of gradual change that a step must fit better than,
_STEP_PROOF, _RAMP_PROOF = 4.5, 2.0  # or worse, by this many times the noise's variance.


class RuleTest(NamedTuple):
    """The comparison, on a sample of the rows if they are many."""

    gain: float  # The share of the loss that knowing the time saves; 0 unless it is sure.
    cost: float  # The share of the early rule's loss on later rows that their own rule saves.
    change_rows: np.ndarray
    clocks: tuple[str, ...] = ()  # The columns that were left out.

    @property
    def drifts(self) -> bool:
        return self.gain > 0


def examine_rule(history: History, inputs: Inputs, advance: Callable[[int], Any]) -> RuleTest:
    """Test whether the rule changed and, if so, look for abrupt changes."""
    n_rows = len(history.y)
    rows, weights = affordable_rows(history.y, np.ones(n_rows), inputs.n_classes)
    y, times = history.tamed[rows], stats.rankdata(history.time.values)[rows] / n_rows
    matrix, is_level = inputs.encoded(rows, y)
    clocks = find_clocks(inputs.matrix, inputs.is_level)
    matrix[:, clocks] = 0.0
    X, folds = matrix[rows], blocks_of(len(y)) % N_FOLDS
    # With no time; with the true one; and as if each row were early, or late.
    forecasts = np.zeros((4, len(y), inputs.n_classes) if inputs.n_classes else (4, len(y)))
    timed, n_trees = np.column_stack([X, times]), 50 if inputs.n_classes < 6 else 25
    for held in (folds == fold for fold in range(N_FOLDS)):
        blind, told = (
            Trees(each[~held], y[~held], weights[~held], levels, inputs.n_classes, **_OPTIONS)
            for each, levels in ((X, is_level), (timed, np.append(is_level, False)))
        )
        forecasts[0, held] = blind.grow(n_trees).forecast(X[held])
        for place, time in enumerate((times[held], _EARLY, _LATE), start=1):
            asked = np.column_stack([X[held], np.resize(time, held.sum())])
            forecasts[place, held] = told.grow(n_trees).forecast(asked)
        advance(n_rows // N_FOLDS)

    blind, told, early, late = (weights * row_losses(each, y) for each in forecasts)
    saved = _moving_slope(X, is_level, times, forecasts[0], y, weights)
    if saved or standard_errors(blind - told) > _PROOF:
        saved = max(saved, (blind - told).sum())
    gain, later = saved / (blind.sum() + 1e-300), times > 2 * _EARLY
    if gain < _MIN_GAIN:
        return RuleTest(0.0, 0.0, rows[:0])
    cost = max((early - told)[later].sum() / (early[later].sum() + 1e-300), gain)
    noticed, (row, sharpness) = _noticed_changes(history), _step(early - late)
    is_dated = len(noticed) > 1 or any(abs(noticed - rows[row]) < _NEAR * n_rows)
    if not is_dated and sharpness > _STEP_PROOF:
        noticed = rows[[row]]
    elif len(noticed) == 1 and sharpness < -_RAMP_PROOF:  # A slow reversal has just passed zero.
        noticed = rows[:0]
    names = tuple(
        dict.fromkeys(inputs.names[j] for j in clocks if not history.is_time(inputs.names[j]))
    )
    return RuleTest(float(gain), float(cost), noticed, names)


def _moving_slope(
    X: np.ndarray,
    is_level: np.ndarray,
    times: np.ndarray,
    forecasts: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Return the loss that is saved by the clearest slow wave in a slope, or 0 if none is sure.

    Trees need many rows to see a slope that changes little by little, and this needs few. What a
    fixed curve of each term can explain is taken out first, since the inputs may follow the time;
    and so are the interactions of those that do.
    """
    fitted = forecasts.reshape(len(y), -1)[:, -1]
    ranks = stats.rankdata(np.column_stack([fitted, X[:, ~is_level]]), axis=0, nan_policy="omit")
    smooth = np.nan_to_num(stats.norm.ppf(ranks / (np.isfinite(ranks).sum(axis=0) + 1)))
    levels = [X[:, j] == code for j in np.flatnonzero(is_level) for code in _commonest(X[:, j])]
    terms = np.column_stack([smooth, *levels])[:, :_MAX_TERMS]
    terms = np.column_stack([np.ones(len(y)), terms - terms.mean(axis=0)])
    score = logit(fitted.clip(1e-4, 1 - 1e-4)) if forecasts.ndim > 1 else stats.zscore(fitted)
    still = np.hstack([terms, terms**2, terms**3, terms * np.nan_to_num(score)[:, None]])
    waves = np.cos(np.pi * np.outer([1, 2], times))
    trends = np.abs(waves @ terms).max(axis=0) / (len(y) * terms.std(axis=0) + 1e-300)
    for j in 1 + np.argsort(-trends[1:])[:_MAX_TRENDS]:
        if trends[j] > _MIN_TREND:
            still = np.hstack([still, terms * terms[:, [j]], terms * terms[:, [j]] ** 2])
    moving = np.hstack([terms * wave[:, None] for wave in waves])
    errors, blocks, best = residuals(forecasts, y), blocks_of(len(y)), 0.0
    common = np.argsort(np.bincount(y))[::-1][:_MAX_CLASSES] if errors.shape[1] > 2 else [-1]
    proof = stats.t.isf(_CHANCE / (2 * moving.shape[1] * len(common)), blocks[-1])
    for code in common:
        variances = (
            forecasts[:, code] * (1 - forecasts[:, code]) + 1e-4 if forecasts.ndim > 1 else 1.0
        )
        roots = np.sqrt(weights * variances)[:, None]
        scaled = np.column_stack([moving, errors[:, code] / variances]) * roots
        left = scaled - (still * roots) @ np.linalg.lstsq(still * roots, scaled, rcond=1e-8)[0]
        for wave in left.T[:-1]:
            products = wave * left[:, -1]
            if abs(standard_errors(products)) > proof and wave @ wave > 1e-6 * (roots**2).sum():
                best = max(best, products.sum() ** 2 / (wave @ wave))
    return best / (2 if forecasts.ndim > 1 else 1)


def _commonest(codes: np.ndarray) -> np.ndarray:
    values, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return values[np.argsort(-counts, kind="stable")[:6]]


def _noticed_changes(history: History) -> np.ndarray:
    """Return the rows at which the ensemble, given every label at once, notices a change."""
    data = Data(history.data.X, history.data.classes, history.data.codes, numeric=history.numeric)
    _, model = replay(history.new_model(), data, RowSchedule(len(data.codes), 1, 0))
    return model.change_points_.clip(0, len(data.codes) - 1)


def _step(gaps: np.ndarray) -> tuple[int, float]:
    """Return where the late rule overtakes the early, and by how much a step beats any ramp."""
    n_rows, gaps = len(gaps), gaps - gaps.mean()
    before = np.arange(1, n_rows)
    by_step = gaps.cumsum()[:-1].clip(max=0) ** 2 * n_rows / (before * (n_rows - before))
    place = np.linspace(0, 1, n_rows)
    ramps = (
        np.clip(place - start, 0, length)
        for length in _RAMPS
        for start in np.linspace(0, 1 - length, 17)
    )
    by_ramp = max((ramp @ gaps) ** 2 / (ramp.var() * n_rows) for ramp in ramps)
    by_step[np.abs(before / n_rows - 0.5) > 0.45] = 0.0
    noise = gaps.var() - by_step.max() / n_rows + 1e-300
    return int(before[by_step.argmax()]), float((by_step.max() - by_ramp) / noise)
