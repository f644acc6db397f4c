"""Labels that are corrected, rows that are withdrawn, columns that change, and other tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skdrift import DriftClassifier, DriftEnsembleClassifier, DriftRegressor, Ledger
from tests.support import reloaded
from tests.test_ledger import state
from tests.test_ledger_slips import N, date, n_learnt, new, orders, run

pytestmark = pytest.mark.filterwarnings("error")


def counting():
    """A ledger of four rows, whose copies count how often each was learnt with each label."""
    ledger = Ledger(MultinomialNB(), wait=5, default=0).add(np.eye(4), id=range(4), time=0)
    return ledger.label(1, id=[0, 1], time=1)


def lessons(ledger):
    return [model.feature_count_.astype(int).tolist() for model, _ in ledger.estimators_]


def test_a_correction_reaches_each_copy_that_has_yet_to_learn_the_row():
    early = counting().correct([0, 1], id=[0, 2], time=2).advance(9)
    assert lessons(early) == [[[1, 0, 0, 1], [0, 1, 1, 0]]] * 2
    later = counting().advance(2).correct(0, id=0, time=3).advance(9)
    assert lessons(later) == [[[1, 0, 1, 1], [0, 1, 0, 0]], [[0, 0, 1, 1], [1, 1, 0, 0]]]
    too_late = counting().advance(9).correct([0, 1], id=[0, 2], time=9).advance(20)
    assert lessons(too_late) == lessons(counting().advance(9))
    assert too_late.to_frame()["outcome"].tolist() == [0, 1, 1, 0]
    assert too_late.counts_["corrected"] == 2


def test_a_correction_counts_whatever_its_date_and_that_of_its_label():
    ledger = counting().label(1, id=2, time=8).correct(1, id=[2, 3], time=[2, 7]).advance(6)
    assert lessons(ledger.advance(9)) == [[[0, 0, 0, 0], [1, 1, 1, 1]]] * 2


def test_a_correction_may_bring_a_class():
    ledger = Ledger(DriftClassifier(), wait=5).add(np.eye(2), id=[0, 1], time=0)
    ledger.label(["a", "b"], id=[0, 1], time=0).advance(1).correct("c", id=1, time=1).advance(9)
    assert ledger.classes_.tolist() == ["a", "b", "c"]
    assert ledger.predict_proba(np.eye(2))[1].argmax() != 1


def test_the_latest_correction_holds_and_every_call_may_be_repeated():
    def calls(ledger):
        ledger.withdraw("c").correct(7.0, id="b", time=1).add(np.eye(3), id=[*"abc"], time=0)
        ledger.label(1.0, id=[*"abc"], time=0).correct([3.0, 2.0], id=["a", "a"], time=[3, 2])
        return ledger.correct(9.0, id=["a", "c"], time=1).advance(9)

    before = state(ledger := calls(Ledger(DriftRegressor(), wait=5)))
    assert state(calls(reloaded(ledger))) == before
    frame = ledger.to_frame().set_index("id").sort_index()
    assert frame["state"].tolist() == ["corrected", "corrected", "withdrawn"]
    assert frame["outcome"].tolist()[:2] == [3.0, 7.0]
    assert n_learnt(ledger) == [2, 2]


def test_a_withdrawn_row_is_kept_from_each_copy_that_has_yet_to_learn_it():
    ledger = counting().advance(2).withdraw([0, 2, 2, 99]).label(1, id=2, time=3).advance(9)
    assert lessons(ledger) == [[[0, 0, 0, 1], [0, 1, 0, 0]], [[0, 0, 0, 1], [1, 1, 0, 0]]]
    assert (ledger.counts_["withdrawn"], ledger.counts_["no row"]) == (2, 1)
    assert lessons(reloaded(ledger).withdraw(1).advance(20)) == lessons(ledger)


def test_a_withdrawn_row_is_not_in_the_pickle_or_the_share_reported():
    ledger = new(int).add(pd.DataFrame({"note": ["a", "b", "0123"]}), id=range(3), time=0)
    ledger = reloaded(ledger.withdraw(2))
    ledger.label(True, id=0, time=0).advance(1)
    assert b"0123" not in pickle.dumps(ledger)
    assert_allclose(ledger.predict_proba(pd.DataFrame({"note": ["a"]})), [[0.5, 0.5]])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("n_days", [1, 2, 6])
@pytest.mark.parametrize("kind", [DriftClassifier, DriftEnsembleClassifier])
def test_columns_change_whichever_copies_have_learnt(kind, n_days, library):
    ledger = Ledger(kind(categorical_features=["shop"]), wait=3)
    for day in range(12):
        X, y, ids = orders(day)
        if day < n_days:
            X = X.assign(fax="0123")
        else:
            ledger.change_columns(add=["told"], drop="fax", rename={"shop": "store"})
            X = X.rename(columns={"shop": "store"}).assign(told=np.where(y, "yes", "no"))
            X = X[np.roll(X.columns, day)]
        ledger.add(library(X), id=ids, time=day).label(y, id=ids, time=day).advance(day)
        ledger = reloaded(ledger)
    assert n_learnt(ledger.advance(20)) == [12 * N] * 2
    assert ledger.feature_names_in_.tolist() == ["a", "store", "told"]
    assert [model.categorical_features for model, _ in ledger.estimators_] == [["store"]] * 2
    assert ledger.score(library(X), y) > 0.9


def test_pending_rows_keep_a_renamed_column_and_lose_a_dropped_one():
    X, y, ids = orders(0)
    changed = new().add(X.assign(fax="0123"), id=ids, time=date(0))
    changed.change_columns(add=["b"], drop=["fax"], rename={"a": "A"})
    X = X.rename(columns={"a": "A"}).assign(b=np.nan)
    assert b"0123" not in pickle.dumps(changed.add(X.assign(b=1.0), id=ids, time=date(0)))
    plain = new().add(X, id=ids, time=date(0))
    for ledger in (changed, plain):
        ledger.label(y, id=ids, time=date(0)).advance(date(9))
    assert_array_equal(changed.predict_proba(X), plain.predict_proba(X))


def test_a_ledger_of_a_fitted_estimator_can_change_before_its_first_row():
    X, y, ids = orders(0)
    ledger = Ledger(model := DriftClassifier().fit(X, y), wait=1).change_columns(drop=["shop"])
    reloaded(ledger).add(X[["a"]], id=ids, time=0).label(y, id=ids, time=0).advance(2)
    assert model.n_features_in_ == 2


@pytest.mark.parametrize("n_days", [1, 6])
@pytest.mark.parametrize(
    "change", [{"add": ["a"]}, {"drop": ["z"]}, {"rename": {"a": "shop"}}, {"drop": ["a", "shop"]}]
)
def test_a_bad_change_of_columns_changes_nothing(change, n_days):
    before = state(ledger := run(new(), range(n_days)))
    with pytest.raises(ValueError, match="column"):
        ledger.change_columns(**change)
    with pytest.raises(ValueError, match=r"(?s)channel.*change_columns"):
        ledger.add(orders(0)[0].assign(channel=1), id=range(-N, 0), time=date(6))
    assert state(ledger) == before


def test_columns_cannot_change_without_names_or_the_estimator_s_help():
    with pytest.raises(TypeError, match="has no change_columns"):
        counting().change_columns(add=["b"])
    with pytest.raises(NotFittedError):
        new().change_columns(add=["b"])
    with pytest.raises(ValueError, match="strings as names"):
        new(int).add(np.eye(2), id=[0, 1], time=0).change_columns(add=["b"])


def test_scikit_learn_s_tools_take_a_ledger():
    with pytest.raises(NotFittedError):
        check_is_fitted(new())
    (X, y, _), ledger = orders(20), run(new(), range(12))
    check_is_fitted(ledger)
    assert_array_equal(FrozenEstimator(ledger).fit(X, y).predict(X), ledger.predict(X))
    found = permutation_importance(ledger, X, y, scoring="neg_log_loss", random_state=0)
    assert found.importances_mean.argmax() == 0
    assert get_tags(ledger).input_tags.allow_nan
    assert not get_tags(Ledger(GaussianNB())).input_tags.allow_nan
    with pytest.raises(TypeError, match="add, label and advance"):
        ledger.fit(X, y)


def mixed(X):
    at = pd.Series([date(0), None, date(1), date(2)])
    columns = {"text": ["u", None, "v", "u"], "at": at, "zoned": at.dt.tz_localize("Asia/Tokyo")}
    ordered = pd.Categorical([*"abab"], ordered=True)
    return pd.DataFrame({**columns, "took": at - date(0), "size": ordered, "x": X[0]})


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Paris"])
@pytest.mark.parametrize("ids", [range(4), "abcd", pd.date_range("2020", periods=4)])
@pytest.mark.parametrize(
    "container", [np.array, sparse.csr_array, mixed, lambda X: pl.from_pandas(mixed(X))]
)
def test_pending_rows_go_through_skops(container, ids, zone):
    X, ids, start = container(np.eye(4)), list(ids), date(0).tz_localize(zone)
    ledger = Ledger(DriftClassifier(), wait=pd.Timedelta("1D"), default="good").add(
        X, id=ids, time=start
    )
    saved = skops.io.dumps(ledger.label("bad", id=ids[:2], time=start).withdraw(ids[3:]))
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    for each in (ledger, loaded):
        each.add(X, id=ids, time=start).advance(start + pd.Timedelta(days=2))
    pd.testing.assert_frame_equal(loaded.to_frame(), ledger.to_frame())
    assert_array_equal(loaded.predict_proba(X), ledger.predict_proba(X))
