"""Rows as the user's own estimators take them. A model keeps none, so usual ones are rebuilt."""

import contextlib
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skdrift._explain.background import Parts, spread
from skdrift._jit.arrays import Floats, Integers
from skdrift._model import Model
from skdrift._model.series.described import Scale
from skdrift._schema import cells, native
from skdrift._schema.arrays import to_array
from skdrift._schema.tables import read_table


def cells_of(X: Any) -> Any:
    """Return a copy of X as a matrix, which is of objects unless X has only numbers."""
    table = read_table(X)
    if not table.lists:
        return table.matrix.copy()
    found = np.empty((table.matrix.shape[0], table.n_columns), object)
    found[:, table.numeric] = table.dense()
    for position, values in table.lists.items():
        found[:, position] = np.fromiter(values, object, len(values))
    return found


class RawRows:
    """The usual rows, and then those of X."""

    def __init__(self, model: Model, X: Any, usual: Parts, scale: Scale | None) -> None:
        self.model, self.scale, self.n_usual = model, scale, len(usual.numbers)
        self.X = self.frame = X = model.as_at_first(X)
        if nw.dependencies.is_pandas_dataframe(X):  # narwhals refuses names that repeat.
            self.frame = X.set_axis(range(X.shape[1]), axis=1)
        self.frame = nw.from_native(self.frame, eager_only=True, pass_through=True)
        rebuilt = _rebuilt(model, usual)
        if sparse.issparse(X):
            numbers = np.array(list(rebuilt.values()), float).reshape(-1, self.n_usual).T
            first = spread(numbers, np.array([*rebuilt], int), X.shape[1])
            self.cells = sparse.vstack([first, X], "csr")
            return
        if isinstance(self.frame, nw.DataFrame):  # As objects, since a float would round an id.
            own = np.array([np.fromiter(c.to_list(), object) for c in self.frame.iter_columns()]).T
        else:
            self.X = to_array(X)
            own = self.X if self.X.dtype.kind == "f" else to_array(X, exact=True).astype(object)
        # What cannot be rebuilt, or what the estimators refuse, is borrowed from X.
        borrowed = own[
            np.random.default_rng(0).permutation(self.n_usual) * len(own) // self.n_usual
        ]
        blank = {
            key: ""
            for key, kind in model.columns.kinds.items()
            if kind.name == cells.TEXT and not kind.spells
        }
        for known in blank | rebuilt, rebuilt, {}:
            self.cells = np.vstack([borrowed, own])
            for position in filter(range(own.shape[1]).__contains__, known):
                self.cells[: self.n_usual, position] = known[position]
            with contextlib.suppress(ValueError, KeyError, TypeError):
                model.ask_external(self._as_given(self.cells[: self.n_usual]), self.n_usual)
                break

    def ask(self, starts: Integers, ends: Integers, players: Integers, is_own: Any) -> Floats:
        """Return their forecasts of rows that have their end's value where `is_own`."""
        if self.scale and self.model.series:  # A series' scale is fixed, and so must its key be.
            is_own = is_own | np.isin(players, np.array(self.model.series.owners))
        is_read = players < self.cells.shape[1]  # They do not see columns that were added.
        players, is_own = players[is_read], is_own[:, is_read]
        first, rows = self.cells[starts][:, players], self.cells[ends]
        if sparse.issparse(rows):
            mixed = np.where(is_own, rows[:, players].toarray(), first.toarray())
            rows = type(self.X)(spread(mixed, players, rows.shape[1]))
        else:
            rows[:, players] = np.where(is_own, rows[:, players], first)
            rows = self._as_given(rows)
        given = self.model.ask_external(rows, len(ends))
        if not self.scale:
            return given
        if ends[0] < self.n_usual:  # Usual rows have no scale to put a forecast on.
            return np.full_like(given, np.nan)
        return Scale(*(each[ends - self.n_usual] for each in self.scale)).to_learner(given)

    def _as_given(self, rows: np.ndarray) -> Any:
        """Return cells in X's kind of container, and in its dtypes if they fit."""
        if isinstance(self.X, np.ndarray):
            dtype = self.X.dtype
            if dtype.kind not in "iub":
                return rows.astype(str) if dtype.kind == "U" else rows
            fits = (rows == rows).all() and (rows.astype(dtype) == rows).all()
            return rows.astype(dtype if fits else float)
        module, columns = nw.get_native_namespace(self.frame), {}
        for series, values in zip(self.frame.iter_columns(), rows.T.copy(), strict=True):
            levels, is_number = None, series.dtype.is_numeric() or series.dtype == nw.Boolean
            gaps = np.fromiter(map(cells.is_missing, values), bool)
            values[gaps] = np.nan if is_number else None
            if series.dtype in (nw.Categorical, nw.Enum):
                is_listed = series.dtype == nw.Enum or module.__name__ != "polars"
                listed = series.cat.get_categories().to_list() if is_listed else []
                levels = list(dict.fromkeys([*listed, *values[~gaps]]))
            kind = cells.NUMBER if is_number else cells.TEXT
            column = native.describe(series, kind, levels is not None)
            columns[series.name] = native.to_series(module, column, values, levels)
        if module.__name__ == "pandas":
            return module.DataFrame(columns).set_axis(self.X.columns, axis=1)
        return (module.table if module.__name__ == "pyarrow" else module.DataFrame)(columns)


def _rebuilt(model: Model, usual: Parts) -> dict[Any, Any]:
    """Return the values of plain numbers and small categories, which even a pickle knows."""
    columns, found = model.columns, {}
    keys = columns.numbers if isinstance(columns.numbers, range) else list(columns.numbers)
    for index, values in zip(usual.indices, usual.numbers.T, strict=True):
        if isinstance(keys[index], int) and columns.kind(keys[index]) == cells.NUMBERS:
            # They were kept in single precision, and 2.9999999 is no level of an encoder's.
            real = values[values == values]
            width = (np.ptp(real) or abs(real[0]) or 1.0) if len(real) else 1.0
            found[keys[index]] = values.round(5 - int(np.ceil(np.log10(width))))
    for (key, known), codes in zip(columns.categories.items(), usual.levels.T, strict=True):
        if known.is_small and not known.is_text:
            # A level has no code in the row that first brought it.
            codes = np.where(codes < 0, np.bincount(codes.clip(0)).argmax(), codes)
            found[key] = list(map(known.by_code().get, codes.tolist()))
    return found
