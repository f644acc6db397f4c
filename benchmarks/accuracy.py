"""Test-then-train accuracy on real streams, beside the peers: python -m benchmarks.accuracy FOLDER.

A stream is a .csv or .csv.gz file of numbers, in time order, with a `target` column.
"""

import argparse
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm.auto import tqdm

if not __package__:  # Run as a file.
    sys.path.insert(0, str(Path(__file__).parents[1]))

import skdrift
from benchmarks.peers import PEERS, Candidates
from benchmarks.report import OUTPUT, table, versions
from benchmarks.stream_files import NoTargetError, read_stream
from skdrift.evaluate import prequential

OURS: dict[str, Candidates] = {
    name: lambda k, name=name: [getattr(skdrift, name)()]
    for name in ("DriftClassifier", "OptimalAdaptivePerceptron")
}
MODELS = OURS | PEERS
PROTOCOLS = {
    "immediate": {},
    "batches of 50": {"batch_size": 50},
    "batches of 500": {"batch_size": 500},
    "500 rows late": {"delay": 500},
}
KEY = ["protocol", "model", "stream"]
# How each score is shown, and whether more of it is better.
SCORES = {
    "accuracy": (lambda value: f"{100 * value:.1f}", True),
    "log_loss": (lambda value: f"{value:.3f}", False),
    "kappa_temporal": (lambda value: f"{value:.2f}", True),
}


def read_streams(folder: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return, by name, the files that have a target column, with their labels coded from 0."""
    streams = {}
    for path in sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")]):
        try:
            X, y = read_stream(path)
        except NoTargetError:
            continue
        except ValueError as error:
            sys.exit(f"{path}: {error}")
        streams[path.name.split(".")[0]] = X, np.unique(y, return_inverse=True)[1]
    return streams


def measure(protocol: str, model: str, stream: str, X: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """Run one model on one stream, and score its most accurate setting."""
    with np.errstate(all="ignore"):  # Some peers overflow at high learning rates.
        runs = [
            prequential(one, X, y, **PROTOCOLS[protocol]) for one in MODELS[model](int(y.max()) + 1)
        ]
    best = max(runs, key=lambda run: run.accuracy)
    scores = {score: round(getattr(best, score), 5) for score in SCORES}
    return {"protocol": protocol, "model": model, "stream": stream, **scores}


def as_table(wide: pd.DataFrame, score: str) -> str:
    """Show one score for each model, with the best of each column in bold."""
    show, more_is_better = SCORES[score]
    best = wide.max() if more_is_better else wide.min()

    def cell(value: float, column: str) -> str:
        if np.isnan(value):
            return ""
        return f"**{show(value)}**" if show(value) == show(best[column]) else show(value)

    models = [model for model in MODELS if model in wide.index and wide.loc[model].notna().any()]
    rows = [[model, *(cell(wide.loc[model, c], c) for c in wide.columns)] for model in models]
    return table(["", *wide.columns], rows)


def write_tables(results: pd.DataFrame, output: Path) -> None:
    """Write, for each score, a table by stream and a table of means by protocol."""

    def by_stream(protocol: str, score: str) -> str:
        rows = results[results["protocol"] == protocol]
        wide = rows.pivot(index="model", columns="stream", values=score)
        return as_table(wide.assign(mean=wide.mean(axis=1, skipna=False)), score)

    for score in SCORES:
        means = results.groupby(["model", "protocol"])[score].mean().unstack()[list(PROTOCOLS)]
        (output / f"{score}.md").write_text(by_stream("immediate", score))
        (output / f"{score}_late.md").write_text(as_table(means, score))
    (output / "accuracy_500_late.md").write_text(by_stream("500 rows late", "accuracy"))
    used = versions("scikit-learn", "river", "vowpalwabbit")
    (output / "accuracy_versions.md").write_text(f"Measured with {used}.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of streams")
    parser.add_argument("--output", type=Path, default=OUTPUT, help="the folder for the tables")
    parser.add_argument("--jobs", type=int, default=-1, help="the number of processes")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=MODELS,
        metavar="MODEL",
        help="run these again, and keep the other rows of accuracy.csv",
    )
    options = parser.parse_args()
    streams = read_streams(options.folder)
    if not streams:
        parser.error(f"{options.folder} has no .csv or .csv.gz file with a 'target' column")

    grid = list(itertools.product(PROTOCOLS, options.only or MODELS, streams))
    runs = Parallel(options.jobs, return_as="generator_unordered")(
        delayed(measure)(*key, *streams[key[2]]) for key in grid
    )
    results = pd.DataFrame(tqdm(runs, total=len(grid), unit="run"))

    options.output.mkdir(parents=True, exist_ok=True)
    saved = options.output / "accuracy.csv"
    if options.only and saved.exists():
        results = pd.concat([pd.read_csv(saved), results]).drop_duplicates(KEY, keep="last")
    results = results[results["stream"].isin(streams)].sort_values(KEY)
    results.to_csv(saved, index=False)
    write_tables(results, options.output)
    for name in ("accuracy", "log_loss", "kappa_temporal", "accuracy_late"):
        print(f"\n{name}\n\n{(options.output / f'{name}.md').read_text()}")


if __name__ == "__main__":
    main()
