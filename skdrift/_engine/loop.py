"""The one loop over rows: encode, standardise, predict, pool, learn."""

from typing import NamedTuple

import numpy as np

from skdrift._engine import scaler
from skdrift._engine.encoder import Encoder, Plan, count_levels, encode
from skdrift._engine.stream import STREAM_STATS, relative_weight
from skdrift._experts.base import Row
from skdrift._jit.arrays import Floats, Integers, Records, record_type
from skdrift._jit.compiling import Method, step
from skdrift._jit.routines import call

# What the loop writes for each row:
PROBABILITIES = 0
SCORES = 1  # Those of an expert that has no pool.
FORECASTS = 2  # The experts' probabilities, flat.
# Or: nothing, and the one row is the last that was predicted, so its forecasts are still at hand.
REPEAT = 3

BLANK_SLOT = 1  # In the sparse layout, stands for every input that has not been learnt.

EXPERT = record_type(start=np.int64, stop=np.int64, learns_from_forecast=np.bool_)

# Examples of the arguments of the routines, after their state and their scratch space.
_ROW = Row(np.zeros(1, STREAM_STATS)[0], np.zeros(1), np.zeros(1, np.int64), np.zeros(1), False)
PREDICT_EXAMPLES = _ROW, np.zeros((1, 1))
LEARN_EXAMPLES = *PREDICT_EXAMPLES, 0, 0.0


class Arrays(NamedTuple):
    """All that the loop works on."""

    stream: Records
    class_shares: Floats
    slot_of: Integers  # In the sparse layout, the place of each input's weights, or 0.
    scaler: scaler.Scaler
    encoder: Encoder
    plan: Plan
    experts: Records  # Each one's rows of `proba`.
    # The routines of each expert, and then those of the pool and the detector, if there are any.
    predicts: Records
    learns: Records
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


@step
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


def _run(
    arrays: Arrays,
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
    layout is sparse. A row is learnt if its weight is positive, and if `out` has rows it gets the
    prediction made before that. ``given[row]`` holds the last few forecasts, those made outside
    the loop; or else all of them, as they were earlier, for the pool to learn from.
    """
    stream, plan, proba, experts = arrays.stream[0], arrays.plan, arrays.proba, arrays.experts
    n_numbers = (len(arrays.slot_of) if stream.sparse else len(arrays.x)) - len(plan.derived)
    n_rows, writes, flat = max(len(weights), len(out)), len(out) > 0, proba.reshape(-1)
    pooled, late = len(arrays.predicts) > len(experts), given.shape[1] == len(proba)
    encodes = len(plan.derived) + len(plan.table) > 0
    for i in range(n_rows):
        learns = len(weights) > 0 and weights[i] > 0.0
        if not (learns or writes):
            continue
        start = starts[i] if stream.sparse else i * n_numbers
        stop = starts[i + 1] if stream.sparse else start + n_numbers
        x, row_levels = values[start:stop], levels[i if levels.shape[1] else 0]
        for part in range(2 if encodes else 0):
            features, encoded = (
                (plan.table, arrays.table) if part else (plan.derived, arrays.derived)
            )
            encode(arrays.encoder, plan.offsets, features, x, row_levels, stream.n_rows, encoded)
        if stream.sparse:
            length = _read_sparse(arrays, x, indices[start:stop], n_numbers, learns)
            if length < 0:
                return i
            x = arrays.x[:length]
        elif len(plan.derived):
            for j in range(len(arrays.x)):
                arrays.x[j] = x[j] if j < n_numbers else arrays.derived[j - n_numbers]
            x = arrays.x
        row = Row(stream, arrays.z[: len(x) + 1], arrays.slots, arrays.table, mode == SCORES, late)

        if mode != REPEAT:
            scaler.standardize(arrays.scaler, stream, x, row.slots, row.z)
            if len(given):
                _copy(given[i].reshape(-1), flat[len(flat) - given[i].size :])
            wanted = writes or (pooled and not late)
            for e in range(len(experts)):
                if wanted or experts[e].learns_from_forecast:
                    call(arrays.predicts[e], (row, proba[experts[e].start : experts[e].stop]))
            if pooled and wanted and mode != FORECASTS:
                call(arrays.predicts[-1], (row, proba))
            if writes:
                _copy(flat if mode == FORECASTS else arrays.served, out[i])
        if not learns:
            continue

        code, judged = codes[i], given[i] if late else proba
        weight = relative_weight(stream, arrays.class_shares, code, weights[i])
        scaler.absorb(arrays.scaler, stream, x, row.slots, row.z)
        if late:
            call(arrays.predicts[-1], (row, judged))
            # The detector gets the fresh forecasts that learning needs anyway, and else the late.
            for e in range(len(experts)):
                if not experts[e].learns_from_forecast:
                    for forecast in range(experts[e].start, experts[e].stop):
                        _copy(judged[forecast], proba[forecast])
        for e in range(len(arrays.learns)):
            own = judged if e == len(experts) else proba
            own = proba[experts[e].start : experts[e].stop] if e < len(experts) else own
            call(arrays.learns[e], (row, own, code, weight))
        stream.n_rows += 1
        if len(row_levels):
            count_levels(arrays.encoder, plan.offsets, row_levels, stream.n_rows, code, weight)
    return n_rows


LOOP = Method(_run)
