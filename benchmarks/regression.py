"""Numbers and their intervals, beside the peers: python -m benchmarks.regression FOLDER.

The peers take an hour, so their saved results are used unless --peers is given.
"""

import argparse
import math
import pickle
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import synthetic
from benchmarks.data import read_dated, sampled, sampled_batches
from benchmarks.regression_peers import (
    LEVELS,
    PEERS,
    Scores,
    interval_scores,
    online_scores,
)
from benchmarks.report import SAVED, duration, keep, publish, size, table
from benchmarks.timing import Job, interleaved
from skdrift import DriftEnsembleClassifier, DriftEnsembleRegressor, DriftRegressor
from skdrift.evaluate import prequential

RESULTS = SAVED / "regression.csv"
LEADER, DEFAULT, CAREFUL = "DriftEnsembleRegressor", "default LightGBM", "careful LightGBM"


def ours(kind: type, X: pd.DataFrame, y: np.ndarray) -> Scores:
    """Run both protocols, and ask for intervals in the sampled batches."""
    model, length = kind(), math.ceil(len(y) / 100)
    late, intervals, chosen = np.zeros(len(y)), [], sampled_batches(len(y))
    for start in range(2 * length, len(y), length):
        known, batch = slice(start - 2 * length, start - length), slice(start, start + length)
        late[batch] = model.partial_fit(X[known], y[known]).predict(X[batch])
        if batch in chosen:
            intervals.append(model.predict_quantiles(X[batch], LEVELS))
    scores = online_scores(y, late, prequential(kind(), X, y).predictions)
    served, truth = late[2 * length :], y[2 * length :]
    scores["total"] = served.sum() / truth.sum()
    # A negative forecast is impossible until a target has been negative.
    is_never_negative = np.minimum.accumulate(y)[length - 1 : -length - 1] >= 0
    scores["impossible"] = np.mean((served < 0) & is_never_negative)
    return scores | interval_scores(sampled(y), *np.vstack(intervals).T)


def tables(results: pd.DataFrame) -> dict[str, str]:
    """Return the Markdown for each marker."""
    by = {name: column.unstack() for name, column in results.set_index(["table", "model"]).items()}
    ratios = pd.DataFrame(
        {
            "RMSE over the better LightGBM's": by["sampled"][LEADER]
            / by["sampled"][[DEFAULT, CAREFUL]].min(axis=1),
            "interval score over LightGBM's": by["interval"][LEADER] / by["interval"][DEFAULT],
            "coverage": by["coverage"][LEADER],
            "LightGBM's coverage": by["coverage"][DEFAULT],
        }
    )
    ratios.loc["geometric mean"] = gmean(ratios)
    ratios["forecasts' total over the true one"] = by["total"][LEADER]
    ratios["impossible forecasts"] = by["impossible"][LEADER]
    rows = [
        [name, f"{a:.3f}", f"{b:.3f}", f"{c:.0%}", f"{d:.0%}", f"{total:.3f}", f"{share:.1%}"]
        for name, a, b, c, d, total, share in ratios.itertuples()
    ]
    rows[-1][-2:] = "", ""
    online = []
    for model in by["late"].dropna(axis=1, how="all").columns.drop(LEADER):
        over = {p: (by[p][model] / by[p][LEADER]).dropna() for p in ("late", "immediate")}
        wins = [f"{t}, {p} ({r:.2f})" for p in over for t, r in over[p].items() if r < 1]
        online.append(
            [model, "; ".join(wins) or "nowhere", *(f"{r.median():.2f}" for r in over.values())]
        )
    header = ["median RMSE over the ensemble's", "where it is ahead", "late", "immediate"]
    return {"regression": table(["", *ratios], rows), "regression_online": table(header, online, 2)}


def cost() -> str:
    """Return the time for a row and the size, beside the two-class ensemble's on the same rows."""
    X, classes = synthetic.teacher_rows(50_000, 10)
    numbers = X[:, 0] * X[:, 1] + X[:, 2] + classes
    cases = {DriftEnsembleRegressor: numbers, DriftEnsembleClassifier: numbers > 0}
    jobs = [Job(partial(kind().fit, X, y), len(y)) for kind, y in cases.items()]
    rows = [
        [f"`{kind.__name__}`", duration(best.per_row), size(len(pickle.dumps(best.result)))]
        for kind, best in zip(cases, interleaved(jobs, 3), strict=True)
    ]
    return table(["`fit`, 50,000 rows of 10 features", "a row", "size"], rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.regression", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds regression/")
    parser.add_argument("--peers", action="store_true", help="run the peers again too")
    options = parser.parse_args(arguments)
    data_sets = list(read_dated(options.folder / "regression"))
    if not data_sets:
        parser.error("the folder has no regression/*.csv.gz")
    runs = {kind.__name__: partial(ours, kind) for kind in (DriftEnsembleRegressor, DriftRegressor)}
    if options.peers:
        runs |= {name: run for name, (package, run) in PEERS.items() if find_spec(package)}
    with threadpool_limits(1):
        new = [
            {"model": model, "table": name} | run(X, y.astype(float))
            for model, run in runs.items()
            for name, X, y in data_sets
        ]
        keep(pd.DataFrame(new), RESULTS, ["model", "table"], float_format="%.6g")
        publish(tables(pd.read_csv(RESULTS)) | {"regression_cost": cost()}, write=True)


if __name__ == "__main__":
    main()
