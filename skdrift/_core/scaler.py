"""Causal standardisation: each row is scaled by the statistics of the rows before it.

No single value can spoil the statistics. It counts as lying at most `CLIP` deviations from the
mean, and the mean starts from the median of the first three values. Statistics that a jump has
left far too wide are renewed. Nothing in the user's units is ever squared, so any unit will do.

A standardised row starts with the intercept's input. A sparse row comes with `where`, the place
of each of its values in such a row, and is standardised by the statistics of each column's
non-zeros, so that its zeros stay zero. `where` is None for a dense row, and numba compiles the
other branch away.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from skdrift._core.jit import reduction, step
from skdrift._core.ledger import (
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
_ROUNDING = 1e-14  # Changes this small, relative to the mean, are rounding errors.
_NEARLY_ALWAYS = 0.95
# Statistics are stale if `_CALM_SAMPLES` values, taken every `_STRIDE` rows, all lie within
# `_CALM_BAND` deviations of the first. A clock crosses that band three times as fast.
_STRIDE, _CALM_SAMPLES, _CALM_BAND = 13, 40.0, 1 / 64


class Columns(NamedTuple):
    """The statistics of each column.

    They are stored as the rows of one array. Steps get them apart, because a loop over several
    rows of one array is not vectorised.
    """

    size: Floats  # How many values the mean stands for.
    mean: Floats
    deviation: Floats
    previous: Floats  # The latest value.
    resolution: Floats  # The smallest change between successive values; 0 until there is one.
    present: Floats  # In how many rows the column was not zero.
    anchor: Floats  # A recent value,
    calm: Floats  # and how many samples running have changed and yet stayed very close to it.


@step
def by_name(table: Floats) -> Columns:
    """Return views of the rows of the scaler's array."""
    return Columns(table[0], table[1], table[2], table[3], table[4], table[5], table[6], table[7])


@step
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@step
def _spread(columns: Columns, j: int) -> float:
    """Return the deviation, floored so that a rare 1 is not clipped nor rounding magnified."""
    floor = max(_ROUNDING * abs(columns.mean[j]), 1.0 / _LARGEST)
    return max(columns.deviation[j], columns.resolution[j] * (1.0 / CLIP), floor)


@step
def _centred(columns: Columns, j: int, value: float) -> float:
    limit = min(CLIP, columns.size[j])  # Young statistics cannot call a value far out.
    z = _clip((value - columns.mean[j]) / _spread(columns, j), limit)
    return z if value == value else 0.0


@step
def _uncentred(columns: Columns, j: int, value: float) -> float:
    limit = min(CLIP, columns.size[j] + 1.0)
    z = _clip(value / math.hypot(columns.mean[j], _spread(columns, j)), limit)
    return z if value == value else 0.0


@step
def _is_usual(present: Any, deviation: Any, ledger: Floats) -> Any:
    """Return whether to centre a sparse column: one that varies and is nearly always there."""
    return (present >= _NEARLY_ALWAYS * ledger[ROWS]) & (deviation > 0)


@step
def _absorb_value(columns: Columns, j: int, value: float) -> None:
    """Add a value to column `j`: Welford's update, written without branches so it vectorises."""
    count, mean, previous = columns.size[j], columns.mean[j], columns.previous[j]
    deviation, resolution = columns.deviation[j], columns.resolution[j]
    spread = _spread(columns, j)
    columns.present[j] += 1.0 if value != 0.0 else 0.0
    known = value == value
    value = _clip(value, _LARGEST) if known else previous
    number = count + 1.0 if known else 0.0  # Which value of the column this is.

    median = max(min(mean, previous), min(max(mean, previous), value))
    mean = median if number == 3.0 else mean
    mean = value if number == 1.0 else mean
    unit = 1.0 / spread
    z = _clip((value - mean) * unit, CLIP)

    # One value far out is wild, but two running suggest that the column has moved: forget faster.
    moved = (min(abs(value - mean), abs(previous - mean)) > CLIP * spread) & (number > 9.0)
    count = min(max(count, number), HORIZON) * (0.95 if moved else 1.0)
    rate = (1.0 if (number >= 3.0) & (resolution > 0.0) else 0.0) / max(count, 1.0)
    ratio = deviation * unit
    change = abs(value - previous) if number > 1.0 else 0.0
    finest = min(change, resolution)

    columns.size[j] = count
    columns.mean[j] = mean + rate * z * spread
    columns.deviation[j] = spread * math.sqrt((1.0 - rate) * (ratio * ratio + rate * z * z))
    columns.previous[j] = value
    columns.resolution[j] = finest if finest > 0.0 else max(change, resolution)


@step
def _renew_if_stale(columns: Columns, j: int, value: float) -> None:
    """Start a column afresh if its deviation dwarfs its recent values, as after a jump."""
    if not columns.deviation[j] and abs(value) > 0.0:  # Its only change so far may have been wild.
        columns.resolution[j] = min(columns.resolution[j], abs(value))
    if abs(value - columns.anchor[j]) > _CALM_BAND * _spread(columns, j):
        columns.anchor[j], columns.calm[j] = _clip(value, _LARGEST), 0.0
    elif abs(value - columns.previous[j]) > 0.0:
        columns.calm[j] += 1.0
        if columns.calm[j] >= _CALM_SAMPLES:
            columns.size[j] = columns.deviation[j] = columns.resolution[j] = columns.calm[j] = 0.0


@step
def _absorb_dense(columns: Columns, x: Floats) -> int:
    """Add a dense row, and return how many columns have varied: the others must not count in N."""
    live = 0
    for j in range(len(x)):
        _absorb_value(columns, j, x[j])
        live += columns.resolution[j] > 0.0
    return live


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
    x: Floats, where: Integers | None, ledger: Floats, columns: Columns, z: Floats
) -> None:
    """Write the intercept's input and the standardised values `x` into `z`; NaN becomes 0."""
    z[0] = ledger[FIT_INTERCEPT]
    if not ledger[STANDARDIZE]:
        _copy_bounded(x, z)
    elif where is not None:
        for k in range(len(x)):  # Ask for all the memory first, so that the waits overlap.
            z[k + 1] = columns.size[where[k + 1] - 1] + columns.calm[where[k + 1] - 1]
        for k in range(len(x)):
            j = where[k + 1] - 1
            usual = _is_usual(columns.present[j], columns.deviation[j], ledger)
            if x[k] and usual and ledger[FIT_INTERCEPT]:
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
def absorb(x: Floats, where: Integers | None, ledger: Floats, columns: Columns, z: Floats) -> None:
    """Add the row `x`, standardised as `z`, to the statistics and to the effective dimension."""
    if ledger[STANDARDIZE] and int(ledger[ROWS]) % _STRIDE == 0:
        for k in range(len(x)):
            if where is None:
                _renew_if_stale(columns, k, x[k])
            elif x[k]:
                _renew_if_stale(columns, where[k + 1] - 1, x[k])
    if where is not None:
        if ledger[STANDARDIZE]:
            for k in range(len(x)):
                if x[k]:
                    _absorb_value(columns, where[k + 1] - 1, x[k])
        length = max(squared_length(z), 1.0)
        ledger[DIMENSION] += averaging_rate(ledger) * (length - ledger[DIMENSION])
        return
    live = _absorb_dense(columns, x) if ledger[STANDARDIZE] else len(x)
    ledger[DIMENSION] = max(live + ledger[FIT_INTERCEPT], 1.0)


def memory_order(ledger: Floats) -> Literal["C", "F"]:
    """Return how to store the statistics: a sparse row wants those of one column side by side."""
    return "F" if ledger[SPARSE] else "C"


def zero_columns(n_columns: int, ledger: Floats) -> Floats:
    """Return the statistics of columns that have been zero in every row so far."""
    shape = len(Columns._fields), n_columns if ledger[STANDARDIZE] else 0
    table = np.zeros(shape, order=memory_order(ledger))
    if not ledger[SPARSE]:
        by_name(table).size[:] = min(ledger[ROWS], HORIZON)
    return table


def affine_map(ledger: Floats, table: Floats) -> tuple[Floats, Floats]:
    """Return the `centre` and `scale` for which z = (x − centre) / scale, short of clipping."""
    if not ledger[STANDARDIZE]:
        return np.zeros(1), np.ones(1)
    columns = by_name(table)
    mean = columns.mean
    floor = np.maximum(_ROUNDING * np.abs(mean), 1.0 / _LARGEST)
    spread = np.maximum(np.maximum(columns.deviation, columns.resolution / CLIP), floor)
    centred = np.full(len(mean), bool(ledger[FIT_INTERCEPT]))
    if ledger[SPARSE]:
        centred &= _is_usual(columns.present, columns.deviation, ledger)
    return np.where(centred, mean, 0.0), np.where(centred, spread, np.hypot(mean, spread))


def of_non_zeros(ledger: Floats, table: Floats) -> Floats:
    """Turn the statistics of dense rows into those that sparse rows would have left, roughly."""
    table = table.copy()
    columns = by_name(table)
    gapped = columns.present < _NEARLY_ALWAYS * ledger[ROWS]
    rms = np.hypot(columns.mean, columns.deviation) * np.sqrt(
        ledger[ROWS] / columns.present.clip(1)
    )
    columns.size[gapped] = np.minimum(columns.present, HORIZON)[gapped]
    columns.mean[gapped] = columns.previous[gapped] = np.maximum(rms, columns.resolution)[gapped]
    columns.deviation[gapped] = columns.resolution[gapped] = 0.0
    return table
