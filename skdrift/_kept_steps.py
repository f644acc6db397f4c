"""Whether a first batch was large enough for a pipeline step that will never be fitted again."""

import warnings
from collections.abc import Iterator
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import PolynomialCountSketch, RBFSampler, SkewedChi2Sampler
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, PolynomialFeatures
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection
from sklearn.utils import get_tags

_MIN_ROWS = 100
# With fewer rows for each level, a column is likely to have more levels than the batch showed.
_MIN_ROWS_PER_LEVEL = 10


def warn_if_too_few(name: str, step: Any, n_rows: int) -> None:
    """Warn the caller of `partial_fit` if a step has just been fitted on too few rows."""
    if reason := _shortfall(step, n_rows):
        warnings.warn(
            f"Step {name!r} has no partial_fit, so it keeps for good what it has learnt from "
            f"{reason}. Fit it on more rows before it goes in the pipeline, or start with a "
            f"larger batch. skdrift's classifiers need no encoder, imputer or scaler.",
            UserWarning,
            stacklevel=3,
        )


def _shortfall(step: Any, n_rows: int) -> str | None:
    learners = [part for part in _fitted_parts(step) if _learns_from_values(part)]
    batch = f"a first batch of {n_rows:,} row{'s' * (n_rows != 1)}"
    if learners and n_rows < _MIN_ROWS:
        return batch
    for part in learners:
        if isinstance(getattr(part, "categories", None), str) and hasattr(part, "categories_"):
            n_levels = max(map(len, part.categories_), default=0)
            if n_rows < _MIN_ROWS_PER_LEVEL * n_levels:
                return f"{batch}, where a column has {n_levels:,} levels and probably more to come"
    return None


def parts(step: Any) -> Iterator[Any]:
    """Yield the estimators that fitting `step` changes, looking inside those that fit in place."""
    if isinstance(step, Pipeline | FeatureUnion):
        for _, member in step.steps if isinstance(step, Pipeline) else step.transformer_list:
            yield from parts(member)
    elif not isinstance(step, FrozenEstimator | str | None):
        yield step


def _fitted_parts(step: Any) -> Iterator[Any]:
    """Yield the single estimators that fitting `step` has fitted, clones included."""
    for part in parts(step):
        if isinstance(part, ColumnTransformer):
            for _, member, _ in part.transformers_:
                yield from _fitted_parts(member)
        else:
            yield part


def _learns_from_values(part: Any) -> bool:
    """Return False for a fitted estimator that has learnt nothing, or only its input's width."""
    match part:
        case PolynomialFeatures() | PolynomialCountSketch() | SkewedChi2Sampler():
            return False
        case RBFSampler():
            return part.gamma == "scale"
        case GaussianRandomProjection() | SparseRandomProjection():
            return part.n_components == "auto"
        case SimpleImputer():
            return part.strategy != "constant" or part.add_indicator
        case OneHotEncoder() | OrdinalEncoder():
            groups_rare = part.min_frequency is not None or part.max_categories is not None
            return isinstance(part.categories, str) or groups_rare
    stateless = hasattr(part, "__sklearn_tags__") and not get_tags(part).requires_fit
    learnt = {name for name in vars(part) if name.endswith("_")}
    return not stateless and bool(learnt - {"n_features_in_", "feature_names_in_"})
