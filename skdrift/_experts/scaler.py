"""Causal standardisation: each row is scaled by the statistics of the rows before it.

No single value can spoil the statistics. It counts as lying at most `CLIP` deviations from the
mean, and the mean starts from the median of the first three values. Statistics that a jump has
left far too wide are renewed. Nothing in the user's units is ever squared, so any unit will do.

A standardised row starts with the intercept's input. A sparse row comes with `slots`, the index
of each entry's weight, and is standardised by the statistics of each column's non-zeros, so that
its zeros stay zero.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._experts.stream import HORIZON, averaging_rate
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Integers, Record, allocate, blank, each, take
from skdrift._jit.compiling import step
from skdrift._numerics import clip

CLIP, _FARTHEST = 6.0, 1e6
_LARGEST = 1e300  # Values are cut here, so that their differences are finite.
_ROUNDING = 1e-14  # Changes this small, relative to the mean, are rounding errors.
# Statistics are stale if `_CALM_SAMPLES` values, taken every `_STRIDE` rows, all lie within
# `_CALM_BAND` deviations of the first. A steadily rising column leaves that band sooner.
_STRIDE, _CALM_SAMPLES, _CALM_BAND = 13, 40.0, 1 / 64
# A sparse column is centred once the mean interval between its values, in rows, falls to the first
# of these, and until it rises past the second. An interval counts as `_MAX_INTERVAL` at most.
_USUAL_INTERVAL, _RARE_INTERVAL = 1 / 0.95, 1 / 0.9
YOUNG = 64.0  # With fewer values than this, the held statistics are updated at every row.
_MAX_SHIFT, _MAX_GAIN = 0.7, 1.4
_MAX_INTERVAL, _INTERVAL_MEMORY = 4.0, 256.0


class Scaler(NamedTuple):
    """The statistics of each input."""

    size: Floats  # How many values the mean stands for.
    mean: Floats
    deviation: Floats
    previous: Floats  # The latest value.
    resolution: Floats  # The smallest change between successive values; 0 until there is one.
    present: Floats  # In how many rows the input was not zero.
    anchor: Floats  # A recent value,
    calm: Floats  # and how many samples running have changed and yet stayed very close to it.
    # For a target that is a number, the mean and the spread in use. They are updated only now and
    # then. Updates at every row would add noise, and would give a steady trend a constant z.
    held_mean: Floats
    held_spread: Floats
    lowest: Floats
    highest: Floats
    # How often a value beyond the clip has been tried as a forecast, and how often it was right.
    far_trials: Floats
    far_hits: Floats
    # In the sparse layout alone:
    last_row: Floats  # How many rows had been learnt with the latest value.
    interval: Floats  # The mean number of rows from one value to the next.
    usual: Floats  # 1 if the input is nearly always there.


def declare(n_inputs: int) -> Scaler:
    """Declare the statistics of this many inputs."""
    return Scaler(*[blank(n_inputs)] * len(Scaler._fields))


@step
def spread_of(scaler: Scaler, j: int) -> float:
    """Return the deviation, floored so that a rare 1 is not clipped nor rounding magnified."""
    floor = max(_ROUNDING * abs(scaler.mean[j]), 1.0 / _LARGEST)
    return max(scaler.deviation[j], scaler.resolution[j] * (1.0 / CLIP), floor)


@step
def _limit(stream: Record, size: float) -> float:
    """Return the largest |z|: small after few values, and vast where the filters clip it."""
    return _FARTHEST if stream.numeric and size >= YOUNG else min(CLIP, size)


@step
def _centred(scaler: Scaler, stream: Record, j: int, value: float) -> float:
    z = clip((value - scaler.mean[j]) / spread_of(scaler, j), _limit(stream, scaler.size[j]))
    return z if value == value else 0.0


@step
def _uncentred(scaler: Scaler, stream: Record, j: int, value: float) -> float:
    limit = _limit(stream, scaler.size[j] + 1.0)
    z = clip(value / math.hypot(scaler.mean[j], spread_of(scaler, j)), limit)
    return z if value == value else 0.0


@step
def _absorb_value(scaler: Scaler, j: int, value: float) -> None:
    """Add a value to column `j`: Welford's update, written without branches so it vectorises."""
    count, mean, previous = scaler.size[j], scaler.mean[j], scaler.previous[j]
    deviation, resolution = scaler.deviation[j], scaler.resolution[j]
    spread = spread_of(scaler, j)
    scaler.present[j] += 1.0 if value != 0.0 else 0.0
    known = value == value
    value = clip(value, _LARGEST) if known else previous
    number = count + 1.0 if known else 0.0  # Which value of the column this is.

    median = max(min(mean, previous), min(max(mean, previous), value))
    mean = median if number == 3.0 else mean
    mean = value if number == 1.0 else mean

    # One value far out is wild, but two running suggest that the column has moved: forget faster.
    moved = (min(abs(value - mean), abs(previous - mean)) > CLIP * spread) & (number > 9.0)
    count = min(max(count, number), HORIZON) * (0.95 if moved else 1.0)
    inverse = 1.0 / (spread * max(count, 1.0))  # Divisions take most of the time, so there is one.
    unit = inverse * max(count, 1.0)
    rate = inverse * spread if (number >= 3.0) & (resolution > 0.0) else 0.0
    z, ratio = clip((value - mean) * unit, CLIP), deviation * unit
    change = abs(value - previous) if number > 1.0 else 0.0
    finest = min(change, resolution)

    scaler.size[j] = count
    scaler.mean[j] = mean + rate * z * spread
    scaler.deviation[j] = spread * math.sqrt((1.0 - rate) * (ratio * ratio + rate * z * z))
    scaler.previous[j] = value
    scaler.resolution[j] = finest if finest > 0.0 else max(change, resolution)


@step
def _renew_if_stale(scaler: Scaler, j: int, value: float) -> None:
    """Start a column afresh if its deviation dwarfs its recent values, as after a jump."""
    if not scaler.deviation[j] and abs(value) > 0.0:  # Its only change so far may have been wild.
        scaler.resolution[j] = min(scaler.resolution[j], abs(value))
    if abs(value - scaler.anchor[j]) > _CALM_BAND * spread_of(scaler, j):
        scaler.anchor[j], scaler.calm[j] = clip(value, _LARGEST), 0.0
    elif abs(value - scaler.previous[j]) > 0.0:
        scaler.calm[j] += 1.0
        if scaler.calm[j] >= _CALM_SAMPLES:
            scaler.size[j] = scaler.deviation[j] = scaler.resolution[j] = scaler.calm[j] = 0.0


@step
def _absorb_dense(scaler: Scaler, x: Floats) -> int:
    """Add a dense row, and return how many columns have varied: the others must not count in N."""
    live = 0
    for j in range(len(x)):
        _absorb_value(scaler, j, x[j])
        live += scaler.resolution[j] > 0.0
    return live


@step
def _copy_bounded(x: Floats, z: Floats) -> None:
    """Copy a row. If it is `CLIP` times too long, scale it down, which keeps its score's sign."""
    for k in range(len(x)):
        z[k + 1] = clip(x[k], 1e150) if x[k] == x[k] else 0.0
    excess = vectors.dot(z, z) / (CLIP * CLIP * len(z))
    if excess > 1.0:
        shrink = 1.0 / math.sqrt(excess)
        for k in range(len(z)):
            z[k] *= shrink


@step
def _note_presence(scaler: Scaler, j: int, n_rows: int) -> None:
    """Decide whether a sparse input, which has just come again, is nearly always there."""
    interval = min(n_rows + 1.0 - scaler.last_row[j], _MAX_INTERVAL)
    scaler.last_row[j] = n_rows + 1.0
    scaler.interval[j] += (interval - scaler.interval[j]) / min(scaler.present[j], _INTERVAL_MEMORY)
    limit = _RARE_INTERVAL if scaler.usual[j] else _USUAL_INTERVAL
    scaler.usual[j] = scaler.interval[j] <= limit


@step
def standardize(scaler: Scaler, stream: Record, x: Floats, slots: Integers, z: Floats) -> None:
    """Write the intercept's input and the standardised values `x` into `z`; NaN becomes 0."""
    z[0] = stream.fit_intercept
    if not stream.standardize:
        _copy_bounded(x, z)
    elif stream.sparse:
        for k in range(len(x)):
            j = slots[k + 1] - 1
            if stream.fit_intercept and scaler.usual[j] and scaler.deviation[j]:
                z[k + 1] = _centred(scaler, stream, j, x[k])
            else:
                z[k + 1] = _uncentred(scaler, stream, j, x[k])
    elif stream.fit_intercept and stream.numeric:
        for j in range(len(x)):
            held = (x[j] - scaler.held_mean[j]) / max(scaler.held_spread[j], 1.0 / _LARGEST)
            z[j + 1] = clip(held, _limit(stream, scaler.size[j])) if x[j] == x[j] else 0.0
    elif stream.fit_intercept:
        for j in range(len(x)):
            z[j + 1] = _centred(scaler, stream, j, x[j])
    else:  # Centring would be an intercept by another name.
        for j in range(len(x)):
            z[j + 1] = _uncentred(scaler, stream, j, x[j])


@step
def absorb(scaler: Scaler, stream: Record, x: Floats, slots: Integers, z: Floats) -> None:
    """Add the row `x`, standardised as `z`, to the statistics and to the effective dimension."""
    if stream.standardize and stream.n_rows % _STRIDE == 0:
        for k in range(len(x)):
            _renew_if_stale(scaler, slots[k + 1] - 1 if stream.sparse else k, x[k])
    if stream.sparse:
        for k in range(len(x) if stream.standardize else 0):
            _absorb_value(scaler, slots[k + 1] - 1, x[k])
            _note_presence(scaler, slots[k + 1] - 1, stream.n_rows)
        length = max(vectors.dot(z, z), 1.0)
        stream.dimension += averaging_rate(stream) * (length - stream.dimension)
    else:
        live = _absorb_dense(scaler, x) if stream.standardize else len(x)
        stream.dimension = max(live + stream.fit_intercept, 1.0)
        for j in range(len(x) if stream.numeric else 0):
            spread, held = spread_of(scaler, j), scaler.held_spread[j]
            is_first, value = scaler.size[j] <= 1.0, scaler.previous[j]
            scaler.lowest[j] = value if is_first else min(scaler.lowest[j], value)
            scaler.highest[j] = value if is_first else max(scaler.highest[j], value)
            has_moved = abs(scaler.mean[j] - scaler.held_mean[j]) > _MAX_SHIFT * held
            if (
                scaler.size[j] < YOUNG
                or has_moved
                or max(spread, held) > _MAX_GAIN * min(spread, held)
            ):
                scaler.held_mean[j], scaler.held_spread[j] = scaler.mean[j], spread


def rearranged(scaler: Scaler, stream: Record, sources: Integers) -> Scaler:
    """Return the statistics of the dense inputs `sources`. A new one, −1, has been zero so far."""
    scaler = each(lambda statistic: take(statistic, sources), scaler)
    scaler.size[sources < 0] = min(stream.n_rows, HORIZON)
    return scaler


def affine_map(scaler: Scaler, stream: Record) -> tuple[Floats, Floats]:
    """Return the `centre` and `scale` for which z = (x − centre) / scale, short of clipping."""
    mean = scaler.mean
    if not stream.standardize:
        return np.zeros(len(mean)), np.ones(len(mean))
    floor = np.maximum(_ROUNDING * np.abs(mean), 1.0 / _LARGEST)
    spread = np.maximum(np.maximum(scaler.deviation, scaler.resolution / CLIP), floor)
    if stream.numeric and stream.fit_intercept and not stream.sparse:
        return scaler.held_mean, np.maximum(scaler.held_spread, 1.0 / _LARGEST)
    centred = np.full(len(mean), stream.fit_intercept)
    if stream.sparse:
        centred &= (scaler.usual > 0) & (scaler.deviation > 0)
    return np.where(centred, mean, 0.0), np.where(centred, spread, np.hypot(mean, spread))


def of_non_zeros(scaler: Scaler, n_rows: int) -> Scaler:
    """Turn the statistics of dense rows into those that sparse rows would have left, roughly."""
    scaler = allocate(scaler)
    intervals = n_rows / scaler.present.clip(1)
    scaler.last_row[:], scaler.interval[:] = n_rows, np.minimum(intervals, _MAX_INTERVAL)
    scaler.usual[:] = (intervals <= _USUAL_INTERVAL) & (scaler.present > 0)
    gapped = scaler.usual == 0
    rms = np.hypot(scaler.mean, scaler.deviation) * np.sqrt(intervals)
    scaler.size[gapped] = np.minimum(scaler.present, HORIZON)[gapped]
    scaler.mean[gapped] = scaler.previous[gapped] = np.maximum(rms, scaler.resolution)[gapped]
    scaler.deviation[gapped] = scaler.resolution[gapped] = 0.0
    return scaler
