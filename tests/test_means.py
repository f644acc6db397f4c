"""A regressor's forecast is the mean, and is one that could come true."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from river.time_series import SNARIMAX
from scipy import sparse

from skdrift import DriftEnsembleRegressor, DriftRegressor
from skdrift.river import RiverRegressor

both = pytest.mark.parametrize("kind", [DriftRegressor, DriftEnsembleRegressor])


def rmse(forecasts, y):
    return np.sqrt(np.mean((np.asarray(forecasts) - y) ** 2))


def refunds(share, sigma, n_rows=24_000):
    rng = np.random.default_rng(11)
    X = rng.normal(size=(n_rows, 3))
    happens = rng.random(n_rows) < share * (1 + np.tanh(X[:, 0]))
    return X, happens * 250 * rng.lognormal(0, sigma, n_rows)


@both
@pytest.mark.parametrize(("share", "sigma"), [(0.04, 1.2), (0.006, 0.3)])
def test_rare_large_amounts_add_up(kind, share, sigma):
    X, y = refunds(share, sigma)
    assert kind().fit(X, y).predict(X[:6000]).mean() == pytest.approx(y.mean(), rel=0.15)
    model, total = kind().fit(X[:4000], y[:4000]), 0.0
    for start in range(4000, len(y), 1000):
        day = slice(start, start + 1000)
        total += model.predict(X[day]).sum()
        model.partial_fit(X[day], y[day])
    assert total == pytest.approx(y[4000:].sum(), rel=0.15)


@both
def test_a_typo_among_rare_amounts_does_no_harm(kind):
    X, y = refunds(0.02, 0.5, 8000)
    spoilt = np.where(np.arange(len(y)) == 7000, 1e12, y)
    clean = kind().fit(X, y).predict(X).mean()
    assert kind().fit(X, spoilt).predict(X).mean() == pytest.approx(clean, rel=0.05)


@both
def test_forecasts_are_negative_only_once_a_target_has_been(kind):
    rng = np.random.default_rng(2)
    X = rng.uniform(0, 4, (3000, 1))
    model = kind().fit(X, rng.poisson(np.exp(3 - 2 * X[:, 0])))
    assert model.predict(X + 1).min() >= 0
    assert model.predict_quantiles(X + 1, [0.01, 0.5]).min() >= 0
    for rows in np.split(X, 10):
        model.partial_fit(rows, rng.normal(-12, 1, len(rows)))
    assert model.predict(X).mean() == pytest.approx(-12, abs=1)
    assert model.predict_quantiles(X, [0.1]).max() < 0


@both
@pytest.mark.parametrize("delay", [5, 20])
def test_intervals_cover_a_trend_with_a_number_for_delay(kind, delay):
    X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=900)})
    y = 40 + 0.5 * np.arange(900) + np.random.default_rng(4).normal(0, 3, 900)
    model, covered, central = kind(delay=delay).fit(X[:500], y[:500]), [], []
    for rows in (slice(start, start + delay) for start in range(500, 900, delay)):
        (low, high), mean = model.predict_quantiles(X[rows], [0.1, 0.9]).T, model.predict(X[rows])
        covered += [*(low <= y[rows]) & (y[rows] <= high)]
        central += [*(low < mean) & (mean < high)]
        model.partial_fit(X[rows], y[rows])
    # The delay is taken for that of every row, and a batch's first rows have less.
    assert np.mean(covered) == pytest.approx(0.8, abs=0.12)
    assert np.mean(central) > 0.99


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_large_values_of_a_skewed_input_are_followed_and_a_wild_one_does_no_harm(layout):
    rng = np.random.default_rng(5)
    X = np.c_[rng.normal(size=9000), rng.pareto(2.0, 9000)]
    y = X @ [1, -3] + rng.normal(size=9000)
    X[6500, 1] = X[6000, 0] = 1e9
    model = DriftRegressor().fit(layout(X[:7000]), y[:7000])
    assert rmse(model.predict(layout(X[7000:])), y[7000:]) < 1.3
    assert abs(model.predict(layout([[1e9, 1.0]]))[0]) < 10


def test_large_values_whose_effect_levels_off_are_not_followed():
    rng = np.random.default_rng(5)
    X = rng.lognormal(0, 1.5, (8000, 1))
    model = DriftRegressor().fit(X, np.minimum(X[:, 0], 15) + rng.normal(size=8000))
    assert model.predict([[1000.0]])[0] < 40


@pytest.mark.parametrize("seed", range(8))
def test_an_irrelevant_column_in_another_unit_is_not_extrapolated(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, 4))
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(0, 0.5, 4000)
    X[3000:, 3] *= 1e6
    model = DriftRegressor().fit(X[:3000], y[:3000]).partial_fit(X[3000:3050], y[3000:3050])
    assert rmse(model.predict(X[3050:]), y[3050:]) < 0.6


@both
def test_the_first_hour_of_a_clock_is_not_extrapolated(kind):
    rng, errors = np.random.default_rng(6), []
    x = rng.normal(size=1200)
    y = 5 + 2 * x + rng.normal(size=1200)
    times = [dt.datetime(2023, 5, 2, 7) + dt.timedelta(seconds=8 * i) for i in range(1200)]
    for rows in [{"x": v} for v in x], [{"x": v, "at": t} for v, t in zip(x, times, strict=True)]:
        model, forecasts = RiverRegressor(kind()), []
        for i, row in enumerate(rows):
            forecasts.append(model.predict_one(row))
            if i >= 250:
                model.learn_one(rows[i - 250], y[i - 250])
        errors.append(rmse(forecasts[270:], y[270:]))
    assert errors[1] < 1.35 * errors[0]


def test_lags_that_start_late_do_not_bend_the_line():
    y = 100 + 5 * np.sin(np.arange(500) * np.pi / 5) + np.random.default_rng(7).normal(0, 0.2, 500)
    errors = []
    for regressor in None, RiverRegressor():
        model, forecasts = SNARIMAX(p=10, d=0, q=0, regressor=regressor), []
        for value in y:
            forecasts += model.forecast(1)
            model.learn_one(value)
        errors.append(rmse(forecasts[200:], y[200:]))
    assert errors[1] < min(errors[0], 0.35)
