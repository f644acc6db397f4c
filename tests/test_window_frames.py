"""SlidingWindowClassifier on data frames, and on a schedule."""

import copy
import datetime as dt
import pickle
import warnings

import joblib
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from skdrift import IntervalTracker, SlidingWindowClassifier

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps what it is given."""

    def fit(self, X, y):
        self.fitted_on_, self.classes_ = X, np.unique(y)
        return self

    def predict(self, X):
        self.asked_ = X
        return self.classes_[:1].repeat(len(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def every_dtype():
    """Return a frame of each library. The first rows are all gaps where a dtype has gaps."""

    def gappy(*values):
        return [None, None, *values, None, values[0]]

    moments = gappy(dt.datetime(2024, 3, 30, 5), dt.datetime(2024, 3, 31, 5, 0, 1))
    frame = pl.DataFrame(
        {
            "float32": pl.Series(gappy(0.1, 2.5), dtype=pl.Float32),
            "int8": pl.Series(range(6), dtype=pl.Int8),
            "id": [2**62 + i for i in range(6)],
            "gappy id": gappy(2**62 + 1, 7),
            "flag": [True, False] * 3,
            "gappy flag": gappy(True, False),
            "text": gappy("x", "NA"),
            "category": pl.Series(gappy("a", "b"), dtype=pl.Categorical),
            "size": pl.Series(gappy("small", "large"), dtype=pl.Enum(["small", "mid", "large"])),
            "naive": pl.Series(moments, dtype=pl.Datetime("ms")),
            "zoned": pl.Series(moments).dt.replace_time_zone("Europe/Paris"),
            "date": pl.Series(moments).dt.date(),
            "time": pl.Series(moments).dt.time(),
            "duration": gappy(dt.timedelta(days=2), dt.timedelta(seconds=1)),
        }
    )
    pandas = frame.to_pandas().assign(
        **{
            "gappy id": pd.array(gappy(2**62 + 1, 7), dtype="Int64"),
            "gappy flag": pd.array(gappy(True, False), dtype="boolean"),
            "category": pd.Categorical(gappy("a", "b")),
            "size": pd.Categorical(gappy("small", "large"), ["small", "mid", "large"], True),
            "objects": pd.Series(gappy("x", "y"), dtype=object).fillna(np.nan).astype(object),
            "integer levels": pd.Categorical(gappy(30, 4)),
            "bins": pd.cut([np.nan, np.nan, 1, 3, np.nan, 1], [0, 2, 4]),
        }
    )
    for name in "date", "time":
        pandas[name] = [np.nan if value is None else value for value in frame[name]]
    return {"pandas": pandas, "polars": frame, "pyarrow": frame.to_arrow()}


def assert_same_frame(given, expected):
    assert type(given) is type(expected)
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(given, expected.reset_index(drop=True), check_exact=True)
    elif isinstance(expected, pl.DataFrame):
        polars.testing.assert_frame_equal(given, expected, check_exact=True)
    else:
        assert nw.from_native(given).schema == nw.from_native(expected).schema
        assert given.to_pylist() == expected.to_pylist()


@pytest.mark.parametrize("size", [1, 2, 6])
@pytest.mark.parametrize("library", LIBRARIES)
def test_the_estimator_gets_the_frame_as_it_was_given(library, size, tmp_path):
    frame, y = every_dtype()[library], np.arange(6) % 2
    model = SlidingWindowClassifier(Spy(), window=5)
    for start in range(0, 6, size):
        model.partial_fit(frame[start : start + size], y[start : start + size])
        joblib.dump(model, tmp_path / f"{start}")
        model = joblib.load(tmp_path / f"{start}", mmap_mode="r")
    for query in frame, frame[:1]:
        model.predict(query)
        assert_same_frame(model.estimator_.asked_, query)
    assert_same_frame(model.estimator_.fitted_on_, frame[1:])
    assert model.predict(frame[:0]).shape == (0,)
    assert b"skdrift._" not in pickle.dumps(model)


def shops(n_rows=300):
    rng = np.random.default_rng(0)
    shop, amount = rng.choice(["web", "north", "east"], n_rows), rng.normal(size=n_rows)
    y = (amount > 0) != (shop == "web")
    amount[::7] = np.nan
    return {"shop": shop.tolist(), "amount": amount, "items": rng.integers(5, size=n_rows)}, y


def by_name():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["shop"]),
        (SimpleImputer(strategy="median"), ["amount"]),
        remainder="passthrough",
    )
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize("first", LIBRARIES)
def test_a_pipeline_selects_by_name_and_imputes_for_itself_in_any_mix_of_libraries(first):
    data, y = shops()
    whole = pd.DataFrame(data)
    model = SlidingWindowClassifier(by_name(), window=200)
    with warnings.catch_warnings(action="error", category=UserWarning):
        for start, library in zip(range(0, 300, 75), [first, *LIBRARIES], strict=True):
            model.partial_fit(LIBRARIES[library](data)[start : start + 75], y[start : start + 75])
        expected = by_name().fit(whole[100:], y[100:])
        for make in LIBRARIES.values():
            assert_allclose(model.predict_proba(make(data)), expected.predict_proba(whole))

    # The pipeline has no imputer for this column, so its gaps get the window's mean.
    mean = whole.assign(items=whole["items"][100:].mean())
    assert_allclose(model.predict_proba(whole.assign(items=None)), expected.predict_proba(mean))


def test_levels_keep_their_codes_between_batches_and_queries():
    def batch(*levels):
        return pd.DataFrame({"shop": pd.Categorical(levels)})

    model = SlidingWindowClassifier(Spy(), window=3).fit(batch("gone", "m"), [0, 1])
    model.partial_fit(batch("z", "k"), [0, 1]).predict(batch("z", "a", None))
    assert model.estimator_.fitted_on_["shop"].cat.codes.tolist() == [1, 2, 0]
    assert model.estimator_.asked_["shop"].cat.codes.tolist() == [2, 3, -1]
    assert b"gone" not in pickle.dumps(model)


def test_integers_give_way_to_fractions_and_gaps_and_take_gap_words():
    model = SlidingWindowClassifier(Spy(), window=9).fit(pd.DataFrame({"n": [1, 2]}), [0, 1])
    model.partial_fit(pd.DataFrame({"n": [2.5, "n/a"]}), [0, 1])
    assert_array_equal(model.estimator_.fitted_on_["n"], [1, 2, 2.5, np.nan])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_strings_become_categories_for_an_estimator_that_needs_that(library):
    data, y = shops()
    trees = HistGradientBoostingClassifier(max_iter=5, categorical_features="from_dtype")
    model = SlidingWindowClassifier(trees, window=200).fit(LIBRARIES[library](data), y)
    whole = pd.DataFrame(data).astype({"shop": "category"})
    expected = clone(trees).fit(whole[100:], y[100:]).predict_proba(whole)
    assert_allclose(model.predict_proba(LIBRARIES[library](data)), expected)


@pytest.mark.parametrize("library", LIBRARIES)
def test_lightgbm_takes_strings_from_any_library(library):
    trees = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    data, y = shops()
    model = SlidingWindowClassifier(trees, window=200).fit(LIBRARIES[library](data), y)
    whole = pd.DataFrame(data).astype({"shop": "category"})
    expected = clone(trees).fit(whole[100:], y[100:]).predict_proba(whole)
    assert_allclose(model.predict_proba(LIBRARIES[library](data)), expected)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        make_pipeline(LogisticRegression()),
        make_pipeline(FunctionTransformer(lambda X: X[:, ::-1]), LogisticRegression()),
    ],
)
def test_a_frame_of_numbers_gives_what_its_array_does(estimator):
    data, y = shops()
    frame = pd.DataFrame(data).drop(columns="shop")
    model = SlidingWindowClassifier(estimator, window=200)
    expected = clone(model).fit(frame.to_numpy(), y).predict_proba(frame.to_numpy())
    assert_allclose(model.fit(frame, y).predict_proba(frame), expected)
    with pytest.warns(UserWarning, match="feature names"):
        assert_allclose(model.predict_proba(frame.to_numpy()), expected)


def test_an_estimator_that_takes_no_strings_at_all_says_so():
    data, y = shops()
    model = SlidingWindowClassifier(LogisticRegression(), window=200)
    with pytest.raises(ValueError, match="could not convert string"):
        model.fit(pd.DataFrame(data), y)
    with pytest.warns(FitFailedWarning, match="could not convert string"):
        model.partial_fit(pd.DataFrame(data), y).predict(pd.DataFrame(data))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"amount": [1.0, "much"]}, "'much', in row 1, column 'amount'"),
        ({"amount": [1.0, np.inf]}, "infinity in row 1, column 'amount'"),
        ({"shop": [None, 7]}, "row 1, column 'shop'"),
        ({"extra": [1, 2]}, "feature names"),
    ],
)
def test_a_cell_that_does_not_fit_is_refused_and_changes_nothing(change, message):
    data, y = shops()
    frame = pd.DataFrame(data)
    model = SlidingWindowClassifier(by_name(), window=200).fit(frame, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(frame[:2].assign(**change), y[:2])
    with pytest.raises(ValueError, match=message):
        model.predict(frame[:2].assign(**change))
    assert pickle.dumps(model) == before


def test_an_empty_first_frame_and_an_empty_column_settle_nothing():
    frame = pd.DataFrame({"note": [np.nan, np.nan], "n": [1, 2]})
    model = SlidingWindowClassifier(Spy(), window=9).partial_fit(frame[:0], [], classes=[0, 1])
    assert model.predict(frame).tolist() == [0, 0]
    model.partial_fit(frame, [0, 1]).predict(frame.assign(note="unheard of"))
    assert model.estimator_.asked_["note"].isna().all()
    model.partial_fit(frame.assign(note="late"), [0, 1])
    assert model.estimator_.fitted_on_["note"].fillna("").tolist() == ["", "", "late", "late"]


# refit_every


@pytest.mark.parametrize(("window", "refit_every"), [(30, 12), (5, 12)])
@pytest.mark.parametrize("size", [1, 5, 29])
def test_the_window_moves_on_its_schedule_however_the_stream_is_cut(window, refit_every, size):
    X, y = np.arange(70.0)[:, None], np.arange(70) % 2
    model = SlidingWindowClassifier(Spy(), window=window, refit_every=refit_every)
    moves = np.array([1, 2, 4, 8, *range(12, 71, 12)])
    for start in range(0, 70, size):
        model = pickle.loads(pickle.dumps(model))
        model.partial_fit(X[start : start + size], y[start : start + size])
        if (end := moves[moves <= model.n_samples_seen_].max()) > 1:
            assert_array_equal(model.estimator_.fitted_on_, X[max(end - window, 0) : end])
    assert joblib.hash(model) == joblib.hash(clone(model).fit(X, y))


@pytest.mark.parametrize("container", [np.asarray, lambda X: pd.DataFrame(X, columns=["a"])])
def test_it_refits_no_more_often_than_its_schedule(container):
    X, y = container(np.arange(200.0)[:, None]), np.arange(200) % 2
    model = SlidingWindowClassifier(GaussianNB(), window=20, refit_every=50).fit(X[:50], y[:50])
    fits = [model.partial_fit(X[i : i + 1], y[i : i + 1]).estimator_ for i in range(50, 200)]
    assert [51 + i for i in range(1, 150) if fits[i] is not fits[i - 1]] == [100, 150, 200]


def test_waiting_rows_are_bounded_and_their_new_class_has_a_column():
    X = sparse.csr_array(sparse.eye(4000, 2000))
    model = SlidingWindowClassifier(MultinomialNB(), window=10, refit_every=10**9)
    model.partial_fit(X[:2048], ["b", "c"] * 1024).predict(X[:1])
    model.partial_fit(X[2048:], ["a"] * 1952)
    assert_allclose(model.predict_proba(X[:1]), [[0, 0.5, 0.5]])
    assert len(pickle.dumps(model)) < 2000


@pytest.mark.parametrize("value", [0, 2.5, "7D"])
def test_a_bad_schedule_is_named(value):
    with pytest.raises(ValueError, match="refit_every must be an integer >= 1"):
        SlidingWindowClassifier(GaussianNB(), refit_every=value).partial_fit([[0]], [0])


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
@pytest.mark.parametrize("first", [None, 2])
def test_a_gap_among_integer_levels_is_filled_for_an_estimator_of_numbers(wrap, first):
    X, y = pd.DataFrame({"k": pd.Categorical([first, *[1, 3] * 20])}), [0, *[0, 1] * 20]
    model = SlidingWindowClassifier(wrap(LogisticRegression()), 50).fit(X, y)
    numbers = np.array([[2.0], *[[1], [3]] * 20])
    expected = LogisticRegression().fit(numbers, y).predict_proba(numbers[:3])
    assert_allclose(
        model.predict_proba(pd.DataFrame({"k": pd.Categorical([None, 1, 3])})), expected
    )


def test_an_array_of_durations_is_read_in_seconds():
    waits = np.arange(6)[:, None].astype("timedelta64[m]")
    model = SlidingWindowClassifier(Spy(), 10).fit(waits, [0, 1] * 3)
    assert_array_equal(model.estimator_.fitted_on_, 60.0 * np.arange(6)[:, None])


def test_an_interval_of_dates_is_in_seconds_whatever_their_unit():
    months = np.arange("2020-01", "2020-07", dtype="datetime64[M]")
    days, y = pl.DataFrame({"d": months.astype("datetime64[D]")}), [0, 0, 1, 1, 0, 0]
    zoned = days.cast(pl.Datetime("ns", "UTC")).select(pl.all().dt.convert_time_zone("Asia/Tokyo"))
    for X in months[:, None], days, zoned, zoned.to_pandas():
        march = dt.datetime(2020, 3, 1, tzinfo=dt.UTC)
        assert IntervalTracker(10).fit(X, y).lower_.tolist() == [march.timestamp()]


@pytest.mark.parametrize("saved", [{"format": 1}, {"format": 2, "_reads_ticks": True}])
def test_a_tracker_of_format_1_goes_on_reading_dates_as_ticks(saved):
    days, y = pl.DataFrame({"d": np.arange(6).astype("datetime64[D]"), "x": 1.0}), [0, 0, 1] * 2
    old = IntervalTracker(10).fit(days.cast(pl.Float64), y)
    loaded = IntervalTracker.__new__(IntervalTracker)
    state = old.__getstate__() | saved
    del state["_dates_as_numbers"]
    loaded.__setstate__(state)
    assert pickle.loads(pickle.dumps(loaded)).predict(days).tolist() == [0, 0, 1, 1, 1, 1]
    assert loaded.fit(days, y).upper_[0] == 5 * 86_400


def test_a_deep_copy_has_its_own_fitted_estimator():
    X = np.arange(6.0)[:, None]
    model = SlidingWindowClassifier(LogisticRegression(), 10).fit(X, X[:, 0] > 2)
    copy.deepcopy(model).estimator_.coef_ *= -1
    assert model.score(X, X[:, 0] > 2) == 1
