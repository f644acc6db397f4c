"""However rows are fed, the model is about that of the clean feed, and still follows drift."""

import functools
import multiprocessing
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from river.preprocessing import MinMaxScaler, StandardScaler
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

from benchmarks import feeds_rows as feeds
from skdrift import DriftClassifier, DriftEnsembleClassifier, OptimalAdaptivePerceptron
from skdrift.river import RiverClassifier
from tests.support import assert_same_model, feed, linear_rows, orders, reloaded, text_rows

N_LEARNT = 6000
LINEAR, ENSEMBLE = DriftClassifier(), DriftEnsembleClassifier()
TASKS = {"even": {}, "rare": {"offset": -5.0}, "four classes": {"n_classes": 4}}


@functools.cache
def loss(model, task, calls_of, seed=0):
    X, y = feeds.fixed_rule(seed, **TASKS[task])
    calls = calls_of(y[:N_LEARNT], np.random.default_rng(seed))
    model = feeds.teach(clone(model), X, y, calls)
    assert model.n_samples_seen_ == sum(map(len, calls))
    return log_loss(y[N_LEARNT:], model.predict_proba(X[N_LEARNT:]))


def name(thing):
    return getattr(thing, "__name__", repr(thing))


@pytest.mark.slow
@pytest.mark.parametrize("calls_of", [*feeds.FITS.values(), *feeds.CALLS.values()], ids=name)
@pytest.mark.parametrize(
    ("model", "task", "seed"),
    [*((LINEAR, task, seed) for task in TASKS for seed in (0, 1)), (ENSEMBLE, "even", 0)],
    ids=name,
)
def test_a_feed_is_as_good_as_the_clean_one(model, task, seed, calls_of):
    clean = feeds.whole if calls_of in feeds.FITS.values() else feeds.daily
    assert loss(model, task, calls_of, seed) < 1.05 * loss(model, task, clean, seed)


@pytest.mark.parametrize("calls_of", [feeds.sorted_but_one, feeds.positives_last], ids=name)
@pytest.mark.parametrize("model", [OptimalAdaptivePerceptron(), DriftClassifier(delay=0)], ids=name)
def test_any_fit_is_mended_but_rows_given_one_by_one_keep_their_order(model, calls_of):
    X, y = linear_rows(3000)
    (rows,) = calls_of(y, np.random.default_rng(0))
    assert clone(model).fit(X[rows], y[rows]).score(X, y) > 0.97
    by_row = feed(clone(model), X[rows], y[rows], range(1, len(y)))
    assert_same_model(clone(model).partial_fit(X[rows], y[rows]), by_row)


def test_your_own_estimators_get_the_mended_rows():
    X, y = feeds.fixed_rule(0, 3000, offset=-3.0)
    model = DriftEnsembleClassifier(estimators=[("bayes", GaussianNB())])
    feeds.teach(model, X, y, feeds.oversampled(y, np.random.default_rng(0)))
    (own,) = model.__getstate__()["_model"]["external"]
    assert own["estimator"].class_count_.sum() == pytest.approx(len(y), abs=60)


@pytest.mark.parametrize("kind", ["table", "text"])
def test_overlapping_exports_give_the_clean_forecasts_and_error_rate(kind):
    rows, y = orders(1600) if kind == "table" else text_rows(1600, 5000)
    X = pd.DataFrame(rows) if kind == "table" else rows
    clean = feeds.teach(clone(ENSEMBLE), X, y, feeds.daily(y, None))
    model = clone(ENSEMBLE)
    for rows in feeds.overlapping(y, None):
        model = reloaded(model.partial_fit(X[rows[0] : rows[-1] + 1], y[rows]))
    assert_array_equal(model.predict_proba(X), clean.predict_proba(X))
    assert model.error_rate_ == clean.error_rate_


def rows_learnt(model):
    return model.__getstate__()["_model"]["learner"]["stream"]["n_rows"][0]


@pytest.mark.parametrize("noise", [0.0, 0.2])
@pytest.mark.parametrize("n_levels", [2, 6, 15, 40])
@pytest.mark.parametrize(
    "cuts", [range(50, 6000, 50), range(1000, 6000, 1000), range(4000, 6000, 40)]
)
def test_rows_that_merely_repeat_all_count(cuts, n_levels, noise):
    rng = np.random.default_rng(n_levels)
    X = rng.integers(n_levels, size=(6000, 3))
    y = (X[:, 0] > X[:, 1]) ^ (rng.random(len(X)) < noise)
    assert rows_learnt(feed(clone(LINEAR), X, y, cuts)) == len(y)


def test_the_same_customers_count_every_day_that_they_have_new_outcomes():
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(300, 4)), (20, 1))
    y = X[:, 0] + rng.logistic(size=len(X)) > 3.5
    assert rows_learnt(feed(clone(LINEAR), X, y, range(300, len(y), 300))) == len(y)
    assert rows_learnt(clone(LINEAR).fit(X, y)) == len(y)


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array])
def test_half_of_a_batch_survives_a_pickle_and_a_change_to_its_array(container):
    X, y = feeds.fixed_rule(0, 1000)
    expected, model = clone(LINEAR), clone(LINEAR)
    for rows in feeds.by_class(y, None):
        expected.partial_fit(container(X[rows]), y[rows])
        model.partial_fit(container(part := X[rows]), y[rows])
        part[:] = 0
        model = reloaded(model)
    assert_same_model(model, expected)
    assert rows_learnt(model) == len(y)
    model.partial_fit(container(X[y == 0][:50] + 1), [0] * 50)
    assert (rows_learnt(model), model.n_samples_seen_) == (len(y) + 50, len(y) + 50)
    assert rows_learnt(model.set_params(delay=0).partial_fit(container(X[:1]), [1])) == len(y) + 51


def test_a_real_run_of_one_class_is_learnt_as_it_comes():
    rng = np.random.default_rng(0)
    y = np.cumsum(rng.random(10_000) < 0.004) % 2
    X, model = rng.normal(size=(len(y), 2)), clone(LINEAR)
    for rows in np.split(np.arange(len(y)), 200):
        assert rows_learnt(model.partial_fit(X[rows], y[rows])) >= rows[-1] + 1 - 50
    assert rows_learnt(model) == len(y)


@pytest.mark.parametrize("calls_of", [feeds.whole, feeds.daily, feeds.overlapping], ids=name)
def test_a_reversal_is_followed_and_dated_among_the_rows_given(calls_of):
    X, y = linear_rows(4000)
    y[2100:] ^= 1
    calls = calls_of(y, None)
    model = feeds.teach(clone(LINEAR), X, y, calls)
    (found,) = model.change_points_
    assert 2095 <= np.concatenate(calls)[found] < 2120
    assert model.score(X[2100:], y[2100:]) > 0.97


@pytest.mark.parametrize("size", [200, 1000])
@pytest.mark.parametrize("model", [LINEAR, ENSEMBLE], ids=name)
def test_a_reversal_is_followed_within_one_large_batch(model, size):
    X, y = linear_rows(2000 + 2 * size)
    y[2000:] ^= 1
    model = feed(clone(model), X[:-size], y[:-size], range(size, 2001, size))
    assert model.score(X[-size:], y[-size:]) > 0.9


def test_a_rise_in_a_class_is_followed_and_not_shuffled_away():
    rng = np.random.default_rng(0)
    y = rng.random(6000) < np.repeat([0.1, 0.8], [5000, 1000])
    X = rng.normal(size=(len(y), 2))
    assert clone(LINEAR).fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.1)


def late_loss(model, lag, *, asks=1, restarts=False):
    """Run labels that come in runs through river, `lag` rows late."""
    rng = np.random.default_rng(0)
    y = (np.cumsum(rng.random(5000) < 0.05) % 2).tolist()
    X = rng.normal(size=(len(y), 2)) + np.array(y)[:, None]
    given = []
    for row in range(len(y)):
        answers = [model.predict_proba_one(dict(enumerate(X[row]))) for _ in range(asks)]
        assert answers[0] == answers[-1]
        given.append(answers[0].get(1, 0.5))
        model = reloaded(model) if restarts and row % 1000 == 999 else model
        if row >= lag:
            model.learn_one(dict(enumerate(X[row - lag])), y[row - lag])
    return log_loss(y[1000:], given[1000:])


def test_river_finds_out_that_labels_are_late():
    told, unaware = (late_loss(RiverClassifier(DriftClassifier(delay=d)), 300) for d in (300, 0))
    found = late_loss(RiverClassifier(), 300)
    assert found < 1.1 * told < 0.7 * unaware
    assert late_loss(RiverClassifier(), 300, asks=2, restarts=True) == found


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
def test_river_finds_that_out_behind_a_scaler_too(scaler):
    def loss(delay, lag, **options):
        return late_loss(scaler() | RiverClassifier(DriftClassifier(delay=delay)), lag, **options)

    found = loss("auto", 300)
    assert found < 1.1 * loss(300, 300) < 0.7 * loss(0, 300)
    assert loss("auto", 300, asks=2, restarts=True) == found
    assert loss("auto", 0) == loss(0, 0)


def test_labels_that_turn_late_behind_a_scaler_are_found():
    def loss(delay):
        model = StandardScaler() | RiverClassifier(DriftClassifier(delay=delay))
        for x in np.random.default_rng(1).normal(0.5, 1.1, size=(300, 2)):
            model.predict_one(dict(enumerate(x)))
            model.learn_one(dict(enumerate(x)), int(x.sum() > 1))
        return late_loss(model, 300)

    assert loss("auto") < 0.7 * loss(0)


@pytest.mark.parametrize("n_columns", [1, 2, 5])
def test_rows_that_are_only_predicted_are_not_taken_for_others(n_columns):
    X = np.random.default_rng(0).normal(size=(6000, n_columns))
    rows = [dict(enumerate(x)) for x in X.tolist()]
    asked, unasked = RiverClassifier(), RiverClassifier()
    for learnt, other in zip(rows[:3000], rows[3000:], strict=True):
        asked.predict_one(other)
        for model in asked, unasked:
            model.learn_one(learnt, learnt[0] > 0)
    assert asked.expert_weights_ == unasked.expert_weights_


def test_river_takes_prompt_labels_for_prompt_whatever_else_is_asked():
    assert late_loss(RiverClassifier(), 0, asks=2) == late_loss(
        RiverClassifier(DriftClassifier(delay=0)), 0
    )
    model = RiverClassifier()
    model.learn_one({"a": 0.0}, 1)
    before = pickle.dumps(model)
    for value in range(100):
        model.predict_one({"a": float(value)})
    assert pickle.dumps(model) == before


def test_rivers_frames_are_late_once_they_are_predicted_first():
    X, y = feeds.fixed_rule(0, 1000)
    frame, model, expected = pd.DataFrame(X), RiverClassifier(), clone(LINEAR)
    for rows in feeds.daily(y, None):
        model.predict_many(frame.iloc[rows])
        model.learn_many(frame.iloc[rows], pd.Series(y[rows]))
        expected.partial_fit(X[rows], y[rows])
    assert model.expert_weights_ == pytest.approx(expected.expert_weights_)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_forked_while_a_thread_learns_can_predict_and_learn():
    X, y = linear_rows(20_000)
    model, stop = DriftEnsembleClassifier(delay=0).fit(X[:500], y[:500]), threading.Event()

    def learn():
        while not stop.is_set():
            model.partial_fit(X, y)

    def child():
        assert model.partial_fit(X[:50], y[:50]).score(X[:500], y[:500]) > 0.9

    thread = threading.Thread(target=learn)
    thread.start()
    try:
        for _ in range(3):
            process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
            process.start()
            process.join(60)
            assert process.exitcode == 0
    finally:
        stop.set()
        thread.join()


def test_bursts_of_equal_rows_in_a_rare_class_count():
    X, y = feeds.fixed_rule(0, 2000, offset=-6.0)
    rows = np.random.default_rng(0).permutation(np.arange(len(y)).repeat(1 + 4 * y))
    assert rows_learnt(clone(LINEAR).fit(X[rows], y[rows])) == len(rows)
