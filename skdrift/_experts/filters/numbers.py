"""Kalman filters of a linear model of a number, on the same arrays as the classifiers' filters.

Variances are in units of the noise's, so that the target's scale cannot matter. A score is counted
from the stream's centre. The last member learns the size of the errors instead.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from skdrift._experts import gaussian, scaler
from skdrift._experts.base import Row, Shape
from skdrift._experts.filters import covariance
from skdrift._experts.filters.expert import Filters
from skdrift._experts.filters.state import Priors, Scratch, State
from skdrift._experts.filters.steps import find_scores, finish_row, running_rate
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


@short_loops
def predict(state: State, scratch: NumberScratch, row: Row, forecasts: Floats) -> None:
    find_scores(state, scratch.filters, row)
    scores, stream = scratch.filters.scores, row.stream
    for m in range(len(forecasts)):
        forecasts[m, 0] = stream.fit_intercept * stream.centre + scores[m, 0]
        forecasts[m, 1] = max(stream.usual_error + scores[len(forecasts), 0], 0.0)
    for j in range(len(scratch.centres)):
        scratch.centres[j] = scratch.scaler.held_mean[j]
        scratch.spreads[j] = scratch.scaler.held_spread[j]


@step
def _follow_scaler(means: Floats, scratch: NumberScratch, row: Row) -> None:
    """Re-express the weights so that a moderate step of the scaler changes no score.

    Only the sharp member does so for all rows, and the others for the row in hand. They thus doubt
    a slope as its column spreads, where it would extrapolate, say, a season's first weeks for ever.
    """
    held = scratch.scaler
    for j in range(len(scratch.centres)):
        gain = held.held_spread[j] / scratch.spreads[j]
        shift = (held.held_mean[j] - scratch.centres[j]) / scratch.spreads[j]
        is_moderate = 0.5 < gain < 2.0 and abs(shift) < 1.0 and abs(row.z[j + 1]) < scaler.CLIP
        if is_moderate and held.size[j] >= scaler.YOUNG and (shift or gain != 1.0):
            for m in range(len(means)):
                z = row.z[j + 1]
                moved = shift if m == _SHARP else z - (z - shift) / gain
                means[m, 0] += means[m, j + 1] * moved / math.sqrt(row.stream.dimension)
                means[m, j + 1] *= gain if m == _SHARP else 1.0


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
        member.noise += max(rate, 1.0 / (stream.n_rows - 1.0)) * (abs(residual) - member.noise)
        share = weight * min((_MAX_RESIDUAL * member.noise + _TINY) / (abs(residual) + _TINY), 1.0)
        curvature, fade = share / (1.0 + share * own.variances[m, 0]), state.fades[0, m]
        gaussian.move(means[0, m], fade, curvature * residual, own.gains[m, 0], width)
        covariance.reduce(reductions[0, m], fade * fade, curvature, own.gains[m, 0], width)
        means[0, m, 0] -= (m < len(forecasts)) * stream.fit_intercept * stream.moved
        state.fades[0, m], own.ticks[m] = 1.0, 1.0 / stream.dimension
    if stream.standardize and stream.fit_intercept:
        _follow_scaler(means[0], scratch, row)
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
        return NumberScratch(super().declare_scratch(shape), scaler.declare(0), followed, followed)

    def steps(self) -> tuple[Any, Any]:
        return predict, learn

    def linear_weights(self, state: State, shape: Shape, stream: Record, shares: Floats) -> Floats:
        weights = self._summed_weights(state, shape, stream, np.append(shares, 0.0))
        weights[0, 0] += shares.sum() * stream.fit_intercept * stream.centre
        return weights

    def report(self, state: State, shape: Shape, stream: Record) -> dict[str, float]:
        return {}
