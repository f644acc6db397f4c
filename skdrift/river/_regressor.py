"""A model as a river regressor."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from river import base

from skdrift._estimators.regressors import DriftRegressor, PooledRegressor
from skdrift._model import summary
from skdrift._targets.quantiles import check_levels
from skdrift.river import _frames
from skdrift.river._base import RiverEstimator


class RiverRegressor(RiverEstimator, base.MiniBatchRegressor):
    """DriftRegressor or DriftEnsembleRegressor, as a native river regressor.

    It reads rows as :class:`RiverClassifier` does. Neither they nor the target need scaling.

    Parameters
    ----------
    estimator : regressor, default=None
        :class:`~skdrift.DriftRegressor`, which is the default, or
        :class:`~skdrift.DriftEnsembleRegressor`. Only its parameters are used.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from skdrift.river import RiverRegressor
    >>> score = evaluate.progressive_val_score(
    ...     datasets.TrumpApproval(), RiverRegressor(), metrics.MAE()
    ... )
    >>> score.get() < 0.3
    True
    """

    _default, _accepted = DriftRegressor, PooledRegressor
    _choices = "a DriftRegressor or a DriftEnsembleRegressor"

    def __init__(self, estimator: PooledRegressor | None = None) -> None:
        self.estimator = estimator
        self._start()

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        """Return the expected target: 0, at first."""
        model = self._model
        with model.lock:
            return model.predict_dict(x)[0]

    def predict_quantiles_one(
        self, x: Mapping[Any, Any], quantiles: Sequence[float]
    ) -> list[float]:
        """Return quantiles of the target, which never cross, for these levels from 0 to 1."""
        model, levels = self._model, check_levels(quantiles)
        with model.lock:
            return model.dict_quantiles(x, levels)[0].tolist()

    def predict_many(self, X: Any) -> Any:
        """Return the expected targets for the rows of a frame, in the library of X."""
        with self._model.lock:
            return _frames.series_like(X, self._forecast_many(X)[:, 0].tolist())

    @property
    def weights(self) -> dict[Hashable, float]:
        """The coefficient of each feature, or "key=value", in its own units."""
        with self._model.lock:
            values = self._linear_model()[0][0].tolist()
            return dict(zip(summary.input_names(self._model), values, strict=True))

    @property
    def intercept(self) -> float:
        """The intercept that goes with the `weights`."""
        with self._model.lock:
            return float(self._linear_model()[1][0])
