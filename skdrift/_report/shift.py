"""Which columns have moved between two samples of rows. No labels are needed.

A difference must be both beyond chance and large enough to matter, since with enough rows every
difference is the first.
"""

from typing import Any

import numpy as np
from scipy import stats

from skdrift._evaluation.inputs import indexable
from skdrift._report.columns import Column, read_columns
from skdrift._text import figure, percent, printable

_CHANCE = 1e-4  # That a table which has not moved sets off one kind of test.
_MIN_SHARE = 0.1  # Of the rows that would have to change.
_MIN_GAPS = 0.03
_MIN_LEVEL_ROWS = 5


def shifted_columns(reference: Any, current: Any) -> dict[Any, str]:
    """Say which columns of new rows are unlike those of earlier ones. It needs no labels.

    It notices gaps, moved or rescaled numbers, new levels, other shares of the levels, and columns
    that have come, gone or changed their kind. Dates are expected to move on.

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
    old, new = ({c.name: c for c in read_columns(indexable(X))} for X in (reference, current))
    if not all(len(column.values) for column in (*old.values(), *new.values())):
        raise ValueError("reference and current must each have at least one row.")
    found = dict.fromkeys((name for name in old if name not in new), "It is gone.")
    for name, column in new.items():
        if how := how_shifted(old[name], column, len(new)) if name in old else "It is new.":
            found[name] = how
    return found


def how_shifted(old: Column, new: Column, n_tests: int) -> str | None:
    """Return a sentence on how a column has moved, if it has."""
    chance = _CHANCE / n_tests
    gaps = np.isnan(new.values), np.isnan(old.values)
    if _shares_differ(*gaps, _MIN_GAPS, chance):
        return f"It is missing in {_shares(*gaps)}."
    if gaps[0].all() or gaps[1].all():
        return None
    if _family(new) != _family(old):
        if new.other and _family(new.other) == _family(old):
            new = new.other
        elif old.other and _family(old.other) == _family(new):
            old = old.other
        else:
            return f"It holds {_family(new)}, where it held {_family(old)}."
    old, new = (column.take(np.flatnonzero(~np.isnan(column.values))) for column in (old, new))
    if new.kind == "date" or not (len(old.values) and len(new.values)):
        return None
    if new.kind == "number":
        return _of_numbers(old.values, new.values, chance)
    return (
        _of_texts(old, new, chance)
        if "text" in (old.kind, new.kind)
        else _of_levels(old, new, chance)
    )


def _family(column: Column) -> str:
    return {"number": "numbers", "date": "dates"}.get(column.kind, "text")


def _shares(now: np.ndarray, before: np.ndarray, of: str = "rows") -> str:
    return f"{percent(now.mean())} of the {of}, against {percent(before.mean())}"


def _shares_differ(now: np.ndarray, before: np.ndarray, least: float, chance: float) -> bool:
    if abs(now.mean() - before.mean()) < least:
        return False
    table = [[flags.sum(), (~flags).sum()] for flags in (now, before)]
    return bool(stats.fisher_exact(table).pvalue < chance)


def _differ(old: np.ndarray, new: np.ndarray, chance: float) -> bool:
    """Kolmogorov and Smirnov's test, with the bound of Dvoretzky, Kiefer & Wolfowitz (1956)."""
    if not (len(old) and len(new)):
        return False
    every = np.concatenate([old, new])
    below = [np.sort(each).searchsorted(every, "right") / len(each) for each in (old, new)]
    by_chance = np.sqrt(np.log(2 / chance) / 2 * (1 / len(old) + 1 / len(new)))
    return bool(np.abs(below[0] - below[1]).max() > max(by_chance, _MIN_SHARE))


def _of_numbers(old: np.ndarray, new: np.ndarray, chance: float) -> str | None:
    # A copy in single precision is the same column.
    largest = np.finfo(np.float32).max
    singles = [values.clip(-largest, largest).astype(np.float32) for values in (old, new)]
    if _differ(old, new, chance) and (
        _differ(singles[0], singles[1], chance) or len(np.unique(singles[0])) < len(np.unique(old))
    ):
        return f"Its {_summaries(old, new)}."
    # A column that is nearly all zeros can change its unit too.
    values, counts = np.unique(singles[0], return_counts=True)
    usual = values[counts.argmax()]
    if 2 * counts.max() > len(old):
        was_other, is_other = (each != usual for each in singles)
        if _shares_differ(is_other, was_other, max(was_other.mean() / 2, 0.01), chance):
            return f"It is {figure(usual)} in {_shares(~is_other, ~was_other, 'values')}."
        if _differ(singles[0][was_other], singles[1][is_other], chance):
            others = _summaries(old[was_other], new[is_other])
            return f"Where it is not {figure(usual)}, its {others}."
    return None


def _summaries(old: np.ndarray, new: np.ndarray) -> str:
    medians = (figure(np.median(values)) for values in (new, old))
    spreads = (figure(values.std(ddof=len(values) > 1)) for values in (new, old))
    return "median is {}, against {}, and its standard deviation {}, against {}".format(
        *medians, *spreads
    )


def _of_levels(old: Column, new: Column, chance: float) -> str | None:
    names, codes = np.unique(np.array([*old.levels, *new.levels], object), return_inverse=True)
    before, now = codes[old.codes], codes[len(old.levels) + new.codes]
    counts = np.array([np.bincount(each, minlength=len(names)) for each in (before, now)])
    # A row's level is new about as often as an earlier row's was its only one (Good 1953).
    is_new, was_alone = counts[0, now] == 0, counts[0, before] == 1
    if is_new.mean() > was_alone.mean() and _shares_differ(
        is_new, was_alone, _MIN_SHARE / 2, chance
    ):
        example = printable(names[np.bincount(now[is_new]).argmax()])
        return (
            f"It has a new level, such as '{example}', in {percent(is_new.mean())} of the values."
        )
    sizes = counts.sum(axis=1)
    common = counts.sum(axis=0) * sizes.min() / sizes.sum() >= _MIN_LEVEL_ROWS
    table = np.column_stack([counts[:, common], counts[:, ~common].sum(axis=1)])
    table = table[:, table.any(axis=0)]
    if not common.any() or table.shape[1] < 2 or stats.chi2_contingency(table).pvalue > chance:
        return None
    changes = np.abs(np.diff(table / sizes[:, None], axis=0))[0]
    by_chance = np.sqrt(2 / np.pi * table.sum(axis=0) / sizes.prod())
    if (changes - by_chance).sum() / 2 < _MIN_SHARE:
        return None
    level = np.flatnonzero(common)[changes[: common.sum()].argmax()]
    return (
        f"It is '{printable(names[level])}' in {_shares(now == level, before == level, 'values')}."
    )


def _of_texts(old: Column, new: Column, chance: float) -> str | None:
    before, now = (np.array([len(text) for text in c.levels])[c.codes] for c in (old, new))
    if old.kind == new.kind and _differ(before, now, chance):
        lengths = (figure(np.median(each)) for each in (now, before))
        return "Its median length is {} characters, against {}.".format(*lengths)
    both = Column("", "text", np.empty(0), (*old.levels, *new.levels))
    has_word, words = both.words()
    samples = has_word[len(old.levels) + new.codes], has_word[old.codes]
    word = np.abs(np.ravel(samples[0].mean(axis=0) - samples[1].mean(axis=0))).argmax()
    flags = [each[:, word].toarray().ravel() > 0 for each in samples]
    if not _shares_differ(flags[0], flags[1], 2 * _MIN_SHARE, chance / len(words)):
        return None
    return f"The word '{printable(words[word])}' is in {_shares(flags[0], flags[1], 'values')}."
