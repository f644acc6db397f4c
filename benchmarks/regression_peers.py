"""The regressors that skdrift's are measured against, and the scores of any of them."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from river import forest, linear_model, rules

from benchmarks.boosting import careful_lightgbm, default_lightgbm, sampled_forecasts, with_calendar
from benchmarks.data import as_numbers, sampled, string_columns

Scores = dict[str, float]

LEVELS = 0.1, 0.9
_MAX_ONE_HOT = 50


def rmse(y: np.ndarray, forecasts: np.ndarray) -> float:
    return float(np.sqrt(np.mean((y - forecasts) ** 2)))


def interval_scores(y: np.ndarray, low: np.ndarray, high: np.ndarray) -> Scores:
    """Return the coverage, and the interval score: the width plus ten times any miss."""
    misses = (low - y).clip(0) + (y - high).clip(0)
    return {"interval": np.mean(high - low + 10 * misses), "coverage": np.mean(misses == 0)}


def online_scores(y: np.ndarray, late: np.ndarray, immediate: np.ndarray) -> Scores:
    """Return the RMSE of the sampled batches, and under each protocol after the first tenth."""
    rest = slice(len(y) // 10, None)
    return {
        "sampled": rmse(sampled(y), sampled(late)),
        "late": rmse(y[rest], late[rest]),
        "immediate": rmse(y[rest], immediate[rest]),
    }


def _default(X: pd.DataFrame, y: np.ndarray) -> Scores:
    fits = (functools.partial(default_lightgbm, objective="quantile", alpha=a) for a in LEVELS)
    mean, low, high = (sampled_forecasts(fit, X, y) for fit in (default_lightgbm, *fits))
    return {"sampled": rmse(sampled(y), mean)} | interval_scores(sampled(y), low, high)


def _careful(X: pd.DataFrame, y: np.ndarray) -> Scores:
    return {"sampled": rmse(sampled(y), sampled_forecasts(careful_lightgbm, X, y))}


class SOKNL:
    """MOA's self-optimising k-nearest leaves, through capymoa, with river's interface."""

    def __init__(self, n_columns: int) -> None:
        from capymoa import core, regressor, stream

        self.schema = stream.Schema.from_custom([*map(str, range(n_columns)), "target"], "target")
        self.learner, self.row = regressor.SOKNL(self.schema), core.RegressionInstance.from_array

    def learn_one(self, x: dict[int, float], y: float) -> None:
        self.learner.train(self.row(self.schema, np.fromiter(x.values(), float), y))

    def predict_one(self, x: dict[int, float]) -> float:
        return self.learner.predict(self.row(self.schema, np.fromiter(x.values(), float), 0.0))


def _row_by_row(make: Callable[[int], Any], X: pd.DataFrame, y: np.ndarray) -> Scores:
    """Run both protocols in one pass. Columns and target come standardised, which favours it."""
    X = with_calendar(X)
    few = [name for name in string_columns(X) if X[name].nunique() <= _MAX_ONE_HOT]
    numbers = pd.DataFrame(as_numbers(X.drop(columns=few)))
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0.0)
    matrix = np.hstack([numbers, *(pd.get_dummies(X[name], dtype=float) for name in few)])
    rows, model = [dict(enumerate(row)) for row in matrix.tolist()], make(matrix.shape[1])
    size, forecasts = math.ceil(len(y) / 100), np.zeros((2, len(y)))
    for number, target in enumerate(((y - y.mean()) / y.std()).tolist()):
        if number and number % size == 0:
            batch = slice(number + size, number + 2 * size)
            forecasts[0, batch] = [model.predict_one(row) for row in rows[batch]]
        forecasts[1, number] = model.predict_one(rows[number]) if number else 0.0
        with contextlib.suppress(ZeroDivisionError):  # AMRules meets one on taxi_tip.
            model.learn_one(rows[number], target)
    return online_scores(y, *(y.mean() + y.std() * np.nan_to_num(forecasts)))


# For each: the package that it needs, and what returns its scores on a table.
PEERS: dict[str, tuple[str, Callable[[pd.DataFrame, np.ndarray], Scores]]] = {
    "default LightGBM": ("lightgbm", _default),
    "careful LightGBM": ("lightgbm", _careful),
} | {
    name: (package, functools.partial(_row_by_row, make))
    for name, package, make in [
        ("river linear", "river", lambda _: linear_model.LinearRegression()),
        ("river AMRules", "river", lambda _: rules.AMRules()),
        ("river adaptive forest", "river", lambda _: forest.ARFRegressor(seed=0)),
        ("MOA SOKNL", "capymoa", SOKNL),
    ]
}
