"""One of river's dicts, read against the columns that have been learnt."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from skdrift._schema import cells, words
from skdrift._schema.cells import BadCell, Infinite, Kind
from skdrift._schema.columns import Cells, Columns
from skdrift._schema.keys import Key, moment_parts, owner, part
from skdrift._schema.rows import NO_DENSE, NO_LEVELS, Rows


def read_dict(
    columns: Columns, x: Mapping[Any, Any], settling: dict[Key, Kind] | None, where: str = ""
) -> Cells:
    """Check a row. `settling` has the kinds that earlier rows of its batch will have settled.

    It is None for a row that is only to be predicted, whose unknown keys are then left out.
    """
    if not hasattr(x, "items"):
        raise TypeError(f"x must be a dict from feature name to value; got {type(x).__name__}.")
    row = Cells({}, {}, [], {}, len(columns.revised))
    numbers, kinds, unsettled = columns.numbers, columns.kinds, columns.unsettled
    categories = columns.categories
    for key, value in x.items():
        if type(value) in (float, int) and -1e300 < value < 1e300:
            if key in numbers and not (key in kinds or key in unsettled):
                row.numbers[key] = value
                continue
        elif type(value) is str and key in categories and value in categories[key].codes:
            row.levels[key] = value
            if not kinds[key].spells:
                continue
        if settling is None and not columns.knows(key):
            continue
        try:
            _read_value(columns, row, key, value, settling)
        except Infinite:
            message = f"Feature {key!r}{where} is infinity. Use None for a missing value."
            raise ValueError(message) from None
        except BadCell as error:
            advice = cells.explain(error, value, columns.kind(key) or (settling or {}).get(key))
            raise ValueError(f"Feature {key!r}{where} is {cells.quoted(value)}. {advice}") from None
    return row


def reread(columns: Columns, row: Cells) -> None:
    """Give a row the numbers that its text spells, where that has changed since reading."""
    for key in columns.revised[row.n_revised :]:
        if key in row.levels:
            _read_value(columns, row, key, row.levels[key], None)


def _read_value(
    columns: Columns, row: Cells, key: Key, value: Any, settling: dict[Key, Kind] | None
) -> None:
    kind = columns.kind(key)
    if kind is not None and kind.name == cells.ONE_HOT:
        _read_one_hot(columns, row, key, value)
        return
    if kind is None:
        if not columns.knows(key):
            row.new.append(key)
        row.numbers[key] = math.nan
        own = cells.kind_of(value, key in columns.declared)
        if own is None and (settling is None or key not in settling):
            return
        kind = own if settling is None else settling.setdefault(key, own)  # type: ignore[arg-type]
        if kind is None or (settling is None and kind.numeric != cells.NUMBER):
            return
        kind = cells.NUMBERS if settling is None else kind
        if kind != cells.NUMBERS:
            row.kinds[key] = kind
    try:
        read = cells.read(value, kind)
    except cells.Misfit:
        _read_misfit(columns, row, key, value, kind, settling)
        return
    if kind.name in cells.CATEGORIES:
        row.levels[key] = read
    if kind.spells:
        read = cells.read_spelt(value, kind)
    if kind.numeric in cells.MOMENTS:
        row.numbers.update(zip(moment_parts(key), read[:-1], strict=True))
    elif kind.numeric:
        row.numbers[key] = read


def _read_misfit(
    columns: Columns, row: Cells, key: Key, value: Any, kind: Kind, settling: dict[Key, Kind] | None
) -> None:
    """Take text among numbers, or the reverse, as a feature apart; refuse any other mixture."""
    own = cells.kind_of(value)
    if own is None or {kind.name, own.name} - {cells.NUMBER, *cells.CATEGORIES}:
        raise cells.Misfit
    if key not in columns.mixed:
        columns.mixed.add(key)
        warnings.warn(
            f"Feature {key!r} is {cells.quoted(value)}, but its first values were {kind.name}. It "
            f"is taken as another feature. Convert the values to one type, and use None for a "
            f"missing one.",
            stacklevel=6,
        )
    row.numbers.pop(key, None)
    if settling is not None or columns.knows(part(key, own.name)):
        _read_value(columns, row, part(key, own.name), value, settling)


def _read_one_hot(columns: Columns, row: Cells, key: Key, value: Any) -> None:
    """Read text as a number of its own, set to 1, and a gap as a gap in all of the key's."""
    if cells.is_missing(value):
        row.numbers.update({own: math.nan for own in columns.numbers if owner(own) == key})
        return
    if isinstance(value, str):
        key, value = part(key, str(value), "="), 1.0
    elif key not in columns.numbers:
        key = part(key, cells.NUMBER)
    row.numbers[key] = cells.to_number(value)
    if key not in columns.numbers:
        row.new.append(key)


def arrange(columns: Columns, row: Cells, learnt: bool) -> Rows:
    """Return a row that changes no inputs, for the learner. If `learnt`, new levels get codes."""
    numbers, levels = columns.numbers, NO_LEVELS
    entries = {numbers[key]: value for key, value in row.numbers.items() if key in numbers}
    if columns.categories:
        codes = [
            known.add(row.levels.get(key)) if learnt else known.find(row.levels.get(key))
            for key, known in columns.categories.items()
        ]
        levels = np.array([codes], np.int64)
    indices = sorted(entries)
    values = np.array([entries[index] for index in indices], float)
    sparse = np.array([0, len(indices)]), np.array(indices, np.int64), values
    texts = [words.hash_cells([row.levels.get(key)]) for key in columns.texts]
    return Rows(NO_DENSE, levels, *sparse, *(words.join_terms(texts) if texts else ()))
