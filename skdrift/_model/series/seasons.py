"""The seasons that a step allows, and where a date falls in earlier years."""

import numpy as np

from skdrift._jit.arrays import Floats

DAY = 86_400.0
_WEEK, _YEAR = 7 * DAY, 365.25 * DAY
# Each season's length in seconds, and what its multiples are rounded to. Some holidays keep their
# date, and others their weekday.
_SEASONS = {
    "hour": (3600.0, 3600.0),
    "day": (DAY, DAY),
    "week": (_WEEK, _WEEK),
    "year": (_YEAR, DAY),
    "year and weekday": (_YEAR, _WEEK),
}
_PERIODS = 7, 12, 24, 52  # In steps, where times are plain numbers.


def of_dates(step: float, n_steps: int) -> dict[str, tuple[float, float]]:
    """Return each season that spans several steps, and no more than `n_steps`."""
    fits = [name for name, (n, _) in _SEASONS.items() if n / n_steps < step < n / 1.9]
    return {name: _SEASONS[name] for name in fits if "weekday" not in name or "week" in fits}


def of_numbers(step: float) -> dict[str, tuple[float, float]]:
    return {f"{n} periods": (n * step, step) for n in _PERIODS if step < np.inf}


def _dates(seconds: Floats) -> tuple[np.ndarray, Floats]:
    """Return each time's month, and the days since that began."""
    days = seconds.astype("datetime64[s]").astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    return months, (days - months).astype(float)


def calendar(seconds: Floats) -> dict[str, Floats]:
    """Return what a date's other columns do not show, and pay days and holidays depend on."""
    months, days = _dates(seconds)
    return {"month": months.astype(int) % 12.0, "day of the month": days}


def shifts(seconds: Floats, names: list[str]) -> Floats:
    """Return, for each time and season, two amounts to add to a lag before it is rounded.

    They make up for leap days. A weekday also keeps its place in the month, counted from the start
    or from the end, as the fourth Thursday of November and the last Monday of May do.
    """
    found = np.zeros((len(seconds), len(names), 2))
    if "year" in names:
        months, days = _dates(seconds)
        years_since_leap_day = (months - np.datetime64("1972-03")).astype(int) // 12 % 4
        found[:, names.index("year") :] = (1.5 - years_since_leap_day[:, None, None]) / 4
        if "year and weekday" in names:
            length = ((months + 1).astype("datetime64[D]") - months).astype(float)
            found[:, -1] += np.column_stack([days, days - length]) % 7 - 3
    return found * DAY
