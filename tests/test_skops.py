"""skops, which is MLflow's format, must give back what pickle does."""

import datetime as dt
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_regressor
from sklearn.naive_bayes import GaussianNB

import skdrift
from skdrift.river import RiverClassifier, RiverRegressor

skops = pytest.importorskip("skops.io")

N_ROWS = 300
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "at": pd.date_range("2024-03-25", periods=N_ROWS, freq="h", tz="Europe/Rome"),
        "amount": np.where(RNG.random(N_ROWS) < 0.1, np.nan, RNG.normal(size=N_ROWS)),
        "shop": RNG.choice(["web", "1", "null", None], N_ROWS),
        "mail": [f"name{i % 90}" for i in range(N_ROWS)],
        "code": pd.Categorical(RNG.choice([1.5, 2, np.nan], N_ROWS)),
        "took": pd.to_timedelta(RNG.integers(100, size=N_ROWS), unit="s"),
        "born": [dt.date(1990, 1, 1 + i % 28) for i in range(N_ROWS)],
    }
)
NOTED = TABLE.assign(note=[f"the parcel {i} came late and it was wet too" for i in range(N_ROWS)])
LABELS = (TABLE.amount > 0).to_numpy()


def round_trip(model):
    saved = skops.dumps(model)
    return skops.loads(saved, trusted=skops.get_untrusted_types(data=saved))


def cases():
    for name in sorted(set(skdrift.__all__) - {"Ledger"}):
        if name == "IntervalTracker":
            yield skdrift.IntervalTracker(), TABLE[["amount"]].fillna(0)
        elif name == "SlidingWindowClassifier":
            yield skdrift.SlidingWindowClassifier(GaussianNB()), TABLE[["amount"]].fillna(0)
            yield skdrift.SlidingWindowClassifier(skdrift.DriftClassifier()), NOTED
        else:
            yield getattr(skdrift, name)(), NOTED if name.startswith("Drift") else TABLE
    yield skdrift.DriftClassifier(class_weight={False: 1, True: 9}), TABLE
    yield skdrift.DriftEnsembleRegressor(series="shop", time="at"), TABLE


@pytest.mark.parametrize(("model", "X"), [*cases()], ids=lambda each: type(each).__name__)
def test_an_estimator_comes_back_whole(model, X):
    y = 1.0 * LABELS if is_regressor(model) else LABELS
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        loaded = round_trip(model.fit(X[:200], y[:200]))
        assert repr(loaded) == repr(model)
        method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
        both = loaded, pickle.loads(pickle.dumps(model))
        assert_array_equal(
            *(getattr(each.partial_fit(X[200:], y[200:]), method)(X) for each in both)
        )


@pytest.mark.parametrize("estimator", [skdrift.DriftClassifier(), skdrift.DriftRegressor()])
def test_a_ledger_comes_back_with_its_pending_rows(estimator):
    y, ids = LABELS * (1.0 if is_regressor(estimator) else 1), [f"o{i}" for i in range(N_ROWS)]
    ledger = skdrift.Ledger(estimator, wait="2D", default=0).add(NOTED, id=ids, time=TABLE["at"])
    ledger.label(y, id=ids, time=TABLE["at"]).advance(TABLE["at"][150])
    loaded, end = round_trip(ledger), TABLE["at"].max() + pd.Timedelta("3D")
    assert_array_equal(loaded.advance(end).predict(NOTED), ledger.advance(end).predict(NOTED))
    pd.testing.assert_frame_equal(loaded.to_frame(), ledger.to_frame())


@pytest.mark.parametrize("make", [RiverClassifier, RiverRegressor])
def test_a_river_model_comes_back_whole(make):
    model, rows = make(), TABLE.drop(columns="code").to_dict("records")
    for row, label in zip(rows, LABELS.tolist(), strict=True):
        model.learn_one(row, label)
    assert list(map(round_trip(model).predict_one, rows)) == list(map(model.predict_one, rows))
