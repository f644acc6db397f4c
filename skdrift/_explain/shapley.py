"""Shapley values, from walks between usual rows and the row in hand (Štrumbelj & Kononenko 2014).

A walk changes one column at a time, so its steps add up to the whole difference. Each order is also
walked backwards, which is exact for columns that interact in pairs.

To save time, all walks start from the same few usual rows. The bias from using so few is the same
for every row if effects add, so it is corrected once, by walks from many usual rows to those few.
"""

from typing import Any

import numpy as np

from skdrift._engine.design import MAX_BYTES
from skdrift._engine.loops import NO_FORECASTS
from skdrift._explain.background import Parts, as_rows, balanced, owners, read
from skdrift._explain.raw import RawRows
from skdrift._jit.arrays import Floats, Integers
from skdrift._model import Model
from skdrift._model.series.described import Scale
from skdrift._schema.blocks import Block

_N_FORECASTS, _N_ONCE = 224, 2240  # For each row and for a call, unless there are many columns.
_MIN_FEW, _MAX_FEW, _MAX_MANY = 4, 64, 256
_CHUNK_VALUES = 2**21


def contributions(
    model: Model, block: Block, X: Any, n_columns: int, scale: Scale | None = None
) -> tuple[Floats, Floats]:
    """Return ``values[row, column, output]`` and ``base[row, output]``, on the learner's scale."""
    n_outputs = 2 if model.settings.numeric else len(model.target.listed)
    if 8 * block.n_rows * n_columns * n_outputs > MAX_BYTES:
        raise ValueError(
            f"Explaining {block.n_rows:,} rows of {n_columns:,} columns would take more than "
            f"{MAX_BYTES // 2**30} GiB. Explain fewer rows at a time."
        )
    values, base = (np.zeros((block.n_rows, *n, n_outputs)) for n in ([n_columns], []))
    if not block.n_rows:
        return values, base
    n_few = int(np.clip(_n_pairs(_N_FORECASTS, n_columns), _MIN_FEW, _MAX_FEW))
    n_many = n_few * max(min(_n_pairs(_N_ONCE, n_columns), _MAX_MANY) // n_few, 2)
    many, chosen = balanced(model, n_columns, n_many, n_few)
    raw = RawRows(model, X, many, scale) if model.external else None

    ids, few = np.arange(n_many), many.take(chosen)
    walks = Walks(model, many, ids, raw)
    gains = walks.walk(ids, chosen[ids % n_few], ids % n_few)[0].mean(axis=0)
    values[:, walks.players] = gains
    base -= gains.sum(axis=0)

    # Sparse rows each have columns of their own to walk through.
    size = 1 if model.learner.design.sparse else _CHUNK_VALUES // (64 * n_few * n_columns) + 1
    for rows in np.split(np.arange(block.n_rows), range(size, block.n_rows, size)):
        table = read(model, block.take(rows), few)
        walks = Walks(model, table, np.append(chosen, n_many + rows), raw)
        n_pairs = n_few * max(_n_pairs(_N_FORECASTS, len(walks.players)) // n_few, 1)
        ends, pairs = np.indices((len(rows), n_pairs))
        steps, firsts = walks.walk(pairs % n_few, n_few + ends, pairs)
        values[rows[:, None], walks.players] += steps.mean(axis=1)
        base[rows] += firsts.mean(axis=1)
    return values, base


def _n_pairs(n_forecasts: int, n_players: int) -> int:
    return n_forecasts // (2 * max(n_players - 1, 1))


class Walks:
    """Walks between the rows of a table, which are those of these `ids` among the `raw` ones."""

    def __init__(self, model: Model, table: Parts, ids: Integers, raw: RawRows | None) -> None:
        self.model, self.table, self.ids, self.raw = model, table, ids, raw
        columns = model.columns
        owned = [*map(owners, (columns.numbers, columns.categories, columns.texts))]
        owned[0] = owned[0][table.indices]
        self.players = np.unique(np.concatenate(owned))
        self.places = [self.players.searchsorted(each) for each in owned]

    def walk(self, starts: Integers, ends: Integers, orders: Integers) -> tuple[Floats, Floats]:
        """Return each player's step and the first forecast, for these numbered pairs of orders."""
        shape, n_players = starts.shape, len(self.players)
        ranks = np.random.default_rng(0).random((orders.max() + 1, n_players)).argsort(axis=1)
        ranks = ranks[orders.ravel()]
        ranks = np.vstack([ranks, n_players - 1 - ranks])
        starts, ends = np.tile(starts.ravel(), 2), np.tile(ends.ravel(), 2)

        # Stops that are the same row get the same name, and are forecast once.
        moves = np.zeros((len(ranks), n_players + 1), bool)
        np.put_along_axis(moves, ranks + 1, self._differ(starts, ends), axis=1)
        n_moves = moves.cumsum(axis=1)
        names = len(self.ids) + n_moves + (n_players + 1) * np.arange(len(ranks))[:, None]
        if not (self.raw and self.raw.scale):  # Or else a start is on the scale of its end.
            names = np.where(n_moves == 0, starts[:, None], names)
        names = np.where(n_moves == n_moves[:, -1:], ends[:, None], names)
        _, stops, where = np.unique(names, return_index=True, return_inverse=True)

        forecasts, size = [], _CHUNK_VALUES // (len(self.table.indices) + n_players + 1) + 1
        for part in np.split(stops, range(size, len(stops), size)):
            walks, steps = np.divmod(part, n_players + 1)
            is_own = ranks[walks] < steps[:, None]
            forecasts.append(self._forecast(starts[walks], ends[walks], is_own))
        along = np.vstack(forecasts)[where.reshape(names.shape)]
        gains = np.take_along_axis(np.diff(along, axis=1), ranks[..., None], axis=1)
        gains, firsts = (each.reshape(2, *shape, *each.shape[1:]) for each in (gains, along[:, 0]))
        return gains.mean(axis=0), firsts[0]

    def _differ(self, starts: Integers, ends: Integers) -> np.ndarray:
        """Return ``differs[walk, player]``. The user's estimators may see what ours cannot."""
        differs = np.full((len(starts), len(self.players)), self.raw is not None)
        for cells, places in zip(self.table[1:], self.places, strict=True):
            first, last = cells[starts], cells[ends]
            walks, parts = np.nonzero((first != last) & ((first == first) | (last == last)))
            differs[walks, places[parts]] = True
        return differs

    def _forecast(self, starts: Integers, ends: Integers, is_own: np.ndarray) -> Floats:
        """Forecast rows that take a column from `ends` where `is_own`, and else from `starts`."""
        mixed = (
            np.where(is_own[:, places], cells[ends], cells[starts])
            for cells, places in zip(self.table[1:], self.places, strict=True)
        )
        given = NO_FORECASTS
        if self.raw:
            given = self.raw.ask(self.ids[starts], self.ids[ends], self.players, is_own)
        return self.model.serve(as_rows(self.model, Parts(self.table.indices, *mixed)), given)
