"""The bank as an expert: its arrays, how they grow, and what they say about the stream."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skdrift._experts import gaussian
from skdrift._experts.base import Change, Expert, Shape
from skdrift._experts.filters import steps, whitening
from skdrift._experts.filters.covariance import full_size, unpack
from skdrift._experts.filters.mixture import best_member
from skdrift._experts.filters.state import (
    HEADS_A_ROW,
    MIXTURE,
    MOMENTS,
    PRIORS,
    Scratch,
    State,
    new_members,
)
from skdrift._jit.arrays import Floats, Record, allocate, blank, blank_record, take
from skdrift._jit.simd import LANES, padded
from skdrift._numerics import estimate_lambda
from skdrift._targets.logistic import VARIANCE_FACTOR

# With covariance="auto", it is full up to this many inputs, and this many entries a member.
MAX_FULL_INPUTS = 160
MAX_FULL_ENTRIES = 2**20

_KEPT_CERTAINTY = 0.9
_PROBIT_TO_LOGIT = 1.7


@dataclass(frozen=True)
class Filters(Expert):
    """Filters with different drift and noise priors, and their mixture by recent performance."""

    kind = "filters"
    steps: ClassVar[Any] = steps.predict, steps.learn
    learns_from_forecast = True
    fallbacks: ClassVar[tuple[str, ...]] = ("calm", "mixture")
    need_prompt_labels: ClassVar[tuple[str, ...]] = ("mixture",)
    priors: ClassVar = PRIORS

    covariance: str = "auto"
    members: tuple[str, ...] = tuple(PRIORS)
    rank: int = whitening.RANK  # Of the whitening that stands in for an automatic covariance.

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.members, "mixture")

    def is_full(self, shape: Shape) -> bool:
        """Return whether the covariance is full at this shape, and not diagonal."""
        fits = (
            shape.width <= MAX_FULL_INPUTS + 1
            and shape.n_heads * shape.width**2 <= MAX_FULL_ENTRIES
        )
        automatic = self.covariance == "auto" and fits and not shape.sparse
        return automatic or self.covariance == "full"

    def _rank(self, shape: Shape) -> int:
        return 0 if self.covariance != "auto" or shape.sparse or self.is_full(shape) else self.rank

    def declare_state(self, shape: Shape) -> State:
        n_members, size = len(self.members), padded(shape.width)
        if shape.sparse:
            means = reductions = blank(shape.n_heads, shape.width, n_members)
        else:
            means = reductions = blank(shape.n_heads, n_members, size)
        if self.is_full(shape):
            reductions = blank(shape.n_heads, n_members, full_size(shape.width))
        return State(
            members=new_members(self.members, self.priors),
            mixture=blank_record(MIXTURE),
            counts=blank(shape.n_outputs),
            magnitudes=blank(shape.width),
            fades=blank(shape.n_heads, n_members, fill=1.0),
            means=means,
            reductions=reductions,
            stamps=blank(shape.width * shape.sparse, n_members),
            whitening=whitening.declare(self._rank(shape), size),
        )

    def declare_scratch(self, shape: Shape) -> Any:
        n_members, size = len(self.members), padded(shape.row_length)
        n_learning = min(shape.n_heads, HEADS_A_ROW)
        gathered = blank(shape.n_heads, n_members, size * shape.sparse)
        return Scratch(
            x=blank(size),
            means=gathered,
            reductions=gathered,
            scores=blank(n_members, shape.n_heads),
            heads=blank(n_members, n_learning, dtype=np.int64),
            gains=blank(n_members, n_learning, size),
            variances=blank(n_members, n_learning),
            moments=blank_record(MOMENTS, n_learning),
            ticks=blank(n_members),
            sums=blank(max(size * LANES * self.is_full(shape), n_members)),
        )

    def suits(self, shape: Shape) -> bool:
        return not (shape.sparse and self.covariance == "full")

    def grow(self, state: State, change: Change) -> State:
        old, new = change.old, change.new
        if self._rank(old) and not self._rank(new):
            means = whitening.on_inputs(state.whitening, state.means)
            state = state._replace(means=means, whitening=whitening.declare(0, means.shape[-1]))
        if not old.sparse and (
            change.sources is not None or self.is_full(old) != self.is_full(new)
        ):
            state = self._rearranged(state, change)
        if change.gain is not None:
            state = _made_sparse(state, change)
        state = super().grow(state, change)
        if old.n_heads == 1 < new.n_heads:  # The one head stood for the difference of two scores.
            state.fades[1], state.reductions[1] = state.fades[0], state.reductions[0]
            state.means[1] = math.sqrt(0.5) * state.means[0]
            state = state._replace(means=allocate(state.means))
            state.means[0] = -state.means[1]
        return state

    def expect_column(self, state: State, features: Sequence[int]) -> None:
        """The other weights have made up for its absence, and so become less certain."""
        state.reductions[:] *= _KEPT_CERTAINTY

    def _rearranged(self, state: State, change: Change) -> State:
        """Return dense beliefs about the new inputs, with the new kind of covariance."""
        old, reductions = change.old, state.reductions
        sources = np.arange(old.width) if change.sources is None else change.sources
        if self.is_full(old):
            reductions = unpack(reductions, old.width)
            if self.is_full(change.new):
                reductions = gaussian.pack(take(take(reductions, sources), sources, axis=-2))
            else:
                reductions = take(reductions.diagonal(axis1=2, axis2=3), sources)
        else:
            reductions = take(reductions, sources)
            if self.is_full(change.new):
                reductions = gaussian.pack(reductions[..., None] * np.eye(len(sources)))
        means, magnitudes = take(state.means, sources), take(state.magnitudes, sources)
        basis, products = (
            take(getattr(state.whitening, n), sources) for n in ("basis", "products")
        )
        whitened = state.whitening._replace(basis=basis, products=products)
        return state._replace(
            means=means, reductions=reductions, magnitudes=magnitudes, whitening=whitened
        )

    def linear_weights(self, state: State, shape: Shape, stream: Record, shares: Floats) -> Floats:
        members = state.members
        variances = members["score_variance"]
        to_log_odds = np.where(
            members["logistic"],
            1 / np.sqrt(1 + VARIANCE_FACTOR * variances),
            _PROBIT_TO_LOGIT / np.sqrt(1 + variances),
        )
        # The pool bounds each member's log-odds, so subtracting whole scores would overcorrect.
        shares = shares.clip(0)
        factors = to_log_odds * (shares[:-1] + shares[-1] * members["weight"])
        return self._summed_weights(state, shape, stream, factors)

    def _summed_weights(
        self, state: State, shape: Shape, stream: Record, factors: Floats
    ) -> Floats:
        members = state.members
        if shape.sparse:
            fades = np.exp(0.5 * members["drift"] * (state.stamps - members["clock"]))
            fades *= state.stamps >= members["restarted"]
            weights = np.einsum("hjm,jm->hj", state.means, fades * factors)
        else:
            weights = np.einsum("hmj,hm->hj", state.means, state.fades * factors)[:, : shape.width]
            weights = whitening.on_inputs(state.whitening, weights)
        weights[:, 1:] /= math.sqrt(stream.dimension)
        return weights

    def importances(self, state: State, shape: Shape, stream: Record, shares: Floats) -> Floats:
        """Return the mean size of each input's part in the scores, which outliers hardly move."""
        weights = self.linear_weights(state, shape, stream, shares)
        if shape.n_heads > 1:
            weights -= weights.mean(axis=0)
        magnitudes = state.magnitudes / (max(stream.n_rows, 1) if shape.sparse else 1)
        return (np.abs(weights).mean(axis=0) * magnitudes)[1:]

    def report(self, state: State, shape: Shape, stream: Record) -> dict[str, float]:
        best = state.members[best_member(state.members)]
        # The member's figure is half the probability of a random label, which may be right.
        noise = float(best.mean_flipped * 2 * (shape.n_outputs - 1) / shape.n_outputs)
        step, score = best.mean_squared_step, best.mean_squared_score
        return {
            "noise": noise,
            "lambda": estimate_lambda(float(stream.error_rate), min(noise, 0.45), 3),
            "drift_rate": float(step / (2 * score)) if score else 0.0,  # The paper's D.
        }


def _made_sparse(state: State, change: Change) -> State:
    """Return dense, diagonal beliefs in the sparse layout, so that they give the same scores."""
    width, fades = change.old.width, state.fades[..., None]
    means, reductions = state.means[..., :width] * fades, state.reductions[..., :width] * fades**2
    old_length, new_length = np.sqrt(change.dimensions)
    means[..., 0] += (means[..., 1:] * change.shift).sum(axis=-1) / old_length
    means[..., 1:] *= change.gain * (new_length / old_length)
    means, reductions = (np.insert(a, 1, 0.0, axis=2).swapaxes(1, 2) for a in (means, reductions))
    return state._replace(
        magnitudes=np.insert(state.magnitudes, 1, 0.0),
        fades=np.ones_like(state.fades),
        means=means,
        reductions=reductions,
        stamps=np.tile(state.members["clock"], (width + 1, 1)),
    )
