"""The learner behind DriftClassifier: a bank of Gaussian beliefs, each assuming another world."""

from skdrift._core.bank.learner import BankLearner

__all__ = ["BankLearner"]
