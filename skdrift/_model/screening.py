"""Which of very many numbers the trees see: those that are seldom zero, and the most useful."""

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema.levels import PRUNING_PERIOD
from skdrift._schema.selection import MAX_NUMBERS

_COMMON = 1 / 32  # Of the rows.
_N_USEFUL = 16
_MIN_ROWS = 32  # Before a number can be called useful.
_SLACK = 2  # To stay, a number need meet each test only within this factor.
_N_TRIED = MAX_NUMBERS // 4


def choose(
    chosen: Integers, gains: Floats, counts: Floats, usefulness: Floats, n_rows: int
) -> Integers:
    """Return the indices of the numbers to go on with.

    `gains` say what the trees have made of those `chosen` so far. For every number, `counts` say
    in how many rows it was not zero, and `usefulness` how much the linear experts make of it.
    """
    proven = np.flatnonzero((counts >= _MIN_ROWS) & (usefulness > 0))
    ranked = proven[np.argsort(-usefulness[proven], kind="stable")]
    stays = counts[chosen] * _SLACK >= _COMMON * n_rows
    stays |= np.isin(chosen, ranked[: _SLACK * _N_USEFUL]) | (gains * len(gains) > gains.sum())
    kept = chosen[stays][np.argsort(-gains[stays], kind="stable")]
    waiting = np.setdiff1d(np.flatnonzero(counts >= _COMMON * n_rows), kept)
    # If there is no room for all, the weakest make way, so that every number has its turn.
    turn, n_safe = n_rows // PRUNING_PERIOD, MAX_NUMBERS - _N_TRIED
    waiting = np.roll(waiting, -_N_TRIED * max(turn - 1, 0))
    n_safe = n_safe if turn else MAX_NUMBERS
    queue = np.concatenate([ranked[:_N_USEFUL], kept[:n_safe], waiting, kept[n_safe:]])
    return np.sort(queue[np.sort(np.unique(queue, return_index=True)[1])[:MAX_NUMBERS]])
