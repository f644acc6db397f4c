"""Adaptive quadrature of a few integrands at once, which may have kinks and jumps anywhere."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

Array = NDArray[np.float64]

_DEGREE = 24
_TOLERANCE = 1e-11
_MAX_DEPTH = 200
_MAX_PANELS = 5000

# The nodes of Clenshaw and Curtis include both ends of a panel. Gauss's do not, and miss a jump
# that falls between the last node and the end.
_POINTS = chebyshev.chebpts2(_DEGREE + 1)
_NODES = (_POINTS + 1.0) / 2.0
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, _DEGREE))
_WEIGHTS = chebyshev.chebval(1.0, chebyshev.chebint(_TO_SERIES, lbnd=-1)) / 2.0
_LAST_TERMS = _TO_SERIES[-2:].T
_CUTS = np.linspace(0.0, 1.0, 4)


def integrate(integrands: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Integrate over the panels from `low` to `high`, and return one sum for each integrand.

    `integrands` maps points of shape (n_panels, n_nodes) to values of shape (n_integrands,
    n_panels, n_nodes). A panel is cut in three until the last terms of its Chebyshev series are
    negligible beside the integral of the integrand's magnitude.
    """
    total = magnitude = np.zeros(1)
    for _ in range(_MAX_DEPTH):
        values = integrands(_spread(low, high, _NODES)) * (high - low)[:, None]
        parts, sizes = values @ _WEIGHTS, np.abs(values) @ _WEIGHTS
        allowed = _TOLERANCE * (magnitude + sizes.sum(axis=1))
        rough = (np.abs(values @ _LAST_TERMS).sum(axis=2) > allowed[:, None]).any(axis=0)
        total = total + parts @ ~rough
        magnitude = magnitude + sizes @ ~rough
        if not rough.any():
            return total
        if rough.sum() > _MAX_PANELS:
            raise ValueError(
                "The rule's modulation is too irregular to integrate: it must be a piecewise "
                "smooth function of the stability, with no randomness."
            )
        edges = _spread(low[rough], high[rough], _CUTS)
        low, high = edges[:, :-1].ravel(), edges[:, 1:].ravel()
    return total + parts @ rough


def _spread(low: Array, high: Array, fractions: Array) -> Array:
    """Place points in each panel, with its ends kept exact."""
    return low[:, None] * (1.0 - fractions) + high[:, None] * fractions
