"""Give each column of a file its type, according to its cells and its role."""

from collections.abc import Collection, Mapping

import pandas as pd

from skdrift._report.command import cells
from skdrift._report.command.cells import Spelling
from skdrift.evaluate._text import counted


def type_columns(
    frame: pd.DataFrame,
    roles: Mapping[str, str],
    categorical: Collection[str],
    spelling: Spelling,
    separator: str | None,
    notes: list[str],
) -> pd.DataFrame:
    """Return the frame with its text as numbers, dates and categories, and add to the notes.

    `separator` is None for Parquet, whose text stays text unless it has to be a time.
    """
    target, times = roles["target"], [name for role, name in roles.items() if role != "target"]
    labels = _labels(frame[target], spelling, target in categorical, notes)
    # A row with no label is not used, and may be a total or a row of units.
    labelled = frame.loc[labels.index]
    columns = {name: labelled[name] for name in frame if name != target}
    texts, kinds = {}, {}
    for name, column in columns.items():
        if name in categorical or not _is_typed(column):
            texts[name] = column.astype("string").dropna()
            distinct = cells.without_gaps(texts[name].drop_duplicates(), spelling, True)
            if name in times:
                kinds[name] = cells.kind_of_time(distinct), distinct
            elif separator is not None and name not in categorical:
                kinds[name] = cells.kind_of(distinct), distinct

    numbers = [distinct for kind, distinct in kinds.values() if kind == "number"]
    file_style = cells.decimal_style(numbers, separator)
    for name, column in texts.items():
        kind, distinct = kinds.get(name, ("category", None))
        if kind == "category":
            columns[name] = cells.without_gaps(column, spelling)
            continue
        if kind == "number":
            values = cells.to_numbers(distinct, spelling.decimal, file_style)
        else:
            values = cells.to_dates(distinct, spelling.date_order)
        columns[name] = values.set_axis(distinct).reindex(column).set_axis(column.index)
    columns[target] = labels
    return pd.DataFrame({name: columns[name].reindex(frame.index) for name in frame})


def _is_typed(column: pd.Series) -> bool:
    return column.dtype.kind in "fiubMm"


def _labels(column: pd.Series, spelling: Spelling, as_text: bool, notes: list[str]) -> pd.Series:
    """Return the labels of the rows that have one, with one spelling for each class."""
    labels = column.dropna()
    if as_text or not _is_typed(labels):
        written = cells.tidy(labels.astype("string")).dropna()
        labels = cells.without_gaps(written, spelling)
        for text, count in written.drop(labels.index).value_counts().items():
            notes.append(
                f"Took the label {text!r}, in {counted(count, 'row')}, as missing. "
                f"If it is a class, pass --missing ''."
            )
        if as_text:
            return labels
        if not cells.are_numbers(labels):
            labels, changes = cells.merge_spellings(labels)
            notes += [f"Took the label {old!r} as {new!r}." for old, new in changes.items()]
            return labels
        labels = cells.to_numbers(labels, spelling.decimal, None)
    # Nullable types, so that the gaps do not turn the class 1 into 1.0.
    return labels.convert_dtypes()
