"""The classes' running shares: for balancing them, and as the guess that a forecast must beat."""

import math

from skdrift._jit.arrays import Floats
from skdrift._jit.compiling import step

_COUNT_DECAY = 0.999
_PRIOR_COUNT = 10.0  # A class is balanced as if it had this many more rows.


@step
def update_shares(shares: Floats, code: int, rate: float) -> None:
    """Count a row."""
    for k in range(len(shares)):
        shares[k] += rate * ((k == code) - shares[k])


@step
def balance(shares: Floats, code: int, rate: float, weight: float) -> float:
    """Return a row's weight over its class's share, in which one row counts for `rate`."""
    return weight / (shares[code] + _PRIOR_COUNT * rate)


@step
def count_class(counts: Floats, code: int, weight: float) -> float:
    """Return the recent frequency of a class, and then count this row."""
    total = 0.0
    for k in range(len(counts)):
        counts[k] *= _COUNT_DECAY
        total += counts[k] + 1.0
    frequency = (counts[code] + 1.0) / total
    counts[code] += weight
    return frequency


@step
def cusum(total: float, guess: float, proba: float, weight: float) -> float:
    """Add to a sum, floored at 0, the nats by which `guess` has beaten `proba` on a label."""
    if total or guess > proba:
        return max(total + min(weight, 1.0) * math.log(guess / proba), 0.0)
    return 0.0
