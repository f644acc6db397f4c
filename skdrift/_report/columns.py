"""The user's columns as plain numbers, for the parts of the report that are not our classifiers."""

from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import narwhals as nw
import numpy as np

from skdrift._schema.cells import disguise, is_missing
from skdrift.evaluate._times import read_times


class Column(NamedTuple):
    """A feature. Its values are floats, and NaN is a gap."""

    name: str
    kind: Literal["number", "category", "date"]
    values: np.ndarray  # The number, the position in `levels`, or days since 1970.
    levels: tuple[str, ...] = ()
    disguised: tuple[str, ...] = ()  # The levels that are text and look like numbers or dates.

    def for_trees(self) -> list[np.ndarray]:
        """Return what a tree can split on: for a date, its time of day, weekday and season."""
        if self.kind == "date":
            return [self.values % 1, np.floor(self.values) % 7, self.values % 365.25]
        return [self.values]


def read_columns(X: Any) -> list[Column]:
    """Return the columns of a frame, or of a 2-D array of numbers."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        columns = [_read_series(series) for series in frame.iter_columns()]
    elif isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "fiub":
        columns = [Column(f"x{i}", "number", values.astype(float)) for i, values in enumerate(X.T)]
    else:
        raise TypeError(
            f"frame must be a pandas, polars or pyarrow frame, or a 2-D array of numbers; "
            f"got {type(X).__name__}."
        )
    if not columns:
        raise ValueError("There is no column to predict from, besides the target and the times.")
    for column in columns:
        if len(infinite := np.flatnonzero(np.isinf(column.values))):
            raise ValueError(
                f"The column {column.name!r} has infinity in row {infinite[0]}. "
                f"Use NaN for a value that is missing."
            )
    return columns


def _read_series(series: nw.Series[Any]) -> Column:
    name = str(series.name)
    if series.dtype.is_numeric():
        return Column(name, "number", series.cast(nw.Float64).to_numpy().astype(float))
    if series.dtype == nw.Duration:
        return Column(name, "number", series.to_numpy() / np.timedelta64(1, "h"))
    if series.dtype in (nw.Date, nw.Datetime):
        times = read_times(name, series.to_native())
        present, days = ~np.isnan(times.values), np.full(len(series), np.nan)
        if present.any():
            days[present] = times.take(present).local().astype(np.int64) / 86_400e6
        return Column(name, "date", days)

    cells = [
        cell if type(cell) is str or not is_missing(cell) else None for cell in series.to_list()
    ]
    if series.dtype == nw.Object and all(isinstance(cell, Real | Decimal | None) for cell in cells):
        return Column(name, "number", np.array(cells, dtype=float))
    levels = sorted({str(cell) for cell in cells if cell is not None})
    position = {level: float(index) for index, level in enumerate(levels)}
    values = np.array([np.nan if cell is None else position[str(cell)] for cell in cells])
    is_text = series.dtype in (nw.String, nw.Object) and any(isinstance(c, str) for c in cells)
    disguised = tuple(filter(disguise, levels)) if is_text else ()
    return Column(name, "category", values, tuple(levels), disguised)
