"""One model: it checks a batch, grows, learns and predicts."""

import dataclasses
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from skdrift._engine import number_pool
from skdrift._engine.design import Design
from skdrift._engine.learner import Learner
from skdrift._engine.loops import NO_FORECASTS, PROMPT, SCORES, SERVED, Outcomes
from skdrift._engine.runner import NO_OUT
from skdrift._jit.arrays import Floats, Integers
from skdrift._model import external, growth
from skdrift._model.awaited import Awaited
from skdrift._model.batch import Batch
from skdrift._model.external import External
from skdrift._model.history.booster import import_lightgbm
from skdrift._model.history.memory import SPREAD, History
from skdrift._model.locks import Guarded
from skdrift._model.plan import Past
from skdrift._model.series.described import Scale
from skdrift._model.series.horizons import widening
from skdrift._model.series.series import Series
from skdrift._model.settings import Settings
from skdrift._model.snapshots import Snapshots
from skdrift._model.split import Split
from skdrift._schema import blocks
from skdrift._schema.blocks import Block
from skdrift._schema.columns import Cells, Columns
from skdrift._schema.names import column_names
from skdrift._schema.rows import CLOCK, MAX_NARROW, Rows
from skdrift._schema.selection import Selection
from skdrift._schema.tables import Table
from skdrift._targets.classes import Classes
from skdrift._targets.numbers import Numbers
from skdrift._targets.quantiles import read_quantiles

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


class Model(Guarded):
    """Columns, a target and a learner, kept in step.

    Checking changes nothing, and learning what has been checked cannot fail. A caller holds `lock`
    from a check to the end of learning, and while it predicts.
    """

    def __init__(
        self,
        settings: Settings,
        columns: Columns,
        target: Classes | Numbers,
        learner: Learner,
        external: Sequence[External],
    ) -> None:
        super().__init__()
        self.settings, self.columns = settings, columns
        self.target: Any = target
        self.learner, self.external = learner, external
        self.names: Sequence[Hashable] | None = None  # Of columns that are known by position.
        # Once columns have changed, the names that they had at first. A dropped one is then None.
        self.first_names: Sequence[Hashable] | None = None
        self.is_auto = False  # Whether the calls show how late labels are.
        self.awaited, self.snapshots = Awaited(), Snapshots()
        self.past, self.split = Past(), Split()
        self.backlog: list[Batch] = []
        self.history: History | None = None  # An ensemble's, unless it keeps no rows.
        self.series: Series | None = None
        self.messages: list[str] = []  # Warnings that wait until the model is whole.

    @classmethod
    def new(cls, settings: Settings, table: Table | None = None) -> Self:
        """Return a model for rows like these, or for dicts, whose keys come and go."""
        n_columns, sparse = 0, False
        keys: Any = list(settings.series or ())
        declared: Sequence[Hashable] = [*settings.categorical_features, *keys]
        texts = settings.text_features
        if table is not None:
            n_columns, (declared, texts) = table.n_columns, settings.declared_positions(table)
            sparse = n_columns > MAX_NARROW and not isinstance(table.matrix, np.ndarray)
            keys = settings.key_positions(table)
        if both := [key for key in texts or () if key in declared]:
            name = both[0] if table is None else table.name(both[0])  # type: ignore[arg-type]
            raise ValueError(f"categorical_features and text_features both name {name!r}.")
        columns = Columns(n_columns, [*declared, *(texts or ())], notes_gaps=settings.pooled)
        columns.declared_texts = None if texts is None else list(texts)
        names = tuple(name for name, _ in settings.estimators)
        design = Design(settings.experts, settings.pooled, names, columns.layout, settings.numeric)
        design = design.changed(sparse=sparse and design.can_be_sparse)
        design.check_size()
        if any(expert.reads == "table" for expert in design.experts):
            columns.table = Selection([(CLOCK, 0, 0)] * settings.numeric)
        if design.sparse:
            columns.stop_noting_gaps()
        learner = Learner.new(
            design, standardize=settings.standardize, fit_intercept=settings.fit_intercept
        )
        own = [External.new(*pair) for pair in settings.estimators]
        target = (Numbers if settings.numeric else Classes)(ordered=table is not None)
        model = cls(settings, columns, target, learner, own)
        model.names = None if table is None else table.names
        if settings.series is not None:
            plain = dataclasses.replace(design, external=())
            newcomers = Learner.new(plain, standardize=True, fit_intercept=True)
            model.series = Series(keys, newcomers if design.numeric else None)
        model.configure(settings)
        return model

    def configure(self, settings: Settings) -> None:
        """Go on with other parameters, unless they include one that cannot change."""
        fixed = self.settings.fixed
        if ("series" in fixed) != ("series" in settings.fixed):
            fixed = {"series": fixed.get("series")}
        elif fixed.keys() != settings.fixed.keys():
            raise ValueError("The kind of estimator cannot change once rows have been learnt.")
        for name, value in fixed.items():
            if settings.fixed.get(name) != value:
                raise ValueError(
                    f"{name} cannot change once rows have been learnt. Set it back, or call fit "
                    f"to start again."
                )
        if not settings.pooled:
            self.learner.configure(settings.experts)
        self.learner.stream.balanced = settings.class_weight == "balanced"
        self.is_auto, delay = (True, 0) if settings.delay == "auto" else (False, settings.delay)
        if delay != self.snapshots.delay:
            self.snapshots = Snapshots(int(delay))
        self.history = (self.history or History(self.n_rows + 1)) if settings.max_rows else None
        if self.history is not None:
            self.history.limit(settings.max_rows)
        self.settings = settings

    @property
    def n_rows(self) -> int:
        """How many rows have been learnt."""
        return self.learner.n_rows

    @property
    def dropped(self) -> list[int]:
        """The keys of the columns that have been dropped."""
        names = self.names if self.first_names and self.names else ()
        return [key for key, name in enumerate(names) if name is None]

    @property
    def n_seen(self) -> int:
        """How many rows of positive weight have been given, copies included."""
        n_waiting = sum(batch.block.n_rows for batch in self.backlog)
        return self.n_rows + n_waiting + int(self.learner.stream.n_copies)

    def report(self) -> dict[str, Any]:
        """Return what has been found out about the stream, by name."""
        with self.lock:
            return self.learner.report()

    def predict(self, block: Block, X: Any = None, *, scores: bool = False) -> Floats:
        """Return the target's forecast for each row or, with `scores`, the decision function."""
        forecasts, scale = self._predict(block, X, scores=scores)
        return self.series.to_targets(scale, forecasts) if self.series and scale else forecasts

    def predict_quantiles(self, block: Block, X: Any, levels: Floats) -> Floats:
        """Return quantiles of each row's number."""
        forecasts, scale = self._predict(block, X)
        if not (self.series and scale):
            return self.quantiles(forecasts, levels)
        factors = widening(self.series.errors, scale.ages, self.series.usual_octave)[:, None]
        # To narrow the quantiles themselves would move one that rightly lies on zero.
        means, spreads = forecasts[:, :1], forecasts[:, 1:] * factors.clip(max=1)
        offsets = self.quantiles(np.hstack([means, spreads]), levels) - means
        return self.series.to_targets(scale, means + offsets * factors.clip(1))

    def describe(self, block: Block) -> tuple[Block, Scale | None]:
        """Return rows that are to be predicted, with their histories and scale if they have any."""
        if self.series is None or block.places is None:
            return block, None
        return self.series.describe(self.columns, block)

    def _predict(
        self, block: Block, X: Any, *, scores: bool = False
    ) -> tuple[Floats, Scale | None]:
        (block, scale), given = (
            self.describe(block),
            self.ask_external(self.as_at_first(X), block.n_rows),
        )
        given = scale.to_learner(given) if scale else given
        return self.serve(blocks.arrange(self.columns, block, None), given, scores=scores), scale

    def described(self, batch: Batch, *, is_history: bool = False) -> AbstractContextManager[Batch]:
        """Return a context in which to learn rows, with their histories if they are of series."""
        if self.series is None:
            return nullcontext(batch)
        batch = batch.take(np.flatnonzero(batch.targets.weights)).reread(self.columns)
        delay = None if self.is_auto else self.snapshots.delay
        return self.series.learning(self.columns, self.learner, batch, delay, is_history)

    def as_at_first(self, X: Any) -> Any:
        """Return rows with the columns that the user's own estimators know."""
        if not (self.first_names and self.names and self.external):
            return X
        if column_names(X) is None:
            return X[:, : len(self.first_names)]
        pairs: Any = zip(self.names, self.first_names, strict=False)
        return nw.from_native(X).select(nw.col(now).alias(then) for now, then in pairs).to_native()

    def ask_external(self, X: Any, n_rows: int) -> Floats:
        """Return the forecasts of the user's own estimators."""
        if not self.external:
            return NO_FORECASTS
        design = self.learner.design
        given = external.forecast(
            self.external,
            X,
            n_rows,
            None if design.numeric else self.target.listed,
        )
        return self.target.by_code(given, design.n_outputs)

    def serve(self, rows: Rows, given: Floats, *, scores: bool = False) -> Floats:
        """Predict rows that have been arranged, `given` those forecasts."""
        design, target = self.learner.design, self.target
        out = np.empty((len(rows.dense), design.n_outputs))
        output = SCORES if scores and not design.pooled else SERVED
        self.learner.predict(rows, given, out, output, self.settings.n_threads)
        if output == SCORES:
            return target.scores(out, unseen_gap=1.0)
        return (target.log_odds if scores else target.decode)(out, self.n_rows)

    def quantiles(self, forecasts: Floats, levels: Floats) -> Floats:
        """Return the quantiles that go with forecasts of a number."""
        found = read_quantiles(
            number_pool.recorded(self.learner.state.mixing.pool), forecasts, levels
        )
        return found.clip(0.0) if self.learner.stream.is_never_negative else found

    def warn(self) -> None:
        """Give the warnings that learning has led to, now that the model is whole."""
        while self.messages:
            warnings.warn(self.messages.pop(0), stacklevel=4)

    def export(self) -> dict[str, Any]:
        """Return the whole model as plain values and arrays, and the user's own estimators."""
        with self.writing, self.lock:
            return {
                "fixed": dict(self.settings.fixed),
                "names": self.names,
                "first_names": self.first_names,
                "columns": self.columns.export(self.learner.level_counts),
                "classes": self.target.export(),
                "learner": self.learner.export(),
                "is_auto": self.is_auto,
                "awaited": self.awaited.export(),
                "snapshots": self.snapshots.export(),
                "past": self.past._asdict() if len(self.past.hashes) or self.past.runs else {},
                "split": self.split.export(self.columns)
                if self.split.sizes or self.split.opener
                else {},
                "backlog": [batch.export(self.columns) for batch in self.backlog],
                "history": self.history and self.history.export(),
                "series": self.series and self.series.export(),
                "external": [dict(vars(each)) for each in self.external],
            }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        """Undo `export`. The model predicts at once, and learns after `configure`."""
        learner = Learner.restore(saved["learner"])
        design = learner.design
        model = cls(
            Settings(design.experts, design.pooled, fixed=saved["fixed"], numeric=design.numeric),
            Columns.restore(saved["columns"], design.n_outputs, sparse=design.sparse),
            (Numbers if design.numeric else Classes).restore(saved["classes"]),
            learner,
            [External(**each) for each in saved["external"]],
        )
        model.names, model.is_auto = saved["names"], saved["is_auto"]
        model.first_names = saved.get("first_names")
        model.awaited, model.past = Awaited(**saved["awaited"]), Past(**saved["past"])
        model.snapshots = Snapshots.restore(saved["snapshots"])
        model.split = Split.restore(saved["split"]) if saved["split"] else Split()
        model.backlog = list(map(Batch.restore, saved["backlog"]))
        model.history = History.restore(saved["history"]) if saved.get("history") else None
        model.series = Series.restore(saved["series"]) if saved.get("series") else None
        return model

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        model = self.restore(self.export())
        model.settings = self.settings
        return model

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
            # A refit keeps to its rows exactly. Keeping rows can wait for a short stretch to end.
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
            # The round's are from before a change.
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
