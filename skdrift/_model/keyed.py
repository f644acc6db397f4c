"""The model of rows that are dicts, whose keys come and go."""

import copy
import functools
import operator
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from skdrift._engine.loops import NO_FORECASTS
from skdrift._jit.arrays import Floats
from skdrift._model import calls, growth
from skdrift._model.awaited import GONE
from skdrift._model.batch import Batch
from skdrift._model.model import NOT_LATE, Late, Model
from skdrift._model.reading import check_growth
from skdrift._model.rescaled import Rescaled
from skdrift._schema import dicts
from skdrift._schema.blocks import Block
from skdrift._schema.cells import Kind
from skdrift._schema.columns import Cells
from skdrift._schema.keys import Key
from skdrift._schema.levels import FIRST_REVIEW


class KeyedModel(Model):
    """A model that also takes one dict at a time, at much less cost than a table of one row.

    Each dict is a call of its own, so with ``delay="auto"`` it is the predictions that show
    whether labels are late.
    """

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        # The last dict predicted. Its label mostly comes next, and so it is not yet in `awaited`.
        self._asked: dict[Any, Any] | None = None
        self._asked_of_frame = False
        self._seeks = False  # Whether to look in `awaited` even for the dict just predicted.
        self._were_late = False  # `awaited` is pickled only once some label has been late.
        self._last: tuple[Any, Late] = None, NOT_LATE  # The last dict's key, if it was late.

    def predict_dict(self, x: Mapping[Any, Any]) -> list[float]:
        """Return the probability of each class's code, or a mean and a spread."""
        (width, get), served = self._plain, None
        if self._asked is not None:
            self._is_asked(x)
        # A subclass of dict may invent the keys that it lacks.
        if type(x) is dict and len(x) == width:
            try:  # noqa: SIM105  # contextlib.suppress costs as much as the row.
                served = self.learner.runner.predict_one(get(x))
            except (KeyError, TypeError):
                pass
        if served is None:
            row = dicts.arrange(self.columns, dicts.read_dict(self.columns, x, None), learnt=False)
            served = self.learner.served(row).tolist()[0]
        if self.is_auto:
            self._asked = {**x}
        return served

    def dict_quantiles(self, x: Mapping[Any, Any], levels: Floats) -> Floats:
        """Return one row of quantiles."""
        return self.quantiles(np.array([self.predict_dict(x)]), levels)

    def learn_dict(self, x: Mapping[Any, Any], label: Any, weight: float) -> None:
        """Check a dict and its label, and learn them with a checked weight."""
        label_value, class_weight = self.target.encode_one(label), self.settings.class_weight
        if label_value is None or not weight:
            self.learn_dicts([x], np.fromiter([label], object, 1), weight)
            return
        if class_weight is not None and not isinstance(class_weight, str):
            weight *= class_weight.get(label, 1.0)
        (width, get), is_prompt = self._plain, self._is_prompt(x)
        due = self.columns.categories and self.n_rows % FIRST_REVIEW == 0
        waits = due or self.split.sizes or self.backlog or self.snapshots.delay
        waits = waits or (self.history is not None and self.n_rows + 1 >= self.history.due)
        if is_prompt and type(x) is dict and len(x) == width and not waits:
            try:
                if self.learner.runner.learn_one(get(x), label_value, weight):
                    return
            except (KeyError, TypeError):
                pass
        row = self._check([x], [weight], len(self.target.codes))[0]
        self._learn_cells(row, label, weight, None if is_prompt else x)
        self.warn()

    def learn_dicts(self, rows: Sequence[Mapping[Any, Any]], y: Any, sample_weight: Any) -> None:
        """Check dicts, their labels and their weights, and then learn them one by one."""
        targets = self.target.check(y, sample_weight, self.settings.class_weight)
        weights = targets.weights.tolist()
        checked = self._check(rows, weights, len(targets.classes))
        self.target.accept(targets)
        for x, row, position, weight in zip(rows, checked, targets.positions, weights, strict=True):
            is_prompt = self._is_prompt(x)
            self._learn_cells(row, targets.labels[position], weight, None if is_prompt else x)
        self.warn()

    def predict_frame(self, block: Block) -> Floats:
        """Return the forecasts for a checked frame's rows."""
        self._is_asked(None)
        self._asked_of_frame |= block.n_rows > 1
        return self.predict(block)

    def learn_frame(self, batch: Batch) -> None:
        """Learn a checked frame: as one late call if several rows await labels, else row by row."""
        is_late = self.is_auto and (self._asked_of_frame or bool(self.awaited))
        self._is_asked(None)
        self._asked_of_frame = False
        if is_late:
            calls.learn(self, calls.prepare(self, batch))
        else:
            calls.learn_by_row(self, batch)

    def export(self) -> dict[str, Any]:
        with self.writing, self.lock:
            if not self._were_late:
                return super().export() | {"awaited": {}, "rescaled": None}
            self._is_asked(None)
            is_needed = self.awaited and self._rescaled.is_likely
            rescaled = copy.deepcopy(vars(self._rescaled)) if is_needed else None
            return super().export() | {"rescaled": rescaled}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        model = super().restore(saved)
        model._were_late = model._seeks = bool(model.awaited)
        if saved["rescaled"]:
            model._rescaled = Rescaled(**copy.deepcopy(saved["rescaled"]))
        return model

    @functools.cached_property
    def _rescaled(self) -> Rescaled:
        return Rescaled()  # On demand, since most models never await a row.

    def _is_prompt(self, x: Mapping[Any, Any]) -> bool:
        """Return whether a row that is about to be learnt need not be sought among the awaited.

        Even the row just predicted may have an older forecast there, since some of river's wrappers
        predict again when the label comes.
        """
        if self._asked is not None and self._seeks and self._rescaled.is_in_step:
            self._asked = None
            return True
        return (self._is_asked(x) and not self._seeks) or not (self.awaited or self._last[0])

    def _is_asked(self, x: Mapping[Any, Any] | None) -> bool:
        """Return whether `x` was the last row predicted. If another was, it is now awaited."""
        asked, self._asked = self._asked, None
        if asked is None:
            return False
        try:
            if asked == x:
                return True
        except (TypeError, ValueError):  # Such as pandas' NA, which is neither equal nor not.
            pass
        key, forecasts = _key(asked), self.learner.runner.last_forecasts
        self.awaited.add([key], self.n_rows, forecasts[None])
        self._rescaled.add(asked, key)
        self._seeks = True
        return False

    def _served(self, x: Mapping[Any, Any]) -> Late:
        """Return the oldest forecasts of a row, unless nothing has been learnt since."""
        rescaled, own_key = self._rescaled, _key(x)
        n_prompt = rescaled.n_prompt if rescaled.n_added == 1 else 0
        rescaled.n_prompt = rescaled.n_added = 0
        is_known = own_key in self.awaited
        if not is_known and own_key == self._last[0]:  # Bagging has a row learnt several times.
            return self._last[1]
        key = own_key if is_known else rescaled.find(x)
        n_then, forecasts = GONE, NO_FORECASTS
        if key is not None:
            (n_then,), forecasts = self.awaited.pop([key], self.learner.design.forecast_shape)
        if GONE < n_then < self.n_rows:
            self._were_late, self._last = True, (own_key, Late(int(n_then), forecasts))
            return self._last[1]
        self._seeks, self._last = n_then != GONE and not is_known, (None, NOT_LATE)
        rescaled.n_prompt = (n_prompt + 1) * self._seeks
        return NOT_LATE

    @functools.cached_property
    def _plain(self) -> tuple[int, Any]:
        """For the fast path: the number of keys, and a function from a dict to its numbers and
        level codes. It is (-1, None) if the columns need more reading than that."""
        columns, categories = self.columns, self.columns.categories
        if not columns.are_plain or self.learner.design.sparse:
            return -1, None
        numbers = list(columns.numbers)
        if len(numbers) > 1 and not categories:
            return len(numbers), operator.itemgetter(*numbers)

        def get(x: dict[Any, Any]) -> list[Any]:
            return [*map(x.__getitem__, numbers), *[c.codes[x[k]] for k, c in categories.items()]]

        return len(numbers) + len(categories), get

    def _check(
        self, rows: Sequence[Mapping[Any, Any]], weights: Sequence[float], n_classes: int
    ) -> list[Cells]:
        settling: dict[Key, Kind] = {}
        new: dict[Key, None] = {}
        checked = []
        for number, (x, weight) in enumerate(zip(rows, weights, strict=True)):
            where = f" in row {number}" if len(rows) > 1 else ""
            checked.append(
                dicts.read_dict(self.columns, x, settling if weight else dict(settling), where)
            )
            new |= dict.fromkeys(checked[-1].new)
        if new or n_classes > self.learner.design.n_outputs:
            check_growth(self, None, list(new), settling, n_classes)
        return checked

    def _learn_cells(self, row: Cells, label: Any, weight: float, x: Any) -> None:
        """Learn a checked row, which was the dict `x` if it may be among those awaited."""
        if not weight > 0:
            return
        late = NOT_LATE if x is None else self._served(x)
        calls.end_split(self)
        with self.changing:
            self.snapshots.renew(self.learner)
            is_reviewed = self._review_if_due()
            dicts.reread(self.columns, row)
            if is_reviewed or self.target.grows_by(label) or self.columns.grows_by(row):
                self._grow_whole(row, label)
                dicts.reread(self.columns, row)
            rows = self._arrange(dicts.arrange, row, True)
            labels, weights = np.array([[self.target.encode_one(label)], [weight]], float)
            self.learner.runner.learn(rows, self._outcomes(rows, labels, weights, late))
        self.keep_up()

    def _grow(self, row: Cells, label: Any) -> None:
        self.__dict__.pop("_plain", None)
        keys, declared = [*row.numbers, *row.levels], self.columns.declared
        by_position = any(isinstance(entry, int) for entry in declared)
        if by_position and not self.columns.started and all(isinstance(k, str) for k in keys):
            self.messages.append(
                f"categorical_features or text_features has {declared}, but river's rows have no "
                f"positions. Give the columns' keys, which are among {keys}."
            )
        super()._grow(row, label)
        row_length = len(row.numbers) + len(self.columns.categories)
        growth.turn_sparse_if_wide(self.columns, self._learners, row_length)


def _key(x: Mapping[Any, Any]) -> int:
    return zlib.crc32("".join(sorted(map(repr, x.items()))).encode(errors="surrogatepass"))
