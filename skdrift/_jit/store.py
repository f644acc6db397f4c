"""numba's disk cache, made fit for a container: read-only, and with its files' dates rounded."""

import contextlib
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache


def _tolerant(base: Any) -> Any:
    class Locator(base):
        def __init__(self, function: Any, file: str) -> None:
            super().__init__(function, file)
            self.pattern = f"*.{function.__qualname__}-*.nbi"

        def get_source_stamp(self) -> int:
            return 0  # The function's name has a digest of all that matters.

        def ensure_cache_path(self) -> None:
            try:
                super().ensure_cache_path()
            except OSError:
                if not any(Path(self.get_cache_path()).glob(self.pattern)):
                    raise

    return Locator


class _Folders(CompileResultCacheImpl):
    _locator_classes = tuple(map(_tolerant, CompileResultCacheImpl._locator_classes))


class Store(FunctionCache):
    """Uses the first of numba's folders that can be written or already has the function."""

    _impl_class = _Folders

    def save_overload(self, signature: Any, code: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, code)
