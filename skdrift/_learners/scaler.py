"""Causal standardisation: each row is scaled by the statistics of the rows before it.

No single value can spoil the statistics. It counts as lying at most `CLIP` deviations from the
mean, and the mean starts from the median of the first three values. Nothing in the user's units
is ever squared, so any unit will do.

A standardised row starts with the intercept's input. A sparse row comes with `indices`, and is
standardised by the statistics of each column's non-zeros, so that its zeros stay zero; `indices`
is None for a dense row, and numba compiles the other branch away.
"""

import math

import numpy as np

from skdrift._learners.jit import inlined, reduction, step
from skdrift._learners.ledger import (
    DIMENSION,
    FIT_INTERCEPT,
    HORIZON,
    ROWS,
    SPARSE,
    STANDARDIZE,
    Floats,
    Integers,
    averaging_rate,
)

CLIP = 6.0
_LARGEST = 1e300  # Values are cut here, so that their differences are finite.

# `columns` has one of these rows for each statistic.
COUNT = 0  # How many values the mean stands for.
MEAN = 1
DEVIATION = 2
PREVIOUS = 3  # The latest value.
RESOLUTION = 4  # The smallest change between successive values; 0 until there is one.
PRESENT = 5  # In how many rows the column was not zero.
N_STATISTICS = 6


@inlined
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inlined
def _spread(columns: Floats, j: int) -> float:
    """Return the deviation, floored so that a rare 1 is not clipped nor rounding magnified."""
    floor = max(1e-14 * abs(columns[MEAN, j]), 1.0 / _LARGEST)
    return max(columns[DEVIATION, j], columns[RESOLUTION, j] * (1.0 / CLIP), floor)


@inlined
def _centred(columns: Floats, j: int, value: float) -> float:
    limit = min(CLIP, columns[COUNT, j])  # Young statistics cannot call a value far out.
    z = _clip((value - columns[MEAN, j]) / _spread(columns, j), limit)
    return z if value == value else 0.0


@inlined
def _uncentred(columns: Floats, j: int, value: float) -> float:
    limit = min(CLIP, columns[COUNT, j] + 1.0)
    z = _clip(value / math.hypot(columns[MEAN, j], _spread(columns, j)), limit)
    return z if value == value else 0.0


@inlined
def _absorb_value(columns: Floats, j: int, value: float) -> None:
    """Add a value to column `j`: Welford's update, written with selects so that it vectorises."""
    count, mean, previous = columns[COUNT, j], columns[MEAN, j], columns[PREVIOUS, j]
    resolution, spread = columns[RESOLUTION, j], _spread(columns, j)
    known = value == value
    value = _clip(value, _LARGEST)

    median = max(min(mean, previous), min(max(mean, previous), value))
    mean = value if count == 0.0 else median if count == 2.0 else mean
    change = abs(value - previous) if count > 0.0 else 0.0
    z = _clip((value - mean) / spread, CLIP)

    # One value far out is wild, but two running suggest that the column has moved: forget faster.
    moved = (abs(z) == CLIP) & (abs(previous - mean) > CLIP * spread) & (count > 8.0)
    new_count = min(count + 1.0, HORIZON) * (0.95 if moved else 1.0)
    rate = 1.0 / new_count
    ratio = columns[DEVIATION, j] / spread
    deviation = spread * math.sqrt((1.0 - rate) * (ratio * ratio + rate * z * z))

    settled = known & (count >= 2.0) & (resolution > 0.0)
    finer = known & (change > 0.0) & ((resolution == 0.0) | (change < resolution))
    mean = mean + rate * z * spread if settled else mean
    columns[MEAN, j] = mean if known else columns[MEAN, j]
    columns[DEVIATION, j] = deviation if settled else columns[DEVIATION, j]
    columns[RESOLUTION, j] = change if finer else resolution
    columns[COUNT, j] = new_count if known else count
    columns[PREVIOUS, j] = value if known else previous
    columns[PRESENT, j] += (value != 0.0) | (not known)


@reduction
def squared_length(z: Floats) -> float:
    """Return z·z."""
    total = 0.0
    for k in range(len(z)):
        total += z[k] * z[k]
    return total


@step
def _copy_bounded(x: Floats, z: Floats) -> None:
    """Take a row as it is, unless it is `CLIP` times too long; shrinking it keeps its side."""
    for k in range(len(x)):
        z[k + 1] = _clip(x[k], 1e150) if x[k] == x[k] else 0.0
    excess = squared_length(z) / (CLIP * CLIP * len(z))
    if excess > 1.0:
        shrink = 1.0 / math.sqrt(excess)
        for k in range(len(z)):
            z[k] *= shrink


@step
def standardize(
    x: Floats, indices: Integers | None, ledger: Floats, columns: Floats, z: Floats
) -> None:
    """Write the intercept's input and the standardised values `x` into `z`; NaN becomes 0."""
    z[0] = ledger[FIT_INTERCEPT]
    if not ledger[STANDARDIZE]:
        _copy_bounded(x, z)
    elif indices is not None:
        for k in range(len(x)):
            j = indices[k]
            # A column that has never been zero, such as a time, costs nothing to centre.
            if x[k] and ledger[FIT_INTERCEPT] and columns[PRESENT, j] == ledger[ROWS]:
                z[k + 1] = _centred(columns, j, x[k])
            else:
                z[k + 1] = _uncentred(columns, j, x[k])
    elif ledger[FIT_INTERCEPT]:
        for j in range(len(x)):
            z[j + 1] = _centred(columns, j, x[j])
    else:  # Centring would be an intercept by another name.
        for j in range(len(x)):
            z[j + 1] = _uncentred(columns, j, x[j])


@step
def absorb(x: Floats, indices: Integers | None, ledger: Floats, columns: Floats, z: Floats) -> None:
    """Add the row `x`, standardised as `z`, to the statistics and to the effective dimension."""
    if indices is not None:
        if ledger[STANDARDIZE]:
            for k in range(len(x)):
                if x[k]:
                    _absorb_value(columns, indices[k], x[k])
        length = max(squared_length(z), 1.0)
        ledger[DIMENSION] += averaging_rate(ledger) * (length - ledger[DIMENSION])
        return
    live = len(x)
    if ledger[STANDARDIZE]:
        for j in range(len(x)):
            _absorb_value(columns, j, x[j])
        for j in range(len(x)):
            live -= columns[RESOLUTION, j] == 0.0  # A constant column must not slow the others.
    ledger[DIMENSION] = max(live + ledger[FIT_INTERCEPT], 1.0)


def zero_columns(n_columns: int, ledger: Floats) -> Floats:
    """Return the statistics of columns that have been zero in every row so far."""
    columns = np.zeros((N_STATISTICS, n_columns if ledger[STANDARDIZE] else 0))
    if not ledger[SPARSE]:
        columns[COUNT] = min(ledger[ROWS], HORIZON)
    return columns


def affine_map(ledger: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """Return the `centre` and `scale` for which z = (x − centre) / scale, short of clipping."""
    if not ledger[STANDARDIZE]:
        return np.zeros(1), np.ones(1)
    mean = columns[MEAN]
    floor = np.maximum(1e-14 * np.abs(mean), 1.0 / _LARGEST)
    spread = np.maximum(np.maximum(columns[DEVIATION], columns[RESOLUTION] / CLIP), floor)
    centred = np.full(len(mean), bool(ledger[FIT_INTERCEPT]))
    if ledger[SPARSE]:
        centred &= columns[PRESENT] == ledger[ROWS]
    return np.where(centred, mean, 0.0), np.where(centred, spread, np.hypot(mean, spread))


def of_non_zeros(ledger: Floats, columns: Floats) -> Floats:
    """Turn the statistics of dense rows into those that sparse rows would have left, roughly."""
    gapped = columns[PRESENT] < ledger[ROWS]
    present = columns[PRESENT, gapped]
    size = np.hypot(columns[MEAN, gapped], columns[DEVIATION, gapped])
    size = np.maximum(size * np.sqrt(ledger[ROWS] / present.clip(1)), columns[RESOLUTION, gapped])
    converted = columns.copy()
    converted[COUNT, gapped] = np.minimum(present, HORIZON)
    converted[MEAN, gapped] = converted[PREVIOUS, gapped] = size
    converted[DEVIATION, gapped] = converted[RESOLUTION, gapped] = 0.0
    return converted
