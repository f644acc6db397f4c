"""A column's text: which cells are gaps, and the errors for cells that are wrong or ambiguous.

A column is a pandas Series of text, named after the column and indexed by the row of the file.
"""

import re
import unicodedata
from argparse import Namespace

import pandas as pd

_GAPS = r"(?i:na|#?n/a|nan|nat|<na>|null|\\n|\?)"
_SPREADSHEET_ERRORS = r"#¡?[A-Z/0]+[!?]|#NV|###+|Err:\d{3}"  # Such as #DIV/0! and #WERT!.
# These may be real categories, so they are gaps only among numbers and dates.
_GAPS_AMONG_NUMBERS = r"(?i:none)|--?|[.–—]"
# Unicode's NFKC form would turn 10² into 102, so superscripts and subscripts are kept out of it.
_ON_THE_LINE = re.compile("[^²³¹⁰-₟]+")
_EXPECTED = {
    "--decimal": ("numbers", "numbers with another decimal mark"),
    "--date-order": ("dates", "dates in the order {}"),
}


def tidy(cells: pd.Series) -> pd.Series:
    """Return text without outer spaces or typographic variants; an empty cell is missing."""
    tidied = {text: _plain(text) or None for text in cells.dropna().unique()}
    return cells.map(tidied).astype("string")


def folded(name: str) -> str:
    """Return a name in the form in which it is compared, whatever its case."""
    return _plain(name).casefold()


def _plain(text: str) -> str:
    if not text.isascii():
        text = _ON_THE_LINE.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    return text.strip(" \t\r\n\0\ufeff")


def without_gaps(cells: pd.Series, options: Namespace, among_numbers: bool = False) -> pd.Series:
    """Return the cells that are not gaps."""
    cells = cells.dropna()
    if options.missing:
        return cells[~cells.str.lower().isin([text.lower() for text in options.missing])]
    gaps = [_GAPS, _SPREADSHEET_ERRORS, *[_GAPS_AMONG_NUMBERS] * among_numbers]
    return cells[~cells.str.fullmatch(f"(?:{'|'.join(gaps)})")]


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
