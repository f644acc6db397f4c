"""Three measures of the angle θ from student to teacher: e = θ/π, ρ = cos θ and λ = tan θ."""

import math

import numpy as np
from numpy.typing import ArrayLike

from skdrift._parameters import check_number
from skdrift._schema.arrays import expose_gaps
from skdrift.theory._quadrature import Array


def error_from_overlap(overlap: ArrayLike) -> Array:
    """Convert the overlap to the generalisation error: e = arccos(ρ) / π.

    `overlap` is a number or an array, in [−1, 1]: the cosine between the student and the teacher.

    Examples
    --------
    >>> from skdrift import theory
    >>> print(theory.error_from_overlap(0.9).round(4))
    0.1436
    """
    return np.arccos(check_values("overlap", overlap, -1, 1)) / math.pi


def overlap_from_error(error: ArrayLike) -> Array:
    """Convert the generalisation error to the overlap: ρ = cos(πe).

    `error` is a number or an array, in [0, 1].

    Examples
    --------
    >>> from skdrift import theory
    >>> print(theory.overlap_from_error(0.25).round(4))
    0.7071
    """
    return np.sin(math.pi * (0.5 - check_values("error", error, 0, 1)))


def lambda_from_error(error: ArrayLike) -> Array:
    """Convert the generalisation error to the λ that rules are given: λ = tan(πe).

    `error` is a number or an array, in [0, 1/2]. λ is infinite at an error of 1/2.

    Examples
    --------
    >>> from skdrift import theory
    >>> print(theory.lambda_from_error(0.25).round(4))
    1.0
    """
    errors = check_values("error", error, 0, 0.5)
    with np.errstate(divide="ignore"):
        return np.sin(math.pi * errors) / overlap_from_error(errors)


def error_from_lambda(lam: ArrayLike) -> Array:
    """Convert λ to the generalisation error: e = arctan(λ) / π.

    `lam` is a number or an array, at least 0.

    Examples
    --------
    >>> from skdrift import theory
    >>> print(theory.error_from_lambda(1.0).round(4))
    0.25
    """
    return np.arctan(check_values("lam", lam, 0, math.inf)) / math.pi


def lambda_from_overlap(overlap: ArrayLike) -> Array:
    """Convert the overlap to the λ that rules are given: λ = √(1 − ρ²) / ρ.

    `overlap` is a number or an array, in [0, 1]. λ is infinite at an overlap of 0.

    Examples
    --------
    >>> from skdrift import theory
    >>> print(theory.lambda_from_overlap(0.8).round(4))
    0.75
    """
    return lambda_from_error(error_from_overlap(check_values("overlap", overlap, 0, 1)))


def overlap_from_lambda(lam: ArrayLike) -> Array:
    """Convert λ to the overlap: ρ = 1 / √(1 + λ²).

    `lam` is a number or an array, at least 0.

    Examples
    --------
    >>> from skdrift import theory
    >>> print(theory.overlap_from_lambda(0.75).round(4))
    0.8
    """
    return 1.0 / np.hypot(1.0, check_values("lam", lam, 0, math.inf))


def check_values(
    name: str, values: ArrayLike, low: float, high: float, closed: str = "[]"
) -> Array:
    """Return `values` as floats, each required to lie in the interval."""
    try:
        array = np.asarray(expose_gaps(values), dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number or an array of them; got {values!r}.") from None
    if array.size:
        for extreme in array.min(), array.max():
            check_number(name, float(extreme), low, high, closed=closed)
    return array
