"""The rows of the accuracy tables: each model's settings, its input, and where it is run."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from river import forest, linear_model, multiclass, optim, preprocessing, tree
from sklearn.preprocessing import scale

import skdrift
from benchmarks import peers
from benchmarks.data import GROUPS, PROTOCOLS, DataSet, as_categories, as_numbers, string_columns

_LEARNING_RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
_MAX_MOA_LEVELS = 500


class Model(NamedTuple):
    """One row of the tables."""

    # Given the data and the protocol, the settings to try: the most accurate is reported.
    settings: Callable[[DataSet, str], list[Any]]
    packages: tuple[str, ...] = ()
    prepare: Callable[[pd.DataFrame], Any] = as_numbers
    groups: tuple[str, ...] = ("streams",)
    protocols: tuple[str, ...] = PROTOCOLS
    # False for votes, and for a model that was tuned for another score.
    compare_log_loss: bool = True

    @property
    def installed(self) -> bool:
        return all(find_spec(name.replace("scikit-learn", "sklearn")) for name in self.packages)


def _ours(make: Callable[[DataSet, str], Any], **options: Any) -> Model:
    return Model(lambda *task: [make(*task)], prepare=lambda X: X, **{"groups": GROUPS} | options)


def _ensemble_with_lightgbm(data: DataSet, protocol: str) -> Any:
    expert = skdrift.SlidingWindowClassifier(
        peers.lightgbm(data.n_classes), window=peers.LIGHTGBM_WINDOW, refit_every=data.batch_size
    )
    return skdrift.DriftEnsembleClassifier(estimators=[("lightgbm", expert)])


def _scaled(binary: Any, data: DataSet) -> Any:
    model = binary if data.n_classes == 2 else multiclass.OneVsRestClassifier(binary)
    return preprocessing.StandardScaler() | model


def _tuned_logistic(data: DataSet, protocol: str) -> list[Any]:
    two = data.n_classes == 2
    kind = linear_model.LogisticRegression if two else linear_model.SoftmaxRegression
    return [preprocessing.StandardScaler() | kind(optim.SGD(rate)) for rate in _LEARNING_RATES]


def _without_ids(X: pd.DataFrame) -> pd.DataFrame:
    """Drop the columns of many levels, on which MOA's trees would grow a branch for each."""
    return X.drop(columns=[c for c in string_columns(X) if X[c].nunique() > _MAX_MOA_LEVELS])


OURS = {
    "DriftEnsembleClassifier": _ours(lambda *_: skdrift.DriftEnsembleClassifier()),
    "DriftEnsembleClassifier with LightGBM": _ours(
        _ensemble_with_lightgbm, packages=("lightgbm",), groups=("tables",), protocols=("late",)
    ),
    "DriftClassifier": _ours(lambda *_: skdrift.DriftClassifier()),
    # What can be learnt from the order of the labels alone.
    "DriftClassifier, no features": Model(
        lambda *_: [skdrift.DriftClassifier()], prepare=lambda X: np.zeros((len(X), 1))
    ),
    "OptimalAdaptivePerceptron": _ours(lambda *_: skdrift.OptimalAdaptivePerceptron()),
}
PEERS = {
    "LightGBM, refitted": Model(
        lambda data, _: [peers.RefittedLightGBM(data.n_classes)],
        ("lightgbm",),
        as_categories,
        GROUPS,
        ("late",),
    ),
    "MOA Streaming Random Patches": Model(
        lambda data, _: [peers.MOA("StreamingRandomPatches", _without_ids(data.X), data.n_classes)],
        ("capymoa",),
        lambda X: as_numbers(_without_ids(X)),
        GROUPS,
        compare_log_loss=False,
    ),
    "MOA SAM-kNN": Model(
        lambda data, _: [peers.SAMkNN(data.X, data.n_classes)],
        ("capymoa",),
        lambda X: scale(as_numbers(X)),
        compare_log_loss=False,
    ),
    "river adaptive forest": Model(lambda *_: [forest.ARFClassifier(seed=0)], ("river",)),
    "river adaptive tree": Model(
        lambda *_: [tree.HoeffdingAdaptiveTreeClassifier(seed=0)], ("river",)
    ),
    "river logistic": Model(
        lambda data, _: [_scaled(linear_model.LogisticRegression(), data)], ("river",)
    ),
    "river logistic, tuned": Model(_tuned_logistic, ("river",), compare_log_loss=False),
    "river passive-aggressive": Model(
        lambda data, _: [_scaled(linear_model.PAClassifier(), data)], ("river",)
    ),
    "scikit-learn SGD": Model(lambda *_: [peers.ScaledSGD()], ("scikit-learn",)),
    "Vowpal Wabbit": Model(lambda data, _: [peers.VowpalWabbit(data.n_classes)], ("vowpalwabbit",)),
    "Vowpal Wabbit, coin": Model(
        lambda data, _: [peers.VowpalWabbit(data.n_classes, "--coin", scale=True)],
        ("vowpalwabbit",),
    ),
    "majority": Model(lambda *_: [peers.Majority()], groups=GROUPS),
    "no change": Model(lambda *_: [peers.NoChange()], groups=GROUPS, compare_log_loss=False),
}
MODELS = OURS | PEERS
# Ours are run again after every change, except the one whose time is mostly LightGBM's.
QUICK = [name for name, model in OURS.items() if not model.packages]
SLOW = [name for name in MODELS if name not in QUICK]
