"""The latest rows, kept column by column in a ring, and the random numbers that sample them.

Each column has an origin and a unit, so that single precision is enough. They are 0 and 1 until
most of the column's changes have been too fine or too large to keep. A gap, a wild value or a
common one such as 0 cannot move them.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skdrift._experts.base import Shape
from skdrift._jit.arrays import Floats, Record, Records, blank, blank_record, record_type
from skdrift._jit.compiling import step
from skdrift._numerics import clip

Singles: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.unsignedinteger[Any]]  # Unsigned ones are faster to look up.

# A gap is kept below every number. It is finite, so that two gaps are at distance 0.
GAP = np.float32(-3e38)

_MAX_ROWS = 2**15
_MAX_VALUES = 2**22  # Rows times columns.
_MAX_SCORES = 2**19  # Rows times classes,
_MANY_CLASSES, _ROWS_FOR_MANY = 256, 4096  # unless that would leave each class too few rows.

# The minimal standard generator (Park, Miller & Stockmeyer 1993), whose state is one integer.
_MULTIPLIER = 48_271
_MODULUS = 2**31 - 1

_STATUS = record_type(n_rows=np.int64, seed=np.int64)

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
_FINEST = 2.0**-13  # A change this small, relative to its value, keeps only eleven bits.
_RANGE = 1e15
_MAJORITY = 4  # The votes needed for new units. It doubles each time, so that changes die out.


class Window(NamedTuple):
    """Row number n of the stream is at the index n % capacity."""

    status: Records
    is_level: NDArray[np.bool_]
    units: Records
    values: Singles  # (columns, capacity). A level is its code plus 1, or 0 if it was unseen.
    targets: Any  # The rows' classes, or their numbers.
    weights: Singles
    errors: Floats  # (1, capacity): the size of the error in what was served. Empty for classes.


def capacity_for(shape: Shape) -> int:
    """Return how many rows are kept: a power of two, smaller for many columns or classes."""
    n_columns = max(len(shape.is_level), 1)
    allowed = _ROWS_FOR_MANY if shape.n_outputs > _MANY_CLASSES else _MAX_SCORES // shape.n_outputs
    most = min(_MAX_ROWS, _MAX_VALUES // n_columns, allowed)
    return 1 << (most.bit_length() - 1)


def declare(shape: Shape, seed: int, *, numeric: bool) -> Window:
    """Declare an empty window."""
    capacity = capacity_for(shape)
    scrambled = int(np.random.SeedSequence(seed).generate_state(1)[0])
    return Window(
        status=blank_record(_STATUS, seed=1 + scrambled % (_MODULUS - 1)),
        is_level=np.array(shape.is_level, bool),
        units=blank_record(UNITS, len(shape.is_level), scale=1.0),
        values=blank(len(shape.is_level), capacity, dtype=np.float32),
        targets=blank(capacity, dtype=float if numeric else np.uint16),
        weights=blank(capacity, dtype=np.float32),
        errors=blank(int(numeric), capacity),
    )


def keep_latest(array: np.ndarray, n_rows: int, capacity: int) -> np.ndarray:
    """Return an array whose last axis is a ring, as a ring of a smaller capacity."""
    latest = max(n_rows, capacity) - 1
    numbers = latest - (latest - np.arange(capacity)) % capacity
    return array[..., numbers % array.shape[-1]]


@step
def n_kept(window: Window) -> int:
    """Return how many rows there are. They fill the first indices."""
    return min(window.status[0].n_rows, len(window.targets))


@step
def index_of(window: Window, age: int) -> int:
    """Return the index of a row; the latest has age 0."""
    return (window.status[0].n_rows - 1 - age) & (len(window.targets) - 1)


@step
def uniform(status: Records) -> float:
    """Return a random number between 0 and 1, both excluded."""
    status[0].seed = status[0].seed * _MULTIPLIER % _MODULUS
    return status[0].seed * (1.0 / _MODULUS)


@step
def _in_units(units: Record, value: float) -> float:
    """Return a number as the window keeps it."""
    return clip((value - units.origin) * units.scale, LARGEST)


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
    """Return a kept value or a threshold in other units. `GAP`, NaN and infinity stay."""
    value = (kept / units.scale + (units.origin - origin)) / unit
    return clip(value, LARGEST) if abs(kept) < 2.0 * LARGEST else kept


@step
def read(window: Any, table: Floats, values: Singles) -> None:
    """Write a row of the table to `values`, in the form in which rows are kept."""
    for column in range(len(values)):
        value = max(table[column] + 1.0, 0.0) if window.is_level[column] else table[column]
        values[column] = _in_units(window.units[column], value) if value == value else GAP


@step
def append(window: Window, values: Singles, label: float, weight: float) -> int:
    """Keep a row, in place of the oldest if there is no room, and return its index."""
    window.status[0].n_rows += 1
    index = index_of(window, 0)
    for column in range(len(values)):
        window.values[column, index] = values[column]
    window.targets[index] = label
    window.weights[index] = weight
    return index


def recall(window: Window, ages: Any) -> Floats:
    """Return ``values[column, row]`` for the rows of these ages, in the user's units."""
    values, units = window.values[:, index_of(window, ages)], window.units[:, None]
    return np.where(values == GAP, np.nan, values / units["scale"] + units["origin"])
