"""The replay engine: a model learns what a schedule has revealed, and then predicts."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from skdrift._evaluation.adapters import Answers, Data, adapter_for
from skdrift._evaluation.compiled import predict_then_learn, runs_compiled
from skdrift._evaluation.inputs import Selection
from skdrift._model.external import is_fitted


class Step(NamedTuple):
    """The rows to learn, in order, and the rows to predict after that."""

    learn: Selection
    predict: Selection
    n_predicted: int
    refit: bool = True  # Whether a batch model is due to be fitted again.
    now: Any = None  # The time, on a calendar.


class Schedule(Protocol):
    """Says which labels are known when each row is predicted."""

    def steps(self) -> Iterator[Step]:
        """Yield the steps in order. Each row is predicted in exactly one."""


class RowSchedule(NamedTuple):
    """Batches of a fixed size, whose labels come a fixed number of rows late."""

    n_rows: int
    batch_size: int
    delay: int

    @property
    def n_blind(self) -> int:
        """How many rows are predicted before any label has come."""
        return (self.delay // self.batch_size + 1) * self.batch_size

    def steps(self) -> Iterator[Step]:
        """Yield a step for each batch, and then steps that learn the labels still to come."""
        n_rows, size, learnt = self.n_rows, self.batch_size, 0
        for start in range(0, n_rows, size):
            known, stop = max(start - self.delay, 0), min(start + size, n_rows)
            yield Step(slice(learnt, known), slice(start, stop), stop - start)
            learnt = known
        for start in range(learnt, n_rows, size):
            yield Step(slice(start, min(start + size, n_rows)), slice(0, 0), 0)


def replay(
    model: Any, data: Data, schedule: Schedule, advance: Callable[[int], Any] | None = None
) -> tuple[Answers, Any]:
    """Run a model, in place, through a schedule; return its answers and the model at the end.

    `advance` is told how many more rows have been predicted.
    """
    advance = advance or (lambda n_rows: None)
    if isinstance(schedule, RowSchedule) and runs_compiled(model):
        y, classes = data.classes[data.codes], None if data.numeric else data.classes
        n_blind = 0 if is_fitted(model) else schedule.n_blind
        said = predict_then_learn(model, data.X, y, classes, schedule, advance, data.weights)
        if not data.numeric:
            return Answers(said.argmax(axis=1), said), model
        said[:n_blind] = np.nan
        return Answers(said[:, 0], None), model

    adapter = adapter_for(model)(model, data)
    for step in schedule.steps():
        adapter.learn(step.learn, step.refit)
        adapter.advance(step.now)
        if step.n_predicted:
            adapter.predict(step.predict)
            advance(step.n_predicted)
    return adapter.answers, adapter.model
