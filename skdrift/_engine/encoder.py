"""Inputs that are derived from a row: indicators of gaps and of levels, and target encodings.

Each level of a category keeps a fading count of its rows in each class. A row is encoded before
its label is counted, so that no label leaks into its own encoding. Where the target is a number,
the second count is the sum of the standardised targets, and the two still add up to the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from skdrift._jit.arrays import Floats, Integers, Record, Records, blank, record_type
from skdrift._jit.compiling import step
from skdrift._schema.rows import (
    CLOCK,
    GAP,
    INDICATOR,
    LEVEL,
    NUMBER,
    SENTINEL,
    SHARE,
    SUMMARY,
    Layout,
)

FEATURE = record_type(kind=np.int64, source=np.int64, detail=float)

_NUMBER_PRIOR_ROWS = 0.1, 6.0  # Where there is no noise, and where there is nothing else.
_MEMORY = 30_000.0  # In rows.
_PRIOR_ROWS = 10.0  # A level starts with this many rows, in the classes' overall shares.


class Encoder(NamedTuple):
    """The counts of every category's levels, one category after another."""

    counts: Floats  # (levels, classes), as they were at the row in `stamps`.
    stamps: Integers
    totals: Floats  # (classes,)


class Round(NamedTuple):
    """What the round that is being learnt has added to the counts.

    Trees learn a row with the encodings that it was forecast with. Fresher ones would tell of the
    rest of its day, and the trees would come to trust them too much.
    """

    start: Integers  # How many rows had been learnt before it, or −1 if there is none.
    counts: Floats


class Plan(NamedTuple):
    """A `Layout`, as arrays."""

    derived: Records
    table: Records
    offsets: Integers  # Where each category's levels start.


def declare(layout: Layout, n_outputs: int) -> Encoder:
    """Declare the counts of an encoder."""
    n_levels = sum(layout.n_levels)
    return Encoder(blank(n_levels, n_outputs), blank(n_levels, dtype=np.int64), blank(n_outputs))


def plan(layout: Layout) -> Plan:
    """Return a layout in the form that the steps read."""
    derived, table = (np.array(list(part), FEATURE) for part in (layout.derived, layout.table))
    return Plan(derived, table, np.cumsum([0, *layout.n_levels], dtype=np.int64))


def spread_out(encoder: Encoder, old: Layout, new: Layout) -> Encoder:
    """Return the counts with the room for levels that `new` has; categories are only added."""
    n_levels = [*old.n_levels, *[0] * (len(new.n_levels) - len(old.n_levels))]
    if n_levels == list(new.n_levels):
        return encoder
    ends = np.cumsum(n_levels).repeat(np.subtract(new.n_levels, n_levels))
    counts = np.insert(encoder.counts, ends, 0, axis=0)
    return Encoder(counts, np.insert(encoder.stamps, ends, 0), encoder.totals)


def faded_counts(encoder: Encoder, levels: slice, n_rows: int) -> Floats:
    """Return how many recent rows some levels have had."""
    return encoder.counts[levels].sum(axis=1) * np.exp((encoder.stamps[levels] - n_rows) / _MEMORY)


@step
def _level_value(
    encoder: Encoder, hidden: Floats, feature: Record, index: int, stream: Record
) -> float:
    """Return a TARGET or a SHARE, for the level at `index`, or an unseen one if that is −1.

    Any counts that are `hidden` are left out.
    """
    n_outputs, count, hits, total = len(encoder.totals), 0.0, 0.0, 0.0
    code = int(feature.detail)
    for k in range(n_outputs):
        total += encoder.totals[k]
    if index >= 0:
        fade = math.exp((encoder.stamps[index] - stream.n_rows) / _MEMORY)
        for k in range(n_outputs):
            count += fade * encoder.counts[index, k]
        hits = fade * encoder.counts[index, code]
        for k in range(len(hidden)):
            count, hits = max(count - fade * hidden[k], 0.0), hits - fade * hidden[k] * (k == code)
    if feature.kind == SHARE:
        return math.log((count + 1.0) / (total + 1.0))
    if stream.numeric:
        noise = min(stream.usual_error / (stream.deviation + 1e-300), 1.0) ** 2
        return hits / (count + _NUMBER_PRIOR_ROWS[0] + noise * _NUMBER_PRIOR_ROWS[1])
    rate = (encoder.totals[code] + 1.0) / (total + n_outputs)
    misses = max(count - hits, 0.0)
    return math.log(
        (1.0 + hits / (_PRIOR_ROWS * rate)) / (1.0 + misses / (_PRIOR_ROWS * (1.0 - rate)))
    )


@step
def encode(
    encoder: Encoder,
    current: Round,
    hides: bool,
    offsets: Integers,
    features: Records,
    numbers: Floats,
    levels: Integers,
    stream: Record,
    out: Floats,
) -> None:
    """Write each feature of a row to `out`. A level of −1 is one that has no code.

    The encodings leave out the `current` round, if it `hides`.
    """
    for i in range(len(features)):
        feature = features[i]
        if feature.kind == NUMBER:  # One in a row's sparse part is for the caller to write.
            out[i] = numbers[feature.source] if feature.source < len(numbers) else 0.0
        elif feature.kind == GAP:
            out[i] = math.isnan(numbers[feature.source])
        elif feature.kind == INDICATOR:
            out[i] = levels[feature.source] == feature.detail
        elif feature.kind == SENTINEL:
            out[i] = numbers[feature.source] == feature.detail
        elif feature.kind == CLOCK:
            out[i] = stream.n_rows
        elif feature.kind != SUMMARY:
            level = levels[feature.source]
            index = offsets[feature.source] + level
            # A level has its code before its first row is learnt, and that must not show.
            known = level >= 0 and encoder.stamps[index] > 0
            if feature.kind == LEVEL:
                out[i] = level if known else -1.0
            else:
                is_in_round = hides and known and encoder.stamps[index] > current.start[0]
                hidden = current.counts[index, :] if is_in_round else current.counts[0, :0]
                out[i] = _level_value(encoder, hidden, feature, index if known else -1, stream)


@step
def count_levels(
    encoder: Encoder,
    current: Round,
    offsets: Integers,
    levels: Integers,
    stream: Record,
    code: int,
    weight: float,
) -> None:
    """Add a row's label to the counts of its levels, once the stream has counted the row."""
    n_rows, target = stream.n_rows, weight * stream.standardised
    for k in range(len(encoder.totals)):
        encoder.totals[k] *= 1.0 - 1.0 / _MEMORY
    encoder.totals[code] += weight
    for category in range(len(levels)):
        if levels[category] >= 0:
            index = offsets[category] + levels[category]
            fade = math.exp((encoder.stamps[index] - n_rows) / _MEMORY)
            for k in range(len(encoder.totals)):
                encoder.counts[index, k] *= fade
            encoder.counts[index, code] += weight - target
            encoder.counts[index, 1] += target
            if current.start[0] >= 0:
                fade *= encoder.stamps[index] > current.start[0]
                for k in range(len(encoder.totals)):
                    current.counts[index, k] *= fade
                current.counts[index, code] += weight - target
                current.counts[index, 1] += target
            encoder.stamps[index] = n_rows
