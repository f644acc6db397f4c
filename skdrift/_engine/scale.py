"""The running centre and scale of a target that is a number, which no wild value can spoil."""

import math

from skdrift._engine.number_pool import Scratch
from skdrift._experts.base import Row
from skdrift._experts.stream import HORIZON, averaging_rate
from skdrift._jit.arrays import Floats, Record
from skdrift._jit.compiling import step
from skdrift._numerics import clip

_WILD = 10.0  # A target is wild if it is this many times as far from the centre as any of late.
_ERROR_MEMORY = 1000.0
_MAX_ERROR = 20.0  # In usual errors.
_MAX_STANDARDISED = 10.0
_BEYOND = 3.0  # An error is an outlier if it is this many times the greatest of late.
_HEAVY_TAIL = 2.0  # If `root_square / deviation` exceeds this, a few rows dominate the mean.
_TINY = 1e-300


@step
def _start(stream: Record, label: float) -> None:
    """Take the median of the first three targets as the centre. `reach` holds the second."""
    first, second = stream.centre, stream.reach
    if stream.n_rows == 0:
        stream.centre = label
    elif stream.n_rows == 1:
        stream.reach = label
    else:
        low, high = min(first, second, label), max(first, second, label)
        stream.centre = max(min(first, second), min(max(first, second), label))
        stream.reach = min(stream.centre - low, high - stream.centre)


@step
def admit(
    state: tuple[()], pool: Scratch, row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    """Describe a target in the stream's record, or have the row passed over.

    The first two rows are passed over, since either could be wild. Each wild target doubles the
    reach, so that a real jump is followed after a few rows.
    """
    stream = row.stream
    stream.is_never_negative = label >= 0.0 and (stream.is_never_negative or not stream.n_rows)
    if stream.n_rows < 3:
        _start(stream, label)
    distance = abs(label - stream.centre)
    stream.is_passed_over = stream.n_rows < 2 or distance > _WILD * stream.reach
    if stream.is_passed_over:
        if stream.n_rows >= 2:
            stream.reach = 2.0 * stream.reach or distance / _WILD
        return
    stream.reach = max(stream.reach * (1.0 - 1.0 / HORIZON), distance)
    rate = min(weight * averaging_rate(stream), 1.0)
    stream.deviation += rate * (distance - stream.deviation)
    kept = math.sqrt(1.0 - rate) * stream.root_square
    stream.root_square = math.hypot(kept, math.sqrt(rate) * distance)
    stream.evidence = (
        min(_HEAVY_TAIL * (stream.deviation + _TINY) / (stream.root_square + _TINY), 1.0) ** 2
    )
    standardised = (label - stream.centre) / (stream.deviation + _TINY)
    stream.standardised = clip(standardised, _MAX_STANDARDISED)
    stream.moved = rate * (label - stream.centre)
    stream.centre += stream.moved

    # An early forecast may have been made from a wild first target.
    error = min(abs(label - pool.served[0]), _WILD * stream.reach)
    stream.error_bound = _BEYOND * stream.largest_error or error
    largest = stream.largest_error * (1.0 - averaging_rate(stream))
    stream.largest_error = max(largest, min(error, stream.error_bound))
    stream.error = min(error, _MAX_ERROR * stream.usual_error or error)
    rate = max(rate, min(weight, 1.0) / _ERROR_MEMORY)
    stream.usual_error += rate * (stream.error - stream.usual_error)
