"""The model of dicts that are of series. Each dict is read as a table of one row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skdrift._jit.arrays import Floats
from skdrift._model import calls
from skdrift._model.awaited import GONE
from skdrift._model.batch import Batch
from skdrift._model.keyed import KeyedModel
from skdrift._model.model import NOT_LATE, Late
from skdrift._model.reading import check_batch, check_query
from skdrift._model.series.series import Series, names
from skdrift._schema import blocks
from skdrift._schema.blocks import Block
from skdrift._schema.tables import Table


class KeyedSeries(KeyedModel):
    """A label finds its row's forecast by the row's key and time."""

    series: Series

    def predict_dict(self, x: Mapping[Any, Any]) -> list[float]:
        block = self._query(x)
        described, scale = self.describe(block)
        rows = blocks.arrange(self.columns, described, None)
        served = self.learner.served(rows)
        if self.is_auto and self.n_rows:
            self.series.note_served(block.places)
            self.awaited.add(
                names(block.places), self.n_rows, self.learner.runner.last_forecasts[None]
            )
        return (self.series.to_targets(scale, served) if scale else served)[0].tolist()

    def dict_quantiles(self, x: Mapping[Any, Any], levels: Floats) -> Floats:
        return self.predict_quantiles(self._query(x), None, levels)

    def predict_frame(self, block: Block) -> Floats:
        if self.is_auto and self.n_rows:
            self.series.note_served(block.places)
        return self.predict(block)

    def learn_frame(self, batch: Batch) -> None:
        self._were_late = True
        calls.learn(self, calls.prepare(self, batch))

    def learn_dict(self, x: Mapping[Any, Any], label: Any, weight: float) -> None:
        self.learn_dicts([x], np.fromiter([label], object, 1), weight)

    def learn_dicts(self, rows: Sequence[Mapping[Any, Any]], y: Any, sample_weight: Any) -> None:
        table = _table(rows)
        batch = check_batch(self, table, y, sample_weight, keys=table.names)
        self.target.accept(batch.targets)
        calls.end_split(self)
        for row in np.flatnonzero(batch.targets.weights).tolist():
            part = batch.take(slice(row, row + 1))
            late = self._served_as(part)
            with self.described(part) as described:
                self.learn_rows(described, late)
        self.warn()

    def export(self) -> dict[str, Any]:
        saved = super().export()
        if not self._were_late:
            saved["series"]["served"] = np.empty(0, np.int64), np.empty(0)
        return saved

    def _query(self, x: Mapping[Any, Any]) -> Block:
        table = _table([x])
        known = {j: each for j, each in table.lists.items() if self.columns.knows(table.name(j))}
        return check_query(self, table._replace(lists=known), table.names)

    def _served_as(self, row: Batch) -> Late:
        """Return the first forecasts of a row, unless nothing has been learnt since."""
        name, shape = names(row.block.places), self.learner.design.forecast_shape
        (n_then,), forecasts = self.awaited.pop(name, shape)
        while name[0] in self.awaited:  # Some of river's wrappers ask again when the label comes.
            self.awaited.pop(name, shape)
        if GONE < n_then < self.n_rows:
            self._were_late = True
            return Late(int(n_then), forecasts)
        self.series.served.pop(name.item(), None)
        return NOT_LATE


def _table(rows: Sequence[Mapping[Any, Any]]) -> Table:
    if not hasattr(rows[0], "items"):
        raise TypeError(
            f"x must be a dict from feature name to value; got {type(rows[0]).__name__}."
        )
    keys = list(rows[0])
    lists = {j: [x[key] for x in rows] for j, key in enumerate(keys)}
    return Table(np.empty((len(rows), 0)), [], lists, False, keys)
