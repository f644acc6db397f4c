"""The levels of a category, and their codes."""

import hashlib
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import chdtri

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema import words
from skdrift._schema.spelling import parse

# Up to this many levels, each has an input of its own. Beyond it, they share a target encoding.
MAX_INDICATORS = 16
# Up to this many, trees split on the levels themselves. A level's bin is a byte.
MAX_SPLIT_LEVELS = 255
# Whenever this many more rows have been learnt, a category that has too many levels is pruned.
PRUNING_PERIOD = 4096
FIRST_REVIEW = 256

_LONGEST_LEVEL = 100
_SELDOM_REPEATS = 0.8  # Levels for each row.
_N_SAMPLED = 64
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
    # Free text keeps only the hashes of its first levels, in case it is a category after all.
    is_text: bool = False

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

    def find(self, level: Hashable) -> int:
        """Return a level's code, or −1."""
        return self.codes.get(self._kept(level), -1)

    def add(self, level: Hashable) -> int:
        """Return a level's code, giving it one if it is new and there is room; or else −1."""
        level = self._kept(level)
        if level not in self.codes and not (self.is_text and self.n_codes >= MAX_SPLIT_LEVELS):
            self.codes[level] = self.free.pop() if self.free else len(self.codes)
        return self.codes.get(level, -1)

    def holds_phrases(self, n_rows: int | None = None) -> bool:
        """Return whether a category is large, and its latest levels are free text."""
        seldom_repeat = n_rows is not None and self.n_codes > _SELDOM_REPEATS * n_rows
        latest = itertools.islice(reversed(self.codes), _N_SAMPLED)
        return not self.is_small and words.are_phrases(latest, seldom_repeat=seldom_repeat)

    def as_text(self) -> "Levels":
        """Return the levels with their codes, and with hashes in place of their words."""
        text = replace(self, codes={}, free=list(self.free), is_text=True)
        for level, code in self.codes.items():
            is_clash = text._kept(level) in text.codes
            text.codes[f"#{code}" if is_clash else text._kept(level)] = code
        return text

    def _kept(self, level: Hashable) -> Hashable:
        if self.is_text and level is not None:
            return f"#{words.hash_whole(level):08x}"
        return shortened(level) if type(level) is str else level

    def follows_a_line(self, effects: Floats, precisions: Floats) -> bool:
        """Return whether the levels' effects, a row for each code, are linear but for chance."""
        numbers = [parse(str(level)) for level in self.codes]
        codes = [code for code, number in enumerate(numbers) if isinstance(number, float)]
        if len(codes) < 3:
            return True
        x, y, weights = (
            np.array([numbers[code] for code in codes], float),
            effects[codes],
            precisions[codes],
        )
        x /= np.abs(x).max() or 1.0
        shares = weights / weights.sum(axis=0)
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


def is_free_text(cells: Sequence[Hashable]) -> bool:
    """Return whether a model would find a column to be free text, by its first review."""
    levels, first = Levels(), [cell for cell in cells if cell is not None][:FIRST_REVIEW]
    for cell in first:
        if levels.is_small and words.is_sentence(cell):
            return True
        levels.add(cell)
    return levels.holds_phrases(len(first))


def shortened(text: str) -> str:
    """Return a name for a level that cannot fill the memory."""
    if len(text) <= _LONGEST_LEVEL:
        return text
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
    return f"{text[:20]}…{digest}"


def _limit(n_classes: int) -> int:
    return min(_MAX_LEVELS, _MAX_COUNTS // n_classes)
