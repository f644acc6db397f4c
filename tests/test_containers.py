"""Gaps, names and labels mean the same in every container."""

import datetime as dt
import warnings
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB

from skdrift import DriftClassifier, IntervalTracker, SlidingWindowClassifier, theory
from skdrift._schema import cells
from skdrift._schema.tables import read_table
from skdrift.evaluate import prequential
from skdrift.pipeline import make_streaming_pipeline
from tests.support import reloaded

X = np.random.default_rng(0).normal(size=(40, 3))
Y = (X[:, 0] > 0).astype(int)


@pytest.fixture(
    params=[DriftClassifier(), IntervalTracker(30), SlidingWindowClassifier(GaussianNB(), 30)],
    ids=lambda model: type(model).__name__,
)
def model(request):
    return clone(request.param)


# Gaps


def dictionary(values, **options):
    return pa.chunked_array([pa.array(values).dictionary_encode(**options)])


def masked(values):
    return np.ma.masked_array([v or values[0] for v in values], [v is None for v in values])


CONTAINERS = {
    "pandas category": lambda values: pd.Series(values, dtype="category"),
    "pandas arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(dictionary(values))),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow dictionary": dictionary,
    "arrow null level": lambda values: dictionary(values, null_encoding="encode"),
    "masked": masked,
}
in_any_container = pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)


@in_any_container
@pytest.mark.parametrize(("a", "b"), [("a", "b"), (2**62 + 1, 7)])
def test_a_missing_label_is_refused_unless_its_weight_is_zero(model, make, a, b):
    y = make([a, b, None, a, b])
    with pytest.raises(ValueError, match="row 2 of y is missing"):
        model.fit(X[:5], y)
    assert model.fit(X[:5], y, [1, 1, 0, 1, 1]).classes_.tolist() == sorted([a, b])


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_missing_label_in_a_table_of_one_column_is_refused(model):
    with pytest.raises(ValueError, match="row 1 of y is missing"):
        model.fit(X[:3], pa.table({"y": dictionary(["a", None, "b"])}))


@in_any_container
def test_a_missing_weight_or_class_is_refused(model, make):
    with pytest.raises(ValueError, match=r"sample_weight .* nan in row 1"):
        model.fit(X[:3], [1, 2, 1], make([1, None, 1]))
    with pytest.raises(ValueError, match="in classes is missing"):
        model.partial_fit(X[:3], [1, 2, 1], classes=make([1, None, 2]))
    assert model.partial_fit(X[:1], [1], classes=make([2, 1])).classes_.tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("make", [dictionary, masked])
def test_no_other_argument_has_its_gaps_filled(make):
    gappy, y = make([1, None, 2]), [1, 2, 1]
    fitted = DriftClassifier().fit(X[:3], y)
    pipeline = make_streaming_pipeline(SGDClassifier())
    for call in (
        lambda: fitted.score(X[:3], gappy),
        lambda: fitted.score(X[:3], y, gappy),
        lambda: pipeline.fit(X[:3], gappy),
        lambda: pipeline.fit(X[:3], y, sgdclassifier__sample_weight=gappy),
        lambda: pipeline.partial_fit(X[:3], gappy, classes=[1, 2]),
        lambda: pipeline.partial_fit(X[:3], y, classes=gappy),
        lambda: pipeline.partial_fit(X[:3], y, classes=[1, 2], sample_weight=gappy),
        lambda: prequential(DriftClassifier(), X[:3], gappy),
        lambda: theory.overlap_from_lambda(gappy),
    ):
        with pytest.raises(ValueError, match=r"(?i)nan|missing|unknown"):
            call()


def test_a_pipeline_holds_the_classes_of_any_container():
    pipeline = make_streaming_pipeline(SGDClassifier())
    pipeline.partial_fit(X[:0], [], classes=dictionary(["b", "a"])).partial_fit(X[:1], ["a"])
    assert pipeline.classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize("levels", [["a", None, "b", "a"], [5, None, 7, 5]])
def test_a_null_in_a_dictionary_column_is_a_gap(levels):
    table, y = pa.table({"k": dictionary(levels)}), [0, 1, 0, 0]
    frame = pd.DataFrame({"k": pd.Categorical(levels)})
    expected = DriftClassifier().fit(frame, y).predict_proba(frame)
    for same in table, table.to_batches()[0], table.to_pandas(types_mapper=pd.ArrowDtype):
        assert_array_equal(DriftClassifier().fit(same, y).predict_proba(same), expected)


def test_masked_dates_stay_dates():
    days = np.arange(4)[:, None].astype("datetime64[D]").astype("datetime64[ns]")
    tracker = IntervalTracker(9).fit(np.ma.masked_array(days, [0, 0, 1, 0]), [0, 1, 1, 0])
    assert tracker.upper_.tolist() == [86_400]


def test_a_lazy_frame_is_named_as_the_cause(model):
    frame = pl.DataFrame(X)
    with warnings.catch_warnings(action="error"):
        with pytest.raises(TypeError, match="X is a lazy frame; collect it"):
            model.fit(frame.lazy(), Y)
        with pytest.raises(TypeError, match="X is a lazy frame; collect it"):
            model.fit(frame, Y).predict(frame.lazy())
        with pytest.raises(TypeError, match="y is a lazy frame; collect it"):
            model.fit(frame, pl.LazyFrame({"y": Y}))


# Values that are equal, but not the same


def test_the_hour_that_comes_twice_is_two_moments():
    first = dt.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Paris"))
    rows = [[first], [first.replace(fold=1)]]
    tracker = IntervalTracker(9).fit(rows, [1, 1])
    assert (tracker.upper_ - tracker.lower_).tolist() == [3600]


def test_a_row_of_weight_zero_does_not_set_the_time_zone():
    noon = dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC)
    table = read_table([[noon], [noon.astimezone(ZoneInfo("Asia/Tokyo"))]])
    assert [str(kind.zone) for kind in table.kinds(0)] == ["UTC", "Asia/Tokyo"]


def test_one_and_true_are_each_read_for_themselves():
    table = read_table(np.array([[1], [1.0], [True], ["a"], [None]], dtype=object))
    assert table.convert(0, repr, None) == ["1", "1.0", "True", "'a'", "None"]


HOURS = pd.Series([*pd.date_range("2024-10-27", periods=3, freq="h"), None])
TEXTS = pd.Series(["a\0b", "a\0c", "", None])


@pytest.mark.parametrize(
    "column",
    [
        HOURS,
        HOURS - HOURS[0],
        HOURS.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
        HOURS.astype("timestamp[us][pyarrow]"),
        HOURS.astype("category"),
        HOURS.dt.date.astype("date32[pyarrow]"),
        pd.Series(pd.Categorical([2**60 + 1, 2, 3, None])),
        pd.Series([1, True, 1.0, None]),
        TEXTS,
        TEXTS.astype("string[python]"),
        TEXTS.astype("string[pyarrow]"),
        TEXTS.astype(pd.ArrowDtype(pa.string())),
        TEXTS[3:].astype("string[pyarrow]"),
    ],
)
def test_a_long_column_is_read_as_its_values_are(column):
    column = pd.concat([column] * 1000)
    table = read_table(column.to_frame())
    assert table.convert(0, repr, None) == list(map(repr, column.tolist()))


def test_a_long_column_names_its_first_bad_row():
    model = DriftClassifier().fit(pd.DataFrame({"a": [1.0, 2.0]}), [0, 1])
    with pytest.raises(ValueError, match="'x', in row 1500, column 'a'"):
        model.predict(pd.DataFrame({"a": ["1"] * 1500 + ["x", "w"] * 9}))


def test_a_column_of_gaps_has_no_kind_in_any_container():
    for rows in np.array([[np.nan, 1.0], [np.nan, np.nan]]), [[None, "n/a"], ["?", 1]]:
        assert [read_table(rows).kind(j) for j in range(2)] == [None, cells.NUMBERS]


# Column names

NAMES = {
    "positions": [0, 1, 2],
    "integers": [10, 20, 30],
    "reversed positions": [2, 1, 0],
    "floats": [0.5, np.nan, 2.5],
    "dates": pd.date_range("2024-01-01", periods=3),
    "tuples": pd.Index([("a", 1), ("a", 2), ("b", 1)], tupleize_cols=False),
    "levels": pd.MultiIndex.from_tuples([("a", 1), ("a", np.nan), ("b", 1)]),
    "numpy strings": pd.Index(list(np.array(["a", "b", "c"])), dtype=object),
}


@pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)
def test_columns_in_another_order_are_refused_whatever_their_names(model, names):
    frame = pd.DataFrame(X, columns=names)
    model = reloaded(model.fit(frame, Y))
    assert not hasattr(model, "feature_names_in_")
    before = model.__getstate__()
    for other in frame.iloc[:, ::-1], frame.iloc[:1, ::-1], frame.set_axis([7, 8, 9], axis=1):
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(other)
        with pytest.raises(ValueError, match="feature names should match"):
            model.partial_fit(other, Y[: len(other)])
    np.testing.assert_equal(model.__getstate__(), before)
    with warnings.catch_warnings(action="error"):
        model.partial_fit(frame, Y).predict(frame)
        model.fit(X, Y).predict(X)


@pytest.mark.parametrize("n_rows", [1, 5])
def test_an_array_gets_a_warning_only_after_real_names(model, n_rows):
    rows, y = X[:n_rows], Y[:n_rows]
    with warnings.catch_warnings(action="error"):
        model.fit(pd.DataFrame(X), Y).partial_fit(rows, y).predict(rows)
        model.fit(X, Y).predict(pd.DataFrame(rows))
    with pytest.warns(UserWarning, match="fitted without feature names"):
        model.predict(pd.DataFrame(rows, columns=[10, 20, 30]))
    model.fit(pd.DataFrame(X, columns=[10, 20, 30]), Y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(rows)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.partial_fit(rows, y)


def test_strings_are_compared_with_other_names_but_not_with_positions(model):
    model.fit(pd.DataFrame(X, columns=["c", "b", "a"]), Y)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(pd.DataFrame(X, columns=NAMES["numpy strings"]))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(pd.DataFrame(X))


# Labels


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (Decimal("0.25"), "continuous"),
        (Decimal("1.00000000000000000000001"), "continuous"),
        (Decimal("Infinity"), "continuous"),
        (Fraction(10**20 + 1, 10**20), "continuous"),
        (1j, "continuous"),
        (np.inf, "continuous"),
        (Decimal("NaN"), "missing"),
    ],
)
def test_a_label_that_is_no_whole_number_is_refused(model, label, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X[:2], [Decimal(2), label])
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X[:1], [2], classes=[2, label])


def test_whole_decimals_are_classes(model):
    assert model.fit(X, [Decimal(f"{label}.0") for label in Y]).classes_.tolist() == [0, 1]
