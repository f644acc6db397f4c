"""Learning curves: the equations of motion, integrated over time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from skdrift._parameters import check_number
from skdrift.drift import Drift, SwitchingDrift
from skdrift.rules import Rule
from skdrift.theory._conversions import check_values
from skdrift.theory._dynamics import Student, check_drift, error_at
from skdrift.theory._quadrature import Array

_TOLERANCE = 1e-10
_LOG_BLANK_NORM = math.log(1e-5)  # Stands for J = 0, and shifts a curve by 1e-10 in α.
_SCHEDULE_STEP = 0.004  # Or a solver at rest would stride over a burst of drift.


class State(NamedTuple):
    """Where a student stands. The defaults are those of one that knows nothing."""

    separation: float = 0.0
    log_norm: float = 0.0
    error_rate: float = 0.5
    mean_error: float = 0.0  # The integral of the error so far, over the whole duration.


def learning_curve(
    rule: Rule | str,
    alpha: ArrayLike,
    drift: Drift | None = None,
    *,
    noise: float = 0.0,
    adaptive: bool = False,
    omega: float = 2.0,
    order: int = 3,
    assumed_noise: float | None = None,
    initial_norm: float = 0.0,
) -> Array:
    """Compute the generalisation error over time, in the limit of many features.

    The features are independent with mean 0 and variance 1, and the student starts with no
    knowledge of the teacher. The error is against the teacher's clean labels.

    Parameters
    ----------
    rule : Rule or str
        A rule of :mod:`skdrift.rules`, its name, or your own rule.
    alpha : array-like
        The times α ≥ 0, in any order: rows seen, divided by the number of features.
    drift : RandomDrift, AdversarialDrift, SwitchingDrift or None, default=None
        How the teacher moves. An amplitude that is a function is read at least once in every
        interval of (1 + α) / 100. At the time of a switch the error is against the new teacher.
    noise : float, default=0.0
        The probability that a label is flipped, in [0, 1/2).
    adaptive : bool, default=False
        If False the rule is told the true λ. If True it estimates λ from its running rate of
        mistakes, as the classifiers do.
    omega : float, default=2.0
        If `adaptive`, how fast that running rate forgets, per unit of α.
    order : int, default=3
        If `adaptive`, the highest power kept in the series of λ = tan(πe).
    assumed_noise : float or None, default=None
        The noise that the student is told of, if it differs from `noise`.
    initial_norm : float, default=0.0
        The length of the random weights at α = 0, for a rule that uses the norm. The classifiers
        start from 0.

    Returns
    -------
    ndarray with the shape of `alpha`
        The error at each time.

    See Also
    --------
    stationary_error : Where the curve ends.
    skdrift.simulation.simulate : The same curve, measured with a finite number of features.

    Examples
    --------
    >>> from skdrift import theory
    >>> from skdrift.drift import RandomDrift
    >>> theory.learning_curve("optimal", [0, 1, 10], drift=RandomDrift(0.1)).round(3)
    array([0.5  , 0.283, 0.196])
    """
    student = Student(rule, noise, assumed_noise, adaptive, omega, order)
    times = check_values("alpha", alpha, 0, math.inf, closed="[)")
    check_drift(drift)
    check_number("initial_norm", initial_norm, 0)
    return errors_over_time(student, times, drift, initial_norm)


def errors_over_time(
    student: Student, times: Array, drift: Drift | None, initial_norm: float = 0.0
) -> Array:
    """Return the learning curve, from options that are already checked."""
    if not student.rule.uses_norm:
        start = State()
    elif initial_norm > 0:
        start = State(log_norm=math.log(initial_norm))
    else:
        start = State(log_norm=student.natural_log_norm() + _LOG_BLANK_NORM)

    if isinstance(drift, SwitchingDrift):
        states = _states_under_switches(student, start, drift.period, times.ravel())
    else:
        path = evolve(student, start, drift, times.max(initial=0.0))
        states = [path(time) for time in times.flat]
    return np.reshape([error_at(state.separation) for state in states], times.shape)


def evolve(
    student: Student, start: State, drift: Drift | None, duration: float
) -> Callable[[float], State]:
    """Integrate the equations, and return the state as a function of α up to `duration`.

    The solver's clock is ln(1 + √α). In it the separation is a straight line both at the start,
    where it grows as √α, and in the end, where the error follows a power law.
    """
    if duration == 0:
        return lambda alpha: start

    def derivatives(clock: float, values: Array) -> Array:
        root = math.expm1(clock)
        separation, log_norm, error_rate, _ = values.tolist()
        rates = student.rates(separation, log_norm, error_rate, drift, root**2)
        surprise = student.mistake_rate(separation) - error_rate if student.adaptive else 0.0
        averaging = error_at(separation) / duration
        return 2.0 * root * (1.0 + root) * np.array([*rates, student.omega * surprise, averaging])

    scheduled = callable(getattr(drift, "amplitude", None))
    solution = solve_ivp(
        derivatives,
        (0.0, _clock(duration)),
        start,
        method="LSODA",  # ê and ‖J‖ can settle far faster or slower than the error.
        dense_output=True,
        rtol=_TOLERANCE,
        atol=[_TOLERANCE, _TOLERANCE, 1e-6 * _TOLERANCE, _TOLERANCE],
        max_step=_SCHEDULE_STEP if scheduled else math.inf,
    )
    if not solution.success:
        raise RuntimeError(
            f"The equations of {student.rule!r} could not be integrated beyond "
            f"alpha={math.expm1(solution.t[-1]) ** 2:g}: {solution.message}"
        )
    return lambda alpha: State(*solution.sol(_clock(alpha)).tolist()) if alpha else start


def _clock(alpha: float) -> float:
    return math.log1p(math.sqrt(alpha))


def _states_under_switches(
    student: Student, start: State, period: float, times: Array
) -> list[State]:
    """Integrate one period after another, until they repeat."""
    epochs = np.floor(times / period * (1.0 + 1e-12))  # In floats, 0.3 / 0.1 < 3.
    ages = np.maximum(times - epochs * period, 0.0)
    paths = [evolve(student, start, None, period)]
    while len(paths) <= epochs.max(initial=0):
        previous, end = start, paths[-1](period)
        start = State(log_norm=end.log_norm, error_rate=end.error_rate)
        if np.allclose(start, previous, rtol=0, atol=10 * _TOLERANCE):
            break
        paths.append(evolve(student, start, None, period))
    last = len(paths) - 1
    return [paths[int(min(epoch, last))](age) for epoch, age in zip(epochs, ages, strict=True)]
