"""Tables 1 to 3 of Vicente, Kinouchi & Caticha (1998), and where the results depart from them."""

from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.papers.common import RULES, Experiment, Tables, as_table, new_figure, save_figure
from skdrift import OptimalAdaptivePerceptron, theory
from skdrift.drift import AdversarialDrift, RandomDrift
from skdrift.simulation import SimulationResult, simulate

Laws = dict[str, theory.Asymptotics]

# As printed: β and the constant without drift, then δ and the constant under each drift.
PRINTED = {
    "annealed Hebb": theory.Asymptotics(1 / 2, 0.40, 4, 0.42, 6, 0.52),
    "symmetric": theory.Asymptotics(1, 1.41, 3, 0.52, 4, 0.80),
    "step": theory.Asymptotics(1, 1.27, 3, 0.51, 4, 0.76),
    "optimal": theory.Asymptotics(1, 0.88, 3, 0.45, 4, 0.63),
    "Rosenblatt": theory.Asymptotics(1 / 3, np.nan, 5, np.nan, 8, np.nan),
}

ROSENBLATT_AMPLITUDES = {
    RandomDrift: np.geomspace(1e-4, 1e-2, 5),
    AdversarialDrift: np.geomspace(1e-6, 1e-4, 5),
}
NOISE = 0.1


def fraction(value: float) -> str:
    return str(Fraction(value).limit_denominator(100))


def learning_law(laws: theory.Asymptotics, digits: int = 4) -> str:
    return f"${laws.learning_constant:.{digits}f} \\alpha^{{-{fraction(laws.beta)}}}$"


def drift_law(laws: theory.Asymptotics, drift: str, digits: int = 4) -> str:
    constant, delta = getattr(laws, f"{drift}_constant"), getattr(laws, f"{drift}_delta")
    return f"${constant:.{digits}f} D^{{{fraction(1 / delta)}}}$"


def report_tables(laws: Laws, path: Path) -> Tables:
    tables = {}
    for number, drift in (1, "random"), (2, "adversarial"):
        header = ["rule", f"{drift} drift, computed", "printed", "no drift, computed", "printed"]
        rows = [
            [
                name,
                drift_law(laws[name], drift),
                drift_law(PRINTED[name], drift, digits=2),
                learning_law(laws[name]),
                learning_law(PRINTED[name], digits=2),
            ]
            for name in RULES
        ]
        tables[f"table{number}"] = as_table(header, rows)

    rows = []
    for name, printed in PRINTED.items():
        rows.append([name])
        for exponent in "beta", "random_delta", "adversarial_delta":
            ours, theirs = (fraction(getattr(source, exponent)) for source in (laws[name], printed))
            rows[-1] += [ours if ours == theirs else f"**{ours}**", theirs]
    header = ["rule", "β", "printed", "random δ", "printed", "adversarial δ", "printed"]
    return tables | {"table3": as_table(header, rows)}


def settled_rosenblatt(drift: RandomDrift | AdversarialDrift) -> SimulationResult:
    """Measure from 5 to 10 times the α at which, without drift, the error would be as low."""
    alpha = np.geomspace(1, 1e5, 200)
    reached = theory.learning_curve("rosenblatt", alpha) < theory.stationary_error(
        "rosenblatt", drift
    )
    times = alpha[reached.argmax()] * np.linspace(5, 10, 500)
    return simulate("rosenblatt", times, drift, n_features=200, random_state=0)


def report_rosenblatt(results: dict[Any, SimulationResult], path: Path) -> Tables:
    figure = new_figure(8.0, 3.6)
    printed = PRINTED["Rosenblatt"]
    panels = [
        (RandomDrift, "random", printed.random_delta),
        (AdversarialDrift, "adversarial", printed.adversarial_delta),
    ]
    rows = []
    for ax, (kind, name, delta) in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        amplitudes = ROSENBLATT_AMPLITUDES[kind]
        measured = [results[kind, amplitude].mean.mean() for amplitude in amplitudes]
        expected = [theory.stationary_error("rosenblatt", kind(value)) for value in amplitudes]
        as_printed = expected[-1] * (amplitudes / amplitudes[-1]) ** (1 / delta)
        ax.loglog(amplitudes, measured, "o", markerfacecolor="none", label="simulated, N = 200")
        ax.loglog(amplitudes, expected, color="C0", linewidth=1.2, label="theory")
        ax.loglog(amplitudes, as_printed, "--", color="C3", label=f"slope for δ = {delta}")
        ax.set(xlabel="amplitude D", ylabel="stationary error", title=f"Rosenblatt, {name} drift")
        ax.legend(loc="lower right")
        ax.label_outer()
        slopes = np.polyfit(np.log(amplitudes), np.log([measured, expected]).T, 1)[0]
        rows.append(
            [
                name,
                f"{amplitudes[0]:g} to {amplitudes[-1]:g}",
                f"{measured[0]:.4f} to {measured[-1]:.4f}",
                *(f"{1 / slope:.2f}" for slope in slopes),
                f"{delta}",
            ]
        )
    save_figure(figure, path)
    header = ["drift", "D", "simulated error", "δ, simulated", "δ, theory", "δ, printed"]
    return {path.name: as_table(header, rows)}


def report_noisy_laws(laws: Laws, path: Path) -> Tables:
    rows = [
        [name, learning_law(law), drift_law(law, "random"), drift_law(law, "adversarial")]
        for name, law in laws.items()
    ]
    return {path.name: as_table(["rule", "no drift", "random drift", "adversarial drift"], rows)}


def report_noisy_runs(results: dict[str, SimulationResult], path: Path) -> Tables:
    rows = [
        [name, f"{result.mean.mean():.3f}", f"{result.theory().mean():.3f}"]
        for name, result in results.items()
    ]
    return {path.name: as_table(["student", "simulated", "theory"], rows)}


noisy_run = partial(
    simulate,
    alpha=np.arange(50, 151),
    drift=RandomDrift(0.01),
    n_features=500,
    noise=NOISE,
    random_state=0,
)
adaptive = partial(OptimalAdaptivePerceptron, standardize=False, fit_intercept=False)

EXPERIMENTS = {
    "tables": Experiment(
        {
            name: partial(theory.asymptotics, rule)
            for name, rule in (RULES | {"Rosenblatt": "rosenblatt"}).items()
        },
        report_tables,
    ),
    "rosenblatt": Experiment(
        {
            (kind, amplitude): partial(settled_rosenblatt, kind(amplitude))
            for kind, amplitudes in ROSENBLATT_AMPLITUDES.items()
            for amplitude in amplitudes
        },
        report_rosenblatt,
    ),
    "noisy_laws": Experiment(
        {name: partial(theory.asymptotics, rule, noise=NOISE) for name, rule in RULES.items()},
        report_noisy_laws,
    ),
    "noisy_runs": Experiment(
        {
            "eqs 31 to 33, as printed": partial(noisy_run, adaptive()),
            "the same, told the noise": partial(noisy_run, adaptive(noise=NOISE)),
            "told the noise and the true λ": partial(noisy_run, "optimal"),
        },
        report_noisy_runs,
    ),
}
