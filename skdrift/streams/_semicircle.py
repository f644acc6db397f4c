"""Points of the unit circle labelled by a semicircle that turns."""

import numpy as np

from skdrift._parameters import check_flag, check_number
from skdrift.streams._base import Seed, Stream


class RotatingSemicircle(Stream):
    """Uniform points of the unit circle, labelled +1 on a semicircle that turns after every row.

    This is the incremental tracking problem of Kuh, Petsche & Rivest (1991). Measured in turns,
    the concept is the arc [θ − 1/2, θ), and θ moves by γ/2 a row. The two features are the
    cosine and the sine of a point, so a linear classifier can represent every concept.

    Parameters
    ----------
    gamma : float, default=0.01
        γ, the share of the circle whose label one move changes, from 0 to 1.
    steady : bool, default=False
        If False a fair coin gives the direction of each move, which is the paper's benign
        adversary. If True every move is anticlockwise.
    noise : float, default=0.0
        The probability, below 1/2, that a label is flipped.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    See Also
    --------
    skdrift.simulation.simulate_semicircle : Adds the adversary that watches the tracker.

    Examples
    --------
    >>> from skdrift.streams import RotatingSemicircle
    >>> stream = RotatingSemicircle(gamma=0.01, steady=True, random_state=0)
    >>> start = stream.angle
    >>> X, y = stream.take(50)
    >>> round((stream.angle - start) % 1, 6)
    0.25
    """

    n_features = 2

    def __init__(
        self,
        gamma: float = 0.01,
        *,
        steady: bool = False,
        noise: float = 0.0,
        random_state: Seed = None,
    ) -> None:
        check_number("gamma", gamma, 0, 1, closed="[]")
        check_flag("steady", steady)
        super().__init__(noise, random_state)
        self.gamma = gamma
        self.steady = steady
        self._first_angle = self._concept_rng.random()
        self._net_moves = 0  # An integer, so that no rounding error builds up.

    @property
    def angle(self) -> float:
        """θ in [0, 1): the end, in turns, of the semicircle that will label the next row."""
        return float(self._angle_after(np.array(self._net_moves)))

    def _angle_after(self, net_moves: np.ndarray) -> np.ndarray:
        return (self._first_angle + net_moves * (self.gamma / 2)) % 1.0

    def _draw(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        points = self._row_rng.random(n)
        moves = np.where(self._concept_rng.random(n) < (1.0 if self.steady else 0.5), 1, -1)
        angles = self._angle_after(self._net_moves + np.cumsum(moves) - moves)
        self._net_moves += int(moves.sum())
        radians = 2 * np.pi * points
        X = np.column_stack([np.cos(radians), np.sin(radians)])
        return X, np.where((points - angles) % 1.0 >= 0.5, 1, -1)
