"""Turn the text of each column into the values that it spells, as its role allows."""

from argparse import Namespace
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from skdrift._report.command import dates, numbers
from skdrift._report.command.cells import tidy, without_gaps
from skdrift._report.target import is_numeric
from skdrift._text import counted


def parse_columns(
    frame: pd.DataFrame,
    roles: Mapping[str, str],
    categorical: Collection[str],
    options: Namespace,
    separator: str | None,
    notes: list[str],
) -> pd.DataFrame:
    """Return the frame with its text as numbers and dates where it spells them.

    `separator` is None for Parquet, whose text stays text unless it has to be a time.
    """
    target = roles["target"]
    labels = _labels(
        frame[target], options, "text" if target in categorical else options.target_kind, notes
    )
    # A row with no label is not used, so its other cells may hold anything.
    columns = dict(frame.loc[labels.index].drop(columns=target).items())
    amounts = {}
    for name, column in columns.items():
        if _is_typed(column) and name not in categorical:
            continue
        columns[name] = column = column.astype("string")
        distinct = without_gaps(column.drop_duplicates(), options, among_numbers=True)
        is_time, text = name in roles.values(), without_gaps(column, options)
        if not is_time and name in categorical:
            columns[name] = text.astype("category")
        elif not is_time and separator is None:
            columns[name] = text
        elif not is_time and (clocks := dates.read_clocks(distinct)) is not None:
            columns[name] = text if clocks.hasnans else _spread(clocks, distinct, column)
        elif dates.are_dates(distinct, is_time):
            columns[name] = _spread(dates.to_dates(distinct, options.date_order), distinct, column)
        elif numbers.are_numbers(distinct, readings := numbers.read_amounts(distinct)):
            amounts[name] = distinct, readings
        else:
            columns[name] = text

    usual = numbers.usual_decimal((readings for _, readings in amounts.values()), separator)
    for name, (distinct, readings) in amounts.items():
        values = numbers.to_numbers(distinct, readings, options.decimal, usual)
        columns[name] = _spread(values, distinct, columns[name]).rename(name)
    columns = {name: _finite(column, notes) for name, column in columns.items()}
    for name in roles.values():
        if name != target and columns[name].dtype.kind in "fiu":
            columns[name] = dates.excel_dates(columns[name], options.excel_dates, notes)
    return pd.DataFrame(columns | {target: labels}, frame.index)[frame.columns]


def _finite(column: pd.Series, notes: list[str]) -> pd.Series:
    """Return the column with a gap for each infinity, which is what a division by 0 leaves."""
    if column.dtype.kind != "f" or not len(rows := column.index[column.abs() == np.inf]):
        return column
    notes.append(
        f"Took infinity, in {counted(len(rows), 'row')} of the column {column.name!r}, as missing. "
        f"The first is row {rows[0]:,}."
    )
    return column.drop(rows).reindex(column.index)


def _is_typed(column: pd.Series) -> bool:
    return column.dtype.kind in "fiubMm" or pd.api.types.infer_dtype(column) == "time"


def _spread(values: pd.Series, distinct: pd.Series, column: pd.Series) -> pd.Series:
    """Return a value for each row of a column, from one for each distinct text."""
    return values.set_axis(distinct).reindex(column).set_axis(column.index)


def _labels(column: pd.Series, options: Namespace, kind: str, notes: list[str]) -> pd.Series:
    """Return the labels of the rows that have one. `kind` is "text", or as for `is_numeric`."""
    labels = column.dropna()
    if kind == "text" or not _is_typed(labels):
        written = tidy(labels.astype("string")).dropna()
        labels = without_gaps(written, options)
        values = None if kind == "text" else _label_numbers(labels, options, kind)
        kept = labels if values is None else values
        for text, count in written.drop(kept.index).value_counts().items():
            notes.append(
                f"Took the label {text!r}, in {counted(count, 'row')}, as missing. "
                f"If it is a class, pass --missing ''."
            )
        if values is None:
            return labels if kind == "text" else _merge_spellings(labels, notes)
        labels = values.rename(column.name)
    # Nullable types, so that the gaps do not turn the class 1 into 1.0.
    return _finite(labels, notes).dropna().convert_dtypes()


def _label_numbers(labels: pd.Series, options: Namespace, kind: str) -> pd.Series | None:
    """Return the labels as numbers, or None if they name classes. Refuse a word among amounts."""
    readings = numbers.read_numbers(labels)
    if not readings.notna().any(axis=1).all():
        labels = without_gaps(labels, options, among_numbers=True)
        readings = numbers.read_amounts(labels)
        values = readings["point"].fillna(readings["comma"]).dropna()
        # The cells that are numbers decide, as they would in a file that had no others.
        is_mostly = len(values) > len(labels) / 2
        if kind != "numbers" and not (
            is_mostly and is_numeric(values[values.abs() < np.inf], kind)[0]
        ):
            return None
    if kind != "numbers" and labels.str.fullmatch(r"-?\d{16,}").any():  # Floats would merge these.
        return None
    return numbers.to_numbers(labels, readings, options.decimal)


def _merge_spellings(labels: pd.Series, notes: list[str]) -> pd.Series:
    """Return the labels without variants of case or a final full stop."""
    usual: dict[str, str] = {}
    for text in labels.value_counts().index:
        if (spelling := usual.setdefault(text.casefold().rstrip("."), text)) != text:
            notes.append(f"Took the label {text!r} as {spelling!r}.")
            labels = labels.replace(text, spelling)
    return labels
