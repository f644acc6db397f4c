"""Speed and memory, as ratios to a peer in the same run: python -m benchmarks.speed [FOLDER].

FOLDER holds elec2.csv.gz; without it the races against river use a synthetic stream of that shape.
Public calls are timed end to end, input checks included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from river import forest, linear_model, preprocessing
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

if not __package__:  # Run as a file.
    sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import scaling
from benchmarks.peers import HAS_VOWPAL_WABBIT
from benchmarks.report import OUTPUT, duration, hardware, table, versions
from benchmarks.stream_files import read_stream
from benchmarks.timing import Job, hashed_rows, interleaved, teacher_rows
from skdrift import DriftClassifier, OptimalAdaptivePerceptron
from skdrift.evaluate import prequential
from skdrift.river import RiverClassifier

CLASSES = np.array([-1, 1])
OURS = {"perceptron": OptimalAdaptivePerceptron(), "`DriftClassifier`": DriftClassifier()}


class Race(NamedTuple):
    work: str
    ours: Job
    peer_name: str
    peer: Job
    target: float | None = None


def sgd() -> SGDClassifier:
    return SGDClassifier(loss="log_loss", random_state=0)


def blocks(n_features: int) -> Iterator[Race]:
    """One large block, into a fresh model."""
    X, y = teacher_rows(min(10**7 // n_features, 400_000), n_features)

    def fit(model: Any, rows: Callable[[], np.ndarray] = lambda: X) -> Job:
        return Job(lambda: clone(model).partial_fit(rows(), y, classes=CLASSES), len(y))

    work = f"`partial_fit`, block, {n_features:,} features"
    scaled = fit(sgd(), lambda: StandardScaler().partial_fit(X).transform(X))
    yield Race(f"perceptron {work}", fit(OptimalAdaptivePerceptron()), "scaler + SGD", scaled, 2)
    yield Race(f"`DriftClassifier` {work}", fit(DriftClassifier()), "scaler + SGD", scaled)
    if n_features >= 100:
        raw = fit(OptimalAdaptivePerceptron(standardize=False))
        work = f"perceptron {work}, `standardize=False`"
        yield Race(work, raw, "SGD", fit(sgd()), 1.5)
        yield Race(work, raw, "`X @ w`", Job(lambda: X @ X[0], len(y)))


def row_by_row(model: Any, method: str, X: Any, y: np.ndarray) -> Job:
    """Call a method of a trained model on each row in turn."""
    call = getattr(clone(model).partial_fit(X, y, classes=CLASSES), method)
    rows = [(X[i : i + 1], y[i : i + 1])[: 1 if method == "predict" else 2] for i in range(len(y))]
    return Job(lambda: [call(*row) for row in rows], len(rows))


def single_rows() -> Iterator[Race]:
    X, y = teacher_rows(2000, 10)
    for method, target in (("partial_fit", 30), ("predict", 15)):
        peer = row_by_row(sgd(), method, X[:200], y[:200])
        for name, model in OURS.items():
            work = f"{name} `{method}`, one row, 10 features"
            yield Race(work, row_by_row(model, method, X, y), "SGD", peer, target)


def sparse_rows() -> Iterator[Race]:
    X, y = hashed_rows(1000)
    peer = row_by_row(sgd(), "partial_fit", X[:40], y[:40])
    for name, model in OURS.items():
        work = f"{name} `partial_fit`, one sparse row, 2²⁰ columns, 50 non-zeros"
        ours = row_by_row(model, "partial_fit", X, y)
        yield Race(work, ours, "SGD", peer, 50)
        if HAS_VOWPAL_WABBIT:
            yield Race(work, ours, "Vowpal Wabbit", vowpal_wabbit(X, y))


def vowpal_wabbit(X: Any, y: np.ndarray) -> Job:
    """Learn rows from Python, already written in Vowpal Wabbit's text format."""
    import vowpalwabbit

    workspace = vowpalwabbit.Workspace("--quiet --loss_function logistic -b 20")
    lines = [
        f"{label} | {' '.join(map(str, row.indices))}" for row, label in zip(X, y, strict=True)
    ]
    return Job(lambda: [workspace.learn(line) for line in lines], len(lines))


def against_river(name: str, X: np.ndarray, y: np.ndarray) -> Iterator[Race]:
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

    ours, work = (
        test_then_train(RiverClassifier()),
        f"`RiverClassifier()` predict and learn, {name}",
    )
    logistic = test_then_train(preprocessing.StandardScaler() | linear_model.LogisticRegression())
    adaptive_forest = test_then_train(forest.ARFClassifier(seed=0))
    yield Race(work, ours, "river's scaler + logistic", logistic, 2)
    yield Race(work, ours, "river's adaptive forest", adaptive_forest, 10)
    whole = Job(lambda: prequential(DriftClassifier(), X, y), len(y))
    work = f"`prequential(DriftClassifier())`, {name}"
    yield Race(work, whole, "river's adaptive forest", adaptive_forest, 50)


def race_table(races: list[Race], repeats: int) -> str:
    rows = []
    for race in tqdm(races, unit="race"):
        ours, peer = interleaved([race.ours, race.peer], repeats)
        ratio, target = peer / ours, "" if race.target is None else f"{race.target:g}×"
        missed = " (missed)" if race.target is not None and ratio < race.target else ""
        shown = f"**{ratio:.2g}×**" if ratio < 10 else f"**{ratio:.0f}×**"
        rows.append(
            [race.work, race.peer_name, duration(ours), duration(peer), shown, target + missed]
        )
    return table(["work", "peer", "ours, a row", "peer, a row", "as fast", "target"], rows, 2)


def start_up_table(repeats: int) -> str:
    """Time a new process from its start to its first prediction."""
    with tempfile.TemporaryDirectory() as cache:

        def process(code: str) -> Job:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            command = [sys.executable, "-c", f"{code}; import os; os._exit(0)"]  # No clean-up.
            return Job(lambda: subprocess.run(command, env=environment, check=True), 1)

        rows = []
        for name in ("DriftClassifier", "OptimalAdaptivePerceptron"):
            first = process(
                f"import skdrift; skdrift.{name}().fit([[0], [1]], [0, 1]).predict([[1]])"
            )
            start = time.perf_counter()
            first.run()
            cold = time.perf_counter() - start
            warm, peer = interleaved([first, process("import sklearn.linear_model")], repeats)
            rows.append([f"`{name}`", *(f"{t:.2f} s" for t in (cold, warm, peer, warm - peer))])
    header = ["", "first ever", "cached", "`import sklearn.linear_model`", "more (target: 1 s)"]
    return table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="the folder that holds elec2.csv.gz")
    parser.add_argument("--output", type=Path, default=OUTPUT, help="the folder for the tables")
    parser.add_argument("--repeats", type=int, default=5, help="the best of this many is taken")
    options = parser.parse_args()
    if options.folder is None:
        stream = "a synthetic stream", *teacher_rows(20_000, 8)
    elif (options.folder / "elec2.csv.gz").exists():
        stream = "elec2", *read_stream(options.folder / "elec2.csv.gz")
    else:
        parser.error(f"{options.folder} has no elec2.csv.gz")

    races = [race for n_features in (10, 100, 1000) for race in blocks(n_features)]
    races += [*single_rows(), *against_river(*stream), *sparse_rows()]
    used = versions("numpy", "numba", "scikit-learn", "river", "vowpalwabbit")
    with threadpool_limits(1):
        tables = {
            "speed": race_table(races, options.repeats),
            "start_up": start_up_table(options.repeats),
            **scaling.tables(OURS, options.repeats),
            "speed_versions": f"Measured on {hardware()}, with {used}.\n",
        }
    options.output.mkdir(parents=True, exist_ok=True)
    for name, text in tables.items():
        (options.output / f"{name}.md").write_text(text)
        print(text)


if __name__ == "__main__":
    main()
