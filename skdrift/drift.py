"""How a teacher moves. Streams, simulations and the theory all take these objects.

Time is α, the number of rows divided by the number of features N. Where a drift is asked for,
``None`` stands for a teacher that stays still.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from skdrift._parameters import check_number

__all__ = ["AdversarialDrift", "RandomDrift", "SwitchingDrift"]


@dataclass(frozen=True)
class _GradualDrift:
    amplitude: float | Callable[[float], float]

    def __post_init__(self) -> None:
        if not callable(self.amplitude):
            check_number("amplitude", self.amplitude, 0, also="a function of alpha")

    def amplitude_at(self, alpha: float) -> float:
        """Return the amplitude D at the time `alpha`."""
        if not callable(self.amplitude):
            return float(self.amplitude)
        amplitude = self.amplitude(alpha)
        check_number(f"amplitude({alpha:g})", amplitude, 0)
        return float(amplitude)


@dataclass(frozen=True)
class RandomDrift(_GradualDrift):
    """The teacher takes a random walk on the unit sphere.

    At each row B ← normalise(B + √(2D) ξ / N), with ξ standard normal, so the teacher's overlap
    with its past self decays as exp(−Dα).

    Parameters
    ----------
    amplitude : float or callable
        D ≥ 0, or a function that gives D for a time α.
    """


@dataclass(frozen=True)
class AdversarialDrift(_GradualDrift):
    """The teacher flees: at each row it turns away from the student by arccos(1 − D/N²).

    This is the deterministic drift of Vicente, Kinouchi & Caticha (1998). It depends on the
    student, so it runs in :func:`skdrift.simulation.simulate` and not in a stream.

    Parameters
    ----------
    amplitude : float or callable
        D ≥ 0, or a function that gives D for a time α.
    """


@dataclass(frozen=True)
class SwitchingDrift:
    """The teacher stays still, and is replaced by an unrelated one at regular times.

    Parameters
    ----------
    period : float
        The time α between switches: a fresh teacher every ``period * N`` rows.
    """

    period: float

    def __post_init__(self) -> None:
        check_number("period", self.period, 0, closed="()")


Drift: TypeAlias = RandomDrift | AdversarialDrift | SwitchingDrift
