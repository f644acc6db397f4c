"""Kalman filters of a linear model of a number, on the same arrays as the classifiers' filters.

Variances are in units of the noise's, so that the target's scale cannot matter. A score is relative
to the stream's centre. The last member learns the size of the errors instead.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from skdrift._experts import gaussian, scaler
from skdrift._experts.base import Row, Shape
from skdrift._experts.filters import covariance, extrapolation
from skdrift._experts.filters.expert import Filters
from skdrift._experts.filters.extrapolation import CLIPPED, FAR
from skdrift._experts.filters.state import Priors, Scratch, State
from skdrift._experts.filters.steps import find_scores, finish_row, project, running_rate
from skdrift._jit.arrays import Floats, Record, blank
from skdrift._jit.compiling import short_loops, step

# With N inputs, a member remembers about N / √(prior · drift) rows.
PRIORS = {
    "calm": Priors(prior=3.0, intercept_prior=100.0, drift=1e-7),
    "sharp": Priors(prior=1e4, intercept_prior=1e4, drift=1e-10),
    "slow drift": Priors(prior=30.0, intercept_prior=1e3, drift=1e-5),
    "fast drift": Priors(prior=10.0, intercept_prior=30.0, drift=2e-3),
    "swinging intercept": Priors(prior=3.0, intercept_prior=1e4, drift=1e-4),
    "restarting": Priors(prior=10.0, intercept_prior=1e4, drift=1e-8, restarts=True),
    "spread": Priors(prior=0.3, intercept_prior=1.0, drift=1e-4),
}
_CALM, _SHARP = range(2)
_DIVERGED = 2.0
_TINY = 1e-300
_MAX_RESIDUAL = 15.0  # In a member's usual ones. A larger one counts for less (Huber 1964).


class NumberScratch(NamedTuple):
    filters: Scratch
    scaler: scaler.Scaler
    centres: Floats  # Of the inputs, before the scaler has taken in the row.
    spreads: Floats
    parts: extrapolation.Parts


@short_loops
def predict(state: State, scratch: NumberScratch, row: Row, forecasts: Floats) -> None:
    scores, stream, parts = scratch.filters.scores, row.stream, scratch.parts
    is_new = extrapolation.split(parts, scratch.scaler, row)
    for part in range(CLIPPED + 1):  # The last leaves the gains that learning needs.
        if part == CLIPPED or (parts.farthest[0] >= 0 if part == FAR else is_new):
            z = parts.z[part, : len(row.z)]
            own = Row(stream, z, row.slots, row.table, row.terms, False, False, False, False)
            find_scores(state, scratch.filters, own)
            for m in range(len(forecasts)):
                parts.scores[part, m] = scores[m, 0]
                parts.variances[part, m] = scratch.filters.variances[m, 0]
    for m in range(len(forecasts)):
        forecasts[m, 0] = stream.fit_intercept * stream.centre + scores[m, 0]
        forecasts[m, 0] += extrapolation.proved(parts, scratch.scaler, row, m)
        if is_new and m == _CALM:
            forecasts[m, 0] -= extrapolation.doubted(parts, m, state.members[m].noise)
        elif is_new:  # The less sure a member is of the row, the more it defers to the calm one.
            calm, doubt = forecasts[_CALM, 0], parts.variances[CLIPPED, m] ** 2
            forecasts[m, 0] = calm + (forecasts[m, 0] - calm) / (1.0 + doubt)
        forecasts[m, 1] = max(stream.usual_error + scores[len(forecasts), 0], 0.0)
    for j in range(len(scratch.centres)):
        scratch.centres[j] = scratch.scaler.held_mean[j]
        scratch.spreads[j] = scratch.scaler.held_spread[j]


@step
def _follow_covariance(
    state: State, own: Scratch, width: int, j: int, gain: float, shift: float
) -> None:
    """Transform the sharp member's covariance as its weight `j` has just been transformed."""
    reduction, x, column = state.reductions[0, _SHARP], own.x, own.gains[_SHARP, 0]
    for k in range(len(x)):
        x[k] = k == j
    variance = project(state.members[_SHARP], reduction, 1.0, x, column, own.sums, width) + _TINY
    gaussian.move(x, 0.0, 1.0, column, width)
    x[0], x[j] = x[0] + shift * variance, gain * x[j]
    for added in range(2):
        curvature = (-1.0 if added else 1.0) / variance
        covariance.reduce(reduction, 1.0, curvature, x if added else column, width)


@step
def _follow_scaler(state: State, scratch: NumberScratch, row: Row) -> None:
    """Re-express the weights so that a moderate step of the scaler changes no score.

    The sharp member keeps its score for every row. The others keep it only for the row in hand, so
    their slopes shrink as a column spreads, and a season's first weeks are not extended for ever.
    """
    held, means, length = scratch.scaler, state.means[0], math.sqrt(row.stream.dimension)
    for j in range(len(scratch.centres)):
        gain = held.held_spread[j] / scratch.spreads[j]
        shift = (held.held_mean[j] - scratch.centres[j]) / scratch.spreads[j]
        is_moderate = 0.5 < gain < 2.0 and abs(shift) < 1.0 and abs(row.z[j + 1]) < scaler.CLIP
        if is_moderate and held.size[j] >= scaler.YOUNG and (shift or gain != 1.0):
            for m in range(len(means)):
                z = row.z[j + 1]
                moved = shift if m == _SHARP else z - (z - shift) / gain
                means[m, 0] += means[m, j + 1] * moved / length
                means[m, j + 1] *= gain if m == _SHARP else 1.0
            _follow_covariance(state, scratch.filters, len(row.z), j + 1, gain, shift / length)


@short_loops
def learn(
    state: State, scratch: NumberScratch, row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    own, stream, width = scratch.filters, row.stream, len(row.z)
    means = own.means if stream.sparse else state.means
    reductions = own.reductions if stream.sparse else state.reductions
    rate = running_rate(stream, weight)
    for m in range(len(state.members)):
        member, residual = state.members[m], stream.error - stream.usual_error - own.scores[m, 0]
        if m < len(forecasts):
            residual = (
                label - stream.fit_intercept * (stream.centre - stream.moved) - own.scores[m, 0]
            )
            far = extrapolation.proved(scratch.parts, scratch.scaler, row, m)
            if m == _SHARP:
                extrapolation.note(scratch.parts, scratch.scaler, m, residual, member.noise)
            # A wild input explains nothing, and so must not add to the residual.
            residual -= min(max(far, min(residual, 0.0)), max(residual, 0.0))
        member.noise += max(rate, 1.0 / (stream.n_rows - 1.0)) * (abs(residual) - member.noise)
        most = max(_MAX_RESIDUAL * member.noise, stream.error_bound * (m < len(forecasts)))
        share = weight * min((most + _TINY) / (abs(residual) + _TINY), 1.0)
        curvature, fade = share / (1.0 + share * own.variances[m, 0]), state.fades[0, m]
        gaussian.move(means[0, m], fade, curvature * residual, own.gains[m, 0], width)
        covariance.reduce(reductions[0, m], fade * fade, curvature, own.gains[m, 0], width)
        means[0, m, 0] -= (m < len(forecasts)) * stream.fit_intercept * stream.moved
        state.fades[0, m], own.ticks[m] = 1.0, 1.0 / stream.dimension
        # Where a few rows make up the mean, it takes a longer memory to know it.
        own.ticks[m] *= stream.evidence**3 if m <= _SHARP else 1.0
    if stream.standardize and stream.fit_intercept:
        _follow_scaler(state, scratch, row)
    finish_row(state, own, row, rate)
    for m in range(len(forecasts)):
        member, usual = state.members[m], state.members[_CALM].noise
        # The covariance does not follow the scaler, and with collinear inputs that can diverge.
        has_diverged = m == _SHARP and member.noise > _DIVERGED * usual
        if has_diverged or (member.restarts and stream.last_change == stream.n_rows):
            state.fades[0, m], member.restarted = 1.0 * stream.sparse, member.clock
            member.noise = usual


@dataclass(frozen=True)
class NumberFilters(Filters):
    """Filters that assume different rates of drift."""

    kind = "number filters"
    steps = predict, learn
    fallbacks = need_prompt_labels = ("fast drift",)
    priors: ClassVar = PRIORS

    members: tuple[str, ...] = tuple(PRIORS)

    @property
    def names(self) -> tuple[str, ...]:
        return self.members[:-1]

    def declare_state(self, shape: Shape) -> State:
        state = super().declare_state(shape)
        state.members["noise"] = 0.0
        return state

    def declare_scratch(self, shape: Shape) -> NumberScratch:
        followed = blank((shape.width - 1) * self.is_full(shape))
        own, parts = super().declare_scratch(shape), extrapolation.declare(shape, len(self.members))
        return NumberScratch(own, scaler.declare(0), followed, followed, parts)

    def linear_weights(self, state: State, shape: Shape, stream: Record, shares: Floats) -> Floats:
        weights = self._summed_weights(state, shape, stream, np.append(shares, 0.0))
        weights[0, 0] += shares.sum() * stream.fit_intercept * stream.centre
        return weights

    def report(self, state: State, shape: Shape, stream: Record) -> dict[str, float]:
        return {}
