"""Labels that are a given number of rows late: their rows are forecast by an earlier learner."""

import sys
from dataclasses import dataclass, field
from typing import Any, Self

from skdrift._engine.learner import Learner

_COPIED_BYTES_A_ROW = 2**18
_YOUNG_COPIES = 128  # A young model is copied at least this often while its rows double.


@dataclass
class Snapshots:
    """The latest two copies of a learner."""

    delay: int = 0
    learners: list[Learner] = field(default_factory=list)
    due: int = 0  # The row at which the next is taken.

    def renew(self, learner: Learner) -> int:
        """Take a snapshot if one is due; return the rows left until `lagging` may change."""
        if not self.delay:
            return sys.maxsize
        n_rows, half = learner.n_rows, -(-self.delay // 2)
        if n_rows >= self.due:
            self.learners = [*self.learners[-1:], learner.copy()]
            # Copying a large model every few rows would take longer than learning them.
            rest = min(learner.n_bytes_used() // _COPIED_BYTES_A_ROW, n_rows // _YOUNG_COPIES)
            self.due = n_rows + max(half, rest)
        turns = [each.n_rows + lag for each in self.learners for lag in (half, 2 * half)]
        return min(row for row in [self.due, *turns] if row > n_rows) - n_rows

    def lagging(self, n_rows: int) -> Learner | None:
        """Return the copy that lags by from half the delay to all of it, if there is one."""
        half = -(-self.delay // 2)
        shortest = half * (len(self.learners) > 1)
        return next((e for e in self.learners if shortest <= n_rows - e.n_rows < 2 * half), None)

    def export(self) -> dict[str, Any]:
        return vars(self) | {"learners": [learner.export() for learner in self.learners]}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls(saved["delay"], list(map(Learner.restore, saved["learners"])), saved["due"])
