"""What a back-test recorded, and its scores overall and by period."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from skdrift._evaluation.adapters import Answers
from skdrift._evaluation.calendar import Calendar
from skdrift._evaluation.scoring import Scorer, score
from skdrift._plotting import axes_or_new, label_dates, literal
from skdrift._text import format_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class BacktestResult:
    """The outcome of :func:`backtest`. It prints as a table of the scores.

    Rows are in the order of the X that was given. A score that has no meaning is NaN, such as the
    AUC of a day with one class, or the log-loss of a model without probabilities.

    Attributes
    ----------
    scores : dict
        ``scores[model][scorer]``, over every row that has a label.
    predictions : dict
        For each model, the label or number that it predicted for each row.
    probabilities : dict
        For each model, an array of shape (n_samples, n_classes), or None if it gives none.
    classes : ndarray of shape (n_classes,)
        The label of each column of `probabilities`.
    periods : ndarray of shape (n_periods,)
        The start of each period that has rows, on the local clock.
    estimators : dict
        The copy of each model, as it was when it predicted the last period.
    """

    def __init__(
        self,
        runs: dict[Any, tuple[Answers, Any]],
        classes: np.ndarray,
        codes: np.ndarray,
        calendar: Calendar,
        scorers: dict[str, Scorer],
        numeric: bool,
    ) -> None:
        self._answers = {name: answers for name, (answers, _) in runs.items()}
        blind = np.isnan([said.given for said in self._answers.values()]).any(axis=0)
        self._codes, self._scorers, self._labels = np.where(blind, -1, codes), scorers, classes
        self._rows = [calendar.rows_of(period) for period in calendar.occupied()]
        self.classes = classes[: 0 if numeric else None]
        self.periods = calendar.starts[calendar.occupied()]
        self.estimators = {name: model for name, (_, model) in runs.items()}
        self.predictions = {name: said.predictions(classes) for name, said in self._answers.items()}
        self.probabilities = {name: said.probabilities for name, said in self._answers.items()}
        self.scores = {name: self._scores(name, np.arange(len(codes))) for name in runs}

    def _scores(self, model: Any, rows: np.ndarray) -> dict[str, float]:
        return {
            name: score(scorer, self._answers[model], self._labels, self._codes, rows)
            for name, scorer in self._scorers.items()
        }

    @cached_property
    def _by_period(self) -> dict[Any, list[dict[str, float]]]:
        return {model: [self._scores(model, rows) for rows in self._rows] for model in self.scores}

    def to_frame(self) -> "pd.DataFrame":
        """Return the scores as a pandas frame, with a row for each period and model.

        Its columns are "period", "estimator", "rows" (how many were scored), and each scorer.
        """
        import pandas as pd

        return pd.DataFrame(
            {"period": start, "estimator": model, "rows": np.sum(self._codes[rows] >= 0)}
            | scores[index]
            for index, (start, rows) in enumerate(zip(self.periods, self._rows, strict=True))
            for model, scores in self._by_period.items()
        )

    def plot(self, scoring: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Plot each model's score by date, on `ax` or a new figure, and return the axes.

        `scoring` names one of the back-test's scorers; by default, the first.
        """
        scoring = next(iter(self._scorers)) if scoring is None else scoring
        if scoring not in self._scorers:
            raise ValueError(f"scoring must be one of {list(self._scorers)}; got {scoring!r}.")
        ax = axes_or_new(ax)
        for model, scores in self._by_period.items():
            values = [period[scoring] for period in scores]
            # A period between two that have no score would not show without its marker.
            ax.plot(self.periods, values, ".-", markersize=3, linewidth=1.2, label=literal(model))
        if self.periods.dtype.kind == "M":
            label_dates(ax)
        ax.set(xlabel="start of period", ylabel=literal(scoring))
        ax.legend()
        return ax

    def __repr__(self) -> str:
        rows = [
            [str(model), *(f"{value:.4f}" for value in scores.values())]
            for model, scores in self.scores.items()
        ]
        return format_table(["estimator", *map(str, self._scorers)], rows)
