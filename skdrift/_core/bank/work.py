"""What the bank's steps work on. Scratch space is one allocation, which keeps a call cheap."""

from typing import Any, NamedTuple

import numpy as np

from skdrift._core.bank.state import HEADS_A_ROW
from skdrift._core.base import n_heads
from skdrift._core.jit import step
from skdrift._core.ledger import Floats, Integers

Arrays = tuple[Floats, Floats, Floats, Floats]


class Work(NamedTuple):
    """The arrays of a bank, and scratch space for one row."""

    members: Floats
    watch: Floats
    classes: Floats
    beliefs: Floats  # In the dense form. For a sparse row, its own columns of `store`.
    store: Floats  # The sparse beliefs.
    x: Floats  # The row, with its features scaled to length 1 on average.
    means: Floats  # (members, classes): the mean of each head's score.
    chances: Floats  # (members + 1, classes): each member's probabilities, and the mixture's.
    heads: Integers  # (members, HEADS_A_ROW): those that learn the row, the leader first.
    gains: Floats  # (members, HEADS_A_ROW, width): their covariance times x.
    variances: Floats  # (members, HEADS_A_ROW): the variance of their scores.
    moments: Floats  # (4, HEADS_A_ROW): one member's means, variances, slopes and curvatures.


@step
def _sizes(arrays: Arrays, width: int) -> tuple[int, int, int, int]:
    """Return the numbers of members, classes and heads a row, and a sparse row's size."""
    n_members, n_classes = arrays[0].shape[1], len(arrays[2])
    copied = (arrays[3].shape[1] - 1) * width if arrays[3].ndim == 2 else 0
    return n_members, n_classes, 1 if n_classes == 2 else HEADS_A_ROW, copied


@step
def room(arrays: Arrays, width: int) -> int:
    """Return the size of the scratch space that `begin` cuts up."""
    members, classes, places, copied = _sizes(arrays, width)
    return copied + width + (2 * members + 1) * classes + (members * (width + 2) + 4) * places


@step
def _cut(scratch: Floats, shape: Any) -> tuple[Floats, Floats]:
    """Return an array of this shape from the start of `scratch`, and the rest."""
    size = 1
    for length in shape:
        size *= length
    return scratch[:size].reshape(shape), scratch[size:]


@step
def _dense_form(stored: Floats, scratch: Floats, shape: Any) -> tuple[Floats, Floats]:
    if stored.ndim == 2:
        return _cut(scratch, shape)
    return stored, scratch


@step
def begin(arrays: Arrays, scratch: Floats, width: int) -> Work:
    """Name the bank's arrays and the parts of its scratch space."""
    members, classes, places, _ = _sizes(arrays, width)
    beliefs, scratch = _dense_form(arrays[3], scratch, (n_heads(classes), members, 2, width))
    x, scratch = _cut(scratch, (width,))
    means, scratch = _cut(scratch, (members, classes))
    chances, scratch = _cut(scratch, (members + 1, classes))
    heads, scratch = _cut(scratch, (members, places))
    gains, scratch = _cut(scratch, (members, places, width))
    variances, scratch = _cut(scratch, (members, places))
    moments, scratch = _cut(scratch, (4, places))
    return Work(
        *arrays[:3],
        beliefs,
        arrays[3],
        x,
        means,
        chances,
        heads.view(np.int64),
        gains,
        variances,
        moments,
    )
