"""Sparse rows at the cost of their non-zeros: each column fades only when it is next used.

A row's columns are gathered into a small diagonal belief, which learns as a dense one does.
"""

import math

from skdrift._core.bank.state import BORN, CLOCK, DRIFT
from skdrift._core.bank.work import Work
from skdrift._core.jit import step
from skdrift._core.ledger import Integers


@step
def gather(work: Work, where: Integers, width: int) -> None:
    """Copy the row's columns out of the store, faded by the time since each was stamped."""
    stamps, fades = work.gains[0, 0], work.gains[1, 0]  # These are not in use yet.
    copies = work.beliefs.reshape(-1, len(stamps))
    for j in range(width):
        stamps[j] = work.store[where[j], 0]
    for j in range(width):
        column = work.store[where[j], 1:]
        for k in range(len(column)):
            copies[k, j] = column[k]

    now = work.watch[CLOCK]
    for member in range(len(work.means)):
        rate, born = 0.5 * work.members[DRIFT, member], work.members[BORN, member]
        for j in range(width):
            fades[j] = math.exp(rate * (stamps[j] - now)) if stamps[j] >= born else 0.0
        for head in range(len(work.beliefs)):
            mean, reduction = work.beliefs[head, member, 0], work.beliefs[head, member, 1]
            for j in range(width):
                mean[j] *= fades[j]
                reduction[j] *= fades[j] * fades[j]


@step
def scatter(work: Work, where: Integers, width: int) -> None:
    """Write the row's columns back, and stamp them. The stamps take the place of the fades."""
    copies = work.beliefs.reshape(-1, len(work.x))
    for j in range(width):
        work.store[where[j], 0] = work.watch[CLOCK]
        column = work.store[where[j], 1:]
        for k in range(len(column)):
            column[k] = copies[k, j]
