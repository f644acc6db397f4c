"""The base of every classifier: a batch is checked whole, and only then is anything changed."""

from abc import ABCMeta, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from skdrift._core.base import Rows
from skdrift._core.ledger import Floats, Integers
from skdrift._data.arrays import check_rows, check_weights, column_names
from skdrift._data.labels import (
    check_class_count,
    check_label,
    factorize,
    first_rows,
    sort_classes,
)
from skdrift._persistence import stamp, unstamp


class Batch(NamedTuple):
    """Checked input, and what the classifier's description becomes once it is accepted."""

    rows: Rows
    labels: list[Any]  # The distinct labels of the batch.
    positions: Integers  # For each row, the place of its label in `labels`.
    weights: Floats
    classes: np.ndarray  # `classes_`, with this batch.
    declared: bool  # Whether a label outside `classes` is refused.
    names: np.ndarray | None  # `feature_names_in_`, on a first batch.
    first: bool  # Whether to forget everything before learning it.


class OnlineClassifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """A classifier that learns rows in order, and that a refused batch leaves unchanged.

    A subclass checks its parameters in `_check_parameters`, and learns in `_learn`.
    """

    classes_: np.ndarray
    feature_names_in_: np.ndarray
    n_features_in_: int
    _declared: bool

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, then learn the rows once, in order.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, oldest first. NaN and None mean missing.
        y : array-like of shape (n_samples,)
            Their labels: strings, booleans or integers.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights, of which only the ratios matter. Weight 0 skips a row.

        Returns
        -------
        self
            The fitted classifier.
        """
        batch = self._check_batch(X, y, None, sample_weight, first=True)
        if not len(batch.weights):
            raise ValueError(f"Found array with 0 sample(s) (shape={batch.rows.shape}) to fit.")
        if not batch.weights.any():
            raise ValueError("Every row has a weight of zero, so there is nothing to fit.")
        self._warn_about(batch)
        self._learn(batch)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn more rows, in order. How a stream is cut into batches does not affect the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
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
        first = "classes_" not in self.__dict__
        self._learn(self._check_batch(X, y, classes, sample_weight, first))
        return self

    @abstractmethod
    def _check_parameters(self) -> None:
        """Raise an error that names a bad parameter."""

    @abstractmethod
    def _learn(self, batch: Batch) -> None:
        """Raise whatever is left to raise, then call `_accept(batch)` and learn."""

    def _warn_about(self, batch: Batch) -> None:
        """Warn of anything in a whole training set that is allowed but is probably a slip."""

    def _class_weights(self, labels: list[Any]) -> Floats | None:
        """Return a factor for the weight of each label's rows, or None if there are none."""
        return None

    def _check_batch(self, X: Any, y: Any, classes: Any, sample_weight: Any, first: bool) -> Batch:
        """Check everything about a batch, and change nothing."""
        self._check_parameters()
        labels, positions = factorize(y)
        rows = check_rows(X) if first else self._check_more_rows(X)
        n_rows = rows.shape[0]
        if len(positions) != n_rows:
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: "
                f"X has {n_rows} rows and y has {len(positions)}."
            )
        weights = check_weights(sample_weight, n_rows)
        factors = self._class_weights(labels)
        if factors is not None:
            weights *= factors[positions]

        known, declared = (np.empty(0), False) if first else (self.classes_, self._declared)
        if classes is not None:
            known, declared = _with_declared(known, classes), True
        listed = known.tolist()
        if not set(listed).issuperset(labels):
            known = _with_appearing(listed, declared, labels, positions, weights)
        names = _feature_names(X) if first else None
        return Batch(rows, labels, positions, weights, known, declared, names, first)

    def _accept(self, batch: Batch) -> None:
        """Record the classes and columns of a batch that will not be refused."""
        if batch.first:
            self.n_features_in_ = batch.rows.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if batch.names is not None:
                self.feature_names_in_ = batch.names
        self._declared, self.classes_ = batch.declared, batch.classes

    def _check_more_rows(self, X: Any) -> Rows:
        """Check rows against the columns seen first."""
        expected = self.__dict__.get("feature_names_in_")
        if expected is not None or type(X) is not np.ndarray:
            names = column_names(X)
            if names != (None if expected is None else expected.tolist()):
                # Without n_features_in_, this checks the names alone.
                probe = type(type(self).__name__, (BaseEstimator,), {})()
                probe.__dict__.update({} if expected is None else {"feature_names_in_": expected})
                validate_data(probe, X, reset=False, skip_check_array=True, ensure_2d=False)
        rows = check_rows(X)
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return rows

    def _check_query(self, X: Any) -> Rows:
        """Check rows to be predicted."""
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()
        return self._check_more_rows(X)

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(
            f"This {type(self).__name__} instance is not fitted yet. "
            f"Call 'fit' or 'partial_fit' with at least one row first."
        )

    def __sklearn_is_fitted__(self) -> bool:
        return len(self.__dict__.get("classes_", ())) > 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return stamp(dict(sorted(self.__dict__.items())))

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in unstamp(state, self).items():
            # An array may be a read-only view of a file.
            self.__dict__[name] = np.array(value) if isinstance(value, np.ndarray) else value


def _feature_names(X: Any) -> np.ndarray | None:
    """Return the names that scikit-learn would record for X."""
    if column_names(X) is None:
        return None
    probe = BaseEstimator()
    validate_data(probe, X, skip_check_array=True)
    return getattr(probe, "feature_names_in_", None)


def _with_declared(known: np.ndarray, classes: Any) -> np.ndarray:
    if isinstance(classes, str) or not np.iterable(classes):
        raise ValueError(f"classes must be a list of labels; got {classes!r}.")
    listed = classes.tolist() if isinstance(classes, np.ndarray) else list(classes)
    union = set(known.tolist())
    if union.issuperset(listed):
        return known
    union.update(check_label(label, "in classes") for label in listed)
    check_class_count(len(union))
    return sort_classes(union)


def _with_appearing(
    known: list[Any], declared: bool, labels: list[Any], positions: Integers, weights: Floats
) -> np.ndarray:
    first_row = first_rows(positions, len(labels))
    learnt = first_rows(positions, len(labels), weights) < len(positions)
    union = set(known)
    for position in np.argsort(first_row):
        if labels[position] in union:
            continue
        label = check_label(labels[position], f"in row {first_row[position]} of y")
        if declared:
            raise ValueError(
                f"The label {label!r} in row {first_row[position]} of y is not among the declared "
                f"classes {known}. Pass it in `classes` to add it."
            )
        if learnt[position]:
            union.add(label)
        if len(union) > 2 * len(known) + 10_000:  # Surely ids: do not read them all.
            check_class_count(len(labels))
    check_class_count(len(union))
    return sort_classes(union)
