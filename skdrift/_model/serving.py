"""All of a model but its learning: how it is made, predicts, and is saved."""

import dataclasses
import warnings
from collections.abc import Hashable, Sequence
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from skdrift._engine import number_pool
from skdrift._engine.design import Design
from skdrift._engine.learner import Learner
from skdrift._engine.loops import NO_FORECASTS, SCORES, SERVED
from skdrift._jit.arrays import Floats
from skdrift._model import external
from skdrift._model.awaited import Awaited
from skdrift._model.batch import Batch
from skdrift._model.external import External
from skdrift._model.history.memory import History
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
from skdrift._schema.columns import Columns
from skdrift._schema.names import column_names
from skdrift._schema.rows import CLOCK, MAX_NARROW, Rows
from skdrift._schema.selection import Selection
from skdrift._schema.tables import Table
from skdrift._targets.classes import Classes
from skdrift._targets.numbers import Numbers
from skdrift._targets.quantiles import read_quantiles


class ServingModel(Guarded):
    """Columns, a target and a learner. A caller holds `lock` while it predicts."""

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
        # Narrowing is done on the spread, so that a quantile that lies on zero stays there.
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
        block, scale = self.describe(block)
        given = self.ask_external(self.as_at_first(X), block.n_rows)
        given = scale.to_learner(given) if scale else given
        return self.serve(blocks.arrange(self.columns, block, None), given, scores=scores), scale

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
        classes = None if design.numeric else self.target.listed
        given = external.forecast(self.external, X, n_rows, classes)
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
        record = number_pool.recorded(self.learner.state.mixing.pool)
        found = read_quantiles(record, forecasts, levels)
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
