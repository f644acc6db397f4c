"""Stationary errors, where the equations of motion come to rest, and the drift behind one."""

import functools
import math
from collections.abc import Callable
from typing import TypeVar

from scipy.optimize import brentq

from skdrift._parameters import check_number
from skdrift.drift import AdversarialDrift, Drift, RandomDrift, SwitchingDrift
from skdrift.rules import Rule
from skdrift.theory._curves import State, evolve
from skdrift.theory._dynamics import MAX_SEPARATION, Rates, Student, check_drift, error_at

_NORM_REACH = 150.0  # How far ln ‖J‖ is followed before it counts as unbounded.
_SOLVER_NOISE = 1e-8  # A root that comes from integrating over time is known no better.

Kind = TypeVar("Kind", RandomDrift, AdversarialDrift, SwitchingDrift)

_MIN_ERROR = 1e-6
_SPEED_REACH = 100.0  # In ln D. The slowest power law, D^(1/6), passes the least error by then.
_PERIOD_REACH = 35.0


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


def implied_drift(
    rule: Rule | str,
    error: float,
    kind: type[Kind] = RandomDrift,  # type: ignore[assignment]
    *,
    noise: float = 0.0,
    adaptive: bool = False,
    omega: float = 2.0,
    order: int = 3,
    assumed_noise: float | None = None,
) -> Kind:
    """Find the drift under which a rule settles at a given error.

    Parameters
    ----------
    rule : Rule or str
        A rule of :mod:`skdrift.rules`, its name, or your own rule.
    error : float
        The stationary error against the clean labels, in [1e-6, 1/2). A rate of mistakes q
        measured against noisy labels means an error of ``(q - noise) / (1 - 2 * noise)``.
    kind : {RandomDrift, AdversarialDrift, SwitchingDrift}, default=RandomDrift
        The class of the drift.
    noise, adaptive, omega, order, assumed_noise
        As in :func:`learning_curve`.

    Returns
    -------
    instance of `kind`
        The drift for which :func:`stationary_error` gives `error`.

    Raises
    ------
    ValueError
        If no drift of that kind gives the error, as when the rule does worse with none at all.

    Examples
    --------
    >>> from skdrift import theory
    >>> round(theory.implied_drift("rosenblatt", 0.1).amplitude, 3)
    0.008
    """
    student = Student(rule, noise, assumed_noise, adaptive, omega, order)
    check_number("error", error, _MIN_ERROR, 0.5)
    if kind not in (RandomDrift, AdversarialDrift, SwitchingDrift):
        raise ValueError(
            "kind must be one of the classes RandomDrift, AdversarialDrift and SwitchingDrift; "
            f"got {kind!r}."
        )
    sign, reach = (-1.0, _PERIOD_REACH) if kind is SwitchingDrift else (1.0, _SPEED_REACH)

    @functools.cache
    def error_at_speed(log_speed: float) -> float:
        return long_run_error(student, kind(math.exp(sign * log_speed)))

    def slack(log_speed: float) -> float:
        return math.log(error / max(error_at_speed(log_speed), 1e-300))

    log_speed = settle(slack, -3.0, reach, tolerance=1e-9)
    if abs(slack(log_speed)) > 1e-5:
        raise ValueError(
            f"No {kind.__name__} holds {student.rule!r} at an error of {error:g}; "
            f"the nearest stationary error found is {error_at_speed(log_speed):.4g}."
        )
    return kind(math.exp(sign * log_speed))


def fastest_drift(
    error: float,
    kind: type[Kind] = RandomDrift,  # type: ignore[assignment]
    *,
    noise: float = 0.0,
) -> Kind:
    """Find the fastest drift that any rule can follow at a given error.

    This is the drift implied for the optimal rule when it is told the true λ. It bounds every
    rule of the form in :mod:`skdrift.rules`, but not a learner that keeps a covariance or a
    memory of past rows.

    Parameters
    ----------
    error, kind, noise
        As in :func:`implied_drift`. Here `error` is the most that can be tolerated.

    Returns
    -------
    instance of `kind`
        The drift with the largest amplitude, or the shortest period.

    Examples
    --------
    >>> from skdrift import theory
    >>> round(theory.fastest_drift(0.1).amplitude, 4)
    0.0116
    """
    return implied_drift("optimal", error, kind, noise=noise)
