"""The form in which a batch classifier is given the rows of a window."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from skdrift._schema import cells
from skdrift._schema.rows import Matrix
from skdrift._schema.stored_frame import StoredFrame


@dataclass(frozen=True)
class Form:
    """What is done to stored rows before an estimator sees them."""

    fill: np.ndarray | None  # What stands in for a missing number; None or NaN leaves it missing.
    library: str | None = None  # Of the frame to make; None gives a matrix.
    levels: dict[int, list[Any]] = field(default_factory=dict)  # Of the frame's categories.

    def apply(self, rows: Matrix | StoredFrame) -> Any:
        """Return a copy of the rows in this form, which the estimator is free to change."""
        if isinstance(rows, StoredFrame):
            rows = rows if self.fill is None else rows.filled(self.fill)
            return rows.to_native(self.library, self.levels) if self.library else rows.numbers()
        rows = rows.copy()
        if self.fill is not None:
            values = rows.data if sparse.issparse(rows) else rows
            np.copyto(values, self.fill, where=np.isnan(values))
        return rows


def fit_in_best_form(
    template: Any, rows: Matrix | StoredFrame, fit: Callable[[Any], Any]
) -> tuple[Any, Form]:
    """Return `fit(X)` for the form nearest to the user's rows that works, and that form.

    No tag says whether an estimator takes strings, categories or frames, nor whether a pipeline
    takes gaps, so those are found by trying.
    """

    def attempt(form: Form) -> tuple[Any, Form]:
        estimator = fit(form.apply(rows))
        # Some estimators find only now that they have too few rows.
        estimator.predict(form.apply(rows[:1]))
        return estimator, form

    fill = None if get_tags(template).input_tags.allow_nan else _typical_row(rows)
    if not isinstance(rows, StoredFrame):
        return attempt(Form(fill))

    errors = []
    for form in _forms(template, rows, fill):
        try:
            if fill is not None and hasattr(template, "steps"):
                return _with_gaps_if_possible(attempt, form, rows)
            return attempt(form)
        except Exception as error:  # A frame where an array is expected raises all sorts.
            errors.append(error)
    raise next((error for error in errors if isinstance(error, ValueError)), errors[0])


def _forms(template: Any, rows: StoredFrame, fill: np.ndarray | None) -> Iterator[Form]:
    """Yield the forms to try, starting with the frame as it was given."""
    is_numeric = all(column.is_numeric for column in rows.columns)
    libraries = dict.fromkeys([rows.library, "pandas"] if find_spec("pandas") else [rows.library])
    if not is_numeric and any(c.__module__.startswith("lightgbm.") for c in type(template).__mro__):
        # It cannot be tried: such a column of polars or pyarrow makes it abort the process.
        if "pandas" not in libraries:
            raise ImportError("LightGBM takes strings and categories only in pandas; install that.")
        libraries = {"pandas": None}
    has_text = any(column.kind == cells.TEXT and not column.is_category for column in rows.columns)
    for library in libraries:
        yield Form(fill, library, rows.levels(of_text=False))
        if has_text:
            yield Form(fill, library, rows.levels(of_text=True))
    if all(column.passes_for_numbers for column in rows.columns):
        yield Form(fill)


def _with_gaps_if_possible(
    attempt: Callable[[Form], tuple[Any, Form]], form: Form, rows: StoredFrame
) -> tuple[Any, Form]:
    """Leave a pipeline its gaps, since it may impute them or learn from them."""
    is_numeric = np.array([column.passes_for_numbers for column in rows.columns])
    has_gaps = np.isnan(rows.numbers()).any(axis=0) & is_numeric
    try:
        estimator, as_given = attempt(replace(form, fill=None))
    except (ValueError, TypeError):
        if not has_gaps.any():
            raise
        return attempt(form)
    try:
        estimator.predict(as_given.apply(rows[:1].without_numbers()))
    except (ValueError, TypeError):  # It takes gaps at most where the window has some.
        return estimator, replace(form, fill=np.where(has_gaps, np.nan, _typical_row(rows)))
    return estimator, as_given


def _typical_row(rows: Matrix | StoredFrame) -> np.ndarray:
    """Return each column's mean over the numbers present, or a single 0 for sparse rows."""
    if sparse.issparse(rows):
        return np.zeros(1)
    numbers = rows.numbers() if isinstance(rows, StoredFrame) else rows
    present = ~np.isnan(numbers)
    return (numbers / np.maximum(present.sum(axis=0), 1)).sum(axis=0, where=present)
