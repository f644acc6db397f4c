"""What the test files share: the classifiers under test, small streams, and model equality."""

import datetime as dt
import functools
import itertools
import pickle

import numpy as np
from scipy import sparse
from sklearn.base import clone

import skdrift
from skdrift._schema.rows import Rows

# A new classifier joins the batteries by being listed here. With no delay, batches do not matter.
RECOMMENDED = [skdrift.DriftClassifier(delay=0), skdrift.OptimalAdaptivePerceptron()]
ADAPTIVE = [
    *RECOMMENDED,
    skdrift.OptimalAdaptivePerceptron(noise="auto"),
    skdrift.StepPerceptron(),
    skdrift.SymmetricWeightPerceptron(),
    skdrift.AnnealedHebbPerceptron(),
    skdrift.ModulatedPerceptron("adaline"),
]
LINEAR = [*ADAPTIVE, skdrift.HebbPerceptron(), skdrift.RosenblattPerceptron()]
ENSEMBLE = skdrift.DriftEnsembleClassifier(delay=0)
COMPILED = [*LINEAR, ENSEMBLE]


def linear_rows(n_rows=300, n_features=5, n_classes=2, seed=0):
    """Return Gaussian rows, labelled by a fixed linear rule."""
    rng = np.random.default_rng(seed)
    teacher = rng.normal(size=(n_features, n_classes))
    X = rng.normal(size=(n_rows, n_features))
    return X, (X @ teacher).argmax(axis=1)


def text_rows(n_rows, n_columns, seed=0):
    """Return sparse rows of 30 Zipf-distributed words, labelled by a fixed linear rule."""
    rng = np.random.default_rng(seed)
    frequency = 1 / np.arange(1.0, 501)
    words = rng.choice(500, size=(n_rows, 30), p=frequency / frequency.sum())
    score = rng.normal(size=500)[words].sum(axis=1)
    columns = rng.choice(n_columns, size=500, replace=False)[words]
    entries = np.ones(words.size), (np.arange(n_rows).repeat(30), columns.ravel())
    X = sparse.csr_matrix(entries, shape=(n_rows, n_columns))
    return X, (score > np.median(score)).astype(int)


def feed(model, X, y, cuts, **options):
    """Learn the rows in the batches that `cuts` mark."""
    for start, stop in itertools.pairwise([0, *cuts, len(y)]):
        model.partial_fit(X[start:stop], y[start:stop], **options)
    return model


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


def assert_same_model(one, other):
    """Require the same classes, and the same values in every array that has been learnt."""
    one, other = learnt(one), learnt(other)
    if _as_bytes(one) != _as_bytes(other):  # numpy's comparison takes twenty times as long.
        np.testing.assert_equal(one, other)


def _as_bytes(saved):
    if isinstance(saved, dict):
        return {name: _as_bytes(part) for name, part in saved.items()}
    if isinstance(saved, list):
        return list(map(_as_bytes, saved))
    if isinstance(saved, float):
        return saved.hex()  # NaN too is then equal to itself.
    return (saved.shape, saved.tobytes()) if isinstance(saved, np.ndarray) else saved


@functools.cache
def after_ten_million_rows(template):
    """Return a model of collinear rows, its size after a hundredth of them, and that hundredth."""
    X, y = linear_rows(100_000, 2)
    X = np.column_stack([X, X[:, 0], X.sum(axis=1), np.ones(len(X))])
    model = clone(template).fit(X, y)
    size = len(pickle.dumps(model))
    for _ in range(99):
        model.partial_fit(X, y)
    return model, size, X, y


def learnt(model):
    """Return what a model has learnt, less how it was told of its columns and classes."""
    saved = model.__getstate__()["_model"]
    classes = saved.pop("classes")
    del saved["names"], saved["fixed"]
    if "listed" not in classes:  # The targets are numbers.
        return saved | {"classes": classes}
    return saved | {"classes": classes["listed"].tolist(), "codes": list(classes["codes"])}


def arrays_in(saved):
    """Yield the numbers in nested dicts and lists, but for sentinels' marks of "none yet"."""
    if isinstance(saved, dict):
        saved = [part for name, part in saved.items() if name != "suspects"]
    if isinstance(saved, list):
        for part in saved:
            yield from arrays_in(part)
    elif isinstance(saved, np.ndarray | float):
        yield np.asarray(saved)


def forecasts(model, X):
    """Return ``proba[row, forecast, class]`` of a model's experts, for rows of numbers."""
    return model._model.learner.forecasts(Rows(np.array(X, float)))


def orders(n_rows, n_classes=2, seed=0):
    """Return dicts of every kind of value, with gaps from the first row on, and their labels."""
    rng = np.random.default_rng(seed)
    rows, labels = [], []
    for row in range(n_rows):
        amount, shop = rng.normal(), int(rng.integers(3))
        x = {
            "amount": amount,
            "shop": ["web", "north", "south"][shop],
            "customer": f"c{rng.integers(60)}",
            "sold": dt.datetime(2024, 1, 1) + dt.timedelta(minutes=97 * row),
            "wait": dt.timedelta(seconds=int(rng.integers(999))),
            "items": int(rng.integers(5)),
            "gift": bool(rng.integers(2)),
        }
        rows.append(x | {key: None for key in list(x)[:5] if rng.random() < 0.05})
        labels.append("abcd"[int(np.clip(amount + shop, 0, n_classes - 1))])
    rows[0] |= {"shop": None, "sold": None}
    return rows, np.array(labels)
