"""What the schema hands to a learner: rows, and the layout of the inputs that they feed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skdrift._jit.arrays import Floats, Integers

Matrix = Any  # A 2-D numeric array of any layout, or a CSR matrix in canonical form.

# Up to this width a learner keeps every input, and so sparse and dense rows give the same model.
MAX_NARROW = 1024

# The kinds of feature. The source of the first two is a number, and of the others a category.
NUMBER = 0  # The number itself.
GAP = 1  # Whether it is missing.
INDICATOR = 2  # Whether the level is `detail`.
TARGET = 3  # How far the level raises the log-odds of the class `detail`.
LEVEL = 4  # The level's code, or −1 if it has not been learnt.
SHARE = 5  # The logarithm of the level's share of rows.
SENTINEL = 6  # Whether a number equals `detail`. The learner adds these itself, after the rest.
SUMMARY = 7  # The log-odds of the class `detail`, by the linear expert of one of these sources:
OF_INPUTS, OF_TEXTS = 0, 1
CLOCK = 8  # The row's number, by which trees can tell new rows from old.

NO_INTEGERS = np.empty(0, np.int64)
NO_FLOATS = np.empty(0)
NO_DENSE = np.empty((1, 0))
NO_LEVELS = np.empty((1, 0), np.int64)


class Layout(NamedTuple):
    """What a learner is given in a row, and what it derives. A feature is (kind, source, detail).

    The inputs of the linear experts are the numbers, and then the derived features.
    """

    n_numbers: int
    derived: Sequence[tuple[int, int, float]] = ()
    table: Sequence[tuple[int, int, int]] = ()  # The columns that trees and neighbours see.
    n_levels: Sequence[int] = ()  # For each category, how many codes there is room for.
    n_texts: int = 0


class Moves(NamedTuple):
    """Where each feature of a new layout was in the old, or −1. None says that none has moved."""

    inputs: Integers | None = None
    table: Integers | None = None


class Rows(NamedTuple):
    """Rows whose first numbers are dense, and the rest sparse. Either part may be empty.

    The loops take contiguous arrays of float64 and int64, and a single row is always given so.
    """

    dense: Floats  # (rows, first numbers)
    levels: Integers = NO_LEVELS  # (rows, categories): each level's code, or −1 if it has none.
    # As in a CSR matrix, whose indices are those of the numbers:
    starts: Integers = NO_INTEGERS
    indices: Integers = NO_INTEGERS
    values: Floats = NO_FLOATS
    # Likewise, the hashed terms of the text columns:
    term_starts: Integers = NO_INTEGERS
    terms: Integers = NO_INTEGERS

    @staticmethod
    def of(matrix: Matrix, levels: Integers = NO_LEVELS, *terms: Integers) -> "Rows":
        """Return the rows of a matrix. Many are not copied until a chunk of them is taken."""
        n_rows = matrix.shape[0]
        make = _typed if n_rows == 1 else Rows
        if isinstance(matrix, np.ndarray):
            return make(matrix, levels, NO_INTEGERS, NO_INTEGERS, NO_FLOATS, *terms)
        dense = NO_DENSE if n_rows == 1 else np.empty((n_rows, 0))
        return make(dense, levels, matrix.indptr, matrix.indices, matrix.data, *terms)

    def take(self, start: int, stop: int) -> "Rows":
        """Return a range of the rows, in the loops' types."""
        dense, levels, starts, indices, values, term_starts, terms = self
        if stop - start < len(dense):
            dense, levels = dense[start:stop], levels[start:stop] if levels.size else levels
            term_starts = term_starts[start : stop + 1]
            if len(starts):
                entries = slice(starts[start], starts[stop])
                starts = starts[start : stop + 1] - entries.start
                indices, values = indices[entries], values[entries]
        return _typed(dense, levels, starts, indices, values, term_starts, terms)

    def n_entries(self, row: int) -> int:
        """Return how many of a row's numbers may be other than zero."""
        n_sparse = self.starts[row + 1] - self.starts[row] if len(self.starts) else 0
        return int(np.count_nonzero(self.dense[row]) + n_sparse)


def _typed(
    dense: Floats,
    levels: Integers,
    starts: Integers,
    indices: Integers,
    values: Floats,
    *terms: Integers,
) -> Rows:
    if starts.size:
        starts, indices = starts.astype(np.int64), indices.astype(np.int64)
        values = values.astype(np.float64)
    if dense is not NO_DENSE and not (dense.dtype == np.float64 and dense.flags.carray):
        dense = dense.astype(np.float64, order="C")
    return Rows(dense, levels, starts, indices, values, *terms)
