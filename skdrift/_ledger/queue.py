"""A priority queue in a few arrays, since a heap of Python objects would outweigh the rows."""

from dataclasses import dataclass, field

import numpy as np

from skdrift._jit.arrays import Floats, Integers


@dataclass
class Queue:
    """Integers by time, in sorted runs. A new run merges with those up to twice its length."""

    runs: list[tuple[Floats, Integers]] = field(default_factory=list)

    def push(self, times: Floats, items: Integers) -> None:
        if not len(items):
            return
        runs = list(self.runs)
        while runs and len(runs[-1][1]) <= 2 * len(items):
            last = runs.pop()
            times, items = np.append(last[0], times), np.append(last[1], items)
        order = np.argsort(times, kind="stable")
        self.runs = [*runs, (times[order], items[order])]

    def before(self, time: float) -> Integers:
        """Return the items whose time is earlier, and leave them in."""
        due = [items[: np.searchsorted(times, time)] for times, items in self.runs]
        return np.concatenate([np.empty(0, np.int64), *due])

    def drop_before(self, time: float) -> None:
        cuts = [(times, items, np.searchsorted(times, time)) for times, items in self.runs]
        self.runs = [(times[n:], items[n:]) for times, items, n in cuts if n < len(items)]
