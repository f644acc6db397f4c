"""A model's locks, which leave it whole and free in a forked process."""

import contextlib
import os
import threading
import weakref

_PATIENCE = 0.05  # In seconds. A call that is quick enough not to take `changing` ends within it.


class Guarded:
    """`lock` is held throughout a call, and `changing` while a stretch of its rows is learnt.

    One that `is_outer` calls other models while it is changing.
    """

    def __init__(self, *, is_outer: bool = False) -> None:
        self.lock, self.changing, self.is_outer = threading.RLock(), threading.RLock(), is_outer
        with _REGISTER:
            _ALL.add(self)


_ALL: weakref.WeakSet[Guarded] = weakref.WeakSet()
_REGISTER, _FORKING = threading.RLock(), threading.Lock()
_held = contextlib.ExitStack()


def _before_fork() -> None:
    _FORKING.acquire()
    with _REGISTER:
        outer = [each for each in _ALL if each.is_outer]
    for each in outer:  # First, since it may need any other lock in order to finish.
        _held.enter_context(each.changing)
    _held.enter_context(_REGISTER)
    for model in list(_ALL):
        _held.enter_context(model.changing)
        if model.lock.acquire(timeout=_PATIENCE):
            _held.callback(model.lock.release)


def _in_parent() -> None:
    _held.close()
    _FORKING.release()


def _in_child() -> None:
    _in_parent()
    for model in _ALL:  # A thread that still holds its lock is not in this process.
        model.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
