"""What a series' past says of a row: its level, its spread and its seasons.

A history is an array with a line for each time: the time, the number of rows, and their mean
target. With classes there is a mean for each. A row sees only the lines before its cut-off.
"""

import math
from typing import Any

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._jit.compiling import Kernel, subroutine

TIME, COUNT, VALUES = range(3)

# What `describe` writes for a row: these five, then `OF_LEVEL`, then `OF_SEASON` for each season.
LEVEL, SIZE, AGE, N_SEEN, SPREAD, FORECASTS = range(6)
OF_LEVEL = "last", "mean of 2", "mean of 8", "mean of 32", "mean of 200"
OF_SEASON = "last", "median", "mean", "adjusted", "mean of 32"
_SEASONS = FORECASTS + len(OF_LEVEL)  # Where the first begins.

_MEMORIES = 2.0, 8.0, 32.0, 200.0
_YOUNG = 8  # Lines are counted only up to here, or trees would use their number as a clock.
_N_CYCLES, _N_FOR_MEDIAN, _N_ADJUSTED, _CYCLE_FADING = 32, 5, 8, 0.7
_WILD = 30.0  # A value this many times as large as any before it is taken for a typo.
_N_RECENT = 256  # A closure is looked for in this many lines.
_N_STEPS = 48  # The spread is the root mean square of this many changes.
_NOISE = 0.4  # In spreads: about four standard errors of the mean of 32.


@subroutine
def _means(values: Floats, memory: float, with_zeros: bool) -> tuple[float, float]:
    """Return fading means of the values and of their sizes."""
    total, size, weights, weight = 0.0, 0.0, 1e-300, 1.0
    for j in range(len(values) - 1, -1, -1):
        if with_zeros or values[j]:
            total, size = total + weight * values[j], size + weight * abs(values[j])
            weights, weight = weights + weight, weight * (1.0 - 1.0 / memory)
            if weight < 0.05:
                break
    return total / weights, size / weights


@subroutine
def _count_before(times: Floats, time: float) -> int:
    """Do as `np.searchsorted`, which code that may not allocate cannot call."""
    low, high = 0, len(times)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if times[middle] < time else (low, middle)
    return low


@subroutine
def _median(values: Floats) -> float:
    """Sort a few values in place, and return their median."""
    for i in range(len(values)):
        for j in range(i):
            values[j], values[i] = min(values[i], values[j]), max(values[i], values[j])
    return (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2


@subroutine
def _find_cycles(
    times: Floats, time: float, step: float, season: Floats, shift: float, found: Floats
) -> int:
    """Write the line and the lag of the same place in each earlier cycle, and return how many."""
    n_found, length, grid = 0, season[0], season[1]
    first = max(math.ceil((time - times[-1] - step / 2) / length), 1)
    for cycle in range(first, first + _N_CYCLES):
        lag = round((cycle * length + shift) / grid) * grid
        line = _count_before(times, time - lag + step / 2) - 1
        if line < 0:
            break
        if times[line] >= time - lag - step / 2:
            found[n_found, 0], found[n_found, 1], n_found = line, lag, n_found + 1
    return n_found


@subroutine
def _unsteadiness(values: Floats, found: Floats) -> float:
    """Return the mean change from one of the lines found to the next."""
    total = 0.0
    for k in range(1, len(found)):
        total += abs(values[int(found[k, 0])] - values[int(found[k - 1, 0])])
    return total / (len(found) - 1) if len(found) > 1 else math.inf


@subroutine
def _season(times: Floats, values: Floats, step: float, found: Floats, out: Floats) -> None:
    """Write `OF_SEASON`, from the lines found in earlier cycles, which are overwritten.

    The adjusted value moves from today's level as far as that place moved from the level then.
    """
    total, weights, moved, sizes, weight = 0.0, 0.0, 0.0, 0.0, 1.0
    for k in range(len(found)):
        value = found[k, 0] = values[int(found[k, 0])]
        total, weights = total + weight * value, weights + weight
        out[4] = value if not k else out[4] + (value - out[4]) / (k + 1)
        end = _count_before(times, times[-1] - found[k, 1] + step / 2) if k < _N_ADJUSTED else 0
        if end:
            level, size = _means(values[:end], 6.0, True)
            moved, sizes = moved + weight * (value - level), sizes + weight * size
        weight *= _CYCLE_FADING
    level, size = _means(values, 6.0, True)
    out[0], out[2] = found[0, 0], total / weights
    out[3] = level + moved * min(size / sizes, 4.0 / weights) if sizes else out[2]
    out[1] = _median(found[:_N_FOR_MEDIAN, 0])


@subroutine
def _scale(values: Floats, out: Floats) -> None:
    """Write the spread, the level and the size. Zeros, as of closed days, move only the first.

    The level leaves the long mean only as far as the recent one differs by more than noise.
    """
    n_steps = min(len(values) - 1, _N_STEPS)
    for j in range(len(values) - n_steps, len(values)):
        out[SPREAD] = math.hypot(out[SPREAD], (values[j] - values[j - 1]) / math.sqrt(n_steps))
    recent, recent_size = _means(values, _MEMORIES[2], False)
    long, long_size = _means(values, _MEMORIES[3], False)
    share = 1.0 / (1.0 + (_NOISE * out[SPREAD] / (abs(recent - long) + 1e-300)) ** 2)
    out[LEVEL] = long + share * (recent - long)
    out[SIZE] = long_size + share * (recent_size - long_size)


@subroutine
def _closure(values: Floats) -> tuple[int, int]:
    """Return where a long run of zeros began and ended, if the series is otherwise seldom zero."""
    first, start, stop, second, run, n_zeros = max(len(values) - _N_RECENT, 0), 0, 0, 0, 0, 0
    for j in range(first, len(values)):
        if values[j] and run:
            second = max(second, min(run, stop - start))
            start, stop = (j - run, j) if run > stop - start else (start, stop)
        run, n_zeros = 0 if values[j] else run + 1, n_zeros + (not values[j])
    length = stop - start
    is_unusual = length >= max(_YOUNG, 3 * second) and 2 * n_zeros < len(values) - first + length
    return (start, stop) if is_unusual else (0, 0)


@subroutine
def _level(times: Floats, values: Floats, time: float, step: float, out: Floats) -> None:
    """Write all that does not depend on a season. The seasons start as the mean of 32."""
    _scale(values, out)
    out[AGE], out[N_SEEN] = max((time - times[-1]) / step, 1e-9), min(len(values), _YOUNG)
    out[FORECASTS] = values[-1]
    for k in range(len(_MEMORIES)):
        out[FORECASTS + 1 + k] = _means(values, _MEMORIES[k], True)[0]
    out[_SEASONS:] = out[_SEASONS - 2]


def _describe(
    history: Floats,
    rows: Integers,
    asked: Floats,
    step: float,
    seasons: Floats,
    shifts: Floats,
    are_numbers: bool,
    out: Floats,
) -> None:
    """Fill ``out[row, channel]``, given each row's time and cut-off, unless it has no past.

    Once a closure is over, only the seasons that are longer than it see it, since it may recur.
    Of two ``shifts[row, season]``, the one is taken by which earlier cycles agree better.
    """
    found = np.empty((2, _N_CYCLES, 2))
    for row in rows:
        time, whole = asked[row, 0], history[: _count_before(history[:, TIME], asked[row, 1])]
        start, stop = _closure(whole[:, VALUES]) if are_numbers else (0, 0)
        opened = np.concatenate((whole[:start], whole[stop:])) if stop else whole
        closed_for = whole[stop, TIME] - whole[start, TIME] if stop else 0.0
        for channel in range(min(whole.shape[1] - VALUES, out.shape[1]) if len(whole) else 0):
            own = out[row, channel]
            _level(opened[:, TIME], opened[:, VALUES + channel], time, step, own)
            for k in range(len(seasons)):
                lines = whole if seasons[k, 0] > closed_for else opened
                times, values = lines[:, TIME], lines[:, VALUES + channel]
                shift, other_shift = shifts[row, k]
                best = found[0, : _find_cycles(times, time, step, seasons[k], shift, found[0])]
                if other_shift != shift:
                    n_found = _find_cycles(times, time, step, seasons[k], other_shift, found[1])
                    if _unsteadiness(values, found[1, :n_found]) < _unsteadiness(values, best):
                        best = found[1, :n_found]
                if len(best):
                    _season(times, values, step, best, own[_SEASONS + k * len(OF_SEASON) :])


@subroutine
def _is_typo(history: Floats) -> bool:
    """Return whether the last value dwarfs all before it. The second such in a row is a jump."""
    if len(history) <= _YOUNG or not history[-2, COUNT]:
        return False
    largest = 0.0
    for j in range(len(history) - 2, -1, -1):
        largest = max(largest, abs(history[j, VALUES]))
        if abs(history[-1, VALUES]) <= _WILD * largest:
            return False
    return largest > 0.0


def _merge(old: Floats, new: Floats) -> Floats:
    """Return a history with more lines, which are in order. Those of one time become one.

    A typo's line repeats the value before it, and has a count of 0.
    """
    merged, n_lines, i, j = np.zeros((len(old) + len(new), new.shape[1])), 0, 0, 0
    while i + j < len(merged):
        is_old = j == len(new) or (i < len(old) and old[i, TIME] <= new[j, TIME])
        source, line = (old, i) if is_old else (new, j)
        i, j = i + is_old, j + (not is_old)
        n_lines += not n_lines or merged[n_lines - 1, TIME] != source[line, TIME]
        at = n_lines - 1
        merged[at, TIME] = source[line, TIME]
        merged[at, COUNT] += source[line, COUNT]
        share = source[line, COUNT] / merged[at, COUNT] if merged[at, COUNT] else 1.0
        for k in range(VALUES, merged.shape[1]):
            value = source[line, k] if k < source.shape[1] else 0.0
            merged[at, k] += share * (value - merged[at, k])
        if not is_old and merged[at, COUNT] == 1 and _is_typo(merged[:n_lines]):
            merged[at, COUNT], merged[at, VALUES] = 0.0, merged[at - 1, VALUES]
    return merged[:n_lines].copy()


describe: Any = Kernel(_describe)
merge: Any = Kernel(_merge)
