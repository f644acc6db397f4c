"""Times and lengths of time, from whatever library they came."""

import contextlib
import datetime as dt
import math
import re
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from skdrift._schema import cells
from skdrift._schema.arrays import to_array
from skdrift._schema.tables import read_table

_DATES = "datetime64[us]"
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_ABBREVIATIONS = {
    "second": ["s", "sec"],
    "minute": ["min"],
    "hour": ["h", "hr"],
    "day": ["d"],
    "week": ["w"],
    "month": ["M", "MS", "ME", "mo"],
    "quarter": ["q", "qs", "qe"],
    "year": ["y", "ys", "ye"],
}
_UNITS = {
    spelling: unit
    for unit, short in _ABBREVIATIONS.items()
    for spelling in (unit, f"{unit}s", *short)
}


class Times(NamedTuple):
    """A column of times. NaT or NaN is a gap."""

    values: np.ndarray  # Numbers, or datetime64, which is in UTC if there is a zone.
    zone: dt.tzinfo | None = None

    @property
    def are_dates(self) -> bool:
        return self.values.dtype.kind == "M"

    @property
    def kind(self) -> str:
        """What they are, in words. Only times of one kind can be compared."""
        if not self.are_dates:
            return "plain numbers"
        return f"dates {'without' if self.zone is None else 'with'} a time zone"

    def take(self, rows: np.ndarray) -> "Times":
        return self._replace(values=self.values[rows])

    def local(self) -> np.ndarray:
        """Return what the clock on the wall showed, for times without gaps."""
        if self.zone is None:
            return self.values
        # Clocks change on a quarter of an hour, so one look-up serves each.
        quarters, where = np.unique(self.values.astype("datetime64[15m]"), return_inverse=True)
        offsets = [time.utcoffset() for time in self._replace(values=quarters).as_given()]
        return self.values + np.array(offsets, dtype="timedelta64[us]")[where]

    def as_given(self) -> np.ndarray:
        """Return times that compare with the user's own: `datetime` objects if there is a zone."""
        if self.zone is None:
            return self.values
        times = self.values.astype(_DATES).tolist()
        return np.array([time.replace(tzinfo=dt.UTC).astimezone(self.zone) for time in times])


class Span(NamedTuple):
    """A length of time. It has no unit where times are plain numbers."""

    number: float
    unit: str | None = None

    @property
    def months(self) -> int:
        """The number of calendar months, or 0 if it is not counted in months."""
        return int(self.number) * _MONTHS.get(self.unit or "", 0)

    @property
    def length(self) -> Any:
        """What to add to a time, for a span that is not counted in months."""
        if self.unit is None:
            return self.number
        return np.timedelta64(round(self.number * _SECONDS[self.unit] * 1e6), "us")

    def __str__(self) -> str:
        unit = self.unit or "unit"
        return unit if self.number == 1 else f"{self.number:,.12g} {unit}s"


def read_span(name: str, value: Any, times: Times) -> Span:
    """Return a length of time that suits these times, from "3D", a timedelta or a number."""
    span = _parse_span(value)
    if (
        span is None
        or not 0 <= span.number < math.inf
        or (span.unit in _MONTHS and span.number % 1)
    ):
        raise ValueError(
            f"{name} must be a length of time such as '30min', '6h', '3D', '1W' or '1 month', "
            f"and not negative; got {value!r}."
        )
    if not span.number:
        return Span(0, "day" if times.are_dates else None)
    if times.are_dates and span.unit is None:
        raise ValueError(f"{name} needs a unit, as in '{span.number:g}D'; got {value!r}.")
    if not times.are_dates and span.unit is not None:
        raise ValueError(
            f"{name} is {value!r}, but the times are row numbers or other plain numbers. "
            f"Give the times as dates, or {name} as a number."
        )
    return span


def _parse_span(value: Any) -> Span | None:
    if isinstance(value, np.timedelta64):
        if np.datetime_data(value.dtype)[0] in ("Y", "M"):
            return Span(int(value.astype("timedelta64[M]").astype(int)), "month")
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, dt.timedelta):
        seconds = value.total_seconds()
        whole = (unit for unit in ("day", "hour", "minute") if seconds % _SECONDS[unit] == 0)
        unit = next(whole, "second")
        return Span(seconds / _SECONDS[unit], unit)
    if isinstance(value, str) and (match := re.fullmatch(r" *(\d+\.?\d*)? *([A-Za-z]*) *", value)):
        number, word = match.groups()
        if not word:
            return Span(float(number)) if number else None
        # "m" may be minutes or months, and "ms" is not "MS".
        named = _UNITS.get(word) or _UNITS.get(word.lower())
        return Span(float(number or 1), named) if named else None
    return Span(float(value)) if isinstance(value, Real) and not isinstance(value, bool) else None


def read_times(name: str, column: Any) -> Times:
    """Return dates, ISO 8601 strings or numbers as `Times`; errors call the column `name`."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    # As an array, a column would lose its time zone.
    if isinstance(series, nw.Series):
        if getattr(series.dtype, "time_zone", None) and len(dated := series.drop_nulls()):
            utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return Times(utc.to_numpy().astype(_DATES), dated[0].tzinfo)
        is_plain = (
            series.dtype == nw.Datetime or series.dtype.is_float() or series.dtype.is_integer()
        )
        column = series.to_numpy() if is_plain else series.to_list()
    values = to_array(column.to_pylist() if hasattr(column, "to_pylist") else column, exact=True)
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one time a row; got shape {values.shape}.")
    if values.dtype.kind == "M":
        return Times(values.astype(_DATES))
    if values.dtype.kind in "fiu" and np.isfinite(values).all():
        return Times(values.astype(float))

    times = [_read_cell(name, row, cell) for row, cell in enumerate(values.tolist())]
    table = read_table(np.array(times, dtype=object)[:, None])
    kind = table.kind(0) or cells.Kind(cells.DATE)
    names = [own and own.name for own in table.kinds(0)]
    if others := set(names) - {None, kind.name}:
        rows = names.index(kind.name), min(map(names.index, others))
        raise ValueError(
            f"{name} mixes {' and '.join(f'{values[row]!r} in row {row}' for row in rows)}. Use "
            f"numbers throughout, or dates that all have a time zone or all have none."
        )
    if kind.zone:
        times = [time and time.astimezone(dt.UTC).replace(tzinfo=None) for time in times]
    return Times(np.array(times, dtype=float if kind == cells.NUMBERS else _DATES), kind.zone)


def _read_cell(name: str, row: int, cell: Any) -> Any:
    """Return a float, a `datetime`, or None for a gap."""
    if cells.is_missing(cell) or cell == "":
        return None
    cell = getattr(cell, "start_time", cell)  # Of one of pandas' periods.
    with contextlib.suppress(ValueError):
        if isinstance(cell, str):
            # The message below suggests pandas, which would read UTC+01:00 as -01:00.
            text = re.sub(r" ?(?:UTC|GMT)(?=[-+])", "", cell.strip())
            return dt.datetime.fromisoformat(re.sub(r"^(\d{4}-\d\d)$", r"\1-01", text))
        if isinstance(cell, dt.datetime):
            return dt.datetime.combine(cell.date(), cell.timetz()).replace(fold=cell.fold)
        if isinstance(cell, dt.date | np.datetime64):
            return np.array(cell, dtype=_DATES).item()
        if isinstance(cell, Real) and not isinstance(cell, bool) and math.isfinite(cell):
            return float(cell)
    raise ValueError(
        f"{name} has {cell!r} in row {row}, which is not a date, a finite number or ISO 8601 text "
        f"such as '2024-01-31 09:30'. Convert the column, for example with pandas.to_datetime."
    )
