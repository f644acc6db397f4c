"""Two copies of an estimator, and the mixture of their forecasts.

One learns a row when its label arrives, which is sooner but may show it the classes in the wrong
shares. The other learns a row only once it has waited as long as any other.
"""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from skdrift._estimators.compiled import CompiledEstimator, await_labels, settings_of
from skdrift._jit.arrays import Floats, Integers
from skdrift._ledger.interrupts import uninterrupted
from skdrift._model.external import External, adds_classes, is_fitted, predicts_numbers

HELD, PROMPT = range(2)

N_JUDGED = 8000  # The weight is fitted on this many of the latest rows to have matured.
_FEW_ROWS = 64  # Fewer are learnt in less time than it takes to copy a model.
_WEIGHTS = np.linspace(0.0, 1.0, 51)
_CAUTION = 3.0  # The nats by which the prompt learner must win, to be given all the weight.


@dataclass
class Learners:
    both: list[External]
    # The probability that each gave to those rows' outcomes when they were added, or its error.
    record: Floats = field(default_factory=lambda: np.empty((0, 2)))
    weight: float = 0.0  # The prompt learner's.

    @classmethod
    def new(cls, estimator: Any) -> Self:
        has_classes = len(getattr(estimator, "classes_", ())) > 0
        fitted = is_fitted(estimator) if predicts_numbers(estimator) else has_classes
        return cls([External("estimator", copy.deepcopy(estimator), fitted) for _ in range(2)])

    @property
    def are_fitted(self) -> list[bool]:
        return [each.fitted for each in self.both]

    @property
    def min_classes(self) -> int:
        """How many must be known before rows can be learnt."""
        estimator = self.both[HELD].estimator
        return 1 if adds_classes(estimator) or predicts_numbers(estimator) else 2

    @property
    def serve_in_a_refit(self) -> bool:
        """Whether they can predict while one of them refits. Another's estimator may not."""
        estimator = self.both[HELD].estimator
        last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        return any(self.are_fitted) and isinstance(last, CompiledEstimator) and adds_classes(last)

    def try_rows(self, X: Any, n_rows: int) -> None:
        """Refuse rows that could not be learnt, which would hold up all those after them."""
        # Once fitted, ours refuse the same rows when they predict.
        if not (adds_classes(self.both[HELD].estimator) and any(self.are_fitted)):
            self._trial(X, n_rows)

    def changed(self, request: dict[str, Any], sample: Callable[[], Any]) -> list[External]:
        """Return copies of both with other columns, and leave these as they are."""
        both = [each.copy() for each in self.both]
        for each in both:
            # One that has learnt nothing has no columns yet, but its parameters may name some.
            model = each.estimator if each.fitted else self._trial(sample(), 1)
            before = model.get_params(deep=False)
            model.change_columns(**request)
            after = model.get_params(deep=False)
            each.estimator.set_params(**{k: v for k, v in after.items() if v is not before[k]})
        return both

    def _trial(self, X: Any, n_rows: int) -> Any:
        """Return a new estimator that has been given these rows."""
        trial = clone(self.both[HELD].estimator, safe=False)
        if isinstance(trial, BaseEstimator):  # Its labels are made up, and so have no weights.
            named = (k for k, v in trial.get_params().items() if isinstance(v, Mapping))
            trial.set_params(**{key: None for key in named if key.endswith("class_weight")})
        # Ours only check rows of weight 0, which is quicker, but such rows need have no time.
        settings = settings_of(trial) if isinstance(trial, CompiledEstimator) else None
        only_checks = settings is not None and settings.series is None and not settings.names_time
        y, weights = np.arange(n_rows) % 2, np.full(n_rows, float(not only_checks))
        classes = None if predicts_numbers(trial) else np.arange(2)
        return External("estimator", trial, False).learn(X, y, weights, classes).estimator

    @contextlib.contextmanager
    def learning(self, which: int, X: Any, y: np.ndarray, classes: Any) -> Iterator[None]:
        """Learn rows, and run the block that records it. Ctrl-C leaves both done, or neither.

        Usually a copy learns, and is dropped if interrupted. Our own estimators cannot fail midway,
        so they learn a few rows in place, with Ctrl-C put off.
        """
        learner, arguments = self.both[which], (X, y, np.ones(len(y)), classes)
        in_place = len(y) < _FEW_ROWS and adds_classes(learner.estimator)
        taught = None if in_place else learner.copy().learn(*arguments)
        with uninterrupted():
            self.both[which] = taught or learner.learn(*arguments)
            yield

    def await_labels(self, X: Any, ids: Integers | None) -> None:
        """Have our own estimators remember how they forecast rows that are being added."""
        for each in self.both:
            if each.fitted and isinstance(each.estimator, CompiledEstimator):
                await_labels(each.estimator, X, ids)

    def forecast(self, X: Any, n_rows: int, labels: list[Any]) -> Floats:
        """Return ``proba[row, learner, label]``, with NaN where a learner has nothing to say."""
        proba = np.stack([each.predict(X, n_rows, labels) for each in self.both], axis=1)
        totals = proba.sum(axis=2, keepdims=True)
        return proba / np.where(totals > 0, totals, np.nan)

    def judge(self, given: Floats, log_likelihoods: Callable[[Floats], Floats]) -> None:
        """Refit the weight, given ``given[row, learner]`` for some more outcomes."""
        given = given[~np.isnan(given).any(axis=1)]
        if len(given):
            self.record = np.vstack([self.record, given])[-N_JUDGED:]
            scores = log_likelihoods(self.record @ np.array([1 - _WEIGHTS, _WEIGHTS]))
            self.weight = float(_WEIGHTS[np.argmax(scores - _CAUTION * _WEIGHTS)])

    def export(self) -> dict[str, Any]:
        return vars(self) | {"both": [dict(vars(each)) for each in self.both]}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls([External(**each) for each in saved["both"]], saved["record"], saved["weight"])
