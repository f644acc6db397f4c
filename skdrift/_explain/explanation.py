"""The public result of `explain`, and its waterfall."""

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from skdrift._plotting import axes_or_new, short_label
from skdrift._schema.cells import is_missing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BARS = 10
_RAISES, _LOWERS = "#d55e00", "#0072b2"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What each column added to each forecast, laid out as shap's is.

    ``base_values + values.sum(axis=1)`` is ``predict_proba(X)`` or a regressor's ``predict(X)``.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_features, n_classes), or (n_samples, n_features)
        The contributions.
    base_values : ndarray of shape (n_samples, n_classes), or (n_samples,)
        The mean forecast for usual rows.
    feature_names : list
        The columns of X, or "x0", "x1"... if they have no names.
    output_names : ndarray of shape (n_classes,) or None
        The classes.
    data : ndarray or sparse matrix of shape (n_samples, n_features)
        A copy of X, as objects unless it holds only numbers.
    """

    values: np.ndarray
    base_values: np.ndarray
    feature_names: list[Any]
    output_names: np.ndarray | None = None
    data: Any = None

    def to_shap(self) -> Any:
        """Return a ``shap.Explanation`` for shap's plots, which take one class: ``[..., 1]``.

        It needs shap. Strings and dates are in ``display_data``, and their ranks in ``data``.
        """
        import shap

        data, shown = self.data.toarray() if sparse.issparse(self.data) else self.data, None
        if data is not None and data.dtype == object:
            data, shown = map(np.column_stack, zip(*map(_plottable, data.T), strict=True))
        return shap.Explanation(
            self.values,
            self.base_values,
            data,
            shown,
            feature_names=list(map(str, self.feature_names)),
            output_names=None if self.output_names is None else list(map(str, self.output_names)),
        )

    def plot(self, row: int = 0, *, label: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a waterfall from the usual forecast to one row's, the largest steps last.

        Parameters
        ----------
        row : int, default=0
            The row's position in X.
        label : class, default=None
            Whose probability to draw: by default the second of two, or else the most probable.
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes, to go on drawing with.
        """
        values, base, what = self._of(row, label)
        order = np.argsort(np.abs(values), kind="stable")
        n_rest = len(order) - _MAX_BARS + 1 if len(order) > _MAX_BARS else 0
        names = [short_label(self.feature_names[column]) for column in order[n_rest:]]
        steps = values[order[n_rest:]]
        if n_rest:
            names = [f"{n_rest:,} other columns", *names]
            steps = np.append(values[order[:n_rest]].sum(), steps)
        ends, ax = base + steps.cumsum(), axes_or_new(ax)
        colours = np.where(steps > 0, _RAISES, _LOWERS).tolist()
        ax.use_sticky_edges = False
        ax.barh(range(len(steps)), steps, 0.6, ends - steps, color=colours, tick_label=names)
        for place, (step, right) in enumerate(zip(steps, ends - steps.clip(max=0), strict=True)):
            text = _figure(step, "+")
            ax.annotate(text, (right, place), (4, 0), textcoords="offset points", va="center")
        ax.axvline(base, color="0.6", linestyle="--", zorder=0, label=f"usual: {_figure(base)}")
        ax.axvline(
            ends[-1], color="0.2", linestyle=":", zorder=0, label=f"row {row}: {_figure(ends[-1])}"
        )
        ax.margins(x=0.18)
        ax.set_xlabel(what)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        return ax

    def _of(self, row: int, label: Any) -> tuple[np.ndarray, float, str]:
        values, base = self.values[row], self.base_values[row]
        if self.output_names is None:
            return values, base, "forecast"
        classes = self.output_names.tolist()
        if label is None:
            label = classes[1 if len(classes) == 2 else np.argmax(base + values.sum(axis=0))]
        if label not in classes:
            raise ValueError(f"label must be one of {classes}; got {label!r}.")
        code = classes.index(label)
        return values[:, code], base[code], f"probability of {short_label(repr(label))}"

    def __repr__(self) -> str:
        return f"Explanation(n_samples={len(self.values)}, n_features={len(self.feature_names)})"


def _plottable(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return numbers by which shap can place and colour a column's cells, and their labels."""
    gaps = np.fromiter(map(is_missing, column), bool)
    if all(isinstance(value, Real) for value in column[~gaps]):
        labels = np.where(gaps, np.nan, column)
        return labels.astype(float), labels
    labels = np.array([*map(str, np.where(gaps, "missing", column))], object)
    ranks = np.unique(labels, return_inverse=True)[1].astype(float)
    return ranks, np.array([*map(short_label, labels)], object)


def _figure(value: float, sign: str = "") -> str:
    return format(value, f"{sign},.0f" if 100 <= abs(value) < 1e12 else f"{sign}.3g")
