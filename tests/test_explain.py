"""explain, against exact Shapley values; and feature_importances_, against known answers."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import is_regressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skdrift import (
    DriftClassifier,
    DriftEnsembleClassifier,
    DriftEnsembleRegressor,
    DriftRegressor,
    Ledger,
)
from skdrift._model import Model

pytestmark = pytest.mark.xdist_group("regression")
KINDS = [DriftClassifier, DriftEnsembleClassifier, DriftRegressor, DriftEnsembleRegressor]


def served(model, X):
    return model.predict(X) if is_regressor(model) else model.predict_proba(X)


def target_for(model, score):
    return score if is_regressor(model) else np.array(list("zam"))[np.digitize(score, [0, 2])]


def orders(n_rows=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "when": pd.date_range("2024-01-01", periods=n_rows, freq="h"),
            "$price$": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "shop": rng.choice(["a", "b", None], n_rows),
            "note": [
                f"we found it {m} on the whole this time"
                for m in rng.choice(["fine", "poor"], n_rows)
            ],
            "noise": rng.normal(size=n_rows),
        }
    )
    return X, 2 * X["$price$"].fillna(0) + (X["shop"] == "a") + rng.normal(size=n_rows) / 2


@pytest.mark.parametrize("kind", KINDS)
def test_it_adds_up_repeats_and_changes_nothing(kind):
    X, score = orders()
    model = kind().fit(X, target_for(kind(), score))
    before, found = pickle.dumps(model), model.explain(X[:20])
    assert found.feature_names == list(X)
    assert_allclose(found.base_values + found.values.sum(axis=1), served(model, X[:20]), atol=1e-10)
    assert_array_equal(model.explain(X[4:5]).values[0], found.values[4])
    assert pickle.dumps(model) == before
    assert np.abs(found.values).swapaxes(0, 1).reshape(5, -1).sum(axis=1).argmax() == 1
    assert model.explain(X[:0]).values.shape == (0, *found.values.shape[1:])


@pytest.mark.parametrize("n_columns", [3, 5])
def test_it_is_close_to_exact_shapley_values_over_the_training_rows(n_columns):
    X = np.random.default_rng(0).normal(size=(2000, n_columns))
    model = DriftEnsembleRegressor().fit(X, 2 * X[:, 0] * (X[:, 1] > 0) + np.abs(X[:, 2]))
    for row in X[:3]:
        masks = list(itertools.product([False, True], repeat=n_columns))
        worth = {mask: model.predict(np.where(mask, row, X[::4])).mean() for mask in masks}
        exact = [
            sum(
                (worth[(*mask[:j], True, *mask[j + 1 :])] - worth[mask])
                / (n_columns * math.comb(n_columns - 1, sum(mask)))
                for mask in masks
                if not mask[j]
            )
            for j in range(n_columns)
        ]
        assert_allclose(model.explain([row]).values[0], exact, atol=0.15)


def test_a_linear_models_values_are_its_terms():
    X = np.random.default_rng(0).normal(5, 1, size=(2000, 6))
    model = DriftRegressor().fit(X, X @ np.arange(6.0))
    values = model.explain(X[:2]).values
    assert_allclose(values[0] - values[1], model.coef_ * (X[0] - X[1]), atol=1e-9)
    assert_allclose(values, np.arange(6) * (X[:2] - 5), atol=0.25)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_wide_sparse_rows(kind):
    X = sparse.random(600, 3000, 0.002, format="lil", random_state=0)
    X[::2, 7] = 1.0
    model = kind().fit(X := X.tocsr(), np.arange(600) % 2)
    found = model.explain(X[:2])
    assert_allclose(found.base_values + found.values.sum(axis=1), served(model, X[:2]), atol=1e-9)
    assert found.values[0, :, 0].argmax() == 7


def test_a_block_takes_few_forecasts_in_few_calls(monkeypatch):
    X = np.random.default_rng(0).normal(size=(600, 9))
    model, serve, sizes = DriftEnsembleRegressor().fit(X, X[:, 0]), Model.serve, []

    def counted(self, rows, given):
        sizes.append(len(rows.dense))
        return serve(self, rows, given)

    monkeypatch.setattr(Model, "serve", counted)
    found = model.explain(X[:300])
    assert sum(sizes) < 240 * 300
    assert len(sizes) < 5
    assert_array_equal(model.set_params(n_jobs=2).explain(X[250:300]).values, found.values[250:])


def test_an_estimator_that_learns_along_leaves_nothing_in_the_base():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = DriftEnsembleClassifier(estimators=[("own", GaussianNB())]).fit(X, X[:, 0] > 0)
    found = model.explain(X[:3])
    assert_allclose(found.base_values + found.values.sum(axis=1), served(model, X[:3]), atol=1e-10)
    assert np.ptp(found.base_values, axis=0).max() < 1e-12


def knowing(n_rows=300):
    """Return rows, the terms of their targets, and an estimator that knows those exactly."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": rng.normal(size=4000),
            "size": rng.choice([1, 3, 7], 4000),
            "shop": rng.choice(["x", "y", "z"], 4000),
            "flag": rng.random(4000) < 0.5,
            "when": pd.date_range("2024-01-01", periods=4000, freq="h"),
        }
    )
    terms = np.column_stack(
        [2 * X["a"], 3 * (X["size"] == 3), 2 * (X["shop"] == "y"), X["flag"], np.zeros(4000)]
    ).astype(float)
    encoder = make_column_transformer((OneHotEncoder(), [1, 2]), (StandardScaler(), [0, 3]))
    own = make_pipeline(encoder, LinearRegression()).fit(X, terms.sum(axis=1))
    return X[:n_rows], terms[:n_rows], [("own", FrozenEstimator(own))]


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        lambda X: X.astype({"shop": "category"}),
        pl.from_pandas,
        lambda X: pl.from_pandas(X).cast({"shop": pl.Categorical}),
    ],
)
def test_what_a_frozen_estimator_adds_goes_to_its_columns(convert):
    X, terms, own = knowing()
    model = DriftEnsembleRegressor(estimators=own).fit(convert(X), terms.sum(axis=1))
    assert model.expert_weights_["own"] > 0.8
    found = model.explain(convert(X[:20]))
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(convert(X[:20])))
    assert_allclose(found.values, (terms - terms.mean(axis=0))[:20], atol=0.1)
    alone = pickle.loads(pickle.dumps(model)).explain(convert(X[4:5]))
    assert_allclose(alone.values[0], found.values[4], atol=1e-9)


@pytest.mark.parametrize(
    "convert",
    [np.array, np.ndarray.tolist, sparse.csr_matrix, lambda X: pa.table([*X.T], names=[*"abc"])],
)
def test_a_frozen_estimator_of_plain_numbers(convert):
    X = np.random.default_rng(0).poisson(2, (300, 3))
    own = FrozenEstimator(LinearRegression().fit(convert(X), y := X @ [1.0, -2, 0]))
    model = DriftEnsembleRegressor(estimators=[("own", own)]).fit(convert(X), y)
    expected = (X[:1] - X.mean(axis=0)) * [1, -2, 0]
    assert_allclose(model.explain(convert(X[:1])).values, expected, atol=0.1)


@pytest.mark.parametrize("unknown", ["ignore", "error"])
def test_a_frozen_estimator_of_text_and_a_large_category(unknown):
    rng = np.random.default_rng(0)
    city, is_good = rng.integers(40, size=1200), rng.random(1200) < 0.5
    notes = np.where(is_good, "the parcel that came was very good", "the parcel that came was bad")
    X, y = pd.DataFrame({"city": [f"c{c}" for c in city], "note": notes}), city % 5 + 3.0 * is_good
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown=unknown), ["city"]), (CountVectorizer(), "note")
    )
    own = FrozenEstimator(make_pipeline(encoder, Ridge(1e-3)).fit(X, y))
    model = DriftEnsembleRegressor(estimators=[("own", own)]).fit(X, y)
    found = model.explain(X[:50])
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(X[:50]), atol=1e-9)
    assert np.ptp(found.base_values) < 1e-9
    assert np.ptp(found.values - np.c_[city % 5, 3 * is_good][:50], axis=0).max() < 0.2


def test_a_frozen_estimator_in_a_model_of_series():
    rng = np.random.default_rng(0)
    days, shops = np.divmod(np.arange(600), 3)
    X = pd.DataFrame({"day": days, "shop": shops, "price": rng.normal(size=600)})
    y = 50.0 + 100 * shops + 5 * X["price"]
    own = [("own", FrozenEstimator(LinearRegression().fit(X, y)))]
    model = DriftEnsembleRegressor(estimators=own, series="shop", time="day").fit(X[:-3], y[:-3])
    found = model.explain(X[-3:])
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(X[-3:]))
    assert_allclose(found.values[:, 2], 5 * X["price"][-3:], atol=1)
    draw_with_shap(found, ["shop"])


def draw_with_shap(found, columns):
    shap = pytest.importorskip("shap")
    from matplotlib import pyplot

    converted = found.to_shap()
    assert isinstance(converted, shap.Explanation)
    assert_array_equal(converted.values, found.values)
    assert_array_equal(converted.base_values, found.base_values)
    one = converted if found.output_names is None else converted[..., 1]
    pyplot.switch_backend("agg")
    for plot, part in [
        (shap.plots.waterfall, one[0]),
        (shap.plots.bar, one),
        (shap.plots.beeswarm, one),
        *((shap.plots.scatter, one[:, column]) for column in columns),
    ]:
        plot(part, show=False)
        pyplot.gcf().canvas.draw()
        pyplot.close("all")
    return converted


@pytest.mark.parametrize(
    ("kind", "convert"), [(DriftClassifier, pd.DataFrame), (DriftRegressor, pl.from_pandas)]
)
def test_shap_plots_mixed_columns(kind, convert):
    X, score = orders()
    X = X.rename(columns={"$price$": "price"}).assign(flag=X["noise"] > 1)
    X.loc[3, "when"] = pd.NaT
    found = kind().fit(convert(X), target_for(kind(), score)).explain(convert(X[:60]))
    converted = draw_with_shap(found, X)
    assert_array_equal(converted.data[:, 1], X["price"][:60])
    assert converted.display_data[:, 2].tolist() == X["shop"][:60].fillna("missing").tolist()


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_shap_plots_matrices(convert):
    X = np.random.default_rng(0).poisson(1, (300, 4))
    rows = convert(X[:40])
    found = DriftClassifier().fit(convert(X), X[:, 0] > 0).explain(rows)
    rows *= 0
    assert_array_equal(draw_with_shap(found, ["x0"]).data, X[:40])


@pytest.mark.parametrize("kind", [DriftClassifier, DriftRegressor])
def test_through_a_ledger(kind):
    X, score = orders()
    y, ledger = target_for(kind(), score.to_numpy()), Ledger(kind(), wait=200)
    for rows in np.arange(1500).reshape(15, -1):
        ledger.add(X.iloc[rows], id=rows, time=rows).label(y[rows], id=rows, time=rows + 10)
        ledger.advance(rows[-1])
    found = ledger.explain(X[:3])
    assert_allclose(found.base_values + found.values.sum(axis=1), served(ledger, X[:3]))
    assert_allclose(found.base_values[0], found.base_values[1], atol=1e-10)
    assert_array_equal(draw_with_shap(found, []).data[:, 4], X["noise"][:3])


def test_the_waterfall_runs_from_the_base_to_the_forecast():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 14))).add_prefix("$")
    model = DriftClassifier().fit(X, X["$3"] > 0)
    found, ax = model.explain(X[:2]), Figure().subplots()
    first, *_, last = found.plot(1, ax=ax).patches
    assert first.get_x() == pytest.approx(found.base_values[1, 1])
    assert last.get_x() + last.get_width() == pytest.approx(model.predict_proba(X[1:2])[0, 1])
    assert [label.get_text() for label in ax.get_yticklabels()][::9] == ["5 other columns", r"\$3"]
    with pytest.raises(ValueError, match="label must be one of"):
        found.plot(label="yes", ax=ax)


@pytest.mark.parametrize("kind", KINDS[1::2])
@pytest.mark.parametrize("rule", [lambda a, b: 4 * a * b, lambda a, b: 2 * abs(a) - 2.5, np.add])
def test_a_column_of_noise_gets_little_importance(kind, rule):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    score = rule(X[:, 0], X[:, 1]) * np.repeat([1, -1], 2000)
    y = score + rng.normal(size=4000) if is_regressor(kind()) else rng.random(4000) < expit(score)
    assert kind().fit(X, y).feature_importances_[2] < 0.05


def test_the_usual_rows_do_not_lean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 15))
    model = DriftEnsembleRegressor().fit(X, X[:, :4].sum(axis=1) + rng.normal(size=2000) / 10)
    np.testing.assert_allclose(model.explain(X[:3]).values[:, :4], X[:3, :4], atol=0.12)


@pytest.mark.parametrize("kind", KINDS)
def test_a_number_and_a_noisy_template_share_the_importance(kind):
    rng = np.random.default_rng(0)
    a, is_good = rng.normal(size=1500), rng.random(1500) < 0.5
    shops = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 1500)
    notes = np.where(is_good, "the parcel was good, from shop ", "the parcel was bad, from shop ")
    X, y = (
        pd.DataFrame({"a": a, "note": np.char.add(notes, shops)}),
        2 * a + 3 * is_good + rng.normal(size=1500),
    )
    model = kind().fit(X, y if is_regressor(kind()) else y > 1.5)
    assert model.feature_importances_.min() > 0.2
