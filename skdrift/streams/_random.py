"""From a `random_state` to generators of one's own."""

from typing import TypeAlias

import numpy as np

from skdrift._parameters import check_integer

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
