"""Columns that are added, dropped and renamed along a stream."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, root_mean_squared_error

from skdrift import DriftClassifier, DriftEnsembleClassifier, DriftEnsembleRegressor, DriftRegressor

every_model = pytest.mark.parametrize(
    "make", [DriftClassifier, DriftEnsembleClassifier, DriftRegressor, DriftEnsembleRegressor]
)


def rows(model, n_rows=600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=n_rows, freq="h"),
            "amt": rng.normal(size=n_rows),
            "shop": rng.choice(["web", "mall", "van"], n_rows),
            "height": rng.normal(1000, 1, n_rows),
            "zone": rng.integers(5, size=n_rows),
        }
    )
    score = 2 * X.amt + (X.shop == "web") + (X.height - 1000) + np.array([1, -2, 0, 2, -1])[X.zone]
    y = (score + rng.logistic(size=n_rows)).to_numpy()
    return X, y if is_regressor(model) else y > 0


def ask(model, X):
    return model.predict(X) if is_regressor(model) else model.predict_proba(X)[:, 1]


def loss(model, X, y):
    return (root_mean_squared_error if is_regressor(model) else log_loss)(y, ask(model, X))


@every_model
def test_added_columns_change_nothing_at_once_and_are_soon_learnt(make):
    model, always = make(), make(categorical_features=["zone"])
    X, y = rows(model, 8000)
    before = ask(model.fit(X.iloc[:3000, :3], y[:3000]), X.iloc[5000:, :3])
    model.set_params(categorical_features=["zone"]).change_columns(add=["height", "zone"])
    assert_allclose(ask(model, X[5000:]), before, atol=1e-9)
    always.fit(X[:3000], y[:3000])
    for start in range(3000, 5000, 250):
        for each in model, always:
            each.partial_fit(X[start : start + 250], y[start : start + 250])
    assert loss(model, X[5000:], y[5000:]) < 1.05 * loss(always, X[5000:], y[5000:])


def test_the_long_trees_soon_learn_an_added_column():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=13_000), "n": rng.poisson(1, 13_000)})
    y = np.sin(2 * X.a) + 2 * (X.n == 0) + rng.normal(0, 0.5, 13_000)
    model = DriftEnsembleRegressor().fit(X[["a"]][:10_000], y[:10_000]).change_columns(add="n")
    for start in range(10_000, 12_000, 250):
        model.partial_fit(X[start : start + 250], y[start : start + 250])
    assert model._model.history.last_fit > 10_000
    assert loss(model, X[12_000:], y[12_000:]) < 0.56  # It is 1.08 without the column.


@every_model
def test_a_dropped_column_is_missing_and_a_renamed_one_is_as_it_was(make):
    model = make(time="day", categorical_features=[4])
    X, y = rows(model)
    twin = pickle.loads(pickle.dumps(model.fit(X[:300], y[:300])))
    names = {"day": "date", "zone": "amt", "amt": "zone"}
    model.change_columns(drop=["shop", "height"], rename=names)
    model = pickle.loads(pickle.dumps(model))
    now, gapped = X.rename(columns=names)[["amt", "date", "zone"]], X.assign(shop=None, height=None)
    assert model.feature_names_in_.tolist() == ["date", "zone", "amt"]
    assert_array_equal(ask(model, now), ask(twin, gapped))
    model.partial_fit(pl.from_pandas(now[300:]), y[300:])
    assert_allclose(ask(model, now), ask(twin.partial_fit(gapped[300:], y[300:]), gapped))
    assert model.feature_importances_.shape == (3,)
    assert model.feature_importances_.sum() == pytest.approx(1)
    found = model.explain(now[:2])
    assert found.feature_names == ["date", "zone", "amt"]
    assert found.data[:, 2].tolist() == now.amt[:2].tolist()
    total = (found.base_values + found.values.sum(axis=1)).reshape(2, -1)[:, -1]
    assert_allclose(total, ask(model, now[:2]))
    assert (model.time, model.categorical_features) == ("date", ["amt"])
    assert clone(model).fit(now, y).n_features_in_ == 3


def test_coefficients_follow_the_columns():
    X, y = rows(DriftRegressor(), 2000)
    X = X[["height", "shop", "amt"]]
    model = DriftRegressor().fit(X[:1000], y[:1000])
    model.change_columns(drop=["height", "shop"], rename={"amt": "b"}, add=["height"])
    now = X.rename(columns={"amt": "b"})[["b", "height"]]
    model.partial_fit(now[1000:], y[1000:])
    assert model.coef_names_.tolist() == ["b", "height"]
    assert_allclose(model.coef_, [2, 1], atol=0.3)
    assert_allclose(now @ model.coef_ + model.intercept_, model.predict(now), atol=0.2)


def test_series_and_own_estimators_keep_their_columns():
    X, y = rows(DriftRegressor())
    model = DriftEnsembleRegressor(series="shop").fit(X, y)
    before = model.predict(X)
    model.change_columns(rename={"shop": "outlet"})
    assert_array_equal(model.predict(X.rename(columns={"shop": "outlet"})), before)
    with pytest.raises(ValueError, match="'day' cannot be dropped"):
        model.change_columns(drop="day")

    X, now = X[["amt", "height"]], X[["zone", "height", "amt"]].rename(columns={"amt": "a"})
    own = FrozenEstimator(LinearRegression().fit(X, y))
    before = (model := DriftEnsembleRegressor(estimators=[("own", own)]).fit(X, y)).predict(X)
    assert_allclose(model.change_columns(add="zone", rename={"amt": "a"}).predict(now), before)
    found = model.partial_fit(now, y).explain(now[:3])
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(now[:3]))
    with pytest.raises(ValueError, match="'height' cannot be dropped"):
        model.change_columns(drop="height")


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"drop": ["fax"]}, "no column 'fax'"),
        ({"rename": {"fax": "phone"}}, "no column 'fax'"),
        ({"add": ["new", "amt"]}, "two columns named 'amt'"),
        ({"rename": {"amt": "shop"}}, "two columns named 'shop'"),
        ({"drop": ["amt"], "rename": {"amt": "b"}}, "both dropped and renamed"),
        ({"add": [3]}, "must be a string"),
        ({"add": ["new"], "drop": ["day"]}, "'day' is the time"),
        ({"drop": ["day", "amt", "shop", "height", "zone"]}, "No column would be left"),
    ],
)
def test_a_bad_request_changes_nothing(request_, message):
    model = DriftClassifier(time="day")
    before = pickle.dumps(model.fit(*rows(model)))
    with pytest.raises(ValueError, match=message):
        model.change_columns(**request_)
    assert pickle.dumps(model) == before


def test_other_columns_are_refused_with_the_remedy():
    model = DriftClassifier()
    X, y = rows(model)
    with pytest.raises(NotFittedError):
        model.change_columns(add="new")
    with pytest.raises(ValueError, match="strings as names"):
        model.fit(X[["amt"]].to_numpy(), y).change_columns(add="new")
    with pytest.raises(ValueError, match=r"(?s)- new.*- amt.*change_columns"):
        model.fit(X, y).partial_fit(X.rename(columns={"amt": "new"}), y)
    with pytest.raises(ValueError, match=r"(?s)- amt.*change_columns"):
        model.change_columns(drop="amt").predict(X)
    with pytest.raises(ValueError, match="cannot change its kind"):
        model.set_params(categorical_features=["zone"]).change_columns(add="new")
