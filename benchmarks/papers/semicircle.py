"""The mistake rates of section 4 of Kuh, Petsche & Rivest (1991)."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.papers.common import Experiment, Tables, as_table, new_figure, save_figure
from skdrift import theory
from skdrift.simulation import simulate_semicircle

GAMMAS = (0.1, 0.01, 0.001, 0.0001)
LIMITS: dict[Any, str] = {
    "malicious": "$\\sqrt{2\\gamma/\\pi}$",
    "benign": "$\\propto\\gamma^{2/3}$",
}


def report(results: dict[Any, theory.SemicircleRates], path: Path) -> Tables:
    figure = new_figure()
    ax = figure.subplots()
    grid = np.geomspace(min(GAMMAS) / 2, 0.2, 60)
    for (adversary, limit), color in zip(LIMITS.items(), ("C0", "C1"), strict=True):
        measured = [results[adversary, gamma].mistake_rate for gamma in GAMMAS]
        exact = [theory.semicircle_rates(gamma, adversary).mistake_rate for gamma in grid]
        limiting = [theory.semicircle_limit(gamma, adversary) for gamma in grid]
        ax.loglog(
            GAMMAS, measured, "o", color=color, fillstyle="none", label=f"{adversary}, simulated"
        )
        ax.loglog(grid, exact, color=color, linewidth=1.2, label="exact chain")
        ax.loglog(grid, limiting, ":", color=color, label=limit)
    ax.set(xlabel="rate of change γ", ylabel="mistake rate μ", title="Tracking a semicircle")
    ax.legend(ncols=2, loc="lower right")
    save_figure(figure, path)

    rows = []
    for (adversary, gamma), rates in results.items():
        mistakes, error = theory.semicircle_rates(gamma, adversary)
        limiting_rate = theory.semicircle_limit(gamma, adversary)
        values = (
            rates.mistake_rate,
            mistakes,
            limiting_rate,
            rates.error_rate,
            error,
            mistakes - gamma,
        )
        rows.append([adversary, f"{gamma:g}", *(f"{value:.5f}" for value in values)])
    header = ["adversary", "γ", "μ, simulated", "μ, exact", "μ, limit"]
    return {path.name: as_table([*header, "ε, simulated", "ε, exact", "μ − γ"], rows)}


run = partial(simulate_semicircle, n_steps=20_000_000, random_state=0)
JOBS: dict[Any, Any] = {
    (adversary, gamma): partial(run, gamma, adversary) for adversary in LIMITS for gamma in GAMMAS
}
EXPERIMENTS = {"semicircle": Experiment(JOBS, report)}
