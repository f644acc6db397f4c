"""The batch model that the report sets against ours: boosting, as a careful team would run it."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from skdrift._report.columns import Column
from skdrift._report.measures import row_losses

MAX_ROWS = 24_000  # In one fit.

_FEW_LEVELS, _MAX_LEVELS, _MIN_LEVEL_ROWS = 32, 250, 10
_LEVEL_PRIOR = 10.0
_N_TREES = 15, 30, 50, 80, 120, 180
_MIN_VALIDATED = 200
_N_BINS = 255


class Inputs(NamedTuple):
    """The rows, for trees. Text and large categories reach them as the scores of linear models."""

    matrix: np.ndarray
    is_level: np.ndarray
    names: list[str]  # Of the column behind each of the matrix's.
    wide: list[tuple[Any, Any]]  # Such a model, and its sparse rows.
    n_classes: int  # 0 for a number.

    @classmethod
    def of(cls, columns: list[Column], n_classes: int) -> Self:
        parts, wide = [], []
        for column in (*columns, *(column.other for column in columns if column.other)):
            if column.kind == "text":
                wide.append(
                    (make_pipeline(TfidfTransformer(), Ridge()), column.words()[0][column.codes])
                )
                continue
            parts += [(part, column) for part in column.for_trees()]
            if len(column.levels) > _FEW_LEVELS:
                one_hot = sparse.eye(len(column.levels) + 1, format="csr")[column.codes]
                wide.append((Ridge(_LEVEL_PRIOR), one_hot))
        matrix = np.column_stack(
            [np.empty((len(columns[0].values), 0)), *(part for part, _ in parts)]
        )
        is_level = np.array([column.kind == "category" for _, column in parts], bool)
        return cls(matrix, is_level, [column.name for _, column in parts], wide, n_classes)

    def encoded(self, rows: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return all rows as learnt from some, whose scores are cross-fitted; and `is_level`."""
        matrix, scores = self.matrix.copy(), []
        for values in (matrix[:, j] for j in np.flatnonzero(self.is_level)):
            counts = np.bincount(np.nan_to_num(values[rows], nan=-1).astype(int) + 1)[1:]
            common = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
            values[
                ~np.isin(values, common[counts[common] >= min(_MIN_LEVEL_ROWS, len(y) / 10)])
            ] = np.nan
        targets = np.eye(self.n_classes)[y][:, self.n_classes == 2 :] if self.n_classes else y
        for model, X in self.wide:
            scores.append(clone(model).fit(X[rows], targets).predict(X))
            folds = KFold(min(len(y), 4), shuffle=True, random_state=0)
            scores[-1][rows] = cross_val_predict(model, X[rows], targets, cv=folds)
        matrix = np.column_stack([matrix, *scores])
        matrix[:, np.isnan(matrix[rows]).all(axis=0)] = 0.0  # The trees cannot bin gaps alone.
        return matrix, np.pad(self.is_level, (0, matrix.shape[1] - len(self.is_level)))


class Trees:
    """Gradient boosting that gives every class a probability, even one that it has not met."""

    def __init__(self, n_classes: int, is_level: np.ndarray, **options: Any) -> None:
        kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
        # The defaults overfit a small table or a rare class, which would flatter our model.
        careful = {"l2_regularization": 10.0, "max_features": 0.7, "early_stopping": False}
        self.n_classes, self.is_level = n_classes, is_level
        self.model = kind(categorical_features=is_level, random_state=0, **careful | options)

    def fit(self, X: np.ndarray, y: np.ndarray, weights: Any = None, **options: Any) -> Self:
        self.only = y[0] if np.ptp(y) == 0 else None
        if self.only is None:
            leaf = int(np.clip(len(y) // 10, 1, 20))  # Or few rows would allow no split.
            self.is_empty = np.isnan(X).all(axis=0)
            numbers = np.flatnonzero(~self.is_level & ~self.is_empty)
            self.edges = {column: _edges(X[:, column]) for column in numbers}
            self.model.set_params(min_samples_leaf=leaf, **options)
            self.model.fit(self._binned(X), y, sample_weight=weights)
        return self

    def forecast(self, X: np.ndarray) -> np.ndarray:
        if self.only is not None:
            return (
                np.full(len(X), self.only)
                if not self.n_classes
                else np.eye(self.n_classes)[[self.only] * len(X)]
            )
        X = self._binned(X)
        if not self.n_classes:
            return self.model.predict(X)
        return self.model.predict_proba(X) @ np.eye(self.n_classes)[self.model.classes_]

    def _binned(self, X: np.ndarray) -> np.ndarray:
        """scikit-learn would bin by weighted quantiles, which takes longer than the trees do."""
        binned = X.copy()
        for column, edges in self.edges.items():
            binned[:, column] = edges.searchsorted(X[:, column])
        return np.where(self.is_empty, 0.0, np.where(np.isnan(X), np.nan, binned))


def _edges(values: np.ndarray) -> np.ndarray:
    values = np.sort(values[~np.isnan(values)])
    distinct = np.unique(values)
    if len(distinct) <= _N_BINS:
        return distinct[:-1] / 2 + distinct[1:] / 2
    return np.unique(values[np.arange(1, _N_BINS) * len(values) // _N_BINS])


def careful_trees(inputs: Inputs, rows: np.ndarray, y: np.ndarray) -> tuple[Trees, np.ndarray]:
    """Fit on rows, oldest first, and return the trees with the matrix of all rows that they take.

    Old rows weigh less. The newest 15% choose the number of trees, and are then learnt too.
    """
    matrix, is_level = inputs.encoded(rows, y)
    weights = 1 / (1 + np.arange(len(y))[::-1] / max(len(y) / 3, 500))
    kept, weights = affordable_rows(y, weights, inputs.n_classes)
    X, y, n_trees = matrix[rows[kept]], y[kept], _N_TREES[2]
    if len(rows) >= _MIN_VALIDATED:
        old, least = kept < 0.85 * len(rows), np.inf
        trial = Trees(inputs.n_classes, is_level, warm_start=True)
        for n_tried in _N_TREES:
            trial.fit(X[old], y[old], weights[old], max_iter=n_tried)
            loss = row_losses(trial.forecast(X[~old]), y[~old]) @ weights[~old]
            if loss >= least:
                break
            n_trees, least = n_tried, loss
    return Trees(inputs.n_classes, is_level).fit(X, y, weights, max_iter=n_trees), matrix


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
