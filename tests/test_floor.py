"""Where there is little to learn, neither classifier does worse than the running base rate."""

import numpy as np
import pytest
from scipy.special import softmax

from benchmarks.floor import flights, in_batches
from skdrift import DriftClassifier, DriftEnsembleClassifier

pytestmark = pytest.mark.parametrize(
    "model", [DriftEnsembleClassifier(), DriftClassifier(delay="auto")], ids=repr
)


def stream(seed, n_rows, batch_size, n_classes=2, n_columns=8, signal=0.0, shock=0.0, bias=0.0):
    """Return rows, labels and batches. A batch's rows share a shock to each class's score."""
    rng, batch = np.random.default_rng(seed), np.arange(n_rows) // batch_size
    X = rng.normal(size=(n_rows, n_columns))
    scores = signal * X[:, :n_classes] if signal else np.zeros((n_rows, n_classes))
    scores += shock * rng.normal(size=(batch[-1] + 1, n_classes))[batch]
    scores[:, 0] += bias
    return X, (softmax(scores, axis=1).cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1), batch


@pytest.mark.slow
@pytest.mark.parametrize(("origin", "month"), [("LGA", 1), ("LGA", 11)])
def test_it_beats_the_base_rate_on_daily_flights(model, origin, month):
    assert in_batches(model, *flights(origin, month)) < 1


CASES = {
    "row by row": {"n_rows": 400, "batch_size": 1},
    "short": {"n_rows": 500, "batch_size": 25},
    "wide": {"n_rows": 2000, "batch_size": 100, "n_columns": 50},
    "rare": {"n_rows": 4000, "batch_size": 200, "bias": 4},
    "ten classes": {"n_rows": 2000, "batch_size": 100, "n_classes": 10},
    "twenty classes, row by row": {"n_rows": 400, "batch_size": 1, "n_classes": 20},
    "shocks": {"n_rows": 6000, "batch_size": 200, "shock": 0.5, "bias": 1},
    "weak, with shocks": {"n_rows": 6000, "batch_size": 300, "shock": 0.5, "signal": 0.2},
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_within_half_a_percent_of_the_base_rate_on_noise(model, case):
    assert np.mean([in_batches(model, *stream(seed, **CASES[case])) for seed in range(3)]) < 1.005


def test_the_floor_does_not_hide_a_strong_signal(model):
    assert in_batches(model, *stream(0, 1000, 100, signal=4)) < 0.45
