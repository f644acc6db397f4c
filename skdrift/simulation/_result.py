"""What a simulation measured, and what the theory expects of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skdrift._estimators.perceptrons import _Perceptron
from skdrift._jit.arrays import Floats
from skdrift.drift import Drift
from skdrift.rules import Rule
from skdrift.theory import learning_curve


@dataclass(frozen=True, eq=False)
class SimulationResult:
    """The errors that :func:`simulate` measured, with the setting that gave them.

    Attributes
    ----------
    alpha : ndarray of shape (n_times,)
        The times asked for, each moved to the nearest whole row.
    errors : ndarray of shape (n_runs, n_times)
        The generalisation error of each run at each time.
    student : Rule or classifier
        The rule, or an unfitted copy of the classifier.
    drift : RandomDrift, AdversarialDrift, SwitchingDrift or None
        How the teacher moved.
    n_features : int
        The dimension N.
    noise : float
        The probability that a label was flipped.
    """

    alpha: Floats
    errors: Floats
    student: Any
    drift: Drift | None
    n_features: int
    noise: float

    @property
    def mean(self) -> Floats:
        """The mean error over the runs, at each time."""
        return self.errors.mean(axis=0)

    @property
    def standard_error(self) -> Floats:
        """The standard error of :attr:`mean`, which is NaN if there was one run."""
        if len(self.errors) == 1:
            return np.full(len(self.alpha), np.nan)
        return self.errors.std(axis=0, ddof=1) / np.sqrt(len(self.errors))

    @property
    def has_theory(self) -> bool:
        """Whether :meth:`theory` covers the student.

        It covers every rule, and this package's perceptrons unless they estimate the noise or
        weigh the classes.
        """
        return self._theory_options() is not None

    def theory(self, alpha: ArrayLike | None = None) -> Floats:
        """Return the :func:`~skdrift.theory.learning_curve` of the same setting.

        It is the limit of many features, at the times `alpha`: by default, the simulation's.
        """
        options = self._theory_options()
        if options is None:
            raise ValueError(
                f"There is no theory for {self.student!r}. It covers rules, and skdrift's "
                f"perceptrons with a numeric noise and no class_weight."
            )
        alpha = self.alpha if alpha is None else alpha
        return learning_curve(alpha=alpha, drift=self.drift, noise=self.noise, **options)

    def _theory_options(self) -> dict[str, Any] | None:
        if isinstance(self.student, Rule):
            return {"rule": self.student}
        if not isinstance(self.student, _Perceptron) or self.student.class_weight is not None:
            return None
        expert = self.student._expert()
        if expert.noise is None:
            return None
        tracking = {"omega": expert.omega, "order": expert.order, "assumed_noise": expert.noise}
        return {"rule": expert.rule, "adaptive": True, **tracking}

    def __repr__(self) -> str:
        n_runs, n_times = self.errors.shape
        return (
            f"<SimulationResult of {self.student!r}: n_runs={n_runs}, n_times={n_times}, "
            f"last error {self.mean[self.alpha.argmax()]:.3f}>"
        )
