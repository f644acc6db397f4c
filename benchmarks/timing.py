"""Timing that is fair to both sides."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Job(NamedTuple):
    run: Callable[[], Any]
    n_rows: int


class Timing(NamedTuple):
    per_row: float  # In seconds.
    result: Any  # What the job returned.


def interleaved(
    jobs: list[Job], repeats: int, seconds: float = np.inf, at_least: int = 1
) -> list[Timing]:
    """Return each job's best run. They take turns, so that all meet the same load.

    After `at_least` rounds, no further one starts once they have taken `seconds`.
    """
    best = [Timing(np.inf, None)] * len(jobs)
    deadline = time.perf_counter() + seconds
    for n_rounds in range(1, repeats + 1):
        for place, job in enumerate(jobs):
            start = time.perf_counter()
            result = job.run()
            if (per_row := (time.perf_counter() - start) / job.n_rows) < best[place].per_row:
                best[place] = Timing(per_row, result)
        if n_rounds >= at_least and time.perf_counter() > deadline:
            break
    return best
