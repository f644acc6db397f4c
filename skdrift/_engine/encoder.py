"""From a row as the schema gives it to the inputs of the experts, before they are standardised.

Some inputs are derived from the row: indicators of gaps and of levels, and target encodings.

Each level of a category keeps a fading count of its rows in each class. A row is encoded before
its label is counted, so that no label leaks into its own encoding. Where the target is a number,
the second count is the sum of the standardised targets, and the two still add up to the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Integers, Record, Records, blank, record_type
from skdrift._jit.compiling import step
from skdrift._schema.rows import (
    CLOCK,
    GAP,
    INDICATOR,
    LEVEL,
    NUMBER,
    SENTINEL,
    SHARE,
    SUMMARY,
    Layout,
    Rows,
)

FEATURE = record_type(kind=np.int64, source=np.int64, detail=float)

_NUMBER_PRIOR_ROWS = 0.1, 6.0  # The least, and how many more for a target that is all noise.
_MEMORY = 30_000.0  # In rows.
_PRIOR_ROWS = 10.0  # A level starts with this many rows, in the classes' overall shares.

BLANK_SLOT = 1  # In the sparse layout, stands for every input that has not been learnt.
NO_ROOM = -1


class Encoder(NamedTuple):
    """The counts of every category's levels, one category after another."""

    counts: Floats  # (levels, classes), as they were at the row in `stamps`.
    stamps: Integers
    totals: Floats  # (classes,)


class Round(NamedTuple):
    """What the round that is being learnt has added to the counts.

    Trees learn a row with the encodings that it was forecast with. Fresher ones would leak the
    labels of the other rows of its day, and the trees would come to trust them too much.
    """

    start: Integers  # How many rows had been learnt before it, or −1 if there is none.
    counts: Floats


class Inputs(NamedTuple):
    """The row in hand, and what is needed to read it."""

    encoder: Encoder
    current: Round
    derived_features: Records  # These three are the `Layout`, as arrays.
    table_features: Records
    offsets: Integers  # Where each category's levels start.
    slot_of: Integers  # In the sparse layout, the index of each input's weights, or 0.
    x: Floats  # The inputs; in the sparse layout, those that are not zero,
    slots: Integers  # and the index of their weights, after the intercept's.
    derived: Floats
    table: Floats


def declare(layout: Layout, n_outputs: int) -> Encoder:
    """Declare the counts of an encoder."""
    n_levels = sum(layout.n_levels)
    return Encoder(blank(n_levels, n_outputs), blank(n_levels, dtype=np.int64), blank(n_outputs))


def spread_out(encoder: Encoder, old: Layout, new: Layout) -> Encoder:
    """Return the counts with the room for levels that `new` has; categories are only added."""
    n_levels = [*old.n_levels, *[0] * (len(new.n_levels) - len(old.n_levels))]
    if n_levels == list(new.n_levels):
        return encoder
    ends = np.cumsum(n_levels).repeat(np.subtract(new.n_levels, n_levels))
    counts = np.insert(encoder.counts, ends, 0, axis=0)
    return Encoder(counts, np.insert(encoder.stamps, ends, 0), encoder.totals)


def faded_counts(encoder: Encoder, levels: slice, n_rows: int) -> Floats:
    """Return how many recent rows some levels have had."""
    return encoder.counts[levels].sum(axis=1) * np.exp((encoder.stamps[levels] - n_rows) / _MEMORY)


@step
def _level_value(
    encoder: Encoder, hidden: Floats, feature: Record, index: int, stream: Record
) -> float:
    """Return a TARGET or a SHARE, for the level at `index`, or an unseen one if that is −1.

    Any counts that are `hidden` are left out.
    """
    n_outputs, count, hits = len(encoder.totals), 0.0, 0.0
    code, total = int(feature.detail), vectors.total(encoder.totals)
    if index >= 0:
        fade = math.exp((encoder.stamps[index] - stream.n_rows) / _MEMORY)
        for k in range(n_outputs):
            count += fade * encoder.counts[index, k]
        hits = fade * encoder.counts[index, code]
        for k in range(len(hidden)):
            count, hits = max(count - fade * hidden[k], 0.0), hits - fade * hidden[k] * (k == code)
    if feature.kind == SHARE:
        return math.log((count + 1.0) / (total + 1.0))
    if stream.numeric:
        noise = min(stream.usual_error / (stream.deviation + 1e-300), 1.0) ** 2
        return hits / (count + _NUMBER_PRIOR_ROWS[0] + noise * _NUMBER_PRIOR_ROWS[1])
    rate = (encoder.totals[code] + 1.0) / (total + n_outputs)
    misses = max(count - hits, 0.0)
    return math.log(
        (1.0 + hits / (_PRIOR_ROWS * rate)) / (1.0 + misses / (_PRIOR_ROWS * (1.0 - rate)))
    )


@step
def _encode(
    inputs: Inputs, of_table: bool, numbers: Floats, levels: Integers, stream: Record
) -> None:
    """Write a row's table, or else its derived inputs. A level of −1 is one that has no code.

    The table's encodings leave out the current round.
    """
    features = inputs.table_features if of_table else inputs.derived_features
    out = inputs.table if of_table else inputs.derived
    encoder, current = inputs.encoder, inputs.current
    hides = of_table and current.start[0] >= 0
    for i in range(len(features)):
        feature = features[i]
        if feature.kind == NUMBER:  # One in a row's sparse part is for the caller to write.
            out[i] = numbers[feature.source] if feature.source < len(numbers) else 0.0
        elif feature.kind == GAP:
            out[i] = math.isnan(numbers[feature.source])
        elif feature.kind == INDICATOR:
            out[i] = levels[feature.source] == feature.detail
        elif feature.kind == SENTINEL:
            out[i] = numbers[feature.source] == feature.detail
        elif feature.kind == CLOCK:
            out[i] = stream.n_rows
        elif feature.kind != SUMMARY:
            level = levels[feature.source]
            index = inputs.offsets[feature.source] + level
            # A level has its code before its first row is learnt, and that must not show.
            known = level >= 0 and encoder.stamps[index] > 0
            if feature.kind == LEVEL:
                out[i] = level if known else -1.0
            else:
                is_in_round = hides and known and encoder.stamps[index] > current.start[0]
                hidden = current.counts[index, :] if is_in_round else current.counts[0, :0]
                out[i] = _level_value(encoder, hidden, feature, index if known else -1, stream)


@step
def count_levels(
    inputs: Inputs, levels: Integers, stream: Record, code: int, weight: float
) -> None:
    """Add a row's label to the counts of its levels, once the stream has counted the row."""
    encoder, current = inputs.encoder, inputs.current
    n_rows, target = stream.n_rows, weight * stream.standardised
    for k in range(len(encoder.totals)):
        encoder.totals[k] *= 1.0 - 1.0 / _MEMORY
    encoder.totals[code] += weight
    for category in range(len(levels)):
        if levels[category] >= 0:
            index = inputs.offsets[category] + levels[category]
            fade = math.exp((encoder.stamps[index] - n_rows) / _MEMORY)
            for k in range(len(encoder.totals)):
                encoder.counts[index, k] *= fade
            encoder.counts[index, code] += weight - target
            encoder.counts[index, 1] += target
            if current.start[0] >= 0:
                fade *= encoder.stamps[index] > current.start[0]
                for k in range(len(encoder.totals)):
                    current.counts[index, k] *= fade
                current.counts[index, code] += weight - target
                current.counts[index, 1] += target
            encoder.stamps[index] = n_rows


@step
def is_ready(inputs: Inputs, stream: Record, rows: Rows) -> bool:
    """Return whether the rows' dense part is just the inputs, so that `x` is not written."""
    return rows.dense.shape[1] == len(inputs.x) and not (stream.sparse or len(inputs.derived))


@step
def _spread(rows: Rows, i: int, numbers: Floats) -> None:
    """Write both parts of a row as dense numbers."""
    for j in range(len(numbers)):
        numbers[j] = rows.dense[i, j] if j < rows.dense.shape[1] else 0.0
    if len(rows.starts):
        for k in range(rows.starts[i], rows.starts[i + 1]):
            numbers[rows.indices[k]] = rows.values[k]


@step
def _gather(inputs: Inputs, stream: Record, rows: Rows, i: int, n_slots: int) -> int:
    """Write a row's non-zeros and their slots, giving new inputs slots if `n_slots` is not 0."""
    first, n_dense = rows.starts[i] if len(rows.starts) else 0, rows.dense.shape[1]
    n_given = n_dense + (rows.starts[i + 1] - first if len(rows.starts) else 0)
    n_numbers, length = len(inputs.slot_of) - len(inputs.derived), 0
    for k in range(n_given + len(inputs.derived)):
        if k < n_dense:
            index, value = k, rows.dense[i, k]
        elif k < n_given:
            index, value = rows.indices[first + k - n_dense], rows.values[first + k - n_dense]
        else:
            index, value = n_numbers + k - n_given, inputs.derived[k - n_given]
        if value:
            is_new = n_slots > 0 and not inputs.slot_of[index]
            if length == len(inputs.x) or (is_new and stream.n_slots == n_slots):
                return NO_ROOM
            if is_new:
                inputs.slot_of[index] = stream.n_slots
                stream.n_slots += 1
            inputs.x[length] = value
            length += 1
            inputs.slots[length] = max(inputs.slot_of[index], BLANK_SLOT)
    return length


@step
def _look_up(inputs: Inputs, rows: Rows, i: int) -> None:
    """Write the table's numbers that are in a row's sparse part, whose indices are sorted."""
    for column in range(len(inputs.table) if len(rows.starts) else 0):
        feature, low, high = inputs.table_features[column], rows.starts[i], rows.starts[i + 1]
        while feature.kind == NUMBER and low < high:
            middle = (low + high) // 2
            if rows.indices[middle] == feature.source:
                inputs.table[column] = rows.values[middle]
            if rows.indices[middle] < feature.source:
                low = middle + 1
            else:
                high = middle


@step
def terms_of(rows: Rows, i: int) -> tuple[int, int]:
    """Return where the terms of a row start and stop."""
    return (rows.term_starts[i], rows.term_starts[i + 1]) if len(rows.term_starts) else (0, 0)


@step
def read(inputs: Inputs, stream: Record, rows: Rows, i: int, n_slots: int) -> int:
    """Take row `i` in hand, and return how many inputs it has, or `NO_ROOM`.

    `n_slots` is how many slots there is room for, or 0 if the row is not going to be learnt.
    """
    numbers, n_numbers = rows.dense[i], len(inputs.x) - len(inputs.derived)
    if not (stream.sparse or is_ready(inputs, stream, rows)):
        numbers = inputs.x[:n_numbers]
        _spread(rows, i, numbers)
    levels = rows.levels[i if rows.levels.shape[1] else 0]
    for part in range(2 if len(inputs.derived) + len(inputs.table) else 0):
        _encode(inputs, part > 0, numbers, levels, stream)
    if stream.sparse:
        _look_up(inputs, rows, i)
        return _gather(inputs, stream, rows, i, n_slots)
    for j in range(len(inputs.derived)):
        inputs.x[n_numbers + j] = inputs.derived[j]
        if inputs.derived_features[j].kind == SENTINEL and inputs.derived[j]:
            inputs.x[inputs.derived_features[j].source] = math.nan
    return len(inputs.x)
