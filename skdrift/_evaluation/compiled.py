"""Test-then-train inside the compiled loop, for skdrift's own estimators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skdrift._estimators.classifier import CompiledClassifier
from skdrift._estimators.compiled import accept_batch
from skdrift._estimators.regressors import PooledRegressor
from skdrift._evaluation.inputs import holds_dicts
from skdrift._evaluation.records import rows_for
from skdrift._model import Batch, Model, calls

_CHUNK_ROWS = 8192


def runs_compiled(estimator: Any) -> bool:
    """Return whether this is one of our estimators, with no series, and no code of the user's."""
    base = PooledRegressor if isinstance(estimator, PooledRegressor) else CompiledClassifier
    methods = ("partial_fit", "predict", "predict_proba")
    own = all(getattr(type(estimator), m, None) is getattr(base, m, None) for m in methods)
    is_plain = getattr(estimator, "series", None) is None
    return own and is_plain and not getattr(estimator, "estimators", None)


def predict_then_learn(
    estimator: Any,
    X: Any,
    y: np.ndarray,
    classes: np.ndarray | None,
    schedule: Any,
    advance: Callable[[int], Any],
    sample_weight: np.ndarray | None = None,
) -> np.ndarray:
    """Train the estimator on every row, and return the forecasts that it gave beforehand.

    X may be a list of dicts. `advance` is told how many more rows have been predicted.
    """
    X = rows_for(estimator, X) if holds_dicts(X) else X
    model, batch = accept_batch(estimator, X, y, classes, sample_weight)
    with model.writing, model.lock:
        if schedule.batch_size > 1 and model.is_auto:
            answers = _step_by_step(model, batch, schedule, advance)
        else:
            answers = _interleaved(model, batch, schedule, advance)
    model.warn()
    return np.concatenate(answers)


def _step_by_step(
    model: Model, batch: Batch, schedule: Any, advance: Callable[[int], Any]
) -> list[np.ndarray]:
    answers = []
    for step in schedule.steps():
        calls.learn(model, calls.prepare(model, batch.take(step.learn)))
        answers.append(model.predict(batch.block.take(step.predict)))
        advance(step.n_predicted)
    return answers


def _interleaved(
    model: Model, batch: Batch, schedule: Any, advance: Callable[[int], Any]
) -> list[np.ndarray]:
    """The loop predicts each row before learning it. For late labels each row goes through twice:
    with weight 0 when it is to be predicted, and again when its label arrives."""
    n_rows, batch_size, delay = schedule
    rows = np.arange(n_rows)
    if batch_size == 1 and delay == 0:
        asked = taught = np.ones(n_rows, dtype=bool)
    else:
        known = rows - rows % batch_size - delay
        order = np.argsort(np.concatenate([2 * known, 2 * rows + 1]), kind="stable")
        rows, asked, taught = order % n_rows, order < n_rows, order >= n_rows

    answers = []
    for start in range(0, len(rows), _CHUNK_ROWS):
        part = slice(start, start + _CHUNK_ROWS)
        chosen = part if len(rows) == n_rows else rows[part]
        weights = batch.targets.weights[chosen] * taught[part]
        width = 2 if batch.targets.are_numbers else len(batch.targets.classes)
        out = np.empty((len(weights), width))
        calls.learn_by_row(model, batch.take(chosen, weights), out)
        answers.append(out.compress(asked[part], axis=0))
        advance(len(answers[-1]))
    return answers
