"""StreamingPipeline against the loop one would write by hand, with scikit-learn's own steps."""

import pickle
import tracemalloc
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
)

from skdrift import OptimalAdaptivePerceptron
from skdrift.pipeline import StreamingPipeline, make_streaming_pipeline
from tests.support import linear_rows

CLASSES = [0, 1]
rng = np.random.default_rng(0)
X = rng.normal(size=(120, 4)) * [1, 2, 3, 4] + np.linspace(0, 2, 120)[:, None]
y = (X[:, 0] > X[:, 1]).astype(int)
WEIGHTS = rng.uniform(0.1, 3, size=120)
BATCHES = [slice(0, 40), slice(40, 70), slice(70, 120)]


def sgd():
    return SGDClassifier(loss="log_loss", random_state=0)


def rbf():
    # A generator as the seed makes a second fit visible.
    return RBFSampler(n_components=8, random_state=np.random.RandomState(0))


def stream(model, data=X, **params):
    for batch in BATCHES:
        sliced = {name: value[batch] for name, value in params.items()}
        assert model.partial_fit(data[batch], y[batch], classes=CLASSES, **sliced) is model
    return model


def by_hand(steps, data=X, *, scaler_weights=None, final_weights=None):
    """Run the loop for (transformer, "update" | "keep" | "apply") pairs; return the classifier."""
    final = sgd()
    for batch in BATCHES:
        rows = data[batch]
        for step, treatment in steps:
            if treatment == "update" and scaler_weights is not None:
                step.partial_fit(rows, sample_weight=scaler_weights[batch])
            elif treatment == "update":
                step.partial_fit(rows)
            if treatment == "keep" and batch.start == 0:
                rows = step.fit_transform(rows, y[batch])
            else:
                rows = step.transform(rows)
        weights = None if final_weights is None else final_weights[batch]
        final.partial_fit(rows, y[batch], classes=CLASSES, sample_weight=weights)
    return final


def assert_same_classifier(first, second):
    assert_array_equal(first.coef_, second.coef_)
    assert_array_equal(first.intercept_, second.intercept_)


class Centre:
    """A transformer that follows none of scikit-learn's conventions for showing it is fitted."""

    def fit(self, X, y=None):
        self.mean = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean

    def fit_transform(self, X, y=None):
        return self.fit(X).transform(X)


CHAINS = {
    "no transformer": lambda: [],
    "incremental": lambda: [(StandardScaler(), "update"), (MinMaxScaler(), "update")],
    "stateless": lambda: [(FunctionTransformer(np.tanh), "apply"), (Normalizer(), "apply")],
    "kept": lambda: [(StandardScaler(), "update"), (PCA(3), "keep"), (rbf(), "keep")],
    "unconventional": lambda: [(Centre(), "keep")],
    "plain pipeline": lambda: [(make_pipeline(StandardScaler(), Normalizer()), "keep")],
    "union": lambda: [(make_union(make_pipeline(PCA(2), Normalizer()), Normalizer()), "keep")],
    "frozen": lambda: [(FrozenEstimator(StandardScaler().fit(X[:9])), "apply")],
    "fitted already": lambda: [(PCA(2).fit(X[:9]), "apply"), (rbf(), "keep")],
}


@pytest.fixture(params=[False, True], ids=["unrouted", "routed"])
def _either_routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield


@pytest.fixture
def _routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("_either_routing")
@pytest.mark.parametrize("chain", CHAINS)
def test_it_equals_the_loop(chain):
    model = stream(make_streaming_pipeline(*(step for step, _ in CHAINS[chain]()), sgd()))
    steps = CHAINS[chain]()
    final = by_hand(steps)
    assert_same_classifier(model[-1], final)
    rows = X
    for step, _ in steps:
        rows = step.transform(rows)
    assert_array_equal(model.predict_proba(X), final.predict_proba(rows))


@pytest.mark.usefixtures("_either_routing")
def test_passthrough_steps_and_nesting_change_nothing():
    model = make_streaming_pipeline(
        "passthrough",
        make_streaming_pipeline(StandardScaler(), PCA(3), "passthrough"),
        None,
        make_streaming_pipeline(rbf(), sgd()),
    )
    assert_same_classifier(stream(model)[-1][-1], by_hand(CHAINS["kept"]()))


def test_a_pipeline_of_transformers_alone():
    model = make_streaming_pipeline(StandardScaler(), PCA(2))
    scaler, pca = StandardScaler(), PCA(2)
    for batch in BATCHES:
        model.partial_fit(X[batch])
        scaler.partial_fit(X[batch])
        if batch.start == 0:
            pca.fit(scaler.transform(X[batch]))
    assert_array_equal(model.transform(X), pca.transform(scaler.transform(X)))


def test_a_regressor():
    model = make_streaming_pipeline(StandardScaler(), SGDRegressor(random_state=0))
    expected = SGDRegressor(random_state=0).partial_fit(StandardScaler().fit_transform(X), X[:, 0])
    assert_same_classifier(model.partial_fit(X, X[:, 0])[-1], expected)


def test_a_column_transformer_on_a_frame_is_kept():
    frame = pd.DataFrame({"size": X[:, 0], "shop": ["a", "b"] * 20 + ["a", "new"] * 40})
    columns = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(handle_unknown="ignore"), ["shop"])
    )
    model = stream(make_streaming_pipeline(clone(columns), sgd()), frame)
    assert_same_classifier(model[-1], by_hand([(columns, "keep")], frame))
    assert list(model.feature_names_in_) == ["size", "shop"]
    assert len(model[:-1].get_feature_names_out()) == 3


def test_lists_of_text():
    texts = [f"{['dull', 'fine'][label]} film number{row % 7}" for row, label in enumerate(y)]
    steps = [(HashingVectorizer(n_features=64), "apply"), (TfidfTransformer(), "keep")]
    model = stream(make_streaming_pipeline(*(clone(step) for step, _ in steps), sgd()), texts)
    assert_same_classifier(model[-1], by_hand(steps, texts))
    assert list(model.predict(["dull", "fine"])) == [0, 1]


def test_frames_pass_between_steps_with_set_output():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = make_streaming_pipeline(Normalizer(), StandardScaler(), sgd())
    stream(model.set_output(transform="pandas"), frame)
    assert list(model[-1].feature_names_in_) == list("abcd")


def test_partial_fit_goes_on_from_fit_and_fit_starts_afresh():
    model = make_streaming_pipeline(StandardScaler(), PCA(2), sgd()).fit(X[:50], y[:50])
    components = model["pca"].components_.copy()
    model.partial_fit(X[50:], y[50:])
    assert model["standardscaler"].n_samples_seen_ == 120
    assert_array_equal(model["pca"].components_, components)
    assert_same_classifier(model.fit(X, y)[-1], clone(model).fit(X, y)[-1])


@pytest.mark.parametrize("n_good", [0, 2])
@pytest.mark.parametrize("fault", ["label", "weight", "nan", "width"])
def test_a_refused_batch_leaves_every_step_as_it_was(n_good, fault):
    def build():
        parts = StandardScaler(), MinMaxScaler(), PCA(3), rbf(), sgd()
        inner = make_streaming_pipeline(parts[1], make_pipeline(parts[2]))
        return parts, make_streaming_pipeline(parts[0], inner, *parts[3:])

    rows, labels, weights = X[:20].copy(), y[:20].copy(), None
    if fault == "label":
        labels[-1] = 7
    elif fault == "weight":
        weights = np.ones(3)
    elif fault == "nan":
        rows[-1, -1] = np.nan
    else:
        rows = rows[:, :2]

    parts, model = build()
    for index, batch in enumerate(BATCHES):
        if index == n_good:
            before = joblib.hash([vars(part) for part in parts])
            with pytest.raises(ValueError, match=r"classes|sample_weight|NaN|features"):
                model.partial_fit(rows, labels, classes=CLASSES, sample_weight=weights)
            assert joblib.hash([vars(part) for part in parts]) == before
        model.partial_fit(X[batch], y[batch], classes=CLASSES)
    assert_same_classifier(parts[-1], stream(build()[1])[-1])


def test_a_foreign_final_step_that_fails_halfway_is_restored():
    class Careless(SGDClassifier):
        def partial_fit(self, X, y, classes=None):
            super().partial_fit(X, y, classes=classes)
            if len(X) == 13:
                raise RuntimeError("unlucky")
            return self

    model = stream(make_streaming_pipeline(Careless(random_state=0)))
    before = model[-1].coef_.copy()
    with pytest.raises(RuntimeError, match="unlucky"):
        model.partial_fit(X[:13], 1 - y[:13])
    assert_array_equal(model[-1].coef_, before)


def test_a_final_step_of_ours_is_not_copied_and_a_refusal_still_changes_nothing():
    model = make_streaming_pipeline(HashingVectorizer(), OptimalAdaptivePerceptron())
    for _ in range(2):
        model.partial_fit(["fine film", "dull film"], [1, 0], classes=CLASSES)
    before = pickle.dumps(model)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="label 7"):
            model.partial_fit(["fine play", "dull play"], [1, 7])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2**20 / 20  # The model has eight bytes for each hashed column.
    assert joblib.hash(model) == joblib.hash(pickle.loads(before))


def test_kept_steps_are_not_copied_again():
    class Heavy(PCA):
        def fit_transform(self, X, y=None):
            self.table_ = (value for value in ())  # Generators cannot be copied.
            return super().fit_transform(X)

    stream(make_streaming_pipeline(make_streaming_pipeline(Heavy(2), StandardScaler()), sgd()))


def test_without_routing_weights_go_to_the_final_step_unless_addressed():
    model = make_streaming_pipeline(StandardScaler(), sgd())
    assert_same_classifier(
        stream(clone(model), sample_weight=WEIGHTS)[-1],
        by_hand([(StandardScaler(), "update")], final_weights=WEIGHTS),
    )
    assert_same_classifier(
        stream(model, standardscaler__sample_weight=WEIGHTS)[-1],
        by_hand([(StandardScaler(), "update")], scaler_weights=WEIGHTS),
    )


@pytest.mark.usefixtures("_routing")
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("to_scaler", "to_final"), [(True, True), (True, False), (False, True)])
def test_with_routing_weights_go_where_they_are_requested(nested, to_scaler, to_final):
    scaler = StandardScaler().set_partial_fit_request(sample_weight=to_scaler)
    final = sgd().set_partial_fit_request(sample_weight=to_final)
    steps = map(make_streaming_pipeline, (scaler, final)) if nested else (scaler, final)
    stream(make_streaming_pipeline(*steps), sample_weight=WEIGHTS)
    expected = by_hand(
        [(StandardScaler(), "update")],
        scaler_weights=WEIGHTS if to_scaler else None,
        final_weights=WEIGHTS if to_final else None,
    )
    assert_same_classifier(final, expected)


@pytest.mark.usefixtures("_routing")
def test_routing_reaches_a_kept_step_under_an_alias_and_classes_may_be_requested():
    splines = SplineTransformer(knots="quantile").set_fit_request(sample_weight="importance")
    final = sgd().set_partial_fit_request(classes=True)
    stream(make_streaming_pipeline(splines, final), importance=WEIGHTS)
    expected = SplineTransformer(knots="quantile").fit(X[:40], sample_weight=WEIGHTS[:40])
    assert_same_classifier(final, by_hand([(expected, "apply")]))


@pytest.mark.usefixtures("_routing")
def test_with_routing_weights_that_no_step_has_spoken_of_are_refused():
    with pytest.raises(UnsetMetadataPassedError, match="sample_weight"):
        stream(make_streaming_pipeline(StandardScaler(), sgd()), sample_weight=WEIGHTS)


def test_clone_pickle_and_slices():
    model = make_streaming_pipeline(StandardScaler(), rbf(), sgd())
    expected = stream(clone(model))
    for batch in BATCHES:
        model = pickle.loads(pickle.dumps(model)).partial_fit(X[batch], y[batch], CLASSES)
    assert_same_classifier(model[-1], expected[-1])
    assert is_classifier(model)
    assert list(model.classes_) == CLASSES
    with pytest.raises(NotFittedError):
        clone(model).predict(X)

    head, offsets = model[:-1], model["rbfsampler"].random_offset_.copy()
    assert type(head) is StreamingPipeline
    head.partial_fit(X)
    assert model["standardscaler"].n_samples_seen_ == 240
    assert_array_equal(model["rbfsampler"].random_offset_, offsets)


def test_a_grid_search_returns_a_pipeline_that_goes_on_learning():
    grid = {"standardscaler": [StandardScaler(), "passthrough"], "sgdclassifier__alpha": [1e-3, 99]}
    model = make_streaming_pipeline(StandardScaler(), sgd())
    search = GridSearchCV(model, grid, cv=TimeSeriesSplit(2), error_score="raise").fit(X, y)
    assert search.best_params_["sgdclassifier__alpha"] == 1e-3
    assert search.best_estimator_.partial_fit(X, y).score(X, y) > 0.9


def test_a_final_step_that_cannot_go_on_learning_means_no_partial_fit():
    model = make_streaming_pipeline(StandardScaler(), LogisticRegression())
    assert not hasattr(model, "partial_fit")
    with pytest.raises(AttributeError) as caught:
        model.partial_fit(X, y)
    assert "SlidingWindowClassifier" in str(caught.value.__cause__)


@pytest.mark.parametrize(
    ("model", "params", "error", "message"),
    [
        (StreamingPipeline([]), {}, ValueError, "no steps"),
        (StreamingPipeline([("a", PCA()), ("a", sgd())]), {}, ValueError, "unique"),
        (StreamingPipeline([("a", sgd()), ("b", sgd())]), {}, TypeError, "'a' .* transform"),
        (StreamingPipeline([("a", PCA), ("b", sgd())]), {}, TypeError, "'a' .* instance"),
        (StreamingPipeline([("a", sgd())], transform_input=["z"]), {}, ValueError, "transform_inp"),
        (StreamingPipeline([("a", sgd())]), {"weights": 1}, ValueError, "which step 'weights'"),
        (StreamingPipeline([("a", sgd())]), {"b__weights": 1}, ValueError, "which step 'b__"),
    ],
)
def test_bad_set_ups_are_named(model, params, error, message):
    with pytest.raises(error, match=message):
        model.partial_fit(X, y, classes=CLASSES, **params)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array, list])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_empty_batches_change_nothing_and_get_empty_answers(container, n_classes):
    X, y = linear_rows(200, n_classes=n_classes)
    plain = make_streaming_pipeline(
        MaxAbsScaler(), RBFSampler(random_state=0), SGDClassifier("log_loss", random_state=0)
    )
    model, empty = clone(plain), container(X[:0])
    model.partial_fit(empty, [], classes=np.unique(y))
    with pytest.raises(NotFittedError):
        model.predict(empty)
    model = pickle.loads(pickle.dumps(model))
    for part in slice(0, 100), slice(100, 200):
        plain.partial_fit(X[part], y[part], classes=np.unique(y))
        model.partial_fit(X[part], y[part]).partial_fit(empty, [])
    for method in "predict", "predict_proba", "predict_log_proba", "decision_function":
        expected, answer = getattr(plain, method)(X), getattr(model, method)(empty)
        assert_array_equal(getattr(model, method)(X), expected)
        assert (answer.shape, answer.dtype) == (expected[:0].shape, expected.dtype)


def test_classes_of_an_empty_batch_outlast_a_refusal_but_not_a_fit():
    model = make_streaming_pipeline(HashingVectorizer(n_features=16), OptimalAdaptivePerceptron())
    model.partial_fit(iter([]), [], classes=["a", "b", "c"])
    with pytest.raises(ValueError, match="X has 0 rows and y has 1"):
        model.partial_fit([], ["a"], classes=["d"])
    with pytest.raises(ValueError, match="not among the declared"):
        model.partial_fit(["some text"], ["typo"])
    assert model.partial_fit(["some text"], ["a"]).classes_.tolist() == ["a", "b", "c"]
    model.partial_fit([], [], classes=["d"]).fit(["one", "two"], ["a", "b"])
    assert model.partial_fit(["one"], ["a"]).classes_.tolist() == ["a", "b"]


def test_a_method_that_the_final_step_lacks_is_absent():
    assert not hasattr(make_streaming_pipeline(StandardScaler(), SGDClassifier()), "predict_proba")
    assert not hasattr(make_streaming_pipeline(StandardScaler()), "predict")


def first_batch(n_rows, n_levels):
    frame = pd.DataFrame({"shop": np.arange(n_rows) % n_levels, "amount": np.arange(n_rows) / 7})
    return frame, np.arange(n_rows) % 2


def on_shop(step):
    return make_column_transformer((step, ["shop"]), remainder="passthrough")


@pytest.mark.parametrize(
    ("step", "n_rows", "n_levels", "message"),
    [
        (on_shop(OneHotEncoder(handle_unknown="ignore")), 1, 8, "first batch of 1 row\\."),
        (on_shop(OneHotEncoder(handle_unknown="ignore")), 200, 182, "200 rows.* at least 1,820"),
        (make_union(make_pipeline(StandardScaler(), Normalizer())), 20, 2, "20 rows"),
        (RBFSampler(gamma="scale"), 5, 2, "5 rows"),
        (on_shop(OneHotEncoder(categories=[range(8)], min_frequency=2)), 9, 8, "9 rows"),
        (SimpleImputer(), 99, 2, "99 rows"),
    ],
)
def test_a_step_kept_from_too_few_rows_warns_once(step, n_rows, n_levels, message):
    X, y = first_batch(n_rows, n_levels)
    model = StreamingPipeline([("kept", clone(step)), ("final", SGDClassifier())])
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        model.partial_fit(X, y, classes=[0, 1])
    assert not hasattr(model["final"], "coef_")
    with pytest.warns(UserWarning, match=f"'kept'.*{message}") as caught:
        model.partial_fit(X, y, classes=[0, 1]).partial_fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("step", "n_rows"),
    [
        (on_shop(OneHotEncoder()), 100),
        (on_shop(OneHotEncoder(categories=[range(8)])), 1),
        (on_shop(OneHotEncoder(handle_unknown="ignore")).fit(first_batch(8, 8)[0]), 1),
        (on_shop("drop"), 1),
        (RBFSampler().fit(first_batch(1, 8)[0]), 1),
        (Normalizer(), 1),
        (StandardScaler(), 1),
    ],
)
def test_a_step_that_has_lost_nothing_to_the_first_batch_is_quiet(step, n_rows):
    model = make_streaming_pipeline(step, SGDClassifier())
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.partial_fit(*first_batch(n_rows, 8), classes=[0, 1])
    assert not caught
