"""Each mend of a call's order, beside the innocent data that looks the same."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from river import ensemble, evaluate, metrics
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import FunctionTransformer

from skdrift import (
    DriftClassifier,
    DriftEnsembleClassifier,
    DriftEnsembleRegressor,
    DriftRegressor,
    Ledger,
    OptimalAdaptivePerceptron,
)
from skdrift.evaluate import backtest
from skdrift.pipeline import make_streaming_pipeline
from skdrift.river import RiverClassifier, RiverRegressor
from tests.support import reloaded

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # Nothing else may be said.
seeds = pytest.mark.parametrize("seed", range(3))
START, DAY = pd.Timestamp("2023-03-01"), pd.Timedelta("1D")


def rmse(forecasts, y):
    return np.sqrt(np.mean((forecasts - y) ** 2))


def risk(model, X):
    return model.predict_proba(X)[:, 1]


def sensors(seed, n_days=160):
    """Twelve sensors a day, whose slope turns round after two thirds; and a week more."""
    rng = np.random.default_rng(seed)
    days = np.arange(n_days + 7).repeat(12)
    X = pd.DataFrame({"born": START - rng.integers(9999, size=len(days)) * DAY})
    X = X.assign(day=START + days * DAY, sensor=np.resize(list("abcdefghijkl"), len(X)))
    X["load"] = rng.normal(size=len(X))
    y = np.where(days < 2 * n_days / 3, 3, -3) * X["load"].to_numpy() + rng.normal(size=len(X))
    return X[:-84], y[:-84], X[-84:], y[-84:]


EXPORTS = {
    "newest first": lambda X, y: np.arange(len(y))[::-1],
    "by sensor": lambda X, y: np.argsort(X["sensor"].to_numpy(), kind="stable"),
    "by sensor, newest first": lambda X, y: np.lexsort([-X.index, X["sensor"]]),
    "each day by its target": lambda X, y: np.lexsort([y, X["day"]]),
    "by class, then by day": lambda X, y: np.argsort(y > 0, kind="stable"),
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("model", [DriftRegressor(), DriftEnsembleClassifier()], ids=repr)
def test_any_export_of_a_dated_history_gives_the_same_model(model, export):
    X, numbers, ask, _ = sensors(0)
    y, method = (numbers > 0, "predict_proba") if hasattr(model, "predict_proba") else (numbers, "")
    rows = EXPORTS[export](X, numbers)
    fitted = clone(model).fit(X, y), clone(model).fit(X.iloc[rows], y[rows])
    assert_array_equal(*(getattr(each, method or "predict")(ask) for each in fitted))


@pytest.mark.parametrize(
    "written",
    [
        lambda day: day.dt.strftime("%Y-%m-%d"),
        lambda day: day.dt.tz_localize("Asia/Tokyo"),
        lambda day: day.dt.date,
        lambda day: day.dt.to_period("D"),
        lambda day: day.mask(day.index % 50 == 7),
    ],
)
def test_the_time_is_found_however_it_is_written(written):
    X, y, ask, truth = sensors(1)
    X, ask = (each.assign(day=written(each["day"])) for each in (X, ask))
    assert rmse(DriftRegressor().fit(X[::-1], y[::-1]).predict(ask), truth) < 1.3


@seeds
def test_a_birthday_or_a_date_of_export_is_not_the_time(seed):
    X, y, ask, _ = sensors(seed)
    X, ask = X.assign(day=START), ask.assign(day=START)
    told = DriftRegressor(time=None).fit(X, y)
    assert_array_equal(DriftRegressor().fit(X, y).predict(ask), told.predict(ask))


@pytest.mark.parametrize("delay", ["auto", 0, 12])
@pytest.mark.parametrize("container", ["pandas", "polars", "array"])
def test_a_named_time_sorts_any_call(container, delay):
    X, y, ask, truth = sensors(2)
    rows, time = np.random.default_rng(0).permutation(len(y)), "day"
    X = X.iloc[rows]
    if container == "polars":
        X, ask = pl.from_pandas(X), pl.from_pandas(ask)
    elif container == "array":
        X, ask, time = *(np.c_[each["load"], each.index // 12] for each in (X, ask)), 1
    model = DriftRegressor(time=time, delay=delay).partial_fit(X, y[rows])
    assert rmse(model.predict(ask), truth) < 1.4


def test_a_bad_time_is_refused_and_changes_nothing():
    X, y, ask, _ = sensors(0, 30)
    model = DriftRegressor(time="day").fit(X, y)
    before = model.predict(ask)
    with pytest.raises(ValueError, match="'day', is missing in row 3"):
        model.partial_fit(X.assign(day=X["day"].mask(X.index == 3)), y)
    for time, message in ("when", "names 'when'"), ("sensor", "'a' in row 0"), ([1], "must be"):
        with pytest.raises(ValueError, match=message):
            model.set_params(time=time).partial_fit(X, y)
    assert_array_equal(model.predict(ask), before)


def test_a_perceptron_fits_in_time_order_and_goes_on_as_the_rows_come():
    X, y, ask, truth = sensors(0)
    X, y = X[::-1], y[::-1] > 0
    assert OptimalAdaptivePerceptron().fit(X, y).score(ask, truth > 0) > 0.7
    assert OptimalAdaptivePerceptron().partial_fit(X, y).score(ask, truth > 0) < 0.3


@pytest.mark.parametrize("export", ["newest first", "by sensor"])
def test_chunks_that_go_back_in_time_are_warned_of_once(export):
    X, y, _, _ = sensors(0)

    def in_chunks(rows):
        model = DriftRegressor()
        for chunk in np.array_split(rows, 6):
            model = reloaded(model.partial_fit(X.iloc[chunk], y[chunk]))

    with pytest.warns(UserWarning, match="back in time") as said:
        in_chunks(EXPORTS[export](X, y))
    assert len(said) == 1
    late = np.random.default_rng(0).exponential(100, len(y))  # Labels that straggle are no fault.
    in_chunks(np.argsort(np.arange(len(y)) + late))


RULES = {
    "a sum": lambda X, noise: X["a"] - X["b"] + noise,
    "little noise": lambda X, noise: 10 * X["a"] + noise,
    "a product": lambda X, noise: 3 * X["a"] * X["b"] + noise,
    "a category": lambda X, noise: X["shop"].map({"x": 0, "y": 3, "z": 1}) + noise,
    "five stars": lambda X, noise: (3 + X["a"] + noise / 2).round().clip(1, 5),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("direction", [1, -1])
def test_a_table_sorted_by_its_target_is_shuffled(rule, direction):
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=list("abc"))
    X["shop"] = rng.choice(list("xyz"), len(X))
    y = RULES[rule](X, rng.normal(size=len(X))).to_numpy()
    errors = [
        rmse(DriftRegressor().fit(X.iloc[rows], y[rows]).predict(X[2000:]), y[2000:])
        for rows in (np.argsort(direction * y[:2000]), np.arange(2000))
    ]
    assert errors[0] < 1.08 * errors[1]


@seeds
@pytest.mark.parametrize("column", ["noise", "counter", "season", "walk", "month"])
def test_a_running_total_is_not(column, seed):
    rng, t = np.random.default_rng(seed), np.arange(1505)
    y, noise = 500.0 + rng.poisson(3, len(t)).cumsum(), rng.normal(size=(2, len(t)))
    columns = {"counter": t, "season": np.sin(t / 300), "walk": noise[1].cumsum()}
    columns |= {"noise": noise[1], "month": (t // 302).astype(str)}
    X = pd.DataFrame({"a": noise[0], "b": columns[column]})
    forecasts = DriftRegressor().fit(X[:1500], y[:1500]).predict(X[1500:])
    assert forecasts.mean() == pytest.approx(y[1500:].mean(), rel=0.03)


def test_a_sorted_target_that_no_column_predicts_is_warned_of():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="If the rows are sorted"):
        DriftRegressor().fit(rng.normal(size=(500, 2)), np.sort(rng.normal(size=500)))


@pytest.mark.parametrize(
    "estimator",
    [DriftRegressor(), make_streaming_pipeline(FunctionTransformer(), DriftRegressor())],
)
def test_a_ledger_and_a_back_test_pass_on_their_times(estimator):
    """Without them, this level would pass for a sorted table, since a noisy column follows it."""
    rng, t = np.random.default_rng(0), np.arange(1000)
    X, y = (t / 300 + rng.normal(size=1000))[:, None], 100.0 + t
    rows = rng.permutation(990)
    ledger = Ledger(estimator, wait=1).add(X[rows], id=rows, time=rows)
    ledger.label(y[rows], id=rows, time=990).advance(995)
    assert rmse(ledger.predict(X[990:]), y[990:]) < 30
    result = backtest({"": estimator}, X, y, time=t, every=990, progress=False)
    assert rmse(result.predictions[""][990:], y[990:]) < 30


def frauds(seed, n_rows=12_000):
    """Return rows with 4% of frauds, whose rule reverses halfway; and 4,000 more."""
    rng = np.random.default_rng(seed)
    X, sign = rng.normal(size=(n_rows + 4000, 3)), np.arange(n_rows + 4000) < n_rows / 2
    y = np.where(sign, 2, -2) * X[:, 0] + rng.logistic(size=len(X)) > 4.6
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


@seeds
@pytest.mark.parametrize("start", [0, 7000, 11_000, 11_985])
def test_a_burst_of_frauds_erases_no_change(start, seed):
    X, y, ask, truth = frauds(seed)
    burst = y | ((np.arange(len(y)) - start) // 15 == 0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore" if start == 11_985 else "error")
        scores = [roc_auc_score(truth, risk(DriftClassifier().fit(X, z), ask)) for z in (y, burst)]
    assert scores[1] > scores[0] - 0.02


@seeds
@pytest.mark.parametrize("place", [0, 0.5, 1])
def test_frauds_that_were_put_together_are_spread_again(place, seed):
    X, y, ask, truth = frauds(seed)
    rows = np.insert(np.flatnonzero(~y), int(place * (~y).sum()), np.flatnonzero(y))
    clean, moved = DriftClassifier().fit(X, y), DriftClassifier().fit(X[rows], y[rows])
    assert log_loss(truth, risk(moved, ask)) < 1.1 * log_loss(truth, risk(clean, ask))


def test_a_history_that_ends_in_a_run_is_warned_of_unless_it_is_dated():
    X, y, ask, _ = frauds(0, 3000)
    y[-150:] = True
    with pytest.warns(UserWarning, match="long run of one class"):
        assert risk(DriftClassifier().fit(X, y), ask).mean() < 0.2
    dated = DriftClassifier(time=3).fit(np.c_[X, range(3000)], y)
    assert risk(dated, np.c_[ask, [3000] * len(ask)]).mean() > 0.6


@seeds
@pytest.mark.parametrize("bots", ["40", "400", "2000", "in turn", "half of 300"])
def test_bots_that_reuse_fingerprints_all_count(bots, seed):
    rng = np.random.default_rng(seed)
    X, y, prints = rng.normal(size=(8000, 3)), rng.random(8000) < 0.3, rng.normal(1, 1, (2000, 3))
    rows = np.flatnonzero(y)[:: 2 if "half" in bots else 1]
    used = np.arange(len(rows)) % 200 if bots == "in turn" else None
    X[rows] = prints[rng.integers(int(bots.split()[-1]), size=len(rows)) if used is None else used]
    model = DriftClassifier().fit(X[:6000], y[:6000])
    assert risk(model, X[6000:]).mean() == pytest.approx(0.3, abs=0.05)


@seeds
@pytest.mark.parametrize("shuffled", [False, True])
def test_copies_that_even_out_the_classes_do_not(shuffled, seed):
    X, y, ask, truth = frauds(seed, 4000)
    X, y, rng = X[2000:], y[2000:], np.random.default_rng(seed)
    rows = np.append(np.arange(2000), rng.choice(np.flatnonzero(y), 2000 - 2 * y.sum()))
    rows = rng.permutation(rows) if shuffled else rows
    model = DriftClassifier().fit(X[rows], y[rows])
    assert risk(model, ask).mean() == pytest.approx(truth.mean(), abs=0.025)


@seeds
def test_no_expert_is_paid_for_recalling_a_row_that_was_given_twice(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, 4))
    y = X[:, 0] + rng.logistic(size=4000) > 0
    losses = [
        log_loss(y[2000:], risk(DriftEnsembleClassifier().fit(X[rows], y[rows]), X[2000:]))
        for rows in (rng.permutation(4000) % 2000, np.arange(2000))
    ]
    assert losses[0] < 1.05 * losses[1]


@pytest.mark.slow
@seeds
@pytest.mark.parametrize("n_broken", [0, 12])
@pytest.mark.parametrize("dated", [False, True])
def test_quiet_days_of_the_same_machines_all_count(dated, n_broken, seed):
    """Some may be broken for good, and all may be listed by the date they were installed."""
    rng, model, risks = np.random.default_rng(seed), DriftClassifier(), []
    X = pd.DataFrame({"age": rng.normal(size=40), "flag": np.arange(40) < n_broken}, dtype=float)
    X = X.assign(installed=START + X.index * DAY) if dated else X
    failed = (rng.random((500, 40)) < 0.003) | (X["flag"] > 0).to_numpy()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The calls keep going back")
        for y in failed:
            risks.append(risk(model.partial_fit(X, y, [False, True]), X)[n_broken:].mean())
    assert np.mean(risks[250:]) < 1.6 * failed[:, n_broken:].mean()


@seeds
@pytest.mark.parametrize("feed", ["dated", "rare", "corrected", "numbers"])
def test_exports_that_overlap_do_not(feed, seed):
    rng, days = np.random.default_rng(seed), np.arange(40).repeat(100)
    X = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["a", "b"])
    y = X["a"].to_numpy() + rng.logistic(size=4000)
    y = y if feed == "numbers" else y > (0 if feed == "corrected" else 4.5)
    X = X.assign(day=START + days * DAY) if feed == "dated" else X
    model, clean = (DriftRegressor() if feed == "numbers" else DriftClassifier() for _ in range(2))
    for today in range(40):
        rows, given = (today - 3 < days) & (days <= today), y.copy()
        if feed == "corrected":
            given[100 * today] ^= True
        model.partial_fit(X[rows], given[rows])
        clean.partial_fit(X[days == today], y[days == today])
    method = "predict" if feed == "numbers" else "predict_proba"
    assert rmse(*(getattr(each, method)(X) for each in (model, clean))) < 0.03


@seeds
@pytest.mark.parametrize("bar", [0, 4])
@pytest.mark.parametrize("classes", [(False, True), (True, False)])
def test_a_call_for_each_class_is_one_batch(classes, bar, seed):
    rng, losses = np.random.default_rng(seed), np.zeros(2)
    model, clean = DriftClassifier(), DriftClassifier()
    for day in range(40):
        X = pd.DataFrame({"a": rng.normal(size=150), "shop": rng.choice(list("xyz"), 150)})
        y = (2 * X["a"] + rng.logistic(size=150) > bar).to_numpy()
        if day > 10:
            losses += [log_loss(y, risk(each, X), labels=[0, 1]) for each in (model, clean)]
        for label in classes:
            model.partial_fit(X[y == label], y[y == label], [False, True])
        clean.partial_fit(X, y, [False, True])
    assert losses[0] < 1.05 * losses[1]


@seeds
@pytest.mark.parametrize("rate", [0.001, 0.05])
def test_an_outage_is_not_and_shows_at_once(rate, seed):
    rng, models = np.random.default_rng(seed), (DriftClassifier(), DriftClassifier(delay=100))
    for y in [*(rng.random((30, 100)) < rate), np.zeros(100, bool), np.ones(100, bool)]:
        X = rng.normal(size=(100, 2))
        risks = [risk(each.partial_fit(X, y, [False, True]), X).mean() for each in models]
    assert risks[0] > 0.7 * risks[1]


@pytest.mark.parametrize("n_chunks", [3, 8, 20])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_chunks_of_a_table_sorted_by_label_are_right_or_warned_of_once(n_classes, n_chunks):
    X, model = np.random.default_rng(0).normal(size=(3000, 3)), DriftClassifier()
    y = X[:, :n_classes].argmax(axis=1)
    with warnings.catch_warnings(record=True, action="always") as said:
        for rows in np.array_split(np.argsort(y, kind="stable"), n_chunks):
            model.partial_fit(X[rows], y[rows])
    assert ["sorted by label" in str(each.message) for each in said] == [True] or (
        not said and model.score(X, y) > 0.9
    )


def wandering(n_rows=2500):
    rng = np.random.default_rng(1)
    X, level = rng.normal(size=(n_rows, 2)), lfilter([0.3], [1, -0.97], rng.normal(size=n_rows))
    return [{"a": a, "b": b} for a, b in X.tolist()], X[:, 0] + level + rng.normal(size=n_rows) / 4


@pytest.mark.parametrize("delay", [1, 150])
def test_a_wrapper_that_predicts_again_hides_no_delay(delay):
    X, y = wandering()
    rows, models = list(zip(X, y.tolist(), strict=True)), [RiverRegressor() for _ in range(3)]
    for model in models[0], ensemble.EWARegressor(models[1:]):
        evaluate.progressive_val_score(rows, model, metrics.RMSE(), delay=delay)
    assert models[1].expert_weights_ == pytest.approx(models[0].expert_weights_)


def test_nor_does_one_that_learns_a_row_twice():
    X, y = wandering()
    rows = list(zip(X, (y > 0).tolist(), strict=True))
    bare, bagged = (
        evaluate.progressive_val_score(rows, model, metrics.LogLoss(), delay=150).get()
        for model in (RiverClassifier(), ensemble.BaggingClassifier(RiverClassifier(), 2, seed=0))
    )
    assert bagged < 1.05 * bare


@pytest.mark.slow
@pytest.mark.parametrize("model", [DriftRegressor(), DriftEnsembleRegressor()], ids=repr)
def test_a_ledger_that_is_advanced_often_is_no_worse(model):
    """Between frequent calls the level hardly moves, but it does while a label is awaited."""
    X, y = wandering(2000)
    X, t = pd.DataFrame(X), np.arange(len(y))
    errors = [
        rmse(result.predictions[""][500:], y[500:])
        for every in (5, 50)
        for result in [
            backtest(
                {"": Ledger(model, wait=50)}, X, y, time=t, delay=50, every=every, progress=False
            )
        ]
    ]
    assert errors[0] < 1.03 * errors[1]
