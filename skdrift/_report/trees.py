"""The batch model that the report sets against ours: LightGBM, as a careful team would run it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

from skdrift._model.history.booster import boost
from skdrift._model.history.kept import Table
from skdrift._report.columns import Column
from skdrift._report.measures import row_losses

MAX_ROWS = 24_000  # In one fit.

_FEW_LEVELS = 32
_LEVEL_PRIOR = 10.0  # A level's score is shrunk as if it had this many more rows, all average.
_N_TREES = 15, 30, 50, 80, 120, 180
_MIN_VALIDATED = 200
# The fitter's defaults are for long histories. These let a short table or a rare class be learnt.
_OPTIONS = {
    "learning_rate": 0.1,
    "bagging_fraction": 1.0,
    "min_sum_hessian_in_leaf": 1e-3,
    "min_data_in_bin": 1,
    "min_data_per_group": 10,
    "num_threads": 1,
}


class Inputs(NamedTuple):
    """The rows, for trees. Text and large categories reach them as the scores of linear models."""

    matrix: np.ndarray
    is_level: np.ndarray
    wide: list[tuple[Ridge, Any]]  # Each such model, and its sparse rows.
    n_classes: int  # 0 for a number.

    @classmethod
    def of(cls, columns: Sequence[Column], n_classes: int) -> Self:
        parts, is_level, wide = [], [], []
        for column in (reading for each in columns for reading in each.readings()):
            if column.kind == "text":
                words = TfidfTransformer().fit_transform(column.words()[0][column.codes])
                wide.append((Ridge(), words))
                continue
            parts.append(column.values)
            is_level.append(column.kind == "category")
            if len(column.levels) > _FEW_LEVELS:
                one_hot = sparse.eye(len(column.levels) + 1, format="csr")[column.codes]
                wide.append((Ridge(_LEVEL_PRIOR), one_hot))
        matrix = np.reshape(parts, (-1, len(columns[0].values))).T
        return cls(matrix, np.array(is_level, bool), wide, n_classes)

    def encoded(self, rows: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrix and `is_level`, with the scores of linear models fitted on `rows`."""
        scores = []
        targets = np.eye(self.n_classes)[y][:, self.n_classes == 2 :] if self.n_classes else y
        for model, X in self.wide:
            scores.append(model.fit(X[rows], targets).predict(X))
            folds = KFold(min(len(y), 4), shuffle=True, random_state=0)
            scores[-1][rows] = cross_val_predict(model, X[rows], targets, cv=folds)
        matrix = np.column_stack([self.matrix, *scores])
        return matrix, np.pad(self.is_level, (0, matrix.shape[1] - len(self.is_level)))


class Trees:
    """Gradient boosting that gives every class a probability, even one that it has not met."""

    def __init__(self, table: Table, n_classes: int, **options: Any) -> None:
        self.n_classes, self.n_trees = n_classes, 0
        # LightGBM keeps a target in single precision.
        self.origin = 0.0 if n_classes else float(np.median(table.y))
        self.unit = 1.0 if n_classes else float(np.ptp(table.y) or 1)
        table = table._replace(y=(table.y - self.origin) / self.unit)
        self.booster = boost(table, n_classes or 1, **_OPTIONS | options)

    def grow(self, n_trees: int) -> Self:
        """Add trees until there are so many."""
        for _ in range(self.n_trees, n_trees):
            self.booster.update()
        self.n_trees = n_trees
        return self

    def forecast(self, X: np.ndarray) -> np.ndarray:
        given = self.origin + self.unit * self.booster.predict(X, num_threads=1)
        return np.column_stack([1 - given, given]) if self.n_classes == 2 else given


def careful_trees(inputs: Inputs, rows: np.ndarray, y: np.ndarray) -> tuple[Trees, np.ndarray]:
    """Fit on rows, oldest first, and return the trees with the matrix of all rows that they take.

    Old rows weigh less. The newest 15% choose the number of trees, and are then learnt too.
    """
    matrix, is_level = inputs.encoded(rows, y)
    weights = 1 / (1 + np.arange(len(y))[::-1] / max(len(y) / 3, 500))
    kept, weights = affordable_rows(y, weights, inputs.n_classes)
    table, n_trees = Table(matrix[rows[kept]], y[kept], weights, kept, is_level), _N_TREES[2]
    if len(rows) >= _MIN_VALIDATED:
        is_old, least = kept < 0.85 * len(rows), np.inf
        trial, new = Trees(table.take(is_old), inputs.n_classes), table.take(~is_old)
        for n_tried in _N_TREES:
            loss = row_losses(trial.grow(n_tried).forecast(new.X), new.y) @ new.weights
            if loss >= least:
                break
            n_trees, least = n_tried, loss
    return Trees(table, inputs.n_classes).grow(n_trees), matrix


def affordable_rows(
    y: np.ndarray, weights: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sample a long history, keeping the rows of rare classes, and reweigh it to stand for all."""
    if len(y) <= MAX_ROWS:
        return np.arange(len(y)), weights
    chances = weights * MAX_ROWS / weights.sum()
    if n_classes:
        chances = np.maximum(chances, MAX_ROWS / (4 * n_classes * np.bincount(y)[y]))
    chances = chances.clip(max=1)
    kept = np.flatnonzero(np.random.default_rng(0).random(len(y)) < chances)
    return kept, (weights / chances)[kept] / np.median(weights / chances)


def affordable_refits(inputs: Inputs) -> int:
    """Return how many times the trees can be refitted without their time ruling the report's."""
    n_rows, n_columns = inputs.matrix.shape
    trees_a_round = inputs.n_classes if inputs.n_classes > 2 else 1
    cost = trees_a_round * (min(n_rows, MAX_ROWS) * n_columns + 300_000)
    return int(np.clip(min(24_000_000 // cost, n_rows // 70), 4, 54))
