"""How far each member is trusted, and when one starts afresh.

A member that has learnt slowly and well is the last to give up an old concept. So when the mixture
does worse than guessing by the class frequencies, a spare member restarts from the prior. A false
alarm costs little, since the other members carry on.
"""

import math

from skdrift._core.bank.state import (
    BORN,
    CHALLENGER,
    CLOCK,
    FLIPS,
    HOLDER,
    MAX_NOISE,
    MIN_NOISE,
    NOISE,
    RECORD,
    SPARE_NOISE,
    SURPRISE,
    TRUST,
)
from skdrift._core.bank.work import Work
from skdrift._core.jit import step
from skdrift._core.ledger import Floats

_SHARED_TRUST = 1e-3  # Spread evenly at each row, so that any member can come back.
_COUNT_DECAY = 0.999
_ALARM = 5.0  # In nats.
_RESTART_TRUST = 0.3
_REAL_NOISE = 0.05  # Frequent changes alone can look like nearly this much label noise.


@step
def largest(values: Floats) -> int:
    """Return the place of the largest value."""
    best = 0
    for place in range(len(values)):
        if values[place] > values[best]:
            best = place
    return best


@step
def label_noise(members: Floats) -> float:
    """Return the rate of flipped labels, according to the member with the best record."""
    return members[FLIPS, largest(members[RECORD])]


@step
def cusum(total: float, guess: float, chance: float, weight: float) -> float:
    """Add to a sum, floored at 0, the nats by which `guess` has beaten `chance` on a label."""
    if total or guess > chance:
        return max(total + min(weight, 1.0) * math.log(guess / chance), 0.0)
    return 0.0


@step
def count_class(classes: Floats, code: int, weight: float) -> float:
    """Return the recent frequency of a class, and then count this row."""
    total = 0.0
    for slot in range(len(classes)):
        classes[slot, -1] *= _COUNT_DECAY
        total += classes[slot, -1] + 1.0
    frequency = (classes[code, -1] + 1.0) / total
    classes[code, -1] += weight
    return frequency


@step
def reweigh(work: Work, code: int, weight: float) -> None:
    """Multiply each member's trust by the root of the probability that it gave the label.

    The root halves the speed of Bayes' rule, which is too eager when no member is the truth.
    """
    trust, total = work.members[TRUST], 0.0
    for member in range(len(trust)):
        chance = work.chances[member, code]
        trust[member] *= math.sqrt(chance) if weight == 1.0 else chance ** (weight / 2.0)
        total += trust[member]
    for member in range(len(trust)):
        trust[member] = trust[member] * ((1.0 - _SHARED_TRUST) / total) + _SHARED_TRUST / len(trust)


@step
def restart_if_surprised(work: Work, code: int, weight: float, frequency: float) -> None:
    """On an alarm, send the less trusted spare member back to the prior, sparing the holder."""
    members, watch, trust = work.members, work.watch, work.members[TRUST]
    watch[SURPRISE] = cusum(watch[SURPRISE], frequency, work.chances[-1, code], weight)
    if watch[SURPRISE] <= _ALARM:
        return
    member, other = len(trust) - 1, len(trust) - 2
    if other != watch[HOLDER] and (member == watch[HOLDER] or trust[other] < trust[member]):
        member = other
    for head in range(len(work.classes)):
        work.classes[head, member] = 0.0
    for place in range(len(trust)):
        trust[place] = (1.0 - _RESTART_TRUST) * trust[place] + _RESTART_TRUST * (place == member)
    noise = min(label_noise(members), 0.45) if label_noise(members) > _REAL_NOISE else SPARE_NOISE
    members[NOISE, member] = members[MIN_NOISE, member] = members[MAX_NOISE, member] = noise
    members[BORN, member], watch[SURPRISE], watch[CHALLENGER] = watch[CLOCK], 0.0, member
