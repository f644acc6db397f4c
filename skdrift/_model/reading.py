"""Checking rows and labels against a model. Nothing here changes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skdrift._model import calls
from skdrift._model.batch import Batch
from skdrift._model.external import predict_then_learn
from skdrift._model.model import Model
from skdrift._schema.blocks import Block, read_block
from skdrift._schema.cells import Kind
from skdrift._schema.keys import Key
from skdrift._schema.rows import Matrix
from skdrift._schema.tables import Table
from skdrift._targets.labels import check_length, to_vector


def check_query(model: Model, table: Table, keys: Sequence[Key] | None = None) -> Block:
    """Check rows to be predicted, whose columns have these `keys` or are known by position."""
    return read_block(model.columns, table, keys, None)


def check_batch(
    model: Model,
    table: Table,
    y: Any,
    sample_weight: Any,
    classes: Any = None,
    keys: Sequence[Key] | None = None,
    X: Any = None,
    *,
    whole: bool = False,
) -> Batch:
    """Check rows to be learnt, and their labels. The user's own estimators are given `X`."""
    y = to_vector(y)
    check_length(table.matrix.shape[0], y)
    targets = model.target.check(y, sample_weight, model.settings.class_weight, classes)
    block, n_classes = read_block(model.columns, table, keys, targets.weights), len(targets.classes)
    grows = block.new or block.kinds or targets.classes is not model.target.listed
    if grows or model.learner.design.sparse:
        kinds = {key: kind for key, (kind, _) in block.kinds.items()}
        check_growth(model, block.matrix, block.new, kinds, n_classes)
    if not model.external:
        return Batch(block, targets)
    rounds = calls.plan(model, Batch(block, targets), whole=whole)
    return Batch(block, targets, *predict_then_learn(model.external, X, targets, rounds))


def check_growth(
    model: Model, rows: Matrix | None, new: Sequence[Key], kinds: dict[Key, Kind], n_classes: int
) -> None:
    """Refuse rows that would make the model too large, before anything is allocated."""
    design, n_slots = model.learner.design, model.learner.n_slots
    n_values = len(new) if rows is None else (rows if type(rows) is np.ndarray else rows.data).size
    if design.sparse and n_slots + n_values <= design.n_slots and n_classes <= design.n_classes:
        return
    n_inputs = model.columns.most_inputs(new, kinds, n_classes)
    if design.sparse:
        if rows is not None and n_values > 1024:
            n_values = np.count_nonzero(np.bincount(rows.nonzero()[1]))
        n_slots = min(n_slots + n_values, n_inputs + 2)
    layout = design.layout._replace(n_numbers=n_inputs, derived=())
    design.changed(layout=layout, n_classes=max(n_classes, 2), n_slots=n_slots).check_size()
