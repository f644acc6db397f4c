"""What strings are read as: spelt numbers among odd cells, tags and paths, and hashed levels."""

import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdrift import DriftClassifier, DriftEnsembleClassifier, DriftEnsembleRegressor, DriftRegressor
from skdrift.river import RiverClassifier
from tests.support import assert_same_model, feed, reloaded

ALL = [DriftClassifier, DriftEnsembleClassifier, DriftRegressor, DriftEnsembleRegressor]
WORDS = [f"{a}{b}{c}n" for a in "bdklt" for b in "aeiou" for c in "lmrs"]
ODD = [
    ["unknown"],
    ["<5", "unknown", "n.d."],
    ["2024-01-31"],
    ["2024-01-31", "2024-02-01"],
    ["the sample was lost on its way here"],
    [f"<{i}" for i in range(40)],
    ["unknown"] * 300,
]


def frame(values):
    return pd.DataFrame({"c": list(values)})


def amounts(odd, n_rows=1200):
    x = np.random.default_rng(0).normal(size=n_rows)
    return frame([*odd, *map("{:.4f}".format, x[len(odd) :])]), (x > 0) * 1


def score(make, X, y):
    return make().fit(X[:-200], y[:-200]).score(X[-200:], y[-200:])


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize("odd", ODD)
def test_numbers_are_read_after_odd_cells(make, odd):
    assert score(make, *amounts(odd)) > (0.9 if "Classifier" in make.__name__ else 0.5)


def test_fractions_in_a_category_dtype_are_read_after_a_word():
    X, y = amounts(["unknown"])
    assert score(DriftClassifier, X.astype("category"), y) > 0.9
    assert score(lambda: DriftClassifier(categorical_features=["c"]), X, y) < 0.7


@pytest.mark.parametrize("odd", [["never"], ["0"], ["-999"] * 40 + ["never"]])
def test_dates_are_read_after_odd_cells(odd):
    days = pd.Timestamp("2020") + pd.to_timedelta(np.random.default_rng(0).permutation(900), "D")
    X = frame([*odd, *days.strftime("%Y-%m-%d")[len(odd) :]])
    assert score(DriftClassifier, X, days.dayofweek > 3) > 0.95


@pytest.mark.parametrize("make", ALL[:2])
@pytest.mark.parametrize("odd", ODD)
def test_calls_containers_and_pickles_do_not_change_what_is_spelt(make, odd):
    X, y = amounts(odd, 600)
    whole, cut = make(delay=0).partial_fit(X, y), make(delay=0)
    for rows in np.split(np.arange(600), [1, 2, 3, 20, 250, 257]):
        cut = reloaded(cut.partial_fit(pl.from_pandas(X.iloc[rows]), y[rows]))
    assert_same_model(whole, cut)
    expected, rows = whole.predict_proba(X), X.to_dict("records")
    assert_array_equal(feed(make(delay=0), X.to_numpy(), y, [5]).predict_proba(X.values), expected)
    river = RiverClassifier(make(delay=0))
    for x, label in zip(rows, y.tolist(), strict=True):
        river.learn_one(x, label)
    assert_allclose([river.predict_proba_one(x)[1] for x in rows], expected[:, 1], atol=1e-6)


@pytest.mark.parametrize("make", ALL[:2])
@pytest.mark.parametrize("stray", ["12", "2024-01-31"])
@pytest.mark.parametrize("row", [0, 50])
def test_one_stray_cell_leaves_words_a_category(make, stray, row):
    values = np.random.default_rng(0).choice(WORDS[:4], 500).tolist()
    values[row] = stray
    X, y = frame(values), np.isin(values, WORDS[:2])
    assert score(make, X, y) == 1
    assert set(DriftClassifier().fit(X, y).coef_names_) == {f"c={value}" for value in values}


@pytest.mark.parametrize(
    "spell",
    [
        *(mark.join for mark in ",;|/"),
        lambda tags: ",".join(tags).upper(),
        lambda tags: "https://example.org/{}/{}?from={}".format(*tags),
        lambda tags: f"https://example.org/{tags[1]}/{int.from_bytes(''.join(tags).encode())}",
    ],
)
def test_tags_and_paths_are_learnt(spell):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    X = frame(spell([rng.choice(WORDS), ["buy", "ask"][k], *rng.choice(WORDS, 2)]) for k in y)
    assert score(DriftClassifier, X, y) > 0.95


@pytest.mark.parametrize(
    "spell",
    [
        lambda i: f"/users/{uuid.UUID(int=i * 7919**9)}",
        lambda i: f"{WORDS[i % 100]}.{WORDS[i // 7]}@example.org",
        lambda i: f"{'ABC'[i % 3]}B-{i}/{i % 4}",
        lambda i: f"{WORDS[i % 30].upper()}/{WORDS[i // 30].upper()}",
        lambda i: f"user{i}/order{i + 7}",
        lambda i: f"{pd.Timestamp('2020') + pd.Timedelta(days=i):%d/%b/%Y}",
        lambda i: ["N/A", "a/b", "one/two/three/four/five/six/seven"][i % 3],
        lambda i: f"home/{WORDS[i % 5]}/{WORDS[5 + i % 8]}",
    ],
)
def test_codes_with_separators_stay_categories(spell):
    X, y = frame(map(spell, range(600))), np.arange(600) % 7 < 3
    found, told = (DriftClassifier(categorical_features=c).fit(X, y) for c in ([], ["c"]))
    assert_array_equal(found.predict_proba(X), told.predict_proba(X))


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize("n_usual", [0, 200])
def test_rare_levels_are_not_pickled(make, n_usual):
    X = frame(["guest"] * n_usual + [f"person{i}@mail.test" for i in range(300)])
    y = np.random.default_rng(0).integers(2, size=len(X))
    model = make().fit(X, y).partial_fit(frame(f"late{i}@mail.test" for i in range(50)), [1] * 50)
    saved = pickle.dumps(model)
    assert b"mail.test" not in saved
    assert (b"guest" in saved) == bool(n_usual)
    loaded = pickle.loads(saved)
    for each in model, loaded:
        each.partial_fit(X[-50:], [0] * 50).partial_fit(X[::-1], y)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))


def test_dicts_that_await_labels_are_not_pickled():
    model, rows = RiverClassifier(), [{"c": f"person{i % 90}@mail.test"} for i in range(300)]
    for i, x in enumerate(rows[5:]):
        model.predict_one(x)
        model.learn_one(rows[i], i % 2)
    assert b"mail.test" not in pickle.dumps(model)
    assert reloaded(model).predict_proba_one(rows[40]) == model.predict_proba_one(rows[40])
