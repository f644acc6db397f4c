"""Models of series in backtest, the report and the command, against loops written by hand."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skdrift import DriftEnsembleRegressor, Ledger
from skdrift._report.command.main import run_report
from skdrift._report.history import read_history
from skdrift._report.naive import seasonal_groups, seasonal_naive
from skdrift.evaluate import backtest, drift_report
from skdrift.river import RiverRegressor


def sales(n_periods=56, freq="D"):
    """Return three shops of different sizes, from a Monday on."""
    rng, step = np.random.default_rng(0), np.arange(n_periods).repeat(3)
    shop = np.tile([30, 10, 20], n_periods)
    day = pd.date_range("2024-01-01", periods=n_periods, freq=freq)[step]
    y = shop * (2 + step % 7) + rng.normal(size=len(step))
    return pd.DataFrame({"day": day, "shop": shop, "price": rng.normal(size=len(y)), "y": y})


def run(model, X, y="y", time="day", every="1W"):
    models = {"ours": model, "other": DummyRegressor()}
    return backtest(models, X, y, time=time, every=every, progress=False)


@pytest.mark.parametrize("kind", ["dates", "zoned", "numbers"])
@pytest.mark.parametrize("given", ["name", "array", "both"])
def test_backtest_agrees_with_a_loop(kind, given):
    frame, every = sales()[["shop", "price", "day", "y"]], 7 if kind == "numbers" else "1W"
    if kind != "dates":
        zoned = frame.day.dt.tz_localize("Asia/Tokyo")
        frame["day"] = zoned if kind == "zoned" else np.arange(len(frame)) // 3
    X, model = frame.drop(columns="y"), DriftEnsembleRegressor(series="shop", time="day")
    expected = np.full(len(X), np.nan)
    for start in range(21, len(X), 21):
        model.partial_fit(X[start - 21 : start], frame.y[start - 21 : start])
        expected[start : start + 21] = model.predict(X[start : start + 21])
    table = frame.drop(columns="day") if given == "array" else frame
    model = DriftEnsembleRegressor(series="shop")
    result = run(model, table, time="day" if given == "name" else frame.day, every=every)
    assert_allclose(result.predictions["ours"], expected)
    assert result.estimators["other"].n_features_in_ == 2 + (given == "both")
    assert model.time == "auto"


WRAPPERS = {
    "pipeline": lambda model: make_pipeline(FunctionTransformer(), model),
    "ledger": lambda model: Ledger(model, wait="1D"),
    "river": RiverRegressor,
    "frozen": lambda model: FrozenEstimator(model.fit(sales().drop(columns="y"), sales().y)),
    "named": lambda model: model.set_params(time="day"),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_backtest_finds_the_model_in_a_wrapper(wrap):
    frame = sales()
    result = run(wrap(DriftEnsembleRegressor(series="shop")), frame)
    assert (result.predictions["ours"] - frame.y)[-21:].abs().mean() < 10


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.table, lambda X: X.to_dict("records"), pd.DataFrame.to_numpy],
    ids=["polars", "arrow", "dicts", "array"],
)
def test_backtest_adds_the_time_to_any_container(convert):
    frame = sales()
    X = convert(frame[["shop", "price"]])
    model = DriftEnsembleRegressor(series=0 if isinstance(X, np.ndarray) else "shop")
    result = run(model, X, frame.y, frame.day.to_numpy())
    assert (result.predictions["ours"] - frame.y)[-21:].abs().mean() < 10


@pytest.mark.parametrize(
    ("freq", "n_known", "places"),
    [
        ("D", 30, lambda t: [t.weekday()]),
        ("h", 100, lambda t: [(t.weekday(), t.hour), t.hour]),
        ("W", 70, lambda t: [(t - pd.Timestamp("2024")).days // 7 % 52]),
        ("MS", 15, lambda t: [t.month]),
    ],
)
def test_seasonal_naive_agrees_with_a_search(freq, n_known, places):
    frame = sales(2 * n_known, freq).sample(frac=0.8, random_state=0)
    frame.loc[frame.day == frame.day.max(), "shop"] += 1
    history = read_history(frame, "y", "day", None, None, series="shop")
    rows = list(history.data.X.assign(y=history.y).itertuples())
    known, start = np.arange(0, 2 * n_known, 2), 2 * n_known

    def search(row):
        own = [rows[i] for i in known[::-1] if rows[i].shop == row.shop]
        alike = [r for k, at in enumerate(places(row.day)) for r in own if places(r.day)[k] == at]
        return (alike + own)[0].y if own else history.y[known].mean()

    given = seasonal_naive(history, seasonal_groups(history), known, slice(start, None))
    assert_allclose(given, [search(row) for row in rows[start:]])


def test_the_report_holds_labels_back_from_seasonal_naive():
    frame = sales(140)
    report = drift_report(frame, "y", time="day", series=["shop"], delay="7D", progress=False)
    history, result = report._findings.history, report._findings.backtest
    asked = history.data.X[result.first :]
    source = frame.set_index("y").loc[result.forecasts["naive"]]
    assert_array_equal(source.shop, asked.shop)
    assert str(result.every) == "month"
    mondays = pd.date_range("2024", periods=5, freq="WOM-1MON")  # The first of each month.
    update = mondays[mondays.searchsorted(asked.day, "right") - 1].to_numpy()
    weeks = (asked.day - update).dt.days // 7 + 2  # The first such day whose label had come.
    assert_array_equal(source.day, asked.day - pd.to_timedelta(7 * weeks, "D"))
    assert history.columns[1].kind == "category"
    assert "day" not in report.shifted_columns
    assert "than that of seasonal naive" in report.to_html()


def test_seasonal_naive_of_classes_is_never_sure():
    frame = sales(140).assign(y=lambda f: f.y > 100)
    result = drift_report(frame, "y", time="day", series="shop", progress=False)._findings.backtest
    assert result.forecasts["naive"].min() > 0
    assert_allclose(result.forecasts["naive"].sum(axis=1), 1)
    assert result.scores["log-loss"]["naive"] < result.scores["log-loss"]["constant"] / 2


def test_the_report_takes_arrays_and_plain_numbers():
    frame = sales()
    X, time = frame[["shop", "price"]].to_numpy(), np.arange(len(frame)) // 3
    assert "seasonal naive" in str(drift_report(X, frame.y, time=time, series=0, progress=False))


def test_the_report_refuses_what_is_no_series():
    with pytest.raises(ValueError, match="series needs time"):
        drift_report(sales(), "y", series=[])
    for key in ("shpo", "y", "day"):
        with pytest.raises(ValueError, match=rf"some of \['shop', 'price'\]; got '{key}'"):
            drift_report(sales(), "y", time="day", series=key)


def test_the_command(tmp_path):
    file, frame = tmp_path / "sales.csv", sales().assign(item=1)
    command = ["report", str(file), "--target", "y", "-o", str(tmp_path / "page.html")]
    for table, keys, positions in [
        (frame, ["Shop,item"], [1, 3]),
        (frame[frame.shop == 10][["day", "y"]], [], []),
    ]:
        table.to_csv(file, index=False)
        report = run_report([*command, "--time", "day", "--series", *keys])
        assert report._findings.history.series == {"series": positions, "time": 0}
    with pytest.raises(SystemExit, match="--series needs --time"):
        run_report([*command, "--series"])
    with pytest.raises(SystemExit, match="no column 'shop'"):
        run_report([*command, "--time", "day", "--series", "shop"])
