"""Test-then-train evaluation: each row is predicted before the model may learn it."""

from skdrift._evaluation.backtest import backtest
from skdrift._evaluation.backtest_result import BacktestResult
from skdrift._evaluation.compare import Comparison, compare
from skdrift._evaluation.prequential import PrequentialResult, prequential
from skdrift._explain.explanation import Explanation
from skdrift._persistence import publish
from skdrift._report.report import DriftReport, drift_report
from skdrift._report.shift import shifted_columns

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
