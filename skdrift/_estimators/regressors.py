"""The regressors."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from skdrift._estimators.docstrings import documented
from skdrift._estimators.linear import LinearEstimator
from skdrift._estimators.pooled import PooledEstimator
from skdrift._experts.filters.numbers import NumberFilters
from skdrift._experts.means import Means
from skdrift._experts.naive import Naive
from skdrift._experts.nonlinear.expert import NumberTrees
from skdrift._jit.arrays import Floats
from skdrift._model.settings import Settings, check_seed
from skdrift._parameters import check_option
from skdrift._persistence import publish
from skdrift._targets.labels import check_weights
from skdrift._targets.numbers import read_numbers
from skdrift._targets.quantiles import check_levels


class PooledRegressor(RegressorMixin, PooledEstimator):
    """A regressor that hands its rows to a `Model`."""

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn more rows, as :meth:`fit` does. A refused batch changes nothing.

        The targets may have any unit, and none may be missing or infinite.
        """
        self._learn(X, y, None, sample_weight, whole=False)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return the expected target of each row."""
        return self._predict(X, scores=False)[:, 0].copy()

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike) -> Floats:
        """Return quantiles of each row's target, which never cross.

        They are read from how the forecasts most like the row's own have lately turned out.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.
        quantiles : array-like of shape (n_quantiles,)
            Levels from 0 to 1, such as ``[0.1, 0.9]`` for an interval that holds 80% of targets.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
            A column for each level, in the order given.
        """
        levels = check_levels(quantiles)
        with self._fitted_model().lock:
            return self._model.predict_quantiles(self._query(X), X, levels)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the R² of :meth:`predict`: 1 for no error, and 0 for that of the mean."""
        y = read_numbers(y)
        weights = None if sample_weight is None else check_weights(sample_weight, len(y))
        return super().score(X, y, sample_weight=weights)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__ and self._model.n_rows > 0


@documented
class DriftRegressor(PooledRegressor, LinearEstimator):
    """A linear regressor that follows a changing concept, with quantiles and nothing to tune.

    It runs Kalman filters that assume different rates of drift, and weighs them by how well each
    has been doing. Neither the columns nor the target need scaling, and columns may hold
    categories, dates, free text and gaps. On a table, :class:`DriftEnsembleRegressor` is more
    accurate.

    Parameters
    ----------
    {covariance}
    {linear}
    {timing}
    {categories}
    {texts}

    Attributes
    ----------
    {columns}

    Examples
    --------
    >>> import numpy as np
    >>> from skdrift import DriftRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 2))
    >>> y = np.where(np.arange(2000) < 1000, 3, -3) * X[:, 0] + X[:, 1] + rng.normal(size=2000) / 4
    >>> model = DriftRegressor().fit(X, y)
    >>> model.coef_.round(), model.change_points_.round(-2)
    (array([-3.,  1.]), array([1000]))
    """

    def __init__(
        self,
        covariance: str = "auto",
        standardize: bool = True,
        fit_intercept: bool = True,
        *,
        time: Hashable = "auto",
        delay: int | str = "auto",
        categorical_features: str | Sequence[Any] = "from_dtype",
        text_features: str | Sequence[Any] = "auto",
    ) -> None:
        self.covariance = covariance
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.time = time
        self.delay = delay
        self.categorical_features = categorical_features
        self.text_features = text_features

    def _settings(self) -> Settings:
        check_option("covariance", self.covariance, ("auto", "full", "diag"))
        experts = NumberFilters(self.covariance), *[Means()] * bool(self.fit_intercept)
        return self._settings_with(experts, DriftRegressor)


@documented
class DriftEnsembleRegressor(PooledRegressor):
    """Trees, neighbours and linear filters that follow a changing number, with nothing to tune.

    It is the regressor for tables: columns may hold numbers, categories, ids, dates and free text,
    with gaps, and the target may have any unit. Each expert is weighted by how well it predicted
    rows whose targets it had not seen. Where time or memory is scarce, use :class:`DriftRegressor`.

    Its memory is bounded, and includes up to `max_rows` training rows. So does its pickle.

    Parameters
    ----------
    {timing}
    {categories}
    {texts}
    {experts}
    {history}
    {series}
    {seed}

    Attributes
    ----------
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
        self.max_rows = max_rows
        self.n_jobs = n_jobs
        self.series = series
        self.random_state = random_state

    def _settings(self) -> Settings:
        # At the classifier's pace, the trees take a spike for a new level.
        trees = NumberTrees(check_seed(self.random_state), n_sampled=32_768)
        experts = NumberFilters(), Means(), *[Naive()] * (self.series is not None), trees
        return self._settings_with(experts, DriftEnsembleRegressor)


publish("skdrift", DriftEnsembleRegressor, DriftRegressor)
