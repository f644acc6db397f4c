"""Late labels. The pool must judge the experts by what they said while a label was awaited.

So rows are learnt in rounds, and are first forecast by a learner that has seen none of the round.
With "auto" a round is a call, or a part of a long one, and that learner is the present one. With a
number of rows, rounds run across calls, and it is a copy from an earlier round.
"""

import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from skdrift._engine.learner import Learner
from skdrift._engine.loops import NO_FORECASTS, PROMPT
from skdrift._jit.arrays import Floats
from skdrift._schema.rows import Rows

_ROUNDS_OF_HISTORY = 100
_MAX_FORECASTS = 2**24  # Values held for one round.
_COPIED_BYTES_A_ROW = 2**18


class Late(NamedTuple):
    """The experts' forecasts of some rows, from a learner of `n_learnt` rows."""

    n_learnt: int = PROMPT
    forecasts: Floats = NO_FORECASTS

    @classmethod
    def of(cls, learner: Learner, rows: Rows) -> "Late":
        return cls(learner.n_rows, learner.forecasts(rows))

    def take(self, rows: slice) -> "Late":
        return Late(self.n_learnt, self.forecasts[rows]) if len(self.forecasts) else self


NOT_LATE = Late()


@dataclass
class Delay:
    """How late labels are, and the copies of the learner that a number of rows calls for."""

    rows: Any = 0  # Or "auto".
    copies: list[Learner] = field(default_factory=list)  # The older lags by `rows` / 2 to `rows`.
    due: int = 0  # The row at which the next is taken.

    @property
    def is_auto(self) -> bool:
        return isinstance(self.rows, str)

    @property
    def needs_copies(self) -> bool:
        return self.rows not in (0, "auto")

    @staticmethod
    def n_rounds(learner: Learner, n_rows: int) -> int:
        """Return how many batches a call stands for: one, unless it dwarfs all before it."""
        return _ROUNDS_OF_HISTORY if n_rows > 2 * learner.n_rows else 1

    def rounds(self, learner: Learner, n_rows: int, n_classes: int) -> list[slice]:
        """Cut a call into the parts that are forecast whole before any of their rows is learnt."""
        size = -(-n_rows // self.n_rounds(learner, n_rows))
        most = _MAX_FORECASTS // (len(learner.design.names) * max(n_classes, 2))
        size = max(min(size if self.is_auto else self.rows, most), 1)
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def renew(self, learner: Learner) -> int:
        """Take a copy if one is due, and return how many rows may be learnt before the next."""
        if not self.needs_copies:
            return sys.maxsize
        if learner.n_rows >= self.due:
            self.copies = [*self.copies[-1:], learner.copy()]
            # Copying a large model every few rows would take longer than learning them.
            period = max(-(-self.rows // 2), learner.n_bytes_used() // _COPIED_BYTES_A_ROW)
            self.due = learner.n_rows + period
        return self.due - learner.n_rows

    def export(self) -> dict[str, Any]:
        return vars(self) | {"copies": [learner.export() for learner in self.copies]}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls(saved["rows"], list(map(Learner.restore, saved["copies"])), saved["due"])
