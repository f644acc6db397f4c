"""The classifier to use."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from skdrift._core.bank import BankLearner
from skdrift._data.parameters import check_option
from skdrift._estimators.linear import LinearClassifier


class DriftClassifier(LinearClassifier):
    """A linear classifier that follows a changing concept, with nothing to tune.

    It runs nine Bayesian filters side by side (after Opper 1998). Each assumes another rate of
    drift, sharpness of boundary and level of label noise, and each is trusted by how well it has
    just been predicting. When all of them are surprised, one starts afresh.

    Columns need no scaling, and may have gaps. For a curved boundary put a feature map in front of
    it; where time is scarcer than accuracy, use :class:`OptimalAdaptivePerceptron`.

    Parameters
    ----------
    covariance : {"auto", "full", "diag"}, default="auto"
        Whether the filters track how the weights co-vary. "full" is much better on correlated
        columns, and costs their number squared. "auto" is full up to 160 columns, while
        ``n_classes * (n_features + 1) ** 2`` is at most 2²⁰, and diagonal beyond that.
    standardize : bool, default=True
        Whether to standardise each row by the statistics of earlier rows. If False, the columns
        should already have a scale of about 1.
    fit_intercept : bool, default=True
        Whether to learn an intercept. If False, columns are scaled but not centred.
    class_weight : dict or "balanced", default=None
        A weight for each label, or the inverse of each class's running share.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen or declared, sorted.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the first batch had them.

    Notes
    -----
    The prediction is a mixture, so ``coef_`` and ``intercept_`` summarise it: their linear rule
    gives the same class on nearly every row, and roughly the log-odds of `decision_function`.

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

    _learner_class = BankLearner

    def __init__(
        self,
        covariance: str = "auto",
        standardize: bool = True,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self.covariance = covariance
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight

    @property
    def drift_rate_(self) -> float:
        """How fast the concept has moved over the last 2,000 rows or so, as the paper's D.

        The weights' overlap with their past selves falls as ``exp(-D * rows / n_features)``.
        """
        return cast(BankLearner, self._fitted_learner()).drift_rate

    @property
    def change_points_(self) -> np.ndarray:
        """The rows, counted as in ``n_samples_seen_``, of the latest 100 abrupt changes found."""
        return cast(BankLearner, self._fitted_learner()).change_points

    def _check_own_parameters(self) -> None:
        check_option("covariance", self.covariance, ("auto", "full", "diag"))

    def _empty_learner(self, n_features: int, **layout: bool) -> BankLearner:
        return BankLearner(n_features, self.covariance, **layout)
