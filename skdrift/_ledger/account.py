"""A ledger's state, and the rules by which rows and labels fall due and are learnt."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._ledger.book import DEFAULTED, LABELLED, NONE, REMEMBERED_WAITS, Book
from skdrift._ledger.features import Features
from skdrift._ledger.learners import HELD, PROMPT, Learners
from skdrift._ledger.wait import N_DELAYS, usual_wait
from skdrift._model.external import adds_classes
from skdrift._targets.labels import DatedLabels, check_targets, sort_classes

_FLOOR = 1e-6
_SETTLED = 4  # Rows added, for each that is pending.


@dataclass
class Account:
    """Labels are coded by their position in `labels`, where the default, if any, comes first."""

    learners: Learners
    has_default: bool
    labels: list[Any]
    # How many rows of each have reached a learner. A label that has not is no class yet.
    tallies: list[int]
    wait: float | None = None
    now: float = -math.inf
    book: Book = field(default_factory=Book)
    features: Features = field(default_factory=Features)
    delays: Floats = field(default_factory=lambda: np.empty((0, 2)))  # Each with its label.

    @property
    def classes(self) -> np.ndarray:
        """The default, and the labels that have been learnt."""
        pairs = enumerate(zip(self.labels, self.tallies, strict=True))
        return sort_classes(label for code, (label, n) in pairs if n or code < self.has_default)

    @property
    def deadline(self) -> float:
        """How long after its row a label still counts."""
        return self.wait if self.has_default and self.wait is not None else math.inf

    @property
    def is_informed(self) -> bool:
        """Whether there is a forecast worth recording."""
        return len(self.classes) > 1

    @property
    def is_settled(self) -> bool:
        """Whether most rows have been learnt. Until then, forecasts say little of later ones."""
        return self.book.n_added > _SETTLED * len(self.features.slots)

    @property
    def influences(self) -> tuple[float, float]:
        """The share of a change in each learner's forecast that reaches what is served."""
        if self.learners.are_fitted[HELD]:
            return 1 - self.learners.weight, self.learners.weight
        return 0.0, float(not self.has_default)

    def read_labels(self, y: Any) -> tuple[list[Any], Integers, Floats]:
        """Check outcomes, and return the `labels` to be, and each outcome's code and amount."""
        known = np.fromiter(self.labels, object, len(self.labels))
        targets = check_targets(y, None, None, known, False, ordered=False)
        labels = targets.classes.tolist()
        sort_classes(labels)  # Refuses a mixture of types.
        codes = np.array([labels.index(label) for label in targets.labels])[targets.positions]
        return labels, codes, np.zeros(len(codes))

    def forecast(self, X: Any, n_rows: int) -> tuple[Floats, float]:
        """Return each learner's ``forecasts[row, learner, code]``, and the prompt one's weight.

        Until the held learner has had a row, the other may have seen nothing but the quickest
        class. With a default that is sure, and the share of rows reported so far stands in for it.
        """
        forecasts = self.learners.forecast(X, n_rows, self.labels)
        if self.learners.are_fitted[HELD]:
            return forecasts, self.learners.weight
        if self.has_default:
            counts = np.array(self.tallies, float)
            counts[0] = max(self.book.n_added - counts[1:].sum(), 1)
            forecasts[:, PROMPT] = counts / counts.sum()
        return forecasts, 1.0

    def mix(self, forecasts: Floats, weights: Any) -> Floats:
        """Return what is served, as ``forecasts[row, class]``, given both learners' by code."""
        forecasts = np.pad(forecasts, [(0, 0), (0, 0), (0, len(self.labels) - forecasts.shape[2])])
        forecasts = np.nan_to_num(forecasts)[
            ..., [self.labels.index(c) for c in self.classes.tolist()]
        ]
        weights = np.reshape(weights, (-1, 1))
        mixed = (1 - weights) * forecasts[:, HELD] + weights * forecasts[:, PROMPT]
        mixed[~mixed.any(axis=1)] = 1.0  # Neither has anything to say.
        return mixed / mixed.sum(axis=1, keepdims=True)

    def advance(self, now: float, finds_wait: bool) -> None:
        """Learn all that was due before `now`.

        Nothing leaves a queue until it has been learnt, so a call that fails can be made again.
        """
        if now <= self.now or not self.book.n_added:
            return
        book, records = self.book, self.book.records
        arrived = book.arrivals.before(now)
        wait, delays = self.wait, self.delays
        if finds_wait and len(arrived):
            delays = self._with_delays(self._in_order(arrived, records["label_time"][arrived]))
            wait = usual_wait(delays[:, 0], self._groups(delays[:, 1]))
        # The margin keeps rounding from ripening a row before a label at its deadline is due.
        ripe_before = -math.inf if wait is None else now - wait - 2 * math.ulp(abs(now) + wait)
        ripe = book.rows.before(ripe_before)
        is_told = self._is_told(ripe)
        silent = ripe[~is_told] if self.has_default else ripe[:0]

        due = np.append(arrived, silent)
        known_codes = {*np.flatnonzero(self.tallies).tolist(), *self._outcomes(due).tolist()}
        if len(known_codes | set(range(self.has_default))) < self.learners.min_classes:
            return
        times = np.append(records["label_time"][arrived], records["time"][silent] + (wait or 0.0))
        self._teach_prompt(self._in_order(due, times), np.sort(times))
        known = ripe if self.has_default else ripe[is_told & (records["label_time"][ripe] < now)]
        settled = np.append(known, arrived[records["is_mature"][arrived]])
        self._teach_held(self._in_order(settled, records["time"][settled]))

        records["is_mature"][ripe] = True
        book.move(silent, DEFAULTED)
        book.arrivals.drop_before(now)
        book.rows.drop_before(ripe_before)
        self.now, self.wait, self.delays = now, wait, delays
        if wait is not None:
            self.features.slots.remove(
                book.forget_before(ripe_before - (REMEMBERED_WAITS - 1) * wait)
            )

    def _is_told(self, slots: Integers) -> np.ndarray:
        """Return which rows have a label that came in time."""
        records = self.book.records
        in_time = records["label_time"][slots] <= records["time"][slots] + self.deadline
        return in_time & (records["state"][slots] >= LABELLED)

    def _outcomes(self, slots: Integers) -> Integers:
        return np.where(self._is_told(slots), self.book.records["label"][slots], 0).astype(np.int64)

    def _in_order(self, slots: Integers, times: Floats) -> Integers:
        return slots[np.lexsort([self.book.records["number"][slots], times])]

    def _with_delays(self, slots: Integers) -> Floats:
        records = self.book.records
        delays = records["label_time"][slots] - records["time"][slots]
        labels = records["label"][slots] + records["amount"][slots]
        return np.vstack([self.delays, np.column_stack([delays, labels])])[-N_DELAYS:]

    def _groups(self, labels: Floats) -> Integers:
        return labels.astype(np.int64)

    def _teach_prompt(self, slots: Integers, arrivals: Floats) -> None:
        """Its time is that of the labels. By the rows' own, the quick class would come last."""
        is_new = ~self.book.records["in_prompt"][slots]
        if len(slots := slots[is_new]):
            pairs = np.column_stack([arrivals[is_new], self.book.records["time"][slots]])
            ranks = np.unique(pairs, axis=0, return_inverse=True)[1].ravel().astype(float)
            codes, before = self._outcomes(slots), self.tallies
            self.tallies = (before + np.bincount(codes, minlength=len(before))).tolist()
            try:
                self._teach(PROMPT, slots, codes, ranks)
            except BaseException:
                self.tallies = before
                raise
            self.book.records["in_prompt"][slots] = True

    def _teach_held(self, slots: Integers) -> None:
        records = self.book.records
        if len(slots := slots[records["features"][slots] != NONE]):
            codes = self._outcomes(slots)
            self._teach(HELD, slots, codes, records["time"][slots])
            self.features.slots.remove(records["features"][slots].astype(np.int64))
            records["features"][slots] = NONE
            self._judge(slots, codes)

    def _judge(self, slots: Integers, codes: Integers) -> None:
        foreseen = codes < self.book.n_outputs
        given = self.book.records["forecasts"][slots[foreseen], :, codes[foreseen]]
        self.learners.judge(given, lambda mixed: np.log(mixed + _FLOOR).sum(axis=0))

    def _teach(self, which: int, slots: Integers, codes: Integers, times: Floats) -> None:
        records, (y, classes) = self.book.records, self._targets(slots, codes)
        if adds_classes(self.learners.both[which].estimator):
            y = DatedLabels.of(y, times, records["number"][slots])
        self.learners.learn(which, self.features.take(records["features"][slots]), y, classes)

    def _targets(self, slots: Integers, codes: Integers) -> tuple[np.ndarray, np.ndarray | None]:
        """Return some rows' outcomes, and all the classes."""
        classes, positions = self.classes, np.zeros(len(self.labels), np.int64)
        positions[[self.labels.index(label) for label in classes.tolist()]] = range(len(classes))
        return classes[positions[codes]], classes

    def export(self) -> dict[str, Any]:
        """Return a copy of the whole, as plain values, arrays and the two estimators."""
        parts = {name: getattr(self, name).export() for name in ("book", "features")}
        return vars(self) | parts | {"learners": copy.deepcopy(self.learners.export())}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        kinds: dict[str, Any] = {"learners": Learners, "book": Book, "features": Features}
        return cls(**saved | {name: kind.restore(saved[name]) for name, kind in kinds.items()})
