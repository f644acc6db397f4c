"""The two kinds of student: how each is taught, and how its error is measured.

The oracle is told the true λ at every row, and so shares a compiled loop with its teacher.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from skdrift._estimators.base import OnlineClassifier
from skdrift._estimators.window import seeded_clone
from skdrift._experts.base import Row, Shape
from skdrift._experts.perceptron import Perceptron, Scratch, State, learn_step, rule_attributes
from skdrift._experts.stream import STREAM_STATS
from skdrift._jit.arrays import Floats, Records, allocate, blank_record, record_type
from skdrift._jit.compiling import Kernel, step
from skdrift._jit.vectors import dot
from skdrift.rules import Rule
from skdrift.simulation._teacher import Teacher, hyperplane_error
from skdrift.streams._moves import answer, flee, wander

_CLASSES = np.array([-1, 1])

_MAX_OVERLAP = 1.0 - 1e-15  # At ρ = 1, λ is 0 and the rules are 0/0.


class ClassifierStudent:
    """A fresh copy of a classifier, reached through its public interface alone."""

    def __init__(
        self, model: Any, teacher: Teacher, batch_size: int, n_test: int, rng: np.random.Generator
    ) -> None:
        self._teacher = teacher
        self._model = seeded_clone(model, itertools.count(int(rng.integers(2**31))))
        self._test_rows = rng.standard_normal((n_test, teacher.n_features))
        any_cut = isinstance(model, OnlineClassifier) and getattr(model, "delay", 0) != "auto"
        if any_cut and not teacher.flight:
            batch_size = teacher.block_rows  # These give one model however the rows are cut.
        self._batch_size = batch_size

    def learn(self, n_rows: int) -> None:
        for start in range(0, n_rows, self._batch_size):
            size = min(self._batch_size, n_rows - start)
            X, y = self._take_fleeing(size) if self._teacher.flight else self._teacher.take(size)
            self._model.partial_fit(X, y, classes=_CLASSES)

    def error(self) -> float:
        """Return the hyperplane's exact error, corrected on the test rows where `predict` differs.

        The correction is 0 for a linear model, and is all there is for one with no hyperplane.
        """
        if not self._teacher.position:
            return 0.5
        teacher, rows = self._teacher.teacher, self._test_rows
        truth = rows @ teacher > 0
        sampled = np.mean((self._model.predict(rows) > 0) != truth)
        weights = self._weights()
        if weights is None:
            return float(sampled)
        intercept = float(np.ravel(getattr(self._model, "intercept_", 0.0))[0])
        correction = sampled - np.mean((rows @ weights + intercept > 0) != truth)
        return min(max(hyperplane_error(weights, intercept, teacher) + float(correction), 0.0), 1.0)

    def _take_fleeing(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Take rows from a teacher that flees the model as it stands."""
        weights = self._weights() if self._teacher.position else np.zeros(self._teacher.n_features)
        if weights is None:
            raise ValueError(
                f"AdversarialDrift turns the teacher away from the student's coef_, and "
                f"{type(self._model).__name__} has no coef_ with one weight for each feature."
            )
        return self._teacher.take_fleeing(weights, n_rows)

    def _weights(self) -> Floats | None:
        weights = np.ravel(getattr(self._model, "coef_", ())).astype(np.float64)
        return weights if len(weights) == self._teacher.n_features else None


class Oracle:
    """The perceptron of the classifiers, on raw rows, with the true λ in place of its estimate."""

    def __init__(self, rule: Rule, teacher: Teacher) -> None:
        self._teacher, n_features = teacher, teacher.n_features
        expert, attributes = Perceptron(rule, noise=teacher.noise), rule_attributes(rule)
        shape = Shape(n_features + 1, 2, False, n_features + 1, ())
        self._state = allocate(expert.declare_state(shape))
        expert.configure(self._state, shape)
        informed = record_type(**dict.fromkeys([*attributes, "true_lambda"], float))
        scratch = expert.declare_scratch(shape)._replace(rule=blank_record(informed, **attributes))
        self._scratch = allocate(scratch)
        self._stream = allocate(blank_record(STREAM_STATS, dimension=n_features))
        self._kernel = _loop_for(type(rule).modulation, tuple(attributes))

    def learn(self, n_rows: int) -> None:
        size = self._teacher.block_rows
        for start in range(0, n_rows, size):
            for stretch in self._teacher.stretches(min(size, n_rows - start)):
                self._kernel(stretch, self._stream, self._state, self._scratch)

    def error(self) -> float:
        return hyperplane_error(self._state.directions[0, 1:], 0.0, self._teacher.teacher)


@step
def _true_lambda(student: Floats, teacher: Floats) -> float:
    """Return λ, counting an overlap below that of a lucky guess, 1/√N, as 1/√N."""
    length = math.sqrt(dot(student, student))
    overlap = dot(student, teacher) / length if length else 0.0
    overlap = min(max(overlap, 1.0 / math.sqrt(len(teacher))), _MAX_OVERLAP)
    return math.sqrt(1.0 - overlap * overlap) / overlap


@functools.cache
def _loop_for(modulation: Callable[..., float], names: tuple[str, ...]) -> Kernel:
    def informed(rule: np.record, stability: float, lam: float, noise: float, norm: float) -> float:
        return modulation(rule, stability, rule.true_lambda, noise, norm)

    learn = learn_step(informed, names)

    @step
    def each_row(
        stretch: tuple[Floats, ...], row: Row, state: State, scratch: Scratch, proba: Floats
    ) -> None:
        teacher, rows, flips, kicks, amplitudes = stretch
        student = state.directions[0, 1:]
        for i in range(len(rows)):
            if len(amplitudes) and not len(kicks):
                flee(teacher, student, amplitudes[i])
            for column in range(len(teacher)):
                row.z[column + 1] = rows[i, column]
            code = int((answer(teacher, rows[i]) > 0) != flips[i])
            scratch.rule[0].true_lambda = _true_lambda(student, teacher)
            learn(state, scratch, row, proba, code, 1.0)
            if len(kicks):
                wander(teacher, kicks[i], amplitudes[i])

    def run(stretch: tuple[Floats, ...], stream: Records, state: State, scratch: Scratch) -> None:
        z = np.zeros(len(stretch[0]) + 1)  # The intercept's input stays 0.
        no_indices, no_values = np.zeros(0, np.int64), np.zeros(0)
        row = Row(stream[0], z, no_indices, no_values, no_indices, False, False, False)
        each_row(stretch, row, state, scratch, np.zeros((1, 2)))

    return Kernel(run)
