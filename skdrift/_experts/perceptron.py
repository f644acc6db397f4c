"""The expert behind every perceptron: one weight vector a head, moved by a rule.

It is the modulated Hebbian perceptron of Vicente, Kinouchi & Caticha (1998). A head's weights are
stored as a direction V, of any length, and a norm: J = norm · V / length. Renormalising and weight
decay then change one number, and a sparse row costs its non-zeros alone.
"""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.base import Change, Expert, Row, Shape
from skdrift._jit import vectors
from skdrift._jit.arrays import (
    Floats,
    Record,
    Records,
    blank,
    blank_record,
    record_type,
    resize,
    take,
)
from skdrift._jit.compiling import reduction, step
from skdrift._numerics import estimate_lambda, normal_cdf
from skdrift.rules import Rule

HEAD = record_type(
    length=float,  # ‖V‖ or, on sparse rows, the running RMS of V·z: the field's unit.
    norm=float,
    error=float,  # ê of eq 31.
    noise=float,
)
SETTINGS = record_type(
    omega=float, order=np.int64, learns_noise=np.bool_, uses_norm=np.bool_, weight_decay=float
)

_MAX_RATE = 0.05  # ω/N is too noisy a rate below about 40 features.
_NOISE_SLOWNESS = 0.2  # The noise estimate moves at this fraction of the error's rate.
_MAX_NOISE = 0.45
_MIN_NOISE = 1e-3  # Probabilities allow for this much, since real rows are not Gaussian.
_TINY = 1e-100


class State(NamedTuple):
    directions: Floats  # (heads, width)
    heads: Records


class Scratch(NamedTuple):
    """All rules share `predict`, and so the field whose type depends on the rule comes last."""

    settings: Records
    fields: Floats  # V·z for each head.
    rule: Records  # One record of the rule's attributes, which stands in for `self`.


@reduction
def _measure_fields(directions: Floats, row: Row, fields: Floats) -> None:
    for head in range(len(fields)):
        total = 0.0
        if row.stream.sparse:
            for k in range(len(row.z)):
                total += directions[head, row.slots[k]] * row.z[k]
        else:
            for k in range(len(row.z)):
                total += directions[head, k] * row.z[k]
        fields[head] = total


@step
def _add(direction: Floats, amount: float, row: Row) -> None:
    """Add amount·z to V."""
    if row.stream.sparse:
        for k in range(len(row.z)):
            direction[row.slots[k]] += amount * row.z[k]
    else:
        for k in range(len(row.z)):
            direction[k] += amount * row.z[k]


@step
def _decision(head: Record, field: float) -> float:
    """Return J·z."""
    return head.norm * (field / head.length) if head.length else 0.0


@step
def head_lambda(head: Record, order: int) -> float:
    """Return λ̂, from the head's running error."""
    return estimate_lambda(head.error, head.noise, order)


@step
def predict(state: State, scratch: Scratch, row: Row, proba: Floats) -> None:
    """Write the scores, or p + (1 − 2p) Φ(x/λ̂): the teacher's side, given the student's field.

    Several heads share their mean λ̂, so that probabilities rank the classes as the scores do.
    Their odds are close to a probit's near the boundary, and grow only as a square beyond it.
    """
    _measure_fields(state.directions, row, scratch.fields)
    n_heads, out = len(state.heads), proba[0]
    lam = norm = noise = 0.0
    for k in range(n_heads):
        head = state.heads[k]
        out[k] = _decision(head, scratch.fields[k])
        lam += head_lambda(head, scratch.settings[0].order) / n_heads
        norm += head.norm / n_heads
        noise += head.noise / n_heads
    if n_heads == 1:
        out[0], out[1] = -out[0], out[0]
    if row.raw:
        return

    if n_heads == 1:
        out[0], out[1] = normal_cdf(out[0] / (lam * norm)), normal_cdf(out[1] / (lam * norm))
    else:
        for k in range(n_heads):
            out[k] = math.exp(2.0 * math.asinh(out[k] / (lam * norm)))
        vectors.normalise(out)
    random = 2.0 * max(noise, _MIN_NOISE)
    for k in range(len(out)):
        out[k] = (1.0 - random) * out[k] + random / len(out)


@step
def _track(head: Record, stability: float, lam: float, rate: float, learns_noise: bool) -> None:
    """Update a head's running error (eq 31) and, from confident rows alone, its label noise."""
    mistake = stability <= 0.0
    head.error += rate * (mistake - head.error)
    if learns_noise and abs(stability) > min(2.0 * lam, 1.2):
        expected = head.noise + (1.0 - 2.0 * head.noise) * normal_cdf(-abs(stability) / lam)
        noise = head.noise + _NOISE_SLOWNESS * rate * (mistake - expected)
        head.noise = min(max(noise, 0.0), _MAX_NOISE)


@step
def _remeasure(direction: Floats, head: Record, field: float, moved: bool, sparse: bool) -> float:
    """Bring a head's length up to date, keep V within range, and return how much it grew."""
    before = head.length
    if sparse:
        length = math.sqrt(0.99 * before * before + 0.01 * field * field) if field else before
    else:
        length = math.sqrt(vectors.dot(direction, direction)) if moved else before
    head.length = length
    if length and not 1e-20 < length < 1e20:
        for j in range(len(direction)):
            direction[j] /= length
        head.length = 1.0
    return length / before


@step
def _is_mistake(heads: Records, fields: Floats, code: int) -> bool:
    if len(heads) == 1:
        return fields[0] * (2 * code - 1) <= 0.0
    mistake, own = False, _decision(heads[code], fields[code])
    for k in range(len(heads)):
        mistake |= k != code and _decision(heads[k], fields[k]) >= own
    return mistake


@functools.cache
def learn_step(modulation: Callable[..., float], names: tuple[str, ...]) -> Callable[..., None]:
    """Build the step that learns by a rule's `modulation`, which reads the attributes `names`."""
    step(modulation)

    @step
    def start(scratch: Scratch, head: Record, row: Row, share: float) -> None:
        """Size a J that has gone from 0 to its first example, as the rule would as ‖J‖ → 0."""
        energy = vectors.dot(row.z, row.z)
        head.length = energy / 2 if row.stream.sparse else math.sqrt(energy)
        if scratch.settings[0].uses_norm:
            size = _TINY * modulation(scratch.rule[0], 0.0, 1.0, 0.0, _TINY)
            head.norm = max((size if size > 1e-50 else 1.0) * share * head.length, _TINY)

    @step
    def increment(
        scratch: Scratch, head: Record, row: Row, field: float, lam: float, weight: float
    ) -> float:
        """Return the multiple of σz that eq 3 adds to V; a weight of k counts the row k times."""
        repeats = math.ceil(weight)
        share = weight / (repeats * row.stream.dimension)
        length, total = head.length, 0.0
        energy = vectors.dot(row.z, row.z) if repeats > 1 else 0.0
        for _ in range(repeats):
            norm = head.norm * length / head.length if scratch.settings[0].uses_norm else 1.0
            strength = modulation(scratch.rule[0], field / length, lam, head.noise, norm)
            amount = length * strength * share
            total += amount
            if repeats > 1 and not row.stream.sparse:
                length = math.sqrt(max(length**2 + amount * (2 * field + amount * energy), _TINY))
            field += amount * energy
        return total if abs(total) < 1e130 else 0.0  # A user's rule may give NaN.

    @step
    def learn(
        state: State, scratch: Scratch, row: Row, proba: Floats, label: float, weight: float
    ) -> None:
        settings, stream, fields, code = scratch.settings[0], row.stream, scratch.fields, int(label)
        rate = min(settings.omega / stream.dimension, _MAX_RATE)
        if weight != 1.0:
            rate = 1.0 - (1.0 - rate) ** weight
        decay = max(1.0 - settings.weight_decay / stream.dimension, 1e-6)
        _measure_fields(state.directions, row, fields)
        stream.error_rate += rate * (_is_mistake(state.heads, fields, code) - stream.error_rate)

        for k in range(len(fields)):
            head, direction = state.heads[k], state.directions[k]
            sign = 1.0 if code == (k if len(fields) > 1 else 1) else -1.0
            field, lam, stability = sign * fields[k], head_lambda(head, settings.order), 0.0
            if head.length:
                stability = field / head.length
                amount = increment(scratch, head, row, field, lam, weight)
                if amount:
                    _add(direction, amount * (sign / decay), row)
                growth = _remeasure(direction, head, field, amount != 0.0, stream.sparse)
                if settings.uses_norm:
                    head.norm = min(max(head.norm * decay * growth, _TINY), 1.0 / _TINY)
            else:
                _add(direction, sign, row)
                start(scratch, head, row, weight / stream.dimension)
            _track(head, stability, lam, rate, settings.learns_noise)

    return learn


def rule_attributes(rule: Rule) -> dict[str, float]:
    """Return the numeric attributes that the rule's method reads."""
    named = type(rule).modulation.__code__.co_names
    found = {name: getattr(rule, name, None) for name in named}
    attributes = {name: float(value) for name, value in found.items() if isinstance(value, Real)}
    return attributes or {"_": 0.0}  # A record needs a field.


@dataclass(frozen=True)
class Perceptron(Expert):
    """Perceptrons, one against the rest, each with its own running error and noise."""

    kind = "perceptron"
    names = ("perceptron",)

    rule: Rule
    omega: float = 2.0
    order: int = 3
    noise: float | None = 0.0  # None is estimated from the stream.

    def declare_state(self, shape: Shape) -> State:
        heads = blank_record(HEAD, shape.n_heads, norm=1.0, error=0.5)
        return State(blank(shape.n_heads, shape.width), heads)

    def declare_scratch(self, shape: Shape) -> Scratch:
        decay = getattr(self.rule, "weight_decay", 0.0)
        settings = blank_record(
            SETTINGS,
            omega=self.omega,
            order=self.order,
            learns_noise=self.noise is None,
            uses_norm=self.rule.uses_norm or decay > 0,
            weight_decay=decay,
        )
        attributes = rule_attributes(self.rule)
        rule = blank_record(record_type(**dict.fromkeys(attributes, float)), **attributes)
        return Scratch(settings, blank(shape.n_heads), rule)

    @property
    def steps(self) -> tuple[Any, Any]:
        names = tuple(rule_attributes(self.rule))
        return predict, learn_step(type(self.rule).modulation, names)

    def configure(self, state: State, shape: Shape) -> None:
        if self.noise is not None:
            state.heads["noise"] = self.noise * 2 / shape.n_outputs

    def grow(self, state: State, change: Change) -> State:
        directions, heads = state
        if change.sources is not None:
            directions = take(directions, change.sources)
        if change.gain is not None:
            directions = directions * np.append(1.0, change.gain)
            directions[:, 0] += (state.directions[:, 1:] * change.shift).sum(axis=1)
            directions = np.insert(directions, 1, 0.0, axis=1)
        if change.new.n_outputs > change.old.n_outputs:
            if len(heads) == 1:
                directions, heads = np.vstack([-directions, directions]), heads.repeat(2)
            noise = heads["noise"].mean()
            heads = resize(heads, self.declare_state(change.new).heads)
            heads["noise"][-1] = noise
            heads["noise"] *= (len(heads) - 1) / len(heads)
        return super().grow(State(directions, heads), change)

    def linear_weights(self, state: State, shape: Shape, stream: Record, shares: Floats) -> Floats:
        length = np.where(state.heads["length"] > 0, state.heads["length"], 1.0)
        return state.directions * (state.heads["norm"] / length)[:, None]

    def report(self, state: State, shape: Shape, stream: Record) -> dict[str, float]:
        return {
            # A wrong label misleads two of the heads.
            "noise": float(state.heads["noise"].mean() * shape.n_outputs / 2),
            "lambda": float(np.mean([head_lambda(h, self.order) for h in state.heads])),
        }


def check_rule(rule: Rule) -> None:
    """Try a user's rule in Python, before any model depends on it."""
    for stability, lam in itertools.product((-2.0, -0.3, 0.0, 0.3, 2.0), (0.2, 2.0)):
        value = rule.modulation(stability, lam, 0.0, 1.0)
        if value is None or not math.isfinite(value):
            raise ValueError(
                f"{type(rule).__name__}.modulation must return a finite number; got {value!r} for "
                f"stability={stability}, lam={lam}."
            )
