"""The two memory-based trackers, against batch fits of the last rows and against the theory."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdrift import IntervalTracker, SlidingWindowClassifier, theory
from skdrift.streams import DriftingInterval

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
y = (np.abs(X[:, 0] - np.linspace(-1, 1, 200)) < 0.8).astype(int)
WEIGHTS = rng.uniform(0.1, 3, size=200)
QUERY = rng.normal(size=(100, 3))

TRACKERS = [SlidingWindowClassifier(GaussianNB(), window=50), IntervalTracker(window=50)]


@pytest.fixture(params=TRACKERS, ids=lambda tracker: type(tracker).__name__)
def tracker(request):
    return clone(request.param)


def assert_same_model(first, second, query=QUERY):
    assert_array_equal(first.classes_, second.classes_)
    assert_array_equal(first.predict_proba(query), second.predict_proba(query))


def expected_failures(estimator):
    if isinstance(estimator, SlidingWindowClassifier):
        reason = "Weights are scaled to a mean of 1, so a row of weight 2 is not two rows."
    elif sklearn.__version__.startswith("1.6."):
        reason = "In this release the check gives its two fits different binary labels."
    else:
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [SlidingWindowClassifier(LogisticRegression(), window=500), IntervalTracker()],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


# What both promise


@pytest.mark.parametrize("size", [1, 7, 50, 130])
def test_cuts_pickles_and_predictions_make_no_difference(tracker, size):
    weights = np.where(np.arange(200) % 5, WEIGHTS, 0)
    whole = clone(tracker).fit(X, y, sample_weight=weights)
    for start in range(0, 200, size):
        part = slice(start, start + size)
        tracker.partial_fit(X[part], y[part], sample_weight=weights[part])
        if start % 3 == 2:
            tracker = pickle.loads(pickle.dumps(tracker))
        if start % 40 == 30:
            tracker.predict(QUERY)
    assert_same_model(tracker, whole)
    assert tracker.n_samples_seen_ == 160
    assert joblib.hash(tracker) == joblib.hash(whole)


def test_only_the_window_counts_and_fit_forgets(tracker):
    expected = clone(tracker).fit(X[-50:], y[-50:])
    assert_same_model(tracker.fit(X, y), expected)
    assert len(pickle.dumps(tracker)) <= len(pickle.dumps(expected)) + 8
    assert_same_model(tracker.fit(X[:20], y[:20]), clone(tracker).fit(X[:20], y[:20]))


def test_weight_zero_skips_a_row_and_its_label(tracker):
    keep = np.arange(200) % 3 > 0
    tracker.fit(X, np.where(keep, y, 9), sample_weight=keep)
    assert_same_model(tracker, clone(tracker).fit(X[keep], y[keep]))


def test_predictions_leave_the_pickle_and_the_input_alone(tracker):
    rows = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    rows.flags.writeable = False
    before = pickle.dumps(tracker.partial_fit(rows, y))
    probabilities = tracker.predict_proba(rows)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(tracker.predict(rows), tracker.classes_[probabilities.argmax(axis=1)])
    assert pickle.dumps(tracker) == before
    assert b"skdrift._" not in before


def test_the_window_does_not_share_memory_with_the_caller(tracker):
    rows = X[:30].copy()
    tracker.partial_fit(rows, y[:30])
    rows[:] = 0
    assert_same_model(tracker, clone(tracker).fit(X[:30], y[:30]))


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-7, 3], [2**70, 2**71]])
def test_any_labels_work_whichever_comes_first(tracker, labels):
    expected = clone(tracker).fit(X[:40], y[:40]).predict(QUERY)
    order = np.argsort(-y[:40], kind="stable")  # The class that sorts last appears first.
    for row in order:
        tracker.partial_fit(X[[row]], [labels[y[row]]])
    assert tracker.classes_.tolist() == labels
    assert tracker.predict(QUERY).tolist() == [labels[code] for code in expected]


def test_one_class_is_predicted_and_declared_classes_need_no_rows(tracker):
    assert set(clone(tracker).partial_fit(X[:5], ["a"] * 5).predict(QUERY)) == {"a"}
    tracker.partial_fit(X[:0], [], classes=["z", "a"])
    assert_allclose(tracker.predict_proba(QUERY).sum(axis=1), 1)
    tracker.partial_fit(X[:5], ["a"] * 5)
    assert_array_equal(tracker.predict_proba(QUERY), [[1, 0]] * 100)
    assert tracker.predict(QUERY[:0]).shape == (0,)
    assert tracker.predict_proba(QUERY[:0]).shape == (0, 2)


def test_containers_may_be_mixed(tracker):
    rows = X.astype(np.float32).astype(np.float64)
    containers = [sparse.csc_array, np.float32, np.ndarray.tolist, np.asfortranarray, pd.DataFrame]
    for start, container in zip(range(0, 50, 10), containers, strict=True):
        tracker.partial_fit(container(rows[start : start + 10]), y[start : start + 10])
    assert_same_model(tracker, clone(tracker).fit(rows[:50], y[:50]))
    assert_array_equal(tracker.predict(sparse.csr_array(QUERY)), tracker.predict(QUERY))


def test_column_names_are_checked(tracker):
    tracker.fit(pd.DataFrame(X, columns=list("abc")), y)
    tracker.partial_fit(pl.DataFrame(X, schema=list("abc")), y)
    with pytest.raises(ValueError, match="feature names"):
        tracker.predict(pd.DataFrame(X, columns=list("acb")))


@pytest.mark.parametrize(
    ("rows", "labels", "weights", "message"),
    [
        ([[0, 0, 0], [0, np.inf, 0]], [0, 1], None, "infinity in row 1, column 1"),
        ([[0, 0, 0], [0, "x", 0]], [0, 1], None, "text"),
        (X[:2, :2], [0, 1], None, "2 features"),
        (X[:2], [0, None], None, "missing"),
        (X[:2], [0, 5], None, "label 5"),
        (X[:2], [0, 1], [1, -1], "row 1"),
    ],
)
def test_a_refused_batch_changes_nothing(tracker, rows, labels, weights, message):
    before = pickle.dumps(tracker.partial_fit(X, y, classes=[0, 1]))
    with pytest.raises(ValueError, match=message):
        tracker.partial_fit(rows, labels, sample_weight=weights)
    assert pickle.dumps(tracker) == before


def test_a_wild_value_leaves_with_the_window(tracker):
    tracker.partial_fit([[1e300, 0, 0]], [1]).partial_fit(X[:50], y[:50])
    assert_same_model(tracker, clone(tracker).fit(X[:50], y[:50]))


def test_a_memory_mapped_model_goes_on_learning(tracker, tmp_path):
    joblib.dump(tracker.fit(X[:180], y[:180]), tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_same_model(loaded, tracker)
    assert_same_model(loaded.partial_fit(X[180:], y[180:]), tracker.fit(X, y))


def test_a_pickle_from_a_later_release_is_refused(tracker):
    state = tracker.fit(X, y).__getstate__()
    with pytest.raises(ValueError, match="Upgrade"):
        clone(tracker).__setstate__(state | {"format": state["format"] + 1})


def test_the_window_may_be_resized_along_the_stream(tracker):
    tracker.fit(X[:190], y[:190]).set_params(window=30).partial_fit(X[190:], y[190:])
    assert_same_model(tracker, clone(tracker).fit(X, y))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"window": 0}, "window must be an integer >= 1"),
        ({"window": 10**10}, "limit is 4 GiB. Set window"),
        ({"epsilon": 1}, "epsilon must be"),
        ({"delta": 0}, "delta must be"),
    ],
)
def test_bad_parameters_are_named(tracker, parameters, message):
    with pytest.raises(ValueError, match=message):
        tracker.set_params(**parameters).fit(X, y)
    with pytest.raises(NotFittedError):
        tracker.predict(X)


def test_derived_windows_match_the_reference(reference):
    for case in reference["pac"]["values"]:
        options, d = {"epsilon": case["eps"], "delta": case["delta"]}, case["vc_dim"]
        given = SlidingWindowClassifier(GaussianNB(), vc_dimension=d, **options)
        assert given.fit(X, y).window_ == case["window"]
        if d > 1:
            linear = SlidingWindowClassifier(GaussianNB(), **options)
            assert linear.fit(X[:, : d - 1], y).window_ == case["window"]
        if d == 2:
            assert IntervalTracker(**options).fit(X[:, :1], y).window_ == case["window"]


# SlidingWindowClassifier


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight={"low": 5}),
        RidgeClassifier(),
        KNeighborsClassifier(),
        make_pipeline(StandardScaler(copy=False), LogisticRegression()),
    ],
)
def test_it_equals_a_batch_fit_of_the_last_rows(estimator):
    labels = np.array(["low", "middle", "high"])[np.digitize(X[:, 1], [-0.5, 0.5])]
    model = SlidingWindowClassifier(estimator, window=60)
    for stop in range(40, 201, 40):
        model.partial_fit(X[stop - 40 : stop], labels[stop - 40 : stop])
        last = slice(max(stop - 60, 0), stop)
        expected = clone(estimator).fit(X[last].copy(), labels[last])
        assert_array_equal(model.predict(QUERY), expected.predict(QUERY.copy()))
    assert hasattr(model, "predict_proba") == hasattr(estimator, "predict_proba")
    assert not hasattr(estimator, "classes_")


def test_a_class_that_has_left_the_window_keeps_its_column():
    model = SlidingWindowClassifier(GaussianNB(), window=50).fit(X[:10], ["b"] * 10)
    model.partial_fit(X[:50], np.array(["a", "c"])[y[:50]])
    probabilities = model.predict_proba(QUERY)
    assert_array_equal(probabilities[:, 1], 0)
    assert_array_equal(probabilities[:, ::2], GaussianNB().fit(X[:50], y[:50]).predict_proba(QUERY))


def test_it_refits_only_for_a_prediction_after_the_window_has_moved():
    fits = []

    class Counting(GaussianNB):
        def fit(self, X, y):
            fits.append(len(X))
            return super().fit(X, y)

    model = SlidingWindowClassifier(Counting(), window=20)
    for row in range(30):
        model.partial_fit(X[[row]], y[[row]])
    assert fits == []
    model.predict(QUERY)
    model.partial_fit(X[:5], y[:5], sample_weight=np.zeros(5)).predict_proba(QUERY)
    assert isinstance(model.estimator_, Counting)
    assert fits == [20]
    assert set(model.partial_fit(X[:20], [1] * 20).predict(QUERY)) == {1}
    assert fits == [20]


def test_an_unseeded_estimator_gives_one_model_for_one_window():
    forest = make_pipeline(RandomForestClassifier(n_estimators=3))
    model = SlidingWindowClassifier(forest, window=50).fit(X, y)
    assert_same_model(model, pickle.loads(pickle.dumps(model)))
    assert forest[0].random_state is None


def test_new_parameters_take_effect_with_the_next_rows():
    model = SlidingWindowClassifier(LogisticRegression(), window=50).partial_fit(X, y)
    assert model.set_params(estimator__C=7).estimator_.C == 1
    assert model.partial_fit(X[:1], y[:1]).estimator_.C == 7


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_classifier_inside_a_pipeline(routing):
    estimator = make_pipeline(StandardScaler(), LogisticRegression())
    with sklearn.config_context(enable_metadata_routing=routing):
        model = SlidingWindowClassifier(estimator, window=50).fit(X, y, 1e300 * WEIGHTS)
    weights = WEIGHTS[-50:] / WEIGHTS[-50:].mean()
    expected = clone(estimator).fit(X[-50:], y[-50:], logisticregression__sample_weight=weights)
    assert_allclose(model.predict_proba(QUERY), expected.predict_proba(QUERY))


def test_weights_are_refused_if_the_estimator_takes_none():
    model = SlidingWindowClassifier(KNeighborsClassifier(), window=50).fit(X, y, WEIGHTS > 1)
    with pytest.raises(ValueError, match="row 1, but KNeighborsClassifier takes no weights"):
        model.partial_fit(X[:2], y[:2], sample_weight=[1, 2])


def test_missing_values_are_filled_only_for_an_estimator_that_needs_it():
    rows = np.where(np.random.default_rng(1).random(X.shape) < [0.2, 0.2, 1], np.nan, X)
    tree = DecisionTreeClassifier(random_state=0)
    model = SlidingWindowClassifier(tree, window=50).fit(rows, y)
    assert_same_model(model, clone(tree).fit(rows[-50:], y[-50:]), rows)

    filled = np.where(np.isnan(rows), [*np.nanmean(rows[-50:, :2], axis=0), 0], rows)
    expected = LogisticRegression().fit(filled[-50:], y[-50:]).predict_proba(filled)
    model = SlidingWindowClassifier(LogisticRegression(), window=50).fit(rows, y)
    assert_allclose(model.predict_proba(rows), expected)


def test_wide_sparse_rows_stay_sparse(tmp_path):
    columns = np.column_stack([y, 2 + np.arange(200) % 17]).ravel() * 1_000
    rows = sparse.csr_array((np.ones(400), columns, np.arange(0, 401, 2)), shape=(200, 2**16))
    model = SlidingWindowClassifier(MultinomialNB(), window=50).partial_fit(rows[:0], [], [0, 1])
    assert_array_equal(model.predict_proba(rows), 0.5)
    joblib.dump(model.partial_fit(rows[:170], y[:170]), tmp_path / "model")
    model = joblib.load(tmp_path / "model", mmap_mode="r")
    model.partial_fit(rows[170:172].toarray(), y[170:172]).partial_fit(rows[172:].tocoo(), y[172:])
    assert_same_model(model, MultinomialNB().fit(rows[-50:], y[-50:]), rows)
    assert len(pickle.dumps(model)) < 5_000
    assert b"scipy" not in pickle.dumps(model)


def test_class_frequencies_stand_in_while_the_estimator_cannot_use_the_window():
    model = SlidingWindowClassifier(KNeighborsClassifier(), window=50)
    model.partial_fit(X[:4], [0, 1, 1, 1])
    with pytest.warns(FitFailedWarning, match="window of 4 rows.*n_neighbors"):
        assert_array_equal(model.predict_proba(QUERY[:1]), [[0.25, 0.75]])
    assert isinstance(model.partial_fit(X[4:5], [0]).estimator_, KNeighborsClassifier)


def test_fit_raises_what_the_estimator_raises_and_changes_nothing():
    model = SlidingWindowClassifier(MultinomialNB(), window=50).fit(np.abs(X), y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="Negative values"):
        model.fit(X[:, :2], y)
    assert pickle.dumps(model) == before


def test_a_bad_parameter_of_the_estimator_is_never_only_a_warning():
    model = SlidingWindowClassifier(LogisticRegression(C=-1), window=50).partial_fit(X, y)
    with pytest.raises(ValueError, match="'C' parameter"):
        model.predict(QUERY)


@pytest.mark.parametrize("estimator", [None, "tree", LinearRegression(), LogisticRegression])
def test_the_estimator_must_be_a_classifier(estimator):
    with pytest.raises(ValueError, match="estimator must be a scikit-learn classifier"):
        SlidingWindowClassifier(estimator).partial_fit(X, y)


# IntervalTracker


def test_it_equals_a_naive_loop():
    points, labels = DriftingInterval(0.02, random_state=0).take(400)
    model = IntervalTracker(window=15).partial_fit(points[:1], labels[:1], classes=[-1, 1])
    for row in range(1, 400):
        positives = [points[i, 0] for i in range(max(row - 15, 0), row) if labels[i] == 1]
        inside = bool(positives) and min(positives) <= points[row, 0] <= max(positives)
        assert model.predict(points[[row]]) == (1 if inside else -1)
        model.partial_fit(points[[row]], labels[[row]])


def test_its_error_on_a_still_concept_is_the_theory():
    stream = DriftingInterval(0, length=0.4, random_state=0)
    model, errors = IntervalTracker(window=20), []
    for _ in range(2_000):
        model.partial_fit(*stream.take(20), classes=[-1, 1])
        errors.append(0.4 - max(model.upper_[0] - model.lower_[0], 0))
    assert np.mean(errors) == pytest.approx(theory.interval_error(20, 0.4), abs=0.004)
    assert np.mean(np.array(errors) > 0.05) == pytest.approx(
        theory.interval_failure_probability(20, 0.4, 0.05), abs=0.03
    )


@pytest.mark.parametrize(("speed", "tracks"), [(1, True), (100, False)])
def test_it_pac_tracks_at_the_bound_on_the_rate_of_change_and_not_far_above(speed, tracks):
    stream = DriftingInterval(speed * theory.pac_change_rate(0.1, 0.1, 2), random_state=0)
    model, errors = IntervalTracker(epsilon=0.1, delta=0.1), []
    grid = np.linspace(0, 1, 500)
    for _ in range(1_000):
        model.partial_fit(*stream.take(500), classes=[-1, 1])
        low, high = stream.interval
        errors.append(
            np.mean((model.predict(grid[:, None]) == 1) != ((low <= grid) & (grid <= high)))
        )
    assert (np.mean(np.array(errors) > 0.1) <= 0.1) == tracks


def test_positives_alone_with_a_chosen_label_and_closed_ends():
    model = IntervalTracker(pos_label="in").partial_fit([[2], [5]], ["in"] * 2, ["in", "out"])
    assert list(model.predict([[1.9], [2], [5], [5.1]])) == ["out", "in", "in", "out"]


def test_a_missing_value_sets_and_breaks_no_bound():
    rows = [[1, np.nan, np.nan], [3, 5, np.nan], [9, 9, 9]]
    model = IntervalTracker(window=3).fit(rows, [1, 1, 0])
    assert_array_equal([model.lower_, model.upper_], [[1, 5, -np.inf], [3, 5, np.inf]])
    assert list(model.predict([[2, np.nan, 0], [np.nan, 6, 0]])) == [1, 0]
    assert model.partial_fit(rows, [0, 0, 0]).predict([[np.nan] * 3]) == 0


@pytest.mark.parametrize(
    ("pos_label", "labels", "message"),
    [(None, ["b", "c"], "Only binary .* 3 classes"), ("z", ["a", "b"], "pos_label must be one of")],
)
def test_labels_that_make_no_inside_and_outside_are_refused(pos_label, labels, message):
    model = IntervalTracker(pos_label=pos_label).fit([[0]], ["a"])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit([[1], [2]], labels)
    assert pickle.dumps(model) == before
