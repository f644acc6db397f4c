"""Entry points from Python to compiled code, which is written as plain functions and `step`s."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import NumbaError as CompileError

from skdrift._jit import references
from skdrift._jit.cache import compiled
from skdrift._jit.hooks import HOOKS
from skdrift._jit.notice import notice_if_compiling
from skdrift._jit.steps import reduction, short_loops, step, subroutine

__all__ = ["CompileError", "Kernel", "Method", "reduction", "short_loops", "step", "subroutine"]


def _kind(argument: Any) -> Any:
    """Return what decides an argument's type. numba takes ten microseconds to name an array's."""
    if type(argument) is np.ndarray:
        return argument.dtype, argument.ndim, argument.flags.num
    return numba.typeof(argument)


class Kernel:
    """A function that is compiled at its first call, and runs without the GIL."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        if numba.config.DISABLE_JIT:
            return self._function(*arguments)
        # Made from a generator, each tuple would stay behind in Python's free list.
        kinds = tuple([_kind(argument) for argument in arguments])
        if kinds not in self._compiled:
            types = tuple(map(numba.typeof, arguments))
            known = self._compiled.get(types) or compiled(self._function, types, nogil=True)
            self._compiled[kinds] = self._compiled[types] = known
        return self._compiled[kinds](*arguments)


class Bound(NamedTuple):
    """The address that is passed in place of some arrays, and those arrays, to keep them alive."""

    argument: Any
    arrays: Any


class Method:
    """A kernel whose first argument, a named tuple of arrays, is the same from call to call.

    It does not allocate. Types are taken from the first `bind`, and never checked again.
    """

    # Callers look this up each time and do not keep it. It leads to all of the compiler, which
    # tools that measure a model by following its references, as river does, would then count.
    call: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def bind(self, arrays: Any, *examples: Any) -> Bound:
        """Return the first argument for `call`, whose others must have the types of `examples`."""
        if numba.config.DISABLE_JIT:
            self.call = np.errstate(all="ignore")(self._function)
            return Bound(arrays, ())
        if not hasattr(self, "call"):
            types = references.reference_to(arrays), *map(numba.typeof, examples)
            with notice_if_compiling():
                self._dispatcher = compiled(self._function, types, nogil=True, _nrt=False)
            entry = self._dispatcher.compile(types) if "entry_point" in HOOKS else None
            # A dispatcher looks at the type of every argument, at every call.
            self._address: Any = int if callable(entry) else references.address_type(types[0])
            self.call = entry if callable(entry) else self._dispatcher
        table = references.table_of(arrays)
        return Bound(self._address(table.ctypes.data), (table, arrays))
