"""The account of a ledger whose outcomes are numbers."""

from typing import Any

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._ledger.account import Account
from skdrift._ledger.learners import HELD, PROMPT
from skdrift._ledger.wait import halves
from skdrift._targets.numbers import read_numbers

_WILD = 0.995  # Errors are cut at this quantile, so that one wild outcome cannot decide.
_N_DRAWS = 200


class NumberAccount(Account):
    """Every outcome has the code 0, and `labels` holds only the default, or None."""

    @property
    def is_informed(self) -> bool:
        return any(self.learners.are_fitted)

    def read_labels(self, y: Any) -> tuple[list[Any], Integers, Floats]:
        amounts = read_numbers(y)
        return self.labels, np.zeros(len(amounts), np.int64), amounts

    @property
    def _share_reported(self) -> float:
        """The part of the rows for which the prompt learner speaks; the rest have the default."""
        if self.learners.are_fitted[HELD] or not self.has_default:
            return 1.0
        return self.tallies[0] / max(self.n_rows, 1)

    @property
    def influences(self) -> tuple[float, float]:
        return super().influences if self.learners.are_fitted[HELD] else (0.0, self._share_reported)

    def forecast(self, X: Any, n_rows: int) -> tuple[Floats, float]:
        """Return each learner's ``mean[row, learner, 0]``, and the prompt one's weight."""
        means = np.stack([each.predict(X, n_rows, None)[:, :1] for each in self.learners.both], 1)
        if (share := self._share_reported) < 1:
            means = share * means + (1 - share) * self.labels[0]
        return means, self.learners.weight if self.learners.are_fitted[HELD] else 1.0

    def mix(self, forecasts: Floats, weights: Any) -> Floats:
        means = np.nan_to_num(forecasts[..., 0])
        return (1 - weights) * means[:, HELD] + weights * means[:, PROMPT]

    def quantiles(self, X: Any, levels: Floats) -> Floats:
        """Return the weighted mean of the learners' quantiles."""
        held, prompt = (each.estimator for each in self.learners.both)
        if (share := self._share_reported) < 1:
            n_told = max(round(share * _N_DRAWS), 1)
            told = prompt.predict_quantiles(X, (np.arange(n_told) + 0.5) / n_told)
            draws = np.pad(told, [(0, 0), (0, _N_DRAWS - n_told)], constant_values=self.labels[0])
            return np.quantile(draws, levels, axis=1).T
        parts = zip((held, prompt), self.influences, strict=True)
        return np.sum([w * each.predict_quantiles(X, levels) for each, w in parts if w], axis=0)

    def _amounts(self, slots: Integers) -> Floats:
        default = self.labels[0] if self.has_default else np.nan
        return np.where(self._is_told(slots), self.book.records["amount"][slots], default)

    def _groups(self, labels: Floats) -> Integers:
        return halves(labels)

    def _targets(self, slots: Integers, tallies: list[int]) -> tuple[np.ndarray, None]:
        return self._amounts(slots), None

    def _judge(self, slots: Integers) -> None:
        errors = self.book.records["forecasts"][slots, :, 0] - self._amounts(slots)[:, None]
        self.learners.judge(errors, _normal_log_likelihoods)


def _normal_log_likelihoods(errors: Floats) -> Floats:
    sizes = np.abs(errors)
    largest = np.quantile(sizes, _WILD, method="lower") + 1e-300
    squares = (np.minimum(sizes, largest) / largest) ** 2
    return -len(errors) / 2 * np.log(squares.mean(axis=0) + 1e-300)
