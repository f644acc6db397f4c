"""A scikit-learn pipeline that learns batch by batch."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skdrift._schema.arrays import expose_gaps
from skdrift._targets.labels import list_classes
from skdrift._text import counted

__all__ = ["StreamingPipeline", "make_streaming_pipeline"]

# Keyword arguments, by the name of the step and then of its method.
_Routes = dict[str, dict[str, dict[str, Any]]]

_MIN_ROWS = 100
# With fewer rows for each level, a column is likely to have more levels than the batch showed.
_MIN_ROWS_PER_LEVEL = 10


def _can_stream(pipeline: "StreamingPipeline") -> bool:
    """Refuse a final predictor that would learn from the first batch and ignore all the rest."""
    for _, final in pipeline.steps[-1:]:
        if hasattr(final, "predict") and not _is_incremental(final):
            raise AttributeError(
                f"The final step, {type(final).__name__}, cannot learn from a further batch. "
                "Use an estimator that has partial_fit, or wrap a batch classifier in "
                "skdrift.SlidingWindowClassifier."
            )
    return True


def _taking_empty_batches(method: str) -> Any:
    """Return a predicting method of ``Pipeline``, extended to a batch of no rows."""

    def answer(self: "StreamingPipeline", X: Any, **params: Any) -> Any:
        """As in ``Pipeline``; an empty batch gets an empty answer."""
        if _count_rows(X) != 0:
            return getattr(super(StreamingPipeline, self), method)(X, **params)
        check_is_fitted(self)
        classes = np.array(getattr(self, "classes_", []))
        if method == "predict":
            return classes[:0]
        one_score = method == "decision_function" and len(classes) <= 2
        return np.empty(0 if one_score else (0, len(classes)))

    answer.__name__ = method  # scikit-learn's scorers go by it.
    return available_if(lambda self: self.steps and getattr(self.steps[-1][1], method))(answer)


class StreamingPipeline(Pipeline):
    """A :class:`~sklearn.pipeline.Pipeline` that also has `partial_fit`.

    Each batch goes down the steps in order, and a step transforms it after learning from it:

    - A step that has `partial_fit`, such as ``StandardScaler``, is updated with every batch.
    - A stateless step, such as ``Normalizer``, is applied.
    - Any other step, such as ``OneHotEncoder``, ``ColumnTransformer`` or a plain ``Pipeline``, is
      **fitted on the first batch and then kept**. If it is fitted already it is kept as it is.
      A warning says when that batch is small.

    If a step refuses a batch, every step is left as it was. An empty batch teaches nothing, and
    gets empty predictions. All other methods are those of ``Pipeline``: `fit` starts afresh, and
    `partial_fit` can go on from there.

    Parameters
    ----------
    steps : list of (str, estimator) tuples
        Named transformers, or "passthrough", and then the final estimator.
    transform_input, memory, verbose
        As in ``Pipeline``, for `fit`. `partial_fit` caches nothing, and refuses `transform_input`.

    See Also
    --------
    make_streaming_pipeline : Names the steps for you.

    Examples
    --------
    >>> from sklearn.linear_model import SGDClassifier
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skdrift.pipeline import StreamingPipeline
    >>> from skdrift.streams import DriftingTeacher
    >>> stream = DriftingTeacher(n_features=5, random_state=0)
    >>> model = StreamingPipeline(
    ...     [("scale", StandardScaler()), ("classify", SGDClassifier(random_state=0))]
    ... )
    >>> for _ in range(20):
    ...     model = model.partial_fit(*stream.take(100), classes=[-1, 1])
    >>> int(model["scale"].n_samples_seen_)
    2000
    >>> model.score(*stream.take(1_000)) > 0.95
    True
    """

    # Classes that came with empty batches, which the final step has yet to be told.
    _held_classes: tuple[Any, ...] = ()

    def fit(self, X: Any, y: ArrayLike | None = None, **params: Any) -> Self:
        """As in ``Pipeline``: forget everything, then fit each step on all the rows."""
        super().fit(X, self._labels(y), **_with_gaps_exposed(params))
        self._held_classes = ()
        return self

    @available_if(_can_stream)
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Learn from one more batch and return self, or raise and leave every step as it was.

        Parameters
        ----------
        X : iterable
            The batch, in any form that the first step accepts.
        y : array-like of shape (n_samples,), default=None
            Its targets, which every step is given.
        classes : array-like, default=None
            All the labels there will be. They go to the final step, with no need to request them;
            after an empty batch, they go with the next rows.
        sample_weight : array-like of shape (n_samples,), default=None
            Goes to the final step or, with metadata routing, to the steps that request it.
        **params : dict
            More arguments for the steps, named ``step__argument`` or, with metadata routing, by
            the name under which they are requested.
        """
        self._check_streamable()
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        if classes is not None or self._held_classes:
            given = [] if classes is None else list_classes(classes)
            classes = list(dict.fromkeys([*self._held_classes, *given]))
        y, routes = self._labels(y), self._route(classes, _with_gaps_exposed(params))
        X = list(X) if isinstance(X, Iterator) else X
        n_rows = _count_rows(X)
        final_name, final = self.steps[-1]
        # scikit-learn's estimators refuse an empty batch, and ours take it.
        if n_rows == 0 and (_active(self.steps[:-1]) or not _refuses_atomically(final)):
            if y is not None and _count_rows(y):
                raise ValueError(f"X has 0 rows and y has {_count_rows(y)}.")
            if classes is not None:
                self._held_classes = tuple(classes)
            return self
        learning = self._steps_that_learn()
        # Nothing can fail after the final step, so it needs no copy if it undoes its own failures.
        at_risk = [
            step
            for name, step in learning.items()
            if name != final_name or not _refuses_atomically(final)
        ]
        with _restored_on_error(_parts_that_learn(at_risk)):
            for name, step in _active(self.steps):
                if name in learning:
                    method = self._learning_method(name)
                    result = getattr(step, method)(X, y, **routes[name][method])
                    if n_rows is not None and method != "partial_fit":
                        _warn_if_too_few(name, step, n_rows)
                    if method == "fit_transform":
                        X = result
                        continue
                if name != final_name:
                    X = step.transform(X, **routes[name]["transform"])
        self._held_classes = ()
        return self

    predict = _taking_empty_batches("predict")
    predict_proba = _taking_empty_batches("predict_proba")
    predict_log_proba = _taking_empty_batches("predict_log_proba")
    decision_function = _taking_empty_batches("decision_function")

    @available_if(lambda self: self.steps and self.steps[-1][1].predict_quantiles)
    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> np.ndarray:
        """Transform the rows, and return the final step's quantiles of their targets."""
        check_is_fitted(self)
        if _count_rows(X) == 0:
            return np.empty((0, np.size(quantiles)))
        for _, step in _active(self.steps[:-1]):
            X = step.transform(X)
        return self.steps[-1][1].predict_quantiles(X, quantiles)

    def get_metadata_routing(self) -> MetadataRouter:
        """As in ``Pipeline``, with the routes of `partial_fit` added."""
        router = super().get_metadata_routing()
        for name, step in _active(self.steps):
            mapping = MethodMapping().add(caller="partial_fit", callee=self._learning_method(name))
            if name != self.steps[-1][0]:
                mapping.add(caller="partial_fit", callee="transform")
            router.add(method_mapping=mapping, **{_route_name(name): step})
        return router

    def _labels(self, y: Any) -> Any:
        """Give other libraries' estimators NaN for a gap; ours take None, and so keep integers."""
        return expose_gaps(y, exact=any(_refuses_atomically(step) for _, step in self.steps[-1:]))

    def _check_streamable(self) -> None:
        if not self.steps:
            raise ValueError("The pipeline has no steps.")
        names = [name for name, _ in self.steps]
        if len(set(names)) < len(names) or any("__" in name for name in names):
            raise ValueError(f"Step names must be unique and free of '__'; got {names}.")
        for name, step in _active(self.steps):
            needed = ["fit"] if name == names[-1] else ["fit", "transform"]
            if isinstance(step, type) or not all(hasattr(step, method) for method in needed):
                raise TypeError(
                    f"Step {name!r} must be 'passthrough' or an estimator instance that has "
                    f"{' and '.join(needed)}; got {step!r}."
                )
        if self.transform_input is not None:
            raise ValueError("partial_fit does not support transform_input; set it to None.")

    def _route(self, classes: ArrayLike | None, params: dict[str, Any]) -> _Routes:
        """Share the arguments of `partial_fit` among the steps."""
        routes: _Routes = {name: defaultdict(dict) for name, _ in self.steps}
        for_final = {} if classes is None else {"classes": classes}
        if get_config()["enable_metadata_routing"]:
            if for_final and self.get_metadata_routing().consumes("partial_fit", ["classes"]):
                params, for_final = params | for_final, {}
            routed = process_routing(self, "partial_fit", **params)
            for name, _ in _active(self.steps):
                routes[name].update(routed[_route_name(name)])
        else:
            for key, value in params.items():
                name, _, argument = key.partition("__")
                if key == "sample_weight":
                    for_final[key] = value
                elif name in routes and argument:
                    routes[name][self._learning_method(name)][argument] = value
                else:
                    raise ValueError(
                        f"partial_fit cannot tell which step {key!r} is for. Name it "
                        f"step__argument, with a step among {list(routes)}, or enable metadata "
                        "routing."
                    )
        final_name, _ = self.steps[-1]
        routes[final_name][self._learning_method(final_name)].update(for_final)
        return routes

    def _learning_method(self, name: str) -> str:
        """As in ``Pipeline``, prefer `fit_transform`, in which a ``TargetEncoder`` cross-fits."""
        step = dict(self.steps)[name]
        if _is_incremental(step):
            return "partial_fit"
        is_final = name == self.steps[-1][0]
        return "fit_transform" if hasattr(step, "fit_transform") and not is_final else "fit"

    def _steps_that_learn(self) -> dict[str, Any]:
        """Return, by name, the steps that the next batch will update or fit."""
        # Once the final step has learnt, the features it is given must keep their meaning.
        started = _has_learnt(self.steps[-1][1])
        return {
            name: step
            for name, step in _active(self.steps)
            if _is_incremental(step) or not (started or _has_learnt(step))
        }


def make_streaming_pipeline(*steps: Any) -> StreamingPipeline:
    """Build a :class:`StreamingPipeline` whose steps are named as by ``make_pipeline``.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import HashingVectorizer
    >>> from sklearn.linear_model import SGDClassifier
    >>> from skdrift.pipeline import make_streaming_pipeline
    >>> model = make_streaming_pipeline(HashingVectorizer(), SGDClassifier(random_state=0))
    >>> model = model.partial_fit(["win cash", "see you"], ["spam", "ham"], classes=["ham", "spam"])
    >>> print(model.predict(["cash"]))
    ['spam']
    """
    return StreamingPipeline(make_pipeline(*steps).steps)


def _active(steps: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in steps if step not in (None, "passthrough")]


def _with_gaps_exposed(params: dict[str, Any]) -> dict[str, Any]:
    """Keep another library's step from reading a missing weight as a real one."""
    return {k: expose_gaps(v) if k.endswith("sample_weight") else v for k, v in params.items()}


def _count_rows(X: Any) -> int | None:
    """Return the number of rows, or None if X, such as a lazy frame, cannot tell it cheaply."""
    if shape := getattr(X, "shape", None):
        return shape[0] if isinstance(shape[0], int) else None
    return len(X) if shape is None and isinstance(X, Sized) else None


def _route_name(step_name: str) -> str:
    """Name a step's routes for `partial_fit` apart from those that ``Pipeline`` has added."""
    return f"{step_name}__partial_fit"


def _is_incremental(step: Any) -> bool:
    # A FrozenEstimator exposes the partial_fit of the estimator that it is meant to protect.
    return hasattr(step, "partial_fit") and not isinstance(step, FrozenEstimator)


def _refuses_atomically(step: Any) -> bool:
    """Return whether the step's `partial_fit` is one of this package's, which all promise that."""
    return _is_incremental(step) and step.partial_fit.__module__.startswith("skdrift.")


def _parts(step: Any) -> Iterator[Any]:
    """Yield the estimators that fitting `step` changes, looking inside those that fit in place."""
    if isinstance(step, Pipeline | FeatureUnion):
        for _, member in step.steps if isinstance(step, Pipeline) else step.transformer_list:
            yield from _parts(member)
    elif not isinstance(step, FrozenEstimator | str | None):
        yield step


def _parts_that_learn(steps: Iterable[Any]) -> Iterator[Any]:
    """Yield the estimators that change when each of `steps` learns from a batch."""
    for step in steps:
        if isinstance(step, StreamingPipeline) and _is_incremental(step):
            yield from _parts_that_learn(step._steps_that_learn().values())
        else:
            yield from _parts(step)


def _has_learnt(step: Any) -> bool:
    """Return whether `step` holds something learnt from data.

    `check_is_fitted` alone would pass any stateless step, and any pipeline that ends in one.
    """
    for part in _parts(step):
        if hasattr(part, "__sklearn_tags__") and not _is_stateless(part):
            with suppress(NotFittedError):
                check_is_fitted(part)
                return True
    return False


def _is_stateless(step: Any) -> bool:
    return hasattr(step, "__sklearn_tags__") and not get_tags(step).requires_fit


def _rows_needed(step: Any) -> Iterator[int]:
    """Yield the smallest batch on which to keep each fitted part of `step` that has a state."""
    for part in _parts(step):
        learnt = {name for name in vars(part) if name.endswith("_")}
        if isinstance(part, ColumnTransformer):
            for _, member, _ in part.transformers_:
                yield from _rows_needed(member)
        elif learnt - {"n_features_in_", "feature_names_in_"} and not _is_stateless(part):
            n_levels = max(map(len, getattr(part, "categories_", ())), default=0)
            were_listed = not isinstance(getattr(part, "categories", "auto"), str)
            if not were_listed:
                yield max(_MIN_ROWS, _MIN_ROWS_PER_LEVEL * n_levels)
            elif hasattr(part, "infrequent_categories_"):
                yield _MIN_ROWS


def _warn_if_too_few(name: str, step: Any, n_rows: int) -> None:
    if n_rows < (needed := max(_rows_needed(step), default=0)):
        warnings.warn(
            f"Step {name!r} has no partial_fit, so it keeps for good what it has learnt from a "
            f"first batch of {counted(n_rows, 'row')}. Fit it before it goes in the pipeline, or "
            f"start with at least {needed:,}. skdrift's classifiers need no encoder, imputer or "
            f"scaler.",
            stacklevel=3,
        )


@contextmanager
def _restored_on_error(estimators: Iterable[Any]) -> Iterator[None]:
    """Put back the state of each estimator, in the same object, if the block raises."""
    saved = [(estimator, copy.deepcopy(vars(estimator))) for estimator in estimators]
    try:
        yield
    except Exception:
        for estimator, state in saved:
            vars(estimator).clear()
            vars(estimator).update(state)
        raise
