"""Compiled state is named tuples of arrays. One declaration sizes, allocates, grows and saves it.

A declaration is such a tuple whose arrays are `blank`: they have a shape, a type and a first
value, and take no memory.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any

_ALIGNMENT = 64  # A vector that straddles two cache lines costs twice as much to load.
_LARGE = 2**20
_SHORT = 32


def record_type(**fields: Any) -> np.dtype:
    """Return the type of a record whose fields are attributes, compiled or not."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


def blank(*shape: int, dtype: Any = float, fill: Any = None) -> Any:
    """Declare an array, of zeros or of `fill`."""
    value = _one_value(np.dtype(dtype), fill)
    return np.ndarray(shape, value.dtype, value, 0, (0,) * len(shape))


def blank_record(dtype: np.dtype, length: int = 1, /, **values: Any) -> Records:
    """Declare an array of equal records, which are zero but for `values`."""
    record = np.zeros(1, dtype)
    for name, value in values.items():
        record[name] = value
    return np.ndarray(length, dtype, record, strides=(0,))


def leaves(state: Any) -> Iterator[np.ndarray]:
    """Yield every array of a state."""
    if isinstance(state, tuple):
        for part in state:
            yield from leaves(part)
    else:
        yield state


def n_bytes(state: Any) -> int:
    """Return the memory that a state takes, or that a declaration would."""
    return sum(array.nbytes for array in leaves(state))


def each(function: Callable[..., Any], state: Any, *others: Any) -> Any:
    """Apply a function to each array of a state, with those at the same place in `others`."""
    if not isinstance(state, tuple):
        return function(state, *others)
    parts = [each(function, *same) for same in zip(state, *others, strict=True)]
    return type(state)(*parts) if hasattr(state, "_fields") else tuple(parts)


def allocate(declared: Any) -> Any:
    """Return a new state, as declared. Given a state, this copies it."""
    return each(_allocate, declared)


def resize(state: Any, declared: Any) -> Any:
    """Return a state of the declared shapes and types, each old value keeping its index."""
    return each(_resize, state, declared)


def take(array: np.ndarray, sources: Integers, axis: int = -1) -> np.ndarray:
    """Return the entries `sources` along an axis, with zeros where the source is −1."""
    shape = list(array.shape)
    shape[axis] = 1
    return np.concatenate([array, np.zeros(shape, array.dtype)], axis).take(sources, axis)


def to_fields(state: Any, declared: Any) -> Any:
    """Return a state as nested dicts of plain arrays, in which every field has its name.

    An array that still holds nothing but its declared zeros is left out.
    """
    if isinstance(state, tuple):
        parts = zip(getattr(state, "_fields", ()), state, declared, strict=False)
        fields = {name: to_fields(part, own) for name, part, own in parts}
        return {name: part for name, part in fields.items() if len(part)}
    if state.size and state.dtype.names:
        return {name: _compact(state[name]) for name in state.dtype.names}
    is_blank = not state.size or (_is_zero(declared) and not (any(declared.strides) or state.any()))
    return {} if is_blank else state.copy()


def from_fields(fields: Any, declared: Any) -> Any:
    """Undo `to_fields`, into new arrays. What `fields` lacks starts as declared."""
    if isinstance(declared, tuple):
        parts = zip(getattr(declared, "_fields", ()), declared, strict=True)
        return type(declared)(*(from_fields(fields.get(name, {}), part) for name, part in parts))
    array = _allocate(declared)
    if isinstance(fields, dict):
        for name, values in fields.items():
            array[name][: len(values)] = values
    else:
        array[tuple(map(slice, fields.shape))] = fields
    return array


def _compact(values: np.ndarray) -> Any:
    """Save a short array as a list, which is smaller, and of floats, whose size is constant."""
    if values.size > _SHORT or values.ndim > 1:
        return values.copy()
    return (values.astype(float) if values.dtype.kind == "i" else values).tolist()


@functools.cache
def _one_value(dtype: np.dtype, fill: Any) -> np.ndarray:
    value = np.zeros(1, dtype) if fill is None else np.full(1, fill, dtype)
    value.flags.writeable = False
    return value


def _allocate(declared: np.ndarray, spare: int = 0) -> np.ndarray:
    # The system supplies pages of zeros only when they are first written.
    memory = np.zeros(declared.nbytes + spare + _ALIGNMENT, np.uint8)
    array = np.ndarray(declared.shape, declared.dtype, memory, -memory.ctypes.data % _ALIGNMENT)
    if any(declared.strides) or not _is_zero(declared):
        array[...] = declared
    return array


def _is_zero(declared: np.ndarray) -> bool:
    return not any(declared.flat[:1].tobytes())


def _resize(array: np.ndarray, declared: np.ndarray) -> np.ndarray:
    if array.shape == declared.shape and array.dtype == declared.dtype and array.flags.carray:
        return array
    # A large array that grows along its first axis, as by a class, does so into spare memory.
    lengthens = array.shape[1:] == declared.shape[1:] and _LARGE < array.nbytes < declared.nbytes
    if lengthens and _is_zero(declared) and getattr(array.base, "dtype", None) == np.uint8:
        memory: Any = array.base
        offset = array.ctypes.data - memory.ctypes.data
        if offset + math.prod(declared.shape) * declared.itemsize <= memory.nbytes:
            return np.ndarray(declared.shape, declared.dtype, memory, offset)
    resized = _allocate(declared, spare=declared.nbytes if lengthens else 0)
    common = tuple(slice(min(pair)) for pair in zip(array.shape, declared.shape, strict=True))
    resized[common] = array[common]
    return resized
