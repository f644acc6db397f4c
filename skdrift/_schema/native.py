"""pandas, polars and pyarrow columns, built from plain arrays.

narwhals cannot make an unordered category with given levels, so each library has a builder.
"""

from collections.abc import Hashable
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


def to_series(library: str, column: Column, values: np.ndarray, levels: list[Any] | None) -> Any:
    """Return a new column, which is a category if it has `levels`."""
    build = {"pandas": _pandas_series, "polars": _polars_series, "pyarrow": _arrow_array}[library]
    return build(column, values, levels)


def to_frame(library: str, series: dict[Hashable, Any]) -> Any:
    """Return a frame of these columns."""
    module = nw.Implementation.from_string(library).to_native_namespace()
    return module.table(series) if library == "pyarrow" else module.DataFrame(series)


def _as_dtype(column: Column, values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return numbers in their column's dtype, and their gaps; or None if that would alter any."""
    name = column.dtype[0].lower().replace("boolean", "bool") if column.dtype else ""
    if name not in np.sctypeDict:
        return None
    gaps = values != values
    present = np.where(gaps, 0, values)
    try:
        with np.errstate(all="ignore"):
            cast = present.astype(name)
    except OverflowError:
        return None
    return (cast, gaps) if (cast == present).all() else None


def _pandas_series(column: Column, values: np.ndarray, levels: list[Any] | None) -> Any:
    import pandas as pd

    if levels is not None:
        return pd.Series(pd.Categorical(values, levels, ordered=column.order is not None))
    if not column.is_numeric:
        # NaN, and not None, is what read_csv gives and SimpleImputer looks for.
        return pd.Series([np.nan if v is None else v for v in values], dtype=column.pandas_dtype)
    if (typed := _as_dtype(column, values)) is None:
        return pd.Series(values.astype(float))
    series = pd.Series(typed[0], dtype=column.pandas_dtype)
    if not typed[1].any():
        return series
    # NumPy's booleans have no gap, and masking them would give objects.
    return (series.astype(float) if series.dtype == bool else series).mask(typed[1])


def _polars_series(column: Column, values: np.ndarray, levels: list[Any] | None) -> Any:
    import polars as pl

    if levels is not None:
        dtype = pl.Categorical() if column.order is None else pl.Enum(list(map(str, levels)))
        return pl.Series([None if v is None else str(v) for v in values], dtype=dtype)
    if not column.is_numeric:
        return _through_narwhals(column, values, "polars")
    if (typed := _as_dtype(column, values)) is None:
        return pl.Series(values.astype(float), nan_to_null=True)
    return pl.Series(typed[0]).scatter(np.flatnonzero(typed[1]), None)


def _arrow_array(column: Column, values: np.ndarray, levels: list[Any] | None) -> Any:
    import pyarrow as pa

    if levels is not None:
        place = {level: code for code, level in enumerate(levels)}
        codes = pa.array(map(place.get, values), pa.int32())
        return pa.DictionaryArray.from_arrays(codes, levels, ordered=column.order is not None)
    if not column.is_numeric:
        return _through_narwhals(column, values, "pyarrow")
    if (typed := _as_dtype(column, values)) is None:
        return pa.array(values.astype(float), from_pandas=True)
    return pa.array(typed[0], mask=typed[1])


def _through_narwhals(column: Column, values: np.ndarray, library: Any) -> Any:
    name, *arguments = column.dtype or ["Unknown"]
    dtype = None if name in ("Unknown", "Object") else getattr(nw, name)(*arguments)
    return nw.new_series("", values.tolist(), dtype, backend=library).to_native()
