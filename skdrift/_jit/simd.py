"""Arithmetic on eight float64 at once.

The compiler vectorises long loops well, and the short ones over a triangle of a covariance badly:
written with these, they are three times as fast. Each function's body is its meaning, and runs
when compiling is off; below it is the instruction that it compiles to, on any processor.

A vector is compiled whole for AMD's processors, and otherwise as two halves: instructions of the
full width lower the clock of many of Intel's for a while, which slows all the code around them by
more than they save. The results are the same either way.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from skdrift._jit.digest import shapes_all_code
from skdrift._jit.steps import primitive

shapes_all_code()
LANES = 8
Vector = Any

_N_PARTS = 1 if binding.get_host_cpu_name().startswith("znver") else 2
_PART = ir.VectorType(ir.DoubleType(), LANES // _N_PARTS)
_PARTS = ir.ArrayType(_PART, _N_PARTS)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("skdrift_vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _PARTS)


def _compiles(function: Callable[..., Any], result: Any = None) -> Callable[..., Any]:
    """Register a code generator for `function`, which returns a vector or the type `result`."""
    typer = functools.wraps(function)(lambda *arguments: result or _VectorType())
    type_callable(primitive(function))(lambda context: typer)
    return lower_builtin(function, types.VarArg(types.Any))


def _pointers(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = builder.bitcast(builder.gep(array.data, [arguments[1]]), _PART.as_pointer())
    return [builder.gep(first, [_lane(part)]) for part in range(_N_PARTS)]


def _split(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_value(vector, part) for part in range(_N_PARTS)]


def _join(builder: Any, parts: list[Any]) -> Any:
    vector = _PARTS(None)
    for place, part in enumerate(parts):
        vector = builder.insert_value(vector, part, place)
    return vector


def _by_parts(builder: Any, instruction: Callable[..., Any], vectors: Any) -> Any:
    return _join(builder, list(map(instruction, *(_split(builder, each) for each in vectors))))


def _lane(number: int) -> Any:
    return ir.IntType(32)(number)


def load(array: np.ndarray, start: int) -> Vector:
    """Return the values of a contiguous array from `start` on."""
    return array[start : start + LANES].reshape(LANES).copy()


@_compiles(load)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointers = _pointers(context, builder, signature, arguments)
    return _join(builder, [builder.load(pointer, align=8) for pointer in pointers])


def store(array: np.ndarray, start: int, vector: Vector) -> None:
    """Write a vector to a contiguous array from `start` on."""
    array[start : start + LANES] = vector


@_compiles(store, types.none)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointers = _pointers(context, builder, signature, arguments)
    for part, pointer in zip(_split(builder, arguments[2]), pointers, strict=True):
        builder.store(part, pointer, align=8)
    return context.get_dummy_value()


def repeat(value: float) -> Vector:
    """Return a vector that has `value` in every lane."""
    return np.full(LANES, value)


@_compiles(repeat)
def _repeat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first = builder.insert_element(_PART(None), arguments[0], _lane(0))
    part = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _PART.count)(None))
    return _join(builder, [part] * _N_PARTS)


def multiply(a: Vector, b: Vector) -> Vector:
    """Return a · b, lane by lane."""
    return a * b


@_compiles(multiply)
def _multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _by_parts(builder, builder.fmul, arguments)


def multiply_add(a: Vector, b: Vector, c: Vector) -> Vector:
    """Return a · b + c, lane by lane."""
    return a * b + c


@_compiles(multiply_add)
def _multiply_add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    name = f"llvm.fmuladd.v{_PART.count}f64"
    fused = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(_PART, [_PART] * 3), name
    )
    return _by_parts(builder, lambda *parts: builder.call(fused, parts), arguments)


def total(vector: Vector) -> float:
    """Return the sum of the lanes."""
    return vector.sum()


@_compiles(total, types.float64)
def _total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    sums = functools.reduce(builder.fadd, _split(builder, arguments[0]))
    while middle := sums.type.count // 2:
        mask = ir.VectorType(ir.IntType(32), middle)
        low, high = (mask(list(range(start, start + middle))) for start in (0, middle))
        sums = builder.fadd(*(builder.shuffle_vector(sums, sums, lanes) for lanes in (low, high)))
    return builder.extract_element(sums, _lane(0))


def padded(length: int) -> int:
    """Return `length`, rounded up to whole vectors."""
    return -(-length // LANES) * LANES
