"""The members of the bank of filters, and its arrays.

A member believes that the weights of each head are Gaussian. What is stored is a mean w and the
reduction R of the prior covariance P₀:

    mean = fade · w,    covariance = P₀ − fade² · R.

A head's `fade` shrinks at every row, and is folded into w and R when the head next learns.
"""

from typing import NamedTuple

import numpy as np

from skdrift._experts.filters.whitening import Whitening
from skdrift._jit.arrays import Floats, Integers, Records, record_type

RESTART_NOISE = 3e-4
# However many classes there are, a member updates this many heads a row.
HEADS_A_ROW = 4


class Priors(NamedTuple):
    """What a member assumes."""

    prior: float  # P₀ of a weight, for rows of length 1: how sharp the boundary may be.
    intercept_prior: float
    drift: float  # The share of its knowledge that it loses in a unit of its clock.
    forgetting: float = 0.0  # The share that it loses, at each row, along that row's direction.
    min_noise: float = 1e-4
    max_noise: float = 1e-4
    # A probit member's clock ticks once in `dimension` rows. A logistic member's runs on the
    # information in the labels, so that it keeps the concept between the rows of a rare class.
    logistic: bool = False
    restarts: bool = False


_RESTARTING = Priors(1e4, 200.0, 1e-5, 0.0, RESTART_NOISE, RESTART_NOISE, restarts=True)
# Chosen for accuracy and log-loss on real streams and on drifting teachers, together.
PRIORS = {
    "very fast drift": Priors(
        prior=300.0,
        intercept_prior=100.0,
        drift=2.0,
        forgetting=0.1,
        min_noise=1e-3,
        max_noise=1e-3,
    ),
    "swinging intercept": Priors(
        prior=30.0, intercept_prior=1e4, drift=1e-3, forgetting=0.05, min_noise=1e-3, max_noise=1e-3
    ),
    "fast drift": Priors(prior=3e3, intercept_prior=400.0, drift=0.1, forgetting=0.1),
    "drift and noise": Priors(
        prior=1e5, intercept_prior=1e4, drift=1e-2, forgetting=0.02, min_noise=0.08, max_noise=0.08
    ),
    "slow drift": Priors(prior=1e5, intercept_prior=2e4, drift=1e-3, forgetting=0.02),
    "any noise": Priors(
        prior=3e3, intercept_prior=1e4, drift=1e-4, forgetting=0.003, min_noise=0.02, max_noise=0.45
    ),
    "restarting 1": _RESTARTING,
    "restarting 2": _RESTARTING,
    "calm": Priors(prior=3.0, intercept_prior=25.0, drift=1e-5, logistic=True),
    "less calm": Priors(prior=30.0, intercept_prior=25.0, drift=1e-3, logistic=True),
}

MEMBER = record_type(
    **Priors.__annotations__,
    noise=float,  # It takes a label to be drawn at random with twice this probability.
    weight=float,  # In the mixture.
    clock=float,
    restarted=float,  # The clock when it last did.
    # Running means:
    mean_weight=float,
    mean_flipped=float,  # Of the posterior probability that a label was flipped.
    mean_squared_step=float,  # Of the true class's score.
    mean_squared_score=float,
    score_variance=float,
)
MIXTURE = record_type(
    surprise=float,  # By how many nats it has lately done worse than the class frequencies.
)


class State(NamedTuple):
    members: Records
    mixture: Records
    counts: Floats  # Of each class, fading.
    magnitudes: Floats  # The running mean of each input's |z|; their sum, if sparse.
    fades: Floats  # (heads, members)
    means: Floats  # (heads, members, padded width); if sparse, (heads, width, members).
    reductions: Floats  # The same if diagonal, and else (heads, members, `full_size`).
    stamps: Floats  # If sparse, (width, members): the clock when the input was last learnt.
    whitening: Whitening


class Scratch(NamedTuple):
    x: Floats  # The row, with its inputs scaled to length 1 on average; padded.
    means: Floats  # If sparse, the row's part of the state, in the dense layout.
    reductions: Floats
    scores: Floats  # (members, heads): the mean of each head's score.
    heads: Integers  # (members, HEADS_A_ROW): those that learn the row, the leader first.
    gains: Floats  # (members, HEADS_A_ROW, padded width): their covariance times x.
    variances: Floats  # (members, HEADS_A_ROW): the variance of their scores.
    moments: Records  # One member's `MOMENTS` for each of those heads.
    ticks: Floats  # How far the row moves each member's clock.
    sums: Floats


MOMENTS = record_type(score=float, variance=float, slope=float, curvature=float)


def new_members(names: tuple[str, ...], listed: dict[str, Priors]) -> Records:
    """Return the members of a bank that has seen nothing."""
    members = np.zeros(len(names), MEMBER)
    # An older model may have a member that is no longer listed, whose priors are in its pickle.
    priors = [listed.get(name, Priors(0.0, 0.0, 0.0)) for name in names]
    for field in Priors._fields:
        members[field] = [getattr(own, field) for own in priors]
    members["noise"], members["weight"] = members["min_noise"], 1 / len(names)
    return members
