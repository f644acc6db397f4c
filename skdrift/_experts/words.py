"""Free text: logistic regressions and naive Bayes on a row's hashed terms, in a table of one size.

A term's entry for class k is k places after its entry for class 0 (as in Weinberger et al. 2009),
so that no class needs room of its own. A little of the table fades at every row, and so an
endless vocabulary cannot fill it. For a number, linear regressions fit the residual of the first
expert's forecast, in units of the target's deviation.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from skdrift._experts.base import Expert, Row, Shape
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Record, Records, blank, record_type
from skdrift._jit.compiling import short_loops, step, subroutine
from skdrift._numerics import clip
from skdrift._schema.words import COLUMN_SHIFT, MAX_TERMS
from skdrift._targets import logistic

NAMES = ("words", "recent words", "words, naive Bayes")
SLOW, FAST, BAYES = range(len(NAMES))

_SIZE = 2**19
_COLUMN_STRIDE = 0x9E3779B1  # Keeps the same word in two columns apart.
_PRIOR = 5.0  # The variance of a weight, for a text of length 1.
_FAST_VARIANCE = 3.0
_NUMBER_PRIOR = 0.7  # These two are in units of the noise's variance.
_FAST_NUMBER_VARIANCE = 0.5
_PRIOR_ROWS = 1.0  # A term starts with this many, in the classes' overall shares.
_BAYES_SCALE = 0.5  # Terms are far from independent.
_INTERCEPT_RATE = 0.01
_NEGLIGIBLE = 1e-3  # A smaller residual teaches a class nothing.
_SWEEP = 1024  # The rows in which the whole table fades once,
_KEPT = 0.98  # and what is then kept,
_FAST_KEPT = 0.7  # or by the recent weights.
_FORGOTTEN = 0.1  # A term with fewer rows than this counts as unseen.
_MAX_RESIDUAL = 10.0
_GAIN_MEMORY = 2000.0
_TINY = np.float32(1e-12)

_ENTRY = record_type(
    n_rows=np.float32,  # How many recent rows have had the term whose first entry this is,
    count=np.float32,  # and how many of this entry's class.
    slow=np.float32,
    precision=np.float32,
    fast=np.float32,
)


class State(NamedTuple):
    entries: Records
    counts: Floats  # Of each class, fading as those do.
    intercepts: Floats  # (2, classes)
    gains: Floats  # How much each column has lately helped.


class Scratch(NamedTuple):
    places: Any  # Of the row's terms,
    values: Floats  # and their weights in the row.
    norms: Floats  # Of each column.
    parts: Floats  # (columns, classes): of the slow scores.
    scores: Floats  # (forecasts, classes)
    inverse_shares: Floats
    forecasts: Floats


@step
def _weigh_terms(state: State, scratch: Scratch, row: Row, total: float) -> None:
    """Weigh terms by the root of their inverse frequency. A column's known ones have length 1."""
    vectors.fill(scratch.norms, 0.0)
    for j in range(len(row.terms)):
        column = row.terms[j] >> COLUMN_SHIFT
        place = scratch.places[j] = (row.terms[j] + column * _COLUMN_STRIDE) & (_SIZE - 1)
        rarity = 1.0 + max(math.log((total + 2.0) / (state.entries[place].n_rows + 1.0)), 0.0)
        scratch.values[j] = math.sqrt(rarity)
        scratch.norms[column] += rarity if state.entries[place].n_rows > _FORGOTTEN else 0.0
    for column in range(len(scratch.norms)):
        scratch.norms[column] = 1.0 / math.sqrt(max(scratch.norms[column], 1.0))
    for j in range(len(row.terms)):
        scratch.values[j] *= scratch.norms[row.terms[j] >> COLUMN_SHIFT]


@short_loops
def predict(state: State, scratch: Scratch, row: Row, proba: Floats) -> None:
    scores, parts, n_classes = scratch.scores, scratch.parts, proba.shape[1]
    total = vectors.total(state.counts)
    _weigh_terms(state, scratch, row, total)
    for k in range(n_classes):
        scratch.inverse_shares[k] = total / state.counts[k]
        base = row.stream.fit_intercept * math.log(state.counts[k])
        scores[SLOW, k] = base + state.intercepts[SLOW, k]
        scores[FAST, k], scores[BAYES, k] = base + state.intercepts[FAST, k], base
        for column in range(len(parts)):
            parts[column, k] = 0.0
    for j in range(len(row.terms)):
        place, value, column = scratch.places[j], scratch.values[j], row.terms[j] >> COLUMN_SHIFT
        for k in range(n_classes if state.entries[place].n_rows > _FORGOTTEN else 0):
            entry = state.entries[(place + k) & (_SIZE - 1)]
            parts[column, k] += value * entry.slow
            scores[FAST, k] += value * entry.fast
            if entry.count > _FORGOTTEN:  # What all classes have in common is left out.
                lift = entry.count * scratch.inverse_shares[k] / _PRIOR_ROWS
                scores[BAYES, k] += _BAYES_SCALE * value * math.log(1.0 + lift)
    for k in range(n_classes):
        for column in range(len(parts)):
            scores[SLOW, k] += parts[column, k]
    for forecast in range(len(proba)):
        logistic.predict(scores[forecast], vectors.argmax(scores[forecast]), 0.0, proba[forecast])


@step
def _learn_class(
    state: State, scratch: Scratch, row: Row, proba: Floats, k: int, label: bool, weight: float
) -> None:
    """Take a Newton step on one class's weights. The slow ones have a variance each."""
    variance, length, slow, fast = 0.0, 0.0, proba[SLOW, k], proba[FAST, k]
    for j in range(len(row.terms)):
        entry, square = state.entries[(scratch.places[j] + k) & (_SIZE - 1)], scratch.values[j] ** 2
        variance += square / (1.0 / _PRIOR + entry.precision)
        length += square
    slope, curvature = logistic.newton_step(label - slow, slow * (1.0 - slow), variance, weight)
    fast_slope, _ = logistic.newton_step(
        label - fast, fast * (1.0 - fast), _FAST_VARIANCE * length, weight
    )
    for j in range(len(row.terms)):
        entry, value = state.entries[(scratch.places[j] + k) & (_SIZE - 1)], scratch.values[j]
        entry.slow += slope * value / (1.0 / _PRIOR + entry.precision)
        entry.precision += curvature * value * value
        entry.fast += fast_slope * value * _FAST_VARIANCE
    state.intercepts[SLOW, k] += row.stream.fit_intercept * _INTERCEPT_RATE * slope
    state.intercepts[FAST, k] += row.stream.fit_intercept * _INTERCEPT_RATE * fast_slope


@step
def _faded(value: np.float32, kept: float) -> np.float32:
    """Adding and subtracting `_TINY` rounds subnormal numbers, which are slow, to zero."""
    return (value * np.float32(kept) + _TINY) - _TINY


@subroutine
def _fade(state: State, n_rows: int) -> None:
    start = n_rows % _SWEEP * (_SIZE // _SWEEP)
    for entry in state.entries[start : start + _SIZE // _SWEEP]:
        entry.slow, entry.precision = _faded(entry.slow, _KEPT), _faded(entry.precision, _KEPT)
        entry.fast, entry.count = _faded(entry.fast, _FAST_KEPT), _faded(entry.count, _KEPT)
        entry.n_rows = _faded(entry.n_rows, _KEPT)
    for k in range(len(state.counts)):
        state.counts[k] = max(state.counts[k] * _KEPT ** (1.0 / _SWEEP), 0.1)


@step
def _note_gains(state: State, parts: Floats, proba: Floats, code: int, rate: float) -> None:
    """Average how fast the log-likelihood rises as each column's part of the score grows from 0.

    Unlike the gain from the whole part, that is positive even for a column that is overconfident.
    """
    for column in range(len(parts)):
        total, expected = 1e-300, 0.0
        for k in range(len(proba)):
            lead = parts[column, code] - parts[column, k]
            without = proba[k] * math.exp(min(lead, 30.0))
            total, expected = total + without, expected + without * lead
        state.gains[column] += rate * (expected / total - state.gains[column])


@short_loops
def learn(
    state: State, scratch: Scratch, row: Row, proba: Floats, label: float, weight: float
) -> None:
    code = int(label)
    for k in range(proba.shape[1]):
        if k == code or max(proba[SLOW, k], proba[FAST, k]) > _NEGLIGIBLE:
            _learn_class(state, scratch, row, proba, k, k == code, weight)
    for j in range(len(row.terms)):
        state.entries[scratch.places[j]].n_rows += weight
        state.entries[(scratch.places[j] + code) & (_SIZE - 1)].count += weight
    state.counts[code] += weight
    rate = min(weight, 1.0) / min(row.stream.n_rows + 1.0, _GAIN_MEMORY)
    _note_gains(state, scratch.parts, proba[SLOW], code, rate)
    _fade(state, row.stream.n_rows)


@short_loops
def predict_number(state: State, scratch: Scratch, row: Row, forecasts: Floats) -> None:
    """The slow and the fast weights forecast the mean, and an entry's `count` the spread."""
    _weigh_terms(state, scratch, row, state.counts[0])
    slow, fast, spread, stream = 0.0, 0.0, 0.0, row.stream
    for column in range(len(scratch.parts)):
        scratch.parts[column, 0] = 0.0
    for j in range(len(row.terms)):
        entry = state.entries[scratch.places[j]]
        value = scratch.values[j] * (entry.n_rows > _FORGOTTEN)
        scratch.parts[row.terms[j] >> COLUMN_SHIFT, 0] += value * entry.slow
        slow, fast = slow + value * entry.slow, fast + value * entry.fast
        spread += value * entry.count
    for forecast in range(len(forecasts)):
        correction = stream.deviation * (fast if forecast else slow)
        forecasts[forecast, 0] = scratch.forecasts[0, 0] + correction
        forecasts[forecast, 1] = max(stream.usual_error + stream.deviation * spread, 0.0)


@short_loops
def learn_number(
    state: State, scratch: Scratch, row: Row, forecasts: Floats, label: float, weight: float
) -> None:
    variance, length, unit = 0.0, 0.0, 1.0 / (row.stream.deviation + 1e-300)
    for j in range(len(row.terms)):
        square = scratch.values[j] ** 2
        variance += square / (1.0 / _NUMBER_PRIOR + state.entries[scratch.places[j]].precision)
        length += square
    curvature = weight / (1.0 + weight * variance)
    slow = clip((label - forecasts[SLOW, 0]) * unit, _MAX_RESIDUAL)
    fast = clip((label - forecasts[FAST, 0]) * unit, _MAX_RESIDUAL)
    spread = clip((row.stream.error - forecasts[SLOW, 1]) * unit, _MAX_RESIDUAL)
    for j in range(len(row.terms)):
        entry, value = state.entries[scratch.places[j]], scratch.values[j]
        gain = curvature * value / (1.0 / _NUMBER_PRIOR + entry.precision)
        entry.slow += gain * slow
        entry.count += 0.5 * gain * spread
        entry.fast += weight * fast * value / (1.0 / _FAST_NUMBER_VARIANCE + weight * length)
        entry.precision += curvature * value * value
        entry.n_rows += weight
    state.counts[0] += weight
    rate = min(weight, 1.0) / min(row.stream.n_rows + 1.0, _GAIN_MEMORY)
    for column in range(len(state.gains)):
        without = slow + scratch.parts[column, 0]
        state.gains[column] += rate * (without * without - slow * slow - state.gains[column])
    _fade(state, row.stream.n_rows)


@dataclass(frozen=True)
class Words(Expert):
    """Linear models of the text columns. It joins a learner when the first of those appears."""

    kind = "words"
    steps: ClassVar[Any] = predict, learn
    names: ClassVar[tuple[str, ...]] = NAMES
    fallbacks: ClassVar[tuple[str, ...]] = NAMES[:BAYES]
    learns_from_forecast = True
    reads = "texts"

    def declare_state(self, shape: Shape) -> State:
        return State(
            entries=blank(_SIZE, dtype=_ENTRY),
            counts=blank(shape.n_outputs, fill=0.1),
            intercepts=blank(2, shape.n_outputs),
            gains=blank(shape.n_texts),
        )

    def declare_scratch(self, shape: Shape) -> Scratch:
        return Scratch(
            places=blank(MAX_TERMS * shape.n_texts, dtype=np.int64),
            values=blank(MAX_TERMS * shape.n_texts),
            norms=blank(shape.n_texts),
            parts=blank(shape.n_texts, shape.n_outputs),
            scores=blank(len(NAMES), shape.n_outputs),
            inverse_shares=blank(shape.n_outputs),
            forecasts=blank(0, 0),
        )

    def importances(self, state: State, shape: Shape, stream: Record, shares: Floats) -> Floats:
        return state.gains.clip(0)


@dataclass(frozen=True)
class NumberWords(Words):
    """The same, for a number."""

    kind = "number words"
    steps = predict_number, learn_number
    names = NAMES[:BAYES]
    fallbacks = ()
