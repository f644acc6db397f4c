"""Numbers and dates that arrive as text: those that can be read, and those that only look so."""

import datetime as dt
import math
import re
from typing import Any

_STARTS = frozenset("0123456789+-.")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d.*)?", re.ASCII)
_BEFORE_ZONE = re.compile(r" ?(UTC|GMT)(?=[-+])| (?=[-+])")
_UTC = re.compile(r" ?(UTC|GMT|[zZ])$")

_NUMERAL = re.compile(r"\s*[-+−$€£]*\s*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s*[%€]?\s*")
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATES = (
    r"\d{1,4}([-/.])\d{1,2}\2\d{2,4}",
    rf"\d\d?[- ]{MONTH}[a-z]*[- ]\d{{2,4}}",
    rf"{MONTH}[a-z]* \d\d?, \d{{4}}",
)
_CALENDAR = re.compile(rf"\s*((?:{'|'.join(_DATES)})([ T].*)?|\d\d?:\d\d(:[\d.]+)?)\s*")


def parse(text: str) -> float | dt.datetime | None:
    """Return the finite number or the ISO date that a text spells, if it does."""
    text = text.strip()
    if text[:1] not in _STARTS:
        return None
    if _NUMBER.fullmatch(text):
        return number if math.isfinite(number := float(text)) else None
    if not _ISO_DATE.fullmatch(text):
        return None
    try:
        return dt.datetime.fromisoformat(_UTC.sub("Z", _BEFORE_ZONE.sub("", text)))
    except ValueError:
        return None


def looks_like(level: Any) -> str | None:
    """Return what a piece of text looks like, if that is "numbers" or "dates"."""
    if not isinstance(level, str):
        return None
    return (
        "dates" if _CALENDAR.fullmatch(level) else "numbers" if _NUMERAL.fullmatch(level) else None
    )
