"""prequential and compare, against a loop written out by hand."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from river import (
    dummy,
    ensemble,
    feature_extraction,
    forest,
    imblearn,
    linear_model,
    multiclass,
    naive_bayes,
    preprocessing,
)
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.naive_bayes import BernoulliNB
from sklearn.preprocessing import StandardScaler

from skdrift import HebbPerceptron, OptimalAdaptivePerceptron
from skdrift.evaluate import compare, prequential
from skdrift.pipeline import make_streaming_pipeline
from skdrift.streams import DriftingTeacher
from tests.support import RECOMMENDED, assert_same_model, linear_rows, text_rows


def by_hand(model, X, y, batch_size, delay):
    model, classes = clone(model), np.unique(y)
    probabilities = np.full((len(y), len(classes)), 1 / len(classes))
    learnt = 0
    for start in range(0, len(y), batch_size):
        if start - delay > learnt:
            model.partial_fit(X[learnt : start - delay], y[learnt : start - delay], classes=classes)
            learnt = start - delay
        if learnt:
            probabilities[start : start + batch_size] = model.predict_proba(X[start:][:batch_size])
    return probabilities


@pytest.mark.parametrize("model", [*RECOMMENDED, BernoulliNB()], ids=repr)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("batch_size", "delay"), [(1, 0), (7, 0), (1, 5), (10, 25), (500, 500)])
def test_the_protocol_is_the_hand_written_one(model, n_classes, batch_size, delay, monkeypatch):
    monkeypatch.setattr("skdrift._evaluation.compiled._CHUNK_ROWS", 40)
    X, y = linear_rows(120, n_classes=n_classes)
    y = np.array(list("dcba"))[y]
    result = prequential(model, X, y, batch_size, delay)
    expected = by_hand(model, X, y, batch_size, delay)
    assert_allclose(result.probabilities, expected, rtol=1e-12)
    assert_array_equal(result.predictions, result.classes[expected.argmax(axis=1)])
    assert result.accuracy == np.mean(result.predictions == y)
    assert result.log_loss == pytest.approx(log_loss(y, expected.clip(1e-15)))
    assert_allclose(result.estimator.predict_proba(X), clone(model).fit(X, y).predict_proba(X))
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("model", RECOMMENDED, ids=repr)
def test_no_prediction_depends_on_its_own_label_or_a_later_row(model):
    X, y = linear_rows(60, n_classes=4)
    first = prequential(model, X, y).probabilities
    for row in (0, 3, 30):
        other_X, other_y = X.copy(), y.copy()
        other_X[row + 1 :] *= 5
        other_y[row:] = (y[row:] + 1) % 4
        assert_array_equal(
            prequential(model, other_X, other_y).probabilities[: row + 1], first[: row + 1]
        )


@pytest.mark.parametrize("model", RECOMMENDED, ids=repr)
def test_wide_sparse_rows_with_late_labels(model):
    X, y = text_rows(80, 3000)
    assert_allclose(prequential(model, X, y, 3, 4).probabilities, by_hand(model, X, y, 3, 4))


def test_a_fitted_model_goes_on_from_where_it_is_and_is_left_alone():
    X, y = linear_rows()
    model = OptimalAdaptivePerceptron().fit(X[:100], y[:100])
    result = prequential(model, X[100:], y[100:])
    assert model.n_samples_seen_ == 100
    assert_same_model(result.estimator, clone(model).fit(X, y))
    assert result.estimator.partial_fit(X[:1], [7]).classes_.tolist() == [0, 1, 7]


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.coo_matrix, np.ndarray.tolist])
def test_a_classifier_without_probabilities_runs_on_any_container(container):
    X, y = linear_rows()
    result = prequential(SGDClassifier(random_state=0), container(X), list(y), batch_size=10)
    assert result.accuracy > 0.8
    assert result.probabilities is None
    assert np.isnan(result.log_loss)


def test_rolling_error_and_kappa_temporal():
    X, y = linear_rows()
    result = prequential(HebbPerceptron(), X, y)
    mistakes = pd.Series(result.predictions != y)
    for window in (1, 25, 1000):
        assert_allclose(
            result.rolling_error(window), mistakes.rolling(window, min_periods=1).mean()
        )
    no_change = np.mean(pd.Series(y).shift() == y)
    assert result.kappa_temporal == pytest.approx((result.accuracy - no_change) / (1 - no_change))


@pytest.mark.parametrize("model", [HebbPerceptron(), BernoulliNB()], ids=repr)
def test_the_progress_bar_counts_every_row(model, capsys):
    prequential(model, *linear_rows(), batch_size=7, delay=3, progress=True)
    assert "300/300" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batch_size": 0}, "batch_size must be"),
        ({"delay": -1}, "delay must be"),
        ({"y": [0, 1]}, "same number of rows"),
        ({"y": [0, 1, None]}, "row 2 of y is missing"),
        ({"y": "aba"}, "y must hold one value for each row"),
        ({"y": iter([0, 1, 0])}, "y must hold one value for each row"),
        ({"y": None}, "y is required"),
        ({"X": DriftingTeacher(), "y": None}, "no end"),
        ({"X": [[1.0], [2.0], [np.inf]]}, "infinity in row 2"),
        ({"estimator": LogisticRegression()}, "no partial_fit"),
        ({"estimator": HebbPerceptron}, "instance of a classifier"),
        ({"estimator": StandardScaler()}, "instance of a classifier"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    arguments = {"estimator": HebbPerceptron(), "X": np.eye(3), "y": [0, 1, 0]} | change
    with pytest.raises((ValueError, TypeError), match=message):
        prequential(**arguments)


@pytest.mark.xdist_group("workers")  # Whose start is most of the cost, and is shared.
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_compare_runs_the_grid(n_jobs):
    models = [HebbPerceptron(), OptimalAdaptivePerceptron(), OptimalAdaptivePerceptron(omega=1)]
    streams = {"two": linear_rows(), "three": linear_rows(n_classes=3)}
    table = compare(models, streams, n_jobs, delay=2, progress=False)
    frame = table.to_frame()
    expected = [
        prequential(m, *data, delay=2).accuracy for data in streams.values() for m in models
    ]
    assert frame["accuracy"].tolist() == expected
    assert table.results["three", "OptimalAdaptivePerceptron-2"].accuracy == expected[-1]
    assert str(table).splitlines()[0].split() == list(frame.columns)
    assert len({len(line) for line in str(table).splitlines()}) == 1


def test_compare_shares_an_iterator_and_names_the_run_that_failed():
    pairs = (({"a": i % 2}, i % 2) for i in range(50))
    assert len(compare([HebbPerceptron(), BernoulliNB()], [pairs], progress=False).rows) == 2
    with pytest.raises(ValueError, match="estimator 'hebb' on stream 'short'"):
        compare({"hebb": HebbPerceptron()}, {"short": (np.eye(3), [0, 1])}, progress=False)


@pytest.mark.parametrize("stream", [linear_rows(), [({"a": 1}, 0)] * 3, DriftingTeacher()])
def test_compare_refuses_a_stream_in_place_of_a_list_of_them(stream):
    with pytest.raises(ValueError, match=r"streams=\["):
        compare([HebbPerceptron()], stream)


def river_by_hand(model, items):
    """Return what a river model predicts for each item before learning it."""
    model, predictions = model.clone(), []
    for x, y, *options in items:
        predictions.append(model.predict_one(x))
        model.learn_one(x, y, **dict(*options))
    return predictions


def dict_rows(n_rows=120, n_classes=2):
    X, y = linear_rows(n_rows, n_classes=n_classes)
    labels = y > 0 if n_classes == 2 else y
    return [dict(zip("abcde", row, strict=True)) for row in X.tolist()], labels.tolist()


@pytest.mark.parametrize("model", [LogisticRegression(), BernoulliNB(), HebbPerceptron()], ids=repr)
def test_a_frozen_model_is_never_trained(model):
    X, y = linear_rows()
    model = clone(model).fit(X, y)
    result = prequential(FrozenEstimator(model), X, 1 - y, batch_size=10)
    assert_allclose(result.probabilities, model.predict_proba(X))
    assert result.accuracy == model.score(X, 1 - y) < 0.5


def test_a_frozen_river_model_is_never_trained():
    rows, y = dict_rows()
    model = prequential(linear_model.LogisticRegression(), rows, y).estimator
    result = prequential(FrozenEstimator(model), rows, np.logical_not(y))
    assert result.predictions.tolist() == list(map(model.predict_one, rows))


@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingClassifier(linear_model.LogisticRegression(), 3, seed=0),
        ensemble.AdaBoostClassifier(linear_model.LogisticRegression(), 3, seed=0),
        ensemble.VotingClassifier([linear_model.LogisticRegression(), naive_bayes.GaussianNB()]),
        imblearn.RandomOverSampler(linear_model.LogisticRegression(), {0: 0.5, 1: 0.5}, seed=0),
        multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
        preprocessing.StandardScaler() | linear_model.LogisticRegression(),
        dummy.NoChangeClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_rivers_wrappers_are_scored(model):
    rows, y = dict_rows()
    expected = river_by_hand(model, zip(rows, y, strict=True))
    assert prequential(model, rows, y).predictions[10:].tolist() == expected[10:]
    assert compare(model, [(rows, y)], progress=False).rows[0]["accuracy"] > 0.3


def test_a_river_model_that_cannot_do_the_job_is_refused():
    with pytest.raises(ValueError, match="binary classifier, and there are 3 classes"):
        prequential(linear_model.LogisticRegression(), *dict_rows(n_classes=3))
    with pytest.raises(TypeError, match="instance of a classifier"):
        prequential(preprocessing.StandardScaler(), *dict_rows())


def test_a_river_model_that_a_gap_has_spoilt_is_warned_of():
    X, y = linear_rows(20)
    X[5, 0] = np.nan
    with pytest.warns(UserWarning, match="gave NaN as a probability, first in row 5") as caught:
        prequential(linear_model.LogisticRegression(), X, y)
    assert len(caught) == 1


def test_the_weights_of_river_rows_are_used():
    (rows, y), (X, _) = dict_rows(), linear_rows(120)
    weights = np.tile([2.0, 0.0, 0.5], 40)
    items = [(x, label, {"w": w}) for x, label, w in zip(rows, y, weights.tolist(), strict=True)]
    model = preprocessing.MinMaxScaler() | linear_model.LogisticRegression()
    expected = model.clone()
    for x, label, options in items:
        if options["w"]:
            expected.learn_one(x, label, **options)
    assert prequential(model, items).estimator[-1].weights == expected[-1].weights
    for model in (HebbPerceptron(), BernoulliNB()):
        expected = clone(model).fit(X, y, sample_weight=weights).predict_proba(X[:1])
        result = prequential(model, [*items, (rows[0], True, {"w": 0.0})])
        assert_allclose(result.probabilities[-1:], expected)


@pytest.mark.parametrize(
    "model",
    [
        forest.ARFClassifier(n_models=2),
        ensemble.SRPClassifier(n_models=2),
        ensemble.BaggingClassifier(forest.ARFClassifier(n_models=2), n_models=2),
        preprocessing.StandardScaler() | forest.ARFClassifier(n_models=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_river_model_that_would_drop_the_weights_is_refused(model):
    rows, y = dict_rows(10)
    with pytest.raises(TypeError, match=r"The rows have weights, and \w+ takes no 'w'"):
        prequential(model, zip(rows, y, [{"w": 2}] * 10, strict=True))


def test_a_river_model_that_passes_the_weights_on_gets_them():
    rows, y = dict_rows(30)
    model = ensemble.BaggingClassifier(linear_model.LogisticRegression(), n_models=2, seed=0)
    result = prequential(model, zip(rows, y, [{"w": 2}] * 30, strict=True))
    for x, label in zip(rows, y, strict=True):
        model.learn_one(x, label, w=2)
    assert result.estimator[0].weights == model[0].weights


def test_a_lazy_frame_is_named_as_the_cause():
    lazy = pl.LazyFrame({"x": [0.0, 1.0]})
    for arguments in ((lazy, [0, 1]), (lazy,), (lazy.collect(), lazy)):
        with pytest.raises(TypeError, match="is a lazy frame; collect it"):
            prequential(BernoulliNB(), *arguments)


def test_options_of_a_row_are_never_dropped_in_silence():
    rows, y = dict_rows(10)
    with pytest.raises(TypeError, match="GaussianNB takes no 'w'"):
        prequential(naive_bayes.GaussianNB(), zip(rows, y, [{"w": 2}] * 10, strict=True))
    with pytest.warns(UserWarning, match="not 'weight'"):
        prequential(BernoulliNB(), zip(rows, y, [{"weight": 2}] * 10, strict=True))
    skipped = prequential(naive_bayes.GaussianNB(), zip(rows, y, [{"w": 0}] * 10, strict=True))
    assert not skipped.estimator.class_counts


@pytest.mark.parametrize(
    "container",
    [None, tuple, np.array, pl.Series, pa.array, lambda texts: pd.Series(texts, range(40, 0, -1))],
)
def test_texts_are_scored(container):
    texts, y = ["cheap pills now", "lunch at noon"] * 20, ["spam", "ham"] * 20
    arguments = [list(zip(texts, y, strict=True))] if container is None else [container(texts), y]
    for model in (
        feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(),
        make_streaming_pipeline(HashingVectorizer(n_features=64), BernoulliNB()),
    ):
        assert prequential(model, *arguments, batch_size=10).predictions[10:].tolist() == y[10:]


def test_a_model_that_takes_dicts_gets_them():
    items = [({"word": word}, word == "a") for word in "ab" * 10]
    model = make_streaming_pipeline(FeatureHasher(8, alternate_sign=False), BernoulliNB())
    assert prequential(model, items, batch_size=4).predictions[4:].tolist() == [True, False] * 8


class RemembersConfig(BernoulliNB):
    def partial_fit(self, X, y, classes=None):
        self.output_ = get_config()["transform_output"]
        return super().partial_fit(X, y, classes)


@pytest.mark.xdist_group("workers")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_compare_carries_the_configuration_to_any_backend(backend):
    items = list(zip(*dict_rows(), strict=True))
    expected = prequential(BernoulliNB(), items, batch_size=20).accuracy
    with config_context(transform_output="pandas"), joblib.parallel_config(backend=backend):
        table = compare([RemembersConfig()] * 2, [items], 2, batch_size=20, progress=False)
    assert [row["accuracy"] for row in table.rows] == [expected] * 2
    assert {result.estimator.output_ for result in table.results.values()} == {"pandas"}
