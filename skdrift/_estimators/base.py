"""The base of every estimator: a batch is checked whole, and only then is anything changed."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from skdrift._persistence import stamp, unstamp
from skdrift._schema.arrays import expose_gaps, to_array
from skdrift._schema.names import are_positions, are_strings, check_names
from skdrift._targets.labels import Targets, check_label, check_weights


class OnlineEstimator(BaseEstimator, metaclass=ABCMeta):
    """An estimator that learns rows in order, and that a refused batch leaves unchanged."""

    feature_names_in_: np.ndarray
    n_features_in_: int
    # What `feature_names_in_` has no room for: a first frame's names that are not strings, or else
    # that they were just the columns' positions.
    _other_names: list[Any] | None = None
    _named_by_position = False

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, then learn the rows once, in order of time.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows, oldest first. NaN and None mean missing.
        y : array-like of shape (n_samples,)
            Their targets. A class is a string, a boolean or an integer.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights, of which only the ratios matter. Weight 0 skips a row.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._learn(X, y, None, sample_weight, whole=True)
        return self

    @abstractmethod
    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, *, whole: bool) -> None:
        """Check a batch and learn it, after forgetting everything if it is the `whole` stream."""

    def _check_names(self, X: Any) -> None:
        if "feature_names_in_" in self.__dict__:
            expected = self.feature_names_in_.tolist()
        elif self._other_names or type(X) is not np.ndarray:
            positions = list(range(self.n_features_in_)) if self._named_by_position else None
            expected = self._other_names or positions
        else:
            return
        check_names(X, expected, type(self).__name__, can_change=hasattr(self, "change_columns"))

    def _check_width(self, n_columns: int) -> None:
        if n_columns != self.n_features_in_:
            raise ValueError(
                f"X has {n_columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _record_columns(self, n_columns: int, names: list[Any] | None) -> None:
        self.n_features_in_ = n_columns
        for attribute in "feature_names_in_", "_other_names", "_named_by_position":
            self.__dict__.pop(attribute, None)
        if names and are_strings(names):
            self.feature_names_in_ = np.array(names, dtype=object)
        elif names and are_positions(names):
            self._named_by_position = True
        elif names:
            self._other_names = names

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(
            f"This {type(self).__name__} instance is not fitted yet. "
            f"Call 'fit' or 'partial_fit' with at least one row first."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return stamp(dict(sorted(self._state().items())))

    def _state(self) -> dict[str, Any]:
        """Return the attributes that a pickle holds."""
        return self.__dict__.copy()

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in unstamp(state, self).items():
            # An array may be a read-only view of a file.
            self.__dict__[name] = np.array(value) if isinstance(value, np.ndarray) else value


class OnlineClassifier(ClassifierMixin, OnlineEstimator):
    """One whose classes may appear as it learns."""

    classes_: np.ndarray

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn more rows, in order.

        How a stream is cut into batches does not affect the model, unless ``delay="auto"``.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows, oldest first. NaN and None mean missing.
        y : array-like of shape (n_samples,)
            Their labels: strings, booleans or integers.
        classes : array-like of shape (n_classes,), default=None
            Optional: without it, classes are added as they appear. Once any are declared, a label
            outside ``classes_`` is refused, and a later call may declare more.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights, of which only the ratios matter. Weight 0 skips a row.

        Returns
        -------
        self
            The classifier, which is unchanged if the batch is refused.
        """
        self._learn(X, y, classes, sample_weight, whole=False)
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of :meth:`predict`, weighted if there are weights."""
        labels = to_array(y)
        if labels.dtype == object:  # scikit-learn would only fail to sort a gap.
            for label in dict.fromkeys(labels.flat):
                check_label(label, "in y")
        weights = None if sample_weight is None else check_weights(sample_weight, len(labels))
        return super().score(X, y=expose_gaps(y), sample_weight=weights)

    def __sklearn_is_fitted__(self) -> bool:
        return len(self.__dict__.get("classes_", ())) > 0


def check_whole(targets: Targets, n_columns: int) -> None:
    """Refuse a whole training set in which there is nothing to learn."""
    if not len(targets.weights):
        raise ValueError(f"Found array with 0 sample(s) (shape=(0, {n_columns})) to fit.")
    if not targets.weights.any():
        raise ValueError("Every row has a weight of zero, so there is nothing to fit.")
