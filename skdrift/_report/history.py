"""The table as the report uses it: the rows that have a label and a time, oldest first."""

import re
from typing import Any, NamedTuple

import numpy as np

from skdrift._estimators.ensemble import DriftEnsembleClassifier
from skdrift._estimators.regressors import DriftEnsembleRegressor
from skdrift._evaluation.adapters import Data
from skdrift._evaluation.calendar import label_arrivals, unlearnable_class
from skdrift._evaluation.inputs import column_list, count_rows, indexable, split_columns
from skdrift._evaluation.timed import with_time
from skdrift._ledger.wait import halves, usual_wait
from skdrift._report.columns import Column, as_days, read_columns
from skdrift._report.target import find_strays, read_target
from skdrift._schema.spelling import looks_like
from skdrift._schema.tables import take_rows
from skdrift._schema.times import Times, read_span, read_times
from skdrift._text import counted

MAX_PERIODS = 400  # Of the back-test.

_MIN_ROWS = 20
_FEW_ROWS = 1000
_FEW_OF_A_CLASS = 10
_WILD = 0.005  # The share of the targets, at each end, that `tamed` clips.
_MIN_CYCLES = 1.8  # Of a day or a week, for it to count as a season.
_ID_NAME = re.compile(r"(?i:store|shop|dept|(.*[ _.-])?(id|code|key|nbr|zip|sku))|.*[a-z]I[dD]")
_CALENDAR = re.compile("hour|day|week|month", re.IGNORECASE)
_MIN_FILLED = 0.2  # The share of the whole numbers in their range that ids take up.
_UNITS = {"D": np.timedelta64(60, "D"), "m": np.timedelta64(1, "h"), "s": np.timedelta64(1, "m")}


class History(NamedTuple):
    """Rows in order of time."""

    data: Data
    columns: list[Column]
    time: Times  # Row numbers, where the table has no time.
    arrival: np.ndarray
    wait: Any  # How long most labels take, where each has a time of its own; or else None.
    target_name: str | None
    time_name: str | None  # None where the table has no time.
    notes: list[str]  # What a reader should know about the table.
    series: dict[str, Any]  # The ensemble's `series` and `time`, as positions; or else empty.
    from_time: list[str]  # The names of the columns that are the time, or were made from it.
    has_strays: bool  # Whether some targets, kept or left out, may be codes or typos.

    @property
    def numeric(self) -> bool:
        return self.data.numeric

    @property
    def y(self) -> np.ndarray:
        """The numbers, or the classes' codes."""
        return self.data.classes[self.data.codes] if self.numeric else self.data.codes

    @property
    def tamed(self) -> np.ndarray:
        """`y` with its most extreme numbers clipped, so that a few cannot decide a test."""
        if not self.numeric:
            return self.y
        median = np.median(self.y)
        others = np.append(self.y[self.y != median], [median, median])  # Most may be zeros.
        return self.y.clip(*np.quantile(others, [_WILD, 1 - _WILD], method="nearest"))

    @property
    def n_classes(self) -> int:
        """0 for a number."""
        return 0 if self.numeric else len(self.data.classes)

    @property
    def followed(self) -> list[int]:
        """The classes whose shares are tracked: the rarer of two, or else all."""
        return [self.rarest] if self.n_classes == 2 else list(range(self.n_classes))

    def outcomes(self, y: np.ndarray) -> np.ndarray:
        """Return a column of zeros and ones for each followed class, or the number itself."""
        return y[:, None] if self.numeric else 1.0 * (y[:, None] == self.followed)

    @property
    def counts(self) -> np.ndarray:
        """The number of rows of each class."""
        return np.bincount(self.data.codes)

    @property
    def rarest(self) -> int:
        """The position of the rarest class; of two equals, the later, as True is."""
        return len(self.counts) - 1 - int(self.counts[::-1].argmin())

    @property
    def matured(self) -> np.ndarray:
        """When the trees may learn each row: once its label has come, and `wait` has passed."""
        if self.wait is None:
            return self.arrival
        return np.maximum(self.arrival, self.time.values + self.wait)

    def new_model(self) -> Any:
        """Return an ensemble that reads the columns as the report does, and without warnings."""
        keys = self.series.get("series", ())
        return (DriftEnsembleRegressor if self.numeric else DriftEnsembleClassifier)(
            categorical_features=[
                bool(column.parsable) or j in keys for j, column in enumerate(self.columns)
            ],
            text_features=[column.kind == "text" for column in self.columns],
        )

    @property
    def resolution(self) -> str:
        """The unit in which dates are shown: no finer than the length of the history calls for."""
        length = np.ptp(self.time.values)
        return next((unit for unit, least in _UNITS.items() if length > least), "us")

    def aligned(self, rows: np.ndarray, first: int = 0) -> np.ndarray:
        """Move each row back to the first with the same printed time, and add the end."""
        times = self.time.values
        if self.time.are_dates:
            unit = f"datetime64[{self.resolution}]"
            times = np.maximum.accumulate(self.time.local()).astype(unit)
        return np.unique([*times.searchsorted(times[rows.astype(int)]).clip(first), len(times)])

    def stretches(self, most: int, first: int = 0) -> np.ndarray:
        """Return the bounds of stretches of rows from `first` on, each long enough to measure."""
        n_rows = len(self.data.codes)
        outside_majority = n_rows - first - np.bincount(self.data.codes[first:]).max()
        n_stretches = np.clip(outside_majority // 25, 3, most)
        return self.aligned(np.linspace(first, n_rows, n_stretches, endpoint=False), first)

    def clock(self, rows: Any) -> np.ndarray:
        """Return the local time of these rows."""
        return self.time.take(rows).local()

    def middles(self, bounds: np.ndarray) -> np.ndarray:
        """Return the local time of the middle row of each stretch."""
        return self.clock((bounds[:-1] + bounds[1:]) // 2)


def read_history(
    frame: Any,
    target: Any,
    time: Any,
    label_time: Any,
    delay: Any,
    kind: str = "auto",
    series: Any = None,
    swap_strays: bool = False,
) -> History:
    """Check the arguments of `drift_report`, and put the rows in order.

    `swap_strays` keeps the odd targets that would be left out, and leaves out the other odd ones.
    """
    frame = indexable(frame)
    X, given = split_columns(frame, target=target, time=time, label_time=label_time)
    if target is None:
        raise ValueError("target is required: the name of the column to predict, or its values.")
    for name, value in {"label_time": label_time, "series": series}.items():
        if time is None and value is not None:
            raise ValueError(f"{name} needs time, to say when each row had to be predicted.")
    n_rows, keys, added = count_rows(frame, **given), [], dict[str, int]()
    times = Times(np.arange(n_rows)) if time is None else read_times("time", given["time"])
    if series is None:
        for name, part in seasons(times).items():
            n_before, frame = len(_names(frame)), with_time(frame, None, Times(part), name)[0]
            if len(_names(frame)) > n_before:  # Or the table has such a column already.
                added[name] = len(_names(X)) + len(added)
        X = split_columns(frame, target=target, time=time, label_time=label_time)[0]
        from_time = list(added.values())
    else:  # A model of series needs the time itself, and so every model gets it.
        X = split_columns(frame, target=target, label_time=label_time)[0]
        X, name = with_time(X, time, times)
        keys, from_time = _key_positions(series, _names(X), name), [_names(X).index(name)]
    columns = read_columns(X, keys)
    for name, position in added.items():  # An array has no names.
        columns[position] = columns[position]._replace(name=f"the time's {name}")
    classes, codes, numeric, notes = read_target(given["target"], kind)
    arrival = label_arrivals(times, given.get("label_time"), delay)

    left_out, kept, of_strays = find_strays(classes, codes) if numeric else (False, False, [])
    is_stray = kept if swap_strays else left_out
    unlabelled, untimed = codes < 0, np.isnan(times.values) & (codes >= 0)
    notes += of_strays + [
        f"Left out: {counted(rows.sum(), 'row')} with no {what}."
        for what, rows in (("label", unlabelled), ("time", untimed))
        if rows.any()
    ]
    # Rows of one time are shuffled: an export may have sorted them, which would look like drift.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~(unlabelled | untimed | is_stray)))
    rows = rows[np.argsort(times.values[rows], kind="stable")]
    present, codes = np.unique(codes[rows], return_inverse=True)
    times, arrival = times.take(rows), arrival[rows]
    groups = halves(codes) if numeric else codes
    history = History(
        Data(take_rows(X, rows), classes[present], codes, None, (times.values, arrival), numeric),
        [column.take(rows) for column in columns],
        times,
        arrival,
        None if label_time is None else _wait(times, arrival, groups, delay),
        target if isinstance(target, str) else None,
        None if time is None else time if isinstance(time, str) else "time",
        notes,
        {} if series is None else {"series": keys, "time": from_time[0]},
        [columns[position].name for position in from_time],
        bool(of_strays),
    )
    _refuse_if_unusable(history)
    return history._replace(notes=notes + _cautions(history))


def seasons(times: Times) -> dict[str, np.ndarray]:
    """Return each row's hour and weekday, unless it never varies or never comes round again."""
    if not times.are_dates or np.isnat(times.values).all():
        return {}
    hours = np.floor((24 * as_days(times)).round(6))
    parts = {
        "hour": (hours % 24, 1),
        "weekday (0 is Monday)": ((hours // 24 + 3) % 7, 7),
    }
    return {
        name: part
        for name, (part, n_days) in parts.items()
        if np.nanstd(part) and np.nanmax(hours) - np.nanmin(hours) > _MIN_CYCLES * 24 * n_days
    }


def _names(X: Any) -> list[Any]:
    return column_list(X) or list(range(np.shape(X)[-1]))


def _key_positions(series: Any, names: list[Any], time_name: Any) -> list[int]:
    keys = [series] if isinstance(series, str) or not np.iterable(series) else list(series)
    others = [name for name in names if name != time_name]
    if unknown := [key for key in keys if key not in others]:
        raise ValueError(f"series must name some of {others}; got {unknown[0]!r}.")
    return list(map(names.index, keys))


def _wait(times: Times, arrival: np.ndarray, codes: np.ndarray, delay: Any) -> Any:
    """Return how long to wait for a label: `delay` if given, or else the time that most take."""
    if delay is not None:
        return read_span("delay", delay, times).length
    delays = arrival - times.values
    known = ~np.isnan(delays)
    wait = usual_wait(delays[known].astype(float), codes[known]) or 0.0
    return np.array(wait).astype(delays.dtype)[()]


def _refuse_if_unusable(history: History) -> None:
    classes, codes = history.data.classes, history.data.codes
    if len(codes) < _MIN_ROWS:
        raise ValueError(
            f"A report needs at least {_MIN_ROWS} rows with a label"
            f"{' and a time' if history.time_name else ''}; there are {len(codes)}."
        )
    if len(classes) < 2:
        what = "value" if history.numeric else "class"
        raise ValueError(f"The target has only one {what}, {classes.tolist()[0]!r}.")
    if np.median(history.counts) < 2 and history.n_classes > _FEW_OF_A_CLASS:
        raise ValueError(
            f"The target has {len(classes):,} different values in {len(codes):,} rows, so it looks "
            f"like a column of ids or measurements. It must be a column of classes or of numbers."
        )
    if history.time.values[0] == history.time.values[-1]:
        raise ValueError("Every row has the same time. Leave time out to take the rows in order.")
    steps = np.diff(codes)
    is_sorted = min(steps.max(), -steps.min()) <= 0 or np.count_nonzero(steps) < history.n_classes
    if history.time_name is None and is_sorted:
        raise ValueError(
            "The rows are sorted by the target, so their order says nothing about drift. "
            "Name a time column, or give the rows in the order in which they happened."
        )
    if problem := unlearnable_class(history.data, history.arrival):
        raise ValueError(problem)


def _may_be_ids(history: History, column: Column) -> bool:
    """Return whether whole numbers are named as ids, or the target jumps from each to the next."""
    present = ~np.isnan(column.values)
    if column.kind != "number" or (column.values[present] % 1).any():
        return False
    values, codes, counts = np.unique(
        column.values[present], return_inverse=True, return_counts=True
    )
    if len(counts) > 2 and _ID_NAME.fullmatch(column.name):
        return True
    if (is_common := counts >= 10).sum() < 8 or _CALENDAR.search(column.name):
        return False
    # Ids are counted off. An amount that belongs to one, such as a route's length, leaves gaps.
    if column.name in history.from_time or len(values) < _MIN_FILLED * np.ptp(values[is_common]):
        return False
    y = history.outcomes(history.tamed)[present, 0]
    means = np.bincount(codes, y) / counts
    noise = np.std(y - means[codes]) / np.sqrt(np.median(counts[is_common]))
    # Second differences are near 0 along a smooth curve, and about 1.65 deviations without one.
    jump = np.median(np.abs(np.diff(means[is_common], 2)))
    return bool(jump > max(5 * noise, 0.7 * means[is_common].std()))


def _cautions(history: History) -> list[str]:
    notes, labels = [], history.data.classes.tolist()
    dates = [column.name for column in history.columns if column.kind == "date"]
    if history.time_name is None and dates:
        notes.append(
            f"The rows were taken in the order given. To order them by {dates[0]!r}, which holds "
            f"dates, name it as the time."
        )
    if history.time_name is not None and not history.time.are_dates:
        notes.append(f"{history.time_name!r} holds plain numbers, and they were not read as dates.")
    notes += [
        f"{column.name!r} holds text that looks like {looks_like(column.parsable[0])}, such as "
        f"{column.parsable[0]!r}, and was taken as a category. If it is not one, convert it."
        for column in history.columns
        if 2 * len(column.parsable) > len(column.levels)
    ]
    if ids := [repr(column.name) for column in history.columns if _may_be_ids(history, column)]:
        notes.append(
            f"Read as amounts, but perhaps ids: {', '.join(ids)}. If so, pass --categorical or, "
            f"in Python, convert to a category."
        )
    if len(history.data.codes) < _FEW_ROWS:
        notes.append("With so few rows only a large drift can show, and the scores are rough.")
    if history.numeric:
        return notes
    sizes = zip(labels, history.counts, strict=True)
    if small := [f"{label!r} has {counted(n, 'row')}" for label, n in sizes if n < _FEW_OF_A_CLASS]:
        notes.append(f"Too rare to learn, and perhaps a slip: the class {', '.join(small[:5])}.")
    spellings: dict[str, Any] = {}
    for label in labels:
        if (other := spellings.setdefault(str(label).strip().casefold(), label)) != label:
            notes.append(f"{other!r} and {label!r} were taken as different classes.")
    return notes
