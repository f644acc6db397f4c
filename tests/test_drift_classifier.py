"""DriftClassifier: its step against quadrature, its accuracy targets, and what it reports."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler

from skdrift import DriftClassifier
from skdrift._experts.filters import state
from skdrift._experts.gaussian import unpack
from skdrift._targets.probit import multiclass_moments
from skdrift.drift import RandomDrift, SwitchingDrift
from skdrift.evaluate import prequential
from skdrift.river import RiverClassifier
from skdrift.streams import DriftingTeacher
from tests.support import (
    RECOMMENDED,
    after_ten_million_rows,
    forecasts,
    learnt,
    linear_rows,
    text_rows,
)

STREAMS = [
    "elec2",
    "weather",
    "occupancy",
    "spam",
    "ozone",
    "keystroke",
    "insects_gradual",
    "outdoor",
]


def belief_of(model, member, head=0):
    """Return the mean and the full covariance of one head."""
    saved = learnt(model)["learner"]["experts"][0]["state"]
    fade, width = saved["fades"][head, member], 1 + model.n_features_in_
    prior = np.full(width, saved["members"]["prior"][member])
    prior[0] = saved["members"]["intercept_prior"][member]
    reduction = unpack(saved["reductions"][head, member], width)
    return fade * saved["means"][head, member, :width], np.diag(prior) - fade**2 * reduction


@pytest.mark.parametrize("noise", [1e-4, 0.2])
@pytest.mark.parametrize("label", [0, 1])
def test_one_step_gives_the_exact_posterior_moments(monkeypatch, noise, label):
    for name in state.PRIORS:
        monkeypatch.setitem(state.PRIORS, name, state.Priors(2.0, 3.0, 0.0, 0.0, noise, noise))
    X, y = np.array([[1.0], [-0.4], [0.7], [2.0]]), [0, 1, 0, 0]
    model = DriftClassifier(standardize=False).fit(X, y)
    mean, covariance = belief_of(model, 0)
    x = np.array([1.0, 1.3 / np.sqrt(2)])

    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    grid = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    w = mean + grid @ np.linalg.cholesky(covariance).T
    likelihood = noise + (1 - 2 * noise) * norm.cdf((2 * label - 1) * w @ x)
    mass = np.outer(weights, weights).ravel() / (2 * np.pi) * likelihood

    assert forecasts(model, [[1.3]])[0, 0, label] == pytest.approx(mass.sum(), rel=1e-8)
    new_mean, new_covariance = belief_of(model.partial_fit([[1.3]], [label]), 0)
    assert_allclose(new_mean, np.average(w, axis=0, weights=mass), rtol=1e-7)
    assert_allclose(new_covariance, np.cov(w.T, aweights=mass, bias=True), rtol=1e-7)


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_the_step_for_many_classes_is_close_to_the_sampled_posterior(noise):
    means, variances = np.array([0.3, 1.0, -0.5]), np.array([2.0, 0.5, 1.0])
    heads = np.zeros(3, state.MOMENTS)
    heads["score"], heads["variance"] = means, variances
    multiclass_moments(heads, 0, noise, 3)
    rng = np.random.default_rng(0)
    scores = rng.normal(means, np.sqrt(variances), size=(400_000, 3))
    won = (scores + rng.normal(size=scores.shape)).argmax(axis=1) == 0
    mass = (1 - 2 * noise) * won + 2 * noise / 3
    assert_allclose(means + heads["slope"] * variances, np.average(scores, 0, mass), atol=0.05)
    sampled = np.cov(scores.T, aweights=mass).diagonal()
    assert_allclose(variances - heads["curvature"] * variances**2, sampled, rtol=0.04)


@pytest.mark.slow
@pytest.mark.xdist_group("ten million rows")
def test_the_covariance_stays_symmetric_and_positive_over_ten_million_rows():
    model, _, X, y = after_ten_million_rows(RECOMMENDED[0])
    for member in range(len(state.PRIORS)):
        covariance = belief_of(model, member)[1]
        assert_array_equal(covariance, covariance.T)
        assert np.linalg.eigvalsh(covariance).min() > 0
    assert prequential(model, X[:500], 1 - y[:500]).accuracy > 0.95


@pytest.mark.parametrize(
    ("drift", "noise", "target"),
    [
        (RandomDrift(0.1), 0.0, 0.196),
        (RandomDrift(0.01), 0.0, 0.095),
        (RandomDrift(0.01), 0.1, 0.12),
        (SwitchingDrift(10), 0.0, 0.140),
        (SwitchingDrift(100), 0.0, 0.028),
    ],
    ids=str,
)
def test_errors_on_drifting_teachers(drift, noise, target):
    errors = []
    for seed in range(3):
        X, y, clean = DriftingTeacher(50, drift, noise, seed).take(30_000, return_clean=True)
        errors.append(np.mean((prequential(DriftClassifier(), X, y).predictions != clean)[500:]))
    assert np.mean(errors) <= target


def rare_positives(n_rows, seed, reverse_at=None):
    """Return raw columns of many units, and labels of which 3% are positive."""
    rng = np.random.default_rng(seed)
    X, direction = rng.normal(size=(n_rows, 20)), rng.normal(size=20)
    score = 2 * X @ direction / np.linalg.norm(direction)
    score[reverse_at or n_rows :] *= -1
    score += rng.logistic(size=n_rows)
    X = X * 10 ** rng.uniform(-2, 3, 20) + rng.normal(0, 100, 20)
    return X, score > np.quantile(score, 0.97)


@pytest.mark.parametrize(
    "stream",
    [
        lambda: DriftingTeacher(20, random_state=0).take(30_000),
        lambda: DriftingTeacher(20, noise=0.25, random_state=0).take(30_000),
        lambda: rare_positives(30_000, 0),
    ],
    ids=["clean", "noisy", "rare"],
)
def test_without_drift_it_keeps_up_with_batch_logistic_regression(stream):
    X, y = stream()
    Z, late = StandardScaler().fit_transform(X), y[15_000:] > 0
    batch = np.concatenate(
        [
            LogisticRegression().fit(Z[:start], y[:start]).predict_proba(Z[start:][:1000])[:, 1]
            for start in range(15_000, 30_000, 1000)
        ]
    )
    online = prequential(DriftClassifier(), X, y).probabilities[15_000:, 1]
    assert np.mean((online > 0.5) == late) > np.mean((batch > 0.5) == late) - 0.01
    assert log_loss(late, online) < log_loss(late, batch) + 0.02


def test_a_rare_class_is_ranked_well_soon_after_its_concept_reverses():
    drops = []
    for seed in range(5):  # One run has only 60 positives to be judged by.
        X, y = rare_positives(23_000, seed, reverse_at=20_000)
        given = prequential(DriftClassifier(), X, y).probabilities[:, 1]
        before, after = (roc_auc_score(y[s], given[s]) for s in np.s_[15_000:20_000, 21_000:])
        drops.append(before - after)
    assert np.mean(drops) < 0.05


def test_accuracy_on_real_streams(real_stream):
    runs = [prequential(DriftClassifier(), *real_stream(name)) for name in STREAMS]
    assert runs[0].accuracy >= 0.935
    assert np.mean([run.accuracy for run in runs]) >= 0.917
    assert np.mean([run.log_loss for run in runs]) <= 0.225


def test_accuracy_on_real_streams_with_late_labels(real_stream):
    runs = []
    for X, y in map(real_stream, STREAMS):
        size = -(-len(y) // 100)
        runs.append(prequential(DriftClassifier(delay="auto"), X, y, batch_size=size, delay=size))
    assert runs[0].log_loss <= 0.56
    assert np.mean([run.accuracy for run in runs]) >= 0.803
    assert np.mean([run.log_loss for run in runs]) <= 0.56


def test_the_drift_rate_estimates_the_papers_amplitude():
    rates = {
        amplitude: DriftClassifier()
        .fit(*DriftingTeacher(50, RandomDrift(amplitude), random_state=0).take(15_000))
        .drift_rate_
        for amplitude in (0, 0.001, 0.01, 0.1, 1)
    }
    assert rates.pop(0) < 1e-4
    assert_allclose(np.log(list(rates.values())), np.log(list(rates)), atol=np.log(2))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("noise", [0.0, 0.1, 0.25])
def test_noise_and_error_rate_are_reported(n_classes, noise):
    X, y = linear_rows(15_000, 10, n_classes)
    rng = np.random.default_rng(1)
    y = (y + (rng.random(len(y)) < noise) * rng.integers(1, n_classes, len(y))) % n_classes
    result = prequential(DriftClassifier(), X, y)
    assert result.estimator.noise_ == pytest.approx(noise, abs=0.03)
    assert result.estimator.error_rate_ == pytest.approx(result.rolling_error(1000)[-1], abs=0.03)


@pytest.mark.parametrize(("n_features", "noise"), [(20, 0.0), (50, 0.0), (100, 0.0), (50, 0.1)])
def test_each_switch_is_listed_once_and_promptly(n_features, noise):
    period = 100 * n_features
    stream = DriftingTeacher(n_features, SwitchingDrift(100), noise, random_state=0)
    found = DriftClassifier().fit(*stream.take(5 * period)).change_points_
    assert_array_equal(found // period, [1, 2, 3, 4])
    assert (found % period <= 3 * n_features).all()


@pytest.mark.parametrize("n_features", [10, 30])
@pytest.mark.parametrize(("amplitude", "noise"), [(0, 0), (0, 0.25), (0.1, 0), (0.01, 0.1)])
def test_no_change_is_listed_without_a_switch(n_features, amplitude, noise):
    stream = DriftingTeacher(n_features, RandomDrift(amplitude), noise, random_state=0)
    assert DriftClassifier().fit(*stream.take(100_000)).change_points_.size == 0


def test_only_the_latest_change_points_are_kept():
    X, y = linear_rows(500 * 131, 5)
    found = DriftClassifier().fit(X, y ^ (np.arange(len(y)) // 500 % 2)).change_points_
    assert len(np.unique(found // 500)) == len(found) == 100
    assert found[-1] // 500 == 130
    assert (found % 500 < 15).all()


@pytest.mark.parametrize(("n_features", "n_classes"), [(160, 2), (100, 5)])
def test_the_automatic_covariance_is_full_on_narrow_rows(n_features, n_classes):
    X, y = linear_rows(30, n_features, n_classes)
    automatic, full = DriftClassifier().fit(X, y), DriftClassifier("full").fit(X, y)
    assert_array_equal(automatic.predict_proba(X), full.predict_proba(X))


def test_the_automatic_covariance_is_diagonal_on_wider_ones():
    assert is_diagonal(DriftClassifier().fit(*linear_rows(30, 161)))


def is_diagonal(model):
    saved = learnt(model)["learner"]["experts"][0]["state"]
    return saved["reductions"].shape == saved["means"].shape


def test_the_covariance_turns_diagonal_when_classes_multiply(monkeypatch):
    monkeypatch.setattr("skdrift._experts.filters.expert.MAX_FULL_ENTRIES", 3 * 11**2)
    X, y = linear_rows(3000, 10, 3)
    model = DriftClassifier().fit(X, y)
    assert not is_diagonal(model)
    assert model.partial_fit(np.full((1, 10), 4.0), [3]).score(X, y) > 0.8
    assert is_diagonal(model)


def test_the_covariance_turns_diagonal_when_keys_multiply():
    X, y = linear_rows(1000, 10)
    model, rows = RiverClassifier(), [dict(enumerate(row)) for row in X.tolist()]
    for x, label in zip(rows, y, strict=True):
        model.learn_one(x, label)
    model.learn_one(rows[0] | dict.fromkeys(range(10, 200), 0.0), y[0])
    assert is_diagonal(model)
    assert np.mean([model.predict_one(x) for x in rows] == y) > 0.97


def test_a_full_covariance_helps_on_correlated_columns():
    X, y = linear_rows(4000, 10)
    X += 10 * X[:, :1]
    full, diagonal = (
        prequential(DriftClassifier(kind), X, y).accuracy for kind in ("full", "diag")
    )
    assert full > diagonal + 0.02


def test_beyond_a_full_covariance_strong_factors_are_whitened():
    rng = np.random.default_rng(0)
    weak = rng.normal(size=(6000, 170))
    X = rng.normal(size=(6000, 8)) @ rng.normal(size=(8, 170)) + 0.2 * weak
    y = weak @ rng.normal(size=170) > 0
    auto, full, diagonal = (prequential(DriftClassifier(k), X, y) for k in ("auto", "full", "diag"))
    assert auto.accuracy > max(full.accuracy - 0.02, diagonal.accuracy + 0.1)
    assert np.mean((auto.predictions == y)[:500]) > np.mean((full.predictions == y)[:500]) - 0.04
    model = auto.estimator
    assert np.mean((X @ model.coef_[0] + model.intercept_ > 0) == model.predict(X)) > 0.98


def test_a_full_covariance_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"limit is 4 GiB.*covariance='auto' or 'diag'"):
        DriftClassifier("full").fit(sparse.eye(2, 2**20, format="csr"), [0, 1])


def test_hashed_text_stays_small_and_follows_a_reversal():
    X, y = text_rows(8000, 2**20)
    y[4000:] ^= 1
    result = prequential(DriftClassifier(), X, y)
    assert result.rolling_error(1000)[[3999, 7999]].max() < 0.12
    assert_array_equal(result.estimator.change_points_ // 100, [40])
    assert len(pickle.dumps(result.estimator)) < 1e6


@pytest.mark.parametrize("n_classes", [2, 3])
def test_fading_columns_lazily_equals_fading_them_at_every_row(n_classes):
    # Three of 7 columns are set in each row, so that its squared length is 7 in either layout.
    rng = np.random.default_rng(0)
    X = rng.permuted(np.tile([2.0, np.sqrt(2), -1, 0, 0, 0, 0], (600, 1)), axis=1)
    y = (X @ rng.normal(size=(7, n_classes))).argmax(axis=1)
    y[300:] = (y[300:] + 1) % n_classes  # So that members restart, too.
    wide = sparse.hstack([X, sparse.csr_matrix((600, 2000))], format="csr")
    lazy, eager = (prequential(DriftClassifier("diag", standardize=False), x, y) for x in (wide, X))
    assert lazy.estimator.change_points_.size
    assert_allclose(lazy.probabilities, eager.probabilities, atol=1e-6)
    assert_allclose(lazy.estimator.coef_[:, :7], eager.estimator.coef_, atol=1e-5)
