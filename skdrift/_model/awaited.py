"""Dicts that have been predicted, whose labels may come late although no delay was given."""

import copy
import functools
import zlib
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from skdrift._jit.arrays import Floats
from skdrift._model.delay import NOT_LATE, Late
from skdrift._model.rescaled import Rescaled

_MAX_VALUES = 2**20  # Of all the forecasts that are kept.
_MIN_PROMPT = 64  # Rescaled rows running, after which the costly search is skipped.


class Awaited:
    """For each such row, the experts' forecasts, and how many rows had been learnt by then."""

    def __init__(self, saved: Any = (), rescaled: Any = None) -> None:
        self._rows: OrderedDict[int, list[tuple[int, Floats]]] = OrderedDict()
        self._n_values = 0
        self._n_added = 0  # Since a row was last sought.
        self._n_prompt = 0  # Rescaled rows running that were learnt as soon as they were predicted.
        self.were_late = bool(saved)  # Whether any has been learnt late.
        for key, n_learnt, forecasts in saved:
            self._add(key, n_learnt, forecasts.copy())
        if rescaled:
            self._rescaled = Rescaled(**copy.deepcopy(rescaled))

    @functools.cached_property
    def _rescaled(self) -> Rescaled:
        return Rescaled()  # On demand, since most models never await a row.

    def __bool__(self) -> bool:
        return self._n_values > 0

    @property
    def is_in_step(self) -> bool:
        """Whether a rescaled row may be taken for the last one predicted, without a search.

        That holds until a prediction goes without its label, as it must before any can be late.
        """
        return self._n_prompt >= _MIN_PROMPT and not self._n_added

    def add(self, x: Mapping[Any, Any], n_learnt: int, forecasts: Floats) -> None:
        """Keep a row's forecasts, and forget the oldest if there are too many."""
        self._add(key := _key(x), n_learnt, forecasts)
        self._rescaled.add(x, key)
        self._n_added += 1

    def pop(self, x: Mapping[Any, Any], n_learnt: int) -> Late:
        """Return the oldest forecasts of a row, unless nothing has been learnt since."""
        n_prompt = self._n_prompt if self._n_added == 1 else 0
        self._n_prompt = self._n_added = 0
        own_key = _key(x)
        key = own_key if own_key in self._rows else self._rescaled.find(x)
        if key is None or key not in self._rows:
            return NOT_LATE
        n_then, forecasts = self._pop(key)
        if n_then < n_learnt:
            self.were_late = True
            return Late(n_then, forecasts[None])
        if key != own_key:
            self._n_prompt = n_prompt + 1
        return NOT_LATE

    def export(self) -> dict[str, Any]:
        """Return what to pickle: nothing, until a label has been late."""
        rows = self._rows if self.were_late else {}
        rescaled = (
            copy.deepcopy(vars(self._rescaled)) if rows and self._rescaled.is_likely else None
        )
        saved = [(key, *entry) for key, entries in rows.items() for entry in entries]
        return {"awaited": saved, "rescaled": rescaled}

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
