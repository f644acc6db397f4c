"""Students against teachers whose every move is known, so that the error is measured exactly."""

from skdrift._persistence import publish
from skdrift.simulation._semicircle import simulate_semicircle
from skdrift.simulation._simulate import SimulationResult, simulate

__all__ = ["SimulationResult", "simulate", "simulate_semicircle"]

publish(__name__, SimulationResult)
