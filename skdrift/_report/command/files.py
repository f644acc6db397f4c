"""A CSV or Parquet file as a frame, indexed by the row of the file. A CSV's cells are text."""

import csv
import gzip
import io
import zlib
from argparse import Namespace
from collections.abc import Iterable
from itertools import count, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import ArrowException, parquet

from skdrift._report.command.cells import folded, tidy, without_gaps
from skdrift._report.command.numbers import read_amounts
from skdrift._text import counted

_MAX_TITLE_ROWS = 50
_TOTAL = r"(?i:(?:grand |sub-?)?totals?|sum|average|avg|mean|summe|gesamt|mittelwert):?"


def read_parquet(path: Path) -> pd.DataFrame:
    """Return a Parquet file's columns and any named index, with each period as its start."""
    try:
        frame = pd.read_parquet(path, dtype_backend="numpy_nullable")  # Ids with gaps stay exact.
        frame.index = pd.read_parquet(path, columns=[]).index  # That backend spoils its periods.
        intervals = [
            c.path for c in parquet.read_metadata(path).schema if c.converted_type == "INTERVAL"
        ]
    except ArrowException as error:
        raise ValueError(f"The file cannot be read. {str(error).splitlines()[0]}") from None
    frame = frame.reset_index([n for n in frame.index.names if n is not None and n not in frame])
    for name, column in frame.items():
        kind = pd.api.types.infer_dtype(column)
        if name in intervals:
            frame[name] = column.map(_read_interval, na_action="ignore").astype("timedelta64[ms]")
        elif kind == "period":
            frame[name] = column.dt.start_time
        elif kind == "bytes":
            frame[name] = column.str.decode("utf-8", "backslashreplace")
        elif kind in ("date", "decimal", "floating"):
            frame[name] = column.astype("datetime64[us]" if kind == "date" else float)
    return frame.rename(columns=str).set_axis(range(1, len(frame) + 1))


def _read_interval(cell: bytes) -> pd.Timedelta:
    """Decode Parquet's INTERVAL, which DuckDB writes and pyarrow leaves as bytes."""
    months, days, milliseconds = np.frombuffer(cell, "<u4").tolist()
    return pd.Timedelta(days=30 * months + days, milliseconds=milliseconds)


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


def read_csv(lines: list[str], options: Namespace, notes: list[str]) -> pd.DataFrame:
    """Return the rows below the header, and note every line that is not one of them."""
    records, target = _records(lines, options.separator, notes), options.target
    n_cells, records = records.notna().sum(axis=1), records.apply(tidy)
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
    for what, found in _not_data(rows, header, options).items():
        if len(found := found.intersection(rows.index)):
            notes.append(f"Skipped {counted(len(found), 'line')} {what}, from row {found[0]:,}.")
            rows = rows.drop(found)

    width, n_cells = header.last_valid_index() + 1, n_cells[rows.index]
    if len(beyond := rows.loc[:, width:].dropna(how="all")):
        raise ValueError(
            f"Row {beyond.index[0]:,} has more cells than the header: "
            f"{rows.loc[beyond.index[0]].dropna().tolist()}. Put quotes around a cell that holds "
            f"the separator, give every column a name, or pass --separator."
        )
    usual = max([width, *n_cells.mode().head(1)])
    if not options.uneven_rows and len(uneven := n_cells[n_cells != usual]):
        raise ValueError(
            f"Row {uneven.index[0]:,} has {counted(uneven.iloc[0], 'cell')} and not {usual}, so "
            f"values may be in the wrong columns: {rows.loc[uneven.index[0]].dropna().tolist()}. "
            f"Correct it; or pass --uneven-rows if rows differ only in empty cells at their ends."
        )
    if n_unnamed := int((header.isna() & rows.notna().any()).sum()):
        notes.append(f"Skipped {counted(n_unnamed, 'column')} with no name, such as an index.")
    return rows.loc[:, header.notna()].set_axis(header.dropna().tolist(), axis="columns")


def _not_data(rows: pd.DataFrame, header: pd.Series, options: Namespace) -> dict[str, pd.Index]:
    """Return the lines below the header that are not rows of the table, by what they are."""
    filled, firsts = rows.index[rows.notna().sum(axis=1) > 1], rows.iloc[:, 0].dropna()
    totals = firsts.index[firsts.str.fullmatch(_TOTAL) & ~firsts.duplicated(keep=False)]
    n_units = next(n for n in count() if not _starts_with_units(rows.iloc[n : n + 1000], options))
    return {
        "repeating the header": rows.index[rows.eq(header).sum(axis=1) == header.count()],
        "of units": rows.index[:n_units],
        "of totals": totals[totals > filled.difference(totals).max()],
        "of notes below the table": firsts.index[
            (firsts.index > filled.max()) & firsts.str.match(r"[^-+\d]")
        ],
    }


def _starts_with_units(rows: pd.DataFrame, options: Namespace) -> bool:
    """Return whether the first row has only words that never recur, with one above numbers."""
    is_above_numbers = False
    for _, column in rows.items():
        cells = without_gaps(column, options, among_numbers=True)
        if len(cells) > 1 and cells.index[0] == rows.index[0]:
            is_number = read_amounts(cells).notna().any(axis=1)
            if is_number.iloc[0] or cells.iloc[0][0].isdigit() or cells.duplicated(False).iloc[0]:
                return False
            is_above_numbers |= is_number.iloc[1:].mean() > 0.9
    return is_above_numbers


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    # Unlike DuckDB's reader, this one counts lines, and drops no rows after an unclosed quote.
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
