"""The compiled steps of a modulated Hebbian perceptron (Vicente, Kinouchi & Caticha 1998).

A head's weights are stored as a direction V, of any length, and a norm: J = norm · V / length.
Renormalising and weight decay then change one number, and a sparse row costs its non-zeros alone.
"""

import functools
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skdrift._core.jit import reduction, step
from skdrift._core.ledger import DIMENSION, ERROR_RATE, Floats, Integers
from skdrift._core.loop import Loop, Steps, compile_loop
from skdrift._core.numerics import estimate_lambda, normal_cdf
from skdrift._core.scaler import squared_length
from skdrift.rules import Rule

# `trackers` has a row for each head, with these columns.
LENGTH = 0  # ‖V‖ or, on sparse rows, the running RMS of V·z: what gives the field unit variance.
NORM = 1
HEAD_ERROR = 2  # ê of eq 31.
HEAD_NOISE = 3
N_TRACKERS = 4

# `settings` holds these, and then the values of the rule's attributes.
OMEGA = 0
ORDER = 1
LEARNS_NOISE = 2
USES_NORM = 3
WEIGHT_DECAY = 4
N_SETTINGS = 5

_MAX_RATE = 0.05  # ω/N is too noisy a rate below about 40 features.
_NOISE_SLOWNESS = 0.2  # The noise estimate moves at this fraction of the error's rate.
_MAX_NOISE = 0.45
_MIN_DOUBT = 1e-3  # Probabilities allow for this much noise, since real rows are not Gaussian.
_TINY = 1e-100


class Work(NamedTuple):
    directions: Floats
    trackers: Floats
    settings: Floats
    rule: Any  # One record of the rule's attributes, which stands in for `self`.
    fields: Floats  # Scratch: V·z for each head.


@reduction
def dot(direction: Floats, z: Floats, where: Integers | None) -> float:
    """Return V·z."""
    total = 0.0
    for k in range(len(z)):
        total += direction[k if where is None else where[k]] * z[k]
    return total


@step
def add(direction: Floats, amount: float, z: Floats, where: Integers | None) -> None:
    """Add amount·z to V."""
    for k in range(len(z)):
        direction[k if where is None else where[k]] += amount * z[k]


@step
def _room(arrays: tuple[Floats, Floats, Floats], width: int) -> int:
    return len(arrays[0])


@step
def _look(work: Work, ledger: Floats, z: Floats, where: Integers | None) -> None:
    for head in range(len(work.fields)):
        work.fields[head] = dot(work.directions[head], z, where)


@step
def _decision(work: Work, head: int) -> float:
    """Return J·z."""
    length = work.trackers[head, LENGTH]
    return work.trackers[head, NORM] * (work.fields[head] / length) if length else 0.0


@step
def head_lambda(trackers: Floats, settings: Floats, head: int) -> float:
    """Return λ̂, from the head's running error."""
    error, noise = trackers[head, HEAD_ERROR], trackers[head, HEAD_NOISE]
    return estimate_lambda(error, noise, int(settings[ORDER]))


@step
def _report(work: Work, ledger: Floats, out: Floats, raw: bool) -> None:
    """Write the scores, or p + (1 − 2p) Φ(x/λ̂): the teacher's side, given the student's field.

    Several heads share their mean λ̂, so that probabilities rank the classes as the scores do.
    Their odds are close to a probit's near the boundary, and grow only as a square beyond it.
    """
    heads = len(work.fields)
    lam = norm = noise = 0.0
    for head in range(heads):
        out[head] = _decision(work, head)
        lam += head_lambda(work.trackers, work.settings, head) / heads
        norm += work.trackers[head, NORM] / heads
        noise += work.trackers[head, HEAD_NOISE] / heads
    if heads == 1:
        out[0], out[1] = -out[0], out[0]
    if raw:
        return

    if heads == 1:
        out[0], out[1] = normal_cdf(out[0] / (lam * norm)), normal_cdf(out[1] / (lam * norm))
    else:
        total = 0.0
        for head in range(heads):
            out[head] = math.exp(2.0 * math.asinh(out[head] / (lam * norm)))
            total += out[head]
        for head in range(heads):
            out[head] /= total
    doubt = 2.0 * max(noise, _MIN_DOUBT)
    for slot in range(len(out)):
        out[slot] = (1.0 - doubt) * out[slot] + doubt / len(out)


@step
def _track(tracker: Floats, stability: float, lam: float, rate: float, learns_noise: float) -> None:
    """Update a head's running error (eq 31) and, from confident rows alone, its label noise."""
    mistake = stability <= 0.0
    tracker[HEAD_ERROR] += rate * (mistake - tracker[HEAD_ERROR])
    if learns_noise and abs(stability) > min(2.0 * lam, 1.2):
        noise = tracker[HEAD_NOISE]
        expected = noise + (1.0 - 2.0 * noise) * normal_cdf(-abs(stability) / lam)
        noise += _NOISE_SLOWNESS * rate * (mistake - expected)
        tracker[HEAD_NOISE] = min(max(noise, 0.0), _MAX_NOISE)


@step
def _remeasure(
    direction: Floats, tracker: Floats, field: float, moved: bool, where: Integers | None
) -> float:
    """Bring a head's length up to date, keep V within range, and return how much it grew."""
    before = tracker[LENGTH]
    if where is None:
        length = math.sqrt(squared_length(direction)) if moved else before
    else:
        length = math.sqrt(0.99 * before * before + 0.01 * field * field) if field else before
    tracker[LENGTH] = length
    if length and not 1e-20 < length < 1e20:
        for j in range(len(direction)):
            direction[j] /= length
        tracker[LENGTH] = 1.0
    return length / before


def make_steps(modulation: Callable[..., float], attributes: np.dtype) -> Steps:
    """Build the steps around one rule's `modulation`."""
    step(modulation)

    @step
    def begin(arrays: tuple[Floats, Floats, Floats], scratch: Floats, width: int) -> Work:
        directions, trackers, settings = arrays
        rule = settings[N_SETTINGS:].view(attributes)
        return Work(directions, trackers, settings, rule, scratch[: len(directions)])

    @step
    def start(
        work: Work, head: int, z: Floats, where: Integers | None, sign: float, share: float
    ) -> None:
        """Set J from 0 to its first example, as large as the rule would make it as ‖J‖ → 0."""
        tracker = work.trackers[head]
        add(work.directions[head], sign, z, where)
        tracker[LENGTH] = math.sqrt(squared_length(z)) if where is None else squared_length(z) / 2
        if work.settings[USES_NORM]:
            size = _TINY * modulation(work.rule[0], 0.0, 1.0, 0.0, _TINY)
            tracker[NORM] = max((size if size > 1e-50 else 1.0) * share * tracker[LENGTH], _TINY)

    @step
    def increment(
        work: Work,
        head: int,
        z: Floats,
        where: Integers | None,
        field: float,
        lam: float,
        weight: float,
        dimension: float,
    ) -> float:
        """Return the multiple of σz that eq 3 adds to V; a weight of k counts the row k times."""
        tracker = work.trackers[head]
        repeats = math.ceil(weight)
        share = weight / (repeats * dimension)
        length, total = tracker[LENGTH], 0.0
        energy = squared_length(z) if repeats > 1 else 0.0
        for _ in range(repeats):
            norm = tracker[NORM] * length / tracker[LENGTH] if work.settings[USES_NORM] else 1.0
            strength = modulation(work.rule[0], field / length, lam, tracker[HEAD_NOISE], norm)
            amount = length * strength * share
            total += amount
            if where is None and repeats > 1:
                length = math.sqrt(max(length**2 + amount * (2 * field + amount * energy), _TINY))
            field += amount * energy
        return total if abs(total) < 1e130 else 0.0  # A user's rule may give NaN.

    @step
    def update(
        work: Work, ledger: Floats, z: Floats, where: Integers | None, code: int, weight: float
    ) -> None:
        settings, heads, dimension = work.settings, len(work.fields), ledger[DIMENSION]
        rate = min(settings[OMEGA] / dimension, _MAX_RATE)
        if weight != 1.0:
            rate = 1.0 - (1.0 - rate) ** weight
        decay = max(1.0 - settings[WEIGHT_DECAY] / dimension, 1e-6)

        mistake = False
        if heads > 1:
            for head in range(heads):
                mistake |= head != code and _decision(work, head) >= _decision(work, code)
        else:
            mistake = work.fields[0] * (2 * code - 1) <= 0.0
        ledger[ERROR_RATE] += rate * (mistake - ledger[ERROR_RATE])

        for head in range(heads):
            tracker, direction = work.trackers[head], work.directions[head]
            sign = 1.0 if code == (head if heads > 1 else 1) else -1.0
            field, lam = sign * work.fields[head], head_lambda(work.trackers, settings, head)
            stability = 0.0
            if tracker[LENGTH]:
                stability = field / tracker[LENGTH]
                amount = increment(work, head, z, where, field, lam, weight, dimension)
                if amount:
                    add(direction, amount * (sign / decay), z, where)
                growth = _remeasure(direction, tracker, field, amount != 0.0, where)
                if settings[USES_NORM]:
                    tracker[NORM] = min(max(tracker[NORM] * decay * growth, _TINY), 1.0 / _TINY)
            else:
                start(work, head, z, where, sign, weight / dimension)
            _track(tracker, stability, lam, rate, settings[LEARNS_NOISE])

    return Steps(_room, begin, _look, _report, update)


def rule_attributes(rule: Rule) -> dict[str, float]:
    """Return the numeric attributes that the rule's method reads."""
    named = type(rule).modulation.__code__.co_names
    found = {name: getattr(rule, name, None) for name in named}
    attributes = {name: float(value) for name, value in found.items() if isinstance(value, Real)}
    return attributes or {"_": 0.0}  # A record needs a field.


def loop_for(rule: Rule) -> Loop:
    """Return the kernels for a rule. Rules of one class share them, whatever their parameters."""
    return _loop_for(type(rule).modulation, tuple(rule_attributes(rule)))


@functools.cache
def _loop_for(modulation: Callable[..., float], names: tuple[str, ...]) -> Loop:
    steps = make_steps(modulation, np.dtype([(name, np.float64) for name in names]))
    # A user's rule in the disk cache would break the cache once its module is gone.
    built_in = modulation.__module__ == Rule.__module__
    return compile_loop(steps, modulation.__qualname__.split(".")[0], cache=built_in)
