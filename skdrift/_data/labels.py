"""Checks of labels, and the set of classes as it grows."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from skdrift._core.ledger import Floats, Integers
from skdrift._data.arrays import is_missing

MAX_CLASSES = 1000


def factorize(y: Any) -> tuple[list[Any], Integers]:
    """Return the distinct values of y, and for each row the position of its value among them."""
    if type(y) is not np.ndarray or y.ndim != 1:
        y = to_vector(y)
    if len(y) > 64 and y.dtype.kind in "biuf":
        ends = np.array([y.min(), y.max()])
        upper = y == ends[1]
        if ends[0] < ends[1] and (upper | (y == ends[0])).all():  # Two classes need no sort.
            return ends.tolist(), upper.astype(np.int64)
        distinct = np.unique(y)
        return distinct.tolist(), np.searchsorted(distinct, y)
    seen: dict[Any, int] = {}
    try:
        positions = [seen.setdefault(label, len(seen)) for label in y.tolist()]
    except TypeError as error:
        raise ValueError(f"Unknown label type: y must hold one label a row ({error}).") from None
    return list(seen), np.array(positions, dtype=np.int64)


def first_rows(positions: Integers, n_labels: int, weights: Floats | None = None) -> Integers:
    """Return the first row of each label, or the number of rows if it has none.

    With `weights`, only rows of positive weight count.
    """
    n_rows = len(positions)
    first = np.full(n_labels, n_rows)
    for start in range(0, n_rows, 4096):  # Most often the first stretch has them all.
        rows = np.arange(start, min(start + 4096, n_rows))
        if weights is not None:
            rows = rows[weights[rows] > 0]
        np.minimum.at(first, positions[rows], rows)
        if first.max() < n_rows:
            break
    return first


def check_label(label: Any, place: str) -> Any:
    """Return a label as a Python value, or refuse it; `place` says where it was found."""
    if is_missing(label):
        raise ValueError(f"The label {place} is missing ({label}); NaN or None cannot be a class.")
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, Real) and not isinstance(label, Integral) and float(label) % 1:
        raise ValueError(
            f"Unknown label type: continuous. The label {place} is {label}, but a class is a "
            f"string, a boolean or a whole number."
        )
    return label


def check_class_count(n_classes: int) -> None:
    """Refuse a number of classes that suggests a column of ids."""
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"The labels make {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. Check that "
            f"y is not a column of ids or measurements, or group the rare classes."
        )


def unmet_odds(n_learnt: Any, n_met: int) -> Any:
    """Return the odds of a class that has not yet appeared, against all those that have."""
    return 1.0 / (n_learnt + n_met + 1)


def sort_classes(labels: Iterable[Any]) -> np.ndarray:
    """Return distinct labels as a sorted array that holds each of them exactly."""
    labels = list(labels)
    try:
        labels.sort()
    except TypeError:
        examples = {type(label): label for label in labels}.values()
        raise ValueError(
            f"The labels mix types that cannot be ordered: {', '.join(map(repr, examples))}. "
            f"Use strings throughout, or numbers throughout."
        ) from None
    classes = np.array(labels)
    if classes.ndim == 1 and classes.tolist() == labels:
        return classes
    return np.fromiter(labels, dtype=object)


def to_vector(y: Any) -> np.ndarray:
    """Return y as a 1-D array, with each label as it was given."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    # Left to itself, numpy would turn [1, "a"] or ["a", nan] into strings.
    vector = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if vector.ndim == 2 and vector.shape[1] == 1:
        column_or_1d(np.zeros((1, 1)), warn=True)
        return vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"y should be a 1d array of one label a row; got shape {vector.shape}.")
    return vector
