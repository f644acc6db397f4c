"""Points of [0, 1] labelled by an interval that jumps."""

import numpy as np

from skdrift._parameters import check_number
from skdrift.streams._base import Seed, Stream


class DriftingInterval(Stream):
    """Uniform points of [0, 1], labelled +1 inside an interval that is redrawn at random times.

    This is a concept sequence with a given rate of change in the sense of Kuh, Petsche & Rivest
    (1991), and the problem that :class:`~skdrift.IntervalTracker` solves. There is one feature.

    Parameters
    ----------
    change_rate : float, default=0.001
        The probability that the interval is redrawn after a row.
    length : float or None, default=None
        The length of every interval, which is then placed uniformly inside [0, 1]. With None the
        two ends are independent uniform points.
    noise : float, default=0.0
        The probability, below 1/2, that a label is flipped.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Examples
    --------
    >>> from skdrift.streams import DriftingInterval
    >>> stream = DriftingInterval(change_rate=0.01, length=0.4, random_state=0)
    >>> X, y = stream.take(10_000)
    >>> print(f"{(y == 1).mean():.1f}")
    0.4
    """

    n_features = 1

    def __init__(
        self,
        change_rate: float = 0.001,
        *,
        length: float | None = None,
        noise: float = 0.0,
        random_state: Seed = None,
    ) -> None:
        check_number("change_rate", change_rate, 0, 1, closed="[]")
        if length is not None:
            check_number("length", length, 0, 1, closed="(]", also="None")
        super().__init__(noise, random_state)
        self.change_rate = change_rate
        self.length = length
        self._ends = self._place(self._concept_rng.random((1, 2)))[0]

    @property
    def interval(self) -> tuple[float, float]:
        """The ends of the closed interval that will label the next row."""
        return float(self._ends[0]), float(self._ends[1])

    def _place(self, uniforms: np.ndarray) -> np.ndarray:
        """Turn each pair of uniform numbers into the ends of an interval."""
        if self.length is None:
            return np.sort(uniforms, axis=1)
        low = uniforms[:, 0] * (1.0 - self.length)
        return np.column_stack([low, low + self.length])

    def _draw(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        X = self._row_rng.random((n, 1))
        # Each row draws a coin and a new interval, used or not, so that cuts make no difference.
        uniforms = self._concept_rng.random((n, 3))
        changes = uniforms[:, 0] < self.change_rate
        intervals = np.vstack([self._ends, self._place(uniforms[changes, 1:])])
        low, high = intervals[np.cumsum(changes) - changes].T
        self._ends = intervals[-1].copy()
        return X, np.where((low <= X[:, 0]) & (X[:, 0] <= high), 1, -1)
