"""Checks of labels and of their weights."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import column_or_1d

from skdrift._jit.arrays import Floats, Integers
from skdrift._parameters import check_number
from skdrift._schema.arrays import expose_gaps, refuse_lazy, to_array
from skdrift._schema.cells import is_missing

MAX_CLASSES = 1000
TO_REGRESSOR = "To predict a number, use DriftEnsembleRegressor or DriftRegressor."


class Targets(NamedTuple):
    """The checked labels and weights of a batch, and the classes once it is accepted."""

    labels: Any  # A list of the distinct classes, or an array of the distinct numbers.
    positions: Integers  # For each row, the position of its label in `labels`.
    weights: Floats
    classes: np.ndarray
    declared: bool  # Whether a label outside `classes` is refused.

    @property
    def are_numbers(self) -> bool:
        return isinstance(self.labels, np.ndarray)

    @property
    def is_sorted(self) -> bool:
        """Whether the rows to be learnt have several labels, and those of each come together."""
        positions = self.positions if self.weights.all() else self.positions[self.weights > 0]
        n_runs = 1 + np.count_nonzero(positions[1:] != positions[:-1])
        return bool(1 < n_runs <= len(self.labels) and n_runs == len(np.unique(positions)))


class DatedLabels(np.ndarray):
    """Labels with the time and a distinct id of each row, from a ledger or a back-test.

    They pass for a plain array, and so reach a model through a pipeline or a subclass unchanged.
    """

    times: Floats | None = None
    ids: Integers | None = None

    @classmethod
    def of(cls, labels: np.ndarray, times: Floats, ids: Integers) -> "DatedLabels":
        dated = labels.view(cls)
        dated.times, dated.ids = times, ids
        return dated


def check_targets(
    y: Any,
    sample_weight: Any,
    class_weight: Any,
    known: np.ndarray,
    declared: bool,
    classes: Any = None,
    *,
    ordered: bool = True,
) -> Targets:
    """Check a batch's labels against the `known` classes and any more `classes` that it declares.

    The classes are kept sorted if `ordered`. The label of a row of weight 0 is not looked at.
    """
    labels, positions = factorize(y)
    weights = check_weights(sample_weight, len(positions))
    if class_weight is not None and isinstance(class_weight, Mapping):
        weights *= np.array([class_weight.get(label, 1.0) for label in labels], float)[positions]
    if classes is not None:
        known, declared = _with_declared(known, classes), True
    listed = known.tolist()
    if not set(listed).issuperset(labels):
        listed += _appearing(listed, declared, labels, positions, weights)
        known = sort_classes(listed) if ordered else np.fromiter(listed, object, len(listed))
    return Targets(labels, positions, weights, known, declared)


def check_class_weight(class_weight: Any) -> None:
    """Require None, "balanced", or a dict of weights."""
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_number(f"class_weight[{label!r}]", weight, 0)
    elif not (
        class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced")
    ):
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict from label to weight; "
            f"got {class_weight!r}."
        )


def check_length(n_rows: int, y: Any) -> None:
    """Refuse labels that are more or fewer than the rows."""
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: "
            f"X has {n_rows} rows and y has {len(y)}."
        )


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Return a new array of one finite, non-negative weight for each row."""
    if sample_weight is None:
        weights = np.empty(n_rows)
        weights.fill(1.0)
        return weights
    refuse_lazy(sample_weight, "sample_weight")
    try:
        weights = np.array(np.asarray(expose_gaps(sample_weight)), dtype=np.float64)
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


def factorize(y: Any) -> tuple[list[Any], Integers]:
    """Return the distinct values of y, and for each row the position of its value among them."""
    y = to_vector(y)
    if len(y) > 64 and y.dtype.kind in "biuf":
        ends = np.array([y.min(), y.max()])
        upper = y == ends[1]
        if ends[0] < ends[1] and (upper | (y == ends[0])).all():  # Two classes need no sort.
            return ends.tolist(), upper.astype(np.int64)
        distinct = np.unique(y)
        return distinct.tolist(), np.searchsorted(distinct, y)
    seen: dict[Any, int] = {}
    positions: list[int] = []
    try:
        positions.extend(seen.setdefault(label, len(seen)) for label in y.tolist())
    except TypeError as error:
        raise ValueError(
            f"Unknown label type: y must hold one label a row, and row {len(positions)} has an "
            f"{error}. A class is a string, a boolean or a whole number."
        ) from None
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


def check_label(label: Any, where: str) -> Any:
    """Return a label as a Python value, or refuse it, saying `where` it was found."""
    if is_missing(label) or (isinstance(label, Decimal) and label.is_nan()):
        raise ValueError(f"The label {where} is missing ({label}); NaN or None cannot be a class.")
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, Number) and not _is_whole(label):
        raise ValueError(
            f"Unknown label type: continuous. The label {where} is {label}, but a class is a "
            f"string, a boolean or a whole number. {TO_REGRESSOR}"
        )
    return label


def _is_whole(number: Any) -> bool:
    try:
        return bool(number == int(number))
    except (OverflowError, TypeError):  # It is infinite, or complex.
        return False


def check_class_count(n_classes: int) -> None:
    """Refuse a number of classes that suggests a column of ids."""
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"The labels make {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. Check that "
            f"y is not a column of ids or measurements, or group the rare classes. {TO_REGRESSOR}"
        )


def unseen_odds(n_learnt: Any, n_seen: int) -> Any:
    """Return the odds of a class that has not yet appeared, against all those that have."""
    return 1.0 / (n_learnt + n_seen + 1)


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
    if type(y) is np.ndarray and y.ndim == 1:
        return y
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    vector = to_array(y, exact=True)
    if vector.ndim == 2 and vector.shape[1] == 1:
        column_or_1d(np.zeros((1, 1)), warn=True)
        return vector[:, 0]
    if vector.ndim != 1:
        refuse_lazy(y, "y")
        raise ValueError(f"y should be a 1d array of one label a row; got shape {vector.shape}.")
    return vector


def list_classes(classes: Any) -> list[Any]:
    """Return the labels in the argument `classes`, whatever its container."""
    if hasattr(classes, "__array__"):
        if (array := to_array(classes, exact=True)).ndim == 1:
            return array.tolist()
    elif np.iterable(classes) and not isinstance(classes, str):
        return list(classes)
    raise ValueError(f"classes must be a list of labels; got {classes!r}.")


def _with_declared(known: np.ndarray, classes: Any) -> np.ndarray:
    listed = list_classes(classes)
    union = set(known.tolist())
    if union.issuperset(listed):
        return known
    union.update(check_label(label, "in classes") for label in listed)
    check_class_count(len(union))
    return sort_classes(union)


def _appearing(
    known: list[Any], declared: bool, labels: list[Any], positions: Integers, weights: Floats
) -> list[Any]:
    """Return the labels that are new, in order of appearance."""
    first_row, seen, new = first_rows(positions, len(labels), weights), set(known), []
    for position in np.argsort(first_row)[: np.count_nonzero(first_row < len(positions))]:
        if labels[position] in seen:
            continue
        new.append(check_label(labels[position], f"in row {first_row[position]} of y"))
        if declared:
            raise ValueError(
                f"The label {new[-1]!r} in row {first_row[position]} of y is not among the "
                f"declared classes {known}. Pass it in `classes` to add it."
            )
        if len(new) > len(known) + 10_000:  # Surely ids: do not read them all.
            check_class_count(len(labels))
    check_class_count(len(known) + len(new))
    return new
