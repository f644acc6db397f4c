"""The schedule of a back-test: periods aligned to the clock, and when each label is known."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skdrift._evaluation.adapters import Data
from skdrift._evaluation.replay import Step
from skdrift._schema.times import Span, Times, read_span, read_times

_MAX_PERIODS = 1_000_000


class Calendar(NamedTuple):
    """Every period from the first row's to the last row's, empty ones included."""

    starts: np.ndarray  # On the local clock.
    instants: np.ndarray  # The same moments in UTC, if the times have a zone.
    refits: np.ndarray  # Whether a batch model is refitted at each start.
    by_time: np.ndarray  # The rows, in order of time.
    n_before: np.ndarray  # How many rows precede each start, and then the total.
    by_arrival: np.ndarray  # The rows whose labels arrive, in that order.
    n_known: np.ndarray  # How many of those have arrived before each start.

    def rows_of(self, period: int) -> np.ndarray:
        return self.by_time[self.n_before[period] : self.n_before[period + 1]]

    def occupied(self) -> np.ndarray:
        """Return the periods that have rows."""
        return np.flatnonzero(np.diff(self.n_before))

    def steps(self) -> Iterator[Step]:
        """Yield a step for each period."""
        learnt = 0
        for period, known in enumerate(self.n_known.tolist()):
            rows = self.rows_of(period)
            at_start = self.refits[period], self.instants[period]
            yield Step(self.by_arrival[learnt:known], rows, len(rows), *at_start)
            learnt = known

    def refitting(self, every: Span) -> "Calendar":
        """Return this calendar with a refit only in the first period of each longer span."""
        numbers = period_numbers(self.starts, every, self.starts[0])
        return self._replace(refits=np.diff(numbers, prepend=-1) > 0)

    def merged(self, periods: np.ndarray) -> "Calendar":
        """Return this calendar with each period that is not listed joined to the one before."""
        kept = np.union1d([0], periods)
        return self._replace(
            starts=self.starts[kept],
            instants=self.instants[kept],
            refits=self.refits[kept],
            n_before=self.n_before[[*kept, -1]],
            n_known=self.n_known[kept],
        )


def make_calendar(time: Times, arrival: np.ndarray, every: Span) -> Calendar:
    """Return the calendar of rows at `time` whose labels come at `arrival`, or never."""
    by_time = np.argsort(time.values, kind="stable")
    arriving = by_time[arrival[by_time] <= time.values[by_time[-1]]]
    by_arrival = arriving[np.argsort(arrival[arriving], kind="stable")]

    events = np.concatenate([time.values[by_time], arrival[by_arrival]])
    order = np.argsort(events, kind="stable")
    # When summer time ends, hold the clock still for that hour, so that no label is known early.
    clock = np.empty_like(events)
    clock[order] = np.maximum.accumulate(Times(events[order], time.zone).local())
    numbers = period_numbers(clock, every, clock[0])
    row_periods, arrival_periods = np.split(numbers, [len(by_time)])
    if row_periods[-1] - row_periods[0] >= _MAX_PERIODS:
        raise ValueError(
            f"From {clock[0]} to {clock.max()}, a period of each {every} makes over "
            f"{_MAX_PERIODS:,} periods. Choose a longer `every`, or check the times."
        )
    periods = np.arange(row_periods[0], row_periods[-1] + 2)
    starts = _period_starts(periods[:-1], every, clock[0])
    n_before = np.searchsorted(row_periods, periods)
    first_rows = time.take(by_time[n_before[:-1]])
    return Calendar(
        starts=starts,
        instants=starts + (first_rows.values - first_rows.local()),
        refits=np.ones(len(periods) - 1, dtype=bool),
        by_time=by_time,
        n_before=n_before,
        by_arrival=by_arrival,
        n_known=np.searchsorted(arrival_periods, periods[:-1]),
    )


def period_numbers(clock: np.ndarray, every: Span, first: Any) -> np.ndarray:
    """Return the number of the period that holds each time, in a calendar that holds `first`."""
    origin = _origin(every, first)
    if every.months:
        return (clock.astype("datetime64[M]") - origin).astype(np.int64) // every.months
    if every.unit is None:  # Rounded, as 0.3 / 0.1 is just under 3.
        return np.floor(np.round((clock - origin) / every.length, 9)).astype(np.int64)
    return (clock - origin) // every.length


def _period_starts(numbers: np.ndarray, every: Span, first: Any) -> np.ndarray:
    step = np.timedelta64(every.months, "M") if every.months else every.length
    return (_origin(every, first) + numbers * step).astype(first.dtype)


def _origin(every: Span, first: Any) -> Any:
    """Return the midnight, Monday, January or round number from which periods are counted."""
    if every.unit is None:
        return np.floor(first / every.length) * every.length
    if every.months:
        return first.astype("datetime64[Y]").astype("datetime64[M]")
    day = first.astype("datetime64[D]")
    return np.busday_offset(day, 0, "backward", weekmask="Mon") if every.unit == "week" else day


def read_period(name: str, value: Any, time: Times) -> Span:
    """Return the length of a period, which cannot be zero."""
    span = read_span(name, value, time)
    if not span.number:
        raise ValueError(f"{name} must be longer than zero; got {value!r}.")
    return span


def label_arrivals(time: Times, label_column: Any, delay: Any) -> np.ndarray:
    """Return when each label arrives: as the column says, or else after `delay`, or else never.

    With neither, it arrives at once.
    """
    wait = read_span("delay", 0 if delay is None else delay, time)
    if wait.months:
        raise ValueError(f"Months differ in length: give delay in days or weeks, not {delay!r}.")
    waited = time.values + wait.length
    if label_column is None:
        return waited
    label_time = read_times("label_time", label_column)
    gaps = np.isnan(label_time.values)
    if gaps.all():
        if delay is None:
            raise ValueError("label_time is empty in every row, so no label would ever arrive.")
        return waited
    if label_time.kind != time.kind:
        raise ValueError(
            f"time holds {time.kind} and label_time holds {label_time.kind}; convert one of them."
        )
    early = np.flatnonzero(label_time.values < time.values)
    if len(early):
        label, row = (times.take(early[:1]).as_given()[0] for times in (label_time, time))
        raise ValueError(
            f"A label cannot arrive before its row, but label_time is before time in "
            f"{len(early):,} of the rows. The first is row {early[0]}: {label} against {row}."
        )
    return label_time.values if delay is None else np.where(gaps, waited, label_time.values)


def unlearnable_class(data: Data, arrival: np.ndarray) -> str | None:
    """Return a message if a class has rows and none of their labels ever arrives."""
    classes, codes = data.classes, data.codes
    never = np.setdiff1d(codes[codes >= 0], codes[~np.isnan(arrival)])
    if data.numeric or not len(never):
        return None
    return (
        f"No row of the class {classes.tolist()[never[0]]!r} has a label_time, so no model can "
        f"learn it. If such a row is settled by waiting, give the wait as delay, such as '90D'."
    )
