"""A list of dicts, in the form that a scikit-learn estimator takes."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skdrift._estimators.compiled import CompiledEstimator, settings_of
from skdrift._estimators.window import SlidingWindowClassifier
from skdrift._schema.rows import MAX_NARROW
from skdrift._schema.spelling import parse
from skdrift._schema.tables import Table, checked_table


def rows_for(model: Any, records: list[Mapping[Any, Any]]) -> Any:
    """Return the first that `model` reads: the dicts, their equal frame or table, or numbers."""
    while isinstance(model, FrozenEstimator | Pipeline):
        model = model.estimator if isinstance(model, FrozenEstimator) else model.steps[0][1]
    if isinstance(model, BaseEstimator) and get_tags(model).input_tags.dict:
        return records
    settings = settings_of(model) if isinstance(model, CompiledEstimator) else None
    learnt = list(getattr(model, "feature_names_in_", []))
    if settings or learnt or isinstance(model, SlidingWindowClassifier):
        table = from_records(records, settings.declared if settings else ())
        if _makes_a_frame(table):
            frame = _as_frame(table)
            # The order of a dict's keys means nothing, and that of a frame's columns does.
            return frame[learnt] if set(learnt) == set(frame) else frame
        if settings and not settings.estimators:
            return table
    return _as_matrix(records)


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
        if key in listed or (others and _holds_text(others.values(), beside_numbers=bool(plain))):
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
    return checked_table(_dense_unless_wide(matrix), numeric, lists, names)


def _is_number(value: Any) -> bool:
    # numpy counts its durations among the integers.
    return (
        isinstance(value, int | float | np.floating | np.integer)
        and type(value) is not np.timedelta64
    )


def _holds_text(values: Iterable[Any], *, beside_numbers: bool) -> bool:
    """Return whether any of the strings is more than a word for a gap, or one of the numbers."""
    strings = [value for value in values if isinstance(value, str)]
    if beside_numbers:
        strings = [text for text in strings if not isinstance(parse(text), float)]
    return Table(np.empty((len(strings), 0)), (), {0: strings}, False).kind(0) is not None


def _makes_a_frame(table: Table) -> bool:
    """Only a frame has a model record its columns' names, or can be passed to one inside it."""
    names = table.names or ()
    named = len({name for name in names if type(name) is str}) == len(names) > 0
    return named and not sparse.issparse(table.matrix) and find_spec("pandas") is not None


def _as_frame(table: Table) -> Any:
    import pandas as pd

    columns = dict(zip(table.numeric, table.matrix.T, strict=True)) | table.lists
    return pd.DataFrame({table.name(position): columns[position] for position in sorted(columns)})


def _as_matrix(records: list[Mapping[Any, Any]]) -> Any:
    """Give each key, and each value of a key that holds strings, a column; absent means 0."""
    with config_context(transform_output="default"):
        return _dense_unless_wide(DictVectorizer(sort=False).fit_transform(records))


def _dense_unless_wide(matrix: Any) -> Any:
    mostly_zero = 2 * matrix.nnz < math.prod(matrix.shape)
    return matrix if mostly_zero and matrix.shape[1] > MAX_NARROW else matrix.toarray()
