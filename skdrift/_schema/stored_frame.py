"""Rows of data frames, kept in plain arrays and handed back with their names and dtypes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skdrift._schema import cells
from skdrift._schema.cells import Kind
from skdrift._schema.names import column_names
from skdrift._schema.native import Column, describe, portable, to_series, without_pandas
from skdrift._schema.tables import Table, read_table

_EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class StoredFrame:
    """An array for each column: of floats with NaN for a gap, or else of objects with None."""

    library: str  # That of the first batch.
    names: Sequence[Hashable]
    columns: list[Column]
    values: list[np.ndarray]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values[0]), len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, values=[values[rows] for values in self.values])

    def after(self, older: "StoredFrame") -> Self:
        """Return the rows of `older` and then these, which were read in its layout."""
        values = []
        for j, column in enumerate(self.columns):
            old = older.values[j] if older.columns[j].kind else _gaps(column, older.shape[0])
            values.append(np.concatenate([old, self.values[j]]))
        return replace(self, values=values)

    def read_table(self, X: Any) -> Table:
        """Read a table for `convert`. Large numbers are listed, since a float would round an id."""
        listed = [j for j, column in enumerate(self.columns) if not column.is_numeric]
        table = read_table(X, listed)
        if sparse.issparse(table.matrix):
            return table
        is_large = (np.abs(table.matrix) >= _EXACT_INTEGERS).any(axis=0)
        large = [table.numeric[j] for j in np.flatnonzero(is_large).tolist()]
        return read_table(X, [*listed, *large]) if large else table

    def convert(self, X: Any, table: Table, *, settle: bool = True) -> Self:
        """Return X, read as `table`, in this layout, or refuse a cell by its row and column.

        A column that has had only gaps takes the kind of its first real values if `settle`, and
        is otherwise left empty.
        """
        numbers = dict(zip(table.numeric, np.asarray(table.dense(), dtype=float).T, strict=True))
        frame = _as_narwhals(X)
        columns, values = [], []
        for j, column in enumerate(self.columns):
            if settle and column.kind is None and (kind := table.kind(j)):
                column = Column(kind.name)
                if frame is not None:
                    column = describe(frame[:, j], kind.name, j in table.categorical)
            if column.order is not None and frame is not None:
                column = _with_order(column, frame[:, j])
            columns.append(column)
            if column.kind is None:
                values.append(_gaps(column, table.matrix.shape[0]))
            else:
                values.append(numbers[j] if j in numbers else _read_list(table, j, column))
        return replace(self, columns=columns, values=values)

    def numbers(self) -> np.ndarray:
        """Return the columns that pass for numbers, and NaN in place of each other one."""
        numbers = np.full(self.shape, np.nan)
        for position, column in enumerate(self.columns):
            if column.passes_for_numbers:
                numbers[:, position] = self.values[position]
        return numbers

    def filled(self, fill: np.ndarray) -> Self:
        """Put a value in the gaps of each column that passes for numbers. NaN leaves them."""
        values, gaps = list(self.values), np.isnan(self.numbers())
        for j, column in enumerate(self.columns):
            if column.passes_for_numbers and fill[j] == fill[j]:
                values[j] = np.where(gaps[:, j], fill[j], values[j])
        return replace(self, values=values)

    def without_numbers(self) -> Self:
        """Turn all that passes for a number into a gap."""
        values = [
            _gaps(column, len(own)) if column.passes_for_numbers else own
            for column, own in zip(self.columns, self.values, strict=True)
        ]
        return replace(self, values=values)

    def levels(self, *, of_text: bool) -> dict[int, list[Any]]:
        """Return, by position, the levels of each category, and of each text column if asked."""
        return {
            position: _extended(column.order or [], self.values[position])
            for position, column in enumerate(self.columns)
            if column.is_category or (of_text and column.kind == cells.TEXT)
        }

    def to_native(self, library: str, levels: Mapping[int, list[Any]]) -> Any:
        """Return a new frame of a library, with categories where `levels` says.

        A value outside them becomes a further level, so that the others keep their codes.
        """
        module = nw.Implementation.from_string(library).to_native_namespace()
        series = {}
        for j, (column, values) in enumerate(zip(self.columns, self.values, strict=True)):
            own = _extended(levels[j], values) if j in levels else None
            series[self.names[j]] = to_series(module, column, values, own)
        return module.table(series) if library == "pyarrow" else module.DataFrame(series)

    def to_state(self) -> dict[str, Any]:
        """Return plain values and arrays, for a pickle."""
        columns = [column._asdict() for column in self.columns]
        return vars(self) | {"columns": columns, "values": list(map(portable, self.values))}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        columns = [Column(**fields) for fields in state["columns"]]
        return cls(state["library"], state["names"], columns, list(map(np.array, state["values"])))


def first_frame(X: Any) -> StoredFrame | None:
    """Read the first rows of a stream, or return None unless they say more than a matrix does."""
    frame = _as_narwhals(X)
    if frame is None:
        return None
    table, names = read_table(X), list(frame.columns)
    is_named = all(isinstance(name, str) for name in names)
    if not table.lists and (sparse.issparse(table.matrix) or not is_named):
        return None
    library = frame.implementation.value
    library = library if library in ("polars", "pyarrow") else "pandas"
    blank = StoredFrame(library, names, [Column()] * len(names), [])
    return blank.convert(X, blank.read_table(X))


def _as_narwhals(X: Any) -> nw.DataFrame[Any] | None:
    names = column_names(X)
    if not names or len(set(names)) < len(names):
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _with_order(column: Column, series: nw.Series[Any]) -> Column:
    """Take a batch's order of levels if it has all those known, or else add its new ones."""
    if not nw.is_ordered_categorical(series):
        return column
    known, given = column.order or (), series.cat.get_categories().to_list()
    order = given if set(given).issuperset(known) else dict.fromkeys([*known, *given])
    return column._replace(order=tuple(map(without_pandas, order)))


def _read_list(table: Table, position: int, column: Column) -> np.ndarray:
    kind = Kind(str(column.kind), declared=column.is_category)
    values = table.convert(position, partial(_kept_value, kind=kind), kind)
    if column.is_numeric and not any(type(value) is int for value in values):
        return np.array(values, dtype=float)
    return np.fromiter(values, dtype=object, count=len(values))


def _kept_value(value: Any, kind: Kind) -> Any:
    """Return a value as the user gave it, unless it is a gap or a float does as well."""
    if kind.name == cells.NUMBER:
        number = cells.read(value, kind)
        is_rounded = isinstance(value, int | np.integer) and abs(number) >= _EXACT_INTEGERS
        return int(value) if is_rounded else number
    if kind.name == cells.TEXT and isinstance(value, str):
        return value
    own = cells.kind_of(value, kind.declared)
    if own is not None and own.name != kind.name:
        raise cells.Misfit
    if own is None or (kind.name == cells.ID and not isinstance(value, bool)):
        return own and cells.read(value, kind)  # So that 3.0 is the level 3.
    return value


def _gaps(column: Column, n_rows: int) -> np.ndarray:
    return np.full(n_rows, np.nan if column.is_numeric else None)


def _extended(levels: Sequence[Any], values: np.ndarray) -> list[Any]:
    """Return the levels, and then the other values in sorted order."""
    others = set(values.tolist()).difference(levels, [None])
    try:
        return [*levels, *sorted(others)]
    except TypeError:
        return [*levels, *sorted(others, key=repr)]
