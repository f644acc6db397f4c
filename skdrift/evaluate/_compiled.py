"""Test-then-train inside the compiled loop: the one part of the evaluator that sees our insides."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer

from skdrift._core.base import MAX_NARROW
from skdrift._estimators.linear import LinearClassifier

_CHUNK_VALUES = 2**20


def runs_compiled(estimator: Any) -> bool:
    """Return whether this is one of our classifiers, with none of its methods overridden."""
    methods = ("partial_fit", "predict", "predict_proba")
    return all(getattr(type(estimator), m, None) is getattr(LinearClassifier, m) for m in methods)


def predict_then_learn(
    estimator: Any,
    X: Any,
    y: np.ndarray,
    classes: np.ndarray,
    batch_size: int,
    delay: int,
    advance: Callable[[int], Any],
    sample_weight: np.ndarray | None = None,
) -> np.ndarray:
    """Train the estimator on every row, and return the probabilities that it gave beforehand.

    X may be a list of dicts. `advance` is told how many more rows have been predicted.

    The loop predicts each row before learning it. For late labels each row goes through twice:
    with weight 0 when it is to be predicted, and again when its label arrives.
    """
    if isinstance(X, list) and isinstance(X[0], Mapping):
        X = DictVectorizer(sort=False).fit_transform(X)
        X = X if X.shape[1] > MAX_NARROW and 2 * X.nnz < np.prod(X.shape) else X.toarray()
    model, n_rows = estimator, len(y)
    batch = model._check_batch(X, y, classes, sample_weight, not hasattr(model, "classes_"))
    model._prepare(batch._replace(declared=getattr(model, "_declared", False)))
    rows = np.arange(n_rows)
    if batch_size == 1 and delay == 0:
        asked = taught = np.ones(n_rows, dtype=bool)
    else:
        known = rows - rows % batch_size - delay
        order = np.argsort(np.concatenate([2 * known, 2 * rows + 1]), kind="stable")
        rows, asked, taught = order % n_rows, order < n_rows, order >= n_rows

    answers = []
    size = 1 + _CHUNK_VALUES * n_rows // max(batch.rows.size, n_rows)
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        chosen = part if len(rows) == n_rows else rows[part]
        weights = batch.weights[chosen] * taught[part]
        out = np.empty((len(weights), len(classes)))
        piece = {"rows": batch.rows[chosen], "positions": batch.positions[chosen]}
        model._feed(batch._replace(**piece, weights=weights), out)
        answers.append(out.compress(asked[part], axis=0))
        advance(len(answers[-1]))
    return np.concatenate(answers)
