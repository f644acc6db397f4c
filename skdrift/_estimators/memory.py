"""The base of the memory-based trackers, whose whole state is a window of the latest rows."""

import copy
from abc import abstractmethod
from typing import Any, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from skdrift._engine.design import MAX_BYTES
from skdrift._estimators.base import OnlineClassifier, check_whole
from skdrift._parameters import check_integer, check_number
from skdrift._schema.names import feature_names
from skdrift._schema.stored_frame import StoredFrame
from skdrift._schema.tables import check_rows
from skdrift._targets.labels import Targets, check_length, check_targets, to_vector
from skdrift.theory._pac import pac_window

Hypothesis = TypeVar("Hypothesis")
Stored: TypeAlias = Any  # An array, a CSR matrix or a StoredFrame.


class Batch(NamedTuple):
    """Checked input."""

    rows: Stored
    targets: Targets
    first: bool  # Whether to forget everything before learning it.
    whole: bool  # Whether it came to `fit`.


class MemoryClassifier(OnlineClassifier, Generic[Hypothesis]):
    """A classifier whose hypothesis is a function of the latest rows and of nothing else.

    Learning only slides the window. The hypothesis is worked out when first needed, remembered
    until the window moves, and left out of pickles. So the cuts between batches cannot matter,
    and a prediction changes nothing that can be seen.
    """

    window: int | None
    epsilon: float
    delta: float

    window_: int
    _declared: bool
    n_samples_seen_: int
    _rows: Stored
    _n_waiting = 0  # So many of them, the latest, enter the window only when it next moves.
    _dates_as_numbers: bool  # How `read_table` is to read this stream.
    _codes: np.ndarray  # The position in `classes_` of each row's label.
    _weights: np.ndarray
    _memo: list[Hypothesis]  # Empty until the hypothesis is needed.

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each row: the most probable, where there are probabilities."""
        now = self._view()
        rows = now._check_query(X)
        return now.classes_[now._predict_codes(now._hypothesis(), rows) if rows.shape[0] else []]

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class for each row, in the order of ``classes_``."""
        now = self._view()
        rows = now._check_query(X)
        if not rows.shape[0]:
            return np.zeros((0, len(now.classes_)))
        return now._probabilities(now._hypothesis(), rows)

    @abstractmethod
    def _predict_codes(self, hypothesis: Hypothesis, rows: Stored) -> np.ndarray:
        """Return the position in `classes_` of each row's class."""

    def _probabilities(self, hypothesis: Hypothesis, rows: Stored) -> np.ndarray:
        return np.eye(len(self.classes_))[self._predict_codes(hypothesis, rows)]

    def _has_probabilities(self) -> bool:
        return True

    @abstractmethod
    def _vc_dimension(self, n_features: int) -> int:
        """Return the VC dimension from which a window is derived."""

    @abstractmethod
    def _form_hypothesis(self) -> Hypothesis:
        """Return the hypothesis for the present window."""

    @abstractmethod
    def _learn_batch(self, batch: Batch) -> None:
        """Call `_slide`, or raise. This is a draft, which is dropped if it raises."""

    def _check_first_rows(self, X: Any) -> Stored:
        """Read the first rows of a stream, which set how all of it is kept."""
        return check_rows(X)

    def _last_move(self, n_seen: int) -> int:
        """Return how many of `n_seen` rows had come when the window last moved."""
        return n_seen

    def _stores_sparse(self, first_rows: Stored) -> bool:
        """Return whether a stream that starts with these rows is kept as a CSR matrix."""
        return False

    def _check_parameters(self) -> None:
        if self.window is not None:
            check_integer("window", self.window, 1)
        check_number("epsilon", self.epsilon, 0, 1, closed="()")
        check_number("delta", self.delta, 0, 1, closed="()")

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, *, whole: bool) -> None:
        self._check_parameters()
        y, first = to_vector(y), whole or "classes_" not in self.__dict__
        rows = self._check_first_rows(X) if first else self._check_more_rows(X, to_learn=True)
        check_length(rows.shape[0], y)
        known, declared = (np.empty(0), False) if first else (self.classes_, self._declared)
        targets = check_targets(y, sample_weight, None, known, declared, classes)
        if whole:
            check_whole(targets, rows.shape[1])
        draft = self._view()
        if first:
            draft._record_columns(rows.shape[1], feature_names(X))
            draft._dates_as_numbers = False
        draft._learn_batch(Batch(rows, targets, first, whole))
        self.__dict__ = draft.__dict__

    def _view(self) -> Self:
        """Return the classifier as it is now, which learning by this one will not change.

        Learning replaces arrays and never writes to them, so that they can be shared.
        """
        view = object.__new__(type(self))
        view.__dict__ = self.__dict__.copy()
        return view

    def _check_more_rows(self, X: Any, *, to_learn: bool) -> Stored:
        self._check_names(X)
        if isinstance(self._rows, StoredFrame):
            table = self._rows.read_table(X)
            self._check_width(table.n_columns)
            return self._rows.convert(X, table, settle=to_learn)
        rows = check_rows(X, dates_as_numbers=self._dates_as_numbers)
        self._check_width(rows.shape[1])
        return rows

    def _slide(self, batch: Batch) -> bool:
        """Accept a batch, and return whether the hypothesis has to be formed anew."""
        first, targets = batch.first, batch.targets
        is_sparse = self._stores_sparse(batch.rows) if first else sparse.issparse(self._rows)
        size = self._window_size(batch.rows.shape[1], is_sparse)
        code_of = {label: code for code, label in enumerate(targets.classes.tolist())}

        def codes_of(labels: list[Any]) -> np.ndarray:
            # A label that has come only with weight 0 is no class, and its rows are not kept.
            return np.array([code_of.get(label, -1) for label in labels], dtype=np.int64)

        learnt = np.flatnonzero(targets.weights)
        n_before, n_old = (0, 0) if first else (self.n_samples_seen_, len(self._codes))
        n_seen = n_before + len(learnt)
        moved = first or self._last_move(n_seen) > n_before
        n_waiting = n_seen - self._last_move(n_seen) if moved else self._n_waiting + len(learnt)
        # The rows to keep, counting the old and then the new. A waiting row that is a whole window
        # back would be too old at the next move.
        total = n_old + len(learnt)
        end = total - n_waiting
        kept = np.r_[max(end - size, 0) : end, max(end, total - size) : total]
        old, new = kept[kept < n_old], learnt[kept[kept >= n_old] - n_old]

        rows = _as_stored(batch.rows[new], is_sparse)
        codes, weights = codes_of(targets.labels)[targets.positions[new]], targets.weights[new]
        if not first:
            rows = _stacked(self._rows[old], rows)
            codes = np.concatenate([codes_of(self.classes_.tolist())[self._codes[old]], codes])
            weights = np.concatenate([self._weights[old], weights])
        stale = (
            moved
            or (size, len(code_of)) != (self.window_, len(self.classes_))
            or getattr(rows, "columns", None) != getattr(self._rows, "columns", None)
        )
        self._declared, self.classes_ = targets.declared, targets.classes
        self._rows, self._codes, self._weights = rows, codes, weights
        self.window_, self.n_samples_seen_, self._n_waiting = size, n_seen, min(n_waiting, size)
        if stale:
            self._memo = []
        return stale

    def _window_size(self, n_features: int, is_sparse: bool) -> int:
        if self.window is None:
            size = pac_window(self.epsilon, self.delta, self._vc_dimension(n_features))
        else:
            size = int(self.window)
        # Each row has a code and a weight. How many values a sparse one will hold is unknown.
        n_bytes = 8 * size * (2 if is_sparse else 2 + n_features)
        if n_bytes > MAX_BYTES:
            raise ValueError(
                f"A window of {size:,} rows of {n_features:,} features would take "
                f"{n_bytes / 2**30:,.1f} GiB, and the limit is {MAX_BYTES // 2**30} GiB. "
                f"Set window to fewer rows."
            )
        return size

    def _hypothesis(self) -> Hypothesis:
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()
        view = self._view()
        if not view._memo:
            view._memo.append(view._form_hypothesis())
        return view._memo[0]

    def _check_query(self, X: Any) -> Stored:
        """Return the rows to be predicted, in the layout of the window."""
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()
        rows = self._check_more_rows(X, to_learn=False)
        return _as_stored(rows, sparse.issparse(self._rows))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Share the window, and copy the hypothesis, which may have taken long to fit."""
        new = memo[id(self)] = self._view()
        for name in new.__dict__.keys() - {"_rows", "_codes", "_weights"}:
            new.__dict__[name] = copy.deepcopy(new.__dict__[name], memo)
        return new

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        state.pop("_memo", None)
        rows: Any = state.get("_rows")
        if sparse.issparse(rows):
            state["_rows"] = rows.data, rows.indices, rows.indptr
        elif isinstance(rows, StoredFrame):
            state["_rows"] = rows.to_state()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_rows" in state:
            self._memo = []
            if isinstance(self._rows, tuple):
                shape = len(self._codes), self.n_features_in_
                self._rows = sparse.csr_array(tuple(map(np.array, self._rows)), shape=shape)
            elif isinstance(self._rows, dict):
                self._rows = StoredFrame.from_state(self._rows)


def _stacked(older: Stored, newer: Stored) -> Stored:
    if isinstance(newer, StoredFrame):
        return newer.after(older)
    if sparse.issparse(newer):
        return _as_stored(sparse.vstack([older, newer]), is_sparse=True)
    return np.vstack([older, newer])


def _as_stored(rows: Stored, is_sparse: bool) -> Stored:
    """Give rows the one layout and type in which a hypothesis sees them."""
    if isinstance(rows, StoredFrame):
        return rows
    if not is_sparse:
        return np.ascontiguousarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=float)
    rows = sparse.csr_array(rows, dtype=float, copy=True)
    rows.eliminate_zeros()
    if max(rows.nnz, *rows.shape) < 2**31:  # Many estimators refuse wider indices.
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows
