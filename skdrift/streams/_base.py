"""What all streams share: seeding, label noise, `take` and iteration."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal, TypeAlias, overload

import numpy as np

from skdrift._parameters import check_flag, check_integer, check_number

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def spawn_generators(random_state: Seed, n: int) -> list[np.random.Generator]:
    """Return `n` independent generators.

    A generator given as `random_state` is drawn from once and not kept, so its later use
    elsewhere has no effect on those returned.
    """
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        random_state = int.from_bytes(random_state.bytes(16), "little")
    if random_state is not None:
        check_integer("random_state", random_state, 0, also="a Generator, a RandomState or None")
    return np.random.default_rng(random_state).spawn(n)


class Stream(ABC):
    """An endless stream of rows labelled −1 or +1.

    The rows, the concept and the label noise each have a generator of their own, which is read in
    row order. That makes a stream independent of how the takes are cut, and gives streams with
    one seed the same rows whatever their drift and noise.
    """

    n_features: int

    def __init__(self, noise: float, random_state: Seed) -> None:
        check_number("noise", noise, 0, 0.5)
        self.noise = noise
        self.random_state = random_state
        self._row_rng, self._concept_rng, self._noise_rng = spawn_generators(random_state, 3)
        self._position = 0

    @abstractmethod
    def _draw(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the next `n` rows and their noise-free labels, moving the concept after each."""

    @property
    def position(self) -> int:
        """The number of rows given so far."""
        return self._position

    @overload
    def take(
        self, n: int, *, return_clean: Literal[False] = False
    ) -> tuple[np.ndarray, np.ndarray]: ...

    @overload
    def take(
        self, n: int, *, return_clean: Literal[True]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

    def take(self, n: int, *, return_clean: bool = False) -> tuple[np.ndarray, ...]:
        """Return the next `n` rows, which are the same however the takes are cut.

        Parameters
        ----------
        n : int
            The number of rows.
        return_clean : bool, default=False
            Whether to return the labels from before the noise as well.

        Returns
        -------
        X : ndarray of shape (n, n_features)
            The rows.
        y : ndarray of shape (n,)
            Their labels, −1 or +1, each flipped with probability `noise`.
        y_clean : ndarray of shape (n,)
            The labels that the concept gave. Only with ``return_clean=True``.
        """
        check_integer("n", n, 0)
        check_flag("return_clean", return_clean)
        n = int(n)
        X, y_clean = self._draw(n)
        y = np.where(self._noise_rng.random(n) < self.noise, -y_clean, y_clean)
        self._position += n
        return (X, y, y_clean) if return_clean else (X, y)

    def __iter__(self) -> Iterator[tuple[np.ndarray, int]]:
        """Yield each next row and its label, without end. Nothing is read ahead."""
        while True:
            X, y = self.take(1)
            yield X[0], int(y[0])

    def __repr__(self) -> str:
        names = inspect.signature(type(self)).parameters
        arguments = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__name__}({arguments})"
