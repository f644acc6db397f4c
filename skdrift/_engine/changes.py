"""Which rows to report as abrupt changes. Like the pool, this sees only forecasts and labels.

The forecasts with the best record stand for the present concept. For each, a CUSUM (Page 1954)
sums the nats by which it is beaten by a guess from the class frequencies. The forecast is first
drawn toward that guess by the error rate, so that label noise and steady drift are no evidence.
For a number, the CUSUM is of errors that are well above the forecast's usual ones.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._experts.base import Row
from skdrift._experts.stream import count_class, cusum
from skdrift._jit.arrays import Floats, Integers, Record, Records, blank, blank_record, record_type
from skdrift._jit.compiling import short_loops, step

MAX_CHANGES = 100

_HINT = 3.0  # A change is dated to the row at which the evidence passed this many nats,
_PROOF = 13.0  # and reported once it passes this many.
_MIN_RECORD = 10.0  # A forecast stands for the concept if it has gained this many nats,
_NEAR_BEST = 0.9  # and this share of the best gain.
_MIN_HEDGE = 0.02
_FLOOR = 1e-6
_RECORD_MEMORY = 1000.0  # In rows that the class frequencies would get wrong.
_WEIGHT_DECAY = 0.9998

# For numbers, in a forecast's usual errors:
_ALLOWED = 1.8
_MAX_ERROR = 4.0
_ABSURD = 1e3  # In the stream's reach. Larger errors come from a wild first target; skip them.
_ERROR_MEMORY = 500.0
_MIN_ROWS = 100  # Before the usual error is known.
_NATS_AN_ERROR = 0.5

_SUMMARY = record_type(
    n_changes=np.int64,
    settled=np.int64,  # The row from which a further change can be reported.
    hedge=float,
    heaviest=float,
)
_TEST = record_type(
    gain=float,  # The nats by which the forecast has beaten the guess since the last change.
    error=float,  # For a number, its usual one.
    evidence=float,
    onset=np.int64,
)


class Detector(NamedTuple):
    summary: Records
    changes: Integers  # A ring of the latest.
    tests: Records  # One for each forecast.
    counts: Floats  # Of each class, fading.


def declare(n_forecasts: int, n_outputs: int) -> Detector:
    """Declare a detector that has seen nothing."""
    changes, tests = blank(MAX_CHANGES, dtype=np.int64), blank_record(_TEST, n_forecasts)
    return Detector(blank_record(_SUMMARY), changes, tests, blank(n_outputs))


def change_points(detector: Detector) -> Integers:
    """Return the rows of the latest changes, in order."""
    return np.sort(detector.changes[: detector.summary[0].n_changes])


@step
def _share(summary: Record, weight: float) -> float:
    """Return a weight over the largest recent one, so that no row counts more than once."""
    summary.heaviest = max(weight, _WEIGHT_DECAY * summary.heaviest, 1.0)
    return weight / summary.heaviest


@step
def _report(detector: Detector, stream: Record, onset: int, pause: float) -> None:
    """List a change, and start every test afresh."""
    summary = detector.summary[0]
    detector.changes[summary.n_changes % MAX_CHANGES] = onset
    summary.n_changes += 1
    stream.last_change = stream.n_rows + 1
    summary.settled = stream.n_rows + int(max(3.0 * stream.dimension, pause))
    for e in range(len(detector.tests)):
        detector.tests[e].gain = detector.tests[e].evidence = 0.0


@short_loops
def learn(
    detector: Detector, scratch: tuple[()], row: Row, proba: Floats, label: float, weight: float
) -> None:
    """Weigh a class as evidence of a change."""
    summary, tests, stream, code = detector.summary[0], detector.tests, row.stream, int(label)
    share = _share(summary, weight)
    guess = count_class(detector.counts, code, share)
    best, most = 0.0, 0
    for e in range(len(tests)):
        best = max(best, tests[e].gain)
    needed = max(_NEAR_BEST * best, _MIN_RECORD) if stream.n_rows >= summary.settled else math.inf
    kept = 1.0 - share * (1.0 - guess) / _RECORD_MEMORY
    for e in range(len(tests)):
        test = tests[e]
        if test.evidence < _HINT:
            test.onset = stream.n_rows + stream.n_copies
        if test.evidence or test.gain >= needed:
            hedged = proba[e, code] + summary.hedge * (guess - proba[e, code])
            test.evidence = cusum(test.evidence, guess, hedged, share)
            most = e if test.evidence > tests[most].evidence else most
        test.gain = kept * test.gain + share * math.log((proba[e, code] + _FLOOR) / guess)

    if tests[most].evidence > _PROOF:
        _report(detector, stream, tests[most].onset, 30.0)
    elif tests[most].evidence < _HINT:
        summary.hedge = max(stream.error_rate, _MIN_HEDGE)


@short_loops
def learn_number(
    detector: Detector, scratch: tuple[()], row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    """Weigh a number as evidence of a change. `gain` counts the rows in a usual error."""
    summary, tests, stream = detector.summary[0], detector.tests, row.stream
    share, least, most = _share(summary, weight), math.inf, 0
    # If large amounts are rare, the errors on the rows between them understate the usual one.
    floor = 1e-3 * stream.deviation + (1.0 - stream.evidence) * stream.root_square + 1e-300
    for e in range(len(tests)):
        least = min(least, tests[e].error) if tests[e].gain else least
    for e in range(len(tests)):
        test, error = tests[e], abs(label - forecasts[e, 0])
        if not error <= _ABSURD * stream.reach or row.outdated:
            continue
        if test.evidence < _HINT:
            test.onset = stream.n_rows + stream.n_copies
        is_known = test.gain >= _MIN_ROWS and stream.n_rows >= summary.settled
        if test.evidence or (is_known and _NEAR_BEST * test.error <= least):
            excess = min(error / (test.error + floor), _MAX_ERROR) - _ALLOWED
            test.evidence = max(test.evidence + share * _NATS_AN_ERROR * excess, 0.0)
            most = e if test.evidence > tests[most].evidence else most
        if test.evidence < _HINT:
            test.gain = min(test.gain + share, _ERROR_MEMORY)
            test.error += share / test.gain * (error - test.error)
    if tests[most].evidence > _PROOF:
        _report(detector, stream, tests[most].onset, _MIN_ROWS)
