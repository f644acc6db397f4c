"""A classifier's parameters, as a model takes them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from skdrift._experts.base import Expert
from skdrift._parameters import check_flag
from skdrift._targets.labels import check_class_weight


@dataclass(frozen=True)
class Settings:
    """Checked parameters."""

    experts: tuple[Expert, ...]
    pooled: bool = True
    standardize: bool = True
    fit_intercept: bool = True
    class_weight: Mapping[Any, float] | str | None = None
    delay: int | str = 0
    categorical_features: Sequence[Hashable] = ()
    estimators: Sequence[tuple[str, Any]] = ()
    # The parameters on which a model's arrays depend, and which therefore cannot change.
    fixed: Mapping[str, Any] = field(default_factory=dict)

    def declared_positions(self, names: Sequence[Hashable] | None, n_columns: int) -> list[int]:
        """Return the positions of the columns that `categorical_features` names."""
        wanted = list(self.categorical_features)
        if wanted and all(isinstance(entry, bool) for entry in wanted):
            if len(wanted) != n_columns:
                raise ValueError(
                    f"categorical_features is a mask of {len(wanted)} columns; X has {n_columns}."
                )
            return [position for position, marked in enumerate(wanted) if marked]
        positions = []
        for entry in wanted:
            if isinstance(entry, int) and -n_columns <= entry < n_columns:
                positions.append(entry % n_columns)
            elif names is not None and entry in names:
                positions.append(list(names).index(entry))
            else:
                has = (
                    f"has the columns {list(names)}"
                    if names
                    else f"has {n_columns} unnamed columns"
                )
                raise ValueError(f"categorical_features names {entry!r}, but X {has}.")
        return positions


def check_settings(
    experts: tuple[Expert, ...],
    *,
    pooled: bool = True,
    standardize: Any = True,
    fit_intercept: Any = True,
    class_weight: Any = None,
    delay: Any = 0,
    categorical_features: Any = "from_dtype",
    estimators: Any = None,
    **fixed: Any,
) -> Settings:
    """Check the parameters that classifiers share. Any others given are those that are fixed."""
    check_flag("standardize", standardize)
    check_flag("fit_intercept", fit_intercept)
    check_class_weight(class_weight)
    if not (isinstance(delay, str) and delay == "auto"):
        if not isinstance(delay, Integral) or isinstance(delay, bool) or delay < 0:
            raise ValueError(f"delay must be 'auto' or a number of rows, >= 0; got {delay!r}.")
        delay = int(delay)
    declared, estimators = _check_declared(categorical_features), _check_estimators(estimators)
    taken = {name for expert in experts for name in expert.names}
    for name, _ in estimators:
        if name in taken:
            raise ValueError(f"estimators must be named apart from other experts; got {name!r}.")
        taken.add(name)
    fixed |= {"standardize": bool(standardize), "fit_intercept": bool(fit_intercept)}
    fixed |= {"categorical_features": declared, "estimators": estimators}
    return Settings(
        experts,
        pooled,
        standardize,
        fit_intercept,
        class_weight,
        delay,
        declared,
        estimators,
        fixed,
    )


def _check_declared(features: Any) -> list[Hashable]:
    if features is None or (isinstance(features, str) and features == "from_dtype"):
        return []
    if not isinstance(features, str | Mapping) and np.iterable(features):
        entries = [entry.item() if isinstance(entry, np.generic) else entry for entry in features]
        if all(isinstance(entry, Hashable) for entry in entries):
            return entries
    raise ValueError(
        f"categorical_features must be 'from_dtype', or a list of the names or positions of "
        f"columns; got {features!r}."
    )


def _check_estimators(estimators: Any) -> list[tuple[str, Any]]:
    pairs = [] if estimators is None else estimators
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in pairs
    ):
        raise ValueError(f"estimators must be a list of (name, classifier); got {estimators!r}.")
    for name, estimator in pairs:
        if not (isinstance(estimator, FrozenEstimator) or hasattr(estimator, "partial_fit")):
            raise ValueError(
                f"estimators must be able to learn along, and {name!r} has no partial_fit. Wrap it "
                f"in FrozenEstimator if it is fitted, or in SlidingWindowClassifier to refit it."
            )
        if not hasattr(estimator, "predict_proba"):
            raise ValueError(f"estimators must be probabilistic; {name!r} has no predict_proba.")
    return [(name, estimator) for name, estimator in pairs]
