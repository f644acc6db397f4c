"""A model that learns: it grows as rows require, and keeps its long trees up to date."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from skdrift._engine.learner import Learner
from skdrift._engine.loops import NO_FORECASTS, PROMPT, Outcomes
from skdrift._engine.runner import NO_OUT
from skdrift._jit.arrays import Floats, Integers
from skdrift._model import growth
from skdrift._model.batch import Batch
from skdrift._model.history.booster import import_lightgbm
from skdrift._model.history.memory import SPREAD, History
from skdrift._model.serving import ServingModel
from skdrift._schema import blocks
from skdrift._schema.blocks import Block
from skdrift._schema.columns import Cells
from skdrift._schema.rows import Rows

# Rows are searched for something new, and learnt, in chunks between which predictions get a turn.
_MIN_CHUNK, _CHUNK, _N_PAUSES = 512, 8192, 32
_WATCHED = 256  # Late rows are learnt in chunks of this many, and checked for a change.


class Late(NamedTuple):
    """The experts' forecasts of some rows, from a learner of `n_learnt` rows."""

    n_learnt: int = PROMPT
    forecasts: Floats = NO_FORECASTS
    rows: Rows | None = None  # As they were arranged for that.
    judges: bool = True  # Whether the pool is to learn from the rows.
    skims: bool = False  # Whether the online trees only keep them.
    round_start: int = PROMPT


NOT_LATE, UNJUDGED, SKIMMED = Late(), Late(judges=False), Late(judges=False, skims=True)


class Model(ServingModel):
    """Learning what has been checked cannot fail. A caller holds `lock` from the check on."""

    def described(self, batch: Batch, *, is_history: bool = False) -> AbstractContextManager[Batch]:
        """Return a context in which to learn rows, with their histories if they are of series."""
        if self.series is None:
            return nullcontext(batch)
        batch = batch.take(np.flatnonzero(batch.targets.weights)).reread(self.columns)
        delay = None if self.is_auto else self.snapshots.delay
        return self.series.learning(self.columns, self.learner, batch, delay, is_history)

    def await_labels(self, block: Block, ids: Integers) -> None:
        """Keep the experts' forecasts of rows that have been served, until these ids are learnt."""
        rows = blocks.arrange(self.columns, self.describe(block)[0], None)
        self.awaited.add(ids, self.n_rows, self.learner.forecasts(rows))

    def forecast(self, batch: Batch) -> Late:
        """Return the experts' forecasts of a round: those that were served, or else fresh ones."""
        rows, n_rows = blocks.arrange(self.columns, batch.block, None), batch.block.n_rows
        shape = self.learner.design.forecast_shape
        if batch.ids is not None and self.awaited:
            n_learnt, forecasts = self.awaited.pop(batch.ids, shape)
            is_stale = n_learnt < self.learner.stream.last_change
        else:
            forecasts, is_stale = np.empty((n_rows, *shape)), np.ones(n_rows, bool)
        for start in range(0, n_rows, _MIN_CHUNK):
            part = slice(start, min(start + _MIN_CHUNK, n_rows))
            if is_stale[part].any():
                self.pause()
                fresh = self.learner.forecasts(rows.take(start, part.stop))
                np.copyto(forecasts[part], fresh, where=is_stale[part, None, None])
        return Late(self.n_rows, forecasts, rows)

    def keep_up(self, *, refits: bool = True) -> None:
        """Keep the latest rows, and take a few steps of a refit, if either is due."""
        history = self.history
        if history is None or self.n_rows < history.due:
            return
        if history.order is None or not refits:
            history.keep_rows(self.learner, self._features, self.settings.max_rows)
            if not (refits and history.is_refit_due(self.learner)):
                return
            history.begin(self.learner, self.settings.seed)
        self._refit(history, (self.n_rows - history.last_fit) / SPREAD)

    def refit_if_due(self) -> None:
        """Do a whole refit at once, if one is due."""
        history = self.history
        if history is not None and history.is_refit_due(self.learner):
            history.keep_rows(self.learner, self._features, self.settings.max_rows)
            history.begin(self.learner, self.settings.seed)
            self._refit(history, 1.0)

    def _refit(self, history: History, share: float) -> None:
        with self.changing:  # A fork in the middle of an import would leave its locks held.
            import_lightgbm()
        with self.unlocked():
            found = history.work(share, self.settings.n_threads)
        with self.changing:
            history.go_on(self.learner, self._features, found)

    @property
    def _features(self) -> list[Any]:
        return list(self.columns.table.features if self.columns.table else ())

    def learn_rows(
        self, batch: Batch, late: Late = NOT_LATE, out: Floats | None = None, *, refits: bool = True
    ) -> None:
        """Learn rows in stretches, between those at which the model has to grow or keep up."""
        batch = batch.reread(self.columns)
        block, targets, start = batch.block, batch.targets, 0
        late = late if late is NOT_LATE else late._replace(round_start=self.n_rows)
        most = min(max(block.n_rows // _N_PAUSES, _MIN_CHUNK), _CHUNK)
        most = _WATCHED if len(late.forecasts) else most
        while start < block.n_rows:
            self.pause()
            # Stop at the row where the history is due, unless it only stores rows and can wait.
            history = self.history if refits or most > _WATCHED else None
            until_due = max(history.due - self.n_rows, 1) if history else most
            with self.changing:
                n_steady = self._count_steady_rows(batch, start, min(most, until_due))
                part = slice(start, start + max(n_steady, 1))
                if not n_steady:
                    first, late = batch.block.take(part), late._replace(rows=None)
                    if out is not None:  # The row is predicted before anything new in it is known.
                        out[part] = self.predict(first)
                    self._review_if_due()
                    row = blocks.reread(self.columns, first).first_row()
                    self._grow_whole(row, targets.labels[targets.positions[start]])
                    batch = batch.reread(self.columns)
                written = out[part] if out is not None and n_steady else None
                self._learn_steady(batch, part, late, written)
            start = part.stop
            self.keep_up(refits=refits)

    def _count_steady_rows(self, batch: Batch, start: int, most: int) -> int:
        """Return how many rows from `start` on can be learnt with no growth and nothing due."""
        is_plain = blocks.is_plain(self.columns, batch.block) and self.target.knows(batch.targets)
        most = min(most, batch.block.n_rows - start, self.snapshots.renew(self.learner))
        if is_plain:
            return most
        until_review = growth.rows_until_review(self.columns, self.n_rows)
        rows = slice(start, start + min(until_review or _CHUNK, most))
        learnt = batch.targets.weights[rows] > 0
        stops = learnt & (np.isnan(self.target.encode(batch.targets, rows)) | (until_review == 0))
        learnt = learnt[: stops.argmax()] if stops.any() else learnt
        block = batch.block.take(slice(start, start + len(learnt)))
        return blocks.count_steady_rows(self.columns, block, learnt)

    def _learn_steady(self, batch: Batch, part: slice, late: Late, out: Floats | None) -> None:
        """Learn a part of a batch, for which the model has room."""
        learner, weights, n_learnt = self.learner, batch.targets.weights[part], self.n_rows
        learnt, n_outputs = weights > 0, learner.design.n_outputs
        arranged = late.rows and late.rows.take(part.start, part.stop)
        if arranged is None or self.columns.categories:
            rows = self._arrange(blocks.arrange, batch.block.take(part), learnt, arranged)
        else:
            rows = arranged
        late = late._replace(forecasts=late.forecasts[part])
        if len(late.forecasts) and late.n_learnt < learner.stream.last_change:
            # These forecasts predate a detected change, so make fresh ones.
            late = late._replace(n_learnt=n_learnt, forecasts=learner.forecasts(rows))
        outcomes = self._outcomes(rows, self.target.encode(batch.targets, part), weights, late)
        outcomes = outcomes._replace(round_start=late.round_start)
        if batch.external is not None:
            forecasts = self.target.by_code(batch.external[part], n_outputs)
            if outcomes.forecast_at != PROMPT:
                forecasts = np.hstack([outcomes.forecasts[:, : -len(self.external)], forecasts])
            outcomes, n_changes = outcomes._replace(forecasts=forecasts), learner.n_changes
        by_code = NO_OUT if out is None else np.empty((len(out), n_outputs))
        learner.runner.learn(rows, outcomes, by_code)
        if self.external and learner.n_changes > n_changes:
            learner.reset_external_weights()
        if out is not None:
            out[:] = self.target.decode(by_code, n_learnt + learnt.cumsum() - learnt)

    def _outcomes(self, rows: Rows, labels: Floats, weights: Floats, late: Late) -> Outcomes:
        """Return labels with the forecasts made while they were awaited, if they are late.

        Those are a snapshot's or else `late`, which may date from before the model last grew.
        """
        if self.snapshots.delay:
            then = self.snapshots.lagging(self.n_rows)
            late = UNJUDGED if then is None else Late(then.n_rows, then.forecasts(rows))
        forecasts, (n_forecasts, n_outputs) = late.forecasts, self.learner.design.forecast_shape
        if forecasts.shape[1] != n_forecasts:  # There are none, or the experts have changed.
            judges = late.judges and late.n_learnt == PROMPT
            return Outcomes(labels, weights, judges=judges, skims=late.skims)
        if n_new := n_outputs - forecasts.shape[2]:
            forecasts = np.pad(forecasts, [(0, 0), (0, 0), (0, n_new)])
        return Outcomes(labels, weights, late.n_learnt, forecasts)

    def _arrange(self, arrange: Callable[..., Rows], *arguments: Any) -> Rows:
        """Arrange rows that are to be learnt, which may give codes to new levels."""
        try:
            rows = arrange(self.columns, *arguments)
            growth.make_room_for_levels(self.columns, self._learners)
        except BaseException:  # Even after Ctrl-C, no code may lie beyond the learners' arrays.
            growth.make_room_for_levels(self.columns, self._learners)
            raise
        return rows

    def _review_if_due(self) -> bool:
        if is_due := not growth.rows_until_review(self.columns, self.n_rows):
            growth.review(self.columns, self._learners, self.n_rows)
            self.messages += self.columns.warnings(self.names, of_large=True)
        return is_due

    @property
    def _learners(self) -> list[Learner]:
        others = self.split.learner, self.series.newcomers if self.series else None
        return [*self.snapshots.learners, *filter(None, others), self.learner]

    def _grow_whole(self, row: Cells, label: Any) -> None:
        with growth.all_or_nothing(self.columns, self.target, *self._learners):
            self._grow(row, label)

    def _grow(self, row: Cells, label: Any) -> None:
        """Make room for all that is new in a row and its label."""
        classes, unseen = self.target, self.target.grows_by(label)
        growth.grow(self.columns, self._learners, row, len(classes.codes) + unseen)
        if unseen:
            self.messages += classes.warnings(label)
            classes.add(label)
        self.messages += self.columns.warnings(self.names)
