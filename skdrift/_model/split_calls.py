"""Labels that come in a call for each class, which are held back until they can be mixed."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skdrift._model.batch import Batch
from skdrift._model.order import OUTLYING, runs

_MIN_SURPRISE = 5.0  # In nats.


@dataclass
class SplitCalls:
    """A real run of one class starts inside a call. These start and end just where calls do."""

    held: list[Batch] = field(default_factory=list)
    # The size of each class's call, since all the classes last had theirs.
    sizes: dict[Any, int] = field(default_factory=dict)
    previous: tuple[Any, int] = (None, 0)  # The last call's class and size, if it had one class.
    is_split: bool = False
    longest: dict[Any, int] = field(default_factory=dict)  # Each class's run in a mixed call.

    @property
    def n_rows(self) -> int:
        """How many rows are held back."""
        return sum(batch.block.n_rows for batch in self.held)

    @property
    def is_open(self) -> bool:
        """Whether even a single row would be taken for the next class's call."""
        return self.previous[1] > 1 or bool(self.held)

    def add(
        self, batch: Batch, known: Collection[Any], may_wait: Callable[[], bool]
    ) -> list[list[Batch]]:
        """Take a call, given the `known` classes; return the groups of calls to learn now."""
        labels, positions, held = batch.targets.labels, batch.targets.positions, self.held
        label, size = labels[positions[0]], len(positions)
        if (positions != positions[0]).any():
            longest = np.zeros(len(labels), np.int64)
            np.maximum.at(longest, *runs(positions))
            pairs = zip(labels, longest.tolist(), strict=True)
            self.longest = self.longest | {c: n for c, n in pairs if n > self.longest.get(c, 0)}
            return [self.close(), [batch]]

        (before, n_before), self.previous = self.previous, (label, size)
        if not n_before:
            self.is_split = size > OUTLYING * self.longest.get(label, math.inf)
        elif label == before:
            self.is_split = False
        else:  # Of all the orders of these two calls' labels, this one came.
            n_orders = math.lgamma(size + n_before + 1) - math.lgamma(size + 1)
            self.is_split |= n_orders - math.lgamma(n_before + 1) > _MIN_SURPRISE
        due = []
        if label in self.sizes:  # Some class had no rows this time.
            due, held, self.sizes = [held], [], {}
        self.sizes[label] = size
        if label not in known or len(self.sizes) >= len(known):
            self.sizes = {}
        waits = bool(self.sizes) and self.is_split and may_wait()
        self.held = [*held, batch.take(np.arange(size))] if waits else []  # Not a view of X.
        return due if waits else [*due, [*held, batch]]

    def close(self) -> list[Batch]:
        """Stop waiting for the other classes' calls, and return those that were held back."""
        held, self.held, self.sizes, self.previous, self.is_split = (
            self.held,
            [],
            {},
            (None, 0),
            False,
        )
        return held

    def export(self) -> dict[str, Any]:
        return vars(self) | {
            "held": [batch.export() for batch in self.held],
            "sizes": {**self.sizes},
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        held = list(map(Batch.restore, saved["held"]))
        return replace(cls(**saved), held=held, sizes=dict(saved["sizes"]))
