"""Models of series: what they forecast, what they may not see, and how they are fed."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.tseries.holiday import Holiday, USLaborDay, USMemorialDay, USThanksgivingDay
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from skdrift import DriftEnsembleClassifier, DriftEnsembleRegressor, DriftRegressor, Ledger
from skdrift._model.series import histories
from skdrift._model.series.described import Past
from skdrift._model.series.features import FORECASTS
from skdrift.river import RiverClassifier, RiverRegressor

START, DAY = pd.Timestamp("2023-01-02"), pd.Timedelta("1D")


def table(Y, times=None):
    """Return the rows of ``Y[time, series]``."""
    n_times, n_series = Y.shape
    times = START + np.arange(n_times) * DAY if times is None else times
    keys = [f"shop {k}" for k in range(n_series)] * n_times
    return pd.DataFrame({"day": np.repeat(times, n_series), "shop": keys}), Y.ravel()


def weekly(n_days=140, sizes=(5, 50, 500, 5000, 20, 200), seed=0):
    rng = np.random.default_rng(seed)
    shapes = rng.uniform(0.5, 1.5, (7, len(sizes)))[np.arange(n_days) % 7]
    return table(sizes * shapes * rng.lognormal(0, 0.05, shapes.shape))


def wandering(n_days, n_series, kept=1.0):
    Y = np.random.default_rng(0).normal(size=(n_days, n_series))
    for t in range(1, n_days):
        Y[t] += kept * Y[t - 1]
    return table(300 + Y)


def new(**options):
    return DriftEnsembleRegressor(series="shop", **options)


def calls(n_rows, size):
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


@pytest.fixture(scope="module")
def fitted():
    X, y = weekly()
    return new().fit(X[:-84], y[:-84]), X[-84:], y[-84:]


def test_every_size_of_series_is_forecast_as_well(fitted):
    model, X, y = fitted
    errors = np.abs(model.predict(X) / y - 1).reshape(-1, 6).mean(axis=0)
    assert errors.max() < 0.06  # The noise alone gives 0.04.
    low, high = model.predict_quantiles(X, [0.1, 0.9]).T
    assert 0.68 < np.mean((low <= y) & (y <= high)) < 0.93
    assert ((high - low) / y).max() < 0.6


def test_predicting_changes_nothing_and_rows_do_not_affect_each_other(fitted):
    model, X, _ = fitted
    before, together = pickle.dumps(model), model.predict(X)
    assert_allclose(model.predict(X[::-1]), together[::-1])
    assert_allclose(model.predict(X[-1:]), together[-1:])
    assert_allclose(model.predict(pl.from_pandas(X)), together)
    assert pickle.dumps(model) == before


def test_equal_keys_of_other_types_name_the_same_series():
    X, y = weekly(30)
    X["shop"] = np.arange(len(y)) % 6
    model = new().fit(X, y)
    for kind in float, "Int8", "category", object:
        assert_array_equal(model.predict(X.astype({"shop": kind})), model.predict(X))


def test_a_pickle_goes_on_as_the_model_does(fitted):
    _, X, y = fitted
    model = new().fit(*(part[:-84] for part in weekly()))
    loaded = pickle.loads(pickle.dumps(model))
    for each in model, loaded:
        each.partial_fit(X[:42], y[:42])
    assert_array_equal(*(each.predict_quantiles(X[42:], [0.2, 0.7]) for each in (model, loaded)))


def test_the_columns_are_those_of_a_plain_calculation():
    y = np.random.default_rng(0).uniform(1, 2, 50)
    places = np.column_stack([np.ones(50), np.arange(50) * 86_400.0])
    seen = histories.Histories().extended(places, y[:, None])
    past = Past.of(seen, places[[49]], places[[40], 1], 0)
    found = dict(zip(past.names, past.values[0, 0, FORECASTS:], strict=True))
    assert found["last"] == y[39]
    assert found["last by week"] == y[35]
    assert found["median by week"] == np.median(y[[35, 28, 21, 14, 7]])
    assert found["mean of 32"] == pytest.approx(pd.Series(y[:40]).ewm(alpha=1 / 32).mean().iloc[-1])


@pytest.mark.parametrize(
    ("holiday", "column"),
    [
        (USMemorialDay, "last by year and weekday"),
        (USLaborDay, "last by year and weekday"),
        (USThanksgivingDay, "last by year and weekday"),
        (Holiday("Eve", month=12, day=24), "last by year"),
        (Holiday("Saint David", month=3, day=1), "last by year"),
    ],
)
def test_a_holiday_is_found_in_earlier_years(holiday, column):
    days = pd.date_range("2001", "2029-12-31", unit="s")
    y = 1.0 + days.isin(holiday.dates(days[0], days[-1]))
    places = np.column_stack([np.ones(len(y)), days.to_numpy().astype(float)])
    rows = np.flatnonzero(y == 2)[8:]
    seen = histories.Histories().extended(places, y[:, None])
    past = Past.of(seen, places[rows], places[rows, 1], 0)
    assert_array_equal(past.values[:, 0, FORECASTS + past.names.index(column)], 2)


@pytest.mark.parametrize(
    ("times", "season"),
    [
        (pd.date_range(START, periods=400, freq="h", tz="Europe/Rome"), 24),
        (pd.date_range(START, periods=240, freq="MS"), 12),
        (pd.date_range(START, periods=240, freq="MS").strftime("%Y-%m-%d"), 12),
        (np.arange(300), 12),
    ],
)
def test_the_season_is_found_from_the_times(times, season):
    rng = np.random.default_rng(0)
    shapes = rng.uniform(10, 30, (season, 8))[np.arange(len(times)) % season]
    X, y = table(shapes + rng.normal(0, 0.5, shapes.shape), times)
    model = new(time="day").fit(X[:-48], y[:-48])
    assert rmse(y[-48:], model.predict(X[-48:])) < 1.2  # The seasons' own is 5.8.


def by_fit(X, y, n):
    return new().fit(X[:n], y[:n])


def by_batches(X, y, n, **options):
    model = new(**options)
    for rows in calls(n, 100):
        model.partial_fit(X[rows], y[rows])
    return model


def with_a_delay(X, y, n):
    return by_batches(X, y, n, delay=100)


def by_fit_with_a_delay(X, y, n):
    return new(delay=100).fit(X[:n], y[:n])


def by_ledger(X, y, n):
    ledger = Ledger(new(), wait="5D")
    for rows in calls(n, 20):
        now, ids = X.day[rows.start], X.index[rows]
        ledger.add(X[rows], id=ids, time=now).label(y[rows], id=ids, time=now + 4 * DAY)
        ledger.advance(now + DAY)
    return ledger


FEEDS = [by_fit, by_batches, with_a_delay, by_fit_with_a_delay, by_ledger]


@pytest.mark.parametrize("feed", FEEDS)
def test_nothing_beats_the_constant_on_noise(feed):
    X, y = table(np.random.default_rng(0).normal(20, 1, (200, 20)))
    model = feed(X, y, 3000)
    assert 0.99 < rmse(y[3000:], model.predict(X[3000:])) / y[3000:].std() < 1.06
    low, high = model.predict_quantiles(X[3000:], [0.1, 0.9]).T
    assert 0.74 < np.mean((low <= y[3000:]) & (y[3000:] <= high)) < 0.9


@pytest.mark.parametrize("feed", FEEDS)
def test_intervals_widen_as_a_random_walk_does(feed):
    X, y = wandering(260, 20)
    low, high = feed(X, y, 3200).predict_quantiles(X[3200:], [0.1, 0.9]).T
    widths = (high - low).reshape(100, 20).mean(axis=1)[[4, 19, 49, 99]]
    assert (np.diff(widths) > 0).all()
    ratios = widths / (2.56 * np.sqrt([5, 20, 50, 100]))
    assert ((ratios > 0.5) & (ratios < 1.5)).all()


def test_a_ledger_learns_rows_with_the_history_that_it_served_them_with():
    X, y = wandering(120, 20)
    for copy, _ in by_ledger(X, y, 2400).estimators_:
        assert 4.5 < 2**copy._model.series.usual_octave < 7  # As they arrive, it would be 1.


@pytest.mark.slow
def test_cross_validation_agrees_with_a_replay():
    X, y = wandering(250, 20, kept=0.9)
    split, model, errors = TimeSeriesSplit(10, test_size=100), new(), []
    scores = cross_val_score(new(), X, y, cv=split, scoring="neg_root_mean_squared_error")
    for rows in calls(len(y), 100):
        if rows.start >= 4000:
            errors.append(rmse(y[rows], model.predict(X[rows])))
        model.partial_fit(X[rows], y[rows])
    assert -scores.mean() == pytest.approx(np.mean(errors), rel=0.04)
    assert np.mean(errors) < 1.7  # The best is 1.53, and the constant's 2.29.


@pytest.mark.parametrize("delay", [0, 50])
def test_river_is_as_good_as_its_labels_allow_and_knows_it(delay):
    X, y = wandering(150, 10)
    rows, model, errors, inside = X.to_dict("records"), RiverRegressor(new()), [], []
    for i, row in enumerate(rows):
        errors.append(model.predict_one(row) - y[i])
        if i >= 1000:
            low, high = model.predict_quantiles_one(row, [0.1, 0.9])
            inside.append(low <= y[i] <= high)
        if i >= delay:
            model.learn_one(rows[i - delay], y[i - delay])
    best = np.sqrt(delay / 10 + 1)
    assert 0.9 < np.sqrt(np.mean(np.square(errors[1000:]))) / best < 1.3
    assert 0.7 < np.mean(inside) < 0.92
    assert model.feature_importances_["shop"] > 0.8
    assert pickle.loads(pickle.dumps(model)).predict_one(rows[-1]) == model.predict_one(rows[-1])


def test_river_refuses_a_first_row_without_the_key():
    model = RiverRegressor(new())
    with pytest.raises(
        ValueError, match=r"names 'shop', but the first row has only \['day', 'Shop"
    ):
        model.learn_one({"day": START, "Shop": "a"}, 1.0)
    model.learn_one({"day": START, "shop": "a"}, 1.0)
    assert model.predict_one({"day": START + DAY, "shop": "a"}) == pytest.approx(1.0, abs=0.1)


def test_river_takes_frames_of_series():
    X, y = weekly()
    model = RiverRegressor(new())
    assert model.predict_many(X[:6]).tolist() == [0.0] * 6
    model.learn_many(X[:-84], pd.Series(y[:-84]))
    assert_allclose(model.predict_many(X[-84:]), y[-84:], rtol=0.3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_follows_each_keys_recent_outcomes(n_classes):
    rng = np.random.default_rng(0)
    states = (rng.random((150, 30)) < 0.05).cumsum(axis=0) + np.arange(30)
    X, y = table(np.array(list("abc"))[states % n_classes])
    losses = []
    for series in "shop", None:
        model, forecasts = DriftEnsembleClassifier(series=series), []
        for rows in calls(len(y), 30):
            if rows.start >= 3000:
                forecasts.append(model.predict_proba(X[rows]))
            model.partial_fit(X[rows], y[rows])
        losses.append(log_loss(y[3000:], np.vstack(forecasts)))
    assert losses[0] < min(0.27, 0.7 * losses[1])  # The best is 0.2.
    river = RiverClassifier(DriftEnsembleClassifier(series="shop"))
    for row, label in zip(X[:600].to_dict("records"), y, strict=False):
        river.predict_proba_one(row)
        river.learn_one(row, label)
    assert np.mean([*map(river.predict_one, X[600:630].to_dict("records"))] == y[600:630]) > 0.8


def test_a_new_key_is_forecast_and_explained_by_its_other_columns():
    rng = np.random.default_rng(0)
    areas = rng.uniform(1, 10, 70)
    X, y = table(30 * areas * rng.lognormal(0, 0.05, (60, 70)))
    X["area"], is_old = np.tile(areas, 60), np.tile(np.arange(70) < 50, 60)
    model = new().fit(X[is_old], y[is_old])
    X, y = X[~is_old][-20:], y[~is_old][-20:]
    assert rmse(y, model.predict(X)) < 0.25 * y.std()
    found = model.explain(X[:5])
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(X[:5]))
    assert np.abs(found.values).sum(axis=0).argmax() == 2


def test_a_history_is_credited_to_its_keys():
    X, y = weekly(60)
    X = X.assign(chain=7, noise=np.random.default_rng(0).normal(size=len(X)))
    model = DriftEnsembleRegressor(series=["shop", "chain"]).fit(X[:-6], y[:-6])
    found = model.explain(X[-6:])
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(X[-6:]))
    assert_allclose(found.values[:, 1], found.values[:, 2])
    assert np.abs(found.values[:, 1:3]).sum() > 0.7 * np.abs(found.values).sum()
    assert model.feature_importances_[1:3].sum() > 0.8


def test_closed_days_gaps_and_a_typo_do_no_harm():
    X, y = weekly(200, sizes=[10, 100, 1000] * 4)
    days, shops = np.divmod(np.arange(len(y)), 12)
    X["open"] = (days > 0) & (days % 7 != 6) & ~((shops == 2) & (days > 90) & (days < 165))
    y = y * X.open.to_numpy()
    given = np.where((days == 183) & (shops == 1), 1e12, y)
    kept = (np.random.default_rng(0).random(len(y)) < 0.9) | (given > 1e9)
    past, future = kept & (days < 186), days >= 186
    forecasts, sizes = new().fit(X[past], given[past]).predict(X[future]), 10 ** (1 + shops % 3)
    errors = np.abs(forecasts - y[future]) / sizes[future]
    by_shop = errors.reshape(14, 12).mean(axis=0)
    assert np.delete(by_shop, 2).max() < 0.12
    assert by_shop[2] < 0.15  # It was closed for ten weeks.
    assert errors.mean() < 0.08
    assert forecasts.min() >= 0


def test_a_closure_that_comes_every_year_is_forecast():
    weeks = pd.date_range(START, periods=190, freq="W")
    is_open = np.isin(weeks.month, range(3, 11))[:, None]
    X, y = table(is_open * np.random.default_rng(0).lognormal(4, 0.05, (190, 12)), weeks)
    forecasts = new().fit(X[: 141 * 12], y[: 141 * 12]).predict(X[141 * 12 :])
    months = X.day[141 * 12 :].dt.month
    assert forecasts[months.isin([12, 1])].mean() < 12
    assert forecasts[months.isin([5, 6, 7])].mean() == pytest.approx(55, rel=0.2)


def test_a_real_jump_is_not_a_typo():
    X, y = weekly(80)
    y = y * np.where((X.shop == "shop 0") & (X.index > 360), 100, 1)
    forecasts = new().fit(X[:-6], y[:-6]).predict(X[-6:])
    assert 0.3 < forecasts[0] / y[-6] < 2


def test_series_of_mostly_zeros_add_up():
    rng = np.random.default_rng(0)
    rates = np.tile([0.0, 0.03, 0.1, 0.3], 10)
    X, y = table((rng.random((200, 40)) < rates) * rng.poisson(8, (200, 40)))
    model = new().fit(X[:-400], y[:-400])
    assert_allclose(model.predict(X[-400:]).reshape(-1, 4).mean(axis=0), 8 * rates[:4], atol=0.35)
    assert model.predict_quantiles(X[-400:], [0.1]).max() == 0


def test_a_single_series_needs_no_key():
    X, y = weekly(300, sizes=[40])
    model = DriftEnsembleRegressor(series=[]).fit(X[["day"]][:-14], y[:-14])
    assert rmse(y[-14:], model.predict(X[["day"]][-14:])) < 3.5


def test_own_estimators_are_pooled_on_the_series_scale():
    X, y = weekly(60)
    X["hint"] = y
    exact = FrozenEstimator(DriftRegressor().fit(X, y))
    exact.estimator.predict = lambda rows: rows.hint.to_numpy()
    model = new(estimators=[("exact", exact)]).fit(X[:-12], y[:-12])
    assert_allclose(model.predict(X[-12:]), y[-12:], rtol=0.03)


def test_the_longest_silent_keys_are_forgotten(monkeypatch):
    monkeypatch.setattr(histories, "MAX_KEYS", 16)
    monkeypatch.setattr(histories, "_MAX_LINES", 128)
    X, y = table(np.ones((40, 3)))
    X["shop"] = [f"{row // 6}, {row % 3}" if row % 3 else "steady" for row in range(120)]
    kept = new().fit(X, y)._model.series.histories.lines
    assert len(kept) <= 16
    assert len(kept[histories.hash_key(["steady"])]) == 8
    assert histories.hash_key(["19, 1"]) in kept
    assert histories.hash_key(["0, 1"]) not in kept


def test_a_missing_time_is_refused_and_changes_nothing(fitted):
    X, y = weekly(10)
    with pytest.raises(ValueError, match="series needs a time, and X has no column of dates"):
        new().fit(X[["shop"]], y)
    with pytest.raises(ValueError, match=r"several: \['day', 'born'\]"):
        new().fit(X.assign(born=START), y)
    with pytest.raises(ValueError, match="series needs a time"):
        new(time=None).fit(X, y)
    with pytest.raises(ValueError, match="series names 'shop'"):
        new().fit(X[["day"]], y)
    model, X, y = fitted
    before, X = pickle.dumps(model), X.assign(day=X.day.mask(X.index == X.index[3]))
    for call in lambda: model.predict(X), lambda: model.partial_fit(X, y):
        with pytest.raises(ValueError, match="'day', is missing in row 3"):
            call()
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="'day', is missing in row 3"):
        Ledger(new(), wait=1).add(X, id=X.index, time=0)


def test_series_cannot_change_along_a_stream():
    X, y = weekly(10)
    for first, then in ("shop", None), (None, "shop"), ("shop", []):
        with pytest.raises(ValueError, match=r"^series cannot change"):
            DriftEnsembleRegressor(series=first).fit(X, y).set_params(series=then).partial_fit(X, y)
