"""What is known of each id: its row's time, its label, and when each of those falls due.

Times are plain floats here. Every method is given arguments that have been checked.
"""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._ledger.digests import id_digests
from skdrift._ledger.queue import Queue
from skdrift._ledger.slots import Slots

# An id only moves to a later state in this list, so that a problem is never overwritten.
STATES = ["no row", "pending", "labelled", "defaulted", "expired", "late", "contradicted"]
STATES += ["corrected", "withdrawn"]
NO_ROW, PENDING, LABELLED, DEFAULTED, EXPIRED, LATE, CONTRADICTED, CORRECTED, WITHDRAWN = range(9)

NONE = -1  # For a code or a slot.
MIN_REMEMBERED = 100_000
REMEMBERED_WAITS = 2

_QUEUES = "arrivals", "rows", "ages", "unlabelled"
_BLANK = {
    "time": np.nan,
    "number": NONE,  # Rows of one time are learnt in the order in which they were added.
    "features": np.int32(NONE),  # The row's slot, until both learners have had it.
    "label": np.int16(NONE),  # The code of the first that was given, or of its correction.
    "amount": 0.0,  # That label, if it is a number. Its code is then 0.
    "label_time": np.nan,
    "correction_time": -np.inf,
    "digest": np.uint32(0),  # Of the row's values, or 0 if that is not known.
    "id_digest": np.uint32(0),
    "latest": -np.inf,  # Of all the times given with this id.
    "state": np.int8(NO_ROW),
    "is_mature": False,
    "in_prompt": False,  # Whether the prompt learner has had it.
    "weight": np.float64(np.nan),  # The prompt learner's, in the forecast that was served.
}


@dataclass
class Book:
    slot_of: dict[Hashable, int] = field(default_factory=dict)
    records: Slots = field(default_factory=Slots)
    arrivals: Queue = field(default_factory=Queue)  # Labels that have their rows, by label time.
    rows: Queue = field(default_factory=Queue)  # Those that have yet to mature, by time.
    ages: Queue = field(default_factory=Queue)  # All, by what was once their `latest`.
    unlabelled: Queue = field(default_factory=Queue)  # Rows that no default will settle, by time.
    n_added: int = 0
    n_withdrawn: int = 0  # Of those, the rows that neither learner had.
    n_strays: int = 0  # Labels that have come since one last met its row.
    strays_since: float = math.inf  # The earliest time among them.
    n_outputs: int = 0  # How many labels the stored forecasts have room for.
    forgotten: float = -math.inf  # No id is remembered whose times are all before this.
    n_forgotten: list[int] = field(default_factory=lambda: [0] * len(STATES))

    def find(self, ids: list[Hashable]) -> Integers:
        """Return each id's slot, or `NONE`."""
        return np.fromiter((self.slot_of.get(each, NONE) for each in ids), np.int64, len(ids))

    def look_up(self, name: str, slots: Integers) -> np.ndarray:
        """Return a field of some records, and its blank value where there is none."""
        values = np.full(len(slots), _BLANK[name])
        if (known := slots != NONE).any():
            values[known] = self.records[name][slots[known]]
        return values

    def enter(self, ids: list[Hashable], times: Floats) -> Integers:
        """Return the slots of distinct ids, making records for the new, and note their times."""
        slots = self.find(ids)
        if len(new := np.flatnonzero(slots == NONE)):
            own = np.fromiter((ids[i] for i in new.tolist()), object, len(new))
            blank = {"id": own, "forecasts": np.full((1, 2, self.n_outputs), np.nan), **_BLANK}
            blank["id_digest"] = id_digests(own.tolist())
            slots[new] = self.records.add(len(new), blank)
            self.slot_of.update(zip(own.tolist(), slots[new].tolist(), strict=True))
            self.ages.push(times[new], slots[new])
        if len(slots):
            np.maximum.at(self.records["latest"], slots, times)
        return slots

    def add_rows(
        self, slots: Integers, times: Floats, features: Integers, forecasts: Floats
    ) -> None:
        """Give records their rows, and both learners' forecasts of them."""
        records = self.records
        if (n_new := forecasts.shape[2] - self.n_outputs) > 0:
            records.arrays["forecasts"] = np.pad(records["forecasts"], [(0, 0), (0, 0), (0, n_new)])
            self.n_outputs += n_new
        records["time"][slots], records["features"][slots] = times, features
        records["number"][slots] = self.n_added + np.arange(len(slots))
        records["forecasts"][slots] = forecasts
        self.n_added += len(slots)
        self.move(slots, PENDING)
        self.rows.push(times, slots)

    def add_labels(self, slots: Integers, times: Floats, codes: Integers, amounts: Floats) -> None:
        """Give records labels. One that replaces another keeps the earlier time."""
        records = self.records
        records["label"][slots], records["amount"][slots] = codes, amounts
        records["label_time"][slots] = np.fmin(records["label_time"][slots], times)
        if (is_stray := records["number"][slots] == NONE).any():
            self.n_strays += int(is_stray.sum())
            self.strays_since = min(self.strays_since, float(times[is_stray].min()))

    def match(self, slots: Integers, deadline: float) -> None:
        """Queue the labels that have just met their rows, unless the default stands for them."""
        records = self.records
        slots = slots[(records["label"][slots] != NONE) & (records["number"][slots] != NONE)]
        if len(slots):
            self.n_strays, self.strays_since = 0, math.inf
        missed = ~self.is_in_time(slots, deadline) | ~self.is_kept(slots)
        self.move(slots, np.where(missed, LATE, LABELLED))
        # Without a default, even a label whose row has gone shows how long labels take.
        slots = slots[~missed] if deadline < math.inf else slots
        self.arrivals.push(self.due_times(slots, deadline), slots)

    def due_times(self, slots: Integers, deadline: float) -> Floats:
        """Return when rows are to be learnt: at their labels' times, or else at the deadline."""
        return np.fmin(self.records["label_time"][slots], self.records["time"][slots] + deadline)

    def is_in_time(self, slots: Integers, deadline: float) -> np.ndarray:
        """Return which rows have a label that counts, as a correction does whatever its date."""
        in_time = self.records["label_time"][slots] <= self.records["time"][slots] + deadline
        return in_time | (self.records["state"][slots] == CORRECTED)

    def is_kept(self, slots: Integers) -> np.ndarray:
        """Return which rows still have their features."""
        return self.records["features"][slots] != NONE

    def states(self, slots: Integers) -> np.ndarray:
        """Return the states to be shown. With no row, there is none to correct or withdraw yet."""
        states = self.look_up("state", slots)
        is_early = (states >= CORRECTED) & (self.look_up("number", slots) == NONE)
        return np.where(is_early, NO_ROW, states)

    def move(self, slots: Integers, state: Any) -> None:
        self.records["state"][slots] = np.maximum(self.records["state"][slots], state)

    def forget_before(self, time: float) -> Integers:
        """Forget the oldest ids beyond `MIN_REMEMBERED`; return the slots of their features."""
        n_spare = len(self.records) - MIN_REMEMBERED
        times = [own[: min(n_spare, np.searchsorted(own, time))] for own, _ in self.ages.runs]
        if n_spare <= 0 or not len(oldest := np.sort(np.concatenate(times))):
            return np.empty(0, np.int64)
        time = oldest[n_spare] if len(oldest) > n_spare else np.nextafter(oldest[-1], np.inf)
        due, records = self.ages.before(time), self.records
        self.ages.drop_before(time)
        is_old = records["latest"][due] < time
        self.ages.push(records["latest"][due[~is_old]], due[~is_old])
        slots, self.forgotten = due[is_old], max(self.forgotten, float(time))
        self.move(slots[records["state"][slots] == PENDING], EXPIRED)
        self.n_forgotten = (self.n_forgotten + _count(self.states(slots))).tolist()
        features = records["features"][slots].astype(np.int64)
        for each in records["id"][slots].tolist():
            del self.slot_of[each]
        records.remove(slots)
        return features[features != NONE]

    def slots(self) -> Integers:
        """Return the slots that are in use, in the order in which their ids first came."""
        return np.fromiter(self.slot_of.values(), np.int64, len(self.slot_of))

    def counts(self) -> Counter[str]:
        """Return how many ids are in each state, or were when they were forgotten."""
        totals = self.n_forgotten + _count(self.states(self.slots()))
        # The last two are listed once there are any, so that a saved ledger's counts stay equal.
        listed = (state for state, n in enumerate(totals) if n or state < CORRECTED)
        return Counter({STATES[state]: int(totals[state]) for state in listed})

    def export(self) -> dict[str, Any]:
        queues = {name: getattr(self, name).runs for name in _QUEUES}
        return vars(self) | queues | {"slot_of": self.slots(), "records": self.records.export()}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        records, slots = Slots.restore(saved["records"]), saved["slot_of"]
        ids = records["id"][slots].tolist() if len(slots) else []
        parts: dict[str, Any] = {name: Queue(saved.get(name, [])) for name in _QUEUES}
        parts |= {"slot_of": dict(zip(ids, slots.tolist(), strict=True)), "records": records}
        book = cls(**saved | parts)
        # An earlier release had fewer states, fields and queues.
        book.n_forgotten = book.n_forgotten + [0] * (len(STATES) - len(book.n_forgotten))
        if "unlabelled" not in saved and len(slots):
            for name, blank in _BLANK.items():
                records.arrays.setdefault(name, np.full(records.end, blank))
            records["id_digest"][slots] = id_digests(ids)
            kept = slots[book.is_kept(slots)]
            book.unlabelled.push(records["time"][kept], kept)
        return book


def _count(states: np.ndarray) -> Integers:
    return np.bincount(states, minlength=len(STATES))
