"""Stationary errors: where the equations of motion come to rest."""

import functools
import math
from collections.abc import Callable

from scipy.optimize import brentq

from skdrift.drift import Drift, SwitchingDrift
from skdrift.rules import Rule
from skdrift.theory._curves import State, evolve
from skdrift.theory._dynamics import MAX_SEPARATION, Rates, Student, check_drift, error_at

_NORM_REACH = 150.0  # How far ln ‖J‖ is followed before it counts as unbounded.
_SOLVER_NOISE = 1e-8  # A root that comes from integrating over time is known no better.


def stationary_error(
    rule: Rule | str,
    drift: Drift | None = None,
    *,
    noise: float = 0.0,
    adaptive: bool = False,
    omega: float = 2.0,
    order: int = 3,
    assumed_noise: float | None = None,
) -> float:
    """Compute the generalisation error in the long run, in the limit of many features.

    Parameters
    ----------
    rule : Rule or str
        A rule of :mod:`skdrift.rules`, its name, or your own rule.
    drift : RandomDrift, AdversarialDrift, SwitchingDrift or None, default=None
        How the teacher moves, with a constant amplitude. Under switches the error never settles,
        and the result is its mean over a period once the periods repeat.
    noise, adaptive, omega, order, assumed_noise
        As in :func:`learning_curve`. Here `omega` matters only under switches.

    Returns
    -------
    float
        The error against the clean labels. Of several fixed points, it is that of the first one
        met on the way from an error of 1/2.

    See Also
    --------
    implied_drift : The inverse.
    asymptotics : The power law that it follows when the drift is slow.

    Examples
    --------
    >>> from skdrift import theory
    >>> from skdrift.drift import RandomDrift
    >>> round(theory.stationary_error("optimal", RandomDrift(0.1)), 4)
    0.1959
    """
    student = Student(rule, noise, assumed_noise, adaptive, omega, order)
    check_drift(drift)
    if callable(getattr(drift, "amplitude", None)):
        raise ValueError(
            "There is no stationary error when the amplitude is a function of alpha; "
            "use learning_curve, or give the drift a constant amplitude."
        )
    return long_run_error(student, drift)


def long_run_error(student: Student, drift: Drift | None) -> float:
    """Return the stationary error, from options that are already checked."""
    if isinstance(drift, SwitchingDrift):
        return _mean_error_between_switches(student, drift.period)

    def rates(separation: float, log_norm: float) -> Rates:
        return student.rates(separation, log_norm, student.mistake_rate(separation), drift)

    @functools.cache
    def parting(separation: float) -> float:
        log_norm = _settled_log_norm(student, lambda guess: rates(separation, guess).log_norm)
        return rates(separation, log_norm).separation

    separation = settle(parting, 0.0, MAX_SEPARATION, stride=0.25)
    if student.rule.uses_norm and abs(separation) < MAX_SEPARATION:
        nearby = abs(parting(separation - 0.01)) + abs(parting(separation + 0.01))
        if abs(parting(separation)) > 1e-3 * nearby:  # The sign changed in a jump, not at a zero.
            raise ValueError(
                f"No fixed point was found for {student.rule!r}, whose norm can settle in more "
                "than one place. Use learning_curve to see what it does."
            )
    return error_at(separation) if separation > -MAX_SEPARATION else 0.0


def settle(
    flow: Callable[[float], float],
    start: float,
    reach: float,
    *,
    stride: float = 1.0,
    tolerance: float = 1e-13,
) -> float:
    """Follow the sign of `flow` from `start` to a zero, or for the distance `reach` if none.

    The steps begin at `stride` and grow by that fraction.
    """
    flow = functools.cache(flow)
    direction = math.copysign(1.0, flow(start))
    here, distance = start, 0.0
    while distance < reach and flow(here) != 0.0:
        distance = min(distance + stride * (1.0 + distance), reach)
        there = start + direction * distance
        if direction * flow(there) < 0.0:
            return brentq(flow, here, there, xtol=tolerance)
        here = there
    return here


def _settled_log_norm(
    student: Student, growth: Callable[[float], float], tolerance: float = 1e-13
) -> float:
    if not student.rule.uses_norm:
        return 0.0
    return settle(growth, student.natural_log_norm(), _NORM_REACH, tolerance=tolerance)


def _mean_error_between_switches(student: Student, period: float) -> float:
    """Find the norm and the estimate ê that a period leaves as it found them."""

    @functools.cache
    def one_period(log_norm: float, error_rate: float) -> State:
        start = State(log_norm=log_norm, error_rate=error_rate)
        return evolve(student, start, None, period)(period)

    def repeating_period(log_norm: float) -> State:
        def change(error_rate: float) -> float:
            return one_period(log_norm, error_rate).error_rate - error_rate

        error_rate = settle(change, 0.5, 0.5, tolerance=_SOLVER_NOISE) if student.adaptive else 0.5
        return one_period(log_norm, error_rate)

    def growth(log_norm: float) -> float:
        return repeating_period(log_norm).log_norm - log_norm

    return repeating_period(_settled_log_norm(student, growth, _SOLVER_NOISE)).mean_error
