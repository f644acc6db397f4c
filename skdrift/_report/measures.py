"""The report's measures of a model, chosen to make sense for a rare class too.

A forecast is a row of probabilities, or a number.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

LOG_LOSS, AUC, PRECISION, ACCURACY = "log-loss", "AUC", "average precision", "accuracy"
FOR_CLASSES = LOG_LOSS, AUC, PRECISION, ACCURACY
FOR_NUMBERS = RMSE, MAE = "RMSE", "MAE"
LOSSES = LOG_LOSS, RMSE, MAE

_MIN_PROBABILITY = 1e-6  # So that one confident miss cannot decide a comparison.
_N_BLOCKS = 100


def row_losses(forecasts: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the log-loss or the squared error of each row."""
    if forecasts.ndim == 1:
        return (forecasts - y) ** 2
    return -np.log(forecasts[np.arange(len(y)), y].clip(_MIN_PROBABILITY))


def blocks_of(n_rows: int) -> np.ndarray:
    """Number runs of neighbouring rows, which may share a shock and so count as one observation."""
    return np.arange(n_rows) * min(_N_BLOCKS, n_rows) // n_rows


def standard_errors(gaps: np.ndarray) -> float:
    """Return by how many standard errors the mean of some differences in loss is above zero."""
    totals = np.bincount(blocks_of(len(gaps)), gaps)
    return float(totals.mean() / (totals.std() + 1e-300) * np.sqrt(len(totals) - 1))


def measure(name: str, forecasts: np.ndarray, y: np.ndarray, rarest: int) -> float:
    """Return a measure. AUC and precision are of the rarer of two classes, or a mean over more."""
    if name in (LOG_LOSS, RMSE):
        return float(row_losses(forecasts, y).mean() ** (0.5 if name == RMSE else 1))
    if name == MAE:
        return float(np.abs(forecasts - y).mean())
    if name == ACCURACY:
        return float(np.mean(forecasts.argmax(axis=1) == y))
    present = np.unique(y)
    if len(present) < 2:
        return math.nan
    metric: Callable[..., Any] = roc_auc_score if name == AUC else average_precision_score
    ranked = [rarest] if forecasts.shape[1] == 2 else present.tolist()
    return float(np.mean([metric(y == code, forecasts[:, code]) for code in ranked]))
