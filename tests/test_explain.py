"""explain, against exact Shapley values; and feature_importances_, against known answers."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import is_regressor
from sklearn.naive_bayes import GaussianNB

from skdrift import (
    DriftClassifier,
    DriftEnsembleClassifier,
    DriftEnsembleRegressor,
    DriftRegressor,
    Ledger,
)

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


def test_the_users_own_estimators_stay_in_the_base():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = DriftEnsembleClassifier(estimators=[("own", GaussianNB())]).fit(X, X[:, 0] > 0)
    found = model.explain(X[:3])
    assert_allclose(found.base_values + found.values.sum(axis=1), served(model, X[:3]), atol=1e-10)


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
