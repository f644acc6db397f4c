"""A ledger's state, and the rules by which rows and labels fall due and are learnt."""

import copy
import math
import warnings
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._ledger.book import (
    CORRECTED,
    DEFAULTED,
    EXPIRED,
    NONE,
    REMEMBERED_WAITS,
    WITHDRAWN,
    Book,
)
from skdrift._ledger.features import FRAME, Features
from skdrift._ledger.interrupts import uninterrupted
from skdrift._ledger.learners import HELD, PROMPT, Learners
from skdrift._ledger.timeline import Timeline
from skdrift._ledger.wait import N_DELAYS, usual_wait
from skdrift._model.external import adds_classes
from skdrift._schema.names import changed_names
from skdrift._targets.labels import DatedLabels, check_targets, sort_classes

KEPT_WAITS = 20  # How long a row is kept for its label, where there is no default.
_MANY_STRAYS = 20
_MANY_STRAYS_WITH_NO_WAIT = 1000  # At first, all labels may be of rows from before the ledger.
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
    timeline: Timeline = field(default_factory=Timeline)
    book: Book = field(default_factory=Book)
    features: Features = field(default_factory=Features)
    delays: Floats = field(default_factory=lambda: np.empty((0, 2)))  # Each with its label.

    @property
    def classes(self) -> np.ndarray:
        """The default, and the labels that have been learnt."""
        return self._classes(self.tallies)

    def _classes(self, tallies: list[int]) -> np.ndarray:
        pairs = enumerate(zip(self.labels, tallies, strict=True))
        return sort_classes(label for code, (label, n) in pairs if n or code < self.has_default)

    @property
    def n_rows(self) -> int:
        """How many have been learnt, or are to be."""
        return self.book.n_added - self.book.n_withdrawn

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

        Until the held learner has had a row, the prompt one may have seen only the quickest class.
        With a default it has seen only reports, so the share of rows reported so far is used.
        """
        forecasts = self.learners.forecast(X, n_rows, self.labels)
        if self.learners.are_fitted[HELD]:
            return forecasts, self.learners.weight
        if self.has_default:
            counts = np.array(self.tallies, float)
            counts[0] = max(self.n_rows - counts[1:].sum(), 1)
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

    def set_labels(self, labels: list[Any]) -> None:
        """Take the longer list that `read_labels` has returned."""
        self.tallies = self.tallies + [0] * (len(labels) - len(self.labels))
        self.labels = labels

    def correct(self, slots: Integers, times: Floats, codes: Integers, amounts: Floats) -> None:
        """Replace labels, for whichever learner has yet to have their rows."""
        book, before = self.book, self.book.records["label_time"][slots]
        is_queued = book.is_in_time(slots, self.deadline) & (before <= times)
        book.add_labels(slots, times, codes, amounts)
        book.records["correction_time"][slots] = times
        book.move(slots, CORRECTED)
        book.match(slots[~is_queued], self.deadline)

    def drop_withdrawn(self, slots: Integers) -> None:
        records = self.book.records
        slots = slots[(records["state"][slots] == WITHDRAWN) & self.book.is_kept(slots)]
        self.book.n_withdrawn += int(np.count_nonzero(~records["in_prompt"][slots]))
        self._release(slots)

    def change_columns(self, request: dict[str, Any]) -> None:
        """Change the learners' columns and the stored rows', or nothing if the request is bad."""
        features, form = self.features, self.features.form
        if request == features.last_change or not any(request.values()):
            return
        if form and form.container != FRAME:
            raise ValueError("change_columns needs a ledger of frames with strings as names.")
        names = changed_names(form.names or [], **request) if form else []
        both = self.learners.changed(request, features.sample)
        with uninterrupted():
            self.learners.both, features.last_change = both, request
            features.change_columns(names, request["drop"])
            if self.book.n_added and (request["add"] or request["drop"]):
                self.book.records["digest"][:] = 0  # A repeated row will now have other values.

    def advance(self, now: float, finds_wait: bool) -> None:
        """Learn all that was due before `now`.

        Nothing leaves a queue until it has been learnt, so a call that fails can be made again.
        """
        book, records = self.book, self.book.records
        if not book.n_added or self.timeline.is_repeat(now, self.wait or 0.0):
            return
        arrived = np.unique(book.arrivals.before(now))  # A correction may queue a row again.
        wait, delays = self.wait, self.delays
        if finds_wait and len(arrived):
            delays = self._with_delays(self._in_order(arrived, records["label_time"][arrived]))
            wait = usual_wait(delays[:, 0], self._groups(delays[:, 1]))
        # The margin keeps rounding from ripening a row before a label at its deadline is due.
        ripe_before = -math.inf if wait is None else now - wait - 2 * math.ulp(abs(now) + wait)
        ripe = book.rows.before(ripe_before)
        if now < self.timeline.now and not len(arrived) + len(ripe):
            return  # No row is due, so there is no sign that the previous `now` was a mistake.
        is_told = self._is_told(ripe)
        silent = ripe[~is_told] if self.has_default else ripe[:0]

        due = np.append(arrived, silent)
        due = due[book.is_kept(due)]
        known_codes = {*np.flatnonzero(self.tallies).tolist(), *self._outcomes(due).tolist()}
        if len(known_codes | set(range(self.has_default))) < self.learners.min_classes:
            with uninterrupted():
                self._expire(now, wait)
            return
        self._teach_prompt(due[~records["in_prompt"][due]])
        known = ripe if self.has_default else ripe[is_told & (records["label_time"][ripe] < now)]
        settled = np.append(known, arrived[records["is_mature"][arrived]])
        self._teach_held(settled[book.is_kept(settled)])

        with uninterrupted():
            records["is_mature"][ripe] = True
            book.move(silent, DEFAULTED)
            book.arrivals.drop_before(now)
            book.rows.drop_before(ripe_before)
            self.timeline.move_to(now)
            self.wait, self.delays = wait, delays
            self._expire(now, wait)
            if wait is not None:
                oldest = ripe_before - (REMEMBERED_WAITS - 1) * wait
                self.features.slots.remove(book.forget_before(oldest))

    def warn_of_strays(self) -> None:
        """Warn if rows and labels have both been coming for a wait, and none has met another."""
        book, timeline, n_strays = self.book, self.timeline, self.book.n_strays
        since = max(book.strays_since, timeline.first) + (self.wait or 0.0)
        enough = _MANY_STRAYS if self.wait else _MANY_STRAYS_WITH_NO_WAIT
        if n_strays >= enough and timeline.last > since:
            book.n_strays, book.strays_since = 0, math.inf
            warnings.warn(
                f"None of the latest {n_strays:,} labels matches the id of a row. Compare the ids "
                f"whose state in to_frame() is 'no row' with the others.",
                stacklevel=3,
            )

    def _expire(self, now: float, wait: float | None) -> None:
        if wait is None or self.has_default:
            return
        book, oldest = self.book, now - KEPT_WAITS * wait
        slots = np.unique(book.unlabelled.before(oldest))
        # An id may have been forgotten since, and its slot given to a later one.
        slots = slots[
            (book.records["label"][slots] == NONE) & (book.records["time"][slots] < oldest)
        ]
        book.move(slots, EXPIRED)
        self._release(slots[book.is_kept(slots)])
        book.unlabelled.drop_before(oldest)

    def _release(self, slots: Integers) -> None:
        self.features.slots.remove(self.book.records["features"][slots].astype(np.int64))
        self.book.records["features"][slots] = NONE

    def _is_told(self, slots: Integers) -> np.ndarray:
        return self.book.is_in_time(slots, self.deadline)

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

    def _teach_prompt(self, slots: Integers) -> None:
        """Teach rows in label-time order. In row-time order the quick class would come last."""
        if not len(slots):
            return
        records, times = self.book.records, self.book.due_times(slots, self.deadline)
        slots = self._in_order(slots, times)
        pairs = np.column_stack([np.sort(times), records["time"][slots]])
        ranks = np.unique(pairs, axis=0, return_inverse=True)[1].ravel().astype(float)
        counts = np.bincount(self._outcomes(slots), minlength=len(self.tallies))
        tallies = (self.tallies + counts).tolist()
        with self.learners.learning(PROMPT, *self._lesson(slots, ranks, tallies)):
            self.tallies, records["in_prompt"][slots] = tallies, True

    def _teach_held(self, slots: Integers) -> None:
        if not len(slots):
            return
        times = self.book.records["time"]
        slots = self._in_order(slots, times[slots])
        # A correction may bring a class that the prompt learner never had.
        is_met = np.isin(range(len(self.tallies)), self._outcomes(slots))
        tallies = np.maximum(self.tallies, is_met).tolist()
        with self.learners.learning(HELD, *self._lesson(slots, times[slots], tallies)):
            self.tallies = tallies
            self._release(slots)
            self._judge(slots)

    def _judge(self, slots: Integers) -> None:
        codes = self._outcomes(slots)
        foreseen = codes < self.book.n_outputs
        given = self.book.records["forecasts"][slots[foreseen], :, codes[foreseen]]
        self.learners.judge(given, lambda mixed: np.log(mixed + _FLOOR).sum(axis=0))

    def _lesson(self, slots: Integers, times: Floats, tallies: list[int]) -> tuple[Any, Any, Any]:
        """Return the X, y and classes from which to learn some rows."""
        records, (y, classes) = self.book.records, self._targets(slots, tallies)
        if adds_classes(self.learners.both[HELD].estimator):
            y = DatedLabels.of(y, times, records["number"][slots])
        return self.features.take(records["features"][slots]), y, classes

    def _targets(self, slots: Integers, tallies: list[int]) -> tuple[np.ndarray, np.ndarray | None]:
        """Return some rows' outcomes, and all the classes."""
        classes, positions = self._classes(tallies), np.zeros(len(self.labels), np.int64)
        positions[[self.labels.index(label) for label in classes.tolist()]] = range(len(classes))
        return classes[positions[self._outcomes(slots)]], classes

    def export(self) -> dict[str, Any]:
        """Return a copy of the whole, as plain values, arrays and the two estimators."""
        parts = {name: getattr(self, name).export() for name in ("book", "features")}
        parts["learners"] = copy.deepcopy(self.learners.export())
        return vars(self) | parts | {"timeline": dict(vars(self.timeline))}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        kinds: dict[str, Any] = {"learners": Learners, "book": Book, "features": Features}
        parts = saved | {name: kind.restore(saved[name]) for name, kind in kinds.items()}
        parts["timeline"] = timeline = Timeline(**saved.get("timeline", {}))
        if "now" in parts:  # An earlier release kept only that.
            timeline.now, book = parts.pop("now"), parts["book"]
            if book.n_added:
                times = book.look_up("time", book.slots())
                timeline.note_rows(np.nan_to_num(times, nan=np.nanmax(times)))
        return cls(**parts)
