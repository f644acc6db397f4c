"""The perceptrons of Vicente, Kinouchi & Caticha (1998): one rule each, in a shared expert."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from skdrift import rules
from skdrift._engine.design import Design
from skdrift._engine.learner import Learner
from skdrift._estimators.docstrings import documented
from skdrift._estimators.linear import LinearClassifier
from skdrift._experts.perceptron import Perceptron, check_rule
from skdrift._jit.compiling import CompileError
from skdrift._model.settings import Settings, check_settings
from skdrift._numerics import MAX_ORDER
from skdrift._parameters import check_integer, check_number
from skdrift._persistence import publish
from skdrift._schema.rows import Layout


class _Perceptron(LinearClassifier):
    @abstractmethod
    def _expert(self) -> Perceptron:
        """Check the parameters of the rule, and return the expert that they describe."""

    def _settings(self) -> Settings:
        expert = self._expert()
        if type(expert.rule).modulation.__module__ != rules.__name__:
            _try_out(expert)
        names = "standardize", "fit_intercept", "class_weight", "categorical_features"
        return check_settings((expert,), pooled=False, **{n: getattr(self, n) for n in names})


def _try_out(expert: Perceptron) -> None:
    """Try a user's rule, in Python and compiled, before any model depends on it."""
    check_rule(expert.rule)
    design = Design((expert,), False, (), Layout(1))
    try:
        Learner.new(design, standardize=False, fit_intercept=False).runner  # noqa: B018
    except CompileError as error:
        raise TypeError(
            f"{type(expert.rule).__name__}.modulation cannot be compiled. It may use arithmetic, "
            f"the math module, plain functions that do the same, and the rule's numeric "
            f"attributes. numba's reason is shown above."
        ) from error


class _AdaptivePerceptron(_Perceptron):
    _RULE: ClassVar[rules.Rule]

    def __init__(
        self,
        omega: float = 2.0,
        order: int = 3,
        noise: float | str = 0.0,
        standardize: bool = True,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        *,
        categorical_features: str | Sequence[Any] = "from_dtype",
    ) -> None:
        self.omega = omega
        self.order = order
        self.noise = noise
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.categorical_features = categorical_features

    def _rule(self) -> rules.Rule:
        return self._RULE

    def _expert(self) -> Perceptron:
        check_number("omega", self.omega, 0, closed="()")
        check_integer("order", self.order, 1, MAX_ORDER)
        if not (isinstance(self.noise, str) and self.noise == "auto"):
            check_number("noise", self.noise, 0, 0.5, also="'auto'")
        noise = None if isinstance(self.noise, str) else self.noise
        return Perceptron(self._rule(), self.omega, self.order, noise)


class _FixedRatePerceptron(_Perceptron):
    _RULE: ClassVar[type[rules.Hebb | rules.Rosenblatt]]

    def __init__(
        self,
        learning_rate: float = 1.0,
        weight_decay: float = 0.0,
        standardize: bool = True,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        *,
        categorical_features: str | Sequence[Any] = "from_dtype",
    ) -> None:
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.categorical_features = categorical_features

    def _expert(self) -> Perceptron:
        return Perceptron(self._RULE(self.learning_rate, self.weight_decay))


@documented
class OptimalAdaptivePerceptron(_AdaptivePerceptron):
    """The perceptron whose step lowers the error fastest, given its own recent error.

    It learns most from confident mistakes, anneals while the concept holds, and speeds up again
    when its error rises. A row costs a few passes over its features. Where columns are correlated
    or skewed, as most real ones are, :class:`DriftClassifier` is more accurate.

    With ``standardize=False, fit_intercept=False`` it is the algorithm of eqs 31 to 33 in Vicente,
    Kinouchi & Caticha (1998).

    Parameters
    ----------
    {adaptive}
    {perceptron}

    Examples
    --------
    >>> from skdrift import OptimalAdaptivePerceptron
    >>> from skdrift.drift import RandomDrift
    >>> from skdrift.evaluate import prequential
    >>> from skdrift.streams import DriftingTeacher
    >>> X, y = DriftingTeacher(100, RandomDrift(0.1), random_state=0).take(20_000)
    >>> round(prequential(OptimalAdaptivePerceptron(), X, y).accuracy, 2)
    0.8
    """

    _RULE = rules.Optimal()


@documented
class StepPerceptron(_AdaptivePerceptron):
    """The best adaptive perceptron that knows whether it was right, but not by how much.

    It is Rosenblatt's rule with a self-tuning rate and a small step on correct answers
    (Vicente, Kinouchi & Caticha 1998, eq 19). :class:`OptimalAdaptivePerceptron` does better.

    Parameters
    ----------
    {adaptive}
    {perceptron}
    """

    _RULE = rules.Step()


@documented
class SymmetricWeightPerceptron(_AdaptivePerceptron):
    """The best adaptive perceptron that weighs a row by its distance from the boundary alone.

    It learns from the hard rows, right or wrong (Vicente, Kinouchi & Caticha 1998, eq 20).
    :class:`OptimalAdaptivePerceptron` does better.

    Parameters
    ----------
    {adaptive}
    {perceptron}
    """

    _RULE = rules.SymmetricWeight()


@documented
class AnnealedHebbPerceptron(_AdaptivePerceptron):
    """The best adaptive perceptron that treats all rows alike.

    It is Hebb's rule with a step that follows the running error (Vicente, Kinouchi & Caticha 1998,
    eq 18). :class:`OptimalAdaptivePerceptron` does better.

    Parameters
    ----------
    {adaptive}
    {perceptron}
    """

    _RULE = rules.AnnealedHebb()


@documented
class ModulatedPerceptron(_AdaptivePerceptron):
    """A perceptron with any rule of :mod:`skdrift.rules`, or your own, at compiled speed.

    Parameters
    ----------
    rule : Rule or str, default="optimal"
        A :class:`~skdrift.rules.Rule`, or a name that :func:`~skdrift.rules.resolve` knows.
    {adaptive}
    {perceptron}

    Examples
    --------
    >>> from skdrift import ModulatedPerceptron, rules
    >>> from skdrift.streams import DriftingTeacher
    >>> stream = DriftingTeacher(20, random_state=0)
    >>> model = ModulatedPerceptron(rules.AdaTron()).fit(*stream.take(2000))
    >>> model.score(*stream.take(1000)) > 0.95
    True
    """

    def __init__(
        self,
        rule: rules.Rule | str = "optimal",
        omega: float = 2.0,
        order: int = 3,
        noise: float | str = 0.0,
        standardize: bool = True,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        *,
        categorical_features: str | Sequence[Any] = "from_dtype",
    ) -> None:
        super().__init__(
            omega,
            order,
            noise,
            standardize,
            fit_intercept,
            class_weight,
            categorical_features=categorical_features,
        )
        self.rule = rule

    def _rule(self) -> rules.Rule:
        return rules.resolve(self.rule)


@documented
class HebbPerceptron(_FixedRatePerceptron):
    """The sum of the signed rows: a baseline that cannot tell when it is wrong.

    Without weight decay it never forgets, and so falls ever further behind a concept that moves.

    Parameters
    ----------
    {fixed}
    {perceptron}
    """

    _RULE = rules.Hebb


@documented
class RosenblattPerceptron(_FixedRatePerceptron):
    """The classical perceptron, which adds each row that it gets wrong.

    Without weight decay its weights lengthen until their steps suit the drift, but slowly.

    Parameters
    ----------
    {fixed}
    {perceptron}
    """

    _RULE = rules.Rosenblatt


publish(
    "skdrift",
    AnnealedHebbPerceptron,
    HebbPerceptron,
    ModulatedPerceptron,
    OptimalAdaptivePerceptron,
    RosenblattPerceptron,
    StepPerceptron,
    SymmetricWeightPerceptron,
)
