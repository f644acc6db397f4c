"""Gaussian rows labelled by a moving hyperplane."""

from collections.abc import Iterator

import numpy as np

from skdrift._jit.compiling import Kernel
from skdrift._parameters import check_integer
from skdrift.drift import AdversarialDrift, RandomDrift, SwitchingDrift
from skdrift.streams._base import Seed, Stream
from skdrift.streams._moves import answer, wander

# The teacher's kicks are drawn this many numbers at a time, so that they stay in the CPU's cache
# and a take needs little more memory than the rows it returns.
_BLOCK_SIZE = 2**15


class DriftingTeacher(Stream):
    """Standard normal rows, labelled by the side they take of a moving hyperplane.

    This is the model of Vicente, Kinouchi & Caticha (1998). The label of a row S is the sign of
    B·S, where the teacher B is a unit vector that may move after every row. Time is α, the number
    of rows divided by `n_features`.

    Parameters
    ----------
    n_features : int, default=100
        The dimension N.
    drift : RandomDrift, SwitchingDrift or None, default=None
        How the teacher moves; with None it stays still. Switches fall on the rows nearest to the
        multiples of ``period * n_features``.
    noise : float, default=0.0
        The probability, below 1/2, that a label is flipped.
    random_state : int, Generator, RandomState or None, default=None
        The seed. One seed gives the same rows and first teacher for every `drift` and `noise`.

    See Also
    --------
    skdrift.simulation.simulate : Runs a classifier against a teacher, one that flees included.

    Examples
    --------
    >>> from skdrift.drift import RandomDrift
    >>> from skdrift.streams import DriftingTeacher
    >>> stream = DriftingTeacher(n_features=500, drift=RandomDrift(0.1), random_state=0)
    >>> first = stream.teacher
    >>> X, y = stream.take(2_500)
    >>> X.shape
    (2500, 500)

    By α = 5 the teacher's overlap with its first self has fallen to about exp(−Dα) = 0.61:

    >>> print(f"{first @ stream.teacher:.1f}")
    0.6
    """

    def __init__(
        self,
        n_features: int = 100,
        drift: RandomDrift | SwitchingDrift | None = None,
        noise: float = 0.0,
        random_state: Seed = None,
    ) -> None:
        check_integer("n_features", n_features, 1)
        if isinstance(drift, AdversarialDrift):
            raise ValueError(
                "AdversarialDrift turns the teacher away from a student, and a stream has no "
                "student. Use skdrift.simulation.simulate, which runs the two together."
            )
        if not isinstance(drift, RandomDrift | SwitchingDrift | None):
            raise ValueError(
                "drift must be a RandomDrift or a SwitchingDrift from skdrift.drift, or None; "
                f"got {drift!r}."
            )
        super().__init__(noise, random_state)
        self.n_features = int(n_features)
        self.drift = drift
        self._teacher = self._fresh_teacher()

    @property
    def teacher(self) -> np.ndarray:
        """A copy of the unit vector, of shape (n_features,), that will label the next row."""
        return self._teacher.copy()

    def _fresh_teacher(self) -> np.ndarray:
        direction = self._concept_rng.standard_normal(self.n_features)
        return direction / np.linalg.norm(direction)

    def _draw(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        X, y = np.empty((n, self.n_features)), np.empty(n, dtype=np.int64)
        if isinstance(self.drift, RandomDrift):
            self._fill_wandering(X, y, self._amplitudes(self.drift, n))
        else:
            self._row_rng.standard_normal(out=X)
            for start, stop in self._between_switches(n):
                _label(self._teacher, X[start:stop], y[start:stop])
        return X, y

    def _amplitudes(self, drift: RandomDrift | AdversarialDrift, n: int) -> np.ndarray:
        """Return D for the next `n` rows. A user's function may fail, so no state has moved yet."""
        if not callable(drift.amplitude):
            return np.full(n, float(drift.amplitude))
        rows = range(self._position, self._position + n)
        return np.fromiter((drift.amplitude_at(row / self.n_features) for row in rows), float, n)

    def _between_switches(self, n: int) -> Iterator[tuple[int, int]]:
        """Cut the next `n` rows into stretches, and replace the teacher between them."""
        start = 0
        if isinstance(self.drift, SwitchingDrift):
            lifetime = max(self.drift.period * self.n_features, 1.0)
            reigns = (self._position + np.arange(n + 1) + 0.5) // lifetime
            for stop in (np.flatnonzero(reigns[1:] != reigns[:-1]) + 1).tolist():
                yield start, stop
                self._teacher, start = self._fresh_teacher(), stop
        yield start, n

    def _fill_wandering(self, X: np.ndarray, y: np.ndarray, amplitudes: np.ndarray) -> None:
        self._teacher = self._teacher.copy()  # It may have been loaded as a read-only map.
        size = max(_BLOCK_SIZE // self.n_features, 1)
        for start in range(0, len(X), size):
            block = slice(start, start + size)
            rows = self._row_rng.standard_normal(out=X[block])
            kicks = self._concept_rng.standard_normal(out=np.empty_like(rows))
            _label_and_wander(self._teacher, rows, y[block], kicks, amplitudes[block])


@Kernel
def _label(teacher: np.ndarray, X: np.ndarray, y: np.ndarray) -> None:
    for row in range(len(X)):
        y[row] = answer(teacher, X[row])


@Kernel
def _label_and_wander(
    teacher: np.ndarray, X: np.ndarray, y: np.ndarray, kicks: np.ndarray, amplitudes: np.ndarray
) -> None:
    for row in range(len(X)):
        y[row] = answer(teacher, X[row])
        wander(teacher, kicks[row], amplitudes[row])
