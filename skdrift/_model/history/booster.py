"""LightGBM: fitting it a round at a time, and copying its trees into our own arrays."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.long_trees import NODE
from skdrift._experts.nonlinear.bins import MIN_GAPS
from skdrift._jit.arrays import Floats, Records
from skdrift._model.history.kept import Table

_LARGE = 50_000  # In rows. From here on, the rate is higher.
_OPTIONS = {
    "lambda_l2": 10.0,
    "min_sum_hessian_in_leaf": 2.0,  # Or a leaf could be made for one row of a rare class.
    "cat_smooth": 30.0,
    "feature_fraction": 0.7,
    "bagging_fraction": 0.5,
    "bagging_freq": 4,
    "bin_construct_sample_cnt": 50_000,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
_IS_SET, _GAP_LEFT, _HAS_GAPS = 1, 2, 8  # The bits of a split's `decision_type`.


class Fitted(NamedTuple):
    """Trees, in the arrays of `LongTrees`."""

    nodes: Records
    level_sets: np.ndarray
    scores: Floats  # Of the leaves.
    sizes: Floats  # Of the leaves, in rows.


def import_lightgbm() -> Any:
    """Import it only when trees are to be fitted, since predicting has no need of it."""
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            "LightGBM needs the system's OpenMP library. Install libgomp1 (Debian, Ubuntu), "
            "libgomp (Fedora, Alpine) or libomp (Homebrew). An ensemble with max_rows=0 needs none."
        ) from error
    return lightgbm


def boost(table: Table, n_heads: int, **options: Any) -> Any:
    """Return a booster that has no trees yet. One head is a number, and more are classes."""
    X, y, weights, _, is_level = table
    is_large = len(y) >= _LARGE
    options = {
        "objective": ("regression", "binary", "multiclass")[min(n_heads, 3) - 1],
        "num_class": n_heads if n_heads > 2 else 1,
        "learning_rate": 0.1 if is_large else 0.07,
        "min_data_in_leaf": int(np.clip(len(y) // 10, 1, 20)),
        **_OPTIONS,
        **options,
    }
    lightgbm, levels = import_lightgbm(), np.flatnonzero(is_level).tolist()
    rows = lightgbm.Dataset(X, y, weight=weights, categorical_feature=levels, params=options)
    return lightgbm.Booster(options, rows)


def fill_rare_gaps(X: np.ndarray) -> Floats:
    """Give a column's median to its gaps if they are too few to learn from. Return the medians."""
    medians = np.zeros(X.shape[1])
    for j, values in enumerate(X.T):
        is_gap, sample = np.isnan(values), values[:: len(values) // 2048 + 1]
        sample = np.sort(sample[~np.isnan(sample)])
        medians[j] = sample[len(sample) // 2] if len(sample) else 0.0
        if np.count_nonzero(is_gap) < MIN_GAPS:
            values[is_gap] = medians[j]
    return medians


def copy_trees(booster: Any, medians: Floats) -> Generator[None, None, Fitted]:
    """Read a booster's trees from its text, yielding now and then.

    The children of its split number i become the nodes 2i + 1 and 2i + 2.
    """
    texts = booster.model_to_string().split("end of trees")[0].split("\nTree=")[1:]
    trees = [dict(line.split("=") for line in text.split("\n")[1:] if line) for text in texts]
    size = len(trees), 2 * max(int(tree["num_leaves"]) for tree in trees) - 1
    nodes, level_sets, leaves = np.zeros(size, NODE), bytearray(), np.zeros((2, *size))
    for number, tree in enumerate(trees):
        _copy_tree(tree, medians, nodes[number], level_sets, leaves[:, number])
        if number % 256 == 255:
            yield
    return Fitted(nodes, np.frombuffer(level_sets, np.uint8), *leaves)


def _copy_tree(
    tree: dict[str, str], medians: Floats, nodes: Records, level_sets: bytearray, of_leaves: Floats
) -> None:
    def read(name: str, dtype: type = int) -> np.ndarray:
        return np.array(tree.get(name, "").split(), dtype)

    # LightGBM calls a child i if it is split number i, and ~i if it is leaf number i.
    children = np.column_stack([read("left_child"), read("right_child")]).ravel()
    numbers = np.append(0 if len(children) else ~0, children)
    leaves, splits = np.flatnonzero(numbers < 0), np.flatnonzero(numbers >= 0)
    of_leaves[0, leaves] = read("leaf_value", float)[~numbers[leaves]]
    of_leaves[1, leaves] = read("leaf_count")[~numbers[leaves]] if len(splits) else 1
    order = numbers[splits]
    columns, kinds = read("split_feature")[order], read("decision_type")[order]
    exact = read("threshold", float)[order].clip(-3e38, 3e38)
    # Rounding down sends every single-precision value the same way as the exact threshold does.
    rounded = exact.astype(np.float32)
    thresholds = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
    nodes["left"][splits], nodes["column"][splits] = 2 * order + 1, columns
    nodes["threshold"][splits] = thresholds
    # A gap in a column that had none goes where the median does.
    nodes["gap_right"][splits] = np.where(
        kinds & _HAS_GAPS, kinds & _GAP_LEFT == 0, medians[columns] > exact
    )
    # A split on levels has the index of its bit set as a threshold. Bounds count 32-bit words.
    is_set = kinds & _IS_SET > 0
    bounds, sets = read("cat_boundaries"), exact[is_set].astype(int)
    nodes["set_start"][splits[is_set]] = len(level_sets) + 4 * bounds[sets]
    nodes["n_levels"][splits[is_set]] = 32 * np.diff(bounds)[sets]
    level_sets += read("cat_threshold").astype("<u4").tobytes()
