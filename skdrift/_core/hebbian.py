"""The learner behind every perceptron: one weight vector a head, moved by a rule."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numba.core.errors import NumbaError

from skdrift._core import hebbian_steps as steps
from skdrift._core.base import Learner
from skdrift._core.hebbian_steps import HEAD_ERROR, HEAD_NOISE, LENGTH, NORM, head_lambda
from skdrift._core.ledger import Floats
from skdrift._core.loop import Loop
from skdrift.rules import Rule


class HebbianArrays(NamedTuple):
    directions: Floats  # (heads, 1 + features)
    trackers: Floats  # (heads, N_TRACKERS)
    settings: Floats


class HebbianLearner(Learner):
    """Perceptrons, one against the rest, each with its own running error and noise."""

    Arrays = HebbianArrays

    def __init__(self, n_features: int, rule: Rule, **layout: bool) -> None:
        self.rule = rule
        super().__init__(n_features, **layout)

    def configure(self, rule: Rule, *, omega: float, order: int, noise: float | None) -> None:
        """Set how the rows to come are learnt. A `noise` of None is estimated from the stream."""
        if type(rule).modulation.__module__ != Rule.__module__:
            _check_rule(rule)
        decay = getattr(rule, "weight_decay", 0.0)
        options = [omega, order, noise is None, rule.uses_norm or decay > 0, decay]
        settings = np.array([*options, *steps.rule_attributes(rule).values()], dtype=float)
        directions, trackers, _ = self.arrays
        if noise is not None:
            trackers[:, HEAD_NOISE] = noise * 2 / self.n_slots
        self.rule = rule
        self._set_state(*self.state[:3], directions, trackers, settings)

    @property
    def noise(self) -> float:
        # A wrong label misleads two of the heads.
        return float(self.arrays.trackers[:, HEAD_NOISE].mean() * self.n_slots / 2)

    @property
    def lam(self) -> float:
        _, trackers, settings = self.arrays
        return float(np.mean([head_lambda(trackers, settings, h) for h in range(len(trackers))]))

    def export(self) -> dict[str, Any]:
        return {**super().export(), "rule": self.rule}

    def _restore_options(self, saved: dict[str, Any]) -> None:
        self.rule = saved["rule"]

    def _n_floats(self, width: int, heads: int) -> int:
        return width * heads

    def _width(self, arrays: HebbianArrays) -> int:
        return arrays.directions.shape[1]

    def _loop_for(self) -> Loop:
        return steps.loop_for(self.rule)

    def _new_arrays(self) -> HebbianArrays:
        settings = np.zeros(steps.N_SETTINGS + len(steps.rule_attributes(self.rule)))
        return HebbianArrays(np.zeros((1, self.n_features + 1)), _new_tracker(0.0), settings)

    def _with_new_class(self) -> HebbianArrays:
        directions, trackers, settings = self.arrays
        if len(directions) == 1:
            directions, trackers = np.vstack([-directions, directions]), trackers.repeat(2, axis=0)
        trackers = np.vstack([trackers, _new_tracker(trackers[:, HEAD_NOISE].mean())])
        trackers[:, HEAD_NOISE] *= (len(trackers) - 1) / len(trackers)
        return HebbianArrays(np.pad(directions, [(0, 1), (0, 0)]), trackers, settings)

    def _with_width(self, width: int) -> HebbianArrays:
        directions = np.pad(self.arrays.directions, [(0, 0), (0, width - 1 - self.n_features)])
        return self.arrays._replace(directions=directions)

    def _re_expressed(self, gain: Floats, shift: Floats, ledger: Floats) -> HebbianArrays:
        directions = self.arrays.directions.copy()
        directions[:, 0] += (directions[:, 1:] * shift).sum(axis=1)
        directions[:, 1:] *= gain
        return self.arrays._replace(directions=directions)

    def _weights(self) -> Floats:
        directions, trackers, _ = self.arrays
        length = np.where(trackers[:, LENGTH] > 0, trackers[:, LENGTH], 1.0)
        return directions * (trackers[:, NORM] / length)[:, None]


def _new_tracker(noise: float) -> Floats:
    tracker = np.zeros((1, steps.N_TRACKERS))
    tracker[0, [NORM, HEAD_ERROR, HEAD_NOISE]] = 1.0, 0.5, noise
    return tracker


def _check_rule(rule: Rule) -> None:
    """Try a user's rule, in Python and compiled, before any model depends on it."""
    name = f"{type(rule).__name__}.modulation"
    for stability, lam in itertools.product((-2.0, -0.3, 0.0, 0.3, 2.0), (0.2, 2.0)):
        value = rule.modulation(stability, lam, 0.0, 1.0)
        if value is None or not math.isfinite(value):
            raise ValueError(
                f"{name} must return a finite number; got {value!r} for "
                f"stability={stability}, lam={lam}."
            )
    trial = HebbianLearner(1, rule, standardize=False, fit_intercept=False, sparse=False)
    try:
        trial.score(np.empty((0, 1)))
    except NumbaError as error:
        raise TypeError(
            f"{name} cannot be compiled. It may use arithmetic, the math module, plain functions "
            f"that do the same, and the rule's numeric attributes. numba's reason is shown above."
        ) from error
