"""The test-then-train protocol: which rows are known when each is predicted."""

import copy
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from tqdm.auto import tqdm

from skdrift._core.base import MAX_NARROW
from skdrift._data.labels import (
    check_class_count,
    check_label,
    factorize,
    first_rows,
    sort_classes,
)
from skdrift._data.parameters import check_integer
from skdrift.evaluate._compiled import runs_compiled
from skdrift.evaluate._replay import Replay, replay_for
from skdrift.evaluate._result import PrequentialResult
from skdrift.streams._base import Stream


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
        one goes on from where it is. skdrift's linear classifiers run at compiled speed.
    X : {array-like, sparse matrix} of shape (n_samples, n_features), or a river dataset
        The rows, oldest first. A river dataset, or any finite iterable of ``(dict, label)`` pairs,
        brings its own labels.
    y : array-like of shape (n_samples,), default=None
        The labels.
    batch_size : int, default=1
        This many rows are predicted at a time, with no learning in between.
    delay : int, default=0
        Each label arrives this many rows late: a batch that starts at row ``i`` is predicted
        knowing the rows before ``i - delay``.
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
    replay = replay_for(estimator)
    if y is None:
        X, y = _read_dataset(X)
        if not (hasattr(estimator, "learn_one") or runs_compiled(estimator)):
            X = _to_matrix(X)
    estimator = copy.deepcopy(estimator)
    classes, truth = _classes_and_labels(y, estimator)
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if n_rows != len(truth) or not n_rows:
        raise ValueError(
            f"X and y must have the same number of rows, and at least one; "
            f"got {n_rows} and {len(truth)}."
        )
    with tqdm(total=n_rows, unit="row", disable=not progress) as bar:
        run = Replay(estimator, X, truth, classes, batch_size, delay, bar.update)
        predictions, probabilities = replay(run)
    return PrequentialResult(truth, predictions, probabilities, classes, estimator)


def _classes_and_labels(y: Any, estimator: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, with any that the estimator knows already, and y as an array."""
    labels, positions = factorize(y)
    check_class_count(len(labels))
    places = (f"in row {row} of y" for row in first_rows(positions, len(labels)))
    labels = list(map(check_label, labels, places))
    classes = sort_classes({*labels, *np.asarray(getattr(estimator, "classes_", [])).tolist()})
    column = {label: index for index, label in enumerate(classes.tolist())}
    return classes, classes[[column[label] for label in labels]][positions]


def _read_dataset(dataset: Any) -> tuple[list[Mapping[Any, Any]], list[Any]]:
    if _is_endless(dataset):
        raise ValueError("This stream has no end. Pass a part of it, from `stream.take(n)`.")
    rows, labels = [], []
    for item in dataset if np.iterable(dataset) else [None]:
        if not (isinstance(item, tuple | list) and len(item) >= 2 and isinstance(item[0], Mapping)):
            raise ValueError("y is required, unless X yields (dict, label) pairs as river's do.")
        rows.append(item[0])
        labels.append(item[1])
    if not rows:
        raise ValueError("The dataset is empty; an iterator can be read only once.")
    return rows, labels


def _is_endless(dataset: Any) -> bool:
    river = sys.modules.get("river.datasets.base")
    if river is not None and isinstance(dataset, river.SyntheticDataset):
        return dataset.n_samples is None
    return isinstance(dataset, Stream)


def _to_matrix(rows: list[Mapping[Any, Any]]) -> Any:
    """Give each key, and each value of a key that holds strings, a column; absent means 0."""
    matrix = DictVectorizer(sort=False).fit_transform(rows)
    mostly_zero = matrix.shape[1] > MAX_NARROW and 2 * matrix.nnz < np.prod(matrix.shape)
    return matrix if mostly_zero else matrix.toarray()
