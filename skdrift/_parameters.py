"""Checks of parameters, whose errors name the parameter and its range."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_number(
    name: str,
    value: Any,
    low: float,
    high: float = math.inf,
    *,
    closed: str = "[)",
    also: str = "",
) -> None:
    """Require a real number in an interval whose ends are the two brackets of `closed`.

    `also` names, for the message, what else the caller accepts.
    """
    if not (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and (low <= float(value) if closed[0] == "[" else low < float(value))
        and (float(value) <= high if closed[1] == "]" else float(value) < high)
    ):
        allowed = f"a number in {closed[0]}{low:g}, {high:g}{closed[1]}"
        raise ValueError(f"{name} must be {allowed}{also and ' or ' + also}; got {value!r}.")


def check_integer(name: str, value: Any, low: int, high: float = math.inf, also: str = "") -> None:
    """Require an integer from `low` to `high`, both included."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        allowed = f"an integer >= {low}" if high == math.inf else f"an integer in [{low}, {high}]"
        raise ValueError(f"{name} must be {allowed}{also and ' or ' + also}; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    """Require a boolean."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_option(name: str, value: Any, options: Collection[str]) -> None:
    """Require one of a few strings."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
