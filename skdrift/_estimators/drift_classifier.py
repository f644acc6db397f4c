"""The linear classifier to use."""

from collections.abc import Mapping, Sequence
from typing import Any

from skdrift._estimators.linear import LinearClassifier
from skdrift._estimators.pooled import PooledClassifier
from skdrift._model.settings import Settings, check_settings
from skdrift._parameters import check_option
from skdrift._persistence import publish


class DriftClassifier(PooledClassifier, LinearClassifier):
    """A linear classifier that follows a changing concept, with nothing to tune.

    It runs Bayesian filters with different drift and noise priors side by side (after Opper 1998),
    and pools their predictions by how well each has been doing. It is small and fast. Columns
    need no scaling, and may hold categories, dates, free text and gaps.

    On a table, :class:`DriftEnsembleClassifier` is more accurate; where time is scarcer than
    accuracy, use :class:`OptimalAdaptivePerceptron`.

    Parameters
    ----------
    covariance : {"auto", "full", "diag"}, default="auto"
        Whether the filters track how the weights co-vary. "full" is much better on correlated
        columns, and costs their number squared. "auto" is full up to 160 inputs, while
        ``n_classes * (n_inputs + 1) ** 2`` is at most 2²⁰, and beyond that diagonal, with a
        low-rank part for the strongest correlations. On wide sparse rows it is only diagonal.
    standardize : bool, default=True
        Whether to standardise each row by the statistics of earlier rows. If False, the columns
        should already have a scale of about 1.
    fit_intercept : bool, default=True
        Whether to learn an intercept. If False, columns are scaled but not centred.
    class_weight : dict or "balanced", default=None
        A weight for each label, or the inverse of each class's running share.
    delay : "auto" or int, default="auto"
        How many rows are predicted before the first of them is learnt; a rough figure is enough.
        "auto" takes it from the size of each call, so the same calls, and not merely the same
        rows, give the same model. It also mends calls that are sorted by label or repeat others.
    categorical_features : "from_dtype" or list of str or int, default="from_dtype"
        Category dtypes are always categories, and so are strings that are not free text. This names
        more such columns, for example integer ids, by name or by position.
    text_features : "auto" or list of str or int, default="auto"
        The columns of free text, whose words are learnt. "auto" takes those that hold sentences, or
        many different phrases. A list, of names or positions, means just those.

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
        delay: int | str = "auto",
        categorical_features: str | Sequence[Any] = "from_dtype",
        text_features: str | Sequence[Any] = "auto",
    ) -> None:
        self.covariance = covariance
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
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
        names = "covariance", "standardize", "fit_intercept", "class_weight", "delay"
        options = {
            name: getattr(self, name) for name in (*names, "categorical_features", "text_features")
        }
        return check_settings(experts, **options)


publish("skdrift", DriftClassifier)
