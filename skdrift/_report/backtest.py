"""What drift costs: models back-tested on one schedule."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skdrift._evaluation.calendar import Calendar, make_calendar, period_numbers
from skdrift._evaluation.replay import replay
from skdrift._ledger.ledger import Ledger
from skdrift._report import measures
from skdrift._report.history import MAX_PERIODS, History
from skdrift._report.naive import seasonal_groups, seasonal_naive
from skdrift._report.trees import Inputs, affordable_refits, careful_trees
from skdrift._schema.times import Span

CONSTANT, FROZEN, REFITTED, OURS = "constant", "frozen", "refitted", "ours"
NAIVE = "naive"  # Only for series.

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
    every: Span
    forecasts: dict[str, np.ndarray]
    losses: dict[str, np.ndarray]  # Of each row.
    scores: dict[str, dict[str, float]]  # By measure, the deciding one first, and then by model.
    bounds: np.ndarray  # Of the stretches of rows that `curves` has a value for.
    curves: dict[str, dict[str, np.ndarray]]
    importances: np.ndarray  # Our model's, for each stretch and column.
    shares: np.ndarray  # The same over all the rows, which count as much as their forecasts vary.

    @property
    def loss(self) -> str:
        """The measure that decides."""
        return next(iter(self.scores))

    def ranking(self, name: str) -> list[str]:
        """Return the models from best to worst by a measure. Ours loses a tie."""
        sign = 1 if name in measures.LOSSES else -1
        return sorted(self.forecasts, key=lambda model: sign * self.scores[name][model])

    def differ(self, one: str, other: str) -> bool:
        """Return whether two models' losses are more than two standard errors apart."""
        return abs(measures.standard_errors(self.losses[one] - self.losses[other])) > 2


class Plan(NamedTuple):
    """When every model learns."""

    calendar: Calendar  # Of short periods, by which the trees get their labels.
    period: Span
    every: Span
    updates: np.ndarray  # The periods at whose starts they do.
    start: int  # The first of those to be scored.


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
    given = _run_batch_models(history, inputs, plan, advance)
    given[OURS], importances = _run_ours(history, plan, advance)
    bounds = history.stretches(30, first)
    stretches = list(map(slice, bounds[:-1], bounds[1:]))
    names = measures.FOR_NUMBERS if history.numeric else measures.FOR_CLASSES

    def score(name: str, model: str, rows: slice) -> float:
        return measures.measure(name, given[model][rows], y[rows], history.rarest)

    update = plan.calendar.n_before[plan.updates].searchsorted(np.arange(len(y)), "right") - 1
    periods = np.unique(update[first:])
    variation = [_variation(given[OURS][update == period]) for period in periods]
    return Backtest(
        first=first,
        every=plan.every,
        forecasts={model: given[model][first:] for model in given},
        losses={model: measures.row_losses(given[model][first:], y[first:]) for model in given},
        scores={name: {m: score(name, m, slice(first, None)) for m in given} for name in names},
        bounds=bounds,
        curves={
            name: {model: np.array([score(name, model, s) for s in stretches]) for model in given}
            for name in names[:2]
        },
        importances=np.array([importances[update[rows]].mean(axis=0) for rows in stretches]),
        shares=np.average(importances[periods], axis=0, weights=variation),
    )


def _variation(forecasts: np.ndarray) -> float:
    """A model that knows nothing gives much the same to every row, and its shares are noise."""
    return len(forecasts) * float(forecasts.var(axis=0).sum()) + 1e-300


def _run_batch_models(
    history: History, inputs: Inputs, plan: Plan, advance: Callable[[int], Any]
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
        if calendar.n_known[update] > n_fitted:
            known = np.sort(calendar.by_arrival[: (n_fitted := calendar.n_known[update])])
            trees, matrix = careful_trees(inputs, known, y[known])
            constant = (np.eye(n_classes)[y[known]] if n_classes else y[known]).mean(axis=0)
        if update == plan.start:
            given[FROZEN][rows.start :] = trees.forecast(matrix[rows.start :])
        given[REFITTED][rows] = trees.forecast(matrix[rows])
        given[CONSTANT][rows] = constant
        if groups:
            given[NAIVE][rows] = seasonal_naive(history, groups, known, rows)
        advance(rows.stop - rows.start)
    return given


def _run_ours(
    history: History, plan: Plan, advance: Callable[[int], Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Return our model's forecasts, and its importances after each update."""
    model, calendar = history.new_model().set_params(**history.series), plan.calendar
    importances, nothing = [], np.zeros(len(history.columns))
    if history.wait is not None:
        model = Ledger(model, wait=history.wait)
        calendar = make_calendar(history.time, history.arrival, plan.period)

    def note_importances(n_rows: int) -> None:
        advance(n_rows)
        parts = getattr(model, "estimators_", [(model, 1.0)])
        importances.append(
            sum(w * getattr(m, "feature_importances_", nothing) for m, w in parts if w)
        )

    answers, _ = replay(model, history.data, calendar.merged(plan.updates), note_importances)
    forecasts = answers.given if history.numeric else np.asarray(answers.probabilities)
    return forecasts, np.array(importances)


def _round_span(clock: np.ndarray, most: int) -> Span:
    """Return the round length that cuts the times into the most periods with rows, up to `most`.

    Of equals it is the longest, so that monthly data is replayed by the month.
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
