"""Tables of series, against forecasting tools: python -m benchmarks.series FOLDER [PART ...].

The parts are accuracy, intervals and speed. The intervals are those that accuracy last saved, and
the peers' losses are saved ones unless --peers is given.

Speed and --peers need mlforecast, which asks for pandas 2 but runs on 3:
pip install --no-deps mlforecast==1.1.0 && pip install cloudpickle coreforecast fsspec utilsforecast
"""

import argparse
from copy import deepcopy
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks import large
from benchmarks.large import OURS, _ask, _loss, _new, _timed
from benchmarks.report import SAVED, keep, publish, table
from benchmarks.series_peers import HISTORIES, MLFORECAST, PEERS, Panel, mlforecast

RESULTS = SAVED / "series.csv"
# Each table's keys, its step, and the periods in a block.
TABLES = {
    "chicago_stations": (["station"], "day", 14),
    "household_visits": (["household"], "day", 7),
    "online_retail_items": (["item"], "trading day", 7),
    "orange_juice": (["store", "brand"], "week", 4),
    "pbs_scripts": (["Concession", "Type", "ATC2"], "month", 3),
}
_LARGE, _LARGE_KEYS = "walmart_departments", ["Store", "Dept"]
_FIFTHS = [f"coverage_{number}" for number in range(1, 6)]
_N_SCORED, _N_TIMED, _N_RUNS, _WARM_UP_ROWS = 6, 10, 3, 10_000


def read(folder: Path, name: str) -> Panel:
    return Panel(*large.read(folder / "series" / f"{name}.parquet"), *TABLES[name])


def _options(keys: list[str]) -> dict[str, Any]:
    return {"series": keys, "time": "time"}


def _scored(panel: Panel) -> list[slice]:
    last = len(panel.blocks) - 1
    numbers = np.linspace(0.6 * last, last - 1, _N_SCORED).round().astype(int)
    return [panel.blocks[number] for number in np.unique(numbers)]


def _coverage(panel: Panel, rows: np.ndarray, intervals: np.ndarray) -> dict[str, float]:
    """Return the share of targets inside their intervals, in each fifth of the series by size."""
    sizes = pd.Series(np.abs(panel.y)).groupby(panel.series).mean()
    fifths = pd.qcut(sizes.rank(method="first"), len(_FIFTHS), labels=_FIFTHS).to_numpy()
    covered = (intervals[:, 0] <= panel.y[rows]) & (panel.y[rows] <= intervals[:, 1])
    return pd.Series(covered).groupby(fifths[panel.series[rows]]).mean().to_dict()


def accuracy(panel: Panel) -> dict[str, float]:
    """Learn each block in turn, and return the loss and the coverage on the scored ones."""
    X, y, scored = panel.X, panel.y, _scored(panel)
    model, forecasts, intervals = _new(y, **_options(panel.keys)), [], []
    for block in panel.blocks[:-1]:
        if block in scored:
            forecasts.append(_ask(model, X[block]))
            if y.dtype.kind == "f":
                intervals.append(model.predict_quantiles(X[block], [0.1, 0.9]))
        model.partial_fit(X[block], y[block])
    rows = np.r_[*scored]
    coverage = _coverage(panel, rows, np.vstack(intervals)) if intervals else {}
    return {"loss": _loss(y[rows], np.hstack(forecasts)), **coverage}


def peer_losses(panel: Panel) -> dict[str, float]:
    """Refit each peer for each scored block. Only one of them gives probabilities."""
    scored = _scored(panel)
    return {
        name: _loss(panel.y[np.r_[*scored]], np.hstack([PEERS[name](panel, b) for b in scored]))
        for name in (PEERS if panel.y.dtype.kind == "f" else [HISTORIES])
    }


def _figure(value: float, form: str = ",.5g") -> str:
    return "" if np.isnan(value) else format(value, form)


def _accuracy_tables(results: pd.DataFrame) -> dict[str, str]:
    loss = results.pivot(index="table", columns="model", values="loss")[[OURS, *PEERS]]
    ratios = (loss[OURS] / loss[[MLFORECAST, HISTORIES]].min(axis=1)).drop(_LARGE)
    rows = [[name, *map(_figure, loss.loc[name]), f"{ratio:.3f}"] for name, ratio in ratios.items()]
    blank = [""] * len(PEERS)
    rows.append(["geometric mean", "", *blank, f"**{gmean(ratios):.3f}**"])
    rows.append(["worst", "", *blank, f"**{ratios.max():.3f}**"])
    ours = loss[OURS][_LARGE]
    peer = pd.read_csv(large.RESULTS, index_col=["model", "table"])["loss"][large.PEER, _LARGE]
    name = f"{_LARGE}, over {large.PEER}'s {_figure(peer)}"
    rows.append([name, _figure(ours), *blank, f"{ours / peer:.3f}"])
    headline = (
        f"On {len(ratios)} tables of series, the ensembles' loss is **{gmean(ratios):.3f}** times "
        f"that of the better of {MLFORECAST} and {HISTORIES}, refitted for every block: "
        f"{ratios.min():.3f} at best, and {ratios.max():.3f} at worst."
    )
    header = ["RMSE or log-loss", "the ensemble", *PEERS, "over the better peer"]
    return {"series": table(header, rows), "series_headline": headline}


def _intervals_table(results: pd.DataFrame) -> dict[str, str]:
    coverage = results.set_index("table")[_FIFTHS].dropna(how="all")
    rows = [[name, *(_figure(x, ".0%") for x in shares)] for name, shares in coverage.iterrows()]
    header = ["inside the 80% interval", "smallest fifth", "second", "third", "fourth", "largest"]
    return {"series_intervals": table(header, rows)}


def tables(results: pd.DataFrame) -> dict[str, str]:
    """Return the Markdown for each marker."""
    return _accuracy_tables(results) | _intervals_table(results)


def _keeping_up(panel: Panel, **options: Any) -> float:
    """Fit all but the last blocks, and return the seconds taken to predict and learn those."""
    X, y, later = panel.X, panel.y, panel.blocks[-_N_TIMED:]

    def replay(model: Any, blocks: list[slice]) -> None:
        for block in blocks:
            _ask(model, X[block])
            model.partial_fit(X[block], y[block])

    # A spare model takes the same steps first, so that compilation is not timed.
    early = [block for block in panel.blocks if block.start < _WARM_UP_ROWS]
    first = slice(early[-1].start)
    replay(_new(y, **options).fit(X[first], y[first]), early[-1:])
    first = slice(later[0].start)
    model = _new(y, **options).fit(X[first], y[first])
    return median(_timed(partial(replay, deepcopy(model), later))[0] for _ in range(_N_RUNS))


def speed(panel: Panel) -> list[str]:
    """Return our time with `series` over that without, and mlforecast's time over ours."""
    ours, plain = _keeping_up(panel, **_options(panel.keys)), _keeping_up(panel)
    if panel.y.dtype.kind != "f":
        return [f"{ours / plain:.2f}×", ""]
    later = panel.blocks[-_N_TIMED:]
    mlforecast(panel, later[0])
    peer = sum(_timed(partial(mlforecast, panel, block))[0] for block in later)
    return [f"{ours / plain:.2f}×", f"{peer / ours:.1f}×"]


def _save(rows: list[dict[str, Any]]) -> None:
    keep(pd.DataFrame(rows), RESULTS, ["model", "table"], float_format="%.6g")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.series", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds series/ and large/")
    parser.add_argument("parts", nargs="*", default=["accuracy", "intervals", "speed"])
    parser.add_argument("--peers", action="store_true", help="run the peers again too")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - {"accuracy", "intervals", "speed"}:
        parser.error(f"there is no part called {min(unknown)}")
    if not any((options.folder / "series").glob("*.parquet")):
        parser.error("the folder has no series/*.parquet")
    panels = {name: read(options.folder, name) for name in TABLES}
    if "accuracy" in options.parts:
        for name, panel in panels.items():
            losses = peer_losses(panel) if options.peers else {}
            peers = [{"model": peer, "table": name, "loss": loss} for peer, loss in losses.items()]
            _save([*peers, {"model": OURS, "table": name, **accuracy(panel)}])
        path = options.folder / "large" / f"{_LARGE}.parquet"
        _save([large.accuracy(path, OURS, **_options(_LARGE_KEYS))])
        publish(_accuracy_tables(pd.read_csv(RESULTS)), write=True)
    if "intervals" in options.parts:
        if _FIFTHS[0] not in (results := pd.read_csv(RESULTS)):
            parser.error("no intervals are saved: run accuracy first")
        publish(_intervals_table(results), write=True)
    if "speed" in options.parts:
        header = [
            "time taken",
            "a row, with `series` over without",
            "a block, mlforecast over ours",
        ]
        rows = ([name, *speed(panel)] for name, panel in panels.items())
        publish({"series_speed": table(header, rows)}, write=True)


if __name__ == "__main__":
    main()
