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
from skdrift._schema.native import Column, to_frame, to_series
from skdrift._schema.tables import Table, column_names, read_table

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
        values = [
            np.concatenate([old if before.kind or now.is_numeric else _no_objects(len(old)), new])
            for before, now, old, new in zip(
                older.columns, self.columns, older.values, self.values, strict=True
            )
        ]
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
        matrix = table.matrix.toarray() if sparse.issparse(table.matrix) else table.matrix
        numbers = dict(zip(table.numeric, np.asarray(matrix, dtype=float).T, strict=True))
        frame = _as_narwhals(X)
        columns, values = [], []
        for position, column in enumerate(self.columns):
            if settle and column.kind is None:
                column = _settled(table, position, numbers.get(position), frame)
            if column.order is not None:
                column = _with_order(column, frame, position)
            columns.append(column)
            if column.kind is None:
                values.append(np.full(len(matrix), np.nan))
            elif position in numbers:
                values.append(numbers[position])
            else:
                values.append(_read_list(table, position, column))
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
        values = list(self.values)
        for j, column in enumerate(self.columns):
            if column.passes_for_numbers:
                values[j] = np.full(len(values[j]), np.nan if column.is_numeric else None)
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
        series = {}
        for j, (column, values) in enumerate(zip(self.columns, self.values, strict=True)):
            own = _extended(levels[j], values) if j in levels else None
            series[self.names[j]] = to_series(library, column, values, own)
        return to_frame(library, series)

    def to_state(self) -> dict[str, Any]:
        """Return plain values and arrays, for a pickle."""
        return vars(self) | {"columns": [column._asdict() for column in self.columns]}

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


def _series(frame: nw.DataFrame[Any], position: int) -> nw.Series[Any]:
    return frame.get_column(frame.columns[position])


def _settled(
    table: Table, position: int, numbers: np.ndarray | None, frame: nw.DataFrame[Any] | None
) -> Column:
    """Describe a column by its first real value, if it has one."""
    is_category = position in table.categorical
    if numbers is not None:
        kind = None if np.isnan(numbers).all() else cells.NUMBERS
    else:
        kind_of = partial(cells.kind_of, declared=is_category)
        kinds = (table.at(row, position, kind_of, None) for row in range(table.matrix.shape[0]))
        kind = next(filter(None, kinds), None)
    if kind is None or frame is None:
        return Column(kind and kind.name)

    series = _series(frame, position)
    dtype = series.dtype
    order = () if is_category and nw.is_ordered_categorical(series) else None
    is_number = dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean
    if is_category or (kind == cells.NUMBERS and not is_number):
        return Column(kind.name, is_category, order=order)
    arguments = [
        getattr(dtype, name) for name in ("time_unit", "time_zone") if hasattr(dtype, name)
    ]
    pandas_dtype = _pandas_name(series.to_native()) if frame.implementation.is_pandas() else None
    return Column(kind.name, False, (type(dtype).__name__, *arguments), pandas_dtype)


def _pandas_name(series: Any) -> str | None:
    """Return the name of a dtype, unless pandas cannot read it back, as with some time zones."""
    try:
        type(series)(dtype=str(series.dtype))
    except (TypeError, NotImplementedError):
        return None
    return str(series.dtype)


def _with_order(column: Column, frame: nw.DataFrame[Any] | None, position: int) -> Column:
    """Take a batch's order of levels if it has all those known, or else add its new ones."""
    if frame is None or not nw.is_ordered_categorical(series := _series(frame, position)):
        return column
    known, given = column.order or (), series.cat.get_categories().to_list()
    order = given if set(given).issuperset(known) else dict.fromkeys([*known, *given])
    return column._replace(order=tuple(order))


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


def _no_objects(n_rows: int) -> np.ndarray:
    return np.full(n_rows, None, dtype=object)


def _extended(levels: Sequence[Any], values: np.ndarray) -> list[Any]:
    """Return the levels, and then the other values in sorted order."""
    others = set(values.tolist()).difference(levels, [None])
    try:
        return [*levels, *sorted(others)]
    except TypeError:
        return [*levels, *sorted(others, key=repr)]
