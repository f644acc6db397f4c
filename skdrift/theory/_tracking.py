"""The tracking theory of Kuh, Petsche & Rivest (1991): intervals and semicircles."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import solve_banded
from scipy.special import airy
from scipy.stats import binom

from skdrift._parameters import check_integer, check_number, check_option

Adversary = Literal["malicious", "benign"]
ADVERSARIES = ("malicious", "benign")

_MIN_GAMMA = 1e-10  # The malicious chain then has a million states.


def interval_error(n: int, length: float) -> float:
    """Return the mean error of the smallest interval that holds the positives among `n` points.

    The points are uniform on [0, 1] and the target is a fixed interval of length L. The error is
    2(1 − (1 − L)ⁿ⁺¹)/(n + 1) − L(1 − L)ⁿ, which tends to 2/(n + 1).

    Parameters
    ----------
    n : int
        The number of examples, positive or not: the window of an :class:`~skdrift.IntervalTracker`.
    length : float
        L, from 0 to 1.

    Returns
    -------
    float
        The expected length of the part of the target that is missed.

    Examples
    --------
    >>> from skdrift import theory
    >>> round(theory.interval_error(20, length=0.4), 4)
    0.0952
    """
    check_integer("n", n, 0)
    check_number("length", length, 0, 1, closed="[]")
    return float(2 * binom.sf(0, n + 1, length) / (n + 1) - length * binom.pmf(0, n, length))


def interval_failure_probability(n: int, length: float, epsilon: float) -> float:
    """Return the probability that the learner of :func:`interval_error` errs by more than ε.

    It is (1 − ε)ⁿ + nε(1 − ε)ⁿ⁻¹ whatever the length L, as long as ε < L. The error never
    exceeds L.

    Parameters
    ----------
    n, length
        As in :func:`interval_error`.
    epsilon : float
        ε, between 0 and 1.

    Returns
    -------
    float
        The probability, over the draw of the examples.

    Examples
    --------
    >>> from skdrift import theory
    >>> round(theory.interval_failure_probability(50, length=0.4, epsilon=0.05), 4)
    0.2794
    """
    check_integer("n", n, 0)
    check_number("length", length, 0, 1, closed="[]")
    check_number("epsilon", epsilon, 0, 1, closed="()")
    return float(binom.cdf(1, n, epsilon)) if epsilon < length else 0.0


class SemicircleRates(NamedTuple):
    """How well the conservative tracker follows a semicircle in the long run.

    Attributes
    ----------
    mistake_rate : float
        μ, the share of steps at which the tracker mislabels the point it is shown.
    error_rate : float
        ε, the mean disagreement between hypothesis and concept after the step's update.
    """

    mistake_rate: float
    error_rate: float


def semicircle_rates(gamma: float, adversary: Adversary = "malicious") -> SemicircleRates:
    """Return the exact long-run rates of the conservative tracker of a turning semicircle.

    At each step the concept turns so as to relabel a share γ of the circle, and the tracker
    labels a uniform point. It keeps its hypothesis if it is right, and is told the concept if it
    is wrong (Kuh, Petsche & Rivest 1991, section 4).

    Every mistake starts the same Markov chain afresh, with the net number of moves since as its
    state. So μ is one over the expected length of a run between mistakes, and ε is the mean
    disagreement along a run. The paper's ε = μ − γ holds against the malicious adversary only.

    Parameters
    ----------
    gamma : float
        γ, from 1e-10 to 1. Its inverse need not be an integer.
    adversary : {"malicious", "benign"}, default="malicious"
        The malicious one keeps its direction until the tracker errs. The benign one tosses a
        coin at every step.

    See Also
    --------
    semicircle_limit : The mistake rate for small γ.
    skdrift.simulation.simulate_semicircle : The same rates, measured.

    Examples
    --------
    >>> from skdrift import theory
    >>> theory.semicircle_rates(0.01)
    SemicircleRates(mistake_rate=0.0819..., error_rate=0.0719...)
    >>> theory.semicircle_rates(0.01, "benign")
    SemicircleRates(mistake_rate=0.0290..., error_rate=0.0275...)
    """
    check_number("gamma", gamma, _MIN_GAMMA, 1, closed="[]")
    check_option("adversary", adversary, ADVERSARIES)
    # States beyond those kept are reached in fewer than one run in 1e20.
    if adversary == "malicious":
        disagreement = _disagreement(gamma, n_states=100 + int(10 * gamma ** (-1 / 2)))
        visits = np.cumprod(1.0 - disagreement)
    else:
        disagreement = _disagreement(gamma, n_states=100 + int(20 * gamma ** (-1 / 3)))
        visits = _random_walk_visits(1.0 - disagreement)
    run_length = visits.sum()
    return SemicircleRates(float(1.0 / run_length), float(visits @ disagreement / run_length))


def semicircle_limit(gamma: float, adversary: Adversary = "malicious") -> float:
    """Return the leading term, for small γ, of the mistake rate of :func:`semicircle_rates`.

    Against the malicious adversary it is √(2γ/π). Against the benign one the chain becomes a
    diffusion whose density is an Airy function, and it is (3/2) abs(Ai′(0)) (2γ)^(2/3).

    Parameters
    ----------
    gamma : float
        γ, from 0 to 1.
    adversary : {"malicious", "benign"}, default="malicious"
        As in :func:`semicircle_rates`.

    Examples
    --------
    >>> from skdrift import theory
    >>> round(theory.semicircle_limit(0.01), 4), round(theory.semicircle_limit(0.01, "benign"), 4)
    (0.0798, 0.0286)
    """
    check_number("gamma", gamma, 0, 1, closed="[]")
    check_option("adversary", adversary, ADVERSARIES)
    if adversary == "malicious":
        return math.sqrt(2 * gamma / math.pi)
    _, airy_slope, _, _ = airy(0.0)
    return float(1.5 * abs(airy_slope) * (2 * gamma) ** (2 / 3))


def _disagreement(gamma: float, n_states: int) -> np.ndarray:
    """Return the share of the circle on which semicircles 0, 1, 2, ... moves apart differ."""
    half_turns = gamma * np.arange(n_states) % 2.0
    return np.minimum(half_turns, 2.0 - half_turns)


def _random_walk_visits(survival: np.ndarray) -> np.ndarray:
    """Return the expected visits to each distance from 0 of a fair walk that starts there.

    On arriving at distance j the walk goes on with probability s[j], so the visits solve
    v[j] = [j = 0] + s[j] (v[j − 1] + v[j + 1])/2, except that all of v[0] flows to distance 1.
    """
    bands = np.zeros((3, len(survival)))
    bands[0, 1:] = -survival[:-1] / 2
    bands[1] = 1.0
    bands[2, :-1] = -survival[1:] / 2
    bands[2, 0] = -survival[1]
    start = np.zeros(len(survival))
    start[0] = 1.0
    return solve_banded((1, 1), bands, start)
