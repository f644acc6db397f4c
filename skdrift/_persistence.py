"""The version of the pickle format.

A pickle holds a dict of plain values, plain arrays and public classes, so that files can move
inside the package. To change what any `__getstate__` writes, raise `FORMAT`, convert the older
dicts in `unstamp`, and keep the old pickles in the tests.
"""

from typing import Any

FORMAT = 1


def stamp(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` with the format version added."""
    return {"format": FORMAT, **state}


def unstamp(state: dict[str, Any], owner: object) -> dict[str, Any]:
    """Return a stamped `state` in today's format, or refuse one from a later release."""
    state = dict(state)
    version = state.pop("format")
    if version > FORMAT:
        raise ValueError(
            f"This {type(owner).__name__} was pickled in format {version}, and this release of "
            f"skdrift reads formats up to {FORMAT}. Upgrade skdrift to load it."
        )
    return state
