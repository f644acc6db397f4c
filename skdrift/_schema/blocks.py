"""A table, read against the columns that have been learnt."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema import cells, words
from skdrift._schema.cells import Kind
from skdrift._schema.columns import Cells, Columns
from skdrift._schema.keys import Key, indices_of, moment_parts
from skdrift._schema.rows import MAX_NARROW, Matrix, Rows
from skdrift._schema.tables import Table, as_array


class Block(NamedTuple):
    """Checked rows."""

    matrix: Matrix  # Their numbers.
    keys: Sequence[Key]  # Those of the matrix's columns.
    has_gaps: bool  # Whether the matrix may hold NaN.
    levels: dict[Key, np.ndarray]  # Those of a column known to be free text are its terms.
    new: list[Key]  # Columns that had not been learnt when the rows were read.
    # For columns that were unsettled, unless they hold numbers: the kind, and which rows show it.
    kinds: dict[Key, tuple[Kind, np.ndarray]]
    n_revised: int = 0  # The length of `Columns.revised` when the rows were read.
    places: Any = None  # In a model of series, each row's key, hashed, and its time.

    @property
    def n_rows(self) -> int:
        return self.matrix.shape[0]

    def take(self, rows: slice | Integers) -> "Block":
        if isinstance(rows, slice) and rows.indices(self.n_rows) == (0, self.n_rows, 1):
            return self
        return self._replace(
            matrix=self.matrix[rows],
            levels={key: levels[rows] for key, levels in self.levels.items()},
            kinds={key: (kind, real[rows]) for key, (kind, real) in self.kinds.items()},
            places=None if self.places is None else self.places[rows],
        )

    def first_row(self) -> Cells:
        if isinstance(self.matrix, np.ndarray):
            keys, values = self.keys, self.matrix[0]
        else:
            entries = slice(self.matrix.indptr[1])
            keys = [self.keys[j] for j in self.matrix.indices[entries].tolist()]
            values = self.matrix.data[entries]
        return Cells(
            dict(zip(keys, values.astype(float).tolist(), strict=True)),
            {key: levels[0] for key, levels in self.levels.items()},
            self.new,
            {key: kind for key, (kind, real) in self.kinds.items() if real[0]},
        )


def read_block(
    columns: Columns, table: Table, keys: Sequence[Key] | None, weights: Floats | None
) -> tuple[Block, dict[int, Floats]]:
    """Check a table whose columns have these `keys`, or else are known by position.

    Return it with the seconds since 1970 of each column of dates, by position.
    Without `weights` the rows are only to be predicted, so that they settle nothing.
    """
    new = [] if keys is None else [key for key in keys if not columns.knows(key)]
    number_keys = table.numeric if keys is None else [keys[j] for j in table.numeric]
    block = Block(table.matrix, number_keys, table.has_gaps, {}, new, {}, len(columns.revised))
    if not table.lists:
        return block, {}

    numbers: dict[Key, Any] = {}
    levels, kinds, dates = block.levels, block.kinds, {}
    for position in table.lists:
        key = position if keys is None else keys[position]
        kind = columns.kind(key)
        if kind is None:
            kind, real = _first_kind(table, position, key in columns.declared, weights)
            if kind != cells.NUMBERS:
                numbers[key] = np.full(len(real), math.nan)
            if kind not in (None, cells.NUMBERS):
                kinds[key] = kind, real
        if kind is None:
            continue
        known = columns.categories[key].codes if key in columns.categories else ()
        values = table.convert(position, functools.partial(cells.read, kind=kind), kind, known)
        if kind.name in cells.CATEGORIES:
            kept = words.hash_unless_spelt(values) if key in columns.texts else values
            levels[key] = as_array(kept, lambda each: np.fromiter(each, object, len(each)))
        if kind.spells:
            values = table.convert(position, functools.partial(cells.read_spelt, kind=kind), kind)
        if kind.numeric:
            numbers |= _as_numbers(key, kind, values)
        if kind.numeric in (cells.DATE, cells.ZONED_DATE):
            dates[position] = as_array(values, lambda each: np.array([m[-1] for m in each], float))
    return with_numbers(block, numbers), dates


def reread(columns: Columns, block: Block) -> Block:
    """Return rows with the numbers that their text spells, where that has changed since reading."""
    if block.n_revised == len(columns.revised):
        return block
    revised, numbers = columns.revised[block.n_revised :], dict[Key, Any]()
    for key in dict.fromkeys(revised):
        if key in block.levels and (kind := columns.kinds[key]).spells:
            texts = [level if type(level) is str else None for level in block.levels[key]]
            spelt = {text: cells.read_spelt(text, kind) for text in set(texts)}
            numbers |= _as_numbers(key, kind, list(map(spelt.get, texts)))
    kept = [j for j, key in enumerate(block.keys) if key not in numbers]
    block = block._replace(matrix=block.matrix[:, kept], keys=[block.keys[j] for j in kept])
    return with_numbers(block, numbers)._replace(n_revised=len(columns.revised))


def _as_numbers(key: Key, kind: Kind, values: list[Any]) -> dict[Key, Any]:
    if kind.numeric not in cells.MOMENTS:
        return {key: values}
    parts = as_array(values, lambda each: np.reshape(each, (-1, len(cells.NO_MOMENT)))).T[:-1]
    return dict(zip(moment_parts(key), parts, strict=True))


def with_numbers(block: Block, numbers: dict[Key, Any]) -> Block:
    """Return rows with more columns of numbers."""
    matrix, has_gaps = block.matrix, block.has_gaps
    if numbers:
        more = np.array(list(numbers.values()), float).T
        has_gaps |= bool(np.isnan(more).any())
        if isinstance(matrix, np.ndarray):
            matrix = np.hstack([matrix, more])
        else:
            matrix = sparse.hstack([matrix, sparse.csr_array(more)], format="csr")
    return block._replace(matrix=matrix, keys=[*block.keys, *numbers], has_gaps=has_gaps)


def _first_kind(
    table: Table, position: int, declared: bool, weights: Floats | None
) -> tuple[Kind | None, np.ndarray]:
    """Return the kind of a column's first real value to be learnt, and which values are real."""
    kinds = table.kinds(position, declared)
    real = as_array(kinds, lambda each: np.array([kind is not None for kind in each], bool))
    if weights is None:  # A number needs no settling, and is predicted as it would be in an array.
        are_numbers = {kind and kind.numeric for kind in set(kinds)} == {cells.NUMBER}
        return (cells.NUMBERS if are_numbers else None), real
    learnt = np.flatnonzero(real & (weights > 0))
    return (kinds[learnt[0]] if len(learnt) else None), real


def mixes_kinds(columns: Columns, table: Table, keys: Sequence[Key]) -> bool:
    """Return whether some column has values of two kinds, counting those that have been learnt."""
    for position, values in table.lists.items():
        key = keys[position]
        settled = columns.kind(key)
        is_text = settled is not None and settled.name == cells.TEXT
        if is_text and all(cells.is_missing(value) for value in values if type(value) is not str):
            continue
        declared = key in columns.declared or bool(settled and settled.declared)
        kinds = {settled, *table.kinds(position, declared)}
        names = {kind.name for kind in kinds if kind}
        if len(names) > 1 or cells.ONE_HOT in names:
            return True
    return False


def is_plain(columns: Columns, block: Block) -> bool:
    """Return whether rows are just the numbers that the learner takes, and can change nothing."""
    return columns.are_plain and not block.has_gaps and _is_in_place(columns, block)


def _is_in_place(columns: Columns, block: Block) -> bool:
    """Return whether each column of the matrix is already at its index among the numbers."""
    return isinstance(block.keys, range) and block.keys == columns.numbers


def count_steady_rows(columns: Columns, block: Block, learnt: np.ndarray) -> int:
    """Return how many rows come before the first to be `learnt` that may change the inputs."""
    stop = block.n_rows

    def first(found: np.ndarray) -> int:
        found = found[:stop] & learnt[:stop]
        return int(found.argmax()) if found.any() else stop

    if not (columns.started and all(map(columns.knows, block.new))):
        return first(learnt)
    for key, (_, real) in block.kinds.items():
        stop = stop if key in columns.kinds else first(real)
    if columns.unsettled:
        positions = [j for j, key in enumerate(block.keys) if key in columns.unsettled]
        stop = first(_gaps_in_rows(block.matrix[:stop, positions]) < len(positions))
    if block.has_gaps and columns.notes_gaps:
        matrix = block.matrix[:stop]
        if isinstance(matrix, np.ndarray):
            gapped = np.flatnonzero(np.isnan(matrix).any(axis=0))
        else:
            gapped = np.unique(matrix.indices[np.isnan(matrix.data)])
        positions = [j for j in gapped.tolist() if columns.lacks_gap_input(block.keys[j])]
        stop = first(_gaps_in_rows(matrix[:, positions]) > 0) if positions else stop
    for key, known in columns.categories.items():
        if known.is_small:
            levels = block.levels[key][:stop].tolist() if key in block.levels else [None] * stop
            if new := {level for level in set(levels) if known.find(level) < 0}:
                stop = first(np.fromiter(map(new.__contains__, levels), bool, stop))
    return stop


def _gaps_in_rows(matrix: Matrix) -> Integers:
    if isinstance(matrix, np.ndarray):
        return np.isnan(matrix).sum(axis=1)
    return np.diff(np.append(0, np.isnan(matrix.data).cumsum())[matrix.indptr])


def arrange(
    columns: Columns, block: Block, learnt: np.ndarray | None, arranged: Rows | None = None
) -> Rows:
    """Return the numbers and the levels' codes of rows that change no inputs, for the learner.

    The levels of rows that are to be `learnt` are given codes if they have none. That is all
    there is to do for rows that have been `arranged` already.
    """
    if arranged is not None:
        _find_codes(columns, block, arranged.levels, learnt)
        return arranged
    matrix, n_numbers = block.matrix, columns.layout.n_numbers
    if not _is_in_place(columns, block):
        matrix = _placed(matrix, indices_of(block.keys, columns.numbers), n_numbers)
    if not columns.categories:
        return Rows.of(matrix)
    codes, texts = np.empty((block.n_rows, len(columns.categories)), np.int64), {}
    for category, (key, known) in enumerate(columns.categories.items()):
        levels = block.levels[key].tolist() if key in block.levels else [None] * block.n_rows
        if known.is_text:
            levels = words.hash_unless_spelt(levels)
            if key in block.levels:  # It may have been read before it proved to be text.
                block.levels[key][:] = levels
            levels = texts[key] = words.hash_cells(levels)
        codes[:, category] = list(map(known.codes.get, levels, itertools.repeat(-1)))
    _find_codes(columns, block, codes, learnt)
    terms = words.join_terms([texts[key] for key in columns.texts]) if texts else ()
    return Rows.of(matrix, codes, *terms)


def _find_codes(columns: Columns, block: Block, codes: Integers, learnt: np.ndarray | None) -> None:
    """Fill in the codes of levels that are new, or that are kept under another name."""
    for category, (key, known) in enumerate(columns.categories.items()):
        rows = np.flatnonzero(codes[:, category] < 0)
        if len(rows):
            levels = block.levels[key][rows].tolist() if key in block.levels else [None] * len(rows)
            adds = [False] * len(rows) if learnt is None else learnt[rows].tolist()
            pairs = zip(levels, adds, strict=True)
            codes[rows, category] = [(known.add if a else known.find)(each) for each, a in pairs]


def join(blocks: Sequence[Block]) -> Block:
    """Return blocks as one. Only the last may bring new columns."""
    last, n_earlier = blocks[-1], sum(block.n_rows for block in blocks[:-1])
    keys, matrices = last.keys, [block.matrix for block in blocks]
    if any(block.keys != keys for block in blocks):
        keys = list(dict.fromkeys(key for block in blocks for key in block.keys))
        indices = {key: index for index, key in enumerate(keys)}
        matrices = [_placed(b.matrix, indices_of(b.keys, indices), len(keys)) for b in blocks]
    if any(map(sparse.issparse, matrices)):
        matrix = sparse.vstack([sparse.csr_array(each, dtype=float) for each in matrices], "csr")
    else:
        matrix = np.vstack(matrices)
    levels = {
        key: np.hstack([block.levels.get(key, np.full(block.n_rows, None)) for block in blocks])
        for key in dict.fromkeys(key for block in blocks for key in block.levels)
    }
    kinds = {key: (kind, np.pad(real, (n_earlier, 0))) for key, (kind, real) in last.kinds.items()}
    has_gaps = any(block.has_gaps for block in blocks)
    places = None if last.places is None else np.vstack([block.places for block in blocks])
    return Block(matrix, keys, has_gaps, levels, last.new, kinds, last.n_revised, places)


def _placed(matrix: Matrix, positions: Integers, n_numbers: int) -> Matrix:
    """Move each column of a matrix to its index among the numbers, or drop it if that is −1."""
    kept, n_rows = positions >= 0, matrix.shape[0]
    if isinstance(matrix, np.ndarray) and n_numbers <= 2 * len(positions) + MAX_NARROW:
        rows = np.zeros((n_rows, n_numbers))
        rows[:, positions[kept]] = matrix[:, kept]
        return rows
    if isinstance(matrix, np.ndarray):  # A few of very many numbers.
        order = np.argsort(positions)[np.count_nonzero(~kept) :]
        indices, starts = np.tile(positions[order], n_rows), np.arange(n_rows + 1) * len(order)
        return sparse.csr_array((matrix[:, order].ravel(), indices, starts), (n_rows, n_numbers))
    entries = sparse.coo_array(matrix.astype(float))
    wanted = kept[entries.col]
    where = entries.row[wanted], positions[entries.col[wanted]]
    return sparse.csr_array((entries.data[wanted], where), shape=(n_rows, n_numbers))
