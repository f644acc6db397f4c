"""How many rows a memory-based tracker must keep, and how fast a change it can then follow.

The trackers size their windows with these, and :mod:`skdrift.theory` publishes them.
"""

import math

from skdrift._parameters import check_integer, check_number


def pac_sample_size(epsilon: float, delta: float, vc_dimension: int) -> int:
    """Return m(ε, δ), a whole number of examples that suffices to learn a fixed concept.

    With probability 1 − δ or more, any hypothesis consistent with that many examples has an error
    of at most ε. The bound, max((4/ε) log₂(2/δ), (8d/ε) log₂(13/ε)), is that of Theorem 1 in
    Kuh, Petsche & Rivest (1991). It holds for every distribution of rows, and so is cautious.

    Parameters
    ----------
    epsilon : float
        ε, the error allowed, between 0 and 1.
    delta : float
        δ, the probability allowed for a larger error, between 0 and 1.
    vc_dimension : int
        d, the VC dimension of the hypotheses: 2 for intervals, N + 1 for half-spaces of N features.

    Examples
    --------
    >>> from skdrift import theory
    >>> theory.pac_sample_size(0.1, 0.1, vc_dimension=2)
    1124
    """
    check_number("epsilon", epsilon, 0, 1, closed="()")
    check_number("delta", delta, 0, 1, closed="()")
    check_integer("vc_dimension", vc_dimension, 1)
    for_confidence = 4 / epsilon * math.log2(2 / delta)
    for_capacity = 8 / epsilon * vc_dimension * math.log2(13 / epsilon)
    return math.ceil(max(for_confidence, for_capacity))


def pac_window(epsilon: float, delta: float, vc_dimension: int) -> int:
    """Return w = m(ε, δ/2), how many of the latest examples a tracker keeps to PAC-track.

    Half of δ is left for the steps at which the window straddles a change.

    Parameters
    ----------
    epsilon, delta, vc_dimension
        As in :func:`pac_sample_size`.

    Examples
    --------
    >>> from skdrift import theory
    >>> theory.pac_window(0.2, 0.05, vc_dimension=3)
    723
    """
    check_number("delta", delta, 0, 1, closed="()")
    return pac_sample_size(epsilon, delta / 2, vc_dimension)


def pac_change_rate(epsilon: float, delta: float, vc_dimension: int) -> float:
    """Return δ/(2w), the rate of change below which a window of w rows is sure to PAC-track.

    Each change spoils at most w steps, so at this rate the spoilt steps are a share δ/2 of all.
    Theorem 2 of Kuh, Petsche & Rivest (1991) prints the bound as (δ/2)·w, which can exceed one
    change a step; the argument supports the quotient.

    Parameters
    ----------
    epsilon, delta, vc_dimension
        As in :func:`pac_sample_size`. The window w is :func:`pac_window` of the three.

    Returns
    -------
    float
        The bound, in changes of concept per step.

    Examples
    --------
    >>> from skdrift import theory
    >>> print(f"{theory.pac_change_rate(0.1, 0.1, vc_dimension=2):.1e}")
    4.4e-05
    """
    window = pac_window(epsilon, delta, vc_dimension)
    return delta / (2 * window)
