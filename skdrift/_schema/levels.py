"""The levels of a category, and their codes."""

import hashlib
from collections import Counter, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from scipy.special import chdtri

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema import cells, words
from skdrift._schema.cells import Kind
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
_RARE = 5  # In recent rows.
_CHANCE = 1e-3
_MAX_LEVELS = 60_000
_MAX_COUNTS = 2**21  # Of levels times classes.


class Traits(NamedTuple):
    """All that a level tells about its column, and all that a pickle keeps of it for that."""

    n_words: float
    items: dict[int, bool]  # From `words.hash_items`.
    spells: str | None
    zone: Any
    is_digits: bool


@dataclass
class Levels:
    """Codes are given in order of appearance. A gap is the level None.

    A pickle knows most levels only by their `digest`. They return to `codes` as they are met.
    """

    codes: dict[Hashable, int] = field(default_factory=dict)
    hashed: dict[Hashable, int] = field(default_factory=dict)
    n_codes: int = 0
    # The latest new levels or, if they have been through a pickle, their `Traits`.
    latest: deque[Any] = field(default_factory=lambda: deque(maxlen=_N_SAMPLED))
    free: list[int] = field(default_factory=list)  # The codes of levels that were pruned.
    keeps_indicators: bool = False  # Whether the first levels have theirs beside the encoding.
    # Levels that spell numbers get no indicators while the number alone may be enough.
    waits: bool = False
    # Free text keeps only the hashes of its first levels, in case it is a category after all.
    is_text: bool = False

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
        latest = deque(self.latest, _N_SAMPLED)
        return replace(self, codes=dict(self.codes), free=list(self.free), latest=latest)

    def export(self, counts: Floats) -> dict[str, Any]:
        """Return plain values. A large category names only common levels with a coefficient."""
        codes, hashed = {}, {}
        for code, level in self.by_code().items():
            is_named = self.is_small or (code < self.n_indicators and counts[code] >= _RARE)
            if level is None or self.is_text or (is_named and type(level) is not bytes):
                codes[level] = code
            else:
                hashed[digest(level)] = code
        latest = [each and tuple(each) for each in map(self._traits, self.latest)]
        return vars(self) | {
            "codes": codes,
            "hashed": hashed,
            "free": [*self.free],
            "latest": latest,
        }

    def hide(self, levels: np.ndarray) -> np.ndarray:
        """Return a column of learnt rows, with hashes unless the category is small."""
        if self.is_text:
            return np.fromiter(words.hash_cells(levels), object, len(levels))
        hidden = (v if v is None or self.is_small else digest(self._kept(v)) for v in levels)
        return np.fromiter(hidden, object, len(levels))

    def by_code(self) -> dict[int, Hashable]:
        """Return each code's level, or else its digest, in order."""
        levels = {
            code: level for known in (self.hashed, self.codes) for level, code in known.items()
        }
        return dict(sorted(levels.items()))

    def find(self, level: Hashable) -> int:
        """Return a level's code, or −1."""
        return self._find(self._kept(level))

    def add(self, level: Hashable) -> int:
        """Return a level's code, giving it one if it is new and there is room; or else −1."""
        code = self._find(kept := self._kept(level))
        if code < 0 and not (self.is_text and self.n_codes >= MAX_SPLIT_LEVELS):
            self.n_codes += not self.free
            code = self.codes[kept] = self.free.pop() if self.free else self.n_codes - 1
            self.latest.append(level)
        return code

    def _find(self, kept: Hashable) -> int:
        code = self.codes.get(kept, -1)
        if code < 0 and self.hashed:
            code = self.hashed.get(digest(kept), -1)
            if code >= 0 and type(kept) is not bytes:
                self.codes[kept] = code
        return code

    def _traits(self, level: Any) -> Traits | None:
        if isinstance(level, tuple):
            level = Traits(*level)
            return level._replace(n_words=0, items={}) if self.is_text else level
        if type(level) is not str:
            return Traits(0, {}, None, None, False) if type(level) is bytes else None
        kind, text = cells.kind_of(level) or Kind(cells.TEXT), "" if self.is_text else level
        is_digits = bool(kind.spells) and level.strip().isdigit()
        return Traits(
            words.count_words(text), words.hash_items(text), kind.spells, kind.zone, is_digits
        )

    def sample(self) -> list[Traits]:
        """Return the traits of the latest levels that are strings."""
        return list(filter(None, map(self._traits, self.latest)))

    def holds_phrases(self, n_rows: float = np.inf) -> bool:
        """Return whether a category is large, and its latest levels are free text or lists."""
        if self.is_small or not (sample := self.sample()):
            return False
        seldom_repeat = self.n_codes > _SELDOM_REPEATS * n_rows
        if words.are_phrases([each.n_words for each in sample], seldom_repeat=seldom_repeat):
            return True
        are_many = self.n_codes > min(n_rows / 2, MAX_SPLIT_LEVELS) and len(sample) > MAX_INDICATORS
        return are_many and words.are_lists(
            [each.items for each in sample], seldom_repeat=seldom_repeat
        )

    def spelling(self, kind: Kind) -> Kind:
        """Return a text column's kind, with the numbers or dates that its latest levels spell.

        It loses that reading only if at most one level fits it, or another kind is more common.
        """
        sample = self.sample()
        spelt = [each for each in sample if each.spells]
        if kind.declared and not kind.spells:  # In a category dtype, only non-integers count.
            spelt = [each for each in spelt if each.spells == cells.NUMBER and not each.is_digits]
        votes = Counter(each.spells for each in spelt)
        n_own = sum(n for name, n in votes.items() if cells.fit(kind.spells, name))
        for name, n in votes.most_common(1):
            if n >= max(2, len(sample) / 4) and n > n_own * (1 if self.is_small else 2):
                zone = next(each.zone for each in spelt if each.spells == name)
                return kind._replace(spells=name, zone=zone)
        is_stray = self.is_small and n_own <= 1 < len(sample) - n_own
        return kind._replace(spells=None, zone=None) if is_stray else kind

    def as_text(self) -> "Levels":
        """Return the levels with their codes, and with hashes in place of their words."""
        text = replace(self.copy(), codes={}, hashed={}, is_text=True)
        for code, level in self.by_code().items():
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
        return self.n_codes - len(self.free) > _limit(n_classes)

    def prune(self, counts: Floats, n_classes: int) -> Integers:
        """Forget the levels with the fewest recent rows, and return their codes."""
        codes = np.setdiff1d(np.arange(self.n_codes), self.free)
        n_pruned = len(codes) - 3 * _limit(n_classes) // 4
        first = self.n_indicators  # A code that has a coefficient must keep its level.
        pruned = first + np.argsort(counts[codes[first:]], kind="stable")[:n_pruned]
        gone = set(codes[pruned].tolist())
        self.hashed = {level: code for level, code in self.hashed.items() if code not in gone}
        for level in [level for level, code in self.codes.items() if code in gone]:
            del self.codes[level]
        self.free.extend(codes[pruned].tolist())
        return codes[pruned]


def sampled(values: Sequence[Hashable]) -> Levels:
    """Return the levels of a column's first real values, as many as a first review sees."""
    levels = Levels()
    for value in [value for value in values if value is not None][:FIRST_REVIEW]:
        levels.add(value)
    return levels


def is_free_text(values: Sequence[Hashable]) -> bool:
    """Return whether a model would find a column to be free text, by its first review."""
    first = [value for value in values if value is not None][:FIRST_REVIEW]
    has_sentence = any(map(words.is_sentence, list(dict.fromkeys(first))[: MAX_INDICATORS + 1]))
    return has_sentence or sampled(first).holds_phrases(len(first))


def digest(level: Hashable) -> bytes:
    """Return a level's hash, the same in every process. It starts as `words.hash_whole` does."""
    if type(level) is bytes:
        return level
    text = repr(level).encode()
    return crc32(text).to_bytes(4, "little") + hashlib.blake2s(text).digest()[:4]


def shortened(text: str) -> str:
    """Return a name for a level that cannot fill the memory."""
    if len(text) <= _LONGEST_LEVEL:
        return text
    suffix = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
    return f"{text[:20]}…{suffix}"


def _limit(n_classes: int) -> int:
    return min(_MAX_LEVELS, _MAX_COUNTS // n_classes)
