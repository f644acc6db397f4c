"""Arrays whose rows are taken and given back, at a cost that does not grow with those kept."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skdrift._jit.arrays import Integers
from skdrift._schema.native import portable


@dataclass
class Slots:
    """Named arrays of one length. A slot is a row of each."""

    arrays: dict[Any, np.ndarray] = field(default_factory=dict)
    free: list[int] = field(default_factory=list)
    end: int = 0  # No slot from here on has been used.

    def __len__(self) -> int:
        return self.end - len(self.free)

    def __getitem__(self, name: Any) -> np.ndarray:
        return self.arrays[name]

    def add(self, n_rows: int, values: dict[Any, Any]) -> Integers:
        """Keep rows, and return their slots. An array widens its type if the values need that."""
        n_reused = min(n_rows, len(self.free))
        end = self.end + n_rows - n_reused
        slots = np.array(self.free[len(self.free) - n_reused :], np.int64)
        slots = np.append(slots, np.arange(self.end, end))
        for name, given in values.items():
            given = np.asarray(given)
            array = self.arrays.get(name, np.zeros((0, *given.shape[1:]), given.dtype))
            dtype = np.result_type(array, given)
            if len(array) < end or dtype != array.dtype:
                size = len(array) if len(array) >= end else max(end, len(array) * 9 // 8)
                grown = np.zeros((size, *array.shape[1:]), dtype)
                grown[: len(array)] = array
                array = self.arrays[name] = grown
            array[slots] = given
        del self.free[len(self.free) - n_reused :]
        self.end = end
        return slots

    def export(self) -> dict[str, Any]:
        arrays = {name: portable(array[: self.end]) for name, array in self.arrays.items()}
        return {"arrays": arrays, "free": list(self.free), "end": self.end}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        arrays = {name: np.array(array) for name, array in saved["arrays"].items()}
        return cls(arrays, list(saved["free"]), saved["end"])

    def remove(self, slots: Integers) -> None:
        """Clear slots, so that no checkpoint holds their values, and let others have them."""
        for array in self.arrays.values():
            array[slots] = np.zeros((), array.dtype)
        self.free.extend(slots.tolist())
