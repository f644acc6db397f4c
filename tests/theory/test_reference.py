"""The perceptrons' theory against values that were computed apart from this package."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skdrift import theory
from skdrift.drift import AdversarialDrift, RandomDrift, SwitchingDrift
from skdrift.theory._curves import State, evolve
from skdrift.theory._dynamics import Student

REFERENCE = json.loads((Path(__file__).parents[1] / "reference_values.json").read_text())
DRIFTS = {"none": lambda amplitude: None, "random": RandomDrift, "deterministic": AdversarialDrift}


def cases(section):
    def name(case):
        keys = [key for key in ("rule", "drift", "D", "rho", "p") if np.isscalar(case.get(key))]
        return "-".join(str(case[key]) for key in keys)

    rtol = REFERENCE[section]["rtol"]
    listed = [pytest.param(case, rtol, id=name(case)) for case in REFERENCE[section]["values"]]
    return pytest.mark.parametrize(("case", "rtol"), listed)


def drift_of(case):
    return DRIFTS[case["drift"]](case["D"])


@cases("mean_square_W")
def test_mean_square_modulation(case, rtol):
    overlap = case["rho"]
    sine = math.sqrt(1 - overlap**2)
    averages = Student(case["rule"], case["p"]).averages(overlap, sine, sine / overlap, 1.0)
    assert_allclose(averages.square, case["W2"], rtol)


@cases("learning_curves")
def test_oracle_curves(case, rtol):
    curve = theory.learning_curve(case["rule"], case["alpha"], drift_of(case), noise=case["p"])
    assert_allclose(curve, case["e"], rtol)


@cases("adaptive_curves")
def test_adaptive_curves(case, rtol):
    curve = theory.learning_curve(case["rule"], case["alpha"], drift_of(case), adaptive=True)
    assert_allclose(curve, case["e"], rtol)
    path = evolve(Student(case["rule"], adaptive=True), State(), drift_of(case), 100.0)
    assert_allclose([path(alpha).error_rate for alpha in case["alpha"]], case["e_hat"], rtol)


@cases("hebb_curves")
def test_hebb_curves(case, rtol):
    assert_allclose(theory.learning_curve("hebb", case["alpha"], drift_of(case)), case["e"], rtol)


@cases("rosenblatt_curves")
def test_rosenblatt_curves(case, rtol):
    curve = theory.learning_curve("rosenblatt", case["alpha"], drift_of(case), initial_norm=1.0)
    assert_allclose(curve, case["e"], rtol)


@pytest.mark.parametrize(
    ("name", "rule", "adaptive"),
    [("oracle", "optimal", False), ("adaptive", "optimal", True), ("hebb", "hebb", False)],
)
def test_oscillating_drift(name, rule, adaptive, reference):
    values, rtol = reference["figure7_curves"]["values"], reference["figure7_curves"]["rtol"]
    drift = RandomDrift(lambda alpha: 0.5 * math.sin(0.2 * math.pi * alpha) ** 2)
    curve = theory.learning_curve(rule, values["alpha"], drift, adaptive=adaptive)
    assert_allclose(curve, values[name], rtol)


@pytest.mark.parametrize("name", ["oracle_optimal", "adaptive_step", "hebb"])
def test_switches(name, reference):
    expected = reference["simulated_means"]["values"]["figure8"]["values"][name]["ode"]
    alpha = (np.arange(30_000) + 0.5) / 1000
    rule, adaptive = name.split("_")[-1], name.startswith("adaptive")
    curve = theory.learning_curve(rule, alpha, SwitchingDrift(10), adaptive=adaptive)
    assert curve.mean() == pytest.approx(expected, abs=2e-5)  # The reference has five decimals.


@cases("stationary_error")
def test_stationary_errors(case, rtol):
    drifts = map(DRIFTS[case["drift"]], case["D"])
    errors = [theory.stationary_error(case["rule"], drift, noise=case["p"]) for drift in drifts]
    assert_allclose(errors, case["e"], rtol)


@cases("stationary_error")
def test_implied_amplitudes(case, rtol):
    kind = DRIFTS[case["drift"]]
    drift = theory.implied_drift(case["rule"], case["e"][2], kind, noise=case["p"])
    assert type(drift) is kind
    assert_allclose(drift.amplitude, case["D"][2], rtol)


@cases("asymptotics")
def test_asymptotics(case, rtol):
    keys = "beta", "no_drift", "delta_random", "random", "delta_deterministic", "deterministic"
    laws = theory.asymptotics(case["rule"], noise=case["p"])
    assert_allclose(laws, [case[key] for key in keys], rtol)
