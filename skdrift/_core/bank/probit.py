"""What a label says about Gaussian scores (assumed density filtering; Opper 1998).

A class wins if its score plus standard normal noise is the largest, and with probability 2p the
label is drawn at random instead. If Z is the label's probability as a function of a score's mean,
then given the label that score has

    mean + slope · variance,    variance − curvature · variance²,

where slope = (ln Z)′ and curvature = −(ln Z)″.
"""

import math

from skdrift._core.jit import step
from skdrift._core.ledger import Floats
from skdrift._core.numerics import normal_cdf, normal_pdf

# With the leader's variance standing in for each rival's, this widening matches a probit's odds.
_RIVAL_WIDTH = 1.5


@step
def binary_chance(mean: float, variance: float, noise: float) -> float:
    """Return the probability of the class that a positive score stands for."""
    return noise + (1.0 - 2.0 * noise) * normal_cdf(mean / math.sqrt(1.0 + variance))


@step
def binary_moments(
    mean: float, variance: float, sign: float, noise: float, chance: float
) -> tuple[float, float, float]:
    """Return the slope, the curvature, and the probability that the label was flipped.

    `chance` is the probability that was given to the label.
    """
    scale, kappa = sign / math.sqrt(1.0 + variance), 1.0 - 2.0 * noise
    z, surprise = mean * scale, 1.0 / (kappa * chance)
    slope = kappa * kappa * normal_pdf(z) * surprise
    flipped = noise * (1.0 - noise - chance) * surprise
    return slope * scale, slope * (slope + z) * scale * scale, flipped


@step
def class_chances(means: Floats, leader: int, variance: float, noise: float, out: Floats) -> None:
    """Write each class's probability, from its odds of beating the leader."""
    scale, total = 1.0 / math.sqrt(_RIVAL_WIDTH * (1.0 + variance)), 0.0
    for slot in range(len(out)):
        z = (means[slot] - means[leader]) * scale
        wins = normal_cdf(z) if z > -6.0 else 0.0
        out[slot] = wins / (1.0 - wins)
        total += out[slot]
    for slot in range(len(out)):
        out[slot] = (1.0 - 2.0 * noise) * out[slot] / total + 2.0 * noise / len(out)


@step
def contest_moments(moments: Floats, n_heads: int, own: int, noise: float, n_classes: int) -> float:
    """Fill in the slopes and curvatures for "head `own` beat each of the others", one at a time.

    Returns the probability that the label was flipped, on the scale of p.
    """
    means, variances, slopes, curvatures = moments[0], moments[1], moments[2], moments[3]
    mean, start, chance = means[own], 1.0 + variances[own], 1.0
    variance = start
    for rival in range(n_heads):
        if rival != own:
            scale = 1.0 / math.sqrt(variance + 1.0 + variances[rival])
            z = max((mean - means[rival]) * scale, -20.0)
            wins = normal_cdf(z)
            slope = normal_pdf(z) / wins
            slopes[rival], curvatures[rival] = -slope * scale, slope * (slope + z) * scale * scale
            mean -= variance * slopes[rival]
            variance -= variance * variance * curvatures[rival]
            chance *= wins
    slopes[own], curvatures[own] = (mean - means[own]) / start, (start - variance) / start**2

    honest = (1.0 - 2.0 * noise) * chance
    honest /= honest + 2.0 * noise / n_classes
    for head in range(n_heads):
        curvatures[head] = honest * (curvatures[head] - (1.0 - honest) * slopes[head] ** 2)
        slopes[head] *= honest
    return (1.0 - honest) / 2.0


@step
def weight_factor(weight: float, variance: float, slope: float, curvature: float) -> float:
    """Return what a row's weight multiplies its slope and curvature by.

    Copies of a row say less and less, so the factor levels off, and the variance stays positive.
    """
    if weight <= 1.0:
        return weight
    return weight / (1.0 + (weight - 1.0) * variance * max(curvature, slope * slope))
