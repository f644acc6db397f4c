"""Timing that is fair to both sides, and the rows to time on."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skdrift.drift import RandomDrift
from skdrift.streams import DriftingTeacher


class Job(NamedTuple):
    run: Callable[[], Any]
    n_rows: int


def interleaved(jobs: list[Job], repeats: int) -> list[float]:
    """Return each job's best time for a row. They take turns, so that all meet the same load."""
    best = [np.inf] * len(jobs)
    for _ in range(repeats):
        for place, job in enumerate(jobs):
            start = time.perf_counter()
            job.run()
            best[place] = min(best[place], (time.perf_counter() - start) / job.n_rows)
    return best


def teacher_rows(n_rows: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of a drifting teacher, which keeps every learner working."""
    return DriftingTeacher(n_features, RandomDrift(0.01), random_state=0).take(n_rows)


def hashed_rows(n_rows: int, n_columns: int = 2**20) -> tuple[Any, np.ndarray]:
    """Return sparse rows with 50 ones each, scattered as hashed words are."""
    rng = np.random.default_rng(0)
    columns = np.sort([rng.choice(n_columns, 50, replace=False) for _ in range(n_rows)])
    entries = np.ones(columns.size), columns.ravel(), np.arange(0, columns.size + 1, 50)
    return sparse.csr_matrix(entries, shape=(n_rows, n_columns)), rng.choice([-1, 1], n_rows)
