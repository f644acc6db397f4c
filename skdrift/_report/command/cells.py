"""A column's text: its gaps, and the choice between readings. Doubt is refused.

A column is a pandas Series of text, named after the column and indexed by the row of the file.
"""

import unicodedata
from typing import NamedTuple

import pandas as pd

_GAPS = ("na", "n/a", "#n/a", "nan", "nat", "<na>", "null", r"\n", "?")
# These may be real categories, so they are gaps only among numbers and dates.
_GAPS_AMONG_NUMBERS = ("none", "-", "--", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
_EXPECTED = {
    "--decimal": ("numbers", "numbers with another decimal mark"),
    "--date-order": ("dates", "dates in the order {}"),
}


class Spelling(NamedTuple):
    """How the file writes things, where the user has said."""

    missing: list[str] | None = None
    decimal: str | None = None
    date_order: str | None = None


def tidy(cells: pd.Series) -> pd.Series:
    """Return text without outer spaces or typographic variants; an empty cell is missing."""
    tidied = {text: _plain(text) or None for text in cells.dropna().unique()}
    return cells.map(tidied).astype("string")


def folded(name: str) -> str:
    """Return a name in the form in which it is compared, whatever its case."""
    return _plain(name).casefold()


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip(" \t\r\n\0\ufeff")


def without_gaps(cells: pd.Series, spelling: Spelling, among_numbers: bool = False) -> pd.Series:
    """Return the cells that are not gaps."""
    gaps = spelling.missing or [*_GAPS, *(_GAPS_AMONG_NUMBERS if among_numbers else ())]
    return cells[~cells.str.lower().isin([text.lower() for text in gaps])].dropna()


def settle(cells: pd.Series, readings: pd.DataFrame, option: str, given: str | None) -> pd.Series:
    """Return the one reading that suits every cell, or the one that was `given`.

    `readings` has a column for each value of `option`, with a gap where a cell cannot be read so.
    """
    fits = (readings[[given]] if given else readings).notna()
    possible = readings[fits.columns[fits.all()]]
    if possible.columns.empty:
        best = fits.sum().idxmax()
        misfits = cells[~fits[best]]
        fits_another = bool(readings.loc[misfits.index[0]].notna().any())
        raise misfit(misfits, _EXPECTED[option][fits_another].format(best))
    if (differ := possible.ne(possible.iloc[:, 0], axis=0).any(axis=1)).any():
        choices = " or ".join(f"{option} {value}" for value in possible)
        raise refusal(cells[differ], f"which can be read in more than one way. Pass {choices}.")
    return possible.iloc[:, 0]


def misfit(cells: pd.Series, expected: str) -> ValueError:
    """Return the error for cells that are unlike the rest of their column."""
    return refusal(
        cells,
        f"and the column is read as {expected}. Correct it; or pass --missing with what a gap "
        f"looks like, --categorical for a column of codes, or --drop.",
    )


def refusal(cells: pd.Series, why: str) -> ValueError:
    """Return an error that names the first of these cells."""
    row, text = next(iter(cells.items()))
    return ValueError(f"Row {row:,} of the column {cells.name!r} holds {text!r}, {why}")
