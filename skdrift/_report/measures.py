"""The report's measures of a model, chosen to make sense for a rare class too."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

LOG_LOSS, AUC, PRECISION, ACCURACY = "log-loss", "AUC", "average precision", "accuracy"

_MIN_PROBABILITY = 1e-6  # So that one confident miss cannot decide a comparison.


def row_losses(probabilities: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the log-loss of each row."""
    return -np.log(probabilities[np.arange(len(codes)), codes].clip(_MIN_PROBABILITY))


def measure(name: str, probabilities: np.ndarray, codes: np.ndarray, rarest: int) -> float:
    """Return a measure. One of ranking is of the rarer of two classes, or a mean over more."""
    if name == LOG_LOSS:
        return float(row_losses(probabilities, codes).mean())
    if name == ACCURACY:
        return float(np.mean(probabilities.argmax(axis=1) == codes))
    present = np.unique(codes)
    if len(present) < 2:
        return math.nan
    metric: Callable[..., Any] = roc_auc_score if name == AUC else average_precision_score
    ranked = [rarest] if probabilities.shape[1] == 2 else present.tolist()
    return float(np.mean([metric(codes == code, probabilities[:, code]) for code in ranked]))
