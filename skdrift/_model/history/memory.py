"""When rows are kept and the long trees refitted. It depends on the calls, and never on time."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from skdrift._engine import changes
from skdrift._engine.learner import Learner
from skdrift._experts.long_trees import LongTrees
from skdrift._jit.arrays import allocate
from skdrift._model.history import kept
from skdrift._model.history.kept import Chunk
from skdrift._model.history.refit import MIN_ROWS, Order, Refit, refit
from skdrift._schema.keys import Feature, indices_of
from skdrift._schema.rows import LEVEL

SPREAD = 256  # Small calls share the work of a refit, which is spread over this many rows.

_FIRST_FIT = 8192
_CHUNK_ROWS = 2048
_GROWTH = 0.1  # Trees that earn weight are refitted at this much growth, and others at a doubling.
_MERIT = 0.1  # The weight that counts as earning some.
_FIRST_ROUNDS = 100, 300
_USUAL_LEAVES = 30  # A leaf with 1 in this many rows is updated at a pace of 1; rarer ones faster.
_CLEAR_GAIN = 0.01  # If the second half of the trees lowers the loss by this share, add half more.

_log = logging.getLogger("skdrift")


class Progress(NamedTuple):
    """How far a refit has got. It is not pickled, since starting again gives the same trees."""

    steps: Iterator[Refit | None]
    n_taken: int
    n_threads: int
    found: Refit | None = None


@dataclass
class History:
    """The kept rows, and the schedule of the refits."""

    due: int  # The row at which there is next something to do.
    chunks: list[Chunk] = field(default_factory=list)
    n_copied: int = 0  # How many rows had been learnt when the last chunk was made.
    n_passed_over: int = 0  # How many of those had a wild target, and so never reached the window.
    last_fit: int = 0  # How many rows had been learnt when the last refit began.
    n_fitted: int = 0  # How many rows the trees were fitted on.
    n_rounds: int = 0
    has_merit: bool = True
    added_at: int = 0  # How many rows had been learnt when a column was last added.
    is_owed: bool = False  # Whether a refit has begun whose trees the learner does not have.
    order: Order | None = None  # Of the refit that is under way.
    progress: Progress | None = None

    def keep_rows(self, learner: Learner, features: Sequence[Feature], max_rows: int) -> None:
        """Copy the rows that the window has gained, and give up any refit that has begun."""
        window, n_rows = learner.state.experts[-1].window, learner.n_rows
        n_passed_over = int(learner.stream.n_passed_over)
        n_new = n_rows - self.n_copied - (n_passed_over - self.n_passed_over)
        n_new = min(n_new, len(window.targets), int(window.status[0].n_rows))
        chunks = self.chunks
        if n_new > 0:
            is_same = chunks and chunks[-1].features == features
            features = chunks[-1].features if is_same else features
            chunks = [*chunks, kept.copy_latest(window, n_new, features, n_rows)]
        vars(self).update(  # In one step, which Ctrl-C cannot split.
            chunks=kept.trimmed(chunks, max_rows),
            n_copied=n_rows,
            n_passed_over=n_passed_over,
            due=n_rows + min(_CHUNK_ROWS, len(window.targets) // 2),
            order=None,
            progress=None,
        )

    def limit(self, max_rows: int) -> None:
        """Keep no more than this many rows. A refit that has begun on more is begun again."""
        if sum(chunk.n_rows for chunk in self.chunks) > max_rows:
            self.order, self.progress, self.chunks = None, None, kept.trimmed(self.chunks, max_rows)

    def go_back(self, n_rows: int) -> None:
        """Forget the rows after these, since the learner has."""
        gone = (max(chunk.stop - n_rows, 0) for chunk in self.chunks)
        self.chunks = [
            chunk.take(slice(-n))._replace(stop=n_rows) if n else chunk
            for chunk, n in zip(self.chunks, gone, strict=True)
            if n < chunk.n_rows
        ]
        self.due, self.n_copied = n_rows + 1, min(self.n_copied, n_rows)
        self.is_owed |= self.last_fit > n_rows
        self.last_fit, self.order = min(self.last_fit, n_rows), None

    def note_arrival(self, features: Sequence[Feature], n_rows: int) -> None:
        """Take note of an added column, whose numbers are gaps in all the kept rows."""
        self.due = n_rows + MIN_ROWS // 2 if self.order is None else self.due
        self.chunks, self.added_at = [chunk.with_gaps(features) for chunk in self.chunks], n_rows

    def is_refit_due(self, learner: Learner) -> bool:
        """Return whether the rows have grown enough, or a change has left good trees behind."""
        status, n_new = learner.long_status(), learner.n_rows - self.last_fit
        if self.is_owed:
            return learner.n_rows >= _FIRST_FIT
        if status is None:
            return learner.n_rows >= max(_FIRST_FIT, 2 * self.last_fit)
        # The trees are refitted each time the rows that have an added column grow fourfold.
        n_with, n_then = learner.n_rows - self.added_at, self.last_fit - self.added_at
        if self.added_at and n_with >= max(MIN_ROWS // 2, 4 * n_then):
            return True
        is_settled = learner.n_rows >= learner.stream.last_change + MIN_ROWS
        if not status.is_behind:
            self.has_merit = learner.long_weight() > _MERIT
        elif self.has_merit and is_settled:
            return True
        # Trees fitted just after a change would learn the old rule, so they wait a little.
        interval = max(self.n_fitted * (_GROWTH if self.has_merit else 1.0), 2 * MIN_ROWS)
        return n_new >= interval + (0 if is_settled else MIN_ROWS)

    def begin(self, learner: Learner, seed: int) -> None:
        """Order a refit, with more trees if the second half of the last ones helped, else fewer."""
        n_rounds = int(np.clip(learner.n_rows // 400, *_FIRST_ROUNDS))
        if (status := learner.long_status()) is not None and self.n_rounds:
            gain = 1 - (status.whole_loss + 1e-9) / (status.half_loss + 1e-9)
            n_rounds = int(self.n_rounds * np.clip(1 + 0.5 * gain / _CLEAR_GAIN, 0.7, 1.5))
        points = changes.change_points(learner.state.mixing.detector) - learner.stream.n_copies
        self.is_owed, self.last_fit, self.due = True, learner.n_rows, learner.n_rows + 1
        self.order = Order(max(n_rounds, 40), learner.design.numeric, points, seed)

    def work(self, share: float, n_threads: int) -> Refit | None:
        """Take steps until this share of the refit is done. Return the trees, if they are ready."""
        assert self.order is not None
        progress, self.progress = self.progress, None  # Ctrl-C or a fork would break its steps.
        if progress is None or progress.n_threads != n_threads:
            progress = Progress(refit(self.chunks, self.order, n_threads), 0, n_threads)
        steps, n_taken, n_steps = progress.steps, progress.n_taken, self.order.n_rounds + 50
        found = progress.found
        # OpenMP's threads belong to the thread that starts them, and would hang its later forks.
        with ThreadPoolExecutor(1) as worker:
            while found is None and (share >= 1 or n_taken < share * n_steps):
                try:
                    found = next(steps) if n_threads == 1 else worker.submit(next, steps).result()
                except StopIteration:  # There is nothing to learn.
                    break
                n_taken += 1
                if n_taken % 50 == 0:
                    _log.info("Refitting the long trees: step %d of about %d.", n_taken, n_steps)
        if share < 1:
            self.progress = Progress(steps, n_taken, n_threads, found)
        return found

    def go_on(self, learner: Learner, features: Sequence[Feature], found: Refit | None) -> None:
        """Set the next turn of the refit or, if it is over, give its trees to the learner."""
        self.due = learner.n_rows + 1
        if self.progress is not None:
            return
        if found is not None:
            learner.take_long_trees(*_as_expert(found, self.chunks[-1], learner, features))
            self.n_fitted, self.n_rounds = found.n_rows, found.n_rounds
        self.order, self.is_owed = None, False

    def export(self) -> dict[str, Any]:
        chunks = [chunk._asdict() for chunk in self.chunks]
        order = self.order and self.order._asdict()
        return vars(self) | {"chunks": chunks, "order": order, "progress": None}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        history = cls(**saved)
        history.chunks = [Chunk(**chunk) for chunk in saved["chunks"]]
        history.order = saved["order"] and Order(**saved["order"])
        return history


def _as_expert(
    found: Refit, last: Chunk, learner: Learner, features: Sequence[Feature]
) -> tuple[LongTrees, Any]:
    nodes, level_sets, scores, sizes = found.trees
    paces = (sizes.sum(axis=1, keepdims=True) / (_USUAL_LEAVES * sizes.clip(1))) ** 0.5
    shape = len(nodes), nodes.shape[1], len(last.features), max(len(found.classes), 1)
    expert = LongTrees(*shape, len(level_sets), learner.design.stand_in)
    state = allocate(expert.declare_state(learner.design.shape))
    status = state.status[0]
    status.fitted_at, status.origin, status.unit = last.stop, found.origin, found.unit
    state.columns[:] = indices_of(last.features, {each: j for j, each in enumerate(features)})
    state.is_level[:] = [feature[0] == LEVEL for feature in last.features]
    state.units["origin"], state.units["scale"] = last.origins, last.scales
    state.heads[found.classes] = range(len(found.classes))
    state.nodes[:], state.level_sets[:], state.scores[..., 0] = nodes, level_sets, scores
    state.scores[..., 3] = paces
    return expert, state
