"""The batch model that the report sets against ours: what most teams would use."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from skdrift._report.columns import Column

WINDOW = 20_000


class RecentTrees(ClassifierMixin, BaseEstimator):
    """Gradient boosting on the latest `WINDOW` rows; `categorical` marks columns of level codes."""

    def __init__(self, categorical: np.ndarray) -> None:
        self.categorical = categorical

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        if len(np.unique(y[-WINDOW:])) > 1:
            X, y = X[-WINDOW:], y[-WINDOW:]
        self.classes_, counts = np.unique(y, return_counts=True)
        self.empty_ = np.isnan(X).all(axis=0)
        categories = np.flatnonzero(self.categorical)
        encoder = OrdinalEncoder(
            handle_unknown="use_encoded_value",
            unknown_value=np.nan,
            min_frequency=20,
            max_categories=100,
        )
        # The defaults overfit a small table or a rare class, which would flatter our model.
        trees = HistGradientBoostingClassifier(
            l2_regularization=10.0,
            min_samples_leaf=int(np.clip(len(y) // 10, 1, 20)),  # Or few rows allow no split.
            categorical_features=np.arange(X.shape[1]) < len(categories),
            early_stopping=bool(counts.min() >= 10),
            validation_fraction=0.15,
            random_state=0,
        )
        columns = make_column_transformer((encoder, categories), remainder="passthrough")
        self.model_ = make_pipeline(columns, trees).fit(self._filled(X), y)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(self._filled(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(self._filled(X))

    def _filled(self, X: np.ndarray) -> np.ndarray:
        """The trees cannot bin a column that has only gaps."""
        return np.where(self.empty_, 0.0, X)


def tree_inputs(columns: list[Column]) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrix that `RecentTrees` takes, and which of its columns are categories."""
    readings = [*columns, *(column.other for column in columns if column.other)]
    parts = [
        (part, column.kind == "category") for column in readings for part in column.for_trees()
    ]
    return np.column_stack([part for part, _ in parts]), np.array([flag for _, flag in parts])


def affordable_refits(X: np.ndarray, n_classes: int) -> int:
    """Return how many times the trees can be refitted without their time ruling the report's."""
    trees_a_round = 1 if n_classes == 2 else n_classes
    cost = trees_a_round * (min(len(X), WINDOW) * X.shape[1] + 600_000)
    return int(np.clip(min(22_000_000 // cost, len(X) // 250), 4, 26))
