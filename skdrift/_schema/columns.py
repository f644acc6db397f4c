"""What each of the user's columns holds, and which of a learner's inputs it feeds.

A column is known by its key: a position, or a key of river's dicts. It starts as one number, and
its kind is settled by its first real value. A date then becomes several numbers, and a category
none: its inputs are derived from its level. Text that spells numbers or dates is both, as its
levels show, and one whose levels prove to be free text gives terms as well. Columns grow a row at a
time, and only by rows that are learnt, so that neither batches nor predictions matter.
"""

import copy
import itertools
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._schema import cells, selection, words
from skdrift._schema.cells import Kind
from skdrift._schema.keys import Feature, Key, indices_of, moment_parts, owner, part
from skdrift._schema.levels import MAX_INDICATORS, MAX_SPLIT_LEVELS, Levels
from skdrift._schema.rows import (
    CLOCK,
    GAP,
    INDICATOR,
    LEVEL,
    MAX_NARROW,
    NUMBER,
    OF_INPUTS,
    OF_TEXTS,
    SHARE,
    SUMMARY,
    TARGET,
    Layout,
    Moves,
)
from skdrift._schema.selection import Selection
from skdrift._schema.spelling import looks_like, parse

# Beyond this many numbers, the trees see only those that screening chooses.
_MAX_UNSCREENED = 128


class Cells(NamedTuple):
    """One row, read."""

    numbers: dict[Key, float]  # An absent one is 0.
    levels: dict[Key, Hashable]  # An absent one is a gap.
    new: list[Key]  # Keys that may not have been learnt yet.
    kinds: dict[Key, Kind]  # What its values say of columns that may be unsettled, unless numbers.
    n_revised: int = 0  # The length of `Columns.revised` when it was read.


class Columns:
    """The columns that have been learnt.

    Attributes
    ----------
    numbers : dict or range
        The index of each number in a row. A range stands in while each is at its own position.
    kinds : dict
        The kind of each settled column, unless it is a plain number.
    unsettled : set
        The columns that have had nothing but gaps.
    gaps : dict
        Its keys are the numbers that have an input to say whether they are missing.
    texts : list
        The categories that are free text, in the order in which they proved to be.
    declared_texts : list or None
        Those that the user has called so, or None if they are to be found.
    table : Selection or None
        The features that trees see, if any do.
    dates_as_numbers : bool
        Whether a polars or pyarrow date stands for its count of ticks.
    """

    def __init__(self, n_columns: int, declared: Iterable[Key], *, notes_gaps: bool) -> None:
        self.declared, self.notes_gaps, self.started = list(declared), notes_gaps, False
        self.numbers: Any = range(n_columns)
        self.kinds: dict[Key, Kind] = {}
        self.unsettled: set[Key] = set()
        self.categories: dict[Key, Levels] = {}
        self.gaps: dict[Key, None] = {}
        self.texts: list[Key] = []
        self.declared_texts: list[Key] | None = []
        self.table: Selection | None = None
        self.dates_as_numbers = False
        self.layout = Layout(n_columns)
        self.warned: dict[Key, None] = {}  # Of levels that look like something else.
        # Warned of for values of two kinds. It is not saved, since a prediction may add to it.
        self.mixed: set[Key] = set()
        # A key for each change in what a column spells. Rows read before it must be read again.
        self.revised: list[Key] = []
        self._placed: tuple[Any, list[Feature], list[Feature]] = self.numbers, [], []

    @property
    def are_plain(self) -> bool:
        """Whether a row of finite numbers and known levels needs no reading, and adds no input."""
        if self.kinds and any(kind.numeric for kind in self.kinds.values()):
            return False
        return self.started and not (self.unsettled or self.texts or self.are_screened)

    @property
    def are_screened(self) -> bool:
        """Whether there are trees, and too many numbers for them to see all as a rule."""
        return self.table is not None and len(self.numbers) > _MAX_UNSCREENED

    def kind(self, key: Key) -> Kind | None:
        """Return what a column holds, or None if that is not settled."""
        if key in self.kinds:
            return self.kinds[key]
        settled = self.started and key in self.numbers and key not in self.unsettled
        return cells.NUMBERS if settled else None

    def keys(self) -> list[Key]:
        """Return the user's columns."""
        return list(dict.fromkeys(map(owner, [*self.numbers, *self.kinds])))

    def knows(self, key: Key) -> bool:
        return key in self.numbers or key in self.kinds

    def lacks_gap_input(self, key: Key) -> bool:
        """Return whether a gap in this number would be given an input of its own."""
        if not self.notes_gaps or key in self.gaps or key not in self.numbers:
            return False
        if owner(key) != key and key != part(owner(key), cells.MOMENT_PARTS[0]):
            return False
        return len(self.numbers) + len(self.gaps) < MAX_NARROW

    def grows_by(self, row: Cells) -> bool:
        """Return whether learning this row may change the inputs."""
        if row.new or row.kinds or not self.started:
            return True
        for key, levels in self.categories.items():
            if levels.is_small and levels.find(row.levels.get(key)) < 0:
                return True
        values = row.numbers
        if any(not math.isnan(values[key]) for key in self.unsettled.intersection(values)):
            return True
        if not (self.notes_gaps and math.isnan(sum(values.values()))):
            return False
        return any(map(self.lacks_gap_input, _missing(values)))

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that undoes any growth from now on.

        `numbers` may gain keys at every row, so it is truncated on undo and not copied.
        """
        saved, n_numbers = dict(vars(self)), len(self.numbers)
        for name in "kinds", "unsettled", "gaps", "texts", "warned", "revised":
            saved[name] = copy.copy(saved[name])
        saved["table"] = self.table and Selection(self.table.features)
        saved["categories"] = {
            key: levels.copy() if levels.is_small else levels
            for key, levels in self.categories.items()
        }

        def undo() -> None:
            while len(saved["numbers"]) > n_numbers:
                saved["numbers"].popitem()
            self.__dict__ = saved

        return undo

    def grow(self, row: Cells) -> bool:
        """Take in what is new in a row; return whether more than plain numbers were added."""
        before, features = self._summary(), list[Feature]()
        fresh = [] if self.started else self.numbers
        new = [key for key in row.new if key not in self.numbers and key not in self.kinds]
        self._add_numbers(new)
        missing = set(_missing(row.numbers))
        self.unsettled |= {key for key in missing if key in fresh} | missing.intersection(new)
        self.started = True

        real = self.unsettled.intersection(row.numbers) - missing
        self.unsettled -= real
        if self.table is not None:
            arrived = itertools.chain(fresh, new, real)
            if len(self.numbers) > selection.MAX_NUMBERS:  # The others must wait to be screened.
                arrived = itertools.chain(
                    key for key, v in row.numbers.items() if v and key in fresh
                )
            features += [(NUMBER, key, 0) for key in arrived if key not in self.unsettled]
        for key, kind in row.kinds.items():
            if key not in self.kinds:
                features += self._settle(key, kind)
        if self.table is not None:
            self.table.add(features)
        for key, levels in self.categories.items():
            if levels.is_small and levels.find(level := row.levels.get(key)) < 0:
                levels.waits = levels.waits and not cells.is_code(level, self.kinds[key])
                if self._may_be_text(key) and words.is_sentence(level):
                    self._take_as_text(key)
                self.categories[key].add(level)
                if self._revise(key):
                    missing.discard(key)
                if self._may_be_text(key) and levels.holds_phrases():
                    self._take_as_text(key)
        for key in filter(missing.__contains__, self.numbers if missing else ()):
            if self.lacks_gap_input(key):
                self.gaps[key] = None
        return before != self._summary()

    def add_missing(self, keys: Sequence[Key]) -> None:
        """Add columns that have had nothing but gaps."""
        self._add_numbers(list(keys))
        self.unsettled = self.unsettled | set(keys)

    def review_large_categories(self, n_rows: int) -> bool:
        """Find free text among them, and let trees see encodings of those too large to split on.

        An encoding changes with every label, so a tree can overfit it: other categories are better
        off without. Return whether anything has changed.
        """
        before = self._summary()
        for key, levels in self.categories.items():
            if not levels.is_small:
                self._revise(key)
            if self._may_be_text(key) and levels.holds_phrases(n_rows):
                self._take_as_text(key)
        if self.table is not None:
            large = (key for key, own in self.categories.items() if own.n_codes > MAX_SPLIT_LEVELS)
            self.table.add((SHARE, key, 0) for key in large if key not in self.texts)
        return before != self._summary()

    def show_numbers(self, indices: Integers) -> bool:
        """Let the trees see just these numbers, and return whether that is a change."""
        assert self.table is not None
        before = self.table.features.copy()
        keys = self.numbers if isinstance(self.numbers, range) else list(self.numbers)
        settled = (keys[index] for index in indices.tolist() if keys[index] not in self.unsettled)
        self.table.replace([NUMBER], ((NUMBER, key, 0) for key in sorted(settled, key=repr)))
        return before != self.table.features

    def complete_table(self, n_classes: int, *, numeric: bool) -> None:
        """Give the table its features for each class: encodings, and summaries of what it lacks."""
        if self.table is not None:
            classes = _heads(n_classes)
            has_all = self.table.encode(classes, self.texts, of_all=numeric)
            has_all &= len(self.table.keys(NUMBER)) + len(self.unsettled) >= len(self.numbers)
            has_all &= len(self.table.keys(LEVEL)) == len(self.categories)
            self.table.summarise(
                [OF_INPUTS] * (not has_all) + [OF_TEXTS] * bool(self.texts), classes
            )

    def lay_out(self, n_classes: int, *, sparse: bool) -> Moves:
        """Bring `layout` up to date, and return where its features were before."""
        old, (old_numbers, old_derived, old_table) = self.layout, self._placed
        n_numbers = len(self.numbers)
        if sparse and isinstance(self.numbers, dict):
            # Spare numbers cost a sparse row nothing, and adding any copies them all.
            n_numbers = old.n_numbers if n_numbers <= old.n_numbers else 3 * n_numbers // 2
        derived: list[Feature] = []
        for key, levels in self.categories.items():
            derived += [(INDICATOR, key, code) for code in range(levels.n_indicators)]
            if not levels.is_text and (not levels.is_small or self.kinds[key].spells):
                derived += [(TARGET, key, code) for code in _heads(n_classes)]
        derived += [(GAP, key, 0) for key in self.gaps]
        table = [] if self.table is None else list(self.table.features)

        category = {key: index for index, key in enumerate(self.categories)}
        places = {
            NUMBER: self.numbers,
            GAP: self.numbers,
            SUMMARY: (OF_INPUTS, OF_TEXTS),
            CLOCK: [0],
        }

        def placed(features: Iterable[Feature]) -> list[tuple[int, int, int]]:
            return [(kind, places.get(kind, category)[key], at) for kind, key, at in features]

        n_levels = [levels.capacity for levels in self.categories.values()]
        self.layout = Layout(n_numbers, placed(derived), placed(table), n_levels, len(self.texts))
        self._placed, table_moves = (
            (self.numbers, derived, table),
            selection.moves(old_table, table),
        )
        if self.numbers is old_numbers and n_numbers == old.n_numbers and derived == old_derived:
            return Moves(None, table_moves)
        sources = np.arange(n_numbers)
        if self.numbers is not old_numbers:
            sources.fill(-1)
            sources[: len(self.numbers)] = indices_of(self.numbers, old_numbers)
        sources[sources >= old.n_numbers] = -1
        old_places = {feature: old.n_numbers + index for index, feature in enumerate(old_derived)}
        sources = np.append(sources, [old_places.get(feature, -1) for feature in derived])
        return Moves(sources.astype(np.int64), table_moves)

    def stop_noting_gaps(self) -> None:
        """Give up the gaps' inputs, which the sparse layout has none of."""
        self.notes_gaps, self.gaps = False, {}

    def lacks_room(self) -> bool:
        """Return whether some category has more codes than `layout` has room for."""
        pairs = zip(self.categories.values(), self.layout.n_levels, strict=True)
        return any(levels.capacity != n_levels for levels, n_levels in pairs)

    def most_inputs(self, new: Sequence[Key], kinds: dict[Key, Kind], n_classes: int) -> int:
        """Return how many inputs there can be with these columns, leaving aside the gaps'."""
        widths = dict.fromkeys(cells.CATEGORIES, MAX_INDICATORS + n_classes)
        widths |= dict.fromkeys(cells.MOMENTS, len(cells.MOMENT_PARTS))
        n_derived = len(self.categories) * widths[cells.TEXT]
        for kind in kinds.values():
            n_derived += widths.get(kind.name, 0) + widths.get(kind.spells or "", 0)
        return len(self.numbers) + len(new) + n_derived

    def inputs(self, encodings: Sequence[str]) -> Iterator[tuple[int, Key, str]]:
        """Yield the index of each input but the gaps', its column, and the rest of its name."""
        for index, key in enumerate(self.numbers):
            yield index, owner(key), "" if owner(key) == key else f"{key[1]}{key[2]}"
        for index, (kind, key, detail) in enumerate(self._placed[1], self.layout.n_numbers):
            if kind == INDICATOR:
                if not detail:
                    levels = self.categories[key].by_code()
                level = levels.get(detail)
                level = f"#{level.hex()}" if type(level) is bytes else level
                yield index, owner(key), ": missing" if level is None else f"={level}"
            elif kind == TARGET:
                yield index, owner(key), f": {encodings[detail]}"

    def exclusive_inputs(self) -> Iterator[tuple[Integers, int | None]]:
        """Yield the indices of inputs of which at most one is set, and their category, if any."""
        derived = np.array(self.layout.derived, np.int64).reshape(-1, 3)
        for category in range(len(self.categories)):
            indices = np.flatnonzero((derived[:, :2] == (INDICATOR, category)).all(axis=1))
            if len(indices):
                yield self.layout.n_numbers + indices, category
        for key, kind in self.kinds.items():
            if kind.numeric in cells.MOMENTS:
                yield indices_of([part(key, day) for day in cells.WEEKDAYS], self.numbers), None

    def owners(self, of: str) -> list[Key]:
        """Return the column behind each of the "inputs", the "texts", or the "table"'s features."""
        if of == "texts":
            return list(map(owner, self.texts))
        if of == "table":
            return [
                None if kind in (SUMMARY, CLOCK) else owner(key) for kind, key, _ in self._placed[2]
            ]
        spare = [None] * (self.layout.n_numbers - len(self.numbers))
        return [*map(owner, self.numbers), *spare, *(owner(key) for _, key, _ in self._placed[1])]

    def warnings(self, names: Sequence[Any] | None, *, of_large: bool = False) -> Iterator[str]:
        """Yield a warning, once, for each category whose latest levels look like something else."""
        for key, levels in self.categories.items():
            trusted = self.kinds[key].declared or owner(key) != key or key in self.warned
            if trusted or levels.is_text or not (of_large or levels.is_small):
                continue
            latest = list(levels.codes if levels.is_small else levels.latest)[-MAX_INDICATORS:]
            texts = [level for level in reversed(latest) if level is not None]
            suspects = [text for text in texts if looks_like(text) and parse(text) is None]
            if 2 * len(suspects) > len(texts):
                self.warned[key] = None
                name = key if names is None else names[key]  # type: ignore[call-overload]
                yield (
                    f"The column {name!r} holds text that looks like "
                    f"{looks_like(suspects[0])}, such as {suspects[0]!r}, and is taken as a "
                    f"category. Convert it or, if it is one, name it in categorical_features."
                )

    def export(self, level_counts: Callable[[int], Floats]) -> dict[str, Any]:
        """Return the columns as plain values, given the recent rows of each category's codes."""
        return {
            "declared": list(self.declared),
            "notes_gaps": self.notes_gaps,
            "started": self.started,
            "numbers": list(self.numbers) if isinstance(self.numbers, dict) else len(self.numbers),
            "n_numbers": self.layout.n_numbers,
            "kinds": {key: kind._asdict() for key, kind in self.kinds.items()},
            "unsettled": [key for key in self.numbers if key in self.unsettled]
            if self.unsettled
            else [],
            "categories": {
                key: levels.export(level_counts(category))
                for category, (key, levels) in enumerate(self.categories.items())
            },
            "gaps": list(self.gaps),
            "texts": list(self.texts),
            "declared_texts": self.declared_texts,
            "table": self.table and list(self.table.features),
            "dates_as_numbers": self.dates_as_numbers,
            "warned": list(self.warned),
        }

    @classmethod
    def restore(cls, saved: dict[str, Any], n_classes: int, *, sparse: bool) -> Self:
        """Undo `export`."""
        columns = cls(saved["n_numbers"], saved["declared"], notes_gaps=saved["notes_gaps"])
        if isinstance(saved["numbers"], list):
            columns.numbers = {key: index for index, key in enumerate(saved["numbers"])}
        columns.started, columns.dates_as_numbers = saved["started"], saved["dates_as_numbers"]
        columns.kinds = {key: Kind(**kind) for key, kind in saved["kinds"].items()}
        columns.unsettled, columns.gaps = set(saved["unsettled"]), dict.fromkeys(saved["gaps"])
        columns.categories = {
            key: Levels(**levels).copy() for key, levels in saved["categories"].items()
        }
        columns.table = None if saved["table"] is None else Selection(saved["table"])
        columns.texts, columns.declared_texts = list(saved["texts"]), saved["declared_texts"]
        columns.warned = dict.fromkeys(saved.get("warned", ()))
        columns.lay_out(n_classes, sparse=sparse)
        return columns

    def _summary(self) -> tuple[int, ...]:
        n_codes = sum(levels.n_codes for levels in self.categories.values())
        n_features = 0 if self.table is None else len(self.table.features)
        return (
            len(self.kinds),
            len(self.gaps),
            len(self.texts),
            len(self.revised),
            n_features,
            n_codes,
        )

    def _add_numbers(self, keys: list[Key]) -> None:
        if keys and isinstance(self.numbers, range):
            self.numbers = dict(zip(self.numbers, self.numbers, strict=True))
        for key in keys:
            self.numbers[key] = len(self.numbers)

    def _may_be_text(self, key: Key) -> bool:
        is_open = self.declared_texts is None and key not in self.texts
        return is_open and not self.kinds[key].declared

    def _take_as_text(self, key: Key) -> None:
        self.categories[key] = self.categories[key].as_text()
        self.texts.append(key)

    def _revise(self, key: Key) -> bool:
        """Read a text column as what its levels spell, and return whether that is a change."""
        old, levels = self.kinds[key], self.categories[key]
        if old.name != cells.TEXT or key in self.declared or (kind := levels.spelling(old)) == old:
            return False
        self.revised.append(key)
        levels.waits = levels.waits and not levels.is_small
        stale = {key, *moment_parts(key)}
        self._drop_numbers(stale)
        self.gaps = {other: None for other in self.gaps if other not in stale}
        self._add_numbers([key])
        features = self._settle(key, kind)
        if self.table is not None:
            kept = [
                each for each in self.table.features if each[0] == NUMBER and each[1] not in stale
            ]
            self.table.replace([NUMBER], kept)
            self.table.add(features)
        return True

    def _drop_numbers(self, keys: Collection[Key]) -> None:
        kept = (other for other in self.numbers if other not in keys)
        self.numbers = {other: index for index, other in enumerate(kept)}

    def _settle(self, key: Key, kind: Kind) -> list[Feature]:
        """Note a column's kind, and return its features for the table."""
        features: list[Feature] = []
        self.kinds[key] = kind
        self.unsettled.discard(key)
        is_number = kind.numeric in (cells.NUMBER, cells.DURATION)
        self._drop_numbers([] if is_number else [key])
        if kind.name in cells.CATEGORIES and key not in self.categories:
            self.categories[key] = Levels(waits=is_number and not kind.declared)
            features.append((LEVEL, key, 0))
            if key in (self.declared_texts or ()):
                self._take_as_text(key)
        if is_number:
            return [*features, (NUMBER, key, 0)]
        self.gaps.pop(key, None)
        if kind.numeric in cells.MOMENTS:
            self._add_numbers(moment_parts(key))
            features += [(NUMBER, each, 0) for each in moment_parts(key)]
        return features


def _heads(n_classes: int) -> Sequence[int]:
    """Return the classes that need log-odds of their own."""
    return range(n_classes) if n_classes > 2 else [1]


def _missing(numbers: dict[Key, float]) -> list[Key]:
    return [key for key, value in numbers.items() if value != value]
