"""Pickles: their format's version, and the names by which they know classes.

A pickle holds public names, plain values and plain arrays, each field under its name, so that
files can move inside the package. A field that is added starts from its declared value. For any
other change to what a `__getstate__` writes, raise `FORMAT`, add a file to `_model/migrations/`,
and keep the old pickles in the tests.
"""

import copyreg
import importlib
import inspect
import operator
from collections.abc import Callable
from typing import Any
from zoneinfo import ZoneInfo

FORMAT = 5

# skops writes JSON, which has only strings as keys, and it cannot write a named time zone.
_ITEMS, _ZONE = "__items__", "__zone__"
_NESTED = frozenset([dict, list, tuple, ZoneInfo])


def stamp(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` with the format version added."""
    return {"format": FORMAT, **_encoded(state)}


def unstamp(state: dict[str, Any], owner: object) -> dict[str, Any]:
    """Return a stamped `state` in today's format, or refuse one from a later release."""
    state = dict(_decoded(state))
    version = state.pop("format")
    if version > FORMAT:
        raise ValueError(
            f"This {type(owner).__name__} was pickled in format {version}, and this release of "
            f"skdrift reads formats up to {FORMAT}. Upgrade skdrift to load it."
        )
    for old in range(version, FORMAT):
        state = importlib.import_module(f"skdrift._model.migrations.format{old}").upgrade(state)
    if hasattr(owner, "get_params"):  # A parameter added since has its default.
        for cls in type(owner).__mro__:
            if cls.__module__.startswith("skdrift."):
                for name, parameter in inspect.signature(cls).parameters.items():
                    if parameter.default is not parameter.empty:
                        state.setdefault(name, parameter.default)
                break
    return state


def _encoded(value: Any) -> Any:
    if type(value) is ZoneInfo and value.key:
        return {_ZONE: value.key}
    if type(value) is dict and (set(map(type, value)) - {str} or _ITEMS in value or _ZONE in value):
        return {_ITEMS: _encoded([list(value), list(value.values())])}
    return _within(value, _encoded)


def _decoded(value: Any) -> Any:
    if type(value) is dict and value.keys() == {_ZONE}:
        return ZoneInfo(value[_ZONE])
    if type(value) is dict and value.keys() == {_ITEMS}:
        return dict(zip(*_decoded(value[_ITEMS]), strict=True))
    return _within(value, _decoded)


def _within(value: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function to a container's values. One that is unchanged stays shared."""
    if type(value) not in (dict, list, tuple):
        return value
    old = value.values() if type(value) is dict else value
    if _NESTED.isdisjoint(map(type, old)):
        return value
    new = list(map(function, old))
    if all(map(operator.is_, new, old)):
        return value
    return dict(zip(value, new, strict=True)) if type(value) is dict else type(value)(new)


def publish(module: str, *classes: type) -> None:
    """Have pickles name these classes by a public module, since only those are promised to stay."""
    for cls in classes:

        def reduce(instance: Any, name: str = cls.__name__) -> tuple[Any, ...]:
            _, (_, *arguments), *rest = instance.__reduce_ex__(2)
            return _unpickle, (module, name, *arguments), *rest

        copyreg.pickle(cls, reduce)


def _unpickle(module: str, name: str, *arguments: Any) -> Any:
    cls = getattr(importlib.import_module(module), name)
    return cls.__new__(cls, *arguments)


_unpickle.__module__ = "skdrift"  # Pickles name it there, so it must stay there.
