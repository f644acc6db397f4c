"""A batch that comes as one call for each class.

Each call is learnt at once, since it may be an outage. A copy of the learner from before it is
kept, so that the calls can be learnt again together if the next one completes the batch.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import entr

from skdrift._engine.learner import Learner
from skdrift._model.batch import Batch
from skdrift._model.order import log_orders
from skdrift._model.plan import Past
from skdrift._schema.columns import Columns

_SURPRISING = 5.0  # In nats.
_EXPLAINED = 0.6  # The share of the calls' surprise that must vanish when they are taken as one.
_MAX_VALUES = 2**22  # In the calls that are kept.


@dataclass(frozen=True)
class Split:
    """The latest calls, if each had a class of its own."""

    sizes: dict[Any, int] = field(default_factory=dict)  # By class.
    counts: dict[Any, float] = field(default_factory=dict)  # Of each class, before those calls.
    opener: tuple[Any, ...] = ()  # The class that comes first, once a batch has come so.
    latest: float = math.inf  # Of their times, if those were told.
    # The calls and the state before them, if they are likely enough to be a part of a batch.
    calls: tuple[Batch, ...] = ()
    learner: Learner | None = None
    past: Past = Past()  # noqa: RUF009  # It is a tuple.

    def is_continued_by(self, batch: Batch) -> bool:
        """Return whether a call has one more class, and the calls together look like a batch.

        A day of only successes and then one of only failures do not: their shares are unusual.
        """
        label, size = only_class(batch)
        if not (size and self.sizes) or label in self.sizes or label in self.opener:
            return False
        if batch.is_told and np.nanmin(batch.times) > self.latest:
            return False
        sizes = np.array([*self.sizes.values(), size])
        usual = np.array([self.counts.get(each, 0) + 1 for each in (*self.sizes, label)])
        surprise = -sizes @ np.log(usual / usual.sum())
        is_usual = sizes.sum() * entr(sizes / sizes.sum()).sum() > _EXPLAINED * surprise
        is_unlikely = bool(self.opener) or log_orders(sizes) > _SURPRISING
        return bool(is_unlikely and (is_usual or not self.counts))

    def extended(
        self,
        batch: Batch,
        is_continued: bool,
        learner: Learner,
        past: Past,
        counts: dict[Any, float],
    ) -> Self:
        """Return the state once a call is learnt, given the learner and the counts before it."""
        label, size = only_class(batch)
        if not size:
            return type(self)()
        call = batch.take(np.flatnonzero(batch.targets.weights))  # Not a view of the user's X.
        fits = call.block.matrix.size + size * len(call.block.levels) <= _MAX_VALUES
        if is_continued:
            sizes, opener = self.sizes | {label: size}, self.opener or (next(iter(self.sizes)),)
            is_whole = label in self.counts and self.counts.keys() <= sizes.keys()
            if is_whole or not (fits and self.learner):
                return type(self)({} if is_whole else sizes, self.counts, opener)
            return replace(self, sizes=sizes, opener=opener, calls=(*self.calls, call))
        share = (counts.get(label, 0) + 1) / (sum(counts.values()) + 2)
        is_suspect = self.opener or (size > 1 and -size * np.log(share) > _SURPRISING)
        kept = ((call,), learner.copy(), past) if fits and is_suspect else ()
        latest = float(call.times.max()) if call.is_told else math.inf
        return type(self)({label: size}, counts, self.opener, latest, *kept)

    def export(self, columns: Columns) -> dict[str, Any]:
        return vars(self) | {
            "calls": [call.export(columns) for call in self.calls],
            "learner": self.learner and self.learner.export(),
            "past": self.past._asdict(),
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        learner = saved["learner"] and Learner.restore(saved["learner"])
        calls = tuple(map(Batch.restore, saved["calls"]))
        return replace(cls(**saved), calls=calls, learner=learner, past=Past(**saved["past"]))


def only_class(batch: Batch) -> tuple[Any, int]:
    """Return the class of a call's rows and their number, which is 0 unless they have one class."""
    positions = batch.targets.positions[batch.targets.weights > 0]
    if batch.targets.are_numbers or batch.ids is not None or np.ptp(positions):
        return None, 0
    return batch.targets.labels[positions[0]], len(positions)
