"""A model's locks, which leave it whole and free in a forked process."""

import contextlib
import os
import threading
import weakref

_PATIENCE = 0.05  # In seconds. A call that is quick enough not to take `changing` ends within it.


class Guarded:
    """`lock` is held throughout a call, and `changing` while a stretch of its rows is learnt."""

    def __init__(self) -> None:
        self.lock, self.changing = threading.RLock(), threading.RLock()
        with _REGISTER:
            _ALL.add(self)


_ALL: weakref.WeakSet[Guarded] = weakref.WeakSet()
_REGISTER = threading.RLock()
_held = contextlib.ExitStack()


def _before_fork() -> None:
    _REGISTER.acquire()
    _held.callback(_REGISTER.release)
    for model in list(_ALL):
        _held.enter_context(model.changing)
        if model.lock.acquire(timeout=_PATIENCE):
            _held.callback(model.lock.release)


def _in_child() -> None:
    _held.close()
    for model in list(_ALL):  # A thread that still holds its lock is not in this process.
        Guarded.__init__(model)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_held.close, after_in_child=_in_child)
