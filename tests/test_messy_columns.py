"""Offsets, text and sentinels: a messy column must do as well as the same one written cleanly."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss

from benchmarks import feeds_columns as feeds
from benchmarks.feeds_columns import COLUMNS, N_LEARNT, N_ROWS
from skdrift import DriftClassifier, DriftEnsembleClassifier
from skdrift._evaluation.records import from_records
from skdrift._report.columns import read_columns
from skdrift._schema import cells
from skdrift._schema.tables import read_table
from skdrift.evaluate import prequential
from skdrift.river import RiverClassifier
from tests.support import assert_same_model, feed, reloaded

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BOTH = pytest.mark.parametrize("classifier", [DriftClassifier, DriftEnsembleClassifier])
ROW = np.arange(N_ROWS)


def ratio(classifier, clean, messy, y):
    """Return the log-loss on fresh rows of the messy table, over that of the clean one."""
    losses = [
        log_loss(y[N_LEARNT:], model.predict_proba(X[N_LEARNT:]))
        for X in (messy, clean)
        for model in [classifier().fit(X[:N_LEARNT], y[:N_LEARNT])]
    ]
    return losses[0] / losses[1]


def sentinels(model):
    return model._model.learner.design.sentinels


@pytest.mark.slow
@BOTH
@pytest.mark.parametrize("case", COLUMNS)
def test_a_messy_table_is_within_three_percent_of_the_clean_one(classifier, case):
    assert ratio(classifier, *COLUMNS[case](0)) < 1.03


@pytest.mark.parametrize(
    ("both", "messy"),
    [
        (lambda a: a, lambda a: a * 1e-60),
        (lambda a: a, lambda a: (a - 1e9) * 1e60),
        (lambda a: a.mask(ROW % 3 == 0), lambda a: a + 1.7e12),
        (lambda a: a.mask(ROW < 2000), lambda a: a + 1.7e9),
        (lambda a: a, lambda a: (a + 1.7e9).mask(ROW == 0, 1e25).mask(ROW == 2, 0)),
    ],
    ids=["tiny", "huge", "gaps", "late", "wild"],
)
def test_trees_take_any_unit_and_offset(both, messy):
    X, _, y = feeds.offset_columns(1)
    X["a"] = both(X.a)
    assert ratio(DriftEnsembleClassifier, X, X.assign(a=messy(X.a)), y) < 1.03


@pytest.mark.parametrize("share", [0.02, 0.6])
@pytest.mark.parametrize("code", [-999, -1, 9999, 1e9])
def test_a_sentinel_is_as_good_as_a_gap(code, share):
    assert ratio(DriftClassifier, *feeds.missing_code(1, code, share)) < 1.02


@pytest.mark.parametrize("code", [-999, 1e9])
@pytest.mark.parametrize(
    "missing",
    [ROW < 1200, ROW // 100 % 5 == 2, (ROW > 3000) & (ROW % 4 == 0)],
    ids=["first", "outages", "late"],
)
def test_a_sentinel_may_come_at_any_time_and_tell_of_the_label(missing, code):
    rng, X = feeds.numbers(2)
    y = feeds.labels(rng, 2 * X.a + X.b + 2 * missing)
    clean, messy = (X.assign(a=X.a.mask(missing, gap)) for gap in (np.nan, code))
    assert ratio(DriftClassifier, clean, messy, y) < 1.03


def test_common_real_values_are_no_sentinels():
    rng, X = feeds.numbers(3)
    X = X.assign(
        flag=X.a > 1,
        sign=np.sign(X.b),
        amount=np.exp(X.c) * (X.d > 0),
        count=rng.poisson(1, N_ROWS),
        term=rng.choice([12, 24, 36, 60], N_ROWS),
        steps=ROW // 100,
    )
    assert sentinels(DriftClassifier().fit(X, X.e > 0)) == []


def test_a_real_value_that_is_taken_for_a_sentinel_keeps_its_effect():
    rng, X = feeds.numbers(3)
    price = X.assign(a=(X.a + 8) * (X.b > 0))
    log_odds = price.a / 2 - 2
    y = feeds.labels(rng, log_odds)
    model = DriftClassifier().fit(price[:N_LEARNT], y[:N_LEARNT])
    assert sentinels(model) == [(0, 0.0)]
    best = log_loss(y[N_LEARNT:], 1 / (1 + np.exp(-log_odds[N_LEARNT:])))
    assert log_loss(y[N_LEARNT:], model.predict_proba(price[N_LEARNT:])) < 1.02 * best
    assert model.coef_.shape == (1, 5)
    assert model.feature_importances_.argmax() == 0


def all_at_once(n_rows=700):
    """Return a table with every mess, in which columns go on settling after a sentinel is found."""
    _, X, y = feeds.dates_as_text(4)
    X = X.assign(
        a=X.a.mask(ROW % 5 == 0, -999),
        b=X.b + 1.7e9,
        c=X.c.round(1).astype(str).mask(ROW % 7 == 0, "NA").mask(ROW < 80, ""),
        d=pd.Series(ROW % 3 + 3 * y * (ROW % 2) + 1).astype(str).replace("4", "9"),
        e=pd.Series(["1", "2", "3+"]).take(ROW % 3).to_numpy(),
    )
    return X[:n_rows], y[:n_rows]


@BOTH
def test_batches_containers_and_pickles_do_not_matter(classifier):
    (X, y), model = all_at_once(), classifier(delay=0)
    whole = prequential(model, X, y)
    assert sentinels(whole.estimator) == [(0, -999.0)]
    assert_same_model(whole.estimator, feed(clone(model), X, y, [1, 31, 32, 33, 256, 257]))
    for row in 31, 32, 80, 257:
        earlier = reloaded(clone(model).fit(X[:row], y[:row]))
        assert_allclose(earlier.predict_proba(X[row : row + 1])[0], whole.probabilities[row])
        assert_same_model(whole.estimator, earlier.partial_fit(X[row:], y[row:]))
    expected = whole.estimator.predict_proba(X)
    for same in X.to_numpy(), pl.from_pandas(X):
        assert_array_equal(clone(model).fit(same, y).predict_proba(same), expected)
    rows, river, by_frame = X.to_dict("records"), RiverClassifier(model), RiverClassifier(model)
    for x, label in zip(rows, y.tolist(), strict=True):
        river.predict_proba_one(x)
        river.learn_one(x, label)
    by_frame.learn_many(X, pd.Series(y))
    assert_same_model(river, by_frame)
    assert_allclose([river.predict_proba_one(x)[1] for x in rows], expected[:, 1], atol=1e-9)


def test_plain_rows_one_at_a_time_find_the_same_sentinels():
    _, X, y = feeds.missing_code(0)
    X, y = X.to_numpy()[:200], y[:200]
    whole = DriftClassifier(delay=0).fit(X, y)
    assert sentinels(whole) == [(0, -999.0)]
    assert_same_model(whole, feed(DriftClassifier(delay=0), X, y, list(range(1, 200))))


def test_dicts_with_a_sentinel_may_turn_sparse():
    rng, model, hits = np.random.default_rng(0), RiverClassifier(), []
    for row in range(1500):
        value = rng.normal()
        x = {"known": value, "other": -999.0 if row % 4 else rng.normal(), f"word {row}": 1}
        hits.append(model.predict_one(x) == (value > 0))
        model.learn_one(x, bool(value > 0))
    assert model._model.learner.design.sparse
    assert np.mean(hits[1100:]) > 0.9


@pytest.mark.parametrize(
    "spell",
    [
        lambda a: a.map(" {:+.6e} ".format, na_action="ignore").fillna(" "),
        lambda a: a.astype(object).mask(ROW % 2 == 0, a.map(str)),
        lambda a: a.astype(object).mask(ROW % 2 == 0, a.map(str)).mask(ROW == 1, "0"),
        lambda a: a.astype(object).mask(ROW % 2 == 1, a.map(str)),
        lambda a: a.map(str).replace("nan", "NA"),
        lambda a: a.map(str).astype("category"),
    ],
    ids=["padded", "mixed", "text first", "number first", "NA", "category"],
)
def test_numbers_may_be_spelt_in_many_ways(spell):
    rng, X = feeds.numbers(5)
    y, X["a"] = feeds.labels(rng, 2 * X.a + X.b), X.a.mask(ROW % 10 == 0)
    assert ratio(DriftClassifier, X, X.assign(a=spell(X.a)), y) < 1.02


def test_ratings_as_text_cost_no_coefficient_for_each_level():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(-7, 8, size=(N_ROWS, 6)))
    y = feeds.labels(rng, (3 * X[0] + 2 * X[1] - 2 * X[2]) / 4)
    assert ratio(DriftClassifier, X, X.astype(str), y) < 1.02


@BOTH
@pytest.mark.parametrize("names", ["1 2 3 4 5 6 7 8", "1 2 3+ A12 5 1.5 2024-01-01 007"])
def test_codes_that_look_like_numbers_lose_nothing(classifier, names):
    rng, X = feeds.numbers(6)
    shop = np.append(0, rng.integers(8, size=N_ROWS - 1))
    y = feeds.labels(rng, rng.normal(size=8)[shop] + rng.normal(size=8)[shop] * X.a)
    codes = pd.Series(np.array(names.split())[shop])
    assert ratio(classifier, X.assign(shop="z" + codes), X.assign(shop=codes), y) < 1.02


@pytest.mark.parametrize(
    ("first", "text", "clock"),
    [
        ("2024-01-01", " 2024-07-06 ", dt.datetime(2024, 7, 6)),
        ("2024-01-01", "2024-07-06 09:30:00.123456789", dt.datetime(2024, 7, 6, 9, 30)),
        ("2024-01-01T00:00Z", "2024-07-06 09:30:00 UTC", dt.datetime(2024, 7, 6, 9, 30)),
        ("2024-01-01T00:00+01:00", "2024-07-06 09:30 +0200", dt.datetime(2024, 7, 6, 9, 30)),
        ("2024-01-01T00:00+09:00", "2024-07-06T00:30Z", dt.datetime(2024, 7, 6, 9, 30)),
        ("2024-01-01T00:00+09:00", "9999-12-31T23:00Z", dt.datetime(9999, 12, 31, 23)),
        ("2024-01-01", "2024-02-30", None),
        ("2024-01-01", "never", None),
    ],
)
def test_iso_dates_are_read_by_the_columns_clock(first, text, clock):
    expected = cells.read(clock, cells.Kind(cells.DATE))
    assert_array_equal(cells.read_spelt(text, cells.kind_of(first))[:-1], expected[:-1])


def test_categorical_features_forces_a_category():
    X = pd.DataFrame({"c": ["1.5", "2.5"]})
    for same in X, X.astype("category"):
        model = DriftClassifier(categorical_features=["c"]).fit(same, [0, 1])
        assert model.coef_names_.tolist() == ["c=1.5", "c=2.5"]


def test_an_infinity_among_spelt_numbers_is_refused():
    model = DriftClassifier().fit(pd.DataFrame({"c": ["1.5", "2.5"]}), [0, 1])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="infinity in row 1, column 'c'"):
        model.partial_fit(pd.DataFrame({"c": ["3.5", np.inf]}), [0, 1])
    assert pickle.dumps(model) == before


def test_the_report_and_the_backtest_read_text_as_the_classifiers_do():
    X, _ = all_at_once()
    X["zip"] = np.resize(["10001", "02134"], len(X))
    columns = {column.name: column for column in read_columns(X)}
    kinds = [columns[name].kind for name in ("c", "e", "time", "zip")]
    assert kinds == ["number", "category", "date", "category"]
    assert_array_equal(columns["c"].values, pd.to_numeric(X.c, errors="coerce"))
    assert columns["c"].other.kind == "category"
    assert read_table(X).kind(2).spells == cells.NUMBER
    assert from_records([{"a": "12"}, {"a": 12}], ()).n_columns == 1
