"""The teacher of a stream, with the moves that need a student in the room."""

import numpy as np

from skdrift._jit.arrays import Floats
from skdrift._jit.compiling import Kernel
from skdrift.drift import AdversarialDrift, Drift, RandomDrift, SwitchingDrift
from skdrift.simulation._oracle import Oracle
from skdrift.streams import DriftingTeacher
from skdrift.streams._moves import flee
from skdrift.streams._random import Seed


class Teacher(DriftingTeacher):
    """A stream whose teacher can flee, and can tell an oracle where it is.

    It uses its generators as the stream does, so one seed gives every student the same rows.
    """

    def __init__(self, n_features: int, drift: Drift | None, noise: float, seed: Seed) -> None:
        self.flight: AdversarialDrift | None = None
        if isinstance(drift, AdversarialDrift):
            self.flight, drift = drift, None
        super().__init__(n_features, drift, noise, seed)

    def flee_from(self, student: Floats) -> None:
        """Turn away from `student`, ahead of the next row."""
        _flee(self._teacher, student, self._flight_amplitude(self._position))

    def teach_oracle(self, oracle: Oracle, n_rows: int) -> None:
        """Give the next rows to an oracle."""
        switches = []
        if isinstance(self.drift, SwitchingDrift):
            switches = self._switches(self.drift, n_rows)
        start = 0
        for stop in switches:
            self._teach_without_switch(oracle, stop - start)
            self._teacher, start = self._fresh_teacher(), stop
        self._teach_without_switch(oracle, n_rows - start)

    def _teach_without_switch(self, oracle: Oracle, n_rows: int) -> None:
        rows = self._row_rng.standard_normal((n_rows, self.n_features))
        flips = self._noise_rng.random(n_rows) < self.noise
        kicks, amplitudes = np.empty((0, 0)), np.empty(0)
        if isinstance(self.drift, RandomDrift):
            kicks = self._concept_rng.standard_normal(rows.shape)
            amplitudes = self._amplitudes(self.drift, n_rows)
        elif self.flight and callable(self.flight.amplitude):
            numbers = range(self._position, self._position + n_rows)
            amplitudes = np.fromiter(map(self._flight_amplitude, numbers), float, n_rows)
        elif self.flight:
            amplitudes = np.full(n_rows, self._flight_amplitude(self._position))
        oracle.learn(self._teacher, rows, flips, kicks, amplitudes)
        self._position += n_rows

    def _flight_amplitude(self, row: int) -> float:
        assert self.flight is not None
        amplitude, limit = self.flight.amplitude_at(row / self.n_features), 2 * self.n_features**2
        if amplitude > limit:
            raise ValueError(
                f"The amplitude of AdversarialDrift must be at most 2 * n_features**2 = "
                f"{limit}, which reverses the teacher at every row; got {amplitude:g}."
            )
        return amplitude


@Kernel
def _flee(teacher: Floats, student: Floats, amplitude: float) -> None:
    flee(teacher, student, amplitude)
