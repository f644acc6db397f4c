"""Recognising a predicted dict when a scaler in front has changed its numbers before its label.

While a label is awaited the scaler's centres move, but hardly the step from one row to the next.
So the latest steps between learnt rows are sought among those between predicted ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skdrift._jit.arrays import Floats, Integers

_N_ROWS, _N_NUMBERS = 4096, 8
_CLEAR = 0.5  # A match is clear if it is this much nearer than the next, as few are by chance.
_LIKELY = 0.6  # The share of clear matches that shows a scaler.
_SHORT_MEMORY, _LONG_MEMORY = 50.0, 1000.0  # Rows to average that share over, below and above it.
_KEPT = 0.8  # Of the distance so far, at each step.
_MIN_PROMPT = 64
_LARGEST = 100.0  # A wild number would spoil the distances for long.


@dataclass
class Rescaled:
    """The step in a few numbers to each of the latest rows that were predicted, in a ring."""

    steps: Any = field(default_factory=lambda: np.zeros((_N_NUMBERS, _N_ROWS), np.float32))
    keys: Integers = field(default_factory=lambda: np.zeros(_N_ROWS, np.int64))
    distances: Floats = field(default_factory=lambda: np.zeros(_N_ROWS))
    n_rows: int = 0
    last_predicted: Any = 0.0
    last_learnt: Any = 0.0
    share_clear: float = 0.0
    n_added: int = 0  # Since a row was last sought.
    n_prompt: int = 0  # Consecutive rescaled rows that were learnt right after being predicted.

    @property
    def is_likely(self) -> bool:
        """Whether the rows that are learnt seem to be those predicted, and not just like them."""
        return self.share_clear > _LIKELY

    @property
    def is_in_step(self) -> bool:
        """Whether a row may be taken for the last one predicted, without the costly search.

        That ends at two predictions in a row, which must happen before a label can be late.
        """
        return self.n_prompt >= _MIN_PROMPT and not self.n_added

    def add(self, x: Mapping[Any, Any], key: int) -> None:
        """Note a row that has been predicted."""
        index, numbers = self.n_rows % _N_ROWS, _numbers(x)
        self.steps[:, index], self.keys[index] = numbers - self.last_predicted, key
        self.distances[index] = self.distances[index - 1]
        self.last_predicted, self.n_rows = numbers, self.n_rows + 1
        self.n_added += 1

    def find(self, x: Mapping[Any, Any]) -> int | None:
        """Return the key of the row that `x` was when it was predicted, if there is one."""
        if self.n_rows < 2:
            return None
        numbers = _numbers(x)
        step, self.last_learnt = numbers - self.last_learnt, numbers
        distances = self.distances[: self.n_rows]
        misses = abs(self.steps[:, : self.n_rows] - step[:, None]).sum(axis=0)
        distances[:] = _KEPT * np.append(distances[-1], distances[:-1]) + misses
        nearest = distances.argmin()
        is_clear = np.count_nonzero(_CLEAR * distances <= distances[nearest]) == 1
        memory = _LONG_MEMORY if self.is_likely else _SHORT_MEMORY
        self.share_clear += (float(is_clear) - self.share_clear) / memory
        return int(self.keys[nearest]) if self.is_likely else None


def _numbers(x: Mapping[Any, Any]) -> Any:
    values = [x[key] for key in sorted(x, key=repr) if isinstance(x[key], float)]
    tamed = [value if abs(value) < _LARGEST else 0.0 for value in values[:_N_NUMBERS]]
    return np.array(tamed + [0.0] * (_N_NUMBERS - len(tamed)), np.float32)
