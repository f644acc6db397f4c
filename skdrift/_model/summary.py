"""What a model says of itself, in terms of the user's columns."""

from collections.abc import Hashable

import numpy as np

from skdrift._core.arrays import Floats
from skdrift._model.model import Model


def linear_model(model: Model) -> tuple[Floats, Floats]:
    """Return the coefficients of the `input_names`, and the intercept, for each class's code."""
    coefficients, intercepts = model.learner.linear_model()
    if isinstance(model.columns.numbers, range):
        coefficients = coefficients[:, : len(model.columns.numbers)]
    else:
        coefficients = coefficients[:, [place for place, _, _ in _inputs(model)]]
    if len(coefficients) == 1:
        return np.vstack([-coefficients, coefficients]), np.append(-intercepts, intercepts)
    return coefficients, intercepts


def input_names(model: Model) -> list[Hashable]:
    """Return a name for each coefficient. A number of river's keeps its key."""
    if not model.classes.ordered:
        return [f"{key}{rest}" if rest else key for _, key, rest in _inputs(model)]
    names = model.names
    return [
        f"{f'x{key}' if names is None else names[key]}{rest}" for _, key, rest in _inputs(model)
    ]


def importances(model: Model, keys: list[Hashable] | range) -> Floats:
    """Return how much each of these columns matters, as shares that add up to 1."""
    columns, totals = model.columns, np.zeros(len(keys))
    for of_table, values in model.learner.importances():
        if not of_table and columns.numbers == keys and not columns.layout.derived:
            totals += values
            continue
        places = {key: place for place, key in enumerate(keys)}
        for key, value in zip(columns.owners(of_table=of_table), values.tolist(), strict=True):
            if key in places:
                totals[places[key]] += value
    return totals / totals.sum() if totals.any() else totals + 1 / max(len(keys), 1)


def _inputs(model: Model) -> list[tuple[int, int, str]]:
    inputs: list = list(model.columns.inputs(list(model.classes.codes)))
    return sorted(inputs, key=lambda entry: entry[1]) if model.classes.ordered else inputs
