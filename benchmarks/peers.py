"""The classifiers that skdrift is measured against, in forms that prequential can run."""

import importlib.util
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from river import forest, linear_model, multiclass, optim, preprocessing, tree
from sklearn import config_context
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

Row = dict[Any, float]
# Given the number of classes, the settings to try: the best in hindsight is reported.
Candidates = Callable[[int], list[Any]]

HAS_VOWPAL_WABBIT = importlib.util.find_spec("vowpalwabbit") is not None
LEARNING_RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)


class NoChange:
    """Repeat the latest label that has arrived."""

    label = None

    def learn_one(self, x: Row, y: int) -> None:
        self.label = y

    def predict_one(self, x: Row) -> int | None:
        return self.label

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        raise NotImplementedError


class Majority:
    """Give each class its share of the labels so far."""

    def __init__(self) -> None:
        self.counts = Counter[int]()

    def learn_one(self, x: Row, y: int) -> None:
        self.counts[y] += 1

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        return {label: count / self.counts.total() for label, count in self.counts.items()}


class VowpalWabbit:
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


def _scaled(binary: Any, n_classes: int) -> Any:
    model = binary if n_classes == 2 else multiclass.OneVsRestClassifier(binary)
    return preprocessing.StandardScaler() | model


def _tuned_logistic(n_classes: int) -> list[Any]:
    kind = linear_model.LogisticRegression if n_classes == 2 else linear_model.SoftmaxRegression
    return [preprocessing.StandardScaler() | kind(optim.SGD(rate)) for rate in LEARNING_RATES]


PEERS: dict[str, Candidates] = {
    "no change": lambda k: [NoChange()],
    "majority": lambda k: [Majority()],
    "scikit-learn SGD": lambda k: [ScaledSGD()],
    "river logistic": lambda k: [_scaled(linear_model.LogisticRegression(), k)],
    "river logistic, tuned": _tuned_logistic,
    "river passive-aggressive": lambda k: [_scaled(linear_model.PAClassifier(), k)],
    "river adaptive tree": lambda k: [tree.HoeffdingAdaptiveTreeClassifier(seed=0)],
    "river adaptive forest": lambda k: [forest.ARFClassifier(seed=0)],
}
if HAS_VOWPAL_WABBIT:
    PEERS["Vowpal Wabbit"] = lambda k: [VowpalWabbit(k)]
    PEERS["Vowpal Wabbit, coin"] = lambda k: [VowpalWabbit(k, "--coin", scale=True)]
