"""What untidy feeds cost, beside LightGBM: python -m benchmarks.feeds FOLDER."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river import evaluate, metrics
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks import feeds_rows, peers
from benchmarks.data import as_categories, read_file
from benchmarks.feeds_columns import COLUMNS, N_LEARNT
from benchmarks.feeds_rows import CALLS, FITS, daily, overlapping, oversampled, teach, whole
from benchmarks.report import publish, table
from skdrift import DriftClassifier, DriftEnsembleClassifier
from skdrift.river import RiverClassifier

OURS = {"ensemble": DriftEnsembleClassifier, "`DriftClassifier`": DriftClassifier}
NAMES = [*OURS, "LightGBM"]
SEEDS = range(3)


def forecasts(name: str, X: pd.DataFrame, y: np.ndarray, calls: list[Any], fresh: slice) -> Any:
    """Return a model's probabilities of the fresh rows. LightGBM is fitted on all the calls."""
    if name in OURS:
        return teach(OURS[name](), X, y, calls).predict_proba(X[fresh])[:, 1]
    dates = X.select_dtypes("datetime")
    parts = {f"{c} {p}": getattr(X[c].dt, p) for c in dates for p in ("hour", "day_of_week")}
    X = as_categories(X.drop(columns=dates.columns).assign(**parts))
    return teach(peers.lightgbm(2), X, y, [np.concatenate(calls)]).predict_proba(X[fresh])[:, 1]


def synthetic_rows() -> Iterator[list[str]]:
    """Yield each feed's log-loss over the clean feed's, for the worst of the seeds."""
    fresh = slice(N_LEARNT, None)

    def ratio(name: str, seed: int, case: str) -> float:
        if case in COLUMNS:
            (clean_X, X, y), clean, messy = COLUMNS[case](seed), whole, whole
        else:
            numbers, y = feeds_rows.fixed_rule(seed)
            clean_X = X = pd.DataFrame(numbers).add_prefix("x")
            clean, messy = whole if case in FITS else daily, (FITS | CALLS)[case]
        rng = np.random.default_rng(seed)
        losses = [
            log_loss(y[fresh], forecasts(name, rows, y, feed(y[:N_LEARNT], rng), fresh))
            for rows, feed in ((X, messy), (clean_X, clean))
        ]
        return losses[0] / losses[1]

    for case in [*FITS, *CALLS, *COLUMNS]:
        yield [case, *(f"{max(ratio(name, s, case) for s in SEEDS):.2f}" for name in NAMES)]


def real_rows(folder: Path) -> Iterator[list[str]]:
    """Yield scores on real data, each of an untidy feed and then, in brackets, of the clean one."""
    rng, learnt, fresh = np.random.default_rng(0), slice(20_000), slice(20_000, 24_000)

    def accuracy(y: np.ndarray, risk: np.ndarray) -> float:
        return float(np.mean((risk > 0.5) == y))

    for stem, feeds, score, text in (
        ("flights_nyc", (oversampled, whole), accuracy, "accuracy, copies appended"),
        ("lending_club", (overlapping, daily), roc_auc_score, "AUC, overlapping exports"),
    ):
        _, _, X, y = read_file(folder / "tables" / f"{stem}.csv.gz", "tables")
        calls = [feed(y[learnt], rng) for feed in feeds]
        scores = [[score(y[fresh], forecasts(n, X, y, c, fresh)) for c in calls] for n in NAMES]
        yield [f"{stem}: {text}", *(f"{messy:.3f} ({clean:.3f})" for messy, clean in scores)]

    _, _, X, y = read_file(folder / "elec2.csv.gz", "streams")
    stream = list(zip(X.to_dict("records"), (y == 1).tolist(), strict=True))

    def late(model: Any) -> float:
        river, metric = RiverClassifier(model), metrics.LogLoss()
        return evaluate.progressive_val_score(stream, river, metric, delay=500).get()

    cells = [f"{late(make()):.3f} ({late(make(delay=500)):.3f})" for make in OURS.values()]
    yield ["elec2: log-loss in river, labels 500 rows late, not told so", *cells, ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of real streams")
    folder = parser.parse_args().folder
    rows = [*synthetic_rows(), *real_rows(folder)]
    publish({"feeds": table(["feed", *NAMES], rows)}, write=True, as_csv=["feeds"])


if __name__ == "__main__":
    main()
