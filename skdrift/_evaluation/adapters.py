"""One way to teach and to ask for each kind of model: incremental, batch, frozen and river's."""

import contextlib
import copy
import inspect
import math
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skdrift._evaluation.compiled import runs_compiled
from skdrift._evaluation.inputs import (
    Selection,
    as_dicts,
    encode_labels,
    encode_numbers,
    holds_dicts,
    select_rows,
)
from skdrift._evaluation.records import rows_for
from skdrift._ledger.ledger import Ledger
from skdrift._model.external import adds_classes, is_fitted, predicts_numbers
from skdrift._targets.labels import DatedLabels, sort_classes, unseen_odds

_TRIAL_ROWS = 50  # Of each class, since a model that resamples may skip many.


class Data(NamedTuple):
    """Rows and their labels. Where those are numbers, each distinct one stands as a class."""

    X: Any
    classes: np.ndarray
    codes: np.ndarray  # Each label's position in `classes`, or -1 for a row that has none.
    weights: np.ndarray | None = None
    timing: tuple[np.ndarray, np.ndarray] | None = None  # Each row's time, and its label's.
    numeric: bool = False


@dataclass(eq=False)
class Answers:
    """What a model said of each row before it could learn it."""

    given: np.ndarray  # The classes' codes; or the numbers, with NaN until it has learnt a row.
    probabilities: np.ndarray | None
    decisions: np.ndarray | None = None  # Its decision function, if it has no probabilities.

    def predictions(self, classes: np.ndarray) -> np.ndarray:
        return self.given if self.given.dtype.kind == "f" else classes[self.given]


class Adapter:
    """A model, the rows that it is run on, and its answers so far."""

    def __init__(self, model: Any, data: Data) -> None:
        self.model, self.data = model, data
        n_rows, n_classes = len(data.codes), len(data.classes)
        if data.numeric:
            self.answers = Answers(np.full(n_rows, np.nan), None)
            return
        # A model that knows nothing is taken to give equal probabilities, and the first class.
        equal = np.full((n_rows, n_classes), 1 / n_classes)
        self.answers = Answers(np.zeros(n_rows, dtype=np.int64), equal)

    def learn(self, rows: Selection, refit: bool) -> None:
        """Take in rows whose labels have just arrived; `refit` says that a refit is due."""

    def advance(self, now: Any) -> None:
        """Take note that every label from before `now` has been given."""

    def predict(self, rows: Selection) -> None:
        """Record the model's answers for these rows."""
        raise NotImplementedError


class ScikitLearnAdapter(Adapter):
    """Asks a scikit-learn model, and teaches it nothing."""

    def __init__(self, model: Any, data: Data) -> None:
        super().__init__(model, data)
        self.X = rows_for(model, data.X) if holds_dicts(data.X) else data.X
        self.y = data.classes[data.codes]
        self.ready = True
        self.predicts_most_probable = runs_compiled(model)
        if not hasattr(model, "predict_proba"):
            self.answers.probabilities = None
            if hasattr(model, "decision_function"):
                self.answers.decisions = np.zeros((len(self.y), len(data.classes)))

    def predict(self, rows: Selection) -> None:
        if not self.ready:
            return
        model, classes, answers = self.model, self.data.classes, self.answers
        X = select_rows(self.X, rows)
        if self.data.numeric:
            answers.given[rows] = np.ravel(model.predict(X))
            return
        columns = np.searchsorted(classes, getattr(model, "classes_", classes))
        if answers.probabilities is not None:
            given = np.asarray(model.predict_proba(X))
            probabilities = np.zeros((len(given), len(classes)))
            probabilities[:, columns] = given
            # Some classifiers give 0/0 when every class is unlikely, which says nothing.
            probabilities[np.isnan(given).any(axis=1)] = 1 / len(classes)
            answers.probabilities[rows] = probabilities
            if self.predicts_most_probable:
                answers.given[rows] = probabilities.argmax(axis=1)
                return
        elif answers.decisions is not None:
            given = np.asarray(model.decision_function(X))
            given = np.column_stack([-given, given]) if given.ndim == 1 else given
            decisions = np.full((len(given), len(classes)), given.min() - 1.0)
            decisions[:, columns] = given
            answers.decisions[rows] = decisions
        answers.given[rows] = np.searchsorted(classes, np.ravel(model.predict(X)))


class IncrementalAdapter(ScikitLearnAdapter):
    """Gives each lot of labels to `partial_fit`, in one call."""

    def __init__(self, model: Any, data: Data) -> None:
        super().__init__(model, data)
        self.ready = is_fitted(model)
        declares = not data.numeric and _accepts(model.partial_fit, "classes")
        self.options = {"classes": data.classes} if declares else {}
        self.weighs = _has_weights(data)
        if self.weighs and not _accepts(model.partial_fit, "sample_weight"):
            raise _takes_no_weights(model, "sample_weight")

    def learn(self, rows: Selection, refit: bool) -> None:
        options, weights = self.options, self.data.weights
        if weights is not None:  # scikit-learn refuses a batch whose weights are all 0.
            rows = _positions(rows)[weights[rows] > 0]
            options = options | {"sample_weight": weights[rows]} if self.weighs else options
        y = self.y[rows]
        if self.data.timing is not None and adds_classes(self.model):
            y = DatedLabels.of(y, self.data.timing[0][rows].astype(float), _positions(rows))
        if len(y):
            self.model.partial_fit(select_rows(self.X, rows), y, **options)
            self.ready = True


class LedgerAdapter(ScikitLearnAdapter):
    """Gives a ledger each row once it is predicted, and each label once it has arrived."""

    def __init__(self, model: Ledger, data: Data) -> None:
        if data.timing is None:
            raise TypeError("A Ledger goes by the calendar, and so needs backtest.")
        if any(model.counts_.values()):
            raise ValueError("This Ledger is in use, and its ids could be mistaken for the rows'.")
        super().__init__(model, data)
        self.times, self.label_times = data.timing
        model._doubts_leaps = False

    def learn(self, rows: Selection, refit: bool) -> None:
        self.model.label(self.y[rows], id=rows, time=self.label_times[rows])

    def advance(self, now: Any) -> None:
        self.ready = self.model.advance(now).__sklearn_is_fitted__()

    def predict(self, rows: Selection) -> None:
        super().predict(rows)
        rows = _positions(rows)[self.data.codes[rows] >= 0]  # Or silence would label the others.
        self.model.add(select_rows(self.X, rows), id=rows, time=self.times[rows])


class BatchAdapter(ScikitLearnAdapter):
    """Fits afresh on all the labels that have arrived, when a refit is due and can be made."""

    def __init__(self, model: Any, data: Data) -> None:
        super().__init__(model, data)
        self.ready = False
        self.arrived, self.n_fitted, self.due = np.empty(0, dtype=np.int64), 0, False

    def learn(self, rows: Selection, refit: bool) -> None:
        self.arrived = np.concatenate([self.arrived, _positions(rows)])
        self.due |= refit
        # Many classifiers refuse a single class, so the refit stays due until there are two.
        codes = self.data.codes[self.arrived]
        if self.due and len(codes) > 1 and (self.data.numeric or np.ptp(codes)):
            if len(self.arrived) > self.n_fitted:
                self.model = clone(self.model, safe=False)
                self.model.fit(select_rows(self.X, self.arrived), self.y[self.arrived])
            self.ready, self.n_fitted, self.due = True, len(self.arrived), False


class RiverAdapter(Adapter):
    """Runs a river model, row by row.

    It cannot be told the classes, so those it has not met get the small share that ours give them.
    """

    def __init__(self, model: Any, data: Data) -> None:
        super().__init__(model, data)
        self.rows, self.labels = as_dicts(data.X), data.classes.tolist()
        self.frozen = isinstance(model, FrozenEstimator)
        has_probabilities, self.met = False, set[Any]()
        if not data.numeric:
            has_probabilities, self.met = _river_labels(model, self.rows[0])
        if not has_probabilities:
            self.answers.probabilities = None
        if _are_booleans(self.met):  # Its binary models know no other labels.
            if len(self.labels) > 2:
                raise ValueError(
                    f"{type(model).__name__} is a binary classifier, and there are "
                    f"{len(self.labels)} classes. Wrap it in river's OneVsRestClassifier."
                )
            self.labels = [False, True] if len(self.labels) == 2 else self.labels
        self.n_learnt, self.warned = 0, False
        # A pipeline takes any keyword, and drops those that its last step does not know.
        steps = getattr(model, "steps", None)
        last = list(steps.values())[-1] if isinstance(steps, dict) else model
        self.weighs = not self.frozen and _has_weights(data)
        if self.weighs and not (_accepts(last.learn_one, "w") and self._uses_weights(last)):
            raise _takes_no_weights(last, "w")

    def _uses_weights(self, last: Any) -> bool:
        """Of the models that take any keyword, some pass `w` on and some drop it.

        No signature says which, so a copy is given a weight that is no number: to use it fails.
        """
        if "w" in inspect.signature(last.learn_one).parameters:
            return True
        trial, codes = copy.deepcopy(self.model), self.data.codes
        try:
            for code in np.unique(codes)[:_TRIAL_ROWS]:
                for row in np.flatnonzero(codes == code)[:_TRIAL_ROWS]:
                    trial.learn_one(self.rows[row], self.labels[code], w=object())
        except Exception:  # One that has another cause comes again in the real run.
            return True
        return False

    def learn(self, rows: Selection, refit: bool) -> None:
        weights = self.data.weights
        for row in () if self.frozen else _positions(rows).tolist():
            weight = 1.0 if weights is None else float(weights[row])
            label = self.labels[self.data.codes[row]]
            if weight:
                self.model.learn_one(self.rows[row], label, **{"w": weight} if self.weighs else {})
                self.met.add(label)
                self.n_learnt += 1

    def predict(self, rows: Selection) -> None:
        answers = self.answers
        unmet = 0.0 if self.frozen else unseen_odds(self.n_learnt, len(self.met))
        for row in _positions(rows).tolist():
            if answers.probabilities is None:
                label = self.model.predict_one(self.rows[row])
                if not self.data.numeric:
                    answers.given[row] = 0 if label is None else self.labels.index(label)
                elif label is not None and (self.frozen or self.n_learnt):
                    answers.given[row] = label
                continue
            given = self.model.predict_proba_one(self.rows[row])
            odds = [given.get(label, 0.0 if label in self.met else unmet) for label in self.labels]
            if (total := sum(odds)) > 0:
                answers.probabilities[row] = [share / total for share in odds]
                answers.given[row] = odds.index(max(odds))
            elif math.isnan(total) and not self.warned:
                self.warned = True
                warnings.warn(
                    f"{type(self.model).__name__} gave NaN as a probability, first in row {row}, "
                    f"and is taken to give equal ones there. One gap in X can spoil a river model "
                    f"for good: fill the gaps, or pass dicts without those keys.",
                    stacklevel=2,
                )


def adapter_for(estimator: Any) -> type[Adapter]:
    """Return the adapter for this kind of model, or refuse what is not one."""
    frozen = isinstance(estimator, FrozenEstimator)
    model = estimator.estimator if frozen else estimator
    if isinstance(estimator, Ledger):
        return LedgerAdapter
    if not isinstance(model, type):
        if hasattr(model, "learn_one") and hasattr(model, "predict_one"):
            return RiverAdapter
        if frozen and hasattr(model, "predict"):
            return ScikitLearnAdapter
        if hasattr(model, "partial_fit") and hasattr(model, "predict"):
            return IncrementalAdapter
        if hasattr(model, "fit") and hasattr(model, "predict"):
            return BatchAdapter
    raise TypeError(
        f"estimator must be an instance of a classifier or a regressor; got {estimator!r}."
    )


def are_regressors(estimators: Iterable[Any]) -> bool:
    """Return whether some models predict numbers, and refuse a mixture."""
    kinds = {predicts_numbers(estimator) for estimator in estimators}
    if len(kinds) > 1:
        raise TypeError("Classifiers and regressors cannot be compared. Pass those of one kind.")
    return True in kinds


def known_classes(estimator: Any, X: Any) -> list[Any]:
    """Return the classes that a model has learnt already, and will keep."""
    adapter = adapter_for(estimator)
    if adapter is RiverAdapter:
        _, labels = _river_labels(estimator, as_dicts(select_rows(X, slice(1)))[0])
        return [] if _are_booleans(labels) else list(labels)
    if adapter is BatchAdapter:
        return []
    if adapter is LedgerAdapter and not hasattr(estimator, "classes_"):
        return [] if estimator.default is None else [estimator.default]
    return np.asarray(getattr(estimator, "classes_", [])).tolist()


def encode_for(estimators: Collection[Any], X: Any, y: Any, *, allow_missing: bool = False) -> Data:
    """Return the rows with the classes of y and of the models together, or with y's numbers."""
    if are_regressors(estimators):
        return Data(X, *encode_numbers(y, allow_missing=allow_missing), numeric=True)
    classes, codes = encode_labels(y, allow_missing=allow_missing)
    labels = set(classes.tolist())
    every = set(labels)
    for estimator in estimators:
        known = known_classes(estimator, X)
        if isinstance(estimator, FrozenEstimator) and known and labels.isdisjoint(known):
            raise ValueError(
                f"The frozen {type(estimator.estimator).__name__} predicts the classes {known}, "
                f"but y holds {classes.tolist()}. Spell y as it was when the model was fitted."
            )
        every.update(known)
    merged = sort_classes(every)
    return Data(X, merged, np.append(np.searchsorted(merged, classes), -1)[codes])


def _river_labels(model: Any, row: Any) -> tuple[bool, set[Any]]:
    """Return whether a river model gives probabilities, and the labels that it offers now."""
    with contextlib.suppress(NotImplementedError):
        if hasattr(model, "predict_proba_one"):
            return True, set(model.predict_proba_one(row))
    return False, {model.predict_one(row)} - {None}


def _are_booleans(labels: set[Any]) -> bool:
    return bool(labels) and all(isinstance(label, bool | np.bool_) for label in labels)


def _positions(rows: Selection) -> np.ndarray:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows


def _accepts(method: Any, keyword: str) -> bool:
    parameters = inspect.signature(method).parameters.values()
    return any(p.name == keyword or p.kind is p.VAR_KEYWORD for p in parameters)


def _has_weights(data: Data) -> bool:
    """Return whether to pass weights on. Those of 0 and 1 need none: a row is skipped or learnt."""
    return data.weights is not None and not np.isin(data.weights, (0, 1)).all()


def _takes_no_weights(model: Any, keyword: str) -> TypeError:
    return TypeError(f"The rows have weights, and {type(model).__name__} takes no {keyword!r}.")
