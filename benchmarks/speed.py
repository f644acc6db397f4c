"""Speed and memory, as ratios to a peer in the same run: python -m benchmarks.speed [FOLDER].

FOLDER holds elec2.csv.gz and tables/flights_nyc.csv.gz. Public calls are timed end to end, input
checks included. A whole run with FOLDER writes its tables into the manual; any other prints them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

if not __package__:  # Run as a file.
    sys.path.insert(0, str(Path(__file__).parents[1]))

import skdrift
from benchmarks import synthetic
from benchmarks.races import ELEC2, RACES, Race
from benchmarks.report import duration, hardware, publish, table, versions
from benchmarks.timing import Job, interleaved

_SECONDS_FOR_REPEATS = 15
_START_UP = "start_up"
_HEADLINE = "lightgbm", "river"  # The other races go into a CSV file.


def run_races(races: list[Race], repeats: int) -> tuple[list[list[str]], list[list[str]]]:
    """Return the rows of the table of times, and of the table of other measures."""
    jobs = list(dict.fromkeys(job for race in races for job in (race.ours, race.peer)))
    best = dict(zip(jobs, interleaved(jobs, repeats, _SECONDS_FOR_REPEATS, 2), strict=True))
    times, others = [], []
    for race in races:
        ours, peer = best[race.ours], best[race.peer]
        ratio = peer.per_row / ours.per_row
        shown = f"**{ratio:.2g}×**" if ratio < 10 else f"**{ratio:.0f}×**"
        times.append(
            [race.work, race.peer_name, duration(ours.per_row), duration(peer.per_row), shown]
        )
        if race.also is not None:
            what, show = race.also
            others.append([race.work, race.peer_name, what, show(ours.result), show(peer.result)])
    return times, others


def start_up_row(name: str, repeats: int) -> list[str]:
    """Time a new process from its start to its first prediction, with its own empty cache."""
    with tempfile.TemporaryDirectory() as cache:

        def process(code: str) -> Job:
            command = [sys.executable, "-c", f"{code}; import os; os._exit(0)"]  # No clean-up.
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            home = Path(skdrift.__file__).parents[1]  # So that it imports the same copy.
            return Job(lambda: subprocess.run(command, env=environment, cwd=home, check=True), 1)

        first = process(f"import skdrift; skdrift.{name}().fit([[0], [1]], [0, 1]).predict([[1]])")
        cold = interleaved([first], 1)
        warm = interleaved([first, process("import sklearn.linear_model")], min(repeats, 2))
    return [f"`{name}`", *(f"{timing.per_row:.1f} s" for timing in (*cold, *warm))]


def waits() -> str:
    """Return how long a prediction waits behind a batch, and how long an explanation takes."""
    X, y = synthetic.teacher_rows(60_000, 20)
    model, times = skdrift.DriftEnsembleClassifier().fit(X[:40_000], y[:40_000]), []
    (explaining,) = interleaved([Job(lambda: model.explain(X[:200]), 200)], 5)
    with ThreadPoolExecutor(1) as pool:
        start, learning = (
            time.perf_counter(),
            pool.submit(model.partial_fit, X[40_000:], y[40_000:]),
        )
        while not learning.done():
            time.sleep(0.002)
            times.append(interleaved([Job(lambda: model.predict_proba(X[:1]), 1)], 1)[0].per_row)
    return (
        f"While the ensemble learnt 20,000 rows of 20 columns, "
        f"in {duration(time.perf_counter() - start)}, "
        f"the slowest prediction in another thread took {duration(max(times))}. `explain` takes "
        f"{duration(explaining.per_row)} a row, in a block of 200."
    )


def main(arguments: list[str] | None = None) -> None:
    names = [*RACES, _START_UP]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="the folder of real data")
    parser.add_argument("--only", nargs="+", choices=names, help="run these alone")
    parser.add_argument("--repeats", type=int, default=5, help="the best of this many is taken")
    options = parser.parse_args(arguments)
    if options.folder is not None and not (options.folder / ELEC2).exists():
        parser.error(f"{options.folder} has no {ELEC2}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    times, others, blocks = defaultdict(list), [], {}
    with threadpool_limits(1):
        for name in tqdm(options.only or names, unit="race"):
            if name == _START_UP:
                header = ["", "first ever", "cached", "`import sklearn.linear_model`"]
                models = "DriftEnsembleClassifier", "DriftClassifier", "OptimalAdaptivePerceptron"
                blocks[name] = table(header, [start_up_row(m, options.repeats) for m in models])
                blocks["waits"] = waits()
            else:
                timed, measured = run_races(list(RACES[name](options.folder)), options.repeats)
                times["speed" if name in _HEADLINE else "speed_other"] += timed
                others += measured
    for name, rows in times.items():
        blocks[name] = table(["work", "peer", "ours, a row", "peer, a row", "as fast"], rows, 2)
    if others:
        blocks["speed_also"] = table(["work", "peer", "measure", "ours", "peer's"], others, 3)
    used = versions("numpy", "numba", "scikit-learn", "river", "lightgbm", "vowpalwabbit")
    blocks["speed_versions"] = f"Measured on {hardware()}, with {used}.\n"
    is_whole = options.folder is not None and not options.only
    publish(blocks, write=is_whole, as_csv=["speed_other", "speed_also"])


if __name__ == "__main__":
    main()
