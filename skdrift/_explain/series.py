"""Explanations of a model of series, in which a history is credited to its keys in equal parts."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from skdrift._explain.shapley import contributions
from skdrift._jit.arrays import Floats
from skdrift._model import Model
from skdrift._model.series.series import Series
from skdrift._schema.blocks import Block
from skdrift._schema.keys import Key


def explained(model: Model, block: Block, X: Any, n_columns: int) -> tuple[Floats, Floats]:
    """Return `contributions` on the scale of the targets, whether or not rows are of series."""
    (described, scale), series = model.describe(block), model.series
    values, base = contributions(model, described, X, n_columns, scale)
    if series is None:
        return values, base
    keys = np.array(series.owners)
    if scale and series.newcomers:
        served = series.to_targets(scale, base + values.sum(axis=1))
        values *= scale.units[:, None, None]
        if len(new := np.flatnonzero(scale.ages == 0)):  # Their other columns gave them a level.
            plain = copy.copy(model)
            plain.learner, plain.external = series.newcomers, ()
            values[new] += contributions(plain, block.take(new), None, n_columns)[0]
        base[:] = series.newcomers.stream.centre
        values[:, keys[0]] += served - base - values.sum(axis=1)
    values[:, keys] = values[:, keys].mean(axis=1, keepdims=True)
    return values, base


def credit_keys(series: Series | None, shares: Floats, columns: Sequence[Key]) -> Floats:
    """Return importances that count the series' levels, which the learner never sees."""
    if series is None or not series.histories.lines:
        return shares
    keys = [columns.index(key) for key in series.owners if key in columns]
    between = series.histories.share_between() if series.newcomers and keys else 0.0
    shares = shares * (1 - between)
    shares[keys] = (shares[keys].sum() + between) / max(len(keys), 1)
    return shares
