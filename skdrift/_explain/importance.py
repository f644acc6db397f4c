"""How much each column matters to a model that has trees.

The gains of their splits credit noise, since boosting that has run for long has little else left
to fit. So each column is swapped among recent rows, and the forecast's mean squared change is
measured (Jansen 1999). Each change is not squared but multiplied by the same swap's change at a
nearby row, so that the trees' noise averages out.
"""

import numpy as np

from skdrift._explain.background import Parts, as_rows, owners, usual_rows
from skdrift._jit.arrays import Floats
from skdrift._model import Model, summary

_MAX_COLUMNS = 256  # Beyond them it would take seconds, and the gains are used.
_N_FORECASTS, _MIN_ROWS, _MAX_ROWS = 2000, 32, 512
_NEARBY = 0.3  # The share of the way to another row.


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
    rng = np.random.default_rng(0)
    other, third = (usual.take(rng.permutation(n_rows)) for _ in range(2))
    nearby = (1 - _NEARBY) * usual.numbers + _NEARBY * third.numbers
    nearby = np.where(np.isnan(nearby), usual.numbers, nearby)
    of_numbers, of_levels = owners(columns.numbers)[usual.indices], owners(columns.categories)
    blank = np.nan if learner.design.numeric else 1 / learner.design.n_outputs
    given = np.full(
        (n_rows * bool(model.external), len(model.external), learner.design.n_outputs), blank
    )

    def forecasts(column: int, source: Parts, rest: Floats) -> Floats:
        numbers = np.where(of_numbers == column, source.numbers, rest)
        levels = np.where(of_levels == column, source.levels, usual.levels)
        served = model.serve(as_rows(model, usual._replace(numbers=numbers, levels=levels)), given)
        return served[:, :1] if learner.design.numeric else served

    changes = np.array([forecasts(c, other, usual.numbers) for c in swapped])
    changes -= forecasts(-1, usual, usual.numbers)
    again = np.array([forecasts(c, other, nearby) - forecasts(c, usual, nearby) for c in swapped])
    unit = np.abs(changes).max() or 1.0
    squares = ((changes / unit) * (again / unit)).sum(axis=(1, 2)).clip(0)
    if squares.any():
        shares[swapped] = shares[swapped].sum() * squares / squares.sum()
    return shares
