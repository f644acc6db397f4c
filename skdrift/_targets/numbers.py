"""Targets that are numbers: their checks, and what stands in a model for `Classes`."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema.cells import is_missing
from skdrift._targets.labels import Targets, check_weights, to_vector

_LARGEST = 1e280  # Targets are cut here, so that sums of them are finite.
_MOST_CODES = 20
_PLAIN = frozenset([float, int, np.float64])


@dataclass
class Numbers:
    """A number is its own code, and a forecast is a mean and a spread."""

    ordered: bool  # Whether the model's columns are ordered.

    listed: ClassVar[np.ndarray] = np.empty(0)
    codes: ClassVar[dict[Any, int]] = {}
    encodings: ClassVar = ("", "mean target")

    def check(self, y: Any, sample_weight: Any, class_weight: Any, classes: Any = None) -> Targets:
        """Check targets and their weights. That of a row of weight 0 is not looked at."""
        y = to_vector(y)
        weights = check_weights(sample_weight, len(y))
        values = np.nan_to_num(read_numbers(y, may_lack=weights == 0)).clip(-_LARGEST, _LARGEST)
        return Targets(*np.unique(values, return_inverse=True), weights, self.listed, False)

    def accept(self, targets: Targets) -> None:
        """Do nothing: no number is new."""

    def note_batch(self, targets: Targets) -> None:
        """Do nothing."""

    def grows_by(self, label: Any) -> bool:
        return False

    def knows(self, targets: Targets) -> bool:
        return True

    def encode(self, targets: Targets, rows: slice) -> Floats:
        return targets.labels[targets.positions[rows]]

    def encode_one(self, label: Any) -> float | None:
        """Return a plain number, or None if it has to be checked."""
        return label if type(label) in _PLAIN and abs(label) <= _LARGEST else None

    def checkpoint(self) -> Callable[[], None]:
        return lambda: None

    def decode(self, forecasts: Floats, n_learnt: Any) -> Floats:
        return forecasts

    def by_code(self, forecasts: Floats, n_codes: int) -> Floats:
        return forecasts

    def export(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls(**saved)


def read_numbers(y: Any, *, may_lack: Any = False, name: str = "y") -> Floats:
    """Return targets as floats. Only in the rows that `may_lack` one can it be NaN or infinite."""
    y = to_vector(y)
    if y.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    if y.dtype.kind not in "biuf":
        y = np.array([_to_number(value, row, name) for row, value in enumerate(y)])
    with np.errstate(over="ignore"):
        values = y.astype(np.float64)
    if (is_bad := ~(np.isfinite(values) | may_lack)).any():
        row = int(is_bad.argmax())
        what = "missing (NaN)" if np.isnan(values[row]) else "infinite"
        raise ValueError(f"The target in row {row} of {name} is {what}. Leave such rows out.")
    return values


def _to_number(value: Any, row: int, name: str) -> float:
    if is_missing(value):
        return np.nan
    if not isinstance(value, Real | Decimal | np.bool_) or isinstance(value, np.timedelta64):
        shown = value.item() if isinstance(value, np.str_) else value
        raise ValueError(
            f"The target in row {row} of {name} is {shown!r}, which is not a number. Convert it "
            f"or, to predict a class, use a classifier."
        )
    try:
        return float(value)
    except OverflowError:
        return np.inf


def look_measured(labels: list[Any], counts: Integers) -> bool:
    """Return whether distinct labels, with these counts, are more like amounts than classes.

    Fractions are. So are many whole numbers, unless they are consecutive and none is very rare.
    """
    if not all(isinstance(each, Real | Decimal) and not isinstance(each, bool) for each in labels):
        return False
    values = np.array(labels, float)
    if (values != values.round()).any():
        return True
    return len(values) > _MOST_CODES and (np.ptp(values) >= len(values) or counts.min() < 3)
