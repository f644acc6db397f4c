"""A model's locks. A forked process gets a consistent model, with no lock held."""

import contextlib
import math
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextvars import ContextVar

_PATIENCE = 0.05  # In seconds. A call that is quick enough not to take `changing` ends within it.
_BETWEEN_PAUSES, _HANDOVER = 0.005, 0.0002


class Guarded:
    """Every call holds `lock`, but learning releases it at each `pause` to let predictions in.

    `writing`, taken first, keeps out others that learn or export. A fork waits for `changing`, held
    while rows are learnt. `is_outer` marks a holder, such as a ledger, that calls other models.
    """

    def __init__(self, *, is_outer: bool = False) -> None:
        self.lock, self.changing, self.is_outer = threading.RLock(), threading.RLock(), is_outer
        self.writing, self._next_pause = threading.RLock(), math.inf
        with _REGISTER:
            _ALL.add(self)

    @contextlib.contextmanager
    def learning(self) -> Iterator[None]:
        with self.writing, self.lock:
            self._next_pause = time.monotonic() + _BETWEEN_PAUSES
            try:
                yield
            finally:
                self._next_pause = math.inf

    @contextlib.contextmanager
    def unlocked(self) -> Iterator[None]:
        """Let other threads predict during long work that leaves the model alone."""
        with contextlib.ExitStack() as restore:
            for guard in filter(None, [self, _LENT.get()]):  # The outer lock is taken back first.
                with contextlib.suppress(RuntimeError):  # It is raised once the lock is not held.
                    while True:
                        guard.lock.release()
                        restore.callback(guard.lock.acquire)
            yield

    def pause(self) -> None:
        """Let any thread that is waiting to predict do so. No row may be half learnt."""
        if time.monotonic() > self._next_pause and threading.active_count() > 1:
            self.lock.release()
            try:
                time.sleep(_HANDOVER)  # Or this thread would retake the lock before any other.
            finally:
                self.lock.acquire()
            self._next_pause = time.monotonic() + _BETWEEN_PAUSES


@contextlib.contextmanager
def lending(outer: Guarded | None) -> Iterator[None]:
    """Have a model that is `unlocked` within the block release the `outer` lock too."""
    token = _LENT.set(outer)
    try:
        yield
    finally:
        _LENT.reset(token)


_LENT: ContextVar[Guarded | None] = ContextVar("lent", default=None)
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
        model.lock, model.writing = threading.RLock(), threading.RLock()
        model._next_pause = math.inf


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
