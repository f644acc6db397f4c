"""A model as a scikit-learn classifier."""

import functools
import inspect
import operator
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skdrift._estimators.base import OnlineClassifier, check_whole
from skdrift._jit.arrays import Floats
from skdrift._model import Batch, Settings, calls
from skdrift._model.positional import PositionalModel
from skdrift._model.reading import check_batch, check_query
from skdrift._schema.names import feature_names
from skdrift._schema.tables import Table, read_table
from skdrift._targets.labels import Targets, check_class_weight

_SORTED_BATCHES = 3  # So many running, all in one order, are no accident.
_MIN_SORTED_ROWS = 20


class CompiledClassifier(OnlineClassifier):
    """A classifier that hands its rows to a `Model`. A subclass says which, in `_settings`."""

    class_weight: Mapping[Any, float] | str | None

    _model: PositionalModel
    _checked: tuple[Any, ...] = ()  # The parameters that the model was last given.
    _sorted: tuple[int, Any] = (0, None)  # How many batches running, and from which label.

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted labels.
        """
        with self._fitted_model().lock:  # The classes must not grow between these two lines.
            best = self.predict_proba(X).argmax(1)
            return self.classes_.take(best)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each class for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            One column for each entry of ``classes_``.
        """
        return self._predict(X, scores=False)

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Return the logarithm of :meth:`predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            One column for each entry of ``classes_``.
        """
        return np.log(self.predict_proba(X))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return scores that rank the classes as their probabilities do.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, one score a row, which is positive for ``classes_[1]``.
        """
        scores = self._predict(X, scores=True)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def error_rate_(self) -> float:
        """The recent rate of mistakes, each row being predicted before it was learnt."""
        return self._report("error_rate")

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows given, but for those of weight 0."""
        return self._fitted_model().n_seen

    @abstractmethod
    def _settings(self) -> Settings:
        """Check the parameters, and return them as a model takes them."""

    def _fitted_model(self) -> PositionalModel:
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()  # Which is an AttributeError too, so hasattr works.
        return self._model

    def _report(self, name: str) -> Any:
        return self._fitted_model().report()[name]

    def _read(self, model: PositionalModel, X: Any) -> Table:
        self._check_names(X)
        table = model.read(X)
        self._check_width(table.n_columns)
        return table

    def _predict(self, X: Any, *, scores: bool) -> Floats:
        with self._fitted_model().lock:
            model = self._model
            unnamed = not (scores or self._other_names or "feature_names_in_" in self.__dict__)
            if unnamed and (proba := model.predict_row(X)) is not None:
                return proba
            return model.predict(check_query(model, self._read(model, X)), X, scores=scores)

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, *, whole: bool) -> None:
        if whole or "_model" not in self.__dict__:
            model, batch = self._start(X, y, classes, sample_weight, whole=whole)
            # A thread that waits for the old model must get the new one only when it is ready.
            model.lock = self.__dict__.get("_model", model).lock
            with model.lock:
                self._install(model, batch, X)
                calls.learn(model, batch, whole=whole)
        else:
            with self._model.lock:
                model = self._model
                if sample_weight is None and self._is_routine(classes) and model.learn_row(X, y):
                    return
                batch = self._go_on(X, y, classes, sample_weight)
                calls.learn(model, batch)
        if not whole and len(batch.targets.weights) >= _MIN_SORTED_ROWS:
            self._warn_of_sorted_batches(batch.targets)
        model.warn()

    def _start(
        self, X: Any, y: Any, classes: Any, sample_weight: Any, *, whole: bool
    ) -> tuple[PositionalModel, Batch]:
        """Check a first batch, and return it with a new model."""
        settings, table = self._settings(), read_table(X)
        model = PositionalModel.new(settings, table)
        feature_names(X)  # Refuses names of mixed types.
        table = model.read(X) if settings.declared else table
        batch = check_batch(model, table, y, sample_weight, classes, X=X, whole=whole)
        if whole:
            check_whole(batch.targets, table.n_columns)
            self._check_named_classes(batch.targets.labels)
        return model, batch

    def _install(self, model: PositionalModel, batch: Batch, X: Any) -> None:
        model.classes.accept(batch.targets)
        self.__dict__.pop("_sorted", None)
        self._record_columns(len(model.columns.numbers), feature_names(X))
        self._model, self._checked, self.classes_ = model, parameters(self), batch.targets.classes

    def _is_routine(self, classes: Any) -> bool:
        """Return whether a call needs no check of column names, parameters or classes."""
        named = self._other_names or "feature_names_in_" in self.__dict__
        if named or not are_same(self._checked, parameters(self)):
            return False
        if classes is None:
            return True
        listed = classes.tolist() if type(classes) is np.ndarray else classes
        return (
            self._model.classes.declared
            and type(listed) is list
            and listed == self.classes_.tolist()
        )

    def _go_on(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Batch:
        """Check a later batch, and accept its classes."""
        model = self._model
        if not are_same(self._checked, parameters(self)):
            model.configure(self._settings())
            self._checked = parameters(self)
        elif self.class_weight is not None:  # A dict can change in place.
            check_class_weight(self.class_weight)
        batch = check_batch(model, self._read(model, X), y, sample_weight, classes, X=X)
        self.classes_ = batch.targets.classes
        return batch

    def _check_named_classes(self, labels: list[Any]) -> None:
        named = set(self.class_weight) if isinstance(self.class_weight, Mapping) else None
        if named and named.isdisjoint(labels):
            warnings.warn(f"class_weight names none of the labels, {labels}.", stacklevel=5)

    def _warn_of_sorted_batches(self, targets: Targets) -> None:
        """A long run of labels goes on into the next batch, whereas sorted ones start over."""
        count, before = self._sorted
        if count >= _SORTED_BATCHES or len(targets.labels) < 2 or self._model.delay.is_auto:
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
                stacklevel=4,
            )

    def __getstate__(self) -> dict[str, Any]:
        if "_model" not in self.__dict__:
            return super().__getstate__()
        with self._model.lock:
            state = super().__getstate__() | {"_model": self._model.export()}
        state.pop("_checked", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_model" in self.__dict__:
            self._model = PositionalModel.restore(self.__dict__["_model"])


def settings_of(classifier: CompiledClassifier) -> Settings:
    """Return a classifier's checked parameters."""
    return classifier._settings()


def accept_batch(
    classifier: CompiledClassifier, X: Any, y: Any, classes: Any, sample_weight: Any
) -> tuple[PositionalModel, Batch]:
    """Do all that `partial_fit` does but learn, and return the model and the checked batch."""
    if hasattr(classifier, "classes_"):
        declared = classifier._model.classes.declared
        batch = classifier._go_on(X, y, classes, sample_weight)
    else:
        declared = False
        model, batch = classifier._start(X, y, classes, sample_weight, whole=False)
        classifier._install(model, batch, X)
    # Listing the classes of a replay must not make the model refuse others afterwards.
    batch = batch._replace(targets=batch.targets._replace(declared=declared))
    classifier._model.classes.accept(batch.targets)
    return classifier._model, batch


def parameters(classifier: Any) -> tuple[Any, ...]:
    """Return the values of a classifier's parameters, at less cost than `get_params`."""
    cls: Any = type(classifier)
    return _parameter_getter(cls)(classifier)


def are_same(checked: tuple[Any, ...], now: tuple[Any, ...]) -> bool:
    """Return whether parameters are the very objects that they were."""
    return len(checked) == len(now) and all(map(operator.is_, checked, now))


@functools.cache
def _parameter_getter(cls: type) -> Callable[[Any], tuple[Any, ...]]:
    return operator.attrgetter("class_weight", *inspect.signature(cls).parameters)
