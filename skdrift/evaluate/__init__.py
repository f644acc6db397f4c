"""Test-then-train evaluation: each row is predicted before the model may learn it."""

from skdrift._explain.explanation import Explanation
from skdrift._persistence import publish
from skdrift._report.report import DriftReport, drift_report
from skdrift._report.shift import shifted_columns
from skdrift.evaluate._backtest import backtest
from skdrift.evaluate._backtest_result import BacktestResult
from skdrift.evaluate._compare import Comparison, compare
from skdrift.evaluate._prequential import PrequentialResult, prequential

__all__ = [
    "BacktestResult",
    "Comparison",
    "DriftReport",
    "Explanation",
    "PrequentialResult",
    "backtest",
    "compare",
    "drift_report",
    "prequential",
    "shifted_columns",
]

publish(__name__, BacktestResult, Comparison, DriftReport, Explanation, PrequentialResult)
