"""Telling a user at a terminal, once, why nothing is happening."""

import contextlib
import sys
from typing import Any

from skdrift._jit.hooks import HOOKS

_unsaid = [
    "skdrift is compiling its loops for this machine. That takes about half a minute, and the "
    "result is kept for next time."
]


def notice_if_compiling() -> Any:
    """Return a context in which compiling gives the notice, and loading from the cache does not."""
    if "listener" not in HOOKS:
        return contextlib.nullcontext()
    from numba.core import event

    class Notice(event.Listener):
        def on_start(self, event: Any) -> None:
            if _unsaid and sys.stderr is not None and sys.stderr.isatty():
                print(_unsaid.pop(), file=sys.stderr)

        def on_end(self, event: Any) -> None:
            pass

    return event.install_listener("numba:compile", Notice())
