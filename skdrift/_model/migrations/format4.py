"""From format 4 to 5."""

from typing import Any


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """Format 5 only adds fields, and ways of writing a value, that format 4's readers lack."""
    return state
