"""Put the time among the columns of X, which is where a model of series reads it."""

import contextlib
from typing import Any

import narwhals as nw
import numpy as np

from skdrift._estimators.compiled import CompiledEstimator
from skdrift._evaluation.inputs import column_list, holds_dicts, split_columns
from skdrift._schema.names import are_strings
from skdrift._schema.times import Times, read_times


def with_time(X: Any, time: Any, times: Times, name: Any = "time") -> tuple[Any, Any]:
    """Return X with the time among its columns, and that column's name or position."""
    if isinstance(time, str | int):
        return X, time
    for own in (names := column_list(X)):
        with contextlib.suppress(ValueError, TypeError):
            found = read_times(own, split_columns(X, time=own)[1]["time"])
            if np.array_equal(found.values, times.values, equal_nan=True):
                return X, own
    while name in names:
        name += "_"
    # A row with no time is never used, so its gap is filled with the earliest time.
    values = times._replace(values=np.fmax(times.values, np.nanmin(times.values))).as_given()
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        name = name if are_strings(names) else max(names) + 1
        values = values.tolist() if times.zone else values
        column = nw.new_series(name, values, backend=frame.implementation)
        return frame.with_columns(column).to_native(), name
    if holds_dicts(X):
        return [{**row, name: value} for row, value in zip(X, values.tolist(), strict=True)], name
    X = np.column_stack([np.asarray(X, object), values.astype(object)])
    return X, X.shape[1] - 1


def rows_of_series(model: Any, X: Any, time: Any, times: Times, **dropped: Any) -> Any:
    """For a model of series, return X with the time, and set the model's `time`. Else None."""
    by_name, has_learnt, is_piped = holds_dicts(X) or hasattr(model, "learn_one"), False, False
    while model is not None and not isinstance(model, CompiledEstimator):
        has_learnt |= bool(getattr(getattr(model, "_model", None), "n_rows", 0))
        steps = list(dict(getattr(model, "steps", ())).values())
        is_piped |= bool(steps)
        model = steps[-1] if steps else getattr(model, "estimator", None)
    if model is None or getattr(model, "series", None) is None:
        return None
    X = split_columns(X, **dropped)[0]
    if (own := model.get_params()["time"]) != "auto":
        is_absent = isinstance(own, str) and own not in column_list(X)
        return with_time(X, time, times, own)[0] if is_absent and not is_piped else X
    X, name = with_time(X, time, times)
    # Leave `time` at "auto" for a fitted model, and for dates in a pipeline, which may rename them.
    if not (has_learnt or hasattr(model, "n_features_in_") or (is_piped and times.are_dates)):
        is_label = not by_name and isinstance(name, int) and name in column_list(X)
        model.set_params(time=column_list(X).index(name) if is_label else name)
    return X
