"""What the bank does with a row: every member predicts it and learns it."""

import functools
import math

from skdrift._core.bank.belief import condition, project, score_mean
from skdrift._core.bank.changes import note_changes
from skdrift._core.bank.mixture import count_class, restart_if_surprised, reweigh
from skdrift._core.bank.probit import (
    binary_chance,
    binary_moments,
    class_chances,
    contest_moments,
    weight_factor,
)
from skdrift._core.bank.sparse import gather, scatter
from skdrift._core.bank.state import (
    CLOCK,
    DOUBT,
    DRIFT,
    ENERGY,
    FLIPS,
    FORGETTING,
    HEADS_A_ROW,
    INTERCEPT_PRIOR,
    MAX_NOISE,
    MIN_NOISE,
    MOTION,
    NOISE,
    PRIOR,
    RECORD,
    TRUST,
)
from skdrift._core.bank.work import Work, begin, room
from skdrift._core.jit import step
from skdrift._core.ledger import DIMENSION, ERROR_RATE, ROWS, Floats, Integers
from skdrift._core.loop import Loop, Steps, compile_loop
from skdrift._core.scaler import squared_length

# The members' running means, and the error rate, remember about this many rows.
_MEMORY = 2000.0
_ERROR_MEMORY = 500.0


@step
def _look(work: Work, ledger: Floats, z: Floats, where: Integers | None) -> None:
    """Work out each member's probabilities for the row, and the mixture's."""
    width, chances, n_classes = len(z), work.chances, len(work.classes)
    scale = 1.0 / math.sqrt(ledger[DIMENSION])
    for j in range(width):
        work.x[j] = z[j] * scale
    work.x[0] = z[0]
    if where is not None:
        gather(work, where, width)

    n_members = len(work.means)
    for member in range(n_members):
        leader = 0
        for head in range(len(work.beliefs)):
            work.means[member, head] = score_mean(work, head, member, width)
            if work.means[member, head] > work.means[member, leader]:
                leader = head
        project(work, leader, member, 0, width)
    for member in range(n_members):
        means, variance = work.means[member], work.variances[member, 0]
        if n_classes == 2:
            chances[member, 1] = binary_chance(means[0], variance, work.members[NOISE, member])
            chances[member, 0] = 1.0 - chances[member, 1]
        else:
            leader = work.heads[member, 0]
            class_chances(means, leader, variance, work.members[NOISE, member], chances[member])
    for slot in range(n_classes):
        total = 0.0
        for member in range(n_members):
            total += work.members[TRUST, member] * chances[member, slot]
        chances[-1, slot] = total


@step
def _report(work: Work, ledger: Floats, out: Floats, raw: bool) -> None:
    """Write the mixture's probabilities, or their logarithms: the log-odds, for two classes."""
    mixture = work.chances[-1]
    for slot in range(len(out)):
        other = mixture[1 - slot] if len(out) == 2 else 1.0
        out[slot] = math.log(mixture[slot] / other) if raw else mixture[slot]


@step
def _choose_heads(work: Work, member: int, code: int, width: int) -> tuple[int, int]:
    """Add the true class and its best rivals to the leader; return their count and its place."""
    heads, means = work.heads[member], work.means[member]
    n_heads, own = min(HEADS_A_ROW, len(means)), int(code != heads[0])
    for place in range(1, n_heads):
        best = code if place == own else -1
        for head in range(len(means) if best < 0 else 0):
            better = best < 0 or means[head] > means[best]
            for earlier in range(place):
                better &= heads[earlier] != head
            best = head if better else best
        project(work, best, member, place, width)
    return n_heads, own


@step
def _weigh_label(work: Work, member: int, code: int, width: int) -> tuple[int, int, float]:
    """Fill `moments` for one member; return the number of heads, the true one, and the flip."""
    moments, noise, n_classes = work.moments, work.members[NOISE, member], len(work.classes)
    if n_classes == 2:
        mean, variance = work.means[member, 0], work.variances[member, 0]
        chance = work.chances[member, code]
        slope, curvature, flipped = binary_moments(mean, variance, 2.0 * code - 1.0, noise, chance)
        moments[0, 0], moments[1, 0], moments[2, 0], moments[3, 0] = (
            mean,
            variance,
            slope,
            curvature,
        )
        return 1, 0, flipped
    n_heads, own = _choose_heads(work, member, code, width)
    for place in range(n_heads):
        moments[0, place] = work.means[member, work.heads[member, place]]
        moments[1, place] = work.variances[member, place]
    return n_heads, own, contest_moments(moments, n_heads, own, noise, n_classes)


@step
def _average(members: Floats, field: int, member: int, value: float, rate: float) -> None:
    members[field, member] += rate * (value - members[field, member])


@step
def _learn_members(work: Work, code: int, weight: float, rate: float, width: int) -> None:
    """Condition each member on the label, and let it forget a little along the row."""
    members, moments, share = work.members, work.moments, min(weight, 1.0)
    intercept, features = work.x[0] ** 2, squared_length(work.x[1:width])
    for member in range(len(work.means)):
        n_heads, own, flipped = _weigh_label(work, member, code, width)
        ceiling = members[PRIOR, member] * features + members[INTERCEPT_PRIOR, member] * intercept
        for place in range(n_heads):
            variance, slope, curvature = moments[1, place], moments[2, place], moments[3, place]
            factor = weight_factor(weight, variance, slope, curvature)
            slope, curvature = factor * slope, factor * curvature
            if 1e-100 < variance < ceiling:  # Forgetting stops at the prior's variance.
                lost = share * members[FORGETTING, member] * (1.0 - curvature * variance)
                curvature -= lost * (ceiling - variance) / (ceiling * variance)
            condition(work, member, place, slope, curvature, width)
            if place == own:
                _average(members, MOTION, member, (slope * variance) ** 2, rate)
        _average(members, ENERGY, member, moments[0, own] ** 2, rate)
        _average(members, DOUBT, member, moments[1, 0], rate)
        _average(members, RECORD, member, members[TRUST, member], rate)
        _average(members, FLIPS, member, flipped, rate)
        _average(members, NOISE, member, flipped, rate)  # Online expectation-maximisation.
        noise = max(members[NOISE, member], members[MIN_NOISE, member])
        members[NOISE, member] = min(noise, members[MAX_NOISE, member])


@step
def _fade(work: Work, tick: float) -> None:
    """Let every head drift toward the prior for `tick` of the clock."""
    for member in range(len(work.means)):
        fade = math.exp(-0.5 * work.members[DRIFT, member] * tick)
        for head in range(len(work.beliefs)):
            faded = work.classes[head, member] * fade
            work.classes[head, member] = faded if faded > 1e-50 else 0.0


@step
def _update(
    work: Work, ledger: Floats, z: Floats, where: Integers | None, code: int, weight: float
) -> None:
    rows, tick, share = ledger[ROWS], 1.0 / ledger[DIMENSION], min(weight, 1.0)
    mistake = False
    for slot in range(len(work.classes)):
        mistake |= slot != code and work.chances[-1, slot] >= work.chances[-1, code]
    ledger[ERROR_RATE] += share / min(rows + 2.0, _ERROR_MEMORY) * (mistake - ledger[ERROR_RATE])

    _learn_members(work, code, weight, share / (min(rows, _MEMORY) + 50.0), len(z))
    reweigh(work, code, weight)
    if where is not None:
        scatter(work, where, len(z))
    else:
        _fade(work, tick)
    work.watch[CLOCK] += tick

    frequency = count_class(work.classes, code, weight)
    note_changes(work, ledger, code, weight, frequency)
    restart_if_surprised(work, code, weight, frequency)


@functools.cache
def loop() -> Loop:
    """Return the kernels of the bank."""
    return compile_loop(Steps(room, begin, _look, _report, _update), "bank")
