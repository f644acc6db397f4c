"""The model of arrays and frames, whose columns are known by position."""

import functools
from typing import Any

import numpy as np

from skdrift._engine.loops import Outcomes
from skdrift._jit.arrays import Floats
from skdrift._model import calls, growth
from skdrift._model.model import Model
from skdrift._model.settings import Settings
from skdrift._schema.columns import Cells
from skdrift._schema.keys import owner
from skdrift._schema.names import column_names
from skdrift._schema.rows import NUMBER, Rows
from skdrift._schema.tables import Table, read_table

_MAX_PLAIN = 256  # A wider dense row is quicker to check as an array.
_UNIT_WEIGHT = np.ones(1)


class PositionalModel(Model):
    """A model that also takes one unchecked row of plain numbers, at much less cost."""

    def read(self, X: Any) -> Table:
        """Read rows."""
        columns = self.columns
        listed: list[Any] = [*columns.kinds, *columns.declared]
        if not self.first_names:
            return read_table(X, listed, dates_as_numbers=columns.dates_as_numbers)
        places = {name: key for key, name in enumerate(self.names or ()) if name is not None}
        keys = [places[name] for name in column_names(X) or places]
        table = read_table(X, [j for j, key in enumerate(keys) if key in listed])
        lists = {key: [None] * table.matrix.shape[0] for key in self.dropped}
        lists |= {keys[j]: values for j, values in table.lists.items()}
        numeric = [keys[j] for j in table.numeric]
        categorical = [keys[j] for j in table.categorical]
        lists = dict(sorted(lists.items()))
        return Table(table.matrix, numeric, lists, table.has_gaps, self.names, categorical)

    def is_needed(self, name: str) -> bool:
        """Return whether the histories, or the user's own estimators, read a column."""
        key, series = list(self.names or ()).index(name), self.series
        is_first = key < len(self.first_names or self.names or ())
        places_rows = series is not None and key in [*series.keys, series.time]
        return places_rows or bool(self.external and is_first)

    def change_columns(self, names: list[str | None], settings: Settings) -> None:
        """Take a name for each column that there has ever been, or None if it has been dropped."""
        columns, old = self.columns, list(self.names or ())
        shape = Table(np.empty(0), range(len(names)), {}, False, names)
        categories, texts = settings.declared_positions(shape)
        declared = [*categories, *(texts or ())]
        for now, before in (
            (declared, columns.declared),
            (texts or (), columns.declared_texts or ()),
        ):
            if any(names[key] and (key in now) != (key in before) for key in range(len(old))):
                raise ValueError("A column that has been learnt cannot change its kind.")
        calls.end_split(self)
        added = list(range(len(old), len(names)))
        with self.changing, growth.all_or_nothing(columns, *self._learners):
            growth.add_columns(columns, self._learners, added)
            columns.declared = [*columns.declared, *(key for key in added if key in declared)]
            if texts is not None:
                columns.declared_texts = [*{*texts, *(columns.declared_texts or ())}]
        self.first_names, self.names = self.first_names or old, names
        self.__dict__.pop("_plain_shape", None)

    def predict_row(self, X: Any) -> Floats | None:
        """Return the forecast if X is one plain, dense row."""
        served = self._is_dense_row(X) and self.learner.runner.predict_one(X.tolist()[0])
        return self.target.decode(np.array([served]), self.n_rows) if served else None

    def learn_row(self, X: Any, y: Any) -> bool:
        """Learn X if it is one plain row whose label is known, and return whether it was."""
        settings, learner = self.settings, self.learner
        if not (type(y) in (list, np.ndarray) and getattr(X, "shape", None) == self._plain_shape):
            return False
        labels = y if type(y) is list else y.tolist()
        code = (
            self.target.encode_one(labels[0]) if type(labels) is list and len(labels) == 1 else None
        )
        waits = self.snapshots.delay or self.split.sizes or self.backlog
        waits = waits or (self.history is not None and self.n_rows + 1 >= self.history.due)
        if code is None or settings.class_weight is not None or waits or settings.names_time:
            return False
        if not learner.design.sparse:
            return self._is_dense_row(X) and learner.runner.learn_one(X.tolist()[0], code, 1.0)
        if getattr(X, "format", None) != "csr":
            return False
        table = read_table(X)
        if table.has_gaps or learner.n_slots + len(table.matrix.data) > learner.design.n_slots:
            return False
        learner.runner.learn(Rows.of(table.matrix), Outcomes(np.array([code], float), _UNIT_WEIGHT))
        return True

    def _is_dense_row(self, X: Any) -> bool:
        fits = type(X) is np.ndarray and X.shape == self._plain_shape and X.size <= _MAX_PLAIN
        return fits and X.dtype.kind in "fiub"

    @functools.cached_property
    def _plain_shape(self) -> tuple[int, ...]:
        """The shape of a row that is just the learner's numbers, if there is such a thing."""
        numbers = self.columns.numbers
        plain = self.columns.are_plain and isinstance(numbers, range)
        plain = plain and not (self.external or self.series or self.first_names)
        return (1, len(numbers)) if plain else (-1,)

    def _grow(self, row: Cells, label: Any) -> None:
        self.__dict__.pop("_plain_shape", None)
        added = range(len(self.first_names), len(self.names or ())) if self.first_names else ()
        awaited = self.columns.unsettled.intersection(added)
        super()._grow(row, label)
        if settled := awaited - self.columns.unsettled:
            self._note_arrival(settled)

    def _note_arrival(self, keys: set[Any]) -> None:
        """Tell the experts that added columns, which have just had a value, were gaps until now."""
        features = self._features
        new = [
            j for j, (kind, key, _) in enumerate(features) if kind == NUMBER and owner(key) in keys
        ]
        for learner in self._learners:
            for expert, state in zip(learner.design.experts, learner.state.experts, strict=True):
                expert.expect_column(state, new)
        if self.history is not None:
            self.history.note_arrival([features[j] for j in new], self.n_rows)
