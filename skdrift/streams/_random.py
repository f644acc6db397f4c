"""From a `random_state` to generators of one's own."""

from numbers import Integral
from typing import TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def spawn_generators(random_state: Seed, n: int) -> list[np.random.Generator]:
    """Return `n` independent generators.

    A generator given as `random_state` is drawn from once and not kept, so its later use
    elsewhere has no effect on those returned.
    """
    entropy: int | None
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        entropy = int.from_bytes(random_state.bytes(16), "little")
    elif random_state is None:
        entropy = None
    elif (
        isinstance(random_state, Integral)
        and not isinstance(random_state, bool)
        and int(random_state) >= 0
    ):
        entropy = int(random_state)
    else:
        raise ValueError(
            "random_state must be an integer >= 0, a numpy Generator or RandomState, or None; "
            f"got {random_state!r}."
        )
    return [np.random.default_rng(seed) for seed in np.random.SeedSequence(entropy).spawn(n)]
