"""The forests, the boosting and the neighbours, against plain NumPy."""

import itertools

import numpy as np
import pandas as pd
import pytest

from skdrift import DriftEnsembleClassifier
from skdrift._experts.nonlinear import bins, expert, forest, neighbours, splits, window
from skdrift._schema.rows import LEVEL, SHARE, TARGET
from skdrift.river import RiverClassifier
from tests.support import assert_same_model, feed, forecasts, reloaded


def curved_rows(n_rows, n_classes=3, seed=0):
    """Return rows whose class is a ring, moved on by some levels of the last column, with gaps."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(n_rows, 3)), rng.integers(20, size=n_rows)])
    y = ((2 * np.hypot(X[:, 0], X[:, 1])).astype(int) + (X[:, 3] % 3 == 0)) % n_classes
    X[rng.random(n_rows) < 0.1, 2] = np.nan
    return X, y


def new_model(**options):
    return DriftEnsembleClassifier(**{"delay": 0, "categorical_features": [3]} | options)


def state_of(model):
    return model._model.learner.state.experts[-1]


def forecast_of(model, X, name):
    return forecasts(model, X)[:, list(model.expert_weights_).index(name)]


def leaves_of(nodes, values, level_sets=None):
    """Return the leaf of each tree for each row of ``values[column, row]``."""
    found = np.zeros((len(nodes), values.shape[1]), int)
    rows = np.arange(values.shape[1])
    for tree, at in enumerate(found):
        while (node := nodes[tree, at])["left"].any():
            value = values[node["column"], rows]
            right = (value > node["threshold"]) | (node["gap_right"] & (value == window.GAP))
            if level_sets is not None:
                bits = np.unpackbits(level_sets[tree, at], axis=1, bitorder="little")
                by_set = bits[rows, value.clip(0, 255).astype(int)]
                right = np.where(np.isnan(node["threshold"]), by_set, right)
            at[:] = np.where(node["left"], node["left"] + right, at)
    return found


def at_leaves(array, leaves):
    return array[np.arange(len(leaves))[:, None], leaves].astype(float)


def distances_to(state, values, rows):
    differences = abs(values.T[:, None].astype(float) - state.window.values.T[rows])
    capped = np.minimum(differences / state.bins.columns["spread"], 4.0)
    return capped @ np.sqrt(state.boosting.gains / state.boosting.gains.mean() + 0.01)


def assert_window_agrees_with_trees(state):
    size = min(state.window.status[0].n_rows, len(state.window.targets))
    boosting = state.boosting
    leaves = leaves_of(boosting.nodes, state.window.values[:, :size], boosting.level_sets)
    np.testing.assert_array_equal(boosting.leaves[:, :size], leaves)
    scores = at_leaves(boosting.scores, leaves).sum(axis=0)
    np.testing.assert_allclose(np.log(boosting.totals[:, :size].T), scores, atol=1e-4)


@pytest.fixture
def small_window(monkeypatch):
    monkeypatch.setattr(window, "_MAX_ROWS", 512)


@pytest.fixture(scope="module")
def trained():
    return new_model().fit(*curved_rows(1500))


@pytest.fixture(scope="module")
def numeric():
    """A model without categories, some new rows, and those as the window would hold them."""
    X, y = curved_rows(700)
    weights = np.random.default_rng(0).uniform(0.5, 2.0, 600)
    model = DriftEnsembleClassifier(delay=0).fit(X[:600], y[:600], sample_weight=weights)
    return model, X[600:], np.nan_to_num(X[600:].T, nan=window.GAP).astype(np.float32)


def test_the_window_holds_the_latest_rows(small_window):
    X, y = curved_rows(1300)
    kept = state_of(DriftEnsembleClassifier(delay=0).fit(X, y)).window
    places = np.arange(1300 - 512, 1300) % 512
    expected = np.nan_to_num(X[-512:].T, nan=window.GAP).astype(np.float32)
    np.testing.assert_array_equal(kept.values[:, places], expected)
    np.testing.assert_array_equal(kept.targets[places], pd.factorize(y)[0][-512:])


@pytest.mark.parametrize("n_rows", [0, 3, 4, 7, 8, 21])
def test_a_ring_that_shrinks_keeps_its_latest_rows(n_rows):
    rings = np.zeros(8), np.zeros(4)
    for ring, row in itertools.product(rings, range(n_rows)):
        ring[row % len(ring)] = row + 1
    np.testing.assert_array_equal(window.keep_latest(rings[0], n_rows, 4), rings[1])


def test_bins_follow_the_edges_and_are_about_equal(trained):
    state = state_of(trained)
    for column in range(3):
        values, binned = state.window.values[column, :1500], state.bins.binned[column, :1500]
        np.testing.assert_array_equal(binned, np.searchsorted(state.bins.edges[column], values))
        assert np.bincount(binned[values > window.GAP]).max() < 1500 / 50
    assert state.bins.columns["spread"][:3] == pytest.approx(np.sqrt(2 / np.pi), abs=0.1)


def test_histograms_are_each_columns_sums_by_bin():
    rng = np.random.default_rng(0)
    binned, indices = rng.integers(9, size=(6, 200)), rng.permutation(200)[:120]
    rows, histograms = np.zeros(120, splits.SUMS), np.ones((splits.GROUP, 9), splits.SUMS)
    rows["gradient"], rows["hessian"] = rng.normal(size=120), rng.random(120)
    columns = [5, 0, 3, 3]
    splits.fill(histograms, binned, columns, indices, rows)
    for name in "gradient", "hessian":
        expected = [np.bincount(binned[column, indices], rows[name]) for column in columns]
        np.testing.assert_allclose(histograms[name], expected, atol=1e-5)


def test_the_best_cut_is_that_of_a_full_search():
    rng = np.random.default_rng(0)
    histogram = np.zeros(40, splits.SUMS)
    histogram["gradient"], histogram["hessian"] = rng.normal(size=40), rng.uniform(0, 1, 40)
    histogram["gradient"][0] = 30.0  # Too light to be cut off by itself.
    g, h = (histogram[name].cumsum(dtype=float) for name in ("gradient", "hessian"))
    gains = g**2 / (h + splits.L2) + (g[-1] - g) ** 2 / (h[-1] - h + splits.L2)
    gains -= g[-1] ** 2 / (h[-1] + splits.L2)
    gains[np.minimum(h, h[-1] - h) < splits.MIN_HESSIAN] = 0.0
    gain, cut = splits.best_cut(histogram, g[-1], h[-1])
    assert cut == gains.argmax() > 0
    assert gain == pytest.approx(gains.max(), rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_ranked_levels_divide_about_as_well_as_the_best_subset(seed):
    rng = np.random.default_rng(seed)
    histogram, merged = np.zeros(10, splits.SUMS), np.zeros(splits.N_RANKS, splits.SUMS)
    h = histogram["hessian"] = rng.uniform(20, 200, 10)
    g = histogram["gradient"] = h * rng.normal(size=10)
    ranks = np.zeros(bins.MAX_BINS, np.uint8)
    splits.rank_levels(histogram, g.sum() / h.sum(), np.zeros(10), ranks)
    splits.merge_ranks(histogram, ranks, merged)
    gain, _ = splits.best_cut(merged, g.sum(), h.sum())

    left = np.array(list(itertools.product([0, 1], repeat=10)))
    best = sum((side @ g) ** 2 / (side @ h + splits.L2) for side in (left, 1 - left)).max()
    assert gain == pytest.approx(best - g.sum() ** 2 / (h.sum() + splits.L2), rel=0.02)


def test_the_window_agrees_with_the_boosted_trees(trained):
    nodes = state_of(trained).boosting.nodes
    assert np.isnan(nodes["threshold"][nodes["left"] > 0]).any()  # Some split on sets of levels.
    assert_window_agrees_with_trees(state_of(trained))


def test_it_still_agrees_after_new_columns_and_classes_have_shrunk_it(monkeypatch):
    monkeypatch.setattr(window, "_MAX_SCORES", 1024)
    monkeypatch.setattr(forest, "_MAX_SHARES", 600)
    X, y = curved_rows(900, n_classes=2)
    X[:700, 2] = np.nan
    y[600:] += 2 * (X[600:, 0] > 0)
    y[800::7] = 4
    state = state_of(new_model().fit(X, y))
    assert state.window.values.shape == (4, 128)
    assert_window_agrees_with_trees(state)
    assert state.forest.nodes["left"].max() + 1 < state.forest.nodes.shape[1] == 120


@pytest.mark.parametrize(("name", "field"), [("", "scores"), (", updated", "updated")])
def test_boosting_is_the_softmax_of_its_leaves(numeric, name, field):
    model, X, values = numeric
    boosting = state_of(model).boosting
    odds = np.exp(at_leaves(getattr(boosting, field), leaves_of(boosting.nodes, values)).sum(0))
    expected = odds / odds.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(forecast_of(model, X, f"boosting{name}"), expected, rtol=1e-9)


@pytest.mark.parametrize("place", range(4))
def test_a_forest_is_the_mean_of_its_leaves(numeric, place):
    model, X, values = numeric
    trees = state_of(model).forest
    shares = at_leaves(trees.updated if place % 2 else trees.fitted, leaves_of(trees.nodes, values))
    found = forecast_of(model, X, forest.NAMES[place])
    np.testing.assert_allclose(found, shares[place // 2 :: 2].mean(axis=0), atol=1e-6)


def test_a_new_tree_of_the_forest_fits_its_rows():
    X, y = curved_rows(100)
    model = DriftEnsembleClassifier(delay=0).fit(X[:90], y[:90])
    trees, n_rows = state_of(model).forest, 90
    n_grown = trees.schedule[0].n_grown
    while trees.schedule[0].n_grown == n_grown:
        model.partial_fit(X[n_rows : n_rows + 1], y[n_rows : n_rows + 1])
        n_rows += 1
    kept, tree = state_of(model).window, [n_grown % forest.N_TREES]
    shares = at_leaves(trees.fitted[tree], leaves_of(trees.nodes[tree], kept.values[:, :n_rows]))
    assert (shares[0].argmax(axis=1) == kept.targets[:n_rows]).mean() > 0.97


@pytest.mark.parametrize("place", range(4))
def test_neighbours_are_those_of_a_full_search(numeric, place):
    model, X, values = numeric
    state, span, decay = state_of(model), (256, 600)[place // 2], (0.5, 0.85)[place % 2]
    rows = slice(600 - span, 600)
    nearest = distances_to(state, values, rows).argsort(axis=1)[:, :16]
    votes = decay ** np.arange(16) * state.window.weights[rows][nearest]
    totals = (
        np.einsum("ij,ijk->ik", votes, np.eye(3)[state.window.targets[rows][nearest]]) + 0.05 / 3
    )
    expected = totals / totals.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(forecast_of(model, X, neighbours.NAMES[place]), expected, rtol=1e-6)


def test_classes_are_compared_by_their_nearest_rows(numeric):
    model, X, values = numeric
    state = state_of(model)
    distances = distances_to(state, values, slice(600))
    margin = 0.05 * np.sort(distances)[:, [15]]
    by_class = np.where(state.window.targets[:600] == np.c_[:3], distances[:, None], np.inf)
    odds = state.window.weights[by_class.argmin(axis=2)] / (by_class.min(axis=2) + margin) ** 4
    found = forecast_of(model, X, "nearest of each class")
    np.testing.assert_allclose(found, odds / odds.sum(axis=1, keepdims=True), rtol=1e-3)


def test_neighbours_are_found_across_the_end_of_the_ring(small_window):
    X, y = curved_rows(700)
    model = DriftEnsembleClassifier(delay=0).fit(X, y)
    nearest = forecast_of(model, X[-512:], "nearest rows")
    codes = pd.factorize(y)[0][-512:]
    assert nearest[np.arange(512), codes].min() > 0.49  # Each row is its own first neighbour.


@pytest.mark.parametrize("name", expert.Nonlinear(n_units=1).names)
def test_every_forecast_heeds_weights(name):
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(1500, 2)), np.arange(1500) % 2
    weighted = DriftEnsembleClassifier().fit(X, y, sample_weight=1.0 + 8.0 * (y == X[:, 0]))
    by_value = forecast_of(weighted, X[:50], name)  # A weight that a class shares is not learnt.
    assert by_value[np.arange(50), X[:50, 0]].mean() > 0.7


def test_the_seed_alone_decides_the_trees(trained):
    X, y = curved_rows(1500)
    resumed = reloaded(feed(new_model(), X[:800], y[:800], [1, 2, 333]))
    assert_same_model(resumed.partial_fit(X[800:], y[800:]), trained)
    other = new_model(random_state=1).fit(X, y)
    assert (state_of(other).forest.nodes["left"] != state_of(trained).forest.nodes["left"]).any()


def test_the_order_of_a_dict_does_not_matter():
    X, y = curved_rows(300)
    models = [RiverClassifier(DriftEnsembleClassifier()) for _ in range(2)]
    for (a, b, c, level), label in zip(X.tolist(), y.tolist(), strict=True):
        x = {"a": a, "b": b, "c": c, "level": f"l{level}", "sign": "up" if a > 0 else "down"}
        rows = x, dict(reversed(x.items()))
        first, second = map(RiverClassifier.predict_proba_one, models, rows)
        assert first == pytest.approx(second, abs=1e-7)
        for model, row in zip(models, rows, strict=True):
            model.learn_one(row, label)


def test_only_a_large_category_is_encoded_for_trees_whatever_the_batches():
    rng = np.random.default_rng(0)
    X, y = np.column_stack([rng.integers(n, size=600) for n in (100, 5000)]), np.arange(600) % 2
    whole, cut = (feed(new_model(categorical_features=[0, 1]), X, y, at) for at in ([], [300, 512]))
    assert_same_model(whole, cut)
    table = list(whole._model.columns.table.features)
    assert table == [(LEVEL, 0, 0), (LEVEL, 1, 0), (SHARE, 1, 0), (TARGET, 1, 1)]


def test_extreme_values_leave_the_forecasts_finite():
    X, y = curved_rows(400)
    X[::5, 0], X[::7, 0], X[:, 1] = 1e300, -1e300, 1e-300 * X[:, 1]
    weights = np.where(np.arange(400) % 3, 1.0, 1e-200)
    found = forecasts(DriftEnsembleClassifier().fit(X, y, sample_weight=weights), X)
    np.testing.assert_allclose(found.sum(axis=2), 1.0)
