"""The perceptrons' theory against closed forms and against itself, and on bad input."""

import math
import pickle
import random
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.stats import norm as normal

from skdrift import rules, theory
from skdrift.drift import AdversarialDrift, RandomDrift, SwitchingDrift
from skdrift.theory._dynamics import Student


@dataclass(frozen=True)
class Margin(rules.Rule):
    """A rule with a kink that moves with λ."""

    width: float = 0.5

    def modulation(self, stability, lam, noise, norm):
        return max(self.width * lam - stability, 0.0)


class Formula(rules.Rule):
    def __init__(self, formula, uses_norm=False):
        self.formula, self.uses_norm = formula, uses_norm

    def modulation(self, stability, lam, noise, norm):
        return self.formula(stability, norm)


@pytest.mark.parametrize(
    ("rule", "corners"),
    [
        (Margin(), [0.375]),
        (rules.OLGA(0.7), [-0.7]),
        (rules.OLGA(1e-4), [-1e-4]),
        (rules.OLGA(0.75 - 1e-7), [-0.75 + 1e-7]),  # Just inside the end of a panel.
        (rules.Thermal(temperature=1e-4), [-1e-2, -1e-3]),
        (rules.Adaline(), []),
    ],
    ids=repr,
)
def test_quadrature_finds_kinks_and_jumps_by_itself(rule, corners):
    overlap, sine, lam, noise, length = 0.8, 0.6, 0.75, 0.1, 2.0

    def integral(weight, power=1):
        def integrand(x):
            return rule.modulation(x, lam, noise, length) ** power * weight(x)

        return quad(integrand, -12, 12, points=[0, *corners], epsabs=0, epsrel=1e-11)[0]

    def density(x):
        return 2 * normal.pdf(x) * (noise + 0.8 * normal.cdf(overlap * x / sine))

    expected = [
        integral(lambda x: 0.8 * math.sqrt(2 / math.pi) * normal.pdf(x, scale=sine)),
        integral(density, power=2),
        integral(lambda x: x * density(x)),
    ]
    assert_allclose(Student(rule, noise).averages(overlap, sine, lam, length), expected, 1e-9)


@pytest.mark.parametrize(
    "rule", ["annealed_hebb", "hebb", rules.Hebb(learning_rate=1e-20)], ids=str
)
def test_hebb_without_drift_has_a_closed_form(rule):
    alpha = np.geomspace(1e-3, 1e9, 13)
    expected = np.arctan2(1, np.sqrt(2 * 0.8**2 * alpha / np.pi)) / np.pi
    assert_allclose(theory.learning_curve(rule, alpha, noise=0.1), expected, 1e-7)


def test_hebb_with_decay_has_a_closed_form():
    pull, decay, amplitude = math.sqrt(2 / math.pi), 0.5, 0.1
    along = pull / (decay + amplitude)
    overlap = along / math.sqrt((1 + 2 * pull * along) / (2 * decay))
    error = theory.stationary_error(rules.Hebb(weight_decay=decay), RandomDrift(amplitude))
    assert error == pytest.approx(theory.error_from_overlap(overlap), rel=1e-10)


def test_hebb_without_decay_loses_the_teacher():
    assert theory.stationary_error("hebb", RandomDrift(0.01)) == pytest.approx(0.5)
    assert theory.stationary_error("hebb", SwitchingDrift(10)) == pytest.approx(0.5)
    pull, amplitude = math.sqrt(2 / math.pi), 0.01
    behind = math.atan2(pull / math.sqrt(2 * amplitude), -0.5 / pull) / math.pi
    assert behind > 0.5
    assert theory.stationary_error("hebb", AdversarialDrift(amplitude)) == pytest.approx(behind)


@pytest.mark.parametrize(
    ("rule", "drift", "options"),
    [
        ("rosenblatt", RandomDrift(0.1), {}),
        (rules.Rosenblatt(weight_decay=0.1), None, {"noise": 0.1}),
        ("adaline", None, {}),
        ("thermal", AdversarialDrift(0.01), {}),
        ("olga", RandomDrift(0.01), {}),
        (Margin(), RandomDrift(0.1), {"adaptive": True}),
        ("step", RandomDrift(0.01), {"adaptive": True, "order": 1, "noise": 0.1}),
        ("optimal", None, {"adaptive": True, "noise": 0.1, "assumed_noise": 0.0}),
    ],
    ids=str,
)
def test_curves_end_at_the_stationary_error(rule, drift, options):
    end = theory.learning_curve(rule, 1e4, drift, **options)
    assert 0.01 < end < 0.99
    assert theory.stationary_error(rule, drift, **options) == pytest.approx(end, rel=1e-7)


@pytest.mark.parametrize("rule", ["optimal", "hebb", "rosenblatt", "thermal"])
def test_a_still_teacher_is_learnt_exactly(rule):
    assert theory.stationary_error(rule) == 0.0


@pytest.mark.parametrize(
    ("rule", "adaptive"), [("optimal", True), (rules.Hebb(weight_decay=0.5), False)], ids=str
)
def test_the_stationary_error_under_switches_is_the_mean_of_a_late_period(rule, adaptive):
    late = 2e6 + (np.arange(2000) + 0.5) / 1000
    curve = theory.learning_curve(rule, late, SwitchingDrift(2), adaptive=adaptive)
    error = theory.stationary_error(rule, SwitchingDrift(2), adaptive=adaptive)
    assert error == pytest.approx(curve.mean(), abs=1e-6)


def test_the_error_at_a_switch_is_against_the_new_teacher():
    curve = theory.learning_curve("optimal", [0.1, 0.299, 0.3], SwitchingDrift(0.1))
    assert curve[0] == curve[2] == 0.5 > curve[1]


def test_a_burst_of_drift_after_a_long_calm_is_not_missed():
    drift = RandomDrift(lambda alpha: 1.0 if 100 < alpha < 101 else 0.0)
    before, after, _ = theory.learning_curve("optimal", [100, 101, 300], drift)
    assert before < 0.01
    assert after > 0.3


def test_alpha_keeps_its_shape_and_order():
    curve = theory.learning_curve("step", [[5, 0], [1, 5]])
    assert_array_equal(curve.ravel()[[1, 2, 0]], theory.learning_curve("step", [0, 1, 5]))
    assert curve[0, 0] == curve[1, 1]
    assert theory.learning_curve("step", 0) == 0.5
    assert theory.learning_curve("step", []).shape == (0,)


@pytest.mark.parametrize("rule", ["step", "rosenblatt", "adatron", "olga", Margin()], ids=str)
@pytest.mark.parametrize("kind", [RandomDrift, AdversarialDrift])
def test_no_rule_follows_more_than_the_fastest_drift(rule, kind):
    fastest = theory.fastest_drift(0.1, kind)
    assert theory.stationary_error("optimal", fastest) == pytest.approx(0.1)
    assert theory.stationary_error(rule, fastest) > 0.1


def test_an_error_implies_a_period_of_switching():
    drift = theory.implied_drift("adatron", 0.2, SwitchingDrift)
    assert theory.stationary_error("adatron", drift) == pytest.approx(0.2)


def test_an_error_below_the_floor_implies_no_drift():
    floor = theory.stationary_error("adaline")
    with pytest.raises(ValueError, match=f"No RandomDrift holds Adaline.*{floor:.4g}"):
        theory.implied_drift("adaline", floor / 2)


def test_the_exponents_of_other_rules():
    laws = theory.asymptotics("adatron")
    assert (laws.beta, laws.random_delta, laws.adversarial_delta) == (1, 3, 4)
    assert laws.learning_constant == pytest.approx(1.5)
    assert pickle.loads(pickle.dumps(laws)) == laws


def test_there_is_no_power_law_where_the_error_stays():
    assert np.isnan(theory.asymptotics("adaline")).all()
    laws = theory.asymptotics("hebb")
    assert laws.beta == 0.5
    assert np.isnan(laws[2:]).all()


def test_conversions_agree():
    error = np.array([0.0, 0.01, 0.25, 0.5])
    overlap, lam = theory.overlap_from_error(error), theory.lambda_from_error(error)
    assert_allclose(overlap, [1, math.cos(0.01 * math.pi), math.sqrt(0.5), 0])
    assert_allclose(lam, [0, math.tan(0.01 * math.pi), 1, math.inf])
    assert_allclose(theory.error_from_overlap(overlap), error)
    assert_allclose(theory.error_from_lambda(lam), error)
    assert_allclose(theory.lambda_from_overlap(overlap), lam)
    assert_allclose(theory.overlap_from_lambda(lam), overlap)
    assert theory.error_from_overlap(-1) == 1.0


def test_a_norm_with_two_resting_places_is_refused_rather_than_guessed_at():
    def formula(stability, norm):
        """Rosenblatt's rule, until the norm passes 3 and Hebb's rule carries it away."""
        return 1.0 / norm if stability <= 0 or norm > 3 else 0.0

    with pytest.raises(ValueError, match="No fixed point"):
        theory.stationary_error(Formula(formula, uses_norm=True), RandomDrift(1e-4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.learning_curve("best", 1), "rule must be"),
        (lambda: theory.learning_curve("step", [1, -1]), r"alpha must be .*got -1"),
        (lambda: theory.learning_curve("step", [1, np.nan]), "alpha must be .*got nan"),
        (lambda: theory.learning_curve("step", np.inf), "alpha must be .*got inf"),
        (lambda: theory.learning_curve("step", "soon"), "alpha must be"),
        (lambda: theory.learning_curve("step", 1, 0.1), r"drift must be .*RandomDrift\(0.1\)"),
        (lambda: theory.learning_curve("step", 1, noise=0.5), "noise must be"),
        (lambda: theory.learning_curve("step", 1, assumed_noise="auto"), "assumed_noise must be"),
        (lambda: theory.learning_curve("step", 1, adaptive="yes"), "adaptive must be"),
        (lambda: theory.learning_curve("step", 1, omega=0), "omega must be"),
        (lambda: theory.learning_curve("step", 1, order=0), "order must be"),
        (lambda: theory.learning_curve("hebb", 1, initial_norm=-1), "initial_norm must be"),
        (lambda: theory.learning_curve("step", 3, RandomDrift(math.cos)), r"amplitude\(1\."),
        (lambda: theory.stationary_error("step", RandomDrift(abs)), "use learning_curve"),
        (lambda: theory.stationary_error(Formula(lambda *_: math.nan)), "must be finite"),
        (lambda: theory.stationary_error(Formula(lambda *_: random.random())), "too irregular"),
        (lambda: theory.implied_drift("step", 0.5), "error must be"),
        (lambda: theory.fastest_drift(0.1, RandomDrift(0.1)), "kind must be"),
        (lambda: theory.error_from_overlap([0.5, 1.5]), "overlap must be .*got 1.5"),
        (lambda: theory.lambda_from_error(0.6), "error must be"),
        (lambda: theory.error_from_lambda(-1), "lam must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
