"""Tables of series, and the peers that forecast a block of one from the rows before it."""

import warnings
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.boosting import LARGE, careful_lightgbm
from benchmarks.data import as_categories, as_numbers

# For each step: the periods in a season, mlforecast's seasonal lags, and the histories' seasons.
_STEPS = {
    "month": (12, [12, 24], ["%m"]),
    "week": (52, [], ["%V"]),
    "day": (7, [7, 14, 21, 364], ["%u", "%V"]),
    "trading day": (6, [6, 12], ["%u", "%V"]),
}
_SPANS, _LEVEL_SPAN, _MISS_SPAN, _SLOT_SPAN = (2, 8, 32, 200), 32, 16, 8


class Panel:
    """Rows in time order, each with the number of its series and period, cut into blocks."""

    def __init__(self, X: pd.DataFrame, y: np.ndarray, keys: list[str], step: str, horizon: int):
        self.X, self.y, self.keys, self.horizon = X, y, keys, horizon
        self.season, self.lags, self.slots = _STEPS[step]
        self.series = X.groupby(keys).ngroup().to_numpy()
        self.period, self.times = pd.factorize(X["time"], sort=True)
        starts = np.searchsorted(self.period, range(0, len(self.times), horizon))
        self.blocks = [slice(*ends) for ends in pairwise([*starts, len(y)])]

    @cached_property
    def targets(self) -> np.ndarray:
        """A row for each period and a column for each series, with NaN where there is no target."""
        grid = np.full((len(self.times), self.series.max() + 1), np.nan)
        grid[self.period, self.series] = self.y
        return grid

    @cached_property
    def with_histories(self) -> pd.DataFrame:
        return as_categories(_dated(self.X)).join(histories(self))


def _dated(X: pd.DataFrame) -> pd.DataFrame:
    """Replace the time by its weekday and month."""
    return X.drop(columns="time").assign(weekday=X["time"].dt.weekday, month=X["time"].dt.month)


def _fading(values: pd.DataFrame, span: int) -> pd.DataFrame:
    return values.ewm(alpha=1 / span, ignore_na=True).mean()


def histories(panel: Panel) -> pd.DataFrame:
    """Describe each row's series as it stood at the start of the row's block."""
    targets, start = pd.DataFrame(panel.targets), panel.period // panel.horizon * panel.horizon

    def before(states: pd.DataFrame) -> np.ndarray:
        return states.ffill().shift().to_numpy()[start, panel.series]

    level = _fading(targets, _LEVEL_SPAN)
    misses = targets - level.shift()
    seen = (0 * targets).add(targets.index, axis=0)
    columns = {"last": before(targets), "age": panel.period - before(seen)}
    columns |= {f"mean_{span}": before(_fading(targets, span)) for span in _SPANS}
    columns["miss"] = before(_fading(misses.abs(), _MISS_SPAN))
    for season, pattern in enumerate(panel.slots):
        slots, found = panel.times.strftime(pattern), np.full((3, len(panel.y)), np.nan)
        for slot in slots.unique():
            own, rows = slots == slot, (slots == slot)[panel.period]
            states = targets[own], *(_fading(each[own], _SLOT_SPAN) for each in (targets, misses))
            found[:, rows] = [before(each.reindex(targets.index))[rows] for each in states]
        found[2] += before(level)
        columns |= dict(
            zip((f"{x}_{season}" for x in ("last", "mean", "level")), found, strict=True)
        )
    return pd.DataFrame(columns).add_prefix("history_")


def lightgbm_with_histories(panel: Panel, block: slice) -> np.ndarray:
    """Fit careful LightGBM on the table and its histories."""
    X, options = panel.with_histories, {"most": 300, "num_leaves": 31, "learning_rate": 0.08}
    model = careful_lightgbm(X[: block.start], panel.y[: block.start], **LARGE | options)
    is_number = panel.y.dtype.kind == "f"
    return model.predict(X[block]) if is_number else model.predict_proba(X[block])[:, 1]


def mlforecast(panel: Panel, block: slice) -> np.ndarray:
    """Fit LightGBM on lags, and forecast recursively. A new series gets the mean of all."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean

    seen, first = slice(block.stop), panel.period[block.start]
    index = pd.MultiIndex.from_arrays([panel.series, panel.period], names=["unique_id", "ds"])
    rows = pd.DataFrame(as_numbers(_dated(panel.X[seen])), index[seen]).add_prefix("x")
    known = np.unique(panel.series[: block.start])
    grid = pd.MultiIndex.from_product([known, range(first + panel.horizon)], names=index.names)
    rows = rows.assign(y=panel.y[seen]).reindex(grid).groupby("unique_id").ffill()
    rows = rows.dropna(subset="y").reset_index()
    trees: dict[str, Any] = {"n_estimators": 300, "learning_rate": 0.06, "reg_lambda": 10}
    model = MLForecast(
        {"forecast": LGBMRegressor(colsample_bytree=0.7, n_jobs=1, verbose=-1, **trees)},
        freq=1,
        lags=[1, 2, 3, *panel.lags],
        lag_transforms={1: [RollingMean(size, min_samples=1) for size in (4, 13, 52)]},
    ).fit(rows[rows["ds"] < first], static_features=[], dropna=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Found null values")  # Young series lack the long lags.
        ahead = model.predict(panel.horizon, X_df=rows[rows["ds"] >= first].drop(columns="y"))
    forecasts = ahead.set_index(index.names)["forecast"].reindex(index[block])
    return forecasts.fillna(panel.y[: block.start].mean()).to_numpy()


def seasonal_naive(panel: Panel, block: slice) -> np.ndarray:
    """Repeat the last season. Failing that, give the series' last target, or the mean of all."""
    first, series = panel.period[block.start], panel.series[block]
    known = pd.DataFrame(panel.targets[:first]).ffill().fillna(panel.y[: block.start].mean())
    same = panel.targets[
        first - panel.season + (panel.period[block] - first) % panel.season, series
    ]
    return np.where(np.isnan(same), known.to_numpy()[-1, series], same)


MLFORECAST, HISTORIES, NAIVE = "mlforecast", "LightGBM with histories", "seasonal naive"
PEERS: dict[str, Callable[[Panel, slice], np.ndarray]] = {
    MLFORECAST: mlforecast,
    HISTORIES: lightgbm_with_histories,
    NAIVE: seasonal_naive,
}
