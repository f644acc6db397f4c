"""The few numbers that every learner keeps about its stream and its classes, and rows' weights."""

import math

import numpy as np

from skdrift._jit.arrays import Floats, Record, record_type
from skdrift._jit.compiling import step

# The statistics of a target that is a number.
OF_NUMBERS = {
    "numeric": np.bool_,
    "centre": float,  # Its running mean,
    "deviation": float,  # and its mean distance from that.
    "root_square": float,  # Its root mean square distance from that.
    "reach": float,  # About the greatest distance of late.
    "usual_error": float,  # The mean size of the errors in what was served.
    "largest_error": float,  # About the greatest of late.
    "lateness": float,  # By how many rows labels have lately been late.
    "is_never_negative": np.bool_,
    # and of the row in hand:
    "is_passed_over": np.bool_,
    "error": float,
    "error_bound": float,  # A larger error is taken for an outlier.
    "evidence": float,  # What a row tells of the mean: 1, unless most of that is in a few rows.
    "standardised": float,  # Its distance from the centre, in deviations.
    "moved": float,  # How far it has moved the centre.
}
STREAM_STATS = record_type(
    standardize=np.bool_,
    fit_intercept=np.bool_,
    sparse=np.bool_,
    balanced=np.bool_,
    tilts=np.bool_,  # Whether the classes' weights act on what is served, and not on the rows.
    n_rows=np.int64,  # How many have been learnt.
    last_change=np.int64,  # How many had been, once the latest abrupt change was found.
    n_copies=np.int64,  # How many were passed over, as copies of others.
    n_passed_over=np.int64,  # How many of those learnt were passed over, for a wild target.
    n_slots=np.int64,  # In the sparse layout, how many weights of a head are in use.
    dimension=float,  # The squared length of a typical standardised row: the papers' N.
    unit_weight=float,  # The weight of a recent row, divided by its class's.
    mean_weight=float,
    typical_weight=float,  # E[w²] / E[w].
    error_rate=float,
    **OF_NUMBERS,
)

# Running statistics remember about this many rows, so an old model adapts like a young one.
HORIZON = 10_000.0

# These bounds keep a few heavy rows from silencing all those after them.
_WEIGHT_HORIZON = 1000.0
_MAX_WEIGHT = 64.0  # In typical weights,
_MAX_TYPICAL_WEIGHT = 8.0  # and this in mean weights.
_FIRST_ROWS = 10  # Each of these also caps the running weights, in case the first was wild.
_UNIT_HORIZON = 100.0

_COUNT_DECAY = 0.999
_PRIOR_COUNT = 10.0  # A class is balanced as if it had this many more rows.


@step
def averaging_rate(stream: Record) -> float:
    """Return the share that the row in hand gets in a running mean."""
    return 1.0 / min(stream.n_rows + 1.0, HORIZON)


@step
def tilt(stream: Record, class_shares: Floats, class_weights: Floats, code: int) -> float:
    """Return the factor on a class's probability."""
    if stream.tilts and stream.balanced:
        return _balance(class_shares, code, averaging_rate(stream), class_weights[code])
    return class_weights[code]


@step
def _within_class(
    stream: Record, class_weights: Floats, code: int, rate: float, weight: float
) -> float:
    """Return a row's weight over its class's, which is a running geometric mean.

    By Bayes' rule, a weight that a whole class shares only multiplies its probability. Learnt as
    the rows' weight, it would pass a few rows of a rare class off as many.
    """
    if not stream.n_rows:
        stream.unit_weight = weight
    unit = stream.unit_weight
    ratio = min(max(weight / unit, 1e-100), 1e100)
    if ratio != class_weights[code]:
        class_weights[code] = class_weights[code] ** (1.0 - rate) * ratio**rate
        # If all the weights change, the unit follows, and not only the first class to show it.
        stream.unit_weight *= (ratio / class_weights[code]) ** (1.0 / _UNIT_HORIZON)
    return min(max(unit * (ratio / class_weights[code]), 1e-290), 1e290)


@step
def relative_weight(
    stream: Record, class_shares: Floats, class_weights: Floats, code: int, weight: float
) -> float:
    """Count a row of class `code`, and return its weight over the typical weight.

    There is no learning rate to absorb the weights' unit, so only their ratios may matter. Dividing
    by E[w²]/E[w] makes the weights add up to the effective number of rows (Kish 1965): heavy rows
    count about once, and light ones for less.
    """
    rate = averaging_rate(stream)
    for k in range(len(class_shares)):
        class_shares[k] += rate * ((k == code) - class_shares[k])
    weight = min(max(weight, 1e-290), 1e290)
    if stream.tilts:
        weight = _within_class(stream, class_weights, code, rate / class_shares[code], weight)
    elif stream.balanced:
        weight = _balance(class_shares, code, rate, weight)
    mean, typical = stream.mean_weight, stream.typical_weight
    if weight == mean == typical:
        return 1.0
    if stream.n_rows:
        weight = min(weight, _MAX_WEIGHT * typical)
    if stream.n_rows < _FIRST_ROWS:
        mean, typical = min(mean, _MAX_WEIGHT * weight), min(typical, _MAX_WEIGHT * weight)
    rate = max(rate, 1.0 / _WEIGHT_HORIZON)
    mean += rate * (weight - mean)
    typical = min(typical + rate * (weight / mean) * (weight - typical), _MAX_TYPICAL_WEIGHT * mean)
    stream.mean_weight, stream.typical_weight = mean, typical
    return weight / typical


@step
def _balance(shares: Floats, code: int, rate: float, weight: float) -> float:
    """Return a row's weight over its class's share, in which one row counts for `rate`."""
    return weight / (shares[code] + _PRIOR_COUNT * rate)


@step
def count_class(counts: Floats, code: int, weight: float) -> float:
    """Return the recent frequency of a class, and then count this row."""
    total = 0.0
    for k in range(len(counts)):
        counts[k] *= _COUNT_DECAY
        total += counts[k] + 1.0
    frequency = (counts[code] + 1.0) / total
    counts[code] += weight
    return frequency


@step
def cusum(total: float, guess: float, proba: float, weight: float) -> float:
    """Add to a sum, floored at 0, the nats by which `guess` has beaten `proba` on a label."""
    if total or guess > proba:
        return max(total + min(weight, 1.0) * math.log(guess / proba), 0.0)
    return 0.0
