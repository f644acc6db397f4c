"""The plan of a call: which of its rows to learn, in what order, and in which rounds.

The rows of a round are all forecast before any is learnt, since that is how they were served.
Nothing here changes a model.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._model import copies, order, trend
from skdrift._model.batch import Batch
from skdrift._schema.fingerprints import Hashes

_ROUNDS_OF_HISTORY = 100
# For series, where the length of a round bounds the horizons that are learnt.
_TIMES_A_ROUND, _FEWEST_ROUNDS = 16, 20
# The pool is judged on this share of a history, or this many rows, the latest. Older ones would
# hardly move its weights.
_JUDGED_SHARE, _MIN_JUDGED = 0.1, 16_384
# So many rows are remembered, or twice as many as the latest call had, up to the second figure.
_MEMORY, _MAX_MEMORY = 2**15, 2**21
_REAL_RUN = 5  # A run that spans two calls, with this many rows in each, shows real time order.

_NAME_THE_TIME = "give the rows a column that holds their time, and name it in `time`."
NOTICES = {
    "run": (
        "The rows end in a long run of one class. It is taken for rows that were added at the end, "
        f"and is spread among the others. If it really came last, {_NAME_THE_TIME}"
    ),
    "classes": (
        "The calls look like chunks of a table that is sorted by label. Their order is taken for "
        "time, so the model follows the last class. Shuffle the table, or give it in one call. If "
        f"the order is right, {_NAME_THE_TIME}"
    ),
    "numbers": (
        "The target only rises or only falls, and is taken for a trend. If the rows are sorted by "
        f"it, shuffle them. If not, {_NAME_THE_TIME}"
    ),
    "behind": (
        "The calls keep going back in time, and their rows are learnt as if they were the newest. "
        "Sort the table by time before cutting it into calls, or give it in one. If its dates are "
        "not the rows' time, pass time=None."
    ),
}


class Past(NamedTuple):
    """What a plan needs to know of earlier calls."""

    hashes: Hashes = np.empty(0, np.uint64)  # Of the latest rows, the oldest first.
    overlap: float = 0.0  # The evidence, in nats, that each call repeats a part of the last.
    runs: tuple[tuple[Any, int], ...] = ()  # The class and the length of the last two.
    was_pure: bool = False  # Whether the last call had just one run.
    latest: float = -math.inf  # Of the times.
    n_behind: int = 0  # How many rows have come since a call last brought a later time.
    said: tuple[str, ...] = ()  # The notices that have been given.


class Options(NamedTuple):
    """How a model takes its calls."""

    n_learnt: int
    is_auto: bool  # Whether each call is one batch of labels. If not, only a `whole` one is mended.
    is_split: bool  # Whether it is a part of a batch that comes as one call for each class.
    whole: bool  # Whether the call is a training set.
    longest_round: int
    seed: int


class Plan(NamedTuple):
    rounds: list[Integers]
    n_unjudged: int  # This many of the first rounds teach only the experts, and not the pool.
    past: Past  # For the next call.
    notices: list[str]
    is_history: bool  # Whether the call stands for many batches.


def plan(batch: Batch, past: Past, options: Options) -> Plan:
    """Return how to learn a call that has rows of positive weight."""
    draft = _Draft(batch, past, options)
    mends = options.is_auto or options.whole
    if mends and batch.ids is None:
        draft.drop_oversampled()
    draft.sort_by_time()
    if options.is_auto and batch.ids is None:
        draft.drop_repeated()
    if mends and len(draft.rows) > 1:
        if draft.times is not None:
            draft.shuffle_ties()
        elif batch.targets.are_numbers:
            draft.mend_numbers()
        else:
            draft.mend_classes()
    return draft.in_rounds()


class _Draft:
    """The rows to learn, in their order so far, and their times if they have any."""

    def __init__(self, batch: Batch, past: Past, options: Options) -> None:
        self.batch, self.past, self.options = batch, past, options
        self.rows = np.flatnonzero(batch.targets.weights)
        self.times: Floats | None = None
        self.notices: list[str] = []

    @functools.cached_property
    def _hashes(self) -> Hashes:
        return copies.hash_rows(self.batch.block, self.batch.targets)

    @functools.cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.options.seed, self.options.n_learnt])

    @property
    def _labels(self) -> Integers:
        return self.batch.targets.positions[self.rows]

    @property
    def _is_history(self) -> bool:
        """Whether the call dwarfs all before it, and so stands for many batches."""
        return self.options.is_auto and len(self.rows) > 2 * self.options.n_learnt

    def _keep(self, which: np.ndarray | None) -> None:
        if which is not None:
            self.rows = self.rows[which]
            self.times = None if self.times is None else self.times[which]

    def _say(self, notice: str) -> None:
        if notice not in self.past.said:
            self.past = self.past._replace(said=(*self.past.said, notice))
            self.notices.append(NOTICES[notice])

    def drop_oversampled(self) -> None:
        if self.batch.targets.are_numbers:
            return
        # Hashing is as slow as a perceptron, so without "auto" it needs a suspicious run first.
        looks = self.options.is_auto or len(order.misplaced_run(self._labels))
        if looks and copies.Sets.are_many(hashes := self._hashes[self.rows]):
            self._keep(~copies.Sets(hashes).oversampled(self._rng))

    def sort_by_time(self) -> None:
        dates = self.batch.times[self.rows] if self.batch.times.shape[1] else np.empty((0, 0))
        self.times = dates[:, 0] if self.batch.is_told else order.find_time(dates)
        if self.times is not None:
            self._keep(np.argsort(self.times, kind="stable"))

    def drop_repeated(self) -> None:
        """Pass over what an earlier call has brought, and remember the rest."""
        past, hashes = self.past, self._hashes[self.rows]
        size = min(max(_MEMORY, 2 * len(hashes) * (not self.options.whole)), _MAX_MEMORY)
        found = copies.repeated_stretch(past.hashes, hashes)
        overlap = 0.0 if found is None else past.overlap + found[1]
        if found is not None and (overlap > copies.PROOF or self.times is not None):
            self._keep(~found[0])
        remembered = np.append(past.hashes, self._hashes[self.rows])[-size:]
        self.past = past._replace(hashes=remembered, overlap=overlap)
        if self.times is not None and len(self.times):
            self._note_times(float(self.times[0]), float(self.times[-1]))

    def _note_times(self, first: float, last: float) -> None:
        latest, n_behind = self.past.latest, self.past.n_behind + len(self.rows)
        n_behind *= first < latest >= last
        self.past = self.past._replace(latest=max(latest, last), n_behind=n_behind)
        if 2 * n_behind > self.options.n_learnt:
            self._say("behind")

    def shuffle_ties(self) -> None:
        """Order rows of one time by their hashes, so that the order they came in cannot matter."""
        assert self.times is not None
        if (self.times[1:] == self.times[:-1]).any():
            self._keep(np.lexsort([copies.numbered(self._hashes[self.rows]), self.times]))

    def mend_numbers(self) -> None:
        values = self.batch.targets.labels[self._labels]
        found = trend.diagnose(self.batch.block, self.rows, values)
        if found == "sorted":
            self._keep(order.shuffle_sorted(values, self._rng))
        elif found == "unclear":
            self._say("numbers")

    def mend_classes(self) -> None:
        labels, before = self._labels, self.past.runs
        classes, lengths = order.runs(labels)
        n_classes, named = len(np.unique(classes)), self.batch.targets.labels
        n_carried = before[-1][1] if before and before[-1][0] == named[classes[0]] else 0
        if self.options.is_auto:
            self._note_runs(classes, lengths, n_carried)
        goes_on = min(n_carried, lengths[0]) >= _REAL_RUN and len(classes) > n_classes
        if n_classes == 1 or (goes_on and not self._is_history):
            return
        run = order.misplaced_run(labels)
        if len(run) and run[-1] == len(labels) - 1:
            is_sorted = len(run) > order.NEARLY_ALL * np.count_nonzero(labels == labels[-1])
            if not is_sorted and (self._is_history or self.options.whole):
                self._say("run")
        self._keep(order.spread_classes(labels, run, self._rng))

    def _note_runs(self, classes: Integers, lengths: Integers, n_carried: int) -> None:
        """Warn if two runs of one class each, begun in an earlier call, are most of the stream."""
        named, before = self.batch.targets.labels, self.past.runs[: -1 if n_carried else None]
        lengths = np.append(lengths[0] + n_carried, lengths[1:])
        last = zip([named[code] for code in classes[-2:]], lengths[-2:].tolist(), strict=True)
        spans_calls = before and (n_carried or self.past.was_pure) and not self.options.is_split
        pairs = [(before[-1][1], lengths[0])] if spans_calls else []
        self.past = self.past._replace(runs=(*before, *last)[-2:], was_pure=len(classes) == 1)
        for pair in pairs + [tuple(lengths[:2])] * bool(n_carried):
            is_most = 2 * sum(pair) > self.options.n_learnt + len(self.rows)
            if is_most and min(pair) >= 2 * _REAL_RUN and order.log_orders([*pair]) > copies.PROOF:
                self._say("classes")

    def in_rounds(self) -> Plan:
        n_rows, longest = len(self.rows), self.options.longest_round
        n_rounds = _ROUNDS_OF_HISTORY
        if self.batch.block.places is not None and self.times is not None:
            n_times = np.count_nonzero(np.diff(self.times)) + 1
            n_rounds = int(np.clip(n_times // _TIMES_A_ROUND, _FEWEST_ROUNDS, n_rounds))
        size = min(-(-n_rows // n_rounds) if self._is_history else n_rows, longest)
        cuts, places = np.arange(size, n_rows, max(size, 1)), self.times
        if len(cuts) and places is None and self.options.is_auto:
            places = self._gather_equal_rows()
        if places is not None:  # Rows of one place stay together, unless they fill two rounds.
            starts = places.searchsorted(places[cuts])
            ends = places.searchsorted(places[cuts], "right")
            most = min(max(2 * size, n_rows // 10), longest)
            cuts = np.setdiff1d(np.where(ends - starts <= most, starts, cuts), [0])
        n_judged = max(_JUDGED_SHARE * n_rows, _MIN_JUDGED) if self._is_history else n_rows
        rounds = np.split(self.rows, cuts) if n_rows else []
        n_unjudged = int(np.sum(cuts <= n_rows - n_judged))
        return Plan(rounds, n_unjudged, self.past, self.notices, self._is_history)

    def _gather_equal_rows(self) -> Floats | None:
        """Put equal rows in one round, so no expert scores by memorising. Return the sort keys."""
        if not copies.Sets.are_many(hashes := self._hashes[self.rows]):
            return None
        places = copies.Sets(hashes).gathered(self._rng)
        self._keep(np.argsort(places, kind="stable"))
        return np.sort(places).astype(float)
