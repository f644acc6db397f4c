"""The power laws of small errors, read off the equations where the corrections have died out."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from skdrift.drift import AdversarialDrift, RandomDrift
from skdrift.rules import Rule
from skdrift.theory._curves import errors_over_time
from skdrift.theory._dynamics import Student
from skdrift.theory._stationary import long_run_error

# Relative corrections to a power law are of the order of the error itself.
_SMALL_ERROR = 1e-11
_SPAN = 1e3  # The ratio of the two points that give a slope.


class Asymptotics(NamedTuple):
    """The power laws that a rule's error follows when it is small.

    An exponent and its constant are NaN if the error does not tend to 0.

    Attributes
    ----------
    beta, learning_constant : float
        The learning exponent β and the constant c: without drift, e ≈ c · α^(−β).
    random_delta, random_constant : float
        The drift exponent δ and the constant c: under slow random drift, e ≈ c · D^(1/δ).
    adversarial_delta, adversarial_constant : float
        The same under slow adversarial drift.
    """

    beta: float
    learning_constant: float
    random_delta: float
    random_constant: float
    adversarial_delta: float
    adversarial_constant: float


def asymptotics(rule: Rule | str, *, noise: float = 0.0) -> Asymptotics:
    """Compute a rule's exponents β and δ, and the constants that go with them.

    Nothing is looked up: the laws are fitted to the learning curve and the stationary error where
    these are near 1e-11. An exponent within 1e-6 of a simple fraction is taken to be that fraction.

    Parameters
    ----------
    rule : Rule or str
        A rule of :mod:`skdrift.rules`, its name, or your own rule. It is told the true λ.
    noise : float, default=0.0
        The probability that a label is flipped, in [0, 1/2).

    Examples
    --------
    >>> from skdrift import theory
    >>> laws = theory.asymptotics("optimal")
    >>> laws.beta, laws.random_delta, laws.adversarial_delta
    (1.0, 3.0, 4.0)
    >>> round(laws.learning_constant, 4)
    0.8834
    """
    student = Student(rule, noise)
    if long_run_error(student, None) > 0.0:
        return Asymptotics(*[math.nan] * 6)

    def learning(rate: float) -> list[float]:
        return errors_over_time(student, np.array([1.0, _SPAN]) / rate, None).tolist()

    def tracking(kind: type[RandomDrift | AdversarialDrift]) -> Callable[[float], list[float]]:
        return lambda amplitude: [long_run_error(student, kind(amplitude / k)) for k in (1, _SPAN)]

    inverse_beta, learning_constant = _power_law(learning)
    return Asymptotics(
        1.0 / inverse_beta,
        learning_constant,
        *_power_law(tracking(RandomDrift)),
        *_power_law(tracking(AdversarialDrift)),
    )


def _power_law(errors_at: Callable[[float], list[float]]) -> tuple[float, float]:
    """Return n and c such that the error tends to c u^(1/n) as u → 0.

    `errors_at` gives the errors at u and u / span. A first fit says how small u has to be.
    """
    u = 1e-9
    first, second = errors_at(u)
    if second > 0.9 * first:
        return math.nan, math.nan
    u *= (_SMALL_ERROR / first) ** (math.log(_SPAN) / math.log(first / second))
    first, second = errors_at(u)
    root = math.log(_SPAN) / math.log(first / second)
    simple = float(Fraction(root).limit_denominator(12))
    if math.isclose(root, simple, rel_tol=1e-6):
        root = simple
    return root, first / u ** (1.0 / root)
