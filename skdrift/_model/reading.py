"""Checking rows and labels against a model. Nothing here changes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skdrift._jit.arrays import Floats
from skdrift._model.batch import Batch
from skdrift._model.model import Model
from skdrift._schema.blocks import Block, read_block
from skdrift._schema.cells import Kind
from skdrift._schema.keys import Key
from skdrift._schema.rows import Matrix
from skdrift._schema.tables import Table
from skdrift._schema.times import read_times
from skdrift._targets.labels import DatedLabels, check_length, to_vector


def check_query(model: Model, table: Table, keys: Sequence[Key] | None = None) -> Block:
    """Check rows to be predicted, whose columns have these `keys` or are known by position."""
    return read_block(model.columns, table, keys, None)[0]


def check_batch(
    model: Model,
    table: Table,
    y: Any,
    sample_weight: Any,
    classes: Any = None,
    keys: Sequence[Key] | None = None,
) -> Batch:
    """Check rows to be learnt, and their labels."""
    given, y = y, to_vector(y)
    check_length(table.matrix.shape[0], y)
    targets = model.target.check(y, sample_weight, model.settings.class_weight, classes)
    block, dates = read_block(model.columns, table, keys, targets.weights)
    grows = block.new or block.kinds or targets.classes is not model.target.listed
    if grows or model.learner.design.sparse:
        kinds = {key: kind for key, (kind, _) in block.kinds.items()}
        check_growth(model, block.matrix, block.new, kinds, len(targets.classes))
    time, ids = model.settings.time, given.ids if isinstance(given, DatedLabels) else None
    if model.settings.names_time:
        times = _named_time(table, model.settings.time_position(table, model.names), dates)
        if (is_gap := np.isnan(times) & (targets.weights > 0)).any():
            raise ValueError(
                f"The time, column {time!r}, is missing in row {is_gap.argmax()}. Fill it in, or "
                f"leave such rows out."
            )
        return Batch(block, targets, times[:, None], True, ids)
    if ids is not None:
        return Batch(block, targets, given.times[:, None], True, ids)
    if time is None or not dates:
        return Batch(block, targets, np.empty((len(y), 0)))
    return Batch(block, targets, np.column_stack(list(dates.values())))


def _named_time(table: Table, position: int, dates: dict[int, Floats]) -> Floats:
    if position in dates:
        return dates[position]
    if position not in table.lists:
        column = table.matrix[:, [table.numeric.index(position)]]
        return np.ravel(column if type(column) is np.ndarray else column.toarray()).astype(float)
    times = read_times(f"The time, column {table.name(position)!r},", table.lists[position]).values
    return np.where(np.isnan(times), np.nan, times.astype(float))


def check_growth(
    model: Model, rows: Matrix | None, new: Sequence[Key], kinds: dict[Key, Kind], n_classes: int
) -> None:
    """Refuse rows that would make the model too large, before anything is allocated."""
    design, n_slots = model.learner.design, model.learner.n_slots
    n_values = len(new) if rows is None else (rows if type(rows) is np.ndarray else rows.data).size
    if design.sparse and n_slots + n_values <= design.n_slots and n_classes <= design.n_outputs:
        return
    n_inputs = model.columns.most_inputs(new, kinds, n_classes)
    if design.sparse:
        if rows is not None and n_values > 1024:
            n_values = np.count_nonzero(np.bincount(rows.nonzero()[1]))
        n_slots = min(n_slots + n_values, n_inputs + 2)
    layout = design.layout._replace(n_numbers=n_inputs, derived=())
    design.changed(layout=layout, n_outputs=max(n_classes, 2), n_slots=n_slots).check_size()
