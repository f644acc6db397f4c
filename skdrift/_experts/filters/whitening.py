"""The low-rank part of a covariance that is too large to keep whole, shared by all the members.

A diagonal covariance learns slowly when a few strong factors run through the inputs. So those are
found by subspace iteration over ever longer blocks of rows, and shrunk toward the other directions:

    x = T z,    T = gain · (I − Σₖ shrinkₖ uₖ uₖᵀ).

When T is renewed, the members' means are re-expressed so that their scores stay the same.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._experts.gaussian import dot, move
from skdrift._jit.arrays import Floats, Record, Records, blank, blank_record, record_type
from skdrift._jit.compiling import step

RANK = 16

_STRONG = 4.0  # A factor is shrunk to this many times the variance of the other directions.
_BLOCK_SHARE = 8  # A block is this fraction of the rows so far,
_MAX_BLOCK, _MAX_STRIDE = 1024, 4  # up to this many, and then takes only some of the rows.
_KEPT = 0.9  # Of the earlier blocks' sums, at each new one.
_SETTLED = 100  # Until this row the means are not re-expressed, since they overfit the factors.
_MIN_RESIDUAL = 1e-4

_PROGRESS = record_type(
    gain=float,
    n_rows=np.int64,
    size=float,  # The fading count of the rows that have been sampled,
    total=float,  # and their sum of squares.
    n_sampled=np.int64,  # In this block, whose rows have
    residual=float,  # this sum of squares outside the basis.
)


class Whitening(NamedTuple):
    progress: Records
    basis: Floats  # (rank, padded width), orthonormal or zero.
    shrinks: Floats
    products: Floats  # The fading Σ z (z·uₖ), each z less its part along the earlier u.


def declare(rank: int, size: int) -> Whitening:
    """Declare a whitening that does nothing yet, and with rank 0 never will."""
    vectors = blank(rank, size)
    return Whitening(blank_record(_PROGRESS, gain=1.0), vectors, blank(rank), vectors)


def on_inputs(whitening: Whitening, weights: Floats) -> Floats:
    """Return weights on x, which are the last axis, as weights on z."""
    basis = whitening.basis[:, : weights.shape[-1]]
    on_z = whitening.progress[0].gain * (weights - (weights @ basis.T * whitening.shrinks) @ basis)
    on_z[..., 0] = weights[..., 0]
    return on_z


@step
def apply(whitening: Whitening, vector: Floats, width: int, inverse: bool) -> None:
    """Multiply a vector by T, or by its inverse, leaving the intercept's entry alone."""
    intercept, gain = vector[0], whitening.progress[0].gain
    for k in range(len(whitening.shrinks)):
        shrink, direction = whitening.shrinks[k], whitening.basis[k]
        if shrink:
            factor = shrink / (1.0 - shrink) if inverse else -shrink
            move(vector, 1.0, factor * dot(direction, vector, width), direction, width)
    move(vector, 1.0 / gain if inverse else gain, 0.0, vector, width)
    vector[0] = intercept


@step
def _renew(whitening: Whitening, width: int, dimension: float) -> None:
    """Take the products, orthonormalised, as the basis; their lengths are the variances."""
    progress, rank = whitening.progress[0], len(whitening.shrinks)
    residual = progress.residual * progress.size / progress.n_sampled
    rest = max(residual, _MIN_RESIDUAL * progress.total) / max(dimension - rank, rank)
    shrunk = 0.0
    for k in range(rank):
        product = whitening.products[k]
        for earlier in range(k):
            direction = whitening.basis[earlier]
            move(product, 1.0, -dot(direction, product, width), direction, width)
        length = math.sqrt(dot(product, product, width))
        found = length > 1e-9 * progress.total
        move(whitening.basis[k], 0.0, 1.0 / length if found else 0.0, product, width)
        move(product, _KEPT if found else 0.0, 0.0, product, width)
        strong = found and length > _STRONG * rest
        whitening.shrinks[k] = 1.0 - math.sqrt(_STRONG * rest / length) if strong else 0.0
        shrunk += length - _STRONG * rest if strong else 0.0
    kept = max(progress.total - shrunk, rest * max(dimension - rank, rank))
    progress.gain = math.sqrt(progress.total / kept) if kept > 0.0 else 1.0
    progress.size, progress.total = _KEPT * progress.size, _KEPT * progress.total
    progress.n_sampled, progress.residual = 0, 0.0


@step
def learn(whitening: Whitening, means: Floats, z: Floats, stream: Record, vector: Floats) -> None:
    """Add a row to the block, and at the block's end renew T. `vector` is scratch space."""
    progress, width = whitening.progress[0], len(z)
    progress.n_rows += 1
    if progress.n_rows % min(1 + progress.n_rows // (2 * _MAX_BLOCK), _MAX_STRIDE):
        return
    for j in range(width):
        vector[j] = z[j] if j else 0.0
    progress.total += dot(vector, vector, width)
    for k in range(len(whitening.shrinks)):
        along = dot(whitening.basis[k], vector, width)
        if not along:  # A direction that is still zero starts from what the others leave of a row.
            move(whitening.products[k], 1.0, math.sqrt(dot(vector, vector, width)), vector, width)
            break
        move(whitening.products[k], 1.0, along, vector, width)
        move(vector, 1.0, -along, whitening.basis[k], width)
    progress.residual += dot(vector, vector, width)
    progress.size += 1.0
    progress.n_sampled += 1
    if progress.n_sampled >= min(progress.n_rows // _BLOCK_SHARE, _MAX_BLOCK):
        for inverse in (False, True):
            for head in range(len(means) if stream.n_rows > _SETTLED else 0):
                for m in range(means.shape[1]):
                    apply(whitening, means[head, m], width, inverse)
            if not inverse:
                _renew(whitening, width, stream.dimension)
