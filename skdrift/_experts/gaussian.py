"""The linear algebra of a Gaussian belief about weights, with a full or a diagonal covariance.

What is stored is the reduction R of the prior covariance, P = P₀ − R, so that zeros are the prior
and forgetting only multiplies. A full R is symmetric, and just its lower half is kept: in strips
of `LANES` columns, each from the strip's own first row down. Vectors are padded with zeros to
whole strips.
"""

import math

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._jit.compiling import step
from skdrift._jit.simd import LANES, load, multiply, multiply_add, padded, repeat, store, total


def packed_size(width: int) -> int:
    """Return how many values a full R takes."""
    n_strips = padded(width) // LANES
    return LANES * n_strips * (2 * width - LANES * (n_strips - 1)) // 2


def _places(width: int) -> tuple[Integers, Integers]:
    """Return the row and the column of each stored value."""
    strips, rows = np.nonzero(np.arange(0, width, LANES)[:, None] <= np.arange(width))
    return rows.repeat(LANES), (LANES * strips[:, None] + np.arange(LANES)).ravel()


def pack(matrices: Floats) -> Floats:
    """Return symmetric matrices, which are the last two axes, as they are stored."""
    rows, columns = _places(matrices.shape[-1])
    inside = columns < matrices.shape[-1]
    return np.where(inside, matrices[..., rows, columns * inside], 0.0)


def unpack(packed: Floats, width: int) -> Floats:
    """Undo `pack`."""
    rows, columns = _places(width)
    matrices = np.zeros((*packed.shape[:-1], padded(width), padded(width)))
    matrices[..., columns, rows] = matrices[..., rows, columns] = packed
    return matrices[..., :width, :width]


@step
def dot(a: Floats, b: Floats, width: int) -> float:
    """Return a·b."""
    products = repeat(0.0)
    for j in range(0, width, LANES):
        products = multiply_add(load(a, j), load(b, j), products)
    return total(products)


@step
def move(mean: Floats, fade: float, slope: float, gain: Floats, width: int) -> None:
    """Apply w ← fade · w + slope · k."""
    for j in range(0, width, LANES):
        faded = multiply(repeat(fade), load(mean, j))
        store(mean, j, multiply_add(repeat(slope), load(gain, j), faded))


@step
def project_diagonal(
    reduction: Floats, prior: float, kept: float, x: Floats, gain: Floats, width: int
) -> None:
    """Write the gain k = (prior − kept · R) x."""
    for j in range(0, width, LANES):
        variances = multiply_add(repeat(-kept), load(reduction, j), repeat(prior))
        store(gain, j, multiply(variances, load(x, j)))


@step
def reduce_diagonal(
    reduction: Floats, kept: float, curvature: float, gain: Floats, width: int
) -> None:
    """Apply R ← kept · R + curvature · k²."""
    for j in range(0, width, LANES):
        faded, squares = multiply(repeat(kept), load(reduction, j)), load(gain, j)
        store(reduction, j, multiply_add(repeat(curvature), multiply(squares, squares), faded))


@step
def project_full(
    reduction: Floats, prior: float, kept: float, x: Floats, gain: Floats, sums: Floats, width: int
) -> None:
    """Write the gain k = (prior − kept · R) x. `sums` is scratch space of a vector for each row."""
    index = 0
    for i in range(LANES, width):
        store(sums, LANES * i, repeat(0.0))
    for j in range(0, width, LANES):
        # Two sums take turns, since each addition must wait for the one before.
        strip, even, odd = load(x, j), repeat(0.0), repeat(0.0)
        for i in range(j, min(j + LANES, width)):
            even, odd = odd, multiply_add(load(reduction, index), repeat(x[np.uintp(i)]), even)
            index += LANES
        for i in range(j + LANES, width):  # Below the diagonal, a value stands for two.
            values = load(reduction, index)
            even, odd = odd, multiply_add(values, repeat(x[np.uintp(i)]), even)
            store(sums, LANES * i, multiply_add(values, strip, load(sums, LANES * i)))
            index += LANES
        reduced = multiply_add(even, repeat(1.0), odd)
        store(gain, j, multiply_add(repeat(-kept), reduced, multiply(repeat(prior), strip)))
    for i in range(LANES, width):
        gain[np.uintp(i)] -= kept * total(load(sums, LANES * i))


@step
def reduce_full(reduction: Floats, kept: float, curvature: float, gain: Floats, width: int) -> None:
    """Apply R ← kept · R + curvature · k kᵀ, and overwrite `gain`.

    Both factors get the root of the curvature, so that R stays exactly symmetric.
    """
    root, index = repeat(math.sqrt(abs(curvature))), 0
    for j in range(0, width, LANES):
        store(gain, j, multiply(root, load(gain, j)))
    for j in range(0, width, LANES):
        strip = multiply(repeat(math.copysign(1.0, curvature)), load(gain, j))
        for i in range(j, width):
            faded = multiply(repeat(kept), load(reduction, index))
            store(reduction, index, multiply_add(repeat(gain[np.uintp(i)]), strip, faded))
            index += LANES
