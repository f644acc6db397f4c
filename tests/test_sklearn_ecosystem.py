"""Our classifier inside scikit-learn's own tools, on jobs that a user would give them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from river.datasets import Bananas
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures

from skdrift import DriftClassifier, HebbPerceptron
from skdrift.evaluate import prequential
from skdrift.pipeline import make_streaming_pipeline
from skdrift.streams import DriftingTeacher


@pytest.fixture
def classifier():
    return DriftClassifier()


@pytest.fixture(scope="module")
def teacher_rows():
    return DriftingTeacher(5, random_state=0).take(3_000)


@pytest.fixture(scope="module")
def orders():
    """Raw columns with gaps, whose label needs both the amount and the shop."""
    rng = np.random.default_rng(0)
    n = 4_000
    amount, shop = rng.normal(5_000, 800, n), rng.choice(["north", "south", "web"], n)
    late = (amount - 5_000) / 800 + np.select([shop == "north", shop == "web"], [1.5, -1.5]) > 0
    frame = pd.DataFrame(
        {
            "amount": np.where(rng.random(n) < 0.02, np.nan, amount),
            "placed": 1.7e9 + rng.uniform(0, 1e6, n),
            "items": pd.Series(rng.integers(1, 9, n), dtype="Int64").mask(rng.random(n) < 0.1),
            "shop": shop,
        }
    )
    return frame, np.where(late, "late", "on time")


def encoder():
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((one_hot, ["shop"]), remainder="passthrough")
    return columns.set_output(transform="pandas")  # Only a frame can carry pd.NA onward.


def test_a_pipeline_equals_its_steps(classifier, teacher_rows):
    X, y = teacher_rows
    model = make_pipeline(PolynomialFeatures(2), classifier).fit(X, y)
    features = PolynomialFeatures(2).fit_transform(X)
    expected = DriftClassifier().fit(features, y)
    assert_array_equal(model.predict_proba(X), expected.predict_proba(features))
    assert_array_equal(model.decision_function(X), expected.decision_function(features))


def test_a_column_transformer_on_a_mixed_frame(classifier, orders):
    frame, y = orders
    model = make_pipeline(encoder(), classifier).fit(frame[:3_000], y[:3_000])
    assert model.score(frame[3_000:], y[3_000:]) > 0.93


def test_a_mixed_frame_in_batches_with_a_restart_equals_one_fit(classifier, orders):
    frame, y = orders
    model = make_streaming_pipeline(encoder(), classifier.set_params(delay=0))
    for start in range(0, len(y), 500):
        model.partial_fit(frame[start : start + 500], y[start : start + 500])
        model = pickle.loads(pickle.dumps(model))
    expected = make_pipeline(encoder(), DriftClassifier(delay=0)).fit(frame, y)
    assert_array_equal(model.predict_proba(frame), expected.predict_proba(frame))


def test_hashed_text_whose_words_change_their_meaning(classifier):
    rng = np.random.default_rng(0)
    topics = rng.integers(2, size=3_000)
    texts = [
        " ".join(
            [*(f"topic{t}word{i}" for i in rng.integers(20, size=3)), f"any{rng.integers(99)}"]
        )
        for t in topics
    ]
    y = np.where(topics == (np.arange(3_000) < 1_500), "wanted", "junk")
    model = make_streaming_pipeline(HashingVectorizer(), classifier)
    for start, stop in (0, 1_300), (1_500, 2_800):
        model.partial_fit(texts[start:stop], y[start:stop])
        assert model.score(texts[stop : stop + 200], y[stop : stop + 200]) > 0.95


def test_random_features_give_a_curved_boundary(classifier):
    rows, labels = zip(*Bananas(), strict=True)
    X, y = pd.DataFrame(rows).to_numpy(), np.array(labels)
    curved = make_streaming_pipeline(RBFSampler(n_components=100, random_state=0), classifier)
    assert prequential(classifier, X, y).accuracy < 0.6
    assert prequential(curved, X, y, batch_size=10).accuracy > 0.87


def test_a_grid_search_over_time_finds_that_the_intercept_is_needed(classifier, teacher_rows):
    X, _ = teacher_rows
    y = X[:, 0] > 1
    grid = {"fit_intercept": [False, True], "standardize": [False, True]}
    search = GridSearchCV(
        classifier, grid, cv=TimeSeriesSplit(3), scoring="neg_log_loss", error_score="raise"
    ).fit(X, y)
    assert search.best_params_["fit_intercept"]
    assert search.best_estimator_.n_samples_seen_ == len(y)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("frozen", [False, True])
def test_calibration_comes_near_a_batch_fit(classifier, method, frozen):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9_000, 3))
    y = X @ [3, -2, 0] + rng.logistic(size=9_000) > 0
    if frozen:
        model = CalibratedClassifierCV(
            FrozenEstimator(classifier.fit(X[:3_000], y[:3_000])), method=method
        ).fit(X[3_000:6_000], y[3_000:6_000])
    else:
        model = CalibratedClassifierCV(classifier, method=method, cv=TimeSeriesSplit(3))
        model.fit(X[:6_000], y[:6_000])
    batch = LogisticRegression().fit(X[:6_000], y[:6_000])
    probabilities = model.predict_proba(X[6_000:])
    assert_allclose(probabilities.sum(axis=1), 1)
    best = log_loss(y[6_000:], batch.predict_proba(X[6_000:]))
    assert log_loss(y[6_000:], probabilities) < best + 0.1


def test_selectors_pick_the_right_columns_beside_a_category(classifier, orders):
    (frame, y), options = orders, {"importance_getter": "feature_importances_"}
    frame = frame[["shop", "placed", "items", "amount"]]
    selector = SelectFromModel(classifier, **options).fit(frame, y)
    assert selector.get_feature_names_out().tolist() == ["shop", "amount"]

    coded = frame.assign(shop=frame["shop"].factorize()[0]).astype(float)
    classifier.set_params(categorical_features=[0])
    selector = RFE(classifier, n_features_to_select=2, **options).fit(coded, y)
    assert selector.get_feature_names_out().tolist() == ["shop", "amount"]


def test_a_selector_that_goes_by_a_wider_coef_fails_rather_than_picks_wrongly(orders):
    frame, y = orders
    selector = SelectFromModel(HebbPerceptron()).fit(frame, y)
    with pytest.raises((IndexError, ValueError)):
        selector.transform(frame)
    assert selector.estimator_.coef_.shape[1] == len(selector.estimator_.coef_names_)


def test_routed_weights_reach_fit_through_cross_validation(classifier, teacher_rows):
    X, y = teacher_rows
    weights = np.random.default_rng(0).integers(3, size=len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        classifier.set_fit_request(sample_weight=True)
        result = cross_validate(
            make_pipeline(PolynomialFeatures(1), classifier),
            X,
            y,
            cv=TimeSeriesSplit(2),
            scoring=make_scorer(accuracy_score).set_score_request(sample_weight=False),
            params={"sample_weight": weights},
            return_estimator=True,
            error_score="raise",
        )
    features = PolynomialFeatures(1).fit_transform(X)
    for model, stop in zip(result["estimator"], (1_000, 2_000), strict=True):
        expected = DriftClassifier().fit(features[:stop], y[:stop], weights[:stop])
        assert_array_equal(model[-1].coef_, expected.coef_)


def test_routed_weights_reach_partial_fit(classifier, teacher_rows):
    X, y = teacher_rows
    weights = np.random.default_rng(0).integers(3, size=len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        classifier.set_params(delay=0).set_partial_fit_request(sample_weight="importance")
        model = make_streaming_pipeline(PolynomialFeatures(1), classifier)
        for part in slice(0, 700), slice(700, None):
            model.partial_fit(X[part], y[part], classes=[-1, 1], importance=weights[part])
    expected = DriftClassifier(delay=0).fit(PolynomialFeatures(1).fit_transform(X), y, weights)
    assert_array_equal(classifier.coef_, expected.coef_)
