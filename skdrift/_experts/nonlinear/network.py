"""A neural network of one hidden layer, for smooth rules that trees can follow only in steps.

It reads the window's bins, so a number enters as its rank, and no unit or outlier matters. Each new
row takes a step of gradient descent, and so do a few drawn from the window. What is served is the
recent mean of the weights (Polyak & Juditsky 1992).

The state starts from zeros, as every array does that grows with the columns. Dropout (Srivastava et
al. 2014) and a fixed part of the output weights are what make the units differ.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.nonlinear.bins import Bins, bin_of, holds_gaps
from skdrift._experts.nonlinear.window import Indices, Singles, Window, index_of, n_kept, uniform
from skdrift._jit import vectors
from skdrift._jit.arrays import Floats, Integers, Records, blank, take
from skdrift._jit.compiling import reduction, step, subroutine

NAME = "network"

_N_LEVELS = 128  # A category has this many inputs. Any further levels share the last.
_RANK_SCALE = 3.5  # It gives evenly spread ranks a variance of about 1.
_CENTRE_MEMORY = 8192.0  # In rows.
_NEGLIGIBLE = 0.01  # An input this small is skipped, which makes mostly constant columns cheap.
_FIXED_OUTPUT = 0.2
_LEAK = 0.05
_KEPT = 0.95  # The share of units that dropout keeps.
_INPUT_RATE = 0.03
_OUTPUT_RATE = 0.005
_LONG = 32.0  # A step is shortened if the squares of a row's inputs add up to more than this.
_DECAY = 1e-3  # Of the weights, for each unit of a step's rate.
_MAX_WEIGHT = 4.0
_N_REPLAYS = 3
_AVERAGE_INTERVAL = 16  # In rows.
_AVERAGE_MEMORY = 1000.0  # In rows, and at first an eighth of those so far.


class Weights(NamedTuple):
    hidden: Singles  # (inputs, units). Input 0 is a constant; then each column has its own.
    output: Singles  # (classes, units + 1), less the fixed part. The last is the intercept.


class Network(NamedTuple):
    status: Records  # Its own random numbers.
    centres: Floats  # Each column's mean rank.
    latest: Weights
    averaged: Weights


class Scratch(NamedTuple):
    starts: Integers  # Each column's first input.
    fixed: Singles  # (classes, units)
    binned: Indices  # The row in hand,
    inputs: Integers  # its inputs that are not zero,
    values: Singles  # and their values.
    units: Singles
    slopes: Singles  # Of each unit's activation, times its dropout factor.
    errors: Singles  # The gradient at each unit.
    proba: Floats


def _starts(is_level: Any) -> Integers:
    """A number has two inputs: its rank, and whether it is missing."""
    return np.cumsum([1, *np.where(is_level, _N_LEVELS, 2)], dtype=np.int64)


def declare(is_level: Sequence[bool], n_classes: int, n_units: int, status: Records) -> Network:
    """Declare a network that favours no class."""
    weights = Weights(
        hidden=blank(_starts(is_level)[-1], n_units, dtype=np.float32),
        output=blank(n_classes, n_units + 1, dtype=np.float32),
    )
    return Network(status, blank(len(is_level)), weights, weights)


def declare_scratch(is_level: Sequence[bool], n_classes: int, n_units: int) -> Scratch:
    """Declare the arrays that the steps work in."""
    signs = np.random.RandomState(0).random_sample((n_classes, n_units)) < 0.5  # NumPy keeps these.
    by_unit = blank(n_units, dtype=np.float32)
    return Scratch(
        starts=_starts(is_level),
        fixed=np.where(signs, _FIXED_OUTPUT, -_FIXED_OUTPUT).astype(np.float32),
        binned=blank(len(is_level), dtype=np.uint8),
        inputs=blank(len(is_level) + 1, dtype=np.int64),
        values=blank(len(is_level) + 1, dtype=np.float32),
        units=by_unit,
        slopes=by_unit,
        errors=by_unit,
        proba=blank(n_classes),
    )


def with_columns(network: Network, sources: Integers, was_level: Any, is_level: Any) -> Network:
    """Return the network with other columns, given the old index of each, or −1."""
    old, sizes = _starts(was_level), np.diff(_starts(is_level))
    parts = (
        old[source] + np.arange(size) if source >= 0 else np.full(size, -1)
        for source, size in zip(sources, sizes, strict=True)
    )
    inputs = np.concatenate([[0], *parts])
    latest, averaged = (
        weights._replace(hidden=take(weights.hidden, inputs, axis=0))
        for weights in (network.latest, network.averaged)
    )
    return Network(network.status, take(network.centres, sources), latest, averaged)


@step
def _rank(bins: Bins, column: int, found: int) -> float:
    return found / max(bins.columns[column].last_bin, 1)


@step
def _encode(centres: Floats, scratch: Scratch, window: Window, bins: Bins) -> int:
    """Turn the bins of the row in hand into inputs, and return how many are not zero."""
    n_inputs, scratch.inputs[0], scratch.values[0] = 1, 0, 1.0
    for j in range(len(centres)):
        found, offset, value = scratch.binned[j], 1, 1.0
        if window.is_level[j]:
            offset = min(found, _N_LEVELS - 1)
        elif not holds_gaps(bins, j, found):
            offset, value = 0, _RANK_SCALE * (_rank(bins, j, found) - centres[j])
        scratch.inputs[n_inputs], scratch.values[n_inputs] = scratch.starts[j] + offset, value
        n_inputs += abs(value) > _NEGLIGIBLE
    return n_inputs


@reduction
def _forward(hidden: Singles, output: Singles, scratch: Scratch, n_inputs: int) -> None:
    """Write the units and the probabilities, given dropout's factors in `slopes`."""
    units, slopes, proba = scratch.units, scratch.slopes, scratch.proba
    vectors.fill(units, 0.0)
    for i in range(n_inputs):
        value, weights = scratch.values[i], hidden[scratch.inputs[i]]
        for u in range(len(units)):
            units[u] += value * weights[u]
    for u in range(len(units)):
        slopes[u] *= np.float32(1.0) if units[u] >= 0.0 else np.float32(_LEAK)
        units[u] *= slopes[u]
    for k in range(len(proba)):
        score = output[k, len(units)]
        for u in range(len(units)):
            score += (scratch.fixed[k, u] + output[k, u]) * units[u]
        proba[k] = score
    vectors.softmax(proba)


@subroutine
def predict(
    network: Network, scratch: Scratch, window: Window, bins: Bins, values: Singles, proba: Floats
) -> None:
    """Write the forecast of a row, given as the window would keep it."""
    for j in range(len(values)):
        scratch.binned[j] = bin_of(bins, window, j, values[j])
    vectors.fill(scratch.slopes, 1.0)
    n_inputs = _encode(network.centres, scratch, window, bins)
    _forward(network.averaged.hidden, network.averaged.output, scratch, n_inputs)
    vectors.copy(scratch.proba, proba)


@step
def _backward(
    hidden: Singles, output: Singles, scratch: Scratch, n_inputs: int, code: int, weight: float
) -> None:
    """Take a step toward the class `code`, after `_forward`."""
    units, errors, length = scratch.units, scratch.errors, 0.0
    for i in range(n_inputs):
        length += scratch.values[i] ** 2
    vectors.fill(errors, 0.0)
    rate = weight * _OUTPUT_RATE
    for k in range(len(output)):
        error = np.float32((k == code) - scratch.proba[k])
        kept, change = np.float32(1.0 - rate * _DECAY), np.float32(rate * error)
        for u in range(len(units)):
            errors[u] += error * (scratch.fixed[k, u] + output[k, u]) * scratch.slopes[u]
            output[k, u] = kept * output[k, u] + change * units[u]
        output[k, len(units)] += change
    rate = weight * _INPUT_RATE * min(1.0, _LONG / length)
    for i in range(n_inputs):
        weights = hidden[scratch.inputs[i]]
        kept, change = np.float32(1.0 - rate * _DECAY), np.float32(rate * scratch.values[i])
        for u in range(len(units)):
            weights[u] = kept * weights[u] + change * errors[u]


@step
def _approach(averaged: Singles, latest: Singles, rate: np.float32) -> None:
    for i in range(len(averaged)):
        for u in range(averaged.shape[1]):
            averaged[i, u] += rate * (latest[i, u] - averaged[i, u])


@subroutine
def learn(network: Network, scratch: Scratch, window: Window, bins: Bins) -> None:
    """Learn the window's latest row, and a few of its others again."""
    n_rows, latest = window.status[0].n_rows, network.latest
    for j in range(len(network.centres)):
        found = bins.binned[j, index_of(window, 0)]
        if not holds_gaps(bins, j, found):
            rate = max(4.0 / (n_rows + 3.0), 1.0 / _CENTRE_MEMORY)
            network.centres[j] += rate * (_rank(bins, j, found) - network.centres[j])
    for replay in range(1 + _N_REPLAYS):
        age = int(uniform(network.status) * n_kept(window)) if replay else 0
        index = index_of(window, age)
        for j in range(len(scratch.binned)):
            scratch.binned[j] = bins.binned[j, index]
        for u in range(len(scratch.slopes)):
            scratch.slopes[u] = (uniform(network.status) < _KEPT) / _KEPT
        n_inputs = _encode(network.centres, scratch, window, bins)
        _forward(latest.hidden, latest.output, scratch, n_inputs)
        weight = min(window.weights[index], _MAX_WEIGHT)
        _backward(latest.hidden, latest.output, scratch, n_inputs, window.targets[index], weight)
    if n_rows % _AVERAGE_INTERVAL == 0:
        share = np.float32(_AVERAGE_INTERVAL / min(_AVERAGE_INTERVAL + n_rows / 8, _AVERAGE_MEMORY))
        _approach(network.averaged.hidden, latest.hidden, share)
        _approach(network.averaged.output, latest.output, share)
