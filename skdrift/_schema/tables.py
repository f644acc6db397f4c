"""Arrays, sparse matrices and frames, as one kind of table.

scikit-learn's own checks cost a hundred times more than learning a narrow row, so they are called
only to word an error in the familiar way.
"""

import datetime as dt
import math
import sys
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from skdrift._schema import cells
from skdrift._schema.arrays import to_array
from skdrift._schema.cells import BadCell, Infinite, Kind
from skdrift._schema.names import column_names
from skdrift._schema.rows import Matrix

_NUMERIC_KINDS = "fiub"
_MANY_ROWS = 1000  # From here on, finding a column's distinct values saves time.


class Repeats(list[Any]):
    """A listed column that knows its distinct values, and the place among them of each row's."""

    def __init__(self, distinct: list[Any], codes: np.ndarray) -> None:
        super().__init__(np.fromiter(distinct, object, len(distinct))[codes].tolist())
        self.distinct, self.codes = distinct, codes


def as_array(values: list[Any], function: Callable[[list[Any]], np.ndarray]) -> np.ndarray:
    """Apply a function that gives a row for each value, to just the distinct ones if known."""
    return function(values.distinct)[values.codes] if type(values) is Repeats else function(values)


class Table(NamedTuple):
    """The user's rows. Columns of plain numbers are in a matrix, and each other one is a list."""

    matrix: Matrix  # With no infinity; it may share memory with the user's array.
    numeric: Sequence[int]  # The position of each column of the matrix.
    lists: dict[int, list[Any]]
    has_gaps: bool  # Whether the matrix may hold NaN.
    names: Sequence[Hashable] | None = None
    categorical: Collection[int] = ()  # The positions of the columns whose dtype is a category.

    @property
    def n_columns(self) -> int:
        return len(self.numeric) + len(self.lists)

    def name(self, position: int) -> Hashable:
        return position if self.names is None else self.names[position]

    def dense(self) -> np.ndarray:
        """Return the matrix as an array."""
        return self.matrix.toarray() if sparse.issparse(self.matrix) else self.matrix

    def kind(self, position: int, declared: bool = False) -> Kind | None:
        """Return what a column holds, by its first real value, or None if it has only gaps."""
        if position in self.lists:
            kind_of, rows = self._kind_of(position, declared), range(len(self.lists[position]))
            return next(filter(None, (self.at(row, position, kind_of, None) for row in rows)), None)
        n_gaps = 0
        if self.has_gaps:
            column = self.matrix[:, [self.numeric.index(position)]]
            n_gaps = np.isnan(column.data if sparse.issparse(column) else column).sum()
        return cells.NUMBERS if n_gaps < self.matrix.shape[0] else None

    def kinds(self, position: int, declared: bool = False) -> list[Kind | None]:
        """Return the kind that each value of a listed column suggests, or None for a gap."""
        return self.convert(position, self._kind_of(position, declared), None)

    def _kind_of(self, position: int, declared: bool) -> Callable[[Any], Kind | None]:
        kind_of = cells.kind_of_level if position in self.categorical else cells.kind_of
        return partial(kind_of, declared=declared)

    def convert(
        self, position: int, function: Callable[[Any], Any], kind: Kind | None, fixed: Any = ()
    ) -> list[Any]:
        """Apply a function of `cells` to a listed column, and name the row of what it refuses.

        It is called once for each distinct value, but for those in the dict `fixed`, which are
        known to stay as they are.
        """
        values = self.lists[position]
        try:
            if type(values) is Repeats:
                return Repeats(_converted(values.distinct, function, fixed), values.codes)
            return _converted(values, function, fixed)
        except TypeError:  # A bad cell, or one that cannot be hashed.
            return [self.at(row, position, function, kind) for row in range(len(values))]

    def at(self, row: int, position: int, function: Callable[[Any], Any], kind: Kind | None) -> Any:
        """Apply a function of `cells` to one listed value."""
        value = self.lists[position][row]
        try:
            return function(value)
        except BadCell as error:
            where = f"row {row}, column {self.name(position)!r}"
            found = f"text, {cells.quoted(value)}," if isinstance(value, str) else f"{value!r}"
            start = "X contains infinity" if isinstance(error, Infinite) else f"X has {found}"
            # For a value such as a dict, scikit-learn's checks expect a TypeError as well.
            raised = BadCell if type(error) is BadCell else ValueError
            raise raised(f"{start} in {where}. {cells.explain(error, value, kind)}") from None


def _converted(values: list[Any], function: Callable[[Any], Any], fixed: Any) -> list[Any]:
    distinct = set(values).difference(fixed)
    if keys := _finer_keys(values, distinct):
        results = {key: function(key[0]) for key in set(keys)}
        return list(map(results.get, keys))
    results = {value: function(value) for value in distinct}
    return list(map(results.get, values, values)) if results else values


def _finer_keys(values: list[Any], distinct: set[Any]) -> list[tuple[Any, ...]] | None:
    """Return a key for each value, led by the value, if equal values may mean different things.

    1 equals True, a moment equals itself in another zone, and 02:30 equals the 02:30 that follows
    it when the clocks go back.
    """
    if len(values) == 1 or all(type(v) is str or cells.is_missing(v) for v in distinct):
        return None
    if any(isinstance(v, dt.datetime | dt.time) and v.tzinfo for v in distinct):
        return [(v, type(v), id(getattr(v, "tzinfo", 0)), getattr(v, "fold", 0)) for v in values]
    if len(set(map(type, values)) - {type(None)}) > 1:
        return list(zip(values, map(type, values), strict=True))
    return None


def read_table(X: Any, listed: Collection[int] = (), dates_as_numbers: bool = False) -> Table:
    """Read anything with rows and columns. The positions `listed` become lists even if numeric.

    With `dates_as_numbers`, a polars or pyarrow frame is read as the array that it converts to,
    where a date among numbers is its count of ticks.
    """
    if type(X) is np.ndarray:
        return _from_array(X, listed)
    if isinstance(X, Table):
        return X
    if sparse.issparse(X):
        return _from_matrix(_to_csr(X), listed)
    if nw.dependencies.is_pandas_dataframe(X):
        return _from_pandas(X, listed)
    names = column_names(X)
    if dates_as_numbers and hasattr(X, "schema"):
        return _from_array(to_array(X), listed)
    if hasattr(type(X), "column_names") and hasattr(X, "__arrow_c_array__"):  # A RecordBatch.
        X = nw.from_arrow(X, backend="pyarrow")
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _from_frame(frame, listed)
    return _from_array(_to_array(X, exact=bool(listed)), listed)._replace(names=names)


def check_rows(X: Any, dates_as_numbers: bool = False) -> Matrix:
    """Return X as a 2-D numeric array or a canonical CSR matrix, in which NaN means missing.

    A column of dates or durations is given in seconds.
    """
    table = read_table(X, dates_as_numbers=dates_as_numbers)
    if not table.lists:
        return table.matrix
    rows = np.empty((table.matrix.shape[0], table.n_columns))
    rows[:, table.numeric] = table.dense()
    for position in table.lists:
        kind = table._replace(categorical=()).kind(position)  # A category of dates is dates.
        kind = kind if kind and kind.name in cells.IN_SECONDS else cells.NUMBERS
        rows[:, position] = table.convert(position, partial(cells.magnitude, kind=kind), kind)
    return rows


def checked_table(
    matrix: Matrix,
    numeric: Sequence[int],
    lists: dict[int, list[Any]],
    names: Sequence[Hashable] | None = None,
    categorical: Collection[int] = (),
) -> Table:
    """Return a table, unless its matrix holds an infinity."""
    values = matrix if type(matrix) is np.ndarray else matrix.data
    numeric = numeric if lists else range(len(numeric))
    # A finite sum of squares clears the usual case in one fast pass, with no copy.
    if values.dtype.kind != "f" or (
        values.itemsize == 8 and values.flags.c_contiguous and np.vdot(values, values) < math.inf
    ):
        return Table(matrix, numeric, lists, False, names, categorical)
    infinite = np.abs(values) > sys.float_info.max if values.itemsize > 8 else np.isinf(values)
    table = Table(matrix, numeric, lists, bool(np.isnan(values).any()), names, categorical)
    if infinite.any():
        if values is matrix:
            row, column = np.argwhere(infinite)[0].tolist()
        else:
            entry = infinite.argmax()
            row, column = np.searchsorted(matrix.indptr, entry, "right") - 1, matrix.indices[entry]
        raise ValueError(
            f"X contains infinity in row {row}, column {table.name(int(numeric[column]))!r}. "
            f"Use NaN or None for a value that is missing."
        )
    return table


def _from_matrix(matrix: Matrix, listed: Collection[int]) -> Table:
    if not listed:
        return checked_table(matrix, range(matrix.shape[1]), {})
    is_listed = np.isin(np.arange(matrix.shape[1]), list(listed))
    part, numeric = matrix[:, is_listed], np.flatnonzero(~is_listed)
    columns = (part.toarray() if sparse.issparse(part) else part).T.tolist()
    lists = dict(zip(np.flatnonzero(is_listed).tolist(), columns, strict=True))
    return checked_table(matrix[:, numeric], numeric.tolist(), lists)


def _from_array(rows: np.ndarray, listed: Collection[int]) -> Table:
    if rows.ndim != 2 or not rows.shape[1] or rows.dtype.kind == "c":
        check_array(rows, dtype=None, ensure_all_finite=False, ensure_min_samples=0)  # Raises.
    if rows.dtype.kind in _NUMERIC_KINDS:
        return _from_matrix(rows, listed)
    # tolist() would turn nanosecond dates into integers.
    columns = map(list, rows.T) if rows.dtype.kind in "mM" else rows.T.tolist()
    return Table(np.empty((len(rows), 0)), [], dict(enumerate(columns)), False)


def _from_pandas(X: Any, listed: Collection[int]) -> Table:
    """Read a pandas frame by blocks, which keeps sparse columns so and is quick for a wide one."""
    dtypes, names = X.dtypes.tolist(), X.columns.tolist()
    if not names:
        return _from_array(np.empty(X.shape), listed)
    numeric = [j for j, dtype in enumerate(dtypes) if dtype.kind in _NUMERIC_KINDS]
    numeric = [j for j in numeric if j not in listed] if listed else numeric
    numbers = X if len(numeric) == len(names) else X.take(numeric, axis=1)
    if any(getattr(dtypes[j], "fill_value", None) == 0 for j in numeric):
        matrix = _sparse_columns(numbers)
    else:
        matrix = numbers.to_numpy(dtype=np.float64, na_value=np.nan)
    others = sorted(set(range(len(names))).difference(numeric))
    is_long = matrix.shape[0] >= _MANY_ROWS
    lists = {j: _long_list(X.iloc[:, j]) if is_long else X.iloc[:, j].tolist() for j in others}
    categorical = [j for j in others if str(dtypes[j]).startswith(("category", "dictionary"))]
    return checked_table(matrix, numeric, lists, names, categorical)


def _long_list(column: Any) -> list[Any]:
    """Columns of Python objects are not factorized: pandas takes 1 for True, and cuts at a NUL."""
    dtype = column.dtype
    is_arrow_text = dtype.type is str and getattr(dtype, "storage", None) == "pyarrow"
    if not (is_arrow_text or dtype.kind in "mM" or dtype.name == "category"):
        return column.tolist()
    codes, distinct = column.array.factorize(use_na_sentinel=False)
    return Repeats(distinct.tolist(), codes)


def _sparse_columns(frame: Any) -> Matrix:
    rows, values = [], []
    for _, column in frame.items():
        if getattr(column.dtype, "fill_value", None) == 0:
            rows.append(column.array.sp_index.indices)
            values.append(column.array.sp_values)
        else:
            dense = column.to_numpy(dtype=np.float64, na_value=np.nan)
            rows.append(np.flatnonzero(dense))
            values.append(dense[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    entries = np.concatenate(values, dtype=np.float64), np.concatenate(rows), starts
    return sparse.csc_array(entries, shape=frame.shape).tocsr()


def _from_frame(frame: nw.DataFrame[Any], listed: Collection[int]) -> Table:
    if not frame.columns:
        return _from_array(np.empty(frame.shape), listed)
    numeric, arrays, lists, categorical = [], [], {}, []
    for j, column in enumerate(frame.iter_columns()):
        dtype = column.dtype
        if (dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean) and j not in listed:
            numeric.append(j)
            arrays.append((column.cast(nw.Float64) if dtype == nw.Int128 else column).to_numpy())
        else:
            lists[j] = column.to_list()
            if dtype in (nw.Categorical, nw.Enum):
                categorical.append(j)
    matrix = np.empty((len(frame), len(numeric)))
    for j, array in enumerate(arrays):
        matrix[:, j] = array
    return checked_table(matrix, numeric, lists, frame.columns, categorical)


def _to_array(X: Any, *, exact: bool) -> np.ndarray:
    """If `exact`, integers beside floats or gaps stay so, since a float would round an id."""
    try:
        rows = to_array(X)
    except ValueError:
        widths = [np.size(row) for row in X]
        for row, width in enumerate(widths):
            if width != widths[0]:
                message = f"X has {width} values in row {row}, but {widths[0]} in row 0."
                raise ValueError(message) from None
        raise
    return to_array(X, exact=True) if exact and rows.dtype.kind == "f" else rows


def _to_csr(X: Any) -> Matrix:
    if X.ndim != 2 or not X.shape[1] or X.dtype.kind not in _NUMERIC_KINDS:
        check_array(X, accept_sparse=True, ensure_all_finite=False, ensure_min_samples=0)
        raise ValueError(f"X must be a 2-D matrix of real numbers; got {X!r}.")
    rows = X if X.format == "csr" else X.tocsr()
    indices = rows.indices.view(f"u{rows.indices.itemsize}")  # A negative one becomes huge.
    if len(indices) and indices[indices.argmax()] >= rows.shape[1]:
        raise ValueError(f"X has a column index outside its {rows.shape[1]} columns.")
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def take_rows(X: Any, rows: slice | np.ndarray) -> Any:
    """Return some rows of X, by position, in the same kind of container."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if isinstance(rows, slice):
        return X[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows.tolist()]
    return X.take(rows) if hasattr(type(X), "column_names") else X[rows]
