"""A list of dicts, in the form that a scikit-learn classifier takes."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skdrift._estimators.compiled import CompiledEstimator, settings_of
from skdrift._estimators.window import SlidingWindowClassifier
from skdrift._schema.records import from_records
from skdrift._schema.tables import Table

_MAX_DENSE_COLUMNS = 1024


def rows_for(model: Any, records: list[Mapping[Any, Any]]) -> Any:
    """Return the first that `model` reads: the dicts, their equal frame or table, or numbers."""
    while isinstance(model, FrozenEstimator | Pipeline):
        model = model.estimator if isinstance(model, FrozenEstimator) else model.steps[0][1]
    if isinstance(model, BaseEstimator) and get_tags(model).input_tags.dict:
        return records
    settings = settings_of(model) if isinstance(model, CompiledEstimator) else None
    learnt = list(getattr(model, "feature_names_in_", []))
    if settings or learnt or isinstance(model, SlidingWindowClassifier):
        table = from_records(records, settings.declared if settings else ())
        if _makes_a_frame(table):
            frame = _as_frame(table)
            # The order of a dict's keys means nothing, and that of a frame's columns does.
            return frame[learnt] if set(learnt) == set(frame) else frame
        if settings and not settings.estimators:
            return table
    return _as_matrix(records)


def _makes_a_frame(table: Table) -> bool:
    """Only a frame has a model record its columns' names, or can be passed to one inside it."""
    names = table.names or ()
    named = len({name for name in names if type(name) is str}) == len(names) > 0
    return named and not sparse.issparse(table.matrix) and find_spec("pandas") is not None


def _as_frame(table: Table) -> Any:
    import pandas as pd

    columns = dict(zip(table.numeric, table.matrix.T, strict=True)) | table.lists
    return pd.DataFrame({table.name(position): columns[position] for position in sorted(columns)})


def _as_matrix(records: list[Mapping[Any, Any]]) -> Any:
    """Give each key, and each value of a key that holds strings, a column; absent means 0."""
    with config_context(transform_output="default"):
        matrix = DictVectorizer(sort=False).fit_transform(records)
    mostly_zero = matrix.shape[1] > _MAX_DENSE_COLUMNS and 2 * matrix.nnz < np.prod(matrix.shape)
    return matrix if mostly_zero else matrix.toarray()
