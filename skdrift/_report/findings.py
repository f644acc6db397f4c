"""Everything that the report has measured, before it is put into words or charts."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from skdrift._report import movements
from skdrift._report.backtest import FROZEN, Backtest, plan_backtest, run_backtest
from skdrift._report.effects import Effect, column_effect
from skdrift._report.history import History
from skdrift._report.rule import RuleTest, examine_rule
from skdrift._report.shift import Shift
from skdrift._report.trees import Inputs
from skdrift._schema.times import Times

_MAX_COLUMNS = 8


class KeyColumn(NamedTuple):
    """A column that matters."""

    name: str
    share: float
    importances: np.ndarray  # For each of the back-test's stretches.
    effect: Effect | None


class Findings(NamedTuple):
    """The measurements."""

    history: History
    test: RuleTest
    changes: Times
    shifts: dict[str, tuple[slice, slice, Shift]]
    level: movements.Level
    costs: dict[str, float]  # Of the "rule", the "inputs" and the "level", where those moved.
    backtest: Backtest
    key_columns: list[KeyColumn]  # The most important first.
    effect_bounds: np.ndarray  # Of the stretches that the effects are counted in.
    is_open: bool  # Whether the test's verdict depends on targets that may be codes or typos.


def investigate(read: Callable[..., History], progress: bool) -> Findings:
    """Run the tests and the back-test. `read` is `read_history` with the user's arguments."""
    history, is_open = read(), False
    inputs = Inputs.of(history.columns, history.n_classes)
    plan, layout = plan_backtest(history, inputs), "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    bar = tqdm(desc="the rule", total=4 * len(history.y), bar_format=layout, disable=not progress)
    # OpenMP's threads spin while they wait for each other, which a busy core makes endless.
    with bar, threadpool_limits(1):
        test = examine_rule(history)
        bar.update(len(history.y))
        if history.has_strays:
            with suppress(ValueError):  # Too few rows may be left.
                is_open = examine_rule(read(swap_strays=True)).drifts != test.drifts
        bar.set_description_str("back-test")
        backtest = run_backtest(history, inputs, plan, bar.update)
        shifts, level, lost = movements.shifts(history), movements.level(history), {}
        frozen = backtest.forecasts[FROZEN], backtest.first
        if test.drifts:
            lost["rule"] = test.cost
        if shifts:
            lost["inputs"] = movements.cost_of_inputs(history, inputs, *frozen, test.cost)
        if level.has_moved:
            lost["level"] = movements.cost_of_level(history, *frozen)

    changes = Times(np.unique(history.time.values[test.change_rows]), history.time.zone)
    key_columns, bounds = [], history.stretches(12)
    for j in np.argsort(-backtest.shares, kind="stable")[:_MAX_COLUMNS]:
        column, share = history.columns[j], backtest.shares[j]
        if share >= 0.02:
            effect = column_effect(history, column, bounds)
            key_columns.append(KeyColumn(column.name, share, backtest.importances[:, j], effect))
    return Findings(
        history, test, changes, shifts, level, lost, backtest, key_columns, bounds, is_open
    )
