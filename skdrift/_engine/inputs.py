"""From a row as the schema gives it to the inputs of the experts, before they are standardised."""

import math
from typing import NamedTuple

from skdrift._engine.encoder import Encoder, Plan, Round, encode
from skdrift._jit.arrays import Floats, Integers, Record
from skdrift._jit.compiling import step
from skdrift._schema.rows import NUMBER, SENTINEL, Rows

BLANK_SLOT = 1  # In the sparse layout, stands for every input that has not been learnt.
NO_ROOM = -1


class Inputs(NamedTuple):
    """The row in hand, and what is needed to read it."""

    encoder: Encoder
    current: Round
    plan: Plan
    slot_of: Integers  # In the sparse layout, the index of each input's weights, or 0.
    x: Floats  # The inputs; in the sparse layout, those that are not zero,
    slots: Integers  # and the index of their weights, after the intercept's.
    derived: Floats
    table: Floats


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
        feature, low, high = inputs.plan.table[column], rows.starts[i], rows.starts[i + 1]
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
    plan, numbers, n_numbers = inputs.plan, rows.dense[i], len(inputs.x) - len(inputs.derived)
    if not (stream.sparse or is_ready(inputs, stream, rows)):
        numbers = inputs.x[:n_numbers]
        _spread(rows, i, numbers)
    levels = rows.levels[i if rows.levels.shape[1] else 0]
    for part in range(2 if len(plan.derived) + len(plan.table) else 0):
        features, out = (plan.table, inputs.table) if part else (plan.derived, inputs.derived)
        hides = part > 0 and inputs.current.start[0] >= 0
        encode(
            inputs.encoder,
            inputs.current,
            hides,
            plan.offsets,
            features,
            numbers,
            levels,
            stream,
            out,
        )
    if stream.sparse:
        _look_up(inputs, rows, i)
        return _gather(inputs, stream, rows, i, n_slots)
    for j in range(len(inputs.derived)):
        inputs.x[n_numbers + j] = inputs.derived[j]
        if plan.derived[j].kind == SENTINEL and inputs.derived[j]:
            inputs.x[plan.derived[j].source] = math.nan
    return len(inputs.x)
