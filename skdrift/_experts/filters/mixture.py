"""The members' weights in their mixture, and when one starts afresh.

A member that has learnt slowly and well is the last to give up an old concept. So when the mixture
does worse than guessing by the class frequencies, a member restarts from the prior. A false alarm
costs little, since the other members carry on.
"""

import math

from skdrift._experts.filters.state import RESTART_NOISE
from skdrift._jit.arrays import Floats, Record, Records
from skdrift._jit.compiling import step

ALARM = 5.0  # In nats.
_SHARED_WEIGHT = 1e-3  # Spread evenly at each row, so that any member can come back.
_RESTART_WEIGHT = 0.3
_REAL_NOISE = 0.05  # Frequent changes alone can look like nearly this much label noise.


@step
def best_member(members: Records) -> int:
    """Return the member that has had the most weight of late."""
    best = 0
    for m in range(len(members)):
        best = m if members[m].mean_weight > members[best].mean_weight else best
    return best


@step
def mix(members: Records, proba: Floats) -> None:
    """Write the mixture's probabilities after the members'."""
    for k in range(proba.shape[1]):
        total = 0.0
        for m in range(len(members)):
            total += members[m].weight * proba[m, k]
        proba[len(members), k] = total


@step
def reweigh(members: Records, proba: Floats, code: int, weight: float) -> None:
    """Multiply each member's weight by the root of the probability that it gave the label.

    The root halves the speed of Bayes' rule, which is too eager when no member is the truth.
    """
    total = 0.0
    for m in range(len(members)):
        given = proba[m, code]
        members[m].weight *= math.sqrt(given) if weight == 1.0 else given ** (weight / 2.0)
        total += members[m].weight
    kept, shared = (1.0 - _SHARED_WEIGHT) / total, _SHARED_WEIGHT / len(members)
    for m in range(len(members)):
        members[m].weight = members[m].weight * kept + shared


@step
def restart(members: Records, fades: Floats) -> None:
    """Of the members that restart, send the one with the least weight back to the prior."""
    chosen = -1
    for m in range(len(members)):
        if members[m].restarts and (chosen < 0 or _worth(members[m]) <= _worth(members[chosen])):
            chosen = m
    if chosen < 0:
        return
    for head in range(len(fades)):
        fades[head, chosen] = 0.0
    for m in range(len(members)):
        members[m].weight += _RESTART_WEIGHT * ((m == chosen) - members[m].weight)
    member, noise = members[chosen], members[best_member(members)].mean_flipped
    noise = min(noise, 0.45) if noise > _REAL_NOISE else RESTART_NOISE
    member.noise = member.min_noise = member.max_noise = noise
    member.restarted = member.clock


@step
def _worth(member: Record) -> float:
    return member.weight + member.mean_weight
