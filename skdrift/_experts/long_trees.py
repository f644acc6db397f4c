"""Boosted trees that were fitted on the whole history, as an expert.

They are fitted elsewhere, now and then. In between, each row moves the scores of its leaves. If
they do badly after an abrupt change, a quick filter, the stand-in, answers in their place.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skdrift._experts.base import Change, Expert, Row, Shape
from skdrift._experts.nonlinear import trees, window
from skdrift._experts.nonlinear.window import UNITS, Indices, Singles
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Integers, Record, Records, blank, blank_record, record_type
from skdrift._jit.compiling import step
from skdrift._numerics import clip
from skdrift._schema.keys import indices_of

NAMES = ("long trees", "long trees, first half", "long trees, updated", "long trees, updated fast")
WHOLE, HALF, SLOW, FAST = range(4)

_RATES = 0.05, 0.35  # The share of its error by which a row moves its own updated scores.
# A leaf's pace multiplies its updates, and is higher if it had few rows.
_MAX_PACE = 1.5  # A cap on the mean pace of a row's leaves.
_MAX_ERROR = 10.0  # In the unit of the scores.
_KEPT = 0.99  # The share of the recent losses that is kept at each row.
_BEHIND = 1.2  # The trees are left behind if their loss is this many times the stand-in's.

NODE = record_type(
    threshold=np.float32,  # These three, and `gap_right`, are as in the online trees.
    column=np.uint16,
    left=np.uint16,
    set_start=np.uint32,  # A split on levels has a bit in `level_sets` for each that goes left.
    n_levels=np.uint16,  # How many bits, or 0 in a split on a number.
    gap_right=np.bool_,
)
STATUS = record_type(
    fitted_at=np.int64,  # How many rows had been learnt.
    origin=float,  # A number is this plus `unit` times the score.
    unit=float,
    whole_loss=float,  # These two are sums since the fit,
    half_loss=float,
    recent_loss=float,  # and these two fade.
    stand_in_loss=float,
    is_behind=np.bool_,
)


class State(NamedTuple):
    status: Records
    columns: Integers  # Each input's column of the table, or −1 if that has gone.
    is_level: NDArray[np.bool_]  # These two are as the window's were, at the fit.
    units: Records
    heads: Integers  # Each class's score, or −1 if the trees do not know the class.
    nodes: Records  # (trees, nodes). With k scores to fit, tree t adds to score t % k.
    level_sets: Indices
    scores: Singles  # (trees, nodes, 4): as fitted, the slow and the fast update, and a pace.


class Scratch(NamedTuple):
    stand_in: Integers
    forecasts: Floats  # The learner's.
    table: Floats
    values: Singles
    walk: trees.Walk
    totals: Floats  # (forecasts, heads): the scores, and then the probabilities or the number.


@step
def _goes_right(node: Record, value: Any, level_sets: Indices, tree: int, index: int) -> bool:
    if not node.n_levels:
        return trees.is_right(value, node.threshold, node.gap_right)
    level = int(max(value, 0.0))
    return (
        level >= node.n_levels or not level_sets[node.set_start + (level >> 3)] >> (level & 7) & 1
    )


_descend = trees.descender(_goes_right)


@step
def _n_fitted(n_heads: int) -> int:
    """Return how many heads have trees. Of two classes, the first has none, and a score of 0."""
    return 1 if n_heads == 2 else n_heads


@step
def _add_scores(state: State, leaves: Indices, totals: Floats) -> None:
    n_heads, n_fitted = totals.shape[1], _n_fitted(totals.shape[1])
    for head in range(n_heads):
        whole, half, slow, fast = 0.0, 0.0, 0.0, 0.0
        first = head - (n_heads - n_fitted)
        for tree in range(first, len(leaves) if first >= 0 else first, n_fitted):
            leaf = state.scores[tree, leaves[tree]]
            whole, slow, fast = whole + leaf[0], slow + leaf[1], fast + leaf[2]
            half = whole if 2 * (tree - first) < len(leaves) else half
        totals[WHOLE, head], totals[HALF, head] = whole, half
        totals[SLOW, head], totals[FAST, head] = whole + slow, whole + fast


@step
def _share_out(heads: Integers, totals: Floats, stand_in: Floats, proba: Floats) -> None:
    """Turn scores into probabilities. A class that the trees do not know gets the stand-in's."""
    for head in range(len(totals)):
        totals[head] = math.exp(clip(totals[head], 100.0))
    vectors.normalise(totals)
    known = 0.0
    for k in range(len(proba)):
        known += stand_in[k] * (heads[k] >= 0)
    for k in range(len(proba)):
        proba[k] = known * totals[heads[k]] if heads[k] >= 0 else stand_in[k]


@step
def predict(state: State, scratch: Scratch, row: Row, forecasts: Floats) -> None:
    status, stand_in = state.status[0], scratch.forecasts[scratch.stand_in[0]]
    for j in range(len(state.columns)):
        scratch.table[j] = row.table[state.columns[j]] if state.columns[j] >= 0 else math.nan
    window.read(state, scratch.table, scratch.values)
    _descend(state.nodes, state.level_sets, scratch.values, scratch.walk)
    _add_scores(state, scratch.walk.leaves, scratch.totals)
    for f in range(len(forecasts)):
        if row.stream.numeric:
            forecasts[f, 0] = status.origin + status.unit * scratch.totals[f, 0]
            forecasts[f, 1] = stand_in[1]
        else:
            _share_out(state.heads, scratch.totals[f], stand_in, forecasts[f])
        if status.is_behind:
            vectors.copy(stand_in, forecasts[f])


@step
def learn(
    state: State, scratch: Scratch, row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    status, totals, leaves = state.status[0], scratch.totals, scratch.walk.leaves
    stream, stand_in, n_heads = row.stream, scratch.forecasts[scratch.stand_in[0]], totals.shape[1]
    head = 0 if stream.numeric else state.heads[int(label)]
    if head < 0 or row.is_skimmed:
        return
    wanted = (label - status.origin) / status.unit if stream.numeric else 1.0
    given = (stand_in[0] - status.origin) / status.unit if stream.numeric else stand_in[int(label)]
    if stream.numeric:
        status.whole_loss += weight * (wanted - totals[WHOLE, 0]) ** 2
        status.half_loss += weight * (wanted - totals[HALF, 0]) ** 2
    else:
        status.whole_loss -= weight * math.log(totals[WHOLE, head] + 1e-9)
        status.half_loss -= weight * math.log(totals[HALF, head] + 1e-9)
    status.recent_loss = _KEPT * status.recent_loss + weight * (wanted - totals[SLOW, head]) ** 2
    status.stand_in_loss = _KEPT * status.stand_in_loss + weight * (wanted - given) ** 2
    is_worse = status.recent_loss > _BEHIND * status.stand_in_loss
    status.is_behind = is_worse and stream.last_change > status.fitted_at

    n_fitted, paces = _n_fitted(n_heads), 0.0
    for tree in range(len(leaves)):
        paces += state.scores[tree, leaves[tree], 3]
    share = min(weight, 2.0) * n_fitted / max(len(leaves), paces / _MAX_PACE)
    share *= stream.evidence if stream.numeric else 1.0
    for first in range(n_fitted):
        own = first + n_heads - n_fitted
        target = wanted * (own == head)
        slow = _RATES[0] * share * clip(target - totals[SLOW, own], _MAX_ERROR)
        fast = _RATES[1] * share * clip(target - totals[FAST, own], _MAX_ERROR)
        for tree in range(first, len(leaves), n_fitted):
            leaf = state.scores[tree, leaves[tree]]
            leaf[1], leaf[2] = leaf[1] + leaf[3] * slow, leaf[2] + leaf[3] * fast


@dataclass(frozen=True)
class LongTrees(Expert):
    """It joins a learner when the trees are first fitted. Its options are their sizes."""

    kind = "long trees"
    steps = predict, learn
    names = NAMES
    reads = "table"
    learns_from_forecast = True

    n_trees: int
    n_nodes: int
    n_inputs: int
    n_heads: int
    n_set_bytes: int
    stand_in: int  # The index of that forecast.

    def declare_state(self, shape: Shape) -> State:
        size = self.n_trees, self.n_nodes
        return State(
            status=blank_record(STATUS),
            columns=blank(self.n_inputs, dtype=np.int64),
            is_level=blank(self.n_inputs, dtype=bool),
            units=blank_record(UNITS, self.n_inputs),
            heads=blank(shape.n_outputs, dtype=np.int64, fill=-1),
            nodes=blank(*size, dtype=NODE),
            level_sets=blank(self.n_set_bytes, dtype=np.uint8),
            scores=blank(*size, 4, dtype=np.float32),
        )

    def declare_scratch(self, shape: Shape) -> Scratch:
        return Scratch(
            stand_in=np.array([self.stand_in]),
            forecasts=blank(0, 0),
            table=blank(self.n_inputs),
            values=blank(self.n_inputs, dtype=np.float32),
            walk=trees.declare_walk(self.n_trees),
            totals=blank(len(NAMES), self.n_heads),
        )

    def grow(self, state: State, change: Change) -> State:
        if change.columns is not None:
            places = {old: new for new, old in enumerate(change.columns.tolist()) if old >= 0}
            state = state._replace(columns=indices_of(state.columns.tolist(), places))
        return super().grow(state, change)
