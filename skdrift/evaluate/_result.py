"""What a test-then-train run recorded, and the scores that follow from it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdrift._parameters import check_integer

_MIN_PROBABILITY = 1e-15


@dataclass(frozen=True, eq=False, repr=False)
class PrequentialResult:
    """The outcome of :func:`prequential`. Every score counts every row.

    Attributes
    ----------
    y : ndarray of shape (n_samples,)
        The true labels.
    predictions : ndarray of shape (n_samples,)
        The label predicted for each row before it was learnt.
    probabilities : ndarray of shape (n_samples, n_classes) or None
        The probabilities given then, or None if the classifier has none.
    classes : ndarray of shape (n_classes,)
        The label of each column of `probabilities`.
    estimator : classifier
        The copy that was run, having learnt all the rows.
    """

    y: np.ndarray
    predictions: np.ndarray
    probabilities: np.ndarray | None
    classes: np.ndarray
    estimator: Any

    @property
    def accuracy(self) -> float:
        """The share of rows predicted correctly."""
        return float(np.mean(self.predictions == self.y))

    @property
    def log_loss(self) -> float:
        """The mean of −ln(probability of the true label), floored at 1e-15; NaN without any."""
        if self.probabilities is None:
            return math.nan
        given = self.probabilities[np.arange(len(self.y)), np.searchsorted(self.classes, self.y)]
        return float(-np.log(np.maximum(given, _MIN_PROBABILITY)).mean())

    @property
    def kappa_temporal(self) -> float:
        """The gain over repeating the previous row's label: 0 for none, 1 for no mistakes.

        The baseline always has the previous label at once, and gets the first row wrong.
        """
        baseline = float(np.sum(self.y[1:] == self.y[:-1])) / len(self.y)
        return (self.accuracy - baseline) / (1.0 - baseline)

    def rolling_error(self, window: int = 100) -> np.ndarray:
        """Return, for each row, the share of mistakes in the `window` rows that end there.

        Parameters
        ----------
        window : int, default=100
            The number of rows. The first values average over the fewer rows that there are.

        Returns
        -------
        ndarray of shape (n_samples,)
            The rolling error.
        """
        check_integer("window", window, 1)
        total = np.cumsum(self.predictions != self.y)
        total[window:] = total[window:] - total[:-window]
        return total / np.minimum(np.arange(1, len(total) + 1), window)

    def __repr__(self) -> str:
        return (
            f"PrequentialResult(n_samples={len(self.y)}, accuracy={self.accuracy:.4f}, "
            f"log_loss={self.log_loss:.4f})"
        )
