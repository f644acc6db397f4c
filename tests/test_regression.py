"""The regressors, on targets whose right forecasts are known."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from river import checks, linear_model, preprocessing
from scipy import sparse, stats
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, SGDRegressor
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdrift import DriftClassifier, DriftEnsembleRegressor, DriftRegressor, Ledger
from skdrift.evaluate import backtest, compare, prequential
from skdrift.pipeline import make_streaming_pipeline
from skdrift.river import RiverRegressor

pytestmark = pytest.mark.xdist_group("regression")
both = pytest.mark.parametrize("kind", [DriftRegressor, DriftEnsembleRegressor])


def line(n_rows=3000, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    mean = X @ [2.0, -1.0, 0.0]
    return X, mean + noise * rng.normal(size=n_rows), mean


def in_batches(model, X, y, size=100):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


def order_matters(estimator):
    names = "dense", "sparse"
    reason = "A row of weight 2 is one row in time, and two rows are two."
    return {f"check_sample_weight_equivalence_on_{name}_data": reason for name in names}


@parametrize_with_checks(
    [DriftRegressor(), DriftEnsembleRegressor()], expected_failed_checks=order_matters
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [None, DriftEnsembleRegressor()])
def test_rivers_checks(estimator):
    checks.check_estimator(RiverRegressor(estimator))


def test_a_steady_line_gets_the_least_squares_fit():
    X, y, _ = line()
    X = X * [1e3, 1, 1e-3] + 50
    model, exact = DriftRegressor().fit(X, y), LinearRegression().fit(X, y)
    assert rmse(exact.predict(X), model.predict(X)) < 0.08
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_, atol=1e-6)
    assert not len(model.change_points_)


@both
@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e15, 0), (1, 1.7e9), (-1e150, 0)])
def test_any_unit_or_offset_will_do(kind, unit, offset):
    (X, y, _), (fresh, _, mean) = line(), line(500, 1)
    model = kind().fit(X, unit * y + offset)
    assert rmse(mean, (model.predict(fresh) - offset) / unit) < 0.15
    widths = np.diff(model.predict_quantiles(fresh, [0.1, 0.9])) / abs(unit)
    assert np.median(widths) == pytest.approx(np.diff(stats.norm(0, 0.5).ppf([0.1, 0.9])), rel=0.15)


@both
@pytest.mark.parametrize("row", [0, 1, 2, 5, 1500, 2990])
def test_one_wild_target_harms_no_later_row(kind, row):
    (X, y, _), (fresh, _, mean) = line(), line(500, 1)
    y[row] = 1e12
    model = in_batches(kind(), X, y)
    assert rmse(mean, model.predict(fresh)) < 0.15
    assert np.abs(model.predict_quantiles(fresh, [0.01, 0.99]) - mean[:, None]).max() < 4


@both
def test_a_jump_a_constant_stretch_and_a_trend_are_followed(kind):
    (X, y, _), (fresh, _, mean) = line(), line(500, 1)
    model = in_batches(kind(), X[:1000], np.full(1000, 7.0))
    assert_allclose(model.predict_quantiles(fresh, [0.1, 0.9]), 7.0)
    assert rmse(mean, in_batches(model, X, y).predict(fresh)) < 0.25
    assert rmse(mean + 1e4, in_batches(model, X, y + 1e4).predict(fresh)) < 0.5
    clock = np.column_stack([X, np.arange(3000)])
    model = in_batches(kind(), clock[:2700], y[:2700] + np.arange(2700) / 10)
    assert rmse(y[2700:] + np.arange(2700, 3000) / 10, model.predict(clock[2700:])) < 2


@both
def test_a_reversal_is_dated_and_followed(kind):
    (X, y, _), (fresh, _, mean) = line(), line(500, 1)
    model = in_batches(kind(), X, y * np.repeat([1, -1], 1500))
    assert_allclose(model.change_points_, [1500], atol=20)
    assert rmse(-mean, model.predict(fresh)) < 0.25
    assert model.feature_importances_[2] < 0.05
    assert sum(model.expert_weights_.values()) == pytest.approx(1)


@both
@pytest.mark.parametrize("sign", [1, -1])
def test_rows_sorted_by_the_target_are_mended(kind, sign):
    (X, y, _), (fresh, _, mean) = line(), line(500, 1)
    rows = np.argsort(sign * y)
    assert rmse(mean, kind().fit(X[rows], y[rows]).predict(fresh)) < 0.15
    rows = np.lexsort([sign * y, np.arange(3000) // 100])
    assert rmse(mean, in_batches(kind(), X[rows], y[rows]).predict(fresh)) < 0.15


@both
def test_quantiles_cover_never_cross_and_depend_on_the_row(kind):
    X, _, mean = line(9000)
    spread, levels = np.exp(X[:, 2] / 2), np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    y = mean + spread * np.random.default_rng(1).normal(size=9000)
    model, batches = kind(), np.arange(9000).reshape(45, -1)
    found = [
        model.partial_fit(X[old], y[old]).predict_quantiles(X[new], levels)
        for old, new in pairwise(batches)
    ]
    last, found = found[-1], np.vstack(found[9:])
    assert_allclose((y[2000:, None] <= found).mean(axis=0), levels, atol=0.035)
    assert stats.spearmanr(found[:, -1] - found[:, 0], spread[2000:]).statistic > 0.8
    assert (np.diff(model.predict_quantiles(X, np.linspace(0, 1, 41))) >= 0).all()
    assert_allclose(model.predict_quantiles(X[-1:], levels[::-1]), last[-1:, ::-1])
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.predict_quantiles(X, [10, 90])


def test_counts_with_many_zeros():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 2))
    rate = np.exp(X[:, 0] - 2)
    y = rng.poisson(rate)
    model = DriftEnsembleRegressor().fit(X[:6000], y[:6000])
    assert rmse(y[6000:], model.predict(X[6000:])) < 1.05 * rmse(y[6000:], rate[6000:])
    assert model.predict_quantiles(X, [0.01]).min() == 0


@both
def test_a_raw_table_with_text_and_gaps(kind):
    rng = np.random.default_rng(0)
    shop, mood = rng.integers(40, size=4000), rng.choice(["great", "awful"], 4000)
    filler = rng.integers(1000, size=4000)
    X = pd.DataFrame(
        {
            "shop": [f"s{each}" for each in shop],
            "size": np.where(rng.random(4000) < 0.2, np.nan, rng.normal(size=4000)),
            "note": [
                f"it was {m} on visit w{n} to the shop" for m, n in zip(mood, filler, strict=True)
            ],
        }
    )
    mean = shop % 5 + 3 * (mood == "great") + X["size"].fillna(2)
    model = kind().fit(X[:3500], (mean + rng.normal(size=4000) / 2)[:3500])
    assert rmse(mean[3500:], model.predict(X[3500:])) < 0.45


def test_wide_sparse_rows():
    X, y, mean = line()
    wide = sparse.hstack([X, sparse.random(3000, 5000, 0.001, random_state=0)], format="csr")
    assert rmse(mean[2500:], DriftRegressor().fit(wide[:2500], y[:2500]).predict(wide[2500:])) < 0.4


@both
@pytest.mark.parametrize("bad", [np.nan, np.inf, None, "3"])
def test_a_bad_target_is_refused_by_row_and_nothing_is_learnt(kind, bad):
    X, y, _ = line(300)
    model = kind().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="row 2 of y"):
        model.partial_fit(X[:4], [1.0, 2.0, bad, 4.0])
    assert_array_equal(model.predict(X), before)


@both
def test_a_pickle_goes_on_as_the_model_does(kind):
    X, y, _ = line()
    model = kind().fit(X[:2000], y[:2000])
    models = [model, pickle.loads(pickle.dumps(model))]
    found = [in_batches(m, X[2000:], y[2000:]).predict_quantiles(X, [0.2]) for m in models]
    assert_array_equal(*found)


def test_a_users_own_regressor_earns_its_weight():
    X, y, _ = line()
    own = FrozenEstimator(LinearRegression().fit(X, y))
    model = DriftEnsembleRegressor(estimators=[("own", own)]).fit(X[:200], y[:200])
    assert max(model.expert_weights_, key=model.expert_weights_.get) == "own"


def test_a_classifier_points_to_the_regressor():
    X, y, _ = line(300)
    with pytest.raises(ValueError, match="Regressor"):
        DriftClassifier().fit(X, y)
    with pytest.warns(UserWarning, match="Regressor"):
        DriftClassifier().fit(X, (10 * y).round())


@pytest.mark.parametrize(
    "model", [DriftRegressor(), DriftEnsembleRegressor(), SGDRegressor(random_state=0)]
)
@pytest.mark.parametrize(("size", "delay"), [(1, 0), (1, 7), (25, 25)])
def test_prequential_is_the_plain_loop(model, size, delay):
    X, y, _ = line(200)
    own, expected, learnt = clone(model), np.full(200, np.nan), 0
    for start in range(0, 200, size):
        if (known := start - delay) > learnt:
            own, learnt = own.partial_fit(X[learnt:known], y[learnt:known]), known
        if learnt:
            expected[start : start + size] = own.predict(X[start : start + size])
    result = prequential(model, X, y, size, delay)
    assert_allclose(result.predictions, expected, rtol=1e-9)
    assert result.rmse == pytest.approx(np.sqrt(np.nanmean((expected - y) ** 2)))
    assert result.rolling_error(10)[-1] == pytest.approx(np.abs(expected - y)[-10:].mean())


def test_regressors_of_every_kind_are_compared_and_back_tested():
    X, y, _ = line(1000)
    models = {
        "river": preprocessing.StandardScaler() | linear_model.LinearRegression(),
        "piped": make_streaming_pipeline(StandardScaler(), DriftRegressor()),
    }
    table = compare(models, [(X, y)], batch_size=10, progress=False).to_frame()
    assert table["mae"].between(0.35, 0.6).all()
    with pytest.raises(TypeError, match="cannot be compared"):
        compare([DriftRegressor(), DriftClassifier()], [(X, y)])
    models |= {"batch": LinearRegression(), "ledger": Ledger(DriftRegressor(), wait=50)}
    y[500] = np.nan
    result = backtest(models, X, y, time=np.arange(1000), every=100, progress=False)
    for name, scores in result.scores.items():
        error = np.nanmean(np.abs(result.predictions[name] - y)[100:])
        assert -scores["neg_mean_absolute_error"] == pytest.approx(error)
        assert error < 0.5
    assert result.estimators["piped"].predict_quantiles(X, [0.1, 0.9]).shape == (1000, 2)


def test_a_ledger_of_refunds_that_are_mostly_silent():
    rng = np.random.default_rng(0)
    X, days = rng.normal(size=(6000, 1)), np.arange(6000) // 100
    amount = np.where(rng.random(6000) < 0.3, 20 + 5 * X[:, 0], 0.0)
    told = np.flatnonzero(amount)
    ledger = Ledger(DriftRegressor(), wait=15, default=0)
    ledger.label(amount[told], id=told, time=days[told] + 1)
    for day in range(60):
        ledger.add(X[days == day], id=np.flatnonzero(days == day), time=day).advance(day + 1)
        ledger = pickle.loads(pickle.dumps(ledger))
        if day in (10, 59):
            assert_allclose(ledger.predict([[0.0], [1.0]]), [6, 7.5], rtol=0.25)
            assert ledger.predict_quantiles([[0.0]], [0.3])[0, 0] < 3
    assert is_regressor(ledger)
    assert not hasattr(ledger, "predict_proba")
    ledger.label([amount[told[0]], 1.0], id=told[:2], time=1)
    assert ledger.counts_["contradicted"] == 1
    assert_array_equal(ledger.to_frame().set_index("id")["outcome"][range(4000)], amount[:4000])
