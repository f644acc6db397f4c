"""A ledger's records, as the columns of a data frame."""

from typing import Any

import numpy as np

from skdrift._ledger.account import Account
from skdrift._ledger.book import DEFAULTED, NONE, STATES
from skdrift._ledger.entries import Clock
from skdrift._ledger.numbers import NumberAccount


def to_frame(account: Account, clock: Clock) -> Any:
    """Return a pandas frame with a row for each id that is remembered."""
    import pandas as pd

    book, slots = account.book, account.book.slots()
    states, codes = book.states(slots), book.look_up("label", slots)
    weights = book.look_up("weight", slots)
    forecasts: Any = np.full(len(slots), np.nan)
    if (served := ~np.isnan(weights)).any():
        mixed = account.mix(book.records["forecasts"][slots[served]], weights[served])
        if mixed.ndim == 1 or mixed.shape[1] == 2:
            forecasts[served] = mixed if mixed.ndim == 1 else mixed[:, 1]
        else:
            forecasts = forecasts.astype(object)
            forecasts[served] = np.fromiter(mixed, object, len(mixed))

    def times(name: str) -> Any:
        column = pd.Series(clock.as_times(book.look_up(name, slots)).values)
        return column.dt.tz_localize("UTC").dt.tz_convert(clock.zone) if clock.zone else column

    outcomes = np.fromiter([*account.labels, None], object)[np.where(states == DEFAULTED, 0, codes)]
    if isinstance(account, NumberAccount):
        is_told = (codes != NONE) & (states != DEFAULTED)
        outcomes = np.where(is_told, book.look_up("amount", slots), outcomes).astype(float)
    columns = {
        "id": list(book.slot_of),
        "time": times("time"),
        "forecast": forecasts,
        "outcome": outcomes.tolist(),
        "label_time": times("label_time"),
        "state": np.array(STATES)[states],
    }
    return pd.DataFrame(columns)
