"""What the experiments share: their shape, the rules' names, and their figures and tables."""

import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from PIL import Image

from benchmarks.report import table

Tables = dict[str, str]  # Markdown, by the name of its marker in the manual.
RULES = {
    "annealed Hebb": "annealed_hebb",
    "symmetric": "symmetric",
    "step": "step",
    "optimal": "optimal",
}


class Experiment(NamedTuple):
    """Jobs that may run in any process, and what turns their results into a figure and tables."""

    jobs: dict[Any, Callable[[], Any]]
    report: Callable[[dict[Any, Any], Path], Tables]
    """Takes the results under the jobs' keys, and a path for the figure, without a suffix."""


def new_figure(width: float = 6.4, height: float = 4.0) -> Figure:
    return Figure((width, height), dpi=110, layout="constrained")


def save_figure(figure: Figure, path: Path) -> None:
    """Write a PNG with a palette, which is a third of the size."""
    full_colour = io.BytesIO()
    figure.savefig(full_colour, format="png")
    image = Image.open(full_colour).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    image.save(path.with_suffix(".png"), optimize=True)


def as_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table with its columns on the left, since many hold formulas."""
    return table(header, rows, n_text=len(header))
