"""What the estimators that pool several experts have in common."""

import inspect
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor

from skdrift._estimators.changing import ChangingEstimator
from skdrift._estimators.classifier import CompiledClassifier
from skdrift._experts.base import Expert
from skdrift._experts.filters import Filters
from skdrift._experts.frequencies import Frequencies
from skdrift._explain.explanation import Explanation
from skdrift._explain.importance import importances
from skdrift._explain.raw import cells_of
from skdrift._explain.series import credit_keys, explained
from skdrift._jit.arrays import Floats
from skdrift._model.settings import Settings, check_settings


class PooledEstimator(ChangingEstimator):
    """An estimator whose prediction is a pool of its experts'."""

    @property
    def change_points_(self) -> np.ndarray:
        """The rows, counted as in ``n_samples_seen_``, of the latest 100 abrupt changes found."""
        return self._report("change_points")

    @property
    def expert_weights_(self) -> dict[str, float]:
        """The present weight of each expert's number, or log-probabilities, by name.

        A weight near 1 means that the expert is taken at its word, and near 0 that it adds nothing
        to the others. A negative one, which only a classifier has, corrects them.
        """
        return self._report("expert_weights")

    @property
    def feature_importances_(self) -> Floats:
        """How much each column of X matters at present, as shares that add up to 1."""
        model = self._fitted_model()
        with model.lock:
            n_columns = self.n_features_in_ + len(model.dropped)
            shares = credit_keys(model.series, importances(model, n_columns), range(n_columns))
            kept = np.delete(shares, model.dropped) + 1e-300
            return kept / kept.sum() if model.dropped else shares

    def explain(self, X: ArrayLike) -> Explanation:
        """Return what each column adds to each forecast: a :class:`~skdrift.evaluate.Explanation`.

        These are Shapley values against usual rows, and add up exactly. The model does not change.
        """
        with self._fitted_model().lock:
            model, dropped = self._model, self._model.dropped
            n_columns = self.n_features_in_ + len(dropped)
            values, base = explained(model, self._query(X), X, n_columns)
            names = list(model.names or (f"x{column}" for column in range(n_columns)))
            data = cells_of(model.read(X) if model.first_names else X)
            if dropped:  # They are missing in every row, which is now the usual thing.
                kept = np.delete(np.arange(n_columns), dropped)
                base, values = base + values[:, dropped].sum(axis=1), values[:, kept]
                names, data = [names[key] for key in kept], data[:, kept]
            if model.settings.numeric:
                return Explanation(values[..., 0], base[:, 0], names, data=data)
            return Explanation(values, base, names, model.target.listed, data)

    def _settings_with(self, experts: tuple[Expert, ...], public: type) -> Settings:
        """Check the parameters of the `public` class, which a user's subclass may add to."""
        options = {name: getattr(self, name) for name in inspect.signature(public).parameters}
        return check_settings(experts, numeric=is_regressor(self), **options)


class PooledClassifier(CompiledClassifier, PooledEstimator):
    """One of classes."""

    # False in old pickles of a tracker, which refits on loading and must get the same model.
    _has_floor = True

    def _linear_experts(
        self, covariance: str = "auto", intercept: bool = True
    ) -> tuple[Expert, ...]:
        # Frequencies are an intercept by another name.
        return (Filters(covariance), *[Frequencies(self._has_floor)] * intercept)

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        if not self._has_floor:
            copy._has_floor = False
        return copy
