"""Dates as people write them.

pandas is given one format at a time, and then only ISO 8601 days. Left to guess, it swaps days and
months, takes 70 for 2070 beside a month's name, and reads UTC+01:00 as -01:00.
"""

import pandas as pd

from skdrift._report.command.cells import misfit, refusal, settle
from skdrift._report.command.numbers import are_numbers, read_amounts

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
_DAY = (
    r"(?:\d{4}|\d\d?)[-/.]\d\d?[-/.](?:\d{4}|\d\d?)"
    rf"|\d\d?[- ]{_MONTH}[- ](?:\d{{4}}|\d\d)|{_MONTH} \d\d?,? \d{{4}}"
)
_CLOCK = r"\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?i: ?[ap]\.?m\b\.?)?"
_DATE = rf"^(?:[A-Za-z]+,? )??(?P<day>{_DAY})(?:,?[ T]+(?P<clock>{_CLOCK}) ?(?P<zone>.*))?$"
_OFFSET = r"^(?:UTC|GMT)? ?([-+](?:\d{4}|\d\d?(?::\d\d)?))(?: [A-Z(].*)?$"
_VERSION = r"\d\d?\.\d\d?\.\d"  # Such as 2.10.1, which has no year.
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
_REWRITTEN = {  # Forms that only a column named as a time may have. A month is its first day.
    rf"{_COMPACT}$": r"\1-\2-\3",
    rf"{_COMPACT}[T ]?(\d\d):?(\d\d)(Z?)$": r"\1-\2-\3 \4:\5\6",
    rf"{_COMPACT}[T ]?(\d\d):?(\d\d):?(\d\d)(Z?)$": r"\1-\2-\3 \4:\5:\6\7",
    r"^(\d{4})[-/M](\d\d?)$": r"\1-\2-01",
    r"^(\d\d?)[-/](\d{4})$": r"\2-\1-01",
    rf"^({_MONTH})[- ](\d{{4}})$": r"1 \1 \2",
}
_DURATION = r"(?:-?\d+ days?,? \+?|-)?\d+:[0-5]\d:[0-5]\d(?:\.\d+)?"
_FORMATS = ["%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y"]
_ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}
_EXCEL_EPOCH = pd.Timestamp("1899-12-30")
_EXCEL_DAYS = 29_221, 54_789  # From 1980 to 2050.


def joined(parts: pd.DataFrame) -> pd.Series:
    """Return one text from a date, or a year, month and day, and then a clock or its fields."""
    cells = parts.astype("string").replace(r"\.0$| 00:00:00$", "", regex=True)
    whole, *others = (column for _, column in cells.items())
    marks = "-- " if whole.dropna().str.fullmatch(r"\d{4}").all() else " "
    for mark, text in zip(marks.ljust(len(others), ":"), others, strict=False):
        whole = whole + mark + text.str.zfill(2)
    return whole.str.replace(r"( \d\d)$", r"\1:00", regex=True)  # An hour alone.


def read_durations(cells: pd.Series) -> pd.Series | None:
    """Return lengths of time such as 37:30:00, or None unless every cell is one."""
    return pd.to_timedelta(cells) if len(cells) and cells.str.fullmatch(_DURATION).all() else None


def read_clocks(cells: pd.Series) -> pd.Series | None:
    """Return times of day, with gaps for a few other cells; or else `read_durations`."""
    clocks = cells[cells.str.fullmatch(_CLOCK) & ~cells.str.fullmatch(r"\d+\.\d+")]
    # 18.05.24 could be a date, unless another cell has minutes that are no month and no day.
    are_no_dates = clocks.str.contains(r":|[mM]|^\d+\.(?:00|3[2-9]|[45])").any()
    if len(clocks) <= len(cells) / 2 or not are_no_dates:
        return read_durations(cells)
    times = pd.to_datetime("2000-01-01 " + _with_colons(clocks), format="mixed", errors="coerce")
    times = times.dt.time.reindex(cells.index)
    return lengths if times.hasnans and (lengths := read_durations(cells)) is not None else times


def _with_colons(clocks: pd.Series) -> pd.Series:
    with_seconds = clocks.str.replace(r"^(\d+)[:.](\d+)\.(\d)", r"\1:\2:\3", regex=True)
    return with_seconds.str.replace(r"^(\d+)\.", r"\1:", regex=True)


def excel_dates(days: pd.Series, are_dates: bool, notes: list[str]) -> pd.Series:
    """Return Excel's counts of days as dates if the user says so; else note that they may be."""
    if are_dates:
        if (bad := (days < 0) | (days > 100_000)).any():
            raise refusal(days[bad], "which is not one of Excel's dates. Omit --excel-dates.")
        return _EXCEL_EPOCH + pd.to_timedelta(days, unit="D").dt.round("s")
    if len(known := days.dropna()) and known.between(*_EXCEL_DAYS).all():
        row, date = next(iter(excel_dates(known.head(1), True, notes).items()))
        notes.append(
            f"Read the column {days.name!r} as plain numbers. If {days[row]:g}, in row {row:,}, "
            f"is Excel's date {date:%Y-%m-%d}, pass --excel-dates."
        )
    return days


def are_dates(cells: pd.Series, is_time: bool) -> bool:
    """Return whether most cells are dates. A time is dates or numbers, and may be 20240131."""
    if is_time:
        are_plain = are_numbers(cells, read_amounts(cells))
        return not are_plain or cells.str.match("|".join(_REWRITTEN)).all()
    return cells.str.match(_DATE).sum() > len(cells) / 2 >= cells.str.fullmatch(_VERSION).sum()


def to_dates(cells: pd.Series, date_order: str | None) -> pd.Series:
    """Return datetimes. Those with several offsets from UTC come in UTC."""
    parts = cells.replace(_REWRITTEN, regex=True).str.extract(_DATE)
    bad = parts["day"].isna()
    if len(cells) and (bad.all() or read_clocks(cells) is not None):
        raise refusal(
            cells,
            "and the column is read as dates such as 2024-01-31 09:30. Write them so or, if a time "
            "is spread over columns, name them all, as in --time Date,Clock.",
        )
    if bad.any():
        raise misfit(cells[bad], "dates such as 2024-01-31 09:30")
    zones = parts["zone"].fillna("").replace(["Z", "UTC", "GMT"], "+00:00")
    offsets = zones.str.extract(_OFFSET)[0].fillna("")
    if (bad := (zones != "") & (offsets == "")).any():
        raise refusal(cells[bad], "whose time zone is unclear. Write it as an offset, as +01:00.")
    if 0 < (bad := offsets == "").sum() < len(cells):
        raise misfit(cells[bad], "dates with a time zone")

    days = parts["day"].drop_duplicates()
    iso = _to_iso(days, cells[days.index], date_order).set_axis(days)
    clocks = _with_colons(parts["clock"].fillna("00:00"))
    within_day = clocks.str.replace(r"^24(?=[:0]+$)", "00", regex=True)
    texts = parts["day"].map(iso).astype("string") + " " + within_day + offsets
    dates = pd.to_datetime(texts, format="mixed", utc=offsets.nunique() > 1, errors="coerce")
    if (bad := dates.isna()).any():
        raise misfit(cells[bad], "dates")
    return dates + pd.to_timedelta(clocks.str.match("24").astype(int), "D")  # 24:00 ends its day.


def _to_iso(days: pd.Series, cells: pd.Series, date_order: str | None) -> pd.Series:
    """Rewrite days such as 31/01/2024, in the one order of fields that suits them all."""
    # A month is cut to three letters, and the fields are set apart by one space.
    words = days.str.lower().str.replace(r"([a-z]{3})?[a-z]*[-/., ]+", r"\1 ", regex=True)

    def read(formats: list[str]) -> pd.Series:
        tries = [pd.to_datetime(words, format=layout, errors="coerce") for layout in formats]
        return pd.concat(tries).dropna().groupby(level=0).first().dt.strftime("%Y-%m-%d")

    readings = pd.DataFrame({k: read(_FORMATS + own) for k, own in _ORDERS.items()}, days.index)
    return settle(cells, readings, "--date-order", date_order)
