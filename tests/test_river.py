"""RiverClassifier, against river's own checks and tools and against the estimator it wraps."""

import collections
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from river import (
    checks,
    datasets,
    ensemble,
    evaluate,
    feature_extraction,
    linear_model,
    metrics,
    model_selection,
    preprocessing,
    utils,
)
from sklearn.base import clone

import skdrift
from skdrift.drift import SwitchingDrift
from skdrift.evaluate import prequential
from skdrift.river import RiverClassifier, RiverStream
from skdrift.streams import DriftingTeacher
from tests.support import LINEAR, RECOMMENDED, learnt, linear_rows, reloaded, text_rows


@pytest.fixture(params=RECOMMENDED, ids=repr)
def model(request):
    return RiverClassifier(request.param)


def as_dicts(X):
    return [dict(enumerate(row)) for row in X.tolist()]


def teach(model, rows, labels):
    """Return whether each row was predicted correctly before it was learnt."""
    hits = []
    for x, y in zip(rows, labels, strict=True):
        hits.append(model.predict_one(x) == y)
        model.learn_one(x, y)
    return np.array(hits)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, *LINEAR, skdrift.DriftEnsembleClassifier()], ids=repr)
def test_rivers_checks_pass_with_no_skips(estimator):
    model = RiverClassifier(estimator)
    assert not model._unit_test_skips()
    checks.check_estimator(model)


@pytest.mark.parametrize("estimator", [*RECOMMENDED, skdrift.DriftEnsembleClassifier()], ids=repr)
def test_river_measures_the_models_memory_and_not_the_compilers(estimator):
    X, y = linear_rows(60)
    model = RiverClassifier(estimator)
    teach(model, as_dicts(X), y)
    pickled = len(pickle.dumps(model))
    assert pickled / 2 < model._raw_memory_usage < 4 * pickled + 200_000


@pytest.mark.parametrize("estimator", LINEAR, ids=repr)
@pytest.mark.parametrize("batch", [1, 4, 120])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0, 2: 0.5}], ids=str)
def test_both_faces_give_the_same_model(estimator, batch, class_weight):
    X, y = linear_rows(120, n_classes=3)
    X[[0, 50], 2] = np.nan
    weights = np.resize([0.0, 1.0, 2.5], 120)
    estimator = clone(estimator).set_params(class_weight=class_weight)
    model, frame = RiverClassifier(estimator), pd.DataFrame(X)
    for start in range(0, 120, batch):
        part = slice(start, start + batch)
        if batch == 1:
            model.learn_one(as_dicts(X[part])[0], y[start], w=weights[start])
        else:
            model.learn_many(frame[part], pd.Series(y[part]), w=pd.Series(weights[part]))
    expected = estimator.fit(X, y, sample_weight=weights).predict_proba(X)
    assert_array_equal(model.predict_proba_many(frame)[[0, 1, 2]], expected)
    assert_array_equal(model.predict_many(frame), estimator.predict(X))
    assert model.predict_proba_one(as_dicts(X)[9]) == dict(enumerate(expected[9]))
    assert_allclose(list(model.weights[1].values()), estimator.coef_[1])
    assert model.intercepts[1] == estimator.intercept_[1]
    assert (model.error_rate_, model.n_samples_seen_) == (estimator.error_rate_, 80)


def test_a_key_that_appears_late_was_zero_before(model):
    X, y = linear_rows(600)
    X[:200, 3:] = 0
    teach(model, [{key: v for key, v in x.items() if v} for x in as_dicts(X)], y)
    expected = clone(model.estimator).fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba_many(pd.DataFrame(X))[[0, 1]], expected, atol=1e-9)


def test_an_indicator_that_is_only_ever_one_is_learnt(model):
    y = np.random.default_rng(0).random(500) < 0.3
    assert teach(model, [{"flag": 1} if label else {} for label in y], y)[100:].mean() > 0.97


def test_strings_are_categories_and_none_is_missing(model):
    colours = np.random.default_rng(0).choice(["red", "green", "blue"], 900).tolist()
    rows = [{"colour": None if i % 50 == 0 else c, "size": None} for i, c in enumerate(colours)]
    assert teach(model, rows, [colour == "red" for colour in colours])[200:].mean() > 0.95
    assert model.weights[True]["colour=red"] > 0
    assert model.predict_proba_one({"colour": None}) == model.predict_proba_one(
        {"colour": math.nan}
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_mixed_frames_are_learnt_as_their_rows(model, frame):
    rows = [{"a": i % 7 or None, "b": "xyz"[i % 3]} for i in range(60)]
    labels = [["p", "q"][i % 3 == 0] for i in range(60)]
    by_row = model.clone()
    teach(by_row, rows, labels)
    model.learn_many(frame(rows), pd.Series(labels))
    given, best = model.predict_proba_many(frame(rows)), model.predict_many(frame(rows))
    assert type(given) is type(frame(rows))
    assert nw.from_native(given).rows(named=True) == [by_row.predict_proba_one(x) for x in rows]
    assert nw.from_native(best, series_only=True).to_list() == list(map(by_row.predict_one, rows))


def test_a_growing_vocabulary_turns_sparse_and_keeps_what_it_knew(model):
    X, y = text_rows(4000, 5000)
    rows = [dict(zip(row.indices.tolist(), row.data, strict=True)) for row in X]
    teach(model, rows[:2000], y[:2000])
    before = [model.predict_one(x) for x in rows[2000:]]
    for name in range(0, 700, 20):
        model.learn_one(rows[name] | {f"rare {name + k}": 1 for k in range(20)}, y[name])
    assert learnt(model)["learner"]["stream"]["sparse"]
    assert np.mean([model.predict_one(x) for x in rows[2000:]] == np.array(before)) > 0.8
    assert teach(reloaded(model), rows[2000:], y[2000:]).mean() > 0.83


def test_it_predicts_before_learning_and_a_clone_is_unfitted(model):
    X, y = linear_rows()
    frame = pd.DataFrame(X)
    teach(model, as_dicts(X), y)
    for fresh in (model.clone(), RiverClassifier(clone(model.estimator).fit(X, y))):
        assert fresh.predict_one({0: 1.0}) is None
        assert fresh.predict_proba_one({0: 1.0}) == {}
        assert fresh.predict_many(frame).isna().all()
        assert fresh.predict_proba_many(frame).shape == (300, 0)
    assert not hasattr(model.estimator, "classes_")


def test_predicting_rows_with_unseen_keys_changes_nothing(model):
    X, y = linear_rows(1000)
    teach(model, as_dicts(X), y)
    before = pickle.dumps(model)
    for number, x in enumerate(as_dicts(X)):
        extra = {f"new {number}": 1.0, "word": str(number), "tags": ["a", "list"]}
        assert model.predict_proba_one(x | extra) == model.predict_proba_one(x)
    for size in (1e6, -1e6, 1e300, -1e300):
        given = model.predict_proba_one(dict.fromkeys(range(5), size))
        assert sum(given.values()) == pytest.approx(1)
    assert pickle.dumps(model) == before


def test_a_defaultdict_is_left_alone(model):
    model.learn_one({"a": 1.0, "b": 2.0}, True)
    x = collections.defaultdict(float, a=1.0, c=3.0)
    model.learn_one(x, False)
    assert list(x) == ["a", "c"]
    assert list(model.weights[True]) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("change", "label", "weight", "message"),
    [
        ({1: math.inf}, 7, 1.0, "infinity"),
        ({"new": 1.0, 1: [2.0]}, 7, 1.0, r"Feature 1.* is \[2.0\]"),
        ({"new": 1.0}, None, 1.0, "missing"),
        ({"new": 1.0}, 0.5, 1.0, "continuous"),
        ({"new": 1.0}, {"label": 1}, 1.0, "must hold one label a row.*dict"),
        ({}, 7, -1.0, "must be a"),
        ({}, 0, math.nan, "must be a"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(model, change, label, weight, message):
    X, y = linear_rows(20)
    rows = as_dicts(X)
    teach(model, rows, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.learn_one(rows[0] | change, label, w=weight)
    with pytest.raises(ValueError, match="row 20"):
        model.learn_many(
            pd.DataFrame([*rows, rows[0] | change]),
            pd.Series([*y, label], dtype=object),
            w=[1] * 20 + [weight],
        )
    assert pickle.dumps(model) == before


def test_only_our_linear_classifiers_are_accepted():
    with pytest.raises(TypeError, match="estimator must be"):
        RiverClassifier(linear_model.LogisticRegression())
    with pytest.raises(ValueError, match="omega must be"):
        RiverClassifier(skdrift.StepPerceptron(omega=-1))


@pytest.mark.parametrize("delay", [None, 20])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: preprocessing.StandardScaler() | model,
        lambda model: ensemble.BaggingClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.ADWINBaggingClassifier(model, n_models=3, seed=0),
        lambda model: ensemble.SRPClassifier(model, n_models=3, subspace_size=0.9, seed=0),
        lambda model: ensemble.VotingClassifier([model, model.clone()]),
        lambda model: model_selection.SuccessiveHalvingClassifier(
            utils.expand_param_grid(model, {"estimator": RECOMMENDED}),
            metrics.Accuracy(),
            budget=1000,
        ),
    ],
    ids=["alone", "pipeline", "bagging", "adwin", "patches", "voting", "halving"],
)
def test_it_runs_inside_rivers_tools(wrap, delay):
    model = wrap(RiverClassifier())
    score = evaluate.progressive_val_score(
        datasets.Phishing(), model, metrics.Accuracy(), delay=delay
    )
    assert score.get() > 0.85


def test_rivers_evaluation_passes_the_weights_on(model):
    rows = [(x, y, {"w": float(i % 2)}) for i, (x, y) in enumerate(datasets.Phishing().take(100))]
    evaluate.progressive_val_score(rows, model, metrics.LogLoss())
    assert model.n_samples_seen_ == 50


def test_text_is_learnt_behind_a_bag_of_words():
    rng = np.random.default_rng(0)
    labels = (rng.random(600) < 0.5).tolist()
    texts = [
        f"{'win' if y else 'meet'} w{rng.integers(9999)} w{rng.integers(9999)}" for y in labels
    ]
    model = feature_extraction.BagOfWords() | RiverClassifier()
    assert teach(model, texts, labels)[100:].mean() > 0.97


def test_river_stream_replays_the_generators_rows():
    stream = DriftingTeacher(4, SwitchingDrift(50), random_state=0)
    dataset = RiverStream(stream)
    X, y = stream.take(300)
    assert isinstance(dataset, datasets.base.SyntheticDataset)
    assert "∞" in repr(dataset)
    for replay in (dataset, dataset, reloaded(dataset)):
        assert list(replay.take(300)) == list(zip(as_dicts(X), y > 0, strict=True))


def test_prequential_takes_river_datasets_and_river_models(model):
    stream = DriftingTeacher(4, SwitchingDrift(50), random_state=0)
    from_dicts = prequential(model.estimator, RiverStream(stream, n_samples=300))
    with pytest.raises(ValueError, match="no end"):
        prequential(model.estimator, RiverStream(stream))
    X, y = stream.take(300)
    assert_array_equal(from_dicts.probabilities, prequential(model.estimator, X, y).probabilities)
    assert_array_equal(from_dicts.predictions[20:], prequential(model, X, y > 0).predictions[20:])

    peer = linear_model.LogisticRegression()
    ours = prequential(peer, datasets.Phishing())
    theirs = evaluate.progressive_val_score(datasets.Phishing(), peer, metrics.LogLoss())
    assert ours.log_loss == pytest.approx(theirs.get())
    assert prequential(linear_model.LogisticRegression(), X, y).accuracy > 0.7  # Labels are ±1.


def test_prequential_scores_both_faces_alike(model):
    X, y = linear_rows(n_classes=4)
    assert_allclose(
        prequential(model, X, y).probabilities, prequential(model.estimator, X, y).probabilities
    )


def test_importing_skdrift_loads_neither_river_nor_matplotlib():
    code = "import sys, skdrift.evaluate; print({'river', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_threads_can_predict_from_one_model(model):
    X, y = linear_rows(4000, n_classes=3)
    rows = [dict(enumerate(row)) for row in X.tolist()]
    for x, label in zip(rows, y.tolist(), strict=True):
        model.learn_one(x, label)
    expected = list(map(model.predict_proba_one, rows))
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda _: list(map(model.predict_proba_one, rows)), range(3))
    assert list(results) == [expected] * 3
