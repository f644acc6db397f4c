"""From river's dicts to a learner's rows."""

import math
import operator
import struct
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from skdrift._core.base import MAX_NARROW
from skdrift._data.arrays import is_missing

# A numeric feature is (key, None), and a category is (key, its string).
Feature = tuple[Hashable, str | None]


class Entries(NamedTuple):
    """A row's values by column, with the features that would need new columns, in order."""

    values: dict[int, float]
    new: list[Feature]


class Vocabulary:
    """The column of each feature, in the order in which they appeared."""

    def __init__(self, features: list[Feature]) -> None:
        self.features: list[Feature] = []
        self.numeric: dict[Hashable, int] = {}
        self._categories: dict[Hashable, dict[str, int]] = {}
        self.extend(features)

    def extend(self, features: list[Feature]) -> None:
        """Give the next columns to these features."""
        for key, category in features:
            if category is None:
                self.numeric[key] = len(self.features)
            else:
                self._categories.setdefault(key, {})[category] = len(self.features)
            self.features.append((key, category))
        # An itemgetter of one key gives no tuple, and wide rows may be sparse.
        width = len(self.features)
        self._packed_width = width if 1 < width <= MAX_NARROW and not self._categories else -1
        if self._packed_width > 0:
            self._get = operator.itemgetter(*self.numeric)
            self._pack = struct.Struct(f"{width}d").pack

    def pack(self, x: Mapping[Any, Any]) -> bytes | None:
        """Return the row as bytes if it is just a number for every column, as most rows are."""
        # A subclass of dict may invent the keys that it lacks.
        if len(x) != self._packed_width or type(x) is not dict:
            return None
        try:
            return self._pack(*self._get(x))
        except (KeyError, struct.error, OverflowError):
            return None

    def read(self, x: Mapping[Any, Any], *, grow: bool, place: str = "") -> Entries:
        """Check any row. Unknown features get the next columns if `grow`, or else are left out."""
        values: dict[int, float] = {}
        new: list[Feature] = []
        if not hasattr(x, "items"):
            raise TypeError(f"x must be a dict from feature name to value; got {type(x).__name__}.")
        for key, value in x.items():
            if not (grow or key in self.numeric or key in self._categories):
                continue
            if isinstance(value, str):
                column, category, value = self._categories.get(key, {}).get(value), str(value), 1.0
            else:
                column, category = self.numeric.get(key), None
                if type(value) is not float or math.isinf(value):
                    value = _as_number(value, key, place)
                if value != value and key in self._categories:
                    values.update(dict.fromkeys(self._categories[key].values(), math.nan))
                    if column is None:
                        continue
            if column is not None:
                values[column] = value
            elif grow:
                values[len(self.features) + len(new)] = value
                new.append((key, category))
        return Entries(values, new)


def _as_number(value: Any, key: Hashable, place: str) -> float:
    try:
        number = math.nan if is_missing(value) else math.ldexp(value, 0)  # float() reads bytes.
    except OverflowError:
        number = math.inf
    except TypeError:
        raise ValueError(
            f"Feature {key!r}{place} is {value!r}, but a feature is a number, a string for a "
            f"category, or None."
        ) from None
    if math.isinf(number):
        raise ValueError(f"Feature {key!r}{place} is infinity. Use None for a missing value.")
    return number
