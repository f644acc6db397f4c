"""The private parts of numba that are relied on, and whether this release still has them.

Without a hook the code is compiled the plain way. It is slower, and may sum in another order,
which can move a tree's split. The code generators in `references.py`, `routines.py` and `simd.py`
have no plain way: they need a context's `make_array`, `populate_array` and `call_conv`, and a
compiled function's `library` and `fndesc`. That is why numba's version has an upper bound.
"""

import pkgutil

# For each hook, the names in `numba.core` that it needs.
_NEEDS = {
    "_nrt": ["cpu:CPUTargetOptions._nrt"],  # An option: count no references to arrays.
    "no_cpython_wrapper": ["cpu:CPUTargetOptions.no_cpython_wrapper"],  # An option, for routines.
    "entry_point": ["compiler:CompileResult.entry_point"],  # A call that checks no types.
    "loop_vectorize": ["config:LOOP_VECTORIZE"],  # For `short_loops`.
    "listener": ["event:Listener", "event:install_listener"],  # For the notice of a wait.
    "cache": [  # What `store.py` overrides.
        "caching:CompileResultCacheImpl._locator_classes",
        "caching:FunctionCache._impl_class",
        "caching:FunctionCache.save_overload",
    ],
    "pipeline_class": [  # An option, and what `linking.py` overrides and calls.
        "base:BaseContext.insert_user_function",
        "codegen:JITCodeLibrary._finalize_final_module",
        "codegen:JITCodeLibrary._optimize_final_module",
        "compiler:Compiler.compile_extra",
        "compiler:CompileResult.entry_point",
        "compiler:Flags.no_compile",
    ],
}


def _exists(name: str) -> bool:
    try:
        return pkgutil.resolve_name(f"numba.core.{name}") is not None
    except (ImportError, AttributeError):
        return False


HOOKS = frozenset(hook for hook, names in _NEEDS.items() if all(map(_exists, names)))


def usable(**options: object) -> dict[str, object]:
    """Return options for the compiler, less the private ones that are gone."""
    return {name: value for name, value in options.items() if name in HOOKS or name not in _NEEDS}
