"""The members of the bank, and how its arrays are laid out.

A member believes that the weights of each head are Gaussian. What is stored is a mean w and the
reduction R of the prior covariance P₀, so that zeros are the prior, and forgetting only multiplies:

    mean = fade · w,    covariance = P₀ − fade² · R.

A head's `fade` shrinks at every row, and is folded into w and R when the head next learns.
"""

from typing import NamedTuple

import numpy as np

from skdrift._core.ledger import Floats

# `members` has a column for each member and these rows. First, what the member assumes:
PRIOR = 0  # P₀ of a weight, for rows of length 1: how sharp the boundary may be.
INTERCEPT_PRIOR = 1
DRIFT = 2  # The share of its knowledge that the belief loses in `dimension` rows.
FORGETTING = 3  # The share that it loses, at each row, along that row's direction.
MIN_NOISE = 4
MAX_NOISE = 5
# Then, what it has found:
NOISE = 6  # It takes a label to be drawn at random with twice this probability.
TRUST = 7  # Its weight in the mixture.
BORN = 8  # The clock when it last restarted.
# And running means, of:
RECORD = 9  # its trust;
FLIPS = 10  # the posterior probability that a label was flipped;
MOTION = 11  # the squared step of the true class's score;
ENERGY = 12  # that score's square;
DOUBT = 13  # and its variance.
N_FIELDS = 14

SPARE_NOISE = 3e-4
# Chosen for accuracy and log-loss on real streams and on drifting teachers, together.
ASSUMPTIONS = (
    (300.0, 100.0, 2.0, 0.1, 1e-3, 1e-3),  # Very fast drift.
    (30.0, 1e4, 1e-3, 0.05, 1e-3, 1e-3),  # Steady weights, and class frequencies that swing.
    (3e3, 400.0, 0.1, 0.1, 1e-4, 1e-4),  # Fast drift.
    (1e5, 1e4, 1e-2, 0.02, 0.08, 0.08),  # Drift, and some wrong labels.
    (1e5, 2e4, 1e-3, 0.02, 1e-4, 1e-4),  # Slow drift of a sharp boundary.
    (3.0, 10.0, 1e-3, 0.005, 1e-4, 1e-4),  # Classes that overlap.
    (3e3, 1e4, 1e-4, 0.003, 0.02, 0.45),  # Any rate of wrong labels.
    (1e4, 200.0, 1e-5, 0.0, SPARE_NOISE, SPARE_NOISE),  # No drift. These last two are the spares,
    (1e4, 200.0, 1e-5, 0.0, SPARE_NOISE, SPARE_NOISE),  # which take turns to restart.
)

# `watch` holds these numbers, and then a ring of the latest change points.
CLOCK = 0  # Time, in units of `dimension` rows.
SURPRISE = 1  # By how many nats the mixture has lately done worse than the class frequencies.
HOLDER = 2  # The member that stands for the present concept.
HEDGE = 3  # How far its probabilities are drawn toward the class frequencies.
EVIDENCE = 4  # For a change, in nats.
ONSET = 5  # The row at which that began to show.
SETTLED = 6  # The row from which a further change can be reported.
CHALLENGER = 7  # The member that has restarted since the evidence began, or 0 if none has.
N_CHANGES = 8
CHANGES = 9
MAX_CHANGES = 100

# However many classes there are, a member updates this many heads a row.
HEADS_A_ROW = 4


class BankArrays(NamedTuple):
    members: Floats  # (N_FIELDS, members)
    watch: Floats
    classes: Floats  # (classes, members + 1): each head's fades, then the class's recent count.
    # Dense: (heads, members, 1 + n, width), holding w and then the n rows of R; n is 1 if diagonal.
    # Sparse: (width, 1 + heads · members · 2): a column's clock stamp, then its w and R.
    beliefs: Floats


def new_members() -> Floats:
    """Return the members of a bank that has seen nothing."""
    members = np.zeros((N_FIELDS, len(ASSUMPTIONS)))
    members[:NOISE] = np.transpose(ASSUMPTIONS)
    members[NOISE], members[TRUST] = members[MIN_NOISE], 1 / len(ASSUMPTIONS)
    return members


def new_watch() -> Floats:
    """Return the watch of a bank that has seen nothing."""
    return np.zeros(CHANGES + MAX_CHANGES)
