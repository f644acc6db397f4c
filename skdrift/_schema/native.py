"""The dtype of a pandas, polars or pyarrow column as plain values, and columns built from it."""

import contextlib
import datetime as dt
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from skdrift._schema import cells


class Column(NamedTuple):
    """What the first real values of a column were, and their dtype. All are plain values."""

    kind: str | None = None  # None until there have been any.
    is_category: bool = False
    dtype: tuple[Any, ...] = ()  # The name of a narwhals dtype, and its arguments.
    pandas_dtype: str | None = None  # Finer: object or str, int64 or Int64.
    order: tuple[Any, ...] | None = None  # The levels of an ordered category.

    @property
    def is_numeric(self) -> bool:
        return self.kind in (None, cells.NUMBER)

    @property
    def passes_for_numbers(self) -> bool:
        """Whether an estimator that knows nothing of categories would take it as numbers."""
        return self.is_numeric or self.kind == cells.ID


def describe(series: nw.Series[Any], kind: str, is_category: bool) -> Column:
    """Describe a series whose first real value is of this kind."""
    dtype = series.dtype
    if is_category:
        return Column(kind, True, order=() if nw.is_ordered_categorical(series) else None)
    if kind == cells.NUMBER and not (dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean):
        return Column(kind)
    arguments = [getattr(dtype, a) for a in ("time_unit", "time_zone") if hasattr(dtype, a)]
    return Column(kind, False, (type(dtype).__name__, *arguments), _pandas_dtype(series))


def _pandas_dtype(series: nw.Series[Any]) -> str | None:
    """Return the name of a dtype, unless pandas cannot read it back, as with some time zones."""
    if not series.implementation.is_pandas():
        return None
    name = str(series.to_native().dtype)
    try:
        nw.get_native_namespace(series).api.types.pandas_dtype(name)
    except (TypeError, NotImplementedError):
        return None
    return name


def to_series(module: Any, column: Column, values: np.ndarray, levels: list[Any] | None) -> Any:
    """Return a column of the library `module`, which is a category if it has levels."""
    if levels is not None:
        return _category(module, values, levels, ordered=column.order is not None)
    if column.kind in cells.IN_SECONDS:
        return _times(module, column, values)
    return (_numbers if column.is_numeric else _objects)(module, column, values)


def _category(module: Any, values: np.ndarray, levels: list[Any], *, ordered: bool) -> Any:
    # narwhals cannot make an unordered category with given levels.
    if module.__name__ == "pandas":
        return module.Categorical(values, levels, ordered=ordered)
    if module.__name__ == "polars":
        dtype = module.Enum(list(map(str, levels))) if ordered else module.Categorical()
        return module.Series([None if v is None else str(v) for v in values], dtype=dtype)
    code_of = {level: code for code, level in enumerate(levels)}
    codes = module.array(map(code_of.get, values), "int32")
    return module.DictionaryArray.from_arrays(codes, levels, ordered=ordered)


def _times(module: Any, column: Column, values: np.ndarray) -> Any:
    """Return dates or durations in their column's dtype, or in microseconds if that alters any."""
    present = [value for value in values if value is not None]
    with contextlib.suppress(Exception):  # Each library has its own errors for what does not fit.
        series = _objects(module, column, values)
        if nw.from_native(series, series_only=True).drop_nulls().to_list() == present:
            return series
    zone = column.dtype[2] if column.dtype[:1] == ("Datetime",) else None
    if column.kind == cells.DURATION:
        column = column._replace(dtype=("Duration", "us"), pandas_dtype="timedelta64[us]")
    elif column.kind == cells.DATE:
        column = column._replace(dtype=("Datetime", "us"), pandas_dtype="datetime64[us]")
    else:
        name = f"datetime64[us, {zone}]" if zone and column.pandas_dtype else "object"
        column = column._replace(dtype=("Datetime", "us", zone or "UTC"), pandas_dtype=name)
    return _objects(module, column, np.fromiter(map(_as_datetime, values), object, len(values)))


def _as_datetime(value: Any) -> Any:
    """Return a date or a duration of any library as Python's datetime or timedelta."""
    value = without_pandas(getattr(value, "start_time", value))  # A Period has one.
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return dt.datetime.combine(value, dt.time()) if type(value) is dt.date else value


def without_pandas(value: Any) -> Any:
    """Return a Timestamp or a Timedelta as Python's, or as NumPy's if that keeps nanoseconds."""
    if hasattr(value, "to_pytimedelta"):
        return value.to_numpy() if value.nanoseconds else value.to_pytimedelta()
    if hasattr(value, "to_pydatetime"):
        return value.to_numpy() if value.nanosecond and not value.tz else value.to_pydatetime(False)
    return value


def _objects(module: Any, column: Column, values: np.ndarray) -> Any:
    if module.__name__ == "pandas":
        # NaN, and not None, is what read_csv gives and SimpleImputer looks for.
        gappy = [np.nan if value is None else value for value in values]
        return module.Series(gappy, dtype=column.pandas_dtype)
    name, *arguments = column.dtype or ["Unknown"]
    dtype = None if name in ("Unknown", "Object") else getattr(nw, name)(*arguments)
    return nw.new_series("", values.tolist(), dtype, backend=module).to_native()


def _numbers(module: Any, column: Column, values: np.ndarray) -> Any:
    """Return numbers in their column's dtype, or as floats if that would alter any."""
    gaps = values != values
    present = np.where(gaps, 0, values)
    name = column.dtype[0].lower().replace("boolean", "bool") if column.dtype else "float64"
    try:
        with np.errstate(all="ignore"):
            typed = present.astype(name)
        fits = (typed == present).all()
    except (OverflowError, TypeError):  # Too large a number, or a dtype that numpy lacks.
        fits = False
    typed = typed if fits else present.astype(float)
    if module.__name__ == "pyarrow":
        return module.array(typed, mask=gaps)
    if module.__name__ == "polars":
        return module.Series(typed).scatter(np.flatnonzero(gaps), None)
    series = module.Series(typed, dtype=column.pandas_dtype if fits else None)
    if not gaps.any():
        return series
    # NumPy's booleans have no gap, and masking them would give objects.
    return (series.astype(float) if series.dtype == bool else series).mask(gaps)


def portable(array: np.ndarray) -> np.ndarray:
    """Return a copy without pandas' dates and durations, which skops cannot load."""
    kinds = set(map(type, array)) if array.dtype == object else ()
    if any(kind.__module__.startswith("pandas") for kind in kinds):
        return np.fromiter(map(without_pandas, array), object, len(array))
    return array.copy()
