"""Checks of X and of sample weights, whose errors name the row and the column.

scikit-learn's own checks cost a hundred times more than learning a narrow row, so they are called
only to word an error or a warning in the familiar way.
"""

import math
import sys
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from skdrift._core.base import Rows
from skdrift._core.ledger import Floats

_NUMERIC_KINDS = "fiub"


def is_missing(value: Any) -> bool:
    """Return whether a value is None, NaN, or one of pandas' markers."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def column_names(X: Any) -> list[Any] | None:
    """Return the column names of a frame, or None for anything else."""
    names = getattr(X, "column_names", None) or getattr(X, "columns", None)
    return None if names is None else list(names)


def is_numeric_frame(X: Any) -> bool:
    """Return whether X is a pandas frame whose columns are all numeric, nullable or not."""
    if not hasattr(X, "iloc") or X.ndim != 2:
        return False
    return {dtype.kind for dtype in X.dtypes}.issubset(_NUMERIC_KINDS)


def check_rows(X: Any) -> Rows:
    """Return X as a 2-D numeric array or a canonical CSR matrix, in which NaN means missing.

    The result may share memory with X, and keeps its float width and order.
    """
    if type(X) is np.ndarray:
        rows = X
    elif sparse.issparse(X):
        return _check_sparse(X)
    else:
        rows = _to_array(X)
    if rows.ndim != 2 or not rows.shape[1] or rows.dtype.kind == "c":
        check_array(rows, dtype=None, ensure_all_finite=False, ensure_min_samples=0)  # Raises.
    if rows.dtype.kind not in _NUMERIC_KINDS:
        rows = _to_numbers(rows, X)
    if _has_infinity(rows):
        row, column = np.argwhere(_is_infinite(rows))[0]
        raise _infinity_error(X, row, column)
    return rows


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Return a new array of one finite, non-negative weight for each row."""
    if sample_weight is None:
        weights = np.empty(n_rows)
        weights.fill(1.0)
        return weights
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError):
        weights = np.array([_weight_of(value) for value in sample_weight])
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must hold one weight for each of the {n_rows} rows; "
            f"got shape {weights.shape}."
        )
    good = (weights >= 0) & (weights < np.inf)
    if not good.all():
        row = int(np.argmin(good))
        raise ValueError(
            f"sample_weight must be a finite number, not negative or NaN; "
            f"got {weights[row]} in row {row}."
        )
    return weights


def _weight_of(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def _to_array(X: Any) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if is_numeric_frame(X):
        return X.to_numpy(dtype=np.float64, na_value=np.nan)
    if hasattr(X, "iloc"):
        return X.to_numpy(dtype=object)
    try:
        rows = np.asarray(X)
    except ValueError:
        widths = [np.size(row) for row in X]
        for row, width in enumerate(widths):
            if width != widths[0]:
                message = f"X has {width} values in row {row}, but {widths[0]} in row 0."
                raise ValueError(message) from None
        raise
    # One string in a list turns all of it to strings, and would hide where the string was.
    return np.asarray(X, dtype=object) if rows.dtype.kind in "US" else rows


def _to_numbers(rows: np.ndarray, X: Any) -> Floats:
    numbers = np.empty(rows.shape)
    for (row, column), value in np.ndenumerate(rows):
        if isinstance(value, str | bytes):
            raise ValueError(
                f"X has text, {str(value)!r}, in {_place(X, row, column)}. Features must be "
                f"numeric: convert the column, or encode it, for example with OneHotEncoder."
            )
        try:
            numbers[row, column] = math.nan if is_missing(value) else float(value)
        except OverflowError:
            raise _infinity_error(X, row, column) from None
        except TypeError as error:
            place = _place(X, row, column)
            raise TypeError(
                f"X has {value!r} in {place}; convert it to a number. {error}"
            ) from None
    return numbers


def _check_sparse(X: Any) -> Rows:
    if X.ndim != 2 or not X.shape[1] or X.dtype.kind not in _NUMERIC_KINDS:
        check_array(X, accept_sparse=True, ensure_all_finite=False, ensure_min_samples=0)
        raise ValueError(f"X must be a 2-D matrix of real numbers; got {X!r}.")
    rows = X if X.format == "csr" else X.tocsr()
    indices = rows.indices.view(f"u{rows.indices.itemsize}")  # A negative one becomes huge.
    if len(indices) and indices[indices.argmax()] >= rows.shape[1]:
        raise ValueError(f"X has a column index outside its {rows.shape[1]} columns.")
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    if _has_infinity(rows.data):
        entry = np.argmax(_is_infinite(rows.data))
        row = np.searchsorted(rows.indptr, entry, side="right") - 1
        raise _infinity_error(X, int(row), rows.indices[entry])
    return rows


def _has_infinity(values: np.ndarray) -> bool:
    if values.dtype.kind != "f":
        return False
    # A finite sum of squares clears the usual case in one fast pass, with no copy.
    if values.itemsize == 8 and values.flags.c_contiguous and np.vdot(values, values) < math.inf:
        return False
    return bool(_is_infinite(values).any())


def _is_infinite(values: np.ndarray) -> np.ndarray:
    """Return where the values are infinite, or would be as float64."""
    return np.abs(values) > sys.float_info.max if values.itemsize > 8 else np.isinf(values)


def _place(X: Any, row: int, column: int) -> str:
    names = column_names(X)
    return f"row {row}, column {column if names is None else repr(names[column])}"


def _infinity_error(X: Any, row: int, column: int) -> ValueError:
    return ValueError(
        f"X contains infinity in {_place(X, row, column)}. Use NaN for a value that is missing."
    )
