"""The classes of a model: their codes inside it, and their order outside."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skdrift._jit.arrays import Floats
from skdrift._targets.labels import Targets, check_targets, unseen_odds

_NOVELTY_RATE = 0.25


@dataclass
class Classes:
    """A class gets its code at the first row that has it, whether or not it was declared.

    That is what makes every way of feeding a stream give one model.
    """

    ordered: bool  # Whether `listed` is sorted, or in order of appearance.
    listed: np.ndarray = field(default_factory=lambda: np.empty(0))  # Seen or declared.
    declared: bool = False
    codes: dict[Any, int] = field(default_factory=dict)
    # The share of the last few batches' rows whose class was unseen when they were predicted.
    novelty: float = 0.0

    def check(self, y: Any, sample_weight: Any, class_weight: Any, classes: Any = None) -> Targets:
        """Check labels and their weights, and any more `classes` that they declare."""
        known = self.listed, self.declared
        return check_targets(y, sample_weight, class_weight, *known, classes, ordered=self.ordered)

    def accept(self, targets: Targets) -> None:
        """List the classes of checked labels."""
        self.listed, self.declared = targets.classes, targets.declared

    def grows_by(self, label: Any) -> bool:
        """Return whether a label has no code yet."""
        return label not in self.codes

    def knows(self, targets: Targets) -> bool:
        """Return whether every label has a code."""
        return self.codes.keys() >= set(targets.labels)

    def encode(self, targets: Targets, rows: slice) -> Floats:
        """Return the code of each row's label, or NaN."""
        codes = np.array([self.codes.get(label, np.nan) for label in targets.labels], float)
        return codes[targets.positions[rows]]

    def encode_one(self, label: Any) -> float | None:
        """Return a label's code, or None if it has to be checked."""
        try:
            return self.codes.get(label)
        except TypeError:  # It cannot be hashed, as the checks will say.
            return None

    @property
    def encodings(self) -> list[str]:
        """What a category's encoding for each code stands for."""
        return [f"log-odds of {label}" for label in [*self.codes, *["another class"] * 2]]

    def add(self, label: Any) -> None:
        """Give the next code to a listed class."""
        listed = self.listed.tolist()
        self.codes[listed[listed.index(label)]] = len(self.codes)

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that takes back the codes given from now on."""
        return functools.partial(setattr, self, "codes", dict(self.codes))

    def note_batch(self, targets: Targets) -> None:
        """Count the rows of unseen classes in a batch that was predicted whole."""
        if len(self.codes) > 1 and targets.weights.any():
            unseen = np.array([label not in self.codes for label in targets.labels])
            share = unseen[targets.positions[targets.weights > 0]].mean()
            self.novelty += _NOVELTY_RATE * (float(share) - self.novelty)

    def warnings(self, label: Any) -> Iterator[str]:
        """Yield a warning if a new class is probably an old one in another type."""
        for other in self.codes:
            if isinstance(label, str) != isinstance(other, str):
                text, value = (label, other) if isinstance(label, str) else (other, label)
                spellings = {str(value).lower(), f"{value}.0", str(value).removesuffix(".0")}
                if text.strip().lower() in spellings:
                    yield (
                        f"The labels {other!r} and {label!r} are taken as two classes. If they are "
                        f"one, convert the labels to one type."
                    )

    def decode(self, by_code: Floats, n_learnt: Any) -> Floats:
        """Arrange a learner's probabilities as `listed`, leaving a little for unseen classes."""
        codes = self.listed_codes()
        if codes == [0, 1]:
            return by_code
        if len(codes) == by_code.shape[1] and -1 not in codes:
            return by_code.take(codes, 1)
        seen = np.array(codes) >= 0
        odds = by_code.take(codes, 1) * seen
        if seen.any():
            odds /= odds.sum(axis=1, keepdims=True)
        recent = self.novelty / (1.01 - self.novelty) / max((~seen).sum(), 1)
        odds[:, ~seen] = np.reshape(np.maximum(unseen_odds(n_learnt, seen.sum()), recent), (-1, 1))
        return odds / odds.sum(axis=1, keepdims=True)

    def scores(self, by_code: Floats, unseen_gap: float) -> Floats:
        """Arrange scores as `listed`, with unseen classes below the mean of the others."""
        codes = np.array(self.listed_codes())
        seen = codes >= 0
        if not seen.any():
            return np.zeros((len(by_code), 1 if len(codes) <= 2 else len(codes)))
        if len(codes) <= 2:
            return by_code[:, [codes[1] if len(codes) == 2 else 1]]
        scores = by_code[:, codes]
        scores[:, ~seen] = scores[:, seen].mean(axis=1, keepdims=True) - unseen_gap
        return scores

    def log_odds(self, by_code: Floats, n_learnt: int) -> Floats:
        """Return a learner's probabilities as scores, arranged as `listed`."""
        if len(self.listed) > 2:
            return np.log(self.decode(by_code, n_learnt))
        return self.scores(np.log(by_code / by_code[:, ::-1]), unseen_gap=1.0)

    def by_code(self, proba: Floats, n_codes: int) -> Floats:
        """Arrange probabilities of the listed classes, the last axis, by code, to add up to 1."""
        by_code = np.full((*proba.shape[:-1], n_codes), 1e-9)
        for position, code in enumerate(self.listed_codes()):
            if code >= 0:
                by_code[..., code] += proba[..., position]
        return by_code / by_code.sum(axis=-1, keepdims=True)

    def export(self) -> dict[str, Any]:
        """Return the classes as plain values."""
        return vars(self) | {"listed": self.listed.copy(), "codes": dict(self.codes)}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        """Undo `export`."""
        return replace(cls(**saved), listed=np.array(saved["listed"]), codes=dict(saved["codes"]))

    def listed_codes(self) -> list[int]:
        """Return the code of each listed class, or −1 if it has none yet."""
        codes = list(map(self.codes.get, self.listed.tolist(), itertools.repeat(-1)))
        if len(codes) == 2 and len(self.codes) == 1:
            return [abs(code) for code in codes]  # The second code can only be the other class's.
        return codes
