"""Labels as they really come: rare, late, and in batches."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit, softmax
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score

from skdrift import DriftClassifier, DriftEnsembleClassifier, OptimalAdaptivePerceptron
from skdrift._experts.gaussian import unpack
from skdrift.drift import RandomDrift
from skdrift.evaluate import prequential
from skdrift.river import RiverClassifier
from skdrift.streams import DriftingTeacher
from tests.support import (
    assert_same_model,
    feed,
    forecasts,
    linear_rows,
    orders,
    reloaded,
    text_rows,
)


def rare(n_rows, rate, seed, reverse_at=None):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10))
    score = X[:, 0] - 0.7 * X[:, 1] + 0.5 * X[:, 2]
    score[reverse_at or n_rows :] *= -1
    truth = expit(score + np.log(rate) - 0.82)
    return X, rng.random(n_rows) < truth, truth


def runs(n_rows, seed=0):
    """Labels that come in runs of about 50, and say little to a model that is late."""
    rng = np.random.default_rng(seed)
    y = np.cumsum(rng.random(n_rows) < 0.02) % 2
    return rng.normal(size=(n_rows, 3)) + 0.5 * y[:, None], y


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_pool_equals_a_plain_reference(n_classes, late):
    X, y = linear_rows(60, n_classes=n_classes)
    y[:n_classes], y[30:] = range(n_classes), np.arange(30) % n_classes  # No call is sorted.
    model = DriftClassifier(delay=0).fit(X[:30], y[:30]).set_params(delay="auto")
    saved = model.__getstate__()["_model"]["learner"]["mixing"]["pool"]
    names, average = list(model.expert_weights_), saved["average"]
    n, base = len(names), names.index("frequencies of all rows")
    fallbacks = [names.index("calm"), names.index("mixture"), base]
    A = np.eye(n)  # From weights on log-ratios to the base rate, to weights on logs.
    A[base], A[base, base] = -1, 2
    prior = 0.05 * A @ A.T
    u, P = saved["offsets"][:n] + 1 / n, prior - A @ unpack(saved["reduction"], n) @ A.T
    residuals, shared, own = np.zeros(n_classes), 0, 0

    def pooled(proba):
        logs = np.log(proba + 2e-4 / n_classes)
        return logs, np.vstack([proba[fallbacks], softmax(u @ logs)])

    for rows in np.arange(30, 60).reshape(-1, 5 if late else 1):
        said = forecasts(model, X[rows])
        expected = [average @ pooled(proba)[1] for proba in said]
        assert_allclose(model.predict_proba(X[rows]), expected, rtol=1e-6)

        model.partial_fit(X[rows], y[rows])
        for proba, label in zip(said, y[rows], strict=True):
            (logs, parts), w, spread = pooled(proba), 1, 1e-6
            if late:
                e = np.eye(n_classes)[label] - average @ parts
                shared, own = 0.999 * shared + e @ residuals, 0.999 * own + e @ e
                residuals = residuals * 299 / 300 + e
                w, spread, average[1] = 0.2 / (1 + 1.4 * max(shared / own, 0)), 2e-4, 0
            r, h = 1 - parts[-1, label], parts[-1, label] * (1 - parts[-1, label])
            direction = (logs[:, label] - logs @ parts[-1]) / r
            k = P @ direction
            v = direction @ k
            s = 0.6 * w if late else 1
            u = u + 1e-5 * (1 / n - u) + s * r * k / (1 + s * max(h, r * r / 4) * v)
            P = P + 1e-5 * (prior - P) - s * h * np.outer(k, k) / (1 + s * h * v)
            average = average * parts[:, label] ** w
            average = average / average.sum() * (1 - spread) + spread / 4


def test_the_calm_filter_equals_a_plain_reference():
    X, y = linear_rows(200, 20)
    y[0] = 0
    model = DriftClassifier(standardize=False).fit(X, y)
    prior = np.diag([25.0] + [3.0] * 20)
    w, P = np.zeros(21), prior
    for row, (x, label) in enumerate(zip(X, y, strict=True)):
        x = np.append(1, x / np.sqrt(21 if row else 1))
        p, k = expit(w @ x), P @ x
        h, r, v = p * (1 - p), label - p, x @ k
        w, P = w + r * k / (1 + max(h, r * r / 4) * v), P - h * np.outer(k, k) / (1 + h * v)
        w, P = w * np.exp(-2e-5 * h), prior + np.exp(-4e-5 * h) * (P - prior)
    x = np.append(1, X[0] / np.sqrt(21))
    given = forecasts(model, X[:1])[0, list(model.expert_weights_).index("calm"), 1]
    assert given == pytest.approx(expit(w @ x / np.sqrt(1 + 0.39 * x @ P @ x)), rel=1e-8)


@pytest.mark.parametrize(("n_rows", "rate"), [(60_000, 0.01), (300_000, 0.001)])
def test_a_rare_class_is_ranked_and_calibrated_with_no_false_alarms(n_rows, rate):
    X, y, truth = rare(n_rows, rate, seed=1)
    result, later = prequential(DriftClassifier(), X, y), slice(n_rows // 3, None)
    given = result.probabilities[later, 1]
    assert roc_auc_score(y[later], truth[later]) - roc_auc_score(y[later], given) <= 0.015
    assert 0.85 <= given.mean() / truth[later].mean() <= 1.15
    assert len(result.estimator.change_points_) <= 1
    assert len(DriftClassifier(class_weight="balanced").fit(X, y).change_points_) <= 1


def test_the_reversal_of_a_rare_class_is_listed():
    for seed in range(3):
        (found,) = DriftClassifier().fit(*rare(32_000, 0.02, seed, 30_000)[:2]).change_points_
        assert 29_900 < found < 31_000


@pytest.mark.parametrize("delay", ["auto", 200, 400])
def test_with_the_delay_given_it_is_calibrated_and_knows_its_error(delay):
    X, y = runs(20_000)
    model, errors, reported, given = DriftClassifier(delay=delay), [], [], []
    for start in range(400, len(y), 200):
        model.partial_fit(X[start - 400 : start - 200], y[start - 400 : start - 200], [0, 1])
        given.append(model.predict_proba(X[start : start + 200]))
        errors.append(1 - model.score(X[start : start + 200], y[start : start + 200]))
        reported.append(model.error_rate_)
    unaware = prequential(DriftClassifier(delay=0), X, y, batch_size=200, delay=200)
    assert log_loss(y[400:], np.vstack(given)) < 0.67 < 1 < unaware.log_loss
    assert np.mean(reported) == pytest.approx(np.mean(errors), abs=0.06)


def test_with_a_delay_in_rows_batches_do_not_matter():
    rows, y = orders(300, 3)
    X, model = pd.DataFrame(rows), DriftClassifier(delay=40)
    whole = prequential(model, X, y).estimator
    resumed = reloaded(feed(model, X[:130], y[:130], [1, 7, 20, 21]))
    assert_same_model(whole, resumed.partial_fit(X[130:], y[130:]))
    river = RiverClassifier(model)
    for x, label in zip(rows, y, strict=True):
        river.learn_one(x, label)
    assert river.expert_weights_ == whole.expert_weights_


def test_with_a_delay_in_rows_sparse_batches_do_not_matter():
    X, y = text_rows(400, 5000)
    whole = DriftClassifier(delay=40).fit(X, y)
    assert_same_model(whole, feed(DriftClassifier(delay=40), X, y, [1, 7, 20, 21, 300]))


def test_the_evaluator_makes_the_calls_that_a_loop_would():
    X, y = runs(1000)
    model = DriftClassifier(delay="auto")
    result = prequential(model, X, y, batch_size=100, delay=100)
    for start in range(200, 1000, 100):
        model.partial_fit(X[start - 200 : start - 100], y[start - 200 : start - 100], [0, 1])
    assert_allclose(result.probabilities[900:], model.predict_proba(X[900:]))


def run_daily_job(model, X, y):
    for start in range(0, len(y), 500):
        model = reloaded(model.partial_fit(X[start : start + 500], y[start : start + 500]))


def test_batches_sorted_by_label_are_survived_with_auto_and_else_warned_of():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 3))
    y = X[:, 0] + rng.logistic(size=len(X)) > 0
    order, cuts = np.lexsort([y, np.arange(len(y)) // 500]), range(500, len(y), 500)
    unsorted = feed(DriftClassifier(delay="auto"), X, y, cuts).score(X, y)
    assert (
        feed(DriftClassifier(delay="auto"), X[order], y[order], cuts).score(X, y) > unsorted - 0.02
    )
    for model, remedy in (
        (DriftClassifier(delay=0), 'delay="auto"'),
        (DriftClassifier(delay=500), 'delay="auto"'),
        (OptimalAdaptivePerceptron(), "order"),
    ):
        with pytest.warns(UserWarning, match=f"Each batch is sorted.*{remedy}") as caught:
            run_daily_job(model, X[order[:3000]], y[order[:3000]])
        assert len(caught) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_with_auto_even_a_first_call_may_be_sorted_by_label(method):
    X, y = linear_rows(1000)
    order = np.argsort(y)
    assert getattr(DriftClassifier(delay="auto"), method)(X[order], y[order]).score(X, y) > 0.95


@pytest.mark.parametrize("delay", [0, "auto"])
def test_rows_of_weight_zero_are_no_part_of_a_call(delay):
    X, y = linear_rows(600)
    y = np.where(np.arange(600) % 300 < 200, np.sort(y.reshape(2, -1)).ravel(), pd.NA)
    kept, model, expected = ~pd.isna(y), DriftClassifier(delay=delay), DriftClassifier(delay=delay)
    for rows in np.arange(600).reshape(2, -1):
        model.partial_fit(X[rows], y[rows], sample_weight=kept[rows])
        expected.partial_fit(X[rows[:200]], y[rows[:200]])
    assert_same_model(model, expected)


def test_the_error_rate_is_that_of_guessing_until_the_first_labels_are_due():
    X, y = linear_rows(3000)
    model = DriftClassifier(delay=5000).fit(X[:900], y[:900])
    assert model.error_rate_ == pytest.approx(0.5, abs=0.02)
    assert model.set_params(delay=10).partial_fit(X[900:], y[900:]).error_rate_ < 0.04


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [20, 50, 100])
def test_long_runs_of_one_label_are_not_warned_of(size):
    X, y = runs(20_000)
    assert feed(DriftClassifier(delay=0), X, y, range(size, len(y), size)).n_samples_seen_ == len(y)


def test_the_drift_rate_falls_when_the_rows_are_shuffled():
    X, y = runs(20_000)
    order = np.random.default_rng(0).permutation(len(y))
    assert (
        DriftClassifier(delay=0).partial_fit(X, y).drift_rate_
        > 5 * DriftClassifier(delay=0).fit(X[order], y[order]).drift_rate_
    )


@pytest.mark.parametrize("noise", [0.1, 0.25])
def test_with_wrong_labels_the_drift_rate_reads_low_but_still_tells_drift_from_none(noise):
    still, moving = (
        DriftClassifier()
        .fit(*DriftingTeacher(50, RandomDrift(d), noise, 0).take(15_000))
        .drift_rate_
        for d in (0, 0.1)
    )
    assert 5 * still < moving < 0.1


@pytest.mark.parametrize(("delay", "batch_size"), [(0, 1), ("auto", 250)])
def test_it_is_calibrated_on_a_hundred_classes_of_text(delay, batch_size):
    rng = np.random.default_rng(0)
    y, topics = rng.integers(100, size=3000), rng.integers(2000, size=(100, 10))
    own = topics[y[:, None], rng.integers(10, size=(3000, 10))]
    words = np.where(rng.random(own.shape) < 0.15, own, rng.integers(2000, size=own.shape))
    entries = np.ones(words.size), (np.arange(3000).repeat(10), words.ravel())
    X = sparse.csr_array(entries, shape=(3000, 2**20))
    result = prequential(DriftClassifier(delay=delay), X, y, batch_size=batch_size)
    accuracy = np.mean((result.predictions == y)[1500:])
    assert accuracy > 0.3
    assert result.probabilities[1500:].max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


def test_a_very_rare_class_is_ranked_as_well_in_batches():
    rng = np.random.default_rng(7102)
    X = rng.normal(size=(300_000, 10))
    truth = 1 / (1 + np.exp(7.77 - X[:, :3] @ [1, -0.7, 0.5]))
    y, late = rng.random(len(X)) < truth, slice(100_000, None)
    given = prequential(DriftClassifier(delay="auto"), X, y, batch_size=1000).probabilities[:, 1]
    assert roc_auc_score(y[late], given[late]) > roc_auc_score(y[late], truth[late]) - 0.015


@pytest.mark.parametrize("model", [DriftClassifier(delay=0), DriftEnsembleClassifier()], ids=repr)
@pytest.mark.parametrize("class_weight", [{True: 160.0}, "balanced"], ids=str)
def test_class_weights_only_shift_the_log_odds(model, class_weight):
    X, y, _ = rare(4000, 0.006, seed=0)
    plain = clone(model).fit(X, y)
    weighted = reloaded(clone(model).set_params(class_weight=class_weight).fit(X, y))
    ratio = (np.sum(~y) + 10) / (np.sum(y) + 10) if class_weight == "balanced" else 160
    shift = pytest.approx(np.log(ratio), abs=1e-3)
    assert weighted.decision_function(X) - plain.decision_function(X) == shift
    assert logit(weighted.predict_proba(X[:1])[0, 1]) - plain.decision_function(X[:1]) == shift
    if hasattr(plain, "intercept_"):
        assert weighted.intercept_ - plain.intercept_ == shift


def test_class_weights_multiply_the_probabilities_row_by_row():
    X, y = linear_rows(300, n_classes=3)
    y[:3], weights = range(3), [1.0, 5.0, 0.5]
    expected = prequential(DriftClassifier(), X, y).probabilities * weights
    expected /= expected.sum(axis=1, keepdims=True)
    model = DriftClassifier(class_weight=dict(enumerate(weights)))
    assert_allclose(prequential(model, X, y).probabilities[3:], expected[3:])
    assert_allclose(prequential(RiverClassifier(model), X, y).probabilities[3:], expected[3:])


def test_weights_that_grow_with_time_do_not_tilt_a_rare_class():
    X, y, truth = rare(30_000, 0.01, seed=0)
    model = DriftClassifier().fit(X, y, np.exp(np.linspace(0, 30, len(y))))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(truth.mean(), rel=0.3)


@pytest.mark.parametrize("row", [0, 100, 199])
def test_one_stray_label_does_not_take_over(row):
    X, y = linear_rows(3200, 10, 3)
    model = DriftClassifier().fit(X[:3000], y[:3000])
    model.partial_fit(X[3000:], np.where(np.arange(200) == row, 3, y[3000:]))
    assert model.score(X, y) > 0.85
