"""What drift costs: models back-tested on one schedule."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from skdrift._evaluation.calendar import Calendar, make_calendar, period_numbers
from skdrift._evaluation.replay import replay
from skdrift._jit.cache import running_time
from skdrift._ledger.ledger import Ledger
from skdrift._report import measures
from skdrift._report.history import MAX_PERIODS, History
from skdrift._report.naive import seasonal_groups, seasonal_naive
from skdrift._report.trees import Inputs, affordable_refits, careful_trees
from skdrift._schema.times import Span

CONSTANT, FROZEN, REFITTED, OURS = "constant", "frozen", "refitted", "ours"
NAIVE = "naive"  # Only for series.
OFTEN = "often"  # Ours again, updated more often than the others, and so never ranked with them.

_WARM_UP = 0.2  # The share of the labels that arrive before scoring starts.
_DATE_SPANS = [
    Span(number, unit)
    for unit, numbers in {
        "second": (0.001, 0.01, 0.1, 1, 10),
        "minute": (1, 5, 15),
        "hour": (1, 2, 6),
        "day": (1,),
        "week": (1, 2),
        "month": (1, 3, 6),
        "year": (1, 2, 5, 10, 100, 1000),
    }.items()
    for number in numbers
]


class Backtest(NamedTuple):
    """How each model did on the rows from `first` on."""

    first: int
    every: Span  # How often the models learn.
    often: Span  # The same for OFTEN, which is left out if it is no shorter.
    seconds: dict[str, float]  # Each model's CPU time.
    forecasts: dict[str, np.ndarray]
    losses: dict[str, np.ndarray]  # Of each row.
    scores: dict[str, dict[str, float]]  # By measure, the deciding one first, and then by model.
    bounds: np.ndarray  # Of the stretches of rows that `curves` has a value for.
    curves: dict[str, dict[str, np.ndarray]]
    importances: np.ndarray  # Our model's, for each stretch and column.
    shares: np.ndarray  # Each column's importance over all the rows.

    @property
    def loss(self) -> str:
        """The measure that decides."""
        return next(iter(self.scores))

    def ranking(self, name: str) -> list[str]:
        """Return the models from best to worst by a measure. Ours loses a tie."""
        sign = 1 if name in measures.LOSSES else -1
        models = (model for model in self.forecasts if model != OFTEN)
        return sorted(models, key=lambda model: sign * self.scores[name][model])

    def differ(self, one: str, other: str) -> bool:
        """Return whether two models' losses are more than two standard errors apart."""
        return abs(measures.standard_errors(self.losses[one] - self.losses[other])) > 2


class Plan(NamedTuple):
    """When every model learns."""

    calendar: Calendar  # When the trees get each label.
    period: Span  # The length of that calendar's periods.
    every: Span  # The time between updates: a period, or longer if refits would take too long.
    updates: np.ndarray  # The periods that start with an update.
    start: int  # The first period that is scored.


class _Stopwatch(defaultdict[str, float]):
    """CPU seconds by model."""

    @contextmanager
    def timing(self, model: str, sign: int = 1) -> Iterator[None]:
        """Add a block's time to a model's, or with a `sign` of −1 take it off."""
        start = running_time()
        yield
        self[model] += sign * (running_time() - start)


def plan_backtest(history: History, inputs: Inputs) -> Plan:
    """Choose the schedule, or refuse labels that arrive too late to be learnt."""
    codes = history.data.codes
    period = _round_span(history.time.local(), int(np.clip(len(codes) // 20, 10, MAX_PERIODS)))
    calendar = make_calendar(history.time, history.matured, period)
    arrived = codes[calendar.by_arrival]
    second_class = np.flatnonzero(arrived != arrived[:1])
    if not len(second_class) or calendar.n_known[-1] <= second_class[0]:
        raise ValueError(
            "Two different labels must arrive before the last rows, or no model can be tested. "
            "Check the time, and the delay or label_time."
        )
    needed, periods = max(_WARM_UP * calendar.n_known[-1], second_class[0] + 1), calendar.occupied()
    scored, every = periods[calendar.n_known[periods] >= needed], period
    if len(scored) > (n_refits := affordable_refits(inputs)):
        every = _round_span(calendar.starts[scored], n_refits)
    spans = period_numbers(calendar.starts[periods], every, calendar.starts[0])
    updates = np.union1d(periods[np.unique(spans, return_index=True)[1]], scored[:1])
    return Plan(calendar, period, every, updates, int(scored[0]))


def run_backtest(
    history: History, inputs: Inputs, plan: Plan, advance: Callable[[int], Any]
) -> Backtest:
    """Back-test the models."""
    first, y = int(plan.calendar.n_before[plan.start]), history.y
    watch = _Stopwatch(float)
    given = _run_batch_models(history, inputs, plan, watch, advance)
    noted, nothing = [], np.zeros(len(history.columns))

    def note_importances(model: Any, n_rows: int) -> None:
        with watch.timing(OURS, -1):
            advance(n_rows)
            parts = getattr(model, "estimators_", [(model, 1.0)])
            each = (w * getattr(m, "feature_importances_", nothing) for m, w in parts if w)
            noted.append(sum(each))

    with watch.timing(OURS):
        usual = make_calendar(history.time, history.arrival, plan.period)
        given[OURS] = _run_ours(history, usual.merged(plan.updates), note_importances)
    often = _shortest_period(history)
    fine = make_calendar(history.time, history.arrival, often)
    if len(periods := fine.occupied()) > len(plan.updates):
        with watch.timing(OFTEN):
            given[OFTEN] = _run_ours(history, fine.merged(periods), lambda _, n: advance(n))
    else:
        advance(len(y))
    bounds = history.stretches(30, first)
    stretches = list(map(slice, bounds[:-1], bounds[1:]))
    names = measures.FOR_NUMBERS if history.numeric else measures.FOR_CLASSES

    def score(name: str, model: str, rows: slice) -> float:
        return measures.measure(name, given[model][rows], y[rows], history.rarest)

    update = plan.calendar.n_before[plan.updates].searchsorted(np.arange(len(y)), "right") - 1
    importances, scored = np.array(noted), np.unique(update[first:])
    # A model that knows nothing says much the same of every row, and its importances are noise.
    # So each update's importances count as much as its forecasts vary.
    forecasts = (given[OURS][update == each] for each in scored)
    variation = [len(each) * each.var(axis=0).sum() + 1e-300 for each in forecasts]
    return Backtest(
        first=first,
        every=plan.every,
        often=often,
        seconds=dict(watch),
        forecasts={model: given[model][first:] for model in given},
        losses={model: measures.row_losses(given[model][first:], y[first:]) for model in given},
        scores={name: {m: score(name, m, slice(first, None)) for m in given} for name in names},
        bounds=bounds,
        curves={
            name: {model: np.array([score(name, model, s) for s in stretches]) for model in given}
            for name in names[:2]
        },
        importances=np.array([importances[update[rows]].mean(axis=0) for rows in stretches]),
        shares=np.average(importances[scored], axis=0, weights=variation),
    )


def _shortest_period(history: History) -> Span:
    """Return how often a team could update a model: every 20 rows or so, or else every day."""
    clock = history.time.local()
    n_days = len(np.unique(clock.astype("datetime64[D]"))) if history.time.are_dates else 0
    return _round_span(clock, int(np.clip(max(len(clock) // 20, n_days), 10, MAX_PERIODS)))


def _run_batch_models(
    history: History, inputs: Inputs, plan: Plan, watch: _Stopwatch, advance: Callable[[int], Any]
) -> dict[str, np.ndarray]:
    """Return the forecasts of the models other than ours, for the rows that are scored."""
    calendar, y, n_classes = plan.calendar, history.y, history.n_classes
    groups = seasonal_groups(history) if history.series else []
    models = [CONSTANT, *[NAIVE] * bool(groups), FROZEN, REFITTED]
    given = {model: np.zeros((len(y), n_classes) if n_classes else len(y)) for model in models}
    updates, n_fitted = plan.updates[plan.updates >= plan.start], 0
    starts = [*calendar.n_before[updates], len(y)]
    advance(starts[0])
    for update, rows in zip(updates, map(slice, starts[:-1], starts[1:]), strict=True):
        known = np.sort(calendar.by_arrival[: calendar.n_known[update]])
        with watch.timing(REFITTED):
            if len(known) > n_fitted:
                (trees, matrix), n_fitted = careful_trees(inputs, known, y[known]), len(known)
            given[REFITTED][rows] = trees.forecast(matrix[rows])
        if update == plan.start:
            watch[FROZEN] = watch[REFITTED]  # They share the first fit.
            with watch.timing(FROZEN):
                given[FROZEN][rows.start :] = trees.forecast(matrix[rows.start :])
        with watch.timing(CONSTANT):
            outcomes = np.eye(n_classes)[y[known]] if n_classes else y[known]
            given[CONSTANT][rows] = outcomes.mean(axis=0)
        if groups:
            with watch.timing(NAIVE):
                given[NAIVE][rows] = seasonal_naive(history, groups, known, rows)
        advance(rows.stop - rows.start)
    return given


def _run_ours(
    history: History, calendar: Calendar, after_step: Callable[[Any, int], Any]
) -> np.ndarray:
    """Return our model's forecasts. `after_step` gets the model and the step's number of rows."""
    model = history.new_model().set_params(**history.series)
    if history.wait is not None:
        model = Ledger(model, wait=history.wait)
    answers, _ = replay(model, history.data, calendar, lambda n_rows: after_step(model, n_rows))
    return answers.given if history.numeric else np.asarray(answers.probabilities)


def _round_span(clock: np.ndarray, most: int) -> Span:
    """Return the round length that cuts the times into the most periods with rows, up to `most`.

    A tie goes to the longest, so that monthly data is replayed by the month and not by the day.
    """
    spans = _DATE_SPANS
    if clock.dtype.kind != "M":
        top = int(np.log10(np.ptp(clock) or 1)) + 2
        spans = [Span(digit * 10.0**power) for power in range(top - 7, top) for digit in (1, 2, 5)]

    def n_periods(span: Span) -> int:
        numbers = period_numbers(clock, span, clock[0])
        count = np.count_nonzero(np.diff(numbers)) + 1
        return int(count) if count <= most and np.ptp(numbers) < 100_000 else 0

    return max(reversed(spans), key=n_periods)
