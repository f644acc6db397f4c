"""The base of the linear classifiers: labels on the outside, a learner on the inside."""

import functools
import inspect
import itertools
import operator
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from skdrift._core.base import MAX_NARROW, Learner
from skdrift._core.ledger import Floats
from skdrift._data.labels import first_rows, unmet_odds
from skdrift._data.parameters import check_flag, check_number
from skdrift._estimators.base import Batch, OnlineClassifier


class LinearClassifier(OnlineClassifier):
    """A classifier that hands its rows to a learner.

    The learner meets a class at the first row that has it, whether or not it was declared and
    wherever the batch began. That is what makes every way of feeding a stream give one model.
    """

    standardize: bool
    fit_intercept: bool
    class_weight: Mapping[Any, float] | str | None

    _learner_class: ClassVar[type[Learner]]
    _learner: Learner
    _codes: dict[Any, int]  # The learner's code for each label that it has met.
    _checked: tuple[Any, ...] | None = None  # The parameters that the learner was last given.

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted labels.
        """
        best = self.predict_proba(X).argmax(1)
        return self.classes_.take(best)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each class for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            One column for each entry of ``classes_``.
        """
        rows = self._check_query(X)
        return self._by_class(self._learner.score(rows))

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Return the logarithm of :meth:`predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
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
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, one score a row, which is positive for ``classes_[1]``.
        """
        rows = self._check_query(X)
        scores = self._scores_by_class(self._learner.score(rows, raw=True), unmet_gap=1.0)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def coef_(self) -> Floats:
        """The weights in the units of X: shape (1, n_features) for two classes, else a row each."""
        by_slot = self._fitted_learner().linear_model()[0]
        return np.ascontiguousarray(self._scores_by_class(by_slot.T, unmet_gap=0.0).T)

    @property
    def intercept_(self) -> Floats:
        """The intercept that goes with each row of ``coef_``."""
        intercepts = self._fitted_learner().linear_model()[1]
        return self._scores_by_class(intercepts[None], unmet_gap=1.0)[0]

    @property
    def error_rate_(self) -> float:
        """The recent rate of mistakes, each row being predicted before it was learnt."""
        return self._fitted_learner().error_rate

    @property
    def lambda_(self) -> float:
        """The estimate of λ = tan(πe), for the error e that would remain without label noise."""
        return self._fitted_learner().lam

    @property
    def noise_(self) -> float:
        """The probability that a label is wrong, as given or as estimated."""
        return self._fitted_learner().noise

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows learnt; rows of weight 0 do not count."""
        return self._fitted_learner().n_rows

    @abstractmethod
    def _check_own_parameters(self) -> None:
        """Check the parameters that the subclass adds."""

    @abstractmethod
    def _empty_learner(self, n_features: int, **layout: bool) -> Learner:
        """Return a learner that has seen nothing."""

    def _configure(self, learner: Any) -> None:
        """Give a learner the parameters that may change along a stream."""
        learner.balance(self.class_weight == "balanced")

    def _new_learner(self, n_features: int, *, sparse: bool) -> Learner:
        learner = self._empty_learner(
            n_features,
            standardize=self.standardize,
            fit_intercept=self.fit_intercept,
            sparse=sparse,
        )
        self._configure(learner)
        return learner

    def _fitted_learner(self) -> Learner:
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()  # Which is an AttributeError too, so hasattr works.
        return self._learner

    def _parameters(self) -> tuple[Any, ...]:
        return _parameter_getter(type(self))(self)

    def _parameters_changed(self) -> bool:
        return self._checked is None or not all(
            map(operator.is_, self._checked, self._parameters())
        )

    def _check_parameters(self) -> None:
        if self._parameters_changed():
            check_flag("standardize", self.standardize)
            check_flag("fit_intercept", self.fit_intercept)
            weights = self.class_weight
            named = isinstance(weights, str) and weights == "balanced"
            if not (weights is None or named or isinstance(weights, Mapping)):
                raise ValueError(
                    f"class_weight must be None, 'balanced' or a dict from label to weight; "
                    f"got {weights!r}."
                )
            self._check_own_parameters()
        if self.class_weight is not None and not isinstance(self.class_weight, str):
            for label, weight in self.class_weight.items():  # A dict can change in place.
                check_number(f"class_weight[{label!r}]", weight, 0)

    def _class_weights(self, labels: list[Any]) -> Floats | None:
        if self.class_weight is None or isinstance(self.class_weight, str):
            return None
        return np.array([self.class_weight.get(label, 1.0) for label in labels], dtype=float)

    def _warn_about(self, batch: Batch) -> None:
        labels, positions = batch.labels, batch.positions
        n_runs = 1 + np.count_nonzero(positions[1:] != positions[:-1])
        if 1 < n_runs == len(labels) <= len(positions) / 20:
            warnings.warn(
                f"The rows are sorted by label. {type(self).__name__} takes their order for time, "
                f"and will follow the last class; shuffle them if the order means nothing.",
                stacklevel=3,
            )
        named = set(self.class_weight) if isinstance(self.class_weight, Mapping) else None
        if named and named.isdisjoint(labels):
            warnings.warn(f"class_weight names none of the labels, {labels}.", stacklevel=3)

    def _learn(self, batch: Batch) -> None:
        self._prepare(batch)
        self._feed(batch)

    def _prepare(self, batch: Batch) -> None:
        """Make the last checks, then set up the learner and accept the batch."""
        if batch.first:
            width = batch.rows.shape[1]
            sparse = width > MAX_NARROW and not isinstance(batch.rows, np.ndarray)
            learner = self._new_learner(width, sparse=sparse)
            learner.check_size(width, len(batch.classes))
            self._learner, self._codes, self._checked = learner, {}, self._parameters()
        else:
            if batch.classes is not self.classes_:
                self._learner.check_size(self.n_features_in_, len(batch.classes))
            if self._parameters_changed():
                self._reconfigure()
        self._accept(batch)

    def _reconfigure(self) -> None:
        for name, value in self._learner.layout.items():
            if getattr(self, name) != value:
                raise ValueError(
                    f"{name} cannot change once rows have been learnt. Set it back, or call fit "
                    f"to start again."
                )
        self._configure(self._learner)
        self._checked = self._parameters()

    def _feed(self, batch: Batch, out: Floats | None = None) -> None:
        """Learn an accepted batch; `out` gets each row's probabilities from before it is learnt.

        The batch is cut at the first row of each new class, where the learner grows.
        """
        rows, labels, positions, weights = batch[:4]
        codes = [self._codes.get(label, -1) for label in labels]
        if out is None and -1 not in codes:
            self._learner.learn(rows, np.array(codes, dtype=np.int64)[positions], weights)
            return

        def feed_part(start: int, stop: int, part_weights: Floats) -> None:
            part_codes = np.array(codes, dtype=np.int64)[positions[start:stop]]
            if out is None:
                self._learner.learn(rows[start:stop], part_codes, part_weights)
                return
            learnt = part_weights > 0
            n_learnt = self._learner.n_rows + np.cumsum(learnt) - learnt
            by_slot = np.empty((stop - start, self._learner.n_slots))
            self._learner.learn(rows[start:stop], part_codes, part_weights, by_slot)
            out[start:stop] = self._by_class(by_slot, n_learnt)

        start = 0
        first = first_rows(positions, len(labels), weights)[np.less(codes, 0)]
        for row in sorted(first[first < len(weights)].tolist()):
            feed_part(start, row, weights[start:row])
            if out is not None:  # The row is predicted before its class is known.
                feed_part(row, row + 1, np.zeros(1))
            position, start = positions[row], row + 1
            self._learner.grow_classes(len(self._codes) + 1)
            codes[position] = self._meet(labels[position])
            self._learner.learn(
                rows[row:start], np.array([codes[position]], np.int64), weights[row:start]
            )
        feed_part(start, len(weights), weights[start:])

    def _meet(self, label: Any) -> int:
        classes = self.classes_.tolist()
        return self._codes.setdefault(classes[classes.index(label)], len(self._codes))

    def _slots(self) -> list[int]:
        """Return the learner's slot for each of `classes_`, or −1 if it has none yet."""
        slots = list(map(self._codes.get, self.classes_.tolist(), itertools.repeat(-1)))
        if len(slots) == 2 and len(self._codes) == 1:
            return [abs(slot) for slot in slots]  # The second slot can only be the other class.
        return slots

    def _by_class(self, by_slot: Floats, n_learnt: Any = None) -> Floats:
        """Arrange the learner's probabilities as `classes_`, leaving a little for unmet ones."""
        slots = self._slots()
        if slots == [0, 1]:
            return by_slot
        if len(slots) == by_slot.shape[1] and -1 not in slots:
            return by_slot.take(slots, 1)
        n_learnt = self._learner.n_rows if n_learnt is None else n_learnt
        met = np.array(slots) >= 0
        odds = by_slot.take(slots, 1) * met
        if met.any():
            odds /= odds.sum(axis=1, keepdims=True)
        odds[:, ~met] = np.reshape(unmet_odds(n_learnt, met.sum()), (-1, 1))
        return odds / odds.sum(axis=1, keepdims=True)

    def _scores_by_class(self, by_slot: Floats, unmet_gap: float) -> Floats:
        """Arrange scores as `classes_`, with unmet classes below the mean of the others."""
        slots = np.array(self._slots())
        met = slots >= 0
        if not met.any():
            return np.zeros((len(by_slot), 1 if len(slots) <= 2 else len(slots)))
        if len(slots) <= 2:
            return by_slot[:, [slots[1] if len(slots) == 2 else 1]]
        scores = by_slot[:, slots]
        scores[:, ~met] = scores[:, met].mean(axis=1, keepdims=True) - unmet_gap
        return scores

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_checked", None)
        if "_learner" in state:
            state["_learner"] = self._learner.export()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_learner" in state:
            self._learner = self._learner_class.restore(self.__dict__["_learner"])
            self._codes = dict(self._codes)


@functools.cache
def _parameter_getter(cls: type) -> Callable[[Any], tuple[Any, ...]]:
    return operator.attrgetter("class_weight", *inspect.signature(cls).parameters)
