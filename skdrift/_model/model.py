"""One model: it checks a batch, grows, learns and predicts."""

import copy
import threading
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from skdrift._engine.design import Design
from skdrift._engine.learner import Learner
from skdrift._engine.loop import PROBABILITIES, SCORES
from skdrift._engine.runner import MAX_NARROW, NO_FORECASTS, NO_LEVELS, NO_OUT, Rows
from skdrift._jit.arrays import Floats, Integers
from skdrift._model import growth, outside
from skdrift._model.delay import Snapshots, interleaving, turns
from skdrift._model.outside import Outsider
from skdrift._model.settings import Settings
from skdrift._schema import blocks
from skdrift._schema.blocks import Block
from skdrift._schema.columns import Cells, Columns
from skdrift._schema.tables import Table
from skdrift._targets.classes import Classes
from skdrift._targets.labels import Targets

_CHUNK = 8192  # Rows are searched for something new this many at a time.


class Batch(NamedTuple):
    """Checked rows and labels."""

    block: Block
    targets: Targets
    outsiders: Sequence[Outsider] = ()  # Copies that have learnt the rows,
    outside: Floats = NO_FORECASTS  # and what they said beforehand, of each listed class.

    def take(self, rows: slice | Integers, weights: Floats | None = None) -> "Batch":
        """Return some of the rows, with other weights if they are given."""
        weights = self.targets.weights[rows] if weights is None else weights
        targets = self.targets._replace(positions=self.targets.positions[rows], weights=weights)
        outside = self.outside[rows] if self.outsiders else NO_FORECASTS
        return Batch(self.block.take(rows), targets, self.outsiders, outside)


class Model:
    """Columns, classes and a learner, kept in step.

    Checking changes nothing, and learning what has been checked cannot fail. A caller holds `lock`
    from a check to the end of learning, and while it predicts.
    """

    def __init__(
        self,
        settings: Settings,
        columns: Columns,
        classes: Classes,
        learner: Learner,
        snapshots: Snapshots,
        outsiders: Sequence[Outsider],
    ) -> None:
        self.settings, self.columns, self.classes = settings, columns, classes
        self.learner, self.snapshots, self.outsiders = learner, snapshots, outsiders
        self.names: Sequence[Hashable] | None = None  # Of columns that are known by position.
        self.lock = threading.RLock()
        self._messages: list[str] = []

    @classmethod
    def new(cls, settings: Settings, table: Table | None = None) -> Self:
        """Return a model for rows like these, or for dicts, whose keys come and go."""
        n_columns, declared, sparse = 0, settings.categorical_features, False
        if table is not None:
            n_columns = table.n_columns
            declared = settings.declared_positions(table.names, n_columns)
            sparse = n_columns > MAX_NARROW and not isinstance(table.matrix, np.ndarray)
        columns = Columns(n_columns, declared, notes_gaps=settings.pooled)
        names = tuple(name for name, _ in settings.estimators)
        design = Design(settings.experts, settings.pooled, names, columns.layout)
        design = design.changed(sparse=sparse and design.can_be_sparse)
        design.check_size()
        columns.table = {}
        if design.sparse or not any(expert.reads_table for expert in design.experts):
            columns.stop_deriving(gaps=design.sparse)
        learner = Learner.new(
            design, standardize=settings.standardize, fit_intercept=settings.fit_intercept
        )
        outsiders = [Outsider.new(*pair) for pair in settings.estimators]
        classes = Classes(ordered=table is not None)
        model = cls(settings, columns, classes, learner, Snapshots(), outsiders)
        model.names = None if table is None else table.names
        model.configure(settings)
        return model

    def configure(self, settings: Settings) -> None:
        """Go on with other parameters, unless they include one that cannot change."""
        fixed = self.settings.fixed
        if fixed.keys() != settings.fixed.keys():
            raise ValueError("The kind of classifier cannot change once rows have been learnt.")
        for name, value in fixed.items():
            if settings.fixed[name] != value:
                raise ValueError(
                    f"{name} cannot change once rows have been learnt. Set it back, or call fit "
                    f"to start again."
                )
        if not settings.pooled:
            self.learner.configure(settings.experts)
        self.learner.stream.balanced = settings.class_weight == "balanced"
        if settings.delay != self.snapshots.delay:
            self.snapshots = Snapshots(settings.delay)
        self.settings = settings

    @property
    def n_rows(self) -> int:
        """How many rows have been learnt."""
        return self.learner.n_rows

    def report(self) -> dict[str, Any]:
        """Return what has been found out about the stream, by name."""
        with self.lock:
            return self.learner.report()

    def accept(self, targets: Targets) -> None:
        """List the classes of checked labels."""
        self.classes.listed, self.classes.declared = targets.classes, targets.declared

    def learn(self, batch: Batch, out: Floats | None = None, *, by_row: bool = False) -> None:
        """Learn a checked batch.

        If `by_row`, each row is taken as a call of its own, and `out` may be given to get its
        probabilities from before it is learnt.
        """
        self.outsiders = batch.outsiders
        self.accept(batch.targets)
        in_turns = self.settings.delay == "auto" and not by_row
        if in_turns and np.count_nonzero(batch.targets.weights) > 1:
            self._learn_in_turns(batch)
        else:
            self._learn_rows(batch, NO_FORECASTS, out)

    def predict(self, block: Block, X: Any = None, *, scores: bool = False) -> Floats:
        """Return the probability of each listed class or, with `scores`, the decision function."""
        design = self.learner.design
        rows, levels = blocks.arrange(self.columns, block, None)
        out, given = np.empty((rows.shape[0], design.n_classes)), NO_FORECASTS
        if self.outsiders:
            proba = outside.forecast(self.outsiders, X, len(out), self.classes.listed)
            given = self._by_code(proba)
        mode = SCORES if scores and not design.pooled else PROBABILITIES
        self.learner.runner.run(rows, levels, given=given, out=out, mode=mode)
        if not scores:
            return self.classes.probabilities(out, self.learner.n_rows)
        if design.pooled and len(self.classes.listed) > 2:
            return np.log(self.classes.probabilities(out, self.learner.n_rows))
        if design.pooled:
            out = np.log(out / out[:, ::-1])
        return self.classes.scores(out, unseen_gap=1.0)

    def warn(self) -> None:
        """Give the warnings that learning has led to, now that the model is whole."""
        while self._messages:
            warnings.warn(self._messages.pop(0), stacklevel=4)

    def export(self) -> dict[str, Any]:
        """Return the whole model as plain values and arrays, and the user's own estimators."""
        with self.lock:
            return {
                "fixed": dict(self.settings.fixed),
                "names": self.names,
                "columns": self.columns.export(),
                "classes": copy.deepcopy(vars(self.classes)),
                "learner": self.learner.export(),
                "snapshots": self.snapshots.export(),
                "outsiders": [dict(vars(each)) for each in self.outsiders],
            }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        """Undo `export`. The model predicts at once, and learns after `configure`."""
        learner = Learner.restore(saved["learner"])
        design, classes = learner.design, Classes(**saved["classes"])
        classes.listed, classes.codes = np.array(classes.listed), dict(classes.codes)
        model = cls(
            Settings(design.experts, design.pooled, fixed=saved["fixed"]),
            Columns.restore(saved["columns"], design.n_classes, sparse=design.sparse),
            classes,
            learner,
            Snapshots.restore(saved["snapshots"]),
            [Outsider(**each) for each in saved["outsiders"]],
        )
        model.names = saved["names"]
        return model

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        model = self.restore(self.export())
        model.settings = self.settings
        return model

    def turns(self, n_rows: int, n_classes: int) -> Iterable[slice]:
        values_a_row = len(self.learner.design.names) * max(n_classes, 2)
        return turns(self.settings.delay, n_rows, self.learner.n_rows, values_a_row)

    def _learn_in_turns(self, batch: Batch) -> None:
        """Learn a call whose rows were predicted before any of their labels was known."""
        if not batch.targets.weights.all():
            batch = batch.take(np.flatnonzero(batch.targets.weights))
        if batch.targets.is_sorted:
            batch = batch.take(interleaving(batch.targets.positions))
        for turn in self.turns(batch.block.n_rows, len(batch.targets.classes)):
            part = batch.take(turn)
            late = self.learner.forecasts(*blocks.arrange(self.columns, part.block, None))
            self.classes.note_batch(part.targets)
            self._learn_rows(part, late, None)

    def _learn_rows(self, batch: Batch, late: Floats, out: Floats | None) -> None:
        """Learn rows in stretches, between those at which the model has to grow."""
        block, (labels, positions, weights) = batch.block, batch.targets[:3]
        start, n_rows, columns = 0, len(weights), self.columns
        only_learns = out is None and not (len(late) or batch.outsiders or self.snapshots.lags)
        while start < n_rows:
            codes = np.array([self.classes.codes.get(label, -1) for label in labels], np.int64)
            if only_learns and -1 not in codes.tolist() and blocks.is_plain(columns, block):
                rest = block.matrix[start:] if start else block.matrix
                self.learner.runner.run(rest, NO_LEVELS, codes[positions[start:]], weights[start:])
                return
            stop = min(start + self._keep_schedule(), n_rows)
            codes, learnt = codes[positions[start:stop]], weights[start:stop] > 0
            unseen = (codes < 0) & learnt
            stop = start + int(unseen.argmax()) if unseen.any() else stop
            part = block.take(slice(start, stop))
            stop = start + blocks.count_steady_rows(columns, part, learnt[: stop - start])
            rows, grows = slice(start, max(stop, start + 1)), stop == start
            part, n_learnt = block.take(rows), self.learner.n_rows
            codes, learnt = codes[: part.n_rows], learnt[: part.n_rows]
            if grows:
                if out is not None:  # The row is predicted before anything new in it is known.
                    out[rows] = self.predict(part)
                self._grow_whole(part.first_row(), labels[positions[start]])
                codes[0] = self.classes.codes[labels[positions[start]]]

            design = self.learner.design
            given = _fit(late[rows], design)
            theirs = self._by_code(batch.outside[rows]) if batch.outsiders else None
            writes = out is not None and not grows
            by_code = np.empty((part.n_rows, design.n_classes)) if writes else NO_OUT
            arranged = self._arrange(blocks.arrange, part, learnt)
            self._run(*arranged, codes, weights[rows], given, by_code, theirs)
            if out is not None and writes:
                out[rows] = self.classes.probabilities(by_code, n_learnt + learnt.cumsum() - learnt)
            start = rows.stop

    def _arrange(self, arrange: Callable[..., Any], *arguments: Any) -> tuple[Rows, Integers]:
        """Arrange rows that are to be learnt, which may give codes to new levels."""
        try:
            arranged = arrange(self.columns, *arguments)
            growth.make_room_for_levels(self.columns, self._learners)
        except BaseException:  # Even after Ctrl-C, no code may lie beyond the learners' arrays.
            growth.make_room_for_levels(self.columns, self._learners)
            raise
        return arranged

    def _run(
        self,
        rows: Rows,
        levels: Integers,
        codes: Integers,
        weights: Floats,
        late: Floats,
        out: Floats,
        theirs: Floats | None = None,
    ) -> None:
        if self.snapshots.learners:
            late = self.snapshots.learners[0].forecasts(rows, levels)
        if theirs is not None and len(late):
            late[:, -theirs.shape[1] :] = theirs
        given = late if len(late) or theirs is None else theirs
        n_changes = self.learner.n_changes if self.outsiders else 0
        self.learner.runner.run(rows, levels, codes, weights, given, out)
        if self.outsiders and self.learner.n_changes > n_changes:
            self.learner.doubt_outside()

    def _keep_schedule(self) -> int:
        """Do what is due after the rows learnt so far; return how many may pass until more is."""
        allowed = _CHUNK
        if self.columns.categories:
            period = growth.review_period(self.n_rows)
            allowed = period - self.n_rows % period
            if allowed == period:
                growth.review_levels(self.columns, self._learners, self.n_rows)
                self._messages += self.columns.suspicions(self.names, of_large=True)
        if self.snapshots.lags:
            self.snapshots.renew(self.learner)
            allowed = min(allowed, self.snapshots.due - self.n_rows)
        return allowed

    @property
    def _learners(self) -> list[Learner]:
        return [*self.snapshots.learners, self.learner]

    def _grow_whole(self, row: Cells, label: Any) -> None:
        with growth.all_or_nothing(self.columns, self.classes, *self._learners):
            self._grow(row, label)

    def _grow(self, row: Cells, label: Any) -> None:
        """Make room for all that is new in a row and its label."""
        classes, unseen = self.classes, label not in self.classes.codes
        growth.grow(self.columns, self._learners, row, len(classes.codes) + unseen)
        if unseen:
            self._messages += classes.suspicions(label)
            classes.add(label)
        self._messages += self.columns.suspicions(self.names)

    def _by_code(self, proba: Floats) -> Floats:
        """Arrange outsiders' probabilities of the listed classes by code, to add up to 1."""
        by_code = np.full((*proba.shape[:2], self.learner.design.n_classes), 1e-9)
        for place, code in enumerate(self.classes.listed_codes()):
            if code >= 0:
                by_code[..., code] += proba[..., place]
        return by_code / by_code.sum(axis=-1, keepdims=True)


def _fit(late: Floats, design: Design) -> Floats:
    """Return forecasts from before the model last grew, in its present shape."""
    if late.shape[1] != len(design.names):
        return NO_FORECASTS
    n_new = design.n_classes - late.shape[2]
    return np.pad(late, [(0, 0), (0, 0), (0, n_new)]) if n_new else late
