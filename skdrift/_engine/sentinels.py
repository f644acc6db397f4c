"""Finding the sentinels, such as −999, that stand among a column's numbers for something else.

A sentinel is then read as a gap and given an input of its own. So a real value that is taken for
one keeps its effect, and costs only a coefficient.
"""

from collections import Counter

import numpy as np

from skdrift._experts.scaler import Scaler
from skdrift._jit.arrays import Floats, Records, blank_record, record_type
from skdrift._jit.compiling import step

_MAX_A_COLUMN = 4

# Rows are watched in spells. In each, a column has three suspects: its lowest value (negated), its
# highest, and its latest that is all nines.
_LOW, _HIGH, _NINES = range(3)
_SUSPECT = record_type(
    value=float,
    inner=float,  # The next value in from that end.
    reach=float,  # The farthest that `inner` has been, which slowly fades.
    last=float,  # The value in the spell before.
    count=np.int64,
    n_runs=np.int64,
    found=float,  # What the last spell found, or NaN.
)

_FIRST_SPELL, _LONGEST_SPELL = 32, 512
# In the long spells a quarter of the rows are watched, in bursts. Their period is a prime, so they
# come at every point of a column's own cycle.
_BURST, _BURST_PERIOD = 9, 37
_YOUNG = 1024
_REPEATS = 3
_LONGEST_RUN = 3.0  # On average.
_FADING = 0.05  # In a spell.
# A sentinel lies apart from the other values by this share of their range, and by more than this
# many of the column's smallest steps.
_APART, _STEPS = 0.2, 4.0
_FAR = 20.0  # In such ranges. A value this far out is a sentinel even if it comes in one run.


def declare(n_numbers: int) -> Records:
    """Declare the suspects of this many columns."""
    suspects = blank_record(_SUSPECT, value=-np.inf, inner=-np.inf, reach=-np.inf, found=np.nan)
    return np.broadcast_to(suspects, (n_numbers, 3))


def found(suspects: Records, known: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """Return the column and the value of each sentinel that the last spell has shown."""
    numbers, ends = np.nonzero(~np.isnan(suspects["found"]))
    pairs = zip(numbers.tolist(), suspects["found"][numbers, ends].tolist(), strict=True)
    counts = Counter(number for number, _ in known)
    return sorted(pair for pair in set(pairs) if counts[pair[0]] < _MAX_A_COLUMN)


@step
def _is_nines(value: float) -> bool:
    size, power = abs(value) + 1.0, 100.0 if value < 0.0 else 1000.0
    while power < min(size, 1e15):
        power *= 10.0
    return power == size


@step
def _note(suspects: Records, value: float, previous: float) -> None:
    for end in (_LOW, _HIGH):
        suspect, outward = suspects[end], value if end == _HIGH else -value
        if outward > suspect.value:
            suspect.value, suspect.inner = outward, suspect.value
            suspect.count = suspect.n_runs = 1
        elif outward == suspect.value:
            suspect.count += 1
            suspect.n_runs += value != previous
        elif outward > suspect.inner:
            suspect.inner = outward
    if abs(value) >= 99.0 and _is_nines(value):
        suspect = suspects[_NINES]
        if value == suspect.value:
            suspect.count += 1
        elif suspect.count < _REPEATS:
            suspect.value, suspect.count = value, 1


@step
def _stands_out(suspects: Records, end: int, resolution: float, n_rows: int) -> bool:
    """Return whether an end's value is apart from all that the column usually holds."""
    suspect, opposite = suspects[end], suspects[1 - end]
    gap = suspect.value - suspect.reach
    rest = suspect.reach + max(opposite.value, opposite.reach)
    if not rest > 0.0:
        return False
    only_negative = end == _LOW and suspect.value >= 1.0 and suspect.reach <= 0.0
    if gap > _FAR * rest or (only_negative and suspect.value == 1.0):
        return True
    # A sentinel is a whole number that comes and goes, unlike a value at which a column pauses.
    if suspect.n_runs < max(_REPEATS, suspect.count / _LONGEST_RUN) or suspect.value % 1.0:
        return False
    if suspect.value != suspect.last:
        return False
    least = _APART * max(_YOUNG / n_rows, 1.0)  # A young column has yet to show its range.
    return only_negative or gap > max(least * rest, _STEPS * resolution)


@step
def _judge(suspects: Records, resolution: float, n_rows: int) -> bool:
    """End a column's spell, and return whether it has shown a sentinel."""
    shown = False
    for end in (_LOW, _HIGH):
        suspect = suspects[end]
        if suspect.reach > suspect.inner > -np.inf:
            suspect.reach += _FADING * (suspect.inner - suspect.reach)
        suspect.reach = max(suspect.reach, suspect.inner)
    for end in range(3):
        suspect = suspects[end]
        is_found = suspect.count >= _REPEATS and (
            end == _NINES or _stands_out(suspects, end, resolution, n_rows)
        )
        suspect.found = (-suspect.value if end == _LOW else suspect.value) if is_found else np.nan
        shown |= is_found
    for end in range(3):
        suspects[end].last = suspects[end].value
        suspects[end].value, suspects[end].inner, suspects[end].count = -np.inf, -np.inf, 0
        if shown:  # It may have hidden another.
            suspects[end].reach = -np.inf
    return shown


@step
def watch(suspects: Records, scaler: Scaler, x: Floats, n_rows: int) -> bool:
    """Note a row before the scaler takes it in, and return whether a sentinel has been found."""
    shown, n_rows = False, n_rows + 1
    if n_rows < _LONGEST_SPELL or n_rows % _BURST_PERIOD < _BURST:
        for j in range(len(suspects)):
            is_inside = -suspects[j, _LOW].inner <= x[j] <= suspects[j, _HIGH].inner
            if not is_inside or (abs(x[j]) >= 99.0 and x[j] == np.floor(x[j])):
                _note(suspects[j], x[j], scaler.previous[j])
    if n_rows % _FIRST_SPELL == 0 and not (n_rows % _LONGEST_SPELL and n_rows & (n_rows - 1)):
        for j in range(len(suspects)):
            shown |= _judge(suspects[j], scaler.resolution[j], n_rows)
    return shown
