"""The usual rows, against which a forecast is explained. They come from what a model has kept."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from skdrift._engine.learner import Learner
from skdrift._experts.nonlinear import window
from skdrift._jit.arrays import Floats, Integers
from skdrift._model import Model, summary
from skdrift._schema import blocks, words
from skdrift._schema.blocks import Block
from skdrift._schema.keys import owner
from skdrift._schema.levels import MAX_INDICATORS
from skdrift._schema.rows import LEVEL, NUMBER, Rows

_RECENT, _N_CANDIDATES, _MOST_FOR_EACH = 2048, 1024, 16


class Parts(NamedTuple):
    """Rows as a learner takes them."""

    indices: Integers  # Of the numbers that may be other than zero, in order.
    numbers: Floats  # (rows, those numbers)
    levels: Integers  # (rows, categories)
    texts: np.ndarray  # (rows, texts): their terms, or None.

    def take(self, rows: Integers) -> "Parts":
        return Parts(self.indices, self.numbers[rows], self.levels[rows], self.texts[rows])


def owners(keys: Any) -> Integers:
    """Return the position in X of the column behind each key."""
    if isinstance(keys, range):
        return np.arange(len(keys))
    return np.array([owner(key) for key in keys], np.int64)


def spread(numbers: Floats, indices: Integers, width: int) -> sparse.csr_array:
    """Return a sparse matrix that has these numbers in the columns at `indices`."""
    entries = sparse.csr_array(numbers)
    columns = indices[entries.indices].astype(entries.indptr.dtype)
    return sparse.csr_array((entries.data, columns, entries.indptr), (len(numbers), width))


def as_rows(model: Model, rows: Parts) -> Rows:
    matrix, width = rows.numbers, model.learner.design.layout.n_numbers
    matrix = spread(matrix, rows.indices, width) if len(rows.indices) < width else matrix
    terms = words.join_terms(rows.texts.T.tolist()) if rows.texts.size else ()
    return Rows.of(matrix, rows.levels, *terms) if rows.levels.size else Rows.of(matrix)


def usual_rows(learner: Learner, n_rows: int) -> Parts:
    """Return recent rows, if trees keep any; or else mean numbers, and levels by their shares."""
    layout, rng = learner.design.layout, np.random.default_rng(0)
    shares = (np.arange(n_rows) + 0.5) / n_rows
    centres = learner.centres()[: layout.n_numbers]
    shown = [source for kind, source, _ in layout.table if kind == NUMBER]
    indices = np.union1d(np.flatnonzero(centres), shown).astype(np.int64)
    numbers = np.tile(centres[indices], (n_rows, 1))
    levels = np.empty((n_rows, len(layout.n_levels)), np.int64)
    for category, codes in enumerate(levels.T):
        totals = learner.level_counts(category).cumsum()
        codes[:] = rng.permutation(totals.searchsorted(shares * totals[-1]))
    if layout.table:
        kept = learner.state.experts[-1].window
        ages = (shares * min(kept.status[0].n_rows, len(kept.targets), _RECENT)).astype(np.int64)
        for (kind, source, _), values in zip(layout.table, window.recall(kept, ages), strict=True):
            if kind == NUMBER:
                numbers[:, indices.searchsorted(source)] = values
            elif kind == LEVEL:
                levels[:, source] = values - 1
    return Parts(indices, numbers, levels, np.full((n_rows, layout.n_texts), None))


def balanced(model: Model, n_columns: int, n_many: int, n_few: int) -> tuple[Parts, Integers]:
    """Choose `n_many` usual rows, and `n_few` of those, each representative of a larger sample."""
    rows = usual_rows(model.learner, n_many * min(_N_CANDIDATES // n_many, _MOST_FOR_EACH))
    forecasts = model.learner.forecasts(as_rows(model, rows))[..., int(not model.settings.numeric)]
    rows = rows.take(np.argsort(np.nan_to_num(forecasts) @ model.learner.shares(), kind="stable"))
    traits = _traits(model, rows, n_columns)
    many = _one_of_each(traits, n_many)
    return rows.take(many), _one_of_each(traits[many], n_few)


def _traits(model: Model, rows: Parts, n_columns: int) -> Floats:
    """Return each column's values, ranks, gaps and levels, scaled by the column's importance."""
    gaps, numbers = np.isnan(rows.numbers), np.nan_to_num(rows.numbers)
    ranks = rankdata(np.where(gaps, -np.inf, numbers), axis=0) / len(gaps) - 0.5
    sizes = numbers / np.abs(numbers).max(axis=0).clip(1e-300)
    levels = (rows.levels[..., None] == np.arange(MAX_INDICATORS)).reshape(len(gaps), -1)
    traits = np.hstack(
        [sizes / sizes.std(axis=0).clip(1e-9) / 2, ranks, 2 * abs(ranks), gaps, levels]
    )
    of_numbers = np.tile(owners(model.columns.numbers)[rows.indices], 4)
    owned = np.append(of_numbers, owners(model.columns.categories).repeat(MAX_INDICATORS))
    variances = np.bincount(owned, traits.var(axis=0))[owned] + 1e-9
    return traits * np.sqrt(summary.importances(model, range(n_columns))[owned] / variances)


def _one_of_each(traits: Floats, n_runs: int) -> Integers:
    """Choose a row from each run, so that the traits of those chosen have the mean of all."""
    runs = np.split(traits - traits.mean(axis=0), n_runs)
    lean, chosen = np.zeros(traits.shape[1]), np.zeros(n_runs, np.int64)
    for turn in range(4 * n_runs):
        run = turn % n_runs
        lean -= runs[run][chosen[run]] * (turn >= n_runs)
        chosen[run] = ((runs[run] + lean) ** 2).sum(axis=1).argmin()
        lean += runs[run][chosen[run]]
    return chosen + len(runs[0]) * np.arange(n_runs)


def read(model: Model, block: Block, usual: Parts) -> Parts:
    """Return the usual rows and then a block's, on the numbers that any of them may have."""
    rows, n_usual = blocks.arrange(model.columns, block, None), len(usual.numbers)
    is_sparse = len(rows.starts) and model.learner.design.sparse
    indices = np.union1d(
        rows.indices if is_sparse else range(len(model.columns.numbers)), usual.indices
    ).astype(np.int64)
    numbers = np.zeros((n_usual + block.n_rows, len(indices)))
    numbers[:n_usual, indices.searchsorted(usual.indices)] = usual.numbers
    if len(rows.starts):
        own = np.arange(n_usual, len(numbers)).repeat(np.diff(rows.starts))
        numbers[own, indices.searchsorted(rows.indices)] = rows.values
    else:
        numbers[n_usual:] = rows.dense[:, : len(indices)]
    texts = np.full((len(numbers), len(model.columns.texts)), None)
    for column, key in zip(texts.T, model.columns.texts, strict=True):
        column[n_usual:] = np.fromiter(words.hash_cells(block.levels.get(key, [None])), object)
    levels = np.vstack([usual.levels, rows.levels.reshape(block.n_rows, usual.levels.shape[1])])
    return Parts(indices, numbers, levels, texts)
