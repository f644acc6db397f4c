"""Outcomes that come later or never, by the calendar: python -m benchmarks.outcomes FOLDER."""

import argparse
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.metrics import log_loss

from benchmarks.report import duration, publish, table
from skdrift import DriftClassifier, DriftEnsembleClassifier, Ledger
from skdrift.evaluate import backtest

N_PERIODS = 120
# The wait in days, and the outcome of silence.
FILES = {
    "tables/jit_npm": (90, 0),
    "tables/talkingdata_clicks": (0.25, 0),
    "outcomes/road_fines": (180, 0),
    "outcomes/incident_sla": (22, None),
}


class Outcomes(NamedTuple):
    """Times are in days. A row that stays silent has NaN for its label's."""

    name: str
    X: pd.DataFrame
    y: np.ndarray
    time: np.ndarray
    label_time: np.ndarray
    wait: float
    default: int | None


def read(folder: Path, name: str) -> Outcomes:
    X = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    y, times = X.pop("target"), [pd.to_datetime(X.pop(column)) for column in ("time", "label_time")]
    days = [((each - times[0].min()) / pd.Timedelta("1D")).to_numpy() for each in times]
    return Outcomes(name.split("/")[1], X, y.to_numpy(), days[0], days[1], *FILES[name])


def simulated_fraud(seed: int = 0, n_rows: int = 40_000) -> Outcomes:
    """Fraud moves to another of 12 shops every 45 days, and takes 10 on average to be reported."""
    rng = np.random.default_rng(seed)
    days, (a, b) = np.sort(rng.uniform(0, 360, n_rows)), rng.normal(size=(2, n_rows))
    shop, hot = rng.integers(12, size=n_rows), rng.permutation(12)[(days // 45).astype(int)]
    y = (rng.random(n_rows) < expit(a - 0.7 * b + 2.5 * (shop == hot) - 3.8)).astype(int)
    X = pd.DataFrame({"a": a, "b": b, "shop": np.array(list("abcdefghijkl"))[shop]})
    reported = np.where(y, days + rng.exponential(10, n_rows), np.nan)
    return Outcomes("simulated fraud", X, y, days, reported, 60, 0)


def losses(data: Outcomes) -> list[float]:
    """Return the log-loss of learning on arrival, of holding back, and of a ledger."""
    _, X, y, days, label_time, wait, default = data
    due = days + wait
    if default is not None:  # The target is then "reported within the wait".
        y = np.where(label_time <= due, y, default)
        label_time = np.where(label_time <= due, label_time, np.nan)
    arrival = label_time if default is None else np.fmin(label_time, due)
    model = DriftEnsembleClassifier()
    feeds = (
        (model, arrival),
        (model, np.maximum(arrival, due)),
        (Ledger(model, wait=wait, default=default), label_time),
    )
    span = np.ptp(days)
    scored = days - days.min() > max(2 * wait, 0.3 * span)
    options = {"time": days, "every": span / N_PERIODS, "progress": False}
    runs = [backtest({"": each}, X, y, label_time=when, **options) for each, when in feeds]
    return [log_loss(y[scored], run.probabilities[""][scored].clip(1e-6, 1)[:, 1]) for run in runs]


def cost_rows() -> Iterator[list[str]]:
    """Yield the memory and the time that a ledger takes, as more rows are pending."""
    for n_rows in 10_000, 1_000_000:
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.normal(size=(n_rows, 20))).add_prefix("x")
        ledger = Ledger(
            DriftClassifier().fit(X[:500], X["x0"][:500] > 0), wait=n_rows, default=False
        )
        tracemalloc.start()
        for rows in np.array_split(np.arange(n_rows), 20):
            ledger.add(X.iloc[rows], id=rows, time=rows)
        memory = tracemalloc.get_traced_memory()[0] / X.memory_usage().sum()
        tracemalloc.stop()
        seconds = []
        for step in range(1, 10):
            ids, start = rng.integers(n_rows // 2, n_rows, 100), time.perf_counter()
            ledger.label(True, id=ids, time=n_rows + 100 * step - 1)
            middle = time.perf_counter()
            ledger.advance(n_rows + 100 * step)
            seconds.append([middle - start, time.perf_counter() - middle])
        yield [f"{n_rows:,}", f"{memory:.1f}×", *map(duration, np.median(seconds, axis=0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of real streams")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    tables = [*(read(options.folder, name) for name in FILES), simulated_fraud()]
    found = Parallel(options.jobs)(delayed(losses)(data) for data in tables)
    rows = [
        [t.name, *(f"{loss:.4f}" for loss in own)] for t, own in zip(tables, found, strict=True)
    ]
    header = ["rows pending", "memory, over the frame's", "`label`", "`advance`"]
    blocks = {
        "outcomes": table(["log-loss", "learnt on arrival", "held back", "`Ledger`"], rows),
        "outcomes_cost": table(header, cost_rows()),
    }
    publish(blocks, write=True)


if __name__ == "__main__":
    main()
