"""The linear classifier to use."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from skdrift._estimators.docstrings import documented
from skdrift._estimators.linear import LinearClassifier
from skdrift._estimators.pooled import PooledClassifier
from skdrift._model.settings import Settings
from skdrift._parameters import check_option
from skdrift._persistence import publish


@documented
class DriftClassifier(PooledClassifier, LinearClassifier):
    """A linear classifier that follows a changing concept, with nothing to tune.

    It runs Bayesian filters with different drift and noise priors side by side (after Opper 1998),
    and pools their predictions by how well each has been doing. It is small and fast. Columns
    need no scaling, and may hold categories, dates, free text and gaps.

    On a table, :class:`DriftEnsembleClassifier` is more accurate; where time is scarcer than
    accuracy, use :class:`OptimalAdaptivePerceptron`.

    Parameters
    ----------
    {covariance}
    {linear}
    {class_weight}
    {timing}
    {categories}
    {texts}

    Attributes
    ----------
    {classes}
    {columns}

    Notes
    -----
    The prediction is pooled, so ``coef_`` and ``intercept_`` summarise it: their linear rule
    gives the same class on most rows, fewer if there are many classes, and roughly the log-odds of
    `decision_function`.

    Examples
    --------
    >>> from skdrift import DriftClassifier
    >>> from skdrift.drift import SwitchingDrift
    >>> from skdrift.streams import DriftingTeacher
    >>> stream = DriftingTeacher(20, SwitchingDrift(period=100), random_state=0)
    >>> model = DriftClassifier().fit(*stream.take(5_500))
    >>> model.change_points_.round(-2)
    array([2000, 4000])
    >>> model.score(*stream.take(500)) > 0.98
    True
    """

    def __init__(
        self,
        covariance: str = "auto",
        standardize: bool = True,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        *,
        time: Hashable = "auto",
        delay: int | str = "auto",
        categorical_features: str | Sequence[Any] = "from_dtype",
        text_features: str | Sequence[Any] = "auto",
    ) -> None:
        self.covariance = covariance
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.time = time
        self.delay = delay
        self.categorical_features = categorical_features
        self.text_features = text_features

    @property
    def drift_rate_(self) -> float:
        """How fast the concept has moved over the last 2,000 rows or so, as a `RandomDrift`'s D.

        The weights' overlap with their past selves falls as ``exp(-D * rows / n_features)``.
        """
        return self._report("drift_rate")

    def _settings(self) -> Settings:
        check_option("covariance", self.covariance, ("auto", "full", "diag"))
        experts = self._linear_experts(self.covariance, bool(self.fit_intercept))
        return self._settings_with(experts, DriftClassifier)


publish("skdrift", DriftClassifier)
