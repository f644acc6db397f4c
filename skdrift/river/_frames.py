"""Frames for river's ``*_many`` methods, which answer in the library that they were given."""

from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skdrift._schema.blocks import mixes_kinds
from skdrift._schema.columns import Columns
from skdrift._schema.names import column_names
from skdrift._schema.tables import Table, read_table


def keys(X: Any) -> list[Hashable]:
    """Return the names of a frame's columns, which are the keys of its rows."""
    names = column_names(X)
    if names is None:
        raise TypeError(f"X must be a data frame; got {type(X).__name__}.")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"X has more than one column named {twice!r}.")
    return names


def read(
    columns: Columns, X: Any, names: list[Hashable], *, known_only: bool = False
) -> Table | None:
    """Read a frame, unless it must go by its `records`, in which a key may hold two kinds."""
    if not names:
        return None
    special = [j for j, key in enumerate(names) if key in columns.kinds or key in columns.declared]
    unknown = [j for j, key in enumerate(names) if known_only and not columns.knows(key)]
    table = read_table(X, {*special, *unknown})
    table = table._replace(lists={j: table.lists[j] for j in table.lists.keys() - unknown})
    return None if mixes_kinds(columns, table, names) else table


def records(X: Any) -> list[dict[Hashable, Any]]:
    """Return a frame's rows as dicts."""
    frame = nw.from_native(X, eager_only=True)
    return list(frame.iter_rows(named=True)) if frame.columns else [{}] * len(X)


def like(X: Any, values: np.ndarray, labels: list[Any]) -> Any:
    """Return a frame with a column for each label, which is a string except in pandas."""
    backend = nw.get_native_namespace(nw.from_native(X, eager_only=True))
    if nw.dependencies.is_pandas_like_dataframe(X):
        return backend.DataFrame(values, columns=labels, index=X.index)
    spell = str if len(set(map(str, labels))) == len(labels) else repr  # As for 1 beside "1".
    columns = dict(zip(map(spell, labels), np.ascontiguousarray(values.T), strict=True))
    return nw.from_dict(columns, backend=backend).to_native()


def series_like(X: Any, values: list[Any]) -> Any:
    """Return a series of one value for each row of X."""
    backend = nw.get_native_namespace(nw.from_native(X, eager_only=True))
    if nw.dependencies.is_pandas_like_dataframe(X):
        return backend.Series(values, index=X.index)
    return nw.new_series("", values, backend=backend).to_native()
