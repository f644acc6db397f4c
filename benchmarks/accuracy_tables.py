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
HEADLINE = [
    LEADER,
    "DriftClassifier",
    "LightGBM, refitted",
    "MOA Streaming Random Patches",
    "MOA SAM-kNN",
    "river adaptive forest",
    "scikit-learn SGD",
]


class Grid(NamedTuple):
    """Figures with a row for each model, and which of them come from a separate run."""

    values: pd.DataFrame
    separate: pd.DataFrame

    def cell(self, model: str, column: str, score: Score) -> str:
        """Show a figure, in bold if it is the best of its column."""
        value, others = self.values.loc[model, column], self.values[column]
        if np.isnan(value):
            return ""
        text, best = score.show(value), score.show(score.sign * (score.sign * others).max())
        return (f"**{text}**" if text == best else text) + " †" * self.is_separate(model, column)

    def is_separate(self, model: str, column: str) -> bool:
        return bool(self.separate.loc[model, column])


def grid_of(results: pd.DataFrame, protocol: str, group: str, score: str) -> Grid:
    """Return one score by model and data set. A model that lacks a data set has no mean."""
    rows = results[(results["protocol"] == protocol) & (results["group"] == group)]
    models = [
        name
        for name, model in MODELS.items()
        if name in rows["model"].to_numpy() and (score != "log_loss" or model.compare_log_loss)
    ]
    values = rows.pivot(index="model", columns="data", values=score).loc[models].astype(float)
    separate = rows.pivot(index="model", columns="data", values="separate_run").loc[models].eq(True)
    return Grid(
        values.assign(mean=values.mean(axis=1, skipna=False)),
        separate.assign(mean=separate.any(axis=1)),
    )


def by_data_set(grid: Grid, score: Score) -> str:
    columns = list(grid.values)
    rows = [[name, *(grid.cell(name, c, score) for c in columns)] for name in grid.values.index]
    return table([score.title, *columns], rows)


def headline(late: dict[tuple[str, str], Grid]) -> str:
    """Return the means under the late protocol, for the best-known models."""
    columns = []
    for (group, score), grid in late.items():
        shown = Grid(grid.values.reindex(HEADLINE), grid.separate)
        cells = [shown.cell(name, "mean", SCORES[score]) for name in HEADLINE]
        columns.append([f"{group}: {SCORES[score].title}", *cells])
    header, *rows = zip(["", *HEADLINE], *columns, strict=True)
    text = table(header, [row for row in rows if any(row[1:])])
    return text + "\n† Wholly or partly from a separate run of the same protocol.\n" * ("†" in text)


def losses(grids: dict[tuple[str, str], Grid]) -> str:
    """List each data set and score in which the best peer is visibly ahead of the ensemble."""
    rows = []
    for (_, name), grid in grids.items():
        score, peers = SCORES[name], grid.values[grid.values.index.isin(PEERS)]
        if LEADER not in grid.values.index:
            continue
        for data in peers.drop(columns="mean").dropna(axis=1, how="all"):
            best = (score.sign * peers[data]).idxmax()
            ours, theirs = grid.values.loc[LEADER, data], peers.loc[best, data]
            if score.sign * (theirs - ours) > 0 and score.show(theirs) != score.show(ours):
                shown = score.show(theirs) + " †" * grid.is_separate(best, data)
                rows.append([data, score.title, best, shown, score.show(ours)])
    if not rows:
        was_run = any(LEADER in grid.values.index for grid in grids.values())
        return "None in these results.\n" if was_run else "The ensemble has not been run.\n"
    return table(["data", "score", "best peer", "its figure", "the ensemble's"], sorted(rows), 3)


def provenance(results: pd.DataFrame) -> str:
    """Say which versions of the peers were run."""

    def packages(rows: pd.DataFrame) -> str:
        return ", ".join(
            sorted({p for used in rows["versions"].dropna() for p in used.split(", ")})
        )

    text = f"Measured with {packages(results[~results['separate_run']])}.\n"
    if results["separate_run"].any():
        text += (
            f"A † marks a figure that this command has not yet measured, or a mean that has one.\n"
            f"It comes from a separate run of the same protocols and settings, with "
            f"{packages(results[results['separate_run']])}.\n"
        )
    return text


def tables(results: pd.DataFrame) -> dict[str, str]:
    """Return the Markdown for each marker."""
    blocks = {"accuracy_versions": provenance(results)}
    for protocol in PROTOCOLS:
        present = set(results.loc[results["protocol"] == protocol, "group"])
        grids = {key: grid_of(results, protocol, *key) for key in COLUMNS if key[0] in present}
        for (group, score), grid in grids.items():
            blocks[f"{protocol}_{group}_{score}"] = by_data_set(grid, SCORES[score])
        blocks[f"{protocol}_losses"] = losses(grids)
        if protocol == "late":
            blocks["headline"] = headline(grids)
    return blocks
