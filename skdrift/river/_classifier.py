"""A model as a river classifier."""

import math
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from river import base

from skdrift._estimators.compiled import CompiledClassifier, are_same, parameters, settings_of
from skdrift._estimators.drift_classifier import DriftClassifier
from skdrift._model import Settings, summary
from skdrift._model.keyed import KeyedModel
from skdrift._model.reading import check_batch, check_query
from skdrift._parameters import check_number
from skdrift._persistence import stamp, unstamp
from skdrift._targets.labels import check_length, to_vector
from skdrift.river import _frames


def _report(name: str) -> property:
    def get(self: "RiverClassifier") -> Any:
        try:
            return self._model.report()[name]
        except KeyError:
            raise AttributeError(f"{self.estimator!r} does not report {name}_.") from None

    return property(get, doc="As for the estimator, if it has it.")


class RiverClassifier(base.MiniBatchClassifier):
    """DriftClassifier, DriftEnsembleClassifier or a perceptron, as a native river classifier.

    Features are the keys of a dict, and may come and go. An absent number is 0, None or NaN is
    missing, a string is a category, and a key that has never been learnt is ignored. Classes are
    added as they appear. No scaler or encoder is needed in front of it.

    Parameters
    ----------
    estimator : classifier, default=None
        :class:`~skdrift.DriftClassifier`, which is the default,
        :class:`~skdrift.DriftEnsembleClassifier`, or one of the perceptrons. Only its parameters
        are used: it is never changed, and what it has learnt is not taken over.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from skdrift.river import RiverClassifier
    >>> score = evaluate.progressive_val_score(
    ...     datasets.Phishing(), RiverClassifier(), metrics.Accuracy()
    ... )
    >>> round(score.get(), 1)
    0.9
    """

    _checked: tuple[Any, ...] = ()  # The estimator, and its parameters, as last given to the model.

    def __init__(self, estimator: CompiledClassifier | None = None) -> None:
        self.estimator = estimator
        self._model = KeyedModel.new(self._settings())
        self._checked = self._parameters()

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn one row, or refuse it and stay unchanged.

        Parameters
        ----------
        x : dict
            The features.
        y : bool, int or str
            The label.
        w : float, default=1.0
            The row's weight, relative to the others'. Weight 0 skips it.
        """
        if type(w) is not float or not 0.0 <= w < math.inf:
            check_number("w", w, 0)
            w = float(w)
        if self.estimator is not None or len(self._checked) != 1:
            self._follow_estimator()
        model = self._model
        with model.lock:
            model.learn_dict(x, y, w)

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Return the probability of each class met so far: an empty dict, at first.

        Parameters
        ----------
        x : dict
            The features.
        **kwargs
            Ignored.

        Returns
        -------
        dict
            The probability of each label.
        """
        model = self._model
        with model.lock:
            return model.predict_dict(x)

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn the rows of a frame, or refuse them all.

        Parameters
        ----------
        X : DataFrame
            The features, by column name, in pandas, polars or pyarrow.
        y : Series
            The labels.
        w : float or Series, default=1.0
            The weights.
        """
        self._follow_estimator()
        model, keys = self._model, _frames.keys(X)
        with model.lock:
            table = _frames.read(model.columns, X, keys)
            if table is None:
                rows, y = _frames.records(X), to_vector(y)
                check_length(len(rows), y)
                model.learn_dicts(rows, y, w)
            else:
                model.learn_frame(check_batch(model, table, y, w, keys=keys))
                model.warn()

    def predict_proba_many(self, X: Any) -> Any:
        """Return the probabilities for the rows of a frame.

        Parameters
        ----------
        X : DataFrame
            The features, by column name, in pandas, polars or pyarrow.

        Returns
        -------
        DataFrame
            A column for each class met so far, in the library of X.
        """
        return _frames.like(X, *self._predict_many(X))

    def predict_many(self, X: Any) -> Any:
        """Return the most probable class for the rows of a frame, or None before any is met.

        Parameters
        ----------
        X : DataFrame
            The features, by column name, in pandas, polars or pyarrow.

        Returns
        -------
        Series
            The labels.
        """
        proba, labels = self._predict_many(X)
        best = [labels[code] for code in proba.argmax(axis=1)] if labels else [None] * len(proba)
        return _frames.series_like(X, best)

    @property
    def weights(self) -> dict[Any, dict[Hashable, float]]:
        """For each class, the coefficient of each feature, or "key=value", in its own units."""
        with self._model.lock:
            by_code, names = self._linear_model()[0], summary.input_names(self._model)
            return {
                label: dict(zip(names, by_code[code].tolist(), strict=True))
                for label, code in self._model.classes.codes.items()
            }

    @property
    def intercepts(self) -> dict[Any, float]:
        """For each class, the intercept that goes with its `weights`."""
        with self._model.lock:
            intercepts = self._linear_model()[1].tolist()
            return dict(zip(self._model.classes.codes, intercepts, strict=False))

    @property
    def feature_importances_(self) -> dict[Hashable, float]:
        """How much each key matters at present, as shares that add up to 1; not for perceptrons."""
        with self._model.lock:
            if not self._model.settings.pooled:
                raise AttributeError(f"{self.estimator!r} does not report feature_importances_.")
            keys = self._model.columns.keys()
            return dict(zip(keys, summary.importances(self._model, keys).tolist(), strict=True))

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows given, but for those of weight 0."""
        return self._model.n_seen

    error_rate_ = _report("error_rate")
    lambda_ = _report("lambda")
    noise_ = _report("noise")
    drift_rate_ = _report("drift_rate")
    change_points_ = _report("change_points")
    expert_weights_ = _report("expert_weights")

    def _settings(self) -> Settings:
        if not isinstance(self.estimator, CompiledClassifier | None):
            raise TypeError(
                f"estimator must be a DriftClassifier, a DriftEnsembleClassifier or one of "
                f"skdrift's perceptrons; got {self.estimator!r}."
            )
        settings = settings_of(DriftClassifier() if self.estimator is None else self.estimator)
        if settings.estimators:
            raise ValueError("estimators take arrays or frames, and so cannot run inside river.")
        return settings

    def _parameters(self) -> tuple[Any, ...]:
        ours = isinstance(self.estimator, CompiledClassifier)
        return (self.estimator, *parameters(self.estimator)) if ours else (self.estimator,)

    def _follow_estimator(self) -> None:
        """Apply any change to `estimator`, or warn that it cannot be applied."""
        now = self._parameters()
        if are_same(self._checked, now):
            return
        self._checked = now
        try:
            if not self._model.n_rows:
                self._model = KeyedModel.new(self._settings())
            with self._model.lock:
                self._model.configure(self._settings())
        except (TypeError, ValueError) as error:
            warnings.warn(
                f"The change to this RiverClassifier's estimator is ignored; use clone() to start "
                f"again with it. {error}",
                stacklevel=3,
            )

    def _predict_many(self, X: Any) -> tuple[np.ndarray, list[Any]]:
        model, keys = self._model, _frames.keys(X)
        with model.lock:
            labels = model.classes.listed.tolist()
            table = _frames.read(model.columns, X, keys, known_only=True)
            if table is not None:
                return model.predict_frame(check_query(model, table, keys)), labels
            given = map(self.predict_proba_one, _frames.records(X))
            rows = [[proba.get(label, 0.0) for label in labels] for proba in given]
        return np.reshape(rows, (len(rows), len(labels))), labels

    def _linear_model(self) -> tuple[np.ndarray, np.ndarray]:
        if any(expert.reads == "table" for expert in self._model.settings.experts):
            raise AttributeError("DriftEnsembleClassifier is not linear.")
        return summary.linear_model(self._model)

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__ | {"_model": self._model.export()}
        state.pop("_checked", None)
        return stamp(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unstamp(state, self))
        self._model = KeyedModel.restore(self.__dict__["_model"])
