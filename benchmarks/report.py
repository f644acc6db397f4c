"""Markdown for the tables that the manual includes."""

import os
import platform
from collections.abc import Iterable, Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

OUTPUT = Path(__file__).parents[1] / "docs" / "benchmarks"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], n_text: int = 1) -> str:
    """Return a table whose first `n_text` columns are text and the rest figures."""
    rule = ["---"] * n_text + ["--:"] * (len(header) - n_text)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def versions(*packages: str) -> str:
    """Return the versions of those packages that are installed."""
    found = [f"Python {platform.python_version()}"]
    for package in packages:
        try:
            found.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            continue
    return ", ".join(found)


def hardware() -> str:
    """Return the processor's name and the number of cores."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return f"{os.cpu_count()} cores of {names[0] if names else platform.machine()}"


def duration(seconds: float) -> str:
    """Return a time to three figures, in a unit that suits it."""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"
