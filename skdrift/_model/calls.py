"""A call that has been read is planned, and then each of its rounds is forecast and learnt."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skdrift._experts.stream import HORIZON
from skdrift._jit.arrays import Floats
from skdrift._model.batch import Batch, join
from skdrift._model.external import External, predict_then_learn
from skdrift._model.history.memory import SPREAD
from skdrift._model.locks import lending
from skdrift._model.model import SKIMMED, UNJUDGED, Model
from skdrift._model.plan import Options, Plan, plan
from skdrift._model.split import Split, only_class

_MAX_FORECASTS = 2**24  # Values held for one round.
_SHORTEST_ROUND = 64
_REPLAYED = 49_152  # The online trees learn this many of a history's last rows, and skim the rest.

_log = logging.getLogger("skdrift")


class Call(NamedTuple):
    """All that is decided before the model changes. Learning it cannot fail."""

    batch: Batch  # As it came.
    planned: Batch  # With any earlier calls that it completes.
    plan: Plan | None  # None if the rows are simply learnt one by one.
    whole: bool
    is_continued: bool  # Whether it is one more part of a batch that is split by class.
    external: Sequence[External]  # The user's own estimators, having learnt it.


def prepare(model: Model, batch: Batch, X: Any = None, *, whole: bool = False) -> Call:
    """Plan a call, which may be the `whole` of a training set. Own estimators learn it from `X`."""
    learn_backlog(model)
    split, is_auto, n_rows = model.split, model.is_auto, np.count_nonzero(batch.targets.weights)
    is_continued = is_auto and bool(n_rows) and split.is_continued_by(batch)
    goes_back = is_continued and split.learner is not None
    planned = (
        join([call.reread(model.columns) for call in (*split.calls, batch)]) if goes_back else batch
    )
    # A single row is a label that came at once, unless its forecast has been kept.
    is_batch = n_rows > 1 or is_continued or (n_rows == 1 and batch.ids is not None)
    has_time = model.settings.pooled and batch.times.size > 0
    found, rounds = None, [np.flatnonzero(batch.targets.weights)] if model.external else []
    if is_batch and (is_auto or whole or has_time or model.external):
        learner = split.learner if goes_back and split.learner else model.learner
        n_values = len(learner.design.names) * max(len(batch.targets.classes), 2)
        longest = max(_MAX_FORECASTS // n_values, 1)
        if model.external and not is_auto:
            longest = min(max(model.snapshots.delay, 1), longest)
        elif model.series and not is_auto:  # It is between rounds that it practises horizons.
            longest = min(max(int(n_rows) // 100, _SHORTEST_ROUND), longest)
        is_split = is_continued or only_class(batch)[0] in split.opener
        options = Options(learner.n_rows, is_auto, is_split, whole, longest, model.settings.seed)
        found = plan(planned, split.past if goes_back else model.past, options)
        rounds = rounds if goes_back else found.rounds

    external = model.external
    if external and X is not None:
        with lending(None):  # This model's lock stays held, and so must any outer one.
            external, said = predict_then_learn(
                external, model.as_at_first(X), batch.targets, rounds
            )
        batch = batch._replace(external=said)
    if external:
        parts = [*split.calls, batch] if goes_back else [batch]
        planned = planned._replace(external=np.vstack([_said(part, batch) for part in parts]))
    return Call(batch, planned, found, whole, is_continued, external)


def _said(part: Batch, last: Batch) -> Floats:
    """Return the own estimators' forecasts of an earlier part, with the classes listed since."""
    assert part.external is not None
    if part.targets.classes is last.targets.classes or part.targets.are_numbers:
        return part.external
    return part.external @ (part.targets.classes[:, None] == last.targets.classes)


def learn(model: Model, call: Call) -> None:
    """Learn a call that has just been prepared."""
    model.external = call.external
    model.target.accept(call.batch.targets)
    _learn(model, call)


def learn_by_row(model: Model, batch: Batch, out: Floats | None = None) -> None:
    """Learn each row as a call of its own, having first written its forecast to `out`."""
    model.target.accept(batch.targets)
    end_split(model)
    model.learn_rows(batch, out=out)


def end_split(model: Model) -> None:
    """Prepare for a row whose label comes by itself, and so completes no batch."""
    learn_backlog(model)
    if model.split.sizes:
        model.split = Split()


def learn_backlog(model: Model) -> None:
    """Learn any calls that a model had held back when it was pickled in format 3."""
    backlog, model.backlog = model.backlog, []
    for batch in backlog:
        _learn(model, prepare(model, batch))
        model.split = replace(model.split, counts={})  # They are known to be a part of a batch.


def _learn(model: Model, call: Call) -> None:
    batch, found = call.planned, call.plan
    if found is None:
        if batch.targets.weights.any():
            end_split(model)
            with model.described(batch) as part:
                model.learn_rows(part)
        return
    if model.is_auto and not call.whole:
        _note_split(model, call)
    # Change points count skipped copies too. Most come at a call's start, so count those first.
    weights, n_planned = batch.targets.weights, sum(map(len, found.rounds))
    n_before = np.count_nonzero(weights[: min((rows.min() for rows in found.rounds), default=0)])
    model.learner.count_copies(int(n_before))
    is_large, n_left = model.is_auto and n_planned >= SPREAD, n_planned
    for number, rows in enumerate(found.rounds):
        is_in_order = rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
        part = batch.take(slice(rows[0], rows[-1] + 1) if is_in_order else rows)
        n_left -= len(rows)
        with model.described(part, is_history=found.is_history) as part:
            if not model.is_auto:
                model.learn_rows(part)
                continue
            part = part.reread(model.columns)
            model.target.note_batch(part.targets)
            if number >= found.n_unjudged:
                if number and number == found.n_unjudged:  # So that the pool can judge long trees.
                    model.refit_if_due()
                model.learn_rows(part, model.forecast(part), refits=not is_large)
            else:
                skims = model.history is not None and n_left > _REPLAYED
                model.learn_rows(part, SKIMMED if skims else UNJUDGED, refits=False)
        if len(found.rounds) > 1:
            _log.info("Learnt %d of %d rows.", n_planned - n_left, n_planned)
    model.learner.count_copies(int(np.count_nonzero(weights) - n_before) - n_planned)
    if model.is_auto:  # Set last, so that retrying an interrupted call is not taken for a repeat.
        model.past = found.past
    if model.settings.pooled:
        model.messages += found.notices
    if is_large:
        model.refit_if_due()


def _note_split(model: Model, call: Call) -> None:
    """If the call continues a split batch, rewind to its start; else note that one may begin."""
    split, learner, counts = model.split, model.learner, {}
    if only_class(call.batch)[1]:
        sizes = learner.state.class_shares * min(learner.n_rows, HORIZON)
        counts = {label: float(sizes[code]) for label, code in model.target.codes.items()}
    with model.changing:
        model.split = split.extended(call.batch, call.is_continued, learner, model.past, counts)
        if call.is_continued and split.learner is not None:
            model.learner, model.past = split.learner.copy(), split.past
            if model.history is not None:
                model.history.go_back(model.n_rows)
