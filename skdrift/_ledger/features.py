"""The features of rows that have yet to be learnt, handed back in the container they came in."""

import copy
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skdrift._jit.arrays import Integers
from skdrift._ledger.digests import column_digests, item_digest, sparse_digests
from skdrift._ledger.slots import Slots
from skdrift._schema.arrays import refuse_lazy, to_array
from skdrift._schema.names import check_names, column_names, feature_names
from skdrift._schema.native import Column
from skdrift._schema.stored_frame import StoredFrame, first_frame
from skdrift._schema.tables import read_table

FRAME, DENSE, SPARSE, ITEMS = "a frame", "an array", "a sparse matrix", "a list of texts or dicts"


@dataclass(frozen=True)
class Form:
    """The container of the first rows, in which all are handed back."""

    container: str
    layout: StoredFrame | None = None  # The columns' kinds, where they may be other than numbers.
    names: list[Any] | None = None
    width: int = 1

    @classmethod
    def of(cls, X: Any) -> Self:
        if _holds_items(X):
            return cls(ITEMS)
        names, table = feature_names(X), read_table(X)
        if (frame := first_frame(X)) is not None:
            return cls(FRAME, replace(frame, values=[]), names, table.n_columns)
        if sparse.issparse(table.matrix):
            return cls(SPARSE, None, names, table.n_columns)
        blank = StoredFrame("numpy", list(range(table.n_columns)), [Column()] * table.n_columns, [])
        return cls(DENSE, blank, names, table.n_columns)

    def read(self, X: Any) -> tuple[Self, list[np.ndarray], np.ndarray]:
        """Check rows; return the form that they settle, arrays of them, and each row's hash."""
        if _holds_items(X) != (self.container == ITEMS):
            raise ValueError(f"X must be {self.container}, as the first rows were.")
        if self.container == ITEMS:
            items = np.fromiter(map(copy.copy, to_array(X, exact=True)), object)
            return self, [items], np.fromiter(map(item_digest, items), np.uint64)
        check_names(X, self.names, "Ledger", can_change=True)
        table = read_table(X) if self.layout is None else self.layout.read_table(X)
        if (width := table.n_columns) != self.width:
            raise ValueError(f"X has {width} features, but Ledger is expecting {self.width}.")
        if self.layout is None:
            if table.lists:
                raise ValueError("X must hold only numbers, since the first rows were sparse.")
            matrix = sparse.csr_array(table.matrix)
            parts = (np.split(part, matrix.indptr[1:-1]) for part in (matrix.data, matrix.indices))
            arrays = [np.fromiter(map(np.array, rows), object, matrix.shape[0]) for rows in parts]
            return self, arrays, sparse_digests(matrix)
        stored = self.layout.convert(X, table)
        digests = np.sum(list(map(column_digests, range(width), stored.columns, stored.values)), 0)
        return replace(self, layout=replace(stored, values=[])), stored.values, digests

    def restore(self, arrays: list[np.ndarray]) -> Any:
        """Undo `read`."""
        if self.container == ITEMS:
            return arrays[0].tolist()
        if self.layout is None:
            starts = np.cumsum([0, *map(len, arrays[0])], dtype=np.int32)
            entries = *map(np.concatenate, arrays), starts
            return sparse.csr_array(entries, shape=(len(arrays[0]), self.width))
        arrays = [a if a.dtype == object else a.astype(float) for a in arrays]
        if self.container == DENSE:
            return np.column_stack(arrays)
        # A column that was empty at first has NaN for those gaps, whatever it holds since.
        values = [
            array if column.is_numeric else np.where(array != array, np.array(None), array)
            for column, array in zip(self.layout.columns, arrays, strict=True)
        ]
        frame = replace(self.layout, values=values)
        return frame.to_native(frame.library, frame.levels(of_text=False))


@dataclass
class Features:
    """Stored rows, each in a slot."""

    form: Form | None = None
    slots: Slots = field(default_factory=Slots)
    last_change: dict[str, Any] | None = None  # The latest arguments of `change_columns`.

    def in_order(self, X: Any) -> Any:
        """Return a frame with its columns in the stored order, if they have ever been changed."""
        names = self.form.names if self.form and self.last_change else None
        if not names or Counter(column_names(X) or ()) != Counter(names):
            return X
        return nw.from_native(X)[:, names].to_native()

    def change_columns(self, names: list[str], drop: list[str]) -> None:
        """Keep the columns that are not dropped, add empty ones, and give them all these names."""
        if (form := self.form) is None or form.layout is None:
            return
        kept = [j for j, name in enumerate(form.layout.names) if name not in drop]
        arrays, columns = [self.slots[j] for j in kept], [form.layout.columns[j] for j in kept]
        for _ in names[len(kept) :]:
            arrays.append(np.full(self.slots.end, np.nan, np.float16))
            columns.append(Column())
        self.slots.arrays = dict(enumerate(arrays))
        layout = replace(form.layout, names=names, columns=columns)
        self.form = Form(FRAME, layout, names, len(names))

    def sample(self) -> Any:
        """Return one stored row of a frame, or one of gaps if there is none."""
        assert self.form is not None
        if len(used := np.setdiff1d(np.arange(self.slots.end), self.slots.free)):
            return self.take(used[:1])
        return self.form.restore([np.full(1, np.nan)] * self.form.width)

    def add(self, form: Form, arrays: list[np.ndarray]) -> Integers:
        """Keep what `Form.read` has returned, and return the rows' slots."""
        self.form = form
        return self.slots.add(len(arrays[0]), dict(enumerate(map(_narrowed, arrays))))

    def take(self, slots: Integers) -> Any:
        assert self.form is not None
        return self.form.restore([array[slots] for array in self.slots.arrays.values()])

    def export(self) -> dict[str, Any]:
        form = self.form and vars(self.form)
        if self.form and self.form.layout:
            form = vars(self.form) | {"layout": self.form.layout.to_state()}
        return {"form": form, "last_change": self.last_change, "slots": self.slots.export()}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        form = saved["form"] and Form(**saved["form"])
        if form and form.layout:
            form = replace(form, layout=StoredFrame.from_state(saved["form"]["layout"]))
        return cls(form, Slots.restore(saved["slots"]), saved.get("last_change"))


def _holds_items(X: Any) -> bool:
    """Return whether each row is one thing, such as a text for a pipeline's vectoriser."""
    refuse_lazy(X, "X")
    if isinstance(X, list | tuple):
        return len(X) > 0 and isinstance(X[0], str | dict)
    return len(getattr(X, "shape", ())) == 1 and isinstance(next(iter(X), None), str | dict)


def _narrowed(array: np.ndarray) -> np.ndarray:
    """Return floats in the fewest bytes that keep them exactly."""
    with np.errstate(over="ignore"):
        for dtype in (np.float16, np.float32) if array.dtype == np.float64 else ():
            if np.array_equal(narrow := array.astype(dtype), array, equal_nan=True):
                return narrow
    return array
