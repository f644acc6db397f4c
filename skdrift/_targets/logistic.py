"""What a label says about Gaussian scores whose softmax gives the classes' probabilities.

The tails are heavier than a probit's, which suits classes that overlap, and rare ones.
"""

import math

from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Records
from skdrift._jit.compiling import step
from skdrift._numerics import clip

VARIANCE_FACTOR = 0.39  # π/8: the mean of σ(s) is about σ(E s / √(1 + π/8 Var s)) (MacKay 1992).
_MAX_SCORE = 20.0


@step
def _sigmoid(score: float) -> float:
    return 1.0 / (1.0 + math.exp(-clip(score, _MAX_SCORE)))


@step
def predict(scores: Floats, leader: int, variance: float, out: Floats) -> None:
    """Write each class's probability, with the leader's variance standing in for each head's."""
    scale = 1.0 / math.sqrt(1.0 + VARIANCE_FACTOR * variance)
    if len(scores) == 1:
        out[1] = _sigmoid(scores[0] * scale)
        out[0] = 1.0 - out[1]
        return
    for k in range(len(out)):
        out[k] = math.exp(max((scores[k] - scores[leader]) * scale, -_MAX_SCORE))
    vectors.normalise(out)


@step
def newton_step(
    residual: float, information: float, variance: float, weight: float
) -> tuple[float, float]:
    """Return the slope and the curvature of one Newton step on a logistic score.

    The residual is y − p and the information p(1 − p). That vanishes on a confident mistake, where
    the step would overshoot, so the residual bounds the step too.
    """
    damping = max(information, residual * residual / 4.0)
    slope = weight * residual / (1.0 + weight * damping * variance)
    return slope, weight * information / (1.0 + weight * information * variance)


@step
def moments(heads: Records, own: int, code: int, weight: float) -> float:
    """Fill in the slopes and curvatures of the heads, the leader first, and return 4 p (1 − p).

    That is the row's information, as a share of the most that a row can have.
    """
    total, information = 0.0, 0.0
    for k in range(len(heads) if len(heads) > 1 else 0):
        total += math.exp(heads[k].score - heads[0].score)
    for k in range(len(heads)):
        head = heads[k]
        if len(heads) == 1:
            proba, label = _sigmoid(head.score), code
        else:
            proba, label = math.exp(head.score - heads[0].score) / total, int(k == own)
        information = max(information, proba * (1.0 - proba))
        head.slope, head.curvature = newton_step(
            label - proba, proba * (1.0 - proba), head.variance, weight
        )
    return 4.0 * information * weight
