"""Regenerate the figures and tables of the two papers."""

import argparse
from pathlib import Path

from joblib import Parallel, delayed
from tqdm import tqdm

from benchmarks.papers import exponents, figures, semicircle
from benchmarks.report import DOCS, publish

FIGURES = DOCS / "papers"
DRAWN = *(f"figure{number}" for number in range(3, 9)), "semicircle"  # Their pictures say enough.
EXPERIMENTS = figures.EXPERIMENTS | exponents.EXPERIMENTS | semicircle.EXPERIMENTS


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(EXPERIMENTS)} (default: all)")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one a core)")
    parser.add_argument(
        "--output",
        type=Path,
        default=FIGURES,
        help="another folder for the figures; the manual is then left as it is",
    )
    options = parser.parse_args(arguments)
    for name in options.names:
        if name not in EXPERIMENTS:
            parser.error(f"there is no {name!r}; choose from {', '.join(EXPERIMENTS)}")

    chosen = {name: EXPERIMENTS[name] for name in options.names or EXPERIMENTS}
    jobs = [job for experiment in chosen.values() for job in experiment.jobs.values()]
    options.output.mkdir(parents=True, exist_ok=True)
    outcomes = Parallel(options.jobs, return_as="generator")(delayed(job)() for job in jobs)
    tables = {}
    with tqdm(total=len(jobs), unit="run") as progress:
        for name, experiment in chosen.items():
            progress.set_description(name)
            results = {}
            for key in experiment.jobs:
                results[key] = next(outcomes)
                progress.update()
            tables |= experiment.report(results, options.output / name)
    publish(tables, write=options.output == FIGURES, as_csv=DRAWN, folder=FIGURES)
    print(f"The figures are in {options.output}.")


if __name__ == "__main__":
    main()
