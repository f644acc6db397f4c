"""Rows and labels that have been checked, and that a model can therefore learn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema import blocks
from skdrift._schema.blocks import Block
from skdrift._schema.columns import Columns
from skdrift._targets.labels import Targets, factorize


class Batch(NamedTuple):
    """Checked rows and labels."""

    block: Block
    targets: Targets
    times: Floats  # (rows, columns): each column that may be the time, in seconds or any unit.
    is_told: bool = False  # Whether `times` is one column that is known to be the time.
    ids: Integers | None = None  # Given by a ledger. Rows with ids are never taken for copies.
    external: Floats | None = None  # What the user's estimators said, of each listed class.

    def take(self, rows: slice | Integers, weights: Floats | None = None) -> "Batch":
        """Return some of the rows, with other weights if they are given."""
        weights = self.targets.weights[rows] if weights is None else weights
        targets = self.targets._replace(positions=self.targets.positions[rows], weights=weights)
        ids = None if self.ids is None else self.ids[rows]
        external = None if self.external is None else self.external[rows]
        return Batch(self.block.take(rows), targets, self.times[rows], self.is_told, ids, external)

    def reread(self, columns: Columns) -> "Batch":
        """Return the rows as these columns would read them now."""
        block = blocks.reread(columns, self.block)
        return self if block is self.block else self._replace(block=block)

    def export(self, columns: Columns) -> dict[str, Any]:
        """Return rows that have been learnt as plain values, with large categories hashed."""
        block = blocks.reread(columns, self.block)._replace(new=[], kinds={}, n_revised=0)._asdict()
        matrix, levels = block["matrix"], self.block.levels
        block["levels"] = {key: columns.categories[key].hide(levels[key]) for key in levels}
        if not isinstance(matrix, np.ndarray):
            block["matrix"] = (matrix.data, matrix.indices, matrix.indptr), matrix.shape
        return self._asdict() | {"block": block, "targets": self.targets._asdict()}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "Batch":
        """Undo `export`."""
        block = Block(**saved["block"])
        if isinstance(block.matrix, tuple):
            block = block._replace(matrix=sparse.csr_array(*block.matrix))
        return cls(**saved)._replace(block=block, targets=Targets(**saved["targets"]))


def join(batches: Sequence[Batch]) -> Batch:
    """Return batches of classes as one. Only the last may bring new columns."""
    last, targets = batches[-1], [batch.targets for batch in batches]
    labels, positions = factorize(
        np.hstack([np.fromiter(each.labels, object)[each.positions] for each in targets])
    )
    weights = np.hstack([each.weights for each in targets])
    is_alike = len({(batch.times.shape[1], batch.is_told) for batch in batches}) == 1
    return Batch(
        blocks.join([batch.block for batch in batches]),
        last.targets._replace(labels=labels, positions=positions, weights=weights),
        np.vstack([batch.times[:, : None if is_alike else 0] for batch in batches]),
        last.is_told and is_alike,
    )
