"""A ledger as an estimator: its forecasts, its fitted attributes and its pickle."""

import copy
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, get_tags
from sklearn.utils.metaestimators import available_if

from skdrift._explain.explanation import Explanation
from skdrift._jit.arrays import Floats
from skdrift._ledger.account import Account
from skdrift._ledger.entries import Clock
from skdrift._ledger.frame import to_frame
from skdrift._ledger.learners import HELD, PROMPT, Learners
from skdrift._ledger.numbers import NumberAccount
from skdrift._model.external import is_fitted, predicts_numbers
from skdrift._model.locks import Guarded
from skdrift._persistence import stamp, unstamp
from skdrift._schema.arrays import refuse_lazy
from skdrift._schema.native import without_pandas
from skdrift._targets.labels import check_label, sort_classes
from skdrift._targets.numbers import read_numbers
from skdrift._targets.quantiles import check_levels


class ServingLedger(BaseEstimator):
    """All of a `Ledger` but the calls that change it."""

    estimator: Any
    wait: Any
    default: Any
    _account: Account | None = None
    _clock: Clock | None = None

    @available_if(lambda self: not self._is_numeric)
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each of ``classes_`` for each row. Nothing is kept."""
        return self._serve(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row, or its expected number."""
        with self._guard.lock:
            served = self._serve(X)
            return served if self._is_numeric else self.classes_[served.argmax(axis=1)]

    @available_if(lambda self: self.estimator.predict_quantiles)
    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike) -> Floats:
        """Return quantiles of each row's outcome, as the regressor does."""
        with self._guard.lock:
            account: Any = self._fitted()
            return account.quantiles(account.features.in_order(X), check_levels(quantiles))

    @available_if(lambda self: self.estimator.explain)
    def explain(self, X: ArrayLike) -> Explanation:
        """Return what each column added to what is served for each row, as the estimator does."""
        with self._guard.lock:
            served, account = self._serve(X), self._fitted()
            classes = None if self._is_numeric else self.classes_
            values: Any = 0.0
            for each, weight in zip(account.learners.both, account.influences, strict=True):
                if each.fitted and (weight or each is account.learners.both[PROMPT]):
                    found = each.estimator.explain(account.features.in_order(X))
                    places = 1.0 if classes is None else found.output_names[:, None] == classes
                    values += weight * np.dot(found.values, places)
            return Explanation(
                values, served - np.sum(values, axis=1), found.feature_names, classes, found.data
            )

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of :meth:`predict` or, for numbers, its R²."""
        metric = r2_score if self._is_numeric else accuracy_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def to_frame(self) -> Any:
        """Return what is known of each id that is remembered. It needs pandas.

        Returns
        -------
        DataFrame
            The columns id, time, forecast, outcome, label_time and state. The forecast is what was
            served when the row was added: a number, the probability of the second of two classes,
            or else an array for ``classes_``. It is NaN from before there was any to serve.
        """
        with self._guard.lock:
            return to_frame(self._open(), self._clock or Clock(False, None))

    @property
    def classes_(self) -> np.ndarray:
        """The default and the labels that have been learnt, sorted."""
        if self._is_numeric:
            raise AttributeError("A Ledger of a regressor has no classes.")
        return self._fitted().classes

    @property
    def counts_(self) -> Counter[str]:
        """How many ids are in each state, counting those that have been forgotten."""
        with self._guard.lock:
            return self._open().book.counts()

    @property
    def estimators_(self) -> list[tuple[Any, float]]:
        """The copy that waits and the copy that does not, each with its weight in the forecast."""
        learners = self._fitted().learners
        weight = learners.weight if learners.are_fitted[HELD] else 1.0
        return [
            (each.estimator, w) for each, w in zip(learners.both, (1 - weight, weight), strict=True)
        ]

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self._a_fitted_copy().n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns, if those are strings."""
        return self._a_fitted_copy().feature_names_in_

    def _a_fitted_copy(self) -> Any:
        return self._fitted().learners.both[PROMPT].estimator

    @property
    def _guard(self) -> Guarded:
        return self.__dict__.get("_locks") or self.__dict__.setdefault(
            "_locks", Guarded(is_outer=True)
        )

    @property
    def _is_numeric(self) -> bool:
        if self._account:
            return isinstance(self._account, NumberAccount)
        return predicts_numbers(self.estimator)

    def _serve(self, X: ArrayLike) -> Floats:
        with self._guard.lock:
            account = self._fitted()
            return account.mix(*account.forecast(account.features.in_order(X), count_rows(X)))

    @property
    def _finds_wait(self) -> bool:
        return isinstance(self.wait, str) and self.wait == "auto"

    def _open(self) -> Account:
        """Check the parameters, and return the account, which is not kept if it is a new one."""
        if self.default is not None and self._finds_wait:
            raise ValueError(
                "A default needs a wait, such as '90D': silence cannot show its length."
            )
        labels = [] if self.default is None else [self.default]
        if self._is_numeric:
            labels = read_numbers(labels, name="default").tolist()
        else:
            labels = [check_label(label, "given as default") for label in labels]
        if self._account:
            if self._account.labels[: self._account.has_default] != labels:
                raise ValueError("default cannot change once the ledger is in use. Set it back.")
            return self._account
        estimator = self.estimator
        can_learn = hasattr(estimator, "partial_fit") and hasattr(estimator, "predict")
        if isinstance(estimator, type) or not can_learn:
            raise TypeError(
                f"estimator must be a classifier or regressor with partial_fit; got {estimator!r}. "
                f"Wrap a batch classifier in SlidingWindowClassifier."
            )
        if self._is_numeric:
            learners = Learners.new(estimator)
            return NumberAccount(
                learners, bool(labels), labels or [None], [int(is_fitted(estimator))]
            )
        learnt = np.asarray(getattr(estimator, "classes_", [])).tolist()
        sort_classes(every := list(dict.fromkeys([*labels, *learnt])))
        tallies = [int(label in learnt) for label in every]
        return Account(Learners.new(estimator), bool(labels), every, tallies)

    def _fitted(self) -> Account:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                "This Ledger has learnt no label yet. Call add, label and then advance."
            )
        return self._open()

    def __sklearn_is_fitted__(self) -> bool:
        if self._account:
            return any(self._account.tallies)
        if self._is_numeric:
            return is_fitted(self.estimator)
        return len(getattr(self.estimator, "classes_", ())) > 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if isinstance(self.estimator, BaseEstimator):
            tags.input_tags = copy.copy(get_tags(self.estimator).input_tags)
        if self._is_numeric:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def __getstate__(self) -> dict[str, Any]:
        with self._guard.writing, self._guard.lock:
            state = {name: value for name, value in vars(self).items() if name != "_locks"}
            state["wait"] = without_pandas(self.wait)  # skops cannot load a Timedelta.
            if self._account:
                state |= {
                    "_account": self._account.export(),
                    "_clock": self._clock and tuple(self._clock),
                }
        return stamp(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state := unstamp(state, self))
        if "_account" in state:
            saved = state["_account"]
            is_numeric = predicts_numbers(saved["learners"]["both"][HELD]["estimator"])
            self._account = (NumberAccount if is_numeric else Account).restore(saved)
            self._clock = state["_clock"] and Clock(*state["_clock"])


def count_rows(X: Any) -> int:
    refuse_lazy(X, "X")
    if not hasattr(X, "shape") and (isinstance(X, str | dict) or not hasattr(X, "__len__")):
        raise TypeError(f"X must be a frame, an array or a list of rows; got {type(X).__name__}.")
    return X.shape[0] if hasattr(X, "shape") else len(X)
