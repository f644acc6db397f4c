"""A model as a river classifier."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from river import base

from skdrift._estimators.classifier import CompiledClassifier
from skdrift._estimators.drift_classifier import DriftClassifier
from skdrift._model import summary
from skdrift.river import _frames
from skdrift.river._base import RiverEstimator, reported


class RiverClassifier(RiverEstimator, base.MiniBatchClassifier):
    """DriftClassifier, DriftEnsembleClassifier or a perceptron, as a native river classifier.

    Features are the keys of a dict, and may come and go. An absent number is 0, None or NaN is
    missing, a string is a category, and a key that has never been learnt is ignored. Classes are
    added as they appear. No scaler or encoder is needed in front of it.

    Parameters
    ----------
    estimator : classifier, default=None
        :class:`~skdrift.DriftClassifier`, which is the default,
        :class:`~skdrift.DriftEnsembleClassifier`, or one of the perceptrons. Only its parameters
        are used: it is never changed, and what it has learnt is not taken over.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from skdrift.river import RiverClassifier
    >>> score = evaluate.progressive_val_score(
    ...     datasets.Phishing(), RiverClassifier(), metrics.Accuracy()
    ... )
    >>> round(score.get(), 1)
    0.9
    """

    _default, _accepted = DriftClassifier, CompiledClassifier
    _choices = "a DriftClassifier, a DriftEnsembleClassifier or one of skdrift's perceptrons"

    def __init__(self, estimator: CompiledClassifier | None = None) -> None:
        self.estimator = estimator
        self._start()

    @property
    def _multiclass(self) -> bool:
        return True

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Return the probability of each class met so far: an empty dict, at first."""
        model = self._model
        with model.lock:
            proba, codes = model.predict_dict(x), model.target.codes
            if len(codes) == 2:  # The usual case, at a third of the cost.
                first, second = codes
                return {first: proba[0], second: proba[1]}
            return dict(zip(codes, proba if len(codes) > 1 else [1.0], strict=False))

    def predict_proba_many(self, X: Any) -> Any:
        """Return a frame with a column of probabilities for each class, in the library of X."""
        return _frames.like(X, *self._predict_many(X))

    def predict_many(self, X: Any) -> Any:
        """Return the most probable class for the rows of a frame, or None before any is met."""
        proba, labels = self._predict_many(X)
        best = [labels[code] for code in proba.argmax(axis=1)] if labels else [None] * len(proba)
        return _frames.series_like(X, best)

    @property
    def weights(self) -> dict[Any, dict[Hashable, float]]:
        """For each class, the coefficient of each feature, or "key=value", in its own units."""
        with self._model.lock:
            by_code, names = self._linear_model()[0], summary.input_names(self._model)
            return {
                label: dict(zip(names, by_code[code].tolist(), strict=True))
                for label, code in self._model.target.codes.items()
            }

    @property
    def intercepts(self) -> dict[Any, float]:
        """For each class, the intercept that goes with its `weights`."""
        with self._model.lock:
            intercepts = self._linear_model()[1].tolist()
            return dict(zip(self._model.target.codes, intercepts, strict=False))

    error_rate_ = reported("error_rate")
    lambda_ = reported("lambda")
    noise_ = reported("noise")
    drift_rate_ = reported("drift_rate")

    def _predict_many(self, X: Any) -> tuple[np.ndarray, list[Any]]:
        with self._model.lock:
            return self._forecast_many(X), self._model.target.listed.tolist()
