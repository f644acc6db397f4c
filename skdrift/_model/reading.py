"""Checking rows and labels against a model. Nothing here changes what it has learnt."""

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
    block, dates = read_block(model.columns, table, keys, None)
    has_histories = model.series is not None and model.n_rows
    return _located(model, table, keys, block, dates, True) if has_histories else block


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
    if model.series is not None and targets.weights.any():
        if not model.n_rows:
            _settle_time(model, table, keys, dates)
        block = _located(model, table, keys, block, dates, targets.weights > 0)
        return Batch(block, targets, block.places[:, 1:], True, ids)
    if model.settings.names_time:
        position = model.settings.time_position(table, model.names)
        times = _read_time(table, position, dates, targets.weights > 0)
        return Batch(block, targets, times[:, None], True, ids)
    if ids is not None:
        return Batch(block, targets, given.times[:, None], True, ids)
    if time is None or not dates:
        return Batch(block, targets, np.empty((len(y), 0)))
    return Batch(block, targets, np.column_stack(list(dates.values())))


def _located(
    model: Model,
    table: Table,
    keys: Sequence[Key] | None,
    block: Block,
    dates: dict[int, Floats],
    needed: Any,
) -> Block:
    """Return rows with their series and their times, which the `needed` ones must have."""
    series: Any = model.series
    if keys is not None and series.time not in keys:
        raise ValueError(f"series needs a time, and the rows have no {series.time!r}.")
    position = series.time if keys is None else keys.index(series.time)
    return series.located(block, _read_time(table, position, dates, needed))


def _settle_time(
    model: Model, table: Table, keys: Sequence[Key] | None, dates: dict[int, Floats]
) -> None:
    """Choose a series' time column. This changes the model, but only before it learns any row."""
    series: Any = model.series
    if keys is not None and (absent := [key for key in series.keys if key not in keys]):
        raise ValueError(f"series names {absent[0]!r}, but the first row has only {list(keys)}.")
    if model.settings.names_time:
        position = model.settings.time_position(table, model.names)
    elif len(dates) == 1:
        (position,) = dates
    else:
        found = f"several: {[*map(table.name, dates)]}" if dates else "no column of dates"
        raise ValueError(f"series needs a time, and X has {found}. Name its column in `time`.")
    series.time, listed = position if keys is None else keys[position], table.lists.get(position)
    is_dated = position in dates or (listed and read_times("The time", listed).are_dates)
    series.histories.are_dates = bool(is_dated)


def _read_time(table: Table, position: int, dates: dict[int, Floats], needed: Any) -> Floats:
    times = _named_time(table, position, dates)
    if (is_gap := np.isnan(times) & needed).any():
        raise ValueError(
            f"The time, column {table.name(position)!r}, is missing in row {is_gap.argmax()}. Fill "
            f"it in, or leave such rows out."
        )
    return times


def _named_time(table: Table, position: int, dates: dict[int, Floats]) -> Floats:
    if position in dates:
        return dates[position]
    if position not in table.lists:
        column = table.matrix[:, [table.numeric.index(position)]]
        return np.ravel(column if type(column) is np.ndarray else column.toarray()).astype(float)
    times = read_times(f"The time, column {table.name(position)!r},", table.lists[position])
    values = np.where(np.isnan(times.values), np.nan, times.values.astype(float))
    return values / 1e6 if times.are_dates else values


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
