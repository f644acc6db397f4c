"""Compiling a function for one signature, through a disk cache that cannot go stale."""

import contextlib
import gc
import os
import pickle
import threading
import time
from types import FunctionType
from typing import Any

import numba

from skdrift._jit.digest import MARKS, digest, is_ours, reachable, shapes_all_code
from skdrift._jit.hooks import HOOKS, usable
from skdrift._jit.steps import step

shapes_all_code()
_LOCK = threading.RLock()  # numba's configuration is shared by all threads.
if hasattr(os, "register_at_fork"):  # A child would wait for ever for a compiler that is not there.
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


_compiling_seconds = [0.0]


def running_time() -> float:
    """Return the process's CPU time in seconds, on a clock that stands still while it compiles."""
    return time.process_time() - _compiling_seconds[0]


def _reset_clock(seconds: float) -> None:
    _compiling_seconds[0] += running_time() - seconds


def compiled(function: Any, types: tuple[Any, ...], result: Any = None, **options: Any) -> Any:
    """Return numba's dispatcher for a function, compiled for arguments of these types."""
    options = usable(error_model="numpy", no_cfunc_wrapper=True, **options)
    with _LOCK, contextlib.ExitStack() as restore:
        restore.callback(_reset_clock, running_time())
        if MARKS.get(function) == "short_loops" and "loop_vectorize" in HOOKS:
            restore.callback(setattr, numba.config, "LOOP_VECTORIZE", numba.config.LOOP_VECTORIZE)
            numba.config.LOOP_VECTORIZE = 0
        for helper in map(step, reachable(function)[1:]):
            # numba tells functions of one name apart by a count that each process starts afresh,
            # so code from the cache could otherwise be linked to the steps of another rule.
            if helper.__closure__ and is_ours(helper):
                helper.__qualname__ = f"{helper.__name__}_{digest(helper)}"
        # numba watches only the function's own file, and so the digest goes into a copy's name.
        key = digest(function, types, options, HOOKS, numba.config.BOUNDSCHECK)
        named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        named.__qualname__ = f"{function.__name__}_{key}"
        dispatcher = numba.njit(**options)(named)
        if key is not None:
            with contextlib.suppress(RuntimeError, OSError):  # No folder can hold the cache.
                _enable_cache(dispatcher)
        if gc.isenabled():  # Collecting the compiler's many objects is a sixth of the wait.
            restore.callback(gc.enable)
            gc.disable()
        signature = types if result is None else result(*types)
        try:
            dispatcher.compile(signature)
        except (EOFError, pickle.UnpicklingError):
            dispatcher.recompile()  # This empties the damaged cache's index.
            dispatcher.compile(signature)
        return dispatcher


def _enable_cache(dispatcher: Any) -> None:
    if "cache" in HOOKS:
        from skdrift._jit.store import Store

        dispatcher._cache = Store(dispatcher.py_func)
    else:
        dispatcher.enable_caching()
