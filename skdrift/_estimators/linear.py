"""What the linear estimators have in common: coefficients and, for classes, estimates of noise."""

from typing import Any

import numpy as np

from skdrift._estimators.classifier import CompiledClassifier
from skdrift._estimators.compiled import CompiledEstimator
from skdrift._jit.arrays import Floats
from skdrift._model import summary


class LinearEstimator(CompiledEstimator):
    """An estimator that is linear in its inputs."""

    standardize: bool
    fit_intercept: bool

    @property
    def coef_(self) -> Floats:
        """The weights in the units of X: a vector for a number, one row for two classes, and else
        a row for each.

        There is a column for each of ``coef_names_``, which for numeric X are its own columns.
        """
        return self._linear_model()[0]

    @property
    def coef_names_(self) -> np.ndarray:
        """The name of each column of ``coef_``, such as "age", "shop=web" or "sold: Monday"."""
        model = self._fitted_model()
        with model.lock:
            return np.array(summary.input_names(model), dtype=object)

    @property
    def intercept_(self) -> Any:
        """The intercept that goes with ``coef_``, or with each of its rows."""
        return self._linear_model()[1]

    def _linear_model(self) -> tuple[Floats, Any]:
        model = self._fitted_model()
        with model.lock:
            weights, intercepts = summary.linear_model(model)
            if model.settings.numeric:
                return weights[0], float(intercepts[0])
            weights = np.ascontiguousarray(model.target.scores(weights.T, unseen_gap=0.0).T)
            return weights, model.target.scores(intercepts[None], unseen_gap=1.0)[0]


class LinearClassifier(CompiledClassifier, LinearEstimator):
    """A classifier whose boundary is linear in its inputs."""

    @property
    def lambda_(self) -> float:
        """The estimate of λ = tan(πe), for the error e that would remain without label noise."""
        return self._report("lambda")

    @property
    def noise_(self) -> float:
        """The probability that a label is wrong, as given or as estimated."""
        return self._report("noise")
