"""Steps that are compiled and cached apart from the loop, which calls them by their addresses.

So there is one loop for every list of experts, and a classifier compiles only the experts that no
other has. A routine's first two arguments, its state and its scratch space, are bound beforehand.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from skdrift._jit import references
from skdrift._jit.arrays import Record, Records, record_type
from skdrift._jit.compiling import c_function, primitive

_WORD = object if numba.config.DISABLE_JIT else np.uintp
_ROUTINE = record_type(function=_WORD, state=_WORD, scratch=_WORD)

_compiled: dict[Callable[..., None], Any] = {}


class Routines:
    """Functions that take the same further arguments, each bound to its arrays."""

    def __init__(self, bindings: Sequence[tuple[Any, Any, Any]], *examples: Any) -> None:
        """A binding is (function, state, scratch). A function's types must never change.

        Its further arguments have the types of `examples`.
        """
        self.records: Records = np.zeros(len(bindings), _ROUTINE)
        self._keep_alive: list[Any] = [bindings]
        for record, (function, *arrays) in zip(self.records, bindings, strict=True):
            if numba.config.DISABLE_JIT:
                record.function, record.state, record.scratch = function, *arrays
                continue
            if function not in _compiled:
                bound_types = map(references.reference_to, arrays)
                _compiled[function] = c_function(function, *bound_types, *map(numba.typeof, examples))
            tables = list(map(references.table_of, arrays))
            record.function = _compiled[function].address
            record.state, record.scratch = (table.ctypes.data for table in tables)
            self._keep_alive.append(tables)


@primitive
def call(routine: Record, arguments: tuple[Any, ...]) -> None:
    """Call one of `Routines.records`, with arguments of just the types that it was given."""
    routine.function(routine.state, routine.scratch, *arguments)


@type_callable(call)
def _type_call(context: Any) -> Any:
    return lambda routine, arguments: types.none


@lower_builtin(call, types.Record, types.BaseTuple)
def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (routine, further), word = arguments, context.get_value_type(types.uintp)
    words = builder.bitcast(routine, word.as_pointer())
    function, *tables = (builder.load(builder.gep(words, [word(k)])) for k in range(3))
    values = [builder.inttoptr(table, word.as_pointer()) for table in tables]
    values += [builder.extract_value(further, k) for k in range(len(signature.args[1]))]
    function_type = ir.FunctionType(context.get_value_type(types.none), [v.type for v in values])
    builder.call(builder.inttoptr(function, function_type.as_pointer()), values)
    return context.get_dummy_value()
