"""What every plot needs of matplotlib, which is imported only when one is drawn."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from skdrift._text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: "Axes | None") -> "Axes":
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "skdrift.plot needs matplotlib: install it, or skdrift's `plot` extra."
        ) from error
    return pyplot.subplots(layout="constrained")[1]


def literal(name: Any) -> str:
    """Return a user's name as a label that matplotlib shows as it is.

    It reads text between dollars as mathematics, and hides a label that starts with "_".
    """
    text = str(name).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def short_label(name: object, most: int = 30) -> str:
    """Return a user's name as a literal label of one line, and at most so many characters."""
    text = printable(name)
    return literal(text if len(text) <= most else f"{text[: most - 1]}…")


def mark(ax: "Axes", places: Sequence[Any] | np.ndarray, **style: Any) -> None:
    """Draw a line of full height at each place, with one entry in the legend for them all."""
    if len(places):
        ax.vlines(places, 0, 1, transform=ax.get_xaxis_transform(), linewidth=1, **style)


def label_dates(ax: "Axes", max_ticks: int = 9) -> None:
    """Label an x axis of dates briefly enough that the labels do not collide."""
    from matplotlib import dates

    locator = dates.AutoDateLocator(minticks=max_ticks // 3, maxticks=max_ticks)
    ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
