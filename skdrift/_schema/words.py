"""Free text: telling it from the names of categories, and hashing it into terms."""

import functools
import itertools
import operator
import re
import struct
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any
from zlib import crc32

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from skdrift._jit.arrays import Integers
from skdrift._schema.spelling import MONTH, looks_like, parse

# A longer text keeps the terms with the smallest hashes, so that two such texts keep the same ones.
MAX_TERMS = 8192
COLUMN_SHIFT = 32  # A row's terms carry the number of their text column above this many bits.

_SENTENCE = 6  # In words, as the next two are.
_PHRASE = 3.0
_SHORT_PHRASE = 1.8
_LIST = 1.5  # In items that are not in most other values.
_GLANCE = 500  # Words are counted in this many characters.

# Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese, in which each character is a token.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Accents, and the blocks from Hebrew to Sinhala, whose vowel signs `\w` leaves out.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0980-\u0dff"
_LETTER = f"[^\\W{_UNSPACED}]"
TOKEN = f"{_LETTER}+(?:[{_MARKS}]+{_LETTER}*)*|[^\\s.,]"
_tokenize = CountVectorizer(token_pattern=TOKEN).build_analyzer()
_stem = operator.itemgetter(slice(4))
_find_unspaced = re.compile(f"[{_UNSPACED}]").findall
_find_words = re.compile(r"(?<!\S)[^\w\s]*[^\W\d][^\s\d]*(?!\S)").findall
_split_items = re.compile(r"[,;|/?&=#]").split
_is_item = re.compile(rf"(?!{MONTH}$)[^\W\d_](?:[^\d@:]*[^\W\d_])?\d{{0,3}}").fullmatch
_find_code = re.compile(r"^.?.?$|\d|[A-Z].*[A-Z]|[a-z][A-Z]").search


def count_words(text: str) -> float:
    """Return roughly how many words a text starts with. A piece with a digit is a code."""
    text = text[:_GLANCE]
    return 0 if looks_like(text) else max(len(_find_words(text)), len(_find_unspaced(text)) / 3)


def is_sentence(level: Any) -> bool:
    """Return whether one value is enough to show that its column is free text."""
    return isinstance(level, str) and count_words(level) >= _SENTENCE


def hash_items(text: str) -> dict[int, bool]:
    """Return the hash of each item of a list or a path, and whether it is a word and no code."""
    pieces = _split_items(text[:_GLANCE])[: -1 if len(text) > _GLANCE else None]
    items = (item.strip(" '\"[]{}()") for item in pieces)
    return {hash_whole(item): not _find_code(item.split()[0]) for item in filter(_is_item, items)}


def are_lists(values: Sequence[dict[int, bool]], *, seldom_repeat: bool) -> bool:
    """Return whether distinct values, after `hash_items`, are tags or paths.

    Items that most values share, such as a host, are ignored. A code counts as half a word, and
    only if it recurs. If whole values seldom repeat, a recurring word in most of them is enough.
    """
    counts = Counter(item for value in values for item in value.items())
    varying = [(is_word, n) for (_, is_word), n in counts.items() if n < 0.9 * len(values)]
    n_items = sum(n if is_word else n / 2 for is_word, n in varying if is_word or n > 1)
    n_shared = sum(n for is_word, n in varying if is_word and n > 1)
    return n_items > _LIST * (len(values) - 1) or (seldom_repeat and 2 * n_shared > len(values))


def are_phrases(counts: Sequence[float], *, seldom_repeat: bool) -> bool:
    """Return whether the levels of a large category, with so many words, are free text."""
    return sum(counts) >= (_SHORT_PHRASE if seldom_repeat else _PHRASE) * max(len(counts), 1)


def hash_whole(cell: Any) -> int:
    """Return the hash of a whole text, which may have been through `hash_cells` already."""
    if type(cell) is bytes:
        return int.from_bytes(cell[:4], "little")
    return crc32(repr(cell).encode())


@functools.lru_cache(maxsize=8)  # A row is often learnt just after it has been predicted.
def _hash_terms(cell: Any) -> bytes:
    """Return the hashes of a whole text, and of its words, their stems and their pairs."""
    tokens = _tokenize(unicodedata.normalize("NFKC", str(cell).encode(errors="replace").decode()))
    encoded = list(map(str.encode, tokens))
    words = list(map(crc32, encoded))
    # A hash that starts from another's value is that of the two pieces together.
    pairs = map(crc32, [*encoded, b"$"], [1, *words])
    terms = {*words, *pairs, *map(crc32, map(str.encode, map(_stem, tokens)))}
    kept = terms if len(terms) < MAX_TERMS else sorted(terms)[: MAX_TERMS - 1]
    return struct.pack(f"<{len(kept) + 1}I", hash_whole(cell), *kept)


def hash_cells(cells: Iterable[Any]) -> list[bytes | None]:
    """Return each text as its terms. Gaps, and texts that are terms already, stay as they are."""
    return [cell if cell is None or type(cell) is bytes else _hash_terms(cell) for cell in cells]


def hash_unless_spelt(cells: Iterable[Any]) -> list[Any]:
    """Like `hash_cells`, but leave numbers and dates, which their column may yet prove to hold."""
    return [_hash_terms(c) if type(c) is str and parse(c) is None else c for c in cells]


def join_terms(columns: Sequence[Sequence[bytes | None]]) -> tuple[Integers, Integers]:
    """Return where each row's terms start, and the terms of all rows. A gap is a term, too."""
    cells = [cell or bytes(4) for cell in itertools.chain(*zip(*columns, strict=True))]
    lengths = [len(cell) // 4 for cell in cells]
    terms = np.frombuffer(b"".join(cells), "<u4").astype(np.int64)
    if len(columns) > 1:
        terms |= (np.arange(len(cells)) % len(columns) << COLUMN_SHIFT).repeat(lengths)
    return np.array([0, *itertools.accumulate(lengths)][:: len(columns)], np.int64), terms
