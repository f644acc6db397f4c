"""The work that the speed benchmark times, and the peer that each piece is timed beside."""

import pickle
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from river import forest, linear_model, preprocessing
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

import skdrift
from benchmarks import peers, synthetic
from benchmarks.data import as_categories, read_file
from benchmarks.report import duration, size
from benchmarks.timing import Job
from skdrift import DriftClassifier, OptimalAdaptivePerceptron
from skdrift.evaluate import prequential
from skdrift.river import RiverClassifier

CLASSES = np.array([-1, 1])
LINEAR = {"perceptron": OptimalAdaptivePerceptron(), "`DriftClassifier`": DriftClassifier()}
FOREST = "river's adaptive forest"
ELEC2, FLIGHTS = "elec2.csv.gz", "tables/flights_nyc.csv.gz"


class Race(NamedTuple):
    work: str
    ours: Job
    peer_name: str
    peer: Job
    # Something else to show of both sides: its name, and how to get it from a job's result.
    also: tuple[str, Callable[[Any], str]] | None = None


def pickled_size(model: Any) -> str:
    return size(len(pickle.dumps(model)))


def sgd() -> SGDClassifier:
    """Return SGD at its fastest: a seed would be set again at every call, and shuffling is slow."""
    return SGDClassifier(loss="log_loss", shuffle=False)


def blocks(n_features: int) -> Iterator[Race]:
    """One large block, into a fresh model."""
    X, y = synthetic.teacher_rows(min(10**7 // n_features, 400_000), n_features)

    def fit(model: Any, rows: Callable[[], np.ndarray] = lambda: X) -> Job:
        return Job(lambda: clone(model).partial_fit(rows(), y, classes=CLASSES), len(y))

    work = f"`partial_fit`, block, {n_features:,} features"
    scaled = fit(sgd(), lambda: StandardScaler().partial_fit(X).transform(X))
    for name, model in LINEAR.items():
        yield Race(f"{name} {work}", fit(model), "scaler + SGD", scaled)
    if n_features >= 100:
        raw = fit(OptimalAdaptivePerceptron(standardize=False))
        work = f"perceptron {work}, `standardize=False`"
        yield Race(work, raw, "SGD", fit(sgd()))
        yield Race(work, raw, "`X @ w`", Job(lambda: X @ X[0], len(y)))


def row_by_row(model: Any, method: str, X: Any, y: np.ndarray) -> Job:
    """Call a method of a trained model on each row in turn."""
    call = getattr(clone(model).partial_fit(X, y, classes=CLASSES), method)
    rows = [(X[i : i + 1], y[i : i + 1])[: 1 if method == "predict" else 2] for i in range(len(y))]
    return Job(lambda: [call(*row) for row in rows], len(rows))


def single_rows() -> Iterator[Race]:
    X, y = synthetic.teacher_rows(2000, 10)
    for method in "partial_fit", "predict":
        peer = row_by_row(sgd(), method, X[:200], y[:200])
        for name, model in LINEAR.items():
            work = f"{name} `{method}`, one row, 10 features"
            yield Race(work, row_by_row(model, method, X, y), "SGD", peer)


def sparse_rows() -> Iterator[Race]:
    X, y = synthetic.hashed_rows(1000)
    rivals = {"SGD": row_by_row(sgd(), "partial_fit", X[:40], y[:40])}
    if find_spec("vowpalwabbit"):
        rivals["Vowpal Wabbit"] = vowpal_wabbit(X, y)
    for name, model in LINEAR.items():
        work = f"{name} `partial_fit`, one sparse row, 2²⁰ columns, 50 non-zeros"
        ours = row_by_row(model, "partial_fit", X, y)
        yield from (Race(work, ours, *rival) for rival in rivals.items())


def vowpal_wabbit(X: Any, y: np.ndarray) -> Job:
    """Learn rows from Python, already written in Vowpal Wabbit's text format."""
    import vowpalwabbit

    workspace = vowpalwabbit.Workspace("--quiet --loss_function logistic -b 20")
    lines = [
        f"{label} | {' '.join(map(str, row.indices))}" for row, label in zip(X, y, strict=True)
    ]
    return Job(lambda: [workspace.learn(line) for line in lines], len(lines))


def against_river(folder: Path | None) -> Iterator[Race]:
    """Predict and then learn each row of elec2, or of a made-up stream of its shape."""
    if folder is None:
        name, (X, y) = "a synthetic stream", synthetic.teacher_rows(20_000, 8)
    else:
        data = read_file(folder / ELEC2, "streams")
        name, X, y = data.name, np.ascontiguousarray(data.X, dtype=float), data.y
    keys = [f"x{column}" for column in range(X.shape[1])]
    rows = [dict(zip(keys, row, strict=True)) for row in X.tolist()]
    pairs = list(zip(rows, (y > 0).tolist(), strict=True))

    def test_then_train(template: Any) -> Job:
        def run() -> None:
            model = template.clone()
            for x, label in pairs:
                model.predict_proba_one(x)
                model.learn_one(x, label)

        return Job(run, len(pairs))

    def slowest_row(template: Any) -> Job:
        """The same, with a clock on each row, which is too dear for the linear models."""

        def run() -> float:
            model, times = template.clone(), [time.perf_counter()]
            for x, label in pairs:
                model.predict_proba_one(x)
                model.learn_one(x, label)
                times.append(time.perf_counter())
            return np.diff(times).max()

        return Job(run, len(pairs))

    adaptive_forest = slowest_row(forest.ARFClassifier(seed=0))
    ensemble = skdrift.DriftEnsembleClassifier()
    for model in ensemble, DriftClassifier():
        whole = Job(partial(prequential, model, X, y), len(y))
        yield Race(f"`prequential({model})`, {name}", whole, FOREST, adaptive_forest)
    work = f"`RiverClassifier({ensemble})` predict and learn, {name}"
    ours = slowest_row(RiverClassifier(ensemble))
    yield Race(work, ours, FOREST, adaptive_forest, ("slowest row", duration))
    work, ours = (
        f"`RiverClassifier()` predict and learn, {name}",
        test_then_train(RiverClassifier()),
    )
    yield Race(work, ours, FOREST, adaptive_forest)
    logistic = test_then_train(preprocessing.StandardScaler() | linear_model.LogisticRegression())
    yield Race(work, ours, "river's scaler + logistic", logistic)


def against_lightgbm(folder: Path | None) -> Iterator[Race]:
    """The late protocol on a real table."""
    if folder is None or not (folder / FLIGHTS).exists() or not find_spec("lightgbm"):
        print(f"Skipping the race against LightGBM, which needs lightgbm and FOLDER/{FLIGHTS}.")
        return
    data = read_file(folder / FLIGHTS, "tables")
    X, y, batch = as_categories(data.X), data.y, data.batch_size
    ensemble = skdrift.DriftEnsembleClassifier()

    def every_fourth_refit() -> peers.RefittedLightGBM:
        """A refit owes nothing to the one before, so an even sample of them gives the mean cost."""
        for known in range(batch, len(y) - batch, 4 * batch):
            model = peers.RefittedLightGBM(data.n_classes)
            model.partial_fit(X[:known], y[:known])
            model.predict_proba(X[known + batch : known + 2 * batch])
        return model

    trees, known = peers.lightgbm(data.n_classes), slice(35_000)
    pairs = (ensemble, data.X), (trees, X)
    fits = [Job(partial(model.fit, rows[known], y[known]), known.stop) for model, rows in pairs]
    yield Race(f"`{ensemble}` `fit`, 35,000 rows of {data.name}", fits[0], "LightGBM", fits[1])
    for n_rows, n_calls, what in (10_000, 1, "10,000 such rows"), (1, 100, "a frame of one row"):
        ours, peer = (_asking(m, rows[known.stop :][:n_rows], n_calls) for m, rows in pairs)
        yield Race(f"its `predict_proba`, {what}", ours, "LightGBM", peer)
    yield Race(
        f"`{ensemble}`, the late protocol, {data.name}",
        Job(lambda: prequential(clone(ensemble), data.X, y, **data.late).estimator, len(y)),
        "LightGBM, refitted",
        Job(every_fourth_refit, len(y) // 4),
        ("pickle, with the rows it keeps", pickled_size),
    )


def _asking(model: Any, X: Any, n_calls: int) -> Job:
    return Job(lambda: [model.predict_proba(X) for _ in range(n_calls)], n_calls * len(X))


def string_columns() -> Iterator[Race]:
    """Predict and then learn frames of 500 rows."""
    coded, y = synthetic.coded_frame(10_000, [3, 8, 50, 500, 5000])

    def in_batches(template: Any, frame: Any) -> Job:
        batches = [(frame[i : i + 500].copy(), y[i : i + 500]) for i in range(0, len(y), 500)]

        def run() -> None:
            model = clone(template).partial_fit(*batches[0])  # Afresh, or rows would be copies.
            for X, labels in batches[1:]:
                model.predict(X)
                model.partial_fit(X, labels)

        return Job(run, len(y))

    for model in skdrift.DriftEnsembleClassifier(), DriftClassifier():
        work = f"`{model}` predict and learn, 500-row frames, 5 of 15 columns strings"
        ours = in_batches(model, synthetic.with_strings(coded))
        yield Race(work, ours, "itself, on integer codes", in_batches(model, coded))


def correlated_columns() -> Iterator[Race]:
    """The default covariance beside a full one, on wide rows that a diagonal one cannot learn."""
    narrow, y = synthetic.factor_rows(4000, 160)
    cases = {
        "160 correlated columns and one of zeros": (np.pad(narrow, [(0, 0), (0, 1)]), y),
        "300 correlated columns": synthetic.factor_rows(4000, 300),
    }
    for name, (X, y) in cases.items():
        auto, full = (
            Job(partial(prequential, DriftClassifier(covariance=covariance), X, y), len(y))
            for covariance in ("auto", "full")
        )
        accuracy = "accuracy", lambda run: f"{100 * run.accuracy:.1f}"
        work = f"`prequential(DriftClassifier())`, {name}"
        yield Race(work, auto, 'itself, `covariance="full"`', full, accuracy)


def hashed_text() -> Iterator[Race]:
    """Text of many classes, from a default HashingVectorizer, into a fresh model."""

    def fit(model: Any, X: Any, y: np.ndarray) -> Job:
        return Job(lambda: clone(model).partial_fit(X, y, classes=np.unique(y)), len(y))

    for n_rows, n_classes in (5000, 12), (20, 20):
        X, y = synthetic.hashed_text(n_rows, n_classes)
        work = f"`DriftClassifier` `partial_fit`, the first {n_rows:,} texts, {n_classes} classes"
        also = "pickle", pickled_size
        yield Race(work, fit(DriftClassifier(), X, y), "SGD", fit(sgd(), X, y), also)


# Each is given the folder of real data, or None.
RACES: dict[str, Callable[[Path | None], Iterator[Race]]] = {
    "lightgbm": against_lightgbm,
    "river": against_river,
    "strings": lambda _: string_columns(),
    "one_row": lambda _: single_rows(),
    "block_10": lambda _: blocks(10),
    "block_100": lambda _: blocks(100),
    "block_1000": lambda _: blocks(1000),
    "correlated": lambda _: correlated_columns(),
    "sparse_row": lambda _: sparse_rows(),
    "text": lambda _: hashed_text(),
}
