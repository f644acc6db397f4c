"""Labels that are a given number of rows late: their rows are forecast by an earlier learner."""

import sys
from dataclasses import dataclass, field
from typing import Any, Self

from skdrift._engine.learner import Learner

_COPIED_BYTES_A_ROW = 2**18


@dataclass
class Snapshots:
    """Copies of a learner. The older lags it by from half the `delay` to all of it."""

    delay: int = 0
    learners: list[Learner] = field(default_factory=list)
    due: int = 0  # The row at which the next is taken.

    def renew(self, learner: Learner) -> int:
        """Take a snapshot if one is due, and return how many rows may be learnt before the next."""
        if not self.delay:
            return sys.maxsize
        if learner.n_rows >= self.due:
            self.learners = [*self.learners[-1:], learner.copy()]
            # Copying a large model every few rows would take longer than learning them.
            period = max(-(-self.delay // 2), learner.n_bytes_used() // _COPIED_BYTES_A_ROW)
            self.due = learner.n_rows + period
        return self.due - learner.n_rows

    def export(self) -> dict[str, Any]:
        return vars(self) | {"learners": [learner.export() for learner in self.learners]}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls(saved["delay"], list(map(Learner.restore, saved["learners"])), saved["due"])
