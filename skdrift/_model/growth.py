"""Keeping a model's learners in step with its columns and its classes."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skdrift._engine.learner import Learner
from skdrift._model import screening
from skdrift._schema.columns import Cells, Columns
from skdrift._schema.levels import FIRST_REVIEW, PRUNING_PERIOD
from skdrift._schema.rows import MAX_NARROW, NUMBER

# A category that outgrows its indicators after this many rows keeps them, and what they have
# learnt. A column of ids does so within a few dozen.
_ESTABLISHED = 128


@contextlib.contextmanager
def all_or_nothing(*parts: Any) -> Iterator[None]:
    """Undo a change that is cut short, as by Ctrl-C: the loops trust these parts to agree."""
    checkpoints = [part.checkpoint() for part in parts]
    try:
        yield
    except BaseException:
        for undo in checkpoints:
            undo()
        raise


def grow(columns: Columns, learners: Sequence[Learner], row: Cells, n_classes: int) -> None:
    """Make room for all that is new in a row, and for this many classes."""
    small = [(c, levels) for c, levels in enumerate(columns.categories.values()) if levels.is_small]
    moves = columns.grow(row) or len(columns.numbers) > columns.layout.n_numbers
    for category, levels in small:
        if not levels.is_small:
            levels.keeps_indicators = bool(learners[-1].level_counts(category).sum() > _ESTABLISHED)
    if moves or n_classes > learners[-1].design.n_outputs:
        for learner in learners:
            learner.grow_classes(n_classes)
        rearrange(columns, learners)


def add_columns(columns: Columns, learners: Sequence[Learner], keys: list[int]) -> None:
    """Add columns that have been missing so far, whereas a new key of a dict has been zero."""
    columns.add_missing(keys)
    rearrange(columns, learners)
    for learner in learners if keys else ():
        learner.start_afresh([columns.numbers[key] for key in keys])


def make_room_for_levels(columns: Columns, learners: Sequence[Learner]) -> None:
    """Let the learners count every level that has a code."""
    if columns.lacks_room():
        with all_or_nothing(columns, *learners):
            rearrange(columns, learners)


def rearrange(columns: Columns, learners: Sequence[Learner]) -> None:
    """Give the learners the inputs that the columns now have."""
    design = learners[-1].design
    if not any(expert.reads == "table" for expert in design.experts):
        columns.table = None
    columns.complete_table(design.n_outputs, numeric=design.numeric)
    moves = columns.lay_out(design.n_outputs, sparse=design.sparse)
    for learner in learners:
        learner.rearrange(columns.layout, moves)


def turn_sparse_if_wide(columns: Columns, learners: Sequence[Learner], row_length: int) -> None:
    """Change to the sparse layout if there are many numbers, of which rows hold few."""
    design = learners[-1].design
    wide = len(columns.numbers) > max(MAX_NARROW, 2 * row_length)
    if wide and not design.sparse and design.can_be_sparse:
        columns.stop_noting_gaps()
        rearrange(columns, learners)
        for learner in learners:
            learner.turn_sparse(row_length)


def rows_until_review(columns: Columns, n_rows: int) -> int:
    """Columns are reviewed each time the rows have doubled, and then every `PRUNING_PERIOD`."""
    period = min(max(1 << n_rows.bit_length() >> 1, FIRST_REVIEW), PRUNING_PERIOD)
    return -n_rows % period if columns.categories or columns.are_screened else sys.maxsize


def review(columns: Columns, learners: Sequence[Learner], n_rows: int) -> None:
    """Prune and encode the categories that have too many levels, give indicators to numbers in
    text that act as codes, and screen the numbers if they are many."""
    if n_rows % PRUNING_PERIOD == 0:
        n_classes = learners[-1].design.n_outputs
        for category, levels in enumerate(columns.categories.values()):
            if levels.is_full(n_classes):
                codes = levels.prune(learners[-1].level_counts(category), n_classes)
                for learner in learners:
                    learner.forget_levels(category, codes)
    with all_or_nothing(columns, *learners):
        bent = [
            levels
            for category, levels in enumerate(columns.categories.values())
            if levels.waits and levels.is_small
            if not levels.follows_a_line(*learners[-1].level_effects(category))
        ]
        for levels in bent:
            levels.waits = False
        if columns.review_large_categories(n_rows) or bent:
            rearrange(columns, learners)
        if columns.are_screened and n_rows:
            _screen(columns, learners)


def _screen(columns: Columns, learners: Sequence[Learner]) -> None:
    learner, n_numbers = learners[-1], len(columns.numbers)
    counts, found = learner.presence()[:n_numbers], learner.importances()
    kinds, sources, _ = np.array(columns.layout.table, np.int64).reshape(-1, 3).T
    gains, usefulness = found["table"][0][kinds == NUMBER], found["inputs"][0][:n_numbers]
    chosen = screening.choose(sources[kinds == NUMBER], gains, counts, usefulness, learner.n_rows)
    if columns.show_numbers(chosen):
        rearrange(columns, learners)
    turn_sparse_if_wide(columns, learners, int(counts.sum() / learner.n_rows) + 1)
