"""What a model says of itself, in terms of the user's columns."""

from collections.abc import Hashable

import numpy as np

from skdrift._jit.arrays import Floats
from skdrift._model.model import Model
from skdrift._schema.keys import indices_of
from skdrift._schema.rows import GAP, INDICATOR

_FAINT = 0.25  # A linear score that varies less, in log-odds or deviations, says next to nothing.


def linear_model(model: Model) -> tuple[Floats, Floats]:
    """Return the coefficients of the `input_names`, and the intercept, for each class's code."""
    coefficients, intercepts = model.learner.linear_model()
    if dropped := model.dropped:
        intercepts = intercepts + coefficients @ _when_missing(model, dropped)
    if isinstance(model.columns.numbers, range) and not dropped:
        coefficients = coefficients[:, : len(model.columns.numbers)]
    else:
        coefficients = coefficients[:, [index for index, _, _ in _inputs(model)]]
    if len(coefficients) == 1 and not model.learner.design.numeric:
        return np.vstack([-coefficients, coefficients]), np.append(-intercepts, intercepts)
    return coefficients, intercepts


def input_names(model: Model) -> list[Hashable]:
    """Return a name for each coefficient. A number of river's keeps its key."""
    if not model.target.ordered:
        return [f"{key}{rest}" if rest else key for _, key, rest in _inputs(model)]
    names = model.names
    return [
        f"{f'x{key}' if names is None else names[key]}{rest}" for _, key, rest in _inputs(model)
    ]


def importances(model: Model, keys: list[Hashable] | range) -> Floats:
    """Return how much each of these columns matters, as shares that add up to 1."""
    columns, design, totals = model.columns, model.learner.design, np.zeros(len(keys))
    for reads, (values, weight) in model.learner.importances().items():
        if reads != "inputs":  # Gains add up.
            values = _by_column(values, columns.owners(reads), keys)
        elif columns.numbers != keys or design.layout.derived:  # Spreads do so in quadrature.
            owners = columns.owners(reads)
            owners += [owners[number] for number, _ in design.sentinels]
            values = np.sqrt(_by_column(_merge_exclusive(model, values) ** 2, owners, keys))
        if reads == "inputs" and columns.texts:  # Keep noise columns beside a text from gaining.
            unit = model.learner.stream.deviation if design.numeric else 1.0
            weight *= min(values.sum() / (_FAINT * unit or 1.0), 1.0)
        elif reads == "texts" and design.numeric:  # Its gains are squares, in deviations.
            weight *= min(np.sqrt(values.sum()), 1.0)
        if values.any():
            totals += values * (weight / values.sum())
    return totals / totals.sum() if totals.any() else totals + 1 / max(len(keys), 1)


def _by_column(values: Floats, owners: list[Hashable], keys: list[Hashable] | range) -> Floats:
    indices = indices_of(owners, {key: index for index, key in enumerate(keys)})
    return np.bincount(indices + 1, values, len(keys) + 1)[1:].astype(float)


def _merge_exclusive(model: Model, sizes: Floats) -> Floats:
    """Replace the sizes of inputs that exclude each other by the size of their joint part.

    A constant added to all their coefficients acts as an intercept, so it must not count.
    """
    coefficients, sizes = model.learner.linear_model()[0], sizes.copy()
    if len(coefficients) > 1:
        coefficients -= coefficients.mean(axis=0)
    for indices, category in model.columns.exclusive_inputs():
        counts = np.ones(len(indices)) if category is None else model.learner.level_counts(category)
        shares = counts[: len(indices)] / max(counts.sum(), 1e-300)
        # The last stands for all the levels that have no input.
        effects = np.pad(coefficients[:, indices], [(0, 0), (0, 1)])
        shares = np.append(shares, max(1 - shares.sum(), 0))
        sizes[indices] = 0.0
        sizes[indices[0]] = (np.abs(effects - (effects @ shares)[:, None]) @ shares).mean()
    return sizes


def _when_missing(model: Model, dropped: list[int]) -> Floats:
    """Return the inputs of dropped columns as they now are, and 0 for all others."""
    columns, values = model.columns, model.learner.centres()
    categories, owners = list(columns.categories.values()), columns.owners("inputs")
    for index, (kind, source, code) in enumerate(columns.layout.derived, columns.layout.n_numbers):
        values[index] = kind == GAP or (kind == INDICATOR and categories[source].find(None) == code)
    values[[index for index, owner in enumerate(owners) if owner not in dropped]] = 0.0
    values[len(owners) :] = 0.0
    return values


def _inputs(model: Model) -> list[tuple[int, int, str]]:
    dropped, every = model.dropped, model.columns.inputs(model.target.encodings)
    inputs: list = [entry for entry in every if entry[1] not in dropped]
    return sorted(inputs, key=lambda entry: entry[1]) if model.target.ordered else inputs
