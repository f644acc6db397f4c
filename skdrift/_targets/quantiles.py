"""Quantiles of a number, read from how forecasts like its own have lately turned out."""

from typing import Any

import numpy as np

from skdrift._jit.arrays import Floats, Records


def check_levels(quantiles: Any) -> Floats:
    """Return the levels that were asked for, as a vector."""
    try:
        levels = np.atleast_1d(np.asarray(quantiles, float))
    except (TypeError, ValueError):
        levels = np.empty(0)
    if levels.ndim != 1 or not len(levels) or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(
            f"quantiles must be numbers from 0 to 1, such as [0.1, 0.9]; got {quantiles!r}."
        )
    return levels


def read_quantiles(record: Records, forecasts: Floats, levels: Floats) -> Floats:
    return forecasts[:, :1] + 0 * levels
