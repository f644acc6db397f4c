"""The classes' recent frequencies: what can be said of a row without looking at it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skdrift._experts.base import Expert, Row, Shape
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Record, blank
from skdrift._jit.compiling import short_loops

BASE_RATE = "frequencies of all rows"
_RATES = (0.3, 0.01, 0.0005, 0.0)
_NAMES = (*(f"frequencies of {1 / rate:.0f} rows" for rate in _RATES[:-1]), BASE_RATE)


class State(NamedTuple):
    counts: Floats  # (rates, classes), fading. Each class starts with one row.


@short_loops
def predict(state: State, scratch: tuple[()], row: Row, proba: Floats) -> None:
    for i in range(len(proba)):
        total = vectors.total(state.counts[i])
        for k in range(proba.shape[1]):
            proba[i, k] = state.counts[i, k] * (1.0 / total)


@short_loops
def learn(
    state: State, scratch: tuple[()], row: Row, proba: Floats, label: float, weight: float
) -> None:
    for i in range(len(proba)):
        kept = 1.0 - _RATES[i] * min(weight, 1.0)
        for k in range(proba.shape[1]):
            state.counts[i, k] = max(kept * state.counts[i, k], 1e-30)  # Subnormals are slow.
        state.counts[i, int(label)] += weight


@dataclass(frozen=True)
class Frequencies(Expert):
    """The share of each class among the last few rows, the last hundred and the last 2,000."""

    kind = "frequencies"
    steps = predict, learn

    base_rate: bool = False  # Whether to add its share among all rows, as the pool's floor.

    @property
    def names(self) -> tuple[str, ...]:
        return _NAMES if self.base_rate else _NAMES[:-1]

    @property
    def fallbacks(self) -> tuple[str, ...]:
        return (BASE_RATE,) * self.base_rate

    def declare_state(self, shape: Shape) -> State:
        return State(blank(len(self.names), shape.n_outputs, fill=1.0))

    def linear_weights(self, state: State, shape: Shape, stream: Record, shares: Floats) -> Floats:
        scores = shares @ np.log(state.counts / state.counts.sum(axis=1, keepdims=True) + 1e-4)
        weights = np.zeros((shape.n_heads, shape.width))
        weights[:, 0] = scores[1] - scores[0] if shape.n_heads == 1 else scores - scores.mean()
        return weights
