"""Rows and labels that have been checked, and that a model can therefore learn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skdrift._engine.loops import NO_FORECASTS
from skdrift._jit.arrays import Floats, Integers
from skdrift._model.external import External
from skdrift._schema.blocks import Block
from skdrift._targets.labels import Targets, factorize


class Batch(NamedTuple):
    """Checked rows and labels."""

    block: Block
    targets: Targets
    external: Sequence[External] = ()  # Copies of the user's estimators that have learnt the rows,
    external_proba: Floats = NO_FORECASTS  # and what they said beforehand, of each listed class.

    def take(self, rows: slice | Integers, weights: Floats | None = None) -> "Batch":
        """Return some of the rows, with other weights if they are given."""
        weights = self.targets.weights[rows] if weights is None else weights
        targets = self.targets._replace(positions=self.targets.positions[rows], weights=weights)
        proba = self.external_proba[rows] if len(self.external_proba) else NO_FORECASTS
        return Batch(self.block.take(rows), targets, self.external, proba)

    def export(self) -> dict[str, Any]:
        """Return rows that bring nothing new, as plain values."""
        block, matrix = self.block._replace(new=[], kinds={})._asdict(), self.block.matrix
        if not isinstance(matrix, np.ndarray):
            block["matrix"] = (matrix.data, matrix.indices, matrix.indptr), matrix.shape
        return {"block": block, "targets": self.targets._asdict(), "proba": self.external_proba}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "Batch":
        """Undo `export`."""
        block = Block(**saved["block"])
        if isinstance(block.matrix, tuple):
            block = block._replace(matrix=sparse.csr_array(*block.matrix))
        return cls(block, Targets(**saved["targets"]), (), saved["proba"])


def join(batches: list[Batch]) -> list[Batch]:
    """Return batches as one, if they have the same columns. Only the last may bring new ones."""
    forms = [(each.block.keys, [*each.block.levels], len(each.targets.classes)) for each in batches]
    if len(batches) < 2 or any(form != forms[0] for form in forms):
        return batches
    blocks, targets, _, proba = zip(*batches, strict=True)
    matrices, n_earlier = [block.matrix for block in blocks], sum(b.n_rows for b in blocks[:-1])
    if any(map(sparse.issparse, matrices)):
        matrix = sparse.vstack([sparse.csr_array(each, dtype=float) for each in matrices], "csr")
    else:
        matrix = np.vstack(matrices)
    block = blocks[-1]._replace(
        matrix=matrix,
        has_gaps=any(block.has_gaps for block in blocks),
        levels={
            key: np.hstack([block.levels[key] for block in blocks]) for key in blocks[0].levels
        },
        kinds={
            k: (kind, np.pad(real, (n_earlier, 0))) for k, (kind, real) in blocks[-1].kinds.items()
        },
    )
    labels, positions = factorize(
        np.hstack([np.fromiter(each.labels, object)[each.positions] for each in targets])
    )
    weights = np.hstack([each.weights for each in targets])
    joined = targets[-1]._replace(labels=labels, positions=positions, weights=weights)
    return [Batch(block, joined, batches[-1].external, np.vstack(proba))]
