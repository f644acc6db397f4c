"""The two loops over rows: one predicts, and one learns.

Each returns how many rows it did, which is fewer than all if a sparse row needs more room.
Learning also stops after a row at which sentinels are found, and sets `found_sentinels`.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._engine import sentinels
from skdrift._engine.encoder import NO_ROOM, Inputs, count_levels, is_ready, read, terms_of
from skdrift._experts import scaler
from skdrift._experts.base import Row
from skdrift._experts.stream import STREAM_STATS, relative_weight
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Integers, Records, record_type
from skdrift._jit.compiling import Method, step
from skdrift._jit.routines import call
from skdrift._schema.rows import NO_FLOATS, NO_INTEGERS, Rows

# What the predict loop writes for each row:
SERVED = 0  # The pool's forecast, or that of the one expert.
SCORES = 1  # Those of an expert that has no pool.
FORECASTS = 2  # The experts' forecasts, flat.

NO_FORECASTS = np.empty((0, 0, 0))
PROMPT = -1

EXPERT = record_type(
    start=np.int64, stop=np.int64, learns_from_forecast=np.bool_, reads_table=np.bool_
)
SUMMARY = record_type(column=np.int64, forecast=np.int64, code=np.int64)

# Examples of the arguments of the routines, after their state and their scratch space.
_ROW = Row(np.zeros(1, STREAM_STATS)[0], NO_FLOATS, NO_INTEGERS, NO_FLOATS, NO_INTEGERS, False)
_TO_PREDICT = _ROW, np.zeros((1, 1))
_TO_LEARN = *_TO_PREDICT, 0.0, 0.0
EXAMPLES = _TO_PREDICT, _TO_LEARN, _TO_LEARN  # The last is for those that admit a target.


class Arrays(NamedTuple):
    """All that the loops work on."""

    stream: Records
    class_shares: Floats
    class_weights: Floats
    inputs: Inputs
    scaler: scaler.Scaler
    suspects: Records
    found_sentinels: Integers  # One flag.
    z: Floats
    experts: Records  # Each one's rows of `forecasts`.
    summaries: Records  # Which forecasts are columns of the table.
    # The routines of each expert, and then those of the pool and the detector, if there are any.
    predicts: Records
    learns: Records
    admits: Records  # For numbers, the one routine that sees a target before any other does.
    forecasts: Floats  # (forecasts, classes): the experts', and then the external ones.
    served: Floats


class Outcomes(NamedTuple):
    """What is learnt of some rows."""

    labels: Floats  # A class's code, or a number.
    weights: Floats  # A row of weight 0 is not learnt.
    # If the labels came late, how many rows had been learnt when their rows were forecast. Then
    # `forecasts` are all of those, and the pool judges the experts by them.
    forecast_at: int = PROMPT
    forecasts: Floats = NO_FORECASTS  # (rows, forecasts, classes). Otherwise, the external ones.
    judges: bool = True  # If not, the labels are late and the pool's weights stay as they are.
    skims: bool = False  # As in `Row`.
    round_start: int = PROMPT  # If the rows are a part of a round, how many were learnt before it.

    def take(self, start: int, stop: int) -> "Outcomes":
        rows = slice(start, stop)
        return self._replace(
            labels=self.labels[rows], weights=self.weights[rows], forecasts=self.forecasts[rows]
        )


@step
def _forecast(arrays: Arrays, row: Row, given: Floats, i: int, of_all: bool) -> None:
    """Fill `forecasts` from the end with ``given[i]``, and then ask the experts.

    Unless `of_all`, only those are asked that need their own forecast in order to learn.
    """
    flat, experts = arrays.forecasts.reshape(-1), arrays.experts
    if len(given):
        vectors.copy(given[i].reshape(-1), flat[len(flat) - given[i].size :])
    for e in range(len(experts)):
        for s in range(len(arrays.summaries) if experts[e].reads_table else 0):
            summary = arrays.summaries[s]
            p = arrays.forecasts[summary.forecast, summary.code]
            log_odds = math.log(abs(p + 1e-9) / abs(1.0 - p + 1e-9))
            row.table[summary.column] = p if row.stream.numeric else log_odds
        if row.is_skimmed and experts[e].reads_table:  # The first forecast stands in for theirs.
            for forecast in range(experts[e].start, experts[e].stop):
                vectors.copy(arrays.forecasts[0], arrays.forecasts[forecast])
        elif of_all or experts[e].learns_from_forecast:
            call(arrays.predicts[e], (row, arrays.forecasts[experts[e].start : experts[e].stop]))


def _predict(arrays: Arrays, rows: Rows, external: Floats, out: Floats, output: int) -> int:
    """Write each row's `output`, given the `external` forecasts, if there are any."""
    stream, inputs = arrays.stream[0], arrays.inputs
    inputs.current.start[0] = PROMPT
    pools = len(arrays.predicts) > len(arrays.experts) and output != FORECASTS
    for i in range(len(out)):
        length = read(inputs, stream, rows, i, 0)
        if length == NO_ROOM:
            return i
        x = rows.dense[i] if is_ready(inputs, stream, rows) else inputs.x[:length]
        z, (start, stop), raw = arrays.z[: length + 1], terms_of(rows, i), output == SCORES
        row = Row(
            stream, z, inputs.slots, inputs.table, rows.terms[start:stop], raw, False, False, False
        )
        scaler.standardize(arrays.scaler, stream, x, row.slots, row.z)
        _forecast(arrays, row, external, i, True)
        if pools:
            call(arrays.predicts[-1], (row, arrays.forecasts))
        vectors.copy(arrays.forecasts.reshape(-1) if output == FORECASTS else arrays.served, out[i])
    return len(out)


@step
def _update(
    arrays: Arrays, row: Row, for_pool: Row, judged: Floats, label: float, weight: float
) -> None:
    """Let the experts learn a row, and then the pool, from `judged`, and the detector."""
    experts, forecasts = arrays.experts, arrays.forecasts
    # Where no fresh forecast was made, the detector gets the late one, which saves time.
    for e in range(len(experts) if row.late else 0):
        if not experts[e].learns_from_forecast:
            for forecast in range(experts[e].start, experts[e].stop):
                vectors.copy(judged[forecast], forecasts[forecast])
    for e in range(len(arrays.learns)):
        own = judged if e == len(experts) else forecasts
        own = forecasts[experts[e].start : experts[e].stop] if e < len(experts) else own
        call(arrays.learns[e], (for_pool if e == len(experts) else row, own, label, weight))


def _learn(arrays: Arrays, rows: Rows, outcomes: Outcomes, out: Floats, predicted: bool) -> int:
    """Learn each row, having first written what is served for it, if `out` has rows.

    If `predicted`, the one row is the last that was predicted, and its forecasts are at hand.
    """
    stream, inputs, writes = arrays.stream[0], arrays.inputs, len(out) > 0
    inputs.current.start[0] = outcomes.round_start if len(inputs.table) else PROMPT
    late, judges = outcomes.forecast_at != PROMPT, outcomes.judges
    pooled, n_slots = len(arrays.predicts) > len(arrays.experts), len(arrays.scaler.mean) + 1
    serves = writes or (pooled and not late)
    for i in range(len(outcomes.weights)):
        learns = outcomes.weights[i] > 0.0
        if not (learns or writes):
            continue
        length = read(inputs, stream, rows, i, n_slots if learns else 0)
        if length == NO_ROOM:
            return i
        x = rows.dense[i] if is_ready(inputs, stream, rows) else inputs.x[:length]
        outdated = late and outcomes.forecast_at < stream.last_change
        z, (start, stop) = arrays.z[: length + 1], terms_of(rows, i)
        slots, table, terms = inputs.slots, inputs.table, rows.terms[start:stop]
        is_late = late or not judges
        row = Row(stream, z, slots, table, terms, False, is_late, outdated, outcomes.skims)
        if not predicted:
            scaler.standardize(arrays.scaler, stream, x, row.slots, row.z)
            _forecast(arrays, row, outcomes.forecasts, i, serves)
            if pooled and serves:
                call(arrays.predicts[-1], (row, arrays.forecasts))
            if writes:
                vectors.copy(arrays.served, out[i])
        if learns:
            label, judged = outcomes.labels[i], outcomes.forecasts[i] if late else arrays.forecasts
            code, given = 0 if stream.numeric else int(label), outcomes.weights[i]
            weight = relative_weight(stream, arrays.class_shares, arrays.class_weights, code, given)
            if late:
                call(arrays.predicts[-1], (row, judged))
            if stream.numeric:
                lateness = late * (stream.n_rows - outcomes.forecast_at)
                faded = stream.lateness * (1.0 - 0.1 / (stream.lateness + 1.0))
                stream.lateness = max(lateness, faded)
                call(arrays.admits[0], (row, judged, label, weight))
                if stream.is_passed_over:
                    stream.n_rows += 1
                    stream.n_passed_over += 1
                    continue
            found = stream.standardize and sentinels.watch(
                arrays.suspects, arrays.scaler, x, stream.n_rows
            )
            scaler.absorb(arrays.scaler, stream, x, row.slots, row.z)
            is_ignored = outdated or not judges
            for_pool = Row(stream, z, slots, table, terms, False, late, is_ignored, False)
            _update(arrays, row, for_pool, judged, label, weight)
            stream.n_rows += 1
            if rows.levels.shape[1]:
                count_levels(inputs, rows.levels[i], stream, code, weight)
            if found:
                arrays.found_sentinels[0] = True
                return i + 1
    return len(outcomes.weights)


PREDICT = Method(_predict)
LEARN = Method(_learn)
