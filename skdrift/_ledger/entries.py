"""Checks of the ids and the times that come with rows and labels."""

import datetime as dt
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema.arrays import refuse_lazy, to_array
from skdrift._schema.cells import is_missing
from skdrift._schema.times import Times, read_span, read_times


class Clock(NamedTuple):
    """The kind of the first times. Inside a ledger, a date is its microseconds as a float."""

    are_dates: bool
    zone: dt.tzinfo | None

    def as_times(self, values: Floats) -> Times:
        return Times(values.astype("datetime64[us]") if self.are_dates else values, self.zone)

    def show(self, value: float) -> Any:
        return self.as_times(np.array([value])).as_given()[0]

    def length(self, wait: Any) -> float:
        """Return a wait such as "90D" as a float."""
        span = read_span("wait", wait, self.as_times(np.empty(0)))
        if span.months:
            raise ValueError(f"Months differ in length: give wait in days or weeks, not {wait!r}.")
        return float(span.length / np.timedelta64(1, "us") if self.are_dates else span.length)


def is_single(value: Any) -> bool:
    """Return whether an argument is one value, and not a column of them."""
    return isinstance(value, str | bytes) or not np.iterable(value)


def as_column(name: str, values: Any, n_rows: int | None) -> Any:
    """Return a column of `n_rows`, or of just the one value that stands for every row."""
    refuse_lazy(values, name)
    if is_single(values):
        return np.fromiter([values[()] if isinstance(values, np.ndarray) else values], object)
    values = values if hasattr(values, "shape") or hasattr(values, "to_pylist") else list(values)
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"{name} has {len(values)} values, and there are {n_rows} ids.")
    return values


def read_clock_times(
    name: str, values: Any, n_rows: int, clock: Clock | None
) -> tuple[Clock, Floats]:
    """Return one time for each row, and their clock, which must be like any earlier one."""
    times = read_times(name, as_column(name, values, n_rows))
    if (gaps := np.isnan(times.values)).any():
        raise ValueError(f"{name} is missing in row {gaps.argmax()}.")
    clock = clock or Clock(times.are_dates, times.zone)
    if (kind := clock.as_times(np.empty(0)).kind) != times.kind:
        raise ValueError(f"{name} holds {times.kind}, but the ledger's times are {kind}.")
    return clock, np.broadcast_to(times.values.astype(float), n_rows)


def read_ids(values: Any, example: Hashable | None) -> list[Hashable]:
    """Return ids as Python values, which must all be text if an earlier `example` is, or none."""
    array = to_array(as_column("id", values, None), exact=True)
    if array.ndim != 1:
        raise ValueError(f"id must hold one value a row; got shape {array.shape}.")
    if array.dtype.kind in "mM":  # As Python's own, which pandas' equal.
        array, given = array.astype(f"{array.dtype.kind}8[us]"), array
        if (array.astype(given.dtype) != given)[~np.isnat(given)].any():
            raise ValueError("id holds times finer than a microsecond; use numbers or strings.")
    ids = list(array) if array.dtype.kind == "f" else array.tolist()
    if array.dtype.kind not in "iu":
        ids = [_check_id(each, row) for row, each in enumerate(ids)]
    examples = {isinstance(each, str): each for each in [example, *ids] if each is not None}
    if len(examples) > 1:
        raise ValueError(
            f"The ids mix text with other values, such as {examples[True]!r} and "
            f"{examples[False]!r}, which could never match. Convert them to one type."
        )
    return ids


def _check_id(value: Any, row: int) -> Hashable:
    if is_missing(value) or (isinstance(value, str) and not value.strip()):
        raise ValueError(f"id is missing in row {row}.")
    if isinstance(value, float | np.floating) and not abs(np.spacing(value)) <= 1:
        raise ValueError(f"id is {value} in row {row}, and so large a float has lost digits.")
    if not isinstance(value, Hashable):
        raise ValueError(f"id is {value!r} in row {row}; use numbers or strings.")
    return value.item() if isinstance(value, np.generic) else value


def first_of_each(ids: list[Hashable]) -> Integers:
    """Return, for each row, the first that has its id."""
    first: dict[Hashable, int] = {}
    return np.fromiter(map(first.setdefault, ids, range(len(ids))), np.int64, len(ids))
