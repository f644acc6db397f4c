"""Outcomes that come later, by id, or never."""

import datetime as dt
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.preprocessing import StandardScaler

from benchmarks.outcomes import simulated_fraud
from skdrift import DriftClassifier, Ledger, OptimalAdaptivePerceptron, SlidingWindowClassifier
from skdrift._report.measures import LOG_LOSS
from skdrift.evaluate import backtest, drift_report, prequential
from skdrift.pipeline import make_streaming_pipeline
from tests.support import assert_same_model, linear_rows, orders, reloaded

WAIT = 20


@pytest.fixture(scope="module")
def fraud():
    _, X, y, time, label_time, *_ = simulated_fraud(n_rows=6000)
    return X.assign(y=y, time=time, label_time=label_time)


def new():
    return Ledger(DriftClassifier(), wait=WAIT, default=0)


def run(ledger, table, *, stop=200, days_repeated=0, step=5):
    """Each export holds the rows and the reports of the latest `step` days, and of some before."""
    for now in range(step, stop + 1, step):
        start = now - step - days_repeated
        rows = table[table["time"].between(start, now, inclusive="left")]
        reports = table[table["label_time"].between(start, now, inclusive="left")]
        ledger.add(rows[["a", "b", "shop"]], id=rows.index, time=rows["time"])
        ledger.label(reports["y"], id=reports.index, time=reports["label_time"])
        ledger.advance(now)
    return ledger


def state(ledger):
    return joblib.hash(reloaded(ledger).__getstate__())


def test_each_copy_learns_what_a_hand_written_loop_would(fraud):
    held, prompt = DriftClassifier(delay=0), DriftClassifier(delay=0)
    in_time = fraud["label_time"] <= fraud["time"] + WAIT
    y, due = fraud["y"] * in_time, fraud["time"] + WAIT
    for model, times, order in (
        (held, due, due),
        (prompt, *[fraud["label_time"].where(in_time, due)] * 2),
    ):
        for now in range(5, 201, 5):
            rows = order[times.between(now - 5, now, inclusive="left")].sort_values().index
            if len(rows):
                model.partial_fit(fraud.loc[rows, ["a", "b", "shop"]], y[rows], classes=[0, 1])
    ledger = run(new().set_params(estimator__delay=0), fraud)
    (own_held, first), (own_prompt, second) = ledger.estimators_
    assert own_held.expert_weights_ == held.expert_weights_
    assert own_prompt.expert_weights_ == prompt.expert_weights_
    X = fraud[["a", "b", "shop"]][-50:]
    expected = first * held.predict_proba(X) + second * prompt.predict_proba(X)
    assert_allclose(ledger.predict_proba(X), expected)


def test_it_is_calibrated_where_learning_on_arrival_is_not(fraud):
    """The positives are reported within a day, and the others are silent for a hundred."""
    X, y, time = fraud[["a", "b", "shop"]], fraud["y"], fraud["time"]
    models = {"ledger": Ledger(DriftClassifier(), wait=100, default=0), "plain": DriftClassifier()}
    options = {"label_time": (time + 1).where(y == 1), "delay": 100, "every": 5, "progress": False}
    given, early = backtest(models, X, y, time=time, **options).probabilities, time.between(10, 130)
    assert log_loss(y[early], given["ledger"][early]) < 0.5 * log_loss(
        y[early], given["plain"][early]
    )
    assert given["ledger"][time > 10, 1].mean() == pytest.approx(y.mean(), rel=0.3)


def test_overlapping_exports_and_a_replay_after_a_crash_change_nothing(fraud):
    expected = run(new(), fraud)
    assert state(run(new(), fraud, days_repeated=40)) == state(expected)
    assert state(run(reloaded(run(new(), fraud, stop=100)), fraud)) == state(expected)
    assert state(run(reloaded(expected), fraud)) == state(expected)


def test_labels_may_come_in_any_order_and_long_before_their_rows(fraud):
    reports = fraud.dropna().sample(frac=1, random_state=0)
    early = new().label(reports["y"], id=reports.index, time=reports["label_time"])
    X = fraud[["a", "b", "shop"]]
    assert_array_equal(run(early, fraud).predict_proba(X), run(new(), fraud).predict_proba(X))


def test_the_frame_has_what_was_served(fraud):
    ledger, rows = run(new(), fraud, stop=100), fraud[fraud["time"].between(100, 110)]
    served = ledger.predict_proba(rows[["a", "b", "shop"]])[:, 1]
    frame = run(
        ledger.add(rows[["a", "b", "shop"]], id=rows.index, time=rows["time"]), fraud
    ).to_frame()
    assert frame.columns.tolist() == ["id", "time", "forecast", "outcome", "label_time", "state"]
    frame = frame.set_index("id").loc[rows.index]
    assert_allclose(frame["forecast"], served)
    assert_array_equal(frame["outcome"], rows["y"] * (rows["label_time"] < 200))
    assert_array_equal(frame[["time", "label_time"]], rows[["time", "label_time"]])


def test_every_label_that_cannot_be_learnt_is_counted_once_and_shown():
    ids = ["told", "silent", "slow", "held up", "disputed"]
    ledger = new().set_params(estimator__delay=0).add(np.eye(5), id=ids, time=0)
    ledger.add(np.eye(5)[:1], id=["young"], time=25)
    for _ in range(2):
        ledger.label(1, id=["told", "disputed", "slow", "stranger"], time=[20, 3, 21, 4])
        ledger.label([0], id=["disputed"], time=[9]).advance(30).label(1, id="held up", time=5)
    frame = ledger.to_frame().set_index("id")
    assert frame["state"].to_dict() == {
        **{"told": "labelled", "silent": "defaulted", "slow": "late", "held up": "late"},
        **{"disputed": "contradicted", "young": "pending", "stranger": "no row"},
    }
    assert ledger.counts_ == {"expired": 0, **frame["state"].value_counts()}
    expected = DriftClassifier(delay=0).partial_fit(np.eye(5), [1, 0, 0, 0, 1], classes=[0, 1])
    assert_same_model(ledger.estimators_[0][0], expected)


def test_without_a_default_a_label_counts_for_as_long_as_its_row_is_kept():
    ledger = Ledger(DriftClassifier(), wait=5).add(np.eye(3), id=[1, 2, 3], time=0)
    ledger.label("a", id=1, time=1).advance(10).label("b", id=2, time=500).advance(500)
    assert ledger.classes_.tolist() == ["a"]
    assert [model.n_samples_seen_ for model, _ in ledger.advance(501).estimators_] == [2, 2]
    assert ledger.to_frame()["state"].tolist() == ["labelled", "labelled", "expired"]


@pytest.mark.parametrize("wait", ["auto", 600])
def test_three_classes_whose_labels_take_different_times(wait):
    X, y = linear_rows(6000, n_classes=3)
    y = np.where(np.random.default_rng(0).random(len(y)) < 0.5, np.roll(y, 1), y)
    time = np.arange(len(y))
    label_time, ledger = time + np.array([5, 100, 600])[y], Ledger(DriftClassifier(), wait=wait)

    def loss(model, label_time):
        run = backtest(model, X, y, time=time, label_time=label_time, every=50, progress=False)
        return log_loss(y[2000:], next(iter(run.probabilities.values()))[2000:])

    assert loss(ledger, label_time) < 1.01 * loss(DriftClassifier(), time + 600)


def test_old_ids_are_forgotten_and_then_skipped_by_their_time(fraud, monkeypatch):
    expected = run(new(), fraud)
    monkeypatch.setattr("skdrift._ledger.book.MIN_REMEMBERED", 100)
    ledger = run(new(), fraud)
    frame = ledger.to_frame()
    assert frame[["time", "label_time"]].max(axis=1).min() >= 200 - 2 * WAIT
    assert set(frame["id"]) >= set(fraud.index[fraud["time"].between(200 - 2 * WAIT, 200)])
    before = state(ledger)
    with pytest.warns(UserWarning, match="no longer remembered"):
        assert state(run(ledger, fraud)) == before
    X = fraud[["a", "b", "shop"]]
    assert_array_equal(ledger.predict_proba(X), expected.predict_proba(X))
    assert ledger.counts_["labelled"] == expected.counts_["labelled"]
    later = run(new(), fraud, stop=350).__getstate__()["_account"]["book"]
    assert later["records"]["end"] < 1.3 * len(frame)


GOOD = pd.DataFrame({"a": [1.0, 2.0], "b": [0.0, 1.0], "shop": ["a", "b"]})
BAD_CALLS = {
    "id is missing in row 1": lambda led: led.add(GOOD, id=[-1, None], time=300),
    "id is missing in row 0": lambda led: led.label(1, id=pd.array([None, 3], "Int64"), time=300),
    "mix text": lambda led: led.label(1, id=["3"], time=300),
    "lost digits": lambda led: led.label(1, id=[2.0**60], time=300),
    "16777216.0 in row 0": lambda led: led.label(1, id=np.float32([2**24]), time=300),
    "2 rows, and there are 1 ids": lambda led: led.add(GOOD, id=[-1], time=300),
    "time is missing in row 1": lambda led: led.add(GOOD, id=[-1, -2], time=[300, None]),
    "ledger's times are plain numbers": lambda led: led.advance("2024-01-01"),
    "id 3 is dated -1.0": lambda led: led.label(1, id=[-5, 3], time=[300, -1]),
    "id -9 is dated 0.0": lambda led: led.add(GOOD, id=[-1, -9], time=300),
    "label in row 1 of y is missing": lambda led: led.label([2, None], id=[1, 2], time=300),
    "y has 1 values": lambda led: led.label([1], id=[1, 2], time=300),
    "mix types": lambda led: led.label("fraud", id=[1], time=300),
    "infinity": lambda led: led.add(GOOD.assign(a=[1, np.inf]), id=[-1, -2], time=300),
    "'old'.*column 'a'": lambda led: led.add(GOOD.assign(a=[1, "old"]), id=[-1, -2], time=300),
    "feature names": lambda led: led.add(GOOD[["b", "a", "shop"]], id=[-1, -2], time=300),
    "pending rows, and the limit": lambda led: led.add(
        pd.concat([GOOD] * 1000), id=-np.arange(10, 2010), time=300
    ),
}


@pytest.mark.parametrize("stop", [5, 60])
@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_is_refused_whole(fraud, message, stop, monkeypatch):
    monkeypatch.setattr("skdrift._ledger.checks.MAX_PENDING", 1500)
    ledger = run(new(), fraud, stop=stop).label(1, id=-9, time=0)
    before = state(ledger)
    with pytest.raises(ValueError, match=message):
        BAD_CALLS[message](ledger)
    assert state(ledger) == before


@pytest.mark.parametrize(
    ("ledger", "message"),
    [
        (Ledger(LogisticRegression()), "partial_fit"),
        (Ledger(StandardScaler()), "must be a classifier"),
        (Ledger(DriftClassifier(), default=0), "needs a wait"),
        (Ledger(DriftClassifier(), wait="3D"), "plain numbers"),
        (Ledger(DriftClassifier("wrong")), "covariance"),
        (Ledger(SGDClassifier()), "NaN"),
    ],
)
def test_what_could_not_be_learnt_is_refused_at_the_first_call(ledger, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ledger.add([[1.0], [np.nan]], id=[1, 2], time=0)
    assert set(vars(reloaded(ledger))) == {"estimator", "wait", "default"}


def test_an_advance_that_is_cut_short_can_be_made_again(fraud, monkeypatch):
    def prepared():
        return run(new(), fraud, stop=100)

    ledger, calls, learn = prepared(), [], DriftClassifier.partial_fit

    def interrupted(self, X, y, classes=None):
        calls.append(len(y))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return learn(self, X, y, classes)

    interrupted.__module__ = learn.__module__
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(DriftClassifier, "partial_fit", interrupted)
        ledger.advance(110)
    assert state(ledger.advance(110)) == state(prepared().advance(110))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_stored_frames_teach_what_the_frames_themselves_would(library):
    rows, y = orders(300)
    frame = (
        pd.DataFrame(rows).astype({"items": "category"}).assign(late=[None] * 150 + ["u", "v"] * 75)
    )
    frame = frame if library is pd.DataFrame else frame.astype({"items": int})
    ledger, expected = Ledger(DriftClassifier(delay=0), wait=0), DriftClassifier(delay=0)
    for start in range(0, 300, 50):
        part, labels = (
            library(frame[start : start + 50].reset_index(drop=True)),
            y[start : start + 50],
        )
        ids = [f"order {row}" for row in range(start, start + 50)]
        ledger = reloaded(ledger.add(part, id=ids, time=start).label(labels, id=ids, time=start))
        ledger.advance(start + 1)
        expected.partial_fit(part, labels)
    assert_allclose(ledger.predict_proba(part), expected.predict_proba(part))


@pytest.mark.parametrize(
    ("estimator", "container"),
    [
        (OptimalAdaptivePerceptron(), np.ndarray.tolist),
        (DriftClassifier(), sparse.csr_matrix),
        (SlidingWindowClassifier(LogisticRegression(), 500), np.float32),
        (SGDClassifier(random_state=0), sparse.csr_array),
        (GaussianNB(), pd.DataFrame),
        (
            make_streaming_pipeline(HashingVectorizer(), DriftClassifier()),
            lambda X: [" ".join(f"w{j}_{v > 0}" for j, v in enumerate(row)) for row in X],
        ),
    ],
    ids=lambda thing: type(thing).__name__,
)
def test_any_estimator_with_partial_fit(estimator, container):
    X, y = linear_rows(1000, 2)
    ledger = Ledger(estimator, wait="2D", default="no")
    for day, rows in zip(
        pd.date_range("2024-03-25", periods=10, tz="Europe/Paris"),
        np.arange(1000).reshape(10, -1),
        strict=True,
    ):
        ledger.add(container(X[rows]), id=rows, time=day).advance(day)
        ledger = reloaded(
            ledger.label("yes", id=rows[y[rows] == 1], time=day + dt.timedelta(hours=5))
        )
    assert ledger.score(container(X), np.where(y, "yes", "no")) > 0.7
    assert ledger.to_frame()["time"].iloc[-1] == day
    assert not hasattr(estimator, "classes_")


def test_it_clones_unfitted_and_starts_from_a_fitted_estimator(fraud):
    twin = clone(run(new(), fraud, stop=50))
    assert twin.get_params()["estimator__delay"] == "auto"
    assert twin.to_frame().empty
    with pytest.raises(NotFittedError):
        twin.predict(GOOD)
    X, y = linear_rows()
    ledger = Ledger(model := DriftClassifier().fit(X, y), wait=5, default=0)
    assert_allclose(ledger.predict_proba(X), model.predict_proba(X))
    assert_allclose(
        ledger.add(X, id=range(300), time=0).to_frame()["forecast"], model.predict_proba(X)[:, 1]
    )


def test_a_back_test_makes_the_calls_that_a_daily_job_would(fraud):
    X, dates = fraud[["a", "b", "shop"]], pd.Timestamp("2024-01-01", tz="Asia/Kolkata")
    time, label_time = (
        dates + pd.to_timedelta(fraud[c], "D").dt.round("s") for c in ("time", "label_time")
    )
    ledger = Ledger(DriftClassifier(), wait="20D", default=0)
    with warnings.catch_warnings(action="error"):
        result = backtest(
            [ledger], X, fraud["y"], time=time, label_time=label_time, every="5D", progress=False
        )
    expected = new()
    run(expected, fraud, stop=300)
    rows = fraud["time"].between(300, 305)
    assert_allclose(result.probabilities["Ledger"][rows], expected.predict_proba(X[rows]))
    with pytest.raises(TypeError, match="needs backtest"):
        prequential(ledger, X, fraud["y"])


@pytest.mark.slow
def test_the_report_is_not_misled_by_positives_that_come_first(fraud):
    report = drift_report(
        fraud, target="y", time="time", label_time="label_time", delay=60, progress=False
    )
    constant = log_loss(fraud["y"], np.full(len(fraud), fraud["y"].mean()))
    losses = report._findings.backtest.scores[LOG_LOSS]
    assert losses["ours"] < losses["constant"] < 1.1 * constant
    assert "Ledger" in str(report)


def test_equal_rows_under_different_ids_all_count():
    X, y = linear_rows(1000)
    rows = np.append(np.arange(1000), np.tile(np.flatnonzero(y), 2))
    ids, ledger = np.arange(len(rows)), Ledger(DriftClassifier(), wait=1)
    ledger.add(X[rows], id=ids, time=0).label(y[rows], id=ids, time=0).advance(2)
    for model, _ in ledger.estimators_:
        assert model.__getstate__()["_model"]["learner"]["stream"]["n_rows"] == [len(rows)]


def test_rows_wait_for_a_second_class_if_the_estimator_needs_one():
    X, _ = linear_rows()
    ledger = Ledger(GaussianNB(), wait=1, default=0).add(X, id=range(300), time=0).advance(2)
    ledger.add(X[:2], id=[-1, -2], time=2).label(1, id=-1, time=2.5).advance(4)
    assert [model.class_count_.tolist() for model, _ in ledger.estimators_] == [[301, 1]] * 2


def test_a_row_that_would_hold_up_the_others_is_refused():
    ledger = Ledger(MultinomialNB(), wait=1).add(np.eye(2), id=[0, 1], time=0)
    ledger.label([0, 1], id=[0, 1], time=0).advance(2)
    with pytest.raises(ValueError, match="Negative"):
        ledger.add(-np.eye(2), id=[2, 3], time=3)


@pytest.mark.parametrize("hour", range(1, 24))
def test_a_label_exactly_at_the_deadline_counts_however_times_round(hour):
    time, ledger = hour / 24, Ledger(GaussianNB(), wait=7, default=0)
    ledger.add([[1.0], [2.0], [3.0]], id=[1, 2, 3], time=[time, 0, 9])
    ledger.label(1, id=[1, 2], time=[time + 7, 0]).advance(time + 7).advance(9)
    assert [model.theta_[1, 0] for model, _ in ledger.estimators_] == [1.5, 1.5]


def test_an_advance_repeated_after_a_backdated_row_does_not_settle_it():
    ledger = new().add([[0.0]], id=1, time=0).advance(30).add([[1.0]], id=2, time=2).advance(30)
    assert ledger.label(1, id=[2, 2], time=[25, 4]).to_frame()["state"][1] == "labelled"
    with pytest.raises(ValueError, match="wait cannot change"):
        ledger.set_params(wait=5).advance(31)


def test_dates_as_ids_match_in_any_container():
    ids = pd.date_range("2024-01-01", periods=2, unit="ns")
    ledger = new().add(np.eye(2), id=ids, time=0).label(1, id=list(ids), time=1)
    assert ledger.counts_["labelled"] == 2
