"""A compiler for steps, which leaves optimising them to the kernel that they end up in.

Left to itself, numba optimises each function together with all that it calls, and makes machine
code of it, and then does both again for each caller. No step is ever run by itself, so that work
is wasted, and it was nearly half of the wait.
"""

from collections.abc import Callable
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from skdrift._jit.digest import shapes_all_code

shapes_all_code()


class _LinkOnlyLibrary(JITCodeLibrary):
    """Holds a step's code for its callers to link."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class StepCompiler(Compiler):
    """numba's pipeline, up to the point where the code can be linked."""

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _LinkOnlyLibrary(context.codegen(), func.__qualname__)
        result = super().compile_extra(func)
        # Callers look the code up by its entry point, which must be a distinct built-in function.
        key = object().__sizeof__
        result.target_context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)
