"""The levels of a category, and their codes."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import chdtri

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema.spelling import parse

# Up to this many levels, each has an input of its own. Beyond it, they share a target encoding.
MAX_INDICATORS = 16
# Up to this many, trees split on the levels themselves. A level's bin is a byte.
MAX_SPLIT_LEVELS = 255
# Whenever this many more rows have been learnt, a category that has too many levels is pruned.
PRUNING_PERIOD = 4096

_CHANCE = 1e-3
_MAX_LEVELS = 60_000
_MAX_COUNTS = 2**21  # Of levels times classes.


@dataclass
class Levels:
    """Codes are given in order of appearance. A gap is the level None."""

    codes: dict[Hashable, int] = field(default_factory=dict)
    free: list[int] = field(default_factory=list)  # The codes of levels that were pruned.
    keeps_indicators: bool = False  # Whether the first levels have theirs beside the encoding.
    # Levels that spell numbers get no indicators while the number alone may be enough.
    waits: bool = False

    @property
    def n_codes(self) -> int:
        return len(self.codes) + len(self.free)

    @property
    def is_small(self) -> bool:
        return self.n_codes <= MAX_INDICATORS

    @property
    def n_indicators(self) -> int:
        if self.waits:
            return 0
        return self.n_codes if self.is_small else MAX_INDICATORS * self.keeps_indicators

    @property
    def capacity(self) -> int:
        """How many codes to make room for. It doubles, so that making room is cheap on average."""
        return 1 << max(self.n_codes, MAX_INDICATORS).bit_length()

    def copy(self) -> "Levels":
        return replace(self, codes=dict(self.codes), free=list(self.free))

    def add(self, level: Hashable) -> int:
        """Return a level's code, giving it one if it is new."""
        if level not in self.codes:
            self.codes[level] = self.free.pop() if self.free else len(self.codes)
        return self.codes[level]

    def follows_a_line(self, counts: Floats) -> bool:
        """Return whether the classes' log-odds are linear in the number, but for chance.

        `counts` has a row for each code, and a column for each class.
        """
        numbers = [parse(str(level)) for level in self.codes]
        codes = [code for code, number in enumerate(numbers) if isinstance(number, float)]
        if len(codes) < 3:
            return True
        x, counts = np.array([numbers[code] for code in codes], float), counts[codes]
        x /= np.abs(x).max() or 1.0
        hits, misses = counts + 0.5, counts.sum(axis=1, keepdims=True) - counts + 0.5
        weights = 1 / (1 / hits + 1 / misses)  # The inverse variances of the log-odds (Woolf's).
        shares, y = weights / weights.sum(axis=0), np.log(hits / misses)
        x, y = x[:, None] - x @ shares, y - (shares * y).sum(axis=0)
        slopes = (weights * x * y).sum(axis=0) / ((weights * x * x).sum(axis=0) + 1e-300)
        misfit = (weights * (y - slopes * x) ** 2).sum(axis=0).max()
        return bool(misfit < chdtri(len(codes) - 2, _CHANCE))

    def is_full(self, n_classes: int) -> bool:
        return len(self.codes) > _limit(n_classes)

    def prune(self, counts: Floats, n_classes: int) -> Integers:
        """Forget the levels with the fewest recent rows, and return their codes."""
        levels, codes = list(self.codes), np.array(list(self.codes.values()))
        n_pruned = len(codes) - 3 * _limit(n_classes) // 4
        first = self.n_indicators  # A code that has a coefficient must keep its level.
        pruned = first + np.argsort(counts[codes[first:]], kind="stable")[:n_pruned]
        self.free.extend(self.codes.pop(levels[index]) for index in pruned.tolist())
        return codes[pruned]


def _limit(n_classes: int) -> int:
    return min(_MAX_LEVELS, _MAX_COUNTS // n_classes)
