"""A file as a typed table: its header, the columns that the user named, and what was read."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from skdrift._report.command.cells import Spelling, tidy
from skdrift._report.command.columns import type_columns
from skdrift._report.command.files import is_parquet, read_csv, read_parquet
from skdrift.evaluate._text import counted, format_table, percent, printable

_MAX_TITLE_ROWS = 50
_MAX_CLASSES_SHOWN = 20


class Table(NamedTuple):
    """The columns, those that have a role such as "target", and what was done to read them."""

    frame: pd.DataFrame
    roles: dict[str, str]
    notes: list[str]

    def with_file_rows(self, message: str) -> str:
        """Return a message that counts the frame's rows from 0, with the file's row numbers."""
        rows = dict(enumerate(self.frame.index))
        return re.sub(r"(?<=\brow )\d+", lambda row: f"{rows.get(int(row[0]), row[0])}", message)

    def describe(self) -> str:
        """Return the number of rows, each column's kind, and the classes with their counts."""
        frame = self.frame[self.frame[self.roles["target"]].notna()]
        role_of = {name: role.replace("_", " ") for role, name in self.roles.items()}
        gaps = frame.isna().sum()
        frame = frame.astype({self.roles["target"]: "string"})
        columns = [
            [printable(name), *_kind_and_values(column), role_of.get(name, ""), f"{gaps[name]:,}"]
            for name, column in frame.items()
        ]
        counts = frame[self.roles["target"]].value_counts()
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
        return "\n\n".join(parts)


def _kind_and_values(column: pd.Series) -> tuple[str, str]:
    values = column.dropna()
    if values.empty:
        return "empty", ""
    if column.dtype.kind in "Mm":
        ends = (str(end).removesuffix(" 00:00:00") for end in (values.min(), values.max()))
        return "date" if column.dtype.kind == "M" else "duration", " to ".join(ends)
    if column.dtype.kind in "fiu":
        return "number", f"{values.min():.8g} to {values.max():.8g}"
    commonest = printable(values.value_counts().index[0])[:24]
    return "category", f"{counted(values.nunique(), 'level')}, such as '{commonest}'"


def read_table(
    path: Path,
    roles: Mapping[str, str | None],
    spelling: Spelling,
    *,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    separator: str | None = None,
    encoding: str = "utf-8",
) -> Table:
    """Read a file, or raise a ValueError that names the fault and the option that settles it."""
    notes: list[str] = []
    if is_parquet(path):
        frame, separator = read_parquet(path), None
        frame.index += 1
        frame = frame.loc[:, ~frame.columns.str.startswith("__index_level_")]
    else:
        lines, separator = read_csv(path, separator, encoding)
        frame = _under_header(lines, str(roles["target"]), notes)
    if frame.empty:
        raise ValueError("The file has a header and no rows.")

    named = {role: _find(frame, role, name) for role, name in roles.items() if name is not None}
    dropped, codes = _find_all(frame, "drop", drop), _find_all(frame, "categorical", categorical)
    if len({*named.values(), *dropped}) < len(named) + len(set(dropped)):
        raise ValueError("--target, --time, --label-time and --drop must name different columns.")
    frame = frame.drop(columns=dropped)
    frame = type_columns(frame, named, codes, spelling, separator, notes)
    return Table(frame, named, notes)


def _under_header(lines: pd.DataFrame, target: str, notes: list[str]) -> pd.DataFrame:
    """Return the rows below the line that names the target, without the empty ones."""
    lines = lines.apply(tidy).set_axis(range(1, len(lines) + 1)).dropna(how="all")
    top = lines.head(_MAX_TITLE_ROWS)
    widths = top.notna().sum(axis=1)
    if top.empty or widths.max() < 2:
        raise ValueError("No line has two cells or more. If that is wrong, pass --separator.")
    names_target = top.apply(lambda cells: cells.str.casefold()).isin([_folded(target)])
    # A title may name the target too, so the header is the fullest line that does.
    header_row = (widths + names_target.any(axis=1) * lines.shape[1]).idxmax()
    header, rows = lines.loc[header_row], lines.loc[header_row + 1 :]
    if n_titles := int((lines.index < header_row).sum()):
        notes.append(f"Skipped {counted(n_titles, 'line')} above the header.")

    beyond = rows.loc[:, header.last_valid_index() :].iloc[:, 1:].dropna(how="all")
    if len(beyond) and names_target.any(axis=None):
        raise ValueError(
            f"Row {beyond.index[0]:,} has more cells than the header: "
            f"{rows.loc[beyond.index[0]].dropna().tolist()}. Put quotes around a cell that holds "
            f"the separator, give every column a name, or pass --separator."
        )
    if n_unnamed := int((header.isna() & rows.notna().any()).sum()):
        notes.append(f"Skipped {counted(n_unnamed, 'column')} with no name, such as an index.")
    header = header.dropna()
    if header.duplicated().any() and names_target.any(axis=None):
        raise ValueError(f"More than one column is named {header[header.duplicated()].iloc[0]!r}.")
    return rows[header.index].set_axis(header.tolist(), axis="columns")


def _find(frame: pd.DataFrame, option: str, name: str) -> str:
    """Return the column of this name, in any letter case if that leaves no doubt."""
    if name in frame:
        return name
    alike = [column for column in frame if _folded(column) == _folded(name)]
    if len(alike) != 1:
        raise ValueError(
            f"There is no column {name!r}. --{option.replace('_', '-')} must name one of "
            f"{', '.join(map(repr, frame.columns))}."
        )
    return alike[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _find_all(frame: pd.DataFrame, option: str, names: Sequence[str]) -> list[str]:
    parts = [part for name in names for part in ([name] if name in frame else name.split(","))]
    return [_find(frame, option, part) for part in parts]
