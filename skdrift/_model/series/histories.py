"""The past targets of every series, and the step and the seasons of their times."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skdrift._jit.arrays import Floats, Integers
from skdrift._model.series import features, seasons
from skdrift._model.series.features import COUNT, TIME, VALUES

MAX_KEYS = 2**20
_MAX_LINES, _MAX_LENGTH = 2**25, 2048  # Of all the histories, and of one.
_N_SAMPLED = 512
_NO_LINES = np.empty((0, VALUES + 1))


def hash_key(values: Sequence[Any]) -> int:
    """Return a hash that a float holds exactly. The keys themselves are not kept."""
    text = repr(tuple(map(_plain, values))).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 11


def _plain(level: Any) -> Any:
    """Spell equal levels alike, such as 17 and 17.0."""
    if level is None or isinstance(level, str):
        return level and str.__str__(level)
    return int(level) if level == int(level) else float(level)


def by_key(places: Floats) -> Iterator[tuple[float, Integers]]:
    """Yield each key with its rows, in order of time. A row's place is its key and its time."""
    order = np.lexsort(places.T[::-1])
    keys = places[order, 0]
    starts = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    for start, stop in itertools.pairwise(starts if len(keys) else ()):
        yield keys.item(start), order[start:stop]


@dataclass
class Histories:
    """The keys are in the order in which they were last learnt."""

    are_dates: bool = True
    lines: dict[float, Floats] = field(default_factory=dict)
    steps: Floats = field(default_factory=lambda: np.empty(0))  # The latest, within series.
    sizes: Floats = field(default_factory=lambda: np.empty(0))  # Of the latest targets, but zeros.
    length: int = _MAX_LENGTH

    def of(self, key: float) -> Floats:
        return self.lines.get(key, _NO_LINES)

    def had_typo(self, key: float, time: float) -> bool:
        """Return whether a series' target at this time was taken for a typo."""
        lines = self.lines[key]
        return not lines[lines[:, TIME].searchsorted(time), COUNT]

    @property
    def step(self) -> float:
        """The usual time from one row of a series to its next."""
        return float(np.sort(self.steps)[len(self.steps) // 2]) if len(self.steps) else np.inf

    def size(self, share: float) -> float:
        """Return the size that this share of the latest targets are below, zeros aside."""
        return float(np.sort(self.sizes)[int(share * len(self.sizes))]) if len(self.sizes) else 1.0

    def seasons(self, step: float) -> dict[str, tuple[float, float]]:
        return seasons.of_dates(step, _MAX_LENGTH) if self.are_dates else seasons.of_numbers(step)

    def share_between(self) -> float:
        """Return the share of the recent targets' variance that is between series."""
        latest = itertools.islice(reversed(self.lines.values()), _N_SAMPLED)
        recent = [own[-32:, VALUES] / self.size(0.5) for own in latest]
        between, within = np.var([*map(np.mean, recent)]), np.mean([*map(np.var, recent)])
        return float(between and between / (between + within))

    def extended(self, places: Floats, values: Floats) -> Self:
        """Return just the series of these rows, with their targets added, and not yet cut short."""
        new, lines = np.column_stack([places[:, 1], np.ones(len(places)), values]), {}
        steps, every = [self.steps], len(places) // _N_SAMPLED + 1
        for number, (key, rows) in enumerate(by_key(places)):
            old = self.of(key)
            own = lines[key] = features.merge(old, new[rows])
            if number % every == 0 and len(own) > len(old):
                times = own[max(len(old) - 1, 0) :, TIME]
                steps.append(times[1:] - times[:-1])
        sizes = np.append(self.sizes, np.abs(values[::every][values[::every] != 0]))[-_N_SAMPLED:]
        return type(self)(self.are_dates, lines, np.concatenate(steps)[-_N_SAMPLED:], sizes)

    def update(self, extended: Self) -> None:
        """Keep series that have been extended. The more there are, the shorter each is kept."""
        lines, self.steps, self.sizes = self.lines, extended.steps, extended.sizes
        for key, own in sorted(extended.lines.items(), key=lambda pair: pair[1].item(-1, TIME)):
            lines.pop(key, None)
            lines[key] = own if len(own) <= self.length else own[-self.length :].copy()
        if len(lines) > MAX_KEYS:  # Forget some more than is needed, so that this is seldom done.
            n_forgotten = len(lines) - MAX_KEYS * 31 // 32
            self.lines = lines = dict(itertools.islice(lines.items(), n_forgotten, None))
        while len(lines) * self.length > _MAX_LINES:
            self.length //= 2
            lines.update({key: own[-self.length :].copy() for key, own in lines.items()})

    def export(self) -> dict[str, Any]:
        shapes = np.array([own.shape for own in self.lines.values()], np.int64).reshape(-1, 2)
        flat = np.concatenate([[], *(own.ravel() for own in self.lines.values())])
        return vars(self) | {"lines": (np.array(list(self.lines)), shapes, flat)}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        keys, shapes, flat = saved["lines"]
        pieces = np.split(flat, shapes.prod(axis=1).cumsum())[:-1]
        parts = zip(keys.tolist(), shapes, pieces, strict=True)
        lines = {key: np.array(own).reshape(shape) for key, shape, own in parts}
        return replace(cls(**saved), lines=lines)
