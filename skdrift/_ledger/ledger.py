"""The public class: it checks each call whole, and only then changes its account."""

import contextlib
import copy
import warnings
from collections.abc import Hashable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, get_tags
from sklearn.utils.metaestimators import available_if

from skdrift._explain.explanation import Explanation
from skdrift._jit.arrays import Floats
from skdrift._ledger import checks
from skdrift._ledger.account import Account
from skdrift._ledger.book import CONTRADICTED, NONE, WITHDRAWN
from skdrift._ledger.entries import Clock, as_column, first_of_each, read_clock_times, read_ids
from skdrift._ledger.features import Form
from skdrift._ledger.frame import to_frame
from skdrift._ledger.interrupts import uninterrupted
from skdrift._ledger.learners import HELD, PROMPT, Learners
from skdrift._ledger.numbers import NumberAccount
from skdrift._model.external import is_fitted, predicts_numbers
from skdrift._model.locks import Guarded, lending
from skdrift._persistence import publish, stamp, unstamp
from skdrift._schema.arrays import refuse_lazy
from skdrift._schema.tables import take_rows
from skdrift._targets.labels import check_label, sort_classes
from skdrift._targets.numbers import read_numbers
from skdrift._targets.quantiles import check_levels


class Ledger(BaseEstimator):
    """A classifier or regressor for outcomes that come later, by id, or never.

    It keeps each row until its label has come or the wait is over, so that a class whose labels
    come sooner does not seem more common than it is. One copy of the estimator learns rows only
    once they have waited, another learns labels as they arrive, and each is served by its record.

    A call that is repeated changes nothing, and neither does one that is refused.

    Parameters
    ----------
    estimator : classifier or regressor
        Any with ``partial_fit``. Copies of it learn, starting from whatever it has learnt.
    wait : "auto", str, timedelta or number, default="auto"
        How long most labels take, such as "90D"; a number, where times are plain numbers. "auto"
        finds it from the labels, and cannot be used with a `default`.
    default : label or number, default=None
        The outcome of a row that is still silent after the wait. With None, it stays unlabelled.

    Examples
    --------
    >>> from skdrift import DriftClassifier, Ledger
    >>> ledger = Ledger(DriftClassifier(), wait="30D", default="good")
    >>> _ = ledger.add([[900.0], [25.0], [40.0]], id=[1, 2, 3], time="2024-01-01")
    >>> _ = ledger.label("fraud", id=1, time="2024-01-09").advance("2024-02-01")
    >>> ledger.to_frame()["state"].tolist()
    ['labelled', 'defaulted', 'defaulted']
    """

    _account: Account | None = None
    _clock: Clock | None = None

    def __init__(self, estimator: Any, *, wait: Any = "auto", default: Any = None) -> None:
        self.estimator = estimator
        self.wait = wait
        self.default = default

    def add(self, X: Any, *, id: Any, time: Any) -> Self:
        """Keep rows that have no labels yet, and the forecast for each.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows, as the estimator takes them.
        id : array-like of shape (n_samples,)
            Numbers or strings. A known id is passed over, or refused if its row or time differs.
        time : array-like of shape (n_samples,), or one time
            When each was scored: dates, ISO 8601 strings or plain numbers.

        Returns
        -------
        self
            The ledger.
        """
        with self._changing() as account:
            ids, book = read_ids(id, self._an_id()), account.book
            if (n_rows := _count(X)) != len(ids):
                raise ValueError(f"X has {n_rows} rows, and there are {len(ids)} ids.")
            if not ids:
                return self
            clock, times = read_clock_times("time", time, n_rows, self._clock)
            wait, slots = self._length(clock, account), book.find(ids)
            is_new = (first_of_each(ids) == range(n_rows)) & (book.look_up("number", slots) == NONE)
            rows = checks.skip_forgotten(is_new, times, book, clock, "row")
            form = account.features.form or Form.of(X)
            checks.refuse_too_many(account, len(rows), form)
            form, arrays, digests = form.read(X)
            checks.refuse_reused(ids, times, digests := digests.astype(np.uint32), book)
            if not len(rows):
                return self
            ids, times = [ids[row] for row in rows.tolist()], times[rows]
            checks.refuse_early(ids, book.look_up("label_time", slots[rows]), times, clock)
            X = X if len(rows) == n_rows else take_rows(X, rows)
            account.learners.try_rows(X, len(rows))
            forecasts, weight = account.forecast(X, len(rows))
            account.timeline.check("time", times, clock, wait or 0.0)
            checks.warn_of_misspelt(ids, book, are_rows=True)

            with uninterrupted():
                self._account, self._clock, account.wait = account, clock, wait
                features = account.features.add(form, [array[rows] for array in arrays])
                slots = book.enter(ids, times)
                book.add_rows(slots, times, features, forecasts)
                book.records["digest"][slots] = digests[rows]
                book.records["weight"][slots] = weight if account.is_informed else np.nan
                if not account.has_default:
                    book.unlabelled.push(times, slots)
                account.timeline.note_rows(times)
                account.drop_withdrawn(slots)
                book.match(slots, account.deadline)
                numbers = book.records["number"][slots] if account.is_settled else None
                account.learners.await_labels(X, numbers)
        return self

    def label(self, y: Any, *, id: Any, time: Any) -> Self:
        """Take in outcomes, in any order, and whether or not their rows have been added.

        Parameters
        ----------
        y : array-like of shape (n_samples,), or one label
            The outcomes. Only an id's first is learnt: in one call, the earliest.
        id : array-like of shape (n_samples,)
            Those of their rows.
        time : array-like of shape (n_samples,), or one time
            When each became known, which cannot be before its row's time.

        Returns
        -------
        self
            The ledger.
        """
        return self._take_labels(y, id, time, replace=False)

    def correct(self, y: Any, *, id: Any, time: Any) -> Self:
        """Replace outcomes, or the default. A copy that has learnt a row keeps what it learnt.

        Parameters
        ----------
        y : array-like of shape (n_samples,), or one label
            The right outcomes. Of an id's corrections, the one with the latest time holds.
        id : array-like of shape (n_samples,)
            Those of their rows.
        time : array-like of shape (n_samples,), or one time
            When each correction was made, which cannot be before its row's time.

        Returns
        -------
        self
            The ledger.
        """
        return self._take_labels(y, id, time, replace=True)

    def _take_labels(self, y: Any, id: Any, time: Any, *, replace: bool) -> Self:
        with self._changing() as account:
            ids, book = read_ids(id, self._an_id()), account.book
            y = as_column("y", y, len(ids))
            if not ids:
                return self
            clock, times = read_clock_times("time", time, len(ids), self._clock)
            wait = self._length(clock, account)
            labels, codes, amounts = account.read_labels(y)
            # An id's earliest label counts, and its latest correction.
            order = np.argsort(times, kind="stable")[:: -1 if replace else 1]
            codes, amounts = np.resize(codes, len(ids))[order], np.resize(amounts, len(ids))[order]
            ids, times = [ids[row] for row in order.tolist()], times[order]
            slots, first = book.find(ids), first_of_each(ids)
            checks.refuse_early(ids, times, book.look_up("time", slots), clock)

            def differ() -> np.ndarray:
                other_code = book.look_up("label", slots[first]) != codes
                return other_code | (book.look_up("amount", slots[first]) != amounts)

            is_new = book.look_up("label", slots) == NONE
            if replace:
                before = book.look_up("correction_time", slots)
                is_new = (times > before) | ((times == before) & differ())
            is_new &= first == range(len(ids))
            is_kept = is_new & (slots != NONE)
            is_kept[checks.skip_forgotten(is_new & ~is_kept, times, book, clock, "label")] = True
            rows = np.flatnonzero(is_kept)
            ids = [ids[row] for row in rows.tolist()]
            account.timeline.check("time", times[rows], clock, wait or 0.0)
            checks.warn_of_misspelt(ids, book, are_rows=False)
            checks.warn_of_expired(slots[rows], book)

            with uninterrupted():
                self._account, self._clock, account.wait = account, clock, wait
                account.set_labels(labels)
                slots[rows] = book.enter(ids, times[rows])
                entries = slots[rows], times[rows], codes[rows], amounts[rows]
                if ids and replace:
                    account.correct(*entries)
                elif ids:
                    book.add_labels(*entries)
                    book.match(slots[rows], account.deadline)
                if not replace and (differs := differ() & (slots[first] != NONE)).any():
                    book.move(slots[first][differs], CONTRADICTED)
        return self

    def withdraw(self, id: Any) -> Self:
        """Keep rows from being learnt. A copy that has learnt a row keeps what it learnt.

        Parameters
        ----------
        id : array-like, or one id
            Those of the rows, such as declined orders. They need not have been added yet.

        Returns
        -------
        self
            The ledger.
        """
        with self._changing() as account:
            if ids := list(dict.fromkeys(read_ids(id, self._an_id()))):
                checks.warn_of_misspelt(ids, book := account.book, are_rows=False)
                with uninterrupted():
                    self._account = account
                    new = [each for each in ids if each not in book.slot_of]
                    book.enter(new, np.full(len(new), account.timeline.latest))
                    book.move(slots := book.find(ids), WITHDRAWN)
                    account.drop_withdrawn(slots)
        return self

    def advance(self, now: Any) -> Self:
        """Learn every label dated before `now`, and settle the rows whose wait ended before it.

        Parameters
        ----------
        now : date, str or number
            The time up to which all labels have been given. One that has been reached is ignored.

        Returns
        -------
        self
            The ledger.
        """
        with self._changing() as account:
            clock, times = read_clock_times("now", now, 1, self._clock)
            wait, timeline = self._length(clock, account), account.timeline
            if not timeline.is_repeat(time := float(times[0]), wait or 0.0):
                timeline.check("now", times, clock, wait or 0.0)
            account.wait, before = wait, timeline.now
            with lending(self._guard if account.learners.serve_in_a_refit else None):
                account.advance(time, self._finds_wait)
            if timeline.now < before:
                warnings.warn(
                    f"The ledger was advanced to {clock.show(before)}, which is ahead of its rows, "
                    f"and goes on from {clock.show(time)}. The rows that it settled stay settled.",
                    stacklevel=2,
                )
            account.warn_of_strays()
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Refuse, since rows need ids and times. scikit-learn's tools look for this method."""
        raise TypeError(
            "A Ledger learns by add, label and advance. To keep a tool from fitting it, wrap it "
            "in FrozenEstimator; to start from history, give it a fitted estimator."
        )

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
            return account.quantiles(X, check_levels(quantiles))

    @available_if(lambda self: self.estimator.explain)
    def explain(self, X: ArrayLike) -> Explanation:
        """Return what each column added to what is served for each row, as the estimator does."""
        with self._guard.lock:
            served, account = self._serve(X), self._fitted()
            classes = None if self._is_numeric else self.classes_
            values: Any = 0.0
            for each, weight in zip(account.learners.both, account.influences, strict=True):
                if each.fitted and (weight or each is account.learners.both[PROMPT]):
                    found = each.estimator.explain(X)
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
    def counts_(self) -> dict[str, int]:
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

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Account]:
        with self._guard.writing, self._guard.lock, self._guard.changing:
            yield self._open()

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
            return account.mix(*account.forecast(X, _count(X)))

    @property
    def _finds_wait(self) -> bool:
        return isinstance(self.wait, str) and self.wait == "auto"

    def _length(self, clock: Clock, account: Account) -> float | None:
        wait = account.wait if self._finds_wait else clock.length(self.wait)
        if account.has_default and account.wait not in (None, wait):
            raise ValueError("With a default, wait cannot change: it says which labels were late.")
        return wait

    def _an_id(self) -> Hashable | None:
        return next(reversed(self._account.book.slot_of), None) if self._account else None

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


def _count(X: Any) -> int:
    refuse_lazy(X, "X")
    if not hasattr(X, "shape") and (isinstance(X, str | dict) or not hasattr(X, "__len__")):
        raise TypeError(f"X must be a frame, an array or a list of rows; got {type(X).__name__}.")
    return X.shape[0] if hasattr(X, "shape") else len(X)


publish("skdrift", Ledger)
