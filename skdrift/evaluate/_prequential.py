"""The test-then-train protocol: which rows are known when each is predicted."""

import copy
from typing import Any

from tqdm.auto import tqdm

from skdrift._parameters import check_integer
from skdrift.evaluate._adapters import BatchAdapter, Data, adapter_for, encode_for
from skdrift.evaluate._inputs import count_rows, indexable, read_dataset
from skdrift.evaluate._replay import RowSchedule, replay
from skdrift.evaluate._result import PrequentialResult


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
