"""How code is compiled: the options, a disk cache that cannot go stale, and cheap calls.

Code that runs compiled is written as plain functions. A `kernel` is an entry point from Python;
a `step` is called by kernels and other steps. Two internals of numba are used, here alone: the
`_nrt` option, and the entry point that `compile` returns.
"""

import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from types import FunctionType
from typing import Any, TypeVar

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import NativeValue, models, register_jitable, register_model, unbox

Function = TypeVar("Function", bound=Callable[..., Any])

_STEP_OPTIONS = {"error_model": "numpy", "_nrt": False, "forceinline": True}
_DAMAGED_CACHE = (EOFError, pickle.UnpicklingError)
_ARRAY_WORDS = 16  # numba describes an array by 5 words, and 2 for each axis.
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


def glue(function: Function) -> Function:
    """Make a step that does little but call others, and is pasted into its caller as source.

    numba optimises each step together with all that it calls, so layers cost time to compile.
    """
    return step(function, inline="always")


def primitive(function: Function) -> Function:
    """Mark a function whose compiled form is supplied by other means than its Python source."""
    _registered.add(function)
    return function


class Kernel:
    """A function that is compiled at its first call, and runs without the GIL."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def __call__(self, *arguments: Any) -> Any:
        return self._attempt(self._dispatcher, *arguments)

    def specialised(self, *signature: Any) -> Callable[..., Any]:
        """Return the entry point for arguments of these numba types, which it does not check."""
        with event.install_listener("numba:compile", _NOTICE):
            return self._attempt(self._dispatcher.compile, signature)

    def _attempt(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except _DAMAGED_CACHE:
            self._dispatcher.recompile()  # This empties the cache's index.
            return function(*arguments)


def kernel(
    function: Callable[..., Any], variant: str = "", *, cache: bool = True, allocates: bool = True
) -> Kernel:
    """Make a `Kernel`. Closures made by one factory need a `variant` each, to be cached apart.

    numba watches only a kernel's own file, so the name also carries a digest of the files that
    hold the steps. A kernel that never `allocates` counts no references to its arrays.
    """
    _register_helpers(function)
    _name_apart(function, f"{variant}_{_source_digest()}")
    options = {"nogil": True, "error_model": "numpy", "_nrt": allocates}
    try:
        return Kernel(numba.njit(cache=cache, **options)(function))
    except (RuntimeError, OSError):  # No folder for the cache is writable.
        return Kernel(numba.njit(**options)(function))


class Method:
    """A kernel whose first argument, nested tuples of arrays, is the same from call to call.

    Converting some sixty arrays would cost more than a narrow row. So `bind` converts them once,
    and the function is given a pointer to the result, which it reads as ``pointer[0]``. Types are
    taken from the first `bind`, and the caller vouches for them from then on.
    """

    def __init__(self, function: Callable[..., Any], variant: str, *, cache: bool) -> None:
        def store(pointer: Any, arrays: Any) -> None:
            pointer[0] = arrays

        self._function = function
        self._kernels = [
            kernel(f, variant, cache=cache, allocates=False) for f in (store, function)
        ]
        self._entry_points: tuple[Callable[..., Any], ...] = ()

    def bind(self, arrays: Any, *examples: Any) -> Callable[..., Any]:
        """Return the function of the further arguments, which have the types of `examples`."""
        if numba.config.DISABLE_JIT:
            return np.errstate(all="ignore")(functools.partial(self._function, [arrays]))
        if not self._entry_points:
            content = numba.typeof(arrays)
            self._entry_points = (
                self._kernels[0].specialised(_Address(content), content),
                self._kernels[1].specialised(_Address(content), *map(numba.typeof, examples)),
            )
        store, run = self._entry_points
        converted = np.empty(_ARRAY_WORDS * (1 + _count_arrays(arrays)), np.intp)
        store(converted.ctypes.data, arrays)
        bound = functools.partial(run, converted.ctypes.data)
        bound.keep_alive = converted, arrays  # type: ignore[attr-defined]
        return bound


class _Address(types.CPointer):
    """A pointer that Python passes as an integer."""

    def __init__(self, content: Any) -> None:
        super().__init__(content)
        self.name = f"address({content})"


register_model(_Address)(models.PointerModel)


@unbox(_Address)
def _unbox_address(address_type: Any, integer: Any, context: Any) -> Any:
    pointer_type = context.context.get_value_type(address_type)
    pointer = context.pyapi.long_as_voidptr(integer)
    return NativeValue(context.builder.bitcast(pointer, pointer_type))


def _count_arrays(arrays: Any) -> int:
    return sum(map(_count_arrays, arrays)) if isinstance(arrays, tuple) else 1


class _Notice(event.Listener):
    """Tells a user at a terminal, once, why nothing is happening."""

    shown = False

    def on_start(self, event: Any) -> None:
        if not self.shown and sys.stderr is not None and sys.stderr.isatty():
            self.shown = True
            print(
                "skdrift is compiling its loops for this machine. That takes up to half a minute, "
                "and the result is kept for next time.",
                file=sys.stderr,
            )

    def on_end(self, event: Any) -> None:
        pass


_NOTICE = _Notice()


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
    package = resources.files("skdrift")
    for name in ("_core", "streams/_moves.py", "rules.py"):
        for source in _sources(package / name):
            digest.update(source)
    return digest.hexdigest()[:12]


def _sources(path: Traversable) -> Iterator[bytes]:
    if path.is_dir():
        for child in sorted(path.iterdir(), key=lambda child: child.name):
            yield from _sources(child)
    elif path.name.endswith(".py"):
        yield path.read_bytes()
