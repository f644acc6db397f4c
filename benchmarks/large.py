"""Large tables, against careful LightGBM: python -m benchmarks.large FOLDER [PART ...].

The parts are accuracy, speed and scale. The peer's losses are saved ones unless --peers is given.
"""

import argparse
import math
import resource
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from joblib.externals.loky import ProcessPoolExecutor
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.boosting import LARGE, careful_lightgbm, with_calendar
from benchmarks.data import as_categories, known_before
from benchmarks.report import SAVED, keep, publish, size, table
from skdrift import DriftEnsembleClassifier, DriftEnsembleRegressor

RESULTS = SAVED / "large.csv"
OURS, PEER = "ensemble", "careful LightGBM"
_LAST_ROWS, _SCORED, _N_TIMED = 600_000, (49, 74, 99), 10
_SIMULATED_CALL = 500_000


def read(path: Path, n_rows: int = _LAST_ROWS) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the last rows. A target of more than two values is a number."""
    X = pd.read_parquet(path)[-n_rows:].reset_index(drop=True)
    y = X.pop("target").to_numpy()
    return X, y.astype(float if len(np.unique(y)) > 2 else int)


def _new(y: np.ndarray, **options: Any) -> Any:
    return (DriftEnsembleRegressor if y.dtype.kind == "f" else DriftEnsembleClassifier)(**options)


def _ask(model: Any, X: pd.DataFrame) -> np.ndarray:
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def _loss(y: np.ndarray, forecasts: np.ndarray) -> float:
    return (root_mean_squared_error if y.dtype.kind == "f" else log_loss)(y, forecasts)


def _batches(n_rows: int) -> list[slice]:
    length = math.ceil(n_rows / 100)
    return [slice(start, start + length) for start in range(0, n_rows, length)]


def _timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start, result = time.perf_counter(), job()
    return time.perf_counter() - start, result


def accuracy(path: Path, model: str, **options: Any) -> dict[str, Any]:
    """Run the late protocol, and score three of its batches. `options` go to the ensemble."""
    X, y = read(path)
    batches, ours, forecasts = _batches(len(y)), _new(y, **options), []
    X = as_categories(with_calendar(X)) if model == PEER else X
    for number in _SCORED if model == PEER else range(2, len(batches)):
        if model == PEER:
            known = known_before(batches[number])
            fitted = careful_lightgbm(X[known], y[known], **LARGE)
        else:
            fitted = ours.partial_fit(X[batches[number - 2]], y[batches[number - 2]])
        if number in _SCORED:
            forecasts.append(_ask(fitted, X[batches[number]]))
    truth = np.hstack([y[batches[number]] for number in _SCORED])
    return {"model": model, "table": path.stem, "loss": _loss(truth, np.hstack(forecasts))}


def tables(results: pd.DataFrame) -> dict[str, str]:
    """Return the Markdown for each marker."""
    loss = results.pivot(index="table", columns="model", values="loss")
    ratios = loss[OURS] / loss[PEER]
    rows = [
        [name, f"{loss[OURS][name]:,.5g}", f"{loss[PEER][name]:,.5g}", f"{ratio:.3f}"]
        for name, ratio in ratios.items()
    ]
    rows.append(["geometric mean", "", "", f"**{gmean(ratios):.3f}**"])
    headline = (
        f"On {len(ratios)} large tables, the ensembles' loss is **{gmean(ratios):.3f}** times that "
        f"of careful LightGBM, refitted for every batch: {ratios.min():.3f} at best, and "
        f"{ratios.max():.3f} at worst."
    )
    header = ["RMSE or log-loss", "the ensemble", PEER, "ratio"]
    return {"large": table(header, rows), "large_headline": headline}


def speed(path: Path) -> list[str]:
    """Fit all but the last batches, and then keep up with those."""
    X, y = read(path)
    later, coded = _batches(len(y))[-_N_TIMED:], as_categories(with_calendar(X))
    first, block = slice(later[0].start), slice(later[0].start, later[1].stop)
    _new(y).fit(X[:10_000], y[:10_000])
    fit, ours = _timed(partial(_new(y).fit, X[first], y[first]))
    job, peer = _timed(partial(careful_lightgbm, coded[first], y[first], **LARGE))
    (own, forecasts), (other, peers) = (
        min((_timed(partial(_ask, *pair)) for _ in range(3)), key=lambda run: run[0])
        for pair in ((ours, X[block]), (peer, coded[block]))
    )
    one, others_one = (
        min(_timed(partial(_ask, *pair))[0] for _ in range(20))
        for pair in ((ours, X[-1:]), (peer, coded[-1:]))
    )
    two = min(_timed(partial(_ask, ours.set_params(n_jobs=2), X[block]))[0] for _ in range(3))
    ours.set_params(n_jobs=None)
    keeping = np.mean([_timed(partial(ours.partial_fit, X[rows], y[rows]))[0] for rows in later])
    fit_on_two = _timed(partial(_new(y, n_jobs=2).fit, X[first], y[first]))[0]
    ratios = job / fit, job / keeping, other / own, others_one / one, fit / fit_on_two, own / two
    loss = _loss(y[block], forecasts) / _loss(y[block], peers)
    return [path.stem, f"{loss:.3f}", *(f"{ratio:.2g}×" for ratio in ratios)]


def _peak() -> str:
    return size(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def _whole(path: Path) -> list[list[str]]:
    X, y = read(path, 0)
    seconds = _timed(partial(_new(y).fit, X, y))[0]
    return [[f"`fit` of {path.stem}", f"{len(y):,}", f"{1e6 * seconds / len(y):.0f} µs", _peak()]]


def _simulated(n_rows: int) -> list[list[str]]:
    """Learn ten numbers in large calls, and report on each quarter of them."""
    rng, model, rows, seconds = np.random.default_rng(0), DriftEnsembleClassifier(), [], 0.0
    for done in range(_SIMULATED_CALL, n_rows + 1, _SIMULATED_CALL):
        X = rng.normal(size=(_SIMULATED_CALL, 10))
        y = X[:, 0] * X[:, 1] + X[:, 2] + rng.logistic(size=len(X)) > 0
        seconds += _timed(partial(model.partial_fit, X, y))[0]
        if done % (n_rows // 4) == 0:
            rows.append(["simulated", f"{done:,}", f"{4e6 * seconds / n_rows:.0f} µs", _peak()])
            seconds = 0.0
    return rows


def scale(longest: Path, n_simulated: int) -> Iterator[list[str]]:
    """Run each job in a process of its own, so that the peak memory is that job's."""
    for job in partial(_whole, longest), partial(_simulated, n_simulated):
        with ProcessPoolExecutor(1) as process:
            yield from process.submit(job).result()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds large/")
    parser.add_argument("parts", nargs="*", default=["accuracy", "speed", "scale"])
    parser.add_argument("--peers", action="store_true", help="run the peer again too")
    parser.add_argument("--simulated", type=int, default=20_000_000, help="how many rows")
    options = parser.parse_args(arguments)
    paths = sorted((options.folder / "large").glob("*.parquet"))
    if not paths:
        parser.error("the folder has no large/*.parquet")
    if "accuracy" in options.parts:
        models = [OURS, *[PEER] * options.peers]
        new = Parallel(-1)(delayed(accuracy)(path, model) for path in paths for model in models)
        keep(pd.DataFrame(new), RESULTS, ["model", "table"], float_format="%.6g")
        publish(tables(pd.read_csv(RESULTS)), write=True)
    if "speed" in options.parts:
        header = ["as fast as the peer", "loss after `fit`", "`fit`", "keeping up", "a block"]
        header += ["one row", "`fit`, two threads over one", "a block, likewise"]
        publish({"large_speed": table(header, map(speed, paths))}, write=True)
    if "scale" in options.parts:
        longest = max(paths, key=lambda path: len(pd.read_parquet(path, columns=["target"])))
        rows = scale(longest, options.simulated)
        publish({"large_scale": table(["", "rows", "a row", "peak memory"], rows)}, write=True)


if __name__ == "__main__":
    main()
