"""A digest of all that goes into a function's machine code.

It is taken from the loaded objects, as numba's input is. The files may have changed since.
"""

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
    """
    reached, parts = reachable(function), [*sorted(_generators.values()), _describe(context)]
    safe = all(map(is_ours, reached))
    for one in filter(is_ours, reached):
        text, called = _describe((one.__code__, *_inputs(one))), helpers(one)
        safe &= _first_seen.setdefault(one, (text, called)) == (text, called)
        parts += [text, str([MARKS.get(one), *map(reached.index, called)])]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12] if safe else None


def is_ours(function: Any) -> bool:
    return str(function.__module__).startswith("skdrift.")


def _inputs(function: Any) -> list[Any]:
    """Return the values that numba may freeze into a function: globals, cells and defaults."""
    codes, spaces = [function.__code__], [function.__globals__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    for space in spaces:
        values += [space[name] for code in codes for name in code.co_names if name in space]
        ours = [vars(v) for v in values if isinstance(v, ModuleType) and "skdrift" in v.__name__]
        spaces += [new for new in ours if all(new is not old for old in spaces)]
    return [*values, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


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
