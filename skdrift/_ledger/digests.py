"""Hashes by which a repeated row is told from another, and a misspelt id from a new one."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from skdrift._schema import cells
from skdrift._schema.fingerprints import Hashes, float_bits, scramble, stable_hash
from skdrift._schema.native import Column

_MARKS = re.compile(r"\.0*\s*$|\W")
_PADDING = re.compile(r"(?<!\d)0+(?=\d)")


def plain_id(text: str) -> str:
    """Return an id without its case, spaces, punctuation, leading zeros or final ".0"."""
    return _PADDING.sub("", _MARKS.sub("", text)).casefold()


def id_digests(ids: list[Hashable]) -> np.ndarray:
    """Return a hash of each id's plain spelling, or 0 for one that is not text."""
    hashes = (stable_hash(plain_id(each)) if isinstance(each, str) else 0 for each in ids)
    return np.fromiter(hashes, np.uint32, len(ids))


def column_digests(position: int, column: Column, values: np.ndarray) -> Hashes:
    """Return a hash of each value that does not depend on its dtype, and 0 for a gap."""
    if column.is_numeric:
        return np.where(values == values, _number_digests(position, values), np.uint64(0))
    kind = cells.Kind(str(column.kind), declared=column.is_category)
    read = cells.magnitude if kind.name in cells.IN_SECONDS else cells.read
    known = {v: 0 if v is None else stable_hash(read(v, kind)) for v in set(values.tolist())}
    return np.array([known[v] for v in values.tolist()], np.uint64) * scramble(np.array([position]))


def sparse_digests(matrix: Any) -> Hashes:
    entries = np.where(matrix.data != 0, _number_digests(matrix.indices, matrix.data), np.uint64(0))
    return np.diff(np.append(np.uint64(0), entries.cumsum())[matrix.indptr])


def item_digest(item: Any) -> int:
    """Return a hash of a text, or of a dict in any order."""
    if isinstance(item, dict):
        pairs = (f"{key} {item_digest(value)}" for key, value in item.items())
        return sum(map(stable_hash, pairs))
    return stable_hash(item.item() if isinstance(item, np.generic) else item)


def _number_digests(positions: Any, values: np.ndarray) -> Hashes:
    with np.errstate(over="ignore"):  # In single precision, which a trip through CSV keeps.
        bits = float_bits(values.astype(np.float32))
    return scramble(bits + scramble(np.atleast_1d(positions)))
