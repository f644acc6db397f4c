"""A file as a typed table: the columns that the user named, and what was read."""

import re
from argparse import Namespace
from typing import NamedTuple

import pandas as pd

from skdrift._report.command.cells import folded
from skdrift._report.command.columns import parse_columns
from skdrift._report.command.dates import joined
from skdrift._report.command.files import find_separator, read_csv, read_parquet, read_text
from skdrift._report.target import is_numeric
from skdrift._schema import cells
from skdrift._schema.levels import is_free_text
from skdrift._schema.tables import read_table
from skdrift._text import counted, format_table, percent, printable

_MAX_CLASSES_SHOWN = 20
_NAMING = "target", "time", "label_time", "series", "drop", "categorical"  # Options for columns.


class LoadedFile(NamedTuple):
    """The columns, those that have a role such as "target", and what was done to read them."""

    frame: pd.DataFrame
    roles: dict[str, str]
    notes: list[str]
    series: list[str] | None = None

    def with_file_rows(self, message: str) -> str:
        """Return a message that counts the frame's rows from 0, with the file's row numbers."""
        rows = dict(enumerate(self.frame.index))
        return re.sub(r"(?<=\brow )\d+", lambda row: f"{rows.get(int(row[0]), row[0])}", message)

    def describe(self, target_kind: str = "auto") -> str:
        """Return the number of rows, each column's kind, and any classes with their counts."""
        target, table = self.roles["target"], read_table(self.frame)
        numeric, _ = is_numeric(self.frame[target], target_kind)
        frame = self.frame.dropna(subset=target)
        frame = frame if numeric else frame.astype({target: "string"})
        role_of = {name: role.replace("_", " ") for role, name in self.roles.items()}
        columns = []
        for position, (name, column) in enumerate(frame.items()):
            is_classes = name == target and not numeric
            kind = cells.Kind(cells.TEXT, declared=True) if is_classes else table.kind(position)
            role, gaps = role_of.get(name, ""), f"{column.isna().sum():,}"
            columns.append([printable(name), *_in_words(kind, column.dropna()), role, gaps])
        counts = frame[target].value_counts()
        classes = [
            [printable(label), f"{count:,}", percent(count / len(frame))]
            for label, count in counts.head(_MAX_CLASSES_SHOWN).items()
        ]
        if len(counts) > _MAX_CLASSES_SHOWN:
            classes.append([f"and {len(counts) - _MAX_CLASSES_SHOWN:,} more", "", ""])
        size = f"{counted(len(self.frame), 'row')} and {counted(frame.shape[1], 'column')}"
        parts = [
            "\n".join([f"Read {size}.", *self.notes]),
            format_table(["column", "kind", "values", "role", "gaps"], columns, n_left=4),
            format_table(["class", "rows", "share"], classes),
        ]
        return "\n\n".join(parts[:2] if numeric else parts)


def _in_words(kind: cells.Kind | None, values: pd.Series) -> tuple[str, str]:
    if kind is None or values.empty:
        return "empty", ""
    if kind.name == cells.TEXT and not kind.declared and is_free_text(values.tolist()):
        return "free text", f"{values.str.len().median():,.0f} characters, as a rule"
    if kind.name in cells.CATEGORIES:
        commonest = printable(values.value_counts().index[0])[:24]
        return "category", f"{counted(values.nunique(), 'level')}, such as '{commonest}'"
    if kind.name == cells.NUMBER:
        return "number", f"{float(values.min()):.8g} to {float(values.max()):.8g}"
    ends = (str(end).removesuffix(" 00:00:00") for end in (values.min(), values.max()))
    word = {cells.DURATION: "duration", cells.TIME: "time"}.get(kind.name, "date")
    return word, " to ".join(ends)


def load_file(options: Namespace) -> LoadedFile:
    """Read a file, or raise a ValueError that names the fault and the option that settles it.

    `options` gets the separator that was found, and the file's own spelling of each column named.
    """
    path, notes = options.file, list[str]()
    if not path.is_file():
        raise ValueError("This is a folder." if path.is_dir() else "There is no such file.")
    if not path.stat().st_size:
        raise ValueError("The file is empty.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".zip", ".zst", ".json", ".jsonl"):
        raise ValueError(f"A {path.suffix} file cannot be read. Save the table as CSV or Parquet.")
    if path.suffix.lower() in (".parquet", ".parq", ".pq"):
        frame, options.separator = read_parquet(path), None
    else:
        lines = read_text(path, options.encoding)
        options.separator = options.separator or find_separator(lines, options.target)
        frame = read_csv(lines, options, notes)
    if frame.empty:
        raise ValueError("The file has a header and no rows.")
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise ValueError(f"More than one column is named {repeated[0]!r}.")

    found = {option: _find(frame, option, getattr(options, option)) for option in _NAMING}
    if len(used := [name for option in _NAMING[:-1] for name in found[option]]) > len(set(used)):
        raise ValueError(
            "--series, --target, --time, --label-time and --drop must name different columns."
        )
    roles = {role: ",".join(found[role]) for role in _NAMING[:3] if found[role]}
    for role, name in roles.items():
        if name not in frame:
            frame = frame.assign(**{name: joined(frame[found[role]])}).drop(columns=found[role])
    options.categorical = found["categorical"] + found["series"]
    frame = parse_columns(frame.drop(columns=found["drop"]), roles, options, notes)
    return LoadedFile(frame, roles, notes, None if options.series is None else found["series"])


def _find(frame: pd.DataFrame, option: str, given: str | list[str] | None) -> list[str]:
    """Return the columns that an option names, in any letter case if that leaves no doubt."""
    found = []
    for text in [given] if isinstance(given, str) else given or []:
        is_whole = option == "target" or folded(text) in map(folded, frame)
        for name in [text] if is_whole else text.split(","):
            alike = [name] if name in frame else [c for c in frame if folded(c) == folded(name)]
            if len(alike) != 1:
                raise ValueError(
                    f"There is no column {name!r}. --{option.replace('_', '-')} must name one of "
                    f"{', '.join(map(repr, frame.columns))}."
                )
            found += alike
    return list(dict.fromkeys(found))
