"""A model's series: which part of its history a row is forecast with, and learnt with."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skdrift._engine.learner import Learner
from skdrift._engine.loops import NO_FORECASTS, Outcomes
from skdrift._experts.naive import Naive
from skdrift._jit.arrays import Floats
from skdrift._model.batch import Batch
from skdrift._model.series import horizons
from skdrift._model.series.described import MAX_RATIO, Past, Scale
from skdrift._model.series.features import TIME
from skdrift._model.series.histories import Histories, hash_key
from skdrift._model.series.seasons import DAY, calendar
from skdrift._schema import blocks
from skdrift._schema.blocks import Block
from skdrift._schema.columns import Columns
from skdrift._schema.fingerprints import float_bits, scramble
from skdrift._schema.keys import Key, part
from skdrift._schema.rows import NUMBER, Rows

_STRETCHED = 1 / 8  # This share of rows is learnt at a longer horizon, as later calls may ask.
_SAMPLED = 1 / 16  # This share is forecast for practice, and as many teach `newcomers`.
_FIRST_ROWS = 500  # While there are about this few, all are forecast for practice.
_SMALL, _LARGE = 0.1, 0.8  # Quantiles of the sizes of targets.
_LEAST_WEIGHT = 1 / 8  # That of the smallest series, where a large one has 1.
_MAX_CLASSES = 8  # Later ones have no history.
_MAX_SERVED = 2**20


@dataclass
class Series:
    """The histories. A row's place is its key's hash and its time."""

    keys: list[Key]
    # For a number: learns targets from the other columns, and so gives a new series its level.
    newcomers: Learner | None
    time: Key = None  # It is settled by the first rows.
    histories: Histories = field(default_factory=Histories)
    labels: list[Any] = field(default_factory=list)  # The classes, as they came.
    is_never_negative: bool = True
    errors: Floats = field(default_factory=horizons.blank_record)
    usual_octave: float = 0.0
    latest: Floats = field(default_factory=lambda: np.empty(0))  # The last `delay` rows' times.
    served: dict[int, float] = field(default_factory=dict)  # The cut-offs of awaited rows, by name.

    @property
    def owners(self) -> list[Key]:
        """The columns to which a history is credited."""
        return self.keys or [self.time]

    def located(self, block: Block, times: Floats) -> Block:
        """Return rows with their places."""
        columns = (block.levels.get(key, [None] * block.n_rows) for key in self.keys)
        keys = list(zip(*columns, strict=True)) if self.keys else [()] * block.n_rows
        hashes = {key: float(hash_key(key)) for key in set(keys)}
        return block._replace(places=np.column_stack([[hashes[key] for key in keys], times]))

    def describe(
        self, columns: Columns, block: Block, seen: Histories | None = None, cutoffs: Any = None
    ) -> tuple[Block, Scale | None]:
        """Return rows with their histories, by default all from before their times."""
        seen, times = seen or self.histories, block.places[:, 1]
        cutoffs = times if cutoffs is None else cutoffs
        past = Past.of(
            seen, block.places, cutoffs, 0 if self.newcomers else max(len(self.labels), 2)
        )
        small_size = (self.histories if len(self.histories.sizes) else seen).size(_SMALL)
        scale = past.scale(small_size) if self.newcomers else None
        if scale and self.newcomers and len(new := np.flatnonzero(scale.ages == 0)):
            usual = self.newcomers.served(self.as_new(columns, block.take(new)))
            scale.levels[new] = usual[:, 0]
            scale.units[new] = np.maximum(np.abs(usual).max(axis=1), scale.units[new] / 4)
        named = past.of_a_number(scale) if scale else past.of_classes()
        added = {part(self.owners[0], name): values for name, values in named.items()}
        if seen.are_dates and seen.step < 2 * DAY:
            added |= {part(self.time, name): values for name, values in calendar(times).items()}
        unknown = [*block.new, *(key for key in added if not columns.knows(key))]
        return blocks.with_numbers(block, added)._replace(new=unknown), scale

    def as_new(self, columns: Columns, block: Block) -> Rows:
        """Return rows without a sole key, from which a learner would know how its series is now."""
        rows = blocks.arrange(columns, blocks.reread(columns, block), None)
        if len(self.keys) == 1 and self.keys[0] in columns.categories:
            rows.levels[:, list(columns.categories).index(self.keys[0])] = -1
        return rows

    def to_targets(self, scale: Scale, values: Floats) -> Floats:
        """Return the learner's ``values[row, k]`` on the scale of the targets."""
        values = scale.levels[:, None] + scale.units[:, None] * values
        # An interval that starts a hair above zero would miss every zero.
        is_zero = values < 1e-3 * scale.units[:, None]
        return np.where(is_zero, 0.0, values) if self.is_never_negative else values

    def note_served(self, places: Floats) -> None:
        """Remember how much of their histories these rows were first forecast with."""
        for name, cutoff in zip(names(places).tolist(), self._known(places).tolist(), strict=True):
            self.served.setdefault(name, cutoff)
        if len(self.served) > _MAX_SERVED:
            self.served = dict(itertools.islice(self.served.items(), _MAX_SERVED // 2, None))

    @contextlib.contextmanager
    def learning(
        self, columns: Columns, learner: Learner, batch: Batch, delay: int | None, is_history: bool
    ) -> Iterator[Batch]:
        """Yield a round as the learner is to take it, and afterwards add it to the histories."""
        places, own = batch.block.places, names(batch.block.places)
        (values, labels), draws = self._values(batch), own / 2**62
        seen, latest = self.histories.extended(places, values), np.append(self.latest, places[:, 1])
        practised = self._practised(places, seen, own % 1024 / 1024)
        if delay is None:
            cutoffs = self._known(places)
            # Nobody knows how far ahead a table of the past would have been forecast.
            cutoffs = np.maximum(cutoffs, practised) if is_history else cutoffs
        else:
            earlier = np.arange(len(self.latest), len(latest)) - max(delay - 1, 0)
            cutoffs = np.minimum(places[:, 1], latest[earlier.clip(0)])
        cutoffs = np.where(draws < _STRETCHED, np.minimum(cutoffs, practised), cutoffs)
        if self.served:
            cutoffs = np.array([*map(self.served.get, own.tolist(), cutoffs.tolist())])
        block, scale = self.describe(columns, batch.block, seen, cutoffs)
        if scale is None:
            yield batch._replace(block=block)
        else:
            y, n_rows = values[:, 0], learner.n_rows
            is_tried = draws < _SAMPLED + _FIRST_ROWS / (_FIRST_ROWS + n_rows)
            if n_rows and len(rows := np.flatnonzero(is_tried)):
                self._practise(columns, learner, batch.take(rows), seen, practised[rows])
            if not n_rows:  # There is nothing yet to measure a first target against.
                is_first = scale.ages == 0
                scale.levels[is_first] = y[is_first]
                scale.units[is_first] = np.maximum(np.abs(y[is_first]), seen.size(_SMALL))
            yield _scaled(batch._replace(block=block), y, scale, seen)
            self._show_naive_forecasts(columns, learner, seen)
            self.usual_octave = horizons.usual_octave(self.usual_octave, scale.ages, n_rows)
            rows = np.flatnonzero((scale.ages == 0) | (draws > 1 - _SAMPLED))
            self._teach_newcomers(columns, batch, y, rows[np.argsort(draws[rows], kind="stable")])
        for name in own.tolist() if self.served else ():
            self.served.pop(name, None)
        self.histories.update(seen)
        self.labels, self.latest = labels, latest[max(len(latest) - (delay or 0), 0) :]
        self.is_never_negative &= bool((values >= 0).all())

    def _values(self, batch: Batch) -> tuple[Floats, list[Any]]:
        """Return the number, or an indicator of each class but the first; and the classes."""
        labels, positions = batch.targets.labels, batch.targets.positions
        if batch.targets.are_numbers:
            return labels[positions, None], []
        present = [labels[position] for position in dict.fromkeys(positions.tolist())]
        known = list(dict.fromkeys([*self.labels, *present]))[: _MAX_CLASSES + 1]
        codes = np.array([known.index(label) if label in known else 0 for label in labels])
        return 1.0 * (codes[positions, None] == np.arange(1, max(len(known), 2))), known

    def _known(self, places: Floats) -> Floats:
        """Return cut-offs that leave rows all that has been learnt from before their times."""
        pasts = map(self.histories.of, places[:, 0].tolist())
        last = [past.item(-1, TIME) if len(past) else -np.inf for past in pasts]
        return np.minimum(np.nextafter(last, np.inf), places[:, 1])

    def _practised(self, places: Floats, seen: Histories, draws: Floats) -> Floats:
        """Return cut-offs at random horizons, which leave at least half of each history."""
        first = np.array([seen.lines[key].item(0, TIME) for key in places[:, 0].tolist()])
        ahead = (horizons.LONGEST**draws - 0.5) * seen.step
        return places[:, 1] - np.minimum(ahead, (places[:, 1] - first) / 2)

    def _practise(
        self, columns: Columns, learner: Learner, batch: Batch, seen: Histories, cutoffs: Floats
    ) -> None:
        block, scale = self.describe(columns, batch.block, seen, cutoffs)
        assert scale is not None
        given = NO_FORECASTS if batch.external is None else scale.to_learner(batch.external)
        means, spreads = learner.served(self.as_new(columns, block), given).T
        errors = (self._values(batch)[0][:, 0] - scale.levels) / scale.units - means
        self.errors = horizons.noted(self.errors, scale.ages, errors, spreads)

    def _show_naive_forecasts(self, columns: Columns, learner: Learner, seen: Histories) -> None:
        """Tell that expert where its columns are, now that the table has grown."""
        seasons = [*seen.seasons(seen.step)] or [""]
        by_season = f"mean by {seasons[0]}", *(f"adjusted by {seasons[k]}" for k in (0, -1))
        wanted = "last", "mean of 8", "mean of 32", *by_season
        table = columns.table.features if columns.table else ()
        places = {key: j for j, (kind, key, _) in enumerate(table) if kind == NUMBER}
        state = learner.state.experts[learner.design.experts.index(Naive())]
        state.columns[:] = [places.get(part(self.owners[0], name), -1) for name in wanted]

    def _teach_newcomers(self, columns: Columns, batch: Batch, y: Floats, rows: Any) -> None:
        if len(rows) and self.newcomers:
            outcomes = Outcomes(y[rows], batch.targets.weights[rows])
            self.newcomers.runner.learn(self.as_new(columns, batch.block.take(rows)), outcomes)

    def export(self) -> dict[str, Any]:
        return vars(self) | {
            "histories": self.histories.export(),
            "newcomers": self.newcomers and self.newcomers.export(),
            "served": (np.array([*self.served], np.int64), np.array([*self.served.values()])),
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return replace(
            cls(**saved),
            histories=Histories.restore(saved["histories"]),
            newcomers=saved["newcomers"] and Learner.restore(saved["newcomers"]),
            served=dict(zip(*(each.tolist() for each in saved["served"]), strict=True)),
        )


def names(places: Floats) -> np.ndarray:
    """Return a hash of each place, below 2⁶²."""
    keys, times = float_bits(places).T
    return (scramble(scramble(keys) + times) >> np.uint64(2)).astype(np.int64)


def _scaled(batch: Batch, y: Floats, scale: Scale, seen: Histories) -> Batch:
    """Large series count for more, as they do in any total, but small ones are not ignored."""
    sizes = np.maximum(scale.units, seen.size(_LARGE) * _LEAST_WEIGHT)
    weights = (batch.targets.weights * sizes).clip(1e-290, 1e290)
    labels = ((y - scale.levels) / scale.units).clip(-MAX_RATIO, MAX_RATIO)
    for row in np.flatnonzero(np.abs(labels) > MAX_RATIO / 2).tolist():
        labels[row] *= not seen.had_typo(*batch.block.places[row])
    targets = batch.targets._replace(labels=labels, positions=np.arange(len(y)), weights=weights)
    external = None if batch.external is None else scale.to_learner(batch.external)
    return batch._replace(targets=targets, external=external)
