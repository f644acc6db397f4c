"""Where results go: Markdown tables in the manual, and CSV files beside it."""

import csv
import os
import platform
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"
SAVED = DOCS / "benchmarks"
PAGES = (DOCS.parent / "README.md", *sorted(DOCS.glob("*.md")))
# A block cannot hold another marker, so one that has lost its end swallows no prose.
_BLOCK = re.compile(r"^<!-- begin (\w+) -->\n(?:(?!<!-- ).*\n)*<!-- end \1 -->$", re.MULTILINE)


def fill_pages(blocks: Mapping[str, str], pages: Iterable[Path] = PAGES) -> None:
    """Write each block between `<!-- begin NAME -->` and `<!-- end NAME -->`, wherever they are."""
    texts = {page: page.read_text(encoding="utf-8") for page in pages}
    marked = {name for text in texts.values() for name in _BLOCK.findall(text)}
    if missing := sorted(set(blocks) - marked):
        warnings.warn(f"No page has both markers for {', '.join(missing)}.", stacklevel=2)

    def filled(match: re.Match[str]) -> str:
        if (name := match[1]) not in blocks:
            return match[0]
        return f"<!-- begin {name} -->\n\n{blocks[name].strip()}\n\n<!-- end {name} -->"

    for page, text in texts.items():
        if (new := _BLOCK.sub(filled, text)) != text:
            page.write_text(new, encoding="utf-8")


def publish(
    blocks: Mapping[str, str], *, write: bool, as_csv: Iterable[str] = (), folder: Path = SAVED
) -> None:
    """Print the blocks and, if asked, write them into the manual, or as CSV files beside it."""
    for name, text in blocks.items():
        print(f"\n{name}\n\n{text}")
    if not write:
        return
    inline = dict(blocks)
    for name in inline.keys() & set(as_csv):
        header, _, *rows = re.sub(r"[`*]", "", inline.pop(name)).strip().splitlines()
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            cells = (line[2:-2].split(" | ") for line in (header, *rows))
            csv.writer(file, lineterminator="\n").writerows(cells)
    fill_pages(inline)


def keep(new: pd.DataFrame, saved: Path, key: list[str], **options: Any) -> None:
    """Add results to a CSV file, in place of any with the same `key`. `options` go to `to_csv`."""
    results = pd.concat([pd.read_csv(saved), new]) if saved.exists() else new
    saved.parent.mkdir(parents=True, exist_ok=True)
    # Renaming is atomic, so stopping the command cannot lose hours of results.
    draft = saved.with_suffix(".tmp")
    results.drop_duplicates(key, keep="last").sort_values(key).to_csv(draft, index=False, **options)
    draft.replace(saved)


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
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def size(n_bytes: float) -> str:
    """Return a size to three figures, in a unit that suits it."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if n_bytes >= 0.9995 * scale:
            return f"{n_bytes / scale:.3g} {unit}"
    return f"{n_bytes / 1e3:.3g} kB"
