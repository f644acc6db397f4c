"""Turn the text of each column into the values that it spells, as its role allows."""

from collections.abc import Collection, Mapping

import pandas as pd

from skdrift._report.command.cells import Spelling, tidy, without_gaps
from skdrift._report.command.dates import are_dates, to_dates
from skdrift._report.command.numbers import read_amounts, read_numbers, to_numbers, usual_decimal
from skdrift._text import counted

_FEW_LABELS = 20  # More, if all are like "$1,200", are amounts and not names.


def parse_columns(
    frame: pd.DataFrame,
    roles: Mapping[str, str],
    categorical: Collection[str],
    spelling: Spelling,
    separator: str | None,
    notes: list[str],
) -> pd.DataFrame:
    """Return the frame with its text as numbers and dates where it spells them.

    `separator` is None for Parquet, whose text stays text unless it has to be a time.
    """
    target = roles["target"]
    labels = _labels(frame[target], spelling, target in categorical, notes)
    # A row with no label is not used, and may be a total or a row of units.
    columns = dict(frame.loc[labels.index].drop(columns=target).items())
    amounts = {}
    for name, column in columns.items():
        if _is_typed(column) and name not in categorical:
            continue
        columns[name] = column = column.astype("string")
        distinct = without_gaps(column.drop_duplicates(), spelling, among_numbers=True)
        is_time = name in roles.values()
        if not is_time and name in categorical:
            columns[name] = without_gaps(column, spelling).astype("category")
        elif not is_time and separator is None:
            columns[name] = without_gaps(column, spelling)
        elif are_dates(distinct, is_time):
            columns[name] = _spread(to_dates(distinct, spelling.date_order), distinct, column)
        elif (readings := read_amounts(distinct)) is not None:
            amounts[name] = distinct, readings
        else:
            columns[name] = without_gaps(column, spelling)

    usual = usual_decimal((readings for _, readings in amounts.values()), separator)
    for name, (distinct, readings) in amounts.items():
        values = to_numbers(distinct, readings, spelling.decimal, usual)
        columns[name] = _spread(values, distinct, columns[name])
    return pd.DataFrame(columns | {target: labels}, frame.index)[frame.columns]


def _is_typed(column: pd.Series) -> bool:
    return column.dtype.kind in "fiubMm" or pd.api.types.infer_dtype(column) == "time"


def _spread(values: pd.Series, distinct: pd.Series, column: pd.Series) -> pd.Series:
    """Return a value for each row of a column, from one for each distinct text."""
    return values.set_axis(distinct).reindex(column).set_axis(column.index)


def _labels(column: pd.Series, spelling: Spelling, as_text: bool, notes: list[str]) -> pd.Series:
    """Return the labels of the rows that have one, with one spelling for each class."""
    labels = column.dropna()
    if as_text or not _is_typed(labels):
        written = tidy(labels.astype("string")).dropna()
        labels = without_gaps(written, spelling)
        for text, count in written.drop(labels.index).value_counts().items():
            notes.append(
                f"Took the label {text!r}, in {counted(count, 'row')}, as missing. "
                f"If it is a class, pass --missing ''."
            )
        if as_text:
            return labels
        readings = read_numbers(labels)
        if not (readings.abs() < 2**53).any(axis=1).all():  # Floats would merge longer codes.
            amounts = read_amounts(labels) if labels.nunique() > _FEW_LABELS else None
            if amounts is None or not (amounts.abs() < 2**53).any(axis=1).all():
                return _merge_spellings(labels, notes)
            readings = amounts
        labels = to_numbers(labels, readings, spelling.decimal)
    # Nullable types, so that the gaps do not turn the class 1 into 1.0.
    return labels.convert_dtypes()


def _merge_spellings(labels: pd.Series, notes: list[str]) -> pd.Series:
    """Return the labels without variants of case or a final full stop."""
    usual: dict[str, str] = {}
    for text in labels.value_counts().index:
        if (spelling := usual.setdefault(text.casefold().rstrip("."), text)) != text:
            notes.append(f"Took the label {text!r} as {spelling!r}.")
            labels = labels.replace(text, spelling)
    return labels
