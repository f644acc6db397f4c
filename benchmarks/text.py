"""Free text, against refitted TF-IDF: python -m benchmarks.text FOLDER."""

import argparse
import pickle
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, QuantileTransformer
from threadpoolctl import threadpool_limits

from benchmarks.data import DataSet, known_before, read_dated, sampled, sampled_batches
from benchmarks.report import duration, publish, size, table
from benchmarks.timing import Job, interleaved
from skdrift import DriftClassifier, DriftEnsembleClassifier
from skdrift.evaluate import prequential

OURS = DriftEnsembleClassifier, DriftClassifier
STRENGTHS = 1, 4


def tfidf(X: pd.DataFrame, C: float) -> Any:
    """Return logistic regression on words and pairs, and on the other columns one-hot."""
    numbers = list(X.select_dtypes("number"))
    strings = [name for name in X if name not in (*numbers, "text", "time")]
    bins = KBinsDiscretizer(8, strategy="uniform")
    ranks = make_pipeline(SimpleImputer(), QuantileTransformer(n_quantiles=100), bins)
    columns = ColumnTransformer(
        [
            ("text", TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), "text"),
            ("strings", OneHotEncoder(handle_unknown="ignore"), strings),
            ("numbers", ranks, numbers),
        ],
        transformer_weights={"strings": 0.4, "numbers": 0.4},
    )
    return make_pipeline(columns, LogisticRegression(C=C, max_iter=300))


def _losses(given: np.ndarray, classes: np.ndarray, y: np.ndarray) -> np.ndarray:
    return -np.log((given * (classes == y[:, None])).sum(axis=1).clip(1e-6))


def refitted(data: DataSet, C: float) -> tuple[float, float]:
    """Return the peer's sampled log-loss, and the seconds that a fit for every batch would take."""
    X, losses, start = data.X.fillna({"text": ""}), [], time.perf_counter()
    for batch in (batches := sampled_batches(len(X))):
        model = tfidf(X, C).fit(X[known_before(batch)], data.y[known_before(batch)])
        losses.append(_losses(model.predict_proba(X[batch]), model.classes_, data.y[batch]))
    return np.hstack(losses).mean(), (time.perf_counter() - start) * 98 / len(batches)


def online(data: DataSet, model: Any) -> tuple[float, float]:
    """Return the sampled log-loss, and the seconds that the whole late protocol took."""
    start = time.perf_counter()
    run = prequential(model, data.X, data.y, **data.late)
    seconds, losses = time.perf_counter() - start, _losses(run.probabilities, run.classes, data.y)
    return sampled(losses).mean(), seconds


def messages(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return ten numbers and a text of 30 words, from a vocabulary that never ends."""
    rng = np.random.default_rng(0)
    X, words = pd.DataFrame(rng.normal(size=(n_rows, 10))), rng.zipf(1.2, (n_rows, 30)) % 26**7
    spell = str.maketrans("0123456789", "etaoinshrd")
    X = X.add_prefix("x").assign(text=[" ".join(map(str, row)).translate(spell) for row in words])
    return X, X["x0"] * X["x1"] + (words == 7).any(axis=1) + rng.normal(size=n_rows) > 0.5


def cost(model_class: type) -> list[str]:
    """Return the time for a row with and without text, and the sizes at two lengths."""
    X, y = messages(200_000)
    first, late = slice(20_000), {"batch_size": 200, "delay": 200}
    jobs = [
        Job(lambda X=X: prequential(model_class(), X[first], y[first], **late), first.stop)
        for X in (X.drop(columns="text"), X)
    ]
    plain, texts = (timing.per_row for timing in interleaved(jobs, 3))
    sizes = (len(pickle.dumps(model_class().fit(X[:n], y[:n]))) for n in (first.stop, len(y)))
    return [duration(plain), duration(texts), f"{texts / plain:.1f}×", *map(size, sizes)]


def compare(data_sets: list[DataSet]) -> dict[str, str]:
    """Return the tables of log-loss and of speed."""
    runs = {f"TF-IDF, C = {C}": [refitted(data, C) for data in data_sets] for C in STRENGTHS}
    best, quickest = np.min(list(runs.values()), axis=0).T
    runs = {f"`{c.__name__}`": [online(data, c()) for data in data_sets] for c in OURS} | runs
    losses, speeds, names = [], [], [data.name for data in data_sets]
    for name, (loss, seconds) in ((name, np.transpose(run)) for name, run in runs.items()):
        losses.append([name, *(f"{value:.3f}" for value in [*loss, gmean(loss / best)])])
        ratios = zip(seconds, quickest / seconds, strict=True)
        speeds.append([name, *(f"{duration(own)} ({ratio:.0f}×)" for own, ratio in ratios)])
    return {
        "text": table(["log-loss", *names, "over the better TF-IDF"], losses),
        "text_speed": table(["time (as fast as the quicker TF-IDF)", *names], speeds[: len(OURS)]),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.text", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds text/")
    data_sets = [
        DataSet(name, "text", X, pd.factorize(y, sort=True)[0])
        for name, X, y in read_dated(parser.parse_args(arguments).folder / "text")
    ]
    if not data_sets:
        parser.error("the folder has no text/*.csv.gz")
    with threadpool_limits(1):
        costs = [[f"`{each.__name__}`", *cost(each)] for each in OURS]
        blocks = compare(data_sets)
    header = ["", "a row", "with text", "ratio", "size at 20,000 rows", "at 200,000"]
    publish(blocks | {"text_cost": table(header, costs)}, write=True)


if __name__ == "__main__":
    main()
