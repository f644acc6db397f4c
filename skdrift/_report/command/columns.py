"""Turn the text of each column into the values that it spells, as its role allows."""

from argparse import Namespace

import numpy as np
import pandas as pd

from skdrift._report.command import dates, numbers
from skdrift._report.command.cells import settle, tidy, without_gaps
from skdrift._report.target import is_numeric
from skdrift._text import counted


def parse_columns(
    frame: pd.DataFrame, roles: dict[str, str], options: Namespace, notes: list[str]
) -> pd.DataFrame:
    """Return the frame with its text as numbers and dates where it spells them.

    Parquet has no separator, and its text stays text unless it has to be a time.
    """
    target, categorical, amounts = roles["target"], options.categorical, {}
    kind = "text" if target in categorical else options.target_kind
    labels, readings = _labels(frame[target], options, kind, notes)
    if readings is not None:
        amounts[target] = labels.drop_duplicates(), readings[~labels.duplicated()]
    # A row with no label is not used, so its other cells may hold anything.
    columns = dict(frame.loc[labels.index].drop(columns=target).items())
    for name, column in columns.items():
        is_time = name in roles.values()
        may_be_days = is_time and column.dtype.kind in "iu"  # Such as 20240131.
        if _is_typed(column) and name not in categorical and not may_be_days:
            continue
        columns[name] = column = column.astype("string")
        distinct = without_gaps(column.drop_duplicates(), options, among_numbers=True)
        text = without_gaps(column, options)
        if not is_time and (name in categorical or options.separator is None):
            columns[name] = text.astype("category") if name in categorical else text
        elif not is_time and (clocks := dates.read_clocks(distinct)) is not None:
            columns[name] = text if clocks.hasnans else _spread(clocks, distinct, column)
        elif dates.are_dates(distinct, is_time):
            columns[name] = _spread(dates.to_dates(distinct, options.date_order), distinct, column)
        elif numbers.are_numbers(distinct, readings := numbers.read_amounts(distinct)):
            amounts[name] = distinct, readings
        else:
            columns[name] = text

    columns[target] = labels
    usual = numbers.usual_decimal((readings for _, readings in amounts.values()), options.separator)
    for name, (distinct, readings) in amounts.items():
        decimal = options.decimal or (usual if readings.notna().all(axis=None) else None)
        values = settle(distinct, readings, "--decimal", decimal)
        columns[name] = _spread(values, distinct, columns[name]).rename(name)
    columns = {name: _with_gaps(column, options, notes) for name, column in columns.items()}
    for name in roles.values():
        if name == target:  # Nullable types, so that the gaps do not turn the class 1 into 1.0.
            columns[name] = columns[name].dropna().convert_dtypes()
        elif columns[name].dtype.kind in "fiu":
            columns[name] = dates.excel_dates(columns[name], options.excel_dates, notes)
    return pd.DataFrame(columns, frame.index)[frame.columns]


def _with_gaps(column: pd.Series, options: Namespace, notes: list[str]) -> pd.Series:
    """Return numbers with a gap for each that `--missing` names, and for each infinity."""
    if column.dtype.kind not in "fiu":
        return column
    if len(rows := column.index[column.isin([np.inf, -np.inf])]):
        notes.append(
            f"Took infinity, in {counted(len(rows), 'row')} of the column {column.name!r}, as "
            f"missing. The first is row {rows[0]:,}."
        )
    codes = pd.to_numeric(pd.Series(options.missing or []), errors="coerce").dropna()
    return column.mask(column.isin([np.inf, -np.inf, *codes]))


def _is_typed(column: pd.Series) -> bool:
    return column.dtype.kind in "fiubMm" or pd.api.types.infer_dtype(column) == "time"


def _spread(values: pd.Series, distinct: pd.Series, column: pd.Series) -> pd.Series:
    """Return a value for each row of a column, from one for each distinct text."""
    return values.set_axis(distinct).reindex(column).set_axis(column.index)


def _labels(
    column: pd.Series, options: Namespace, kind: str, notes: list[str]
) -> tuple[pd.Series, pd.DataFrame | None]:
    """Return the labels of the rows that have one, and their readings if they spell numbers.

    `kind` is "text", or as for `is_numeric`.
    """
    labels, readings = column.dropna(), None
    if kind == "text" or not _is_typed(labels):
        written = tidy(labels.astype("string")).dropna()
        labels = without_gaps(written, options)
        if kind in ("auto", "numbers") and (lengths := dates.read_durations(labels)) is not None:
            labels = lengths
        elif kind != "text":
            readings = _label_numbers(labels, options, kind)
            labels = _merge_spellings(labels, notes) if readings is None else labels[readings.index]
        for text, count in written.drop(labels.index).value_counts().items():
            notes.append(
                f"Took the label {text!r}, in {counted(count, 'row')}, as missing. "
                f"If it is a class, pass --missing ''."
            )
    if labels.dtype.kind == "m":
        notes.append(f"Took the lengths of time in {column.name!r} as seconds.")
        labels = labels.dt.total_seconds()
    return labels, readings


def _label_numbers(labels: pd.Series, options: Namespace, kind: str) -> pd.DataFrame | None:
    """Return the readings of the labels that are not gaps, or None if they are not numbers."""
    readings = numbers.read_numbers(labels)
    if not readings.notna().any(axis=1).all():
        readings = numbers.read_amounts(without_gaps(labels, options, among_numbers=True))
        values = readings["point"].fillna(readings["comma"]).dropna()
        # The cells that are numbers decide, as they would in a file that had no others.
        are_most, finite = len(values) > len(readings) / 2, values[values.abs() < np.inf]
        if kind != "numbers" and not (are_most and is_numeric(finite, kind)[0]):
            return None
    are_long = labels.str.fullmatch(r"-?\d{16,}").any()  # Floats would merge such classes.
    return None if are_long and kind != "numbers" else readings


def _merge_spellings(labels: pd.Series, notes: list[str]) -> pd.Series:
    """Return the labels without variants of case or a final full stop."""
    usual: dict[str, str] = {}
    for text in labels.value_counts().index:
        if (spelling := usual.setdefault(text.casefold().rstrip("."), text)) != text:
            notes.append(f"Took the label {text!r} as {spelling!r}.")
            labels = labels.replace(text, spelling)
    return labels
