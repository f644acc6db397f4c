"""Sparse rows at the cost of their non-zeros: each column fades only when it is next used.

A row's columns are gathered into a small diagonal belief, which learns as a dense one does.
"""

import math

from skdrift._learners.bank.state import BORN, CLOCK, DRIFT
from skdrift._learners.bank.work import Work
from skdrift._learners.jit import step
from skdrift._learners.ledger import Integers


@step
def gather(work: Work, where: Integers, width: int) -> None:
    """Copy the row's columns out of the store, faded by the time since each was stamped."""
    n_heads, n_members = work.beliefs.shape[:2]
    for member in range(n_members):
        for head in range(n_heads):
            at = 1 + 2 * (head * n_members + member)
            for j in range(width):  # Copying first lets the waits for memory overlap.
                work.beliefs[head, member, 0, j] = work.store[where[j], at]
                work.beliefs[head, member, 1, j] = work.store[where[j], at + 1]
        rate, born = 0.5 * work.members[DRIFT, member], work.members[BORN, member]
        for j in range(width):
            stamp = work.store[where[j], 0]
            fade = math.exp(rate * (stamp - work.watch[CLOCK])) if stamp >= born else 0.0
            for head in range(n_heads):
                work.beliefs[head, member, 0, j] *= fade
                work.beliefs[head, member, 1, j] *= fade * fade


@step
def scatter(work: Work, where: Integers, width: int) -> None:
    """Write the row's columns back, and stamp them. The stamps take the place of the fades."""
    n_heads, n_members = work.beliefs.shape[:2]
    for j in range(width):
        column = work.store[where[j]]
        column[0] = work.watch[CLOCK]
        for head in range(n_heads):
            for member in range(n_members):
                at = 1 + 2 * (head * n_members + member)
                column[at] = work.beliefs[head, member, 0, j]
                column[at + 1] = work.beliefs[head, member, 1, j]
