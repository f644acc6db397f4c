"""The ensemble keeps its trees, on a bounded set of columns, however wide the rows are."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from benchmarks import wide
from skdrift import DriftEnsembleClassifier
from skdrift._experts.nonlinear import window
from skdrift._model import screening
from skdrift._schema.rows import NUMBER
from skdrift._schema.selection import MAX_NUMBERS
from skdrift.river import RiverClassifier


def seen_by_trees(model):
    return set(model._model.columns.table.keys(NUMBER))


def crossed(n_rows, width=3000):
    """Return two numbers whose product's sign is the label, after many columns that are rare."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, 2))
    rare = sparse.random(n_rows, width, density=5 / width, rng=rng)
    return sparse.hstack([rare, numbers], format="csr"), numbers.prod(axis=1) > 0


@pytest.mark.parametrize("encoding", wide.ENCODINGS)
def test_encoded_categories_cost_no_more_than_three_percent(encoding):
    X, y = wide.shops(9000, 3000, 1, skew=0)
    assert wide.fresh_loss(wide.ENCODINGS[encoding](X), y) < 1.03 * wide.fresh_loss(X, y)


def test_many_ids_and_classes_keep_the_trees():
    assert wide.fresh_accuracy(*wide.many_ids(8000, 34, 1)) > 0.96


def test_dense_columns_beyond_the_bound_keep_the_trees():
    X = np.random.default_rng(0).normal(size=(1500, 1500))
    y = X[:, -1] > 0.8
    model = DriftEnsembleClassifier().fit(X[:1200], y[:1200])
    assert len(seen_by_trees(model)) <= MAX_NUMBERS
    assert 1499 in seen_by_trees(model)
    assert model.score(X[1200:], y[1200:]) > 0.95
    assert model.feature_importances_.argmax() == 1499


def test_a_column_that_turns_dense_later_reaches_the_trees():
    X, y = crossed(6000)
    X = X.tolil()
    X[:1000, -2:] = 0
    model = DriftEnsembleClassifier().fit(X.tocsr()[:5500], y[:5500])
    assert {3000, 3001} <= seen_by_trees(model)
    assert model.score(X.tocsr()[5500:], y[5500:]) > 0.85


def test_batches_and_pickles_do_not_matter():
    X, y = crossed(1200)
    whole, cut = (
        DriftEnsembleClassifier(delay=0).partial_fit(X, y),
        DriftEnsembleClassifier(delay=0),
    )
    for rows in np.split(np.arange(1200), [1, 2, 255, 256, 257, 700]):
        cut = pickle.loads(pickle.dumps(cut.partial_fit(X[rows], y[rows])))
    np.testing.assert_array_equal(cut.predict_proba(X), whole.predict_proba(X))
    np.testing.assert_array_equal(whole.predict_proba(X[:9].toarray()), whole.predict_proba(X[:9]))


def test_dicts_whose_keys_keep_coming_keep_the_trees():
    rng, model, hits = np.random.default_rng(0), RiverClassifier(DriftEnsembleClassifier()), []
    for row, (a, b) in enumerate(rng.normal(size=(2000, 2)).tolist()):
        x = {"a": a, "b": b, f"word {row}": 1}
        hits.append(model.predict_one(x) == (a * b > 0))
        model.learn_one(x, a * b > 0)
    assert model._model.learner.design.sparse
    assert np.mean(hits[-400:]) > 0.93
    assert {"a", "b"} <= seen_by_trees(model)
    assert len(seen_by_trees(model)) < 20


def test_a_full_window_grows_when_columns_leave(monkeypatch):
    monkeypatch.setattr(window, "_MAX_VALUES", 2**16)
    X, y = crossed(1500, width=700)
    model = DriftEnsembleClassifier().fit(X[:1200], y[:1200])
    kept = model._model.learner.state.experts[-1].window
    n_kept = kept.status[0].n_rows
    assert 256 < n_kept < 1200 < len(kept.targets)
    column = list(model._model.columns.table.features).index((NUMBER, 701, 0))
    latest = X[1200 - n_kept : 1200, 701].toarray().ravel()
    np.testing.assert_array_equal(kept.values[column, :n_kept], latest.astype(np.float32))
    assert model.score(X[1200:], y[1200:]) > 0.9


def test_every_dense_number_has_its_turn():
    n_numbers, chosen, tried = 2 * MAX_NUMBERS, np.arange(MAX_NUMBERS), set()
    for turn in range(1, 13):
        counts, gains = np.full(n_numbers, 4096.0 * turn), (chosen == 5) * 1.0
        chosen = screening.choose(chosen, gains, counts, np.zeros(n_numbers), 4096 * turn)
        tried |= set(chosen.tolist())
        assert 5 in chosen
    assert tried >= set(range(MAX_NUMBERS, n_numbers))
