"""The linear algebra of one head's Gaussian belief, with a full or a diagonal covariance."""

from skdrift._core.bank.state import INTERCEPT_PRIOR, PRIOR
from skdrift._core.bank.work import Work
from skdrift._core.jit import reduction, step


@reduction
def score_mean(work: Work, head: int, member: int, width: int) -> float:
    """Return the mean of the head's score, w·x."""
    total = 0.0
    for j in range(width):
        total += work.beliefs[head, member, 0, j] * work.x[j]
    return work.classes[head, member] * total


@reduction
def project(work: Work, head: int, member: int, place: int, width: int) -> None:
    """Put the head in `place`, with its gain k = P x and its score's variance x·k."""
    belief, x, gain = work.beliefs[head, member], work.x, work.gains[member, place]
    kept, prior = work.classes[head, member] ** 2, work.members[PRIOR, member]
    if len(belief) == 2:
        for i in range(width):
            gain[i] = (prior - kept * belief[1, i]) * x[i]
    else:
        for i in range(width):
            total = 0.0
            for j in range(width):
                total += belief[i + 1, j] * x[j]
            gain[i] = prior * x[i] - kept * total
    gain[0] += (work.members[INTERCEPT_PRIOR, member] - prior) * x[0]
    variance = 0.0
    for i in range(width):
        variance += gain[i] * x[i]
    work.heads[member, place], work.variances[member, place] = head, max(variance, 0.0)


@step
def condition(
    work: Work, member: int, place: int, slope: float, curvature: float, width: int
) -> None:
    """Apply w ← w + slope · k and P ← P − curvature · k kᵀ, folding the fade in on the way.

    The products are grouped so that P stays exactly symmetric.
    """
    head = work.heads[member, place]
    belief, gain = work.beliefs[head, member], work.gains[member, place]
    fade = work.classes[head, member]
    kept = fade * fade
    for j in range(width):
        belief[0, j] = fade * belief[0, j] + slope * gain[j]
    if len(belief) == 2:
        for j in range(width):
            belief[1, j] = kept * belief[1, j] + curvature * (gain[j] * gain[j])
    else:
        for i in range(width):
            outer = gain[i]
            for j in range(width):
                belief[i + 1, j] = kept * belief[i + 1, j] + curvature * (outer * gain[j])
    work.classes[head, member] = 1.0
