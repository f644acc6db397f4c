"""The classifier for tables."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from skdrift._estimators.docstrings import documented
from skdrift._estimators.pooled import PooledClassifier
from skdrift._experts.nonlinear.expert import Nonlinear
from skdrift._model.settings import Settings, check_seed
from skdrift._persistence import publish


@documented
class DriftEnsembleClassifier(PooledClassifier):
    """Trees, neighbours, a network and linear filters that follow a changing concept, untuned.

    It is the most accurate of skdrift's classifiers, and the one for tables: columns may hold
    numbers, categories, ids, dates and free text, with gaps. Each expert is weighted by how well it
    predicted rows whose labels it had not seen. Where time or memory is scarce, use
    :class:`DriftClassifier`.

    Its memory is bounded, and includes up to `max_rows` training rows. So does its pickle.

    Parameters
    ----------
    {timing}
    {categories}
    {texts}
    {experts}
    {class_weight}
    {history}
    {series}
    {seed}

    Attributes
    ----------
    {classes}
    {columns}
    """

    def __init__(
        self,
        *,
        time: Hashable = "auto",
        delay: int | str = "auto",
        categorical_features: str | Sequence[Any] = "from_dtype",
        text_features: str | Sequence[Any] = "auto",
        estimators: Sequence[tuple[str, Any]] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        max_rows: int = 2_000_000,
        n_jobs: int | None = None,
        series: Hashable | Sequence[Hashable] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.time = time
        self.delay = delay
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.estimators = estimators
        self.class_weight = class_weight
        self.max_rows = max_rows
        self.n_jobs = n_jobs
        self.series = series
        self.random_state = random_state

    def _settings(self) -> Settings:
        nonlinear = Nonlinear(check_seed(self.random_state), n_sampled=32_768, pace=256, n_units=64)
        return self._settings_with((*self._linear_experts(), nonlinear), DriftEnsembleClassifier)


publish("skdrift", DriftEnsembleClassifier)
