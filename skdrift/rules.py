"""Modulation functions: how strongly a perceptron learns from one example.

Every rule updates the weights J from a row S of N features and its label σ = ±1 by

    J ← (1 − Ω/N) J + ‖J‖ W σ S / N

(Vicente, Kinouchi & Caticha 1998, eq 3), and differs from the others only in W.
:class:`~skdrift.ModulatedPerceptron` compiles W, and :mod:`skdrift.theory` integrates it.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from skdrift._numerics import SQRT_2_OVER_PI, SQRT_2PI, probit_slope
from skdrift._parameters import check_number

__all__ = [
    "OLGA",
    "AdaTron",
    "Adaline",
    "AnnealedHebb",
    "Hebb",
    "Optimal",
    "Rosenblatt",
    "Rule",
    "Step",
    "SymmetricWeight",
    "Thermal",
    "resolve",
]


class Rule(ABC):
    """The base class of rules: subclass it and write :meth:`modulation`.

    The method is compiled by numba, so it keeps to arithmetic, ``math``, plain functions that do
    the same, and the rule's own numeric attributes. An attribute ``weight_decay`` is taken as Ω.

    Attributes
    ----------
    uses_norm : bool
        Set it to True in a rule that reads ``norm``. Otherwise only the direction of J matters,
        and J is kept at length 1.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from skdrift.rules import Rule
    >>> @dataclass(frozen=True)
    ... class Margin(Rule):
    ...     width: float = 0.5
    ...     def modulation(self, stability, lam, noise, norm):
    ...         return max(self.width * lam - stability, 0.0)
    >>> Margin().modulation(-1.0, lam=0.5, noise=0.0, norm=1.0)
    1.25
    """

    uses_norm: ClassVar[bool] = False

    @abstractmethod
    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        """Return W for one example.

        Parameters
        ----------
        stability : float
            Δ = σ J·S / ‖J‖, which is negative on a mistake.
        lam : float
            λ = tan(πe), for the student's error e or an estimate of it. Positive.
        noise : float
            The probability p that a label is flipped, in [0, 1/2).
        norm : float
            ‖J‖. Positive.
        """


@dataclass(frozen=True)
class AnnealedHebb(Rule):
    """The best rule that sees only the label: W = √(2/π) (1 − 2p) λ² / √(1 + λ²)."""

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        return SQRT_2_OVER_PI * (1.0 - 2.0 * noise) * lam * lam / math.hypot(1.0, lam)


@dataclass(frozen=True)
class SymmetricWeight(Rule):
    """The best rule that sees the size of Δ but not its sign.

    W = √(2/π) (1 − 2p) λ exp(−Δ² / 2λ²): it learns from the rows near the boundary.
    """

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        u = stability / lam
        return SQRT_2_OVER_PI * (1.0 - 2.0 * noise) * lam * math.exp(-0.5 * u * u)


@dataclass(frozen=True)
class Step(Rule):
    """The best rule that sees whether it was right, but not by how much.

    W = (1 − 2p) λ² / (√(2π) √(1 + λ²) P), where P is the probability of that outcome.
    """

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        kappa = 1.0 - 2.0 * noise
        mistake = noise + kappa * math.atan(lam) / math.pi
        outcome = 1.0 - mistake if stability > 0.0 else mistake
        return kappa * lam * lam / (SQRT_2PI * math.hypot(1.0, lam) * outcome)


@dataclass(frozen=True)
class Optimal(Rule):
    """The rule that lowers the error fastest: W = λ κφ(Δ/λ) / (p + κΦ(Δ/λ)), with κ = 1 − 2p.

    With noise it puts a confident mistake down to the label, and ignores it.
    """

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        return lam * probit_slope(stability / lam, noise)


@dataclass(frozen=True)
class _FixedRate(Rule):
    """A rule whose step is set by a learning rate, whatever the length of J."""

    learning_rate: float = 1.0
    weight_decay: float = 0.0
    uses_norm: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, 1e-30, 1e30, closed="[]")
        check_number("weight_decay", self.weight_decay, 0)


@dataclass(frozen=True)
class Hebb(_FixedRate):
    """Add every example: W = η / ‖J‖. Without weight decay it never forgets.

    Parameters
    ----------
    learning_rate : float, default=1.0
        η.
    weight_decay : float, default=0.0
        Ω: each row shrinks J by the factor 1 − Ω/N.
    """

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        return self.learning_rate / norm


@dataclass(frozen=True)
class Rosenblatt(_FixedRate):
    """Add the examples that were misclassified: W = η / ‖J‖ if Δ ≤ 0, else 0.

    Parameters
    ----------
    learning_rate, weight_decay
        η and Ω, as in :class:`Hebb`.
    """

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        return self.learning_rate / norm if stability <= 0.0 else 0.0


@dataclass(frozen=True)
class AdaTron(Rule):
    """The online AdaTron: W = −ηΔ if Δ < 0, else 0.

    At η = 1 it is the limit of :class:`Optimal` as the error vanishes.

    Parameters
    ----------
    learning_rate : float, default=1.0
        η, in (0, 2).
    """

    learning_rate: float = 1.0

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, 0, 2, closed="()")

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        return self.learning_rate * max(-stability, 0.0)


@dataclass(frozen=True)
class Adaline(Rule):
    """A gradient step on the squared error (σ − J·S)² / 2: W = η (1/‖J‖ − Δ).

    Parameters
    ----------
    learning_rate : float, default=0.1
        η, in (0, 2); beyond that the weights diverge.
    """

    learning_rate: float = 0.1
    uses_norm: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, 0, 2, closed="()")

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        return self.learning_rate * (1.0 / norm - stability)


@dataclass(frozen=True)
class Thermal(_FixedRate):
    """The thermal perceptron: W = (η / ‖J‖) exp(−‖J‖ \\|Δ\\| / T) if Δ ≤ 0, else 0.

    After Frean (1992), but with T held fixed, since a schedule that cools to 0 cannot follow
    drift. The form was not checked against the original paper.

    Parameters
    ----------
    learning_rate, weight_decay
        η and Ω, as in :class:`Hebb`.
    temperature : float, default=1.0
        T, in the units of J·S.
    """

    temperature: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("temperature", self.temperature, 0, closed="()")

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        if stability > 0.0:
            return 0.0
        return self.learning_rate / norm * math.exp(norm * stability / self.temperature)


@dataclass(frozen=True)
class OLGA(Rule):
    """The online Gibbs algorithm at zero temperature: W = −Δ if −Δc < Δ < 0, else 0.

    Derived from the energy that Kim & Sompolinsky (1996) outline, with the threshold held fixed;
    the form was not checked against the original paper. It never corrects a confident mistake,
    so it can lose a teacher that moves fast.

    Parameters
    ----------
    threshold : float, default=1.0
        Δc.
    """

    threshold: float = 1.0

    def __post_init__(self) -> None:
        check_number("threshold", self.threshold, 0, closed="()")

    def modulation(self, stability: float, lam: float, noise: float, norm: float) -> float:
        return -stability if -self.threshold < stability < 0.0 else 0.0


_NAMED: dict[str, Rule] = {
    "annealed_hebb": AnnealedHebb(),
    "symmetric": SymmetricWeight(),
    "step": Step(),
    "optimal": Optimal(),
    "hebb": Hebb(),
    "rosenblatt": Rosenblatt(),
    "adatron": AdaTron(),
    "adaline": Adaline(),
    "thermal": Thermal(),
    "olga": OLGA(),
}


def resolve(rule: Rule | str) -> Rule:
    """Return the rule that a name stands for, with its defaults, or a rule object as it is.

    Parameters
    ----------
    rule : Rule or str
        The names are "annealed_hebb", "symmetric", "step", "optimal", "hebb", "rosenblatt",
        "adatron", "adaline", "thermal" and "olga".
    """
    if isinstance(rule, Rule):
        return rule
    if isinstance(rule, str) and rule in _NAMED:
        return _NAMED[rule]
    raise ValueError(
        f"rule must be an instance of skdrift.rules.Rule or one of "
        f"{', '.join(map(repr, _NAMED))}; got {rule!r}."
    )
