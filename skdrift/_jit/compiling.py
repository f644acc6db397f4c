"""How code is compiled: the options, a disk cache that cannot go stale, and cheap calls.

Code that runs compiled is written as plain functions. A `Kernel` is an entry point from Python;
a `step` is called by kernels and other steps. Two internals of numba are used here: the `_nrt`
option, and the entry point that `compile` returns. `linking.py` has the only others.
"""

import contextlib
import functools
import hashlib
import itertools
import pickle
import re
import sys
import threading
from collections.abc import Callable, Iterator
from importlib import resources
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np
from numba.core import errors, event
from numba.extending import register_jitable

from skdrift._jit import references
from skdrift._jit.linking import StepCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
CompileError = errors.NumbaError

_STEP_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "forceinline": True,
    "pipeline_class": StepCompiler,
}
_DAMAGED_CACHE = (EOFError, pickle.UnpicklingError)
_IMPORT = re.compile(r"^from (skdrift[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_CONFIG_LOCK = threading.Lock()
_with_short_loops: set[Callable[..., Any]] = set()
_registered: set[Callable[..., Any]] = set()


def step(function: Function, **options: Any) -> Function:
    """Let compiled code call `function`, which remains plain Python for everyone else.

    A step is merged into its caller, and may neither allocate nor return an array. Passing arrays
    and counting references to them would otherwise cost more than the arithmetic on a narrow row.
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


def subroutine(function: Function) -> Function:
    """Make a step that is called and not merged, for work that dwarfs the cost of a call."""
    return step(function, forceinline=False)


def short_loops(function: Function) -> Function:
    """Make a step, to be compiled by itself, in which the compiler vectorises nothing.

    Over a few classes or members, vectorised loops are slower to run and far slower to compile.
    """
    _with_short_loops.add(function)
    return step(function)


def primitive(function: Function) -> Function:
    """Mark a function whose compiled form is supplied by other means than its Python source."""
    _registered.add(function)
    return function


class Kernel:
    """A function that is compiled at its first call, and runs without the GIL."""

    def __init__(self, function: Callable[..., Any], *, allocates: bool = True) -> None:
        self._function, self._options = function, {"error_model": "numpy", "_nrt": allocates}

    @functools.cached_property
    def _dispatcher(self) -> Any:
        return _cached_if_possible(
            functools.partial(numba.njit, nogil=True, **self._options), self._function
        )

    def __call__(self, *arguments: Any) -> Any:
        return self._attempt(self._dispatcher, *arguments)

    def _attempt(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except _DAMAGED_CACHE:
            self._dispatcher.recompile()  # This empties the cache's index.
            return function(*arguments)


class Bound(NamedTuple):
    """What stands for some arrays in a call, which is only an address; and what it points to."""

    argument: Any
    arrays: Any


class Method(Kernel):
    """A kernel whose first argument, a named tuple of arrays, is the same from call to call.

    It does not allocate. Types are taken from the first `bind`, and never checked again.
    """

    # Callers look this up each time and do not keep it. It leads to all of the compiler, which
    # tools that measure a model by following its references, as river does, would then count.
    call: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, allocates=False)

    def bind(self, arrays: Any, *examples: Any) -> Bound:
        """Return the first argument for `call`, whose others must have the types of `examples`."""
        if numba.config.DISABLE_JIT:
            self.call = np.errstate(all="ignore")(self._function)
            return Bound(arrays, ())
        if not hasattr(self, "call"):
            signature = references.reference_to(arrays), *map(numba.typeof, examples)
            with event.install_listener("numba:compile", _NOTICE):
                self.call = self._attempt(self._dispatcher.compile, signature)
        table = references.table_of(arrays)
        return Bound(table.ctypes.data, (table, arrays))


def c_function(function: Callable[..., None], *argument_types: Any) -> Any:
    """Compile a step by itself, into an object that has its `address`."""
    compiler = functools.partial(
        numba.cfunc, numba.void(*argument_types), error_model="numpy", _nrt=False
    )
    vectorising = _loop_vectorising(function not in _with_short_loops)
    with event.install_listener("numba:compile", _NOTICE), vectorising:
        try:
            return _cached_if_possible(compiler, function)
        except _DAMAGED_CACHE:
            _cached_if_possible(numba.njit, function).recompile()  # This empties the cache's index.
            return _cached_if_possible(compiler, function)


@contextlib.contextmanager
def _loop_vectorising(wanted: bool) -> Iterator[None]:
    with _CONFIG_LOCK:
        before = numba.config.LOOP_VECTORIZE
        numba.config.LOOP_VECTORIZE = before and wanted
        try:
            yield
        finally:
            numba.config.LOOP_VECTORIZE = before


def _cached_if_possible(compiler: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Apply a decorator of numba's, with the disk cache unless that is unsafe or not writable.

    numba watches only the function's own file, so its name is given a digest of all that it may
    call. Code from outside the package would break the cache once its module is gone.
    """
    _register_helpers(function)
    modules = sorted({str(inner.__module__) for inner in _closures(function)})
    ours = all(module.startswith("skdrift.") for module in modules)
    # numba tells functions of one name apart by a count that each process starts afresh, so code
    # from the cache could otherwise be linked to the steps of another rule.
    rules = [f.__qualname__.split(".")[0] for f in _closures(function)[1:] if not f.__closure__]
    suffix = "_".join([*sorted(set(rules)), _source_digest(*modules) if ours else "outside"])
    for inner in _closures(function):
        if inner is function or inner.__closure__:
            inner.__qualname__ = f"{inner.__name__}_{suffix}"
    if ours:
        with contextlib.suppress(RuntimeError, OSError):  # No folder for the cache is writable.
            return compiler(cache=True)(function)
    return compiler()(function)


def _closures(function: Callable[..., Any]) -> list[Any]:
    """Return a function, and those that it has been made with."""
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    inner = [_closures(value) for value in enclosed if isinstance(value, FunctionType)]
    return [function, *itertools.chain(*inner)]


class _Notice(event.Listener):
    """Tells a user at a terminal, once, why nothing is happening."""

    shown = False

    def on_start(self, event: Any) -> None:
        if not self.shown and sys.stderr is not None and sys.stderr.isatty():
            self.shown = True
            print(
                "skdrift is compiling its loops for this machine. That takes about half a minute, "
                "and the result is kept for next time.",
                file=sys.stderr,
            )

    def on_end(self, event: Any) -> None:
        pass


_NOTICE = _Notice()


def _register_helpers(function: Callable[..., Any]) -> None:
    """Make a step of each plain function that `function` names, such as a rule's helpers."""
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    for helper in named + enclosed:
        if isinstance(helper, FunctionType) and not str(helper.__module__).startswith("numpy"):
            step(helper)


@functools.cache
def _source_digest(*modules: str) -> str:
    """Return a digest of some modules of the package, and of those that they import."""
    sources, waiting = {}, list(modules)
    while waiting:
        module = waiting.pop()
        if module not in sources:
            sources[module] = _source(module)
            for package, names in _IMPORT.findall(sources[module]):
                waiting += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


@functools.cache
def _source(module: str) -> str:
    """Return a module's text, or nothing if the name is that of a package or of no module."""
    if module not in sys.modules or hasattr(sys.modules[module], "__path__"):
        return ""
    return (
        resources.files("skdrift")
        .joinpath(f"{'/'.join(module.split('.')[1:])}.py")
        .read_text("utf-8")
    )
