"""DriftEnsembleClassifier beside its peers, on streams that are small enough to be quick."""

import itertools

import numpy as np
import pandas as pd
import pytest
from river import datasets, forest
from river.datasets import synth
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score

from skdrift import DriftClassifier, DriftEnsembleClassifier
from skdrift.drift import RandomDrift, SwitchingDrift
from skdrift.evaluate import prequential
from skdrift.streams import DriftingTeacher


def one_after_the_other(*concepts):
    return itertools.chain(*(concept.take(1000) for concept in concepts))


CURVED_STREAMS = {
    "Bananas": lambda: datasets.Bananas().take(2000),
    "Agrawal": lambda: one_after_the_other(synth.Agrawal(2, seed=0), synth.Agrawal(4, seed=1)),
    "SEA": lambda: one_after_the_other(synth.SEA(0, 0.1, seed=0), synth.SEA(2, 0.1, seed=1)),
    "RandomRBFDrift": lambda: synth.RandomRBFDrift(0, 0, 4, change_speed=0.001).take(2000),
}


@pytest.mark.parametrize("name", CURVED_STREAMS)
def test_it_is_ahead_of_rivers_adaptive_forest(name):
    rows, labels = zip(*CURVED_STREAMS[name](), strict=True)
    X, y = pd.DataFrame(rows), np.array(labels, int)
    peer = prequential(forest.ARFClassifier(seed=0), X, y)
    assert prequential(DriftEnsembleClassifier(), X, y).accuracy > peer.accuracy


@pytest.mark.parametrize(
    ("drift", "noise"),
    [(RandomDrift(0.1), 0.0), (RandomDrift(0.01), 0.1), (SwitchingDrift(10), 0.0)],
    ids=str,
)
def test_trees_cost_nothing_on_a_drifting_teacher(drift, noise):
    X, y, clean = DriftingTeacher(50, drift, noise, 0).take(5000, return_clean=True)
    ensemble, linear = (
        np.mean((prequential(model, X, y).predictions != clean)[500:])
        for model in (DriftEnsembleClassifier(), DriftClassifier())
    )
    assert ensemble <= linear + 0.005


@pytest.mark.parametrize(
    ("share", "reversal", "start"), [(0.01, None, 1500), (0.03, 12_000, 12_000)]
)
def test_trees_cost_nothing_on_a_rare_class(share, reversal, start):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15_000, 10))
    score = X[:, :4].sum(axis=1)
    score[reversal or len(X) :] *= -1
    score += rng.logistic(size=len(X))
    y = score > np.quantile(score, 1 - share)
    ensemble, linear = (
        roc_auc_score(y[start:], prequential(model, X, y).probabilities[start:, 1])
        for model in (DriftEnsembleClassifier(), DriftClassifier())
    )
    assert ensemble >= linear - 0.01


@pytest.fixture(scope="module")
def shops():
    """A table in which the price works one way in half of the shops, and the other in the rest."""
    rng = np.random.default_rng(0)
    shop, (price, x, noise) = rng.integers(40, size=10_000), rng.normal(size=(3, 10_000))
    score = 2 * price * np.where(shop % 2, 1, -1) + 2 * np.sin(3 * x)
    frame = pd.DataFrame({"shop": pd.Categorical(shop), "price": price, "x": x, "noise": noise})
    y = score + rng.logistic(size=len(frame)) > 0
    return DriftEnsembleClassifier().fit(frame[:8000], y[:8000]), frame, y


def test_it_is_level_with_batch_boosting_on_a_table_that_does_not_drift(shops):
    model, X, y = shops
    peer = HistGradientBoostingClassifier(random_state=0).fit(X[:8000], y[:8000])
    ours, theirs = (log_loss(y[8000:], m.predict_proba(X[8000:])) for m in (model, peer))
    assert ours <= theirs + 0.01


def test_importances_find_columns_that_no_linear_model_would(shops):
    importances = shops[0].feature_importances_
    assert importances.sum() == pytest.approx(1.0)
    assert importances[:3].min() > importances[3]
