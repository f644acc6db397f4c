"""The manual's accuracy tables, from the saved results."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.data import PROTOCOLS
from benchmarks.models import MODELS, PEERS
from benchmarks.report import table


class Score(NamedTuple):
    title: str
    factor: int
    decimals: int
    sign: int  # -1 where less is better.

    def show(self, value: float) -> str:
        return f"{self.factor * value:.{self.decimals}f}"


SCORES = {
    "accuracy": Score("accuracy", 100, 1, 1),
    "log_loss": Score("log-loss", 1, 3, -1),
    "auc": Score("AUC", 1, 3, 1),
}
# Some streams have many classes, and so no AUC.
COLUMNS = [("tables", score) for score in SCORES] + [
    ("streams", "accuracy"),
    ("streams", "log_loss"),
]
LEADER = "DriftEnsembleClassifier"


def grid_of(results: pd.DataFrame, protocol: str, group: str, score: str) -> pd.DataFrame:
    """Return one score by model and data set."""
    rows = results[(results["protocol"] == protocol) & (results["group"] == group)]
    models = [
        name
        for name, model in MODELS.items()
        if name in rows["model"].to_numpy() and (score != "log_loss" or model.compare_log_loss)
    ]
    return rows.pivot(index="model", columns="data", values=score).loc[models].astype(float)


def means(grids: dict[tuple[str, str], pd.DataFrame], models: list[str]) -> str:
    """Return the means, the best of each in bold. A model that lacks a data set has none."""
    columns = []
    for (group, name), grid in grids.items():
        score, values = SCORES[name], grid.mean(axis=1, skipna=False).reindex(models)
        best = score.show(score.sign * (score.sign * values).max())
        cells = ["" if np.isnan(value) else score.show(value) for value in values]
        columns.append(
            [f"{group}: {score.title}", *(f"**{c}**" if c == best else c for c in cells)]
        )
    header, *rows = zip(["", *models], *columns, strict=True)
    return table(header, [row for row in rows if any(row[1:])])


def losses(grids: dict[tuple[str, str], pd.DataFrame]) -> str:
    """List each data set and score in which the best peer is visibly ahead of the ensemble."""
    rows = []
    for (_, name), grid in grids.items():
        score, peers = SCORES[name], grid[grid.index.isin(PEERS)]
        for data in peers.dropna(axis=1, how="all") if LEADER in grid.index else ():
            best = (score.sign * peers[data]).idxmax()
            ours, theirs = grid.loc[LEADER, data], peers.loc[best, data]
            if score.sign * (theirs - ours) > 0 and score.show(theirs) != score.show(ours):
                rows.append([data, score.title, best, score.show(theirs), score.show(ours)])
    if not rows:
        was_run = any(LEADER in grid.index for grid in grids.values())
        return "None in these results.\n" if was_run else "The ensemble has not been run.\n"
    return table(["data", "score", "best peer", "its figure", "the ensemble's"], sorted(rows), 3)


def tables(results: pd.DataFrame) -> dict[str, str]:
    """Return the Markdown for each marker."""
    packages = {package for used in results["versions"].dropna() for package in used.split(", ")}
    blocks = {"accuracy_versions": f"Measured with {', '.join(sorted(packages))}.\n"}
    for protocol in PROTOCOLS:
        present = set(results.loc[results["protocol"] == protocol, "group"])
        grids = {key: grid_of(results, protocol, *key) for key in COLUMNS if key[0] in present}
        blocks[f"{protocol}_means"] = means(grids, list(MODELS))
        blocks[f"{protocol}_losses"] = losses(grids)
    return blocks
