"""The user's columns as plain numbers, for the parts of the report that are not our classifiers."""

from collections.abc import Collection
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from skdrift._schema import cells
from skdrift._schema.levels import MAX_SPLIT_LEVELS, is_free_text, sampled, shortened
from skdrift._schema.names import column_names
from skdrift._schema.tables import Table, read_table
from skdrift._schema.times import Times
from skdrift._schema.words import TOKEN

_STRAY = 0.02  # This share of a column's distinct values may be words among numbers or dates.


class Column(NamedTuple):
    """A feature. Its values are floats, and NaN is a gap."""

    name: str
    kind: Literal["number", "category", "date", "text"]
    values: np.ndarray  # The number, the position in `levels`, or days since 1970.
    levels: tuple[str, ...] = ()
    parsable: tuple[str, ...] = ()  # The levels that are text and only look like numbers or dates.
    other: "Column | None" = None  # Text such as "12" is both a number and a category.

    def take(self, rows: np.ndarray | slice) -> "Column":
        return self._replace(values=self.values[rows], other=self.other and self.other.take(rows))

    @property
    def codes(self) -> np.ndarray:
        """The position of each value in `levels`, or −1 for a gap."""
        return np.nan_to_num(self.values, nan=-1).astype(int)

    def words(self) -> tuple[Any, np.ndarray]:
        """Return which words each level of a text has, then none for a gap; and those words."""
        counter = CountVectorizer(token_pattern=TOKEN, binary=True)
        return counter.fit_transform([*self.levels, ""]), counter.get_feature_names_out()

    def readings(self) -> list["Column"]:
        """Return what trees can split on: for a date, its time of day, weekday and day of year."""
        own = [self]
        if self.kind == "date":
            parts = self.values % 1, np.floor(self.values) % 7, self.values % 365.25
            own = [Column(self.name, "number", part) for part in parts]
        return own + (self.other.readings() if self.other else [])


def read_columns(X: Any, keys: Collection[int] = ()) -> list[Column]:
    """Return the columns of a frame or a 2-D array, each of the kind that the classifiers see."""
    if column_names(X) is None and not (isinstance(X, np.ndarray) and X.ndim == 2):
        raise TypeError(
            f"A frame must be a pandas, polars or pyarrow frame, or a 2-D array of numbers; "
            f"got {type(X).__name__}."
        )
    if not X.shape[1]:
        raise ValueError("There is no column to predict from, besides the target and the times.")
    return columns_of(read_table(X, keys), keys)


def columns_of(table: Table, keys: Collection[int] = ()) -> list[Column]:
    numbers = dict(zip(table.numeric, table.dense().T, strict=True))
    names = map(str, table.names or [f"x{position}" for position in range(table.n_columns)])
    return [
        Column(name, "number", numbers[position].astype(float))
        if position in numbers
        else _read_listed(table, position, name, position in keys)
        for position, name in enumerate(names)
    ]


def _read_listed(table: Table, position: int, name: str, is_key: bool) -> Column:
    kind = table.kind(position, is_key) or cells.NUMBERS
    if kind.name not in cells.CATEGORIES:
        return _read_magnitudes(table, position, name, kind)
    values = table.convert(position, partial(cells.read, kind=kind), kind)
    levels = sorted(set(values) - {None}, key=str)
    codes = np.array(list(map({v: i for i, v in enumerate(levels)}.get, values)), dtype=float)
    if kind.name == cells.TEXT:
        kind = sampled(values).spelling(kind)
    if not kind.declared and is_free_text(values):
        return Column(name, "text", codes, tuple(levels))
    parsable = () if kind.declared else tuple(cells.misread(levels, kind))
    category = Column(name, "category", codes, tuple(shortened(str(v)) for v in levels), parsable)
    if not kind.spells:
        return category
    # The classifiers read such text in both ways. It is shown in the one that suits it.
    values = table.convert(position, partial(cells.to_spelt, kind=kind), kind)
    values = [v.replace(tzinfo=None) if getattr(v, "tzinfo", None) else v for v in values]
    as_spelt = cells.NUMBERS if kind.spells == cells.NUMBER else cells.Kind(cells.DATE)
    spelt = _read_magnitudes(table._replace(lists={position: values}), position, name, as_spelt)
    n_codes = sum(cells.is_code(level, kind) for level in levels)
    is_named = position in table.categorical and len(levels) <= MAX_SPLIT_LEVELS
    if is_named or n_codes > _STRAY * len(levels):
        return category._replace(other=spelt)
    return spelt._replace(other=category if 2 * len(levels) < len(codes) else None)


def _read_magnitudes(table: Table, position: int, name: str, kind: cells.Kind) -> Column:
    if kind.name == cells.TIME:
        parts = np.array(table.convert(position, partial(cells.read, kind=kind), kind))
        hours = np.arctan2(parts[:, 1], parts[:, 0]) % (2 * np.pi) * 12 / np.pi
        return Column(name, "number", hours.round(9))
    sizes = np.array(table.convert(position, partial(cells.magnitude, kind=kind), kind), float)
    if kind.name not in cells.MOMENTS:
        return Column(name, "number", sizes / 3600 if kind.name == cells.DURATION else sizes)
    moments = (sizes * 1e6).round().astype("datetime64[us]")
    return Column(name, "date", as_days(Times(moments, kind.zone)))


def as_days(times: Times) -> np.ndarray:
    """Return the days since 1970 by the local clock."""
    days, present = np.full(len(times.values), np.nan), np.flatnonzero(~np.isnat(times.values))
    days[present] = (times.take(present).local() - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return days
