"""Plots of errors and of rules. Each draws on `ax`, or on a new figure, and returns the axes.

They need matplotlib, which comes with the ``plot`` extra.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from skdrift._parameters import check_integer, check_number
from skdrift._plotting import axes_or_new, literal, mark
from skdrift.evaluate import PrequentialResult
from skdrift.rules import Rule, resolve
from skdrift.simulation import SimulationResult
from skdrift.theory import lambda_from_overlap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["learning_curves", "modulation", "rolling_error"]

Item = TypeVar("Item")

_OPTIMISED_RULES = ("annealed_hebb", "symmetric", "step", "optimal")
_MARKERS = "os^vDP<>"
_N_POINTS = 600  # Along a computed curve.


def rolling_error(
    results: PrequentialResult | Mapping[str, PrequentialResult],
    *,
    window: int = 100,
    change_points: Iterable[int] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the recent error of one or more models along a stream, with its changes marked.

    The changes that a model found itself, in its ``change_points_``, are dotted in its colour.

    Parameters
    ----------
    results : PrequentialResult or dict
        A result of :func:`skdrift.evaluate.prequential`, or a dict from name to result.
    window : int, default=100
        The number of rows that each value is averaged over.
    change_points : iterable of int, default=None
        Rows at which the concept is known to change, which are dashed in grey.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; by default, on a new figure. The axes are returned.

    Examples
    --------
    >>> from skdrift import OptimalAdaptivePerceptron, plot
    >>> from skdrift.drift import SwitchingDrift
    >>> from skdrift.evaluate import prequential
    >>> from skdrift.streams import DriftingTeacher
    >>> X, y = DriftingTeacher(20, SwitchingDrift(50), random_state=0).take(3000)
    >>> result = prequential(OptimalAdaptivePerceptron(), X, y)
    >>> ax = plot.rolling_error(result, change_points=[1000, 2000])
    """
    named = _named_results(results, PrequentialResult, "skdrift.evaluate.prequential")
    check_integer("window", window, 1)
    known = [] if change_points is None else list(change_points)
    for row in known:
        check_number("each of change_points", row, 0)

    ax = axes_or_new(ax)
    for name, result in named:
        name = type(result.estimator).__name__ if name is None else literal(name)
        (line,) = ax.plot(result.rolling_error(window), linewidth=1.2, label=name)
        found = list(getattr(result.estimator, "change_points_", ()))
        mark(ax, found, color=line.get_color(), linestyle=":", label=f"change found by {name}")
    mark(ax, known, color="0.5", linestyle="--", label="known change")
    return _labelled(ax, "row", f"error over the last {window:,} rows")


def learning_curves(
    results: SimulationResult | Mapping[str, SimulationResult], *, ax: "Axes | None" = None
) -> "Axes":
    """Plot simulated errors as points, and the theory of the same setting as lines.

    A bar spans one standard error each way. A student that has no theory gets points alone.

    Parameters
    ----------
    results : SimulationResult or dict
        A result of :func:`skdrift.simulation.simulate`, or a dict from name to result.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; by default, on a new figure. The axes are returned.

    Examples
    --------
    >>> from skdrift import plot
    >>> from skdrift.drift import RandomDrift
    >>> from skdrift.simulation import simulate
    >>> result = simulate("optimal", range(11), RandomDrift(0.1), n_runs=5, random_state=0)
    >>> ax = plot.learning_curves(result)
    """
    named = _named_results(results, SimulationResult, "skdrift.simulation.simulate")
    ax = axes_or_new(ax)
    for name, result in named:
        points = ax.errorbar(
            result.alpha,
            result.mean,
            result.standard_error if len(result.errors) > 1 else None,
            fmt=_MARKERS[len(ax.containers) % len(_MARKERS)],
            markersize=4,
            markerfacecolor="none",
            label=type(result.student).__name__ if name is None else literal(name),
        )
        if result.has_theory:
            first, last = result.alpha.min(), result.alpha.max()
            # Curves are steepest at the start, and are often shown on a logarithmic axis.
            alpha = first + (last - first) * np.linspace(0.0, 1.0, _N_POINTS) ** 2
            alpha = np.union1d(alpha, result.alpha)
            ax.plot(alpha, result.theory(alpha), color=points.lines[0].get_color(), linewidth=1.2)
    return _labelled(ax, "α (rows per feature)", "generalisation error")


def modulation(
    rules: Rule | str | Iterable[Rule | str] | Mapping[str, Rule | str] = _OPTIMISED_RULES,
    *,
    overlap: float = 0.9,
    noise: float = 0.0,
    norm: float = 1.0,
    limit: float = 2.0,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot how strongly rules learn from a row, against that row's stability.

    Parameters
    ----------
    rules : Rule, str, list or dict, default=("annealed_hebb", "symmetric", "step", "optimal")
        A rule or its name, a list of these, or a dict from label to rule.
    overlap : float, default=0.9
        The overlap ρ with the teacher, in (0, 1), which sets λ.
    noise : float, default=0.0
        The probability that a label is flipped, in [0, 1/2).
    norm : float, default=1.0
        ‖J‖, for the rules that use it.
    limit : float, default=2.0
        The stability Δ runs from `-limit` to `limit`. It is negative on a mistake.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; by default, on a new figure. The axes are returned.

    Examples
    --------
    >>> from skdrift import plot
    >>> ax = plot.modulation(["optimal", "adatron"], noise=0.05)
    """
    check_number("overlap", overlap, 0, 1, closed="()")
    check_number("noise", noise, 0, 0.5)
    check_number("norm", norm, 0, closed="()")
    check_number("limit", limit, 0, closed="()")
    if isinstance(rules, Mapping):
        named = [(str(label), resolve(rule)) for label, rule in rules.items()]
    else:
        listed = [rules] if isinstance(rules, str) or not isinstance(rules, Iterable) else rules
        named = [(str(rule).replace("()", ""), resolve(rule)) for rule in listed]
    if not named:
        raise ValueError("rules is empty, so there is nothing to plot.")

    ax = axes_or_new(ax)
    lam, stabilities = float(lambda_from_overlap(overlap)), np.linspace(-limit, limit, _N_POINTS)
    for name, rule in named:
        values = [rule.modulation(point, lam, noise, norm) for point in stabilities.tolist()]
        ax.plot(stabilities, values, label=literal(name))
    return _labelled(ax, "stability Δ", "modulation W")


def _named_results(results: Any, kind: type[Item], source: str) -> list[tuple[str | None, Item]]:
    """Return pairs of name and result; a lone result has no name."""
    named = results if isinstance(results, Mapping) else {None: results}
    if not named:
        raise ValueError("results is empty, so there is nothing to plot.")
    for result in named.values():
        if not isinstance(result, kind):
            raise TypeError(
                f"results must be a result of {source}, or a dict of them; "
                f"got {type(result).__name__}."
            )
    return list(named.items())


def _labelled(ax: "Axes", xlabel: str, ylabel: str) -> "Axes":
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.legend(loc="upper right")  # "best" takes seconds on a long stream.
    return ax
