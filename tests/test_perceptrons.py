"""The perceptrons against a naive loop, the reference values, and the paper's errors."""

import math
from dataclasses import dataclass

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erfcx
from scipy.stats import norm as normal

import skdrift
from skdrift import ModulatedPerceptron, OptimalAdaptivePerceptron, rules
from skdrift._jit.compiling import step
from skdrift._numerics import estimate_lambda, probit_slope
from skdrift.drift import RandomDrift
from skdrift.evaluate import prequential
from skdrift.streams import DriftingTeacher
from tests.support import assert_same_model, linear_rows, reloaded

PAPER = {"standardize": False, "fit_intercept": False}
ROOT = math.sqrt(2 / math.pi)


def step_rule(d, lam, p, norm):
    q = p + (1 - 2 * p) * math.atan(lam) / math.pi
    return (1 - 2 * p) * lam**2 / math.sqrt(2 * math.pi * (1 + lam**2)) / (1 - q if d > 0 else q)


def optimal_rule(d, lam, p, norm):
    return lam * (1 - 2 * p) * normal.pdf(d / lam) / (p + (1 - 2 * p) * normal.cdf(d / lam))


FORMULAS = {
    rules.AnnealedHebb(): lambda d, lam, p, norm: (
        ROOT * (1 - 2 * p) * lam * math.sin(math.atan(lam))
    ),
    rules.SymmetricWeight(): lambda d, lam, p, norm: 2 * (1 - 2 * p) * lam * normal.pdf(d / lam),
    rules.Step(): step_rule,
    rules.Optimal(): optimal_rule,
    rules.Hebb(0.5, 0.2): lambda d, lam, p, norm: 0.5 / norm,
    rules.Rosenblatt(2.0, 0.1): lambda d, lam, p, norm: 2 / norm * (d <= 0),
    rules.AdaTron(0.8): lambda d, lam, p, norm: -0.8 * d * (d < 0),
    rules.Adaline(0.3): lambda d, lam, p, norm: 0.3 * (1 / norm - d),
    rules.Thermal(temperature=0.5): lambda d, lam, p, norm: (
        math.exp(-norm * abs(d) / 0.5) / norm * (d <= 0)
    ),
    rules.OLGA(0.7): lambda d, lam, p, norm: -d * (-0.7 < d < 0),
}


def naive_perceptron(rule, X, y, noise):
    """Eqs 3 and 31 to 33, as written."""
    n = X.shape[1]
    J, error = np.zeros(n), 0.5
    for S, sign in zip(X, y, strict=True):
        norm = np.linalg.norm(J)
        stability = sign * J @ S / norm if norm else 0.0
        z = math.pi * np.clip((error - noise) / (1 - 2 * noise), 1e-9, 0.5)
        if norm:
            W = FORMULAS[rule](stability, z + z**3 / 3, noise, norm)
            J = (1 - getattr(rule, "weight_decay", 0) / n) * J + norm * W * sign * S / n
        else:
            J = getattr(rule, "learning_rate", 1) * sign * S / n
        error += min(2 / n, 0.05) * ((stability <= 0) - error)
    return J if rule.uses_norm else J / np.linalg.norm(J), error


@pytest.mark.parametrize("rule", FORMULAS, ids=repr)
@pytest.mark.parametrize(("n_features", "noise"), [(60, 0.0), (20, 0.1)])
def test_compiled_rule_matches_the_naive_loop(rule, n_features, noise):
    X, y = DriftingTeacher(n_features, RandomDrift(0.1), noise, random_state=0).take(400)
    model = ModulatedPerceptron(rule, noise=noise, **PAPER).fit(X, y)
    weights, error = naive_perceptron(rule, X, y, noise)
    assert_allclose(model.coef_[0], weights, rtol=1e-6, atol=1e-9)
    assert_allclose(model.decision_function(X), X @ weights, rtol=1e-6, atol=1e-8)
    assert model.error_rate_ == pytest.approx(error)


@pytest.mark.parametrize("compiled", [False, True])
def test_modulation_matches_the_reference_values(reference, compiled):
    def function_of(name):
        method = type(rules.resolve(name)).modulation
        return numba.njit(step(method)) if compiled else method

    functions = {
        name: function_of(name) for name in ("annealed_hebb", "symmetric", "step", "optimal")
    }
    for table in (reference["modulation"], reference["modulation_tail"]):
        for case in table["values"]:
            lam = case.get("lam") or math.sqrt(1 - case["rho"] ** 2) / case["rho"]
            function, noise = functions[case.get("rule", "optimal")], float(case.get("p", 0))
            values = [function(None, float(delta), lam, noise, 1.0) for delta in case["delta"]]
            assert_allclose(values, case["W"], rtol=table["rtol"], atol=table["atol"])


def test_the_normal_tail_matches_scipy():
    u = np.concatenate([np.linspace(-37, 9, 2000), -np.logspace(1, 40, 100)])
    expected = ROOT / erfcx(-u / math.sqrt(2))
    assert_allclose([probit_slope(value, 0.0) for value in u], expected, rtol=1e-11)


def test_lambda_is_the_truncated_tangent(reference):
    for case in reference["truncated_tangent"]["values"]:
        values = [estimate_lambda(error, 0.0, case["k"]) for error in case["e"]]
        assert_allclose(values, case["lam"], rtol=1e-10)
    assert estimate_lambda(0.1, 0.0, 15) == pytest.approx(math.tan(0.1 * math.pi), rel=1e-10)


def test_probabilities_are_those_of_the_noisy_probit():
    X, y = DriftingTeacher(50, RandomDrift(0.1), noise=0.1, random_state=0).take(2000)
    model = OptimalAdaptivePerceptron(noise=0.1, **PAPER).fit(X, y)
    expected = 0.1 + 0.8 * normal.cdf(X @ model.coef_[0] / model.lambda_)
    assert_allclose(model.predict_proba(X)[:, 1], expected)


def test_stationary_errors_under_random_drift():
    expected = {
        skdrift.AnnealedHebbPerceptron: 0.227,
        skdrift.SymmetricWeightPerceptron: 0.216,
        skdrift.StepPerceptron: 0.207,
        skdrift.OptimalAdaptivePerceptron: 0.197,
    }
    stream = DriftingTeacher(1000, RandomDrift(0.1), random_state=0)
    models, errors = [kind(**PAPER) for kind in expected], []
    for _ in range(80):
        X, y = stream.take(1000)
        overlaps = [model.partial_fit(X, y).coef_[0] @ stream.teacher for model in models]
        errors.append(np.arccos(overlaps) / np.pi)
    assert_allclose(np.mean(errors[10:], axis=0), list(expected.values()), atol=0.006)


def test_estimated_noise_does_about_as_well_as_known_noise():
    stream = DriftingTeacher(200, RandomDrift(0.01), noise=0.1, random_state=0)
    X, y, clean = stream.take(60_000, return_clean=True)
    auto, known = (prequential(OptimalAdaptivePerceptron(noise=p), X, y) for p in ("auto", 0.1))
    errors = [np.mean(run.predictions[5000:] != clean[5000:]) for run in (auto, known)]
    assert errors[0] == pytest.approx(errors[1], abs=0.01)
    assert auto.estimator.noise_ == pytest.approx(0.1, abs=0.03)


def test_accuracy_on_elec2(real_stream):
    assert prequential(OptimalAdaptivePerceptron(), *real_stream("elec2")).accuracy >= 0.88


def test_a_whole_weight_counts_the_row_that_many_times():
    X, y = DriftingTeacher(10, random_state=0).take(1000)
    model = skdrift.HebbPerceptron(**PAPER).fit(X[:-1], y[:-1])
    before = model.coef_
    model.partial_fit(X[-1:], y[-1:], sample_weight=[5])
    typical = (999 + 5**2) / (999 + 5)
    assert_allclose(model.coef_ - before, 5 / typical * y[-1] * X[-1:] / 10)


def test_parameters_can_change_along_a_stream():
    X, y = linear_rows(n_classes=3)
    model = OptimalAdaptivePerceptron().fit(X, y)
    assert model.set_params(noise=0.2).partial_fit(X, y).noise_ == pytest.approx(0.2)


def shortfall(value):
    return max(-value, 0.0)


@dataclass(frozen=True)
class OwnAdaTron(rules.Rule):
    rate: float = 1.0
    note: str = "not a number, and not read"

    def modulation(self, stability, lam, noise, norm):
        return self.rate * shortfall(stability)


def test_a_users_rule_is_compiled_with_its_helpers_and_attributes():
    X, y = linear_rows()
    for rate in (0.5, 1):
        own = reloaded(ModulatedPerceptron(OwnAdaTron(rate)).fit(X[:9], y[:9]))
        built_in = ModulatedPerceptron(rules.AdaTron(rate)).fit(X, y)
        assert_array_equal(own.partial_fit(X[9:], y[9:]).coef_, built_in.coef_)


class Uncompilable(rules.Rule):
    def modulation(self, stability, lam, noise, norm):
        return normal.pdf(stability)


class Undefined(rules.Rule):
    def modulation(self, stability, lam, noise, norm):
        return math.nan if stability < 0 else 1.0


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [(Uncompilable(), TypeError, "cannot be compiled"), (Undefined(), ValueError, "finite")],
)
def test_a_faulty_rule_is_refused_and_changes_nothing(rule, error, message):
    X, y = linear_rows()
    model = ModulatedPerceptron().fit(X, y).set_params(rule=rule)
    for method in (model.fit, model.partial_fit):
        with pytest.raises(error, match=message):
            method(X, y)
    assert_same_model(model, ModulatedPerceptron().fit(X, y))


def test_a_rule_that_belongs_to_no_module_compiles():
    """As one does that is typed into a doctest."""
    source = "def modulation(self, stability, lam, noise, norm): return 1.0 * (stability <= 0)"
    exec(source, names := {})
    rule = type("Typed", (rules.Rule,), {"modulation": names["modulation"]})()
    X = np.random.default_rng(0).normal(size=(500, 3))
    assert ModulatedPerceptron(rule).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.8
