"""The one loop over rows: encode, standardise, predict, pool, learn."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from skdrift._core import changes, pool, scaler
from skdrift._core.arrays import Floats, Integers, Records
from skdrift._core.encoder import Encoder, Plan, count_levels, encode
from skdrift._core.experts.base import Expert, Row
from skdrift._core.jit import Method, glue, step
from skdrift._core.stream import relative_weight

# What the loop writes for each row:
PROBABILITIES = 0
SCORES = 1  # Those of an expert that has no pool.
FORECASTS = 2  # The experts' probabilities, flat.
# Or: nothing, and the one row is the last that was predicted, so its forecasts are still at hand.
REPEAT = 3

BLANK_SLOT = 1  # In the sparse layout, stands for every input that has not been learnt.


class Arrays(NamedTuple):
    """All that the loop works on."""

    stream: Records
    class_shares: Floats
    slot_of: Integers  # In the sparse layout, the place of each input's weights, or 0.
    scaler: scaler.Scaler
    encoder: Encoder
    plan: Plan
    experts: Any  # Nested pairs: (state, scratch, its rows of `proba`), and then the others.
    mixing: Any  # (pool, its scratch, detector), if there is a pool.
    proba: Floats  # (forecasts, classes)
    served: Floats  # The pool's forecast, or that of the one expert.
    x: Floats
    z: Floats
    slots: Integers
    derived: Floats
    table: Floats


@step
def _read_sparse(
    arrays: Arrays, values: Floats, indices: Integers, n_numbers: int, learns: bool
) -> int:
    """Gather a row's non-zeros and their slots; return their count, or −1 if room is lacking."""
    stream, n_values, length = arrays.stream[0], len(values) + len(arrays.derived), 0
    lacks_slots = learns and stream.n_slots + n_values > len(arrays.scaler.mean) + 1
    if lacks_slots or n_values > len(arrays.x):
        return -1
    for k in range(n_values):
        given = k < len(values)
        value = values[k] if given else arrays.derived[k - len(values)]
        if value:
            index = indices[k] if given else n_numbers + k - len(values)
            if learns and not arrays.slot_of[index]:
                arrays.slot_of[index] = stream.n_slots
                stream.n_slots += 1
            arrays.x[length] = value
            length += 1
            arrays.slots[length] = max(arrays.slot_of[index], BLANK_SLOT)
    return length


def _nothing(experts: tuple[()], row: Row, first: Any, second: Any) -> None:
    """End a chain of experts."""


def _chain(steps: Sequence[tuple[Any, Any, bool]]) -> tuple[Any, Any]:
    """Return steps that run those of each expert in turn."""
    if not steps:
        return step(_nothing), _nothing
    predict, learn, learns_from_forecast = steps[0]
    predict_others, learn_others = _chain(steps[1:])

    @glue
    def predict_each(experts: Any, row: Row, wanted: bool, learns: bool) -> None:
        state, scratch, proba = experts[0]
        if wanted or (learns and learns_from_forecast):
            predict(state, scratch, row, proba)
        predict_others(experts[1], row, wanted, learns)

    @glue
    def learn_each(experts: Any, row: Row, code: int, weight: float) -> None:
        state, scratch, proba = experts[0]
        learn(state, scratch, row, proba, code, weight)
        learn_others(experts[1], row, code, weight)

    return predict_each, learn_each


@glue
def _mix(mixing: Any, proba: Floats) -> None:
    pool.predict(mixing[0], mixing[1], proba)


@glue
def _judge(mixing: Any, row: Row, proba: Floats, code: int, weight: float) -> None:
    pool.learn(mixing[0], mixing[1], row.stream, proba, code, weight)
    changes.learn(mixing[2], row.stream, proba, mixing[1].logs[code], code, weight)


@step
def _mix_nothing(mixing: Any, proba: Floats) -> None:
    pass


@step
def _judge_nothing(mixing: Any, row: Row, proba: Floats, code: int, weight: float) -> None:
    pass


@step
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


def loop_for(experts: Sequence[Expert], pooled: bool) -> Method:
    """Return the loop of these experts. Those that have the same steps share it."""
    steps = tuple((*expert.steps(), expert.learns_from_forecast) for expert in experts)
    names = [expert.cache_name for expert in experts]
    variant = "_".join([*filter(None, names), *["pool"] * pooled]) if all(names) else None
    return _compile_loop(steps, pooled, variant)


@functools.cache
def _compile_loop(
    steps: tuple[tuple[Any, Any, bool], ...], pooled: bool, variant: str | None
) -> Method:
    predict, learn = _chain(steps)
    mix, judge = (_mix, _judge) if pooled else (_mix_nothing, _judge_nothing)

    def run(
        pointer: Any,
        values: Floats,
        starts: Integers,
        indices: Integers,
        levels: Integers,
        codes: Integers,
        weights: Floats,
        given: Floats,
        out: Floats,
        mode: int,
    ) -> int:
        """Go through a block of rows, and return how many were done before room ran out.

        The rows' numbers are `values`, flat, with `starts` and `indices` as in a CSR matrix if the
        layout is sparse. A row is learnt if its weight is positive, and if `out` has rows it gets
        the prediction made before that. ``given[row]`` holds the last few forecasts, those made
        outside the loop; or else all of them, as they were earlier, for the pool to learn from.
        """
        arrays = pointer[0]
        stream, plan, proba = arrays.stream[0], arrays.plan, arrays.proba
        n_numbers = (len(arrays.slot_of) if stream.sparse else len(arrays.x)) - len(plan.derived)
        n_given, n_rows = given.shape[1], max(len(weights), len(out))
        late, writes = n_given == len(proba), len(out) > 0
        for i in range(n_rows):
            learns = len(weights) > 0 and weights[i] > 0.0
            if not (learns or writes):
                continue
            start = starts[i] if stream.sparse else i * n_numbers
            stop = starts[i + 1] if stream.sparse else start + n_numbers
            x = numbers = values[start:stop]
            row_levels = levels[i if levels.shape[1] else 0]
            for part in range(2 if len(plan.derived) or len(plan.table) else 0):
                features, to = (
                    (plan.table, arrays.table) if part else (plan.derived, arrays.derived)
                )
                encode(arrays.encoder, plan.offsets, features, x, row_levels, stream.n_rows, to)
            if stream.sparse:
                length = _read_sparse(arrays, numbers, indices[start:stop], n_numbers, learns)
                if length < 0:
                    return i
                x = arrays.x[:length]
            elif len(plan.derived):
                x = arrays.x
                _copy(numbers, x)
                _copy(arrays.derived, x[n_numbers:])
            row = Row(stream, arrays.z[: len(x) + 1], arrays.slots, arrays.table, mode == SCORES)

            if mode != REPEAT:
                scaler.standardize(arrays.scaler, stream, x, row.slots, row.z)
                for e in range(n_given):
                    _copy(given[i, e], proba[len(proba) - n_given + e])
                predict(arrays.experts, row, writes or (pooled and not late), learns)
            judged = given[i] if late else proba
            # The pool is asked for the row's output, and again if it is to learn from older ones.
            for turn in range(2):
                if (learns and (late or not writes) and mode != REPEAT) if turn else writes:
                    mix(arrays.mixing, judged if turn else proba)
                    if not turn:
                        _copy(proba.reshape(-1) if mode == FORECASTS else arrays.served, out[i])
            if learns:
                weight = relative_weight(stream, arrays.class_shares, codes[i], weights[i])
                scaler.absorb(arrays.scaler, stream, x, row.slots, row.z)
                judge(arrays.mixing, row, judged, codes[i], weight)
                learn(arrays.experts, row, codes[i], weight)
                stream.n_rows += 1
                if len(row_levels):
                    count_levels(
                        arrays.encoder, plan.offsets, row_levels, stream.n_rows, codes[i], weight
                    )
        return n_rows

    return Method(run, variant or "", cache=variant is not None)
