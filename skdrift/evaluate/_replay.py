"""Three ways to drive a classifier through the protocol, one for each kind of interface."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from skdrift._data.arrays import column_names
from skdrift._data.labels import unmet_odds
from skdrift.evaluate._compiled import predict_then_learn, runs_compiled

Outcome: TypeAlias = tuple[np.ndarray, np.ndarray | None]  # Predictions and probabilities.


class Replay(NamedTuple):
    """A classifier, a stream, and the protocol between them."""

    estimator: Any
    X: Any
    y: np.ndarray
    classes: np.ndarray
    batch_size: int
    delay: int
    advance: Callable[[int], Any]  # Told how many more rows have been predicted.

    def turns(self) -> Iterator[tuple[slice, slice]]:
        """Yield the rows to learn and then those to predict; the last turn only learns."""
        n_rows, learnt = len(self.y), 0
        for start in range(0, n_rows, self.batch_size):
            known, stop = max(start - self.delay, 0), min(start + self.batch_size, n_rows)
            yield slice(learnt, known), slice(start, stop)
            self.advance(stop - start)
            learnt = known
        for start in range(learnt, n_rows, self.batch_size):
            yield slice(start, min(start + self.batch_size, n_rows)), slice(0, 0)

    def blank(self) -> tuple[np.ndarray, np.ndarray]:
        """Return what a classifier that knows nothing is taken to say."""
        n_rows, n_classes = len(self.y), len(self.classes)
        return self.classes[:1].repeat(n_rows), np.full((n_rows, n_classes), 1 / n_classes)


def replay_for(estimator: Any) -> Callable[[Replay], Outcome]:
    """Return the fastest way to run this classifier."""
    if isinstance(estimator, type) or (
        hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
    ):
        raise TypeError(f"estimator must be an instance of a classifier; got {estimator!r}.")
    if runs_compiled(estimator):
        return _in_blocks
    if hasattr(estimator, "partial_fit"):
        return _in_batches
    if hasattr(estimator, "learn_one"):
        return _in_dicts
    raise TypeError(
        f"{type(estimator).__name__} has no partial_fit. For a pipeline use "
        f"skdrift.pipeline.StreamingPipeline, and for a batch classifier SlidingWindowClassifier."
    )


def _in_blocks(run: Replay) -> Outcome:
    """Run one of our classifiers inside its compiled loop."""
    probabilities = predict_then_learn(*run)
    return run.classes[probabilities.argmax(axis=1)], probabilities


def _in_batches(run: Replay) -> Outcome:
    """Run any classifier through `partial_fit` and `predict`."""
    model = run.estimator
    X = run.X.tocsr() if sparse.issparse(run.X) else getattr(run.X, "iloc", run.X)
    parameters = inspect.signature(model.partial_fit).parameters.values()
    declares = any(p.name == "classes" or p.kind is p.VAR_KEYWORD for p in parameters)
    options = {"classes": run.classes} if declares else {}
    predictions, probabilities = run.blank()
    has_probabilities = hasattr(model, "predict_proba")
    ready = _is_fitted(model)

    for learn, ask in run.turns():
        if learn.stop > learn.start:
            model.partial_fit(X[learn], run.y[learn], **options)
            ready = True
        if ready and ask.stop > ask.start:
            predictions[ask] = model.predict(X[ask])
            if has_probabilities:
                columns = np.searchsorted(run.classes, getattr(model, "classes_", run.classes))
                probabilities[ask] = 0.0
                probabilities[ask, columns] = model.predict_proba(X[ask])
    # Some classifiers give 0/0 when every class is unlikely, which says nothing.
    probabilities[np.isnan(probabilities).any(axis=1)] = 1 / len(run.classes)
    return predictions, probabilities if has_probabilities else None


def _in_dicts(run: Replay) -> Outcome:
    """Run a river classifier, row by row.

    It cannot be told the classes, so those it has not met get the small share that ours give them.
    """
    model, rows, classes = run.estimator, _as_dicts(run.X), run.classes.tolist()
    try:
        has_probabilities, offered = True, set(model.predict_proba_one(rows[0]))
    except NotImplementedError:
        has_probabilities, offered = False, set()
    if len(classes) == 2 and offered == {False, True}:  # Its binary models know no other labels.
        classes = [False, True]
    codes, met = np.searchsorted(run.classes, run.y).tolist(), set()
    _, odds = run.blank()

    for learn, ask in run.turns():
        for row in range(learn.start, learn.stop):
            model.learn_one(rows[row], classes[codes[row]])
            met.add(classes[codes[row]])
        unmet = unmet_odds(learn.stop, len(met))
        for row in range(ask.start, ask.stop):
            x = rows[row]
            given = model.predict_proba_one(x) if has_probabilities else {model.predict_one(x): 1.0}
            shares = [given.get(label, 0.0 if label in met else unmet) for label in classes]
            if any(shares):
                odds[row] = shares
    probabilities = odds / odds.sum(axis=1, keepdims=True) if has_probabilities else None
    return run.classes[odds.argmax(axis=1)], probabilities


def _is_fitted(model: Any) -> bool:
    with contextlib.suppress(NotFittedError, TypeError, AttributeError):
        check_is_fitted(model)
        return True
    return False


def _as_dicts(X: Any) -> list[Any]:
    if isinstance(X, list) and isinstance(X[0], Mapping | str):
        return X
    if sparse.issparse(X):
        by_row = X.tolil()
        return [dict(zip(*row, strict=True)) for row in zip(by_row.rows, by_row.data, strict=True)]
    values = np.asarray(X)
    names = column_names(X) or range(values.shape[1])
    return [dict(zip(names, row, strict=True)) for row in values.tolist()]
