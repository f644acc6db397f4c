"""Which of a call's rows are learnt, and in what order."""

import numpy as np

from skdrift._jit.arrays import Integers
from skdrift._model import copies
from skdrift._model.batch import Batch
from skdrift._model.copies import Recent
from skdrift._model.order import stretches_to_mix

_MIN_PIECE = 64


def select(
    batch: Batch, recent: Recent | None, rounds: list[slice], *, whole: bool
) -> tuple[Integers, Recent | None]:
    """Return the rows that have weight and are not copies, and what to remember afterwards.

    With no memory of `recent` rows, only a call whose labels are out of order is searched.
    """
    rows = np.flatnonzero(batch.targets.weights)
    if len(rows) < copies.MIN_ROWS:
        return rows, recent
    if recent is None and not stretches_to_mix(batch.targets.positions[rows]):
        return rows, recent
    hashes = copies.hash_rows(batch.block, batch.targets)[rows]
    kept = ~copies.oversampled(hashes)
    rows, hashes = rows[kept], hashes[kept]
    if recent is None:
        return rows, recent
    # History may be several exports, one after another.
    n_pieces, found = max(min(len(rounds), len(rows) // _MIN_PIECE), 1), []
    for piece in np.array_split(hashes, n_pieces):
        is_copy, recent = recent.sift(piece, 0 if whole else len(hashes))
        found.append(is_copy)
    return rows[~np.concatenate(found)], recent
