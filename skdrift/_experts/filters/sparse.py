"""Sparse rows at the cost of their non-zeros: each input fades only when it is next used.

A row's inputs are gathered into a small diagonal belief, which learns as a dense one does.
"""

import math

from skdrift._experts.filters.state import Scratch, State
from skdrift._jit.arrays import Integers
from skdrift._jit.compiling import step


@step
def gather(state: State, scratch: Scratch, slots: Integers) -> None:
    """Copy the row's weights out of the state, faded by the time since each was stamped."""
    fades = scratch.sums
    for j in range(len(slots)):
        for m in range(len(state.members)):
            member, stamp = state.members[m], state.stamps[slots[j], m]
            fade = math.exp(0.5 * member.drift * (stamp - member.clock))
            fades[m] = fade if stamp >= member.restarted else 0.0
        for head in range(len(state.means)):
            means, reductions = state.means[head, slots[j]], state.reductions[head, slots[j]]
            for m in range(len(means)):
                scratch.means[head, m, j] = fades[m] * means[m]
                scratch.reductions[head, m, j] = fades[m] * fades[m] * reductions[m]


@step
def scatter(state: State, scratch: Scratch, slots: Integers) -> None:
    """Write the row's weights back, and stamp them. The stamps take the place of the fades."""
    for j in range(len(slots)):
        for m in range(len(state.members)):
            state.stamps[slots[j], m] = state.members[m].clock
        for head in range(len(state.means)):
            means, reductions = state.means[head, slots[j]], state.reductions[head, slots[j]]
            for m in range(len(means)):
                means[m], reductions[m] = scratch.means[head, m, j], scratch.reductions[head, m, j]
