"""The learner behind DriftClassifier: a bank of Gaussian beliefs, each assuming another world."""

from skdrift._learners.bank.learner import BankLearner

__all__ = ["BankLearner"]
