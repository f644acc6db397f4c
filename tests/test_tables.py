"""Raw tables: categories, ids, dates and gaps, in every library and in river's dicts."""

import datetime as dt
import decimal
import enum
import pickle
import warnings
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from skdrift import DriftClassifier, OptimalAdaptivePerceptron
from skdrift.evaluate import prequential
from skdrift.river import RiverClassifier
from tests.support import ENSEMBLE, RECOMMENDED, assert_same_model, feed, learnt, orders, reloaded

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=[*RECOMMENDED, ENSEMBLE], ids=repr)
def model(request):
    return clone(request.param)


def late_accuracy(model, X, y):
    return np.mean((prequential(model, X, y).predictions == y)[len(y) // 2 :])


def teach(model, rows, labels):
    for x, label in zip(rows, labels, strict=True):
        model.learn_one(x, label)
    return model


@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_library_and_the_dicts_give_one_model(model, n_classes):
    rows, y = orders(300, n_classes)
    rows = [dict(sorted(x.items())) for x in rows]  # The order in which trees take river's keys.
    frame = pd.DataFrame(rows)
    expected = model.fit(frame, y).predict_proba(frame)
    as_categories = frame.astype({"shop": "category", "customer": "category", "amount": "Float64"})
    for same in (
        pl.DataFrame(rows),
        pl.DataFrame(rows).with_columns(pl.col("shop").cast(pl.Categorical)),
        pa.Table.from_pylist(rows),
        pa.RecordBatch.from_pylist(rows),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.astype(object),
        as_categories,
    ):
        assert_array_equal(clone(model).fit(same, y).predict_proba(same), expected)
    by_row, by_frame = teach(RiverClassifier(model), rows, y), RiverClassifier(model)
    by_frame.learn_many(frame, pd.Series(y))
    assert_same_model(by_row, by_frame)
    given = [[by_row.predict_proba_one(x)[c] for c in model.classes_] for x in rows]
    assert_array_equal(given, expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_batches_do_not_matter_and_no_row_sees_its_own_label(model, n_classes):
    rows, y = orders(120, n_classes)
    X = pd.DataFrame(rows)
    whole = prequential(model, X, y)
    assert_same_model(whole.estimator, feed(clone(model), X, y, [1, 2, 30, 31, 100]))
    for row in 3, 20, 119:
        earlier = reloaded(clone(model).partial_fit(X[:row], y[:row], classes=whole.classes))
        assert_allclose(earlier.predict_proba(X[row : row + 1])[0], whole.probabilities[row])


def test_the_target_encoding_is_the_shrunk_log_odds_of_earlier_rows():
    rng = np.random.default_rng(0)
    levels = np.append(np.arange(20), rng.integers(20, size=300))
    y = rng.random(len(levels)) < levels / 25
    model = OptimalAdaptivePerceptron(standardize=False, categorical_features=[0])
    model.fit(levels[:, None], y)
    encoded = (model.decision_function(np.arange(20)[:, None]) - model.intercept_) / model.coef_[0]
    rate, counts, hits = y.mean(), np.bincount(levels), np.bincount(levels, y)
    expected = logit((hits + 10 * rate) / (counts + 10)) - logit(rate)
    assert_allclose(encoded, expected, atol=0.02)


@pytest.mark.parametrize("n_levels", [5, 300])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_category_is_learnt_by_value(n_levels, n_classes):
    ids = np.random.default_rng(0).integers(n_levels, size=6000)
    y = ids * 7 % 11 % n_classes
    text = pd.DataFrame({"id": [f"shop {i}" for i in ids]})
    assert late_accuracy(DriftClassifier(), text, y) > 0.97
    expected = DriftClassifier().fit(text, y).predict_proba(text)
    for X, named in (
        (pd.DataFrame({"id": ids}).astype("category"), "from_dtype"),
        (pd.DataFrame({"id": ids}), ["id"]),
        (pa.record_batch({"id": pa.array(ids).dictionary_encode()}), "from_dtype"),
        (ids[:, None] * 1.0, [0]),
        (sparse.csr_array(ids[:, None]), [True]),
    ):
        model = DriftClassifier(categorical_features=named).fit(X, y)
        assert_array_equal(model.predict_proba(X), expected)


def test_categories_are_matched_across_batches_whatever_their_codes(model):
    first = pd.DataFrame({"c": pd.Categorical(["a", "b"] * 50, categories=["a", "b"])})
    later = pd.DataFrame({"c": pd.Categorical(["b", "a", "new"], categories=["new", "b", "a"])})
    assert model.fit(first, [0, 1] * 50).predict(later)[:2].tolist() == [1, 0]


def test_an_unknown_name_in_categorical_features_is_refused(model):
    with pytest.raises(ValueError, match=r"categorical_features names 'zip'.*\['a'\]"):
        model.set_params(categorical_features=["zip"]).fit(pd.DataFrame({"a": [1, 2]}), [0, 1])


@pytest.mark.parametrize("values", [lambda n: np.random.default_rng(1).normal(size=n), "text"])
def test_a_gap_is_information(values):
    y = np.random.default_rng(0).random(1000) < 0.3
    column = pd.Series(["a", "b"] * 500 if values == "text" else values(1000))
    assert late_accuracy(DriftClassifier(), pd.DataFrame({"x": column.mask(y)}), y) > 0.99


def test_long_ids_do_no_harm_and_take_bounded_memory(monkeypatch):
    monkeypatch.setattr("skdrift._schema.levels._MAX_LEVELS", 1000)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.normal(size=25_000), "shop": rng.choice(list("abcdefghijklmnopqrst"), 25_000)}
    )
    y = (X["x"] + 2 * (X["shop"] < "k") > 1).to_numpy()
    clean = prequential(DriftClassifier(delay=0), X, y).accuracy
    X["note"] = [None if i % 10 == 0 else f"{i}/" + "paths/" * 100 for i in range(len(X))]
    result = prequential(DriftClassifier(delay=0), X, y)
    assert result.accuracy > clean - 0.005
    half = DriftClassifier(delay=0).fit(X[:12_712], y[:12_712])
    assert len(pickle.dumps(result.estimator)) < min(1.2 * len(pickle.dumps(half)), 400_000)
    assert_same_model(result.estimator, reloaded(half).partial_fit(X[12_712:], y[12_712:]))


def moments(n_rows=3000):
    seconds = np.random.default_rng(0).integers(3 * 365 * 86_400, size=n_rows)
    return pd.Series(np.datetime64("2021-01-01", "s") + seconds)


@pytest.mark.parametrize(
    "rule",
    [
        lambda t: t.dt.hour.between(9, 16),
        lambda t: t.dt.day_of_week.isin([1, 5]),
        lambda t: t.dt.month.isin([12, 1, 2]),
    ],
    ids=["hour", "weekday", "season"],
)
def test_dates_give_their_hour_weekday_and_season(rule):
    times = moments()
    assert late_accuracy(DriftClassifier(), times.to_frame("t"), rule(times).to_numpy()) > 0.97


def test_units_libraries_and_zones_do_not_change_a_date(model):
    times = moments(200)
    X, y = (
        pl.DataFrame({"t": times.dt.as_unit("us"), "d": times.diff().dt.as_unit("us")}),
        times.dt.hour > 11,
    )
    expected = model.fit(X, y).predict_proba(X)
    for unit in "ms", "ns":
        other = X.cast({"t": pl.Datetime(unit), "d": pl.Duration(unit)})
        for same in other, other.to_pandas(), other.to_arrow():
            assert_allclose(model.predict_proba(same), expected)
    local = times.dt.tz_localize("UTC").dt.tz_convert(ZoneInfo("Asia/Tokyo")).to_frame("t")
    model = reloaded(model.fit(local, y))
    in_utc = local["t"].dt.tz_convert("UTC").to_frame("t")
    assert_array_equal(model.predict_proba(in_utc), model.predict_proba(local))
    with pytest.raises(ValueError, match=r"row 0, column 't'.*dates with a time zone"):
        model.predict(times.to_frame("t"))


def test_a_numpy_array_of_dates_is_read_as_dates():
    times = moments(200)
    y, in_frame = times.dt.hour > 11, pd.DataFrame(times)
    in_array = times.to_numpy().astype("datetime64[ns]")[:, None]
    assert_same_model(DriftClassifier().fit(in_array, y), DriftClassifier().fit(in_frame, y))


@pytest.mark.parametrize(
    ("first", "misfit"),
    [
        (1.5, "high"),
        (1.5, "2,5"),
        (1.5, dt.date(2024, 1, 1)),
        ("red", 3),
        (dt.datetime(2024, 1, 1), "01/02/2024"),
        (dt.datetime(2024, 1, 1), "2024-01-02T10:00Z"),
        ("1.5", dt.date(2024, 1, 1)),
        (dt.datetime(2024, 1, 1), 1.7e9),
        (dt.timedelta(1), 86_400),
        (1.5, [1.5]),
    ],
    ids=str,
)
def test_a_value_that_does_not_fit_its_column_is_refused(model, first, misfit):
    def frame(*values):
        return pd.DataFrame({"c": pd.Series(values, dtype=object)})

    refusal = TypeError if isinstance(misfit, list) else ValueError
    before = pickle.dumps(model.fit(frame(None, first), [0, 1]))
    for call in (model.predict, lambda X: model.partial_fit(X, [0, 1, 2])):
        with pytest.raises(refusal, match="in row 2, column 'c'"):
            call(frame(first, None, misfit))
    assert pickle.dumps(model) == before


def test_words_that_plainly_mean_a_gap_are_gaps_except_among_text(model):
    values, y = ["n/a", decimal.Decimal("1.5"), "", 2, " NULL ", 4.0], [0, 1] * 3
    clean = pd.DataFrame({"c": [np.nan, 1.5, np.nan, 2, np.nan, 4]})
    assert_same_model(model.fit(pd.DataFrame({"c": values}), y), clone(model).fit(clean, y))
    countries = pd.DataFrame({"country": ["FR", "NA", None]})
    names = DriftClassifier().fit(countries, [0, 1, 0]).coef_names_.tolist()
    assert names == ["country=FR", "country=NA", "country: missing"]


def test_a_column_that_starts_empty_is_settled_later(model):
    X = pd.DataFrame({"x": np.arange(60.0) % 3, "c": [None] * 20 + ["a", "b"] * 20})
    y = np.arange(60) % 2
    model.partial_fit(X[:20].astype({"c": float}), y[:20]).partial_fit(X[20:], y[20:])
    assert_same_model(model, clone(model).fit(X, y))
    model.partial_fit(pd.DataFrame({"x": [1.0], "c": [np.nan]}), [0])
    assert model.predict(X[20:22]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "text",
    ["20,113", "1.234,5", "12 %", "01/02/2024", "05-Jan-2020", "Jan 5, 2020"],
)
def test_numbers_and_dates_that_cannot_be_read_are_warned_of_once(text):
    rows, labels = (
        [{"t": f"{text[:-1]}{i % 10}" if text[-1] != "%" else text} for i in range(60)],
        [0, 1] * 30,
    )
    for learn in (
        lambda estimator: teach(RiverClassifier(estimator), rows, labels),
        lambda estimator: feed(estimator, pd.DataFrame(rows), labels, [10, 20]),
    ):
        with pytest.warns(UserWarning, match="'t' holds text that looks like .* Convert") as caught:
            learn(DriftClassifier())
        assert len(caught) == 1
        learn(DriftClassifier(categorical_features=["t"]))


def test_river_warns_once_of_a_key_of_two_kinds_and_learns_both():
    rows = [{"size": [1.0, 5.0, "large", "small"][i % 4]} for i in range(400)]
    labels = [i % 4 in (1, 2) for i in range(400)]
    by_frame = RiverClassifier()
    with pytest.warns(UserWarning, match="'size' is 'large'") as caught:
        by_row = teach(RiverClassifier(), rows, labels)
    assert len(caught) == 1
    assert [by_row.predict_one(x) for x in rows[:4]] == labels[:4]
    with pytest.warns(UserWarning, match="'size' is 'large'"):
        by_frame.learn_many(pd.DataFrame(rows), pd.Series(labels))
    assert_same_model(by_row, by_frame)


def test_the_coefficients_have_names_and_give_the_scores():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.choice(["web", "north"], 500), "amount": rng.normal(50, 9, 500)})
    model = OptimalAdaptivePerceptron().fit(X, X["amount"] + 10 * (X["shop"] == "web") > 55)
    inputs = pd.get_dummies(X, prefix_sep="=")[model.coef_names_].to_numpy(float)
    assert model.coef_names_[-1] == "amount"
    assert_allclose(inputs @ model.coef_[0] + model.intercept_, model.decision_function(X))


def test_importances_are_by_column_and_are_not_fooled_by_outliers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "wild": rng.standard_cauchy(5000) ** 3,
            "shop": rng.choice(list("abcd"), 5000),
            "id": rng.integers(900, size=5000).astype(str),
            "amount": rng.normal(size=5000) * 1e-4,
        }
    )
    y = 2e4 * X["amount"] + 2 * (X["shop"] < "c") + rng.logistic(size=5000) > 1
    model = DriftClassifier(categorical_features=["id"]).fit(X, y)
    wild, shop, ids, amount = model.feature_importances_
    assert wild + shop + ids + amount == pytest.approx(1)
    assert amount > shop > 4 * max(wild, ids)


@pytest.mark.parametrize("other", ["city", "words"])
def test_a_late_key_with_an_offset_is_learnt_among_many_others(other):
    rng = np.random.default_rng(0)
    model, hits = RiverClassifier(), []
    for row in range(4000):
        city, year = rng.integers(3000), 2020 + rng.normal(0, 3)
        x = {"city": f"c{city}"} if other == "city" else {f"w{city}": 1, f"w{city // 2}": 1}
        x |= {"year": year} if row >= 2500 else {}
        hits.append(model.predict_one(x) == (year > 2020))
        model.learn_one(x, year > 2020)
    assert np.mean(hits[3200:]) > 0.95


def test_a_sparse_column_with_an_offset_may_start_late():
    rng = np.random.default_rng(0)
    year = np.where(np.arange(5000) < 300, 0, rng.normal(2020, 3, 5000))
    words = sparse.random(5000, 1024, density=0.003, random_state=0)
    X = sparse.hstack([words, year[:, None]], format="csr")
    assert late_accuracy(DriftClassifier(), X, year > 2020) > 0.97


def test_a_sparse_frame_stays_sparse(model):
    X = sparse.random(50, 3000, density=0.003, random_state=0, format="csr")
    frame, y = pd.DataFrame(X.toarray()).astype(pd.SparseDtype(float, 0)), np.arange(50) % 2
    assert_same_model(model.fit(frame, y), clone(model).fit(X, y))
    frame[3000] = ["a", "b"] * 25
    assert model.fit(frame, y).score(frame, y) > 0.9
    assert learnt(model)["learner"]["stream"]["sparse"]


def test_a_missing_label_in_a_row_of_weight_zero_is_skipped(model):
    X = np.arange(8.0).reshape(4, 2)
    model.partial_fit(X, ["a", None, "b", np.nan], ["a", "b"], sample_weight=[1, 0, 1, 0])
    assert_same_model(model, clone(model).fit(X[::2], ["a", "b"]))
    river = RiverClassifier(model)
    river.learn_one({0: 1.0}, None, w=0)
    river.learn_many(pd.DataFrame(X), pd.Series(["a", None, "b", None]), w=[1, 0, 1, 0])
    assert river.n_samples_seen_ == 2


def test_numbers_left_as_text_are_warned_of_after_many_words():
    X = pd.DataFrame({"t": [f"word {i}" if i < 20 else f"{i},5" for i in range(600)]})
    with pytest.warns(UserWarning, match="looks like numbers") as caught:
        DriftClassifier().fit(X, np.arange(600) % 2)
    assert len(caught) == 1


def test_a_warning_is_not_repeated_after_a_pickle_nor_given_for_a_grade():
    with pytest.warns(UserWarning, match="looks like numbers"):
        model = DriftClassifier().fit(pd.DataFrame({"t": ["1,5", "2,5"]}), [0, 1])
    assert reloaded(model).partial_fit(pd.DataFrame({"t": ["3,5"]}), [0]).n_samples_seen_ == 3
    grades = DriftClassifier().fit(pd.DataFrame({"t": ["3", "a", "b"]}), [0, 1, 0])
    assert {"t=3", "t=a", "t=b"} == set(grades.coef_names_)


@pytest.mark.parametrize("newcomer", ["new", None])
def test_a_seventeenth_level_keeps_what_was_learnt_of_the_others(model, newcomer):
    levels = np.random.default_rng(0).integers(16, size=1500)
    X, y = pd.DataFrame({"c": [f"level {i}" for i in levels]}), levels % 2
    model.fit(X, y).partial_fit(pd.DataFrame({"c": [newcomer]}), [0])
    assert reloaded(model).score(X, y) == 1
    assert prequential(model, X[:200], y[:200]).accuracy > 0.98


def test_a_level_that_has_a_coefficient_is_never_pruned(monkeypatch):
    monkeypatch.setattr("skdrift._schema.levels._MAX_LEVELS", 100)
    X = pd.DataFrame({"c": ["rare", *["usual"] * 200, *(f"id {i // 2}" for i in range(4000))]})
    names = OptimalAdaptivePerceptron().fit(X, np.arange(len(X)) % 2).coef_names_
    assert names[[0, 1, 2, 16]].tolist() == ["c=rare", "c=usual", "c=id 0", "c: log-odds of 1"]


def test_a_gap_is_information_among_many_columns_that_have_gaps():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 120)), (rng.random(3000) < 0.5) & (np.arange(3000) > 100)
    X[:, :-1][rng.random((3000, 119)) < 0.05] = X[y, -1] = np.nan
    assert late_accuracy(DriftClassifier(), X, y) > 0.95


def test_columns_that_make_many_inputs_are_no_more_important_for_it():
    rng = np.random.default_rng(0)
    shops = rng.choice(list("abcdefghijklmno"), (2, 12_000))
    X = pd.DataFrame({"x": rng.normal(size=12_000), "shop": shops[0], "noise": shops[1]})
    X["date"], effect = moments(12_000), np.where(shops[0] < "h", 0.8, -0.8)  # As large as x's.
    y = X["x"] + effect + rng.logistic(size=len(X)) > 0
    x, shop, noise, date = DriftClassifier().fit(X, y).feature_importances_
    assert x == pytest.approx(shop, rel=0.25)
    assert max(noise, date) < x / 3


def test_large_ids_are_not_rounded():
    ids, y = [2**60, 2**60 + 1] * 20, [0, 1] * 20
    with_gap = pd.DataFrame({"id": pd.Categorical(pd.array([*ids, None], "Int64"))})
    assert DriftClassifier().fit(with_gap[:40], y).predict(with_gap)[:40].tolist() == y
    in_list = [[i, 0.5] for i in ids]
    assert DriftClassifier(categorical_features=[0]).fit(in_list, y).score(in_list, y) == 1


@pytest.mark.parametrize(
    "series",
    [
        lambda y: pd.Series(y, dtype="Int64"),
        pl.Series,
        pa.array,
        lambda y: pd.Categorical(pd.array(y)),
    ],
)
def test_integer_labels_stay_so_beside_a_missing_one(series):
    y = series([2**60, 2**60 + 1, None])
    model = DriftClassifier().fit(np.eye(3), y, sample_weight=[1, 1, 0])
    assert model.classes_.tolist() == [2**60, 2**60 + 1]


def test_a_date_that_is_called_a_category_has_one_level_in_every_library():
    days = pl.DataFrame({"day": [dt.date(2024, 1, 1), dt.date(2024, 1, 2)] * 20})
    model = DriftClassifier(categorical_features=["day"]).fit(days, [0, 1] * 20)
    assert_array_equal(model.predict_proba(days.to_pandas()), model.predict_proba(days))


def test_other_dtypes_are_read_as_their_plain_equals():
    days, y = pd.period_range("2024-01-01", periods=8, freq="D"), [0, 1] * 4
    for given, plain in (
        (pd.DataFrame({"c": days}), pd.DataFrame({"c": days.to_timestamp()})),
        (pl.DataFrame({"c": y}, {"c": pl.Int128}), pl.DataFrame({"c": y})),
    ):
        assert_same_model(DriftClassifier().fit(given, y), DriftClassifier().fit(plain, y))


def test_in_a_category_dtype_any_word_is_a_level():
    X = pd.DataFrame({"damage": pd.Categorical(["none", "missing"] * 20)})
    assert DriftClassifier().fit(X, [0, 1] * 20).score(X, [0, 1] * 20) == 1


def test_river_takes_an_enum_of_strings_by_its_value():
    colour = enum.Enum("Colour", {"R": "red", "B": "blue"}, type=str)
    model = teach(RiverClassifier(), [{"c": colour.R}, {"c": colour.B}], [0, 1])
    assert list(model.weights[1]) == ["c=red", "c=blue"]


def test_numpys_dates_and_durations_never_pass_for_numbers():
    model = teach(RiverClassifier(), [{"a": 1.0, "b": 2.0}] * 4, [0, 1] * 2)
    for value in np.datetime64(5, "ns"), np.timedelta64(5, "ns"):
        with pytest.raises(ValueError, match="first values were numbers"):
            model.learn_one({"a": value, "b": 2.0}, 0)
    waits = [np.timedelta64(i, "m") for i in range(20)]
    mixed = [wait.astype("m8[s]") if i % 3 else wait for i, wait in enumerate(waits)]
    one, other = (
        prequential(DriftClassifier(), [({"wait": w}, i % 2) for i, w in enumerate(values)])
        for values in (waits, mixed)
    )
    assert_array_equal(one.probabilities, other.probabilities)


def test_river_warns_of_categories_that_are_named_by_position():
    with pytest.warns(UserWarning, match=r"no positions.*\['zip'\]"):
        RiverClassifier(DriftClassifier(categorical_features=[0])).learn_one({"zip": 1234}, True)


def test_prequential_reads_dicts_as_it_reads_frames():
    rows, y = orders(200)
    by_frame = prequential(DriftClassifier(), pd.DataFrame(rows), y)
    by_dict = prequential(DriftClassifier(), list(zip(rows, y, strict=True)))
    assert_array_equal(by_dict.probabilities, by_frame.probabilities)


def test_accuracy_on_real_tables(real_tables):
    for delay, most_loss, least_auc in (0, 0.355, 0.795), ("auto", 0.39, 0.755):
        losses, aucs = [], []
        for X, y in real_tables:
            size, tenth = -(-len(y) // 100), len(y) // 10
            late = {"batch_size": size, "delay": size} if delay else {}
            with warnings.catch_warnings(action="ignore"):
                result = prequential(DriftClassifier(delay=delay), X, y, **late)
            losses.append(result.log_loss)
            aucs.append(roc_auc_score(y[tenth:], result.probabilities[tenth:, 1]))
        assert np.mean(losses) <= most_loss
        assert np.mean(aucs) >= least_auc


def test_a_row_at_which_levels_are_reviewed_is_first_predicted_as_it_would_be_alone():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.choice(["1", "2", "3", "4"], 300), "x": rng.normal(size=300)})
    y, model = X["shop"].isin(["1", "4"]).to_numpy(), DriftClassifier(delay=0)
    given = prequential(model, X, y).probabilities[256]
    assert_array_equal(given, model.fit(X[:256], y[:256]).predict_proba(X[256:257])[0])
