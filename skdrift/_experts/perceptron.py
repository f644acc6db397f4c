"""The expert behind every perceptron: one weight vector a head, moved by a rule."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdrift._experts import perceptron_steps as steps
from skdrift._experts.base import Change, Expert, Shape
from skdrift._experts.perceptron_steps import Scratch, State
from skdrift._jit.arrays import Floats, Record, blank, blank_record, record_type, resize, take
from skdrift.rules import Rule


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
        heads = blank_record(steps.HEAD, shape.n_heads, norm=1.0, error=0.5)
        return State(blank(shape.n_heads, shape.width), heads)

    def declare_scratch(self, shape: Shape) -> Scratch:
        decay = getattr(self.rule, "weight_decay", 0.0)
        settings = blank_record(
            steps.SETTINGS,
            omega=self.omega,
            order=self.order,
            learns_noise=self.noise is None,
            uses_norm=self.rule.uses_norm or decay > 0,
            weight_decay=decay,
        )
        attributes = steps.rule_attributes(self.rule)
        rule = blank_record(record_type(**dict.fromkeys(attributes, float)), **attributes)
        return Scratch(settings, blank(shape.n_heads), rule)

    @property
    def steps(self) -> tuple[Any, Any]:
        names = tuple(steps.rule_attributes(self.rule))
        return steps.predict, steps.learn_step(type(self.rule).modulation, names)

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
            "lambda": float(np.mean([steps.head_lambda(h, self.order) for h in state.heads])),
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
