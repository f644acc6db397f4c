"""What a learner consists of, and so what arrays it has."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from skdrift._engine import changes, encoder, number_pool, pool, sentinels
from skdrift._engine.encoder import BLANK_SLOT
from skdrift._engine.pool import Members
from skdrift._experts import scaler
from skdrift._experts.base import Expert, Shape
from skdrift._experts.frequencies import BASE_RATE
from skdrift._experts.stream import STREAM_STATS
from skdrift._experts.words import NumberWords, Words
from skdrift._jit.arrays import (
    Floats,
    Integers,
    Records,
    allocate,
    blank,
    blank_record,
    n_bytes,
    take,
)
from skdrift._schema.keys import indices_of
from skdrift._schema.rows import LEVEL, OF_INPUTS, OF_TEXTS, SENTINEL, SUMMARY, Layout

MAX_BYTES = 4 * 2**30

_SUMMARISERS = {OF_INPUTS: "calm", OF_TEXTS: "words"}


class Mixing(NamedTuple):
    pool: Any  # A `Pool` of the design's `pool`.
    detector: changes.Detector


class State(NamedTuple):
    """All that a learner has learnt."""

    stream: Records
    class_shares: Floats
    class_weights: Floats  # All 1, unless the stream `tilts`.
    slot_of: Integers
    scaler: scaler.Scaler
    suspects: Records
    encoder: encoder.Encoder
    mixing: Any  # A `Mixing`, if there is a pool.
    experts: tuple[Any, ...]


@dataclasses.dataclass(frozen=True)
class Design:
    """What a learner consists of, from which every array's size follows."""

    experts: tuple[Expert, ...]
    pooled: bool  # If not, there is one expert, and its forecast is served as it is.
    external: tuple[str, ...]  # The names of the user's own estimators, whose forecasts are given.
    layout: Layout
    numeric: bool = False  # Whether targets are numbers, whose forecast is a mean and a spread.
    n_outputs: int = 2  # The length of a forecast.
    sparse: bool = False
    # In the sparse layout an input gets a slot when it is first learnt, and room is made as needed:
    n_slots: int = BLANK_SLOT + 1
    row_length: int = 64

    @property
    def n_inputs(self) -> int:
        return self.layout.n_numbers + len(self.layout.derived)

    @property
    def sentinels(self) -> list[tuple[int, float]]:
        """The column and the value of each sentinel. Their indicators are the last inputs."""
        return [(number, value) for kind, number, value in self.layout.derived if kind == SENTINEL]

    @functools.cached_property
    def shape(self) -> Shape:
        is_level = tuple(kind == LEVEL for kind, _, _ in self.layout.table)
        dense = self.n_inputs + 1
        width, length = (self.n_slots, self.row_length) if self.sparse else (dense, dense)
        return Shape(width, self.n_outputs, self.sparse, length, is_level, self.layout.n_texts)

    @functools.cached_property
    def names(self) -> list[str]:
        """The name of each forecast."""
        return [*(name for expert in self.experts for name in expert.names), *self.external]

    @property
    def forecast_shape(self) -> tuple[int, int]:
        """The shape of all the experts' forecasts of one row."""
        return len(self.names), self.n_outputs

    @property
    def pool(self) -> Any:
        """The module whose functions pool the forecasts."""
        return number_pool if self.numeric else pool

    @functools.cached_property
    def members(self) -> Members:
        """The forecasts, as a pool knows them."""
        fallbacks = [*(name for each in self.experts for name in each.fallbacks), *self.external]
        prompt = {name for expert in self.experts for name in expert.need_prompt_labels}
        trusted = [name for expert in self.experts for name in expert.trusted]
        trusted += 2 * list(self.external)  # As much as the boosting is.
        return Members(
            len(self.names),
            self.n_outputs,
            list(map(self.names.index, fallbacks)),
            [index for index, name in enumerate(fallbacks) if name in prompt],
            self.names.index(BASE_RATE) if BASE_RATE in self.names else -1,
            list(map(self.names.index, trusted)),
        )

    @property
    def stand_in(self) -> int:
        """The forecast that is served in place of long trees that a change has left behind."""
        return self.names.index("restarting" if self.numeric else "less calm")

    @property
    def summaries(self) -> list[tuple[int, int, int]]:
        """The table's columns that are forecasts: each one's index, its forecast and its class."""
        return [
            (column, self.names.index(_SUMMARISERS[source]), 0 if self.numeric else code)
            for column, (kind, source, code) in enumerate(self.layout.table)
            if kind == SUMMARY
        ]

    def by_expert(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut an array with an entry for each forecast into a view for each expert."""
        return np.split(values, np.cumsum([len(expert.names) for expert in self.experts]))[:-1]

    def changed(self, **fields: Any) -> "Design":
        """Return the design with other fields, and with the experts that then suit it."""
        design = dataclasses.replace(self, **fields)
        experts = [expert for expert in design.experts if expert.suits(design.shape)]
        words = NumberWords() if design.numeric else Words()
        if design.layout.n_texts and words not in experts:  # Before the trees, which it informs.
            experts.insert(sum(expert.reads == "inputs" for expert in experts), words)
        return dataclasses.replace(design, experts=tuple(experts))

    def remixed(self, mixing: Mixing, old: "Design", share: float = 0.0) -> Mixing:
        """Carry a pool over from a design with other experts. If one has left, it starts afresh."""
        fresh = allocate(self.declared.mixing)
        if not set(old.names) <= set(self.names):
            return Mixing(fresh.pool, mixing.detector._replace(tests=fresh.detector.tests))
        forecasts = indices_of(self.names, {name: i for i, name in enumerate(old.names)})
        detector = mixing.detector._replace(tests=take(mixing.detector.tests, forecasts))
        if self.numeric:
            return Mixing(number_pool.widened(mixing.pool, forecasts), detector)
        places = {forecast: index for index, forecast in enumerate(old.members.fallbacks)}
        fallbacks = indices_of(forecasts[self.members.fallbacks].tolist(), places)
        return Mixing(pool.widened(mixing.pool, fresh.pool, forecasts, fallbacks, share), detector)

    @functools.cached_property
    def declared(self) -> State:
        """The declaration of a learner that has seen nothing."""
        shape, detector = self.shape, changes.declare(*self.forecast_shape)
        return State(
            stream=blank_record(
                STREAM_STATS,
                n_slots=BLANK_SLOT + 1,
                dimension=1,
                error_rate=0.5,
                unit_weight=1,
                tilts=self.members.base >= 0,
                numeric=self.numeric,
            ),
            class_shares=blank(self.n_outputs),
            class_weights=blank(self.n_outputs, fill=1.0),
            slot_of=blank(self.n_inputs * self.sparse, dtype=np.int64),
            scaler=scaler.declare(shape.width - 1),
            suspects=sentinels.declare(self.layout.n_numbers * (self.pooled and not self.sparse)),
            encoder=encoder.declare(self.layout, self.n_outputs),
            mixing=Mixing(self.pool.declare(self.members), detector) if self.pooled else (),
            experts=tuple(expert.declare_state(shape) for expert in self.experts),
        )

    @property
    def can_be_sparse(self) -> bool:
        """Whether the experts can work in the sparse layout."""
        shape = dataclasses.replace(self, sparse=True).shape
        return all(expert.suits(shape) for expert in self.experts)

    def check_size(self) -> None:
        """Refuse a design whose state, scratch space and coefficients would take too much."""
        scratch = tuple(expert.declare_scratch(self.shape) for expert in self.experts)
        size = n_bytes((self.declared, scratch)) + 8 * self.shape.n_heads * self.n_inputs
        if size > MAX_BYTES:
            advice = "Use fewer columns (a smaller n_features, if they are hashed) or fewer classes"
            if not self.can_be_sparse:
                advice = "Use covariance='auto' or 'diag', or fewer columns"
            raise ValueError(
                f"A model of {self.n_inputs:,} features and {self.n_outputs:,} classes would take "
                f"{size / 2**30:,.1f} GiB, and the limit is {MAX_BYTES // 2**30} GiB. {advice}."
            )
