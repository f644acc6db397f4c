"""Arithmetic on eight float64 at once.

The compiler vectorises long loops well, and the short ones over a triangle of a covariance badly:
written with these, they are three times as fast. Each function's body is its meaning, and runs
when compiling is off; below it is the instruction that it compiles to, on any processor.

A vector is compiled as two halves. Instructions of the full width lower the clock of many Intel
processors for a while, which slows all the code around them by more than they save.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from skdrift._core.jit import primitive

LANES = 8
Vector = Any

_HALF = ir.VectorType(ir.DoubleType(), LANES // 2)
_HALVES = ir.ArrayType(_HALF, 2)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("skdrift_vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _HALVES)


def _compiles(function: Callable[..., Any], result: Any = None) -> Callable[..., Any]:
    """Register a code generator for `function`, which returns a vector or the type `result`."""
    typer = functools.wraps(function)(lambda *arguments: result or _VectorType())
    type_callable(primitive(function))(lambda context: typer)
    return lower_builtin(function, types.VarArg(types.Any))


def _pointers(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = builder.bitcast(builder.gep(array.data, [arguments[1]]), _HALF.as_pointer())
    return [first, builder.gep(first, [_lane(1)])]


def _split(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_value(vector, half) for half in range(2)]


def _join(builder: Any, halves: list[Any]) -> Any:
    return builder.insert_value(builder.insert_value(_HALVES(None), halves[0], 0), halves[1], 1)


def _by_halves(builder: Any, instruction: Callable[..., Any], vectors: Any) -> Any:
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
    for half, pointer in zip(_split(builder, arguments[2]), pointers, strict=True):
        builder.store(half, pointer, align=8)
    return context.get_dummy_value()


def repeat(value: float) -> Vector:
    """Return a vector that has `value` in every lane."""
    return np.full(LANES, value)


@_compiles(repeat)
def _repeat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first = builder.insert_element(_HALF(None), arguments[0], _lane(0))
    half = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _HALF.count)(None))
    return _join(builder, [half, half])


def multiply(a: Vector, b: Vector) -> Vector:
    """Return a · b, lane by lane."""
    return a * b


@_compiles(multiply)
def _multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _by_halves(builder, builder.fmul, arguments)


def multiply_add(a: Vector, b: Vector, c: Vector) -> Vector:
    """Return a · b + c, lane by lane."""
    return a * b + c


@_compiles(multiply_add)
def _multiply_add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    name = f"llvm.fmuladd.v{_HALF.count}f64"
    fused = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(_HALF, [_HALF] * 3), name
    )
    return _by_halves(builder, lambda *halves: builder.call(fused, halves), arguments)


def total(vector: Vector) -> float:
    """Return the sum of the lanes."""
    return vector.sum()


@_compiles(total, types.float64)
def _total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    sums = builder.fadd(*_split(builder, arguments[0]))
    terms = [builder.extract_element(sums, _lane(number)) for number in range(_HALF.count)]
    while len(terms) > 1:
        half = len(terms) // 2
        terms = list(map(builder.fadd, terms[:half], terms[half:]))
    return terms[0]


def padded(length: int) -> int:
    """Return `length`, rounded up to whole vectors."""
    return -(-length // LANES) * LANES
