"""Rows that are equal: copies of an earlier call's, and those that recur within one call."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skdrift._jit.arrays import Integers
from skdrift._model.order import log_orders, runs
from skdrift._schema.blocks import Block
from skdrift._schema.fingerprints import Hashes, fingerprints, float_bits, scramble, stable_hash
from skdrift._targets.labels import Targets

PROOF = 20.0  # In nats.

_LABEL_BITS = 16
_LABEL_MASK = np.uint64(2**_LABEL_BITS - 1)
_MIN_ROWS = 10  # Fewer equal rows may be an accident.
_FEW = 0.1
_MAX_GATHERED = 8  # Larger sets of equal rows stay apart, since such rows will recur in use too.


def hash_rows(block: Block, targets: Targets) -> Hashes:
    """Return each row's fingerprint, with its label's in the lowest bits."""
    if targets.are_numbers:
        labels = scramble(float_bits(targets.labels)) >> np.uint64(1)
    else:
        labels = np.array(list(map(stable_hash, targets.labels)), np.uint64)
    return fingerprints(block) & ~_LABEL_MASK | (labels & _LABEL_MASK)[targets.positions]


def numbered(hashes: np.ndarray) -> Hashes:
    """Return hashes made unique by mixing in how many equal ones came before each."""
    order, counts = np.argsort(hashes, kind="stable"), np.empty(len(hashes), np.uint64)
    counts[order] = np.arange(len(hashes)) - hashes[order].searchsorted(hashes[order])
    return scramble(scramble(hashes) + counts)


def repeated_stretch(earlier: Hashes, hashes: Hashes) -> tuple[NDArray[np.bool_], float] | None:
    """Find the longest stretch of `earlier` rows that all come again, in any order, in a call.

    Return which of the call's rows those are, and the nats by which their labels agree beyond
    chance. There is none if such rows are common, or if they have come back with new outcomes.
    """
    rows, is_wanted = hashes >> _LABEL_BITS, np.zeros(2**16, bool)
    is_wanted[(hashes >> 48).astype(np.intp)] = True  # By the top bits, to spare a long sort.
    is_back = is_wanted[(earlier >> 48).astype(np.intp)]
    if np.count_nonzero(is_back[1:] & is_back[:-1]) < _MIN_ROWS - 1:
        return None
    newest_first = np.flatnonzero(is_back)[::-1]
    known = earlier[newest_first] >> _LABEL_BITS
    is_back[newest_first] = np.isin(numbered(known), numbered(rows))
    kinds, lengths = runs(is_back)
    longest = (kinds * lengths).argmax()
    stretch = earlier[lengths[:longest].sum() :][: kinds[longest] * lengths[longest]]

    is_copy = np.isin(numbered(hashes), numbered(stretch))
    distinct, counts = np.unique(np.append(known, rows), return_counts=True)
    is_telling = is_copy & (counts[distinct.searchsorted(rows)] == 2)  # Once then, and once now.
    n_corrected, n_new = len(stretch) - is_copy.sum(), len(hashes) - len(stretch)
    if is_telling.sum() < _MIN_ROWS or n_corrected > _FEW * n_new:
        return None
    return is_copy, log_orders(np.unique(hashes[is_telling] & _LABEL_MASK, return_counts=True)[1])


class Sets:
    """A call's rows, in sets that have the same values and the same label."""

    def __init__(self, hashes: Hashes) -> None:
        self._hashes, self._first, self._set_of, self._sizes = np.unique(
            hashes, return_index=True, return_inverse=True, return_counts=True
        )

    @staticmethod
    def are_many(hashes: Hashes) -> bool:
        """Return whether enough rows recur to be worth the sets."""
        ranked = np.sort(hashes)
        return bool(np.count_nonzero(ranked[1:] == ranked[:-1]) >= _MIN_ROWS)

    def gathered(self, rng: Generator) -> Integers:
        """Return sort keys that move each small set of equal rows to where a random one of them is.

        All stay where they are if rows recur by themselves, since new rows will do so too. That
        shows in equal rows with different labels, or in a class whose rows do not recur.
        """
        places, shares = np.arange(len(self._set_of)), self._by_label(self._sizes)
        n_unlike = len(self._hashes) - len(np.unique(self._hashes >> _LABEL_BITS))
        by_chance = np.count_nonzero(self._sizes > 1) * (1 - shares @ shares / len(places) ** 2)
        if n_unlike > _FEW * by_chance or self._repeating_labels() is not None:
            return places
        return np.where(self._sizes[self._set_of] <= _MAX_GATHERED, self._drawn(rng), places)

    def oversampled(self, rng: Generator) -> NDArray[np.bool_]:
        """Return which rows were added to enlarge a class, where that is beyond doubt.

        Another class must show that rows do not recur by themselves. Then the copies all come
        last, or they even out the classes exactly, or each row has had the same chance of them.
        """
        places, label_of = np.arange(len(self._set_of)), self._label_of
        n_rows, n_sets = self._by_label(self._sizes), self._by_label(None)
        if (repeats := self._repeating_labels()) is None:
            return places < 0
        is_last = places > self._first.max()
        if is_last.sum() > (1 - _FEW) * (n_rows - n_sets)[repeats].sum():
            return is_last
        for label in np.flatnonzero(repeats):
            evens_out = n_rows[label] == n_rows[~repeats].max()
            repeats[label] = evens_out or _were_resampled(self._sizes[label_of == label])
        return repeats[label_of[self._set_of]] & (places != self._drawn(rng))

    def _repeating_labels(self) -> NDArray[np.bool_] | None:
        """Return which labels' rows recur, if some do and those of a large class do not."""
        n_sets, n_repeated = self._by_label(None), self._by_label(self._sizes > 1)
        repeats = (n_repeated >= _MIN_ROWS) & (n_repeated > _FEW / 2 * n_sets)
        has_both = repeats.any() and n_sets[~repeats].max(initial=0) >= n_sets.max() / 2
        return repeats if has_both else None

    @property
    def _label_of(self) -> Integers:
        return (self._hashes & _LABEL_MASK).astype(np.int64)

    def _by_label(self, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self._label_of, values)

    def _drawn(self, rng: Generator) -> Integers:
        """Return each row's set's representative: a random row, as the first would skew early."""
        shuffled = rng.permutation(len(self._set_of))
        return shuffled[np.unique(self._set_of[shuffled], return_index=True)[1]][self._set_of]


def _were_resampled(sizes: Integers) -> bool:
    """Return whether sets hold one row and a Poisson number of copies.

    That is what resampling gives. The alternative is a Poisson size other than 0, the least varied
    that rows give when they recur naturally.
    """
    mean = rate = float(sizes.mean())
    for _ in range(50):
        rate = mean * -np.expm1(-rate)
    resampled = (sizes - 1) * np.log(mean - 1) - (mean - 1) + np.log(sizes)
    natural = sizes * np.log(rate) - rate - np.log(-np.expm1(-rate))
    return bool((resampled - natural).sum() > PROOF / 4 and sizes.var() > (mean - 1) / 2)
