"""Test-then-train along a stream of rows, and its scores."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from skdrift._evaluation.adapters import BatchAdapter, adapter_for, encode_for
from skdrift._evaluation.inputs import count_rows, indexable, read_dataset
from skdrift._evaluation.replay import RowSchedule, replay
from skdrift._parameters import check_integer

_MIN_PROBABILITY = 1e-15


@dataclass(frozen=True, eq=False, repr=False)
class PrequentialResult:
    """The outcome of :func:`prequential`. A score for the other kind of target is NaN.

    Scores count every row, but for those that a regressor met before it had learnt any.

    Attributes
    ----------
    y : ndarray of shape (n_samples,)
        The true labels.
    predictions : ndarray of shape (n_samples,)
        What was predicted for each row before it was learnt; NaN for such a row.
    probabilities : ndarray of shape (n_samples, n_classes) or None
        The probabilities given then, or None if the model has none.
    classes : ndarray of shape (n_classes,)
        The label of each column of `probabilities`; empty for a regressor.
    estimator : estimator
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
        return float(np.mean(self.predictions == self.y)) if len(self.classes) else math.nan

    @property
    def rmse(self) -> float:
        """A regressor's root mean squared error."""
        return math.nan if len(self.classes) else float(np.sqrt(np.nanmean(self._errors**2)))

    @property
    def mae(self) -> float:
        """A regressor's mean absolute error."""
        return math.nan if len(self.classes) else float(np.nanmean(self._errors))

    @property
    def _errors(self) -> np.ndarray:
        if len(self.classes):
            return (self.predictions != self.y).astype(float)
        return np.abs(self.predictions - self.y)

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
        """Return, for each row, the share of mistakes, or mean error, in the latest `window` rows.

        The first values average over the fewer rows that there are.
        """
        check_integer("window", window, 1)
        totals = np.nancumsum([self._errors, ~np.isnan(self._errors)], axis=1)
        totals[:, window:] = totals[:, window:] - totals[:, :-window]
        return totals[0] / np.where(totals[1], totals[1], np.nan)

    def __repr__(self) -> str:
        scores = f"accuracy={self.accuracy:.4f}, log_loss={self.log_loss:.4f}"
        if not len(self.classes):
            scores = f"rmse={self.rmse:.5g}, mae={self.mae:.5g}"
        return f"PrequentialResult(n_samples={len(self.y)}, {scores})"


def prequential(
    estimator: Any,
    X: Any,
    y: Any = None,
    batch_size: int = 1,
    delay: int = 0,
    *,
    progress: bool = False,
) -> PrequentialResult:
    """Run a classifier or a regressor along a stream, predicting each row before learning it.

    A classifier is told the set of labels at the start. Until it has learnt a row it is taken to
    give them equal probabilities and to predict the first, and those rows count too.

    Parameters
    ----------
    estimator : classifier or regressor
        Any with ``partial_fit``, or one of river's. A deep copy is run, so a fitted one goes on
        from where it is. A ``FrozenEstimator`` is only asked. skdrift's run at compiled speed.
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
    data = encode_for([estimator], X, y)._replace(weights=weights)
    schedule = RowSchedule(n_rows, batch_size, delay)
    with tqdm(total=n_rows, unit="row", disable=not progress) as bar:
        answers, estimator = replay(estimator, data, schedule, bar.update)
    said, classes = answers.predictions(data.classes), data.classes[: 0 if data.numeric else None]
    return PrequentialResult(
        data.classes[data.codes], said, answers.probabilities, classes, estimator
    )
