"""A list of river's dicts, as a table."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skdrift._schema.rows import MAX_NARROW
from skdrift._schema.spelling import parse
from skdrift._schema.tables import Table, checked_table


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
    if shape[1] <= MAX_NARROW or 2 * matrix.nnz >= math.prod(shape):
        matrix = matrix.toarray()
    return checked_table(matrix, numeric, lists, names)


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
