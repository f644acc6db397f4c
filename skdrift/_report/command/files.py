"""A CSV or Parquet file as a frame, indexed by the row of the file. A CSV's cells are text."""

import csv
import glob
import gzip
import io
import zlib
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from skdrift._report.command.cells import folded, tidy
from skdrift._text import counted

_MAX_TITLE_ROWS = 50


def read_parquet(path: Path) -> pd.DataFrame:
    """Return a Parquet file's columns. Times with a zone come in UTC."""
    pattern = [glob.escape(str(path.resolve()))]
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        query = database.execute("SET enable_progress_bar=false; SET TimeZone='UTC'").execute
        try:
            frame = query("FROM read_parquet(?, hive_partitioning=false)", pattern).df()
            schema = query("SELECT name, num_children FROM parquet_schema(?)", pattern).fetchall()
        except duckdb.Error as error:
            raise ValueError(f"The file cannot be read. {str(error).splitlines()[0]}") from None
    # DuckDB renames Y if there is a y, so the names come from the schema: a tree, depth first.
    names, n_nested = [], 0
    for name, n_children in schema[1:]:
        names += [] if n_nested else [name]
        n_nested = max(n_nested - 1, 0) + (n_children or 0)
    frame.columns, frame.index = names, frame.index + 1
    return frame.loc[:, ~frame.columns.str.startswith("__index_level_")]


def read_text(path: Path, encoding: str) -> list[str]:
    """Return the lines of a file, which may be gzipped."""
    data = path.read_bytes()
    try:
        text = (gzip.decompress(data) if path.suffix.lower() == ".gz" else data).decode(encoding)
    except (EOFError, zlib.error) as error:
        raise ValueError(f"The file cannot be unzipped. {error}") from None
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"The file cannot be read as {encoding} ({error}). Pass the name of its codec, such as "
            f"--encoding cp1252 for Excel's Western European CSV, --encoding latin-1 or "
            f"--encoding utf-16."
        ) from None
    return io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()


def find_separator(lines: list[str], target: str) -> str:
    """Return the separator that makes a cell of the target's name, or else splits most lines."""

    def merit(separator: str) -> tuple[int, int]:
        rows = [row for line in lines[:_MAX_TITLE_ROWS] for row in _reader([line], separator)]
        widths = [len(row) for row in rows if folded(target) in map(folded, row)]
        return max(widths, default=0), sum(len(row) > 1 for row in rows)

    return max(",;\t|", key=merit)


def read_csv(lines: list[str], separator: str, target: str, notes: list[str]) -> pd.DataFrame:
    """Return the rows below the header, and note every line that is not one of them."""
    records = _records(lines, separator, notes).apply(tidy)
    if n_empty := int(records.isna().all(axis=1).sum()):
        notes.append(f"Skipped {counted(n_empty, 'empty line')}.")
    records = records.dropna(how="all")
    top = records.head(_MAX_TITLE_ROWS)
    widths = top.notna().sum(axis=1)
    if top.empty or widths.max() < 2:
        raise ValueError("No line has two cells or more. If that is wrong, pass --separator.")
    names_target = top.fillna("").map(folded).eq(folded(target)).any(axis=1)
    if not names_target.any():
        header = top.loc[widths.idxmax() if widths.iloc[0] < 2 else top.index[0]].dropna()
        raise ValueError(
            f"There is no column {target!r}. --target must name one of "
            f"{', '.join(map(repr, header))}. If those are wrong, pass --separator or --encoding."
        )
    # A title may name the target too, so the header is the fullest line that does.
    header_row = widths[names_target].idxmax()
    header, rows = records.loc[header_row], records.loc[header_row + 1 :]
    if n_titles := int((records.index < header_row).sum()):
        notes.append(f"Skipped {counted(n_titles, 'line')} above the header.")

    beyond = rows.loc[:, header.last_valid_index() + 1 :].dropna(how="all")
    if len(beyond):
        raise ValueError(
            f"Row {beyond.index[0]:,} has more cells than the header: "
            f"{rows.loc[beyond.index[0]].dropna().tolist()}. Put quotes around a cell that holds "
            f"the separator, give every column a name, or pass --separator."
        )
    if n_unnamed := int((header.isna() & rows.notna().any()).sum()):
        notes.append(f"Skipped {counted(n_unnamed, 'column')} with no name, such as an index.")
    return rows.loc[:, header.notna()].set_axis(header.dropna().tolist(), axis="columns")


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    # Not DuckDB's reader, which numbers records and not lines. Told to accept short rows, it also
    # drops all that follows an unclosed quote, and says nothing.
    csv.field_size_limit(2**31 - 1)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _records(lines: list[str], separator: str, notes: list[str]) -> pd.DataFrame:
    """Return each record's cells, by the number of its first line."""
    reader, records, like_rows, start = _reader(lines, separator), {}, {}, 1
    for record in reader:
        records[start], own = record, lines[start - 1 : reader.line_num]
        # Text after a closing quote is harmless, unless the quotes join lines or one is escaped.
        if len(own) > 1 or '\\"' in own[0]:
            try:
                next(_reader(own, separator, strict=True))
            except csv.Error:
                raise _stray_quote(start) from None
        if len(own) > 1:
            counts = [line.count(separator) for line in own if line.strip()]
            like_rows[start] = min(counts) >= len(record) - 1 and sum(counts) > 2
        start += len(own)
    if like_rows:
        if all(like_rows.values()):  # Each of their lines has a whole row's separators.
            raise _stray_quote(min(like_rows))
        notes.append(
            f"Joined {len(lines) - len(records) + len(like_rows):,} lines into "
            f"{counted(len(like_rows), 'row')}, as quoted cells hold line breaks. "
            f"The first is row {min(like_rows):,}."
        )
    return pd.DataFrame(
        dict(enumerate(zip_longest(*records.values()))), list(records), dtype=object
    )


def _stray_quote(row: int) -> ValueError:
    return ValueError(
        f"Row {row:,} has a quote that is never closed, or is closed in the wrong place. Write a "
        f'quote inside a quoted cell twice, as in "5"" pipe", or pass --separator.'
    )
