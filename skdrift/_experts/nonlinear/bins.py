"""The window's values as bytes: up to 256 bins a column, each with about as many rows.

A column's distribution drifts, so its bins are cut again from time to time. Trees hold thresholds
and not bins, and so are not affected. A column of levels has a bin for each of its first codes.
"""

from typing import NamedTuple

import numpy as np

from skdrift._experts.nonlinear.window import GAP, Indices, Singles, Window, n_kept, uniform
from skdrift._jit.arrays import Record, Records, blank, record_type
from skdrift._jit.compiling import step, subroutine
from skdrift._schema.levels import MAX_SPLIT_LEVELS

MAX_BINS = MAX_SPLIT_LEVELS + 1  # The first is for unseen levels.
N_SAMPLED = 1024  # How many of a column's values its edges are taken from.

_MAX_AGE = 4096  # Of a column's edges, in rows.
_VALUES_A_ROW = 2048  # While the window is smaller than this, several columns are cut at once.
MIN_GAPS = 8  # With this many in the window, gaps get a bin. Fewer count as the median.
_FAR = 2.0  # A common value this many ranges from the others is left out of the spread.
_SHELL_STEPS = (301, 132, 57, 23, 10, 4, 1)  # Ciura 2001.

_COLUMN = record_type(
    last_bin=np.int64,
    due=np.int64,  # The row at which it is next cut.
    spread=float,  # The mean distance from the median, without the outer hundredths; 0 for levels.
    usual=np.float32,  # The median.
    gaps_needed=np.int64,  # How many more would make `MIN_GAPS`.
)


class Bins(NamedTuple):
    columns: Records
    edges: Singles  # (columns, bins). A value's bin is the number of edges below it.
    binned: Indices  # (columns, capacity)


def declare(n_columns: int, capacity: int) -> Bins:
    """Declare columns of one bin each."""
    return Bins(
        columns=blank(n_columns, dtype=_COLUMN),
        edges=blank(n_columns, MAX_BINS, dtype=np.float32, fill=np.inf),
        binned=blank(n_columns, capacity, dtype=np.uint8),
    )


@step
def level_bin(value: float) -> int:
    """Return the bin of a level. The last bin is shared by all that have none of their own."""
    return int(min(max(value, 0.0), MAX_BINS - 1.0))


@step
def _number_bin(edges: Singles, value: float) -> int:
    below = 0
    for power in range(7, -1, -1):
        below += (value > edges[below + (1 << power) - 1]) << power
    return below


@step
def _draw_sorted(values: Singles, status: Records, sample: Singles) -> None:
    """Cut `values` into equal stretches, draw one from each into `sample`, and sort that."""
    for i in range(len(sample)):
        sample[i] = values[int((i + uniform(status)) * len(values) / len(sample))]
    for stride in _SHELL_STEPS:  # numba's own sort allocates, and takes seconds to compile.
        for i in range(stride, len(sample)):
            value, to = sample[i], i
            while to >= stride and sample[to - stride] > value:
                sample[to] = sample[to - stride]
                to -= stride
            sample[to] = value


@step
def _cut(sample: Singles, edges: Singles) -> int:
    """Put edges halfway between values of a sorted sample, and return how many."""
    n_edges, previous = 0, 0
    for i in range(1, len(sample)):
        is_full = (i - previous) * MAX_BINS >= len(sample) or sample[i - 1] == GAP
        if sample[i] > sample[i - 1] and is_full:
            edges[n_edges] = 0.5 * sample[i - 1] + 0.5 * sample[i]
            n_edges, previous = n_edges + 1, i
    for unused in range(n_edges, MAX_BINS):
        edges[unused] = np.inf
    return n_edges


@step
def _count_gaps(values: Singles) -> int:
    n_gaps = 0
    for i in range(len(values)):
        n_gaps += values[i] == GAP
    return n_gaps


@step
def _spread(sample: Singles) -> float:
    """Return the trimmed mean distance of a sorted sample's numbers from their median."""
    n_gaps, total = _count_gaps(sample), 0.0
    trimmed = (len(sample) - n_gaps + 90) // 100
    start, stop = n_gaps + trimmed, len(sample) - trimmed
    # A common value far from all the others, such as −999, would make those look alike.
    low, high = start, stop - 1
    while low < high and sample[low] == sample[start]:
        low += 1
    while low < high and sample[high] == sample[stop - 1]:
        high -= 1
    if low < high and sample[low] < sample[high]:
        far = _FAR * (sample[high] - sample[low])
        start = low if sample[low] - sample[start] > far else start
        stop = high + 1 if sample[stop - 1] - sample[high] > far else stop
    for i in range(start, stop):
        total += abs(sample[i] - sample[(start + stop) // 2])
    return total / max(stop - start, 1)


@step
def filled(column: Record, value: float) -> float:
    """Return a value, or the usual one for a gap in a column that has had too few to learn from."""
    return column.usual if value == GAP and column.gaps_needed else value


@step
def bin_of(bins: Bins, window: Window, column: int, value: float) -> int:
    """Return the bin of a value, as the window keeps it."""
    value = filled(bins.columns[column], value)
    return level_bin(value) if window.is_level[column] else _number_bin(bins.edges[column], value)


@step
def holds_gaps(bins: Bins, column: int, found: int) -> bool:
    """Return whether a bin of a column of numbers is that of its gaps."""
    return found == 0 and bins.edges[column, 0] < GAP / 4


@step
def add_row(bins: Bins, window: Window, values: Singles, index: int) -> None:
    """Bin the row that has just been put at `index`."""
    for j in range(len(values)):
        column, found = bins.columns[j], bin_of(bins, window, j, values[j])
        bins.binned[j, index] = found
        column.last_bin = max(column.last_bin, found)
        if values[j] == GAP and column.gaps_needed > 1:
            column.gaps_needed -= 1
        elif values[j] == GAP and column.gaps_needed:
            column.due = 0  # The next cut gives the gaps their bin.


@subroutine
def refresh(bins: Bins, window: Window, sample: Singles) -> None:
    """Visit the next columns in turn, and cut those whose edges are old."""
    n_rows, size = window.status[0].n_rows, n_kept(window)
    n_visits = min(1 + _VALUES_A_ROW // size, len(bins.columns))
    for visit in range(n_rows * n_visits, (n_rows + 1) * n_visits):
        j = visit % len(bins.columns)
        column = bins.columns[j]
        if n_rows >= column.due and not window.is_level[j]:
            values, drawn = window.values[j, :size], sample[:size]
            _draw_sorted(values, window.status, drawn)
            column.usual = drawn[(_count_gaps(drawn) + len(drawn) - 1) // 2]
            column.gaps_needed = max(MIN_GAPS - _count_gaps(values), 0)
            drawn[0] = drawn[0] if column.gaps_needed else GAP  # The sample may have missed them.
            column.last_bin = _cut(drawn, bins.edges[j])
            column.spread = _spread(drawn)
            # A column that came late is cut again once it has twice as many values.
            column.due = n_rows + min(size // 2, _MAX_AGE, window.units[j].n_rows + 16)
            edges, binned = bins.edges[j], bins.binned[j]
            for i in range(size):
                binned[i] = _number_bin(edges, filled(column, values[i]))
