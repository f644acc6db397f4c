"""A perceptron that is told the true λ at every row, and so shares a loop with its teacher."""

import functools
import math
from collections.abc import Callable

import numpy as np

from skdrift._core.hebbian import HebbianLearner
from skdrift._core.hebbian_steps import dot, make_steps, rule_attributes
from skdrift._core.jit import kernel, step
from skdrift._core.ledger import DIMENSION, Floats
from skdrift.rules import Rule
from skdrift.streams._moves import answer, flee, wander

_MAX_OVERLAP = 1.0 - 1e-15  # At ρ = 1, λ is 0 and the rules are 0/0.


class Oracle:
    """The perceptron of the classifiers, on raw rows, with the true λ in place of its estimate."""

    def __init__(self, rule: Rule, n_features: int, noise: float) -> None:
        learner = HebbianLearner(
            n_features, rule, standardize=False, fit_intercept=False, sparse=False
        )
        learner.configure(rule, omega=2.0, order=3, noise=noise)
        self._ledger = learner.state[0]
        self._ledger[DIMENSION] = n_features
        directions, trackers, settings = learner.arrays
        self._arrays = directions, trackers, np.append(settings, 1.0)  # λ is one more attribute.
        self._kernel = _loop_for(type(rule).modulation, tuple(rule_attributes(rule)))

    @property
    def direction(self) -> Floats:
        """The weights, up to a positive factor."""
        return self._arrays[0][0, 1:]

    def learn(
        self,
        teacher: Floats,
        rows: Floats,
        flips: np.ndarray,
        kicks: Floats,
        amplitudes: Floats,
    ) -> None:
        """Learn each row from `teacher`, which moves in place.

        It stays still if there are no `amplitudes`. Otherwise it wanders by the `kicks` after each
        row or, if there are none, flees before each row.
        """
        self._kernel((teacher, rows, flips, kicks, amplitudes), self._ledger, self._arrays)


@step
def _true_lambda(student: Floats, teacher: Floats) -> float:
    """Return λ, counting an overlap below that of a lucky guess, 1/√N, as 1/√N."""
    length = math.sqrt(dot(student, student, None))
    overlap = dot(student, teacher, None) / length if length else 0.0
    overlap = min(max(overlap, 1.0 / math.sqrt(len(teacher))), _MAX_OVERLAP)
    return math.sqrt(1.0 - overlap * overlap) / overlap


@functools.cache
def _loop_for(modulation: Callable[..., float], names: tuple[str, ...]) -> Callable[..., None]:
    def informed(rule: np.record, stability: float, lam: float, noise: float, norm: float) -> float:
        return modulation(rule, stability, rule.true_lambda, noise, norm)

    attributes = np.dtype([(name, np.float64) for name in (*names, "true_lambda")])
    _, begin, look, _, update = make_steps(informed, attributes)

    @step
    def each_row(
        lesson: tuple[Floats, ...], ledger: Floats, arrays: tuple[Floats, ...], scratch: Floats
    ) -> None:
        teacher, rows, flips, kicks, amplitudes = lesson
        work, z = begin(arrays, scratch[:1], len(teacher) + 1), scratch[1:]
        student = work.directions[0, 1:]
        for row in range(len(rows)):
            if len(amplitudes) and not len(kicks):
                flee(teacher, student, amplitudes[row])
            for column in range(len(teacher)):
                z[column + 1] = rows[row, column]
            code = int((answer(teacher, rows[row]) > 0) != flips[row])
            work.rule[0].true_lambda = _true_lambda(student, teacher)
            look(work, ledger, z, None)
            update(work, ledger, z, None, code, 1.0)
            if len(kicks):
                wander(teacher, kicks[row], amplitudes[row])

    def run(lesson: tuple[Floats, ...], ledger: Floats, arrays: tuple[Floats, ...]) -> None:
        each_row(lesson, ledger, arrays, np.zeros(len(lesson[0]) + 2))  # The intercept stays 0.

    variant = modulation.__qualname__.split(".")[0]
    return kernel(run, f"oracle_{variant}", cache=modulation.__module__ == Rule.__module__)
