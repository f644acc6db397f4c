"""Dicts that have been predicted, whose labels may come late although no delay was given."""

import zlib
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from skdrift._jit.arrays import Floats
from skdrift._model.delay import NOT_LATE, Late

_MAX_VALUES = 2**20  # Of all the forecasts that are kept.


class Awaited:
    """For each such row, the experts' forecasts, and how many rows had been learnt by then."""

    def __init__(self, saved: Any = ()) -> None:
        self._rows: OrderedDict[int, list[tuple[int, Floats]]] = OrderedDict()
        self._n_values = 0
        self.were_late = bool(saved)  # Whether any has been learnt late.
        for key, n_learnt, forecasts in saved:
            self._add(key, n_learnt, forecasts.copy())

    def __bool__(self) -> bool:
        return self._n_values > 0

    def add(self, x: Mapping[Any, Any], n_learnt: int, forecasts: Floats) -> None:
        """Keep a row's forecasts, and forget the oldest if there are too many."""
        self._add(_key(x), n_learnt, forecasts)

    def pop(self, x: Mapping[Any, Any], n_learnt: int) -> Late:
        """Return the oldest forecasts of a row, unless nothing has been learnt since."""
        if (key := _key(x)) not in self._rows:
            return NOT_LATE
        n_then, forecasts = self._pop(key)
        self.were_late |= n_then < n_learnt
        return Late(n_then, forecasts[None]) if n_then < n_learnt else NOT_LATE

    def export(self) -> list[tuple[int, int, Floats]]:
        """Return what to pickle: nothing, until a label has been late."""
        rows = self._rows if self.were_late else {}
        return [(key, *entry) for key, entries in rows.items() for entry in entries]

    def _add(self, key: int, n_learnt: int, forecasts: Floats) -> None:
        self._rows.setdefault(key, []).append((n_learnt, forecasts))
        self._n_values += forecasts.size
        while self._n_values > _MAX_VALUES:
            self._pop(next(iter(self._rows)))

    def _pop(self, key: int) -> tuple[int, Floats]:
        entry = self._rows[key].pop(0)
        if not self._rows[key]:
            del self._rows[key]
        self._n_values -= entry[1].size
        return entry


def _key(x: Mapping[Any, Any]) -> int:
    return zlib.crc32("".join(sorted(map(repr, x.items()))).encode(errors="surrogatepass"))
