"""Rows and labels that have been checked, and that a model can therefore learn."""

from collections.abc import Sequence
from typing import NamedTuple

from skdrift._engine.loops import NO_FORECASTS
from skdrift._jit.arrays import Floats, Integers
from skdrift._model.external import External
from skdrift._schema.blocks import Block
from skdrift._targets.labels import Targets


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
        proba = self.external_proba[rows] if self.external else NO_FORECASTS
        return Batch(self.block.take(rows), targets, self.external, proba)
