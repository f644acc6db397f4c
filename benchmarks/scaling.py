"""How time and memory grow with rows, features, classes and threads. `speed` runs it."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from sklearn.base import clone

from benchmarks.report import duration, table
from benchmarks.timing import Job, hashed_rows, interleaved, teacher_rows


def many_classes(n_rows: int, n_features: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, (X @ rng.normal(size=(n_features, n_classes))).argmax(axis=1)


def size_of(model: Any) -> str:
    size = len(pickle.dumps(model))
    return f"{size / 1e3:,.1f} kB" if size < 1e6 else f"{size / 1e6:,.0f} MB"


def cost_row(name: str, X: Any, y: np.ndarray, models: dict[str, Any], repeats: int) -> list[str]:
    """Return each model's time for a row of a block, and its size afterwards."""
    fitted = [clone(model).fit(X, y) for model in models.values()]
    jobs = [Job(lambda model=model: model.partial_fit(X, y), len(y)) for model in fitted]
    cells = zip(map(duration, interleaved(jobs, repeats)), map(size_of, fitted), strict=True)
    return [name, *(cell for pair in cells for cell in pair)]


def thread_row(name: str, model: Any, repeats: int) -> list[str]:
    X, y = teacher_rows(100_000, 30)

    def fit_two(n_threads: int) -> Job:
        def run() -> None:
            with ThreadPoolExecutor(n_threads) as pool:
                list(pool.map(lambda copy: copy.fit(X, y), [clone(model), clone(model)]))

        return Job(run, 1)

    one, two = interleaved([fit_two(1), fit_two(2)], repeats)
    return [name, duration(one), duration(two), f"{one / two:.1f}×"]


def tables(models: dict[str, Any], repeats: int) -> dict[str, str]:
    """Return the Markdown tables, by name."""
    cases = [
        *((f"{n:,} rows, 10 features", teacher_rows(n, 10)) for n in (10**5, 10**6)),
        *((f"{d:,} features", teacher_rows(10_000, d)) for d in (30, 100, 300, 1000)),
        *((f"{k} classes, 30 features", many_classes(10_000, 30, k)) for k in (3, 10, 30)),
        *((f"sparse, {d:,} columns", hashed_rows(10_000, d)) for d in (2**14, 2**20)),
    ]
    header = ["", *(f"{name}: {what}" for name in models for what in ("a row", "size"))]
    threads = [thread_row(name, model, repeats) for name, model in models.items()]
    return {
        "scaling": table(header, [cost_row(name, *data, models, repeats) for name, data in cases]),
        "threads": table(["two models", "one thread", "two threads", "as fast"], threads),
    }
