"""What the river estimators have in common."""

import math
import warnings
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar

import numpy as np

from skdrift._estimators.compiled import CompiledEstimator, are_same, parameters, settings_of
from skdrift._explain.series import credit_keys
from skdrift._model import Settings, summary
from skdrift._model.keyed import KeyedModel
from skdrift._model.keyed_series import KeyedSeries
from skdrift._model.reading import check_batch, check_query
from skdrift._parameters import check_number
from skdrift._persistence import stamp, unstamp
from skdrift._targets.labels import check_length, to_vector
from skdrift.river import _frames


def reported(name: str) -> property:
    def get(self: "RiverEstimator") -> Any:
        try:
            return self._model.report()[name]
        except KeyError:
            raise AttributeError(f"{self.estimator!r} does not report {name}_.") from None

    return property(get, doc="As for the estimator, if it has it.")


class RiverEstimator:
    """A model of dicts, which follows the parameters of a scikit-learn `estimator`."""

    estimator: Any
    _default: ClassVar[type[CompiledEstimator]]
    _accepted: ClassVar[type[CompiledEstimator]]
    _choices: ClassVar[str]
    _checked: tuple[Any, ...] = ()  # The estimator, and its parameters, as last given to the model.

    def _start(self) -> None:
        self._model = self._new_model()
        self._checked = self._parameters()

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn one row, or refuse it and stay unchanged.

        `w` is its weight, relative to the others'. Weight 0 skips it.
        """
        if type(w) is not float or not 0.0 <= w < math.inf:
            check_number("w", w, 0)
            w = float(w)
        if self.estimator is not None or len(self._checked) != 1:
            self._follow_estimator()
        model = self._model
        with model.writing, model.lock:
            model.learn_dict(x, y, w)

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn the rows of a pandas, polars or pyarrow frame, or refuse them all.

        `w` is one weight for all, or one for each.
        """
        self._follow_estimator()
        model, keys = self._model, _frames.keys(X)
        with model.learning():
            table = _frames.read(model.columns, X, keys)
            if table is None:
                rows, y = _frames.records(X), to_vector(y)
                check_length(len(rows), y)
                model.learn_dicts(rows, y, w)
            else:
                model.learn_frame(check_batch(model, table, y, w, keys=keys))
                model.warn()

    @property
    def feature_importances_(self) -> dict[Hashable, float]:
        """How much each key matters at present, as shares that add up to 1; not for perceptrons."""
        with self._model.lock:
            if not self._model.settings.pooled:
                raise AttributeError(f"{self.estimator!r} does not report feature_importances_.")
            keys = self._model.columns.keys()
            shares = credit_keys(self._model.series, summary.importances(self._model, keys), keys)
            return dict(zip(keys, shares.tolist(), strict=True))

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows given, but for those of weight 0."""
        return self._model.n_seen

    change_points_ = reported("change_points")
    expert_weights_ = reported("expert_weights")

    def _new_model(self) -> KeyedModel:
        settings = self._settings()
        return (KeyedModel if settings.series is None else KeyedSeries).new(settings)

    def _settings(self) -> Settings:
        if not isinstance(self.estimator, self._accepted | None):
            raise TypeError(f"estimator must be {self._choices}; got {self.estimator!r}.")
        settings = settings_of(self._default() if self.estimator is None else self.estimator)
        if settings.estimators:
            raise ValueError("estimators take arrays or frames, and so cannot run inside river.")
        return settings

    def _parameters(self) -> tuple[Any, ...]:
        ours = isinstance(self.estimator, CompiledEstimator)
        return (self.estimator, *parameters(self.estimator)) if ours else (self.estimator,)

    def _follow_estimator(self) -> None:
        """Apply any change to `estimator`, or warn that it cannot be applied."""
        now = self._parameters()
        if are_same(self._checked, now):
            return
        self._checked = now
        try:
            if not self._model.n_rows:
                self._model = self._new_model()
            with self._model.writing, self._model.lock:
                self._model.configure(self._settings())
        except (TypeError, ValueError) as error:
            warnings.warn(
                f"The change to this {type(self).__name__}'s estimator is ignored; "
                f"use clone() to start again with it. {error}",
                stacklevel=3,
            )

    def _forecast_many(self, X: Any) -> np.ndarray:
        """Return the forecasts for a frame's rows. The caller holds the model's lock."""
        model, keys = self._model, _frames.keys(X)
        table = _frames.read(model.columns, X, keys, known_only=True)
        if table is not None:
            return model.predict_frame(check_query(model, table, keys))
        by_code = np.reshape(
            [*map(model.predict_dict, _frames.records(X))], (-1, model.learner.design.n_outputs)
        )
        return model.target.decode(by_code, model.n_rows)

    def _linear_model(self) -> tuple[np.ndarray, np.ndarray]:
        if any(expert.reads == "table" for expert in self._model.settings.experts):
            raise AttributeError(f"{type(self.estimator).__name__} is not linear.")
        return summary.linear_model(self._model)

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__ | {"_model": self._model.export()}
        state.pop("_checked", None)
        return stamp(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unstamp(state, self))
        saved = self.__dict__["_model"]
        self._model = (KeyedSeries if saved.get("series") else KeyedModel).restore(saved)
