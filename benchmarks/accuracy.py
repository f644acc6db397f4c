"""Test-then-train scores on real data, beside the peers: python -m benchmarks.accuracy FOLDER.

A data set is a .csv or .csv.gz file, in time order, with a `target` column. Streams, which hold
only numbers, are in the folder itself, and tables in its subfolder `tables`. Each result is saved
as soon as it is known, and by default only skdrift's own classifiers are run again.
"""

import argparse
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from tqdm.auto import tqdm

if not __package__:  # Run as a file.
    sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import accuracy_tables
from benchmarks.data import DataSet, read_folder
from benchmarks.models import MODELS, QUICK, SLOW
from benchmarks.report import SAVED, keep, publish
from benchmarks.scoring import best_runs, score

KEY = ["protocol", "model", "data"]
RESULTS = SAVED / "accuracy.csv"


def measure(name: str, data: DataSet) -> pd.DataFrame:
    """Run one model on one data set, and return a row for each protocol."""
    model = MODELS[name]
    versions = ", ".join(f"{package} {version(package)}" for package in model.packages)
    return pd.DataFrame(
        {"protocol": protocol, "model": name, "data": data.name, "group": data.group}
        | {what: round(value, 5) for what, value in score(run).items()}
        | {"versions": versions}
        for protocol, run in best_runs(model, data).items()
    )


def already_measured(saved: Path) -> set[tuple[str, str]]:
    """Return the models and data sets whose results this command has saved."""
    if not saved.exists():
        return set()
    results = pd.read_csv(saved)
    return set(zip(results["model"], results["data"], strict=True))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of streams")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument(
        "--peers", action="store_true", help="run the other rows, where they have no result"
    )
    chosen.add_argument(
        "--only",
        nargs="*",
        choices=MODELS,
        metavar="MODEL",
        help="run these rows of the tables again; with no name, only write the tables",
    )
    parser.add_argument(
        "--results",
        type=Path,
        default=RESULTS,
        help="another CSV file for the results; the manual is then left as it is",
    )
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one a core)")
    options = parser.parse_args(arguments)
    try:
        data_sets = read_folder(options.folder)
    except ValueError as error:
        parser.error(str(error))
    if not data_sets:
        parser.error(f"{options.folder} has no .csv or .csv.gz file with a 'target' column")

    names = options.only if options.only is not None else SLOW if options.peers else QUICK
    for name in names:
        if not MODELS[name].installed:
            print(f"Skipping {name}, which needs {', '.join(MODELS[name].packages)}.")
    done = already_measured(options.results) if options.peers else set()
    grid = [
        (name, data)
        for name in names
        for data in data_sets
        if MODELS[name].installed
        and data.group in MODELS[name].groups
        and (name, data.name) not in done
    ]
    runs = Parallel(options.jobs, return_as="generator_unordered")(
        delayed(measure)(*task) for task in grid
    )
    for new in tqdm(runs, total=len(grid), unit="run"):
        keep(new, options.results, KEY)

    if not options.results.exists():
        parser.error(f"{options.results} has no results yet")
    tables = accuracy_tables.tables(pd.read_csv(options.results))
    publish(tables, write=options.results == RESULTS, as_csv=["immediate_means"])


if __name__ == "__main__":
    main()
