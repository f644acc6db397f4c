"""The base of the memory-based trackers, whose whole state is a window of the latest rows."""

from abc import abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from skdrift._core.learner import MAX_BYTES
from skdrift._core.runner import Rows
from skdrift._data.labels import Targets, check_length, check_targets, to_vector
from skdrift._data.parameters import check_integer, check_number
from skdrift._data.tables import check_rows, feature_names
from skdrift._estimators.base import OnlineClassifier, check_whole
from skdrift.theory._pac import pac_window

Hypothesis = TypeVar("Hypothesis")


class Batch(NamedTuple):
    """Checked input."""

    rows: Rows
    targets: Targets
    names: np.ndarray | None  # `feature_names_in_`, on a first batch.
    first: bool  # Whether to forget everything before learning it.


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
    _rows: Rows
    _codes: np.ndarray  # The place in `classes_` of each row's label.
    _weights: np.ndarray
    _memo: list[Hypothesis]  # Empty until the hypothesis is needed.

    @abstractmethod
    def _vc_dimension(self, n_features: int) -> int:
        """Return the VC dimension from which a window is derived."""

    @abstractmethod
    def _form_hypothesis(self) -> Hypothesis:
        """Return the hypothesis for the present window."""

    @abstractmethod
    def _learn_batch(self, batch: Batch) -> None:
        """Raise whatever is left to raise, and then call `_slide`."""

    def _stores_sparse(self, first_rows: Rows) -> bool:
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
        rows = check_rows(X) if first else self._check_more_rows(X)
        check_length(rows.shape[0], y)
        known, declared = (np.empty(0), False) if first else (self.classes_, self._declared)
        targets = check_targets(y, sample_weight, None, known, declared, classes)
        if whole:
            check_whole(targets, rows.shape[1])
        self._learn_batch(Batch(rows, targets, feature_names(X) if first else None, first))

    def _check_more_rows(self, X: Any) -> Rows:
        self._check_names(X)
        rows = check_rows(X)
        self._check_width(rows.shape[1])
        return rows

    def _accept(self, batch: Batch) -> None:
        if batch.first:
            self._record_columns(batch.rows.shape[1], batch.names)
        self._declared, self.classes_ = batch.targets.declared, batch.targets.classes

    def _slide(self, batch: Batch) -> bool:
        """Accept a batch, and return whether the hypothesis has to be formed anew."""
        is_sparse = self._stores_sparse(batch.rows) if batch.first else sparse.issparse(self._rows)
        size = self._window_size(batch.rows.shape[1], is_sparse)
        place = {label: code for code, label in enumerate(batch.targets.classes.tolist())}

        def codes_of(labels: list[Any]) -> np.ndarray:
            # A label that has come only with weight 0 is no class, and its rows are not kept.
            return np.array([place.get(label, -1) for label in labels], dtype=np.int64)

        learnt = np.flatnonzero(batch.targets.weights)
        kept = learnt[-size:]
        rows = _as_stored(batch.rows[kept], is_sparse)
        codes, weights = (
            codes_of(batch.targets.labels)[batch.targets.positions[kept]],
            batch.targets.weights[kept],
        )
        n_seen = len(learnt)
        if not batch.first:
            if not n_seen and size == self.window_ and len(place) == len(self.classes_):
                self._accept(batch)
                return False
            old = slice(max(len(self._codes) + len(kept) - size, 0), None)
            stack = sparse.vstack if is_sparse else np.vstack
            rows = _as_stored(stack([self._rows[old], rows]), is_sparse)
            codes = np.concatenate([codes_of(self.classes_.tolist())[self._codes[old]], codes])
            weights = np.concatenate([self._weights[old], weights])
            n_seen += self.n_samples_seen_
        self._accept(batch)
        self._rows, self._codes, self._weights, self._memo = rows, codes, weights, []
        self.window_, self.n_samples_seen_ = size, n_seen
        return True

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
        if not self._memo:
            self._memo.append(self._form_hypothesis())
        return self._memo[0]

    def _check_query(self, X: Any) -> Rows:
        """Return a copy of the rows to be predicted, in the layout of the window."""
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()
        return _as_stored(self._check_more_rows(X).copy(), sparse.issparse(self._rows))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_memo", None)
        if sparse.issparse(state.get("_rows")):
            state["_rows"] = self._rows.data, self._rows.indices, self._rows.indptr
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_rows" in state:
            self._memo = []
            if isinstance(self._rows, tuple):
                shape = len(self._codes), self.n_features_in_
                self._rows = sparse.csr_array(tuple(map(np.array, self._rows)), shape=shape)


def _as_stored(rows: Rows, is_sparse: bool) -> Rows:
    """Give rows the one layout and type in which a hypothesis sees them. They may be changed."""
    if not is_sparse:
        return np.ascontiguousarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=float)
    rows = sparse.csr_array(rows, dtype=float)
    rows.eliminate_zeros()
    if max(rows.nnz, *rows.shape) < 2**31:  # Many estimators refuse wider indices.
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows
