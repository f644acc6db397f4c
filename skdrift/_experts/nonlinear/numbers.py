"""The trees and the neighbours as an expert on numbers."""

from dataclasses import dataclass

from skdrift._experts.base import Row, Shape
from skdrift._experts.means import average, declare_averages
from skdrift._experts.nonlinear import (
    bins,
    boosting,
    forest,
    neighbours,
    number_boosting,
    number_forest,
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

_MEMORIES = (2.0, 20.0, 200.0)
_CORRECTED = NEIGHBOURS + len(neighbours.NAMES)


@step
def _vote(own: window.Window, indices: window.Indices, decay: float, forecasts: Floats) -> None:
    first, total, mean, spread, rank_weight = own.targets[indices[0]], 1e-300, 0.0, 0.0, 1.0
    for i in range(len(indices)):
        vote = rank_weight * own.weights[indices[i]]
        mean += vote * (own.targets[indices[i]] - first)
        spread += vote * own.errors[0, indices[i]]
        total += vote
        rank_weight *= decay
    forecasts[0], forecasts[1] = first + mean / total, spread / total


_poll = neighbours.poller(_vote)


@step
def _ask_trees(state: State, scratch: Scratch, centre: float, forecasts: Floats) -> None:
    number_forest.average(state.forest, scratch.forest.walk.leaves, centre, forecasts)
    number_boosting.predict(
        state.boosting, scratch.boosting.walk.leaves, centre, forecasts[BOOSTING:]
    )


@step
def predict(state: State, scratch: Scratch, row: Row, forecasts: Floats) -> None:
    find_leaves(state, scratch, row)
    for forecast in range(len(forecasts)):
        forecasts[forecast, 0], forecasts[forecast, 1] = row.stream.centre, 0.0
    _ask_trees(state, scratch, row.stream.centre, forecasts)
    forecasts[BOOSTING, 1] = forecasts[BOOSTING + 1, 1] = forecasts[0, 1]
    size = measure(state, scratch)
    if size:
        _poll(state.window, scratch.neighbours, size, forecasts[NEIGHBOURS:])
    for i in range(2 * len(_MEMORIES)):
        own = forecasts[BOOSTING * (i % 2)]
        forecasts[_CORRECTED + i, 0] = own[0] + state.residuals.means[i // 2, i % 2]
        forecasts[_CORRECTED + i, 1] = own[1]


@step
def learn(
    state: State, scratch: Scratch, row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    index, fresh = keep_row(state, scratch, row, label, weight), scratch.fresh
    state.window.errors[0, index] = row.stream.error
    _ask_trees(state, scratch, row.stream.centre, fresh)
    for i in range(len(_MEMORIES)):
        average(
            state.residuals,
            i,
            _MEMORIES[i],
            label - fresh[0, 0],
            label - fresh[BOOSTING, 0],
            weight,
        )
    number_boosting.add_row(state.boosting, scratch.boosting.walk.leaves, index, label, weight)
    if row.is_skimmed:
        return
    number_forest.update_leaves(state.forest, scratch.forest.walk.leaves, label, weight)

    # No row waits for more than one tree.
    n_rows = state.window.status[0].n_rows
    if n_rows >= state.boosting.schedule[0].due:
        number_boosting.regrow(state.boosting, scratch.boosting, state.window, state.bins)
    elif n_rows >= state.forest.schedule[0].due:
        number_forest.list_columns(state.boosting.gains, scratch.forest.columns)
        number_forest.regrow(state.forest, scratch.forest, state.window, state.bins)
        forest.rest(state.forest, state.window, row.late)


@dataclass(frozen=True)
class NumberTrees(Trees):
    """Forests, boosted trees and nearest neighbours, and the first two plus their recent bias."""

    kind = "number trees"
    steps = predict, learn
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

    def declare_state(self, shape: Shape) -> State:
        n_columns, capacity = len(shape.is_level), window.capacity_for(shape)
        return State(
            window.declare(shape, self.seed, numeric=True),
            bins.declare(n_columns, capacity),
            number_forest.declare(),
            number_boosting.declare(n_columns, capacity),
            declare_averages(len(_MEMORIES)),
        )

    def declare_scratch(self, shape: Shape) -> Scratch:
        drawn = forest.declare_scratch(shape.n_outputs, number_forest.N_DRAWN)
        return super().declare_scratch(shape)._replace(forest=drawn)
