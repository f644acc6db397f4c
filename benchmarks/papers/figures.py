"""Figures 2 to 8 of Vicente, Kinouchi & Caticha (1998)."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.papers.common import RULES, Experiment, Tables, as_table, new_figure, save_figure
from skdrift import HebbPerceptron, ModulatedPerceptron, plot, theory
from skdrift.drift import AdversarialDrift, Drift, RandomDrift, SwitchingDrift
from skdrift.simulation import SimulationResult, simulate

Results = dict[Any, SimulationResult]
Gradual = type[RandomDrift | AdversarialDrift]

RAW = {"standardize": False, "fit_intercept": False}


def single_runs(
    students: dict[str, Any], alpha: np.ndarray, drift: Drift, n_features: int
) -> dict[str, Any]:
    return {
        name: partial(simulate, student, alpha, drift, n_features=n_features, random_state=0)
        for name, student in students.items()
    }


def agreement(results: Results) -> str:
    """Tabulate each run beside its theory, over the times plotted."""
    rows = []
    for name, result in results.items():
        expected = result.theory()
        values = result.mean.mean(), expected.mean(), np.abs(result.mean - expected).max()
        rows.append([name, *(f"{value:.4f}" for value in values)])
    return as_table(["student", "mean error, simulated", "mean error, theory", "largest gap"], rows)


def report_modulation(_: Results, path: Path) -> Tables:
    figure = new_figure(8.0, 3.4)
    for ax, chi in zip(figure.subplots(1, 2, sharey=True), (0.0, 0.1), strict=True):
        plot.modulation(RULES, overlap=0.9, noise=chi / 2, ax=ax)
        ax.set_title(f"ρ = 0.9, χ = {chi:g}")
        ax.label_outer()
    save_figure(figure, path)
    return {}


def report_curves(title: str, results: Results, path: Path) -> Tables:
    figure = new_figure()
    plot.learning_curves(results, ax=figure.subplots()).set_title(title)
    save_figure(figure, path)
    return {path.name: agreement(results)}


def stationary_runs(kind: Gradual, amplitudes: list[float]) -> dict[Any, Any]:
    run = partial(simulate, alpha=np.arange(100, 201), n_features=500, random_state=0)
    return {
        (name, amplitude): partial(run, rule, drift=kind(amplitude))
        for name, rule in RULES.items()
        for amplitude in amplitudes
    }


def report_stationary(kind: Gradual, title: str, results: Results, path: Path) -> Tables:
    figure = new_figure()
    ax = figure.subplots()
    amplitudes = sorted({amplitude for _, amplitude in results})
    grid = np.geomspace(amplitudes[0] / 2, amplitudes[-1] * 2, 60)
    rows = []
    for (name, rule), marker in zip(RULES.items(), "os^v", strict=True):
        measured = [results[name, amplitude].mean.mean() for amplitude in amplitudes]
        expected = [theory.stationary_error(rule, kind(amplitude)) for amplitude in amplitudes]
        (points,) = ax.plot(amplitudes, measured, marker, markerfacecolor="none", label=name)
        curve = [theory.stationary_error(rule, kind(amplitude)) for amplitude in grid]
        ax.plot(grid, curve, color=points.get_color(), linewidth=1.2)
        rows.append([name, *map("{:.3f} / {:.3f}".format, measured, expected)])
    ax.set(xscale="log", xlabel="amplitude D", ylabel="stationary error", title=title)
    ax.legend()
    save_figure(figure, path)
    return {
        path.name: as_table(
            ["simulated / theory", *(f"D = {value:g}" for value in amplitudes)], rows
        )
    }


def oscillating_amplitude(alpha: float) -> float:
    return 0.5 * math.sin(2 * math.pi * 0.1 * alpha) ** 2


def report_oscillation(results: Results, path: Path) -> Tables:
    figure = new_figure(height=5.0)
    top, ax = figure.subplots(2, sharex=True, height_ratios=[1, 3])
    alpha = np.linspace(0, 30, 601)
    top.plot(alpha, [oscillating_amplitude(time) for time in alpha], color="black")
    top.set(ylabel="amplitude D", title="Random drift, D = 0.5 sin²(0.2πα); N = 1000")
    bound = theory.learning_curve("optimal", alpha, RandomDrift(oscillating_amplitude))
    ax.plot(alpha, bound, color="black", linewidth=2, label="optimal, told the true λ")
    plot.learning_curves(results, ax=ax).set_ylim(0.18, 0.56)
    save_figure(figure, path)
    return {path.name: agreement(results)}


def report_switches(results: Results, path: Path) -> Tables:
    figure = new_figure(8.0, 4.4)
    ax = figure.subplots()
    alpha = np.linspace(0, 29.5, 591)
    bound = theory.learning_curve("optimal", alpha, SwitchingDrift(10))
    ax.plot(alpha, bound, color="black", linewidth=2, label="optimal, told the true λ")
    plot.learning_curves(results, ax=ax)
    ax.set(ylim=(0, 0.66), title="A new teacher at α = 10 and 20; N = 500")
    ax.legend(loc="upper center", ncols=3)
    save_figure(figure, path)
    return {path.name: agreement(results)}


ADAPTIVE = {f"adaptive {name}": ModulatedPerceptron(rule, **RAW) for name, rule in RULES.items()}
HEBB = {"Hebb": HebbPerceptron(**RAW)}

EXPERIMENTS = {
    "figure2": Experiment({}, report_modulation),
    "figure3": Experiment(
        single_runs(RULES, np.linspace(0, 10, 21), RandomDrift(0.1), 5000),
        partial(report_curves, "Random drift, D = 0.1; N = 5000"),
    ),
    "figure4": Experiment(
        stationary_runs(RandomDrift, [0.001, 0.01, 0.1, 1.0]),
        partial(report_stationary, RandomDrift, "Random drift; N = 500"),
    ),
    "figure5": Experiment(
        single_runs(RULES, np.linspace(0, 10, 21), AdversarialDrift(0.01), 5000),
        partial(report_curves, "Adversarial drift, D = 0.01; N = 5000"),
    ),
    "figure6": Experiment(
        stationary_runs(AdversarialDrift, [0.0001, 0.001, 0.01, 0.1]),
        partial(report_stationary, AdversarialDrift, "Adversarial drift; N = 500"),
    ),
    "figure7": Experiment(
        single_runs(
            {"adaptive optimal": ADAPTIVE["adaptive optimal"]} | HEBB,
            np.linspace(0, 30, 61),
            RandomDrift(oscillating_amplitude),
            1000,
        ),
        report_oscillation,
    ),
    "figure8": Experiment(
        single_runs(ADAPTIVE | HEBB, np.arange(0, 30, 0.5), SwitchingDrift(10), 500),
        report_switches,
    ),
}
