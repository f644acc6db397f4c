"""The conservative tracker of a turning semicircle, played out with actual arcs."""

import numpy as np

from skdrift._jit.compiling import Kernel
from skdrift._parameters import check_integer, check_number, check_option
from skdrift.streams._base import Seed, spawn_generators
from skdrift.theory._tracking import ADVERSARIES, Adversary, SemicircleRates


def simulate_semicircle(
    gamma: float,
    adversary: Adversary = "malicious",
    *,
    n_steps: int = 1_000_000,
    random_state: Seed = None,
) -> SemicircleRates:
    """Measure the rates of the conservative tracker of Kuh, Petsche & Rivest (1991).

    At each step the adversary turns the concept, a semicircle, so as to relabel a share γ of the
    circle. The tracker then labels a uniform point with its own semicircle, which it replaces by
    the concept if the label is wrong. The two start out equal.

    Parameters
    ----------
    gamma : float
        γ, from 0 to 1.
    adversary : {"malicious", "benign"}, default="malicious"
        The malicious one tosses a coin for its direction after each of the tracker's mistakes,
        and keeps to it until the next. The benign one tosses at every step.
    n_steps : int, default=1_000_000
        The number of points shown. Memory does not grow with it.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    skdrift.theory.SemicircleRates
        The pair (`mistake_rate`, `error_rate`), averaged over the steps.

    See Also
    --------
    skdrift.theory.semicircle_rates : The exact long-run values.

    Examples
    --------
    >>> from skdrift import theory
    >>> from skdrift.simulation import simulate_semicircle
    >>> measured = simulate_semicircle(0.01, random_state=0)
    >>> print(f"{measured.mistake_rate:.3f} {theory.semicircle_rates(0.01).mistake_rate:.3f}")
    0.082 0.082
    """
    check_number("gamma", gamma, 0, 1, closed="[]")
    check_option("adversary", adversary, ADVERSARIES)
    check_integer("n_steps", n_steps, 1)
    (rng,) = spawn_generators(random_state, 1)
    mistakes, error = _track(float(gamma), adversary == "benign", int(n_steps), rng)
    return SemicircleRates(mistakes / int(n_steps), error / int(n_steps))


def _covers(end: float, point: float) -> bool:
    """Return whether the arc [end − 1/2, end), in turns, holds `point`."""
    return (point - end) % 1.0 >= 0.5


@Kernel
def _track(gamma: float, benign: bool, n_steps: int, rng: np.random.Generator) -> tuple[int, float]:
    """Return the number of mistakes, and the sum of the errors after each update."""
    concept = hypothesis = rng.random()
    mistakes, error = 0, 0.0
    move, caught_up = 0.0, True
    for _ in range(n_steps):
        if benign or caught_up:
            move = gamma / 2 if rng.random() < 0.5 else -gamma / 2
        concept = (concept + move) % 1.0
        point = rng.random()
        caught_up = _covers(hypothesis, point) != _covers(concept, point)
        if caught_up:
            mistakes += 1
            hypothesis = concept
        apart = abs(concept - hypothesis)
        error += 2.0 * min(apart, 1.0 - apart)
    return mistakes, error
