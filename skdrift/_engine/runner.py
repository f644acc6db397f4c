"""Handing rows to the compiled loops: in their one set of types, and in chunks that end soon."""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from math import isfinite
from typing import Any

import numpy as np

from skdrift._engine import changes, encoder, loops, scale
from skdrift._engine.design import Design, State
from skdrift._engine.encoder import Inputs
from skdrift._engine.loops import LEARN, NO_FORECASTS, PREDICT, SERVED, Arrays, Outcomes
from skdrift._jit.arrays import Floats, allocate, blank, n_bytes
from skdrift._jit.routines import Routines
from skdrift._schema.rows import Rows

NO_OUT = np.empty((0, 0))

# A kernel cannot be interrupted, so it is given about this many values, or bytes of state to pass
# over, at a time.
_CHUNK_VALUES = 2**20
_CHUNK_BYTES = 2**30

_NOT_NUMBERS = struct.error, OverflowError, TypeError, ValueError


class Runner:
    """The loops, bound to a learner's arrays."""

    def __init__(
        self,
        design: Design,
        state: State,
        make_room: Callable[[int], "Runner"],
        add_sentinels: Callable[[], "Runner"],
    ) -> None:
        self._design, self._make_room, self._add_sentinels = design, make_room, add_sentinels
        bytes_a_value = 1 + n_bytes(state.experts) // design.shape.width
        self._chunk_values = min(_CHUNK_VALUES, _CHUNK_BYTES // bytes_a_value)

        # For one dense row, the arrays are made once and filled in place.
        n_values = design.layout.n_numbers * (not design.sparse)
        n_categories = len(design.layout.n_levels)
        packed, out = np.zeros(n_values + n_categories), np.zeros((1, design.n_outputs))
        row = Rows(packed[None, :n_values], packed[None, n_values:].view(np.int64))
        outcome = Outcomes(np.zeros(1), np.zeros(1))
        self._pack = partial(struct.Struct(f"{n_values}d{n_categories}q").pack_into, packed.data, 0)
        self._label: Any = outcome.labels.data
        self._weight: Any = outcome.weights.data
        self._read: Any = out[0].data.tolist
        self._predicted: Sequence[Any] | None = None

        arrays, routines = _assemble(design, state)
        self._predicts, bound = PREDICT.bind(arrays, row, NO_FORECASTS, out, SERVED)
        self._learns, also_bound = LEARN.bind(arrays, row, outcome, out, False)
        self.last_forecasts = arrays.forecasts  # The experts', of the latest row.
        self._found_sentinels: Any = arrays.found_sentinels.data
        self._keep_alive = bound, also_bound, routines
        self._predict_one = self._predicts, row, NO_FORECASTS, out, SERVED
        self._learn_one = [(self._learns, row, outcome, NO_OUT, known) for known in (False, True)]

    def predict(self, rows: Rows, external: Floats, out: Floats, output: int) -> None:
        """Run the predict loop."""
        self._predicted = None
        if len(out) == 1 and PREDICT.call(self._predicts, rows, external, out, output):
            return
        runner, start, size = self, 0, self._chunk_size(rows)
        while start < len(out):
            stop = min(start + size, len(out))
            chunk = rows.take(start, stop), external[start:stop], out[start:stop]
            start += PREDICT.call(runner._predicts, *chunk, output)
            if start < stop:
                runner = self._make_room(rows.n_entries(start))

    def learn(self, rows: Rows, outcomes: Outcomes, out: Floats = NO_OUT) -> None:
        """Run the learn loop. The outcomes' arrays must be contiguous, of float64."""
        self._predicted, n_rows = None, len(rows.dense)
        if n_rows == 1 and LEARN.call(self._learns, rows, outcomes, out, False):
            if self._found_sentinels[0]:
                self._take_sentinels()
            return
        runner, start, size = self, 0, self._chunk_size(rows)
        while start < n_rows:
            stop = min(start + size, n_rows)
            own = outcomes if stop - start == n_rows else outcomes.take(start, stop)
            start += LEARN.call(runner._learns, rows.take(start, stop), own, out[start:stop], False)
            if runner._found_sentinels[0]:
                runner = runner._take_sentinels()
            elif start < stop:
                runner = self._make_room(rows.n_entries(start))

    def predict_one(self, values: Sequence[Any]) -> list[float] | None:
        """Return the forecast for a dense row's numbers and then codes, if all are finite."""
        self._predicted = None
        try:
            # The sum also refuses what would pass for a float and is none, such as numpy's dates.
            if not isfinite(sum(values, 0.0)):
                return None
            self._pack(*values)
        except _NOT_NUMBERS:
            return None
        PREDICT.call(*self._predict_one)
        self._predicted = values
        return self._read()

    def learn_one(self, values: Sequence[Any], label: float, weight: float) -> bool:
        """Learn such a row if all is finite, and return whether it was."""
        predicted, self._predicted = self._predicted, None
        self._label[0], self._weight[0] = label, weight
        try:
            repeats = values == predicted
            if not repeats:
                if not isfinite(sum(values, 0.0)):
                    return False
                self._pack(*values)
        except _NOT_NUMBERS:
            return False
        LEARN.call(*self._learn_one[repeats])
        if self._found_sentinels[0]:
            self._take_sentinels()
        return True

    def _take_sentinels(self) -> "Runner":
        self._found_sentinels[0] = 0
        return self._add_sentinels()

    def _chunk_size(self, rows: Rows) -> int:
        n_rows, n_dense = rows.dense.shape
        n_entries = n_dense + len(rows.values) // (n_rows or 1)
        length = n_entries if self._design.sparse else self._design.layout.n_numbers
        return max(self._chunk_values // (1 + length + len(rows.terms) // (n_rows or 1)), 1)


def bindings(design: Design, state: State, forecasts: Floats) -> tuple[list[list[Any]], Floats]:
    """Return the routines that predict, learn and admit, with their arrays; and what is served."""
    shared = {name: getattr(state, name) for name in ("class_shares", "class_weights", "scaler")}
    shared["forecasts"], served, shape = forecasts, forecasts[0], design.shape

    def scratch_for(declared: Any) -> Any:
        names = shared.keys() & getattr(declared, "_fields", ())
        scratch = allocate(declared)
        return scratch._replace(**{name: shared[name] for name in names}) if names else scratch

    predicts, learns, admits = [], [], []
    for expert, own in zip(design.experts, state.experts, strict=True):
        (predict, learn), scratch = expert.steps, scratch_for(expert.declare_scratch(shape))
        predicts.append((predict, own, scratch))
        learns.append((learn, own, scratch))
    if design.pooled:
        pool, detector = design.pool, changes.learn_number if design.numeric else changes.learn
        scratch = scratch_for(pool.declare_scratch(design.members))
        predicts.append((pool.predict, state.mixing.pool, scratch))
        learns += [(pool.learn, state.mixing.pool, scratch), (detector, state.mixing.detector, ())]
        admits += [(scale.admit, (), scratch)] * design.numeric
        served = scratch.served
    return [predicts, learns, admits], served


def _assemble(design: Design, state: State) -> tuple[Arrays, list[Routines]]:
    """Return the loops' arrays, and the routines that those point to."""
    shape, layout = design.shape, design.layout
    forecasts = allocate(blank(*design.forecast_shape))
    experts = np.zeros(len(design.experts), loops.EXPERT)
    experts["stop"] = np.cumsum([len(expert.names) for expert in design.experts])
    experts["start"][1:] = experts["stop"][:-1]
    experts["learns_from_forecast"] = [expert.learns_from_forecast for expert in design.experts]
    experts["reads_table"] = [expert.reads == "table" for expert in design.experts]
    bound, served = bindings(design, state, forecasts)
    routines = [Routines(each, *given) for each, given in zip(bound, loops.EXAMPLES, strict=True)]
    inputs = Inputs(
        encoder=state.encoder,
        current=encoder.Round(np.zeros(1, np.int64), np.zeros(state.encoder.counts.shape)),
        derived_features=np.array(list(layout.derived), encoder.FEATURE),
        table_features=np.array(list(layout.table), encoder.FEATURE),
        offsets=np.cumsum([0, *layout.n_levels], dtype=np.int64),
        slot_of=state.slot_of,
        x=np.zeros(shape.row_length - 1),
        slots=np.zeros(shape.row_length, np.int64),
        derived=np.zeros(len(layout.derived)),
        table=np.zeros(len(layout.table)),
    )
    arrays = Arrays(
        stream=state.stream,
        class_shares=state.class_shares,
        class_weights=state.class_weights,
        inputs=inputs,
        scaler=state.scaler,
        suspects=state.suspects,
        found_sentinels=np.zeros(1, np.int64),
        z=np.zeros(shape.row_length),
        experts=experts,
        summaries=np.array(design.summaries, loops.SUMMARY),
        predicts=routines[0].records,
        learns=routines[1].records,
        admits=routines[2].records,
        forecasts=forecasts,
        served=served,
    )
    return arrays, routines
