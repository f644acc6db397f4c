"""A learner: some experts and their pool, with the arrays of all of them."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Self

import numpy as np

from skdrift._engine import changes, encoder, number_pool, sentinels
from skdrift._engine.design import Design, State
from skdrift._engine.encoder import BLANK_SLOT
from skdrift._engine.loops import FORECASTS, NO_FORECASTS, SERVED
from skdrift._engine.runner import Runner
from skdrift._experts import scaler
from skdrift._experts.base import KINDS, Change, Expert, Shape
from skdrift._experts.long_trees import NAMES as LONG_NAMES
from skdrift._experts.long_trees import LongTrees
from skdrift._experts.stream import OF_NUMBERS, tilt
from skdrift._jit.arrays import (
    Floats,
    Integers,
    Record,
    allocate,
    from_fields,
    n_bytes,
    resize,
    take,
    to_fields,
)
from skdrift._schema.rows import MAX_NARROW, SENTINEL, Layout, Moves, Rows

_ROWS_A_THREAD = 512


class Learner:
    """Learns rows in order. Input is taken on trust: checking it is the model's job.

    Classes are coded 0, 1, ... in the order in which they appear, and there is room for at least
    two. A change of design replaces every attribute at once, so an interrupt cannot split it.
    """

    design: Design
    state: State
    stream: Record
    _n_rows: Integers  # Views of two of its fields, which are thirty times as quick to read.
    _n_slots: Integers

    def __init__(self, design: Design, state: State) -> None:
        self._install(design, state)

    @classmethod
    def new(cls, design: Design, *, standardize: bool, fit_intercept: bool) -> Self:
        """Return a learner that has seen nothing."""
        state = allocate(design.declared)
        stream = state.stream[0]
        stream.standardize, stream.fit_intercept = standardize, fit_intercept
        stream.sparse = design.sparse
        learner = cls(design, state)
        learner.configure(design.experts)
        return learner

    @property
    def n_rows(self) -> int:
        """How many rows have been learnt."""
        return self._n_rows.item()

    @property
    def n_slots(self) -> int:
        """In the sparse layout, how many weights of a head are in use."""
        return self._n_slots.item()

    def count_copies(self, n_rows: int) -> None:
        """Count rows that are passed over, being copies of others."""
        if n_rows:
            self.stream.n_copies += n_rows

    def copy(self) -> Self:
        return type(self)(self.design, allocate(self.state))

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that undoes any change of design from now on."""
        return functools.partial(setattr, self, "__dict__", self.__dict__)

    def configure(self, experts: Sequence[Expert]) -> None:
        """Go on with experts of the same kinds and other options."""
        self._install(dataclasses.replace(self.design, experts=tuple(experts)), self.state)
        for expert, state in zip(experts, self.state.experts, strict=True):
            expert.configure(state, self.design.shape)

    @functools.cached_property
    def runner(self) -> Runner:
        """The loops, bound to the present arrays."""
        return self._new_runner()

    def _new_runner(self) -> Runner:
        return Runner(self.design, self.state, self._make_room, self._add_sentinels)

    def predict(self, rows: Rows, given: Floats, out: Floats, output: int, n_threads: int) -> None:
        """Run the predict loop, on several threads if there are many rows."""
        n_threads = 1 if self.design.sparse else min(n_threads, len(out) // _ROWS_A_THREAD)
        if n_threads <= 1:
            self.runner.predict(rows, given, out, output)
            return
        cuts = np.linspace(0, len(out), n_threads + 1).astype(int)
        with ThreadPoolExecutor(n_threads) as pool:  # Each needs scratch space of its own.
            parts = ((rows.take(a, b), given[a:b], out[a:b], output) for a, b in pairwise(cuts))
            jobs = [pool.submit(self._new_runner().predict, *part) for part in parts]
        for job in jobs:
            job.result()

    def served(self, rows: Rows, given: Floats = NO_FORECASTS) -> Floats:
        """Return the pool's forecast of each row."""
        out = np.empty((len(rows.dense), self.design.n_outputs))
        self.runner.predict(rows, given, out, SERVED)
        return out

    def forecasts(self, rows: Rows) -> Floats:
        """Return the experts' ``forecasts[row, forecast, class]``."""
        forecasts = np.empty((len(rows.dense), *self.design.forecast_shape))
        self.runner.predict(rows, NO_FORECASTS, forecasts.reshape(len(forecasts), -1), FORECASTS)
        return forecasts

    def grow_classes(self, n_classes: int) -> None:
        """Make room for `n_classes` classes, keeping what is known of the earlier ones."""
        while self.design.n_outputs < n_classes:
            self._change(self.design.changed(n_outputs=self.design.n_outputs + 1), self.state)

    def rearrange(self, layout: Layout, moves: Moves) -> None:
        """Take another layout."""
        found, n_inputs, sources = self.design.sentinels, self.design.n_inputs, moves.inputs
        if found and sources is not None:
            kept = [j for j, (number, _) in enumerate(found) if number in sources]
            places = n_inputs - len(found) + np.array(kept, np.int64)
            found = [(sources.tolist().index(found[j][0]), found[j][1]) for j in kept]
            sources = np.append(sources, places)
        derived = [*layout.derived, *((SENTINEL, *each) for each in found)]
        self._rearrange(layout._replace(derived=derived), sources, columns=moves.table)

    def _rearrange(
        self,
        layout: Layout,
        sources: Integers | None,
        fresh: Any = (),
        columns: Integers | None = None,
    ) -> None:
        """Rearrange all the inputs. The statistics of those that are `fresh` start from nothing."""
        counts = encoder.spread_out(self.state.encoder, self.design.layout, layout)
        state = self.state._replace(encoder=counts)
        if sources is not None and self.design.sparse:
            state, sources = state._replace(slot_of=take(state.slot_of, sources)), None
        elif sources is not None:
            state = state._replace(scaler=scaler.rearranged(state.scaler, self.stream, sources))
            state.scaler.size[list(fresh)] = 0.0
            if self.design.numeric:  # Counting a new column's past as zeros would bias its slope.
                state.scaler.size[np.flatnonzero(sources[: layout.n_numbers] < 0)] = 0.0
            if self.design.pooled:
                suspects = np.concatenate([state.suspects, sentinels.declare(1)])
                state = state._replace(suspects=suspects[sources[: layout.n_numbers]])
            sources = np.append(0, np.where(sources < 0, -1, sources + 1))
        self._change(self.design.changed(layout=layout), state, sources=sources, columns=columns)

    def start_afresh(self, inputs: list[int]) -> None:
        """Have new inputs standardised by their own values, and not as if they had been zero."""
        if not self.design.sparse:
            self.state.scaler.size[inputs] = 0.0

    def turn_sparse(self, typical_length: int) -> None:
        """Change to the sparse layout, for rows of about `typical_length` non-zeros.

        The inputs are standardised in another way from then on, so the weights are re-expressed
        to give the same predictions.
        """
        if found := self.design.sentinels:  # The sparse layout has no inputs for them.
            layout = self.design.layout
            kept = np.arange(self.design.n_inputs - len(found))
            self._rearrange(layout._replace(derived=layout.derived[: -len(found)]), kept)
        old, n_inputs, stream = self.state, self.design.n_inputs, allocate(self.state.stream)
        stream[0].sparse, stream[0].dimension = True, typical_length + 1
        stream[0].n_slots = BLANK_SLOT + 1 + n_inputs
        statistics = scaler.of_non_zeros(old.scaler, self.n_rows)
        old_centre, old_scale = scaler.affine_map(old.scaler, self.stream)
        centre, scale = scaler.affine_map(statistics, stream[0])
        state = old._replace(
            stream=stream,
            slot_of=BLANK_SLOT + 1 + np.arange(n_inputs),
            scaler=scaler.Scaler(*(np.append(0.0, statistic) for statistic in statistics)),
        )
        self._change(
            self.design.changed(sparse=True, n_slots=int(stream[0].n_slots)),
            state,
            gain=scale / old_scale,
            shift=(centre - old_centre) / old_scale,
            dimensions=(self.stream.dimension, stream[0].dimension),
        )

    def n_bytes_used(self) -> int:
        """Return the size of the state, less its spare room."""
        return n_bytes(self._without_room().declared)

    def level_counts(self, category: int) -> Floats:
        """Return how many recent rows each code of a category has had."""
        return encoder.faded_counts(self.state.encoder, self._levels(category), self.n_rows)

    def level_effects(self, category: int) -> tuple[Floats, Floats]:
        """Return each code's log-odds of each class, or its mean target; and their precisions."""
        counts = self.state.encoder.counts[self._levels(category)]
        totals = counts.sum(axis=1, keepdims=True)
        if self.design.numeric:
            return counts[:, 1:] / (totals + 1e-9), totals / 2 + 1e-9
        hits, misses = counts + 0.5, totals - counts + 0.5
        return np.log(hits / misses), 1 / (1 / hits + 1 / misses)  # Woolf's.

    def forget_levels(self, category: int, codes: Integers) -> None:
        """Clear some codes of a category, for other levels to use."""
        self.state.encoder.counts[self._levels(category)][codes] = 0.0
        self.state.encoder.stamps[self._levels(category)][codes] = 0

    @property
    def n_changes(self) -> int:
        """How many abrupt changes have been listed."""
        return int(self.state.mixing.detector.summary[0].n_changes)

    def reset_external_weights(self) -> None:
        """Have the external forecasts, which may not adapt to a change, earn their weight again."""
        if not self.design.numeric:  # A stale forecast of a number soon errs enough to lose it.
            pool, stop = self.state.mixing.pool, len(self.design.names)
            pool.offsets[stop - len(self.design.external) : stop] = pool.reduction[:] = 0.0

    def take_long_trees(self, expert: LongTrees, own: Any) -> None:
        """Take trees that have just been fitted, in place of any earlier ones."""
        old, state = self.design, self.state
        pairs = zip(old.experts, state.experts, strict=True)
        *first, last = (pair for pair in pairs if not isinstance(pair[0], LongTrees))
        experts, states = zip(*first, (expert, own), last, strict=True)
        design = dataclasses.replace(old, experts=experts)
        if design.names != old.names:
            # Their first weight grows with the share of rows that have left the online window.
            beyond = max(1 - len(last[1].window.targets) / self.n_rows, 0.0)
            state = state._replace(mixing=design.remixed(state.mixing, old, 0.1 + 0.4 * beyond))
        self._install(design, state._replace(experts=states))

    def long_status(self) -> Record | None:
        """Return the status of the long trees, if there are any."""
        has_them = LONG_NAMES[0] in self.design.names
        return self.state.experts[-2].status[0] if has_them else None

    def long_weight(self) -> float:
        """Return the weight of all their forecasts."""
        return float(self.shares()[np.isin(self.design.names, LONG_NAMES)].sum())

    def shares(self) -> Floats:
        """Return the weight of each forecast in what is served."""
        if not self.design.pooled:
            return np.ones(1)
        shares = self.design.pool.shares(self.state.mixing.pool, self.design.members)
        if (status := self.long_status()) is not None and status.is_behind:
            is_long = np.isin(self.design.names, LONG_NAMES)
            shares[self.design.stand_in] += shares[is_long].sum()
            shares[is_long] = 0.0
        return shares

    def linear_model(self) -> tuple[Floats, Floats]:
        """Return each head's coefficients and intercept, in the units of the inputs."""
        weights: Any = sum(each[0].linear_weights(*each[1:]) for each in self._each_expert())
        centre, scale = scaler.affine_map(self.state.scaler, self.stream)
        intercepts = weights[:, 0] - (weights[:, 1:] * (centre / scale)).sum(axis=1)
        classes = self.stream, self.state.class_shares, self.state.class_weights
        tilts = np.log([tilt(*classes, code) for code in range(self.design.n_outputs)])
        intercepts += np.diff(tilts) if len(weights) == 1 else tilts - tilts.mean()
        if self.design.numeric:
            intercepts += number_pool.lag(self.state.mixing.pool, self.stream)
        return self._by_input(weights[:, 1:] / scale), intercepts

    def centres(self) -> Floats:
        """Return the mean of each input that is centred, and 0 for the others."""
        is_centred = scaler.affine_map(self.state.scaler, self.stream)[0] != 0
        return self._by_input(self.state.scaler.mean * is_centred)

    def presence(self) -> Floats:
        """Return in how many rows each input was not zero."""
        return self._by_input(self.state.scaler.present)

    def importances(self) -> dict[str, tuple[Floats, float]]:
        """Return, by what an expert reads, how much each feature matters and the expert's weight.

        Where the trees split on another expert's forecast, that share of their weight goes to it.
        """
        found, weights = {}, self.shares()
        if self.long_status() is not None:  # They read the same table as the online trees.
            self.design.by_expert(weights)[-1][0] += self.long_weight()
        if self.design.numeric:  # Words only correct the first forecast.
            of_words = [e.reads == "texts" for e in self.design.experts for _ in e.names]
            weights[0] += weights[np.flatnonzero(of_words)].sum()
        for expert, state, shape, stream, shares in self._each_expert(weights):
            values = expert.importances(state, shape, stream, shares)
            if values is not None:
                found[expert] = self._by_input(values) if expert.reads == "inputs" else values
        by_expert = dict(zip(self.design.experts, self.design.by_expert(weights), strict=True))
        trees = self.design.experts[-1]
        if self.design.summaries and found[trees].any():
            passed = found[trees] * (max(by_expert[trees].sum(), 0.0) / found[trees].sum())
            for column, forecast, _ in self.design.summaries:
                weights[forecast] += passed[column]
                by_expert[trees][0] -= passed[column]
        return {e.reads: (values, max(by_expert[e].sum(), 1e-3)) for e, values in found.items()}

    def report(self) -> dict[str, Any]:
        """Return what has been found out about the stream, by name."""
        found: dict[str, Any] = {}
        if not self.design.numeric:
            found["error_rate"] = float(self.stream.error_rate)
        for expert, state, shape, stream, _ in self._each_expert():
            found |= expert.report(state, shape, stream)
        if self.design.pooled:
            found["change_points"] = changes.change_points(self.state.mixing.detector)
            found["expert_weights"] = dict(
                zip(self.design.names, self.shares().tolist(), strict=True)
            )
        return found

    def export(self) -> dict[str, Any]:
        """Return the whole learner as plain values and arrays, each under its name."""
        design = self._without_room()
        state = resize(self.state, declared := design.declared)
        seen = np.flatnonzero(state.slot_of)
        experts = [
            {"kind": expert.kind, "options": dict(vars(expert)), "state": to_fields(own, fresh)}
            for expert, own, fresh in zip(
                design.experts, state.experts, declared.experts, strict=True
            )
        ]
        fields = to_fields(state._replace(slot_of=state.slot_of[seen]), declared)
        for name in () if design.numeric else OF_NUMBERS:
            del fields["stream"][name]
        return {
            **fields,
            "class_shares": state.class_shares.copy(),
            "seen": seen,
            "experts": experts,
            "pooled": design.pooled,
            "external": design.external,
            "layout": design.layout._asdict(),
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        """Undo `export`."""
        design = Design(
            experts=tuple(KINDS[e["kind"]](**e["options"]) for e in saved["experts"]),
            pooled=saved["pooled"],
            external=saved["external"],
            layout=Layout(**saved["layout"]),
            numeric=bool(saved["stream"].get("numeric", [False])[0]),
            n_outputs=len(saved["class_shares"]),
            sparse=bool(saved["stream"]["sparse"][0]),
            n_slots=int(saved["stream"]["n_slots"][0]),
        )
        declared = design.declared
        state = from_fields(saved | {"slot_of": {}}, declared._replace(experts=()))
        state.slot_of[saved["seen"]] = saved.get("slot_of", 0)
        states = (e["state"] for e in saved["experts"])
        experts = tuple(map(from_fields, states, declared.experts))
        return cls(design, state._replace(experts=experts))

    def _install(self, design: Design, state: State) -> None:
        # The loops check no types or bounds, so the state is made to be just as declared.
        state = resize(state, design.declared)
        counters = {"_n_rows": state.stream["n_rows"], "_n_slots": state.stream["n_slots"]}
        self.__dict__ = {"design": design, "state": state, "stream": state.stream[0], **counters}

    def _change(self, design: Design, state: State, sources: Any = None, **rest: Any) -> None:
        change = Change(self.design.shape, design.shape, sources, **rest)
        old = dict(zip(self.design.experts, state.experts, strict=True))
        experts = tuple(
            expert.grow(old[expert], change) if expert in old else allocate(declared)
            for expert, declared in zip(design.experts, design.declared.experts, strict=True)
        )
        if design.names != self.design.names:
            state = state._replace(mixing=design.remixed(state.mixing, self.design))
        self._install(design, state._replace(experts=experts))

    def _make_room(self, n_values: int) -> Runner:
        """Make room for a sparse row of this many values, and return the loops that have it."""
        design = self.design
        n_values += len(design.layout.derived)
        needed = self.n_slots + n_values
        n_slots = design.n_slots if needed <= design.n_slots else needed + needed // 2 + 256
        row_length = design.row_length if n_values < design.row_length else 2 * n_values
        self._change(design.changed(n_slots=n_slots, row_length=row_length), self.state)
        return self.runner

    def _add_sentinels(self) -> Runner:
        """Give an input to each sentinel that has just been found, and return the new loops.

        What was learnt of its column is forgotten, since the sentinel has distorted it.
        """
        layout, n_inputs = self.design.layout, self.design.n_inputs
        found = sentinels.found(self.state.suspects, self.design.sentinels)
        if found := found[: max(MAX_NARROW - n_inputs, 0)]:
            sources = np.append(np.arange(n_inputs), [-1] * len(found))
            sources[[number for number, _ in found]] = -1
            derived = [*layout.derived, *((SENTINEL, *each) for each in found)]
            self._rearrange(layout._replace(derived=derived), sources, np.flatnonzero(sources < 0))
        return self.runner

    def _without_room(self) -> Design:
        return dataclasses.replace(self.design, n_slots=self.n_slots)

    def _levels(self, category: int) -> slice:
        start = sum(self.design.layout.n_levels[:category])
        return slice(start, start + self.design.layout.n_levels[category])

    def _each_expert(self, shares: Any = None) -> list[tuple[Expert, Any, Shape, Record, Floats]]:
        shares = self.design.by_expert(self.shares() if shares is None else shares)
        parts = self.design.experts, self.state.experts, shares
        return [
            (e, own, self.design.shape, self.stream, s) for e, own, s in zip(*parts, strict=True)
        ]

    def _by_input(self, by_slot: Floats) -> Floats:
        """Spread values that go with the weights, less the intercept, over the inputs."""
        if not self.design.sparse:
            return by_slot
        return by_slot.take(np.maximum(self.state.slot_of, BLANK_SLOT) - 1, axis=-1)
