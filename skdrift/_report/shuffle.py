"""The shuffle test. Shuffling destroys drift and nothing else."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from skdrift._estimators.drift_classifier import DriftClassifier
from skdrift._report.history import History
from skdrift._report.measures import row_losses
from skdrift._schema.tables import take_rows
from skdrift.evaluate._adapters import Data
from skdrift.evaluate._replay import RowSchedule, replay

FALSE_ALARM_RATE = 0.001


class ShuffleTest(NamedTuple):
    """The test-then-train log-loss of the rows in order, and of shuffled copies."""

    in_order: float
    shuffled: np.ndarray
    change_rows: np.ndarray  # The abrupt changes found along the rows in order.

    @property
    def gain(self) -> float:
        """The share of the shuffled loss that is saved by having the rows in order."""
        return float(1 - self.in_order / self.shuffled.mean())

    @property
    def deviations(self) -> float:
        """How many standard deviations the loss in order lies below the shuffled ones."""
        return float((self.shuffled.mean() - self.in_order) / max(self.shuffled.std(ddof=1), 1e-9))

    @property
    def drifts(self) -> bool:
        """Whether the loss in order is below Student's prediction interval for one more copy."""
        n_copies = len(self.shuffled)
        bound = stats.t.isf(FALSE_ALARM_RATE, n_copies - 1) * np.sqrt(1 + 1 / n_copies)
        return bool(self.deviations > bound)


def count_copies(n_rows: int) -> int:
    """Return how many copies to shuffle. A short table needs more, and can afford them."""
    return int(np.clip(200_000 // n_rows, 5, 19))


def shuffle_test(history: History, advance: Callable[[int], Any]) -> ShuffleTest:
    """Run `DriftClassifier`, with immediate labels, on the rows and on shuffled copies."""
    data = history.data
    n_rows, rng = len(data.codes), np.random.default_rng(1)

    def run(rows: np.ndarray) -> tuple[float, DriftClassifier]:
        copy = Data(take_rows(data.X, rows), data.classes, data.codes[rows])
        model = DriftClassifier(**history.declared)
        answers, _ = replay(model, copy, RowSchedule(n_rows, 1, 0), advance)
        return float(row_losses(np.asarray(answers.probabilities), copy.codes).mean()), model

    in_order, model = run(np.arange(n_rows))
    shuffled = [run(rng.permutation(n_rows))[0] for _ in range(count_copies(n_rows))]
    return ShuffleTest(in_order, np.array(shuffled), model.change_points_.clip(0, n_rows - 1))
