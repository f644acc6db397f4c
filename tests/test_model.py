"""One model under scikit-learn and river: copies, threads, changed parameters and sizes."""

import copy
import importlib
import inspect
import itertools
import linecache
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

import skdrift
from skdrift import DriftClassifier, OptimalAdaptivePerceptron, SlidingWindowClassifier
from skdrift._experts import gaussian
from skdrift._experts.filters.covariance import full_size, project, reduce, unpack
from skdrift._jit.compiling import Kernel
from skdrift.river import RiverClassifier
from tests.support import RECOMMENDED, assert_same_model, linear_rows, reloaded


def taught(model, X, y):
    for row, label in zip(X.tolist(), y.tolist(), strict=True):
        model.predict_one(dict(enumerate(row)))
        model.learn_one(dict(enumerate(row)), label)
    return model


@pytest.mark.parametrize("estimator", RECOMMENDED, ids=repr)
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, reloaded, lambda m: m.clone(include_attributes=True)]
)
def test_every_way_of_copying_gives_an_independent_model(estimator, duplicate):
    X, y = linear_rows(100)
    model = taught(RiverClassifier(estimator), X, y)
    before = pickle.dumps(model)
    other = taught(duplicate(model), X, 1 - y)
    assert pickle.dumps(model) == before
    assert_same_model(other, taught(model, X, 1 - y))


@pytest.mark.parametrize("estimator", RECOMMENDED, ids=repr)
@pytest.mark.parametrize("library", ["scikit-learn", "river"])
def test_it_serves_while_it_learns_new_classes(estimator, library):
    X, y = linear_rows(50)
    done = threading.Event()
    if library == "river":
        model = taught(RiverClassifier(estimator), X, y)
    else:
        model = clone(estimator).fit(X, y)

    def serve():
        totals = []
        while not (done.is_set() and totals):
            if library == "river":
                totals.append(sum(model.predict_proba_one(dict(enumerate(X[0]))).values()))
            else:
                totals.extend(model.predict_proba(X).sum(axis=1))
                assert model.predict(X).max() < len(model.classes_)
            pickle.dumps(model)
        return totals

    with ThreadPoolExecutor(2) as pool:
        served = [pool.submit(serve) for _ in range(2)]
        try:
            for label in range(2, 25):
                if library == "river":
                    model.learn_one(dict(enumerate(X[label])) | {f"new {label}": 1.0}, label)
                else:
                    model.partial_fit(X, y * label)
        finally:
            done.set()
    for totals in served:
        assert_allclose(totals.result(), 1)


def test_separate_models_do_not_wait_for_each_other():
    X, y = linear_rows()
    busy, free = DriftClassifier().fit(X, y), DriftClassifier().fit(X, y)
    with ThreadPoolExecutor(1) as pool, busy._model.lock:
        assert pool.submit(free.partial_fit, X, y).result().n_samples_seen_ == 600


@pytest.mark.filterwarnings("error")
def test_a_change_to_rivers_estimator_is_applied_or_warned_of():
    X, y = linear_rows(100)
    expected = OptimalAdaptivePerceptron().fit(X, y).set_params(omega=0.01).partial_fit(X, y)
    for change in (
        lambda model: model.estimator.set_params(omega=0.01),
        lambda model: setattr(model, "estimator", OptimalAdaptivePerceptron(omega=0.01)),
    ):
        model = taught(RiverClassifier(OptimalAdaptivePerceptron()), X, y)
        change(model)
        assert taught(model, X, y).error_rate_ == expected.error_rate_

    for other, message in (DriftClassifier("diag"), "covariance"), (expected, "kind of estimator"):
        model = taught(RiverClassifier(), X, y)
        model.estimator = other
        with pytest.warns(UserWarning, match=f"estimator is ignored.*{message}") as caught:
            taught(model, X, y)
        assert len(caught) == 1
        assert model.n_samples_seen_ == 200


@pytest.mark.parametrize("labels", [(1, "1"), ("1", 1.0), (True, "true")], ids=str)
def test_labels_that_look_alike_are_warned_of_and_kept_apart(labels):
    model = RiverClassifier()
    model.learn_one({"x": 1.0}, labels[0])
    with pytest.warns(UserWarning, match="taken as two classes"):
        model.learn_one({"x": 2.0}, labels[1])
    assert tuple(model.predict_proba_one({"x": 1.0})) == labels


@pytest.mark.filterwarnings("error")
def test_river_takes_labels_of_any_mix_of_types():
    model, labels = RiverClassifier(), [0, "other", ("a", "pair")]
    for label in labels:
        model.learn_one({"x": 1.0}, label)
    assert list(reloaded(model).predict_proba_one({"x": 1.0})) == labels


@pytest.mark.parametrize("estimator", RECOMMENDED, ids=repr)
def test_the_limit_counts_every_array(estimator):
    with pytest.raises(ValueError, match="the limit is 4 GiB"):
        clone(estimator).fit(sparse.eye(2, 2**28, format="csr"), [0, 1])


def test_memory_follows_the_columns_seen():
    words = np.random.default_rng(0).choice(2**20, 20_000, replace=False)
    X = sparse.csr_array((np.ones(20_000), words, np.arange(0, 20_001, 50)), shape=(400, 2**20))
    assert len(pickle.dumps(DriftClassifier().fit(X, np.arange(400) % 12))) < 60e6


@pytest.mark.parametrize(
    "module", ["", ".evaluate", ".river", ".simulation", ".streams", ".theory"]
)
def test_the_source_of_every_public_name_can_be_shown(module):
    module = importlib.import_module(f"{skdrift.__name__}{module}")
    for name in module.__all__:
        assert name in inspect.getsource(getattr(module, name))


@Kernel
def _project_and_reduce(reduction, x, curvature, gain, sums, width):
    project(reduction, 2.0, 0.5, x, gain, sums, width)
    reduce(reduction, 0.9, curvature, gain.copy(), width)


@pytest.mark.parametrize("width", [1, 7, 8, 9, 30, 39, 40, 61])
def test_half_storage_and_waiting_updates_equal_whole_matrices(width):
    rng = np.random.default_rng(width)
    root, size = rng.normal(size=(width, width)), -(-width // 8) * 8
    whole, gain, packed = root + root.T, np.zeros(size), np.zeros(full_size(width))
    packed[: gaussian.packed_size(width)] = gaussian.pack(whole)
    for curvature in rng.normal(size=10) / width**2:
        x = np.pad(rng.normal(size=width), (0, size - width))
        _project_and_reduce(packed, x, curvature, gain, np.zeros(8 * size), width)
        k = 2 * x[:width] - 0.5 * whole @ x[:width]
        whole = 0.9 * whole + curvature * np.outer(k, k)
        assert_allclose(gain, np.pad(k, (0, size - width)), atol=1e-12)
        assert_allclose(unpack(packed, width), whole, atol=1e-12)


def interrupted_at(n_lines, function, *arguments):
    """Raise KeyboardInterrupt after so many lines of the package; return whether it had as many."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if not frame.f_globals["__name__"].startswith("skdrift."):
            return None
        # A trace, unlike a signal, can come between a block's end and the release of its lock.
        if event == "line" and next(lines) >= n_lines and "lock" not in source_line(frame):
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arguments)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


def source_line(frame):
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno)


@pytest.mark.parametrize("library", ["scikit-learn", "river"])
def test_an_interrupt_at_any_point_of_growing_leaves_a_whole_model(library):
    rows = [{"id": f"a{i}", "shop": "web", "late": None, "x": i % 3} for i in range(34)]
    rows[-2:] = [x | {"shop": "north", "late": "now", "x": None} for x in rows[-2:]]
    X, y = pd.DataFrame(rows), np.array([0, 1] * 16 + [2, 0])
    if library == "river":
        start = RiverClassifier()
        start.learn_many(X[:31], y[:31])
    else:
        start = DriftClassifier().fit(X[:31], y[:31])

    def learn(model):
        if library == "river":
            return [model.learn_one(x, label) for x, label in zip(rows[31:], y[31:], strict=True)]
        return model.partial_fit(X[31:], y[31:])

    def predict(model):
        return (model.predict_proba_many if library == "river" else model.predict_proba)(X[28:])

    for n_lines in itertools.count(0, 331):
        if not interrupted_at(n_lines, learn, model := copy.deepcopy(start)):
            break
        assert model._model.columns.layout == model._model.learner.design.layout
        assert_array_equal(predict(reloaded(model)), predict(model))
        learn(model)
        assert_allclose(predict(model).sum(axis=1), 1)
    assert n_lines > 5000


@pytest.mark.parametrize(
    "estimator", [DriftClassifier(), SlidingWindowClassifier(DummyClassifier(), 20)], ids=repr
)
def test_it_serves_while_it_is_fitted_again_on_other_classes(estimator):
    X, _ = linear_rows(20)
    label_sets = [np.arange(20) % 2, 10 + np.minimum(np.arange(20) % 9, 4)]
    model, done, interval = clone(estimator).fit(X, label_sets[0]), False, sys.getswitchinterval()

    def serve():
        served = [set(model.predict(X))]
        while not done:
            served.append(set(model.predict(X)))
        return served

    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(serve)
        sys.setswitchinterval(1e-5)
        try:
            for turn in range(30):
                model.fit(X, label_sets[turn % 2]).partial_fit(X, label_sets[turn % 2])
        finally:
            done = True
            sys.setswitchinterval(interval)
    assert all(any(labels <= set(y) for y in label_sets) for labels in served.result())


def test_labels_that_look_alike_keep_their_own_columns():
    model, X = RiverClassifier(), pl.DataFrame({"x": [1.0]})
    model.learn_one({"x": 1.0}, 1)
    with pytest.warns(UserWarning, match="taken as two classes"):
        model.learn_one({"x": 2.0}, "1")
    assert model.predict_proba_many(X).columns == ["1", "'1'"]


def test_scores_rank_a_class_that_has_not_appeared_as_its_probability_does():
    X, y = linear_rows(n_classes=3)
    model = DriftClassifier().partial_fit(X, y, classes=range(4))
    assert_array_equal(model.decision_function(X).argsort(), model.predict_proba(X).argsort())


def test_a_prediction_is_served_between_the_stretches_of_a_batch():
    X, y = np.random.default_rng(0).normal(size=(14_000, 4)), np.arange(14_000) % 2
    model, seen = skdrift.DriftEnsembleClassifier().fit(X[:5000], y[:5000]), set()
    alone = pickle.loads(pickle.dumps(model)).partial_fit(X[5000:], y[5000:])
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(model.partial_fit, X[5000:], y[5000:])
        while not learning.done():
            with model._model.lock:
                seen.add(model.n_samples_seen_)
                model.predict(X[:1])
    assert len(seen) > 10
    assert all((n_rows - 5000) % 256 == 0 for n_rows in seen - {14_000})
    np.testing.assert_array_equal(model.predict_proba(X[:50]), alone.predict_proba(X[:50]))
