"""Online estimators that follow a changing concept, with nothing to tune."""

import importlib
from typing import TYPE_CHECKING, Any

from skdrift._persistence import _unpickle  # noqa: F401

if TYPE_CHECKING:
    from skdrift._estimators.drift_classifier import DriftClassifier
    from skdrift._estimators.ensemble import DriftEnsembleClassifier
    from skdrift._estimators.interval import IntervalTracker
    from skdrift._estimators.perceptrons import (
        AnnealedHebbPerceptron,
        HebbPerceptron,
        ModulatedPerceptron,
        OptimalAdaptivePerceptron,
        RosenblattPerceptron,
        StepPerceptron,
        SymmetricWeightPerceptron,
    )
    from skdrift._estimators.regressors import DriftEnsembleRegressor, DriftRegressor
    from skdrift._estimators.window import SlidingWindowClassifier
    from skdrift._ledger.ledger import Ledger

__version__ = "0.1.0"

__all__ = [
    "AnnealedHebbPerceptron",
    "DriftClassifier",
    "DriftEnsembleClassifier",
    "DriftEnsembleRegressor",
    "DriftRegressor",
    "HebbPerceptron",
    "IntervalTracker",
    "Ledger",
    "ModulatedPerceptron",
    "OptimalAdaptivePerceptron",
    "RosenblattPerceptron",
    "SlidingWindowClassifier",
    "StepPerceptron",
    "SymmetricWeightPerceptron",
]

# scikit-learn and numba take a second to import, and so wait until an estimator is asked for.
_HOMES = {
    "DriftClassifier": "_estimators.drift_classifier",
    "DriftEnsembleClassifier": "_estimators.ensemble",
    "IntervalTracker": "_estimators.interval",
    "DriftEnsembleRegressor": "_estimators.regressors",
    "DriftRegressor": "_estimators.regressors",
    "SlidingWindowClassifier": "_estimators.window",
    "Ledger": "_ledger.ledger",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'skdrift' has no attribute {name!r}")
    home = importlib.import_module(f"skdrift.{_HOMES.get(name, '_estimators.perceptrons')}")
    return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
