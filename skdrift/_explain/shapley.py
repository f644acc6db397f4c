"""Shapley values, from walks between usual rows and the row in hand (Štrumbelj & Kononenko 2014).

A walk changes one column at a time, so its steps add up to the whole difference. Each order is also
walked backwards, which is exact for columns that interact in pairs.
"""

import itertools
import math

import numpy as np
from scipy.stats import rankdata

from skdrift._engine.design import MAX_BYTES
from skdrift._explain.background import Background, Parts, as_rows, owners, usual_rows
from skdrift._jit.arrays import Floats, Integers
from skdrift._model import Model
from skdrift._schema import blocks, words
from skdrift._schema.blocks import Block

_N_VALUES, _MOST_FORECASTS = 24_000, 4000  # For one row, unless it has too many columns.
_ALL_ORDERS = 3  # Up to this many columns, every order is walked.
_MIN_USUAL, _MAX_USUAL, _SPARSE_USUAL = 4, 256, 8
_N_CANDIDATES, _MOST_FOR_EACH = 1024, 16
_CHUNK_VALUES = 2**21


def contributions(
    model: Model, block: Block, given: Floats, n_columns: int
) -> tuple[Floats, Floats]:
    """Return ``values[row, column, output]`` and ``base[row, output]``.

    The forecasts of the user's own estimators are `given`, and stay as they are along a walk.
    """
    n_steps = (n_columns + 1) * (math.factorial(n_columns) if n_columns <= _ALL_ORDERS else 2)
    n_usual = int(np.clip(_n_forecasts(n_columns) // n_steps, _MIN_USUAL, _MAX_USUAL))
    usual = _background(model, _SPARSE_USUAL if model.learner.design.sparse else n_usual)
    n_outputs = 2 if model.settings.numeric else len(model.target.listed)
    if 8 * block.n_rows * n_columns * n_outputs > MAX_BYTES:
        raise ValueError(
            f"Explaining {block.n_rows:,} rows of {n_columns:,} columns would take more than "
            f"{MAX_BYTES // 2**30} GiB. Explain fewer rows at a time."
        )
    values = np.zeros((block.n_rows, n_columns, n_outputs))
    base, columns = np.zeros((block.n_rows, n_outputs)), model.columns
    of_numbers = owners(columns.numbers)
    for i in range(block.n_rows):
        row, against = _read(model, block.take(slice(i, i + 1)), usual)
        owned = of_numbers[row.indices], owners(columns.categories), owners(columns.texts)
        players = np.unique(np.concatenate(owned))
        places = Parts(row.indices, *(players.searchsorted(each) for each in owned))
        values[i, players], base[i] = _walk(
            model, row, against, places, given[i : i + 1], len(players)
        )
    return values, base


def _n_forecasts(n_columns: int) -> int:
    return min(_N_VALUES // max(n_columns, 1), _MOST_FORECASTS)


def _background(model: Model, n_rows: int) -> Background:
    """Choose usual rows whose forecasts and columns are spread as those of many more are."""
    many = usual_rows(model.learner, n_rows * min(_N_CANDIDATES // n_rows, _MOST_FOR_EACH))
    if len(np.unique(many.levels, axis=0)) == 1 and not model.learner.design.layout.table:
        return many.take(np.zeros(1, np.int64))
    texts = [[None] * len(many.levels)] * len(model.columns.texts)
    rows = as_rows(model, Parts(*many, texts))
    forecasts = model.learner.forecasts(rows)[..., int(not model.settings.numeric)]
    order = np.argsort(np.nan_to_num(forecasts) @ model.learner.shares(), kind="stable")
    columns = np.nan_to_num(np.hstack([many.numbers, many.levels]), nan=-np.inf)
    ranks = rankdata(columns[:, (columns != columns[0]).any(axis=0)], axis=0) - (len(order) + 1) / 2
    lean, chosen = np.zeros(ranks.shape[1]), []
    for alike in np.split(order, n_rows):
        chosen.append(alike[(ranks[alike] @ lean).argmin()])
        lean += ranks[chosen[-1]]
    return many.take(np.array(chosen))


def _read(model: Model, block: Block, usual: Background) -> tuple[Parts, Background]:
    """Return one row and the usual ones, on the numbers that any of them has."""
    rows = blocks.arrange(model.columns, block, None)
    own, values = (rows.indices, rows.values) if len(rows.starts) else (None, rows.dense[0])
    own = np.arange(len(model.columns.numbers)) if own is None else own
    indices = np.union1d(own, usual.indices)
    numbers = np.zeros((1 + len(usual.numbers), len(indices)))
    numbers[0, indices.searchsorted(own)] = values[: len(own)]
    numbers[1:, indices.searchsorted(usual.indices)] = usual.numbers
    texts = [words.hash_cells(block.levels.get(key, [None]))[0] for key in model.columns.texts]
    return Parts(indices, numbers[0], rows.levels[0], texts), usual._replace(numbers=numbers[1:])


def _walk(
    model: Model, row: Parts, usual: Background, places: Parts, given: Floats, n_players: int
) -> tuple[Floats, Floats]:
    """Return each player's mean step, and the mean forecast at the start."""
    starts, ranks = _orders(len(usual.numbers), n_players)
    walks, steps = np.divmod(np.arange(len(ranks) * (n_players + 1)), n_players + 1)
    forecasts, size = [], _CHUNK_VALUES // (len(row.indices) + n_players + 1) + 1
    for part in (slice(first, first + size) for first in range(0, len(walks), size)):
        is_own, start = ranks[walks[part]] < steps[part, None], usual.take(starts[walks[part]])
        mixed = Parts(
            row.indices,
            np.where(is_own[:, places.numbers], row.numbers, start.numbers),
            np.where(is_own[:, places.levels], row.levels, start.levels),
            [
                [text if own else None for own in is_own[:, place]]
                for text, place in zip(row.texts, places.texts, strict=True)
            ],
        )
        forecasts.append(model.serve(as_rows(model, mixed), given.repeat(len(is_own), axis=0)))
    along = np.vstack(forecasts).reshape(len(ranks), n_players + 1, -1)
    gains = np.take_along_axis(np.diff(along, axis=1), ranks[..., None], axis=1)
    return gains.mean(axis=0), along[:, 0].mean(axis=0)


def _orders(n_usual: int, n_players: int) -> tuple[Integers, Integers]:
    """Return the usual row at which each walk starts, and each player's turn in it."""
    if n_players <= _ALL_ORDERS:
        every = np.array(list(itertools.permutations(range(n_players))), np.int64)
        return np.arange(n_usual).repeat(len(every)), np.tile(every, (n_usual, 1))
    n_pairs = n_usual * max(_n_forecasts(n_players) // (2 * (n_players + 1) * n_usual), 1)
    ranks = np.random.default_rng(0).random((n_pairs, n_players)).argsort(axis=1)
    return np.tile(np.arange(n_pairs) % n_usual, 2), np.vstack([ranks, n_players - 1 - ranks])
