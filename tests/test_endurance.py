"""What every linear classifier promises about awkward columns and long streams."""

import os
import pickle
import signal
import threading

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from skdrift.evaluate import prequential
from tests.support import (
    ADAPTIVE,
    LINEAR,
    RECOMMENDED,
    after_ten_million_rows,
    arrays_in,
    assert_same_model,
    learnt,
    linear_rows,
    text_rows,
)

pytestmark = pytest.mark.slow


@pytest.fixture(params=LINEAR, ids=repr)
def model(request):
    return clone(request.param)


def accuracy(model, X, y, start=0):
    return np.mean(prequential(model, X, y).predictions[start:] == y[start:])


AWKWARD = {
    "tiny": lambda X: X * 1e-200,
    "huge": lambda X: X * 1e200,
    "mixed units": lambda X: X * np.logspace(-9, 9, X.shape[1]),
    "offset": lambda X: X + 1.7e9,
    "constant": lambda X: np.hstack([X, np.full((len(X), 40), [0, 7.1] * 20)]),
    "duplicated": lambda X: np.hstack([X, X[:, :2]]),
    "clock": lambda X: np.column_stack([X, 1.7e9 + 60 * np.arange(len(X))]),
}
BLIND_TO_CORRELATION = [
    ("AnnealedHebbPerceptron", "clock"),
    ("AnnealedHebbPerceptron", "duplicated"),
    ("HebbPerceptron", "duplicated"),
    ("SymmetricWeightPerceptron", "clock"),
]


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_columns_are_learnt_as_well_as_clean_ones(model, kind, request):
    if (type(model).__name__, kind) in BLIND_TO_CORRELATION:
        request.applymarker(pytest.mark.xfail(reason="the rule cannot see its own mistakes"))
    losses = [
        accuracy(model, X, y, 1000) - accuracy(model, AWKWARD[kind](X), y, 1000)
        for X, y in (linear_rows(6000, 20, seed=seed) for seed in range(4))
    ]
    assert np.mean(losses) < (0.02 if kind in ("duplicated", "clock") else 0.005)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("value", [1e4, 1e12, -1e300])
@pytest.mark.parametrize("row", [0, 1, 2, 3, 1000])
def test_one_wild_value_is_forgotten(model, row, value, standardize):
    losses = []
    for seed in range(3):  # Any nudge sends an adaptive rule down another, equally good, path.
        X, y = linear_rows(row + 6000, 25, seed=seed)
        clean = accuracy(model.set_params(standardize=standardize), X, y, row + 2000)
        X[row, 3] = value
        losses.append(clean - accuracy(model, X, y, row + 2000))
    assert np.mean(losses) < 0.01


@pytest.mark.parametrize("row", [0, 1, 500])
def test_a_wild_value_does_not_spoil_a_column_that_wakes_later(model, row):
    X, y = linear_rows(9000, 4)
    X[:1000, 0] = 0
    clean = accuracy(model, X, y, 3000)
    X[row, 0] = 1e300
    assert accuracy(model, X, y, 3000) > clean - 0.01


@pytest.mark.parametrize("row", [0, 1, 500])
def test_nor_when_that_column_matters_most_among_many(model, row):
    losses = []
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(9000, 25))
        y = X.sum(axis=1) + 4 * X[:, 0] > 0
        X[:1000, 0] = 0
        clean = accuracy(model, X, y, 3000)
        X[row, 0] = 1e300
        losses.append(clean - accuracy(model, X, y, 3000))
    assert np.mean(losses) < 0.01


def test_a_wild_value_in_wide_sparse_rows_is_forgotten(model):
    X, y = text_rows(8000, 5000)
    clean = accuracy(model, X, y, 2000)
    X[0, np.argmax(X.getnnz(axis=0))] = 1e300
    assert accuracy(model, X, y, 2000) > clean - 0.01


@pytest.mark.parametrize("model", ADAPTIVE, ids=repr, indirect=True)
def test_a_column_with_an_offset_is_learnt_among_wide_sparse_ones(model):
    X, y = linear_rows(3000, 3)
    assert accuracy(model, widened(X + 1.7e9), y, 1000) > 0.8


@pytest.mark.parametrize("model", ADAPTIVE, ids=repr, indirect=True)
@pytest.mark.parametrize("past", ["calm", "one class"])
def test_an_old_model_adapts_like_a_young_one(model, past):
    X, y = linear_rows(100_000, 10)
    y = y if past == "calm" else np.zeros_like(y)
    old, young = clone(model).fit(X, y), clone(model).fit(X[:2000], y[:2000])
    assert len(pickle.dumps(old)) == len(pickle.dumps(young))
    changes = [linear_rows(1000, 10, seed=seed) for seed in range(1, 6)]
    scores = [np.mean([accuracy(one, *change) for change in changes]) for one in (old, young)]
    assert scores[0] > scores[1] - 0.02


@pytest.mark.parametrize("model", ADAPTIVE, ids=repr, indirect=True)
def test_an_old_model_follows_columns_that_move_far(model):
    X, y = linear_rows(40_000, 5)
    clean = accuracy(model, X, y, 35_000)
    X[30_000:] *= 1e6
    assert accuracy(model, X, y, 35_000) > clean - 0.02


@pytest.mark.xdist_group("ten million rows")
@pytest.mark.parametrize("template", LINEAR, ids=repr)
def test_ten_million_rows_leave_the_model_finite_and_no_larger(template):
    model, size, X, y = after_ten_million_rows(template)
    assert all(np.isfinite(array).all() for array in arrays_in(learnt(model)))
    assert len(pickle.dumps(model)) == size
    assert model.n_samples_seen_ == 10**7
    assert model.score(X, y) > 0.8


@pytest.mark.skipif(os.name != "posix", reason="needs a real SIGINT")
def test_an_interrupted_fit_leaves_the_model_of_the_rows_so_far(model):
    pattern, labels = linear_rows(1, 100)
    X, y = np.broadcast_to(pattern.astype(np.int8), (5 * 10**6, 100)), np.arange(5 * 10**6) % 2
    finished = threading.Event()

    def interrupt_once_it_learns():
        while not finished.wait(0.001):
            if getattr(model, "n_samples_seen_", 0) > 10:
                return os.kill(os.getpid(), signal.SIGINT)

    watcher = threading.Thread(target=interrupt_once_it_learns)
    # A process started in the background ignores SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    watcher.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        finished.set()
        watcher.join()
        signal.signal(signal.SIGINT, inherited)
    n_rows = model.n_samples_seen_
    assert n_rows < len(y) / 10
    assert_same_model(model, clone(model).fit(X[:n_rows], y[:n_rows]))
    assert model.partial_fit(pattern, labels).predict(pattern) in (0, 1)


def test_threads_can_predict_from_one_model_and_train_their_own(model):
    X, y = linear_rows(20_000, n_classes=3)
    expected = model.fit(X, y).predict_proba(X)
    results = {}

    def work(name):
        results[name] = model.predict_proba(X), clone(model).fit(X, y)

    threads = [threading.Thread(target=work, args=(name,)) for name in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 3
    for probabilities, own in results.values():
        assert np.array_equal(probabilities, expected)
        assert_same_model(own, model)


def spoil(X, kind):
    column = X[:, 0]
    if kind == "two wild values first":
        column[:2] = 1e12
    elif kind == "a burst of wild values":
        column[2000:2200] = 1e12
    elif kind == "an offset that starts late":
        column[:2000], column[2000:] = 0, column[2000:] + 1.7e9
    elif kind == "a smaller unit":
        column[2000:] /= 1e4
    return X


@pytest.mark.parametrize("model", RECOMMENDED, ids=repr, indirect=True)
@pytest.mark.parametrize(
    "kind",
    [
        "two wild values first",
        "a burst of wild values",
        "an offset that starts late",
        "a smaller unit",
    ],
)
def test_a_column_whose_statistics_are_left_too_wide_is_renewed(model, kind):
    X = np.random.default_rng(0).normal(size=(8000, 5))
    y = X @ [3, 1, 1, 0.5, 0.5] > 0
    clean = accuracy(model, X, y, 5000)
    assert accuracy(model, spoil(X, kind), y, 5000) > clean - 0.02


def widened(X):
    return sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix((len(X), 2000))], format="csr")


@pytest.mark.parametrize("model", RECOMMENDED, ids=repr, indirect=True)
def test_a_wild_value_does_not_silence_a_sparse_indicator(model):
    y = np.random.default_rng(0).integers(2, size=4000)
    X = y[:, None].astype(float)
    X[1000] = 1e12
    assert accuracy(model, widened(X), y, 3000) > 0.99


@pytest.mark.parametrize("model", RECOMMENDED, ids=repr, indirect=True)
def test_one_gap_does_not_spoil_a_sparse_column_with_an_offset(model):
    X, y = linear_rows(4000, 3)
    X += 1e4
    X[1000] = 0
    assert accuracy(model, widened(X), y, 3000) > 0.95


@pytest.mark.parametrize("model", RECOMMENDED, ids=repr, indirect=True)
def test_stray_labels_do_not_stop_a_balanced_model_from_adapting(model):
    X, y = linear_rows(7000)
    y[5000:] ^= 1
    y[4000:4800:100] = range(2, 10)
    assert accuracy(model.set_params(class_weight="balanced"), X, y, 6000) > 0.9


@pytest.mark.parametrize("model", RECOMMENDED, ids=repr, indirect=True)
def test_a_huge_first_weight_does_not_freeze_the_model(model):
    X, y = linear_rows(9000)
    y[5000:] ^= 1
    model.fit(X[:8000], y[:8000], sample_weight=np.r_[1e4, np.ones(7999)])
    assert model.score(X[8000:], y[8000:]) > 0.9
