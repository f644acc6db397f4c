"""The river face of the linear classifiers."""

import math
import operator
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from river import base
from sklearn.base import clone

from skdrift._core.base import MAX_NARROW
from skdrift._core.ledger import Floats
from skdrift._data.arrays import check_rows, check_weights, is_numeric_frame
from skdrift._data.labels import check_class_count, check_label, to_vector
from skdrift._data.parameters import check_number
from skdrift._estimators.drift_classifier import DriftClassifier
from skdrift._estimators.linear import LinearClassifier
from skdrift._persistence import stamp, unstamp
from skdrift.river._features import Entries, Vocabulary

if TYPE_CHECKING:
    import pandas as pd


def _report(name: str) -> property:
    doc = "As for the estimator, if it has it."
    return property(operator.attrgetter(f"_learner.{name}"), doc=doc)


class RiverClassifier(base.MiniBatchClassifier):
    """Any of skdrift's linear classifiers, as a native river classifier.

    Features are the keys of a dict, and may come and go. An absent key is 0, None or NaN is
    missing, a string is a category, and a key that has never been learnt is ignored. Classes are
    added as they appear. No scaler or encoder is needed in front of it.

    Parameters
    ----------
    estimator : classifier, default=None
        :class:`~skdrift.DriftClassifier`, which is the default, or one of the perceptrons. Only
        its parameters are used: it is never changed, and what it has learnt is not taken over.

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

    def __init__(self, estimator: LinearClassifier | None = None) -> None:
        if not isinstance(estimator, LinearClassifier | None):
            raise TypeError(
                f"estimator must be a DriftClassifier or one of skdrift's perceptrons; "
                f"got {estimator!r}."
            )
        self.estimator = estimator
        self._template = DriftClassifier() if estimator is None else clone(estimator)
        self._template._check_parameters()
        self._learner = self._template._new_learner(0, sparse=False)
        self._vocabulary = Vocabulary([])
        self._codes: dict[Any, int] = {}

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
        class_weight = self._template.class_weight
        if class_weight is not None and not isinstance(class_weight, str):
            w *= float(class_weight.get(y, 1.0))
        code, packed = self._codes.get(y), self._vocabulary.pack(x)
        if code is not None and packed and self._learner.run_packed(packed, code, w):
            return

        entries = self._vocabulary.read(x, grow=True)
        if code is None:
            y = check_label(y, "y")
        if w > 0:
            if entries.new or code is None:
                self._grow(entries, y)
            self._learner.run_entries(entries.values, self._codes[y], w)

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
        packed = self._vocabulary.pack(x)
        by_slot = packed and self._learner.run_packed(packed, 0, 0.0)
        if not by_slot:
            by_slot = self._learner.run_entries(self._vocabulary.read(x, grow=False).values, 0, 0.0)
        if len(self._codes) == 2:  # The usual case, at a third of the cost.
            first, second = self._codes
            return {first: by_slot[0], second: by_slot[1]}
        return dict(zip(self._codes, by_slot if len(self._codes) > 1 else [1.0], strict=False))

    def learn_many(self, X: "pd.DataFrame", y: "pd.Series", w: Any = 1.0) -> None:
        """Learn the rows of a frame as :meth:`learn_one` would, or refuse them all.

        Parameters
        ----------
        X : DataFrame
            The features, by column name.
        y : Series
            The labels.
        w : float or Series, default=1.0
            The weights.
        """
        labels, weights = to_vector(y).tolist(), check_weights(w, len(X))
        if len(labels) != len(X):
            raise ValueError(f"X has {len(X)} rows and y has {len(labels)}.")
        growing = self._check_growth(X, labels, weights)
        if not self._reads_as_block(X):
            for x, label, weight in zip(_records(X), labels, weights.tolist(), strict=True):
                self.learn_one(x, label, weight)
            return

        values, factors = check_rows(X), self._template._class_weights(labels)
        weighted = weights if factors is None else weights * factors
        for row, stop in zip(growing, [*growing[1:], len(X)], strict=False):
            self.learn_one(
                dict(zip(X.columns, values[row], strict=True)), labels[row], weights[row]
            )
            rest = slice(row + 1, stop)
            codes = np.array([self._codes.get(label, 0) for label in labels[rest]], dtype=np.int64)
            self._learner.learn(self._as_block(X, values[rest]), codes, weighted[rest])

    def predict_proba_many(self, X: "pd.DataFrame") -> "pd.DataFrame":
        """Return the probabilities for the rows of a frame.

        Parameters
        ----------
        X : DataFrame
            The features, by column name.

        Returns
        -------
        DataFrame
            A column for each class met so far.
        """
        import pandas as pd

        if len(self._codes) > 1 and self._reads_as_block(X):
            given: Any = self._learner.score(self._as_block(X, check_rows(X)))
        else:
            given = [list(self.predict_proba_one(x).values()) for x in _records(X)]
        return pd.DataFrame(given, columns=list(self._codes), index=getattr(X, "index", None))

    def predict_many(self, X: "pd.DataFrame") -> "pd.Series":
        """Return the most probable class for the rows of a frame, or None before any is met.

        Parameters
        ----------
        X : DataFrame
            The features, by column name.

        Returns
        -------
        Series
            The labels.
        """
        import pandas as pd

        given = self.predict_proba_many(X)
        if not self._codes:
            return pd.Series([None] * len(given), index=given.index)
        return pd.Series(given.columns[given.to_numpy().argmax(axis=1)], index=given.index)

    @property
    def weights(self) -> dict[Any, dict[Hashable, float]]:
        """For each class, the coefficient of each feature, or "key=value", in its own units."""
        by_slot = self._learner.linear_model()[0]
        names = [k if text is None else f"{k}={text}" for k, text in self._vocabulary.features]
        return {
            label: dict(zip(names, by_slot[code].tolist(), strict=False))
            for label, code in self._codes.items()
        }

    @property
    def intercepts(self) -> dict[Any, float]:
        """For each class, the intercept that goes with its `weights`."""
        return dict(zip(self._codes, self._learner.linear_model()[1].tolist(), strict=False))

    error_rate_ = _report("error_rate")
    lambda_ = _report("lam")
    noise_ = _report("noise")
    n_samples_seen_ = _report("n_rows")
    drift_rate_ = _report("drift_rate")
    change_points_ = _report("change_points")

    def _grow(self, entries: Entries, label: Any) -> None:
        """Make room for a row's new features and its label, or refuse and change nothing."""
        learner = self._learner
        n_classes = len(self._codes) + (label not in self._codes)
        width = len(self._vocabulary.features) + len(entries.new)
        if learner.sparse and width > learner.n_features:
            width += width // 2  # Spare columns cost a sparse row nothing, and growing copies all.
        check_class_count(n_classes)
        learner.check_size(width, n_classes)

        if width > learner.n_features:
            learner.grow_features(width)
        if not learner.sparse and width > max(MAX_NARROW, 2 * len(entries.values)):
            learner.turn_sparse(len(entries.values))
        learner.grow_classes(n_classes)
        self._vocabulary.extend(entries.new)
        self._codes.setdefault(label, len(self._codes))

    def _check_growth(self, X: "pd.DataFrame", labels: list[Any], weights: Floats) -> list[int]:
        """Check a batch, and return its first row to be learnt and those that bring a class."""
        factors = self._template._class_weights(labels)
        learnt = weights > 0 if factors is None else weights * factors > 0
        growing, classes = np.flatnonzero(learnt)[:1].tolist(), set(self._codes)
        for row, label in enumerate(labels):
            if label not in classes:
                check_label(label, f"in row {row} of y")
                if learnt[row]:
                    classes.add(label)
                    growing.append(row)
        check_class_count(len(classes))

        trial = Vocabulary(self._vocabulary.features)
        for row, x in enumerate(_records(X[:1] if self._reads_as_block(X) else X)):
            trial.extend(trial.read(x, grow=True, place=f" in row {row}").new)
        self._learner.check_size(len(trial.features), len(classes))
        return sorted(set(growing))

    def _reads_as_block(self, X: "pd.DataFrame") -> bool:
        """Return whether a frame can skip the dicts: it is numeric, and the layout is dense."""
        plain = len(self._vocabulary.numeric) == len(self._vocabulary.features)
        return plain and not self._learner.sparse and is_numeric_frame(X)

    def _as_block(self, X: "pd.DataFrame", values: Floats) -> Floats:
        columns = np.array([self._vocabulary.numeric.get(name, -1) for name in X.columns])
        block = np.zeros((len(values), self._learner.n_features))
        block[:, columns[columns >= 0]] = values[:, columns >= 0]
        return block

    def __getstate__(self) -> dict[str, Any]:
        plain = {"_learner": self._learner.export(), "_vocabulary": self._vocabulary.features}
        return stamp(self.__dict__ | plain)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unstamp(state, self))
        self._learner = self._template._learner_class.restore(state["_learner"])
        self._vocabulary, self._codes = Vocabulary(state["_vocabulary"]), dict(self._codes)


def _records(X: "pd.DataFrame") -> list[dict[Any, Any]]:
    if not hasattr(X, "columns"):
        raise TypeError(f"X must be a data frame; got {type(X).__name__}.")
    columns = {name: X[name].to_list() for name in X.columns}
    return [{name: values[row] for name, values in columns.items()} for row in range(len(X))]
