"""Numbers as people write them: with either decimal mark, thousands, units and brackets."""

from collections.abc import Iterable

import pandas as pd

from skdrift._report.command.cells import settle

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # Before decimals, and between thousands.
_UNIT = r"[$€£¥₹%]|(?<=\d) [^\W\d]+\.?$"
_FEW_LEVELS = 16


def read_numbers(texts: pd.Series) -> pd.DataFrame:
    """Return each text's value with either decimal mark, or NaN."""
    readings = {}
    for style, (mark, group) in _MARKS.items():
        whole = rf"(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+)"
        number = rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
        digits = texts[texts.str.fullmatch(number)].str.replace(f"[{group} '’]", "", regex=True)
        readings[style] = digits.str.replace(mark, ".").astype(float)
    return pd.DataFrame(readings, texts.index)


def read_amounts(cells: pd.Series) -> pd.DataFrame | None:
    """Return `read_numbers` without a unit that the cells share, or None if most are no numbers."""
    texts = cells.str.replace("−", "-")
    if not texts.str.fullmatch(r"[-+]?[\d.,]+").all():
        units = texts.astype(object).str.findall(_UNIT).explode().dropna().unique()
        texts = texts.str.replace(units[0], "").str.strip() if len(units) == 1 else texts
        texts = texts.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)
    readings = read_numbers(texts)
    share = readings.notna().any(axis=1).mean()
    # A few levels, such as 0, 1, 2 and "3+", lose nothing as categories. Nor do postcodes.
    are_numbers = share == 1 or (share > 0.5 and len(cells) > _FEW_LEVELS)
    return readings if are_numbers and not texts.str.fullmatch(r"0\d{4,}").any() else None


def usual_decimal(columns: Iterable[pd.DataFrame], separator: str | None) -> str | None:
    """Return the decimal mark that the readings of a file's columns show it to use, if they do."""
    fits = (readings.notna().all() for readings in columns)
    shown = {fit.idxmax() for fit in fits if fit.sum() == 1}
    if separator == "," and "comma" not in shown:
        return "point"
    return shown.pop() if len(shown) == 1 else None


def to_numbers(
    cells: pd.Series, readings: pd.DataFrame, decimal: str | None, usual: str | None = None
) -> pd.Series:
    """Return floats. `decimal` is the user's word, and `usual` settles only what is in doubt."""
    decimal = decimal or (usual if readings.notna().all(axis=None) else None)
    return settle(cells, readings, "--decimal", decimal)
