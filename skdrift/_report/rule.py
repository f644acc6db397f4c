"""Did the rule from inputs to target change, and when?

If it did, a model that is told each row's time beats one that is not. If only the inputs moved, the
time adds nothing to them. Both models are cross-fitted, and their losses compared row by row.
Both get the hour and the weekday, and neither gets a column from which the time can be read.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logit

from skdrift._evaluation.adapters import Data
from skdrift._evaluation.replay import RowSchedule, replay
from skdrift._model.history.kept import Table
from skdrift._report.clocks import find_clocks
from skdrift._report.columns import Column
from skdrift._report.history import History, seasons
from skdrift._report.measures import blocks_of, row_losses, standard_errors
from skdrift._report.trees import Inputs, Trees, affordable_rows

_N_FOLDS = 4
_OPTIONS = {"learning_rate": 0.15, "num_leaves": 16, "feature_fraction": 1.0, "extra_trees": True}
_PROOF = 3.0  # The standard errors by which the time must lower the loss.
_CHANCE = 0.002  # That `_moving_slope` finds something where nothing moves.
_LEAST_SAVED = 6.0  # In log-loss, by such a slope. Less can come from a few misjudged rows.
_MIN_GAIN = 0.002
_EARLY, _LATE = 0.1, 0.9  # The times of the early and the late rule. Time runs from 0 to 1.
_NEAR = 0.02  # Two changes are the same if they are within this share of the rows.
_MAX_TERMS, _MAX_CLASSES = 60, 6
_MIN_TREND, _MAX_TRENDS = 0.07, 3  # An input follows the time if they correlate by this much.
_RAMPS = 0.2, 0.4, 0.7, 1.0  # The lengths of the gradual changes that a step is compared with.
_STEP_PROOF, _RAMP_PROOF = 5.5, 2.0  # How much better each must fit, in variances of the noise.
_MIN_SPELL, _MAX_SPELL = 15, 0.15  # A short spell's least rows, and its greatest share of them.
_STANDS_OUT = 1.7  # Its excess loss is this many times that of any other spell as long.


class RuleTest(NamedTuple):
    """The comparison, on a sample of the rows if they are many."""

    gain: float  # The share of the loss that knowing the time saves; 0 if that may be chance.
    cost: float  # The share of the loss on later rows that comes from keeping the early rule.
    change_rows: np.ndarray
    clocks: tuple[str, ...] = ()  # The columns that were left out.

    @property
    def drifts(self) -> bool:
        return self.gain > 0


def _timeless_inputs(history: History) -> tuple[Inputs, tuple[str, ...]]:
    """Return inputs that do not tell the time, and the names of the columns left out for that."""
    others = (each for each in history.columns if each.name not in history.from_time)
    columns = [reading for each in others for reading in each.readings()]
    clocks = find_clocks(columns)
    kept = [each for j, each in enumerate(columns) if j not in clocks]
    parts = seasons(history.time).values() or [np.zeros(len(history.y))]  # Trees need a column.
    kept += [Column("", "number", part) for part in parts]
    return Inputs.of(kept, history.n_classes), tuple({columns[j].name: None for j in clocks})


def examine_rule(history: History) -> RuleTest:
    """Test whether the rule changed and, if so, look for abrupt changes."""
    n_rows, (inputs, clocks) = len(history.y), _timeless_inputs(history)
    rows, weights = affordable_rows(history.y, np.ones(n_rows), inputs.n_classes)
    y, times = history.tamed[rows], stats.rankdata(history.time.values)[rows] / n_rows
    matrix, is_level = inputs.encoded(rows, y)
    table = Table(matrix[rows], y, weights, rows, is_level)
    saved, forecasts = _saved_by_time(table, times, inputs.n_classes)
    blind, told, early, late = (weights * row_losses(each, y) for each in forecasts)
    saved_in_spell, ends = _short_change(table, forecasts[0], inputs.n_classes)
    gain, later = max(saved, saved_in_spell) / (blind.sum() + 1e-300), times > 2 * _EARLY
    if gain < _MIN_GAIN:
        return RuleTest(0.0, 0.0, rows[:0])
    cost = max((early - told)[later].sum() / (early[later].sum() + 1e-300), gain)
    noticed, (row, sharpness) = _noticed_changes(history), _step(early - late)
    is_dated = len(noticed) > 1 or any(abs(noticed - rows[row]) < _NEAR * n_rows)
    if saved_in_spell > saved / 2 and len(ends):  # Or the spell is just one end of a slow drift.
        noticed = np.union1d(ends, [r for r in noticed if min(abs(ends - r)) > _NEAR * n_rows])
    elif not is_dated and sharpness > _STEP_PROOF:
        noticed = rows[[row]]
    elif len(noticed) == 1 and (sharpness < -_RAMP_PROOF or not is_dated):
        # A slow drift can trip the ensemble once, so a lone change needs a step to confirm it.
        noticed = rows[:0]
    return RuleTest(float(gain), float(cost), noticed.astype(int), clocks)


def _saved_by_time(table: Table, times: np.ndarray, n_classes: int) -> tuple[float, np.ndarray]:
    """Return the loss that knowing the time saves, or 0 if that may be chance; and the forecasts.

    Those are made without the time, with it, and as if each row were early, and then late.
    """
    X, y, weights, _, is_level = table
    timed = table._replace(X=np.column_stack([X, times]), is_level=np.append(is_level, False))
    forecasts = np.zeros((4, len(y), n_classes) if n_classes else (4, len(y)))
    folds, n_trees = blocks_of(len(y)) % _N_FOLDS, 50 if n_classes < 6 else 25
    for held in (folds == fold for fold in range(_N_FOLDS)):
        blind, told = (Trees(each.take(~held), n_classes, **_OPTIONS) for each in (table, timed))
        forecasts[0, held] = blind.grow(n_trees).forecast(X[held])
        for place, time in enumerate((times[held], _EARLY, _LATE), start=1):
            asked = np.column_stack([X[held], np.resize(time, held.sum())])
            forecasts[place, held] = told.grow(n_trees).forecast(asked)
    blind, told, early, late = (weights * row_losses(each, y) for each in forecasts)
    # One set of trees may beat another by luck, so the true time must beat wrong ones too.
    is_sure = min(standard_errors(each - told) for each in (blind, (early + late) / 2)) > _PROOF
    saved = _moving_slope(table, times, forecasts[0])
    return max(saved, (blind - told).sum()) if saved or is_sure else 0.0, forecasts


def _short_change(table: Table, forecasts: np.ndarray, n_classes: int) -> tuple[float, np.ndarray]:
    """Return what the time saves around a short spell with another rule, and where that changed.

    A change in the latest few rows is lost in a test of them all. So this takes the spell that was
    forecast worst and, if no other comes close, repeats the test on just it and its neighbours.
    """
    losses = table.weights * row_losses(forecasts, table.y)
    totals = np.append(0, np.cumsum(losses - losses.mean() - losses.std() / 5))
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start, n_rows = int(totals[: stop + 1].argmin()), len(losses)
    if not _MIN_SPELL <= (length := stop - start) <= _MAX_SPELL * n_rows:
        return 0.0, table.numbers[:0]
    others = np.delete(losses, slice(start, stop))
    excess = np.convolve(others - others.mean(), np.ones(length), "valid").max()
    if (losses[start:stop] - others.mean()).sum() < _STANDS_OUT * excess:
        return 0.0, table.numbers[:0]
    margin = max(2 * length, 100)
    rows = np.arange(max(start - margin, 0), min(stop + margin, n_rows))
    # So few rows cannot teach the usual rule, and so its forecasts are an input.
    X = np.column_stack([forecasts.reshape(n_rows, -1)[:, n_classes == 2 :], table.X])
    near = table._replace(X=X, is_level=np.pad(table.is_level, (X.shape[1] - table.X.shape[1], 0)))
    saved = _saved_by_time(near.take(rows), 1.0 * (rows >= start) * (rows < stop), n_classes)[0]
    ends = [row for row in (start, stop) if saved and length / 2 < row < n_rows - length / 2]
    return saved, table.numbers[ends]


def _moving_slope(table: Table, times: np.ndarray, forecasts: np.ndarray) -> float:
    """Return the loss saved by letting one input's slope vary slowly, or 0 if that may be chance.

    Trees need many rows to see such a change, and this test of their residuals needs few. An input
    that follows the time could fake one, so whatever fixed curves and products of the inputs
    (`still`) can explain is first taken out of each slope that varies (`moving`).
    """
    X, y, weights, _, is_level = table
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
    errors = (
        (y - fitted)[:, None] if forecasts.ndim == 1 else np.eye(len(forecasts.T))[y] - forecasts
    )
    blocks, best = blocks_of(len(y)), 0.0
    common = np.argsort(np.bincount(y))[::-1][:_MAX_CLASSES] if errors.shape[1] > 2 else [-1]
    proof = stats.t.isf(_CHANCE / (2 * moving.shape[1] * len(common)), blocks[-1])
    for code in common:
        chances = forecasts[:, code] if forecasts.ndim > 1 else None
        variances = 1.0 if chances is None else chances * (1 - chances) + 1e-4
        roots = np.sqrt(weights * variances)[:, None]
        scaled = np.column_stack([moving, errors[:, code] / variances]) * roots
        left = scaled - (still * roots) @ np.linalg.lstsq(still * roots, scaled, rcond=1e-8)[0]
        for wave in left.T[:-1]:
            products = wave * left[:, -1]
            if abs(standard_errors(products)) > proof and wave @ wave > 1e-6 * (roots**2).sum():
                best = max(best, products.sum() ** 2 / (wave @ wave))
    return best if forecasts.ndim == 1 else best / 2 * (best / 2 > _LEAST_SAVED)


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
