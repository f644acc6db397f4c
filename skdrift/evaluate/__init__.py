"""Test-then-train evaluation: each row is predicted before the model may learn it."""

from skdrift.evaluate._backtest import backtest
from skdrift.evaluate._backtest_result import BacktestResult
from skdrift.evaluate._compare import Comparison, compare
from skdrift.evaluate._prequential import prequential
from skdrift.evaluate._result import PrequentialResult

__all__ = [
    "BacktestResult",
    "Comparison",
    "PrequentialResult",
    "backtest",
    "compare",
    "prequential",
]

# Pickles then name this package, and survive a move of the modules inside it.
for _class in (BacktestResult, Comparison, PrequentialResult):
    _class.__module__ = __name__
