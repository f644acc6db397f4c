"""The few numbers that every learner keeps about its stream, and the weighing of rows."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from skdrift._core.jit import step

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

# The ledger is one vector, since each array passed to a kernel costs as much as a narrow row.
STANDARDIZE = 0  # This and the next three are flags.
FIT_INTERCEPT = 1
SPARSE = 2
BALANCED = 3
ROWS = 4  # How many rows have been learnt.
DIMENSION = 5  # The squared length of a typical standardised row: the papers' N.
MEAN_WEIGHT = 6
TYPICAL_WEIGHT = 7  # E[w²] / E[w].
ERROR_RATE = 8
SIZE = 9

# Running statistics remember about this many rows, so an old model adapts like a young one.
HORIZON = 10_000.0

# These bounds keep a few heavy rows from silencing all those after them.
_WEIGHT_HORIZON = 1000.0
_MAX_WEIGHT = 64.0  # In typical weights,
_MAX_TYPICAL_WEIGHT = 8.0  # and this in mean weights.
_PRIOR_COUNT = 10.0  # A class is balanced as if it had this many more rows.


def new_ledger(*, standardize: bool, fit_intercept: bool, sparse: bool) -> Floats:
    """Return the ledger of a learner that has seen nothing."""
    ledger = np.zeros(SIZE)
    ledger[[STANDARDIZE, FIT_INTERCEPT, SPARSE]] = standardize, fit_intercept, sparse
    ledger[DIMENSION] = 1.0
    ledger[ERROR_RATE] = 0.5
    return ledger


@step
def averaging_rate(ledger: Floats) -> float:
    """Return the share that the row in hand gets in a running mean."""
    return 1.0 / min(ledger[ROWS] + 1.0, HORIZON)


@step
def relative_weight(ledger: Floats, shares: Floats, code: int, weight: float) -> float:
    """Count a row of class `code`, and return its weight over the typical weight.

    There is no learning rate to absorb the weights' unit, so only their ratios may matter. Dividing
    by E[w²]/E[w] makes the weights add up to the effective number of rows (Kish 1965): heavy rows
    count about once, and light ones for less.
    """
    rate = averaging_rate(ledger)
    for slot in range(len(shares)):
        shares[slot] += rate * ((slot == code) - shares[slot])
    weight = min(max(weight, 1e-290), 1e290)
    if ledger[BALANCED]:
        weight /= shares[code] + _PRIOR_COUNT * rate
    mean, typical = ledger[MEAN_WEIGHT], ledger[TYPICAL_WEIGHT]
    if weight == mean == typical:
        return 1.0
    if ledger[ROWS]:
        weight = min(weight, _MAX_WEIGHT * typical)
    rate = max(rate, 1.0 / _WEIGHT_HORIZON)
    mean += rate * (weight - mean)
    typical = min(typical + rate * (weight / mean) * (weight - typical), _MAX_TYPICAL_WEIGHT * mean)
    ledger[MEAN_WEIGHT], ledger[TYPICAL_WEIGHT] = mean, typical
    return weight / typical
