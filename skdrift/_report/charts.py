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
from matplotlib.ticker import FuncFormatter, MaxNLocator

from skdrift._plotting import label_dates, literal, mark
from skdrift._report.backtest import FROZEN, MAJORITY, MODELS, OURS, REFITTED
from skdrift._report.findings import Findings
from skdrift._report.history import History
from skdrift._report.measures import AUC, LOG_LOSS
from skdrift._text import printable

_WIDTH = 9.0
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = {MAJORITY: "#8a8f98", FROZEN: "#d55e00", REFITTED: "#009e73", OURS: "#0072b2"}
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
    """Draw each model's log-loss and AUC."""
    backtest, figure = findings.backtest, Figure(figsize=(_WIDTH, 5.2))
    times = findings.history.middles(backtest.bounds)
    top, bottom = figure.subplots(2, sharex=True)
    for ax, name, better in ((top, LOG_LOSS, "lower"), (bottom, AUC, "higher")):
        for model, curve in backtest.curves[name].items():
            if (name, model) != (AUC, MAJORITY):  # It ranks nothing.
                _draw_model(ax, times, curve, model)
        ax.set_title(f"{name} ({better} is better)")
    _label_time(bottom, findings.history)
    figure.legend(handles=top.lines, loc="outside upper center", ncols=len(MODELS))
    return figure


def changes_over_time(findings: Findings) -> Figure:
    """Draw the share of the rarer class, or of the commonest few, with the abrupt changes."""
    history, figure = findings.history, Figure(figsize=(_WIDTH, 2.6))
    ax, bounds = figure.subplots(), history.stretches(80)
    shown = [history.rarest] if len(history.counts) == 2 else np.argsort(-history.counts)[:5]
    for code in shown:
        hits = np.add.reduceat(history.data.codes == code, bounds[:-1], dtype=np.int64)
        label = f"share of {_class(history, code)}"
        ax.plot(history.middles(bounds), hits / np.diff(bounds), label=label)
    if len(findings.changes.values):
        mark(ax, findings.changes.local(), color="#202124", linestyle=":", label="abrupt change")
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(_percents())
    _label_time(ax, history)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def importances_over_time(findings: Findings) -> Figure:
    """Draw each key column's importance as a row of shades."""
    history, columns = findings.history, findings.key_columns
    figure = Figure(figsize=(_WIDTH, 0.9 + 0.28 * len(columns)))
    ax, bounds = figure.subplots(), findings.backtest.bounds
    edges = history.clock(bounds.clip(max=bounds[-1] - 1))
    shades = [column.importances for column in columns]
    mesh = ax.pcolormesh(edges, np.arange(len(columns) + 1), shades, cmap="Blues", vmin=0)
    mesh.set_edgecolor("face")
    ax.set_yticks(np.arange(len(columns)) + 0.5, [_label(column.name) for column in columns])
    ax.invert_yaxis()
    ax.grid(False)
    _label_time(ax, history)
    figure.colorbar(mesh, format=_percents(), label="importance", aspect=10, pad=0.02)
    return figure


def effects_over_time(findings: Findings) -> Figure:
    """Draw, for each key column, the share of a class in each group of its values."""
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
            ax.plot(times, curve, ".-", linewidth=1.3, label=_label(group, 18))
        ax.set_title(f"{_label(name)}: {effect.trend}")
        ax.set(ylabel=f"share of {_class(history, effect.label, 14)}", ylim=(0, None))
        ax.yaxis.set_major_formatter(_percents())
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, handlelength=1)
        _label_time(ax, history, max_ticks=6)
    return figure


def calibration(findings: Findings) -> Figure:
    """Draw how often a thing happened against the probability that it was given."""
    history, backtest = findings.history, findings.backtest
    figure, codes = Figure(figsize=(_WIDTH, 3.8)), history.data.codes[backtest.first :]
    ax, binary = figure.subplots(), len(history.counts) == 2
    for model in (FROZEN, REFITTED, OURS):
        given = backtest.probabilities[model]
        chosen = np.full(len(codes), history.rarest) if binary else given.argmax(axis=1)
        stated = given[np.arange(len(codes)), chosen]
        _draw_model(ax, *_calibration_curve(stated, codes == chosen), model)
    top = 1.04 * max(ax.dataLim.x1, ax.dataLim.y1, 1e-6)
    ax.plot([0, top], [0, top], "--", color="#8a8f98", linewidth=1, label="perfect", zorder=1)
    what = _class(history, history.rarest) if binary else "the predicted class"
    ax.set(xlim=(0, top), ylim=(0, top), aspect="equal")
    ax.set(xlabel=f"probability given to {what}", ylabel="how often it was so")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set(major_locator=MaxNLocator(5), major_formatter=_percents())
    ax.legend(loc="center left", bbox_to_anchor=(1.03, 0.5))
    return figure


def _calibration_curve(stated: np.ndarray, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean probability and the share of hits, in bins of rising probability.

    Bins of equal size would leave nearly all of a rare class in the last, so a bin's size counts
    its probability as well as its rows.
    """
    _, levels, counts = np.unique(stated, return_inverse=True, return_counts=True)
    sizes = np.cumsum(counts + np.bincount(levels, stated) / max(stated.mean(), 1e-12))
    n_bins = np.clip(hits.sum() // 20, 3, 15)
    _, bins = np.unique(np.ceil(sizes / sizes[-1] * n_bins)[levels], return_inverse=True)
    n_rows = np.bincount(bins)
    return np.bincount(bins, stated) / n_rows, np.bincount(bins, hits) / n_rows


def _percents() -> FuncFormatter:
    return FuncFormatter(lambda share, _: f"{100 * share:.6g}%")


def _draw_model(ax: Axes, x: np.ndarray, y: np.ndarray, model: str) -> None:
    ax.plot(x, y, ".-", color=_COLOURS[model], linewidth=2.2 if model == OURS else 1.3, label=model)


def _class(history: History, code: int, most: int = 30) -> str:
    label = history.data.classes[code]
    return f"'{_label(label, most)}'" if isinstance(label, str) else f"class {label}"


def _label(name: object, most: int = 30) -> str:
    text = printable(name)
    return literal(text if len(text) <= most else f"{text[: most - 1]}…")


def _label_time(ax: Axes, history: History, max_ticks: int = 9) -> None:
    if history.time.are_dates:
        label_dates(ax, max_ticks)
    else:
        ax.set_xlabel(_label(history.time_name or "row"))
        ax.xaxis.set_major_locator(MaxNLocator(max_ticks - 1))
        ax.xaxis.set_major_formatter("{x:.12g}" if history.time_name else "{x:,.0f}")
