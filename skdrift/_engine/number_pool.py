"""The pool of forecasts of a number, each of which is a mean and a spread.

The means get the weights, not negative and adding up to 1, that would have given the least squared
error of late (Breiman 1996). The spreads get theirs likewise, for the size of that mean's error.
The latest forecasts and their targets are kept, since quantiles are read from them.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._engine.pool import Members
from skdrift._experts.base import Row
from skdrift._jit.arrays import Floats, Integers, Record, Records, blank, record_type, take
from skdrift._jit.compiling import step, subroutine
from skdrift._numerics import clip

MEAN, SPREAD = range(2)
N_RECORDED = 4096
RECORD = record_type(mean=float, spread=float, target=float, weight=float)

_MEMORY, _MAX_MEMORY = 6000.0, 500_000.0
_LATE_MEMORY = 0.2  # The share of all rows that is remembered, if that is more and they are late.
_RIDGE = 10.0  # Draws the weights to the first forecast, which is the steadiest.
# The errors of a late round are correlated, so one lucky round can flatter a forecast. Its squared
# errors are raised by these shares. The second is for forecasts that follow the last few rows.
_LATE_PENALTY, _HASTY_PENALTY = 0.05, 20.0
_OUTLIER = 10.0  # In usual errors. A row counts for less beyond both this and the stream's bound.
_MAX_ERROR = 1e3
_ONE_SIDED = 0.6  # If the late errors' signs average this, half of their mean is added.
# The signs and the errors are averaged over so many times the rows by which labels are late.
_LAG_ROUNDS, _MIN_LATENESS = (16.0, 2.0), 10.0
_LUCK = 2.0  # In standard errors.
_MIN_SPREAD = 0.01  # In usual errors.
_N_STEPS = 4
_TIE = 1e-7
_TINY = 1e-300


class Pool(NamedTuple):
    weights: Floats  # (2, forecasts): of the means, and of the spreads.
    products: Floats  # (2, forecasts, forecasts): of their errors, in usual errors, fading.
    record: Records  # A ring.
    n_recorded: Integers
    trailing: Floats  # The mean sign of the pooled mean's late errors, and their mean.


class Scratch(NamedTuple):
    served: Floats
    pooled: Floats  # The mean, before anything is added to it.
    vector: Floats
    penalties: Floats  # The share by which a late forecast's squared error is overstated.


def declare(members: Members) -> Pool:
    """Declare a pool that has seen nothing, and serves the first forecast."""
    size = members.n_forecasts
    record, n_recorded = blank(N_RECORDED, dtype=RECORD), blank(1, dtype=np.int64)
    return Pool(np.eye(size)[[0, 0]], blank(2, size, size), record, n_recorded, blank(2))


def declare_scratch(members: Members) -> Scratch:
    """Declare the arrays that the steps work in."""
    penalties = np.full(members.n_forecasts, _LATE_PENALTY)
    penalties[[members.fallbacks[index] for index in members.prompt]] = _HASTY_PENALTY
    return Scratch(blank(2), blank(1), blank(members.n_forecasts), penalties)


def widened(pool: Pool, forecasts: Integers) -> Pool:
    """Return a pool with more forecasts, given each one's old index or −1.

    A new one starts with the record that the present weights would have had.
    """
    old = np.eye(pool.weights.shape[1])[forecasts]
    like = np.where(forecasts[:, None] < 0, pool.weights[:, None], old)
    products = like @ pool.products @ like.swapaxes(1, 2)
    return pool._replace(weights=take(pool.weights, forecasts), products=products)


def shares(pool: Pool, members: Members) -> Floats:
    """Return the weight of each forecast in the mean."""
    return pool.weights[MEAN].copy()


def recorded(pool: Pool) -> Records:
    """Return the latest forecasts and their targets, the oldest first."""
    return np.roll(pool.record[: pool.n_recorded[0]], -pool.n_recorded[0])


@step
def lag(pool: Pool, stream: Record) -> float:
    """Return how far late forecasts trail a trend; near 0 unless their errors share a sign."""
    sign, size = pool.trailing[0], pool.trailing[1]
    share = stream.fit_intercept * stream.evidence * sign**8 / (sign**8 + _ONE_SIDED**8)
    return share * size if sign * size > 0.0 else 0.0


@step
def _note_lag(pool: Pool, stream: Record, missed: float, weight: float) -> None:
    for i in range(2):
        memory = min(_LAG_ROUNDS[i] * max(stream.lateness, _MIN_LATENESS), stream.n_rows / 4 + 10)
        value = missed if i else float(np.sign(missed))
        pool.trailing[i] += min(weight, 1.0) * stream.evidence / memory * (value - pool.trailing[i])


@step
def _bounded(row: Row, forecasts: Floats, forecast: int, part: int) -> float:
    """Return part of a forecast, or a neutral value if it is missing or absurd."""
    value, stream = forecasts[forecast, part], row.stream
    neutral = stream.usual_error if part == SPREAD else stream.centre
    return value if abs(value - neutral) <= _MAX_ERROR * stream.reach else neutral


@step
def predict(pool: Pool, scratch: Scratch, row: Row, forecasts: Floats) -> None:
    """Write the mean and the spread to serve, given the experts' ``forecasts[forecast, part]``."""
    for part in range(2):
        first, total = _bounded(row, forecasts, 0, part), 0.0
        for e in range(1, len(forecasts)):  # Differences keep a large offset from being rounded.
            total += pool.weights[part, e] * (_bounded(row, forecasts, e, part) - first)
        scratch.served[part] = first + total
    scratch.pooled[0] = scratch.served[MEAN]
    scratch.served[MEAN] += lag(pool, row.stream)
    if row.stream.is_never_negative:
        scratch.served[MEAN] = max(scratch.served[MEAN], 0.0)
    scratch.served[SPREAD] = max(scratch.served[SPREAD], _MIN_SPREAD * row.stream.usual_error)


@subroutine
def _descend(weights: Floats, products: Floats, slopes: Floats, chance: float) -> None:
    """Move weight from the worst forecast that has any to the best, a few times (Platt 1998).

    To take weight from the first, another must gain more than `chance` times its distance from it.
    """
    for e in range(len(weights)):
        slopes[e] = _RIDGE * (weights[e] - (e == 0))
        distance = products[e, e] + products[0, 0] - 2.0 * products[0, e]
        slopes[e] += chance * math.sqrt(max(distance, 0.0))
    for other in range(len(weights)):
        for e in range(len(weights) if weights[other] else 0):
            slopes[e] += products[other, e] * weights[other]
    for _ in range(_N_STEPS):
        # A step leaves two slopes equal, and rounding must not choose between them.
        best, worst, margin = 0, -1, _TIE * abs(slopes[0])
        for e in range(len(weights)):
            best = e if slopes[e] < slopes[best] - margin else best
            worst = e if weights[e] and (worst < 0 or slopes[e] > slopes[worst] + margin) else worst
        curvature = products[best, best] + products[worst, worst] - 2.0 * products[best, worst]
        wanted = max(slopes[worst] - slopes[best], 0.0) / (curvature + 2.0 * _RIDGE)
        moved = min(wanted, weights[worst])
        weights[best] += moved
        weights[worst] -= moved
        slopes[best] += _RIDGE * moved
        slopes[worst] -= _RIDGE * moved
        for e in range(len(weights)):
            slopes[e] += moved * (products[best, e] - products[worst, e])


@step
def learn(
    pool: Pool, scratch: Scratch, row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    """Learn the target of the row that has just been predicted from `forecasts`."""
    stream, errors = row.stream, scratch.vector
    if row.outdated:  # The forecast predates a change, to which the experts have since adapted.
        return
    if scratch.served[SPREAD] > 0.0:
        entry = pool.record[pool.n_recorded[0] % N_RECORDED]
        entry.mean, entry.spread = scratch.served[MEAN], scratch.served[SPREAD]
        entry.target, entry.weight = label, weight
        pool.n_recorded[0] += 1
    unit = 1.0 / (stream.usual_error + _TINY)
    # The rows of a round share one shock, so on a large table the memory must span many rounds.
    late_memory = row.late * min(_LATE_MEMORY * stream.n_rows, _MAX_MEMORY)
    memory = max(_MEMORY / stream.evidence, late_memory)
    kept = 1.0 - min(weight, 1.0) / memory
    most = max(_OUTLIER * stream.usual_error, stream.error_bound) + _TINY
    share = weight * min(most / (abs(label - scratch.served[MEAN]) + _TINY), 1.0) ** 2
    _note_lag(pool, stream, clip(label - scratch.pooled[0], most) * row.late, weight)
    shocked = (_OUTLIER * stream.usual_error * unit) ** 2
    for part in range(2):
        wanted = stream.error if part == SPREAD else label
        for e in range(len(errors)):
            error = (_bounded(row, forecasts, e, part) - wanted) * unit
            errors[e] = clip(error, _MAX_ERROR)
        products = pool.products[part]
        for e in range(len(errors)):
            for other in range(len(errors)):
                products[e, other] = kept * products[e, other] + share * errors[e] * errors[other]
            square = min(errors[e] ** 2, shocked) * stream.evidence
            products[e, e] += row.late * scratch.penalties[e] * share * square
        # Where a few rows make up the errors, a forecast is easily right by luck.
        noise = math.sqrt(products[0, 0] / min(stream.n_rows, memory))
        _descend(pool.weights[part], products, errors, _LUCK * (1.0 - stream.evidence) * noise)
