"""What a label says about Gaussian scores (assumed density filtering; Opper 1998).

A class wins if its score plus standard normal noise is the largest, and with probability 2p the
label is drawn at random instead. If Z is the label's probability as a function of a score's mean,
then given the label that score has

    mean + slope · variance,    variance − curvature · variance²,

where slope = (ln Z)′ and curvature = −(ln Z)″.
"""

import math

from skdrift._jit.arrays import Floats, Record, Records
from skdrift._jit.compiling import step
from skdrift._numerics import normal_cdf, normal_pdf

# With the leader's variance standing in for each rival's, this widening matches a probit's odds.
_RIVAL_WIDTH = 1.5


@step
def predict(scores: Floats, leader: int, variance: float, noise: float, out: Floats) -> None:
    """Write each class's probability: with several heads, from its odds of beating the leader."""
    if len(scores) == 1:
        out[1] = noise + (1.0 - 2.0 * noise) * normal_cdf(scores[0] / math.sqrt(1.0 + variance))
        out[0] = 1.0 - out[1]
        return
    scale, total = 1.0 / math.sqrt(_RIVAL_WIDTH * (1.0 + variance)), 0.0
    for k in range(len(out)):
        z = (scores[k] - scores[leader]) * scale
        wins = normal_cdf(z) if z > -6.0 else 0.0
        out[k] = wins / (1.0 - wins)
        total += out[k]
    for k in range(len(out)):
        out[k] = (1.0 - 2.0 * noise) * out[k] / total + 2.0 * noise / len(out)


@step
def binary_moments(head: Record, code: int, noise: float, proba: float) -> float:
    """Fill in the slope and the curvature, and return the probability that the label was flipped.

    `proba` is the probability that was given to the label.
    """
    scale, kappa = (2.0 * code - 1.0) / math.sqrt(1.0 + head.variance), 1.0 - 2.0 * noise
    z, surprise = head.score * scale, 1.0 / (kappa * proba)
    slope = kappa * kappa * normal_pdf(z) * surprise
    head.slope, head.curvature = slope * scale, slope * (slope + z) * scale * scale
    return noise * (1.0 - noise - proba) * surprise


@step
def multiclass_moments(heads: Records, own: int, noise: float, n_classes: int) -> float:
    """Fill in the slopes and curvatures for "head `own` beat each of the others", one at a time.

    Returns the probability that the label was flipped, on the scale of p.
    """
    winner = heads[own]
    mean, start, proba = winner.score, 1.0 + winner.variance, 1.0
    variance = start
    for k in range(len(heads)):
        if k != own:
            rival = heads[k]
            scale = 1.0 / math.sqrt(variance + 1.0 + rival.variance)
            z = max((mean - rival.score) * scale, -20.0)
            wins = normal_cdf(z)
            slope = normal_pdf(z) / wins
            rival.slope, rival.curvature = -slope * scale, slope * (slope + z) * scale * scale
            mean -= variance * rival.slope
            variance -= variance * variance * rival.curvature
            proba *= wins
    winner.slope, winner.curvature = (mean - winner.score) / start, (start - variance) / start**2

    honest = (1.0 - 2.0 * noise) * proba
    honest /= honest + 2.0 * noise / n_classes
    for k in range(len(heads)):
        head = heads[k]
        head.curvature = honest * (head.curvature - (1.0 - honest) * head.slope**2)
        head.slope *= honest
    return (1.0 - honest) / 2.0


@step
def weigh(head: Record, weight: float) -> None:
    """Multiply the slope and the curvature by a row's weight.

    Copies of a row say less and less, so the factor levels off, and the variance stays positive.
    """
    if weight > 1.0:
        weight /= 1.0 + (weight - 1.0) * head.variance * max(head.curvature, head.slope**2)
    head.slope *= weight
    head.curvature *= weight
