"""The report's charts."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from skdrift._plotting import label_dates, mark, short_label
from skdrift._report.backtest import CONSTANT, FROZEN, NAIVE, OFTEN, OURS, REFITTED
from skdrift._report.findings import Findings
from skdrift._report.history import History
from skdrift._report.measures import AUC, LOSSES
from skdrift._report.wording import model_names

_WIDTH = 9.0
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = {CONSTANT: "#8a8f98", FROZEN: "#d55e00", REFITTED: "#009e73", OURS: "#0072b2"}
_COLOURS |= {NAIVE: "#cc79a7", OFTEN: "#56b4e9"}
_OTHER_COLOURS = ["#332288", "#e69f00", "#56b4e9", "#cc79a7", "#8a8f98"]
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": "#8a8f98",
    "axes.prop_cycle": f"cycler(color={_OTHER_COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "figure.constrained_layout.use": True,
    "font.size": 9.5,
    "grid.color": "#e8eaed",
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser has fonts for scripts that matplotlib's lacks.
    "svg.hashsalt": "skdrift",
}


def render(chart: Callable[[Findings], Figure], findings: Findings, format: str) -> bytes:
    """Return a chart as "svg" or "png", in the report's style whatever the user's settings."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        metadata = {"Date": None} if format == "svg" else None
        chart(findings).savefig(buffer, format=format, dpi=110, metadata=metadata)
    return buffer.getvalue()


def data_url(chart: Callable[[Findings], Figure], findings: Findings) -> str:
    """Return a chart as the source of an image that needs no other file."""
    return f"data:image/svg+xml;base64,{base64.b64encode(render(chart, findings, 'svg')).decode()}"


def scores_over_time(findings: Findings) -> Figure:
    """Draw each model's first two measures."""
    backtest, figure = findings.backtest, Figure(figsize=(_WIDTH, 5.2))
    times = findings.history.middles(backtest.bounds)
    top, bottom = figure.subplots(2, sharex=True)
    for ax, name in zip((top, bottom), backtest.curves, strict=True):
        for model, curve in backtest.curves[name].items():
            if (name, model) != (AUC, CONSTANT):  # A constant has no AUC to speak of.
                _draw_model(ax, times, curve, model, findings)
        ax.set_title(f"{name} ({'lower' if name in LOSSES else 'higher'} is better)")
    _label_time(bottom, findings.history)
    figure.legend(handles=top.lines, loc="outside upper left", ncols=3)
    return figure


def changes_over_time(findings: Findings) -> Figure:
    """Draw the target's mean, or the shares of up to five classes, and mark abrupt changes."""
    history, figure = findings.history, Figure(figsize=(_WIDTH, 2.6))
    ax, bounds = figure.subplots(), history.stretches(80)
    means = np.add.reduceat(history.outcomes(history.y), bounds[:-1]) / np.diff(bounds)[:, None]
    for index in np.argsort(-means.mean(axis=0))[:5]:
        label = _level(history, None if history.numeric else history.followed[index])
        ax.plot(history.middles(bounds), means[:, index], label=label)
    mark(ax, findings.changes.local(), color="#202124", linestyle=":", label="abrupt change")
    _label_level(ax, history)
    _label_time(ax, history)
    figure.legend(loc="outside upper left", ncols=3)
    return figure


def small_chart(findings: Findings, name: str) -> tuple[str, list[tuple[float, float]]]:
    """Return a shifted column's measure over time, as an SVG line in a square of side 100.

    With it come the left edge and the width of the two periods that were compared.
    """
    *compared, shift = findings.shifts[name]
    y = shift.curve - np.nanmin(shift.curve)
    x, step = 100 * (np.arange(len(y)) + 0.5) / len(y), 100 / len(findings.history.y)
    heights = 90 - 80 * y / (np.nanmax(y) or 1)
    line = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, heights, strict=True) if np.isfinite(b))
    return line, [(step * rows.start, step * (rows.stop - rows.start)) for rows in compared]


def importances_over_time(findings: Findings) -> Figure:
    """Draw each key column's importance as a row of shades."""
    history, columns = findings.history, findings.key_columns
    figure = Figure(figsize=(_WIDTH, 0.9 + 0.28 * len(columns)))
    ax, bounds = figure.subplots(), findings.backtest.bounds
    edges = history.clock(bounds.clip(max=bounds[-1] - 1))
    shades = [column.importances for column in columns]
    mesh = ax.pcolormesh(edges, np.arange(len(columns) + 1), shades, cmap="Blues", vmin=0)
    mesh.set_edgecolor("face")
    ax.set_yticks(np.arange(len(columns)) + 0.5, [short_label(column.name) for column in columns])
    ax.invert_yaxis()
    ax.grid(False)
    _label_time(ax, history)
    figure.colorbar(mesh, format=PercentFormatter(1), label="importance", aspect=10, pad=0.02)
    return figure


def effects_over_time(findings: Findings) -> Figure:
    """Draw, for each key column, the target's level in each group of its values."""
    history = findings.history
    effects = [(column.name, column.effect) for column in findings.key_columns if column.effect][:6]
    n_rows = (len(effects) + 1) // 2
    figure = Figure(figsize=(_WIDTH, 2.2 * n_rows))
    times = history.middles(findings.effect_bounds)
    for place, (name, effect) in enumerate(effects, start=1):
        ax = figure.add_subplot(n_rows, 2, place)
        # A share of a handful of rows would swing from 0 to 1 and hide the rest.
        enough = effect.totals >= np.minimum(20, effect.totals.max(axis=1, keepdims=True) / 2)
        shares = np.where(enough, effect.hits / effect.totals.clip(1), np.nan)
        for group, curve in zip(effect.groups, shares, strict=True):
            ax.plot(times, curve, ".-", linewidth=1.3, label=short_label(group, 18))
        ax.set_title(f"{short_label(name)}: {effect.trend}")
        ax.set_ylabel(_level(history, effect.label, 14))
        _label_level(ax, history)
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, handlelength=1)
        _label_time(ax, history, max_ticks=6)
    return figure


def calibration(findings: Findings) -> Figure:
    """Draw what happened against what was forecast."""
    history, backtest = findings.history, findings.backtest
    figure, y = Figure(figsize=(_WIDTH, 3.8)), history.y[backtest.first :]
    ax, binary = figure.subplots(), history.n_classes == 2
    for model in (FROZEN, REFITTED, OURS):
        given = backtest.forecasts[model]
        if history.numeric:
            groups = np.array_split(np.argsort(given), np.clip(len(y) // 50, 1, 15))
            curve: Any = np.array([(given[rows].mean(), y[rows].mean()) for rows in groups]).T
        else:
            chosen = np.full(len(y), history.rarest) if binary else given.argmax(axis=1)
            curve = _calibration_curve(given[np.arange(len(y)), chosen], y == chosen)
        _draw_model(ax, curve[0], curve[1], model, findings)
    low, high = min(ax.dataLim.min) * history.numeric, max(ax.dataLim.max)
    margin = 0.04 * (high - low) or 1e-6
    ends = low - margin * history.numeric, high + margin
    ax.plot(ends, ends, "--", color="#8a8f98", linewidth=1, label="perfect", zorder=1)
    ax.set(xlim=ends, ylim=ends, aspect="equal", anchor="W")
    ax.set(xlabel="forecast", ylabel="mean outcome")
    ax.locator_params(nbins=5)
    if not history.numeric:
        what = _class(history, history.rarest) if binary else "the predicted class"
        ax.set(xlabel=f"probability given to {what}", ylabel="how often it was so")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="center left", bbox_to_anchor=(1.03, 0.5))
    return figure


def _calibration_curve(stated: np.ndarray, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean probability and the share of hits, in bins of rising probability.

    With equally many rows in each bin, nearly all of a rare class would fall in the last. So a row
    fills more of a bin the higher its probability is.
    """
    _, levels, counts = np.unique(stated, return_inverse=True, return_counts=True)
    sizes = np.cumsum(counts + np.bincount(levels, stated) / max(stated.mean(), 1e-12))
    n_bins = np.clip(hits.sum() // 20, 3, 15)
    _, bins = np.unique(np.ceil(sizes / sizes[-1] * n_bins)[levels], return_inverse=True)
    n_rows = np.bincount(bins)
    return np.bincount(bins, stated) / n_rows, np.bincount(bins, hits) / n_rows


def _draw_model(ax: Axes, x: np.ndarray, y: np.ndarray, model: str, findings: Findings) -> None:
    style, width = ".--" if model == OFTEN else ".-", 2.2 if model == OURS else 1.3
    ax.plot(x, y, style, color=_COLOURS[model], linewidth=width, label=model_names(findings)[model])


def _level(history: History, code: int | None, most: int = 30) -> str:
    return "mean target" if code is None else f"share of {_class(history, code, most)}"


def _label_level(ax: Axes, history: History) -> None:
    if not history.numeric:
        ax.set_ylim(bottom=0)
        ax.yaxis.set_major_formatter(PercentFormatter(1))


def _class(history: History, code: int, most: int = 30) -> str:
    label = history.data.classes[code]
    return f"'{short_label(label, most)}'" if isinstance(label, str) else f"class {label}"


def _label_time(ax: Axes, history: History, max_ticks: int = 9) -> None:
    if history.time.are_dates:
        label_dates(ax, max_ticks)
    else:
        ax.set_xlabel(short_label(history.time_name or "row"))
        ax.xaxis.set_major_locator(MaxNLocator(max_ticks - 1))
        ax.xaxis.set_major_formatter("{x:.12g}" if history.time_name else "{x:,.0f}")
