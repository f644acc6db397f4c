"""An origin and a unit for each column of the window, so that single precision is enough.

They are 0 and 1 until most of a column's changes have been too fine or too large to keep. A gap,
a wild value or a common one such as 0 cannot move them.
"""

import numpy as np

from skdrift._jit.arrays import Record, record_type
from skdrift._jit.compiling import step

UNITS = record_type(
    origin=float,
    scale=float,  # One over the unit.
    latest=float,  # The last two distinct values.
    earlier=float,
    votes=np.int64,  # How many more changes were kept badly than well, lately.
    n_moves=np.int64,
    n_rows=np.int64,  # Since the column appeared.
)

LARGEST = 1e30  # Of a value in the window.
_FINEST = 2.0**-13  # A change this small beside its value has only eleven bits left.
_RANGE = 1e15
_MAJORITY = 4  # It doubles with each move, so that a column that no units suit comes to rest.


@step
def in_units(units: Record, value: float) -> float:
    """Return a number as the window keeps it."""
    return min(max((value - units.origin) * units.scale, -LARGEST), LARGEST)


@step
def better_unit(units: Record, value: float) -> float:
    """Note a value. Return a new unit if one is due, with this value as the origin, or else 0."""
    units.n_rows += 1
    if value == units.latest or not abs(value) < 1e300:
        return 0.0
    near, far = abs(value - units.latest), abs(value - units.earlier)
    change = min(near, far) if far else near
    kept = change * units.scale
    is_fine = change < _FINEST * abs(value - units.origin) or kept < 1.0 / _RANGE
    is_vast = min(near, far, abs(units.latest - units.earlier)) * units.scale > _RANGE
    units.latest, units.earlier = value, units.latest
    units.votes = units.votes + 1 if is_fine or is_vast else max(units.votes - (far > 0.0), 0)
    return max(change, 1e-300) if units.votes >= _MAJORITY << units.n_moves else 0.0


@step
def converted(units: Record, origin: float, unit: float, kept: float) -> float:
    """Return a kept value or a threshold in other units. What marks a gap or a set is left."""
    value = (kept / units.scale + (units.origin - origin)) / unit
    return min(max(value, -LARGEST), LARGEST) if abs(kept) < 2.0 * LARGEST else kept
