"""Any container as a numpy array, with no value changed and no gap filled."""

from typing import Any

import numpy as np
from narwhals.dependencies import is_polars_lazyframe, is_pyarrow_table


def to_array(values: Any, *, exact: bool = False) -> np.ndarray:
    """Return an array in which a missing value is NaN, NaT or None.

    If `exact`, integers beside floats or gaps stay integers, since a float would round an id.
    """
    if type(values) is np.ndarray:
        return values
    if exact and isinstance(values, list | tuple):
        return np.array(values, dtype=object)
    array = np.asarray(expose_gaps(values, exact=exact))
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # One string in a list turns all of it to strings.
    if exact and array.dtype.kind == "f" and array.ndim == 1 and np.isnan(array).any():
        # They may be integers with gaps.
        return np.array(values.to_pylist() if hasattr(values, "to_pylist") else list(values), "O")
    return array


def expose_gaps(values: Any, *, exact: bool = False) -> Any:
    """Return `values` in a container whose gaps `np.asarray` will not fill.

    numpy drops a mask, and pyarrow gives the nulls of a dictionary one of its levels.
    """
    if isinstance(values, np.ma.MaskedArray):
        if not np.ma.is_masked(values):
            return values.data
        if values.dtype.kind in "mM":
            return values.filled(values.dtype.type("NaT"))
        gap: Any = np.nan if values.dtype.kind in "fiub" and not exact else None
        return np.where(values.mask, gap, values.data)
    if is_pyarrow_table(values) and any(map(_is_dictionary, values.columns)):
        return np.column_stack([to_array(column, exact=exact) for column in values.columns])
    return values.cast(values.type.value_type) if _is_dictionary(values) else values


def _is_dictionary(values: Any) -> bool:
    return hasattr(type(values), "to_pylist") and hasattr(getattr(values, "type", 0), "index_type")


def refuse_lazy(values: Any, name: str) -> None:
    """Refuse a query that has yet to be run."""
    if is_polars_lazyframe(values):
        raise TypeError(f"{name} is a lazy frame; collect it first.")
