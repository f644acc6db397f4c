"""A 64-bit hash of each row, which is the same in every process and in every container."""

import zlib
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skdrift._schema.blocks import Block
from skdrift._schema.words import hash_whole

Hashes: TypeAlias = NDArray[np.uint64]

_CHUNK_VALUES = 2**16


def stable_hash(value: Any) -> int:
    """Return a 32-bit hash of a key, a level or a label, and 0 for a gap."""
    if isinstance(value, int | float) and value % 1 == 0:  # 1, 1.0 and True are one value.
        value = int(value)
    return 0 if value is None else zlib.crc32(repr(value).encode())


def fingerprints(block: Block) -> Hashes:
    """Return the hash of each row. A zero or a gap adds nothing, and so layouts cannot matter."""
    matrix, hashes = block.matrix, np.zeros(block.n_rows, np.uint64)
    if isinstance(matrix, np.ndarray):
        factors, step = _factors(block.keys), _CHUNK_VALUES // (1 + len(block.keys)) + 1
        for start in range(0, len(matrix), step):
            hashes[start : start + step] = float_bits(matrix[start : start + step]) @ factors
    else:
        keys = matrix.indices if type(block.keys) is range else _ids(block.keys)[matrix.indices]
        sums = np.append(np.uint64(0), (float_bits(matrix.data) * scramble(keys)).cumsum())
        hashes = np.diff(sums[matrix.indptr])
    for factor, levels in zip(_factors(list(block.levels)), block.levels.values(), strict=True):
        known = {v: hash_whole(v) if type(v) is bytes else stable_hash(v) for v in set(levels)}
        hashes += factor * np.fromiter(map(known.__getitem__, levels), np.uint64, len(levels))
    return scramble(hashes)


def float_bits(values: np.ndarray) -> Hashes:
    """Return the bits of each number. Those of −0 and of a gap are the same as those of 0."""
    bits = np.where(values == values, values + np.float64(0), 0).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))  # A small whole number has only zeros in its lower half.


def _ids(keys: Sequence[Hashable]) -> np.ndarray:
    if type(keys) is range:
        return np.arange(len(keys))
    return np.array([key % 2**62 if type(key) is int else stable_hash(key) for key in keys])


def _factors(keys: Sequence[Hashable]) -> Hashes:
    return scramble(_ids(keys))


def scramble(values: np.ndarray) -> Hashes:
    """Return odd numbers whose every bit depends on all of a value's (after Steele et al. 2014)."""
    values = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31)) | np.uint64(1)
