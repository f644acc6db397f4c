"""The parts of their docstrings that several estimators share."""

import inspect
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_SECTIONS = {
    "adaptive": """\
omega : float, default=2.0
    ω: the running error remembers about ``n_features / omega`` rows, and at least 20.
order : int, default=3
    The highest power kept in the series for λ = tan(πe), from 1 to 15.
noise : float or "auto", default=0.0
    The probability, below 0.5, that a label is flipped. "auto" estimates it from the mistakes
    on confident rows.""",
    "fixed": """\
learning_rate : float, default=1.0
    η. The weights start at 0, so it sets their scale and does not change the predictions.
weight_decay : float, default=0.0
    Ω: each row shrinks the weights by the factor ``1 - weight_decay / n_features``.""",
    "covariance": """\
covariance : {"auto", "full", "diag"}, default="auto"
    Whether the filters track how the weights co-vary. "full" is much better on correlated
    columns, and costs their number squared. "auto" is full up to 160 inputs, while
    ``n_classes * (n_inputs + 1) ** 2`` is at most 2²⁰, and beyond that diagonal, with a
    low-rank part for the strongest correlations. On wide sparse rows it is only diagonal.""",
    "linear": """\
standardize : bool, default=True
    Whether to standardise each row by the statistics of earlier rows. If False, the columns
    should already have a scale of about 1.
fit_intercept : bool, default=True
    Whether to learn an intercept. If False, columns are scaled but not centred.""",
    "class_weight": """\
class_weight : dict or "balanced", default=None
    A weight for each label, or the inverse of each class's running share.""",
    "timing": """\
time : "auto", str, int or None, default="auto"
    The name or position of the column that holds each row's time, as dates or numbers. The rows
    of a call are learnt in its order, and it stays a feature. "auto" takes a column of dates that
    already runs in order, forwards, backwards or in long runs. None takes no column.
delay : "auto" or int, default="auto"
    How many rows are predicted before the first of them is learnt; a rough figure is enough.
    "auto" takes it from the size of each call, so the same calls, and not merely the same
    rows, give the same model. It also mends calls that are sorted by `y` or repeat others.""",
    "categories": """\
categorical_features : "from_dtype" or list of str or int, default="from_dtype"
    Category dtypes are always categories, and so are strings that are not free text. This names
    more such columns, for example integer ids, by name or by position.""",
    "texts": """\
text_features : "auto" or list of str or int, default="auto"
    The columns of free text, whose words are learnt. "auto" takes those that hold sentences, or
    many different phrases. A list, of names or positions, means just those.""",
    "experts": """\
estimators : list of (str, estimator), default=None
    Your own models, as further experts. A clone of one with `partial_fit` learns along, and a
    :class:`~sklearn.frozen.FrozenEstimator` is only asked. Each is given X as it comes, and a
    classifier needs `predict_proba`.""",
    "history": """\
max_rows : int, default=2_000_000
    The most rows that are kept for the long trees, which LightGBM fits on them. They take at most
    1 GiB. With 0, no rows are kept beyond the online experts' window, and no long trees are fitted.
n_jobs : int, default=None
    The threads that fit the long trees and predict large blocks, as in scikit-learn. The model
    does not depend on it.""",
    "series": """\
series : str, int or list of them, default=None
    The columns that together name a series, such as ``["store", "item"]``; ``[]`` if there is only
    one. The model then forecasts from each series' past targets. It needs a time.""",
    "seed": """\
random_state : int, RandomState or None, default=0
    Seeds the experts that draw at random.""",
    "classes": """\
classes_ : ndarray of shape (n_classes,)
    The labels seen or declared, sorted.""",
    "columns": """\
n_features_in_ : int
    The number of columns.
feature_names_in_ : ndarray of shape (n_features,)
    The column names, if the first batch had them.""",
}
_SECTIONS["perceptron"] = (
    "{linear}\n{class_weight}\n{categories}\n\nAttributes\n----------\n{classes}\n{columns}"
).format(**_SECTIONS)


def documented(cls: Class) -> Class:
    """Fill the placeholders of a class's docstring."""
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "").format(**_SECTIONS)
    return cls
