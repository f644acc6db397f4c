"""The trees, the neighbours and the network as an expert on classes."""

from dataclasses import dataclass

from skdrift._experts.base import Row, Shape
from skdrift._experts.means import declare_averages
from skdrift._experts.nonlinear import (
    bins,
    boosting,
    class_boosting,
    class_forest,
    class_neighbours,
    forest,
    network,
    window,
)
from skdrift._experts.nonlinear.expert import (
    BOOSTING,
    NEIGHBOURS,
    Scratch,
    Trees,
    find_leaves,
    keep_row,
    measure,
)
from skdrift._experts.nonlinear.state import State
from skdrift._jit.arrays import Floats
from skdrift._jit.compiling import step

_NETWORK = NEIGHBOURS + len(class_neighbours.NAMES)


@step
def predict(state: State, scratch: Scratch, row: Row, proba: Floats) -> None:
    find_leaves(state, scratch, row)
    class_forest.average(state.forest, scratch.forest.walk.leaves, proba[:BOOSTING])
    class_boosting.softmax(state.boosting, scratch.boosting.walk.leaves, proba[BOOSTING:NEIGHBOURS])
    size = measure(state, scratch)
    class_neighbours.poll(state.window, scratch.neighbours, size, proba[NEIGHBOURS:])
    class_neighbours.compare_classes(state.window, scratch.neighbours, size, proba[_NETWORK - 1])
    if len(scratch.network.units):
        parts = state.window, state.bins, scratch.values
        network.predict(state.network, scratch.network, *parts, proba[_NETWORK])


@step
def learn(
    state: State, scratch: Scratch, row: Row, proba: Floats, label: float, weight: float
) -> None:
    index, code = keep_row(state, scratch, row, label, weight), int(label)
    leaves, boosted = scratch.boosting.walk.leaves, scratch.fresh[BOOSTING:]
    class_boosting.softmax(state.boosting, leaves, boosted)
    class_boosting.add_row(state.boosting, leaves, boosted, index, code, weight)
    if row.is_skimmed:
        return
    class_forest.update_leaves(state.forest, scratch.forest.walk.leaves, code, weight)
    if len(scratch.network.units):
        network.learn(state.network, scratch.network, state.window, state.bins)

    # No row waits for more than one tree.
    n_rows = state.window.status[0].n_rows
    if n_rows >= state.boosting.schedule[0].due:
        class_boosting.regrow(state.boosting, scratch.boosting, state.window, state.bins)
    elif n_rows >= state.forest.schedule[0].due:
        class_forest.regrow(state.forest, scratch.forest, state.window, state.bins)
        forest.rest(state.forest, state.window, row.late)


@dataclass(frozen=True)
class Nonlinear(Trees):
    """Forests, boosted trees, neighbours and a network, which give each class a probability."""

    kind = "nonlinear"
    steps = predict, learn

    n_units: int = 0  # Of the network, if there is one.

    @property
    def names(self) -> tuple[str, ...]:
        others = *forest.NAMES, *boosting.NAMES, *class_neighbours.NAMES
        return (*others, network.NAME) if self.n_units else others

    @property
    def trusted(self) -> tuple[str, ...]:
        names = *["calm", "boosting"] * 2, boosting.NAMES[1], *forest.NAMES[:2], forest.NAMES[3]
        return (*names, network.NAME, network.NAME) if self.n_units else names

    def declare_state(self, shape: Shape) -> State:
        n_columns, capacity = len(shape.is_level), window.capacity_for(shape)
        rows = window.declare(shape, self.seed, numeric=False)
        return State(
            rows,
            bins.declare(n_columns, capacity),
            class_forest.declare(shape.n_outputs),
            class_boosting.declare(n_columns, shape.n_outputs, capacity),
            declare_averages(0),
            network.declare(shape.is_level, shape.n_outputs, self.n_units, rows.status),
        )

    def declare_scratch(self, shape: Shape) -> Scratch:
        own = network.declare_scratch(shape.is_level, shape.n_outputs, self.n_units)
        return super().declare_scratch(shape)._replace(network=own)
