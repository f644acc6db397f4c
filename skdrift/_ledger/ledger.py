"""The public class: it checks each call whole, and only then changes its account."""

import contextlib
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from skdrift._jit.arrays import Floats
from skdrift._ledger import checks
from skdrift._ledger.account import Account
from skdrift._ledger.book import CONTRADICTED, NONE, WITHDRAWN
from skdrift._ledger.entries import Clock, as_column, first_of_each, read_clock_times, read_ids
from skdrift._ledger.features import Form
from skdrift._ledger.interrupts import uninterrupted
from skdrift._ledger.learners import HELD
from skdrift._ledger.serving import ServingLedger, count_rows
from skdrift._ledger.timeline import Timeline
from skdrift._model.locks import lending
from skdrift._persistence import publish
from skdrift._schema.tables import take_rows


class Ledger(ServingLedger):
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

    _doubts_leaps = True  # A back-test's times are its data, which it cannot stop to correct.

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
            if (n_rows := count_rows(X)) != len(ids):
                raise ValueError(f"X has {n_rows} rows, and there are {len(ids)} ids.")
            if not ids:
                return self
            clock, times = read_clock_times("time", time, n_rows, self._clock)
            wait, slots = self._length(clock, account), book.find(ids)
            is_new = (first_of_each(ids) == range(n_rows)) & (book.look_up("number", slots) == NONE)
            rows = checks.skip_forgotten(is_new, times, book, clock, "row")
            form, X = account.features.form or Form.of(X), account.features.in_order(X)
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
            self._check_leap("time", times, clock, wait)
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
            self._check_leap("time", times[rows], clock, wait)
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
                self._check_leap("now", times, clock, wait)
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

    def change_columns(
        self,
        *,
        add: Iterable[str] = (),
        drop: Iterable[str] = (),
        rename: Mapping[str, str] | None = None,
    ) -> Self:
        """Change the columns of both copies and of the pending rows, and return the ledger.

        The parameters are those of :meth:`DriftClassifier.change_columns`.
        """
        with self._changing() as account:
            if not hasattr(estimator := account.learners.both[HELD].estimator, "change_columns"):
                raise TypeError(
                    f"{type(estimator).__name__} has no change_columns, which the Drift "
                    f"estimators have. For other columns, start a new Ledger."
                )
            if not (account.features.form or self.__sklearn_is_fitted__()):
                raise NotFittedError("This Ledger has no columns yet: its first rows set them.")
            add, drop = ([each] if isinstance(each, str) else list(each) for each in (add, drop))
            account.change_columns({"add": add, "drop": drop, "rename": dict(rename or {})})
            self._account = account
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Refuse, since rows need ids and times. scikit-learn's tools look for this method."""
        raise TypeError(
            "A Ledger learns by add, label and advance. To keep a tool from fitting it, wrap it "
            "in FrozenEstimator; to start from history, give it a fitted estimator."
        )

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Account]:
        with self._guard.writing, self._guard.lock, self._guard.changing:
            yield self._open()

    def _check_leap(self, name: str, times: Floats, clock: Clock, wait: float | None) -> None:
        if self._doubts_leaps:
            timeline = self._account.timeline if self._account else Timeline()
            timeline.check(name, times, clock, wait or 0.0)

    def _length(self, clock: Clock, account: Account) -> float | None:
        wait = account.wait if self._finds_wait else clock.length(self.wait)
        if account.has_default and account.wait not in (None, wait):
            raise ValueError("With a default, wait cannot change: it says which labels were late.")
        return wait

    def _an_id(self) -> Hashable | None:
        return next(reversed(self._account.book.slot_of), None) if self._account else None


publish("skdrift", Ledger)
