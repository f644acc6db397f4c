"""An estimator's parameters, as a model takes them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

from skdrift._experts import long_trees
from skdrift._experts.base import Expert
from skdrift._parameters import check_flag
from skdrift._schema.tables import Table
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
    text_features: Sequence[Hashable] | None = ()  # None if they are to be found.
    # The parameters on which a model's arrays depend, and which therefore cannot change.
    fixed: Mapping[str, Any] = field(default_factory=dict)
    numeric: bool = False
    time: Hashable = "auto"
    max_rows: int = 0
    n_jobs: int | None = None
    series: Sequence[Hashable] | None = None

    @property
    def n_threads(self) -> int:
        return effective_n_jobs(self.n_jobs) if self.n_jobs else 1

    @property
    def seed(self) -> int:
        return self.fixed.get("random_state") or 0

    @property
    def declared(self) -> list[Hashable]:
        """The columns that the user has called categories, text or keys."""
        return [*self.categorical_features, *(self.series or ()), *(self.text_features or ())]

    @property
    def names_time(self) -> bool:
        return self.time not in ("auto", None)

    def declared_positions(self, table: Table) -> tuple[list[int], list[int] | None]:
        """Return the positions in a table of the declared categories and keys, and of texts."""
        texts, columns = self.text_features, (table.names, table.n_columns)
        return (
            positions("categorical_features", self.categorical_features, *columns)
            + self.key_positions(table),
            None if texts is None else positions("text_features", texts, *columns),
        )

    def key_positions(self, table: Table) -> list[int]:
        """Return the positions in a table of the columns that name a series."""
        return positions("series", self.series or (), table.names, table.n_columns)

    def time_position(self, table: Table, names: Sequence[Hashable] | None) -> int:
        """Return the position of the column `time` in a table, or else among the first `names`."""
        return positions("time", [self.time], table.names or names, table.n_columns)[0]


def positions(
    parameter: str, wanted: Sequence[Hashable], names: Sequence[Hashable] | None, n_columns: int
) -> list[int]:
    """Return where the columns are that a parameter gives by name, by position or by a mask."""
    if wanted and all(isinstance(entry, bool) for entry in wanted):
        if len(wanted) != n_columns:
            raise ValueError(f"{parameter} is a mask of {len(wanted)} columns; X has {n_columns}.")
        return [position for position, marked in enumerate(wanted) if marked]
    found = []
    for entry in wanted:
        if isinstance(entry, int) and -n_columns <= entry < n_columns:
            found.append(entry % n_columns)
        elif names is not None and entry in names:
            found.append(list(names).index(entry))
        else:
            has = (
                f"the columns {[name for name in names if name is not None]}"
                if names
                else f"{n_columns} unnamed columns"
            )
            raise ValueError(f"{parameter} names {entry!r}, but X has {has}.")
    return found


def check_settings(
    experts: tuple[Expert, ...],
    *,
    pooled: bool = True,
    numeric: bool = False,
    standardize: Any = True,
    fit_intercept: Any = True,
    class_weight: Any = None,
    delay: Any = 0,
    categorical_features: Any = "from_dtype",
    text_features: Any = (),
    estimators: Any = None,
    time: Any = "auto",
    max_rows: Any = 0,
    n_jobs: Any = None,
    series: Any = None,
    **fixed: Any,
) -> Settings:
    """Check the parameters that estimators share. Any others given are those that are fixed."""
    check_flag("standardize", standardize)
    check_flag("fit_intercept", fit_intercept)
    check_class_weight(class_weight)
    if not (isinstance(delay, str) and delay == "auto"):
        if not isinstance(delay, Integral) or isinstance(delay, bool) or delay < 0:
            raise ValueError(f"delay must be 'auto' or a number of rows, >= 0; got {delay!r}.")
        delay = int(delay)
    if not isinstance(max_rows, Integral) or isinstance(max_rows, bool) or max_rows < 0:
        raise ValueError(f"max_rows must be a number of rows, >= 0; got {max_rows!r}.")
    time = time.item() if isinstance(time, np.generic) else time
    if isinstance(time, bool) or not isinstance(time, str | int | tuple | None):
        raise ValueError(
            f"time must be 'auto', None, or a column's name or position; got {time!r}."
        )
    declared = _check_columns("categorical_features", categorical_features, "from_dtype") or []
    texts = _check_columns("text_features", text_features, "auto")
    if series is not None:
        is_one = isinstance(series, str | Integral) and not isinstance(series, bool)
        series = _check_columns("series", np.ravel([series]) if is_one else series, None)
        if time is None:
            raise ValueError("series needs a time. Name its column in `time`, or leave 'auto'.")
        fixed |= {"series": series, "time": time}
    estimators = _check_estimators(estimators, numeric)
    taken = {name for expert in experts for name in expert.names} | set(long_trees.NAMES)
    for name, _ in estimators:
        if name in taken:
            raise ValueError(f"estimators must be named apart from other experts; got {name!r}.")
        taken.add(name)
    if "random_state" in fixed and not isinstance(fixed["random_state"], Integral):
        fixed["random_state"] = None  # A generator gives another seed each time, which is not used.
    fixed |= {"standardize": bool(standardize), "fit_intercept": bool(fit_intercept)}
    fixed |= {"categorical_features": declared, "text_features": texts, "estimators": estimators}
    return Settings(
        experts,
        pooled,
        standardize,
        fit_intercept,
        class_weight,
        delay,
        declared,
        estimators,
        texts,
        fixed,
        numeric,
        time,
        int(max_rows),
        check_jobs(n_jobs),
        series,
    )


def _check_columns(parameter: str, features: Any, default: str | None) -> list[Hashable] | None:
    """Return a list of columns, or None for the default."""
    if features is None or (isinstance(features, str) and features == default):
        return [] if features is None else None
    if not isinstance(features, str | Mapping) and np.iterable(features):
        entries = [entry.item() if isinstance(entry, np.generic) else entry for entry in features]
        if all(isinstance(entry, Hashable) for entry in entries):
            return entries
    raise ValueError(
        f"{parameter} must be {default!r}, or a list of the names or positions of columns; got "
        f"{features!r}."
    )


def _check_estimators(estimators: Any, numeric: bool) -> list[tuple[str, Any]]:
    pairs = [] if estimators is None else estimators
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in pairs
    ):
        raise ValueError(f"estimators must be a list of (name, estimator); got {estimators!r}.")
    for name, estimator in pairs:
        if not (isinstance(estimator, FrozenEstimator) or hasattr(estimator, "partial_fit")):
            raise ValueError(
                f"estimators must be able to learn along, and {name!r} has no partial_fit. Wrap it "
                f"in FrozenEstimator if it is fitted"
                f"{'' if numeric else ', or in SlidingWindowClassifier to refit it'}."
            )
        if numeric and (hasattr(estimator, "predict_proba") or not hasattr(estimator, "predict")):
            raise ValueError(f"estimators must be regressors, and {name!r} is not one.")
        if not numeric and not hasattr(estimator, "predict_proba"):
            raise ValueError(f"estimators must be probabilistic; {name!r} has no predict_proba.")
    return [(name, estimator) for name, estimator in pairs]


def check_jobs(n_jobs: Any) -> int | None:
    is_whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if n_jobs is not None and not (is_whole and n_jobs):
        raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    return n_jobs and int(n_jobs)


def check_seed(random_state: Any) -> int:
    """Return a seed for the experts."""
    try:
        return int(check_random_state(random_state).randint(2**31))
    except ValueError:
        raise ValueError(
            f"random_state must be an integer >= 0, a RandomState or None; got {random_state!r}."
        ) from None
