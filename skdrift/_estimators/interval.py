"""The smallest interval around the latest positive examples."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Tags

from skdrift._estimators.memory import Batch, MemoryClassifier
from skdrift._persistence import publish


class _Box(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray


class IntervalTracker(MemoryClassifier[_Box]):
    """Predict positive inside the smallest interval that holds the window's positive examples.

    This is the positives-only tracker of Kuh, Petsche & Rivest (1991). With several features there
    is an interval for each, and a row must lie in all of them. While the concept stays still or
    only grows, it gives no false positives. When the concept shrinks or moves, stale positives
    mislead it for up to one window, and so does a single wrong label: for noisy labels, put a
    shallow tree in a :class:`~skdrift.SlidingWindowClassifier` instead.

    A missing value does not put its row outside. `predict_proba` gives 1 for the predicted class
    and 0 for the other: the tracker has no finer view.

    Parameters
    ----------
    window : int or None, default=None
        The number of rows kept, positive or not. With None it is
        :func:`skdrift.theory.pac_window` of `epsilon` and `delta`, which are otherwise unused,
        for the VC dimension ``2 * n_features``.
    epsilon : float, default=0.1
        The error allowed.
    delta : float, default=0.1
        The probability allowed for a larger error.
    pos_label : int, bool, str or None, default=None
        The class inside the interval. None takes the greater of the two.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        At most two classes. While only one is known it is always predicted, so declare both to
        learn from positive examples alone.
    window_ : int
        The number of rows that the window holds when full.
    n_samples_seen_ : int
        The number of rows learnt. Weight 0 skips a row, and all other weights count alike.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the first batch had names that are all strings.

    See Also
    --------
    skdrift.theory.interval_error : Its mean error on a concept that stays still.
    skdrift.streams.DriftingInterval : A stream to try it on.

    Examples
    --------
    >>> from skdrift import IntervalTracker
    >>> model = IntervalTracker(window=3).fit([[0.2], [0.9], [0.5]], [1, 0, 1])
    >>> model.lower_, model.upper_
    (array([0.2]), array([0.5]))

    The next row pushes the oldest out of the window:

    >>> model.partial_fit([[0.6]], [1]).predict([[0.3], [0.55]])
    array([0, 1])
    """

    _positive: int | None  # The index of the positive class in `classes_`, once it is there.

    def __init__(
        self,
        window: int | None = None,
        *,
        epsilon: float = 0.1,
        delta: float = 0.1,
        pos_label: Any = None,
    ) -> None:
        self.window = window
        self.epsilon = epsilon
        self.delta = delta
        self.pos_label = pos_label

    @property
    def lower_(self) -> np.ndarray:
        """The lower end for each feature; +inf while the window has no positive example."""
        return self._hypothesis().lower.copy()

    @property
    def upper_(self) -> np.ndarray:
        """The upper end for each feature; −inf while the window has no positive example."""
        return self._hypothesis().upper.copy()

    def _predict_codes(self, hypothesis: _Box, rows: np.ndarray) -> np.ndarray:
        if self._positive is None or len(self.classes_) == 1:
            return np.zeros(len(rows), dtype=np.int64)
        lower, upper = hypothesis
        outside = ((rows < lower) | (rows > upper) | (lower > upper)).any(axis=1)
        return np.where(outside, 1 - self._positive, self._positive)

    def _vc_dimension(self, n_features: int) -> int:
        return 2 * n_features

    def _learn_batch(self, batch: Batch) -> None:
        classes = batch.targets.classes.tolist()
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. An interval has an inside and an "
                f"outside, and the labels make {len(classes)} classes, starting {classes[:3]}."
            )
        label = classes[-1] if self.pos_label is None and classes else self.pos_label
        positive = classes.index(label) if label in classes else None
        if positive is None and len(classes) == 2:
            raise ValueError(f"pos_label must be one of {classes}; got {self.pos_label!r}.")
        if self._slide(batch) or positive != self._positive:
            self._positive, self._memo = positive, []

    def _form_hypothesis(self) -> _Box:
        positives = self._rows[self._codes == self._positive]
        lower = np.fmin.reduce(positives, initial=np.inf)
        upper = np.fmax.reduce(positives, initial=-np.inf)
        if len(positives):  # A feature that is missing from all of them sets no bound.
            unseen = lower > upper
            lower[unseen], upper[unseen] = -np.inf, np.inf
        return _Box(lower, upper)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags


publish("skdrift", IntervalTracker)
