"""The ensembles meet a column's first gaps, and hundreds of classes."""

import pickle

import numpy as np
import pandas as pd
import pytest

from skdrift import DriftClassifier, DriftEnsembleClassifier, DriftEnsembleRegressor, DriftRegressor
from skdrift.river import RiverClassifier, RiverRegressor
from tests.support import reloaded

GAPS = {"none": [], "a handful": [90, 400, 800, 1100], "the latest": list(range(1488, 1500))}


def rows_with_gaps(gaps):
    """Return 1,500 rows with gaps at these places, 300 more that all have one, and the targets."""
    rng = np.random.default_rng(1)
    X = rng.normal([20, 0], [5, 1], (1800, 2))
    X[gaps, 0] = 20 + np.resize([-5, 5], len(gaps))  # So that they say nothing, even by chance.
    y = X[:, 0] - 20 + 4 * (abs(X[:, 1]) - 0.8)
    X[gaps, 0] = X[1500:, 0] = np.nan
    return X[:1500], y[:1500], X[1500:], y[1500:]


@pytest.mark.parametrize("gaps", GAPS.values(), ids=GAPS)
@pytest.mark.parametrize("make", [DriftEnsembleRegressor, DriftRegressor])
@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame])
def test_a_gap_is_a_usual_number(make, gaps, table):
    X, y, new, truth = rows_with_gaps(gaps)
    model = make().fit(table(X), y)
    assert np.sqrt(np.mean((model.predict(table(new)) - truth) ** 2)) < 6.5


@pytest.mark.parametrize("gaps", GAPS.values(), ids=GAPS)
@pytest.mark.parametrize("make", [DriftEnsembleClassifier, DriftClassifier])
def test_a_gap_leaves_the_mean_risk(make, gaps):
    X, y, new, _ = rows_with_gaps(gaps)
    assert 0.25 < make().fit(X, y > 0).predict_proba(new)[:, 1].mean() < 0.75


def test_a_gap_in_a_dict_is_a_usual_value():
    X, y, new, _ = rows_with_gaps([])
    numbers = RiverRegressor(DriftEnsembleRegressor())
    classes = RiverClassifier(DriftEnsembleClassifier())
    for (a, b), target in zip(X.tolist(), y.tolist(), strict=True):
        numbers.learn_one({"a": a, "b": b}, target)
        classes.learn_one({"a": a, "b": b}, target > 0)
    rows = [{"a": None, "b": b} for b in new[:, 1].tolist()]
    assert abs(np.mean([numbers.predict_one(x) for x in rows])) < 1
    assert 0.3 < np.mean([classes.predict_proba_one(x)[True] for x in rows]) < 0.7


def test_predicting_a_first_gap_changes_nothing():
    X, y, new, _ = rows_with_gaps([])
    model = DriftEnsembleRegressor(delay=0).fit(X, y)
    before = pickle.dumps(model)
    found = model.predict(new)
    assert pickle.dumps(model) == before
    np.testing.assert_array_equal(reloaded(model).predict(new), found)


def test_gaps_that_matter_are_learnt():
    gaps = np.arange(700, 1500, 10)
    X, y, new, _ = rows_with_gaps(gaps)
    y[gaps] = 20 * np.sign(X[gaps, 1])
    found = DriftEnsembleRegressor().fit(X, y).predict(new)
    assert np.mean(found * np.sign(new[:, 1])) > 12


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:y holds 250 different numbers")
@pytest.mark.parametrize("announced", [False, True])
def test_accuracy_holds_past_256_classes(announced):
    rng = np.random.default_rng(2)
    centres = rng.normal(size=(270, 8))
    y = np.append(rng.integers(250, size=1500), rng.integers(270, size=1300))
    X = centres[y] * rng.choice([-1, 1], (2800, 1)) + 0.05 * rng.normal(size=(2800, 8))
    model = DriftEnsembleClassifier()
    model.partial_fit(X[:1500], y[:1500], classes=np.arange(270) if announced else None)
    model = reloaded(model.partial_fit(X[1500:2500], y[1500:2500]))
    is_right = model.predict(X[2500:]) == y[2500:]
    assert is_right.mean() > 0.9
    assert is_right[y[2500:] > 255].mean() > 0.5
