"""What one value of a table means: its kind, and the numbers or the level that stand for it."""

import calendar
import datetime as dt
import math
import re
import sys
import uuid
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from skdrift._schema.spelling import looks_like, parse

NUMBER = "numbers"
TEXT = "text"
ID = "numeric ids"  # A category whose levels are numbers.
ONE_HOT = "text with a number for every level"
DATE = "dates with no time zone"
ZONED_DATE = "dates with a time zone"
TIME = "times of day"
DURATION = "durations"
CATEGORIES = (TEXT, ID)
MOMENTS = (DATE, ZONED_DATE, TIME)
IN_SECONDS = (DATE, ZONED_DATE, DURATION)

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MOMENT_PARTS = (
    *(f"{wave} of the {cycle}" for cycle in ("day", "half-day", "year") for wave in ("cos", "sin")),
    *WEEKDAYS,
)
# A moment is read as those parts, and then its seconds since 1970.
NO_MOMENT = (math.nan,) * (len(MOMENT_PARTS) + 1)
_EPOCH = dt.date(1970, 1, 1).toordinal()

# In a column of text these are levels like any other, since NA may be Namibia.
_GAP_WORDS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing", "?", "-"]
)
_CAST_GAPS = ("nan", "NaT", "<NA>")  # What a cast to text makes of a gap.
MAX_CHARACTERS = 2**22
_PADDED = re.compile(r"\s*0\d")
_DAYLIGHT_SAVING = dt.timedelta(hours=1)


class Kind(NamedTuple):
    """What a column holds."""

    name: str
    zone: dt.tzinfo | None = None  # Zoned dates are read by the clock of the column's first.
    declared: bool = False  # Whether the user has called it a category.
    # If text is read as numbers or dates as well as a category, the name of that kind.
    spells: str | None = None

    @property
    def numeric(self) -> str | None:
        """The name of the kind as which the column gives numbers, if it does."""
        return self.spells if self.name in CATEGORIES else self.name


NUMBERS = Kind(NUMBER)


class BadCell(ValueError, TypeError):
    """A value that cannot be read. Whoever knows its row and column words the message."""


class Infinite(BadCell):
    """A number that is infinite, or would be as a float."""


class TooLong(BadCell):
    """A text of more than `MAX_CHARACTERS`."""


class Misfit(BadCell):
    """A value of another kind than its column's."""


def is_missing(value: Any) -> bool:
    """Return whether a value is None, NaN, or one of numpy's or pandas' markers."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def kind_of(value: Any, declared: bool = False) -> Kind | None:
    """Return the kind of column that a value suggests, or None if it plainly means a gap."""
    if isinstance(value, str):
        if value.strip().lower() in _GAP_WORDS:
            return None
        return Kind(TEXT, declared=True) if declared else _kind_of_text(value)
    if is_missing(value):
        return None
    if isinstance(value, uuid.UUID):
        return Kind(TEXT, declared=True)
    if isinstance(value, dt.datetime) and value.tzinfo is not None:
        kind = Kind(ZONED_DATE, value.tzinfo)
    elif isinstance(value, dt.date | np.datetime64) or hasattr(value, "start_time"):  # A Period.
        kind = Kind(DATE)
    elif isinstance(value, dt.time):
        kind = Kind(TIME)
    elif isinstance(value, dt.timedelta | np.timedelta64):
        kind = Kind(DURATION)
    elif declared and isinstance(value, Hashable) and not hasattr(value, "__float__"):
        kind = Kind(TEXT)
    elif math.isnan(to_number(value)):
        return None
    else:
        return Kind(ID, declared=True) if declared else NUMBERS
    return Kind(TEXT, declared=True) if declared else kind


def _kind_of_text(text: str) -> Kind:
    spelt = parse(text)
    if isinstance(spelt, dt.datetime):
        return Kind(TEXT, spelt.tzinfo, spells=ZONED_DATE if spelt.tzinfo else DATE)
    return Kind(TEXT, spells=None if spelt is None else NUMBER)


def is_code(level: Any, kind: Kind) -> bool:
    """Return whether a level in a column of numbers or dates as text is neither, or is 0-padded."""
    return kind_of(level) is not None and (
        to_spelt(level, kind) is None or (kind.spells == NUMBER and bool(_PADDED.match(level)))
    )


def misread(levels: Iterable[Any], kind: Kind) -> list[str]:
    """Return the levels that look like numbers or dates, and are not read so."""
    suspects = filter(looks_like, levels)
    return [text for text in suspects if not kind.spells or to_spelt(text, kind) is None]


def kind_of_level(value: Any, declared: bool = False) -> Kind | None:
    """Return `kind_of` a value whose dtype is a category, in which "none" is a level too."""
    if isinstance(value, str) and value.strip() and (declared or value not in _CAST_GAPS):
        kind = Kind(TEXT) if declared else _kind_of_text(value)
        # Users often cast all text to categories, so decimals and dates are still parsed.
        return kind if kind.spells and not value.strip().isdigit() else kind._replace(declared=True)
    return kind_of(value, declared=True)


def read(value: Any, kind: Kind) -> Any:
    """Return a value of a column of this kind: a level, a float, or a moment."""
    if kind.name == TEXT and isinstance(value, str):
        return _to_level(value)
    own = kind_of(value, kind.declared)
    if own is not None and own.name != kind.name:
        if kind.name == own.spells:
            return read_spelt(value, kind)
        if fit(kind.spells, own.name if own.name != ID else NUMBER):
            return _to_level(_to_text(value).removesuffix(".0"))
        raise Misfit
    if own is None:
        if kind.name in CATEGORIES:
            return None
        return NO_MOMENT if kind.name in MOMENTS else math.nan
    if kind.name == NUMBER:
        return to_number(value)
    if kind.name == TEXT:
        return _to_level(_to_text(value))
    if kind.name == ID:
        return int(value) if value == int(value) else float(value)
    if kind.name == DURATION:
        is_numpy = isinstance(value, np.timedelta64)
        return float(value / np.timedelta64(1, "s")) if is_numpy else value.total_seconds()
    return _moment_parts(value.astimezone(kind.zone) if kind.zone else value)


def read_spelt(value: Any, kind: Kind) -> Any:
    """Return the number or the moment in a value that may be text. Other text is a gap."""
    name, spelt = kind.numeric, to_spelt(value, kind)
    if spelt is None:
        return math.nan if name == NUMBER else NO_MOMENT
    return to_number(spelt) if name == NUMBER else _moment_parts(spelt)


def to_spelt(value: Any, kind: Kind) -> Any:
    """Return the number or the date, by the column's clock, that a value is or spells; or None."""
    spelt: Any = parse(value) if isinstance(value, str) else value
    own = kind_of(spelt)
    if own is None or not fit(kind.numeric, own.name):
        return None
    if not (own.zone and kind.zone):
        return spelt
    # Text gives only an offset, and one that is within an hour of the first is the same zone's.
    try:
        local = spelt.astimezone(kind.zone)
    except OverflowError:  # The last day of the year 9999, which stands for never.
        return spelt
    near = kind.spells and abs(local.utcoffset() - spelt.utcoffset()) <= _DAYLIGHT_SAVING
    return spelt if near else local


def fit(name: str | None, other: str | None) -> bool:
    """Return whether two kinds are both numbers, or both dates."""
    return name == other == NUMBER or {name, other} <= {DATE, ZONED_DATE}


def magnitude(value: Any, kind: Kind) -> float:
    """Return a value of a column of numbers, or of a kind `IN_SECONDS`, as one number."""
    found = read(value, kind)
    return found[-1] if kind.name in MOMENTS else found


def to_number(value: Any) -> float:
    """Return a number as a finite float or NaN."""
    try:
        if isinstance(value, np.complexfloating | np.bytes_):
            raise TypeError
        number = math.ldexp(value, 0)  # float() would read bytes too.
    except OverflowError:
        raise Infinite from None
    except (TypeError, ValueError):
        raise BadCell from None
    if math.isinf(number):
        raise Infinite
    return number


def quoted(value: Any) -> str:
    """Return a value as a message shows it."""
    if not isinstance(value, str):
        return repr(value)
    return repr(str(value) if len(value) <= 80 else f"{value[:60]}…")


def explain(error: BadCell, value: Any, kind: Kind | None) -> str:
    """Return the end of the message for a refused value, which says what to do about it."""
    if isinstance(error, Infinite):
        return "Use NaN or None for a value that is missing."
    if isinstance(error, TooLong):
        return f"It has {len(value):,} characters, and the limit is {MAX_CHARACTERS:,}."
    if isinstance(error, Misfit) and kind is not None:
        return (
            f"The column's first values were {kind.name}. Convert the column to one type, and use "
            f"None for a value that is missing."
        )
    return (
        f"Each argument must be a string, a number, a date, a time, a duration or None, not a "
        f"{type(value).__name__}."
    )


def _to_text(value: Any) -> str:
    """Spell a value that has been called a category, in one way for every library's dates."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, dt.timedelta):
        return f"{value.total_seconds():.15g} s"
    if isinstance(value, dt.datetime):
        value = value.astimezone(dt.UTC) if value.tzinfo else value
        return dt.datetime.isoformat(value, " ").removesuffix(" 00:00:00")
    return str(value)


def _to_level(text: str) -> str | None:
    if len(text) > MAX_CHARACTERS:
        raise TooLong
    return str.__str__(text) if text.strip() else None


def _moment_parts(value: Any) -> tuple[float, ...]:
    value = getattr(value, "start_time", value)
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
        if not isinstance(value, dt.date):  # Beyond the year 9999.
            raise BadCell
    day = seconds = 0.0
    if isinstance(value, dt.datetime | dt.time):
        day = math.tau * (value.hour + value.minute / 60 + value.second / 3600) / 24
        seconds = 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
        if offset := value.utcoffset():
            seconds -= offset.total_seconds()
    parts = [math.cos(day), math.sin(day), math.cos(2 * day), math.sin(2 * day)] + [0.0] * 9
    if isinstance(value, dt.date):
        days = value.toordinal() - dt.date(value.year, 1, 1).toordinal()
        year = math.tau * days / (365 + calendar.isleap(value.year))
        parts[4:6] = math.cos(year), math.sin(year)
        parts[6 + value.weekday()] = 1.0
        seconds += 86_400 * (value.toordinal() - _EPOCH)
    return *parts, seconds
