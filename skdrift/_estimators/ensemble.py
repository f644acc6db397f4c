"""The classifier for tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skdrift._estimators.pooled import PooledClassifier
from skdrift._experts.nonlinear.classes import Nonlinear
from skdrift._model.settings import Settings, check_seed, check_settings
from skdrift._persistence import publish


class DriftEnsembleClassifier(PooledClassifier):
    """Trees, neighbours, a network and linear filters that follow a changing concept, untuned.

    It is the most accurate of skdrift's classifiers, and the one for tables: columns may hold
    numbers, categories, ids, dates and free text, with gaps. Each expert is weighted by how well it
    predicted rows whose labels it had not seen. Where time or memory is scarce, use
    :class:`DriftClassifier`.

    Its memory is bounded, and includes recent training rows. So does its pickle.

    Parameters
    ----------
    delay : "auto" or int, default="auto"
        How many rows are predicted before the first of them is learnt; a rough figure is enough.
        "auto" takes it from the size of each call, so the same calls, and not merely the same
        rows, give the same model. It also mends calls that are sorted by label or repeat others.
    categorical_features : "from_dtype" or list of str or int, default="from_dtype"
        Category dtypes are always categories, and so are strings that are not free text. This names
        more such columns, for example integer ids, by name or by position.
    text_features : "auto" or list of str or int, default="auto"
        The columns of free text, whose words are learnt. "auto" takes those that hold sentences, or
        many different phrases. A list, of names or positions, means just those.
    estimators : list of (str, classifier), default=None
        Your own classifiers, as further experts. A clone of one with `partial_fit` learns along,
        and a :class:`~sklearn.frozen.FrozenEstimator` is only asked. Each needs `predict_proba`,
        and is given X as it comes.
    class_weight : dict or "balanced", default=None
        A weight for each label, or the inverse of each class's running share.
    random_state : int, RandomState or None, default=0
        Seeds the trees and the network.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen or declared, sorted.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the first batch had them.
    """

    def __init__(
        self,
        *,
        delay: int | str = "auto",
        categorical_features: str | Sequence[Any] = "from_dtype",
        text_features: str | Sequence[Any] = "auto",
        estimators: Sequence[tuple[str, Any]] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.delay = delay
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.estimators = estimators
        self.class_weight = class_weight
        self.random_state = random_state

    def _settings(self) -> Settings:
        seed, fixed = check_seed(self.random_state)
        names = "class_weight", "delay", "categorical_features", "text_features", "estimators"
        options = {name: getattr(self, name) for name in names}
        nonlinear = Nonlinear(seed, n_sampled=32_768, pace=256, n_units=64)
        return check_settings((*self._linear_experts(), nonlinear), **options, random_state=fixed)


publish("skdrift", DriftEnsembleClassifier)
