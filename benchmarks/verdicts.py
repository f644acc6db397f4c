"""The report's answers where the truth is known: python -m benchmarks.verdicts."""

import argparse
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from threadpoolctl import threadpool_limits

from benchmarks.report import publish, table
from skdrift._report import movements
from skdrift._report.history import read_history
from skdrift._report.rule import examine_rule

N_ROWS = 4000
PUBLISHED_SEEDS = 400, 405
TARGETS = "classes", "a rare class", "numbers"
# A score before a change and after it.
RULES = {
    "linear": lambda a, b, shop: (1.5 * a + b + shop, -0.5 * a + 1.5 * b + shop),
    "product": lambda a, b, shop: (3 * a * b, -3 * a * b),
    "curve": lambda a, b, shop: (2 * abs(a) - 2.5 + shop, 2 * abs(b) - 2.5 + shop),
}
CHANGES = "abrupt", "gradual"
SHIFTS = "a", "shop", "gaps"  # The column that moves, while the rule holds.


class Case(NamedTuple):
    target: str
    rule: str
    event: str  # One of `CHANGES` or `SHIFTS`, "recent", "level", "season" or "none".
    seed: int


def make(case: Case) -> tuple[pd.DataFrame, int]:
    """Return a year of rows, and the row of the abrupt change if there is one."""
    rng = np.random.default_rng([*"".join(case[:3]).encode(), case.seed])
    a, b, noise, gaps = rng.normal(size=(4, N_ROWS))
    time, row = np.linspace(0, 1, N_ROWS), int(rng.uniform(0.3, 0.7) * N_ROWS)
    dates = pd.date_range("2024-01-01", "2024-12-31", N_ROWS)
    a += 3 * (time - 0.5) * (case.event == "a")
    is_web = rng.random(N_ROWS) < 0.2 + 0.5 * time * (case.event == "shop")
    gaps[rng.random(N_ROWS) < 0.05 + 0.5 * (time > 0.7) * (case.event == "gaps")] = np.nan
    before, after = RULES[case.rule](a, b, 1.0 * is_web)
    share = {"abrupt": np.arange(N_ROWS) >= row, "gradual": time}.get(case.event, 0.0)
    score = before + share * (after - before) + 2 * (time - 0.5) * (case.event == "level")
    if case.event == "recent":  # The rule reverses in the last 2% to 6% of the rows.
        row = int(rng.uniform(0.94, 0.98) * N_ROWS)
        score[row:] = 2 * score.mean() - score[row:]
    if case.event == "season":  # Four weeks, with busy days and quiet weekends.
        dates = pd.date_range("2024-01-01", "2024-01-29", N_ROWS)
        score += 2 * dates.hour.isin(range(8, 19)) - 1.5 * (dates.day_of_week > 4) - 0.5
    if case.target == "numbers":
        y = score + rng.standard_t(5, N_ROWS)
    else:
        cut = np.quantile(score + rng.logistic(size=N_ROWS), 0.95) if "rare" in case.target else 0.0
        y = rng.random(N_ROWS) < special.expit(score - cut)
    shop = np.where(is_web, "web", rng.choice(["north", "south"], N_ROWS))
    columns = {"time": dates, "a": a, "b": b, "shop": shop, "gaps": gaps, "noise": noise, "y": y}
    return pd.DataFrame(columns), row


def judge(case: Case) -> dict[tuple[str, str], bool]:
    """Return whether the report says each thing, under the name of what it would be to say it."""
    frame, row = make(case)
    history = read_history(frame, "y", "time", None, None)
    with threadpool_limits(1):
        test = examine_rule(history)
    shifted, has_moved = set(movements.shifts(history)), movements.level(history).has_moved
    said = {("false alarm", "an input shifted"): bool(shifted - {case.event})}
    if case.event in (*CHANGES, "recent", "level"):
        said["found", f"the rule changed: {case.event}"] = test.drifts
    else:
        said["false alarm", "the rule changed"] = test.drifts
    if case.event in ("abrupt", "recent"):
        said["found", "its date, within 11 days"] = any(abs(test.change_rows - row) < 0.03 * N_ROWS)
    if case.event in ("gradual", "level"):
        said["false alarm", "a gradual change was abrupt"] = len(test.change_rows) > 0
    if case.event in SHIFTS:
        said["found", "an input shifted"] = case.event in shifted
    if case.event in ("level", "none", "gaps", "season"):
        said["found" if case.event == "level" else "false alarm", "the level moved"] = has_moved
    return said


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=PUBLISHED_SEEDS, help="the first and the last + 1"
    )
    seeds = range(*parser.parse_args(arguments).seeds)
    events = *CHANGES, "recent", "level", *SHIFTS, "season", "none"
    cases = [Case(t, r, e, seed) for t in TARGETS for r in RULES for e in events for seed in seeds]
    tallies = defaultdict(lambda: defaultdict(list))
    for case, said in zip(cases, Parallel(-1)(map(delayed(judge), cases)), strict=True):
        for key, value in said.items():
            tallies[key][case.target].append(value)
    rows = [
        [
            *key,
            *(f"{sum(by[t])} of {len(by[t])}" for t in TARGETS),
            f"{np.mean([*by.values()]):.1%}",
        ]
        for key, by in sorted(tallies.items(), key=lambda item: (item[0][0] != "found", item[0]))
    ]
    publish(
        {"verdicts": table(["", "answer", *TARGETS, "all"], rows, 2)},
        write=seeds == range(*PUBLISHED_SEEDS),
    )


if __name__ == "__main__":
    main()
