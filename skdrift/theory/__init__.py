"""What the error will be, computed without drawing a single row.

For perceptrons with many features (Vicente, Kinouchi & Caticha 1998): learning curves, stationary
errors and their power laws, for any rule of :mod:`skdrift.rules` or your own. For trackers with a
memory (Kuh, Petsche & Rivest 1991): sample sizes, windows and mistake rates.
"""

from skdrift._persistence import publish
from skdrift.theory._asymptotics import Asymptotics, asymptotics
from skdrift.theory._conversions import (
    error_from_lambda,
    error_from_overlap,
    lambda_from_error,
    lambda_from_overlap,
    overlap_from_error,
    overlap_from_lambda,
)
from skdrift.theory._curves import learning_curve
from skdrift.theory._pac import pac_change_rate, pac_sample_size, pac_window
from skdrift.theory._stationary import fastest_drift, implied_drift, stationary_error
from skdrift.theory._tracking import (
    SemicircleRates,
    interval_error,
    interval_failure_probability,
    semicircle_limit,
    semicircle_rates,
)

__all__ = [
    "Asymptotics",
    "SemicircleRates",
    "asymptotics",
    "error_from_lambda",
    "error_from_overlap",
    "fastest_drift",
    "implied_drift",
    "interval_error",
    "interval_failure_probability",
    "lambda_from_error",
    "lambda_from_overlap",
    "learning_curve",
    "overlap_from_error",
    "overlap_from_lambda",
    "pac_change_rate",
    "pac_sample_size",
    "pac_window",
    "semicircle_limit",
    "semicircle_rates",
    "stationary_error",
]

publish(__name__, Asymptotics, SemicircleRates)
