"""A model as a scikit-learn estimator."""

import functools
import inspect
import operator
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from skdrift._estimators.base import OnlineEstimator, check_whole
from skdrift._jit.arrays import Floats, Integers
from skdrift._model import Batch, Settings, calls
from skdrift._model.positional import PositionalModel
from skdrift._model.reading import check_batch, check_query
from skdrift._model.settings import check_jobs
from skdrift._schema.blocks import Block
from skdrift._schema.names import column_names, feature_names
from skdrift._schema.tables import Table, read_table
from skdrift._targets.labels import Targets, check_class_weight


class CompiledEstimator(OnlineEstimator):
    """An estimator that hands its rows to a `Model`. A subclass says which, in `_settings`."""

    _model: PositionalModel
    _checked: tuple[Any, ...] = ()  # The parameters that the model was last given.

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
        names = column_names(X) if model.first_names else None
        if names is None or Counter(names) != Counter(self.feature_names_in_.tolist()):
            self._check_names(X)
        if model.first_names and names is None:
            self._check_width(read_table(X).n_columns)
        table = model.read(X)
        self._check_width(table.n_columns - len(model.dropped))
        return table

    def _predict(self, X: Any, *, scores: bool) -> Floats:
        with self._fitted_model().lock:
            model = self._model
            unnamed = not (scores or self._other_names or "feature_names_in_" in self.__dict__)
            if unnamed and (served := model.predict_row(X)) is not None:
                return served
            return model.predict(self._query(X), X, scores=scores)

    def _query(self, X: Any) -> Block:
        """Check rows that are to be predicted. The caller holds the model's lock."""
        model = self._model
        if (n_jobs := self.__dict__.get("n_jobs")) != model.settings.n_jobs:
            model.settings = replace(model.settings, n_jobs=check_jobs(n_jobs))
        return check_query(model, self._read(model, X))

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, *, whole: bool) -> None:
        if whole or "_model" not in self.__dict__:
            model, batch = self._start(X, y, classes, sample_weight, whole=whole)
            n_columns = len(model.columns.numbers)
            call = calls.prepare(model, batch, X, whole=whole)
            if (old := self.__dict__.get("_model")) is not None:
                calls.learn(model, call)  # The old one goes on predicting meanwhile.
                model.lock, model.writing = old.lock, old.writing
            with model.writing, model.lock:
                self._install(model, batch, X, n_columns)
                if old is None:
                    calls.learn(model, call)
        else:
            with self._model.writing, self._model.lock:
                model = self._model
                if sample_weight is None and self._is_routine(classes) and model.learn_row(X, y):
                    return
            with self._model.learning():
                model, batch = self._model, self._go_on(X, y, classes, sample_weight)
                call = calls.prepare(model, batch, X)
                self._accept(batch.targets)
                calls.learn(model, call)
        self._review(batch, whole=whole)
        model.warn()

    def _start(
        self, X: Any, y: Any, classes: Any, sample_weight: Any, *, whole: bool
    ) -> tuple[PositionalModel, Batch]:
        """Check a first batch, and return it with a new model."""
        settings, table = self._settings(), read_table(X)
        model = PositionalModel.new(settings, table)
        feature_names(X)  # Refuses names of mixed types.
        table = model.read(X) if settings.declared else table
        batch = check_batch(model, table, y, sample_weight, classes)
        if whole:
            check_whole(batch.targets, table.n_columns)
        return model, batch

    def _install(self, model: PositionalModel, batch: Batch, X: Any, n_columns: int) -> None:
        model.target.accept(batch.targets)
        self._record_columns(n_columns, feature_names(X))
        self._model, self._checked = model, parameters(self)
        self._accept(batch.targets)

    def _accept(self, targets: Targets) -> None:
        """Take note of checked targets, before they are learnt."""

    def _review(self, batch: Batch, *, whole: bool) -> None:
        """Warn of anything odd about targets that have been learnt."""

    def _is_routine(self, classes: Any) -> bool:
        """Return whether a call needs no check of column names, parameters or classes."""
        named = self._other_names or "feature_names_in_" in self.__dict__
        return not named and are_same(self._checked, parameters(self))

    def _go_on(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Batch:
        """Check a later batch."""
        model = self._model
        if not are_same(self._checked, parameters(self)):
            model.configure(self._settings())
            self._checked = parameters(self)
        elif model.settings.class_weight is not None:  # A dict can change in place.
            check_class_weight(model.settings.class_weight)
        return check_batch(model, self._read(model, X), y, sample_weight, classes)

    def _state(self) -> dict[str, Any]:
        if "_model" not in self.__dict__:
            return super()._state()
        with self._model.writing, self._model.lock:
            state = super()._state() | {"_model": self._model.export()}
        state.pop("_checked", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_model" in self.__dict__:
            self._model = PositionalModel.restore(self.__dict__["_model"])


def settings_of(estimator: CompiledEstimator) -> Settings:
    """Return an estimator's checked parameters."""
    return estimator._settings()


def accept_batch(
    estimator: CompiledEstimator, X: Any, y: Any, classes: Any, sample_weight: Any
) -> tuple[PositionalModel, Batch]:
    """Do all that `partial_fit` does but learn, and return the model and the checked batch."""
    if "_model" in vars(estimator):
        declared = getattr(estimator._model.target, "declared", False)
        batch = estimator._go_on(X, y, classes, sample_weight)
        estimator._accept(batch.targets)
    else:
        declared = False
        model, batch = estimator._start(X, y, classes, sample_weight, whole=False)
        estimator._install(model, batch, X, len(model.columns.numbers))
    # Listing the classes of a replay must not make the model refuse others afterwards.
    batch = batch._replace(targets=batch.targets._replace(declared=declared))
    estimator._model.target.accept(batch.targets)
    return estimator._model, batch


def await_labels(estimator: CompiledEstimator, X: Any, ids: Integers | None) -> None:
    """Have a fitted estimator remember how it forecast rows, until it learns them.

    That is how much of their histories it knew and, given their ids, what its experts said.
    """
    with estimator._model.writing, estimator._model.lock:
        model = estimator._model
        if model.is_auto and (model.series or ids is not None):
            block = estimator._query(X)
            if model.series:
                model.series.note_served(block.places)
            if ids is not None:
                model.await_labels(block, ids)


def parameters(estimator: Any) -> tuple[Any, ...]:
    """Return the values of an estimator's parameters, at less cost than `get_params`."""
    cls: Any = type(estimator)
    return _parameter_getter(cls)(estimator)


def are_same(checked: tuple[Any, ...], now: tuple[Any, ...]) -> bool:
    """Return whether parameters are the very objects that they were."""
    return len(checked) == len(now) and all(map(operator.is_, checked, now))


@functools.cache
def _parameter_getter(cls: type) -> Callable[[Any], tuple[Any, ...]]:
    return operator.attrgetter("__class__", *inspect.signature(cls).parameters)
