"""The table: the features that trees and neighbours see, which are bounded however wide X is."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from skdrift._jit.arrays import Integers
from skdrift._schema.keys import Feature, Key, owner
from skdrift._schema.rows import LEVEL, NUMBER, SHARE, SUMMARY, TARGET

MAX_NUMBERS = 768
_MAX_LEVEL_FEATURES = 128
_MAX_ENCODINGS = 64
_MAX_SUMMARISED_CLASSES = 32


class Selection:
    """Features in order. Each keeps its place among the others for as long as it stays."""

    def __init__(self, features: Iterable[Feature] = ()) -> None:
        self.features = dict.fromkeys(features)

    def keys(self, kind: int) -> list[Key]:
        """Return the sources of the features of one kind."""
        return [key for own, key, _ in self.features if own == kind]

    def add(self, features: Iterable[Feature]) -> None:
        """Add as many as there is room for, sorted, so that the order of a dict cannot matter."""
        if new := sorted(set(features).difference(self.features), key=_rank):
            n_numbers = len(self.keys(NUMBER))
            n_others = len(self.features) - n_numbers - len(self.keys(TARGET) + self.keys(SUMMARY))
            room = {True: MAX_NUMBERS - n_numbers, False: _MAX_LEVEL_FEATURES - n_others}
            for feature in new:
                room[feature[0] == NUMBER] -= 1
                if room[feature[0] == NUMBER] >= 0:
                    self.features[feature] = None

    def replace(self, kinds: Sequence[int], features: Iterable[Feature]) -> None:
        """Have just these features of some kinds."""
        wanted = dict.fromkeys(features)
        kept = (each for each in self.features if each[0] not in kinds or each in wanted)
        self.features = dict.fromkeys(kept) | wanted

    def encode(self, classes: Sequence[int], texts: Sequence[Key], *, of_all: bool) -> bool:
        """Give the large categories, or all, an encoding a class; return whether all have room."""
        large = [key for key in self.keys(LEVEL if of_all else SHARE) if key not in texts]
        encoded = large[: _MAX_ENCODINGS // len(classes)]
        self.replace([TARGET], ((TARGET, key, code) for key in encoded for code in classes))
        return len(encoded) == len(large)

    def summarise(self, sources: Iterable[int], classes: Sequence[int]) -> None:
        """Stand in for what is left out by the log-odds of the experts that do see it."""
        codes = classes[:_MAX_SUMMARISED_CLASSES]
        self.replace([SUMMARY], ((SUMMARY, source, code) for source in sources for code in codes))


def moves(old: Sequence[Feature], new: Sequence[Feature]) -> Integers | None:
    """Return each feature's old index or −1, or None if features have only been appended."""
    if new[: len(old)] == old:
        return None
    places = {feature: index for index, feature in enumerate(old)}
    return np.array([places.get(feature, -1) for feature in new], np.int64)


def _rank(feature: Feature) -> tuple[float, str, int, str]:
    """Order features by their column's position or, failing that, by its key."""
    column = owner(feature[1])
    position = column if isinstance(column, int) else math.inf
    return position, repr(column), feature[0], repr(feature[1])
