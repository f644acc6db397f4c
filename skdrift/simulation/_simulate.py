"""Running a student against a teacher, several times over."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier

from skdrift._estimators.perceptrons import _Perceptron
from skdrift._jit.arrays import Floats
from skdrift._parameters import check_integer, check_number
from skdrift.drift import Drift
from skdrift.rules import Rule, resolve
from skdrift.simulation._students import ClassifierStudent, Oracle
from skdrift.simulation._teacher import Teacher
from skdrift.streams._base import Seed, spawn_generators
from skdrift.theory import learning_curve
from skdrift.theory._conversions import check_values
from skdrift.theory._dynamics import check_drift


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


def simulate(
    student: Any,
    alpha: ArrayLike,
    drift: Drift | None = None,
    *,
    n_features: int = 100,
    noise: float = 0.0,
    n_runs: int = 1,
    batch_size: int = 1,
    n_test: int = 2000,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> SimulationResult:
    """Measure the generalisation error of a student that learns from a moving teacher.

    The rows and the teacher are those of :class:`~skdrift.streams.DriftingTeacher`, except that
    here the teacher can also flee. Rows are dropped once learnt. The error at a time is the
    probability of disagreeing with the teacher's clean label on a new row.

    Parameters
    ----------
    student : classifier, Rule or str
        A scikit-learn classifier with ``partial_fit``, which is cloned for each run. Or a rule or
        its name, for the *oracle*: a perceptron that is told the true λ and the true noise.
    alpha : array-like of shape (n_times,)
        The times α ≥ 0 at which to measure: rows seen, divided by `n_features`.
    drift : RandomDrift, AdversarialDrift, SwitchingDrift or None, default=None
        How the teacher moves. AdversarialDrift flees from a classifier's ``coef_``.
    n_features : int, default=100
        The dimension N, at least 2.
    noise : float, default=0.0
        The probability that a label is flipped, in [0, 1/2). A classifier is not told of it.
    n_runs : int, default=1
        The number of independent runs.
    batch_size : int, default=1
        The most rows that a classifier gets in one call to ``partial_fit``.
    n_test : int, default=2000
        The number of test rows, for a classifier that is not linear; see the notes.
    n_jobs : int, default=None
        The number of runs made at once, as in :class:`joblib.Parallel`. It changes no result.
    random_state : int, Generator, RandomState or None, default=None
        The seed, which gives every student the same rows. A classifier's own ``random_state`` is
        drawn from it too, if that is None.

    Returns
    -------
    SimulationResult
        The errors, their mean and its standard error, and the theory to set beside them.

    See Also
    --------
    skdrift.theory.learning_curve : The limit of many features.

    Notes
    -----
    The error of a rule is exact, and so is that of a classifier that predicts by the sign of
    ``X @ coef_ + intercept_``. If `predict` departs from that hyperplane, as a mixture's does, the
    difference is measured on `n_test` rows and added. Without ``coef_`` the whole error e is
    measured on them, with a standard deviation of √(e (1 − e) / `n_test`). A run keeps the same
    test rows throughout, and never learns from them.

    Examples
    --------
    >>> from skdrift.drift import AdversarialDrift
    >>> from skdrift.simulation import simulate
    >>> drift = AdversarialDrift(0.01)
    >>> result = simulate("optimal", [2, 10], drift, n_features=500, n_runs=20, random_state=0)
    >>> result.mean.round(2), result.theory().round(2)
    (array([0.25, 0.2 ]), array([0.25, 0.2 ]))
    """
    student = _check_student(student)
    times = np.atleast_1d(check_values("alpha", alpha, 0, math.inf, closed="[)"))
    if times.ndim != 1 or not times.size:
        raise ValueError(f"alpha must be a list of at least one time; got shape {times.shape}.")
    check_drift(drift)
    check_integer("n_features", n_features, 2)
    check_number("noise", noise, 0, 0.5)
    for name, count in ("n_runs", n_runs), ("batch_size", batch_size), ("n_test", n_test):
        check_integer(name, count, 1)

    rows = np.floor(times * n_features + 0.5)
    stops, places = np.unique(rows, return_inverse=True)
    runs = Parallel(n_jobs)(
        delayed(_run)(
            student, Teacher(n_features, drift, noise, rng), stops, batch_size, n_test, rng
        )
        for rng in spawn_generators(random_state, n_runs)
    )
    errors = np.array(runs)[:, places]
    return SimulationResult(rows / n_features, errors, student, drift, n_features, noise)


def _check_student(student: Any) -> Any:
    if isinstance(student, Rule | str):
        return resolve(student)
    if not (isinstance(student, BaseEstimator) and is_classifier(student)):
        raise TypeError(
            f"student must be a scikit-learn classifier, a Rule or the name of a rule; "
            f"got {student!r}."
        )
    if not hasattr(student, "partial_fit"):
        raise TypeError(
            f"{type(student).__name__} has no partial_fit, so it cannot learn from a stream. "
            f"Wrap it in skdrift.SlidingWindowClassifier."
        )
    return clone(student)


def _run(
    template: Any,
    teacher: Teacher,
    stops: Floats,
    batch_size: int,
    n_test: int,
    rng: np.random.Generator,
) -> list[float]:
    """Return the error after each number of rows in `stops`, which ascend."""
    student = (
        Oracle(template, teacher)
        if isinstance(template, Rule)
        else ClassifierStudent(template, teacher, batch_size, n_test, rng)
    )
    errors = []
    for stop in stops:
        student.learn(int(stop) - teacher.position)
        errors.append(student.error())
    return errors
