"""What is known of each id: its row's time, its label, and when each of those falls due.

Times are plain floats here. Every method is given arguments that have been checked.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._ledger.queue import Queue
from skdrift._ledger.slots import Slots

# An id's state only ever moves to the right, and so one that is wrong stays visible.
STATES = ("no row", "pending", "labelled", "defaulted", "expired", "late", "contradicted")
NO_ROW, PENDING, LABELLED, DEFAULTED, EXPIRED, LATE, CONTRADICTED = range(len(STATES))

NONE = -1  # For a code or a slot.
MIN_REMEMBERED = 100_000
REMEMBERED_WAITS = 2

_QUEUES = "arrivals", "rows", "ages"
_BLANK = {
    "time": np.nan,
    "number": NONE,  # Rows of one time are learnt in the order in which they were added.
    "features": np.int32(NONE),  # The row's slot, until both learners have had it.
    "label": np.int16(NONE),  # The code of the first that was given.
    "amount": 0.0,  # That label, if it is a number. Its code is then 0.
    "label_time": np.nan,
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
    n_added: int = 0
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
        """Give records their first labels."""
        self.records["amount"][slots] = amounts
        self.records["label"][slots], self.records["label_time"][slots] = codes, times

    def match(self, slots: Integers, deadline: float) -> None:
        """Queue the labels that have just met their rows, if they came within the `deadline`."""
        records = self.records
        slots = slots[(records["label"][slots] != NONE) & (records["number"][slots] != NONE)]
        missed = records["label_time"][slots] > records["time"][slots] + deadline
        missed |= records["features"][slots] == NONE
        self.move(slots, np.where(missed, LATE, LABELLED))
        self.arrivals.push(records["label_time"][slots[~missed]], slots[~missed])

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
        self.n_forgotten = (self.n_forgotten + _count(records["state"][slots])).tolist()
        features = records["features"][slots].astype(np.int64)
        for each in records["id"][slots].tolist():
            del self.slot_of[each]
        records.remove(slots)
        return features[features != NONE]

    def slots(self) -> Integers:
        """Return the slots that are in use, in the order in which their ids first came."""
        return np.fromiter(self.slot_of.values(), np.int64, len(self.slot_of))

    def counts(self) -> dict[str, int]:
        """Return how many ids are in each state, or were when they were forgotten."""
        totals = self.n_forgotten + _count(self.look_up("state", self.slots()))
        return dict(zip(STATES, totals.tolist(), strict=True))

    def export(self) -> dict[str, Any]:
        queues = {name: getattr(self, name).runs for name in _QUEUES}
        return vars(self) | queues | {"slot_of": self.slots(), "records": self.records.export()}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        records, slots = Slots.restore(saved["records"]), saved["slot_of"]
        ids = records["id"][slots].tolist() if len(slots) else []
        parts: dict[str, Any] = {name: Queue(saved[name]) for name in _QUEUES}
        parts |= {"slot_of": dict(zip(ids, slots.tolist(), strict=True)), "records": records}
        return cls(**saved | parts)


def _count(states: np.ndarray) -> Integers:
    return np.bincount(states, minlength=len(STATES))
