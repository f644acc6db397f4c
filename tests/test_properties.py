"""Seeded Hypothesis tests: after any history, a model equals one that saw only the good rows."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.naive_bayes import BernoulliNB

from skdrift import IntervalTracker, SlidingWindowClassifier
from skdrift.river import RiverClassifier
from tests.support import (
    ENSEMBLE,
    LINEAR,
    RECOMMENDED,
    arrays_in,
    assert_same_model,
    learnt,
    reloaded,
)

# Shrinking a history of models takes many minutes, so a failure is shown as it was found.
SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=15, phases=[Phase.generate]
)
WIDTH = 3
ORDINARY = st.floats(-10, 10) | st.just(np.nan)
ANY = ORDINARY | st.floats(allow_infinity=False)
WEIGHTS = st.sampled_from([1.0, 1.0, 0.0, 0.3, 5.0])


@st.composite
def batches(draw, values=ANY, labels="abcd", weights=WEIGHTS, most=8):
    n_rows = draw(st.integers(1, most))
    X = draw(arrays(float, (n_rows, WIDTH), elements=values, fill=st.nothing()))
    y = draw(arrays("U1", n_rows, elements=st.sampled_from(labels), fill=st.nothing()))
    return X, y, draw(arrays(float, n_rows, elements=weights))


@pytest.mark.parametrize("estimator", LINEAR, ids=repr)
@settings(SEEDED, max_examples=40)
@given(
    batch=batches(weights=WEIGHTS | st.floats(0, 1e308), most=30),
    cuts=st.lists(st.integers(0, 30), max_size=4).map(sorted),
    options=st.fixed_dictionaries(
        {
            "standardize": st.booleans(),
            "fit_intercept": st.booleans(),
            "class_weight": st.sampled_from([None, "balanced", {"a": 0.01}]),
        }
    ),
    wide=st.booleans(),
)
def test_any_finite_rows_give_a_finite_model_however_they_are_cut(
    estimator, batch, cuts, options, wide
):
    X, y, weights = batch
    X = (
        sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix((len(X), 2000))]).tocsr()
        if wide
        else X
    )
    whole, pieces = (clone(estimator).set_params(**options) for _ in range(2))
    whole.partial_fit(X, y, classes=list("abcd"), sample_weight=weights)
    for rows in np.split(np.arange(len(y)), cuts):
        pieces.partial_fit(X[rows], y[rows], classes=list("abcd"), sample_weight=weights[rows])
    assert_same_model(whole, pieces)
    assert all(np.isfinite(array).all() for array in arrays_in(learnt(whole)))
    assert_allclose(whole.predict_proba(X).sum(axis=1), 1)
    assert np.isfinite(whole.decision_function(X)).all()


def array_machine(estimator, **drawn):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            first = np.eye(WIDTH), np.array(list("aba")), np.ones(WIDTH)
            self.good, self.model = [first], clone(estimator).fit(*first)

        @rule(
            batch=batches(**drawn), wrap=st.sampled_from([np.array, pd.DataFrame, sparse.csr_array])
        )
        def learn(self, batch, wrap):
            self.model.partial_fit(wrap(batch[0]), batch[1], sample_weight=batch[2])
            self.good.append(batch)

        @rule(batch=batches(**drawn), fault=st.sampled_from(["inf", "label", "weight", "width"]))
        def refuse(self, batch, fault):
            X, y, weights = batch[0].copy(), batch[1].tolist(), batch[2].copy()
            X[-1, 0] = np.inf if fault == "inf" else X[-1, 0]
            y[-1] = None if fault == "label" else y[-1]
            weights[-1] = -1 if fault == "weight" else 1  # At weight 0, the label is not read.
            expected = "features" if fault == "width" else f"row {len(y) - 1}"
            with pytest.raises(ValueError, match=expected):
                self.model.partial_fit(
                    X[:, 1:] if fault == "width" else X, y, sample_weight=weights
                )

        @rule(batch=batches(**drawn))
        def predict(self, batch):
            before = pickle.dumps(self.model)
            given = self.model.predict_proba(batch[0])
            assert_allclose(given.sum(axis=1), 1)
            assert_array_equal(
                self.model.predict(batch[0]), self.model.classes_[given.argmax(axis=1)]
            )
            assert pickle.dumps(self.model) == before

        @rule()
        def restart(self):
            self.model = reloaded(self.model)

        @invariant()
        def equals_a_model_of_the_good_rows(self):
            expected = clone(estimator).fit(*map(np.concatenate, zip(*self.good, strict=True)))
            probe = np.vstack([np.eye(WIDTH), self.good[-1][0]])
            assert_array_equal(self.model.classes_, expected.classes_)
            assert_array_equal(self.model.predict_proba(probe), expected.predict_proba(probe))

    return Machine


def frame_machine(estimator):
    cells = {
        "number": ORDINARY | st.none(),
        "shop": st.sampled_from([None, "web", "north", "NA"]),
        "id": st.text("abc", max_size=3),
        "when": st.none() | st.datetimes(dt.datetime(2020, 1, 1), dt.datetime(2030, 1, 1)),
    }
    rows = st.tuples(*cells.values()).map(lambda values: dict(zip(cells, values, strict=True)))
    examples = st.tuples(rows, st.sampled_from("abc"), WEIGHTS)
    lots = st.lists(examples, min_size=1, max_size=8)
    libraries = st.sampled_from([pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.good = [(dict.fromkeys(cells) | {"number": 1.0}, "a", 1.0)]
            self.model = self.learnt(clone(estimator), self.good, pd.DataFrame)

        def learnt(self, model, lot, library):
            rows, y, weights = map(list, zip(*lot, strict=True))
            return model.partial_fit(library(rows), y, sample_weight=weights)

        @rule(lot=lots, library=libraries)
        def learn(self, lot, library):
            self.learnt(self.model, lot, library)
            self.good += lot

        @rule(lot=lots)
        def refuse(self, lot):
            bad = lot[0][0] | {"number": "high"}, "never", 1.0
            with pytest.raises(ValueError, match=f"row {len(lot)}, column 'number'"):
                self.learnt(self.model, [*lot, bad], pd.DataFrame)

        @rule(lot=lots, library=libraries)
        def predict(self, lot, library):
            given = self.model.predict_proba(library([x for x, _, _ in lot]))
            assert_allclose(given.sum(axis=1), 1)

        @rule()
        def restart(self):
            self.model = reloaded(self.model)

        def teardown(self):
            assert_same_model(self.model, self.learnt(clone(estimator), self.good, pd.DataFrame))

    return Machine


def dict_machine(estimator):
    rows = st.dictionaries(st.sampled_from("uvwxyz"), ANY | st.sampled_from([None, "red", "blue"]))
    examples = st.tuples(rows, st.sampled_from("abcd"), WEIGHTS)

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.model, self.expected = RiverClassifier(estimator), RiverClassifier(estimator)

        @rule(example=examples)
        def learn_one(self, example):
            self.model.learn_one(*example)
            self.expected.learn_one(*example)

        @rule(batch=batches(), keys=st.permutations("uvwxyz"))
        def learn_many(self, batch, keys):
            X, y, weights = batch
            self.model.learn_many(pd.DataFrame(X, columns=keys[:WIDTH]), pd.Series(y), weights)
            for row, label, weight in zip(X.tolist(), y.tolist(), weights.tolist(), strict=True):
                self.expected.learn_one(dict(zip(keys, row, strict=False)), label, weight)

        @rule(x=rows)
        def refuse(self, x):
            with pytest.raises(ValueError, match="'last' is infinity"):
                self.model.learn_one(x | {"last": np.inf}, "never")
            with pytest.raises(ValueError, match="row 1"):
                self.model.learn_many(pd.DataFrame([x, x]), pd.Series(["never", None]))

        @rule(x=rows)
        def predict(self, x):
            given = self.model.predict_proba_one(x | {"unseen": 1.0})
            assert given == self.expected.predict_proba_one(x)
            assert not given or sum(given.values()) == pytest.approx(1)

        @rule()
        def restart(self):
            self.model = reloaded(self.model)

        @invariant()
        def equals_a_model_of_the_good_rows(self):
            assert_same_model(self.model, self.expected)

    return Machine


@pytest.mark.slow
@pytest.mark.parametrize(
    "machine",
    [
        *(pytest.param(array_machine(model), id=f"{model}") for model in LINEAR),
        *(pytest.param(dict_machine(model), id=f"river {model}") for model in LINEAR),
        *(pytest.param(frame_machine(m), id=f"frames {m}") for m in [*RECOMMENDED, ENSEMBLE]),
        pytest.param(array_machine(IntervalTracker(10), labels="ab"), id="interval"),
        pytest.param(
            array_machine(SlidingWindowClassifier(BernoulliNB(), 10), values=ORDINARY), id="window"
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Feature .* is taken as another feature")
def test_any_history_leaves_the_model_of_its_good_rows(machine):
    run_state_machine_as_test(machine, settings=settings(SEEDED, stateful_step_count=15))
