"""The one loop over rows: standardise, predict, learn. A learner supplies the steps inside it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skdrift._learners.jit import allocator, kernel
from skdrift._learners.ledger import ROWS, Floats, Integers, relative_weight
from skdrift._learners.scaler import absorb, standardize


class Steps(NamedTuple):
    """What a learner does with a row, as compiled steps.

    Each takes the `work` that `begin` returns. `z` holds the standardised values of the row, and
    `where` their columns, or None if the row is dense; column 0 is the intercept.
    """

    begin: Callable[..., Any]
    """``(arrays, n_slots)``: name the learner's arrays, and add scratch space."""
    look: Callable[..., None]
    """``(work, ledger, z, where)``: compute the row's fields, writing to scratch space only."""
    report: Callable[..., None]
    """``(work, ledger, out, raw)``: write a probability for each class, or a score if `raw`."""
    update: Callable[..., None]
    """``(work, ledger, z, where, code, weight)``: learn the row just looked at."""


@allocator
def _positions(indices: Integers | None, start: int, stop: int) -> Integers | None:
    if indices is None:
        return None
    return indices[start:stop]


@allocator
def _with_intercept(indices: Integers | None) -> Integers | None:
    if indices is None:
        return None
    where = np.zeros(len(indices) + 1, dtype=np.int64)
    for k in range(len(indices)):
        where[k + 1] = indices[k] + 1
    return where


def compile_loop(steps: Steps, variant: str, *, cache: bool = True) -> Callable[..., None]:
    """Return the kernel that runs `steps` over a block of rows.

    The rows are `values`, flat, with `starts` and `indices` as in a CSR matrix or both None. A
    row is learnt if its weight is positive, and if `out` has rows it receives the prediction made
    before that. Scoring is thus learning with no weight, and one kernel serves both.
    """
    begin, look, report, update = steps

    def run(
        values: Floats,
        starts: Integers | None,
        indices: Integers | None,
        codes: Integers,
        weights: Floats,
        out: Floats,
        raw: bool,
        ledger: Floats,
        shares: Floats,
        columns: Floats,
        *arrays: Floats,
    ) -> None:
        n_rows = max(len(weights), len(out))
        work = begin(arrays, len(shares))
        if starts is None:
            longest = len(values) // max(n_rows, 1)
        else:
            longest = 0
            for row in range(n_rows):
                longest = max(longest, starts[row + 1] - starts[row])
        buffer = np.empty(longest + 1)

        for row in range(n_rows):
            if starts is None:
                start, stop = row * longest, (row + 1) * longest
            else:
                start, stop = starts[row], starts[row + 1]
            x, z = values[start:stop], buffer[: stop - start + 1]
            positions = _positions(indices, start, stop)
            where = _with_intercept(positions)

            standardize(x, positions, ledger, columns, z)
            look(work, ledger, z, where)
            if len(out):
                report(work, ledger, out[row], raw)
            if len(weights) and weights[row] > 0.0:
                weight = relative_weight(ledger, shares, codes[row], weights[row])
                absorb(x, positions, ledger, columns, z)
                update(work, ledger, z, where, codes[row], weight)
                ledger[ROWS] += 1.0

    return kernel(run, variant, cache=cache)
