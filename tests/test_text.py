"""Free text: which columns are taken for it, what is learnt, and what is kept."""

import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from skdrift import DriftClassifier, DriftEnsembleClassifier, Ledger
from skdrift._report.backtest import OURS, REFITTED
from skdrift._report.measures import AUC
from skdrift._schema import words
from skdrift._schema.cells import MAX_CHARACTERS
from skdrift._schema.levels import is_free_text
from skdrift.evaluate import drift_report
from skdrift.river import RiverClassifier

both = pytest.mark.parametrize("model", [DriftClassifier(), DriftEnsembleClassifier()], ids=repr)
SCRIPTS = {
    "Latin": ("abcdefghijklmnopqrstuvwxyz", 6, " "),
    "Cyrillic": ("абвгдежзиклмнопрстуф", 6, " "),
    "Devanagari": ([c + v for c in "कखगघचजटडतदनपबमरलस" for v in "ािीुे"], 3, " "),
    "Chinese": ([chr(0x4E00 + i) for i in range(900)], 2, ""),
    "Thai": ("กขคงจฉชซญดตถทนบปผพฟมยรลวสหอ", 4, ""),
}


def texts(n_rows, n_classes=2, length=10, script="Latin", seed=0):
    """Return texts of random words, of which one is among five that belong to the row's class."""
    letters, word_length, space = SCRIPTS[script]
    rng = np.random.default_rng(seed)
    vocabulary = np.array(list(map("".join, rng.choice(list(letters), (600, word_length)))))
    y, rows = rng.integers(n_classes, size=n_rows), rng.integers(200, 600, (n_rows, length))
    rows[np.arange(n_rows), rng.integers(length, size=n_rows)] = 5 * y + rng.integers(0, 5, n_rows)
    return [space.join(row) for row in vocabulary[rows]], y


def has_text(model):
    return "words" in model.expert_weights_


@both
@pytest.mark.parametrize("script", SCRIPTS)
def test_text_is_learnt_in_any_script(model, script):
    text, y = texts(1300, script=script)
    X = pd.DataFrame({"text": text})
    assert clone(model).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.95


@both
@pytest.mark.parametrize("length", [2, 4, 12])
def test_few_rows_of_many_classes_match_tfidf(model, length):
    text, y = texts(1500, n_classes=20, length=length)
    X, old, new = pd.DataFrame({"text": text}), slice(1000), slice(1000, None)
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression(C=4)).fit(text[old], y[old])
    ours = clone(model).fit(X[old], y[old]).predict_proba(X[new])
    assert log_loss(y[new], ours) < log_loss(y[new], peer.predict_proba(text[new]))


@pytest.mark.parametrize(
    "spell",
    [
        lambda i: str(uuid.UUID(int=i * 7919**9)),
        "customer {}".format,
        "SKU-{}-AB".format,
        "https://example.org/shop/items/{}?from=mail".format,
        lambda i: ["In House Support", "New York", "Sales and marketing"][i % 3],
        lambda i: f"{'ABCDEFGH'[i % 8]}ville {['North', 'South', 'East', 'West'][i // 8 % 4]}",
    ],
)
def test_ids_codes_and_short_names_stay_categories(spell):
    X, y = pd.DataFrame({"key": list(map(spell, range(600)))}), np.arange(600) % 7 < 3
    found, told = (DriftClassifier(categorical_features=c).fit(X, y) for c in ([], ["key"]))
    assert not has_text(found)
    assert not is_free_text(X["key"].tolist())
    np.testing.assert_array_equal(found.predict_proba(X), told.predict_proba(X))


def test_a_few_long_answers_still_interact_as_a_category():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=3000), rng.integers(2, size=3000)
    answers = np.array(["I agree with what was said here", "I do not agree with any of this"])
    X, y = pd.DataFrame({"x": x, "answer": answers[level]}), (x > 0) == level
    assert DriftEnsembleClassifier().fit(X[:2500], y[:2500]).score(X[2500:], y[2500:]) > 0.97


def test_text_features_overrides_the_choice():
    text, y = texts(400)
    X = pd.DataFrame({"long": text, "short": [each[:6] for each in text]})
    chosen = [[], ["short"], [0, -1], "auto"]
    models = [DriftClassifier(text_features=each).fit(X, y) for each in chosen]
    assert [model._model.columns.texts for model in models] == [[], [1], [0, 1], [0]]
    assert not has_text(DriftClassifier(categorical_features=["long"]).fit(X, y))
    assert not has_text(DriftClassifier().fit(X.astype("category"), y))
    with pytest.raises(ValueError, match="text_features cannot change"):
        models[0].set_params(text_features="auto").partial_fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text_features": ["body"]}, "text_features names 'body'"),
        ({"text_features": "text"}, "text_features must be 'auto', or a list"),
        ({"text_features": [0], "categorical_features": ["text"]}, "both name 'text'"),
    ],
)
def test_bad_text_features_are_refused(options, message):
    text, y = texts(20)
    with pytest.raises(ValueError, match=message):
        DriftClassifier(**options).fit(pd.DataFrame({"text": text}), y)


@both
def test_each_text_column_has_an_importance_and_its_own_words(model):
    text, y = texts(1500)
    shuffled = np.random.default_rng(1).permutation(text)
    X = pd.DataFrame({"noise": shuffled, "x": np.arange(1500) % 11, "telling": text})
    model = clone(model).fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > 0.95
    assert model.feature_importances_.shape == (3,)
    assert model.feature_importances_[2] > 0.9


def test_trees_combine_text_with_numbers():
    text, topic = texts(4000)
    x = np.random.default_rng(1).normal(size=4000)
    X, y = pd.DataFrame({"x": x, "text": text}), np.where(topic, x > -1, x < -1)
    assert DriftEnsembleClassifier().fit(X[:3500], y[:3500]).score(X[3500:], y[3500:]) > 0.92


@both
def test_words_that_change_their_meaning_are_followed(model):
    text, y = texts(6300)
    X, y = pd.DataFrame({"text": text}), np.where(np.arange(6300) < 5000, y, 1 - y)
    assert clone(model).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.9


@both
@pytest.mark.parametrize("start", [[None] * 700, ["Thanks", "", "12", None, "n/a"]])
def test_text_may_start_late_and_have_gaps(model, start):
    text, y = texts(1800)
    X = pd.DataFrame({"x": np.arange(1800) % 7, "text": [*start, *text[len(start) :]]})
    model = clone(model).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.95
    blank = model.predict_proba(pd.DataFrame({"x": 3, "text": [None, "", " ", np.nan]}))
    np.testing.assert_array_equal(blank, blank[[0] * 4])


@both
@pytest.mark.parametrize("length", [2, 4, 12])
def test_batches_containers_dicts_and_pickles_give_one_model(model, length):
    text, y = texts(500, n_classes=3, length=length)
    X, model = pd.DataFrame({"text": text}), clone(model).set_params(delay=0)
    whole, cut, by_dict = clone(model).partial_fit(X, y), clone(model), RiverClassifier(model)
    for rows in np.split(np.arange(500), [1, 10, 255, 300]):
        cut = pickle.loads(pickle.dumps(cut.partial_fit(pl.from_pandas(X.iloc[rows]), y[rows])))
    for each, label in zip(text, y.tolist(), strict=True):
        by_dict.learn_one({"text": each}, label)
    expected = whole.predict_proba(X[:20])
    np.testing.assert_array_equal(cut.predict_proba(X[:20]), expected)
    answers = [by_dict.predict_proba_one({"text": each}) for each in text[:20]]
    np.testing.assert_allclose([[p[k] for k in range(3)] for p in answers], expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "length"), [(2, 8), (40, 4), (600, 2), (600, 40)])
def test_no_sentence_is_kept(n_rows, length):
    text, y = texts(n_rows + 200, length=length)
    X, ids = pd.DataFrame({"text": text}), np.arange(n_rows)
    model, by_dict = DriftEnsembleClassifier().fit(X[:n_rows], y[:n_rows]), RiverClassifier()
    model.partial_fit(X[n_rows:][y[n_rows:] == 0], y[n_rows:][y[n_rows:] == 0])  # May be held back.
    for each, label in zip(text[:n_rows], y, strict=False):
        by_dict.learn_one({"text": each}, int(label))
    ledger = Ledger(DriftClassifier(), wait=1).add(X[:n_rows], id=ids, time=ids)
    ledger.label(y[:n_rows], id=ids, time=ids).advance(n_rows + 5)
    saved = pickle.dumps([model, by_dict, ledger])
    assert not [each for each in text[:300] if each[:13].encode() in saved]


def test_an_endless_vocabulary_neither_grows_the_model_nor_drowns_its_words():
    text, y = texts(12_000)
    rng, spell = np.random.default_rng(0), str.maketrans("0123456789", "etaoinshrd")
    novel = [
        " ".join(map(str, row)).translate(spell) for row in rng.integers(10**12, size=(12_000, 30))
    ]
    X = pd.DataFrame({"text": [f"{a} {b}" for a, b in zip(text, novel, strict=True)]})
    young, old = (DriftClassifier(delay=0).fit(X[:n], y[:n]) for n in (1100, 11_000))
    assert len(pickle.dumps(old)) == len(pickle.dumps(young))
    assert old.score(X[11_000:], y[11_000:]) > 0.95


@both
def test_a_megabyte_is_read_and_more_than_the_limit_is_refused(model):
    text, y = texts(600)
    huge = " ".join(texts(20_000, seed=1)[0])[: 2**20]
    X = pd.DataFrame({"text": [*text[:200], huge, *text[201:]]})
    model = clone(model).fit(X[:500], y[:500])
    before = model.predict_proba(X)
    assert model.score(X[500:], y[500:]) > 0.95
    with pytest.raises(ValueError, match=r"row 1, column 'text'.* limit is 4,194,304") as error:
        model.partial_fit(pd.DataFrame({"text": ["ok", "a" * (MAX_CHARACTERS + 1)]}), [0, 1])
    assert len(str(error.value)) < 300
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_case_width_and_stray_surrogates_do_not_matter():
    terms = [
        set(words.join_terms([words.hash_cells([t])])[1][1:]) for t in ("Ｌate BUS", "late bus")
    ]
    assert terms[0] == terms[1]
    assert len(words.hash_cells(["broken \ud83d text \ud83dabc"])[0]) > 4


def test_the_report_reads_text_and_so_do_its_trees():
    text, y = texts(900)
    frame = pd.DataFrame({"note": text, "x": np.arange(900) % 5, "y": y})
    report = drift_report(frame, "y", progress=False)
    assert min(report._findings.backtest.scores[AUC][each] for each in (REFITTED, OURS)) > 0.95
    assert "note (" in str(report)
    assert "a text with '" in " ".join(str(report).split())
    assert text[0] not in report.to_html()
