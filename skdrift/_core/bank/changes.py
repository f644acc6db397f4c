"""Which rows to report as abrupt changes. This takes far more proof than a restart does.

One member, the holder, stands for the present concept. A CUSUM sums the nats by which it is beaten
by the case for a change: guess by the class frequencies, then follow the member that has restarted.
Both are hedged by the error rate, so that label noise and steady drift do not count as evidence.
"""

from skdrift._core.bank.mixture import cusum, label_noise, largest
from skdrift._core.bank.state import (
    BORN,
    CHALLENGER,
    CHANGES,
    CLOCK,
    EVIDENCE,
    HEDGE,
    HOLDER,
    MAX_CHANGES,
    N_CHANGES,
    ONSET,
    RECORD,
    SETTLED,
    TRUST,
)
from skdrift._core.bank.work import Work
from skdrift._core.jit import step
from skdrift._core.ledger import DIMENSION, ERROR_RATE, ROWS, Floats

_HINT = 3.0  # The change is dated to the row at which the evidence passed this many nats,
_PROOF = 13.0  # and reported once it passes this many.
_YOUTH = 5.0  # For this much of the clock, a new bank or a restarted member has no settled concept.
_MIN_HEDGE = 0.02


@step
def _is_young(work: Work, member: int) -> bool:
    return work.watch[CLOCK] - work.members[BORN, member] < _YOUTH


@step
def _choose_holder(work: Work) -> int:
    """Prefer a spare member that has proved itself, as the others soon forget what changed."""
    trust = work.members[TRUST]
    spare = len(trust) - 2 + largest(trust[-2:])
    proven = trust[spare] > 0.01 and work.members[RECORD, spare] > 0.1
    return spare if proven and not _is_young(work, spare) else largest(trust)


@step
def note_changes(work: Work, ledger: Floats, code: int, weight: float, frequency: float) -> None:
    """Weigh a label as evidence of a change, and record one that is proved."""
    watch, row, faith = work.watch, ledger[ROWS], 1.0 - work.watch[HEDGE]
    held = frequency + faith * (work.chances[int(watch[HOLDER]), code] - frequency)
    changed, challenger = frequency, int(watch[CHALLENGER])
    if challenger and _is_young(work, challenger):
        changed += faith * (work.chances[challenger, code] - frequency)

    if watch[EVIDENCE] < _HINT:
        watch[ONSET] = row
    settled = row >= watch[SETTLED] and watch[CLOCK] > _YOUTH
    watch[EVIDENCE] = cusum(watch[EVIDENCE], changed, held, weight) if settled else 0.0
    if watch[EVIDENCE] > _PROOF:
        watch[CHANGES + int(watch[N_CHANGES]) % MAX_CHANGES] = watch[ONSET]
        watch[N_CHANGES] += 1.0
        watch[SETTLED] = row + max(3.0 * ledger[DIMENSION], 30.0)
    elif not watch[EVIDENCE]:
        watch[HOLDER], watch[CHALLENGER] = _choose_holder(work), 0.0
        watch[HEDGE] = max(ledger[ERROR_RATE], 2.0 * label_noise(work.members), _MIN_HEDGE)
