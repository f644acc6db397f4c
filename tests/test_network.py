"""The ensemble's network, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss

from skdrift import DriftEnsembleClassifier
from skdrift._experts.nonlinear import network, window
from skdrift._jit.arrays import allocate
from tests.test_tree_experts import curved_rows, forecast_of, state_of


def probabilities(hidden, output, fixed, inputs):
    sums = inputs @ hidden
    units = np.where(sums < 0, 0.05 * sums, sums)
    return softmax(units @ (fixed + output[:, :-1]).T + output[:, -1], axis=-1)


def test_the_forecast_is_that_of_the_averaged_weights_on_centred_ranks():
    X, y = curved_rows(1100)
    model = DriftEnsembleClassifier(delay=0).fit(X[:1000], y[:1000])
    state, X = state_of(model), X[1000:]
    values = np.nan_to_num(X.T, nan=window.GAP).astype(np.float32)
    found = np.array(list(map(np.searchsorted, state.bins.edges, values))).T
    ranks = 3.5 * (found / state.bins.columns["last_bin"] - state.network.centres)
    ranks[np.isnan(X) | (abs(ranks) <= 0.01)] = 0.0
    inputs = np.c_[np.ones(100), np.dstack([ranks, np.isnan(X)]).reshape(100, -1)]
    fixed = network.declare_scratch([], 3, 64).fixed
    expected = probabilities(*state.network.averaged, fixed, inputs)
    assert_allclose(forecast_of(model, X, "network"), expected, atol=1e-5)


def test_a_step_follows_the_numerical_gradient(monkeypatch):
    monkeypatch.setattr(network, "_DECAY", 0.0)
    rng, scratch = np.random.default_rng(0), allocate(network.declare_scratch([False] * 2, 3, 4))
    weights = rng.normal(size=(5, 4)), rng.normal(size=(3, 5))
    inputs = np.array([1.0, -0.7, 0.0, 0.0, 1.0])
    scratch.inputs[:], scratch.values[:], scratch.slopes[:] = [0, 1, 4], inputs[[0, 1, 4]], 1.0
    moved = [part.copy() for part in weights]
    network._forward(*moved, scratch, 3)
    network._backward(*moved, scratch, 3, 2, 0.5)

    before = np.log(probabilities(*weights, scratch.fixed, inputs)[2])
    rates = network._INPUT_RATE, network._OUTPUT_RATE
    for part, after, rate in zip(weights, moved, rates, strict=True):
        for at, value in np.ndenumerate(part):
            part[at] += 1e-6
            slope = (np.log(probabilities(*weights, scratch.fixed, inputs)[2]) - before) / 1e-6
            part[at] = value
            assert (after[at] - value) / (0.5 * rate) == pytest.approx(slope, abs=1e-3)


def test_weights_stay_with_their_columns():
    was_level, is_level = [False, True, False], [False, False, True]
    old = allocate(network.declare(was_level, 2, 1, np.zeros(1)))
    old.centres[:] = 0.1, 0.2, 0.3
    old.latest.hidden[:, 0] = old.averaged.hidden[:, 0] = 1 + np.arange(133)
    new = network.with_columns(old, np.array([2, -1, 1]), was_level, is_level)
    assert_array_equal(new.centres, [0.3, 0.0, 0.2])
    for weights in new.latest, new.averaged:
        assert_array_equal(weights.hidden[:, 0], [1, 132, 133, 0, 0, *range(4, 132)])


def test_it_beats_the_boosting_on_a_smooth_rule_of_many_columns():
    X = np.random.default_rng(0).normal(size=(9000, 10))
    y = X[:, :5].sum(axis=1) * X[:, 5:].sum(axis=1) > 0
    model = DriftEnsembleClassifier().fit(X[:8000], y[:8000])
    own, boosting = (
        log_loss(y[8000:], forecast_of(model, X[8000:], name)[:, int(y[0] == 0)])
        for name in ("network", "boosting")
    )
    assert own < 0.6 * boosting
    assert model.score(X[8000:], y[8000:]) > 0.9


@pytest.mark.parametrize(("n_columns", "n_classes"), [(1, 2), (700, 2), (3, 200)])
def test_it_stays_bounded_on_wild_rows_and_weights(n_columns, n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.standard_cauchy((1500, 1)).repeat(n_columns, 1), rng.integers(n_classes, size=1500)
    model = DriftEnsembleClassifier(delay=0).fit(X**5, y.astype(str), rng.pareto(0.7, 1500))
    assert max(abs(part).max() for part in state_of(model).network.latest) < 10
