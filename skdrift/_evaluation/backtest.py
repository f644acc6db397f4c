"""Replay history by the calendar."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from tqdm.auto import tqdm

from skdrift._evaluation.adapters import Data, encode_for
from skdrift._evaluation.backtest_result import BacktestResult
from skdrift._evaluation.calendar import (
    label_arrivals,
    make_calendar,
    read_period,
    unlearnable_class,
)
from skdrift._evaluation.inputs import count_rows, indexable, split_columns
from skdrift._evaluation.jobs import named_models, run_jobs
from skdrift._evaluation.replay import replay
from skdrift._evaluation.scoring import read_scoring
from skdrift._evaluation.timed import rows_of_series
from skdrift._ledger.ledger import Ledger
from skdrift._schema.times import read_times


def backtest(
    estimators: Mapping[Any, Any] | Iterable[Any],
    X: Any,
    y: Any,
    *,
    time: Any,
    label_time: Any = None,
    delay: Any = None,
    every: Any = "1D",
    refit_every: Any = None,
    scoring: Any = "auto",
    n_jobs: int | None = None,
    progress: bool = True,
) -> BacktestResult:
    """Replay history period by period, as it would have gone in production.

    At the start of each period, every model learns the rows whose labels arrived before then, in
    one call and in order of arrival; a Drift estimator is also told their times. Then it predicts
    the period's rows. A classifier is told the set of labels at the start. Until it has learnt a
    row it is taken to give them equal probabilities, and those rows count too. Regressors are
    scored once all have learnt a row.

    Parameters
    ----------
    estimators : dict, list or estimator
        Classifiers or regressors by name; in a list, named after their class. Copies are run. One
        with ``partial_fit``, or from river, is updated. A ``FrozenEstimator`` is only asked. A
        :class:`~skdrift.Ledger` is given each row and each label with its time. Any other is
        refitted on all the labels that have arrived, once those hold two classes.
    X : frame, array, sparse matrix, or list of dicts or of texts
        The rows, in any order. The models get them in the same kind of container, without the
        columns that `y`, `time` and `label_time` name. Dicts become the equal frame for skdrift's
        classifiers and those fitted on a frame, and one-hot columns for others that take no dicts.
        A model with `series` gets the time as a column too.
    y : array-like of shape (n_samples,), or the name of a column of X
        The labels. A row without one is predicted, and neither learnt nor scored.
    time : array-like of shape (n_samples,), or the name of a column of X
        When each row had to be predicted: dates, pandas periods, ISO 8601 strings or plain numbers.
        With numbers, give the lengths of time below as numbers too.
    label_time : array-like of shape (n_samples,), or the name of a column of X, default=None
        When each label arrived. A gap means never: the row is scored, and not learnt.
    delay : str, timedelta or number, default=None
        How long after its row a label arrives, such as "3D". Beside `label_time` it is the wait
        for the rows that have a gap there. With neither, a label arrives with its row.
    every : str, timedelta or number, default="1D"
        The length of a period, such as "15min", "6h", "1D", "1W" or "1 month". Periods are counted
        from the first row's midnight, on the clock of its time zone; weeks start on Monday, and
        months on the first.
    refit_every : str, timedelta or number, default=None
        How often a batch model is refitted, aligned in the same way; by default, every period.
    scoring : str, scorer, list or dict, default="auto"
        Any of scikit-learn's scorers, by name or from ``make_scorer``. "auto" is accuracy and
        neg_log_loss or, for regressors, neg_root_mean_squared_error and neg_mean_absolute_error.
    n_jobs : int, default=None
        The number of joblib workers, each of which runs a model.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    BacktestResult
        The predictions, and their scores overall and by period.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skdrift import DriftClassifier
    >>> from skdrift.drift import SwitchingDrift
    >>> from skdrift.evaluate import backtest
    >>> from skdrift.streams import DriftingTeacher
    >>> X, y = DriftingTeacher(5, SwitchingDrift(200), random_state=0).take(3000)
    >>> time = np.datetime64("2024-01-01") + np.arange(3000) * np.timedelta64(30, "m")
    >>> result = backtest(
    ...     {"online": DriftClassifier(), "weekly": LogisticRegression()},
    ...     X, y, time=time, delay="1D", refit_every="1W", progress=False,
    ... )
    >>> result.scores["online"]["accuracy"] > result.scores["weekly"]["accuracy"] + 0.1
    True
    """
    models = named_models(estimators)
    if not models:
        raise ValueError("estimators is empty, so there is nothing to test.")
    whole = indexable(X)
    X, columns = split_columns(whole, y=y, time=time, label_time=label_time)
    if "time" not in columns or "y" not in columns:
        raise ValueError("y and time are required. For rows in order, pass time=range(len(X)).")
    n_rows = count_rows(X, **columns)
    data = encode_for(models.values(), X, columns["y"], allow_missing=True)
    classes, codes = data.classes, data.codes
    if len(classes) < 2 and not data.numeric:
        raise ValueError(f"y must hold at least two classes; got {classes.tolist()}.")
    scorers = read_scoring(scoring, classes, numeric=data.numeric)

    times = read_times("time", columns["time"])
    if len(gaps := np.flatnonzero(np.isnan(times.values))):
        raise ValueError(
            f"time is missing in {len(gaps):,} of the rows, the first of them row {gaps[0]}. "
            f"Fill it in, or drop those rows."
        )
    arrival = label_arrivals(times, columns.get("label_time"), delay).copy()
    arrival[codes < 0] = None
    calendar = make_calendar(times, arrival, read_period("every", every, times))
    if refit_every is not None:
        calendar = calendar.refitting(read_period("refit_every", refit_every, times))
    takes_silence = all(isinstance(m, Ledger) and m.default is not None for m in models.values())
    if not calendar.n_known[-1]:
        message = "No label arrives before the last period starts, so nothing is learnt."
        warnings.warn(f"{message} Check `every`, and `delay` or `label_time`.", stacklevel=2)
    elif not takes_silence and (problem := unlearnable_class(data, arrival)):
        warnings.warn(problem, stacklevel=2)

    def job(model: Any) -> tuple[Any, Data]:
        own = rows_of_series(model, whole, time, times, y=y, label_time=label_time)
        return model, data if own is None else data._replace(X=own)

    with tqdm(total=n_rows * len(models), unit="row", disable=not progress) as bar:
        # A worker cannot reach the bar, which then moves as each model finishes.
        advance = bar.update if effective_n_jobs(n_jobs) == 1 else None
        data, runs = data._replace(timing=(times.values, arrival)), {}
        jobs = (
            (f"estimator {name!r}", (*job(copy.deepcopy(model)), calendar, advance))
            for name, model in models.items()
        )
        for name, run in zip(models, run_jobs(replay, jobs, n_jobs), strict=True):
            runs[name] = run
            bar.update(0 if advance else n_rows)
    return BacktestResult(runs, classes, codes, calendar, scorers, data.numeric)
