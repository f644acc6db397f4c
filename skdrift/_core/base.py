"""What all learners share: running blocks of rows through a kernel, growing, and saving."""

import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from skdrift._core import scaler
from skdrift._core.jit import specialised
from skdrift._core.ledger import (
    BALANCED,
    DIMENSION,
    ERROR_RATE,
    FIT_INTERCEPT,
    ROWS,
    SPARSE,
    STANDARDIZE,
    Floats,
    Integers,
    new_ledger,
)
from skdrift._core.loop import Loop

Rows = Any  # A 2-D numeric array of any layout, or a CSR matrix in canonical form.

# Sparse rows up to this width are made dense, and so give the very same model as dense rows.
MAX_NARROW = 1024
MAX_BYTES = 4 * 2**30

# A kernel cannot be interrupted, so it is given about this many values or operations at a time.
_CHUNK_VALUES = 2**20
_CHUNK_OPERATIONS = 2**26

_NO_CODES = np.empty(0, dtype=np.int64)
_NO_WEIGHTS = np.empty(0)
_NO_OUT = np.empty((0, 0))


def n_heads(n_slots: int) -> int:
    """Return how many linear units tell `n_slots` classes apart: one each, or one for two."""
    return 1 if n_slots <= 2 else n_slots


class _Space(threading.local):
    """Scratch space that starts with a row's probabilities. Each thread gets its own."""

    def __init__(self, size: int, n_slots: int) -> None:
        self.array = np.empty(size)
        self.read: Callable[[], Any] = self.array[:n_slots].data.tolist


class Learner(ABC):
    """A linear model that owns its arrays and learns rows in order.

    Classes are coded 0, 1, ... in the order in which they appear, and there are slots for at
    least two. Input is taken on trust, and codes, weights and `out` must be contiguous int64 or
    float64 arrays: checking is the job of the faces.

    Attributes
    ----------
    state : tuple of ndarray
        The ledger, the classes' shares, the scaler's columns, and then the subclass's arrays.
        Growth replaces the tuple in one assignment, so an interrupt cannot split it.
    """

    #: Names the subclass's arrays.
    Arrays: ClassVar[Any]

    state: tuple[Floats, ...]
    n_features: int
    sparse: bool

    def __init__(
        self, n_features: int, *, standardize: bool, fit_intercept: bool, sparse: bool
    ) -> None:
        self.n_features = n_features
        self.sparse = sparse
        self.check_size(n_features, 2)
        ledger = new_ledger(standardize=standardize, fit_intercept=fit_intercept, sparse=sparse)
        columns = scaler.zero_columns(n_features, ledger)
        self._set_state(ledger, np.zeros(2), columns, *self._new_arrays())

    def learn(self, rows: Rows, codes: Integers, weights: Floats, out: Floats = _NO_OUT) -> None:
        """Learn the rows of positive weight; `out` gets each row's probabilities from before."""
        self._run(rows, codes, weights, out, False)

    def score(self, rows: Rows, raw: bool = False) -> Floats:
        """Return a probability for each row and slot or, if `raw`, a decision score."""
        out = np.empty((rows.shape[0], len(self.state[1])))
        self._run(rows, _NO_CODES, _NO_WEIGHTS, out, raw)
        return out

    @functools.cached_property
    def run_packed(self) -> Callable[[bytes, int, float], list[float]]:
        """`Loop.run_one`: give a dense row's probabilities, if it is finite, and learn it."""
        loop, state = self._loop_for(), self.state
        space = _Space(loop.space_for_one(state, self.n_features), self.n_slots)
        run = specialised(loop.run_one, state, b"", space.array, 0, 0.0)
        # Unlike a partial, a lambda hides the compiler from river's measure of a model's memory.
        return lambda packed, code, weight: (
            space.read() if run(state, packed, space.array, code, weight) else []
        )

    def run_entries(self, entries: dict[int, float], code: int, weight: float) -> list[float]:
        """Do the same, in either layout, for a row given as its non-zeros by column."""
        if not self.sparse:
            row = np.zeros(self.n_features)
            for column, value in entries.items():
                row[column] = value
            return self.run_packed(row.tobytes(), code, weight)
        columns, out = sorted(entries), np.empty((1, self.n_slots))
        values = np.array([entries[column] for column in columns], dtype=float)
        flat = values, np.array([0, len(columns)], np.int64), np.array(columns, dtype=np.int64)
        self._kernel(*flat, np.full(1, code, np.int64), np.full(1, weight, float), out, False)
        return out.tolist()[0]

    @functools.cached_property
    def _kernel(self) -> Callable[..., None]:
        layout = (_NO_CODES, _NO_CODES) if self.sparse else (None, None)
        examples = _NO_WEIGHTS, *layout, _NO_CODES, _NO_WEIGHTS, _NO_OUT, False
        run, state = specialised(self._loop_for().run, self.state, *examples), self.state
        return lambda *arguments: run(state, *arguments)

    def _run(self, rows: Rows, codes: Integers, weights: Floats, out: Floats, raw: bool) -> None:
        n_rows = rows.shape[0]
        size = n_rows if n_rows < 2 else self._chunk_size(rows)
        if n_rows <= size:
            self._kernel(*self._flatten(rows), codes, weights, out, raw)
            return
        for start in range(0, n_rows, size):
            part = slice(start, start + size)
            flat = self._flatten(rows[part])
            self._kernel(*flat, codes[part], weights[part], out[part], raw)

    def _chunk_size(self, rows: Rows) -> int:
        width = 1 + self.n_features
        if self.sparse and not isinstance(rows, np.ndarray):
            width = 1 + rows.nnz // rows.shape[0]
        per_value = sum(array.size for array in self.state) // (1 + self.n_features)
        return max(1, min(_CHUNK_VALUES, _CHUNK_OPERATIONS // (1 + per_value)) // width)

    def _flatten(self, rows: Rows) -> tuple[Floats, Integers | None, Integers | None]:
        """Give the kernel rows in the learner's layout, in the one set of types it is built for."""
        if isinstance(rows, np.ndarray):
            if not self.sparse:
                if rows.dtype != np.float64 or not rows.flags.carray:
                    rows = rows.astype(np.float64, order="C")
                return rows.ravel(), None, None
            row_of, indices = np.nonzero(rows)
            values, starts = rows[row_of, indices], np.searchsorted(row_of, range(len(rows) + 1))
        elif self.sparse:
            values, starts, indices = rows.data, rows.indptr, rows.indices
        else:
            return self._flatten(rows.toarray())
        return values.astype(np.float64), starts.astype(np.int64), indices.astype(np.int64)

    def check_size(self, n_features: int, n_classes: int) -> None:
        """Refuse a size that would not fit, before anything is allocated."""
        size = 8 * self._n_floats(n_features + 1, n_heads(n_classes))
        if size > MAX_BYTES:
            raise ValueError(
                f"A model of {n_features:,} features and {max(n_classes, 2):,} classes would take "
                f"{size / 2**30:,.1f} GiB, and the limit is {MAX_BYTES // 2**30} GiB. "
                f"{self._way_out()}"
            )

    def grow_classes(self, n_classes: int) -> None:
        """Make room for `n_classes` classes, keeping what is known of the earlier ones."""
        while self.n_slots < n_classes:
            ledger, shares, columns = self.state[:3]
            self._set_state(ledger, np.append(shares, 0.0), columns, *self._with_new_class())

    def grow_features(self, n_features: int) -> None:
        """Append columns, taken to have been zero so far, to make `n_features` in all."""
        ledger, shares, columns = self.state[:3]
        columns = np.hstack([columns, scaler.zero_columns(n_features - self.n_features, ledger)])
        self._set_state(ledger, shares, columns, *self._with_width(n_features + 1))

    def turn_sparse(self, typical_length: int) -> None:
        """Change to the sparse layout, for rows of about `typical_length` non-zeros.

        The columns are standardised in another way from then on, so the weights are re-expressed
        to give the same predictions.
        """
        old_ledger, shares, old_columns = self.state[:3]
        ledger = old_ledger.copy()
        ledger[SPARSE], ledger[DIMENSION] = True, typical_length + 1
        columns = scaler.of_non_zeros(ledger, old_columns)
        old_centre, old_scale = scaler.affine_map(old_ledger, old_columns)
        centre, scale = scaler.affine_map(ledger, columns)
        gain, shift = scale / old_scale, (centre - old_centre) / old_scale
        self._set_state(ledger, shares, columns, *self._re_expressed(gain, shift, ledger))

    def linear_model(self) -> tuple[Floats, Floats]:
        """Return the coefficients and intercept of each slot, in the user's units."""
        centre, scale = scaler.affine_map(self.state[0], self.state[2])
        weights = self._weights()
        if len(weights) == 1:
            weights = np.vstack([-weights, weights])
        coefficients = weights[:, 1:] / scale
        return coefficients, weights[:, 0] - (weights[:, 1:] * (centre / scale)).sum(axis=1)

    def balance(self, balanced: bool) -> None:
        """Say whether to weigh each row by the inverse of its class's running share."""
        self.state[0][BALANCED] = balanced

    @property
    def arrays(self) -> Any:
        """The subclass's arrays, by name."""
        return self.Arrays(*self.state[3:])

    @property
    def n_slots(self) -> int:
        return len(self.state[1])

    @property
    def n_rows(self) -> int:
        return int(self.state[0][ROWS])

    @property
    def error_rate(self) -> float:
        return float(self.state[0][ERROR_RATE])

    @property
    def layout(self) -> dict[str, Any]:
        """The options that the arrays depend on, and which therefore cannot change."""
        ledger = self.state[0]
        return {"standardize": ledger[STANDARDIZE], "fit_intercept": ledger[FIT_INTERCEPT]}

    def export(self) -> dict[str, Any]:
        """Return the whole learner as plain arrays and public objects."""
        return dict(zip(self._names(), self.state, strict=True))

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        """Undo `export`. Arrays are copied, since they may be read-only or shared."""
        learner = cls.__new__(cls)
        learner._restore_options(saved)
        learner._set_state(*(np.array(saved[name], dtype=float) for name in cls._names()))
        return learner

    @classmethod
    def _names(cls) -> tuple[str, ...]:
        return ("ledger", "shares", "columns", *cls.Arrays._fields)

    def _set_state(self, ledger: Floats, shares: Floats, columns: Floats, *arrays: Floats) -> None:
        columns = np.asarray(columns, order=scaler.memory_order(ledger))
        state = ledger, shares, columns, *map(np.ascontiguousarray, arrays)
        for stale in ("run_packed", "_kernel"):
            self.__dict__.pop(stale, None)
        n_features = self._width(self.Arrays(*arrays)) - 1
        self.state, self.n_features, self.sparse = state, n_features, bool(ledger[SPARSE])

    def _way_out(self) -> str:
        return "Use fewer columns (a smaller n_features, if they are hashed) or fewer classes."

    @property
    @abstractmethod
    def noise(self) -> float:
        """The estimated probability that a label is wrong."""

    @property
    @abstractmethod
    def lam(self) -> float:
        """λ, the tangent of the estimated angle between the weights and the concept."""

    @abstractmethod
    def _n_floats(self, width: int, heads: int) -> int:
        """Return the size of the subclass's arrays; `width` counts the intercept."""

    @abstractmethod
    def _width(self, arrays: Any) -> int:
        """Return the number of weights in a head."""

    @abstractmethod
    def _loop_for(self) -> Loop:
        """Return the learner's kernels."""

    @abstractmethod
    def _new_arrays(self) -> Any:
        """Return the arrays of a learner that has seen nothing."""

    @abstractmethod
    def _with_new_class(self) -> Any:
        """Return the arrays, grown by one class."""

    @abstractmethod
    def _with_width(self, width: int) -> Any:
        """Return the arrays, grown to `width` weights a head."""

    @abstractmethod
    def _re_expressed(self, gain: Floats, shift: Floats, ledger: Floats) -> Any:
        """Return the arrays for sparse inputs z, where the old inputs were gain·z + shift."""

    @abstractmethod
    def _weights(self) -> Floats:
        """Return the weights of each head on standardised rows, intercept first."""

    @abstractmethod
    def _restore_options(self, saved: dict[str, Any]) -> None:
        """Take back whatever the subclass added to `export`."""
