import math
import pickle
import re
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.naive_bayes import BernoulliNB

from skdrift import HebbPerceptron, OptimalAdaptivePerceptron, rules
from skdrift.drift import AdversarialDrift, RandomDrift, SwitchingDrift
from skdrift.simulation import simulate
from skdrift.simulation._teacher import hyperplane_error
from skdrift.streams import DriftingTeacher
from skdrift.theory import learning_curve

RAW = {"standardize": False, "fit_intercept": False}


def describe(value):
    """Name a case without memory addresses, which differ between test processes."""
    return re.sub(r" at 0x\w+", "", str(value))


def oscillating(alpha):
    return 0.5 * math.sin(0.2 * math.pi * alpha) ** 2


DRIFTS = [
    None,
    RandomDrift(0.1),
    RandomDrift(oscillating),
    AdversarialDrift(0.01),
    AdversarialDrift(oscillating),
    SwitchingDrift(2.5),
]


@dataclass(frozen=True)
class Margin(rules.Rule):
    width: float = 0.5

    def modulation(self, stability, lam, noise, norm):
        return max(self.width * lam - stability, 0.0)


class HiddenHebb(ClassifierMixin, BaseEstimator):
    """Hebb's rule, whose coef_ is true, missing or misleading."""

    def __init__(self, shown=1.0):
        self.shown = shown

    def partial_fit(self, X, y, classes):
        self.sum_ = getattr(self, "sum_", 0.0) + y @ X
        if self.shown is not None:
            self.coef_ = self.sum_ * np.where(np.arange(len(self.sum_)) < 2, self.shown, 1.0)
        return self

    def predict(self, X):
        return np.where(X @ self.sum_ > 0, 1, -1)


def assert_follows_theory(student, drift, noise=0.0):
    """Each time's mean is within four standard errors, and 2/N for the terms of order 1/N."""
    n_features = 300
    result = simulate(
        student, [1, 2, 4, 7], drift, n_features=n_features, noise=noise, n_runs=12, random_state=0
    )
    assert (result.standard_error < 0.008).all()
    gap = np.abs(result.mean - result.theory())
    assert (gap < 4 * result.standard_error + 2 / n_features).all()
    assert abs(np.mean(result.mean - result.theory())) < 0.01


@pytest.mark.parametrize("drift", DRIFTS, ids=describe)
@pytest.mark.parametrize("rule", ["optimal", "hebb"])
def test_oracles_follow_the_theory_under_every_drift(rule, drift):
    assert_follows_theory(rule, drift)


@pytest.mark.parametrize(
    "rule",
    ["annealed_hebb", "symmetric", "step", "optimal", rules.Rosenblatt(weight_decay=0.3), Margin()],
    ids=describe,
)
def test_every_kind_of_rule_follows_the_theory_with_noise(rule):
    assert_follows_theory(rule, RandomDrift(0.05), noise=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("student", "drift", "noise"),
    [
        (OptimalAdaptivePerceptron(**RAW), AdversarialDrift(0.01), 0.0),
        (OptimalAdaptivePerceptron(**RAW), SwitchingDrift(2.5), 0.0),
        (OptimalAdaptivePerceptron(**RAW), None, 0.1),
        (OptimalAdaptivePerceptron(noise=0.1, omega=1.0, order=1, **RAW), None, 0.1),
        (OptimalAdaptivePerceptron(), RandomDrift(0.1), 0.0),
    ],
    ids=describe,
)
def test_classifiers_follow_the_theory(student, drift, noise):
    assert_follows_theory(student, drift, noise)


@pytest.mark.parametrize(
    "drift", [None, RandomDrift(oscillating), SwitchingDrift(2.5)], ids=describe
)
def test_the_oracle_is_the_papers_update(drift):
    n, noise = 30, 0.1
    # simulate gives each run a generator spawned from the seed.
    seed = np.random.default_rng(np.random.SeedSequence(0).spawn(1)[0])
    stream, weights, expected = DriftingTeacher(n, drift, noise, seed), np.zeros(n), []
    for _ in range(6 * n):
        overlap = max(weights @ stream.teacher, n**-0.5)
        (row,), (label,) = stream.take(1)
        lam = math.sqrt(1 - overlap**2) / overlap
        weights += (
            rules.Optimal().modulation(label * weights @ row, lam, noise, 1.0) * label * row / n
        )
        weights /= np.linalg.norm(weights)
        expected.append(math.acos(weights @ stream.teacher) / math.pi)
    alpha = np.arange(1, 6 * n + 1) / n
    result = simulate("optimal", alpha, drift, n_features=n, noise=noise, random_state=0)
    assert_allclose(result.errors[0], expected, 1e-8)


@pytest.mark.parametrize("drift", DRIFTS, ids=describe)
def test_one_seed_gives_every_student_the_same_teacher(drift):
    options = {"n_features": 20, "noise": 0.1, "n_runs": 2, "random_state": 3}
    students = "hebb", HebbPerceptron(**RAW), HiddenHebb()
    compiled, *others = (simulate(one, [0, 1, 6], drift, **options).errors for one in students)
    for errors in others:
        assert_allclose(errors, compiled, 1e-8)


@pytest.mark.parametrize("intercept", [0.0, 0.7, -2.5])
@pytest.mark.parametrize("weights", [(2, 1), (-1, 3), (1, 0), (-1, 0), (0, 0)])
def test_the_error_of_a_hyperplane(weights, intercept):
    rows = np.random.default_rng(0).standard_normal((400_000, 2))
    sampled = np.mean((rows @ weights + intercept > 0) != (rows[:, 0] > 0))
    exact = hyperplane_error(np.array(weights, float), intercept, np.array([1.0, 0.0]))
    assert exact == pytest.approx(sampled, abs=0.003)


def test_a_linear_classifier_does_not_depend_on_the_test_rows():
    def errors(n_test):
        model = SGDClassifier(random_state=0)
        return simulate(model, [1, 5], n_features=20, n_test=n_test, random_state=0).errors

    assert_array_equal(errors(1), errors(5000))


@pytest.mark.parametrize("shown", [None, -3.0])
def test_the_error_is_that_of_predict_whatever_coef_says(shown):
    options = {"alpha": [1, 10], "n_features": 10, "n_test": 200_000, "random_state": 0}
    exact = simulate(HiddenHebb(), **options).errors
    assert_allclose(simulate(HiddenHebb(shown), **options).errors, exact, atol=0.004)


@pytest.mark.parametrize("drift", [None, AdversarialDrift(0.001)], ids=describe)
def test_batches_reach_the_classifier(drift):
    sizes = []

    class Recording(HiddenHebb):
        def partial_fit(self, X, y, classes):
            sizes.append(len(X))
            return super().partial_fit(X, y, classes)

    simulate(Recording(), [1, 2], drift, n_features=10, batch_size=4)
    assert sizes == [4, 4, 2, 4, 4, 2]


def test_a_seed_fixes_the_result_however_the_runs_are_shared_out():
    def errors(**options):
        model = SGDClassifier()
        return simulate(model, [3], n_features=20, batch_size=20, n_runs=3, **options).errors

    first = errors(random_state=0)
    with parallel_config(backend="loky"):
        assert_array_equal(errors(random_state=0, n_jobs=2), first)
    assert len(np.unique(first)) == 3
    assert not np.isin(errors(random_state=1), first).any()


@pytest.mark.parametrize("drift", [RandomDrift(0.1), AdversarialDrift(0.1), SwitchingDrift(1)])
def test_measuring_does_not_change_a_run(drift):
    few, many = (simulate("optimal", at, drift, random_state=0) for at in ([2.5], [2.5, 0, 0.333]))
    assert many.errors[0, 0] == few.errors[0, 0]
    assert many.errors[0, 1] == 0.5
    assert_array_equal(many.alpha, [2.5, 0, 0.33])


@pytest.mark.parametrize("student", ["optimal", OptimalAdaptivePerceptron()], ids=describe)
def test_the_stream_is_not_held_in_memory(student):
    simulate(student, [1], RandomDrift(0.1))  # Compiling takes memory too.
    tracemalloc.start()
    simulate(student, [50], RandomDrift(0.1), n_features=500, n_test=100)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 500 * 25_000 / 10


def test_the_result():
    model = OptimalAdaptivePerceptron(omega=1.0, noise=0.05)
    result = simulate(model, [1, 2], RandomDrift(0.1), noise=0.1, n_runs=4, random_state=0)
    assert not hasattr(model, "classes_")
    assert result.errors.shape == (4, 2)
    assert_allclose(result.standard_error, result.errors.std(axis=0, ddof=1) / 2)
    options = {"noise": 0.1, "adaptive": True, "omega": 1.0, "assumed_noise": 0.05}
    assert result.theory(3) == learning_curve("optimal", 3, RandomDrift(0.1), **options)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert np.isnan(simulate("optimal", [1]).standard_error).all()


@pytest.mark.parametrize(
    "student",
    [BernoulliNB(), OptimalAdaptivePerceptron(noise="auto"), HebbPerceptron(class_weight={1: 2})],
    ids=describe,
)
def test_students_without_a_theory(student):
    result = simulate(student, [0, 20], n_features=5, batch_size=50, random_state=0)
    assert result.mean[1] < 0.3
    assert not result.has_theory
    with pytest.raises(ValueError, match="no theory for"):
        result.theory()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"student": "best"}, ValueError, "rule must be"),
        ({"student": SGDClassifier}, TypeError, "student must be"),
        ({"student": SGDRegressor()}, TypeError, "student must be"),
        ({"student": LogisticRegression()}, TypeError, "SlidingWindowClassifier"),
        ({"student": HiddenHebb(None), "drift": AdversarialDrift(0.1)}, ValueError, "no coef_"),
        ({"alpha": []}, ValueError, "alpha must be"),
        ({"alpha": [[1]]}, ValueError, "alpha must be"),
        ({"alpha": [-1]}, ValueError, "alpha must be"),
        ({"drift": 0.1}, ValueError, "drift must be"),
        ({"drift": AdversarialDrift(9), "n_features": 2}, ValueError, "at most .* = 8"),
        ({"n_features": 1}, ValueError, "n_features must be"),
        ({"noise": 0.5}, ValueError, "noise must be"),
        ({"n_runs": 0}, ValueError, "n_runs must be"),
        ({"batch_size": 0}, ValueError, "batch_size must be"),
        ({"n_test": 0}, ValueError, "n_test must be"),
        ({"random_state": -1}, ValueError, "random_state must be"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        simulate(**{"student": "optimal", "alpha": [1], **change})
