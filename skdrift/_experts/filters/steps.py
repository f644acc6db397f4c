"""What the bank does with a row: every member predicts it and learns it."""

import math

from skdrift._experts import gaussian
from skdrift._experts.base import Row
from skdrift._experts.filters import covariance, mixture, whitening
from skdrift._experts.filters.state import Scratch, State
from skdrift._experts.stream import count_class, cusum
from skdrift._jit.arrays import Floats, Integers, Record
from skdrift._jit.compiling import short_loops, step
from skdrift._jit.simd import LANES
from skdrift._targets import logistic, probit

_MEMORY = 2000.0  # The members' running means remember about this many rows.


@step
def _gather(state: State, scratch: Scratch, slots: Integers) -> None:
    """Copy the row's weights out of the state, faded by the time since each was stamped.

    They make a small diagonal belief, which learns as a dense one does. So a sparse row costs only
    its non-zeros.
    """
    fades = scratch.sums
    for j in range(len(slots)):
        for m in range(len(state.members)):
            member, stamp = state.members[m], state.stamps[slots[j], m]
            fade = math.exp(0.5 * member.drift * (stamp - member.clock))
            fades[m] = fade if stamp >= member.restarted else 0.0
        for head in range(len(state.means)):
            means, reductions = state.means[head, slots[j]], state.reductions[head, slots[j]]
            for m in range(len(means)):
                scratch.means[head, m, j] = fades[m] * means[m]
                scratch.reductions[head, m, j] = fades[m] * fades[m] * reductions[m]


@step
def _scatter(state: State, scratch: Scratch, slots: Integers) -> None:
    """Write the row's weights back, and stamp them. The stamps take the place of the fades."""
    for j in range(len(slots)):
        for m in range(len(state.members)):
            state.stamps[slots[j], m] = state.members[m].clock
        for head in range(len(state.means)):
            means, reductions = state.means[head, slots[j]], state.reductions[head, slots[j]]
            for m in range(len(means)):
                means[m], reductions[m] = scratch.means[head, m, j], scratch.reductions[head, m, j]


@step
def running_rate(stream: Record, weight: float) -> float:
    """Return the share that a row gets in the members' running means."""
    return min(weight, 1.0) / (min(stream.n_rows, _MEMORY) + 50.0)


@step
def project(
    member: Record,
    reduction: Floats,
    fade: float,
    x: Floats,
    gain: Floats,
    sums: Floats,
    width: int,
) -> float:
    """Write a head's gain k = P x, and return its score's variance x·k."""
    covariance.project(reduction, member.prior, fade * fade, x, gain, sums, width)
    gain[0] += (member.intercept_prior - member.prior) * x[0]
    return max(gaussian.dot(gain, x, width), 0.0)


@step
def find_scores(state: State, scratch: Scratch, row: Row) -> None:
    """Write the mean of each head's score, and the gain and variance of each member's leader."""
    x, width, means, reductions = scratch.x, len(row.z), state.means, state.reductions
    scale = 1.0 / math.sqrt(row.stream.dimension)
    for j in range(width):
        x[j] = row.z[j] * scale
    x[0] = row.z[0]
    if len(state.whitening.shrinks):
        whitening.apply(state.whitening, x, width, False)
    if row.stream.sparse:
        for j in range(width, width + -width % LANES):
            x[j] = 0.0
        _gather(state, scratch, row.slots[:width])
        means, reductions = scratch.means, scratch.reductions

    for visit in range(len(state.members)):
        # The order alternates, since the members visited last are still in the cache.
        m = len(state.members) - 1 - visit if row.stream.n_rows % 2 else visit
        member, scores, leader = state.members[m], scratch.scores[m], 0
        for head in range(len(scores)):
            scores[head] = state.fades[head, m] * gaussian.dot(means[head, m], x, width)
            leader = head if scores[head] > scores[leader] else leader
        reduction, fade, gain = reductions[leader, m], state.fades[leader, m], scratch.gains[m, 0]
        scratch.heads[m, 0] = leader
        scratch.variances[m, 0] = project(member, reduction, fade, x, gain, scratch.sums, width)


@short_loops
def predict(state: State, scratch: Scratch, row: Row, proba: Floats) -> None:
    """Write each member's probabilities for the row, and then the mixture's."""
    find_scores(state, scratch, row)
    for m in range(len(state.members)):
        scores, leader, variance = scratch.scores[m], scratch.heads[m, 0], scratch.variances[m, 0]
        if state.members[m].logistic:
            logistic.predict(scores, leader, variance, proba[m])
        else:
            probit.predict(scores, leader, variance, state.members[m].noise, proba[m])
    mixture.mix(state.members, proba)


@step
def _choose_heads(scores: Floats, heads: Floats, code: int) -> int:
    """Add the true class and its best rivals to the leader, and return the true class's index."""
    own = int(len(heads) > 1 and code != heads[0])
    for index in range(1, len(heads)):
        best = code if index == own else -1
        for head in range(len(scores) if best < 0 else 0):
            better = best < 0 or scores[head] > scores[best]
            for earlier in range(index):
                better &= heads[earlier] != head
            best = head if better else best
        heads[index] = best
    return own


@step
def _fade(loss: float) -> float:
    """Return exp(−loss). For a small loss, three terms of the series are exact, and quicker."""
    if loss < 2e-4:
        return 1.0 - loss * (1.0 - loss * (0.5 - loss * (1.0 / 6.0)))
    return math.exp(-loss)


@step
def _forget_along_row(head: Record, forgetting: float, ceiling: float) -> None:
    """Lower the curvature, so that the variance grows again, up to the prior's `ceiling`."""
    if 1e-100 < head.variance < ceiling:
        lost = forgetting * (1.0 - head.curvature * head.variance)
        head.curvature -= lost * (ceiling - head.variance) / (ceiling * head.variance)


@step
def _average(member: Record, own: Record, variance: float, flipped: float, rate: float) -> None:
    """Update a member's running means, and its noise by online expectation-maximisation."""
    member.mean_squared_step += rate * ((own.slope * own.variance) ** 2 - member.mean_squared_step)
    member.mean_squared_score += rate * (own.score**2 - member.mean_squared_score)
    member.score_variance += rate * (variance - member.score_variance)
    member.mean_weight += rate * (member.weight - member.mean_weight)
    member.mean_flipped += rate * (flipped - member.mean_flipped)
    noise = member.noise + rate * (flipped - member.noise)
    member.noise = min(max(noise, member.min_noise), member.max_noise)


@step
def finish_row(state: State, scratch: Scratch, row: Row, rate: float) -> None:
    """Store what the members have learnt, and let their clocks run on by the `ticks`."""
    x, width, stream, n_members = scratch.x, len(row.z), row.stream, len(state.members)
    if stream.sparse:
        _scatter(state, scratch, row.slots[:width])
        for j in range(width):
            state.magnitudes[row.slots[j]] += abs(row.z[j])
    else:
        for j in range(width):
            state.magnitudes[j] += rate * (abs(row.z[j]) - state.magnitudes[j])
    if len(state.whitening.shrinks):
        whitening.learn(state.whitening, state.means, row.z, stream, x)
    for m in range(n_members):
        state.members[m].clock += scratch.ticks[m]
        fade = 1.0 if stream.sparse else _fade(0.5 * state.members[m].drift * scratch.ticks[m])
        for head in range(len(state.fades)):
            faded = state.fades[head, m] * fade
            state.fades[head, m] = faded if faded > 1e-50 else 0.0


@short_loops
def learn(
    state: State, scratch: Scratch, row: Row, proba: Floats, label: float, weight: float
) -> None:
    """Condition each member on the label, let it forget a little, and reweigh the mixture."""
    x, width, moments, stream = scratch.x, len(row.z), scratch.moments, row.stream
    means = scratch.means if stream.sparse else state.means
    reductions = scratch.reductions if stream.sparse else state.reductions
    code, share, n_members = int(label), min(weight, 1.0), len(state.members)
    rate = running_rate(stream, weight)
    intercept = x[0] ** 2
    inputs = max(gaussian.dot(x, x, width) - intercept, 0.0)

    for m in range(n_members):
        member, heads, gains = state.members[m], scratch.heads[m], scratch.gains[m]
        own = _choose_heads(scratch.scores[m], heads, code)
        for index in range(len(heads)):
            head, variance = heads[index], scratch.variances[m, 0]
            if index:
                reduction, fade = reductions[head, m], state.fades[head, m]
                variance = project(member, reduction, fade, x, gains[index], scratch.sums, width)
            moments[index].score, moments[index].variance = scratch.scores[m, head], variance

        flipped, tick = 0.0, 1.0 / stream.dimension
        if member.logistic:
            tick = logistic.moments(moments, own, code, weight)
        elif len(heads) == 1:
            flipped = probit.binary_moments(moments[0], code, member.noise, proba[m, code])
        else:
            flipped = probit.multiclass_moments(moments, own, member.noise, proba.shape[1])
        ceiling = member.prior * inputs + member.intercept_prior * intercept
        for index in range(len(heads)):
            head, update, gain = heads[index], moments[index], gains[index]
            if not member.logistic:
                probit.weigh(update, weight)
                _forget_along_row(update, share * member.forgetting, ceiling)
            reduction, fade = reductions[head, m], state.fades[head, m]
            gaussian.move(means[head, m], fade, update.slope, gain, width)
            covariance.reduce(reduction, fade * fade, update.curvature, gain, width)
            state.fades[head, m] = 1.0
        _average(member, moments[own], moments[0].variance, flipped, rate)
        scratch.ticks[m] = tick

    finish_row(state, scratch, row, rate)
    mixture.reweigh(state.members, proba, code, weight)
    summary, guess = state.mixture[0], count_class(state.counts, code, weight)
    summary.surprise = cusum(summary.surprise, guess, proba[n_members, code], weight)
    if summary.surprise > mixture.ALARM:
        summary.surprise = 0.0
        mixture.restart(state.members, state.fades)
