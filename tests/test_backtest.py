"""backtest, against pandas' calendar and a loop written out by hand."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from river import naive_bayes
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB

from skdrift import DriftClassifier, DriftEnsembleClassifier, SlidingWindowClassifier
from skdrift._schema.times import read_times
from skdrift.evaluate import backtest
from tests.support import linear_rows, reloaded

N_ROWS = 240


class Spy(ClassifierMixin, BaseEstimator):
    """Logs the first column of the rows of each call."""

    def partial_fit(self, X, y, classes=None):
        self.classes_ = classes
        self.calls_ = [*getattr(self, "calls_", []), ("learn", np.asarray(X)[:, 0].tolist())]
        self.last_ = X
        return self

    def predict(self, X):
        self.calls_.append(("predict", np.asarray(X)[:, 0].tolist()))
        return self.classes_[:1].repeat(len(X))


def run(models, *arguments, **options):
    return backtest(models, *arguments, progress=False, **options)


def spied(time, **options):
    rows = np.arange(len(time))
    return run({"spy": Spy()}, rows[:, None], rows % 2, time=time, **options)


@pytest.fixture(scope="module")
def orders():
    """Twelve days of rows in no order, whose labels come up to three days late, or never."""
    rng, (X, y) = np.random.default_rng(0), linear_rows(N_ROWS, 3)
    time = pd.Timestamp("2024-03-01 09:00") + pd.to_timedelta(rng.integers(0, 280, N_ROWS), "h")
    label_time = pd.Series(time + pd.to_timedelta(rng.integers(0, 72, N_ROWS), "h"))
    label_time[::9] = pd.NaT
    frame = pd.DataFrame(X, columns=list("abc"))
    frame = frame.assign(y=np.array(["no", "yes"])[y], time=time, label_time=label_time)
    return frame.set_axis(rng.permutation(N_ROWS))


@pytest.fixture(scope="module")
def models(orders):
    return {
        "ours": DriftClassifier(delay=0),
        "batch": LogisticRegression(),
        "frozen": FrozenEstimator(LogisticRegression().fit(-orders[list("abc")], orders["y"])),
        "river": naive_bayes.GaussianNB(),
    }


NAMES = {"time": "time", "label_time": "label_time", "refit_every": "3D"}
SCORING = ["neg_log_loss", "roc_auc", "balanced_accuracy"]


@pytest.fixture(scope="module")
def result(orders, models):
    return run(models, orders, "y", **NAMES, scoring=SCORING)


def test_every_kind_of_model_follows_the_hand_written_loop(orders, models, result):
    frame = orders.reset_index(drop=True)
    X, y = frame[list("abc")], frame["y"]
    arrived = frame.sort_values(["label_time", "time"], kind="stable")["label_time"]
    expected = {name: np.full(N_ROWS, 0.5) for name in models}
    batch, ours = None, DriftClassifier(delay=0)
    for number, day in enumerate(pd.date_range("2024-03-01", frame["time"].max())):
        known, rows = arrived.index[arrived < day], frame["time"].dt.floor("D") == day
        expected["frozen"][rows] = models["frozen"].predict_proba(X[rows])[:, 1]
        if y[known].nunique() == 2 and (batch is None or number % 3 == 0):
            batch = LogisticRegression().fit(X.loc[known], y[known])
        if batch is not None:
            expected["batch"][rows] = batch.predict_proba(X[rows])[:, 1]
        if len(known):
            latest = known[~known.isin(arrived.index[arrived < day - pd.Timedelta("1D")])]
            latest = frame.loc[latest, "time"].sort_values(kind="stable").index
            ours.partial_fit(X.loc[latest], y[latest], classes=["no", "yes"])
            expected["ours"][rows] = ours.predict_proba(X[rows])[:, 1]
    for name in ("ours", "batch", "frozen"):
        assert_allclose(result.probabilities[name][:, 1], expected[name])
    theirs = naive_bayes.GaussianNB()
    for row in known:
        theirs.learn_one(X.loc[row].to_dict(), y[row])
    assert_allclose(
        result.probabilities["river"][rows, 1],
        [theirs.predict_proba_one(x)["yes"] for x in X[rows].to_dict("records")],
    )
    assert not hasattr(models["ours"], "classes_")


def test_a_label_that_has_not_arrived_changes_no_prediction(orders, models, result):
    day = pd.Timestamp("2024-03-07")
    pending = ~(orders["label_time"] < day)
    flipped = orders["y"].mask(pending, orders["y"].map({"no": "yes", "yes": "no"}))
    other = run(models, orders.assign(y=flipped), "y", **NAMES)
    so_far = (orders["time"] < day + pd.Timedelta("1D")).to_numpy()
    for name, probabilities in result.probabilities.items():
        assert_array_equal(other.probabilities[name][so_far], probabilities[so_far])
        assert np.array_equal(other.probabilities[name], probabilities) == (name == "frozen")


def test_scores_are_scikit_learns_overall_and_by_period(orders, result):
    def expected(rows):
        y, given = orders["y"][rows], result.probabilities["ours"][rows]
        return [
            -metrics.log_loss(y, given),
            metrics.roc_auc_score(y, given[:, 1]),
            metrics.balanced_accuracy_score(y, result.predictions["ours"][rows]),
        ]

    assert_allclose(list(result.scores["ours"].values()), expected(np.ones(N_ROWS, dtype=bool)))
    table = result.to_frame().query("estimator == 'ours'").set_index("period")
    days = orders["time"].dt.floor("D")
    assert table["rows"].to_dict() == days.value_counts().to_dict()
    for day in table.index[1:4]:
        assert_allclose(table.loc[day, SCORING].tolist(), expected((days == day).to_numpy()))
    assert str(reloaded(result)).split()[:5] == ["estimator", *SCORING, "ours"]


def test_a_period_with_one_class_has_a_log_loss_and_no_auc():
    X, y = linear_rows(40, 3)
    y[30:] = 1
    scoring = ["neg_log_loss", "roc_auc"]
    result = run(BernoulliNB(), X, y, time=range(40), every=10, scoring=scoring)
    last = result.to_frame().iloc[-1]
    given = result.probabilities["BernoulliNB"][30:, 1]
    assert last["neg_log_loss"] == pytest.approx(np.log(given).mean())
    assert np.isnan(last["roc_auc"])


def test_a_model_without_probabilities_is_ranked_by_its_decisions():
    X, y = linear_rows(100, 3)
    model = RidgeClassifier().fit(X, y)
    scoring = {"auc": "roc_auc", "loss": "neg_log_loss"}
    scoring["f1"] = metrics.make_scorer(metrics.f1_score, pos_label=0)
    scores = run(
        {0: FrozenEstimator(model)}, X, y, time=range(100), every=50, scoring=scoring
    ).scores
    assert scores[0]["auc"] == metrics.roc_auc_score(y, model.decision_function(X))
    assert scores[0]["f1"] == metrics.f1_score(y, model.predict(X), pos_label=0)
    assert np.isnan(scores[0]["loss"])


def test_labels_are_learnt_in_one_call_in_order_of_arrival_and_only_once_they_are_past():
    time = ["2024-01-01 08:00", "2024-01-01 09:00", "2024-01-01 10:00", "2024-01-01 11:00"]
    time += ["2024-01-02 00:00", "2024-01-04 12:00"]
    label_time = ["2024-01-01 23:00", "2024-01-01 12:00", "2024-01-02 00:00", None]
    label_time += ["2024-01-03 01:00", "2024-01-04 12:00"]
    calls = spied(time, label_time=label_time).estimators["spy"].calls_
    assert calls == [
        ("learn", [1, 0]),
        ("predict", [4]),
        ("learn", [2]),
        ("learn", [4]),
        ("predict", [5]),
    ]
    waited = spied(time, label_time=label_time, delay="1D").estimators["spy"].calls_
    assert waited[2] == ("learn", [2, 3])


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Kathmandu"])
@pytest.mark.parametrize(
    ("every", "frequency"),
    [("1D", "D"), (dt.timedelta(1), "D"), ("1W", "W"), ("1 month", "M"), ("Q", "Q")],
)
def test_periods_follow_the_local_calendar(zone, every, frequency):
    time = pd.date_range("2023-10-11 17:00", periods=170, freq="23h", tz=zone)
    periods = time.tz_localize(None).to_period(frequency).start_time
    result = spied(time, every=every)
    assert_array_equal(result.periods, periods.unique())
    predicted = [rows for call, rows in result.estimators["spy"].calls_ if call == "predict"]
    assert predicted == [
        np.flatnonzero(periods == start).tolist() for start in periods.unique()[1:]
    ]


def test_pandas_periods_are_times():
    months = pd.Series(pd.period_range("2024-01", periods=4, freq="M"))
    assert_array_equal(spied(months, every="1M").periods, months.dt.start_time)


def test_what_a_batch_model_was_fitted_on_makes_no_class():
    X, y = linear_rows(40, 3)
    result = run(LogisticRegression().fit(X, y + 7), X, y, time=range(40), every=20)
    assert result.classes.tolist() == [0, 1]


def test_no_label_is_known_early_when_the_clocks_go_back():
    time = pd.date_range("2023-11-05 00:00", periods=20, freq="15min", tz="America/New_York")
    known = -1
    for call, rows in spied(time, every="30min", delay="20min").estimators["spy"].calls_:
        known = max(rows) if call == "learn" else known
        assert time[known] + pd.Timedelta("20min") < time[min(rows)] or call == "learn"
    assert known == 16


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_dict("records")],
    ids=["polars", "pyarrow", "dicts"],
)
def test_every_container_gives_the_same_result(orders, convert):
    frame = orders.reset_index(drop=True)
    for name in ("time", "label_time"):
        frame[name] = frame[name].dt.tz_localize("Asia/Tokyo")
    models = [BernoulliNB(), LogisticRegression(), naive_bayes.GaussianNB()]
    expected, result = (run(models, X, "y", **NAMES) for X in (orders, convert(frame)))
    assert_array_equal(result.periods, expected.periods)
    for name, probabilities in expected.probabilities.items():
        assert_allclose(result.probabilities[name], probabilities)


@pytest.fixture(scope="module")
def shops(orders):
    """Rows with text, ids, gaps and a date."""
    rows, frame = np.arange(N_ROWS), orders.drop(columns="label_time")
    shop = np.where(frame["b"] > 0, "north", np.where(rows % 5, "south", None))
    return frame.assign(b=shop, c=frame["c"].mask(rows % 7 == 1), till=rows % 3, day=frame["time"])


@pytest.mark.parametrize(
    "model",
    [
        DriftClassifier(categorical_features=["till"]),
        DriftEnsembleClassifier(estimators=[("inner", DriftClassifier())]),
        SlidingWindowClassifier(DriftClassifier(), window=50),
    ],
    ids=lambda model: type(model).__name__,
)
def test_our_classifiers_read_dicts_as_the_equal_frame(shops, model):
    expected, result = (
        run({0: model}, X, "y", time="time", every="4D") for X in (shops, shops.to_dict("records"))
    )
    assert_array_equal(result.probabilities[0], expected.probabilities[0])
    assert result.estimators[0].feature_names_in_.tolist() == ["a", "b", "c", "till", "day"]


def test_dicts_whose_keys_are_not_names_are_read_alike(shops):
    X, options = shops.drop(columns=["y", "time"]), {"time": shops["time"], "every": "4D"}
    records = [dict(enumerate(row.values())) for row in X.to_dict("records")]
    expected, result = (run({0: DriftClassifier()}, X, shops["y"], **options) for X in (X, records))
    assert_array_equal(result.probabilities[0], expected.probabilities[0])


@pytest.mark.parametrize("model", [DriftClassifier(), LogisticRegression()], ids=repr)
def test_a_model_fitted_on_a_frame_finds_its_columns_in_dicts_by_name(orders, model):
    X, y = orders[list("abc")], orders["y"]
    frozen, records = FrozenEstimator(clone(model).fit(X, y)), X[list("cab")].to_dict("records")
    result = run({0: frozen}, records, y, time=orders["time"], every="4D")
    assert_allclose(result.probabilities[0], frozen.predict_proba(X))


def test_a_model_gets_the_frame_with_its_dtypes_and_without_the_named_columns(orders):
    frame = orders.assign(shop=pd.Categorical(["x", "y"] * (N_ROWS // 2)))
    given = run(Spy(), frame, "y", **NAMES).estimators["Spy"].last_
    assert given.dtypes.equals(frame[["a", "b", "c", "shop"]].dtypes)


@pytest.mark.xdist_group("workers")  # Whose start is most of the cost, and is shared.
def test_sparse_rows_in_parallel_with_a_progress_bar(orders, capsys):
    X, options = orders[list("abc")].to_numpy(), {"time": orders["time"], "delay": "2h"}
    models = [BernoulliNB(), BernoulliNB(alpha=9)]
    expected = backtest(models, X, orders["y"], **options)
    assert "480/480" in capsys.readouterr().err
    result = backtest(models, sparse.coo_matrix(X), orders["y"], **options, n_jobs=2)
    assert "480/480" in capsys.readouterr().err
    assert str(result) == str(expected)


@pytest.mark.parametrize("container", [list, pl.Series, lambda y: pd.Series(y, dtype="Int64")])
def test_a_row_without_a_label_is_predicted_and_neither_learnt_nor_scored(container):
    y = container([0, None, 1, 0, 1, None])
    result = run({0: Spy()}, np.arange(6)[:, None], y, time=range(6), every=3, scoring="accuracy")
    assert result.estimators[0].calls_ == [("learn", [0, 2]), ("predict", [3, 4, 5])]
    assert result.classes.dtype.kind == "i"
    assert result.scores == {0: {"accuracy": 0.5}}


def test_the_plot_shows_each_model_by_date(result):
    ax = result.plot("roc_auc", ax=Figure().subplots())
    table = result.to_frame().query("estimator == 'batch'")
    assert_array_equal(ax.lines[1].get_xdata(), table["period"])
    assert_array_equal(ax.lines[1].get_ydata(), table["roc_auc"])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(result.scores)
    with pytest.raises(ValueError, match="scoring must be one of"):
        result.plot("f1")


DAYS = ["2024-01-01", "2024-01-02", "2024-01-03"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": [DAYS[0], None, DAYS[2]]}, "time is missing in 1 .* row 1"),
        ({"time": ["01/02/2024"] * 3}, "'01/02/2024' in row 0"),
        ({"time": [*DAYS[:2], "2024-01-03T00:00Z"]}, "time mixes"),
        ({"time": DAYS[:2]}, "X and time must have the same number of rows"),
        ({"time": "when"}, "no column of that name"),
        ({"time": [1, 2, 3]}, "every is '1D', but the times are"),
        ({"label_time": DAYS[::-1]}, "before its row.* row 2"),
        ({"label_time": [f"{day}T09:00+01:00" for day in DAYS]}, "with a time zone"),
        ({"label_time": [None] * 3}, "no label would ever arrive"),
        ({"delay": 3}, "delay needs a unit"),
        ({"delay": "3m"}, "delay must be a length of time"),
        ({"delay": "1M"}, "Months differ"),
        ({"delay": pd.Timedelta("-1D")}, "not negative"),
        ({"every": "0D"}, "longer than zero"),
        ({"every": "0.1s"}, "1,000,000 periods"),
        ({"y": ["a"] * 3}, "at least two classes"),
        ({"scoring": "auc"}, "not a valid scoring"),
        ({"scoring": "f1"}, "'f1' cannot score the classes"),
        ({"scoring": metrics.f1_score}, "score"),
        ({"estimators": {}}, "estimators is empty"),
        ({"estimators": [BernoulliNB]}, "instance of a classifier"),
        (
            {"estimators": FrozenEstimator(BernoulliNB().fit(np.eye(3), list("ABA")))},
            r"frozen BernoulliNB predicts the classes \['A', 'B'\], but y holds \['a', 'b'\]",
        ),
        ({"X": [["a"]] * 3}, "Raised by estimator 'BernoulliNB'"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    arguments = {"estimators": BernoulliNB(), "X": np.eye(3), "y": list("aba"), "time": DAYS}
    with pytest.raises((ValueError, TypeError), match=message):
        backtest(**arguments | change, progress=False)


def test_it_warns_of_labels_that_can_never_be_learnt():
    with pytest.warns(UserWarning, match="No row of the class 1 has a label_time"):
        spied(DAYS, label_time=[DAYS[0], None, DAYS[2]])
    with pytest.warns(UserWarning, match="No label arrives"):
        spied(DAYS, delay="1W")


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 0), (2, 3), ("a", "b")])
def test_a_period_of_one_class_is_scored_whatever_the_labels(labels):
    X, y = np.repeat([[-1.0], [1.0]], 4, axis=0), np.repeat(labels, 4)
    model = FrozenEstimator(LogisticRegression().fit(X, y))
    miss = model.predict_proba(X)[0, 1]
    brier = metrics.make_scorer(
        metrics.brier_score_loss, response_method="predict_proba", pos_label=labels[1]
    )
    scoring = {"brier": brier, "log": "neg_log_loss", "auc": "roc_auc", "mean": "balanced_accuracy"}
    expected = {"brier": miss**2, "log": np.log(1 - miss), "auc": np.nan, "mean": 1}
    if labels[0] != "a":
        scoring["named"], expected["named"] = "neg_brier_score", -(miss**2)
    scores = run(model, X, y, time=range(8), every=4, scoring=scoring).to_frame()
    assert_allclose(scores[list(expected)], [list(expected.values())] * 2, rtol=1e-6)


TWICE = dt.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Paris"))
BOTH = pd.Series(pd.to_datetime(["2024-10-27 00:30Z", "2024-10-27 01:30Z"])).dt.tz_convert(
    TWICE.tzinfo
)


@pytest.mark.parametrize(
    "times",
    [
        [TWICE, TWICE.replace(fold=1)],
        BOTH,
        BOTH.tolist(),
        pl.from_pandas(BOTH),
        pa.array(BOTH),
        pa.chunked_array([pa.array(BOTH)]),
        ["2024-10-27 02:30:00 UTC+02:00", "2024-10-27 02:30 GMT+01:00"],
    ],
)
def test_the_hour_that_comes_twice_is_two_hours(times):
    read = read_times("time", times)
    assert read.zone is not None
    assert_array_equal(read.values, np.array(["2024-10-27T00:30", "2024-10-27T01:30"], "M8[us]"))


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    "spell", [lambda t: t, lambda t: t.dt.strftime("%F %T"), lambda t: t.dt.day]
)
def test_the_nulls_of_a_dictionary_array_are_gaps(orders, spell, chunked):
    def encoded(column):
        array = pa.array(column.astype("category"))
        return pa.chunked_array([array[:100], array[100:]]) if chunked else array

    X, y = orders[list("abc")], orders["y"].mask(orders["a"] > 1)
    time, known = spell(orders["time"]), spell(orders["label_time"])
    options = {"every": 1 if time.dtype.kind == "i" else "1D"}
    expected = run(BernoulliNB(), X, y, time=time, label_time=known, **options)
    result = run(
        BernoulliNB(), X, encoded(y), time=encoded(time), label_time=encoded(known), **options
    )
    assert result.scores == expected.scores
    with pytest.raises(ValueError, match="time is missing in 27 of the rows"):
        run(BernoulliNB(), X, y, time=encoded(known), **options)
