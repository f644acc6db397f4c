"""Any batch classifier, refitted on a window of the latest rows."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from skdrift._estimators.memory import Batch, MemoryClassifier, Stored
from skdrift._estimators.window_input import Form, fit_in_best_form
from skdrift._parameters import check_integer
from skdrift._persistence import publish
from skdrift._schema.rows import MAX_NARROW
from skdrift._schema.stored_frame import first_frame


class _Fit(NamedTuple):
    """An estimator fitted on the window, and what it takes to speak to it."""

    estimator: Any
    form: Form
    codes: np.ndarray  # Where each of the estimator's classes is in the tracker's `classes_`.


class SlidingWindowClassifier(MemoryClassifier[_Fit]):
    """A batch classifier that always answers as if just fitted on the latest rows.

    This is the memory-based tracker of Kuh, Petsche & Rivest (1991). It brings trees, kernels or
    neighbours to a drifting stream, at the price of one fit for each prediction that follows new
    rows, or fewer with `refit_every`: `partial_fit` only slides the window. When a linear
    boundary will do, :class:`~skdrift.DriftClassifier` is far cheaper and needs no window.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline. Clones of it are fitted, with each
        ``random_state`` of None set to 0, so that one window gives one model. If the first batch
        is a data frame, it is given frames of that library, with their names and dtypes.
    window : int or None, default=None
        The number of rows kept. With None it is :func:`skdrift.theory.pac_window` of the next
        three parameters, which are otherwise unused. That bound is cautious: a few hundred rows
        for each unit of VC dimension.
    epsilon : float, default=0.1
        The error allowed.
    delta : float, default=0.1
        The probability allowed for a larger error.
    vc_dimension : int or None, default=None
        The VC dimension of `estimator`. None takes that of a linear one, ``n_features + 1``.
    refit_every : int, default=1
        The window moves, and so the estimator is refitted, only when the number of rows learnt
        reaches a multiple of this, or before the first multiple a power of two. Rows that have
        come since then wait, after `fit` too, so the cuts between batches still do not matter.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Every class seen or declared. One that is absent from the window has probability 0.
    window_ : int
        The number of rows that the window holds when full.
    n_samples_seen_ : int
        The number of rows learnt; rows of weight 0 do not count, and take no place in the window.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the first batch had names that are all strings.

    Notes
    -----
    A window of one class predicts that class. If the estimator raises a ``ValueError`` on a
    window, as five neighbours do on three rows, `fit` raises it too. After `partial_fit` it
    becomes a ``FitFailedWarning``, and the window's class frequencies stand in until it moves.

    There is a `predict_proba` if the estimator has one. The estimator gets any `sample_weight`
    scaled to a mean of 1 over the window.

    Missing numbers go to an estimator whose tags allow them, and in a frame to a pipeline that
    takes them. For any other they are replaced by the column's mean over the window, or by 0 in
    sparse rows of more than 1,024 columns, which are the only ones kept sparse.

    An estimator that refuses a frame's strings, as LightGBM does, is given them as categories.
    One that refuses a frame of numbers is given an array.

    Examples
    --------
    The label is the sign of a product of two features, and is reversed halfway:

    >>> import numpy as np
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skdrift import SlidingWindowClassifier
    >>> X = np.random.default_rng(0).normal(size=(2_000, 2))
    >>> y = (X[:, 0] * X[:, 1] > 0) != (np.arange(2_000) >= 1_000)
    >>> model = SlidingWindowClassifier(KNeighborsClassifier(), window=300)
    >>> model.partial_fit(X[:1_500], y[:1_500]).score(X[1_500:], y[1_500:]) > 0.9
    True
    """

    _template: Any  # The seeded clone of `estimator`, as it was when the window last moved.

    def __init__(
        self,
        estimator: Any,
        window: int | None = None,
        *,
        epsilon: float = 0.1,
        delta: float = 0.1,
        vc_dimension: int | None = None,
        refit_every: int = 1,
    ) -> None:
        self.estimator = estimator
        self.window = window
        self.epsilon = epsilon
        self.delta = delta
        self.vc_dimension = vc_dimension
        self.refit_every = refit_every

    @property
    def estimator_(self) -> Any:
        """The estimator fitted on the window, or the ``DummyClassifier`` that stands in for it."""
        return self._hypothesis().estimator

    def _predict_codes(self, hypothesis: _Fit, rows: Stored) -> np.ndarray:
        estimator, form, codes = hypothesis
        if hasattr(estimator, "predict_proba"):
            return codes[estimator.predict_proba(form.apply(rows)).argmax(axis=1)]
        return codes[np.searchsorted(estimator.classes_, estimator.predict(form.apply(rows)))]

    def _probabilities(self, hypothesis: _Fit, rows: Stored) -> np.ndarray:
        estimator, form, codes = hypothesis
        probabilities = np.zeros((rows.shape[0], len(self.classes_)))
        probabilities[:, codes] = estimator.predict_proba(form.apply(rows))
        return probabilities

    def _has_probabilities(self) -> bool:
        return hasattr(getattr(self, "_template", self.estimator), "predict_proba")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("refit_every", self.refit_every, 1)
        if self.vc_dimension is not None:
            check_integer("vc_dimension", self.vc_dimension, 1)
        estimator = self.estimator
        has_tags = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        if not (has_tags and is_classifier(estimator)):
            raise ValueError(f"estimator must be a scikit-learn classifier; got {estimator!r}.")

    def _vc_dimension(self, n_features: int) -> int:
        return n_features + 1 if self.vc_dimension is None else self.vc_dimension

    def _check_first_rows(self, X: Any) -> Stored:
        return first_frame(X) or super()._check_first_rows(X)

    def _last_move(self, n_seen: int) -> int:
        if 0 < n_seen < self.refit_every:  # Before the first refit, fit at powers of two.
            return 1 << (n_seen.bit_length() - 1)
        return n_seen - n_seen % int(self.refit_every)

    def _stores_sparse(self, first_rows: Stored) -> bool:
        return sparse.issparse(first_rows) and first_rows.shape[1] > MAX_NARROW

    def _learn_batch(self, batch: Batch) -> None:
        weighted = np.flatnonzero((batch.targets.weights != 0) & (batch.targets.weights != 1))
        if len(weighted) and _weight_parameter(self.estimator) is None:
            raise ValueError(
                f"sample_weight is {batch.targets.weights[weighted[0]]} in row {weighted[0]}, but "
                f"{type(self.estimator).__name__} takes no weights, so each must be 0 or 1."
            )
        template = seeded_clone(self.estimator, itertools.repeat(0))
        if self._slide(batch):
            self._template = template
        if batch.whole:
            self._memo.append(self._fit_window(template))

    def _form_hypothesis(self) -> _Fit:
        try:
            return self._fit_window(self._template)
        except ValueError as error:
            # scikit-learn's error for a bad parameter is of both types, and no rows will cure it.
            if isinstance(error, TypeError):
                raise
            warnings.warn(
                f"{type(self._template).__name__} failed on a window of {self._n_in_window} rows, "
                f"so the class frequencies stand in for it until the window moves: {error}",
                FitFailedWarning,
                stacklevel=4,
            )
            return self._fit_window(DummyClassifier())

    def _fit_window(self, template: Any) -> _Fit:
        window = slice(self._n_in_window)
        rows, codes, weights = self._rows[window], self._codes[window], self._weights[window]
        if not len(codes):  # Classes were declared before any row, and are equally likely.
            codes = np.arange(len(self.classes_))
            y = codes if self.classes_.dtype == object else self.classes_
            dummy = DummyClassifier().fit(sparse.csr_array((len(y), self.n_features_in_)), y)
            return _Fit(dummy, Form(fill=None), codes)
        present, ranks = np.unique(codes, return_inverse=True)
        template = template if len(present) > 1 else DummyClassifier()
        # The estimator may name labels, as in class_weight, so it gets them where it can read them.
        y = ranks if self.classes_.dtype == object else self.classes_[codes]
        arguments = {}
        if (weights != weights[0]).any():
            relative = weights / weights.max()
            arguments[_weight_parameter(template) or "sample_weight"] = relative / relative.mean()

        def fit(X: Any) -> Any:
            estimator = clone(template)
            with config_context(enable_metadata_routing=False):
                estimator.fit(X, y, **arguments)
            return estimator

        return _Fit(*fit_in_best_form(template, rows, fit), present)

    @property
    def _n_in_window(self) -> int:
        return len(self._codes) - self._n_waiting


def seeded_clone(estimator: Any, seeds: Iterator[int]) -> Any:
    """Return a clone in which each ``random_state`` of None is the next of the seeds."""
    parameters = estimator.get_params().items()
    unset = [name for name, value in parameters if name.endswith("random_state") and value is None]
    return clone(estimator).set_params(**dict(zip(unset, seeds, strict=False)))


def _weight_parameter(estimator: Any) -> str | None:
    """Return the argument of `fit` that gives the classifier weights, or None if there is none."""
    if isinstance(estimator, Pipeline):
        name, final = estimator.steps[-1]
        parameter = _weight_parameter(final)
        return parameter and f"{name}__{parameter}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


publish("skdrift", SlidingWindowClassifier)
