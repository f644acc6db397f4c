"""The kept rows: chunks that are copied from the window, and never change."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.nonlinear.window import GAP, LARGEST, Singles, Window, index_of
from skdrift._jit.arrays import Floats, Integers
from skdrift._schema.keys import Feature
from skdrift._schema.rows import LEVEL, NUMBER

MAX_BYTES = 2**30


class Chunk(NamedTuple):
    """Rows as the window had them. A feature that is the same in all of them is kept once."""

    stop: int  # How many rows had been learnt.
    features: Sequence[Feature]
    origins: Floats
    scales: Floats
    varies: np.ndarray
    first: Singles  # The first row, which gives the features that do not vary.
    values: Singles  # (features that vary, rows)
    targets: np.ndarray
    weights: Singles  # Empty if they are all 1.

    @property
    def n_rows(self) -> int:
        return len(self.targets)

    def take(self, rows: slice) -> "Chunk":
        parts = {name: getattr(self, name)[..., rows].copy() for name in _BY_ROW}
        return self._replace(**parts)

    def with_gaps(self, features: Sequence[Feature]) -> "Chunk":
        """Return the rows with more features, which are missing in all."""
        fills: dict[str, Any] = {"origins": 0.0, "scales": 1.0, "varies": False, "first": GAP}
        parts: dict[str, Any] = {
            name: np.pad(getattr(self, name), (0, len(features)), constant_values=fill)
            for name, fill in fills.items()
        }
        return self._replace(features=[*self.features, *features], **parts)


_BY_ROW = "values", "targets", "weights"


def copy_latest(window: Window, n_rows: int, features: Sequence[Feature], stop: int) -> Chunk:
    """Return the window's latest rows."""
    ages: Any = np.arange(n_rows)[::-1]
    rows = index_of(window, ages)
    values, weights = window.values[:, rows], window.weights[rows]
    varies, units = (values != values[:, :1]).any(axis=1), window.units.copy()
    weights = weights[: n_rows * (weights != 1).any()].copy()
    parts = varies, values[:, 0].copy(), values[varies], window.targets[rows], weights
    return Chunk(stop, features, units["origin"].copy(), units["scale"].copy(), *parts)


def trimmed(chunks: Sequence[Chunk], max_rows: int) -> list[Chunk]:
    """Return the latest rows that `max_rows` and `MAX_BYTES` allow."""
    kept, n_bytes = [], 0
    for chunk in reversed(chunks):
        n_bytes += sum(getattr(chunk, name).nbytes for name in _BY_ROW)
        if max_rows <= 0 or n_bytes > MAX_BYTES:
            break
        kept.append(chunk if chunk.n_rows <= max_rows else chunk.take(slice(-max_rows, None)))
        max_rows -= chunk.n_rows
    return kept[::-1]


class Table(NamedTuple):
    """Kept rows in one piece, in the features and the units of the last chunk."""

    X: Singles  # (rows, features), with NaN for a gap.
    y: Any
    weights: Floats
    numbers: Integers  # Of the rows, in the stream.
    is_level: np.ndarray

    def take(self, rows: np.ndarray) -> "Table":
        if rows.dtype == bool and rows.all():
            return self
        X, y, weights, numbers, is_level = self
        return Table(X.T[:, rows].T, y[rows], weights[rows], numbers[rows], is_level)


def gather(chunks: Sequence[Chunk], max_values: int) -> Table:
    """Return the rows, the latest if there are too many. Before a feature came, it was 0."""
    last = chunks[-1]
    chunks = trimmed(chunks, max_values // max(len(last.features), 1))
    places = {feature: j for j, feature in enumerate(last.features)}
    X = np.zeros((len(places), sum(chunk.n_rows for chunk in chunks)), np.float32)
    is_number, start = np.array([feature[0] == NUMBER for feature in places], bool), 0
    for chunk in chunks:
        part, start = X[:, start : start + chunk.n_rows], start + chunk.n_rows
        part[is_number] = (-last.origins * last.scales).clip(-LARGEST, LARGEST)[is_number, None]
        varying = iter(chunk.values)
        for i, feature in enumerate(chunk.features):
            values = next(varying) if chunk.varies[i] else chunk.first[i : i + 1]
            if (j := places.get(feature)) is not None:
                part[j] = np.where(values == GAP, np.nan, values)
                if (chunk.origins[i], chunk.scales[i]) != (last.origins[j], last.scales[j]):
                    raw = part[j] / chunk.scales[i] + (chunk.origins[i] - last.origins[j])
                    part[j] = (raw * last.scales[j]).clip(-LARGEST, LARGEST)
    return Table(
        X.T,
        np.hstack([chunk.targets for chunk in chunks]),
        np.hstack([c.weights if len(c.weights) else np.ones(c.n_rows) for c in chunks]),
        np.hstack([np.arange(chunk.stop - chunk.n_rows, chunk.stop) for chunk in chunks]),
        np.array([feature[0] == LEVEL for feature in places], bool),
    )
