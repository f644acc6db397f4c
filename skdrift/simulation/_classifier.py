"""A classifier as a student: how it is taught, and how its error is measured."""

import itertools
from typing import Any

import numpy as np

from skdrift._estimators.base import OnlineClassifier
from skdrift._estimators.window import seeded_clone
from skdrift._jit.arrays import Floats
from skdrift.simulation._teacher import Teacher, hyperplane_error

_CLASSES = np.array([-1, 1])


class ClassifierStudent:
    """A fresh copy of a classifier, reached through its public interface alone."""

    def __init__(
        self, model: Any, teacher: Teacher, batch_size: int, n_test: int, rng: np.random.Generator
    ) -> None:
        self._teacher = teacher
        self._model = seeded_clone(model, itertools.count(int(rng.integers(2**31))))
        self._test_rows = rng.standard_normal((n_test, teacher.n_features))
        any_cut = isinstance(model, OnlineClassifier) and getattr(model, "delay", 0) != "auto"
        if any_cut and not teacher.flight:
            batch_size = teacher.block_rows  # These give one model however the rows are cut.
        self._batch_size = batch_size

    def learn(self, n_rows: int) -> None:
        for start in range(0, n_rows, self._batch_size):
            size = min(self._batch_size, n_rows - start)
            X, y = self._take_fleeing(size) if self._teacher.flight else self._teacher.take(size)
            self._model.partial_fit(X, y, classes=_CLASSES)

    def error(self) -> float:
        """Return the hyperplane's exact error, corrected on the test rows where `predict` differs.

        The correction is 0 for a linear model, and is all there is for one with no hyperplane.
        """
        if not self._teacher.position:
            return 0.5
        teacher, rows = self._teacher.teacher, self._test_rows
        truth = rows @ teacher > 0
        sampled = np.mean((self._model.predict(rows) > 0) != truth)
        weights = self._weights()
        if weights is None:
            return float(sampled)
        intercept = float(np.ravel(getattr(self._model, "intercept_", 0.0))[0])
        correction = sampled - np.mean((rows @ weights + intercept > 0) != truth)
        return min(max(hyperplane_error(weights, intercept, teacher) + float(correction), 0.0), 1.0)

    def _take_fleeing(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Take rows from a teacher that flees the model as it stands."""
        weights = self._weights() if self._teacher.position else np.zeros(self._teacher.n_features)
        if weights is None:
            raise ValueError(
                f"AdversarialDrift turns the teacher away from the student's coef_, and "
                f"{type(self._model).__name__} has no coef_ with one weight for each feature."
            )
        return self._teacher.take_fleeing(weights, n_rows)

    def _weights(self) -> Floats | None:
        weights = np.ravel(getattr(self._model, "coef_", ())).astype(np.float64)
        return weights if len(weights) == self._teacher.n_features else None
