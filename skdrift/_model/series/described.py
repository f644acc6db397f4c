"""Rows with their histories as columns, and on their series' scale."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from skdrift._jit.arrays import Floats
from skdrift._model.series import features
from skdrift._model.series.features import AGE, FORECASTS, LEVEL, N_SEEN, SIZE, SPREAD
from skdrift._model.series.histories import Histories, by_key
from skdrift._model.series.seasons import shifts

_SMOOTHING = 0.02  # Keeps the log-odds of a share of 0 or 1 finite.
MAX_RATIO = 50.0  # Columns and targets are cut at this many units from their level.


class Scale(NamedTuple):
    """For each row of a number: the learner's target is ``(y - level) / unit``."""

    levels: Floats
    units: Floats
    ages: Floats  # In steps since the series' last target, or 0 if it has had none.

    def to_learner(self, forecasts: Floats) -> Floats:
        """Rescale the user's own estimators' ``forecasts[row, estimator, part]``."""
        if not len(forecasts):
            return forecasts
        return (forecasts - self.levels[:, None, None] * [1, 0]) / self.units[:, None, None]


class Past(NamedTuple):
    """What the kernel has found for some rows, and the names of its forecasts."""

    values: Floats  # (rows, channels, values)
    names: list[str]

    @classmethod
    def of(cls, seen: Histories, places: Floats, cutoffs: Floats, n_classes: int) -> "Past":
        """Describe rows. For a number, `n_classes` is 0."""
        step, asked = seen.step, np.column_stack([places[:, 1], cutoffs])
        seasons = seen.seasons(step)
        names = [
            *features.OF_LEVEL,
            *(f"{of} by {s}" for s in seasons for of in features.OF_SEASON),
        ]
        values = np.zeros((len(places), max(n_classes - 1, 1), FORECASTS + len(names)))
        lengths = np.reshape([*seasons.values()], (-1, 2))
        shared = asked, step, lengths, shifts(places[:, 1], [*seasons]), not n_classes
        for key, rows in by_key(places):
            features.describe(seen.of(key), rows, *shared, values)
        return cls(values, names)

    def scale(self, small_size: float) -> Scale:
        """Return the scale. A series that has had only zeros is taken for a small one."""
        own = self.values[:, 0]
        levels, units = (np.where(own[:, SIZE], own[:, k], small_size) for k in (LEVEL, SIZE))
        return Scale(levels, units, own[:, AGE])

    def of_a_number(self, scale: Scale) -> dict[str, Floats]:
        """Return the columns, by name. A row with no past is at its level in all."""
        own, units = self.values[:, 0], scale.units[:, None]
        ratios = np.where(own[:, [N_SEEN]], (own[:, FORECASTS:] - scale.levels[:, None]) / units, 0)
        spreads = np.minimum(own[:, SPREAD] / scale.units, MAX_RATIO)
        forecasts = dict(zip(self.names, ratios.clip(-MAX_RATIO, MAX_RATIO).T, strict=True))
        return self._shared() | {"size": np.log(scale.units), "spread": spreads} | forecasts

    def of_classes(self) -> dict[str, Floats]:
        """Return the columns, by name. A third or later class has only its means."""
        log_odds = logit((self.values[..., FORECASTS:] + _SMOOTHING) / (1 + 2 * _SMOOTHING))
        return self._shared() | {
            f"{name}, class {channel + 1}": log_odds[:, channel, k]
            for channel in range(self.values.shape[1])
            for k, name in enumerate(self.names)
            if not channel or name.startswith("mean")
        }

    def _shared(self) -> dict[str, Any]:
        own = self.values[:, 0]
        return {"periods since the last": np.log1p(own[:, AGE]), "periods seen": own[:, N_SEEN]}
