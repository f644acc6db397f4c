"""Late labels. The pool must judge the experts by what they said before the latest labels came."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skdrift._engine.learner import Learner
from skdrift._jit.arrays import Integers

_TURNS = 100
_MAX_FORECASTS = 2**24  # Values held for one turn.
_COPIED_BYTES_A_ROW = 2**18


def turns(delay: int | str, n_rows: int, n_learnt: int, values_a_row: int) -> Iterator[slice]:
    """Cut a call into the parts that are predicted whole before any of their rows is learnt.

    With "auto", a call far longer than all before it is history, and not one batch of labels.
    """
    size = n_rows if n_rows <= 2 * n_learnt else -(-n_rows // _TURNS)
    size = size if isinstance(delay, str) else delay
    size = max(min(size, _MAX_FORECASTS // values_a_row), 1)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def interleaving(positions: Integers) -> Integers:
    """Return an order of rows, sorted by label, that spreads each label's rows evenly."""
    _, starts, groups, counts = np.unique(
        positions, return_index=True, return_inverse=True, return_counts=True
    )
    ranks = np.arange(len(positions)) - starts[groups]
    return np.argsort((ranks + 0.5) / counts[groups], kind="stable")


@dataclass
class Snapshots:
    """Two copies of a learner, taken in turn, of which the older lags by `delay` / 2 to `delay`."""

    delay: Any = 0
    learners: list[Learner] = field(default_factory=list)
    due: int = 0

    @property
    def lags(self) -> bool:
        """Whether the delay is of the kind that needs copies."""
        return self.delay not in (0, "auto")

    def renew(self, learner: Learner) -> None:
        """Take a copy if one is due."""
        if learner.n_rows >= self.due:
            self.learners = [*self.learners[-1:], learner.copy()]
            # Copying a large model every few rows would take longer than learning them.
            period = max(-(-self.delay // 2), learner.n_bytes_used() // _COPIED_BYTES_A_ROW)
            self.due = learner.n_rows + period

    def export(self) -> dict[str, Any]:
        return vars(self) | {"learners": [learner.export() for learner in self.learners]}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return replace(cls(**saved), learners=list(map(Learner.restore, saved["learners"])))
