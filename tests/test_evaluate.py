"""prequential and compare, against a loop written out by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.metrics import log_loss
from sklearn.naive_bayes import BernoulliNB

from skdrift import HebbPerceptron, OptimalAdaptivePerceptron
from skdrift.evaluate import compare, prequential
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
    monkeypatch.setattr("skdrift.evaluate._compiled._CHUNK_VALUES", 200)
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
        ({"y": None}, "y is required"),
        ({"X": DriftingTeacher(), "y": None}, "no end"),
        ({"X": [[1.0], [2.0], [np.inf]]}, "infinity in row 2"),
        ({"estimator": LogisticRegression()}, "no partial_fit"),
        ({"estimator": HebbPerceptron}, "instance of a classifier"),
        ({"estimator": SGDRegressor()}, "instance of a classifier"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    arguments = {"estimator": HebbPerceptron(), "X": np.eye(3), "y": [0, 1, 0]} | change
    with pytest.raises((ValueError, TypeError), match=message):
        prequential(**arguments)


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
