import pickle

import numpy as np
import pytest

from skdrift import theory
from skdrift.simulation import simulate_semicircle

ADVERSARIES = ["malicious", "benign"]


def test_pac_bounds_match_the_reference(reference):
    for case in reference["pac"]["values"]:
        arguments = case["eps"], case["delta"], case["vc_dim"]
        assert theory.pac_sample_size(*arguments) == case["m"]
        assert theory.pac_window(*arguments) == case["window"]
        assert theory.pac_change_rate(*arguments) == pytest.approx(case["max_change_rate"], 1e-10)


def test_the_interval_learner_matches_the_reference(reference):
    rtol = reference["interval_learner"]["rtol"]
    for case in reference["interval_learner"]["values"]:
        n, length = case["n"], case["L"]
        assert theory.interval_error(n, length) == pytest.approx(case["mean_error"], rtol)
        assert theory.interval_failure_probability(n, length, case["eps"]) == pytest.approx(
            case["prob_error_above_eps"], rtol
        )


@pytest.mark.parametrize(("n", "length"), [(0, 0.4), (1, 0.4), (8, 0.2), (8, 1.0), (8, 0.0)])
def test_the_interval_learner_matches_monte_carlo(n, length):
    points = np.random.default_rng(0).random((100_000, n))
    inside = points < length
    low = points.min(axis=1, where=inside, initial=1)
    high = points.max(axis=1, where=inside, initial=0)
    errors = length - np.maximum(high - low, 0)
    assert theory.interval_error(n, length) == pytest.approx(errors.mean(), abs=0.002)
    for epsilon in 0.1, 0.3:
        assert theory.interval_failure_probability(n, length, epsilon) == pytest.approx(
            np.mean(errors > epsilon), abs=0.006
        )


@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_semicircle_rates_match_the_reference(reference, adversary):
    for case in reference["semicircle"]["values"]:
        expected = case[f"{adversary}_mu"], case[f"{adversary}_eps"]
        assert theory.semicircle_rates(case["gamma"], adversary) == pytest.approx(
            expected, rel=reference["semicircle"]["rtol"]
        )


def test_semicircle_limits_match_the_reference(reference):
    semicircle = reference["semicircle"]
    for case in semicircle["values"]:
        gamma = case["gamma"]
        assert theory.semicircle_limit(gamma) == pytest.approx(
            case["sqrt_approximation"], rel=semicircle["rtol"]
        )
        assert theory.semicircle_limit(gamma, "benign") == pytest.approx(
            semicircle["benign_constant"] * gamma ** (2 / 3), rel=semicircle["rtol"]
        )


@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_semicircle_rates_tend_to_their_limits(adversary):
    exact = theory.semicircle_rates(1e-10, adversary).mistake_rate
    assert exact / theory.semicircle_limit(1e-10, adversary) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("gamma", [1.0, 0.77, 0.3, 0.1, 0.01, 0.0013])
@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_actual_arcs_agree_with_the_chains(gamma, adversary):
    measured = simulate_semicircle(gamma, adversary, n_steps=2_000_000, random_state=0)
    assert measured == pytest.approx(theory.semicircle_rates(gamma, adversary), rel=0.02)
    assert measured == pytest.approx(theory.semicircle_rates(gamma, adversary), abs=0.001)


def test_the_simulation_is_seeded_and_its_result_pickles():
    first, again, other = (simulate_semicircle(0.1, n_steps=999, random_state=s) for s in (0, 0, 1))
    assert first == again != other
    assert pickle.loads(pickle.dumps(first)) == first
    assert b"_tracking" not in pickle.dumps(first)


def test_a_semicircle_that_stays_still_is_never_missed():
    assert simulate_semicircle(0, n_steps=1_000, random_state=0) == (0, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.pac_sample_size(0, 0.1, 2), "epsilon must be"),
        (lambda: theory.pac_window(0.1, 1.5, 2), "delta must be .* got 1.5"),
        (lambda: theory.pac_change_rate(0.1, 0.1, 0), "vc_dimension must be"),
        (lambda: theory.interval_error(-1, 0.5), "n must be"),
        (lambda: theory.interval_failure_probability(5, 2, 0.1), "length must be"),
        (lambda: theory.semicircle_rates(0), "gamma must be"),
        (lambda: theory.semicircle_rates(0.1, "kind"), "adversary must be"),
        (lambda: theory.semicircle_limit(0.1, "kind"), "adversary must be"),
        (lambda: simulate_semicircle(0.1, "kind"), "adversary must be"),
        (lambda: simulate_semicircle(0.1, n_steps=0), "n_steps must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
