"""A series' naive forecasts, such as its last value. They are among the columns already."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skdrift._experts.base import Expert, Row, Shape
from skdrift._jit.arrays import Floats, Integers, blank
from skdrift._jit.compiling import short_loops


class State(NamedTuple):
    columns: Integers  # Each forecast's column of the table, or −1.


@short_loops
def predict(state: State, scratch: tuple[()], row: Row, forecasts: Floats) -> None:
    for f in range(len(forecasts)):
        is_there = 0 <= state.columns[f] < len(row.table)
        forecasts[f, 0] = row.table[state.columns[f]] if is_there else row.stream.centre
        forecasts[f, 1] = row.stream.usual_error


@short_loops
def learn(
    state: State, scratch: tuple[()], row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    """Do nothing: it is the histories that learn."""


@dataclass(frozen=True)
class Naive(Expert):
    """They need no training, so they help most while a model is young or has few series."""

    kind = "naive"
    steps = predict, learn
    names = (
        "series' last",
        "series' mean of 8",
        "series' mean of 32",
        "series' mean by short season",
        "series' adjusted by short season",
        "series' adjusted by long season",
    )

    def declare_state(self, shape: Shape) -> State:
        return State(blank(len(self.names), dtype=np.int64, fill=-1))
