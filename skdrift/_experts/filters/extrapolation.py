"""How far the filters of a number follow a line beyond the inputs that they know.

Beyond the range of all earlier rows, an input's effect counts only if it is larger than chance.
So a real trend continues, but a slope fitted to a column that has hardly varied is ignored. Beyond
the scaler's clip, the effect counts to the extent that it came true in that column's earlier rows.
"""

from typing import NamedTuple

import numpy as np

from skdrift._experts import scaler
from skdrift._experts.base import Row, Shape
from skdrift._jit.arrays import Floats, Integers, blank
from skdrift._jit.compiling import step
from skdrift._numerics import clip

# The parts of a standardised row: what is beyond the clip, what is within it and yet beyond the
# range, and the whole of the clipped row.
FAR, NEW, CLIPPED = range(3)

_MARGIN = 0.25  # In deviations. An input so near to the range counts as within it.
_CHANCE = 4.0  # In standard errors. An effect of this size is followed half way.
_MAX_EFFECT = 10.0  # In the target's reach.
_PRIOR_TRIALS, _KEPT_TRIALS = 0.1, 0.98
_LEAST_SHARE = 0.05  # A smaller one may be noise, which an input far out would magnify.


class Parts(NamedTuple):
    z: Floats  # (parts, inputs)
    scores: Floats  # (parts, members)
    variances: Floats
    farthest: Integers  # The scaler's index of the input that is farthest beyond the clip, or −1.


def declare(shape: Shape, n_members: int) -> Parts:
    scores = blank(3, n_members)
    return Parts(blank(3, shape.row_length), scores, scores, blank(1, dtype=np.int64))


@step
def split(parts: Parts, held: scaler.Scaler, row: Row) -> bool:
    """Clip the row in place, write its parts, and return whether any input is beyond its range."""
    stream, most, is_new = row.stream, 0.0, False
    has_range = stream.standardize and stream.fit_intercept and not stream.sparse
    parts.farthest[0], parts.z[CLIPPED, 0] = -1, row.z[0]
    for k in range(1, len(row.z)):
        j = row.slots[k] - 1 if stream.sparse else k - 1
        inside = z = clip(row.z[k], scaler.CLIP) if stream.standardize else row.z[k]
        if abs(row.z[k] - z) > most:
            most, parts.farthest[0] = abs(row.z[k] - z), j
        if has_range and held.lowest[j] < held.highest[j]:
            unit = 1.0 / held.held_spread[j]
            low = (held.lowest[j] - held.held_mean[j]) * unit - _MARGIN
            inside = min(max(z, low), (held.highest[j] - held.held_mean[j]) * unit + _MARGIN)
        is_new |= inside != z
        parts.z[FAR, k], parts.z[NEW, k], parts.z[CLIPPED, k] = row.z[k] - z, z - inside, z
        row.z[k] = z
    return is_new


@step
def doubted(parts: Parts, member: int, noise: float) -> float:
    """Return the part of a member's score that comes from new inputs and may be chance."""
    effect = parts.scores[NEW, member]
    chance = _CHANCE * noise * parts.variances[NEW, member] ** 0.5
    return effect / (1.0 + min(abs(effect) / (chance + 1e-300), 1e9) ** 4)


@step
def proved(parts: Parts, held: scaler.Scaler, row: Row, member: int) -> float:
    """Return what a member's score gains from the inputs beyond the clip."""
    j, most = parts.farthest[0], _MAX_EFFECT * row.stream.reach
    if j < 0:
        return 0.0
    share = min(held.far_hits[j] / (held.far_trials[j] + _PRIOR_TRIALS), 1.0)
    return clip(share * parts.scores[FAR, member], most) if share > _LEAST_SHARE else 0.0


@step
def note(parts: Parts, held: scaler.Scaler, member: int, residual: float, noise: float) -> None:
    """Note how much of the effect of the inputs beyond the clip a member's residual has shown."""
    j, effect = parts.farthest[0], parts.scores[FAR, member]
    if j >= 0 and effect:
        weight = 1.0 / (1.0 + min(_CHANCE * noise / abs(effect), 1e9) ** 2)
        shown = min(max(residual / effect, -0.5), 1.5)
        held.far_hits[j] = _KEPT_TRIALS * held.far_hits[j] + weight * shown
        held.far_trials[j] = _KEPT_TRIALS * held.far_trials[j] + weight
