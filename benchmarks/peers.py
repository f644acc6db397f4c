"""The classifiers that skdrift is measured against, in forms that prequential can run."""

from abc import ABC, abstractmethod
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from river import preprocessing
from sklearn import config_context
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.data import string_columns

Row = dict[Any, float]

LIGHTGBM_WINDOW = 20_000


class RowClassifier(ABC):
    """river's interface, by which `prequential` knows to give a classifier one row at a time."""

    @abstractmethod
    def learn_one(self, x: Row, y: int) -> None: ...

    @abstractmethod
    def predict_proba_one(self, x: Row) -> dict[int, float]: ...

    def predict_one(self, x: Row) -> int | None:
        given = self.predict_proba_one(x)
        return max(given, key=given.__getitem__, default=None)


class NoChange(RowClassifier):
    """Repeat the latest label that has arrived."""

    label = None

    def learn_one(self, x: Row, y: int) -> None:
        self.label = y

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        return {} if self.label is None else {self.label: 1.0}


class Majority(RowClassifier):
    """Give each class its share of the labels so far."""

    def __init__(self) -> None:
        self.counts = Counter[int]()

    def learn_one(self, x: Row, y: int) -> None:
        self.counts[y] += 1

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        return {label: count / self.counts.total() for label, count in self.counts.items()}


class VowpalWabbit(RowClassifier):
    """Logistic regression in Vowpal Wabbit, one against the rest, on standardised rows or raw."""

    def __init__(self, n_classes: int, options: str = "", *, scale: bool = False) -> None:
        self.n_classes, self.options = n_classes, options
        self.scaler = preprocessing.StandardScaler() if scale else None
        self.workspace: Any = None  # Made at first use, since it cannot be copied.

    def learn_one(self, x: Row, y: int) -> None:
        if self.scaler is not None:
            self.scaler.learn_one(x)
        self._workspace().learn(f"{2 * y - 1 if self.n_classes == 2 else y + 1} {self._text(x)}")

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        given = self._workspace().predict(self._text(x))
        return dict(enumerate([1 - given, given] if self.n_classes == 2 else given))

    def _workspace(self) -> Any:
        if self.workspace is None:
            import vowpalwabbit

            many = f"--oaa {self.n_classes} --probabilities"
            output = "--link logistic" if self.n_classes == 2 else many
            options = f"--quiet --loss_function logistic {output} {self.options}"
            self.workspace = vowpalwabbit.Workspace(options)
        return self.workspace

    def _text(self, x: Row) -> str:
        x = x if self.scaler is None else self.scaler.transform_one(x)
        return "| " + " ".join(f"f{name}:{value}" for name, value in x.items() if value)


class ScaledSGD:
    """The usual way to stream with scikit-learn: update a scaler, then an SGDClassifier.

    It is the loop that a StreamingPipeline runs, less its checks, to keep this benchmark short.
    """

    def __init__(self) -> None:
        self.scaler = StandardScaler()
        self.model = SGDClassifier(loss="log_loss", random_state=0)

    def partial_fit(self, X: np.ndarray, y: np.ndarray, classes: np.ndarray) -> None:
        with config_context(skip_parameter_validation=True):
            self.scaler.partial_fit(X)
            self.model.partial_fit(self._scaled(X), y, classes=classes)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(self._scaled(X))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(self._scaled(X))

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return np.nan_to_num((X - self.scaler.mean_) / self.scaler.scale_)


def lightgbm(n_classes: int) -> Any:
    """Return LightGBM with its defaults, on one thread."""
    from lightgbm import LGBMClassifier

    # With many classes and no penalty, the leaves of a class that has few rows diverge.
    return LGBMClassifier(reg_lambda=float(n_classes > 2), n_jobs=1, verbose=-1)


class RefittedLightGBM:
    """LightGBM, fitted again on the latest rows whenever labels arrive.

    It does what SlidingWindowClassifier does, so that no peer's score rests on skdrift's code.
    """

    def __init__(self, n_classes: int) -> None:
        self.model, self.classes_ = lightgbm(n_classes), np.arange(n_classes)
        self.X: pd.DataFrame | None = None
        self.y = np.empty(0, dtype=int)
        self.stale = True

    def partial_fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.X = pd.concat([self.X, X]).iloc[-LIGHTGBM_WINDOW:]
        self.y, self.stale = np.concatenate([self.y, y])[-LIGHTGBM_WINDOW:], True

    def __sklearn_is_fitted__(self) -> bool:
        return self.X is not None

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """A class that the window lacks gets the small share that skdrift gives an unmet one."""
        present = np.unique(self.y)
        if self.stale and len(present) > 1:
            self.model.fit(self.X, self.y)
            self.stale = False
        odds = np.full((len(X), len(self.classes_)), 1 / (len(self.y) + len(present) + 1))
        odds[:, present] = self.model.predict_proba(X) if len(present) > 1 else 1.0
        return odds / odds.sum(axis=1, keepdims=True)


class MOA(RowClassifier):
    """One of MOA's classifiers, through capymoa, on rows whose strings are coded as numbers."""

    def __init__(self, name: str, X: pd.DataFrame, n_classes: int) -> None:
        self.name, self.columns = name, [*X.columns, "target"]
        counts = {column: X[column].nunique() for column in string_columns(X)}
        counts["target"] = n_classes
        self.levels = {column: list(map(str, range(n))) for column, n in counts.items()}

    @cached_property
    def learner(self) -> Any:
        """Made at first use, since it cannot be copied."""
        from capymoa import classifier, stream

        schema = stream.Schema.from_custom(self.columns, "target", self.levels)
        return getattr(classifier, self.name)(schema)

    def learn_one(self, x: Row, y: int) -> None:
        self.learner.train(self._labelled(x, y))

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        from capymoa.core import Instance

        votes = self.learner.predict_proba(Instance.from_array(self.learner.schema, _values(x)))
        return {} if votes is None else dict(enumerate(votes.tolist()))

    def _labelled(self, x: Row, y: int) -> Any:
        from capymoa.core import LabeledInstance

        return LabeledInstance.from_array(self.learner.schema, _values(x), y)


class SAMkNN(MOA):
    """MOA's SAM-kNN, made to score its three memories when a label arrives.

    MOA scores them while predicting, against a label that it expects to find in the row. Giving
    it the label then would leak it to the rest of a batch, and withholding it would leave the
    memories unranked. So a prediction's scores are removed, and a labelled row is predicted again.
    """

    def __init__(self, X: pd.DataFrame, n_classes: int) -> None:
        super().__init__("SAMkNN", X, n_classes)

    @cached_property
    def histories(self) -> list[Any]:
        model = self.learner.moa_learner
        fields = [model.getClass().getDeclaredField(f"{m}History") for m in ("stm", "ltm", "cm")]
        for field in fields:
            field.setAccessible(True)
        return [field.get(model) for field in fields]

    def learn_one(self, x: Row, y: int) -> None:
        row = self._labelled(x, y)
        self.learner.predict_proba(row)
        self.learner.train(row)

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        sizes = [history.size() for history in self.histories]
        votes = super().predict_proba_one(x)
        for history, size in zip(self.histories, sizes, strict=True):
            history.subList(size, history.size()).clear()
        return votes


def _values(x: Row) -> np.ndarray:
    return np.fromiter(x.values(), float)
