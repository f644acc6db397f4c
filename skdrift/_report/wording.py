"""The findings in plain words, for both the terminal and the page."""

import math
from typing import Any, NamedTuple

import numpy as np

from skdrift._report.backtest import FROZEN, MAJORITY, MODELS, OURS, REFITTED, Backtest
from skdrift._report.findings import Findings, KeyColumn
from skdrift._report.history import History
from skdrift._report.measures import ACCURACY, AUC, LOG_LOSS, PRECISION
from skdrift._report.shuffle import ShuffleTest
from skdrift._report.trees import WINDOW
from skdrift._schema.times import Span
from skdrift._text import counted, percent, printable

_IN_A_SENTENCE = {
    MAJORITY: "the majority class",
    FROZEN: "the frozen trees",
    REFITTED: "the refitted trees",
    OURS: OURS,
}
_MAX_CHANGES_SHOWN = 10
_MAX_CHANGES_KEPT = 100  # By the classifier.


class TextTable(NamedTuple):
    """Cells as text, and the positions of those to stress."""

    header: list[str]
    rows: list[list[str]]
    best: frozenset[tuple[int, int]] = frozenset()


def _format_time(history: History, time: Any) -> str:
    """Return a local time, with no more detail than the length of the history calls for."""
    if not history.time.are_dates:
        return f"{time:.12g}" if history.time_name else f"row {int(time):,}"
    length = np.ptp(history.time.values)
    unit = (
        "D" if length > np.timedelta64(60, "D") else "m" if length > np.timedelta64(1, "h") else "s"
    )
    return str(time.astype(f"datetime64[{unit}]")).replace("T", " ").removesuffix(" 00:00")


def subject(history: History) -> str:
    n_rows, labels = len(history.data.codes), history.data.classes.tolist()
    first, last = (_format_time(history, time) for time in history.clock([0, -1]))
    when = f"from {first} to {last}" if history.time_name else "in the order given"
    target = "The target" if history.target_name is None else repr(history.target_name)
    share = percent(history.counts[history.rarest] / n_rows)
    classes = f"is {labels[history.rarest]!r} in {share} of them"
    if len(labels) > 2:
        classes = f"has {len(labels)} classes; the rarest is {labels[history.rarest]!r}, at {share}"
    columns = counted(len(history.columns), "column")
    return f"{n_rows:,} rows of {columns}, {when}. {target} {classes}."


def verdict(test: ShuffleTest) -> str:
    if not test.drifts:
        return "No drift was found."
    size = ", slightly" if test.gain < 0.02 else "" if test.gain < 0.1 else ", strongly"
    return f"The concept drifts{size}."


def evidence(test: ShuffleTest) -> str:
    losses = f"{test.in_order:.4g} against {test.shuffled.mean():.4g}"
    copies = f"{len(test.shuffled)} shuffled copies"
    if not test.drifts:
        return (
            f"Shuffling the rows would destroy any drift, yet a model that adapts did no better on "
            f"them in order than chance allows: its log-loss was {losses} on {copies}."
        )
    return (
        f"Shuffling the rows destroys drift and nothing else. A model that adapts has a log-loss "
        f"{percent(test.gain)} lower on them in order than on {copies}: {losses}, a gap of "
        f"{test.deviations:,.0f} standard deviations."
    )


def advice(backtest: Backtest) -> str:
    best, second, *_ = backtest.ranking()
    if best == MAJORITY:
        return f"{OURS} is not the best here: on log-loss, no model beat the majority class."
    if best != OURS:
        lead = "better" if backtest.differ(best, OURS) else "better, by no more than chance"
        return f"{OURS} is not the best here: {_IN_A_SENTENCE[best]} did {lead}."
    if not backtest.differ(OURS, second):
        return f"{OURS} did best, but {_IN_A_SENTENCE[second]} came within chance of it."
    return f"{OURS} did best."


def comparison(findings: Findings) -> str:
    history, backtest, drifts = findings.history, findings.backtest, findings.test.drifts
    loss = backtest.scores[LOG_LOSS]

    def against(other: str) -> str:
        change = loss[OURS] / max(loss[other], 1e-9) - 1
        size = f"{change:,.0%}" if change > 0.1 else percent(abs(change))
        return f"{size} {'lower' if change < 0 else 'higher'}"

    sentences = [
        f"The log-loss of {OURS} is {against(REFITTED)} than that of gradient-boosted trees "
        f"refitted every {_span(history, backtest.refit_every)}, and {against(FROZEN)} than that "
        f"of the same trees frozen early."
    ]
    leads: dict[str, list[str]] = {}
    for name in (AUC, PRECISION, ACCURACY):
        best = backtest.ranking(name)[0]
        if _cell(name, backtest.scores[name][best]) != _cell(name, backtest.scores[name][OURS]):
            leads.setdefault(_IN_A_SENTENCE[best], []).append(name)
    sentences += [f"It is behind {best} on {_listed(names)}." for best, names in leads.items()]
    if not drifts and loss[OURS] < loss[FROZEN] and backtest.differ(OURS, FROZEN):
        sentences.append(
            "Without drift, its lead over the frozen trees comes from more rows or another kind of "
            "model."
        )
    return " ".join(sentences)


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _span(history: History, span: Span) -> str:
    if span.unit is not None:
        return str(span)
    if history.time_name is None:
        return counted(span.number, "row").removeprefix("1 ")
    return f"{span.number:.12g} of {history.time_name!r}"


def protocol(history: History, backtest: Backtest) -> str:
    start = _format_time(history, history.clock([backtest.first])[0])
    if np.array_equal(history.arrival, history.time.values):
        arrival = "The labels were taken to arrive with no delay."
    else:
        never = np.isnan(history.arrival)
        arrival = "Each label was held back until it had arrived"
        arrival += f"; {percent(never.mean())} never did." if never.any() else "."
    if history.wait is not None:
        arrival += (
            " Since one class's labels may come sooner, the trees learnt a row only once it had "
            "waited as long as most do, and the ensemble ran in a Ledger."
        )
    return (
        f"Each row was predicted before its label was learnt, and the "
        f"{len(history.data.codes) - backtest.first:,} rows from {start} on are scored. {OURS} was "
        f"updated every {_span(history, backtest.every)}. The trees were fitted on at most the "
        f"latest {WINDOW:,} rows. {arrival}"
    )


def _cell(name: str, value: float) -> str:
    if math.isnan(value):
        return "n/a"
    return format(value, {ACCURACY: ".1%", LOG_LOSS: ".4f"}.get(name, ".3f"))


def score_table(backtest: Backtest) -> TextTable:
    scores = backtest.scores
    rows = [[model, *(_cell(name, scores[name][model]) for name in scores)] for model in MODELS]
    best = frozenset(
        (row, column)
        for column, name in enumerate(scores, start=1)
        for row in range(len(MODELS))
        if rows[row][column] == _cell(name, scores[name][backtest.ranking(name)[0]]) != "n/a"
    )
    return TextTable(["model", *scores], rows, best)


def abrupt_changes(findings: Findings) -> str:
    changes = findings.changes
    if not len(changes.values):
        gradual = ", so the drift may be gradual or in small steps" if findings.test.drifts else ""
        return f"No abrupt change was found{gradual}."
    times = list(dict.fromkeys(_format_time(findings.history, time) for time in changes.local()))
    found = f"{counted(len(changes.values), 'abrupt change')}"
    if len(findings.test.change_rows) >= _MAX_CHANGES_KEPT:
        found = f"At least {found}"
    latest = "; the latest are at" if len(times) > _MAX_CHANGES_SHOWN else ", at"
    return f"{found}{latest} {_listed(times[-_MAX_CHANGES_SHOWN:])}."


def column_table(findings: Findings) -> TextTable:
    rows = [_column_row(findings, column) for column in findings.key_columns]
    return TextTable(["column", "importance", "effect", "detail"], rows)


def _column_row(findings: Findings, column: KeyColumn) -> list[str]:
    history, effect = findings.history, column.effect
    cells = [printable(column.name), f"{column.importances.mean():.0%}"]
    if effect is None:
        return [*cells, "", "Its values do not fall into a few groups that can be compared."]
    pair = list(effect.pair)
    one, other = (printable(effect.groups[group]) for group in pair)

    def shares(stretches: slice) -> list[str]:
        hits, totals = (counts[pair, stretches] for counts in (effect.hits, effect.totals))
        # These weights compare the groups at the same times. Pooled, a group that
        # is common while the class is would seem to go with it.
        weights = totals.prod(axis=0) / totals.sum(axis=0).clip(1)
        return list(map(percent, np.average(hits / totals.clip(1), axis=1, weights=weights)))

    label = history.data.classes.tolist()[effect.label]
    label = repr(label) if isinstance(label, str) else f"class {label}"
    detail = "Share of {}: {} where it is {}, and {} where it is {}"
    if effect.trend in ("faint", "steady"):
        overall = shares(slice(None))
        detail = detail.format(label, overall[0], one, overall[1], other)
    else:
        middles = history.middles(findings.effect_bounds)
        then, later = (shares(slice(index, index + 1)) for index in effect.extremes)
        first, second = (_format_time(history, middles[index]) for index in effect.extremes)
        detail = detail.format(label, then[0], one, then[1], other)
        detail += f", around {first}; {' and '.join(later)} around {second}"
    return [*cells, effect.trend, f"{detail}."]


def notes(findings: Findings) -> list[str]:
    scores = findings.backtest.scores[AUC]
    if not (findings.key_columns and min(scores[FROZEN], scores[OURS]) > 0.995):
        return findings.history.notes
    return [
        *findings.history.notes,
        f"The predictions are almost perfect. Check that {findings.key_columns[0].name!r} and the "
        f"other columns are known before the outcome is, and drop any that is not.",
    ]
