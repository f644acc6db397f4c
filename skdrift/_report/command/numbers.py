"""Numbers as people write them: with either decimal mark, thousands, units and brackets."""

import re
from collections.abc import Iterable

import pandas as pd

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # Before decimals, and between thousands.
_CURRENCY = r"(?:\b[A-Z]{1,2})?\$|[€£¥₹]|^(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)"
# Without a space only some letters are a unit, since 12A or 4th is a name.
_UNIT = rf"{_CURRENCY}|%|(?<=\d)(?: [^\W\d][\w/]*\.?| ?°[CF]?|[kmc][gml]|ms|kWh?)$"
_INFINITY = r"[-+]?(?i:inf|infinity|∞)"
_FEW_LEVELS = 16


def read_numbers(texts: pd.Series) -> pd.DataFrame:
    """Return each text's value with either decimal mark, or NaN."""
    readings = {}
    for style, (mark, group) in _MARKS.items():
        whole = rf"(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+)"
        number = rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
        digits = texts[texts.str.fullmatch(f"(?:{number}|{_INFINITY})")]
        digits = digits.str.replace(f"[{group} '’]", "", regex=True).str.replace("∞", "inf")
        readings[style] = digits.str.replace(mark, ".").astype(float)
    return pd.DataFrame(readings, texts.index)


def read_amounts(cells: pd.Series) -> pd.DataFrame:
    """Return `read_numbers` of cells that may share a unit, or be negative as in accounts."""
    texts = cells.str.replace("−", "-")
    units = texts[~texts.str.fullmatch(r"[-+]?[\d.,]+")].astype(object).str.findall(_UNIT)
    for unit in units.explode().value_counts().index[:1]:
        has_unit = texts.str.contains(unit, regex=False)
        # A bare 0.5 beside 50%, or 900 beside 1.2 k, is on another scale. The rarer form is unread.
        suits = has_unit == (has_unit.mean() >= 0.5)
        suits |= bool(re.match(_CURRENCY, unit)) or texts.str.fullmatch(f"(?:[0.,]+|{_INFINITY})")
        texts = texts.str.replace(unit, "").str.strip().where(suits, "")
    return read_numbers(texts.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True))


def are_numbers(cells: pd.Series, readings: pd.DataFrame) -> bool:
    """Return whether a column with these distinct cells is meant to hold numbers."""
    share = readings.notna().any(axis=1).mean()
    # A few levels, such as 0, 1, 2 and "3+", lose nothing as categories. Nor do postcodes.
    mostly = share == 1 or (share > 0.5 and len(cells) > _FEW_LEVELS)
    return mostly and not cells.str.fullmatch(r"0\d{4,}").any()


def usual_decimal(columns: Iterable[pd.DataFrame], separator: str | None) -> str | None:
    """Return the decimal mark that the readings of a file's columns show it to use, if they do."""
    fits = (readings.notna().all() for readings in columns)
    shown = {fit.idxmax() for fit in fits if fit.sum() == 1}
    if separator == "," and "comma" not in shown:
        return "point"
    return shown.pop() if len(shown) == 1 else None
