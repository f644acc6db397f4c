"""How columns are known: by a position or a key of river's dicts, and their parts by a tuple."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from skdrift._jit.arrays import Integers
from skdrift._schema import cells

Key = Hashable
Feature = tuple[int, Key, int]  # As in `Layout`, with a key for the source.


def part(key: Key, name: str, separator: str = ": ") -> Key:
    """Return the key of something that is made from a column, such as a date's weekday."""
    return key, separator, name


def moment_parts(key: Key) -> list[Key]:
    """Return the keys of the numbers that stand for a date or a time."""
    return [part(key, name) for name in cells.MOMENT_PARTS]


def owner(key: Key) -> Key:
    """Return the user's column from which a part is made."""
    return key[0] if type(key) is tuple and len(key) == 3 and key[1] in (": ", "=") else key


def indices_of(keys: Iterable[Key], numbers: dict[Any, int] | range) -> Integers:
    """Return the index of each key among some numbers, or −1."""
    if isinstance(numbers, range):
        return np.array([key if key in numbers else -1 for key in keys], np.int64)
    return np.array([numbers.get(key, -1) for key in keys], np.int64)
