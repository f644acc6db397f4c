"""From an error back to the drift that causes it."""

import functools
import math
from typing import TypeVar

from skdrift._parameters import check_number
from skdrift.drift import AdversarialDrift, RandomDrift, SwitchingDrift
from skdrift.rules import Rule
from skdrift.theory._dynamics import Student
from skdrift.theory._stationary import long_run_error, settle

Kind = TypeVar("Kind", RandomDrift, AdversarialDrift, SwitchingDrift)

_MIN_ERROR = 1e-6
_SPEED_REACH = 100.0  # In ln D. The slowest power law, D^(1/6), passes the least error by then.
_PERIOD_REACH = 35.0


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
