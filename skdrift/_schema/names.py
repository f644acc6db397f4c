"""The names of a frame's columns, and their check against those of the first batch."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skdrift._schema.arrays import refuse_lazy
from skdrift._schema.cells import is_missing


def column_names(X: Any) -> list[Any] | None:
    """Return the column names of a frame, or None for anything else."""
    refuse_lazy(X, "X")
    names: Any = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    return None if names is None else names.tolist() if hasattr(names, "tolist") else list(names)


def feature_names(X: Any) -> list[Any] | None:
    """Return the names to record for a first batch. Strings mixed with other types are refused."""
    names = column_names(X)
    if names is None or are_strings(names):
        return names
    validate_data(BaseEstimator(), X, skip_check_array=True)
    return _comparable(names)


def changed_names(
    names: Sequence[Any],
    *,
    add: Iterable[str] = (),
    drop: Iterable[str] = (),
    rename: Mapping[str, str] | None = None,
) -> list[str]:
    """Check a change of columns, and return the names of the kept ones and then of the new."""
    add, drop = ([each] if isinstance(each, str) else list(each) for each in (add, drop))
    rename = dict(rename or {})
    if unknown := [name for name in (*drop, *rename) if name not in names]:
        raise ValueError(f"There is no column {unknown[0]!r}; the columns are {list(names)}.")
    if both := [name for name in drop if name in rename]:
        raise ValueError(f"{both[0]!r} cannot be both dropped and renamed.")
    new = [*(rename.get(name, name) for name in names if name not in drop), *add]
    if others := [name for name in new if not (isinstance(name, str) and name)]:
        raise ValueError(f"A column's name must be a string that is not empty; got {others[0]!r}.")
    if twice := [name for name, count in Counter(new).items() if count > 1]:
        raise ValueError(f"There would be two columns named {twice[0]!r}.")
    if not new:
        raise ValueError("No column would be left.")
    return list(map(str, new))


def are_strings(names: list[Any]) -> bool:
    """Return whether scikit-learn would record these names."""
    return all(type(name) is str for name in names)


def are_positions(names: list[Any]) -> bool:
    """Return whether these are the names that pandas gives to the columns of an array."""
    return names == list(range(len(names)))


def check_names(X: Any, expected: list[Any] | None, owner: str, *, can_change: bool) -> None:
    """Refuse other column names than those seen first, or warn if only one side has any.

    This is what scikit-learn does with strings, for names of any type.
    """
    names = column_names(X)
    names = names and _comparable(names)
    if names == expected:
        return
    if names and expected and _can_be_compared(names, expected):
        if are_strings(names) and are_strings(expected):  # scikit-learn lists the differences.
            probe = BaseEstimator()
            probe.feature_names_in_ = np.array(expected, dtype=object)
            try:
                validate_data(probe, X, reset=False, skip_check_array=True, ensure_2d=False)
            except ValueError as error:
                advice = "If the columns have changed for good, call change_columns."
                is_remedy = can_change and set(names) != set(expected)
                raise ValueError(f"{error}{advice * is_remedy}") from None
        raise ValueError(
            f"The feature names should match those that were passed during fit, in the same "
            f"order. They were {expected}, and X has {names}."
        )
    if expected and not are_positions(expected):
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
        warnings.warn(message, stacklevel=2)
    elif names and not are_positions(names):
        message = f"X has feature names, but {owner} was fitted without feature names"
        warnings.warn(message, stacklevel=2)


def _can_be_compared(names: list[Any], others: list[Any]) -> bool:
    """Beside strings, positions count as no names at all."""
    pairs = (names, others), (others, names)
    return not any(are_positions(one) and are_strings(other) for one, other in pairs)


def _comparable(names: Iterable[Any]) -> list[Any]:
    """Put None for each missing name, since NaN is not equal to itself."""
    return [name if type(name) in (str, int) else _without_nan(name) for name in names]


def _without_nan(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(_comparable(name))
    return None if is_missing(name) else name
