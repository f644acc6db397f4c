"""Steps that are compiled and cached apart from the loop, which calls them by their addresses.

So there is one loop for every list of experts, and a classifier compiles only the experts that no
other has. A routine's first two arguments, its state and its scratch space, are bound beforehand.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import lower_builtin, type_callable

from skdrift._jit import references
from skdrift._jit.arrays import Record, Records, record_type
from skdrift._jit.cache import compiled
from skdrift._jit.digest import shapes_all_code
from skdrift._jit.notice import notice_if_compiling
from skdrift._jit.steps import primitive

shapes_all_code()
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
                _compiled[function] = _compile(function, arrays, examples)
            tables = list(map(references.table_of, arrays))
            record.function, _ = _compiled[function]
            record.state, record.scratch = (table.ctypes.data for table in tables)
            self._keep_alive.append(tables)


def _compile(function: Any, arrays: list[Any], examples: tuple[Any, ...]) -> tuple[int, Any]:
    """Return the address of a routine's code, and what keeps it alive."""
    arguments = *map(references.reference_to, arrays), *map(numba.typeof, examples)
    with notice_if_compiling():
        dispatcher = compiled(function, arguments, types.none, _nrt=False, no_cpython_wrapper=True)
    code = dispatcher.overloads[arguments]
    return code.library.get_pointer_to_function(code.fndesc.llvm_func_name), dispatcher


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
    # numba's own convention returns a status, by which an exception passes to the caller.
    convention, kinds = context.call_conv, (*[types.CPointer(types.uintp)] * 2, *signature.args[1])
    pointer = convention.get_function_type(types.none, kinds).as_pointer()
    callee = builder.inttoptr(function, pointer)
    status, _ = convention.call_function(builder, callee, types.none, kinds, values)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    return context.get_dummy_value()
