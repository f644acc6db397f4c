"""Write pickles of models that have lived: python -m tests.pickles.make FOLDER [NAME ...].

Run it once, with the release that introduces a format. Each file holds a model, the rows that
come next, and what the model said of them and of itself. A format that only adds to the last
needs just one of each estimator, and the cases that hold what it adds.
"""

import gzip
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

import skdrift
from skdrift.river import RiverClassifier, RiverRegressor

N_LIVED, N_NEXT = 4000, 600
ATTRIBUTES = [
    "classes_",
    "n_features_in_",
    "feature_names_in_",
    "n_samples_seen_",
    "coef_",
    "intercept_",
    "weights",
    "intercepts",
    "error_rate_",
    "noise_",
    "lambda_",
    "drift_rate_",
    "change_points_",
    "window_",
    "coef_names_",
    "feature_importances_",
    "expert_weights_",
    "counts_",
    "lower_",
    "upper_",
]


def stream(n_classes):
    """Return raw rows with gaps, whose concept switches twice and whose last class comes late."""
    rng = np.random.default_rng(n_classes)
    n_rows = N_LIVED + N_NEXT
    X = rng.normal(size=(n_rows, 12))
    spell = np.minimum(np.arange(n_rows) // 1200, 2)
    scores = np.einsum("ij,ijk->ik", X, rng.normal(size=(3, 12, n_classes))[spell])
    scores[:700, 2:] = -np.inf
    X = (X + rng.normal(size=12)) * np.logspace(-2, 3, 12)
    X[rng.random(X.shape) < 0.003] = np.nan
    weights = rng.choice([0, 0.5, 1, 1, 2], n_rows)
    return X.astype(np.float32), np.array(list("nyam"))[scores.argmax(axis=1)], weights


def widened(X):
    rng = np.random.default_rng(0)
    words = sparse.random(len(X), 1100, density=0.002, rng=rng, data_rvs=np.ones)
    return sparse.hstack([words, sparse.csr_matrix(X)], format="csr")


def as_dicts(X, y, n_cities):
    """Add a telling category with gaps, one of many levels, a key of two kinds and a late key."""
    rng = np.random.default_rng(0)
    rows = [{f"x{j}": value for j, value in enumerate(row)} for row in X.tolist()]
    for number, (row, label) in enumerate(zip(rows, y.tolist(), strict=True)):
        if number % 13:
            row["shop"] = [f"shop {label}", "web", "web", None][rng.integers(4)]
        row["city"] = f"city {rng.integers(n_cities)}"
        row["size"] = "large" if number % 5 == 0 else float(number % 3)
        if number > 2000:
            row["late"] = float(rng.normal())
    return rows


def as_table(X, y):
    """Make a frame with a small and a large category, a date and a duration."""
    frame = pd.DataFrame(as_dicts(X[:, :6], y, 400)).drop(columns="size")
    minutes = pd.to_timedelta(np.arange(len(y)) * 97, "min")
    return frame.assign(sold=pd.Timestamp("2024-01-01", tz="Europe/Paris") + minutes, age=minutes)


def cases():
    """Yield a name, a new model, and its stream."""
    two, four = stream(2), stream(4)
    for name in skdrift.__all__:
        if name.endswith("Perceptron"):
            yield name, getattr(skdrift, name)(), *four
    noisy = skdrift.OptimalAdaptivePerceptron(3.0, 5, "auto", class_weight="balanced")
    yield "OptimalAdaptivePerceptron-sparse", noisy, widened(two[0]), *two[1:]
    yield "DriftClassifier", skdrift.DriftClassifier(), *two
    yield "DriftClassifier-classes", skdrift.DriftClassifier(class_weight={"a": 2}), *four
    yield "DriftClassifier-diag", skdrift.DriftClassifier("diag", class_weight="balanced"), *four
    yield "DriftClassifier-sparse", skdrift.DriftClassifier(), widened(four[0]), *four[1:]
    table = as_table(*four[:2]), *four[1:]
    yield "DriftClassifier-table", skdrift.DriftClassifier(delay=50), *table
    # Wide enough for updates of the covariance to wait, with a category that keeps its indicators.
    wide = as_table(*two[:2]).assign(batch=[f"batch {i // 100}" for i in range(len(two[1]))])
    yield "DriftClassifier-wide", skdrift.DriftClassifier(delay="auto"), wide, *two[1:]
    copies = np.tile(two[0], 14).round(1)  # Too many for a full covariance.
    yield "DriftClassifier-whitened", skdrift.DriftClassifier(), copies, *two[1:]
    yield "DriftClassifier-held", skdrift.DriftClassifier(), as_table(*two[:2]), *two[1:]
    yield "DriftEnsembleClassifier", skdrift.DriftEnsembleClassifier(), as_table(*two[:2]), *two[1:]
    notes = [
        f"we were told {label * 3} by {'x' * (i % 40)} today" for i, label in enumerate(two[1])
    ]
    noted = as_table(*two[:2]).assign(note=notes)
    yield "DriftClassifier-text", skdrift.DriftClassifier(), noted, *two[1:]
    yield (
        "DriftEnsembleClassifier-sparse",
        skdrift.DriftEnsembleClassifier(),
        widened(two[0]),
        *two[1:],
    )
    inner = skdrift.DriftClassifier()
    window = skdrift.SlidingWindowClassifier(inner, 200, refit_every=150)
    yield "SlidingWindowClassifier-table", window, *table
    yield (
        "Ledger",
        skdrift.Ledger(skdrift.DriftClassifier(), wait=300, default="n"),
        as_table(*two[:2]),
        *two[1:],
    )
    yield "IntervalTracker", skdrift.IntervalTracker(50), *two
    yield "SlidingWindowClassifier", skdrift.SlidingWindowClassifier(GaussianNB(), 200), *four
    yield "RiverClassifier", RiverClassifier(), as_dicts(*two[:2], 25), *two[1:]
    yield "RiverClassifier-sparse", RiverClassifier(), as_dicts(*two[:2], 1500), *two[1:]
    yield "RiverClassifier-late", RiverClassifier(), as_dicts(*two[:2], 25), *two[1:]
    step = RiverClassifier(skdrift.StepPerceptron())
    yield "RiverClassifier-perceptron", step, as_dicts(*four[:2], 5), *four[1:]
    amounts = (two[1] == "y") + np.sin(np.arange(len(two[1]))) / 10, two[2]
    yield "DriftRegressor", skdrift.DriftRegressor(), noted, *amounts
    yield "DriftEnsembleRegressor", skdrift.DriftEnsembleRegressor(), as_table(*two[:2]), *amounts
    yield "DriftEnsembleClassifier-long", skdrift.DriftEnsembleClassifier(delay=0), *table
    yield "DriftEnsembleRegressor-long", skdrift.DriftEnsembleRegressor(delay=0), table[0], *amounts
    in_series = skdrift.DriftEnsembleRegressor(series="shop", time="sold")
    yield "DriftEnsembleRegressor-series", in_series, table[0], *amounts
    yield "DriftClassifier-changed", skdrift.DriftClassifier(), table[0], *two[1:]
    yield "RiverRegressor", RiverRegressor(), as_dicts(*two[:2], 25), *amounts
    yield (
        "Ledger-numbers",
        skdrift.Ledger(skdrift.DriftRegressor(), wait=300),
        as_table(*two[:2]),
        *amounts,
    )


def probabilities(model, X):
    """A regressor's quantiles stand for them."""
    if hasattr(model, "predict_quantiles_one"):
        return np.array([model.predict_quantiles_one(x, [0.1, 0.5]) for x in X])
    if hasattr(model, "predict_quantiles"):
        return model.predict_quantiles(X, [0.1, 0.5])
    if hasattr(model, "learn_one"):
        return np.array([list(model.predict_proba_one(x).values()) for x in X])
    return model.predict_proba(X)


def is_right(prediction, label):
    return abs(prediction - label) < 0.5 if isinstance(label, float) else prediction == label


def accuracy_as_it_learns(model, X, y):
    hits = []
    for row, label in enumerate(y.tolist()):
        if hasattr(model, "learn_one"):
            hits.append(is_right(model.predict_one(X[row]), label))
            model.learn_one(X[row], label)
        else:
            hits.append(is_right(model.predict(X[row : row + 1])[0], label))
            if hasattr(model, "advance"):
                now = N_LIVED + row
                model.add(X[row : row + 1], id=now, time=now).label(label, id=now, time=now)
                model.advance(now)
            else:
                model.partial_fit(X[row : row + 1], [label])
    return float(np.mean(hits))


def plain(X):
    """Return rows in a form that no later scipy or pandas can fail to load."""
    if isinstance(X, pd.DataFrame):
        return pl.from_pandas(X).to_dict(as_series=False)
    return (X.data, X.indices, X.indptr) if sparse.issparse(X) else X


def main(folder, names):
    warnings.filterwarnings("ignore", "Feature 'size'")
    for name, model, X, y, weights in cases():
        if names and name not in names:
            continue
        if hasattr(model, "learn_one"):
            for row in range(N_LIVED):
                model.predict_one(X[row + 50 * name.endswith("late")])
                model.learn_one(X[row], y[row].item(), weights[row])
        elif name.startswith("Ledger"):
            for rows in np.arange(N_LIVED).reshape(20, -1):
                told = rows[y[rows].astype(str) != "n"]
                model.add(X.iloc[rows], id=rows, time=rows).label(y[told], id=told, time=told + 250)
                model.advance(rows[-1] + 1)
        elif name.endswith("held"):
            rows = 3000 + np.flatnonzero(y[3000:N_LIVED] == y[0])
            model.fit(X[:3000], y[:3000]).partial_fit(X.iloc[rows], y[rows])
        elif name.endswith("changed"):
            model.fit(X[:3000].drop(columns="x0"), y[:3000])
            model.change_columns(add=["x0"], drop=["x1"], rename={"city": "town"})
            X = X.drop(columns="x1").rename(columns={"city": "town"})
            model.partial_fit(X[3000:N_LIVED], y[3000:N_LIVED])
        elif name.endswith("long"):  # Three passes are enough rows for long trees.
            for _ in range(3):
                model.partial_fit(X[:N_LIVED], y[:N_LIVED], sample_weight=weights[:N_LIVED])
        else:
            model.fit(X[:N_LIVED], y[:N_LIVED], weights[:N_LIVED])
        X, y = X[N_LIVED:], y[N_LIVED:]
        saved = {
            "model": pickle.dumps(model),
            "X": plain(X),
            "y": y,
            "probabilities": probabilities(model, X),
            "attributes": {a: getattr(model, a) for a in ATTRIBUTES if hasattr(model, a)},
        }
        saved["accuracy"] = accuracy_as_it_learns(model, X, y)
        (folder / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(saved), mtime=0))
        print(name, saved["accuracy"], saved["attributes"].get("change_points_", ""))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
