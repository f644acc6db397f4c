"""The findings in plain words, for both the terminal and the page."""

import math
from typing import Any, NamedTuple

import numpy as np

from skdrift._report.backtest import CONSTANT, FROZEN, NAIVE, OFTEN, OURS, REFITTED
from skdrift._report.findings import Findings, KeyColumn
from skdrift._report.history import History
from skdrift._report.measures import ACCURACY, AUC, LOG_LOSS, MAE, RMSE
from skdrift._report.shift import Shift
from skdrift._schema.times import Span
from skdrift._text import counted, figure, percent, printable

_MAX_CHANGES_SHOWN = 10
_MAX_CHANGES_KEPT = 100  # By the ensemble.


class TextTable(NamedTuple):
    """Cells as text, and the positions of those to stress."""

    header: list[str]
    rows: list[list[str]]
    best: frozenset[tuple[int, int]] = frozenset()


def model_names(findings: Findings) -> dict[str, str]:
    history = findings.history
    return {
        CONSTANT: "mean so far" if history.numeric else "majority class",
        NAIVE: "seasonal naive",
        FROZEN: "trees, frozen early",
        REFITTED: "trees, refitted",
        OURS: type(history.new_model()).__name__,
        OFTEN: f"ensemble, updated every {_span(history, findings.backtest.often)}",
    }


def _in_a_sentence(findings: Findings) -> dict[str, str]:
    names = model_names(findings)
    return names | {
        CONSTANT: f"the {names[CONSTANT]}",
        FROZEN: "the frozen trees",
        REFITTED: "the refitted trees",
    }


def _format_time(history: History, time: Any) -> str:
    if not history.time.are_dates:
        return f"{time:.15g}" if history.time_name else f"row {int(time):,}"
    shown = str(time.astype(f"datetime64[{history.resolution}]"))
    return shown.replace("T", " ")


def _period(history: History, rows: slice) -> str:
    first, last = (_format_time(history, t) for t in history.clock([rows.start, rows.stop - 1]))
    return f"from {first} to {last}"


def _label(history: History, code: int) -> str:
    label = history.data.classes.tolist()[code]
    return repr(label) if isinstance(label, str) else f"class {label}"


def subject(history: History) -> str:
    n_rows, labels = len(history.y), history.data.classes.tolist()
    when = _period(history, slice(0, n_rows)) if history.time_name else "in the order given"
    target = "The target" if history.target_name is None else repr(history.target_name)
    share = percent(history.counts[history.rarest] / n_rows)
    what = f"is {labels[history.rarest]!r} in {share} of them"
    if history.numeric:
        low, high, mean = map(figure, (labels[0], labels[-1], history.y.mean()))
        what = f"is a number from {low} to {high}, with a mean of {mean}"
    elif len(labels) > 2:
        what = f"has {len(labels)} classes; the rarest is {labels[history.rarest]!r}, at {share}"
    columns = counted(sum(each.name not in history.from_time for each in history.columns), "column")
    return f"{n_rows:,} rows of {columns}, {when}. {target} {what}."


def answers(findings: Findings) -> list[tuple[str, str, str]]:
    """Return each question, its answer in a sentence, and the evidence."""
    return [
        ("Did the rule change?", *_of_rule(findings)),
        ("Did the inputs shift?", *_of_inputs(findings)),
        ("Did the target's level move?", *_of_level(findings)),
        ("Would a model that adapts help?", advice(findings), comparison(findings)),
    ]


def _loss(history: History) -> str:
    return "squared error" if history.numeric else LOG_LOSS


def _cost(findings: Findings, of: str) -> str:
    share = findings.costs[of]
    size = f"about {share:.0%} of its {_loss(findings.history)}"
    return f"That costs a frozen model {size if share >= 0.005 else 'next to nothing'}."


def _doubt(findings: Findings) -> str:
    """Return the condition under which the verdict on the rule stands, if there is one."""
    history = findings.history
    if findings.is_open:
        return ", but that depends on whether the odd targets in the notes are real"
    dates = [each.values[~np.isnan(each.values)] for each in history.columns if each.kind == "date"]
    in_order = [(np.diff(each) >= 0).all() for each in dates] or [not findings.test.clocks]
    return "" if history.time_name or any(in_order) else ", if the rows are oldest first"


def _of_rule(findings: Findings) -> tuple[str, str]:
    test, doubt = findings.test, _doubt(findings)
    if not test.drifts:
        return f"No drift was found{doubt or ': the rule from inputs to target holds'}.", (
            "Being told each row's time did not help a model by more than chance."
        )
    size = ", slightly" if test.gain < 0.02 else "" if test.gain < 0.1 else ", strongly"
    return f"The concept drifts{size}{doubt}.", (
        f"The same inputs lead to other outcomes at other times: being told each row's time saved "
        f"a model {percent(test.gain)} of its {_loss(findings.history)}. "
        f"{_cost(findings, 'rule')} {_abrupt_changes(findings)}"
    )


def shifted_columns(findings: Findings) -> dict[str, str]:
    history = findings.history
    return {
        name: f"In the rows {_period(history, now)}, against those "
        f"{_period(history, before)}, {how.sentence[0].lower()}{how.sentence[1:]}"
        for name, (before, now, how) in findings.shifts.items()
    }


def shift_table(findings: Findings) -> tuple[str, dict[str, list[tuple[str, Shift]]]]:
    """Return the first period, and for each later one the columns that differ from it."""
    standard, later = "", dict[str, list[tuple[str, Shift]]]()
    for name, (before, now, how) in sorted(findings.shifts.items(), key=lambda s: -s[1][1].start):
        standard = _period(findings.history, before)
        later.setdefault(_period(findings.history, now), []).append((name, how))
    return standard, later


def _of_inputs(findings: Findings) -> tuple[str, str]:
    names = [repr(name) for name in findings.shifts]
    if not names:
        return "No input has shifted.", "Each later fifth of the rows is like the first."
    which = _listed(names) if len(names) <= 3 else counted(len(names), "column")
    return f"{which} {'has' if len(names) == 1 else 'have'} shifted.", _cost(findings, "inputs")


def _of_level(findings: Findings) -> tuple[str, str]:
    history, level = findings.history, findings.level
    what = "target's mean" if level.code is None else f"share of {_label(history, level.code)}"
    show = figure if history.numeric else percent
    pairs = zip(level.means, level.stretches, strict=True)
    one, other = (f"{show(mean)} {_period(history, rows)}" for mean, rows in pairs)
    if not level.has_moved:
        extremes = f"The {what} was, at its extremes, {one} and {other}."
        return "The target's level is steady.", extremes
    cost = _cost(findings, "level")
    return "The target's level has moved.", f"The {what} was {one}, and {other}. {cost}"


def advice(findings: Findings) -> str:
    backtest, names = findings.backtest, _in_a_sentence(findings)
    (best, second, *_), ours = backtest.ranking(backtest.loss), names[OURS]
    if best == CONSTANT:
        return f"{ours} is not the best here: on {backtest.loss}, no model beat {names[best]}."
    if best != OURS:
        lead = "better" if backtest.differ(best, OURS) else "better, by no more than chance"
        return f"{ours} is not the best here: {names[best]} did {lead}."
    if not backtest.differ(OURS, second):
        return f"{ours} did best, but {names[second]} came within chance of it."
    return f"{ours} did best."


def comparison(findings: Findings) -> str:
    history, backtest, names = findings.history, findings.backtest, _in_a_sentence(findings)
    loss = backtest.scores[backtest.loss]

    def against(other: str, model: str = OURS) -> str:
        change = loss[model] / (loss[other] or 1e-9) - 1
        size = f"{change:,.0%}" if change > 0.1 else percent(abs(change))
        return f"{size} {'lower' if change < 0 else 'higher'}"

    sentences = [
        f"Its {backtest.loss} is {against(REFITTED)} than that of LightGBM's trees when both "
        f"learn every {_span(history, backtest.every)}, and {against(FROZEN)} than that of "
        f"the same trees frozen early."
    ]
    if NAIVE in loss:
        sentences.append(f"It is {against(NAIVE)} than that of {names[NAIVE]}.")
    leads: dict[str, list[str]] = {}
    for name in list(backtest.scores)[1:]:
        best = backtest.ranking(name)[0]
        if _cell(name, backtest.scores[name][best]) != _cell(name, backtest.scores[name][OURS]):
            leads.setdefault(names[best], []).append(name)
    sentences += [f"It is behind {best} on {_listed(names)}." for best, names in leads.items()]
    if not findings.costs and loss[OURS] < loss[FROZEN] and backtest.differ(OURS, FROZEN):
        sentences.append(
            "Without drift, its lead over the frozen trees comes from more rows or another kind of "
            "model."
        )
    if OFTEN in loss:
        sentences.append(
            f"Updated every {_span(history, backtest.often)} instead, its {backtest.loss} is "
            f"{against(REFITTED, OFTEN)} than that of the refitted trees, which stay on the slower "
            f"schedule."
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


def protocol(findings: Findings) -> str:
    history, backtest = findings.history, findings.backtest
    start = _format_time(history, history.clock([backtest.first])[0])
    if np.array_equal(history.arrival, history.time.values):
        arrival = "The labels were taken to arrive with no delay."
    else:
        never = np.isnan(history.arrival)
        arrival = "Each label was held back until it had arrived"
        arrival += f"; {percent(never.mean())} never did." if never.any() else "."
    if history.series:
        arrival += (
            " Seasonal naive goes by a series' latest known target at the same place in the "
            "season, or else by its last. The trees were given the time, and no past targets."
        )
    if history.wait is not None:
        arrival += (
            " Since some outcomes may come sooner, the trees learnt a row only once it had "
            "waited as long as most do, and the ensemble ran in a Ledger."
        )
    often = (
        f" The table's last row is not ranked, since the trees too might gain from learning every "
        f"{_span(history, backtest.often)}."
    ) * (OFTEN in backtest.scores[backtest.loss])
    return (
        f"Each row was predicted before its label was learnt, and the "
        f"{len(history.y) - backtest.first:,} rows from {start} on are scored. The ensemble was "
        f"updated, and the trees refitted, every {_span(history, backtest.every)}.{often} "
        f"{arrival} CPU time covers learning and predicting, and leaves out compiling."
    )


def _cell(name: str, value: float) -> str:
    if math.isnan(value):
        return "n/a"
    if name in (RMSE, MAE):
        return figure(value)
    return format(value, {ACCURACY: ".1%", LOG_LOSS: ".4f"}.get(name, ".3f"))


def score_table(findings: Findings) -> TextTable:
    backtest, scores, names = findings.backtest, findings.backtest.scores, model_names(findings)
    rows = []
    for model in backtest.forecasts:
        cells = [_cell(name, scores[name][model]) for name in scores]
        rows.append([names[model], *cells, f"{backtest.seconds[model]:,.1f} s"])
    best = frozenset(
        (row, column)
        for column, name in enumerate(scores, start=1)
        for row in range(len(backtest.ranking(name)))
        if rows[row][column] == _cell(name, scores[name][backtest.ranking(name)[0]]) != "n/a"
    )
    return TextTable(["model", *scores, "CPU time"], rows, best)


def _abrupt_changes(findings: Findings) -> str:
    changes = findings.changes
    if not len(changes.values):
        return "No abrupt change was found, so the drift may be gradual or in small steps."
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
    cells = [printable(column.name), f"{column.share:.0%}"]
    if effect is None:
        return [*cells, "", "Its values do not fall into a few groups that can be compared."]
    pair = list(effect.pair)
    one, other = (printable(effect.groups[group]) for group in pair)

    def means(stretches: slice) -> list[str]:
        hits, totals = (each[pair, stretches].sum(axis=1) for each in (effect.hits, effect.totals))
        return list(map(figure if history.numeric else percent, hits / totals))

    what = "Mean" if effect.label is None else f"Share of {_label(history, effect.label)}"
    detail = "{}: {} where it is {}, and {} where it is {}"
    if effect.trend in ("faint", "steady", "seasonal"):
        overall = means(slice(None))
        detail = detail.format(what, overall[0], one, overall[1], other)
    else:
        bounds = findings.effect_bounds
        then, later = (means(slice(index, index + 1)) for index in effect.extremes)
        first, second = (_period(history, slice(*bounds[i : i + 2])) for i in effect.extremes)
        detail = detail.format(what, then[0], one, then[1], other)
        detail += f", {first}; {' and '.join(later)} {second}"
    return [*cells, effect.trend, f"{detail}."]


def notes(findings: Findings) -> list[str]:
    scores = findings.backtest.scores
    if findings.history.numeric:
        is_perfect = scores[RMSE][OURS] < 0.03 * scores[RMSE][CONSTANT]
    else:
        is_perfect = min(scores[AUC][FROZEN], scores[AUC][OURS]) > 0.995
    found = list(findings.history.notes)
    if clocks := findings.test.clocks:
        found.append(
            f"The time can be read from {_listed([*map(repr, clocks)])}, so a change along "
            f"{'it' if len(clocks) == 1 else 'them'} counts as a change of rule."
        )
    if findings.key_columns and is_perfect:
        found.append(
            f"The predictions are almost perfect. Check that {findings.key_columns[0].name!r} and "
            f"the other columns are known before the outcome is, and drop any that is not."
        )
    return found
