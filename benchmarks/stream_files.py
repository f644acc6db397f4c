"""Read a stream from a CSV file of numbers with a `target` column, as people save them."""

import csv
import gzip
import io
import math
import re
import zlib
from pathlib import Path

import numpy as np

_DELIMITERS = ",;\t|"
_GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?"}
_TRUTH = {"true": 1.0, "false": 0.0}


class NoTargetError(ValueError):
    """The file has no `target` column, so it may not be a stream at all."""


def read_stream(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and the labels, or raise a ValueError that says where the fault is.

    Lines above the header, blank lines and columns with no name, such as a saved index, are
    skipped. An empty cell is a missing value.
    """
    delimiter, header, lines = _find_table(_read_text(path))
    if [name.lower() for name in header].count("target") > 1:
        raise ValueError("there is more than one column named 'target'")
    target = [name.lower() for name in header].index("target")
    features = [column for column, name in enumerate(header) if name and column != target]
    if not features or not lines:
        raise ValueError("there must be at least one row, and one column besides 'target'")
    decimal_comma = delimiter == ";" and any(
        re.search(r"\d,\d", "".join(cells[c : c + 1])) for _, cells in lines for c in features
    )

    rows, labels = [], []
    for number, cells in lines:
        if len(cells) <= max(target, *features) or any(cells[len(header) :]):
            raise ValueError(f"line {number} has {len(cells)} cells and the header {len(header)}")
        if cells[target].lower() in ("", "nan"):
            raise ValueError(f"line {number} has no target")
        labels.append(cells[target])
        rows.append([_number(cells[c], decimal_comma, number, header[c]) for c in features])
    return np.array(rows), _as_labels(labels)


def _read_text(path: Path) -> str:
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (EOFError, zlib.error) as error:
            raise ValueError(f"the gzip file is damaged: {error}") from None
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16")
    if b"\0" in data:
        raise ValueError("this is not a text file; save it as CSV, in UTF-8")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def _find_table(text: str) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """Return the delimiter, the header, and the numbered lines below it."""
    for delimiter in _DELIMITERS:
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        lines = enumerate(([cell.strip() for cell in cells] for cells in reader), start=1)
        try:
            for _, header in lines:
                if len(header) > 1 and "target" in map(str.lower, header):
                    return delimiter, header, [line for line in lines if any(line[1])]
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num} is not valid CSV: {error}") from None
    raise NoTargetError("no line is a header with a 'target' column and at least one other")


def _number(cell: str, decimal_comma: bool, line: int, column: str) -> float:
    if cell.lower() in _GAPS:
        return math.nan
    try:
        if decimal_comma and "." in cell:
            raise ValueError
        value = _TRUTH.get(cell.lower())
        if value is None:
            value = float(cell.replace("−", "-").replace(",", "." if decimal_comma else ","))
    except ValueError:
        value = math.inf
    if math.isinf(value):
        example = "-1234,5" if decimal_comma else "-1234.5"
        raise ValueError(
            f"line {line}, column {column!r} holds {cell!r}; write a plain number such as "
            f"{example}, or nothing for a missing value"
        )
    return value


def _as_labels(cells: list[str]) -> np.ndarray:
    """Return numbers if all the labels are, so that "1" and "1.0" are one class."""
    try:
        return np.array([float(cell.replace(",", ".")) for cell in cells])
    except ValueError:
        return np.array(cells)
