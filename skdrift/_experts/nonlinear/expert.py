"""The forests, the boosting and the neighbours as one expert, since they share their rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.base import Change, Expert, Row, Shape
from skdrift._experts.means import average, declare_averages
from skdrift._experts.nonlinear import bins, boosting, forest, neighbours, network, trees, window
from skdrift._experts.nonlinear.state import State, with_capacity, with_columns
from skdrift._jit.arrays import Floats, Record, blank, blank_record, resize
from skdrift._jit.compiling import step, subroutine

# Where each part's forecasts start.
BOOSTING = len(forest.NAMES)
NEIGHBOURS = BOOSTING + len(boosting.NAMES)
_NETWORK = NEIGHBOURS + len(neighbours.CLASS_NAMES)  # For classes.
_CORRECTED = NEIGHBOURS + len(neighbours.NAMES)  # For a number.

_MEMORIES = (2.0, 20.0, 200.0)  # Of the mean residuals that correct the trees of a number.


class Scratch(NamedTuple):
    values: window.Singles  # The row in hand.
    sample: window.Singles
    fresh: Floats  # The trees' forecasts of a row that is being learnt.
    forest: forest.Scratch
    boosting: boosting.Scratch
    neighbours: neighbours.Scratch
    network: Any = ()  # For classes.


@step
def _find_leaves(state: State, scratch: Scratch, row: Row) -> None:
    values = scratch.values
    window.read(state.window, row.table, values)
    trees.descend(state.forest.nodes, None, values, scratch.forest.walk)
    trees.descend(state.boosting.nodes, state.boosting.level_sets, values, scratch.boosting.walk)


@step
def _measure(state: State, scratch: Scratch) -> int:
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
            values[i] = window.converted(old, origin, unit, values[i])
    for i in range(len(edges)):
        edges[i] = window.converted(old, origin, unit, edges[i])
    for nodes in (state.forest.nodes.reshape(-1), state.boosting.nodes.reshape(-1)):
        for i in range(len(nodes)):
            if nodes[i].column == column:
                nodes[i].threshold = window.converted(old, origin, unit, nodes[i].threshold)
    old.origin, old.scale, old.votes, old.n_moves = origin, 1.0 / unit, 0, old.n_moves + 1
    state.bins.columns[column].due = 0


@step
def _keep_row(state: State, scratch: Scratch, row: Row, label: float, weight: float) -> int:
    """Find a row's leaves, add it to the window, and return its index there."""
    for j in range(len(row.table)):
        if not state.window.is_level[j]:
            unit = window.better_unit(state.window.units[j], row.table[j])
            if unit:
                _change_units(state, j, row.table[j], unit)
    _find_leaves(state, scratch, row)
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
    numeric = False

    def declare_state(self, shape: Shape) -> State:
        n_columns, capacity = len(shape.is_level), window.capacity_for(shape)
        return State(
            window.declare(shape, self.seed, numeric=self.numeric),
            bins.declare(n_columns, capacity),
            forest.declare(shape.n_outputs, numeric=self.numeric),
            boosting.declare(n_columns, shape.n_outputs, capacity, numeric=self.numeric),
            declare_averages(len(_MEMORIES) if self.numeric else 0),
        )

    def declare_scratch(self, shape: Shape) -> Scratch:
        n_columns, capacity = len(shape.is_level), window.capacity_for(shape)
        n_drawn = forest.N_DRAWN if self.numeric else n_columns
        effort = blank_record(boosting.EFFORT, n_sampled=self.n_sampled, pace=self.pace)
        return Scratch(
            values=blank(n_columns, dtype=np.float32),
            sample=blank(bins.N_SAMPLED, dtype=np.float32),
            fresh=blank(NEIGHBOURS, shape.n_outputs),
            forest=forest.declare_scratch(shape.n_outputs, n_drawn),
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


@step
def predict(state: State, scratch: Scratch, row: Row, proba: Floats) -> None:
    _find_leaves(state, scratch, row)
    forest.average_shares(state.forest, scratch.forest.walk.leaves, proba[:BOOSTING])
    boosting.softmax(state.boosting, scratch.boosting.walk.leaves, proba[BOOSTING:NEIGHBOURS])
    size = _measure(state, scratch)
    neighbours.poll_classes(state.window, scratch.neighbours, size, proba[NEIGHBOURS:])
    neighbours.compare_classes(state.window, scratch.neighbours, size, proba[_NETWORK - 1])
    if len(scratch.network.units):
        parts = state.window, state.bins, scratch.values
        network.predict(state.network, scratch.network, *parts, proba[_NETWORK])


@step
def learn(
    state: State, scratch: Scratch, row: Row, proba: Floats, label: float, weight: float
) -> None:
    index, code = _keep_row(state, scratch, row, label, weight), int(label)
    leaves, boosted = scratch.boosting.walk.leaves, scratch.fresh[BOOSTING:]
    boosting.softmax(state.boosting, leaves, boosted)
    boosting.add_class(state.boosting, leaves, boosted, index, code, weight)
    if row.is_skimmed:
        return
    forest.update_shares(state.forest, scratch.forest.walk.leaves, code, weight)
    if len(scratch.network.units):
        network.learn(state.network, scratch.network, state.window, state.bins)

    # At most one tree is grown at a row, so that no row is slow.
    n_rows = state.window.status[0].n_rows
    if n_rows >= state.boosting.schedule[0].due:
        boosting.regrow_for_classes(state.boosting, scratch.boosting, state.window, state.bins)
    elif n_rows >= state.forest.schedule[0].due:
        forest.regrow_for_classes(state.forest, scratch.forest, state.window, state.bins, row.late)


@dataclass(frozen=True)
class Nonlinear(Trees):
    """Forests, boosted trees, neighbours and a network, which give each class a probability."""

    kind = "nonlinear"
    steps = predict, learn

    n_units: int = 0  # Of the network, if there is one.

    @property
    def names(self) -> tuple[str, ...]:
        others = *forest.NAMES, *boosting.NAMES, *neighbours.CLASS_NAMES
        return (*others, network.NAME) if self.n_units else others

    @property
    def trusted(self) -> tuple[str, ...]:
        names = *["calm", "boosting"] * 2, boosting.NAMES[1], *forest.NAMES[:2], forest.NAMES[3]
        return (*names, network.NAME, network.NAME) if self.n_units else names

    def declare_state(self, shape: Shape) -> State:
        state = super().declare_state(shape)
        own = network.declare(shape.is_level, shape.n_outputs, self.n_units, state.window.status)
        return state._replace(network=own)

    def declare_scratch(self, shape: Shape) -> Scratch:
        own = network.declare_scratch(shape.is_level, shape.n_outputs, self.n_units)
        return super().declare_scratch(shape)._replace(network=own)


@step
def _ask_trees(state: State, scratch: Scratch, centre: float, forecasts: Floats) -> None:
    forest.average_means(state.forest, scratch.forest.walk.leaves, centre, forecasts)
    boosting.predict_number(
        state.boosting, scratch.boosting.walk.leaves, centre, forecasts[BOOSTING:]
    )


@step
def predict_number(state: State, scratch: Scratch, row: Row, forecasts: Floats) -> None:
    _find_leaves(state, scratch, row)
    for forecast in range(len(forecasts)):
        forecasts[forecast, 0], forecasts[forecast, 1] = row.stream.centre, 0.0
    _ask_trees(state, scratch, row.stream.centre, forecasts)
    forecasts[BOOSTING, 1] = forecasts[BOOSTING + 1, 1] = forecasts[0, 1]
    size = _measure(state, scratch)
    if size:
        neighbours.poll_numbers(state.window, scratch.neighbours, size, forecasts[NEIGHBOURS:])
    for i in range(2 * len(_MEMORIES)):
        own = forecasts[BOOSTING * (i % 2)]
        forecasts[_CORRECTED + i, 0] = own[0] + state.residuals.means[i // 2, i % 2]
        forecasts[_CORRECTED + i, 1] = own[1]


@step
def learn_number(
    state: State, scratch: Scratch, row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    index, fresh = _keep_row(state, scratch, row, label, weight), scratch.fresh
    state.window.errors[0, index] = row.stream.error
    _ask_trees(state, scratch, row.stream.centre, fresh)
    of_forest, of_boosting = label - fresh[0, 0], label - fresh[BOOSTING, 0]
    for i in range(len(_MEMORIES)):
        average(state.residuals, i, _MEMORIES[i], of_forest, of_boosting, weight)
    boosting.add_number(state.boosting, scratch.boosting.walk.leaves, index, label, weight)
    if row.is_skimmed:
        return
    forest.update_means(state.forest, scratch.forest.walk.leaves, label, weight)

    n_rows = state.window.status[0].n_rows
    if n_rows >= state.boosting.schedule[0].due:
        boosting.regrow_for_numbers(state.boosting, scratch.boosting, state.window, state.bins)
    elif n_rows >= state.forest.schedule[0].due:
        forest.list_columns(state.boosting.gains, scratch.forest.columns)
        forest.regrow_for_numbers(state.forest, scratch.forest, state.window, state.bins, row.late)


@dataclass(frozen=True)
class NumberTrees(Trees):
    """Forests, boosted trees and nearest neighbours, and the first two plus their recent bias."""

    kind = "number trees"
    numeric = True
    steps = predict_number, learn_number
    names = (
        *forest.NAMES,
        *boosting.NAMES,
        *neighbours.NAMES,
        *(
            f"{name} + residual of {n:.0f} rows"
            for n in _MEMORIES
            for name in ("forest", "boosting")
        ),
    )
    fallbacks = need_prompt_labels = (*neighbours.NAMES[:3], *names[_CORRECTED:][:2])
