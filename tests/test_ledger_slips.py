"""A ledger's guards, each beside the innocent case that resembles its slip."""

import datetime as dt
import pickle
import signal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.naive_bayes import GaussianNB

from skdrift import DriftClassifier, DriftRegressor, Ledger
from skdrift.evaluate import backtest
from skdrift.pipeline import make_streaming_pipeline
from tests.support import reloaded
from tests.test_ledger import state

pytestmark = pytest.mark.filterwarnings("error")
N = 40


def date(day):
    return pd.Timestamp("2021-03-01") + pd.Timedelta(days=day)


def orders(day):
    rng = np.random.default_rng(day)
    X = pd.DataFrame({"a": rng.normal(size=N), "shop": rng.choice(["p", "q"], N)})
    return X, (X["a"] + rng.logistic(size=N) > 0).to_numpy(), N * day + np.arange(N)


def new(clock=date):
    return Ledger(DriftClassifier(), wait="3D" if clock is date else 3, default=False)


def run(ledger, days, clock=date, row_id=int, label_id=None, lag=0):
    """A day's rows are added `lag` days after their labels."""
    for day in days:
        _, y, ids = orders(day + lag)
        ledger.label(True, id=list(map(label_id or row_id, ids[y])), time=clock(day + lag))
        X, _, ids = orders(day)
        ledger.advance(clock(day)).add(X, id=list(map(row_id, ids)), time=clock(day))
    return ledger


def n_learnt(ledger):
    return [model.n_samples_seen_ for model, _ in ledger.estimators_]


@pytest.mark.parametrize(
    ("rows", "day", "message"),
    [
        (orders(9)[0], 9, "another time"),
        (orders(0)[0], 1, "another time"),
        (orders(9)[0], 0, "other values"),
        (orders(0)[0].assign(shop="r"), 0, "other values"),
        (orders(0)[0].assign(a=np.nan), 0, "other values"),
    ],
)
def test_the_id_of_another_row_is_refused_even_once_that_is_learnt(rows, day, message):
    before = state(ledger := run(new(), range(8)))
    with pytest.raises(ValueError, match=message):
        ledger.add(rows, id=range(N), time=date(day))
    assert state(ledger) == before


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, "dicts"])
def test_an_id_may_come_twice_in_a_call_only_with_the_same_row(container):
    model = DriftClassifier()
    if container == "dicts":
        model = make_streaming_pipeline(FeatureHasher(8), model)
        container = lambda X: [{"u": u, "v": v} for u, v in X]  # noqa: E731
    ledger = Ledger(model, wait=1).add(container([[0.0, 1.0]] * 2), id=[1, 1], time=0)
    with pytest.raises(ValueError, match="other values"):
        ledger.add(container([[0.0, 1.0], [1.0, 0.0]]), id=[2, 2], time=0)
    assert ledger.counts_["pending"] == 1


def test_a_replay_is_known_in_other_dtypes_and_libraries():
    X = orders(0)[0].assign(at=date(0), late=None)
    ledger = new().add(X, id=range(N), time=date(0))
    before = state(ledger.add(X.assign(late="x"), id=range(N, 2 * N), time=date(0)))
    narrow = X.astype({"a": "float32", "shop": "category", "at": "datetime64[s]"})
    for again in (narrow, pl.from_pandas(X), pa.Table.from_pandas(X)):
        assert state(ledger.add(again, id=range(N), time="2021-03-01")) == before


@pytest.mark.parametrize("lag", [0, -1])
@pytest.mark.parametrize("spelling", ["A-{}.0", " A-{} ", "a-{}", "A-{:06}", "A{}"])
def test_ids_spelt_in_another_way_are_warned_of_at_once(spelling, lag):
    with pytest.warns(UserWarning, match="does not match"):
        run(new(), range(1, 2 - lag), row_id="A-{}".format, label_id=spelling.format, lag=lag)


@pytest.mark.parametrize("clock", [date, int])
def test_labels_that_never_meet_a_row_are_warned_of(clock):
    with pytest.warns(UserWarning, match="None of the latest"):
        run(new(clock), range(7), clock, label_id=lambda id: id + 10**6)


@pytest.mark.parametrize("lag", [0, 6, -2])
def test_labels_before_their_rows_or_from_before_the_ledger_are_no_slip(lag):
    ledger = run(new(), range(2, 14), row_id="A-{}".format, lag=lag)
    assert ledger.counts_["labelled"] > 2 * N


def test_ids_that_differ_only_in_case_may_be_different_rows():
    ledger = new(int).add(np.eye(3), id=["ab", "cd", "ef"], time=0)
    ledger.label(True, id=["AB", "gh", "ij"], time=0).add(np.eye(3), id=["AB", "gh", "CD"], time=0)
    assert ledger.counts_["labelled"] == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda ledger, time: ledger.advance(time),
        lambda ledger, time: ledger.add(orders(0)[0][:2], id=[-1, -2], time=[date(5), time]),
        lambda ledger, time: ledger.label(True, id=-1, time=time),
        lambda ledger, time: ledger.correct(True, id=1, time=time),
    ],
)
def test_a_date_far_in_the_future_is_refused(call):
    before = state(ledger := run(new(), range(5)))
    with pytest.raises(ValueError, match="far in the future"):
        call(ledger, pd.Timestamp.now() + pd.Timedelta(days=365))
    assert state(ledger) == before


def test_a_vast_leap_is_warned_of_and_learning_goes_on():
    ledger = run(new(int), range(8), int)
    with pytest.warns(UserWarning, match="typo"):
        ledger.advance(8000)
    with pytest.warns(UserWarning, match="goes on from"):
        run(ledger := reloaded(ledger), range(8, 20), int)
    assert n_learnt(ledger) == n_learnt(run(new(int), range(20), int))
    before = state(ledger)
    assert state(run(run(ledger, range(8), int).advance(8000), range(8, 20), int)) == before


def test_a_leap_that_could_be_a_pause_is_not_for_good_either():
    ledger = run(new(), range(8)).advance(date(373)).advance(date(374))
    with pytest.warns(UserWarning, match="goes on from"):
        run(ledger, range(8, 20))
    assert n_learnt(ledger) == n_learnt(run(new(), range(20)))


@pytest.mark.parametrize("clock", [date, int])
def test_a_real_pause_and_its_replay_are_quiet(clock):
    days = [*range(8), *range(600, 608)]
    before = state(ledger := run(new(clock), days, clock))
    assert n_learnt(ledger)[0] == 12 * N
    assert state(run(ledger, days, clock)) == before


def test_a_simulation_may_run_in_the_future():
    ledger = Ledger(DriftClassifier(), wait="3D", default=False)
    assert n_learnt(run(ledger, range(8), lambda day: date(40_000 + 7 * day)))[0] == 7 * N


def test_a_back_test_takes_its_times_as_they_are():
    (X, y, _), time = orders(0), [*map(date, range(N - 2)), date(40_000), date(40_010)]
    backtest(new(), X, y, time=time, delay="1D", every="7D", progress=False)


def typed(values, dtype):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


FINE = [dt.datetime(2024, 1, 1, 5, 0, 0, 250_000), dt.datetime(2024, 1, 2, 7), None]
NEVER = [dt.datetime(9999, 12, 31), *FINE[1:]]
DAYS = [dt.date(2023, 1, 1), dt.date(2023, 1, 5), None]
BATCHES = [
    (typed([1, 2, None], "timedelta64[s]"), typed([1, 250, None], "timedelta64[ms]")),
    (typed(DAYS, "datetime64[s]"), typed(FINE, "datetime64[ms]")),
    (typed(DAYS, "datetime64[ns]"), typed(NEVER, "datetime64[us]")),
    (typed(DAYS, "datetime64[s, Europe/Paris]"), typed(FINE, "datetime64[ms, UTC]")),
    (typed(DAYS, "period[D]"), typed(FINE, "datetime64[us]")),
    (typed(DAYS, "date32[pyarrow]"), typed(FINE, "datetime64[us]")),
    (typed([1, 2, 3], "int8"), typed([0.5, 1e9, None], float)),
    (typed([True, False, True], bool), typed([3, 4, None], "Int64")),
    (typed([1, 2, 3], "float32"), typed([0.1, 0.2, 0.3], float)),
    (typed(["a", "b", None], "category"), typed(["c", "a", "d"], str)),
    (pl.DataFrame({"x": DAYS}), pl.DataFrame({"x": FINE})),
    (pl.DataFrame({"x": FINE}).cast(pl.Datetime("ns")), pl.DataFrame({"x": NEVER})),
    (pl.DataFrame({"x": DAYS}), typed(FINE, "datetime64[ns]")),
    (pa.table({"x": pa.array([1, 2, None], pa.duration("s"))}), typed([1, 2, 3], "m8[ms]")),
    (pa.table({"x": DAYS}), pa.table({"x": FINE})),
]


@pytest.mark.parametrize(("first", "second"), BATCHES)
def test_a_batch_of_another_dtype_is_learnt_as_the_estimator_would(first, second):
    alone = DriftRegressor(delay=0, time=None)
    ledger, y = Ledger(DriftRegressor(delay=0, time=None), wait=0), [1.0, 5.0, 2.0]
    for day, X in enumerate([first, second]):
        ids = 3 * day + np.arange(3)
        ledger.add(X, id=ids, time=day).label(y, id=ids, time=day).advance(day + 1)
        alone.partial_fit(X, y)
    assert_allclose(ledger.predict(second), alone.predict(second))
    together = Ledger(DriftRegressor(), wait=0).add(first, id=range(3), time=0)
    together.add(second, id=range(3, 6), time=0).label(y * 2, id=range(6), time=0)
    assert n_learnt(together.advance(1)) == [6, 6]


@pytest.mark.parametrize("nth", [1, 2])
@pytest.mark.parametrize(
    ("kind", "n_rows"), [(DriftClassifier, 10), (DriftClassifier, 500), (GaussianNB, 10)]
)
def test_ctrl_c_once_rows_are_learnt_does_not_have_them_learnt_twice(
    kind, n_rows, nth, monkeypatch
):
    def prepared():
        X, ids = np.random.default_rng(0).normal(size=(2 * n_rows, 2)), np.arange(2 * n_rows)
        ledger = Ledger(kind(), wait=1).add(X, id=ids, time=5 * (ids >= n_rows))
        return ledger.label(X[:, 0] > 0, id=ids, time=5 * (ids >= n_rows)).advance(2)

    ledger, calls, learn = prepared(), [], kind.partial_fit

    def interrupted(self, X, y, classes=None):
        calls.append(learn(self, X, y, classes))
        if len(calls) == nth:
            signal.raise_signal(signal.SIGINT)

    interrupted.__module__ = learn.__module__
    monkeypatch.setattr(kind, "partial_fit", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # A runner may ignore it.
    with pytest.raises(KeyboardInterrupt):
        ledger.advance(9)
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    assert state(ledger.advance(9)) == state(prepared().advance(9))


@pytest.mark.parametrize("kind", [DriftClassifier, DriftRegressor])
def test_an_unlabelled_row_goes_after_twenty_waits(kind):
    X = pd.DataFrame({"note": ["call Ann on 0123", "fine", "well"]})
    ledger = Ledger(kind(), wait=5).add(X, id=range(3), time=0).label([0, 1], id=[1, 2], time=0)
    assert b"0123" in pickle.dumps(ledger.advance(100))
    assert b"0123" not in pickle.dumps(ledger.advance(101))
    assert ledger.counts_["expired"] == 1
    with pytest.warns(UserWarning, match="only 20 waits"):
        ledger.label(1, id=0, time=101)
    assert n_learnt(ledger.advance(102)) == [2, 2]
    assert ledger.counts_["late"] == 1
