"""Handing rows to the compiled loop: in its one set of types, and in pieces it can finish soon."""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from skdrift._engine.loop import LOOP, PROBABILITIES, REPEAT, Arrays
from skdrift._jit.arrays import Floats, Integers

Rows = Any  # A 2-D numeric array of any layout, a CSR matrix in canonical form, or a `SparseRow`.

# Sparse rows up to this width are made dense, and so give the very same model as dense rows.
MAX_NARROW = 1024

NO_LEVELS = np.empty((1, 0), np.int64)
NO_INTEGERS = np.empty(0, np.int64)
NO_WEIGHTS = np.empty(0)
NO_FORECASTS = np.empty((0, 0, 0))
NO_OUT = np.empty((0, 0))

# A kernel cannot be interrupted, so it is given about this many values, or bytes of state to pass
# over, at a time.
_CHUNK_VALUES = 2**20
_CHUNK_BYTES = 2**30

_NOT_NUMBERS = struct.error, OverflowError, TypeError, ValueError


class SparseRow(NamedTuple):
    """One row of a CSR matrix, which is much cheaper to make than the matrix."""

    data: Floats
    indptr: Integers
    indices: Integers
    shape: tuple[int, int]


class Runner:
    """A learner's loop, bound to its arrays."""

    def __init__(
        self,
        arrays: Arrays,
        routines: Any,
        n_numbers: int,
        n_state_bytes: int,
        make_room: Callable[[int], "Runner"],
    ) -> None:
        examples = NO_WEIGHTS, NO_INTEGERS, NO_INTEGERS, NO_LEVELS, NO_INTEGERS, NO_WEIGHTS
        self._arrays, bound = LOOP.bind(arrays, *examples, NO_FORECASTS, NO_OUT, 0)
        self._keep_alive = bound, routines
        self._sparse, self._make_room = bool(arrays.stream[0].sparse), make_room
        bytes_a_value = 1 + n_state_bytes // (1 + len(arrays.scaler.mean))
        self._chunk_values = min(_CHUNK_VALUES, _CHUNK_BYTES // bytes_a_value)

        # For one dense row, the arrays are made once and filled in place.
        n_values, n_categories = n_numbers * (not self._sparse), len(arrays.plan.offsets) - 1
        packed, out = np.zeros(n_values + n_categories), np.zeros((1, arrays.proba.shape[1]))
        code, weight = np.zeros(1, np.int64), np.zeros(1)
        levels = packed[n_values:].view(np.int64)[None]
        row = self._arrays, packed[:n_values], NO_INTEGERS, NO_INTEGERS, levels, code
        self._predict = *row, NO_WEIGHTS, NO_FORECASTS, out, PROBABILITIES
        self._learn = *row, weight, NO_FORECASTS, NO_OUT, PROBABILITIES
        self._repeat = *row, weight, NO_FORECASTS, NO_OUT, REPEAT
        self._pack = partial(struct.Struct(f"{n_values}d{n_categories}q").pack_into, packed.data, 0)
        self._code: Any = code.data
        self._weight: Any = weight.data
        self._read: Any = out[0].data.tolist
        self._predicted: Sequence[Any] | None = None

    def run(
        self,
        rows: Rows,
        levels: Integers = NO_LEVELS,
        codes: Integers = NO_INTEGERS,
        weights: Floats = NO_WEIGHTS,
        given: Floats = NO_FORECASTS,
        out: Floats = NO_OUT,
        mode: int = PROBABILITIES,
    ) -> None:
        """Run the loop over rows. Every other array must be contiguous, of int64 or float64."""
        self._predicted, n_rows = None, rows.shape[0]
        size = n_rows if n_rows < 2 else self._chunk_size(rows)
        runner, start = self, 0
        while start < n_rows:
            if size < n_rows or start:
                part = slice(start, start + size)
                flat = self._flatten(rows[part])
                own_levels = levels[part] if levels.size else levels
                rest = own_levels, codes[part], weights[part], given[part], out[part]
            else:
                flat, rest = self._flatten(rows), (levels, codes, weights, given, out)
            done = LOOP.call(runner._arrays, *flat, *rest, mode)
            start += done
            if done < len(flat[1]) - 1:
                runner = self._make_room(int(flat[1][done + 1] - flat[1][done]))

    def predict_one(self, values: Sequence[Any]) -> list[float] | None:
        """Return the probabilities of a dense row's numbers and then codes, if all are finite."""
        self._predicted = None
        try:
            # The sum also refuses what would pass for a float and is none, such as numpy's dates.
            if not isfinite(sum(values, 0.0)):
                return None
            self._pack(*values)
        except _NOT_NUMBERS:
            return None
        LOOP.call(*self._predict)
        self._predicted = values
        return self._read()

    def learn_one(self, values: Sequence[Any], code: int, weight: float) -> bool:
        """Learn such a row if all is finite, and return whether it was."""
        predicted, self._predicted = self._predicted, None
        self._code[0], self._weight[0] = code, weight
        try:
            repeats = values == predicted
            if not repeats:
                if not isfinite(sum(values, 0.0)):
                    return False
                self._pack(*values)
        except _NOT_NUMBERS:
            return False
        LOOP.call(*(self._repeat if repeats else self._learn))
        return True

    def _chunk_size(self, rows: Rows) -> int:
        by_entries = self._sparse and not isinstance(rows, np.ndarray)
        length = rows.nnz // rows.shape[0] if by_entries else rows.shape[1]
        return max(1, self._chunk_values // (1 + length))

    def _flatten(self, rows: Rows) -> tuple[Floats, Integers, Integers]:
        if isinstance(rows, np.ndarray):
            if not self._sparse:
                if rows.dtype != np.float64 or not rows.flags.carray:
                    rows = rows.astype(np.float64, order="C")
                return rows.ravel(), NO_INTEGERS, NO_INTEGERS
            row_of, indices = np.nonzero(rows)
            values, starts = rows[row_of, indices], np.searchsorted(row_of, range(len(rows) + 1))
        elif self._sparse:
            values, starts, indices = rows.data, rows.indptr, rows.indices
        else:
            return self._flatten(rows.toarray())
        return values.astype(np.float64), starts.astype(np.int64), indices.astype(np.int64)
