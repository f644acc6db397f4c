"""The batch model that the report sets against ours: what most teams would use."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, label_binarize

from skdrift._report.columns import Column

WINDOW = 20_000


class RecentTrees(ClassifierMixin, BaseEstimator):
    """Gradient boosting on the latest `WINDOW` rows; `categorical` marks columns of level codes.

    The last columns are rows of `texts`, which are matrices of words. The trees get the scores of a
    linear model of each one's TF-IDF, cross-fitted so that no row's label is in its own score.
    """

    def __init__(self, categorical: np.ndarray, texts: Sequence[Any] = ()) -> None:
        self.categorical = categorical
        self.texts = texts

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        if len(np.unique(y[-WINDOW:])) > 1:
            X, y = X[-WINDOW:], y[-WINDOW:]
        self.classes_, counts = np.unique(y, return_counts=True)
        X, words = self._split(X)
        targets = label_binarize(y, classes=self.classes_)
        reader, folds = make_pipeline(TfidfTransformer(), Ridge()), KFold(min(len(y), 4))
        self.readers_ = [clone(reader).fit(each, targets) for each in words]
        scores = (cross_val_predict(reader, each, targets, cv=folds) for each in words)
        X = np.column_stack([X, *scores])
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
        return self.model_.predict_proba(self._read(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(self._read(X))

    def _split(self, X: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        others, rows = np.hsplit(X, [X.shape[1] - len(self.texts)])
        return others, [
            words[own] for words, own in zip(self.texts, rows.T.astype(int), strict=True)
        ]

    def _read(self, X: np.ndarray) -> np.ndarray:
        X, words = self._split(X)
        scores = (reader.predict(each) for reader, each in zip(self.readers_, words, strict=True))
        return self._filled(np.column_stack([X, *scores]))

    def _filled(self, X: np.ndarray) -> np.ndarray:
        """The trees cannot bin a column that has only gaps."""
        return np.where(self.empty_, 0.0, X)


def tree_inputs(columns: list[Column]) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Return the matrix that `RecentTrees` takes, and its two parameters."""
    texts = [column for column in columns if column.kind == "text"]
    readings = [*columns, *(column.other for column in columns if column.other)]
    parts = [
        (part, column.kind == "category")
        for column in readings
        if column.kind != "text"
        for part in column.for_trees()
    ]
    matrix = np.column_stack([*(part for part, _ in parts), *(text.codes for text in texts)])
    return matrix, np.array([flag for _, flag in parts], bool), [text.words()[0] for text in texts]


def affordable_refits(X: np.ndarray, n_classes: int) -> int:
    """Return how many times the trees can be refitted without their time ruling the report's."""
    trees_a_round = 1 if n_classes == 2 else n_classes
    cost = trees_a_round * (min(len(X), WINDOW) * X.shape[1] + 600_000)
    return int(np.clip(min(22_000_000 // cost, len(X) // 250), 4, 26))
