"""How much each column matters to a model that has trees.

The gains of their splits credit noise, since boosting that has run for long has little else left
to fit. So each column is swapped among recent rows, and the forecast's mean squared change is
measured (Jansen 1999).
"""

import numpy as np

from skdrift._explain.background import Parts, as_rows, owners, usual_rows
from skdrift._jit.arrays import Floats
from skdrift._model import Model, summary

_MAX_COLUMNS = 256  # Beyond them it would take seconds, and the gains are used.
_N_FORECASTS, _MIN_ROWS, _MAX_ROWS = 3000, 32, 512


def importances(model: Model, n_columns: int) -> Floats:
    """Return shares that add up to 1. No text is kept to swap, so its share is its experts'."""
    shares, learner, columns = (
        summary.importances(model, range(n_columns)),
        model.learner,
        model.columns,
    )
    swapped = (
        np.setdiff1d(range(n_columns), owners(columns.texts)) if n_columns <= _MAX_COLUMNS else ()
    )
    if not (len(swapped) and learner.design.layout.table and learner.n_rows):
        return shares
    n_rows = int(np.clip(_N_FORECASTS // n_columns, _MIN_ROWS, _MAX_ROWS))
    usual = usual_rows(learner, n_rows)
    other = usual.take(np.random.default_rng(0).permutation(n_rows))
    of_numbers, of_levels = owners(columns.numbers)[usual.indices], owners(columns.categories)
    texts = [[None] * n_rows] * len(columns.texts)
    blank = np.nan if learner.design.numeric else 1 / learner.design.n_classes
    given = np.full(
        (n_rows * bool(model.external), len(model.external), learner.design.n_classes), blank
    )

    def forecasts(column: int) -> Floats:
        numbers = np.where(of_numbers == column, other.numbers, usual.numbers)
        levels = np.where(of_levels == column, other.levels, usual.levels)
        served = model.serve(as_rows(model, Parts(usual.indices, numbers, levels, texts)), given)
        return served[:, :1] if learner.design.numeric else served

    changes = np.array([forecasts(column) for column in swapped]) - forecasts(-1)
    if changes.any():
        squares = ((changes / np.abs(changes).max()) ** 2).sum(axis=(1, 2))
        shares[swapped] = shares[swapped].sum() * squares / squares.sum()
    return shares
