"""The one loop over rows: standardise, predict, learn. A learner supplies the steps inside it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skdrift._core.jit import kernel, step
from skdrift._core.ledger import ROWS, Floats, Integers, relative_weight
from skdrift._core.scaler import absorb, by_name, standardize


class Steps(NamedTuple):
    """What a learner does with a row, as compiled steps.

    Each takes the `work` that `begin` returns. `z` holds the standardised values of the row, and
    `where` begins with their columns, or is None if the row is dense; column 0 is the intercept.
    """

    room: Callable[..., int]
    """``(arrays, width)``: return how much scratch space a z of this width needs."""
    begin: Callable[..., Any]
    """``(arrays, scratch, width)``: name the learner's arrays and the parts of `scratch`."""
    look: Callable[..., None]
    """``(work, ledger, z, where)``: compute the row's fields, writing to scratch space only."""
    report: Callable[..., None]
    """``(work, ledger, out, raw)``: write a probability for each class, or a score if `raw`."""
    update: Callable[..., None]
    """``(work, ledger, z, where, code, weight)``: learn the row just looked at."""


class Loop(NamedTuple):
    """The kernels of a learner. Each takes the learner's state before the arguments shown."""

    run: Callable[..., None]
    """``(values, starts, indices, codes, weights, out, raw)``: go through a block of rows.

    The rows are `values`, flat, with `starts` and `indices` as in a CSR matrix or both None. A
    row is learnt if its weight is positive, and if `out` has rows it receives the prediction made
    before that. Scoring is thus learning with no weight, and one kernel serves both.
    """
    run_one: Callable[..., bool]
    """``(packed, space, code, weight)``: the same for one dense row, at less cost for the call.

    The row is the bytes of its float64 values, and its probabilities are written at the start
    of `space`. The result is False if the row holds an infinity and so was left alone.
    """
    space_for_one: Callable[..., int]
    """``(width)``: return how long a `space` the row needs. This one is plain Python."""


def compile_loop(steps: Steps, variant: str, *, cache: bool = True) -> Loop:
    """Return the kernels that run `steps`."""
    room, begin, look, report, update = steps

    @step
    def each_row(
        rows: tuple[Floats, Any, Any],
        task: tuple[Any, Any, Floats, bool],
        state: tuple[Floats, ...],
        scratch: Floats,
        width: int,
        where: Integers | None,
    ) -> None:
        values, starts, indices = rows
        codes, weights, out, raw = task
        ledger, shares, columns = state[0], state[1], by_name(state[2])
        work = begin(state[3:], scratch[width + 1 :], width + 1)
        for row in range(max(len(weights), len(out))):
            if where is None:
                start, stop = row * width, (row + 1) * width
            else:
                start, stop = starts[row], starts[row + 1]
                for k in range(stop - start):
                    where[k + 1] = indices[start + k] + 1
            x, z = values[start:stop], scratch[: stop - start + 1]

            standardize(x, where, ledger, columns, z)
            look(work, ledger, z, where)
            if len(out):
                report(work, ledger, out[row], raw)
            if len(weights) and weights[row] > 0.0:
                weight = relative_weight(ledger, shares, codes[row], weights[row])
                absorb(x, where, ledger, columns, z)
                update(work, ledger, z, where, codes[row], weight)
                ledger[ROWS] += 1.0

    def run(
        state: tuple[Floats, ...],
        values: Floats,
        starts: Integers | None,
        indices: Integers | None,
        codes: Integers,
        weights: Floats,
        out: Floats,
        raw: bool,
    ) -> None:
        if starts is None:
            longest = len(values) // max(len(weights), len(out), 1)
            where = None
        else:
            longest = 0
            for row in range(len(starts) - 1):
                longest = max(longest, starts[row + 1] - starts[row])
            where = np.zeros(longest + 1, dtype=np.int64)
        scratch = np.empty(longest + 1 + room(state[3:], longest + 1))
        each_row(
            (values, starts, indices), (codes, weights, out, raw), state, scratch, longest, where
        )

    def run_one(
        state: tuple[Floats, ...], packed: bytes, space: Floats, code: int, weight: float
    ) -> bool:
        n_slots, width = len(state[1]), len(packed) // 8
        out, values = space[:n_slots].reshape(1, n_slots), space[n_slots : n_slots + width]
        as_bytes = values.view(np.uint8)
        for k in range(len(packed)):
            as_bytes[k] = packed[k]
        for value in values:
            if math.isinf(value):
                return False
        task = (code,), (weight,), out, False
        each_row((values, None, None), task, state, space[n_slots + width :], width, None)
        return True

    def space_for_one(state: tuple[Floats, ...], width: int) -> int:
        return len(state[1]) + width + width + 1 + room(state[3:], width + 1)

    return Loop(
        kernel(run, variant, cache=cache),
        kernel(run_one, variant, cache=cache, allocates=False),
        space_for_one,
    )
