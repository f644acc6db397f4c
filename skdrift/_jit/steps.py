"""Marking plain functions as steps, which kernels and other steps may call."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

from skdrift._jit.digest import MARKS, helpers, shapes_all_code
from skdrift._jit.hooks import HOOKS, usable

Function = TypeVar("Function", bound=Callable[..., Any])

shapes_all_code()
_OPTIONS = usable(error_model="numpy", _nrt=False, forceinline=True)
if "pipeline_class" in HOOKS:
    from skdrift._jit.linking import StepCompiler

    _OPTIONS["pipeline_class"] = StepCompiler


def step(function: Function, mark: str = "step", **options: Any) -> Function:
    """Let compiled code call `function` and its helpers, which remain plain Python for all else.

    A step is merged into its caller, and may neither allocate nor return an array. Passing arrays
    and counting references to them would otherwise cost more than the arithmetic on a narrow row.
    """
    if function not in MARKS:
        MARKS[function] = mark
        register_jitable(**(_OPTIONS | options))(function)
        for helper in helpers(function):
            step(helper)
    return function


def reduction(function: Function) -> Function:
    """Make a step whose sums may be reordered, and so vectorised.

    Only this one of the fast-math flags is safe: the others break tests for NaN.
    """
    return step(function, "reduction", fastmath={"reassoc"})


def subroutine(function: Function) -> Function:
    """Make a step that is called and not merged, for work that dwarfs the cost of a call."""
    return step(function, "subroutine", forceinline=False)


def short_loops(function: Function) -> Function:
    """Make a step, to be compiled by itself, in which the compiler vectorises nothing.

    Over a few classes or members, vectorised loops are slower to run and far slower to compile.
    """
    return step(function, "short_loops")


def primitive(function: Function) -> Function:
    """Mark a function whose compiled form is supplied by other means than its Python source."""
    MARKS[function] = "primitive"
    return function
