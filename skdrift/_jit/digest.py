"""A digest of all that goes into a function's machine code.

It is taken from the loaded objects, as numba's input is. The files may have changed since.
"""

import dis
import functools
import hashlib
import re
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

MARKS: dict[Any, str] = {}  # How each step is to be compiled.
_generators: dict[str, str] = {}
_first_seen: dict[Any, Any] = {}


def shapes_all_code() -> None:
    """Put the calling module, as it is being run, into every digest."""
    module = sys._getframe(1)
    _generators[module.f_globals["__name__"]] = _describe(module.f_code)


def helpers(function: Any) -> list[Any]:
    """Return the plain functions that a function names, or has been made with."""
    found = [value for value in _inputs(function) if isinstance(value, FunctionType)]
    return [helper for helper in found if not str(helper.__module__).startswith("numpy")]


def reachable(function: Any) -> list[Any]:
    """Return a function, and then all that it may call."""
    reached = [function]
    for one in reached:
        reached += [helper for helper in dict.fromkeys(helpers(one)) if helper not in reached]
    return reached


def digest(function: Any, *context: Any) -> str | None:
    """Return a digest of a function, all that it may call, and `context`; or None if unsafe.

    Code from outside the package would break the cache once its module is gone. And if a step has
    changed in this process, as by a reload, numba may or may not still use what it made of it.
    What is read from a module that is held in a variable cannot be followed.
    """
    reached, parts = reachable(function), [*sorted(_generators.values()), _describe(context)]
    safe = all(map(is_ours, reached))
    for one in filter(is_ours, reached):
        text, called = _describe((one.__module__, one.__code__, *_inputs(one))), helpers(one)
        safe &= _first_seen.setdefault(one, (text, called)) == (text, called)
        safe &= not any(map(_is_our_module, _inputs(one)))
        parts += [text, str([MARKS.get(one), *map(reached.index, called)])]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12] if safe else None


def is_ours(function: Any) -> bool:
    return str(function.__module__).startswith("skdrift.")


def _inputs(function: Any) -> list[Any]:
    """Return the values that numba may freeze into a function: globals, cells and defaults."""
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    for name, *attributes in _dotted_names(function.__code__):
        value = function.__globals__.get(name)
        for attribute in attributes:
            value = getattr(value, attribute, None) if _is_our_module(value) else value
        values.append(value)
    return [*values, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


@functools.cache
def _dotted_names(code: CodeType) -> list[list[str]]:
    """Return each global that code reads, followed by the attributes that it takes from it."""
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    found = [name for each in inner for name in _dotted_names(each)]
    name: list[str] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            found.append(name := [instruction.argval])
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            name.append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            name = []
    return found


def _is_our_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and value.__name__.split(".")[0] == "skdrift"


def _describe(value: Any) -> str:
    """Return text that tells values apart, and is the same in every process."""
    if isinstance(value, CodeType):
        names = value.co_qualname, value.co_names, value.co_varnames, value.co_freevars
        code = value.co_argcount, value.co_code, value.co_exceptiontable
        return repr((names, code)) + _describe(value.co_consts)
    if isinstance(value, FunctionType | ModuleType):
        return value.__name__
    if isinstance(value, np.ndarray | np.generic):
        return repr((value.dtype, value.shape, value.tobytes()))
    if isinstance(value, frozenset):
        return repr(sorted(map(_describe, value)))
    if isinstance(value, tuple):
        return f"{getattr(value, '_fields', '')}({', '.join(map(_describe, value))})"
    if hasattr(value, "instance_class"):  # numba's name for a named tuple leaves out its fields.
        return _describe((value.instance_class, *getattr(value, "types", ())))
    if hasattr(value, "_fields"):
        return repr((value, value._fields, value._field_defaults))
    return re.sub(r" at 0x\w+", "", repr(value))
