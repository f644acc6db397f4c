"""The regressors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from skdrift._estimators.linear import LinearEstimator
from skdrift._estimators.pooled import PooledEstimator
from skdrift._experts.filters.numbers import NumberFilters
from skdrift._experts.means import Means
from skdrift._experts.nonlinear.numbers import NumberTrees
from skdrift._jit.arrays import Floats
from skdrift._model.settings import Settings, check_seed, check_settings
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
        """Learn more rows, in order.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows, oldest first. NaN and None mean missing.
        y : array-like of shape (n_samples,)
            Their targets, in any unit. None may be missing or infinite.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights, of which only the ratios matter. Weight 0 skips a row.

        Returns
        -------
        self
            The regressor, which is unchanged if the batch is refused.
        """
        self._learn(X, y, None, sample_weight, whole=False)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return the expected target of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The means.
        """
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
            return self._model.quantiles(self._predict(X, scores=False), levels)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the R² of :meth:`predict`.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        float
            1 for no error, and 0 for that of the targets' own mean.
        """
        y = read_numbers(y)
        weights = None if sample_weight is None else check_weights(sample_weight, len(y))
        return super().score(X, y, sample_weight=weights)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__ and self._model.n_rows > 0


class DriftRegressor(PooledRegressor, LinearEstimator):
    """A linear regressor that follows a changing concept, with quantiles and nothing to tune.

    It runs Kalman filters that assume different rates of drift, and weighs them by how well each
    has been doing. Neither the columns nor the target need scaling, and columns may hold
    categories, dates, free text and gaps. On a table, :class:`DriftEnsembleRegressor` is more
    accurate.

    Parameters
    ----------
    covariance : {"auto", "full", "diag"}, default="auto"
        Whether the filters track how the weights co-vary, as for :class:`DriftClassifier`.
    standardize : bool, default=True
        Whether to standardise each row by the statistics of earlier rows. If False, the columns
        should already have a scale of about 1.
    fit_intercept : bool, default=True
        Whether to learn an intercept. If False, columns are scaled but not centred.
    delay : "auto" or int, default="auto"
        How many rows are predicted before the first of them is learnt; a rough figure is enough.
        "auto" takes it from the size of each call, so the same calls, and not merely the same
        rows, give the same model. It also mends calls that are sorted by target or repeat others.
    categorical_features : "from_dtype" or list of str or int, default="from_dtype"
        Category dtypes are always categories, and so are strings that are not free text. This names
        more such columns, for example integer ids, by name or by position.
    text_features : "auto" or list of str or int, default="auto"
        The columns of free text, whose words are learnt. "auto" takes those that hold sentences, or
        many different phrases. A list, of names or positions, means just those.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the first batch had them.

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
        delay: int | str = "auto",
        categorical_features: str | Sequence[Any] = "from_dtype",
        text_features: str | Sequence[Any] = "auto",
    ) -> None:
        self.covariance = covariance
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.delay = delay
        self.categorical_features = categorical_features
        self.text_features = text_features

    def _settings(self) -> Settings:
        check_option("covariance", self.covariance, ("auto", "full", "diag"))
        experts = NumberFilters(self.covariance), *[Means()] * bool(self.fit_intercept)
        names = "covariance", "standardize", "fit_intercept", "delay", "categorical_features"
        options = {name: getattr(self, name) for name in (*names, "text_features")}
        return check_settings(experts, numeric=True, **options)


class DriftEnsembleRegressor(PooledRegressor):
    """Trees, neighbours and linear filters that follow a changing number, with nothing to tune.

    It is the regressor for tables: columns may hold numbers, categories, ids, dates and free text,
    with gaps, and the target may have any unit. Each expert is weighted by how well it predicted
    rows whose targets it had not seen. Where time or memory is scarce, use :class:`DriftRegressor`.

    Its memory is bounded, and includes recent training rows. So does its pickle.

    Parameters
    ----------
    delay : "auto" or int, default="auto"
        How many rows are predicted before the first of them is learnt; a rough figure is enough.
        "auto" takes it from the size of each call, so the same calls, and not merely the same
        rows, give the same model. It also mends calls that are sorted by target or repeat others.
    categorical_features : "from_dtype" or list of str or int, default="from_dtype"
        Category dtypes are always categories, and so are strings that are not free text. This names
        more such columns, for example integer ids, by name or by position.
    text_features : "auto" or list of str or int, default="auto"
        The columns of free text, whose words are learnt. "auto" takes those that hold sentences, or
        many different phrases. A list, of names or positions, means just those.
    estimators : list of (str, regressor), default=None
        Your own regressors, as further experts. A clone of one with `partial_fit` learns along,
        and a :class:`~sklearn.frozen.FrozenEstimator` is only asked. Each is given X as it comes.
    random_state : int, RandomState or None, default=0
        Seeds the trees.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the first batch had them.
    """

    def __init__(
        self,
        *,
        delay: int | str = "auto",
        categorical_features: str | Sequence[Any] = "from_dtype",
        text_features: str | Sequence[Any] = "auto",
        estimators: Sequence[tuple[str, Any]] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.delay = delay
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.estimators = estimators
        self.random_state = random_state

    def _settings(self) -> Settings:
        seed, fixed = check_seed(self.random_state)
        names = "delay", "categorical_features", "text_features", "estimators"
        options = {name: getattr(self, name) for name in names}
        # At the classifier's pace, the trees take a spike for a new level.
        experts = NumberFilters(), Means(), NumberTrees(seed, n_sampled=32_768)
        return check_settings(experts, numeric=True, **options, random_state=fixed)


publish("skdrift", DriftEnsembleRegressor, DriftRegressor)
