"""Online classifiers that follow a changing concept, with nothing to tune."""

from skdrift._estimators.drift_classifier import DriftClassifier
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
from skdrift._estimators.window import SlidingWindowClassifier

__version__ = "0.1.0"

__all__ = [
    "AnnealedHebbPerceptron",
    "DriftClassifier",
    "HebbPerceptron",
    "IntervalTracker",
    "ModulatedPerceptron",
    "OptimalAdaptivePerceptron",
    "RosenblattPerceptron",
    "SlidingWindowClassifier",
    "StepPerceptron",
    "SymmetricWeightPerceptron",
]

# A pickle names a class by its module, and only this one is promised to stay.
for _name in __all__:
    globals()[_name].__module__ = __name__
