"""The pool: one forecast from many. It sees only the experts' probabilities and the label.

The score of class k is Σₑ uₑ ln pₑₖ, and the pooled forecast is the scores' softmax. The weights u,
which may be negative, are followed by a logistic filter. That is slow to learn when a class is
rare, so what is served is a Bayesian average of the pooled forecast and a few fallbacks. One is
the base rate. It starts with most of the weight, so the others are served only once they beat it.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._experts import gaussian
from skdrift._experts.base import Row
from skdrift._experts.stream import averaging_rate, tilt
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Integers, blank, take
from skdrift._jit.compiling import short_loops, step
from skdrift._jit.simd import LANES, padded
from skdrift._targets import logistic

_FLOOR = 2e-4  # Spread over the classes and added to each forecast, so that none has a veto.
_PRIOR_VARIANCE = 0.05
_TRUST = 0.8
_NEW_WEIGHT = 0.2  # Of a forecast that joins later.
_BASE_SCALE = 2.0  # The base rate's own weight has this many times the standard deviation.
_BASE_START = 9.0  # Its first weight in the final average, over that of any other part.
# On sparse text of many classes the experts are ten times too cautious, so weights must grow large.
_MAX_SPARSE_VARIANCE = 1.0
_LATE_WEIGHT = 0.2  # The most that a late row counts for in the final average,
_LATE_STEP = 0.6  # and this share of that in the weights, which are many.
_SHOCK_KEPT = 1.0 - 1.0 / 300.0  # A residual is compared with those of about 300 rows before it,
_SHOCKS_KEPT = 1.0 - 1.0 / 1000.0  # and what they share is averaged over 1,000.
_SHOCK_COST = 1.4
_MAX_SHARED = 10.0  # Long runs of one label would otherwise stop the pool from learning.
_DECAY = 1e-5  # Toward the prior, at each row.
_SHARED = 1e-6  # Of the final average, spread evenly at each row, so that any part can come back.
_SHARED_LATE = 2e-4
_ERROR_MEMORY = 500.0
_BIAS_RATE = 0.02


class Pool(NamedTuple):
    offsets: Floats  # The weights, less one over the number of forecasts.
    reduction: Floats  # Of their covariance.
    average: Floats  # The weights of the final average: the fallbacks', and then the pool's.
    residuals: Floats  # Of late forecasts, summed for each class, fading.
    biases: Floats  # Added to each class's score, if there are trees.
    products: Floats  # Fading sums of each residual times those before it, and times itself.


class Scratch(NamedTuple):
    fallbacks: Integers  # These three are as in `Members`.
    prompt: Integers
    base: Integers
    class_shares: Floats  # The learner's own arrays, which are only read.
    class_weights: Floats
    logs: Floats  # (classes, forecasts): ln p, less that of class 0, since only differences matter.
    pooled: Floats
    averaged: Floats
    served: Floats  # That, tilted by the classes' weights.
    x: Floats
    gain: Floats
    sums: Floats


class Members(NamedTuple):
    """The forecasts that a pool is given."""

    n_forecasts: int
    n_outputs: int
    fallbacks: list[int]
    prompt: list[int]  # The indices, among those, of any that are no use when labels are late.
    base: int  # Which forecast is the base rate, or −1. A model with no intercept has none.
    trusted: list[int]  # Those that share most of the weight at first; some more than once.


def declare(members: Members) -> Pool:
    """Declare a pool that has seen nothing."""
    n_forecasts, n_classes, fallbacks, _, base, trusted = members
    offsets = np.zeros(padded(n_forecasts))
    if trusted:
        offsets[:n_forecasts] = (
            np.bincount(trusted, minlength=n_forecasts) / len(trusted) - 1 / n_forecasts
        )
    start = np.array([_BASE_START if forecast == base else 1.0 for forecast in fallbacks] + [1.0])
    return Pool(
        offsets=_TRUST * offsets,
        reduction=blank(gaussian.packed_size(n_forecasts)),
        average=start / start.sum(),
        residuals=blank(n_classes),
        biases=blank(n_classes * bool(trusted)),
        products=blank(2),
    )


def declare_scratch(members: Members) -> Scratch:
    """Declare the arrays that the steps work in."""
    n_forecasts, n_classes, fallbacks, prompt, base, _ = members
    size = padded(n_forecasts)
    return Scratch(
        fallbacks=np.array(fallbacks, np.int64),
        prompt=np.array(prompt, np.int64),
        base=np.array([base], np.int64),
        class_shares=blank(0),
        class_weights=blank(0),
        logs=blank(n_classes, size),
        pooled=blank(n_classes),
        averaged=blank(n_classes),
        served=blank(n_classes),
        x=blank(size),
        gain=blank(size),
        sums=blank(size * LANES),
    )


def widened(
    pool: Pool, fresh: Pool, forecasts: Integers, fallbacks: Integers, share: float
) -> Pool:
    """Return a pool with more forecasts and fallbacks, given the old index of each, or −1.

    The new ones take this `share` of the weight from the old. If it is 0, they add to it.
    """
    n_old, is_new = int(forecasts.max()) + 1, forecasts < 0
    weights = np.where(is_new, _NEW_WEIGHT, pool.offsets[forecasts] + 1 / n_old)
    if share:
        weights = np.where(is_new, share / is_new.sum(), weights * (1 - share))
    reduction = take(take(gaussian.unpack(pool.reduction, n_old), forecasts), forecasts, axis=0)
    average = np.where(fallbacks < 0, fresh.average[:-1], pool.average[fallbacks])
    average = np.append(average, pool.average[-1])
    return pool._replace(
        offsets=weights - 1 / len(weights),
        reduction=gaussian.pack(reduction),
        average=average / average.sum(),
    )


def shares(pool: Pool, members: Members) -> Floats:
    """Return the weight that each forecast has, all told, in what is served."""
    weights = pool.average[-1] * (pool.offsets[: members.n_forecasts] + 1 / members.n_forecasts)
    weights[members.fallbacks] += pool.average[:-1]
    return weights


@short_loops
def predict(pool: Pool, scratch: Scratch, row: Row, proba: Floats) -> None:
    """Write the forecast to serve, given the experts' ``proba[forecast, class]``."""
    (n_forecasts, n_classes), pooled = proba.shape, scratch.pooled
    floor, base = _FLOOR / n_classes, scratch.base[0]
    sharpening = -(pool.offsets[base] + 1.0 / n_forecasts) if base >= 0 else 0.0
    for k in range(n_classes):
        pooled[k] = pool.biases[k] if len(pool.biases) else 0.0
        for e in range(n_forecasts if k else 0):
            scratch.logs[k, e] = math.log((proba[e, k] + floor) / (proba[e, 0] + floor))
            pooled[k] += (pool.offsets[e] + 1.0 / n_forecasts) * scratch.logs[k, e]
        if k > 1 and sharpening > 0.0 and proba[base, k] > 0.0:
            # Dividing by the base rate of a class of a few rows would make it win far too often.
            count = max(scratch.class_shares[k] / averaging_rate(row.stream), 1.0)
            excess = n_classes * count * count * (proba[base, k] + floor)
            if excess < 1.0:
                scratch.logs[k, base] -= math.log(excess)
                pooled[k] += sharpening * math.log(excess)
    vectors.softmax(pooled)
    averaged, served = scratch.averaged, scratch.served
    for k in range(n_classes):
        averaged[k] = pool.average[-1] * pooled[k]
        for i in range(len(scratch.fallbacks)):
            averaged[k] += pool.average[i] * proba[scratch.fallbacks[i], k]
        served[k] = averaged[k] * tilt(row.stream, scratch.class_shares, scratch.class_weights, k)
    vectors.normalise(served)


@step
def _learn_weights(
    pool: Pool, scratch: Scratch, n_forecasts: int, prior: float, code: int, weight: float
) -> None:
    """Take the label as a logistic outcome: its own class against the rest.

    The covariance is that of weights on each forecast's log-ratio to the base rate, so that what a
    forecast loses goes to the base rate, and not to equal odds.
    """
    pooled, x, gain, miss = scratch.pooled, scratch.x, scratch.gain, 0.0
    for k in range(len(pooled)):
        miss += pooled[k] if k != code else 0.0
    gaussian.move(x, 0.0, 1.0, scratch.logs[code], n_forecasts)
    for k in range(len(pooled)):
        if k != code:
            gaussian.move(x, 1.0, -pooled[k] / miss, scratch.logs[k], n_forecasts)
    base = scratch.base[0]
    if base >= 0:
        level = x[base]
        for e in range(n_forecasts):
            x[e] -= level
        x[base] = _BASE_SCALE * level
    gaussian.project_full(pool.reduction, prior, 1.0, x, gain, scratch.sums, n_forecasts)
    variance = max(gaussian.dot(x, gain, n_forecasts), 0.0)
    slope, curvature = logistic.newton_step(miss, miss * pooled[code], variance, weight)
    gaussian.move(pool.offsets, 1.0 - _DECAY, slope, gain, n_forecasts)
    if base >= 0:
        moved = _BASE_SCALE * gain[base]
        for e in range(n_forecasts):
            moved -= gain[e]
        pool.offsets[base] += slope * moved
    gaussian.reduce_full(pool.reduction, 1.0 - _DECAY, curvature, gain, n_forecasts)


@step
def _late_weight(pool: Pool, averaged: Floats, code: int, weight: float) -> float:
    """Return what a late row counts for: less, the more its neighbours' residuals are alike.

    Rows that share a shock, as those of one day do, are not independent evidence. The divisor is
    about their design effect (Kish 1965).
    """
    shared, own = _SHOCKS_KEPT * pool.products[0], _SHOCKS_KEPT * pool.products[1] + 1e-12
    for k in range(len(averaged)):
        residual = weight * ((k == code) - averaged[k])
        shared += residual * pool.residuals[k]
        own += residual * residual
        pool.residuals[k] = _SHOCK_KEPT * pool.residuals[k] + residual
    pool.products[0], pool.products[1] = shared, own
    return weight * _LATE_WEIGHT / (1.0 + _SHOCK_COST * min(max(shared / own, 0.0), _MAX_SHARED))


@short_loops
def learn(
    pool: Pool, scratch: Scratch, row: Row, proba: Floats, label: float, weight: float
) -> None:
    """Learn the label of the row that has just been predicted from `proba`."""
    served, average, stream, code = scratch.served, pool.average, row.stream, int(label)
    beaten, n_tied = False, 0
    for k in range(len(served)):
        beaten |= served[k] > served[code]
        n_tied += served[k] == served[code]
    mistake = 1.0 if beaten else 1.0 - 1.0 / n_tied
    rate = min(weight, 1.0) / min(stream.n_rows + 2.0, _ERROR_MEMORY)
    stream.error_rate += rate * (mistake - stream.error_rate)
    if row.outdated:  # The forecast predates a change, to which the experts have since adapted.
        return

    late = row.late and stream.n_rows > 0  # The first row has no earlier labels to wait for.
    if late:
        weight = _late_weight(pool, scratch.averaged, code, weight)
    prior = _PRIOR_VARIANCE * (max(len(served) - 2, 1) if stream.sparse else 1)
    prior = min(prior, _MAX_SPARSE_VARIANCE)
    _learn_weights(pool, scratch, len(proba), prior, code, weight * (_LATE_STEP if late else 1.0))
    for k in range(len(pool.biases)):
        pool.biases[k] += _BIAS_RATE * min(weight, _LATE_WEIGHT) * ((k == code) - scratch.pooled[k])
    for i in range(len(scratch.prompt) if late else 0):
        average[scratch.prompt[i]] = 0.0
    # Skip a new class's first row. Its forecasts were never served, and the base rate's is tiny.
    if code > 1 and scratch.base[0] >= 0 and scratch.class_shares[code] <= averaging_rate(stream):
        weight = 0.0
    total = 0.0
    for i in range(len(average)):
        last = i == len(scratch.fallbacks)
        given = scratch.pooled[code] if last else proba[scratch.fallbacks[i], code] + 1e-12
        average[i] *= given if weight == 1.0 or not average[i] else given ** min(weight, 8.0)
        total += average[i]
    shared = _SHARED_LATE if late else _SHARED
    for i in range(len(average)):
        average[i] = average[i] * ((1.0 - shared) / total) + shared / len(average)
