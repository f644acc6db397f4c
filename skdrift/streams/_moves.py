"""A teacher's answer and its moves, one row at a time, for compiled loops to call.

A teacher is a unit vector B of float64, and a move changes it in place. Each move takes its
randomness as an argument, so the loop that calls it decides what a seed means.
"""

import math

import numpy as np

from skdrift._jit.compiling import reduction, step
from skdrift._jit.vectors import dot

# Below this sine of the angle between student and teacher, the direction from one to the other
# is mostly rounding error.
_MIN_SINE = 1e-12


@reduction
def _squared_distance(a: np.ndarray, b: np.ndarray, scale: float) -> float:
    """Return |a − scale·b|², summed term by term because the expanded form cancels."""
    total = 0.0
    for i in range(len(a)):
        total += (a[i] - scale * b[i]) ** 2
    return total


@step
def _normalise(teacher: np.ndarray) -> None:
    scale = 1.0 / math.sqrt(dot(teacher, teacher))
    for i in range(len(teacher)):
        teacher[i] *= scale


@step
def answer(teacher: np.ndarray, row: np.ndarray) -> int:
    """Return the noise-free label of `row`: the sign of B·S, as −1 or +1."""
    return 1 if dot(teacher, row) >= 0.0 else -1


@step
def wander(teacher: np.ndarray, kick: np.ndarray, amplitude: float) -> None:
    """Drift at random: B ← normalise(B + √(2D) ξ / N), for a standard normal `kick` ξ."""
    size = math.sqrt(2.0 * amplitude) / len(teacher)
    for i in range(len(teacher)):
        teacher[i] += size * kick[i]
    _normalise(teacher)


@step
def flee(teacher: np.ndarray, student: np.ndarray, amplitude: float) -> None:
    """Turn away from `student`, of any length, through θ = arccos(1 − D/N²); D is at most 2N².

    B ← B cos θ − u sin θ, where u is the unit vector orthogonal to B that points to the student.
    A student that is zero or parallel to B gives no such direction, and any one serves: the
    teacher then turns away from the axis on which it leans least. With N = 1 it cannot turn.
    """
    n = len(teacher)
    if n == 1:
        return
    versine = amplitude / (float(n) * n)
    cosine, sine = 1.0 - versine, math.sqrt(versine * (2.0 - versine))
    along = dot(student, teacher)
    across = math.sqrt(_squared_distance(student, teacher, along))
    if across > _MIN_SINE * abs(along):
        push = sine / across
        for i in range(n):
            teacher[i] = cosine * teacher[i] - push * (student[i] - along * teacher[i])
    else:
        axis = 0
        for i in range(n):
            if abs(teacher[i]) < abs(teacher[axis]):
                axis = i
        along = teacher[axis]
        push = sine / math.sqrt(1.0 - along * along)
        for i in range(n):
            teacher[i] *= cosine + push * along
        teacher[axis] -= push
    _normalise(teacher)
