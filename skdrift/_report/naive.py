"""Seasonal naive: a series' latest known target at the same place in its season."""

import numpy as np

from skdrift._report.history import History


def seasonal_groups(history: History) -> list[np.ndarray]:
    """Number the rows by series, and then by series and place in ever longer seasons."""
    keys = [history.columns[position].codes for position in history.series["series"]]
    clock, places = history.time.local(), list[np.ndarray]()

    def numbered(place: np.ndarray) -> np.ndarray:
        return np.unique(np.column_stack([*keys, place]), axis=0, return_inverse=True)[1].ravel()

    order = np.argsort(series := numbered(np.zeros(len(clock))), kind="stable")
    steps = np.diff(clock[order])[np.diff(series[order]) == 0].astype(float)
    if history.time.are_dates and steps.any():
        day, ticks = 86_400e6, clock.astype(np.int64)
        step = np.quantile(steps[steps != 0], 0.5, method="lower")
        if step < 6 * day:
            places += [ticks % (n_days * day) // min(step, day) for n_days in (1, 7)]
        elif step < 28 * day:
            places += [(ticks - ticks[0] + 3.5 * day) // (7 * day) % 52]
        else:
            places += [clock.astype("datetime64[M]").astype(int) % 12]
    return [series, *map(numbered, places)]


def seasonal_naive(
    history: History, groups: list[np.ndarray], known: np.ndarray, rows: slice
) -> np.ndarray:
    """Forecast from the `known` rows. For a class, give how often each class has followed it."""
    y, n_classes = history.y, history.n_classes
    shares = (np.bincount(y[known], minlength=n_classes) + 1.0) if n_classes else None
    usual = y[known].mean() if shares is None else shares / shares.sum()
    given = np.full((len(y[rows]), *usual.shape), usual)
    for group in groups:
        latest = np.full(len(y), -1)
        np.maximum.at(latest, group[known], known)
        found = latest[group[rows]]
        said = y[found[found >= 0]]
        if n_classes:
            order = known[np.argsort(group[known], kind="stable")]
            counts = np.tile(usual, (n_classes, 1))
            np.add.at(counts, (y[order[:-1]], y[order[1:]]), np.diff(group[order]) == 0)
            said = counts[said] / counts[said].sum(axis=1, keepdims=True)
        given[found >= 0] = said
    return given
