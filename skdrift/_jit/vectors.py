"""Loops over a vector, for steps. numba's own versions allocate, or are slow to compile."""

import math

import numpy as np

from skdrift._jit.steps import reduction, step


@step
def fill(values: np.ndarray, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@step
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@step
def total(values: np.ndarray) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@reduction
def dot(a: np.ndarray, b: np.ndarray) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@step
def argmax(values: np.ndarray) -> int:
    best = 0
    for i in range(len(values)):
        best = i if values[i] > values[best] else best
    return best


@step
def normalise(values: np.ndarray) -> None:
    """Divide values by their sum."""
    divisor = total(values)
    for i in range(len(values)):
        values[i] /= divisor


@step
def softmax(scores: np.ndarray) -> None:
    """Turn scores into probabilities, none of which is 0."""
    best = scores[argmax(scores)]
    for i in range(len(scores)):
        scores[i] = math.exp(max(scores[i] - best, -30.0))
    normalise(scores)
