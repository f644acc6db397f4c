"""Run a classifier along a data set under each protocol, and score it."""

from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.data import DataSet
from benchmarks.models import Model
from benchmarks.peers import Row, RowClassifier
from skdrift.evaluate import PrequentialResult, prequential

_MIN_PROBABILITY = 1e-6


class _Recorder(RowClassifier):
    """A row-by-row classifier that also notes what it would say of each row just before its label.

    It learns the same rows in the same order under either protocol, so one pass serves both.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.answers: list[dict[Any, float]] = []

    def learn_one(self, x: Row, y: int) -> None:
        self.answers.append(self.model.predict_proba_one(x))
        self.model.learn_one(x, y)

    def predict_proba_one(self, x: Row) -> dict[Any, float]:
        return self.model.predict_proba_one(x)


class _Playback(RowClassifier):
    """Give recorded answers again, so that `prequential` treats them as it does any others."""

    def __init__(self, answers: list[dict[Any, float]]) -> None:
        self.answers, self.n_learnt = answers, 0

    def learn_one(self, x: Row, y: int) -> None:
        self.n_learnt += 1

    def predict_proba_one(self, x: Row) -> dict[Any, float]:
        return self.answers[self.n_learnt]


def best_runs(model: Model, data: DataSet) -> dict[str, PrequentialResult]:
    """Return, for each of the model's protocols, the run of its most accurate setting."""
    X, runs = model.prepare(data.X), defaultdict(list)
    with np.errstate(all="ignore"):  # Some peers overflow at high learning rates.
        for setting in model.settings(data, "late"):
            row_by_row = hasattr(setting, "learn_one")
            setting = _Recorder(setting) if row_by_row else setting
            runs["late"].append(late := prequential(setting, X, data.y, **data.late))
            if row_by_row:
                runs["immediate"].append(prequential(_Playback(late.estimator.answers), X, data.y))
        if "immediate" in model.protocols and "immediate" not in runs:
            settings = model.settings(data, "immediate")
            runs["immediate"] = [prequential(setting, X, data.y) for setting in settings]
    return {p: max(runs[p], key=lambda run: run.accuracy) for p in model.protocols}


def score(run: PrequentialResult) -> dict[str, float]:
    """Return the scores of a run whose labels are coded from 0. AUC is NaN for many classes."""
    given = run.probabilities[np.arange(len(run.y)), run.y]
    log_loss, auc = -np.log(np.maximum(given, _MIN_PROBABILITY)).mean(), np.nan
    settled = slice(len(run.y) // 10, None)
    if len(run.classes) == len(np.unique(run.y[settled])) == 2:
        auc = roc_auc_score(run.y[settled], run.probabilities[settled, 1])
    return {"accuracy": run.accuracy, "log_loss": log_loss, "auc": auc}
