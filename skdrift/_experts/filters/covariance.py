"""A head's reduction R of the prior covariance: diagonal, full, or full with updates waiting.

Once the members' matrices outgrow the processor's nearest cache, a pass over them costs the same
whatever it does. So a wide one saves up its updates, and applies four in one pass:

    R = kept · R₀ + Σⱼ curvatureⱼ kⱼ kⱼᵀ.

It is stored as R₀, then each kⱼ, and then a vector of the curvatures, `kept` and their count.
"""

import math

import numpy as np

from skdrift._experts import gaussian
from skdrift._jit.arrays import Floats
from skdrift._jit.compiling import step, subroutine
from skdrift._jit.simd import LANES, load, multiply, multiply_add, padded, repeat, store, total

_MIN_WIDTH = 40
_N_WAITING = 4
_KEPT, _COUNT = _N_WAITING, _N_WAITING + 1


def full_size(width: int) -> int:
    """Return how many values a full R takes. The room for waiting updates starts as zeros."""
    return gaussian.packed_size(width) + (width >= _MIN_WIDTH) * (
        _N_WAITING * padded(width) + LANES
    )


def unpack(reductions: Floats, width: int) -> Floats:
    """Return full reductions, which are the last axis, as matrices."""
    start = gaussian.packed_size(width)
    matrices = gaussian.unpack(reductions[..., :start], width)
    if width < _MIN_WIDTH:
        return matrices
    gains = reductions[..., start:-LANES].reshape(*matrices.shape[:-2], _N_WAITING, -1)[..., :width]
    notes = reductions[..., -LANES:, None]
    kept = notes[..., [_KEPT], :] ** (notes[..., [_COUNT], :] > 0)
    added = gains.swapaxes(-1, -2) @ (notes[..., :_N_WAITING, :] * gains)
    return kept * matrices + (added + added.swapaxes(-1, -2)) / 2


@step
def _start(reduction: Floats, size: int, j: int) -> int:
    """Return the index of kⱼ."""
    return len(reduction) - LANES - (_N_WAITING - j) * size


@step
def project(
    reduction: Floats, prior: float, kept: float, x: Floats, gain: Floats, sums: Floats, width: int
) -> None:
    """Write the gain k = (prior − kept · R) x."""
    if len(reduction) == len(x):
        gaussian.project_diagonal(reduction, prior, kept, x, gain, width)
    elif width < _MIN_WIDTH:
        gaussian.project_full(reduction, prior, kept, x, gain, sums, width)
    else:
        _project_wide(reduction, prior, kept, x, gain, width)


@step
def _multiply(packed: Floats, x: Floats, out: Floats, width: int) -> None:
    """Write R₀ x, four rows at a time. Reading past the last row is harmless: x is 0 there."""
    for j in range(0, width, LANES):
        store(out, j, repeat(0.0))
    for i in range(0, width, 4):
        xa, xb, xc, xd = repeat(x[i]), repeat(x[i + 1]), repeat(x[i + 2]), repeat(x[i + 3])
        sa = sb = sc = sd = repeat(0.0)
        index, diagonal = LANES * i, i - i % LANES
        # Below the diagonal, a value stands for two. Each is used up before the next is loaded,
        # or the sums would not fit in the registers of a processor that has only sixteen.
        for j in range(0, diagonal, LANES):
            strip, above = load(x, j), load(out, j)
            a = load(packed, index)
            sa, above = multiply_add(a, strip, sa), multiply_add(a, xa, above)
            b = load(packed, index + LANES)
            sb, above = multiply_add(b, strip, sb), multiply_add(b, xb, above)
            c = load(packed, index + 2 * LANES)
            sc, above = multiply_add(c, strip, sc), multiply_add(c, xc, above)
            d = load(packed, index + 3 * LANES)
            sd, above = multiply_add(d, strip, sd), multiply_add(d, xd, above)
            store(out, j, above)
            index += LANES * (width - j - LANES)
        strip = load(x, diagonal)
        out[i] = total(multiply_add(load(packed, index), strip, sa))
        out[i + 1] = total(multiply_add(load(packed, index + LANES), strip, sb))
        out[i + 2] = total(multiply_add(load(packed, index + 2 * LANES), strip, sc))
        out[i + 3] = total(multiply_add(load(packed, index + 3 * LANES), strip, sd))
    for i in range(width, len(out)):
        out[i] = 0.0


@subroutine
def _project_wide(
    reduction: Floats, prior: float, kept: float, x: Floats, gain: Floats, width: int
) -> None:
    notes = reduction[len(reduction) - LANES :]
    _multiply(reduction, x, gain, width)
    gaussian.move(gain, -kept * notes[_KEPT] if notes[_COUNT] else -kept, prior, x, width)
    for j in range(int(notes[_COUNT])):
        earlier = reduction[_start(reduction, len(x), j) :]
        gaussian.move(gain, 1.0, -kept * notes[j] * gaussian.dot(earlier, x, width), earlier, width)


@step
def reduce(reduction: Floats, kept: float, curvature: float, gain: Floats, width: int) -> None:
    """Apply R ← kept · R + curvature · k kᵀ, and overwrite `gain`."""
    if len(reduction) == len(gain):
        gaussian.reduce_diagonal(reduction, kept, curvature, gain, width)
    elif width < _MIN_WIDTH:
        gaussian.reduce_full(reduction, kept, curvature, gain, width)
    else:
        _defer(reduction, kept, curvature, gain, width)


@subroutine
def _defer(reduction: Floats, kept: float, curvature: float, gain: Floats, width: int) -> None:
    notes, size = reduction[len(reduction) - LANES :], len(gain)
    count = int(notes[_COUNT])
    for j in range(count):
        notes[j] *= kept
    notes[count], notes[_KEPT] = curvature, kept * notes[_KEPT] if count else kept
    notes[_COUNT] = count + 1
    gaussian.move(reduction[_start(reduction, size, count) :], 0.0, 1.0, gain, width)
    if count + 1 < _N_WAITING:
        return

    # Both factors get the root of the curvature, so that R stays exactly symmetric.
    for j in range(_N_WAITING):
        root = math.sqrt(abs(notes[j]))
        gaussian.move(reduction[_start(reduction, size, j) :], root, 0.0, gain, width)
        notes[j] = math.copysign(1.0, notes[j])
    a, b = reduction[_start(reduction, size, 0) :], reduction[_start(reduction, size, 1) :]
    c, d = reduction[_start(reduction, size, 2) :], reduction[_start(reduction, size, 3) :]
    fade, index = repeat(notes[_KEPT]), 0
    for j in range(0, width, LANES):
        of_a, of_b = multiply(repeat(notes[0]), load(a, j)), multiply(repeat(notes[1]), load(b, j))
        of_c, of_d = multiply(repeat(notes[2]), load(c, j)), multiply(repeat(notes[3]), load(d, j))
        for row in range(j, width):
            i, values = np.uintp(row), multiply(fade, load(reduction, index))
            values = multiply_add(repeat(b[i]), of_b, multiply_add(repeat(a[i]), of_a, values))
            values = multiply_add(repeat(d[i]), of_d, multiply_add(repeat(c[i]), of_c, values))
            store(reduction, index, values)
            index += LANES
    store(notes, 0, repeat(0.0))
