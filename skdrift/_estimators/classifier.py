"""A model of classes as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skdrift._estimators.base import OnlineClassifier
from skdrift._estimators.compiled import CompiledEstimator
from skdrift._jit.arrays import Floats
from skdrift._model import Batch
from skdrift._targets.labels import TO_REGRESSOR, Targets
from skdrift._targets.numbers import look_measured

_SORTED_BATCHES = 3  # This many in a row, all sorted the same way, get a warning.
_MIN_SORTED_ROWS = 20


class CompiledClassifier(OnlineClassifier, CompiledEstimator):
    """A classifier that hands its rows to a `Model`."""

    class_weight: Mapping[Any, float] | str | None

    _sorted: tuple[int, Any] = (0, None)  # How many batches running, and from which label.

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row."""
        with self._fitted_model().lock:  # The classes must not grow between these two lines.
            best = self.predict_proba(X).argmax(1)
            return self.classes_.take(best)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each class for each row, in the order of ``classes_``."""
        return self._predict(X, scores=False)

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Return the logarithm of :meth:`predict_proba`."""
        return np.log(self.predict_proba(X))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return scores that rank the classes as their probabilities do.

        With two classes there is one score a row, which is positive for ``classes_[1]``.
        """
        scores = self._predict(X, scores=True)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def error_rate_(self) -> float:
        """The recent rate of mistakes, each row being predicted before it was learnt."""
        return self._report("error_rate")

    def _is_routine(self, classes: Any) -> bool:
        if not super()._is_routine(classes):
            return False
        if classes is None:
            return True
        listed = classes.tolist() if type(classes) is np.ndarray else classes
        return (
            self._model.target.declared
            and type(listed) is list
            and listed == self.classes_.tolist()
        )

    def _accept(self, targets: Targets) -> None:
        self.classes_ = targets.classes

    def _review(self, batch: Batch, *, whole: bool) -> None:
        targets, labels, n_rows = batch.targets, batch.targets.labels, batch.block.n_rows
        if whole:
            self.__dict__.pop("_sorted", None)
            named = set(self.class_weight) if isinstance(self.class_weight, Mapping) else None
            if named and named.isdisjoint(labels):
                warnings.warn(f"class_weight names none of the labels, {labels}.", stacklevel=4)
        elif n_rows >= _MIN_SORTED_ROWS:
            self._warn_of_sorted_batches(targets)
        is_first = n_rows == self._model.n_seen and not targets.declared
        if is_first and look_measured(labels, np.bincount(targets.positions)):
            warnings.warn(
                f"y holds {len(labels)} different numbers, and each is taken as a class. "
                f"{TO_REGRESSOR} If they are classes, declare them to partial_fit, or use strings.",
                stacklevel=4,
            )

    def _warn_of_sorted_batches(self, targets: Targets) -> None:
        """Warn if sorted batches keep starting with the same label, as real runs would not."""
        count, before = self._sorted
        if count >= _SORTED_BATCHES or len(targets.labels) < 2 or self._model.is_auto:
            return
        self.__dict__.pop("_sorted", None)
        if targets.is_sorted:
            first = targets.labels[targets.positions[(targets.weights > 0).argmax()]]
            self._sorted = count + 1 if first == before else 1, first
        if self._sorted[0] == _SORTED_BATCHES:
            remedy = ', or leave delay="auto"' if hasattr(self, "delay") else ""
            warnings.warn(
                f"Each batch is sorted by label. {type(self).__name__} takes the order of the rows "
                f"for time, and will follow the last class. Keep them in time order{remedy}.",
                stacklevel=5,
            )
