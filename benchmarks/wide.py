"""The ensemble on wide rows, against the same data as a raw frame: python -m benchmarks.wide."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction import FeatureHasher
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder

from benchmarks.report import publish, table
from skdrift import DriftEnsembleClassifier

N_FRESH = 5000


def shops(n_rows: int, n_levels: int, seed: int, *, skew: float) -> tuple[pd.DataFrame, np.ndarray]:
    """Return four interacting numbers, a category of three levels, and one of very many."""
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.normal(size=(4, n_rows))
    sizes = np.arange(1.0, n_levels + 1) ** -skew
    shop, plan = rng.choice(n_levels, n_rows, p=sizes / sizes.sum()), rng.integers(3, size=n_rows)
    scores = 2 * a * b + np.abs(c) - 0.8 + (plan - 1) * d + rng.normal(size=n_levels)[shop]
    columns = {"a": a, "b": b, "c": c, "d": d}
    columns |= {"plan": [f"p{i}" for i in plan], "shop": [f"s{i}" for i in shop]}
    return pd.DataFrame(columns), rng.random(n_rows) < expit(scores)


def many_ids(n_rows: int, n_ids: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return 30 classes that are cells of a grid in two numbers, beside ids that say nothing."""
    rng = np.random.default_rng(seed)
    a, b = rng.random((2, n_rows))
    ids = {f"id{j}": [f"k{i}" for i in rng.integers(2000, size=n_rows)] for j in range(n_ids)}
    classes = rng.permutation(30)[(6 * a).astype(int) * 5 + (5 * b).astype(int)]
    return pd.DataFrame({"a": a, "b": b} | ids), classes


def one_hot(X: pd.DataFrame, *, sparse: bool = True) -> Any:
    encoder = OneHotEncoder(sparse_output=sparse, dtype=np.float32)
    categories = encoder, make_column_selector(dtype_exclude="number")
    threshold = 1.0 if sparse else 0.0
    steps = make_column_transformer(categories, remainder="passthrough", sparse_threshold=threshold)
    return steps.fit_transform(X)


def hashed(X: pd.DataFrame) -> Any:
    return FeatureHasher().transform(X.to_dict("records"))


ENCODINGS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "`OneHotEncoder`": one_hot,
    "the same, dense": lambda X: one_hot(X, sparse=False),
    "`FeatureHasher`": hashed,
}


def fresh_loss(X: Any, y: np.ndarray) -> float:
    """Return the log-loss on the last rows, of an ensemble fitted on the others."""
    model = DriftEnsembleClassifier().fit(X[:-N_FRESH], y[:-N_FRESH])
    return log_loss(y[-N_FRESH:], model.predict_proba(X[-N_FRESH:]))


def fresh_accuracy(X: Any, y: np.ndarray) -> float:
    """Return the accuracy in the same way."""
    model = DriftEnsembleClassifier().fit(X[:-N_FRESH], y[:-N_FRESH])
    return model.score(X[-N_FRESH:], y[-N_FRESH:])


def main() -> None:
    rows = []
    for n_rows, n_levels, skew in (6000, 3000, 0), (20_000, 3000, 0), (20_000, 3000, 1):
        X, y = shops(n_rows + N_FRESH, n_levels, 0, skew=skew)
        raw, sizes = fresh_loss(X, y), "Zipf's law" if skew else "even"
        ratios = (f"{fresh_loss(encode(X), y) / raw:.3f}" for encode in ENCODINGS.values())
        rows.append([f"{n_rows:,} rows, {n_levels:,} levels, {sizes}", f"{raw:.3f}", *ratios])
    ids = [
        [f"{n_ids + 2}", f"{100 * fresh_accuracy(*many_ids(6000 + N_FRESH, n_ids, 0)):.1f}"]
        for n_ids in (0, 34, 98)
    ]
    blocks = {
        "wide": table(["", "log-loss, raw frame", *ENCODINGS], rows),
        "wide_ids": table(["columns", "accuracy"], ids),
    }
    publish(blocks, write=True)


if __name__ == "__main__":
    main()
