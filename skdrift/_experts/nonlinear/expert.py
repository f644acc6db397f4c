"""The forests, the boosting and the neighbours as one expert, since they share their rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.base import Change, Expert, Row, Shape
from skdrift._experts.nonlinear import bins, boosting, forest, neighbours, trees, units, window
from skdrift._experts.nonlinear.state import State, with_capacity, with_columns
from skdrift._jit.arrays import Floats, Record, blank, blank_record, resize
from skdrift._jit.compiling import step, subroutine

# Where each part's forecasts start.
BOOSTING = len(forest.NAMES)
NEIGHBOURS = BOOSTING + len(boosting.NAMES)


class Scratch(NamedTuple):
    values: window.Singles  # The row in hand.
    sample: window.Singles
    fresh: Floats  # The trees' forecasts of a row that is being learnt.
    forest: forest.Scratch
    boosting: boosting.Scratch
    neighbours: neighbours.Scratch
    network: Any = ()  # For classes.


@step
def find_leaves(state: State, scratch: Scratch, row: Row) -> None:
    values = scratch.values
    window.read(state.window, row.table, values)
    trees.descend(state.forest.nodes, None, values, scratch.forest.walk)
    trees.descend(state.boosting.nodes, state.boosting.level_sets, values, scratch.boosting.walk)


@step
def measure(state: State, scratch: Scratch) -> int:
    """Find the distances from the row in hand to the latest ones; return how many those are."""
    gains, columns = state.boosting.gains, state.bins.columns
    return neighbours.measure(state.window, columns, gains, scratch.values, scratch.neighbours)


@subroutine
def _change_units(state: State, column: int, origin: float, unit: float) -> None:
    """Give a column other units, wherever its values are held."""
    old, values = state.window.units[column], state.window.values[column]
    edges = state.bins.edges[column]
    for age in range(window.n_kept(state.window)):
        i = window.index_of(state.window, age)
        if values[i] or age < old.n_rows - 1:  # Rows from before the column stay at the origin.
            values[i] = units.converted(old, origin, unit, values[i])
    for i in range(len(edges)):
        edges[i] = units.converted(old, origin, unit, edges[i])
    for nodes in (state.forest.nodes.reshape(-1), state.boosting.nodes.reshape(-1)):
        for i in range(len(nodes)):
            if nodes[i].column == column:
                nodes[i].threshold = units.converted(old, origin, unit, nodes[i].threshold)
    old.origin, old.scale, old.votes, old.n_moves = origin, 1.0 / unit, 0, old.n_moves + 1
    state.bins.columns[column].due = 0


@step
def keep_row(state: State, scratch: Scratch, row: Row, label: float, weight: float) -> int:
    """Find a row's leaves, add it to the window, and return its index there."""
    for j in range(len(row.table)):
        if not state.window.is_level[j]:
            unit = units.better_unit(state.window.units[j], row.table[j])
            if unit:
                _change_units(state, j, row.table[j], unit)
    find_leaves(state, scratch, row)
    index = window.append(state.window, scratch.values, label, weight)
    bins.add_row(state.bins, state.window, scratch.values, index)
    bins.refresh(state.bins, state.window, scratch.sample)
    return index


@dataclass(frozen=True)
class Trees(Expert):
    """Forests, boosted trees and nearest neighbours of the latest rows, for either target."""

    seed: int = 0
    n_sampled: int = 8192  # These two are as in the boosting's `EFFORT`.
    pace: int = 128

    kind = "trees"
    reads = "table"

    def declare_scratch(self, shape: Shape) -> Scratch:
        n_columns, capacity = len(shape.is_level), window.capacity_for(shape)
        effort = blank_record(boosting.EFFORT, n_sampled=self.n_sampled, pace=self.pace)
        return Scratch(
            values=blank(n_columns, dtype=np.float32),
            sample=blank(bins.N_SAMPLED, dtype=np.float32),
            fresh=blank(NEIGHBOURS, shape.n_outputs),
            forest=forest.declare_scratch(shape.n_outputs, n_columns),
            boosting=boosting.declare_scratch(n_columns, capacity, effort),
            neighbours=neighbours.declare_scratch(n_columns, shape.n_outputs),
        )

    def grow(self, state: State, change: Change) -> State:
        """A new column is taken to have been zero, or of no level, in the rows that are kept."""
        if change.columns is not None:
            state = with_columns(state, change.columns, change.new.is_level)
        state = with_capacity(state, window.capacity_for(change.new))
        state = state._replace(forest=forest.pruned(state.forest, change.new.n_outputs))
        return resize(state, self.declare_state(change.new))

    def expect_column(self, state: State, features: Sequence[int]) -> None:
        state.window.values[features] = window.GAP

    def importances(self, state: State, shape: Shape, stream: Record, shares: Floats) -> Floats:
        return state.boosting.gains
