"""Everything that the report has measured, before it is put into words or charts."""

from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from skdrift._report.backtest import MODELS, Backtest, plan_backtest, run_backtest
from skdrift._report.effects import Effect, column_effect
from skdrift._report.history import History
from skdrift._report.shuffle import ShuffleTest, count_copies, shuffle_test
from skdrift._schema.times import Times

_MAX_COLUMNS = 8


class KeyColumn(NamedTuple):
    """A column that matters."""

    name: str
    importances: np.ndarray  # For each of the back-test's stretches.
    effect: Effect | None


class Findings(NamedTuple):
    """The measurements."""

    history: History
    test: ShuffleTest
    changes: Times
    backtest: Backtest
    key_columns: list[KeyColumn]  # The most important first.
    effect_bounds: np.ndarray  # Of the stretches that the effects are counted in.


def investigate(history: History, progress: bool) -> Findings:
    """Run the shuffle test and the back-test."""
    plan, n_rows = plan_backtest(history), len(history.data.codes)
    total = n_rows * (1 + count_copies(n_rows) + len(MODELS))
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(desc="shuffle test", total=total, bar_format=layout, disable=not progress) as bar:
        test = shuffle_test(history, bar.update)
        bar.set_description_str("back-test")
        backtest = run_backtest(history, plan, bar.update)

    changes = np.unique(history.time.values[test.change_rows if test.drifts else slice(0)])
    importances, bounds = backtest.importances, history.stretches(12)
    order = np.argsort(-importances.mean(axis=0), kind="stable")[:_MAX_COLUMNS]
    key_columns = [
        KeyColumn(
            history.columns[index].name,
            importances[:, index],
            column_effect(history, history.columns[index], bounds),
        )
        for index in order
        if importances[:, index].mean() >= 0.005
    ]
    return Findings(history, test, Times(changes, history.time.zone), backtest, key_columns, bounds)
