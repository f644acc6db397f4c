"""One refit of the long trees: which rows and how, as steps that a caller can spread out."""

from collections.abc import Generator, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._model.history import booster, kept
from skdrift._model.history.kept import Chunk, Table
from skdrift._schema.keys import Feature
from skdrift._schema.rows import LEVEL, SHARE, TARGET

MIN_ROWS = 2048

_MAX_VALUES = kept.MAX_BYTES // 4
_MAX_HEADS, _MIN_CLASS_ROWS = 64, 10
_MAX_TREES, _MIN_ROUNDS = 1000, 20
_ROWS_A_LEAF, _LEAVES = 300, (15, 127)
_STRONG = 300  # A rule that needs more rounds than this is strong.
_ALL_ROWS = 50_000  # Up to this many, old rows get less weight. Beyond it, they are sampled.
# For classes and for a number. No category is pruned below these, so no code has been reused.
_MAX_CODES = 2000, 16_000
_N_STRETCHES, _SAMPLE, _PROBE_ROUNDS = 12, 4000, 16
_AGREES = 0.6  # An earlier stretch is used if it fits the present rule this share as well.


class Order(NamedTuple):
    """All that decides a refit, apart from the kept rows."""

    n_rounds: int
    numeric: bool
    changes: Integers  # The rows of the abrupt changes.
    seed: int


class Refit(NamedTuple):
    trees: booster.Fitted
    classes: Integers  # The class of each head. Empty for a number.
    origin: float
    unit: float
    n_rows: int
    n_rounds: int


def refit(chunks: Sequence[Chunk], order: Order, n_threads: int) -> Iterator[Refit | None]:
    """Yield None about once a round, and then the `Refit`, unless there is nothing to learn."""
    if not chunks:
        return
    table, classes, origin, unit = kept.gather(chunks, _MAX_VALUES), np.empty(0, int), 0.0, 1.0
    yield None
    if order.numeric:
        origin = float(np.median(table.y))
        largest = np.abs(table.y - origin).max()
        unit = largest and largest * float(np.std((table.y - origin) / largest))
        table = table._replace(y=(table.y - origin) / (unit or 1.0))
    else:
        counts = np.bincount(table.y)
        classes = np.argsort(-counts, kind="stable")[:_MAX_HEADS]
        classes = classes[counts[classes] >= _MIN_CLASS_ROWS]
        heads = np.full(len(counts), -1)
        heads[classes] = range(len(classes))
        table = table._replace(y=heads[table.y]).take(heads[table.y] >= 0)
    if not (unit and table.X.shape[1] and (order.numeric or len(classes) > 1)):
        return
    _blank_unused(table, chunks[-1].features, numeric=order.numeric)
    medians, n_heads = booster.fill_rare_gaps(table.X), max(len(classes), 1)
    yield None
    options: dict[str, Any] = {"seed": order.seed, "num_threads": n_threads}
    table = table.take((yield from _present_rule(table, n_heads, order.changes, options)))
    n_rows = len(table.y)
    # A row counts less with age: by its weight, or by its chance of being taken.
    fading = 1 / (1 + 2 * np.arange(n_rows)[::-1] / n_rows)
    chances = np.maximum(fading, _ALL_ROWS / n_rows)
    if not order.numeric:  # Every row of a rare class is taken.
        chances = np.maximum(chances, _ALL_ROWS / n_heads / np.bincount(table.y)[table.y])
    chances = chances.clip(max=1)
    table = table._replace(weights=table.weights * fading / chances)
    table = table.take(np.random.default_rng(order.seed).random(n_rows) < chances)
    most = min(_MAX_TREES // max(n_heads, 2), 4 * _MIN_ROUNDS + n_rows // _ROWS_A_LEAF)
    n_rounds = min(order.n_rounds, max(most, _MIN_ROUNDS))
    # Where many rounds are needed, the rule is strong: it takes many leaves, and every row.
    options["num_leaves"] = int(np.clip(min(n_rows // _ROWS_A_LEAF, n_rounds // 3), *_LEAVES))
    if n_rounds > _STRONG:
        options["bagging_fraction"] = 1.0
    yield None
    model = booster.boost(table, n_heads, **options)
    del table
    for _ in range(n_rounds):
        yield None
        model.update()
    trees = yield from booster.copy_trees(model, medians)
    yield Refit(trees, classes, origin, unit, n_rows, n_rounds)


def _blank_unused(table: Table, features: Sequence[Feature], *, numeric: bool) -> None:
    """Show a category by its levels or, if those are too many, by its encodings.

    With classes, the target encoding is shown beside the levels. With a number it moves with the
    trend, and so is left out.
    """
    largest = {
        key: table.X[:, j].max() for j, (kind, key, _) in enumerate(features) if kind == LEVEL
    }
    for j, (kind, key, _) in enumerate(features):
        has_levels = largest.get(key, np.inf) <= _MAX_CODES[numeric]
        is_spare = has_levels and (kind == SHARE or (kind == TARGET and numeric))
        if is_spare or (kind == LEVEL and not has_levels):
            table.X[:, j] = 0.0


def _present_rule(
    table: Table, n_heads: int, changes: Integers, options: dict[str, Any]
) -> Generator[None, None, np.ndarray]:
    """Return which rows follow the rule of the latest ones.

    A few trees are fitted on those, and tried on each earlier stretch, which ends at any abrupt
    change. So a false alarm costs nothing, and the rows of a rule that comes back are used again.
    """
    n_rows, cuts = len(table.y), table.numbers.searchsorted(changes)
    cuts = np.append(cuts, np.arange(n_rows, 0, -max(n_rows // _N_STRETCHES, MIN_ROWS)))
    cuts = np.unique([0, *cuts[cuts <= n_rows - MIN_ROWS // 2], n_rows])
    follows = np.ones(n_rows, bool)
    if len(cuts) <= 2:
        return follows
    samples = [np.arange(a, b, (b - a) // _SAMPLE + 1) for a, b in pairwise(cuts)]
    # Two in three of the latest rows are learnt, and the third is tried.
    learnt, samples[-1] = table.take(np.delete(samples[-1], slice(0, None, 3))), samples[-1][::3]
    quick: dict[str, Any] = options | {"learning_rate": 0.25, "num_leaves": 15}
    probe = booster.boost(learnt, n_heads, **quick)
    for _ in range(_PROBE_ROUNDS):
        yield
        probe.update()
    fits = []
    for rows in samples:
        yield
        forecasts = probe.predict(table.X[rows], num_threads=options["num_threads"])
        y = table.y[rows]
        fits.append(_correlation(forecasts, np.eye(n_heads)[y] if n_heads > 2 else y))
    for (start, stop), fit, rows in zip(pairwise(cuts), fits, samples, strict=True):
        chance = 2 / np.sqrt(len(rows)) + 2 / np.sqrt(len(samples[-1]))
        follows[start:stop] = fit + chance > _AGREES * fits[-1]
    return follows


def _correlation(forecasts: Floats, y: Floats) -> float:
    forecasts, y = forecasts - forecasts.mean(axis=0), y - y.mean(axis=0)
    return float((forecasts * y).sum() / (np.linalg.norm(forecasts) * np.linalg.norm(y) + 1e-12))
