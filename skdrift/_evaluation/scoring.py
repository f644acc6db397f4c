"""scikit-learn's scorers, applied to answers that were recorded earlier."""

import math
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from skdrift._evaluation.adapters import Answers

Scorer: TypeAlias = Callable[..., float]

_FOR_CLASSES = "accuracy", "neg_log_loss"
_FOR_NUMBERS = "neg_root_mean_squared_error", "neg_mean_absolute_error"


class _Recorded(BaseEstimator):
    """A model for scorers to call: given row numbers as X, it repeats what was said."""

    def __init__(self, answers: Answers, classes: np.ndarray) -> None:
        self.answers = answers
        self.classes = self.classes_ = classes
        self.gave_scores = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.answers.given.dtype.kind == "f" else "classifier"
        return tags

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return Answers(self.answers.given[rows], None).predictions(self.classes)

    @available_if(lambda self: self.answers.probabilities is not None)
    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        self.gave_scores = True
        return np.asarray(self.answers.probabilities)[rows]

    @available_if(lambda self: self.answers.decisions is not None)
    def decision_function(self, rows: np.ndarray) -> np.ndarray:
        self.gave_scores = True
        decisions = np.asarray(self.answers.decisions)[rows]
        return decisions[:, 1] if len(self.classes) == 2 else decisions


def read_scoring(scoring: Any, classes: np.ndarray, *, numeric: bool) -> dict[str, Scorer]:
    """Return scorers by name, each tried on these classes so that it cannot fail after the run."""
    if isinstance(scoring, str) and scoring == "auto":
        scoring = _FOR_NUMBERS if numeric else _FOR_CLASSES
    if not isinstance(scoring, Mapping):
        listed = [scoring] if isinstance(scoring, str) or not np.iterable(scoring) else scoring
        scoring = {}
        for scorer in listed:
            name = scorer if isinstance(scorer, str) else getattr(scorer, "__name__", "score")
            if name in scoring:
                raise ValueError(f"Two scorers are named {name!r}; pass scoring as a dict.")
            scoring[name] = scorer
    if not scoring or None in scoring.values():
        raise ValueError("scoring must name at least one scorer, such as 'accuracy'.")
    scorers = {name: get_scorer(scorer) for name, scorer in scoring.items()}
    codes = np.arange(len(classes)).repeat(2)
    said = Answers(classes[codes], None) if numeric else Answers(codes, np.eye(len(classes))[codes])
    for name, scorer in scorers.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                scorer(_Recorded(said, classes), np.arange(len(codes)), classes[codes])
        except (AttributeError, TypeError, ValueError) as error:
            what = "numbers" if numeric else f"the classes {classes.tolist()}"
            raise ValueError(
                f"The scorer {name!r} cannot score {what}: {error} "
                f"sklearn.metrics.make_scorer turns a metric into a scorer, and sets its options."
            ) from error
    return scorers


def score(
    scorer: Scorer, answers: Answers, classes: np.ndarray, codes: np.ndarray, rows: np.ndarray
) -> float:
    """Return the score on those of `rows` that have a label, or NaN where it has no meaning."""
    rows, model = rows[codes[rows] >= 0], _Recorded(answers, classes)
    if not len(rows):
        return math.nan
    y, value, numeric = classes[codes[rows]], math.nan, answers.given.dtype.kind == "f"
    absent = [] if numeric else np.setdiff1d(np.arange(len(classes)), codes[rows]).tolist()
    with warnings.catch_warnings(action="ignore"):  # A short period sets off many.
        try:
            value = float(scorer(model, rows, y))
        except AttributeError:  # The model gives no probabilities.
            if answers.probabilities is not None:
                raise
        except ValueError:  # A class is absent, or a Poisson loss has met a negative forecast.
            if not (numeric or len(absent)):
                raise
        if len(absent) and (model.gave_scores or math.isnan(value)):
            # A metric matches the columns of probabilities to the classes that it finds in y, and
            # so goes wrong if one is absent. Add a row of weight 0 for each absent class.
            y, weights = np.append(y, classes[absent]), np.repeat([1.0, 0.0], [len(y), len(absent)])
            with suppress(TypeError, ValueError):
                value = float(scorer(model, np.resize(rows, len(y)), y, sample_weight=weights))
    return value
