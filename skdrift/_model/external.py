"""The user's own estimators as experts. They are given the user's rows, as those came."""

import contextlib
import copy
import inspect
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema.tables import take_rows
from skdrift._targets.labels import Targets


@dataclass(frozen=True)
class External:
    """One estimator, frozen or learning along by `partial_fit`. A regressor has no `classes`."""

    name: str
    estimator: Any
    fitted: bool

    @classmethod
    def new(cls, name: str, estimator: Any) -> "External":
        return cls(name, clone(estimator), isinstance(estimator, FrozenEstimator))

    @property
    def is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    def copy(self) -> "External":
        return self if self.is_frozen else replace(self, estimator=copy.deepcopy(self.estimator))

    def predict(self, X: Any, n_rows: int, classes: list[Any] | None) -> Floats:
        """Return the probability of each of `classes`, or zeros while there is nothing to say.

        A regressor's is a mean and an unknown spread, or NaN.
        """
        if classes is None:
            forecasts = np.full((n_rows, 2), np.nan)
            if self.fitted and n_rows:
                forecasts[:, 0] = np.ravel(self.estimator.predict(X))
            return forecasts
        proba = np.zeros((n_rows, len(classes)))
        if self.fitted and n_rows:
            own = np.asarray(self.estimator.classes_).tolist()
            if len(classes) > 1 and set(own).isdisjoint(classes):
                raise ValueError(
                    f"The estimator {self.name!r} predicts the classes {own}, but the labels are "
                    f"{classes}."
                )
            with np.errstate(all="ignore"):  # After a row or two, some give 0/0: nothing.
                given = np.nan_to_num(self._probabilities(X, own))
            for position, label in enumerate(own):
                if label in classes:
                    proba[:, classes.index(label)] = given[:, position]
        return proba

    def _probabilities(self, X: Any, classes: list[Any]) -> Floats:
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(X), float)
        return 1.0 * (np.reshape(self.estimator.predict(X), (-1, 1)) == np.array(classes))

    def learn(
        self, X: Any, y: np.ndarray, weights: Floats, classes: np.ndarray | None
    ) -> "External":
        """Learn rows in place, and return the estimator as it then is."""
        estimator, options = self.estimator, {}
        accepted = inspect.signature(estimator.partial_fit).parameters
        if classes is not None and "classes" in accepted:
            options["classes"] = classes
            if not adds_classes(estimator):
                # Other libraries' classifiers need two classes, and start afresh to add one.
                if len(classes) < 2:
                    return self
                if self.fitted and len(estimator.classes_) < len(classes):
                    estimator = clone(estimator)
        if "sample_weight" in accepted and (weights != 1).any():
            options["sample_weight"] = weights
        estimator.partial_fit(X, y, **options)
        return External(self.name, estimator, True)


def predicts_numbers(estimator: Any) -> bool:
    """Return whether a model, of scikit-learn's kind or of river's, is a regressor."""
    model = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    river = sys.modules.get("river.base")
    if river is not None and isinstance(model, river.Estimator):
        steps = getattr(model, "steps", None)
        return isinstance(list(steps.values())[-1] if steps else model, river.Regressor)
    return isinstance(model, BaseEstimator) and is_regressor(model)


def is_fitted(estimator: Any) -> bool:
    with contextlib.suppress(NotFittedError, TypeError, AttributeError):
        check_is_fitted(estimator)
        return True
    return False


def adds_classes(estimator: Any) -> bool:
    """Return whether an estimator is one of ours, which take classes as they come."""
    if isinstance(estimator, Pipeline):
        return adds_classes(estimator[-1])
    return estimator.partial_fit.__module__.startswith("skdrift.")


def forecast(
    estimators: Sequence[External], X: Any, n_rows: int, classes: np.ndarray | None
) -> Floats:
    """Return ``said[row, estimator, class]``."""
    listed = None if classes is None else classes.tolist()
    return np.stack([each.predict(X, n_rows, listed) for each in estimators], axis=1)


def predict_then_learn(
    estimators: Sequence[External], X: Any, targets: Targets, rounds: list[Integers]
) -> tuple[list[External], Floats]:
    """Return estimators that have learnt a batch, and what they said of each round beforehand.

    Those given stay as they are, so that nothing is lost if one of them refuses the rows.
    """
    classes, labels, weights = None, targets.labels, targets.weights
    if not targets.are_numbers:
        classes = targets.classes
        position = {label: code for code, label in enumerate(classes.tolist())}
        labels = classes[[position.get(label, 0) for label in labels]] if len(classes) else classes
    said = np.zeros((len(weights), len(estimators), 2 if classes is None else len(classes)))
    shared, learns = True, any(not each.is_frozen for each in estimators)
    for rows in rounds if learns else [np.flatnonzero(weights)]:
        if len(rows):
            part, y = take_rows(X, rows), labels[targets.positions[rows]]
            said[rows] = forecast(estimators, part, len(rows), classes)
            # Copied only now, so that a model which fits itself when it is asked does so once.
            estimators, shared = [each.copy() if shared else each for each in estimators], False
            arguments = part, y, weights[rows], classes
            estimators = [each if each.is_frozen else each.learn(*arguments) for each in estimators]
    return list(estimators), said
