"""Arithmetic on eight float64 at once.

The compiler vectorises long loops well, and the short ones over a triangle of a covariance badly:
written with these, they are three times as fast. Each function's body is its meaning, and runs
when compiling is off; below it is the instruction that it compiles to, on any processor.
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

_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("skdrift_vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def _compiles(function: Callable[..., Any], result: Any = None) -> Callable[..., Any]:
    """Register a code generator for `function`, which returns a vector or the type `result`."""
    typer = functools.wraps(function)(lambda *arguments: result or _VectorType())
    type_callable(primitive(function))(lambda context: typer)
    return lower_builtin(function, types.VarArg(types.Any))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _LLVM_VECTOR.as_pointer())


def _lane(number: int) -> Any:
    return ir.IntType(32)(number)


def load(array: np.ndarray, start: int) -> Vector:
    """Return the values of a contiguous array from `start` on."""
    return array[start : start + LANES].reshape(LANES).copy()


@_compiles(load)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_pointer(context, builder, signature, arguments), align=8)


def store(array: np.ndarray, start: int, vector: Vector) -> None:
    """Write a vector to a contiguous array from `start` on."""
    array[start : start + LANES] = vector


@_compiles(store, types.none)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)
    return context.get_dummy_value()


def repeat(value: float) -> Vector:
    """Return a vector that has `value` in every lane."""
    return np.full(LANES, value)


@_compiles(repeat)
def _repeat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first = builder.insert_element(_LLVM_VECTOR(None), arguments[0], _lane(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def multiply(a: Vector, b: Vector) -> Vector:
    """Return a · b, lane by lane."""
    return a * b


@_compiles(multiply)
def _multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fmul(*arguments)


def multiply_add(a: Vector, b: Vector, c: Vector) -> Vector:
    """Return a · b + c, lane by lane."""
    return a * b + c


@_compiles(multiply_add)
def _multiply_add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    name = f"llvm.fmuladd.v{LANES}f64"
    fused = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * 3), name
    )
    return builder.call(fused, arguments)


def total(vector: Vector) -> float:
    """Return the sum of the lanes."""
    return vector.sum()


@_compiles(total, types.float64)
def _total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    terms = [builder.extract_element(arguments[0], _lane(number)) for number in range(LANES)]
    while len(terms) > 1:
        half = len(terms) // 2
        terms = list(map(builder.fadd, terms[:half], terms[half:]))
    return terms[0]


def padded(length: int) -> int:
    """Return `length`, rounded up to whole vectors."""
    return -(-length // LANES) * LANES
