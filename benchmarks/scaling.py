"""How time and size grow with rows, features, levels and classes: python -m benchmarks.scaling.

A whole run writes its tables into the manual, and a part of one prints them.
"""

import argparse
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

if not __package__:  # Run as a file.
    sys.path.insert(0, str(Path(__file__).parents[1]))

import skdrift
from benchmarks import synthetic
from benchmarks.report import duration, hardware, publish, size, table, versions
from benchmarks.timing import Job, interleaved

N_ROWS = 10_000
_REPEATS, _SECONDS_FOR_REPEATS = 5, 1.0
_THREADS = "threads"


def _ids(n_levels: int) -> tuple[Any, np.ndarray]:
    frame, y = synthetic.coded_frame(10 * N_ROWS, [n_levels])
    return synthetic.with_strings(frame), y


# Each yields the title and the rows of its cases, which are made only when they are needed.
CASES: dict[str, Callable[[], Iterator[tuple[str, tuple[Any, np.ndarray]]]]] = {
    "rows": lambda: (
        (f"{n:,} rows, 10 features", synthetic.teacher_rows(n, 10))
        for n in (5 * N_ROWS, 50 * N_ROWS)
    ),
    "features": lambda: (
        (f"{d:,} features", synthetic.teacher_rows(N_ROWS, d)) for d in (10, 30, 100, 300, 1000)
    ),
    "levels": lambda: (
        (f"{10 * N_ROWS:,} rows, 10 features and an id of {n:,} levels", _ids(n))
        for n in (10, 1000, 10**6)
    ),
    "classes": lambda: (
        (f"{k} classes, 30 features", synthetic.many_classes(N_ROWS, 30, k)) for k in (3, 10, 30)
    ),
    "sparse": lambda: (
        (f"sparse, {d:,} columns, 50 non-zeros", synthetic.hashed_rows(N_ROWS, d))
        for d in (2**14, 2**20)
    ),
}


def cost(model: Any, X: Any, y: np.ndarray) -> list[str]:
    """Return the time for a row of one `fit`, and the model's size afterwards."""
    clone(model).fit(X[:200], y[:200])  # Compiles, or loads, the code for this kind of row.
    job = Job(lambda: clone(model).fit(X, y), len(y))
    (best,) = interleaved([job], _REPEATS, _SECONDS_FOR_REPEATS)
    return [duration(best.per_row), size(len(pickle.dumps(best.result)))]


def thread_row(name: str, model: Any) -> list[str]:
    X, y = synthetic.teacher_rows(3 * N_ROWS, 30)
    clone(model).fit(X[:200], y[:200])

    def fit_two(n_threads: int) -> Job:
        def run() -> None:
            with ThreadPoolExecutor(n_threads) as pool:
                list(pool.map(lambda copy: copy.fit(X, y), [clone(model), clone(model)]))

        return Job(run, 1)

    timings = interleaved([fit_two(1), fit_two(2)], _REPEATS, 3 * _SECONDS_FOR_REPEATS)
    one, two = (timing.per_row for timing in timings)
    return [name, duration(one), duration(two), f"{one / two:.1f}×"]


def main(arguments: list[str] | None = None) -> None:
    names = [*CASES, _THREADS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, help="run these alone")
    options = parser.parse_args(arguments)
    models = {
        "ensemble": skdrift.DriftEnsembleClassifier(max_rows=0),
        "`DriftClassifier`": skdrift.DriftClassifier(),
        "perceptron": skdrift.OptimalAdaptivePerceptron(),
    }

    rows, blocks = [], {}
    with threadpool_limits(1):
        for name in tqdm(options.only or names, unit="series"):
            if name == _THREADS:
                header = ["two models", "one thread", "two threads", "as fast"]
                blocks[name] = table(header, [thread_row(*item) for item in models.items()])
                continue
            for title, (X, y) in CASES[name]():
                rows.append([title, *(c for model in models.values() for c in cost(model, X, y))])
    if rows:
        header = ["", *(f"{name}: {what}" for name in models for what in ("a row", "size"))]
        blocks["growth"] = table(header, rows)
    blocks["growth_versions"] = f"Measured on {hardware()}, with {versions('numpy', 'numba')}.\n"
    publish(blocks, write=not options.only, as_csv=["growth"])


if __name__ == "__main__":
    main()
