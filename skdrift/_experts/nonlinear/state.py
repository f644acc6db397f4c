"""What the experts of the window keep, and how that follows a change of columns."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.means import Averages
from skdrift._experts.nonlinear import bins, boosting, forest, network, window
from skdrift._jit.arrays import Integers, Records, allocate, take


class State(NamedTuple):
    window: window.Window
    bins: bins.Bins
    forest: forest.Forest
    boosting: boosting.Boosting
    residuals: Averages  # For a number: the forest's and the boosting's.
    network: Any = ()  # For classes.


def with_columns(state: State, sources: Integers, is_level: Sequence[bool]) -> State:
    """Return the state with other columns. A split on one that is gone becomes a leaf."""
    old, is_new = state.window, sources < 0
    places = np.full(len(old.values) + 1, -1)
    places[sources[~is_new]] = np.flatnonzero(~is_new)

    def moved(nodes: Records) -> Records:
        nodes, columns = nodes.copy(), places[nodes["column"]]
        nodes["column"], nodes["left"] = columns.clip(0), nodes["left"] * (columns >= 0)
        return nodes

    units, values = take(old.units, sources), take(old.values, sources, axis=0)
    cut = bins.Bins(*(take(part, sources, axis=0) for part in state.bins))
    units["scale"][is_new], cut.edges[is_new] = 1.0, np.inf
    return State(
        old._replace(is_level=np.array(is_level, bool), units=units, values=values),
        cut,
        state.forest._replace(nodes=moved(state.forest.nodes)),
        state.boosting._replace(
            nodes=moved(state.boosting.nodes), gains=take(state.boosting.gains, sources)
        ),
        state.residuals,
        state.network and network.with_columns(state.network, sources, old.is_level, is_level),
    )


def with_capacity(state: State, capacity: int) -> State:
    """Reorder the rings for another capacity. If that is larger, the caller then pads them."""
    n_rows, old = state.window.status[0].n_rows, len(state.window.targets)
    if capacity < old:
        return _each_ring(state, lambda ring: window.keep_latest(ring, n_rows, capacity))
    if capacity == old or n_rows <= old:
        return state
    # The rows that are kept must fill the first indices, so they are numbered afresh.
    state = allocate(_each_ring(state, lambda ring: np.roll(ring, -n_rows, axis=-1)))
    state.window.status["n_rows"] = old
    for dated in state.forest.schedule, state.boosting.schedule, state.bins.columns:
        dated["due"] -= n_rows - old
    return state


def _each_ring(state: State, function: Callable[[np.ndarray], np.ndarray]) -> State:
    def changed(part: Any, *rings: str) -> Any:
        return part._replace(**{name: function(getattr(part, name)) for name in rings})

    return state._replace(
        window=changed(state.window, "values", "targets", "weights", "errors"),
        bins=changed(state.bins, "binned"),
        boosting=changed(state.boosting, "leaves", "totals"),
    )
