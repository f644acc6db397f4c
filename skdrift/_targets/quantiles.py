"""Quantiles of a number, read from how forecasts like its own have lately turned out.

Past rows are weighed by how near their forecasts were, in the rank of the mean and in the spread.
They give two answers. Their errors, rescaled to the row's forecast, suit a target that is well
predicted. Their targets themselves keep the zeros and the skew of one that is mostly noise.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from skdrift._jit.arrays import Floats, Records

# Rows whose forecasts fall in one cell of a grid share their weights.
_N_RANKS, _SPREAD_STEP = 32, 0.125
_RANK_WIDTH, _SPREAD_WIDTH = 0.12, 0.6  # The spread's step and width are in its logarithm.
_HALF_WEIGHT_AGE = 2000.0
_AHEAD = 1.05  # Errors on future rows are a little larger than the recorded ones.
_MIN_RECORDED = 10
_NORMAL_SPREAD = np.sqrt(2 / np.pi)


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
    """Return ``quantiles[row, level]``, given each row's mean and spread, and the pool's record."""
    means, spreads = forecasts[:, :1], forecasts[:, 1:]
    if len(record) < _MIN_RECORDED:
        return means + spreads / _NORMAL_SPREAD * ndtri(levels.clip(1e-3, 1 - 1e-3))
    targets, errors = record["target"], record["target"] - record["mean"]
    ranked = np.sort(record["mean"])
    ranks, logs = ranked.searchsorted(record["mean"]) / len(record), np.log(record["spread"])
    usual = np.median(logs)
    own_ranks = (ranked.searchsorted(means) * _N_RANKS / len(record)).round()
    own_logs = np.log(spreads.clip(record["spread"].min(), record["spread"].max())) - usual
    places = np.hstack([own_ranks, (own_logs / _SPREAD_STEP).round()])
    cells, cell_of = np.unique(places, axis=0, return_inverse=True)
    distances = ((cells[:, :1] / _N_RANKS - ranks) / _RANK_WIDTH) ** 2
    distances += ((cells[:, 1:] * _SPREAD_STEP + usual - logs) / _SPREAD_WIDTH) ** 2
    ages = np.arange(len(record))[::-1]
    weights = record["weight"] / (1 + ages / _HALF_WEIGHT_AGE) / (1 + distances) ** 2

    rescaled = (
        means + _AHEAD * spreads * _weighed(errors / record["spread"], weights, levels)[cell_of]
    )
    beyond = means - means.clip(ranked[0], ranked[-1])
    plain = beyond + _weighed(targets, weights / (1 + distances), levels)[cell_of]
    size, spread = np.abs(errors).mean(), np.abs(targets - np.median(targets)).mean()
    noise = (size / spread) ** 2 if size < spread else 1.0
    return (1 - noise) * rescaled + noise * plain


def _weighed(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """Return the quantiles of `values` under each row of `weights`."""
    order = np.argsort(values, kind="stable")
    totals = weights[:, order].cumsum(axis=1)
    places = np.array([row.searchsorted(levels * row[-1]) for row in totals], np.int64)
    return values[order][places.reshape(-1, len(levels))]
