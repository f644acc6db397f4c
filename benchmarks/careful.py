"""The tables, against careful boosting: python -m benchmarks.careful FOLDER.

The peers take ten minutes, so their saved results are used unless --peers is given.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.boosting import careful_lightgbm, catboost, sampled_forecasts
from benchmarks.data import DataSet, read_folder, sampled
from benchmarks.report import SAVED, keep, publish, table
from skdrift import DriftEnsembleClassifier
from skdrift.evaluate import prequential

RESULTS = SAVED / "careful.csv"
OURS = "DriftEnsembleClassifier"
PEERS = {"careful LightGBM": careful_lightgbm, "CatBoost": catboost}


def forecasts(model: str, data: DataSet) -> np.ndarray:
    """Return the second class's probability in the sampled batches."""
    if model in PEERS:
        return sampled_forecasts(PEERS[model], data.X, data.y)
    return sampled(
        prequential(DriftEnsembleClassifier(), data.X, data.y, **data.late).probabilities[:, 1]
    )


def scores(model: str, data: DataSet, given: np.ndarray) -> dict[str, object]:
    y = sampled(data.y)
    loss, auc = log_loss(y, given.clip(1e-6, 1 - 1e-6)), roc_auc_score(y, given)
    return {"model": model, "table": data.name, "log_loss": round(loss, 6), "auc": round(auc, 4)}


def tables(results: pd.DataFrame) -> dict[str, str]:
    """Return the Markdown for each marker."""
    loss, auc = (
        results.pivot(index="table", columns="model", values=v) for v in ("log_loss", "auc")
    )
    ratios, models = loss[OURS] / loss[[*PEERS]].min(axis=1), [OURS, *PEERS]
    rows = [
        [name, *(f"{loss[m][name]:.4f} ({auc[m][name]:.3f})" for m in models), f"{ratio:.3f}"]
        for name, ratio in ratios.items()
    ]
    rows.append(["geometric mean", "", "", "", f"**{gmean(ratios):.3f}**"])
    header = ["log-loss (AUC)", "the ensemble", *PEERS, "over the better peer"]
    return {"careful": table(header, rows)}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.careful", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds tables/")
    parser.add_argument("--peers", action="store_true", help="run the peers again too")
    options = parser.parse_args(arguments)
    new = [
        scores(model, data, forecasts(model, data))
        for data in read_folder(options.folder)
        if data.group == "tables"
        for model in (OURS, *(PEERS if options.peers else ()))
    ]
    keep(pd.DataFrame(new), RESULTS, ["model", "table"])
    publish(tables(pd.read_csv(RESULTS)), write=True)


if __name__ == "__main__":
    main()
