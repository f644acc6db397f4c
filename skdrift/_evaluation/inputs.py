"""Rows and labels in whatever container they came: counted, selected and converted."""

import sys
import warnings
from collections.abc import Mapping, Sized
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from scipy import sparse

from skdrift._schema.arrays import refuse_lazy
from skdrift._schema.cells import is_missing
from skdrift._schema.names import column_names
from skdrift._schema.tables import Table, take_rows
from skdrift._targets.labels import (
    check_class_count,
    check_label,
    check_weights,
    factorize,
    first_rows,
    sort_classes,
)
from skdrift._targets.numbers import read_numbers
from skdrift.streams._base import Stream

Selection: TypeAlias = slice | np.ndarray


def indexable(X: Any) -> Any:
    """Return X in a form that `take_rows` can select from, with its names and dtypes."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):  # Dask's and DuckDB's too.
        raise TypeError("X is a lazy frame; collect it first.")
    if hasattr(X, "shape") or isinstance(X, list):
        return X
    if isinstance(X, str | Mapping) or not np.iterable(X):
        raise TypeError(f"X must be a frame, an array or a list of rows; got {type(X).__name__}.")
    return X.to_pylist() if hasattr(X, "to_pylist") else list(X)


def count_rows(X: Any, **columns: Any) -> int:
    """Return the number of rows of X, which each of the named columns must have too."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    for name, column in columns.items():
        refuse_lazy(column, name)
        if isinstance(column, str) or not isinstance(column, Sized):
            raise TypeError(f"{name} must hold one value for each row; got {column!r}.")
        if len(column) != n_rows or not n_rows:
            raise ValueError(
                f"X and {name} must have the same number of rows, and at least one; "
                f"got {n_rows} and {len(column)}."
            )
    return n_rows


def split_columns(X: Any, **given: Any) -> tuple[Any, dict[str, Any]]:
    """Return X without the columns that are named, and each argument that is not None as values."""
    columns = {role: value for role, value in given.items() if value is not None}
    names: dict[str, Any] = {r: name for r, name in columns.items() if isinstance(name, str | int)}
    if not names:
        return X, columns
    frame, available = nw.from_native(X, eager_only=True, pass_through=True), column_list(X)
    for role, name in names.items():
        if name not in available:
            has = f"The columns are {available}." if available else "Pass the values themselves."
            raise ValueError(f"{role} is {name!r}, and there is no column of that name. {has}")
    dropped = set(names.values())
    if isinstance(frame, nw.DataFrame):
        columns |= {role: frame.get_column(name).to_native() for role, name in names.items()}
        return frame.drop(list(dropped)).to_native(), columns
    columns |= {role: [row.get(name) for row in X] for role, name in names.items()}
    return [{key: row[key] for key in row if key not in dropped} for row in X], columns


def column_list(X: Any) -> list[Any]:
    """Return the names of a frame's columns or the keys of dicts, and none for anything else."""
    return list({k: None for row in X for k in row}) if holds_dicts(X) else column_names(X) or []


def holds_dicts(X: Any) -> bool:
    """Return whether X is a list of river's rows."""
    return isinstance(X, list) and bool(X) and isinstance(X[0], Mapping)


def as_dicts(X: Any) -> list[Any]:
    """Return rows as river takes them: a dict for each, or the text itself."""
    if sparse.issparse(X):
        by_row = X.tolil()
        return [dict(zip(*row, strict=True)) for row in zip(by_row.rows, by_row.data, strict=True)]
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame.rows(named=True)
    rows = X.tolist() if isinstance(X, np.ndarray) else list(X)
    return rows if isinstance(rows[0], Mapping | str) else [dict(enumerate(row)) for row in rows]


def select_rows(X: Any, rows: Selection) -> Any:
    """Return some rows of the user's container, or of a table that was read from dicts."""
    if not isinstance(X, Table):
        return take_rows(X, rows)
    lists = {position: take_rows(values, rows) for position, values in X.lists.items()}
    return X._replace(matrix=X.matrix[rows], lists=lists)


def encode_labels(y: Any, *, allow_missing: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each row's position there, or -1."""
    labels, positions = factorize(y)
    present = {
        index: label
        for index, label in enumerate(labels)
        if not (allow_missing and is_missing(label))
    }
    check_class_count(len(present))
    first = first_rows(positions, len(labels))
    present = {i: check_label(label, f"in row {first[i]} of y") for i, label in present.items()}
    classes = sort_classes(set(present.values()))
    column = {label: index for index, label in enumerate(classes.tolist())}
    codes = [column[present[index]] if index in present else -1 for index in range(len(labels))]
    return classes, np.array(codes, dtype=np.int64)[positions]


def encode_numbers(y: Any, *, allow_missing: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted numbers, and each row's position there, or -1."""
    gaps = np.isnan(read_numbers(y, may_lack=True))
    numbers, codes = np.unique(read_numbers(y, may_lack=gaps & allow_missing), return_inverse=True)
    return numbers[~np.isnan(numbers)], np.where(gaps, -1, codes)


def read_dataset(dataset: Any) -> tuple[Any, list[Any], np.ndarray | None]:
    """Return the rows, labels and weights, if any, of ``(x, y)`` or ``(x, y, {"w": w})`` items."""
    refuse_lazy(dataset, "X")
    if is_endless(dataset):
        raise ValueError("This stream has no end. Pass a part of it, from `stream.take(n)`.")
    rows, labels, options = [], [], []
    for item in dataset if np.iterable(dataset) else [dataset]:
        if not _is_labelled_row(item):
            raise ValueError(
                "y is required, unless X yields (dict, label) or (text, label) pairs as river's "
                "datasets do, each with at most a dict such as {'w': 2.0} after it."
            )
        rows.append(item[0])
        labels.append(item[1])
        options.append(item[2] if len(item) == 3 else {})
    if not rows:
        raise ValueError("The dataset is empty; an iterator can be read only once.")
    keys = set().union(*options)
    if keys - {"w"}:
        ignored = ", ".join(sorted(map(repr, keys - {"w"})))
        warnings.warn(f"Of a row's options only 'w' is used, and not {ignored}.", stacklevel=3)
    weights = [option.get("w", 1.0) for option in options]
    X = np.array(rows) if isinstance(rows[0], np.ndarray) else rows
    return X, labels, check_weights(weights, len(rows)) if "w" in keys else None


def _is_labelled_row(item: Any) -> bool:
    return (
        isinstance(item, tuple | list)
        and (len(item) == 2 or (len(item) == 3 and isinstance(item[2], Mapping)))
        and isinstance(item[0], Mapping | str | np.ndarray)
    )


def is_endless(dataset: Any) -> bool:
    river = sys.modules.get("river.datasets.base")
    if river is not None and isinstance(dataset, river.SyntheticDataset):
        return dataset.n_samples is None
    return isinstance(dataset, Stream)
