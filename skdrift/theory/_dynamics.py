"""The equations of motion of a student, for infinitely many features.

The teacher and the student are an angle θ = πe apart, with overlap ρ = cos θ and s = sin θ. The
equations are written for the *separation* x = ln tan(θ/2), which is 0 for a student that guesses.
It has no bounds to overshoot, and it keeps its precision however small the error is. With ⟨·⟩ the
mean over the stability Δ, whose density is 2φ(Δ) (p + κΦ(ρΔ/s)), and t a standard normal,

    dx/dα      = ρ⟨W²⟩ / 2s² − κ √(2/π) ⟨W(st)⟩ₜ + (0, Dρ/s² or √(2D)/s)
    dln‖J‖/dα  = ⟨WΔ⟩ + ⟨W²⟩/2 − Ω
    dê/dα      = ω (p + κe − ê)

These are eqs 23 and 27, 11 and 31 of Vicente, Kinouchi & Caticha (1998).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from skdrift._numerics import MAX_ORDER, SQRT_2_OVER_PI, clip, estimate_lambda
from skdrift._parameters import check_flag, check_integer, check_number
from skdrift.drift import AdversarialDrift, Drift, RandomDrift
from skdrift.rules import Rule, resolve
from skdrift.theory._quadrature import Array, integrate

MAX_SEPARATION = 50.0  # An error of 1e-22.
MAX_LOG_NORM = 250.0  # The square of 1 / ‖J‖ is still a float.
_MIN_OVERLAP = 1e-5  # The true λ is infinite at ρ = 0. The cap delays a curve by 1e-10 in α.
_MAX_STABILITY = 12.0  # φ is 1e-32 there.


class Averages(NamedTuple):
    """All that the equations need of a modulation function."""

    pull: float  # κ √(2/π) ⟨W(st)⟩ₜ
    square: float  # ⟨W²⟩
    alignment: float  # ⟨WΔ⟩


class Rates(NamedTuple):
    """Derivatives with respect to α."""

    separation: float
    log_norm: float


class Student:
    """A rule, with the noise in its labels and the way it comes by λ."""

    def __init__(
        self,
        rule: Rule | str,
        noise: float = 0.0,
        assumed_noise: float | None = None,
        adaptive: bool = False,
        omega: float = 2.0,
        order: int = 3,
    ) -> None:
        assumed_noise = noise if assumed_noise is None else assumed_noise
        check_number("noise", noise, 0, 0.5)
        check_number("assumed_noise", assumed_noise, 0, 0.5, also="None")
        check_flag("adaptive", adaptive)
        check_number("omega", omega, 0, closed="()")
        check_integer("order", order, 1, MAX_ORDER)
        self.rule = resolve(rule)
        self.noise, self.assumed_noise = float(noise), float(assumed_noise)
        self.adaptive, self.omega, self.order = adaptive, float(omega), order

    def rates(
        self,
        separation: float,
        log_norm: float,
        error_rate: float,
        drift: Drift | None,
        alpha: float = 0.0,
    ) -> Rates:
        """Return how fast the student moves; `error_rate` is its own estimate ê."""
        separation = clip(separation, MAX_SEPARATION)
        overlap, sine = -math.tanh(separation), 1.0 / math.cosh(separation)
        if self.adaptive:
            lam = estimate_lambda(error_rate, self.assumed_noise, self.order)
        else:
            lam = sine / max(overlap, _MIN_OVERLAP * sine)
        norm = math.exp(clip(log_norm, MAX_LOG_NORM))
        pull, square, alignment = self.averages(overlap, sine, lam, norm)

        parting = overlap * square / (2.0 * sine**2) - pull
        if isinstance(drift, RandomDrift):
            parting += drift.amplitude_at(alpha) * overlap / sine**2
        elif isinstance(drift, AdversarialDrift):
            parting += math.sqrt(2.0 * drift.amplitude_at(alpha)) / sine
        growth = alignment + square / 2.0 - getattr(self.rule, "weight_decay", 0.0)
        return Rates(parting, growth if self.rule.uses_norm else 0.0)

    def averages(self, overlap: float, sine: float, lam: float, norm: float) -> Averages:
        """Integrate the rule's own modulation function over the stability."""
        kappa = 1.0 - 2.0 * self.noise

        def integrands(stability: Array) -> Array:
            modulation = self._modulation(stability, lam, norm)
            scaled = stability / sine
            boundary = kappa / (math.pi * sine) * np.exp(-0.5 * scaled**2)
            density = SQRT_2_OVER_PI * np.exp(-0.5 * stability**2)
            density *= self.noise + kappa * ndtr(overlap * scaled)
            return modulation * np.array([boundary, modulation * density, stability * density])

        # Panels double in width from the finest scale. Most rules jump at 0, so 0 is left out.
        finest = min(sine, lam)
        n_doublings = math.ceil(math.log2(_MAX_STABILITY / finest))
        edges = _MAX_STABILITY * 2.0 ** np.arange(-n_doublings, 1)
        edges[0] = 1e-150
        low, high = np.append(-edges[1:], edges[:-1]), np.append(-edges[:-1], edges[1:])
        return Averages(*integrate(integrands, low, high).tolist())

    def mistake_rate(self, separation: float) -> float:
        """Return the error against the noisy labels, which is what ê tends to."""
        return self.noise + (1.0 - 2.0 * self.noise) * error_at(separation)

    def natural_log_norm(self) -> float:
        """Return the scale of ln ‖J‖: that of the step from J = 0, or 0 if there is no step."""
        if not self.rule.uses_norm:
            return 0.0
        tiny = 1e-80
        step = tiny * math.sqrt(self.averages(0.0, 1.0, 1.0, tiny).square)
        return math.log(step) if step > math.sqrt(tiny) else 0.0

    def _modulation(self, stability: Array, lam: float, norm: float) -> Array:
        modulation, noise = self.rule.modulation, self.assumed_noise
        points = stability.ravel().tolist()
        values = np.array([modulation(point, lam, noise, norm) for point in points], dtype=float)
        if not np.isfinite(values).all():
            first = np.argmin(np.isfinite(values))
            raise ValueError(
                f"The modulation of {self.rule!r} must be finite; got {values[first]} at "
                f"stability={points[first]:g}, lam={lam:g}, noise={noise:g}, norm={norm:g}."
            )
        return values.reshape(stability.shape)


def check_drift(drift: Any) -> None:
    """Require a drift or None."""
    if not isinstance(drift, Drift | None):
        raise ValueError(
            "drift must be None or an instance of RandomDrift, AdversarialDrift or "
            f"SwitchingDrift, such as RandomDrift(0.1); got {drift!r}."
        )


def error_at(separation: float) -> float:
    """Return the generalisation error at a separation."""
    return 2.0 / math.pi * math.atan(math.exp(clip(separation, MAX_SEPARATION)))
