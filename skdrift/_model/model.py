"""One model: it checks a batch, grows, learns and predicts."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np

from skdrift._engine import number_pool
from skdrift._engine.design import Design
from skdrift._engine.learner import Learner
from skdrift._engine.loops import NO_FORECASTS, PROMPT, SCORES, SERVED, Outcomes
from skdrift._engine.runner import NO_OUT
from skdrift._jit.arrays import Floats
from skdrift._model import external, growth
from skdrift._model.batch import Batch
from skdrift._model.copies import Recent
from skdrift._model.delay import Delay, Late
from skdrift._model.external import External
from skdrift._model.locks import Guarded
from skdrift._model.settings import Settings
from skdrift._model.split_calls import SplitCalls
from skdrift._schema import blocks
from skdrift._schema.blocks import Block
from skdrift._schema.columns import Cells, Columns
from skdrift._schema.rows import CLOCK, MAX_NARROW, Rows
from skdrift._schema.selection import Selection
from skdrift._schema.tables import Table
from skdrift._targets.classes import Classes
from skdrift._targets.numbers import Numbers
from skdrift._targets.quantiles import read_quantiles

# Rows are searched for something new, and learnt, in chunks between which predictions get a turn.
_MIN_CHUNK, _CHUNK, _N_PAUSES = 512, 8192, 32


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
        delay: Delay,
        external: Sequence[External],
    ) -> None:
        super().__init__()
        self.settings, self.columns = settings, columns
        self.target: Any = target
        self.learner, self.delay, self.external = learner, delay, external
        self.names: Sequence[Hashable] | None = None  # Of columns that are known by position.
        self.recent, self.split = Recent(), SplitCalls()
        self.last_run: tuple[Any, int] = None, 0  # The last call's: its label and its length.
        self._messages: list[str] = []

    @classmethod
    def new(cls, settings: Settings, table: Table | None = None) -> Self:
        """Return a model for rows like these, or for dicts, whose keys come and go."""
        n_columns, sparse = 0, False
        declared, texts = settings.categorical_features, settings.text_features
        if table is not None:
            n_columns, (declared, texts) = table.n_columns, settings.declared_positions(table)
            sparse = n_columns > MAX_NARROW and not isinstance(table.matrix, np.ndarray)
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
        model = cls(settings, columns, target, learner, Delay(), own)
        model.names = None if table is None else table.names
        model.configure(settings)
        return model

    def configure(self, settings: Settings) -> None:
        """Go on with other parameters, unless they include one that cannot change."""
        fixed = self.settings.fixed
        if fixed.keys() != settings.fixed.keys():
            raise ValueError("The kind of estimator cannot change once rows have been learnt.")
        for name, value in fixed.items():
            if settings.fixed[name] != value:
                raise ValueError(
                    f"{name} cannot change once rows have been learnt. Set it back, or call fit "
                    f"to start again."
                )
        if not settings.pooled:
            self.learner.configure(settings.experts)
        self.learner.stream.balanced = settings.class_weight == "balanced"
        if settings.delay != self.delay.rows:
            self.delay = Delay(settings.delay)
        self.settings = settings

    @property
    def n_rows(self) -> int:
        """How many rows have been learnt."""
        return self.learner.n_rows

    @property
    def n_seen(self) -> int:
        """How many rows of positive weight have been given: learnt, held back or found copies."""
        return self.n_rows + self.split.n_rows + int(self.learner.stream.n_copies)

    def report(self) -> dict[str, Any]:
        """Return what has been found out about the stream, by name."""
        with self.lock:
            return self.learner.report()

    def accept(self, batch: Batch) -> None:
        """Take over a checked batch's classes, and the user's estimators that have learnt it."""
        self.external = batch.external
        self.target.accept(batch.targets)

    def predict(self, block: Block, X: Any = None, *, scores: bool = False) -> Floats:
        """Return the target's forecast for each row or, with `scores`, the decision function."""
        rows, given = blocks.arrange(self.columns, block, None), self.ask_external(X, block.n_rows)
        return self.serve(rows, given, scores=scores)

    def ask_external(self, X: Any, n_rows: int) -> Floats:
        """Return the forecasts of the user's own estimators."""
        if not self.external:
            return NO_FORECASTS
        design = self.learner.design
        given = external.forecast(
            self.external, X, n_rows, None if design.numeric else self.target.listed
        )
        return self.target.by_code(given, design.n_classes)

    def serve(self, rows: Rows, given: Floats, *, scores: bool = False) -> Floats:
        """Predict rows that have been arranged, `given` those forecasts."""
        design, target = self.learner.design, self.target
        out = np.empty((len(rows.dense), design.n_classes))
        output = SCORES if scores and not design.pooled else SERVED
        self.learner.runner.predict(rows, given, out, output)
        if output == SCORES:
            return target.scores(out, unseen_gap=1.0)
        return (target.log_odds if scores else target.decode)(out, self.n_rows)

    def quantiles(self, forecasts: Floats, levels: Floats) -> Floats:
        """Return the quantiles that go with forecasts of a number."""
        return read_quantiles(
            number_pool.recorded(self.learner.state.mixing.pool), forecasts, levels
        )

    def warn(self) -> None:
        """Give the warnings that learning has led to, now that the model is whole."""
        while self._messages:
            warnings.warn(self._messages.pop(0), stacklevel=4)

    def export(self) -> dict[str, Any]:
        """Return the whole model as plain values and arrays, and the user's own estimators."""
        with self.writing, self.lock:
            return {
                "fixed": dict(self.settings.fixed),
                "names": self.names,
                "columns": self.columns.export(),
                "classes": self.target.export(),
                "learner": self.learner.export(),
                "delay": self.delay.export(),
                "recent": self.recent._asdict() if len(self.recent.hashes) else {},
                "last_run": self.last_run,
                "split": self.split.export(),
                "external": [dict(vars(each)) for each in self.external],
            }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        """Undo `export`. The model predicts at once, and learns after `configure`."""
        learner = Learner.restore(saved["learner"])
        design = learner.design
        model = cls(
            Settings(design.experts, design.pooled, fixed=saved["fixed"], numeric=design.numeric),
            Columns.restore(saved["columns"], design.n_classes, sparse=design.sparse),
            (Numbers if design.numeric else Classes).restore(saved["classes"]),
            learner,
            Delay.restore(saved["delay"]),
            [External(**each) for each in saved["external"]],
        )
        model.names, model.recent = saved["names"], Recent(**saved["recent"])
        model.split, model.last_run = SplitCalls.restore(saved["split"]), saved["last_run"]
        return model

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        model = self.restore(self.export())
        model.settings = self.settings
        return model

    def learn_rows(self, batch: Batch, late: Late, out: Floats | None) -> None:
        """Learn rows in stretches, between those at which the model has to grow."""
        start, most = 0, min(max(batch.block.n_rows // _N_PAUSES, _MIN_CHUNK), _CHUNK)
        while start < batch.block.n_rows:
            self.pause()
            with self.changing:
                start = self._learn_stretch(batch, start, most, late, out)

    def _learn_stretch(
        self, batch: Batch, start: int, most: int, late: Late, out: Floats | None
    ) -> int:
        """Learn at `most` so many rows from `start` on, and return where they stop."""
        block, targets = batch.block, batch.targets
        only_learns = out is None and not (self.external or self.delay.needs_copies)
        plain = only_learns and blocks.is_plain(self.columns, block)
        if plain and self.target.knows(targets):
            part, is_whole = slice(start, start + most), not start and block.n_rows <= most
            rows = Rows.of(block.matrix if is_whole else block.matrix[part])
            codes, weights = self.target.encode(targets, part), targets.weights[part]
            self.learner.runner.learn(rows, self._outcomes(rows, codes, weights, late.take(part)))
            return part.stop
        n_steady = self._count_steady_rows(batch, start, most)
        part = slice(start, start + max(n_steady, 1))
        batch, written = batch.take(part), None if out is None else out[part]
        if not n_steady:
            if written is not None:  # The row is predicted before anything new in it is known.
                written[:] = self.predict(batch.block)
            self._review_if_due()
            self._grow_whole(batch.block.first_row(), targets.labels[targets.positions[start]])
        self._learn_steady(batch, late.take(part), written if n_steady else None)
        return part.stop

    def _count_steady_rows(self, batch: Batch, start: int, most: int) -> int:
        """Return how many rows from `start` on can be learnt with no growth and nothing due."""
        until_review = growth.rows_until_review(self.columns, self.n_rows)
        rows = slice(
            start, start + min(until_review or _CHUNK, self.delay.renew(self.learner), most)
        )
        learnt = batch.targets.weights[rows] > 0
        stops = learnt & (np.isnan(self.target.encode(batch.targets, rows)) | (until_review == 0))
        learnt = learnt[: stops.argmax()] if stops.any() else learnt
        block = batch.block.take(slice(start, start + len(learnt)))
        return blocks.count_steady_rows(self.columns, block, learnt)

    def _learn_steady(self, batch: Batch, late: Late, out: Floats | None) -> None:
        """Learn rows for which the model has room."""
        weights, n_learnt = batch.targets.weights, self.n_rows
        n_classes = self.learner.design.n_classes
        learnt, codes = weights > 0, self.target.encode(batch.targets, slice(None))
        rows = self._arrange(blocks.arrange, batch.block, learnt)
        outcomes = self._outcomes(rows, codes, weights, late)
        if self.external:
            forecasts = self.target.by_code(batch.external_proba, n_classes)
            if outcomes.forecast_at != PROMPT:
                forecasts = np.hstack([outcomes.forecasts[:, : -len(self.external)], forecasts])
            outcomes, n_changes = outcomes._replace(forecasts=forecasts), self.learner.n_changes
        by_code = NO_OUT if out is None else np.empty((len(out), n_classes))
        self.learner.runner.learn(rows, outcomes, by_code)
        if self.external and self.learner.n_changes > n_changes:
            self.learner.reset_external_weights()
        if out is not None:
            out[:] = self.target.decode(by_code, n_learnt + learnt.cumsum() - learnt)

    def _outcomes(self, rows: Rows, codes: Floats, weights: Floats, late: Late) -> Outcomes:
        """Return labels with the forecasts made while they were awaited, if they are late.

        Those are a copy's or else `late`, which may date from before the model last grew.
        """
        design, copies = self.learner.design, self.delay.copies
        n_learnt, forecasts = Late.of(copies[0], rows) if copies else late
        if forecasts.shape[1] != len(design.names):  # There are none, or an expert has retired.
            return Outcomes(codes, weights)
        if n_new := design.n_classes - forecasts.shape[2]:
            forecasts = np.pad(forecasts, [(0, 0), (0, 0), (0, n_new)])
        return Outcomes(codes, weights, n_learnt, forecasts)

    def _arrange(self, arrange: Callable[..., Rows], *arguments: Any) -> Rows:
        """Arrange rows that are to be learnt, which may give codes to new levels."""
        try:
            rows = arrange(self.columns, *arguments)
            growth.make_room_for_levels(self.columns, self._learners)
        except BaseException:  # Even after Ctrl-C, no code may lie beyond the learners' arrays.
            growth.make_room_for_levels(self.columns, self._learners)
            raise
        return rows

    def _review_if_due(self) -> None:
        if not growth.rows_until_review(self.columns, self.n_rows):
            growth.review(self.columns, self._learners, self.n_rows)
            self._messages += self.columns.warnings(self.names, of_large=True)

    @property
    def _learners(self) -> list[Learner]:
        return [*self.delay.copies, self.learner]

    def _grow_whole(self, row: Cells, label: Any) -> None:
        with growth.all_or_nothing(self.columns, self.target, *self._learners):
            self._grow(row, label)

    def _grow(self, row: Cells, label: Any) -> None:
        """Make room for all that is new in a row and its label."""
        classes, unseen = self.target, self.target.grows_by(label)
        growth.grow(self.columns, self._learners, row, len(classes.codes) + unseen)
        if unseen:
            self._messages += classes.warnings(label)
            classes.add(label)
        self._messages += self.columns.warnings(self.names)
