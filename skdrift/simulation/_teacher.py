"""The teacher of a stream, with the moves that need a student in the room."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import owens_t

from skdrift._jit.arrays import Floats
from skdrift._jit.compiling import Kernel
from skdrift.drift import AdversarialDrift, Drift, RandomDrift
from skdrift.streams import DriftingTeacher
from skdrift.streams._base import Seed
from skdrift.streams._moves import flee

_BLOCK_VALUES = 2**17  # Rows are drawn this many numbers at a time, and then dropped.
_flee = Kernel(flee)


class Teacher(DriftingTeacher):
    """A stream whose teacher can flee, and can be moved by an oracle's loop.

    It uses its generators as the stream does, so one seed gives every student the same rows.
    """

    def __init__(self, n_features: int, drift: Drift | None, noise: float, seed: Seed) -> None:
        self.flight: AdversarialDrift | None = None
        if isinstance(drift, AdversarialDrift):
            self.flight, drift = drift, None
        super().__init__(n_features, drift, noise, seed)
        self.block_rows = max(_BLOCK_VALUES // self.n_features, 1)

    def take_fleeing(self, student: Floats, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the next rows, turning away from `student` ahead of each."""
        taken = []
        for amplitude in self._flight_amplitudes(n_rows).tolist():
            _flee(self._teacher, student, amplitude)
            taken.append(self.take(1))
        X, y = zip(*taken, strict=True)
        return np.concatenate(X), np.concatenate(y)

    def stretches(self, n_rows: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield the next rows as (teacher, rows, flips, kicks, amplitudes), cut at the switches.

        The caller moves the teacher, in place. It stays still if there are no amplitudes. Otherwise
        it wanders by the kicks after each row or, if there are none, flees before each row.
        """
        for start, stop in self._between_switches(n_rows):
            rows = self._row_rng.standard_normal((stop - start, self.n_features))
            flips = self._noise_rng.random(len(rows)) < self.noise
            kicks, amplitudes = np.empty((0, 0)), self._flight_amplitudes(len(rows))
            if isinstance(self.drift, RandomDrift):
                kicks = self._concept_rng.standard_normal(rows.shape)
                amplitudes = self._amplitudes(self.drift, len(rows))
            yield self._teacher, rows, flips, kicks, amplitudes
            self._position += len(rows)

    def _flight_amplitudes(self, n_rows: int) -> Floats:
        if self.flight is None:
            return np.empty(0)
        amplitudes, limit = self._amplitudes(self.flight, n_rows), 2 * self.n_features**2
        if amplitudes.max() > limit:
            raise ValueError(
                f"The amplitude of AdversarialDrift must be at most 2 * n_features**2 = "
                f"{limit}, which reverses the teacher at every row; got {amplitudes.max():g}."
            )
        return amplitudes


def hyperplane_error(weights: Floats, intercept: float, teacher: Floats) -> float:
    """Return how often sign(w·S + b) and sign(B·S) differ on standard normal rows S.

    It is 1/2 − 2 T(b/‖w‖, cot θ), with Owen's T function; for b = 0 that is θ/π.
    """
    if not weights.any():
        return 0.5
    along = float(weights @ teacher)
    across = float(np.linalg.norm(weights - along * teacher))
    cotangent = along / across if across else math.copysign(math.inf, along)
    return float(0.5 - 2.0 * owens_t(intercept / math.hypot(along, across), cotangent))
