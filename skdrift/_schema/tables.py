"""Arrays, sparse matrices, frames and lists of dicts, as one kind of table.

scikit-learn's own checks cost a hundred times more than learning a narrow row, so they are called
only to word an error or a warning in the familiar way.
"""

import math
import sys
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from skdrift._engine.runner import MAX_NARROW, Rows
from skdrift._schema import cells
from skdrift._schema.cells import BadCell, Infinite, Kind

_NUMERIC_KINDS = "fiub"


class Table(NamedTuple):
    """The user's rows. Columns of plain numbers are in a matrix, and each other one is a list."""

    matrix: Rows  # With no infinity; it may share memory with the user's array.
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

    def kind(self, position: int, declared: bool = False) -> Kind | None:
        """Return what a column holds, by its first real value, or None if it has only gaps."""
        if position not in self.lists:
            return cells.NUMBERS
        return next(filter(None, self.kinds(position, declared)), None)

    def kinds(self, position: int, declared: bool = False) -> list[Kind | None]:
        """Return the kind that each value of a listed column suggests, or None for a gap."""
        if position not in self.categorical:
            return self.convert(position, partial(cells.kind_of, declared=declared), None)
        return self.convert(position, cells.kind_of_level, None)

    def convert(
        self, position: int, function: Callable[[Any], Any], kind: Kind | None, fixed: Any = ()
    ) -> list[Any]:
        """Apply a function of `cells` to a listed column, and name the place of what it refuses.

        The values in the dict `fixed` are known to stay as they are.
        """
        values = self.lists[position]
        try:
            results = {value: function(value) for value in set(values).difference(fixed)}
            return list(map(results.get, values, values)) if results else values
        except TypeError:  # A bad cell, or one that cannot be hashed.
            return [self.at(row, position, function, kind) for row in range(len(values))]

    def at(self, row: int, position: int, function: Callable[[Any], Any], kind: Kind | None) -> Any:
        """Apply a function of `cells` to one listed value."""
        value = self.lists[position][row]
        try:
            return function(value)
        except BadCell as error:
            place = f"row {row}, column {self.name(position)!r}"
            found = f"text, {str(value)!r}," if isinstance(value, str) else f"{value!r}"
            start = "X contains infinity" if isinstance(error, Infinite) else f"X has {found}"
            # scikit-learn's checks expect a TypeError for a value such as a dict.
            raised = TypeError if type(error) is BadCell else ValueError
            raise raised(f"{start} in {place}. {cells.explain(error, value, kind)}") from None


def column_names(X: Any) -> list[Any] | None:
    """Return the column names of a frame, or None for anything else."""
    names: Any = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    return None if names is None else names.tolist() if hasattr(names, "tolist") else list(names)


def feature_names(X: Any) -> np.ndarray | None:
    """Return the names that scikit-learn would record for X."""
    names = column_names(X)
    if names is None or all(type(name) is str for name in names):
        return None if names is None else np.array(names, dtype=object)
    probe = BaseEstimator()
    validate_data(probe, X, skip_check_array=True)
    return getattr(probe, "feature_names_in_", None)


def check_names(X: Any, expected: np.ndarray | None, owner: str) -> None:
    """Refuse, or warn of, column names other than those seen first, as scikit-learn does."""
    names = column_names(X)
    if names != (None if expected is None else expected.tolist()):
        # Without n_features_in_, this checks the names alone.
        probe = type(owner, (BaseEstimator,), {})()
        probe.__dict__.update({} if expected is None else {"feature_names_in_": expected})
        validate_data(probe, X, reset=False, skip_check_array=True, ensure_2d=False)
        if expected is not None and names and all(type(name) is str for name in names):
            # Some versions miss a pyarrow table's.
            raise ValueError(f"The feature names should be {expected.tolist()}; got {names}.")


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
    if dates_as_numbers and hasattr(X, "schema"):
        return _from_array(np.asarray(X), listed)
    if hasattr(type(X), "column_names") and hasattr(X, "__arrow_c_array__"):  # A RecordBatch.
        X = nw.from_arrow(X, backend="pyarrow")
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _from_frame(frame, listed)
    return _from_array(_to_array(X, exact=bool(listed)), listed)._replace(names=column_names(X))


def check_rows(X: Any, dates_as_numbers: bool = False) -> Rows:
    """Return X as a 2-D numeric array or a canonical CSR matrix, in which NaN means missing.

    A column of dates or durations is given in seconds.
    """
    table = read_table(X, dates_as_numbers=dates_as_numbers)
    if not table.lists:
        return table.matrix
    rows = np.empty((table.matrix.shape[0], table.n_columns))
    rows[:, table.numeric] = (
        table.matrix.toarray() if sparse.issparse(table.matrix) else table.matrix
    )
    for position in table.lists:
        kinds = (table.at(row, position, cells.kind_of, None) for row in range(len(rows)))
        kind = next(filter(None, kinds), cells.NUMBERS)
        kind = kind if kind.name in cells.IN_SECONDS else cells.NUMBERS
        rows[:, position] = table.convert(position, partial(cells.magnitude, kind=kind), kind)
    return rows


def from_records(records: Sequence[Mapping[Any, Any]], listed: Collection[Hashable]) -> Table:
    """Read river's rows, in which an absent number is 0, and any other absent value is a gap.

    A key with both text and numbers makes a column of each.
    """
    found: dict[Hashable, dict[int, Any]] = {}
    for row, record in enumerate(records):
        for key, value in record.items():
            found.setdefault(key, {})[row] = value
    names: list[Hashable] = []
    lists: dict[int, list[Any]] = {}
    numeric, rows, columns, values = (list[Any]() for _ in range(4))
    for key, column in found.items():
        plain = {row: v for row, v in column.items() if _is_number(v)}
        others = {row: v for row, v in column.items() if row not in plain}
        if key in listed or any(isinstance(v, str) and cells.kind_of(v) for v in others.values()):
            plain = {} if key in listed else {r: v for r, v in plain.items() if v == v}
            lists[len(names)] = [None if r in plain else column.get(r) for r in range(len(records))]
            names.append(key)
        elif others:
            absent = 0.0 if any(v == v for v in plain.values()) else None
            lists[len(names)], plain = [column.get(r, absent) for r in range(len(records))], {}
            names.append(key)
        if plain:
            rows.extend(plain)
            values.extend(plain.values())
            columns.extend([len(numeric)] * len(plain))
            numeric.append(len(names))
            names.append(key)
    shape = len(records), len(numeric)
    matrix = sparse.csr_array((np.array(values, np.float64), (rows, columns)), shape=shape)
    if shape[1] <= MAX_NARROW or 2 * matrix.nnz >= math.prod(shape):
        matrix = matrix.toarray()
    return _checked(matrix, numeric, lists, names)


def _is_number(value: Any) -> bool:
    # numpy counts its durations among the integers.
    return (
        isinstance(value, int | float | np.floating | np.integer)
        and type(value) is not np.timedelta64
    )


def _checked(
    matrix: Rows,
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


def _from_matrix(matrix: Rows, listed: Collection[int]) -> Table:
    if not listed:
        return _checked(matrix, range(matrix.shape[1]), {})
    is_listed = np.isin(np.arange(matrix.shape[1]), list(listed))
    part, numeric = matrix[:, is_listed], np.flatnonzero(~is_listed)
    columns = (part.toarray() if sparse.issparse(part) else part).T.tolist()
    lists = dict(zip(np.flatnonzero(is_listed).tolist(), columns, strict=True))
    return _checked(matrix[:, numeric], numeric.tolist(), lists)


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
    lists = {j: X.iloc[:, j].tolist() for j in others}
    categorical = [j for j in others if str(dtypes[j]).startswith(("category", "dictionary"))]
    return _checked(matrix, numeric, lists, names, categorical)


def _sparse_columns(frame: Any) -> Rows:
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
    return _checked(matrix, numeric, lists, frame.columns, categorical)


def _to_array(X: Any, *, exact: bool) -> np.ndarray:
    """If `exact`, integers in a list stay so beside floats, which would round large ids."""
    if isinstance(X, np.ma.MaskedArray):
        gap = np.nan if X.dtype.kind in _NUMERIC_KINDS else None
        return np.where(np.ma.getmaskarray(X), gap, X.data)  # type: ignore[arg-type]
    try:
        rows = np.asarray(X)
    except ValueError:
        widths = [np.size(row) for row in X]
        for row, width in enumerate(widths):
            if width != widths[0]:
                message = f"X has {width} values in row {row}, but {widths[0]} in row 0."
                raise ValueError(message) from None
        raise
    # One string in a list turns all of it to strings.
    changed = rows.dtype.kind in "US" or (exact and rows.dtype.kind == "f" and type(X) is list)
    return np.asarray(X, dtype=object) if changed else rows


def _to_csr(X: Any) -> Rows:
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
