"""Text cells as numbers, dates or categories. What could be read in two ways is refused.

A column is a pandas Series of text, named after the column and indexed by the row of the file.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

_GAPS = ("na", "n/a", "#n/a", "nan", "nat", "<na>", "null", r"\n", "?")
# These may be real categories, so they are gaps only among numbers and dates.
_GAPS_AMONG_NUMBERS = ("none", "-", "--", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?")

_MARKS = {"point": ".", "comma": ","}
_NUMBERS = {
    style: rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][-+]?\d+)?"
    for style, mark, group in (("point", ".", ","), ("comma", ",", "."))
}
_ANY_NUMBER = f"(?:{'|'.join(_NUMBERS.values())})"
_FEW_LEVELS = 16
_UNIT = r"[$€£¥₹%]|(?<=\d) [^\W\d]+\.?$"

_TIME_OF_DAY = r"(?:,?[ T]+\d{1,2}:\d\d.*)?"
_VERSION = r"\d\d?\.\d\d?\.\d$"  # Such as 2.10.1, which has no year.
_NUMERIC_DATE = rf"(\d{{4}}|\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d?)({_TIME_OF_DAY})"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_NAMED_DATE = (
    rf"(?:[A-Za-z]+,? )?(?:\d\d?[- ]{_MONTH}[- ](?:\d{{4}}|\d\d)|{_MONTH} \d\d?,? \d{{4}})"
    + _TIME_OF_DAY
)
_ANY_DATE = rf"(?:{_NUMERIC_DATE}|{_NAMED_DATE})"
_COMPACT_DATE = r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"


class Spelling(NamedTuple):
    """How the file writes things, where the user has said."""

    missing: list[str] | None = None
    decimal: str | None = None
    date_order: str | None = None


def tidy(cells: pd.Series) -> pd.Series:
    """Return text without outer spaces or typographic variants; an empty cell is missing."""
    # Each distinct text is handled once.
    codes, texts = pd.factorize(cells)
    texts = pd.Series(texts, dtype="string").str.normalize("NFKC").str.strip(" \t\r\n\0\ufeff")
    tidied = np.append(texts.to_numpy(dtype=object), "")[codes]
    return pd.Series(tidied, cells.index, name=cells.name, dtype="string").where(tidied != "")


def without_gaps(cells: pd.Series, spelling: Spelling, among_numbers: bool = False) -> pd.Series:
    """Return the cells that are not gaps."""
    if spelling.missing is not None:
        gaps = [text.lower() for text in spelling.missing]
    else:
        gaps = [*_GAPS, *(_GAPS_AMONG_NUMBERS if among_numbers else ())]
    cells = cells.dropna()
    return cells[~cells.str.lower().isin(gaps)]


def kind_of(distinct: pd.Series) -> str:
    """Return "number", "date" or "category", by most of a column's distinct cells."""
    if distinct.empty:
        return "category"
    if distinct.str.fullmatch(_ANY_DATE).astype(bool).mean() > 0.5:
        return "category" if distinct.str.match(_VERSION).mean() > 0.5 else "date"
    numbers = _bare_numbers(distinct)
    share = numbers.str.fullmatch(_ANY_NUMBER).astype(bool).mean()
    # A few levels, such as 0, 1, 2 and "3+", lose nothing as categories.
    if share == 1 or (share > 0.5 and len(distinct) > _FEW_LEVELS):
        is_postcode = numbers.str.fullmatch(r"0\d{4,}").any()
        return "category" if is_postcode else "number"
    return "category"


def kind_of_time(distinct: pd.Series) -> str:
    """Return "number" or "date" for a column that has to be a time."""
    compact = distinct.str.fullmatch(_COMPACT_DATE).all()
    return "number" if kind_of(distinct) == "number" and not compact else "date"


def are_numbers(cells: pd.Series) -> bool:
    """Return whether every cell is a plain number."""
    return bool(cells.str.fullmatch(_ANY_NUMBER).all())


def decimal_style(columns: Iterable[pd.Series], separator: str | None) -> str | None:
    """Return the decimal mark that a file's columns of numbers show it to use, if they do."""
    shown = set()
    for cells in columns:
        if len(styles := _styles(_bare_numbers(cells))) == 1:
            shown.update(styles)
    if separator == "," and "comma" not in shown:
        return "point"
    return shown.pop() if len(shown) == 1 else None


def to_numbers(cells: pd.Series, decimal: str | None, file_style: str | None) -> pd.Series:
    """Return floats. `decimal` is the user's word, and `file_style` what other columns show."""
    texts = _bare_numbers(cells)
    styles = [decimal] if decimal else _styles(texts)
    if not styles or decimal:
        fits = max((texts.str.fullmatch(_NUMBERS[style]) for style in styles or _MARKS), key=np.sum)
        if not fits.all():
            mixed = re.fullmatch(_ANY_NUMBER, texts[~fits].iloc[0])
            raise _misfit(cells[~fits], "numbers with another decimal mark" if mixed else "numbers")
    if len(styles) > 1:
        marked = cells[texts.str.contains("[.,]")]
        if len(marked) and file_style is None:
            raise ValueError(
                f"{_cell(marked)}, where the mark could be a decimal one or could separate "
                f"thousands. Pass --decimal point or --decimal comma."
            )
        styles = [file_style or "point"]
    mark = _MARKS[styles[0]]
    numbers = texts.str.replace(rf"[^-+\deE{mark}]", "", regex=True).str.replace(mark, ".")
    return numbers.astype(float)


def _bare_numbers(cells: pd.Series) -> pd.Series:
    """Return cells with plain minus signs, and without a unit or currency that they all share."""
    texts = cells.str.replace("−", "-")
    if texts.str.fullmatch(r"[-+]?[\d.,]+").all():
        return texts
    units = texts.astype(object).str.findall(_UNIT).explode().dropna().unique()
    if len(units) == 1:
        texts = texts.str.replace(units[0], "").str.strip()
    return texts.str.replace(r"^\(([\d.,]+)\)$", r"-\1", regex=True).str.replace(
        r"^([\d.,]+)-$", r"-\1", regex=True
    )


def _styles(texts: pd.Series) -> list[str]:
    return [style for style, number in _NUMBERS.items() if texts.str.fullmatch(number).all()]


def to_dates(cells: pd.Series, date_order: str | None) -> pd.Series:
    """Return datetimes. Those with several offsets from UTC come in UTC."""
    texts = cells.str.replace(f"^{_COMPACT_DATE}$", r"\1-\2-\3", regex=True)
    texts = texts.str.replace(r"^(\d{4}-\d\d)$", r"\1-01", regex=True)
    if not (fits := texts.str.fullmatch(_ANY_DATE)).all():
        raise _misfit(cells[~fits], "dates such as 2024-01-31 09:30")
    numeric = texts.str.fullmatch(_NUMERIC_DATE) & ~texts.str.match(r"\d{4}")
    if numeric.any():
        texts[numeric] = _year_first(cells[numeric], date_order)
    offsets = texts.str.extract(r":\d\d(?:\.\d+)? ?(Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)$")[0]
    if offsets.notna().any() and offsets.isna().any():
        raise _misfit(cells[offsets.isna()], "dates with a time zone")
    named_zone = offsets.isna() & texts.str.contains(r"\d ?(?:[AP]M )?[A-Z]{3,4}$")
    if named_zone.any():
        raise ValueError(
            f"{_cell(cells[named_zone])}. Write its time zone as an offset, as +01:00."
        )
    in_utc = offsets.nunique() > 1
    dates = pd.to_datetime(texts, format="mixed", utc=in_utc, errors="coerce")
    # Asked for a 13th month, pandas would swap it with the day.
    bad = dates.isna() | texts.str.match(r"\d{4}[-/.](?:1[3-9]|[2-9]\d)")
    if bad.any():
        raise _misfit(cells[bad], "dates")
    return dates


def _year_first(cells: pd.Series, date_order: str | None) -> pd.Series:
    """Rewrite dates such as 31/01/2024, in the one order of fields that suits them all."""
    fields, readings = cells.str.extract(f"^{_NUMERIC_DATE}$"), {}
    orders = ["dmy"] if cells.str.match(r"\d+\.").all() else ["dmy", "mdy", "ymd"]
    for order in [date_order] if date_order else orders:
        year, month, day = (fields[order.index(letter)] for letter in "ymd")
        year = year.where(year.str.len() == 4, year.lt("69").map({True: "20", False: "19"}) + year)
        readings[order] = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
    valid = {
        order: pd.to_datetime(texts, format="%Y-%m-%d", errors="coerce").notna()
        for order, texts in readings.items()
    }
    possible = [order for order in readings if valid[order].all()]
    if not possible:
        order = max(valid, key=lambda order: valid[order].sum())
        raise _misfit(cells[~valid[order]], f"dates in the order {order}")
    differ = (readings[possible[0]] != readings[other] for other in possible[1:])
    if (rows := next((rows for rows in differ if rows.any()), None)) is not None:
        choices = " or ".join(f"--date-order {order}" for order in possible)
        raise ValueError(
            f"{_cell(cells[rows])}, which could be more than one date. Pass {choices}."
        )
    return readings[possible[0]] + fields[3]


def merge_spellings(cells: pd.Series) -> tuple[pd.Series, dict[str, str]]:
    """Return text without variants of case or a final full stop, and what became what."""
    usual: dict[str, str] = {}
    changes = {}
    for text in cells.value_counts().index:
        if (spelling := usual.setdefault(text.casefold().rstrip("."), text)) != text:
            changes[text] = spelling
    return cells.replace(changes), changes


def _cell(cells: pd.Series) -> str:
    return f"Row {cells.index[0]:,} of the column {cells.name!r} holds {cells.iloc[0]!r}"


def _misfit(cells: pd.Series, expected: str) -> ValueError:
    return ValueError(
        f"{_cell(cells)}, and the column is read as {expected}. Correct it; or pass --missing "
        f"with what a gap looks like, --categorical for a column of codes, or --drop."
    )
