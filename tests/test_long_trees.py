"""The long trees of the ensembles: what they learn, what is kept for them, and their refits."""

import contextlib
import gzip
import logging
import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.naive_bayes import GaussianNB

from skdrift import DriftEnsembleClassifier, DriftEnsembleRegressor, Ledger
from skdrift._model.history import booster, kept
from skdrift.evaluate import prequential
from skdrift.river import RiverClassifier, RiverRegressor
from tests.support import assert_same_model, feed, forecasts, reloaded, text_rows

pytestmark = pytest.mark.xdist_group("long trees")
KINDS = [DriftEnsembleClassifier, DriftEnsembleRegressor]
FIRST_FIT, N_ROWS = 8192, 9000
ROW_BY_ROW_FIT = FIRST_FIT + 1 + 256  # By this row, a first fit that is spread out has ended.


def stream(kind=DriftEnsembleClassifier, n_rows=N_ROWS, seed=0):
    """Return rows with a rule that no line follows."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    score = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + rng.normal(size=n_rows) / 4
    return X, score if is_regressor(kind()) else (score > 0).astype(int)


def served(model, X):
    return model.predict(X) if is_regressor(model) else model.predict_proba(X)


def has_long_trees(model):
    return "long trees" in model.expert_weights_


def long_weight(model):
    return sum(w for name, w in model.expert_weights_.items() if name.startswith("long trees"))


def long_forecasts(model, X):
    """Return what the trees say of rows of numbers, as they were fitted."""
    return forecasts(model, X)[:, list(model.expert_weights_).index("long trees")]


def chunks_of(model):
    return model._model.history.chunks


def n_kept(model):
    return sum(chunk.n_rows for chunk in chunks_of(model))


def dicts(X):
    return [dict(zip("abcd", row, strict=True)) for row in X.tolist()]


@pytest.fixture(scope="module", params=KINDS)
def fitted(request):
    X, y = stream(request.param)
    return request.param().fit(X, y), X, y


@pytest.fixture
def boosters(monkeypatch):
    """The boosters whose trees have been copied."""
    found, copy_trees = [], booster.copy_trees
    monkeypatch.setattr(booster, "copy_trees", lambda b, m: found.append(b) or copy_trees(b, m))
    return found


@contextlib.contextmanager
def held_in_refit(monkeypatch, learn):
    """Have another thread `learn`, and hold it inside a refit for as long as the block lasts."""
    began, may_end, update = threading.Event(), threading.Event(), lightgbm.Booster.update

    def held(self):
        result = update(self)
        if not began.is_set():
            began.set()
            assert may_end.wait(20), "The block has waited for the refit."
        return result

    monkeypatch.setattr(lightgbm.Booster, "update", held)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(learn)
        try:
            assert began.wait(100)
            yield
        finally:
            may_end.set()
        job.result()


def test_they_learn_the_rule_and_are_explained(fitted):
    model, X, _ = fitted
    fresh, y = stream(type(model), 6000, seed=1)
    assert np.corrcoef(long_forecasts(model, fresh)[:, 0], y)[0, 1] ** 2 > 0.6
    model = feed(reloaded(model), fresh, y, [2000, 4000])
    assert long_weight(model) > 0.02
    found = model.explain(X[:5])
    assert_allclose(found.base_values + found.values.sum(axis=1), served(model, X[:5]), atol=1e-9)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.argmin() == 3


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_copy_gives_lightgbms_own_forecasts(n_classes, boosters):
    rng = np.random.default_rng(0)
    X, score = stream(DriftEnsembleRegressor)
    X[:, 3] = rng.integers(70, size=N_ROWS)
    score += rng.normal(size=70)[X[:, 3].astype(int)]
    X[rng.random(N_ROWS) < 0.2 * (score > 0), 0] = np.nan
    X[rng.random(N_ROWS) < 0.2 * (score < 0), 1] = np.nan
    y = np.digitize(score, [0, 1, 2][: n_classes - 1]) if n_classes else score
    model = KINDS[not n_classes](categorical_features=[3]).fit(X, y)

    inner = model._model
    found = inner.forecast(model._go_on(X, y, None, None)).forecasts
    found = found[:, inner.learner.design.names.index("long trees")]
    state, table = inner.learner.state.experts[-2], kept.gather(chunks_of(model), 2**30)
    assert (state.nodes["n_levels"] > 32).any()
    if not n_classes:  # The first feature is the clock, which now stands at the last row.
        table.X[:, 0] = table.X[-1, 0]
    later = slice(-1000, None)  # A target of an earlier row may have been passed over as wild.
    expected = boosters[-1].predict(table.X[later])
    if n_classes:
        expected = np.column_stack([1 - expected, expected]) if n_classes == 2 else expected
        assert_allclose(found[later], expected[:, state.heads], atol=1e-5)
    else:
        status = state.status[0]
        assert_allclose(found[later, 0], status.origin + status.unit * expected, atol=1e-5)


def test_a_first_gap_is_a_usual_value(fitted):
    model, X, _ = fitted
    gaps, usual = X[:200].copy(), X[:200].copy()
    gaps[:, 2], usual[:, 2] = np.nan, np.median(X[:, 2])
    errors = long_forecasts(model, gaps)[:, 0] - long_forecasts(model, usual)[:, 0]
    assert np.abs(errors).mean() < 0.1


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e15, 0), (1, 1e9)])
def test_numbers_may_have_any_unit_and_a_typo(unit, offset):
    X, y = stream(DriftEnsembleRegressor)
    told = y * unit + offset
    told[[3, 5000]] = 1e12 * unit + offset
    model = DriftEnsembleRegressor().fit(X * unit + offset, told)
    found = (long_forecasts(model, X[:1000] * unit + offset)[:, 0] - offset) / unit
    assert np.mean((found - y[:1000]) ** 2) < 0.3 * y.var()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("constant", ["X", "y"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_there_may_be_nothing_to_learn(kind, constant):
    X, y = stream(kind)
    X, y = (np.ones_like(X), y) if constant == "X" else (X, np.ones_like(y))
    assert kind(delay=0).fit(X, y).predict(X[:9]).std() < 1e-9


def test_classes_may_be_many_rare_or_late():
    X, _ = stream(n_rows=11_000)
    y = np.digitize(X[:, 0], np.linspace(-1.5, 1.5, 11))
    y[[100, 200, 300]] = 50
    y[N_ROWS:][X[N_ROWS:, 1] > 1] = 60
    model = feed(DriftEnsembleClassifier(), X, y, range(N_ROWS, 11_000, 500))
    assert has_long_trees(model)
    assert_allclose(long_forecasts(model, X[:50]).sum(axis=1), 1)
    assert model.score(X[-500:], y[-500:]) > 0.8
    assert np.mean(model.predict(X[X[:, 1] > 1.5]) == 60) > 0.8


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_weights_count(unit):
    X, y = stream()
    is_wrong = np.random.default_rng(1).random(N_ROWS) < 0.6
    weights = np.where(is_wrong, 0.01, 1) * unit
    model = DriftEnsembleClassifier().fit(X, y ^ is_wrong, sample_weight=weights)
    said = long_forecasts(model, X)[:, model._model.target.codes[1]]
    assert np.mean((said > 0.5) == y) > 0.8


@pytest.mark.parametrize("class_weight", ["balanced", {True: 10}])
def test_class_weight_still_counts(class_weight):
    X, score = stream(DriftEnsembleRegressor)
    y = score + np.random.default_rng(1).normal(size=N_ROWS) > 2
    model = DriftEnsembleClassifier(class_weight=class_weight).fit(X, y)
    assert has_long_trees(model)
    assert model.predict_proba(X)[:, 1].mean() > 2 * y.mean()


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_with_categories_and_text_leaves_no_text_in_the_kept_rows(kind):
    rng = np.random.default_rng(0)
    X, y = stream(kind)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        shop=rng.choice(["zebra", "yak", None], N_ROWS),
        user=[f"zebra{i}" for i in rng.integers(5000, size=N_ROWS)],
        note=[f"the zebra {i} was {'fine' if v > 0 else 'poor'} today" for i, v in enumerate(y)],
    )
    model = kind().fit(frame, y)
    assert has_long_trees(model)
    assert model.score(frame[:500], y[:500]) > 0.8
    assert b"zebra" not in pickle.dumps(chunks_of(model))
    assert_array_equal(served(reloaded(model), frame[:50]), served(model, frame[:50]))


@pytest.mark.parametrize("kind", KINDS)
def test_rows_may_be_wide_and_sparse(kind):
    X, y = text_rows(N_ROWS, 2**14)
    model = kind().fit(X, y)
    assert has_long_trees(model)
    assert model.score(X[:500], y[:500]) > 0.5
    model.partial_fit(X[:1], y[:1])


@pytest.mark.parametrize(
    ("river", "kind"), list(zip([RiverClassifier, RiverRegressor], KINDS, strict=True))
)
def test_keys_may_come_before_during_and_after_a_refit(river, kind):
    X, y = stream(kind)
    model, rows = river(kind()), dicts(X)
    for i, (x, label) in enumerate(zip(rows, y.tolist(), strict=True)):
        x |= {f"new{start}": i % 3 for start in (5000, 8300, 8600) if i > start}
        x |= {"shop": "ab"[i % 2], "note": f"this is the note of row {i}"} if i > 8700 else {}
        x |= {f"word{i}.{j}": 1.0 for j in range(20)} if i > 8850 else {}  # It turns sparse.
        model.learn_one(x, label)
    assert has_long_trees(model)
    said = list(map(reloaded(model).predict_one, rows[-300:]))
    assert np.corrcoef(said, y[-300:])[0, 1] > 0.6


def test_river_takes_frames_and_late_labels():
    X, y = stream()
    model, rows = RiverClassifier(DriftEnsembleClassifier()), dicts(X)
    model.learn_many(pd.DataFrame(rows[:8000]), pd.Series(y[:8000]))
    hits = []
    for i in range(8000, N_ROWS):
        hits.append(model.predict_one(rows[i]) == y[i])
        if i >= 8050:
            model.learn_one(rows[i - 50], y[i - 50])
    assert has_long_trees(model)
    assert np.mean(hits[-400:]) > 0.8


@pytest.mark.parametrize("options", [{"delay": 100}, {"estimators": [("bayes", GaussianNB())]}])
@pytest.mark.parametrize("size", [100, 500])
def test_they_come_with_a_delay_or_with_own_estimators(options, size):
    X, y = stream()
    model = feed(DriftEnsembleClassifier(**options), X, y, range(8000, N_ROWS, size))
    assert has_long_trees(model)
    assert reloaded(model).score(*stream(seed=1)) > 0.85


def test_a_batch_may_come_as_one_call_for_each_class():
    X, y = stream(n_rows=10_000)
    model = DriftEnsembleClassifier().fit(X[:7000], y[:7000])
    for start in range(7000, 10_000, 1000):
        for label in 0, 1:
            rows = start + np.flatnonzero(y[start : start + 1000] == label)
            model.partial_fit(X[rows], y[rows])
    assert has_long_trees(model)
    numbers = kept.gather(chunks_of(model), 2**30).numbers
    assert_array_equal(numbers, np.arange(len(numbers)))


@pytest.mark.parametrize("first", [FIRST_FIT - 100, FIRST_FIT - 10])
def test_a_large_call_finishes_a_refit_that_small_ones_began(first):
    X, y = stream(n_rows=9500)
    model = feed(DriftEnsembleClassifier(), X, y, [2049, 4097, 6145, first, first + 200])
    assert has_long_trees(model)


def losses(kind, X, y, **options):
    model = kind(**options)
    result = prequential(model, X, y, progress=False)
    said = result.predictions if is_regressor(model) else result.probabilities[:, 1]
    return (said - y) ** 2


@pytest.mark.parametrize("kind", KINDS)
def test_after_an_abrupt_change_they_do_no_harm_and_then_learn_the_new_rule(kind):
    X, y = stream(kind, 17_000)
    y[12_000:] = 1 - y[12_000:]
    with_them, without = losses(kind, X, y), losses(kind, X, y, max_rows=0)
    for rows in slice(12_000, 12_500), slice(12_500, None):
        assert with_them[rows].mean() < 1.05 * without[rows].mean()
    model = kind(delay=0).fit(X, y)
    said = long_forecasts(model, X[-1000:])[
        :, 0 if is_regressor(model) else model._model.target.codes[1]
    ]
    assert np.corrcoef(said, y[-1000:])[0, 1] > 0.75


def test_a_short_burst_loses_no_history():
    X, y = stream(n_rows=15_000)
    y[9000:9200] = 1 - y[9000:9200]
    model = DriftEnsembleClassifier(delay=0).fit(X, y)
    assert len(model.change_points_)
    assert model._model.history.n_fitted > 10_000


def test_loading_and_predicting_do_not_import_lightgbm():
    X, y = stream()
    code = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); "
        "model.predict(X); model.explain(X); assert 'lightgbm' not in sys.modules"
    )
    given = pickle.dumps((DriftEnsembleClassifier().fit(X, y), X[:3]))
    subprocess.run([sys.executable, "-c", code], input=given, check=True)


def test_n_jobs_changes_nothing(fitted):
    model, X, y = fitted
    other = clone(model).set_params(n_jobs=2).fit(X, y)
    assert_same_model(model, other)
    assert_array_equal(served(model, X), served(other, X))


@pytest.mark.parametrize("kind", KINDS)
def test_cuts_pickles_and_threads_in_the_middle_of_a_refit_change_nothing(kind):
    X, y = stream(kind, 8600)
    model = kind(delay=0).fit(X[:8100], y[:8100])
    for i in range(8100, 8600):
        model.partial_fit(X[i : i + 1], y[i : i + 1])
        model = reloaded(model) if i in (FIRST_FIT, 8300, 8500) else model
        model.set_params(n_jobs=1 if i < 8350 else 2)
    assert has_long_trees(model)
    assert_same_model(model, kind(delay=0).partial_fit(X, y))


def test_predictions_do_not_wait_for_a_refit(monkeypatch):
    X, y = stream()
    model = DriftEnsembleClassifier().fit(X[:8000], y[:8000])
    with held_in_refit(monkeypatch, lambda: model.partial_fit(X[8000:], y[8000:])):
        assert model.score(X[:500], y[:500]) > 0.8
    assert has_long_trees(model)


@pytest.mark.parametrize("kind", KINDS)
def test_nor_do_those_of_a_ledger(kind, monkeypatch):
    X, y = stream(kind)
    ledger, ids = Ledger(kind(), wait=5), np.arange(N_ROWS)
    ledger.add(X, id=ids, time=ids // 100).label(y, id=ids, time=ids // 100 + 1).advance(20)
    with held_in_refit(monkeypatch, lambda: ledger.advance(200)):
        assert ledger.score(X[:500], y[:500]) > 0.5
    assert all(has_long_trees(each) for each, _ in reloaded(ledger).estimators_)


@pytest.mark.parametrize("delay", ["auto", 0])
def test_ctrl_c_in_a_refit_loses_nothing(delay, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    X, y = stream()
    model = DriftEnsembleClassifier(delay=delay).fit(X[:7000], y[:7000])
    with monkeypatch.context() as patch:
        patch.setattr(lightgbm.Booster, "update", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(X[7000:8500], y[7000:8500])
    n_seen = model.n_samples_seen_
    assert n_seen >= FIRST_FIT
    assert model.score(X[:500], y[:500]) > 0.8
    for i in range(n_seen, n_seen + 300):
        model.partial_fit(X[i : i + 1], y[i : i + 1])
    assert has_long_trees(model)
    assert n_kept(model) >= FIRST_FIT


def assert_a_fork_can_refit(model, X, y):
    def learn():
        assert has_long_trees(model.partial_fit(X, y))
        model.predict(X)

    child = multiprocessing.get_context("fork").Process(target=learn)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="Forks are only safe on Linux.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_fork_during_or_after_a_refit_is_safe(n_jobs, monkeypatch):
    X, y = stream()
    model = DriftEnsembleClassifier(n_jobs=n_jobs).fit(X[:8000], y[:8000])
    with held_in_refit(monkeypatch, lambda: model.partial_fit(X[8000:], y[8000:])):
        assert_a_fork_can_refit(model, *stream(n_rows=1200, seed=1))
    assert_a_fork_can_refit(model, *stream(seed=2))


def test_without_openmp_the_error_is_clear_and_the_model_usable(monkeypatch):
    class NoOpenMP:
        def find_spec(self, name, *_):
            if name == "lightgbm":
                raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.delitem(sys.modules, "lightgbm")
    monkeypatch.setattr(sys, "meta_path", [NoOpenMP(), *sys.meta_path])
    X, y = stream()
    model = DriftEnsembleClassifier().fit(X[:8000], y[:8000])
    with pytest.raises(ImportError, match=r"OpenMP.*max_rows=0"):
        model.partial_fit(X[8000:], y[8000:])
    model.set_params(max_rows=0).partial_fit(*stream(seed=1))
    assert model.score(X, y) > 0.85


def test_a_long_fit_logs_its_progress(caplog):
    with caplog.at_level(logging.INFO, "skdrift"):
        DriftEnsembleClassifier().fit(*stream())
    assert "Refitting the long trees" in caplog.text
    assert "Learnt 9000 of 9000 rows." in caplog.text


def test_a_kept_value_costs_four_bytes(fitted):
    model, X, _ = fitted
    assert n_kept(model) >= FIRST_FIT
    n_columns = len(chunks_of(model)[-1].features)
    assert n_columns <= X.shape[1] + 2
    assert len(pickle.dumps(chunks_of(model))) < n_kept(model) * (4 * n_columns + 9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("max_rows", [1, 3000])
def test_no_more_than_max_rows_are_kept(kind, max_rows):
    X, y = stream(kind)
    model = kind(max_rows=max_rows).fit(X, y)
    assert n_kept(model) == max_rows
    assert model.score(X, y) > 0.7


def test_max_rows_can_be_changed():
    X, y = stream(n_rows=10_000)
    model = DriftEnsembleClassifier(max_rows=0).fit(X[:N_ROWS], y[:N_ROWS])
    assert not has_long_trees(model)
    assert model._model.history is None
    model.set_params(max_rows=5000).partial_fit(X[N_ROWS:], y[N_ROWS:])
    assert has_long_trees(model)
    assert n_kept(model) == 5000
    assert n_kept(model.set_params(max_rows=100).partial_fit(X[:1], y[:1])) == 100
    assert model.set_params(max_rows=0).partial_fit(X[:1], y[:1])._model.history is None


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_rows", v) for v in (-1, 1.5, True, None)] + [("n_jobs", v) for v in (0, 1.5, True, "2")],
)
def test_the_parameters_are_checked(name, value):
    with pytest.raises(ValueError, match=name):
        DriftEnsembleClassifier(**{name: value}).fit(*stream(n_rows=20))


@pytest.mark.parametrize("kind", KINDS)
def test_an_old_pickle_gains_them(kind):
    path = Path(__file__).parent / "pickles" / "format3" / f"{kind.__name__}.pickle.gz"
    saved = pickle.loads(gzip.decompress(path.read_bytes()))
    model, X, y = pickle.loads(saved["model"]), saved["X"], np.array(saved["y"])
    assert not has_long_trees(model)
    rows = np.random.default_rng(0).integers(len(y), size=N_ROWS)
    X = pd.DataFrame(X).iloc[rows] if isinstance(X, dict) else np.array(X)[rows]
    assert has_long_trees(model.set_params(delay=0).partial_fit(X, y[rows]))
