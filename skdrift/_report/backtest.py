"""What drift costs: four models back-tested on one calendar."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.dummy import DummyClassifier

from skdrift._estimators.ensemble import DriftEnsembleClassifier
from skdrift._ledger.ledger import Ledger
from skdrift._report.history import MAX_PERIODS, History
from skdrift._report.measures import ACCURACY, AUC, LOG_LOSS, PRECISION, measure, row_losses
from skdrift._report.trees import RecentTrees, affordable_refits, tree_inputs
from skdrift._schema.times import Span
from skdrift.evaluate._adapters import Data
from skdrift.evaluate._calendar import Calendar, make_calendar, period_numbers
from skdrift.evaluate._replay import replay

MAJORITY, FROZEN, REFITTED, OURS = MODELS = (
    "majority class",
    "trees, frozen early",
    "trees, refitted",
    "DriftEnsembleClassifier",
)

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
    refit_every: Span
    probabilities: dict[str, np.ndarray]
    losses: dict[str, np.ndarray]  # Of each row.
    scores: dict[str, dict[str, float]]  # By measure, and then by model.
    bounds: np.ndarray  # Of the stretches of rows that `curves` has a value for.
    curves: dict[str, dict[str, np.ndarray]]
    importances: np.ndarray  # Our model's, for each stretch and column.

    def ranking(self, name: str = LOG_LOSS) -> list[str]:
        """Return the models from best to worst by a measure. Ours loses a tie."""
        sign = 1 if name == LOG_LOSS else -1
        return sorted(MODELS, key=lambda model: sign * self.scores[name][model])

    def differ(self, one: str, other: str) -> bool:
        """Return whether two models' log-losses are more than two standard errors apart.

        The error is taken over blocks of rows, since neighbouring rows are not independent.
        """
        gaps = self.losses[one] - self.losses[other]
        blocks = [block.mean() for block in np.array_split(gaps, min(len(gaps), 50))]
        return bool(abs(gaps.mean()) > 2 * np.std(blocks) / np.sqrt(len(blocks)))


class Plan(NamedTuple):
    """The calendar of the batch models, and the first period that is scored."""

    calendar: Calendar
    every: Span
    start: int


def plan_backtest(history: History) -> Plan:
    """Choose the periods, or refuse labels that arrive too late to be learnt."""
    codes = history.data.codes
    every = _round_span(history.time.local(), int(np.clip(len(codes) // 20, 10, MAX_PERIODS)))
    calendar = make_calendar(history.time, history.matured, every)
    arrived = codes[calendar.by_arrival]
    second_class = np.flatnonzero(arrived != arrived[:1])
    if not len(second_class) or calendar.n_known[-1] <= second_class[0]:
        raise ValueError(
            "The labels of two classes must arrive before the last rows, or no model can be "
            "tested. Check the time, and the delay or label_time."
        )
    needed = max(_WARM_UP * calendar.n_known[-1], second_class[0] + 1)
    periods = calendar.occupied()
    return Plan(calendar, every, int(periods[calendar.n_known[periods] >= needed][0]))


def run_backtest(history: History, plan: Plan, advance: Callable[[int], Any]) -> Backtest:
    """Back-test the four models."""
    first, codes = int(plan.calendar.n_before[plan.start]), history.data.codes
    given, refit_every = _run_batch_models(history, plan, advance)
    given[OURS], importances = _run_ours(history, plan, advance)
    bounds = history.stretches(30, first)
    stretches = list(map(slice, bounds[:-1], bounds[1:]))
    # For each row, the position of its period among those that have rows.
    period = np.searchsorted(np.unique(plan.calendar.n_before), np.arange(len(codes)), "right") - 1

    def score(name: str, model: str, rows: slice) -> float:
        return measure(name, given[model][rows], codes[rows], history.rarest)

    return Backtest(
        first=first,
        every=plan.every,
        refit_every=refit_every,
        probabilities={model: given[model][first:] for model in MODELS},
        losses={model: row_losses(given[model][first:], codes[first:]) for model in MODELS},
        scores={
            name: {model: score(name, model, slice(first, None)) for model in MODELS}
            for name in (LOG_LOSS, AUC, PRECISION, ACCURACY)
        },
        bounds=bounds,
        curves={
            name: {model: np.array([score(name, model, s) for s in stretches]) for model in MODELS}
            for name in (LOG_LOSS, AUC)
        },
        importances=np.array([importances[period[rows]].mean(axis=0) for rows in stretches]),
    )


def _run_batch_models(
    history: History, plan: Plan, advance: Callable[[int], Any]
) -> tuple[dict[str, np.ndarray], Span]:
    """Return the probabilities of the three batch models, and how often two were refitted."""
    calendar, every, start = plan
    matrix, categorical, texts = tree_inputs(history.columns)
    data = Data(matrix, np.arange(len(history.counts)), history.data.codes)
    scored = calendar.occupied()[calendar.occupied() >= start]
    n_refits = affordable_refits(matrix, len(data.classes))
    if len(scored) > n_refits:
        every = _round_span(calendar.starts[scored], n_refits)
    spans = period_numbers(calendar.starts[scored], every, calendar.starts[0])
    refits = scored[np.unique(spans, return_index=True)[1]]

    probabilities = {}
    for name, model, periods in (
        (MAJORITY, DummyClassifier(), refits),
        (FROZEN, RecentTrees(categorical, texts), refits[:1]),
        (REFITTED, RecentTrees(categorical, texts), refits),
    ):
        with config_context(transform_output="default"):
            answers, _ = replay(model, data, calendar.merged(periods), advance)
        probabilities[name] = np.asarray(answers.probabilities)
    return probabilities, every


def _run_ours(
    history: History, plan: Plan, advance: Callable[[int], Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Return our model's probabilities, and its importances in each period that has rows."""
    model: Any = DriftEnsembleClassifier(**history.declared)
    calendar, importances, nothing = plan.calendar, [], np.zeros(len(history.columns))
    if history.wait is not None:
        model = Ledger(model, wait=history.wait)
        calendar = make_calendar(history.time, history.arrival, plan.every)

    def note_importances(n_rows: int) -> None:
        advance(n_rows)
        parts = getattr(model, "estimators_", [(model, 1.0)])
        importances.append(sum(w * getattr(m, "feature_importances_", nothing) for m, w in parts))

    answers, _ = replay(model, history.data, calendar, note_importances)
    return np.asarray(answers.probabilities), np.array(importances)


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
