"""How code is compiled: the options, and a disk cache that cannot go stale.

Code that runs compiled is written as plain functions. A `kernel` is an entry point from Python;
a `step` is called by kernels and other steps.
"""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_STEP_OPTIONS = {"error_model": "numpy", "_nrt": False, "forceinline": True}
_registered: set[Callable[..., Any]] = set()


def step(function: Function, **options: Any) -> Function:
    """Let compiled code call `function`, which remains plain Python for everyone else.

    A step is merged into its caller, and may not allocate. Passing arrays and counting references
    to them would otherwise cost more than the arithmetic on a narrow row. So a step that returns a
    view may be called only by another step: a kernel would free the view's memory twice.
    """
    if function not in _registered:
        _registered.add(function)
        register_jitable(**(_STEP_OPTIONS | options))(function)
        _register_helpers(function)
    return function


def reduction(function: Function) -> Function:
    """Make a step whose sums may be reordered, and so vectorised.

    Only this one of the fast-math flags is safe: the others break tests for NaN.
    """
    return step(function, fastmath={"reassoc"})


def kernel(
    function: Function, variant: str = "", *, cache: bool = True, allocates: bool = True
) -> Function:
    """Compile `function` at its first call, to run without the GIL.

    Closures made by one factory need a `variant` each, to be cached apart. numba watches only a
    kernel's own file, so the name also carries a digest of the files that hold the steps.
    A kernel that never `allocates` counts no references to its arrays, and so is cheaper to call.
    """
    _register_helpers(function)
    _name_apart(function, f"{variant}_{_source_digest()}")
    options = {"nogil": True, "error_model": "numpy", "_nrt": allocates}
    try:
        return numba.njit(cache=cache, **options)(function)
    except RuntimeError:  # No folder for the cache is writable.
        return numba.njit(**options)(function)


def specialised(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """Return a kernel's entry point for arguments of the types of `examples`.

    The types are not checked again, which halves the cost of a call. The caller vouches for them.
    """
    return compiled.compile(tuple(map(numba.typeof, examples)))


def _name_apart(function: Callable[..., Any], suffix: str) -> None:
    """Add `suffix` to the name of a function and of the closures that it calls.

    numba tells functions of one name apart by a count that each process starts afresh, so a loop
    loaded from the cache could otherwise be linked to the steps of another rule.
    """
    function.__qualname__ = f"{function.__name__}_{suffix}"
    for cell in function.__closure__ or ():
        inner = cell.cell_contents
        if (
            isinstance(inner, FunctionType)
            and inner.__closure__
            and ".<locals>." in inner.__qualname__
        ):
            _name_apart(inner, suffix)


def _register_helpers(function: Callable[..., Any]) -> None:
    """Make a step of each plain function that `function` names, such as a rule's helpers."""
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    for helper in named + enclosed:
        if isinstance(helper, FunctionType) and not str(helper.__module__).startswith("numpy"):
            step(helper)


@functools.cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    package = Path(__file__).parents[1]
    core = sorted(package.glob("_core/**/*.py"))
    for path in [*core, package / "streams/_moves.py", package / "rules.py"]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
