"""Which columns have moved between two samples of rows. No labels are needed.

With enough rows any difference is beyond chance, so it must also be large enough to matter.
"""

import warnings
from collections.abc import Callable
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from skdrift._evaluation.inputs import indexable
from skdrift._report.columns import Column, columns_of, read_columns
from skdrift._schema.tables import read_table
from skdrift._text import figure, percent, printable

_CHANCE = 1e-4  # How often one kind of test may fire on a table that has not moved.
_MIN_LEVEL_ROWS = 5
# The share of the rows that must change: in general; to new levels; to a gap or a placeholder; and
# to values far from all the others.
_MIN_SHARE, _MIN_NEW, _MIN_GAPS, _MIN_FAR = 0.1, 0.05, 0.03, 0.01
_LEAP = 5  # A placeholder or a far value must also be this many times as common as it was.
_ENDS = 0.005, 0.995  # The quantiles between which a column's usual values lie.
_INFINITE = np.inf, -np.inf

Select = Callable[[np.ndarray], np.ndarray]  # Says which of some values count.


class Shift(NamedTuple):
    """How a column has moved."""

    sentence: str
    what: str  # The name of the measure that shows it, such as "median".
    before: str
    now: str
    measure: Any  # That measure, as a function of a column's values and gaps.
    curve: Any = None

    def traced(self, values: np.ndarray) -> "Shift":
        """Replace the function, which cannot be pickled, by its curve along a whole column."""
        parts = np.array_split(values, np.clip(len(values) // 50, 5, 30))
        with warnings.catch_warnings(action="ignore"):  # A part may hold nothing but gaps.
            return self._replace(measure=None, curve=np.array([*map(self.measure, parts)]))


def shifted_columns(reference: Any, current: Any) -> dict[Any, str]:
    """Say which columns of new rows are unlike those of earlier ones. It needs no labels.

    It notices gaps, infinity, placeholders, moved or rescaled numbers, new levels, other shares
    of the levels, and columns that have come, gone or changed their kind. Dates may move on.

    Parameters
    ----------
    reference : pandas, polars or pyarrow frame, or a 2-D array of numbers
        Rows that are known to be good, such as those that a model has learnt.
    current : the same
        The rows to check. A frame's columns are matched by name.

    Returns
    -------
    dict
        For each column that has shifted, a sentence on how. Empty if none has.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skdrift.evaluate import shifted_columns
    >>> before = pd.DataFrame({"price": np.arange(101.0), "shop": "a"})
    >>> shifted_columns(before, before.assign(price=100 * before["price"]))
    {'price': 'Its median is 5,000, against 50, and its standard deviation 2,930, against 29.3.'}
    """
    (old, old_infinite), (new, new_infinite) = (_read(indexable(X)) for X in (reference, current))
    if not all(len(column.values) for column in (*old.values(), *new.values())):
        raise ValueError("reference and current must each have at least one row.")
    found = dict.fromkeys((name for name in old if name not in new), "It is gone.")
    for name, column in new.items():
        if name not in old:
            found[name] = "It is new."
            continue
        before, now = _read_alike(old[name], column)
        was, has = old_infinite[name], new_infinite[name]
        are_filled = all(len(_present(each.values)) for each in (before, now))
        # Even one new infinity is named, since no model takes it.
        if has.any() > was.any() or _shares_differ(was, has, _MIN_FAR, _CHANCE / len(new)):
            share, earlier = _apart(has.mean(), was.mean(), "%")
            found[name] = f"It is infinite in {share} of the rows, against {earlier}."
        elif are_filled and _family(before) != _family(now):
            found[name] = f"It holds {_family(now)}, where it held {_family(before)}."
        elif shift := how_shifted(before, now, len(new)):
            found[name] = shift.sentence
    return found


def _read(X: Any) -> tuple[dict[str, Column], dict[str, np.ndarray]]:
    """Return the columns, with a gap for each infinity, and which of their rows had one."""
    try:
        columns = read_columns(X)
        flags = [np.zeros(len(column.values), bool) for column in columns]
    except ValueError:  # If infinity was not the cause, then the same error comes again.
        table = read_table(X, range(X.shape[1]))
        lists = table.lists.items()
        flags = [np.array([isinstance(v, Number) and v in _INFINITE for v in c]) for _, c in lists]
        finite = {j: [None if f else v for v, f in zip(c, flags[j], strict=True)] for j, c in lists}
        columns = columns_of(table._replace(lists=finite))
    return {c.name: c for c in columns}, {c.name: f for c, f in zip(columns, flags, strict=True)}


def _family(column: Column) -> str:
    return {"number": "numbers", "date": "dates"}.get(column.kind, "text")


def _read_alike(old: Column, new: Column) -> tuple[Column, Column]:
    """Return readings of the same family if there are any, with the same codes for the levels."""
    readings = [(a, b) for a in (old, old.other) for b in (new, new.other) if a and b]
    old, new = next(((a, b) for a, b in readings if _family(a) == _family(b)), (old, new))
    if not (old.levels and new.levels):
        return old, new
    levels, codes = np.unique(np.array([*old.levels, *new.levels], object), return_inverse=True)
    old, new = (
        column._replace(values=np.append(own, np.nan)[column.codes], levels=tuple(levels))
        for column, own in zip((old, new), np.split(codes, [len(old.levels)]), strict=True)
    )
    return old, new


def _present(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def how_shifted(old: Column, new: Column, n_tests: int) -> Shift | None:
    """Return how a column has moved, if it has. Both samples must have the same levels."""
    chance = _CHANCE / n_tests
    if _shares_differ(np.isnan(old.values), np.isnan(new.values), _MIN_GAPS, chance):
        before, now = (percent(np.isnan(column.values).mean()) for column in (old, new))
        sentence = f"It is missing in {now} of the rows, against {before}."
        return Shift(sentence, "share missing", before, now, lambda x: np.isnan(x).mean())
    samples = _Samples(_present(old.values), _present(new.values), chance)
    if not (len(samples.old) and len(samples.new)):
        return None
    if new.kind == "date":
        return _of_dates(samples)
    if new.kind == "number":
        return _of_numbers(samples)
    if "text" in (old.kind, new.kind):
        return _of_texts(samples, new, same_kind=old.kind == new.kind)
    return _of_levels(samples, new.levels)


def _shares_differ(old: np.ndarray, new: np.ndarray, least: float, chance: float) -> bool:
    if abs(new.mean() - old.mean()) < least:
        return False
    table = [[flags.sum(), (~flags).sum()] for flags in (old, new)]
    return bool(stats.fisher_exact(table).pvalue < chance)


def _apart(one: float, other: float, kind: str = "g") -> list[str]:
    """Write two numbers, or shares if `kind` is "%", with enough digits to tell them apart."""
    texts = [*map(percent if kind == "%" else figure, (one, other))]
    for n_digits in range(5, 18):
        if texts[0] == texts[1]:
            texts = [f"{value:,.{n_digits}{kind}}" for value in (one, other)]
    return texts


class _Samples(NamedTuple):
    """A column's earlier and later values, without gaps."""

    old: np.ndarray
    new: np.ndarray
    chance: float  # The p-value that a test must reach.

    def share(self, what: str, select: Select) -> Shift:
        """Describe a shift by the share of the values that are selected."""

        def measure(values: np.ndarray) -> float:
            return select(_present(values)).mean()

        before, now = _apart(measure(self.old), measure(self.new), "%")
        sentence = f"It is {what} in {now} of the values, against {before}."
        return Shift(sentence, f"share that is {what}", before, now, measure)

    def above(self, point: float) -> Shift:
        shown = _apart(point, point + self.slack(point))[0] if point % 1 else f"{point:,.12g}"
        return self.share(f"above {shown}", lambda x: x > point)

    def rose(self, select: Select, least: float, times: float = 1) -> bool:
        """Return whether the selected values' share rose by `least`, and so many times over."""
        old, new = select(self.old), select(self.new)
        return new.mean() > times * old.mean() and _shares_differ(old, new, least, self.chance)

    def slack(self, at: Any) -> Any:
        """Return how far a number may move without mattering.

        It is the lesser of 5% of the number and 10% of the column's spread. Near zero, it is 0.1%
        of the spread.
        """
        median = np.median(self.old)
        distances = np.abs(self.old - median)
        distances = distances[distances > 1e-12 * abs(median)]
        if len(distances):
            spread = np.median(distances)
        else:  # A constant may move by 2%, unless it is whole before and after, as a code is.
            spread = 0.2 * abs(median) if median % 1 or (self.new % 1).any() else 0.0
        return np.clip(0.05 * np.abs(at), 0.001 * spread, 0.1 * spread)

    def parting(self) -> float | None:
        """Return the number above which the samples' shares differ most, if they differ.

        This is Kolmogorov and Smirnov's test, with the bound of Dvoretzky, Kiefer & Wolfowitz
        (1956). A value counts only if it has passed the number by more than the slack.
        """
        if not (len(self.old) and len(self.new)):
            return None
        points = np.union1d(self.old, self.new)
        ends = [points, points + self.slack(points)]
        old, new = (np.sort(x).searchsorted(ends, "right") / len(x) for x in (self.old, self.new))
        gaps = np.maximum(old[0] - new[1], new[0] - old[1])
        by_chance = np.sqrt(np.log(2 / self.chance) / 2 * (1 / len(self.old) + 1 / len(self.new)))
        return points[gaps.argmax()] if gaps.max() > max(by_chance, _MIN_SHARE) else None

    def leap(self, tests: dict[str, Select]) -> Shift | None:
        """Describe the first kind of value, of those named, that was rare and no longer is."""
        leapt = (what for what in tests if self.rose(tests[what], _MIN_FAR, _LEAP))
        return next((self.share(what, tests[what]) for what in leapt), None)

    def placeholder(self, slack: Callable[[float], float] = lambda value: 0.0) -> float | None:
        """Return a value that was rare and is now common, such as −999 or "unknown"."""
        values, counts = np.unique(self.new, return_counts=True)
        strict = self._replace(chance=self.chance / len(values))  # Any of them might have leapt.
        for value in values[counts >= max(_MIN_GAPS * len(self.new), 2)]:
            reach = slack(value)
            # A price that rose by a cent is new too, but the values near it are no commoner.
            if strict.rose(_near(value), _MIN_GAPS, _LEAP) and self.rose(
                _near(value, reach), _MIN_GAPS, 1.5
            ):
                return value
        return None


def _near(value: float, reach: float = 0.0) -> Select:
    return lambda x: np.abs(x - value) <= reach


def _of_dates(samples: _Samples) -> Shift | None:
    """Look for dates, in days since 1970, that the passing of time cannot explain."""
    low, high = np.quantile(samples.old, _ENDS)
    first = np.floor(low - max(high - low, 10 * 365))
    last = np.ceil(high + max(10 * (high - low), 50 * 365))
    tests: dict[str, Select] = {
        "1970-01-01": lambda x: np.abs(x) < 1,  # In any time zone.
        f"before {np.datetime64(int(first), 'D')}": lambda x: x < first,
        f"after {np.datetime64(int(last), 'D')}": lambda x: x >= last + 1,
    }
    return samples.leap(tests)


def _of_numbers(samples: _Samples) -> Shift | None:
    code = samples.placeholder(samples.slack)
    # If the other values have moved as well, then that is the better description.
    others = samples._replace(new=samples.new[samples.new != code])
    if code is not None and others.parting() is None:
        return samples.share(f"{code:,.12g}", _near(code))
    if (point := samples.parting()) is not None:
        return _of_medians(samples) or samples.above(point)
    return _of_mostly_one_value(samples) or _of_far_numbers(samples)


def _of_medians(samples: _Samples) -> Shift | None:
    old, new = np.median(samples.old), np.median(samples.new)
    if abs(new - old) <= 2 * samples.slack(np.inf):
        return None
    before, now = _apart(old, new)
    sentence = f"Its median is {now}, against {before}"
    spreads = [x.std(ddof=len(x) > 1) for x in (samples.new, samples.old)]
    if max(spreads) > 1.2 * min(spreads):
        sentence += ", and its standard deviation {}, against {}".format(*map(figure, spreads))
    return Shift(f"{sentence}.", "median", before, now, np.nanmedian)


def _of_mostly_one_value(samples: _Samples) -> Shift | None:
    """In a column that is nearly all zeros, say, compare the other values by themselves."""
    usual = np.median(samples.old)
    if np.mean(samples.old == usual) <= 0.5:
        return None
    is_usual = _near(usual, samples.slack(usual))
    old, new = ~is_usual(samples.old), ~is_usual(samples.new)
    if _shares_differ(old, new, max(old.mean() / 2, _MIN_FAR), samples.chance):
        return samples.share(figure(usual), is_usual)
    point = samples._replace(old=samples.old[old], new=samples.new[new]).parting()
    return None if point is None else samples.above(point)


def _of_far_numbers(samples: _Samples) -> Shift | None:
    """Look for a few values far outside the usual ones, as if they had another unit or sign."""
    low, high = np.quantile(samples.old, _ENDS)
    margin = high - low + samples.slack(max(-low, high))
    bottom, top = low - margin, high + margin
    sizes = np.abs(samples.old[samples.old != 0])
    tiny = np.quantile(sizes, _ENDS[0]) / 3 if len(sizes) else 0.0
    tests: dict[str, Select] = {
        f"above {_apart(top, high)[0]}": lambda x: x > top,
        f"below {_apart(bottom, low)[0]}": lambda x: x < bottom,
        "negative": lambda x: (x < -samples.slack(0.0)) & (low >= 0),
        f"tiny (under {figure(tiny)} in size)": lambda x: (abs(x) < tiny) & (abs(x) > 1e-10 * tiny),
    }
    return samples.leap(tests)


def _of_level(samples: _Samples, levels: tuple[str, ...], code: float | None) -> Shift | None:
    return None if code is None else samples.share(f"'{printable(levels[int(code)])}'", _near(code))


def _of_levels(samples: _Samples, levels: tuple[str, ...]) -> Shift | None:
    before, now = samples.old.astype(int), samples.new.astype(int)
    counts = np.array([np.bincount(each, minlength=len(levels)) for each in (before, now)])
    # By chance, new levels take the share that levels seen only once took before (Good 1953).
    is_new, was_alone = counts[0, now] == 0, counts[0, before] == 1
    differ = _shares_differ(was_alone, is_new, _MIN_NEW, samples.chance)
    if differ and is_new.mean() > was_alone.mean():
        example = printable(levels[np.bincount(now[is_new]).argmax()])
        shift = samples.share(f"new, such as '{example}'", lambda x: counts[0, x.astype(int)] == 0)
        sentence = f"It has a new level, such as '{example}', in {shift.now} of the values."
        return shift._replace(sentence=sentence)
    sizes = counts.sum(axis=1)
    common = counts.sum(axis=0) * sizes.min() / sizes.sum() >= _MIN_LEVEL_ROWS
    table = np.column_stack([counts[:, common], counts[:, ~common].sum(axis=1)])
    table = table[:, table.any(axis=0)]
    changes = np.abs(np.diff(table / sizes[:, None], axis=0))[0]
    by_chance = np.sqrt(2 / np.pi * table.sum(axis=0) / sizes.prod())
    is_large = (changes - by_chance).sum() / 2 >= _MIN_SHARE
    if is_large and stats.chi2_contingency(table).pvalue < samples.chance:
        return _of_level(samples, levels, np.flatnonzero(common)[changes[: common.sum()].argmax()])
    return _of_level(samples, levels, samples.placeholder())


def _of_texts(samples: _Samples, column: Column, same_kind: bool) -> Shift | None:
    old, new = samples.old.astype(int), samples.new.astype(int)
    sizes = np.array([len(text) for text in column.levels])
    lengths = samples._replace(old=sizes[old], new=sizes[new])
    if same_kind and (point := lengths.parting()) is not None:
        is_long = sizes > point
        return samples.share(f"over {point} characters long", lambda x: is_long[x.astype(int)])
    has_word, words = column.words()
    word = np.abs(np.ravel(has_word[new].mean(axis=0) - has_word[old].mean(axis=0))).argmax()
    flags = has_word[:, word].toarray().ravel() > 0
    if not _shares_differ(flags[old], flags[new], 2 * _MIN_SHARE, samples.chance / len(words)):
        return _of_level(samples, column.levels, samples.placeholder())
    what = f"text with the word '{printable(words[word])}'"
    return samples.share(what, lambda x: flags[x.astype(int)])
