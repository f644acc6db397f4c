"""Online estimators that follow a changing concept, with nothing to tune."""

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
from skdrift._persistence import _unpickle, publish  # noqa: F401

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

publish(__name__, *(globals()[name] for name in __all__))
