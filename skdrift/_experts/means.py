"""The target's recent level: what can be said of a number without looking at the row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skdrift._experts.base import Expert, Row, Shape
from skdrift._jit.arrays import Floats, Record, blank
from skdrift._jit.compiling import short_loops, step

_MEMORIES = (2.0, 20.0, 200.0, 2000.0)


class Averages(NamedTuple):
    """Running means of two things, each with several memories."""

    means: Floats  # (memories, 2)
    n_rows: Floats


def declare_averages(n_memories: int) -> Averages:
    return Averages(blank(n_memories, 2), blank(n_memories))


@step
def average(
    state: Averages, i: int, memory: float, one: float, other: float, weight: float
) -> None:
    """Add a row to the `i`th pair of means, which remember about `memory` rows."""
    state.n_rows[i] = min(state.n_rows[i] + weight, memory)
    rate = min(weight / state.n_rows[i], 1.0)
    state.means[i, 0] += rate * (one - state.means[i, 0])
    state.means[i, 1] += rate * (other - state.means[i, 1])


@short_loops
def predict(state: Averages, scratch: tuple[()], row: Row, forecasts: Floats) -> None:
    for i in range(len(forecasts)):
        forecasts[i, 0] = state.means[i, 0] if state.n_rows[i] else row.stream.centre
        forecasts[i, 1] = state.means[i, 1]


@short_loops
def learn(
    state: Averages, scratch: tuple[()], row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    for i in range(len(forecasts)):
        average(state, i, _MEMORIES[i], label, row.stream.error, weight)


@dataclass(frozen=True)
class Means(Expert):
    """The mean target, and the mean size of error, of the last few rows up to the last 2,000."""

    kind = "means"
    steps = predict, learn
    names = tuple(f"mean of {memory:.0f} rows" for memory in _MEMORIES)
    fallbacks = need_prompt_labels = names[:1]

    def declare_state(self, shape: Shape) -> Averages:
        return declare_averages(len(_MEMORIES))

    def linear_weights(
        self, state: Averages, shape: Shape, stream: Record, shares: Floats
    ) -> Floats:
        means = np.where(state.n_rows > 0, state.means[:, 0], stream.centre)
        return np.eye(1, shape.width) * (shares @ means)
