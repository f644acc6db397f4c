"""A file's cells, as DuckDB reads them."""

import glob
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

# Every line is kept, as text. Left to itself DuckDB would drop the lines above a header that it
# guesses, and settle 01/02/2024 without saying so.
_CSV_OPTIONS = """
    header=false, comment='', quote='"', escape='"', all_varchar=true, null_padding=true,
    strict_mode=false, parallel=false, hive_partitioning=false, encoding=$encoding
"""
_CAUSES = {
    "Invalid unicode": (
        "The file is not text in that encoding. Save it as CSV in UTF-8, or pass "
        "--encoding latin-1 or --encoding utf-16."
    ),
    "Error when sniffing": (
        "The file is not laid out as CSV. Look for a quote that is never closed, or pass "
        "--separator or --encoding."
    ),
}


def is_parquet(path: Path) -> bool:
    """Return whether the file is named as Parquet."""
    return path.suffix.lower() in (".parquet", ".parq", ".pq")


def read_parquet(path: Path) -> pd.DataFrame:
    """Return a Parquet file's columns. Times with a zone come in UTC."""
    return _query("FROM read_parquet($path, hive_partitioning=false)", path)


def read_csv(path: Path, separator: str | None, encoding: str) -> tuple[pd.DataFrame, str]:
    """Return every line's cells as text, the header's included, and the separator."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".zip", ".json", ".jsonl"):
        raise ValueError(f"A {path.suffix} file cannot be read. Save the table as CSV or Parquet.")
    given = {"encoding": encoding} | ({} if separator is None else {"delim": separator})
    options = _CSV_OPTIONS + ("" if separator is None else ", delim=$delim")
    layout = _query(f"FROM sniff_csv($path, {options})", path, **given).iloc[0]
    # A spare column shows a line with too many cells, which would otherwise be cut in silence.
    columns = {str(index): "VARCHAR" for index in range(len(layout["Columns"]) + 1)}
    query = (
        f"FROM read_csv($path, {_CSV_OPTIONS}, auto_detect=false, delim=$delim, columns=$columns)"
    )
    lines = _query(query, path, encoding=encoding, delim=layout["Delimiter"], columns=columns)
    # A quote that is never closed makes one cell of the rest of the file.
    last_cell = "".join(lines.tail(1).dropna(axis="columns").to_numpy().ravel()[-1:])
    if last_cell.partition("\n")[2].count(layout["Delimiter"]) >= max(len(columns) - 2, 2):
        raise ValueError(f"Row {len(lines):,} has a quote that is never closed.")
    return lines, layout["Delimiter"]


def _query(sql: str, path: Path, **parameters: Any) -> pd.DataFrame:
    if not path.is_file():
        raise ValueError("This is a folder." if path.is_dir() else "There is no such file.")
    if not path.stat().st_size:
        raise ValueError("The file is empty.")
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET enable_progress_bar=false; SET TimeZone='UTC'")
        try:
            return database.execute(
                sql, parameters | {"path": glob.escape(str(path.resolve()))}
            ).df()
        except duckdb.Error as error:
            unknown = f"The file cannot be read. {str(error).splitlines()[0]}"
            cause = next((text for sign, text in _CAUSES.items() if sign in str(error)), unknown)
            raise ValueError(cause) from None
