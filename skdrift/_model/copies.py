"""Telling copies of rows, which say nothing new, from rows that merely repeat, which count."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skdrift._schema.blocks import Block
from skdrift._schema.fingerprints import Hashes, fingerprints, stable_hash
from skdrift._targets.labels import Targets

MIN_ROWS = 16  # A shorter call cannot show that its repeats are no accident.

_LABEL_BITS = 16
_LABEL_MASK = 2**_LABEL_BITS - 1
# So many rows are remembered, or twice as many as the latest call had, up to the second figure.
_MEMORY, _MAX_MEMORY = 2**15, 2**21
_MIN_OVERSAMPLED = 10  # In distinct rows.
_BALANCED = 0.45  # Of the largest class. Short of it, scattered repeats may be real bursts.
_BY_CHANCE = 0.05  # The share of a class's distinct rows that may repeat, if they seldom do.


def hash_rows(block: Block, targets: Targets) -> Hashes:
    """Return each row's fingerprint, with its label's in the lowest bits."""
    labels = np.array([stable_hash(label) & _LABEL_MASK for label in targets.labels], np.uint64)
    return fingerprints(block) & ~np.uint64(_LABEL_MASK) | labels[targets.positions]


def oversampled(hashes: Hashes) -> NDArray[np.bool_]:
    """Return which rows are copies that were added to a call in order to enlarge their class.

    One class must show that rows do not repeat by chance. Then the call ends in nothing but copies,
    or copies of many of its rows have brought another class near to that one's size.
    """
    distinct, first, counts = np.unique(hashes, return_index=True, return_counts=True)
    is_copy, labels = np.ones(len(hashes), bool), (distinct & _LABEL_MASK).astype(np.intp)
    is_copy[first] = False
    if np.count_nonzero(counts > 1) < _MIN_OVERSAMPLED:
        return np.zeros(len(hashes), bool)
    n_distinct, n_repeated = np.bincount(labels), np.bincount(labels, counts > 1)
    repeats = n_repeated > _BY_CHANCE * n_distinct
    tail = hashes[-2 * _MIN_OVERSAMPLED :]
    appended = is_copy[-len(tail) :].all() and len(set(tail)) >= _MIN_OVERSAMPLED
    enlarged = (n_repeated > n_distinct / 3) & (n_repeated >= _MIN_OVERSAMPLED)
    enlarged &= np.bincount(labels, counts) > _BALANCED * n_distinct.max()
    if n_distinct[~repeats].max(initial=0) < n_distinct.max() / 2 or not (
        appended or enlarged.any()
    ):
        return np.zeros(len(hashes), bool)
    if not appended:  # The rows were shuffled since, and the first of many copies comes early.
        order = np.random.default_rng(0).permutation(len(hashes))
        is_copy[:] = True
        is_copy[order[np.unique(hashes[order], return_index=True)[1]]] = False
    return is_copy & repeats[(hashes & _LABEL_MASK).astype(np.intp)]


class Recent(NamedTuple):
    """The latest rows that were alone of their kind in a call, and how often chance repeats one."""

    hashes: Hashes = np.empty(0, np.uint64)  # The oldest first.
    n_pairs: float = 0.0  # Of rows within a call,
    n_alike: float = 0.0  # and how many of those pairs were alike.
    n_relabelled: float = 0.0  # Of rows that came again with another label, fading.

    def sift(self, hashes: Hashes, call_size: int) -> tuple[NDArray[np.bool_], "Recent"]:
        """Return which rows of a call are copies of earlier ones, and what is known after it.

        Chance repeats rows within a call as often as between calls, and under other labels too.
        An export that overlaps the last does neither.
        """
        rows, is_copy = hashes >> _LABEL_BITS, np.zeros(len(hashes), bool)
        _, first, counts = np.unique(rows, return_index=True, return_counts=True)
        single, n_doubles = np.sort(first[counts == 1]), np.count_nonzero(counts == 2)
        earlier = self._latest(hashes[single])
        is_copy[single], n_known = earlier == hashes[single], np.count_nonzero(earlier)

        # Old pairs must not outweigh those that calls like this one would have gathered.
        n_light, n_kept = len(single) + 2 * n_doubles, len(self.hashes)
        kept = min(n_light * n_kept / 2 / (self.n_pairs + 1), 1.0)
        n_pairs, n_alike = kept * self.n_pairs + n_light**2 / 2, kept * self.n_alike + n_doubles
        by_chance = len(single) * n_kept * (n_alike + 3) / (n_pairs + 1)

        shares = np.unique(hashes & _LABEL_MASK, return_counts=True)[1] / len(hashes)
        n_relabelled = (self.n_relabelled + n_known - is_copy.sum()) / 2
        few = 0.1 * min(float(n_known * (1 - shares @ shares)), float(len(single) - n_known)) + 0.05
        is_copy &= is_copy.sum() > 2 * by_chance and n_relabelled < few

        size = min(max(_MEMORY, 2 * call_size), _MAX_MEMORY)
        remembered = np.append(self.hashes, hashes[single])[-size:]
        return is_copy, Recent(remembered, n_pairs, n_alike, float(n_relabelled))

    def _latest(self, hashes: Hashes) -> Hashes:
        """Return the latest remembered hash of the same row as each, whatever its label, or 0."""
        is_wanted = np.zeros(2**16, bool)  # By the top bits, to spare sorting all the memory.
        is_wanted[(hashes >> 48).astype(np.intp)] = True
        known = np.append(np.uint64(0), self.hashes[is_wanted[(self.hashes >> 48).astype(np.intp)]])
        known = known[np.argsort(known >> _LABEL_BITS, kind="stable")]
        found = known[np.searchsorted(known >> _LABEL_BITS, hashes >> _LABEL_BITS, "right") - 1]
        return found * (found >> _LABEL_BITS == hashes >> _LABEL_BITS)
