"""Scalar functions in plain Python, shared by the rules, the theory and the compiled loops."""

import math

SQRT_2 = math.sqrt(2.0)
SQRT_2PI = math.sqrt(2.0 * math.pi)
SQRT_2_OVER_PI = math.sqrt(2.0 / math.pi)

# The Taylor coefficients of z, z³, ..., z¹⁵ in tan z.
_TANGENT = (
    1.0,
    1 / 3,
    2 / 15,
    17 / 315,
    62 / 2835,
    1382 / 155925,
    21844 / 6081075,
    929569 / 638512875,
)
MAX_ORDER = 2 * len(_TANGENT) - 1
MIN_ERROR = 1e-9  # At an error of 0, λ is 0 and the rules are 0/0.


def normal_pdf(u: float) -> float:
    """Return φ(u), the standard normal density."""
    return math.exp(-0.5 * u * u) * (1.0 / SQRT_2PI)  # Compiles to a product, with no division.


def clip(value: float, limit: float) -> float:
    """Return a value, or ±`limit` if it lies beyond that."""
    return min(max(value, -limit), limit)


def normal_cdf(u: float) -> float:
    """Return Φ(u), with full relative precision in the lower tail."""
    return 0.5 * math.erfc(u * (-1.0 / SQRT_2))


def probit_slope(u: float, noise: float) -> float:
    """Return F(u) = κφ(u) / (p + κΦ(u)), the slope of the log-likelihood of a noisy probit.

    Here p is `noise` and κ = 1 − 2p. Without noise the ratio is 0/0 beyond u = −38, so the far
    tail comes from the asymptotic series of Mills' ratio, good to 1e-12 there.
    """
    if noise < 1e-150 and u < -30.0:
        t = 1.0 / (u * u)
        return -u / (1.0 - t * (1.0 - 3.0 * t * (1.0 - 5.0 * t * (1.0 - 7.0 * t))))
    kappa = 1.0 - 2.0 * noise
    return kappa * normal_pdf(u) / (noise + kappa * normal_cdf(u))


def estimate_lambda(error_rate: float, noise: float, order: int) -> float:
    """Return λ̂: tan(πe), cut after the power `order` (eq 32), for the rate of mistakes given.

    Mistakes are counted against noisy labels, at the rate p + (1 − 2p) e, so the noise is taken
    out first. The series stays finite at e = 1/2, where the tangent does not.
    """
    error = (error_rate - noise) / (1.0 - 2.0 * noise)
    angle = math.pi * min(max(error, MIN_ERROR), 0.5)
    total = 0.0
    for term in range((order - 1) // 2, -1, -1):
        total = total * angle * angle + _TANGENT[term]
    return total * angle
