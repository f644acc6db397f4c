"""Forecasts that have been served and await their labels, by which the pool is to be judged."""

from typing import Any

import numpy as np

from skdrift._jit.arrays import Floats, Integers, blank, resize

_MAX_VALUES = 2**20  # Of all the forecasts. Beyond it, the oldest quarter are forgotten.
GONE = -1


class Awaited:
    """For each row, a key, how many rows had been learnt when it was forecast, and the forecasts.

    A key is not negative. Rows with one key are taken out in the order in which they came.
    """

    def __init__(self, keys: Any = (), n_learnt: Any = (), forecasts: Any = None) -> None:
        self._keys, self._n_learnt = np.array(keys, np.int64), np.array(n_learnt, np.int64)
        self._forecasts = np.empty((0, 0, 0)) if forecasts is None else np.array(forecasts)
        self._end = self._size = len(keys)

    def __len__(self) -> int:
        return self._size

    def add(self, keys: Any, n_learnt: int, forecasts: Floats) -> None:
        """Keep ``forecasts[row, expert, output]``."""
        self._reshape(forecasts.shape[1:])
        most = _MAX_VALUES // forecasts[0].size
        keys, forecasts = keys[-most:], forecasts[-most:]
        if self._size + len(keys) > most:
            self._tidy(max(3 * most // 4 - len(keys), 0), len(keys))
        elif self._end + len(keys) > len(self._keys):
            self._tidy(self._size, len(keys))
        new = slice(self._end, self._end + len(keys))
        self._keys[new], self._n_learnt[new], self._forecasts[new] = keys, n_learnt, forecasts
        self._end, self._size = new.stop, self._size + len(keys)

    def __contains__(self, key: int) -> bool:
        return key in self._keys[: self._end]

    def pop(self, keys: Any, shape: tuple[int, ...]) -> tuple[Integers, Floats]:
        """Take out rows of distinct keys. For one that is not kept, the count is `GONE`."""
        self._reshape(shape)
        kept = self._keys[: self._end]
        n_learnt, forecasts = np.full(len(keys), GONE), np.zeros((len(keys), *shape))
        if len(keys) == 1:
            places = np.flatnonzero(kept == keys[0])[:1]
            rows = np.zeros(len(places), int)
        else:
            _, places, rows = np.intersect1d(kept, keys, return_indices=True)
        n_learnt[rows], forecasts[rows] = self._n_learnt[places], self._forecasts[places]
        kept[places], self._size = GONE, self._size - len(places)
        return n_learnt, forecasts

    def export(self) -> dict[str, Any]:
        """Return the arguments that make an equal store."""
        live = np.flatnonzero(self._keys[: self._end] != GONE)
        parts = {"keys": self._keys, "n_learnt": self._n_learnt, "forecasts": self._forecasts}
        return {name: part[live] for name, part in parts.items()} if len(live) else {}

    def _reshape(self, shape: tuple[int, ...]) -> None:
        """Pad the forecasts with 0 for new classes, or drop them all if experts were added."""
        if shape != self._forecasts.shape[1:]:
            if shape[0] != self._forecasts.shape[1]:
                self._tidy(0, 0)
            self._forecasts = resize(self._forecasts, blank(len(self._keys), *shape))

    def _tidy(self, n_kept: int, n_new: int) -> None:
        """Move the latest rows to the front of new arrays, with room for more."""
        live = np.flatnonzero(self._keys[: self._end] != GONE)[self._size - n_kept :]
        length = (n_kept + n_new) * 5 // 4
        self._keys, self._n_learnt, self._forecasts = (
            resize(part[live], blank(length, *part.shape[1:], dtype=part.dtype))
            for part in (self._keys, self._n_learnt, self._forecasts)
        )
        self._end = self._size = n_kept
