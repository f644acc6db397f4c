"""The bank as a learner: its arrays, how they grow, and what they say about the stream."""

import math
from typing import Any

import numpy as np

from skdrift._core.bank import state, steps
from skdrift._core.bank.state import BankArrays
from skdrift._core.base import Learner, n_heads
from skdrift._core.ledger import DIMENSION, Floats
from skdrift._core.loop import Loop
from skdrift._core.numerics import estimate_lambda

# With covariance="auto", it is full up to this many features, and this many entries a member.
MAX_FULL_FEATURES = 160
MAX_FULL_ENTRIES = 2**20

_PROBIT_TO_LOGIT = 1.7


class BankLearner(Learner):
    """Filters of several temperaments, mixed by how well each has just been predicting."""

    Arrays = BankArrays

    def __init__(self, n_features: int, covariance: str, *, sparse: bool, **layout: bool) -> None:
        self.covariance = covariance
        super().__init__(n_features, sparse=sparse and covariance != "full", **layout)

    @property
    def noise(self) -> float:
        flips = self._veteran[state.FLIPS]  # Half the chance of a random label, which may be right.
        return float(flips * 2 * (self.n_slots - 1) / self.n_slots)

    @property
    def lam(self) -> float:
        return estimate_lambda(self.error_rate, min(self.noise, 0.45), 3)

    @property
    def drift_rate(self) -> float:
        """The paper's D: half the squared step of the best member's score, over its square."""
        motion, energy = self._veteran[[state.MOTION, state.ENERGY]]
        return float(motion / (2 * energy)) if energy else 0.0

    @property
    def change_points(self) -> np.ndarray:
        watch = self.arrays.watch
        return np.sort(watch[state.CHANGES :][: int(watch[state.N_CHANGES])]).astype(np.int64)

    @property
    def layout(self) -> dict[str, Any]:
        return {**super().layout, "covariance": self.covariance}

    def turn_sparse(self, typical_length: int) -> None:
        if self.covariance != "full":
            super().turn_sparse(typical_length)

    def export(self) -> dict[str, Any]:
        return {**super().export(), "covariance": self.covariance}

    def _restore_options(self, saved: dict[str, Any]) -> None:
        self.covariance = saved["covariance"]

    @property
    def _veteran(self) -> Floats:
        """The column of the member with the best record."""
        members = self.arrays.members
        return members[:, members[state.RECORD].argmax()]

    def _n_rows(self, width: int, heads: int) -> int:
        """Return how many rows of the covariance are kept: all, or one for the diagonal."""
        fits = width <= MAX_FULL_FEATURES + 1 and heads * width**2 <= MAX_FULL_ENTRIES
        full = self.covariance == "full" or (self.covariance == "auto" and fits and not self.sparse)
        return width if full else 1

    def _n_floats(self, width: int, heads: int) -> int:
        return heads * len(state.ASSUMPTIONS) * (1 + self._n_rows(width, heads)) * width

    def _way_out(self) -> str:
        if self.covariance == "full":
            return "Use covariance='auto' or 'diag', or fewer columns."
        return super()._way_out()

    def _width(self, arrays: BankArrays) -> int:
        return arrays.beliefs.shape[0 if arrays.beliefs.ndim == 2 else -1]

    def _loop_for(self) -> Loop:
        return steps.loop()

    def _new_arrays(self) -> BankArrays:
        members, width = state.new_members(), self.n_features + 1
        classes = _new_classes(2, members.shape[1])
        return BankArrays(members, state.new_watch(), classes, self._blank(width, 1, members))

    def _blank(self, width: int, heads: int, members: Floats) -> Floats:
        """Return beliefs that are all the prior."""
        if self.sparse:
            return np.zeros((width, 1 + heads * members.shape[1] * 2))
        return np.zeros((heads, members.shape[1], 1 + self._n_rows(width, heads), width))

    def _enlarged(self, width: int, heads: int) -> Floats:
        """Return the beliefs, with the prior for new columns and heads; diagonal, if need be."""
        old, new = self.arrays.beliefs, self._blank(width, heads, self.arrays.members)
        if not self.sparse and new.shape[2] < old.shape[2]:
            old = _diagonal(old)
        new[tuple(map(slice, old.shape))] = old
        return new

    def _with_new_class(self) -> BankArrays:
        members, watch, classes, _ = self.arrays
        beliefs = self._enlarged(self.n_features + 1, len(classes) + 1)
        classes = np.vstack([classes, _new_classes(1, members.shape[1])])
        if len(classes) == 3:  # The one head stood for the difference of two scores.
            heads = _dense_view(beliefs, members) if self.sparse else beliefs
            heads[1], classes[1, :-1] = heads[0], classes[0, :-1]
            heads[0, :, 0] *= -math.sqrt(0.5)
            heads[1, :, 0] *= math.sqrt(0.5)
        return BankArrays(members, watch, classes, beliefs)

    def _with_width(self, width: int) -> BankArrays:
        return self.arrays._replace(beliefs=self._enlarged(width, n_heads(self.n_slots)))

    def _re_expressed(self, gain: Floats, shift: Floats, ledger: Floats) -> BankArrays:
        members, watch, classes, beliefs = self.arrays
        fades = classes[: len(beliefs), :-1, None, None]
        beliefs = _diagonal(beliefs) * fades ** np.array([[1], [2]])
        old_length = math.sqrt(self.state[0][DIMENSION])
        beliefs[:, :, 0, 0] += (beliefs[:, :, 0, 1:] * shift).sum(axis=-1) / old_length
        beliefs[:, :, 0, 1:] *= gain * (math.sqrt(ledger[DIMENSION]) / old_length)

        store = np.zeros((self.n_features + 1, 1 + beliefs[..., 0].size))
        store[:, 0], _dense_view(store, members)[:] = watch[state.CLOCK], beliefs
        classes = classes.copy()
        classes[:, :-1] = 1.0
        return BankArrays(members, watch, classes, store)

    def _weights(self) -> Floats:
        """Return the members' means, each on the scale of its own doubt, weighted by trust."""
        members, watch, classes, beliefs = self.arrays
        shares = _PROBIT_TO_LOGIT * members[state.TRUST] / np.sqrt(1 + members[state.DOUBT])
        means = (_dense_view(beliefs, members) if self.sparse else beliefs)[:, :, 0]
        weights = np.zeros((len(means), self.n_features + 1))
        for member, share in enumerate(shares):
            fade = classes[: len(means), member, None]
            if self.sparse:
                stamps = beliefs[:, 0]
                fade = np.exp(0.5 * members[state.DRIFT, member] * (stamps - watch[state.CLOCK]))
                fade *= stamps >= members[state.BORN, member]
            weights += share * fade * means[:, member]
        weights[:, 1:] /= math.sqrt(self.state[0][DIMENSION])
        return weights


def _new_classes(n_classes: int, n_members: int) -> Floats:
    return np.hstack([np.ones((n_classes, n_members)), np.zeros((n_classes, 1))])


def _diagonal(beliefs: Floats) -> Floats:
    """Return dense beliefs with the diagonal of each covariance in place of the whole."""
    if beliefs.shape[2] == 2:
        return beliefs
    return np.stack([beliefs[:, :, 0], beliefs[:, :, 1:].diagonal(axis1=2, axis2=3)], axis=2)


def _dense_view(store: Floats, members: Floats) -> Floats:
    """Return a view of the sparse store that has the axes of dense, diagonal beliefs."""
    return store[:, 1:].reshape(len(store), -1, members.shape[1], 2).transpose(1, 2, 3, 0)
