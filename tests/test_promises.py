"""What every compiled classifier promises about batches, labels, containers and refusals."""

import copy
import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import recall_score
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import skdrift
from skdrift.evaluate import prequential
from tests.support import (
    COMPILED,
    LINEAR,
    RECOMMENDED,
    assert_same_model,
    feed,
    linear_rows,
    reloaded,
    text_rows,
)

NAMES = list("abcde")
linear_only = pytest.mark.parametrize("model", LINEAR, ids=repr, indirect=True)


@pytest.fixture(params=COMPILED, ids=repr)
def model(request):
    return clone(request.param)


def order_matters(estimator):
    reason = "the check shuffles the rows, and their order matters to an online learner"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [*LINEAR, skdrift.DriftClassifier(), skdrift.DriftEnsembleClassifier()],
    expected_failed_checks=order_matters,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_batches_pickles_and_declarations_do_not_change_the_model(model, n_classes):
    X, y = linear_rows(n_classes=n_classes)
    whole = clone(model).fit(X, y)
    assert_same_model(whole, feed(clone(model), X, y, range(1, 300)))
    assert_same_model(whole, feed(clone(model), X, y, [1, 1, 7, 200], classes=range(n_classes)))
    resumed = reloaded(model.partial_fit(X[:10], y[:10])).partial_fit(X[10:], y[10:])
    assert_same_model(whole, resumed)


def test_fit_forgets_everything(model):
    X, y = linear_rows()
    model.partial_fit(pd.DataFrame(X[:, :3], columns=NAMES[:3]), y + 5, classes=[5, 6, 7])
    assert_same_model(model.fit(X, y), clone(model).fit(X, y))
    assert not hasattr(model, "feature_names_in_")
    assert model.partial_fit(X[:1], [9]).classes_.tolist() == [0, 1, 9]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("seen", "declared"), [(1, 1), (1, 2), (1, 3), (2, 2), (2, 4), (3, 5)])
def test_predictions_are_coherent_and_change_nothing(model, seen, declared, standardize):
    X, y = linear_rows(n_classes=seen)
    model.set_params(**({"standardize": standardize} if hasattr(model, "standardize") else {}))
    model.partial_fit(X, y, classes=range(declared))
    wild = np.outer([1e6, -1e6, 1e300, -1e300, 1.7e308, 0, np.nan], [1, 1, -1, 1, 1])
    queries = np.vstack([X, wild])
    before = pickle.dumps(model)
    probabilities, scores = model.predict_proba(queries), model.decision_function(queries)

    assert probabilities.shape == (len(queries), declared)
    assert np.isfinite(scores).all()
    assert (probabilities > 0).all()
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(queries), probabilities.argmax(axis=1))
    if declared > 1:
        best = scores.argmax(axis=1) if declared > 2 else scores > 0
        assert_array_equal(best[:300], model.predict(X))
    assert_array_equal(model.predict_proba(X[7:8]), probabilities[7:8])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@linear_only
def test_coefficients_are_in_the_units_of_the_input(model, n_classes, fit_intercept):
    X, y = linear_rows(2000, n_classes=n_classes)
    X = (X + 3 * fit_intercept) * [1e-4, 1, 1e5, 30, 2]
    model.set_params(fit_intercept=fit_intercept).fit(X, y)
    scores = X @ model.coef_.T + model.intercept_
    linear = scores.argmax(axis=1) if n_classes > 2 else scores[:, 0] > 0
    assert model.coef_.shape == (1 if n_classes == 2 else n_classes, 5)
    assert np.mean(linear == model.predict(X)) > 0.98
    assert fit_intercept or not model.intercept_.any()


@pytest.mark.parametrize(
    "names",
    [["z", "a"], [True, False], [-7, 2**62], [2**70, -1], [3.0, 1.0], ["b", "c", "a"]],
    ids=str,
)
def test_labels_are_used_as_given(model, names):
    X, y = linear_rows(n_classes=len(names))
    coded = clone(model).fit(X, y)
    model.partial_fit(X, [names[code] for code in y], classes=names)
    assert model.classes_.tolist() == sorted(names)
    assert model.predict(X).tolist() == [names[code] for code in coded.predict(X)]
    columns = [sorted(names).index(name) for name in names]
    assert_array_equal(model.predict_proba(X)[:, columns], coded.predict_proba(X))


def test_a_new_class_keeps_what_was_learnt_of_the_others(model):
    X, y = linear_rows(1000)
    labels = np.array(["a", "b"])[y]
    model.partial_fit(X[:1], labels[:1])
    assert model.predict(X[:3]).tolist() == [labels[0]] * 3
    before = model.partial_fit(X[1:], labels[1:]).predict(X)
    probabilities = model.partial_fit(X[:1], ["c"]).predict_proba(X)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert np.mean(model.classes_[probabilities[:, :2].argmax(axis=1)] == before) > 0.9


def test_declared_classes_can_be_extended(model):
    X, y = linear_rows()
    model.partial_fit(X, y, classes=[0, 1])
    with pytest.raises(ValueError, match="label 2 in row 1 of y"):
        model.partial_fit(X[:2], [0, 2])
    assert model.partial_fit(X[:2], [0, 2], classes=[2, 3]).classes_.tolist() == [0, 1, 2, 3]


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def with_duplicate_entries(X):
    half = sparse.csr_matrix(X / 2)
    return sparse.csr_matrix((half.data.repeat(2), half.indices.repeat(2), half.indptr * 2))


def test_containers_can_be_mixed(model):
    containers = [
        np.float32,
        np.float16,
        np.longdouble,
        np.asfortranarray,
        read_only,
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: X.repeat(2, axis=1)[:, ::2],
        np.ndarray.tolist,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype("Float64"),
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        with_duplicate_entries,
    ]
    X, y = linear_rows(20 * len(containers))
    X = np.round(X * 8) / 8
    for part, container in zip(np.arange(len(y)).reshape(-1, 20), containers, strict=True):
        model.partial_fit(container(X[part]), y[part])
    assert_same_model(model, clone(model).fit(X, y))
    for container in containers:
        assert_array_equal(model.predict_proba(container(X)), model.predict_proba(X))


def test_frames_can_be_mixed_with_each_other_and_with_arrays(model):
    X, y = linear_rows()
    model.partial_fit(pd.DataFrame(X[:100], columns=NAMES), pd.Series(y[:100], dtype="category"))
    model.partial_fit(pl.DataFrame(X[100:200], schema=NAMES), pl.Series(y[100:200]))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.partial_fit(X[200:], y[200:])
    assert model.feature_names_in_.tolist() == NAMES
    assert_same_model(model, clone(model).fit(X, y))


def test_every_kind_of_gap_means_missing(model):
    X, y = linear_rows(2000)
    gaps = np.random.default_rng(0).random(X.shape) < 0.05
    gaps[:2, 0] = True
    holed = np.where(gaps, np.nan, X)
    model.fit(holed, y)
    for same in (
        np.where(gaps, None, X).tolist(),
        np.where(gaps, pd.NA, X),
        pd.DataFrame(holed).astype("Float64"),
        pl.DataFrame(holed).fill_nan(None),
        np.ma.masked_array(X, gaps),
    ):
        assert_same_model(model, clone(model).fit(same, y))
    assert model.score(X, y) > 0.8


@linear_only
def test_a_missing_value_is_not_taken_for_zero(model):
    X, y = linear_rows(2000)
    X[:, 0] += 1000
    model.fit(X, y)
    at_mean = model.predict_proba([[X[:, 0].mean(), *X[0, 1:]]])
    assert_allclose(model.predict_proba([[np.nan, *X[0, 1:]]]), at_mean, atol=0.01)


def spoilt(values, place, value):
    values = np.array(values, dtype=float if isinstance(value, float) else object)
    values[place] = value
    return values


GOOD_X, GOOD_Y = linear_rows(100, n_classes=3, seed=1)  # Brings a new class, too.
BAD_BATCHES = {
    "infinity in row 99, column 2": {"X": spoilt(GOOD_X, (99, 2), np.inf)},
    "infinity in row 0, column 4": {"X": spoilt(GOOD_X, (0, 4), -np.inf).astype(np.float32)},
    "infinity in row 50, column 1": {"X": sparse.csr_array(spoilt(GOOD_X, (50, 1), np.inf))},
    "infinity in row 3, column 0": {"X": spoilt(GOOD_X, (3, 0), 10**400)},
    "text, 'high', in row 99, column 3": {"X": spoilt(GOOD_X, (99, 3), "high").tolist()},
    "text, '1,5', in row 7, column 1": {"X": pd.DataFrame(spoilt(GOOD_X, (7, 1), "1,5"))},
    "4 values in row 99": {"X": [*GOOD_X[:99].tolist(), [1, 2, 3, 4]]},
    "6 features, but .* is expecting 5": {"X": np.ones((100, 6))},
    "Expected 2D array": {"X": GOOD_X[:, 0]},
    "row 99 of y is missing": {"y": spoilt(GOOD_Y, 99, None)},
    "row 98 of y is missing": {"y": spoilt(GOOD_Y, 98, np.nan)},
    "row 97 of y is missing": {"y": pd.Series(spoilt(GOOD_Y, 97, pd.NA), dtype="Int64")},
    "row 96 of y is missing": {"y": np.ma.array(GOOD_Y, mask=np.arange(100) == 96)},
    "continuous. The label in row 99": {"y": spoilt(GOOD_Y, 99, 0.5)},
    "continuous. The label in row 5 of y is inf": {"y": spoilt(GOOD_Y, 5, np.inf)},
    "mix types": {"y": spoilt(GOOD_Y, 99, "one").tolist()},
    "100 rows and y has 99": {"y": GOOD_Y[:99]},
    "label 2 in row .* not among the declared": {"classes": [0, 1]},
    "-1.0 in row 99": {"sample_weight": spoilt(np.ones(100), 99, -1.0)},
    "nan in row 40": {"sample_weight": spoilt(np.ones(100), 40, np.nan)},
    "one weight for each of the 100 rows": {"sample_weight": [1, 2]},
}


@pytest.mark.parametrize("message", BAD_BATCHES)
def test_a_bad_batch_is_refused_by_name_and_changes_nothing(model, message):
    before = pickle.dumps(model.fit(*linear_rows()))
    with pytest.raises(ValueError, match=message):
        model.partial_fit(**{"X": GOOD_X, "y": GOOD_Y, **BAD_BATCHES[message]})
    assert pickle.dumps(model) == before


def test_a_refused_fit_or_first_batch_changes_nothing(model):
    bad = pd.DataFrame(spoilt(GOOD_X, (99, 2), np.inf), columns=NAMES)
    for method in (model.partial_fit, model.fit, model.fit):
        before = pickle.dumps(model)
        with pytest.raises(ValueError, match="row 99, column 'c'"):
            method(bad, GOOD_Y)
        assert pickle.dumps(model) == before
        model.fit(GOOD_X[:, :2], GOOD_Y)


BAD_PARAMETERS = {
    "omega": [0, np.nan, "2"],
    "order": [0, 2.5, 99],
    "noise": [0.5, -0.1, "guess"],
    "learning_rate": [0, np.inf],
    "weight_decay": [-1],
    "rule": ["unheard of", skdrift.rules.Optimal],
    "covariance": ["dense", None],
    "time": [1.5, ["day"], True],
    "delay": [-1, 2.5, "late", True],
    "categorical_features": ["shop", 3],
    "text_features": ["note", 3],
    "estimators": [[SGDClassifier()], [("hinge", SGDClassifier())]],
    "max_rows": [-1, 2.5, None],
    "n_jobs": [0, 1.5, "all"],
    "series": [1.5, True],
    "random_state": ["seed"],
    "standardize": ["yes"],
    "fit_intercept": [None],
    "class_weight": ["even", {0: -1}, [1, 2]],
}


def test_a_bad_parameter_is_refused_by_name(model):
    X, y = linear_rows()
    for name in model.get_params():
        for value in BAD_PARAMETERS[name]:
            for candidate in (clone(model), clone(model).fit(X, y)):
                with pytest.raises(ValueError, match=f"^{name}.* must be"):
                    candidate.set_params(**{name: value}).partial_fit(X, y)


@linear_only
def test_the_layout_cannot_change_along_a_stream(model):
    X, y = linear_rows()
    model.fit(X, y).set_params(standardize=False)
    with pytest.raises(ValueError, match="standardize cannot change"):
        model.partial_fit(X, y)
    assert_same_model(model.fit(X, y), clone(model).fit(X, y))


def test_weight_zero_skips_the_row(model):
    X, y = linear_rows()
    kept = np.arange(300) % 3 > 0
    model.fit(np.where(kept[:, None], X, 1e9), np.where(kept, y, 7), sample_weight=kept)
    assert_same_model(model, clone(model).fit(X[kept], y[kept]))
    assert model.n_samples_seen_ == 200


def test_batches_with_nothing_to_learn_are_harmless(model):
    X, y = linear_rows()
    model.partial_fit(X[:0], y[:0]).partial_fit(X[:5], y[:5], sample_weight=np.zeros(5))
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert not hasattr(model, "coef_")
    assert_allclose(model.partial_fit(X[:0], y[:0], classes=[0, 1]).predict_proba(X), 0.5)
    assert_same_model(model.partial_fit(X, y), clone(model).fit(X, y))
    assert model.predict_proba(X[:0]).shape == (0, 2)


def test_heavy_rows_win_whatever_the_unit_of_weight(model):
    X, y = linear_rows(3000)
    heavy = np.arange(3000) % 3 == 0
    labels, weights = np.where(heavy, y, 1 - y), np.where(heavy, 1.0, 0.01)
    scores = [  # Two rows in three are mislabelled, so ignoring the weights scores below 0.5.
        model.fit(X[:n], labels[:n], sample_weight=weights[:n]).score(X, y)
        for n in range(1000, 3001, 200)
    ]
    assert np.mean(scores) > 0.75
    for unit in (2.0**-100, 2.0**100):
        scaled = clone(model).fit(X, labels, sample_weight=weights * unit)
        assert_array_equal(scaled.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("model", RECOMMENDED, ids=repr, indirect=True)
@pytest.mark.parametrize("heavy", [[0], [0, 1, 2], [30]], ids=str)
def test_a_few_heavy_rows_do_not_silence_the_rest(model, heavy):
    (X, y), weights = linear_rows(500), np.ones(500)
    weights[heavy] = 1e12
    assert model.fit(X, y, weights).score(X, y) > 0.9


def test_class_weights_favour_the_rare_class(model):
    rng = np.random.default_rng(0)
    y = (rng.random(8000) < 0.05).astype(int)
    X = rng.normal(size=(8000, 10)) + 0.4 * y[:, None]
    plain = recall_score(y, prequential(model, X, y).predictions)
    for class_weight in ("balanced", {1: 19}):
        model.set_params(class_weight=class_weight)
        assert recall_score(y, prequential(model, X, y).predictions) > 1.5 * plain
    by_row = clone(model).set_params(class_weight=None).fit(X, y, sample_weight=1 + 18 * y)
    assert_same_model(model.fit(X, y), by_row)


def test_a_memory_mapped_model_predicts_and_learns(model, tmp_path):
    X, y = linear_rows(n_classes=3)
    joblib.dump(model.fit(X, y), tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(mapped.predict_proba(X), model.predict_proba(X))
    assert_same_model(mapped.partial_fit(X, y), model.partial_fit(X, y))


def test_a_copy_learns_apart(model):
    X, y = linear_rows(n_classes=3)
    before = pickle.dumps(model.fit(X, y % 2))
    copy.copy(model).partial_fit(X, y)
    assert pickle.dumps(model) == before


def test_a_pickle_names_no_private_module(model):
    pickled = pickle.dumps(model.fit(*linear_rows()))
    strings = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    assert {text for text in strings if "skdrift" in text} <= {"skdrift", "skdrift.rules"}


def test_a_pickle_from_a_later_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("skdrift._persistence.FORMAT", 99)
        pickled = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"format 99.*Upgrade skdrift"):
        pickle.loads(pickled)


def test_sizes_that_cannot_fit_are_refused(model):
    with pytest.raises(ValueError, match=r"100,000 classes, and the limit is 1,000.*ids"):
        model.fit(np.ones((100_000, 2)), np.arange(100_000))
    with pytest.raises(ValueError, match=r"the limit is 4 GiB.*fewer"):
        model.fit(sparse.eye(900, 2**22, format="csr"), np.arange(900))
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("standardize", [True, False])
@linear_only
def test_wide_sparse_rows_give_one_model_in_any_batches(model, standardize):
    X, y = text_rows(4000, 5000)
    model.set_params(standardize=standardize).fit(X[:3000], y[:3000])
    mixed = feed(clone(model), X[:2900], y[:2900], [1, 2, 500])
    assert_same_model(model, reloaded(mixed).partial_fit(X[2900:3000].toarray(), y[2900:3000]))
    linear = X @ model.coef_[0] + model.intercept_ > 0
    assert np.mean(linear == model.predict(X)) > 0.95


@pytest.mark.parametrize("model", RECOMMENDED, ids=repr, indirect=True)
def test_wide_sparse_rows_are_learnt_better_than_by_sgd(model):
    X, y = text_rows(8000, 5000)
    sgd = SGDClassifier(loss="log_loss", random_state=0)
    assert prequential(model, X, y).accuracy > prequential(sgd, X, y, batch_size=20).accuracy


def test_fit_warns_if_class_weight_names_no_label(model):
    X, y = linear_rows()
    with pytest.warns(UserWarning, match="class_weight names none"):
        model.set_params(class_weight={"1": 50}).fit(X, y)
