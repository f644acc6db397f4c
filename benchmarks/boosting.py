"""Gradient boosting as a careful team would run it, fitted for each sampled batch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.data import as_categories, known_before, sampled_batches, string_columns
from benchmarks.peers import LIGHTGBM_WINDOW

Fit = Callable[[pd.DataFrame, np.ndarray], Any]

_CAREFUL = {
    "learning_rate": 0.05,
    "reg_lambda": 10,
    "cat_smooth": 30,
    "colsample_bytree": 0.7,
    "subsample": 0.8,
    "subsample_freq": 1,
    "n_jobs": 1,
    "verbose": -1,
}
_CATBOOST_WINDOW = 32_768
LARGE = {"most": 500, "patience": 30, "held_out": 0.1, "num_leaves": 63, "learning_rate": 0.1}


def with_calendar(X: pd.DataFrame) -> pd.DataFrame:
    """Replace a `time` column by its hour, weekday, day of the year and seconds."""
    if "time" not in X:
        return X
    time, seconds = X["time"].dt, (X["time"] - X["time"].min()).dt.total_seconds()
    parts = {"hour": time.hour, "weekday": time.weekday, "day": time.dayofyear, "seconds": seconds}
    return X.drop(columns="time").join(pd.DataFrame(parts).add_prefix("time_"))


def default_lightgbm(X: pd.DataFrame, y: np.ndarray, **options: Any) -> Any:
    """Fit the default regressor on the latest rows."""
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(n_jobs=1, verbose=-1, **options)
    return model.fit(X[-LIGHTGBM_WINDOW:], y[-LIGHTGBM_WINDOW:])


def careful_lightgbm(
    X: pd.DataFrame,
    y: np.ndarray,
    most: int = 600,
    patience: int = 40,
    held_out: float = 0.15,
    **options: Any,
) -> Any:
    """Weigh rows by age, stop early on the newest, and refit on all. Floats are regressed."""
    import lightgbm

    kind = lightgbm.LGBMRegressor if y.dtype.kind == "f" else lightgbm.LGBMClassifier
    weights = 1 / (1 + np.arange(len(y))[::-1] / max(len(y) / 3, 500))
    cut, options = int((1 - held_out) * len(y)), _CAREFUL | options
    trial = kind(n_estimators=most, **options).fit(
        X[:cut],
        y[:cut],
        sample_weight=weights[:cut],
        eval_X=X[cut:],
        eval_y=y[cut:],
        callbacks=[lightgbm.early_stopping(patience, verbose=False)],
    )
    n_trees = max(int((1 + held_out) * trial.best_iteration_), 20)
    return kind(n_estimators=n_trees, **options).fit(X, y, sample_weight=weights)


def catboost(X: pd.DataFrame, y: np.ndarray) -> Any:
    """Fit CatBoost's classifier on the latest rows."""
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(
        iterations=200,
        learning_rate=0.12 if len(y) >= 5000 else 0.06,
        max_ctr_complexity=1,
        border_count=128,
        cat_features=string_columns(X),
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    return model.fit(X[-_CATBOOST_WINDOW:], y[-_CATBOOST_WINDOW:])


def sampled_forecasts(fit: Fit, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Return the numbers, or the second class's probabilities, for the sampled batches' rows."""
    X, forecasts = with_calendar(X), []
    X = as_categories(X.fillna(dict.fromkeys(string_columns(X), "") if fit is catboost else {}))
    for batch in sampled_batches(len(y)):
        model = fit(X[known_before(batch)], y[known_before(batch)])
        is_number = y.dtype.kind == "f"
        given = model.predict(X[batch]) if is_number else model.predict_proba(X[batch])[:, 1]
        forecasts.append(given)
    return np.hstack(forecasts)
