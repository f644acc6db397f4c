"""Test-then-train evaluation: each row is predicted before the model may learn it."""

from skdrift.evaluate._compare import Comparison, compare
from skdrift.evaluate._prequential import prequential
from skdrift.evaluate._result import PrequentialResult

__all__ = ["Comparison", "PrequentialResult", "compare", "prequential"]

# Pickles then name this package, and survive a move of the modules inside it.
Comparison.__module__ = PrequentialResult.__module__ = __name__
