"""Test-then-train along a stream of rows, and its scores."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from skdrift._parameters import check_integer
from skdrift.evaluate._adapters import BatchAdapter, Data, adapter_for, encode_for
from skdrift.evaluate._inputs import count_rows, indexable, read_dataset
from skdrift.evaluate._replay import RowSchedule, replay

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


def prequential(
    estimator: Any,
    X: Any,
    y: Any = None,
    batch_size: int = 1,
    delay: int = 0,
    *,
    progress: bool = False,
) -> PrequentialResult:
    """Run a classifier along a stream, predicting each row before learning it.

    The classifier is told the set of labels at the start. Until it has learnt a row it is taken to
    give them equal probabilities and to predict the first, and those rows count too.

    Parameters
    ----------
    estimator : classifier
        Any classifier with ``partial_fit``, or a river classifier. A deep copy is run, so a fitted
        one goes on from where it is. A ``FrozenEstimator`` is only asked. skdrift's classifiers run
        at compiled speed.
    X : frame, array, sparse matrix, texts, or a river dataset
        The rows, oldest first. A river dataset, or any finite iterable of ``(dict, label)`` or
        ``(text, label)`` pairs, brings its own labels. A third item ``{"w": weight}`` weighs the
        row when it is learnt; the scores count every row alike.
    y : array-like of shape (n_samples,), default=None
        The labels.
    batch_size : int, default=1
        This many rows are predicted at a time, with no learning in between.
    delay : int, default=0
        Each label arrives this many rows late: a batch that starts at row ``i`` is predicted
        knowing the rows before ``i - delay``. It does not set the classifier's own ``delay``.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    PrequentialResult
        The predictions, their scores, and the trained copy.

    Examples
    --------
    >>> from skdrift import OptimalAdaptivePerceptron
    >>> from skdrift.drift import SwitchingDrift
    >>> from skdrift.evaluate import prequential
    >>> from skdrift.streams import DriftingTeacher
    >>> X, y = DriftingTeacher(20, SwitchingDrift(100), random_state=0).take(10_000)
    >>> prompt = prequential(OptimalAdaptivePerceptron(), X, y)
    >>> late = prequential(OptimalAdaptivePerceptron(), X, y, delay=500)
    >>> prompt.accuracy > 0.9 > late.accuracy
    True
    """
    check_integer("batch_size", batch_size, 1)
    check_integer("delay", delay, 0)
    if adapter_for(estimator) is BatchAdapter:
        raise TypeError(
            f"{type(estimator).__name__} has no partial_fit. For a pipeline use "
            f"skdrift.pipeline.StreamingPipeline, for a batch classifier SlidingWindowClassifier "
            f"or backtest, and for a fitted one that is not to learn FrozenEstimator."
        )
    X, y, weights = read_dataset(X) if y is None else (indexable(X), y, None)
    n_rows = count_rows(X, y=y)
    estimator = copy.deepcopy(estimator)
    classes, codes = encode_for([estimator], X, y)
    data, schedule = Data(X, classes, codes, weights), RowSchedule(n_rows, batch_size, delay)
    with tqdm(total=n_rows, unit="row", disable=not progress) as bar:
        answers, estimator = replay(estimator, data, schedule, bar.update)
    predictions = classes[answers.codes]
    return PrequentialResult(classes[codes], predictions, answers.probabilities, classes, estimator)
