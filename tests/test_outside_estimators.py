"""The user's own classifiers, as experts of the ensemble."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from skdrift import DriftEnsembleClassifier, SlidingWindowClassifier
from skdrift.evaluate import prequential
from skdrift.pipeline import make_streaming_pipeline
from skdrift.river import RiverClassifier
from tests.support import feed, linear_rows, reloaded


class KnowsTheSecret(ClassifierMixin, BaseEstimator):
    """A model in production, whose rule nothing else here can learn."""

    def fit(self, X, y):
        self.classes_ = np.array(["even", "odd"])
        return self

    def predict_proba(self, X):
        odd = X["serial"].to_numpy() % 2
        return np.column_stack([0.95 - 0.9 * odd, 0.05 + 0.9 * odd])


def test_a_frozen_model_is_used_while_it_is_worth_something():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"serial": rng.integers(10**9, size=6000), "x": rng.normal(size=6000)})
    y = np.where(np.append(X["serial"][:1500] % 2, X["x"][1500:] > 0), "odd", "even")
    frozen = FrozenEstimator(KnowsTheSecret().fit(X, y))
    model = DriftEnsembleClassifier(estimators=[("production", frozen)])
    feed(model, X[:1400], y[:1400], range(100, 1400, 100))
    assert model.score(X[1400:1500], y[1400:1500]) > 0.98
    assert model.expert_weights_["production"] > 0.5
    feed(model, X[1400:5500], y[1400:5500], range(100, 4100, 100))
    assert model.score(X[5500:], y[5500:]) > 0.95
    assert abs(model.expert_weights_["production"]) < 0.25


@pytest.mark.parametrize("delay", ["auto", 20])
def test_an_expert_is_never_judged_on_rows_that_it_has_learnt(delay):
    X, y = linear_rows(800)
    y = np.random.default_rng(1).permutation(y)
    memoriser = SlidingWindowClassifier(KNeighborsClassifier(1), 800)
    model = DriftEnsembleClassifier(delay=delay, estimators=[("memoriser", memoriser)]).fit(X, y)
    assert model.expert_weights_["memoriser"] < 0.1
    assert not hasattr(memoriser, "classes_")


@pytest.mark.parametrize(
    "other",
    [
        GaussianNB(),
        SGDClassifier("log_loss", random_state=0),
        make_streaming_pipeline(StandardScaler(), GaussianNB()),
    ],
    ids=lambda other: type(other).__name__,
)
def test_an_expert_learns_along_through_late_classes_and_pickles(other):
    X, y = linear_rows(600, n_classes=3)
    y[:200] %= 2
    model = DriftEnsembleClassifier(estimators=[("mine", other)])
    whole = feed(clone(model), X, y, range(100, 600, 100))
    resumed = reloaded(feed(model, X[:300], y[:300], [100, 200]))
    feed(resumed, X[300:], y[300:], [100, 200])
    assert_array_equal(resumed.predict_proba(X), whole.predict_proba(X))
    assert prequential(clone(model), X, y, batch_size=50).accuracy > 0.7


def test_nothing_is_lost_when_an_expert_refuses_a_batch():
    X, y = linear_rows(200)
    experts = [("first", SlidingWindowClassifier(GaussianNB(), 50)), ("fussy", GaussianNB())]
    model = DriftEnsembleClassifier(estimators=experts).fit(X, y)
    before, X[-1, 0] = pickle.dumps(model), np.nan
    for learn in model.partial_fit, model.fit:
        with pytest.raises(ValueError, match="NaN"):
            learn(X, y)
        assert pickle.dumps(model) == before


def test_experts_that_cannot_work_are_refused_by_name():
    X, y = linear_rows()
    for experts, message in (
        ([("batch", LogisticRegression())], "'batch' has no partial_fit.*FrozenEstimator"),
        ([("calm", GaussianNB())], "named apart.*'calm'"),
        (
            [("old", FrozenEstimator(GaussianNB().fit(X, y.astype(str))))],
            "'old' predicts the classes",
        ),
    ):
        with pytest.raises(ValueError, match=message):
            DriftEnsembleClassifier(estimators=experts).fit(X, y)
    with pytest.raises(ValueError, match="cannot run inside river"):
        RiverClassifier(DriftEnsembleClassifier(estimators=[("mine", GaussianNB())]))


class CountsItsFits(GaussianNB):
    n_fits = 0

    def fit(self, X, y):
        CountsItsFits.n_fits += 1
        return super().fit(X, y)


@pytest.mark.parametrize("wrap", [lambda model: model, make_streaming_pipeline])
@pytest.mark.parametrize("asked", [True, False])
def test_a_batch_model_is_refitted_only_on_its_schedule(wrap, asked, monkeypatch):
    X, y = linear_rows(600)
    weekly = wrap(SlidingWindowClassifier(CountsItsFits(), 200, refit_every=200))
    model = DriftEnsembleClassifier(estimators=[("weekly", weekly)]).fit(X[:200], y[:200])
    monkeypatch.setattr(CountsItsFits, "n_fits", 0)
    for rows in np.arange(200, 600).reshape(-1, 20):
        if asked:
            model.predict(X[rows])
        model.partial_fit(X[rows], y[rows])
    assert CountsItsFits.n_fits == 2


def test_an_expert_cannot_be_swapped_for_another_of_its_kind():
    X, y = linear_rows(50)
    old, new = (FrozenEstimator(GaussianNB().fit(X, labels)) for labels in (y, 1 - y))
    model = reloaded(DriftEnsembleClassifier(estimators=[("production", old)]).fit(X, y))
    model.set_params(delay=5).partial_fit(X, y).set_params(estimators=[("production", new)])
    with pytest.raises(ValueError, match="estimators cannot change"):
        model.partial_fit(X, y)


def test_an_expert_is_not_shown_rows_of_weight_zero():
    X, y = linear_rows(50)
    model = DriftEnsembleClassifier(estimators=[("old", FrozenEstimator(GaussianNB().fit(X, y)))])
    expected = clone(model).fit(X[1:], y[1:]).predict_proba(X)
    holed = np.vstack([X[:1] * np.nan, X[1:]])
    assert_array_equal(model.fit(holed, y, np.arange(50) > 0).predict_proba(X), expected)
