"""The usual rows, against which a forecast is explained. They come from what a model has kept."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skdrift._engine.learner import Learner
from skdrift._experts.nonlinear import window
from skdrift._jit.arrays import Floats, Integers
from skdrift._model import Model
from skdrift._schema import words
from skdrift._schema.keys import owner
from skdrift._schema.rows import LEVEL, NUMBER, Rows

_RECENT = 2048


class Background(NamedTuple):
    """Rows as a learner takes them. Their texts are empty."""

    indices: Integers  # Of the numbers that may be other than zero, in order.
    numbers: Floats  # (rows, those numbers)
    levels: Integers  # (rows, categories)

    def take(self, rows: Integers) -> "Background":
        return Background(self.indices, self.numbers[rows], self.levels[rows])


class Parts(NamedTuple):
    """Rows with their texts, or the columns that own each part of them."""

    indices: Integers
    numbers: Any
    levels: Integers
    texts: Any


def owners(keys: Any) -> Integers:
    """Return the position in X of the column behind each key."""
    if isinstance(keys, range):
        return np.arange(len(keys))
    return np.array([owner(key) for key in keys], np.int64)


def as_rows(model: Model, rows: Parts) -> Rows:
    n_rows, width = len(rows.numbers), model.learner.design.layout.n_numbers
    matrix = rows.numbers
    if len(rows.indices) < width:
        entries = sparse.csr_array(matrix)
        matrix = sparse.csr_array(
            (entries.data, rows.indices[entries.indices], entries.indptr), (n_rows, width)
        )
    terms = words.join_terms(rows.texts) if rows.texts else ()
    return Rows.of(matrix, rows.levels, *terms) if rows.levels.size else Rows.of(matrix)


def usual_rows(learner: Learner, n_rows: int) -> Background:
    """Return recent rows, if trees keep any; or else mean numbers, and levels by their shares."""
    layout, rng = learner.design.layout, np.random.default_rng(0)
    shares = (np.arange(n_rows) + 0.5) / n_rows
    centres = learner.centres()[: layout.n_numbers]
    shown = [source for kind, source, _ in layout.table if kind == NUMBER]
    indices = np.union1d(np.flatnonzero(centres), shown).astype(np.int64)
    numbers = np.tile(centres[indices], (n_rows, 1))
    levels = np.empty((n_rows, len(layout.n_levels)), np.int64)
    for category, codes in enumerate(levels.T):
        totals = learner.level_counts(category).cumsum()
        codes[:] = rng.permutation(totals.searchsorted(shares * totals[-1]))
    if layout.table:
        kept = learner.state.experts[-1].window
        ages = (shares * min(kept.status[0].n_rows, len(kept.targets), _RECENT)).astype(np.int64)
        for (kind, source, _), values in zip(layout.table, window.recall(kept, ages), strict=True):
            if kind == NUMBER:
                numbers[:, indices.searchsorted(source)] = values
            elif kind == LEVEL:
                levels[:, source] = values - 1
    return Background(indices, numbers, levels)
