"""Whether a target holds classes or numbers."""

from numbers import Real
from typing import Any

import numpy as np

from skdrift._evaluation.inputs import encode_labels, encode_numbers
from skdrift._parameters import check_option
from skdrift._schema.cells import is_missing
from skdrift._targets.labels import factorize
from skdrift._targets.numbers import look_measured

KINDS = "auto", "classes", "numbers"


def is_numeric(target: Any, kind: str) -> tuple[bool, list[str]]:
    """Return whether a target is taken as numbers, and a note if it could have been either."""
    check_option("target_kind", kind, KINDS)
    if kind != "auto":
        return kind == "numbers", []
    labels, positions = factorize(target)
    present = [index for index, label in enumerate(labels) if not is_missing(label)]
    labels = [labels[index] for index in present]
    is_declared = (
        str(getattr(target, "dtype", getattr(target, "type", "")))
        .lower()
        .startswith(("categor", "dictionary"))
    )
    numeric = not is_declared and look_measured(labels, np.bincount(positions)[present])
    if (
        is_declared
        or len(labels) < 3
        or not all(isinstance(each, Real) and each % 1 == 0 for each in labels)
    ):
        return numeric, []
    taken, other = KINDS[1 + numeric], KINDS[2 - numeric]
    return numeric, [
        f"The target's {len(labels):,} different whole numbers were taken as {taken}. If they are "
        f"{other}, pass --target-kind {other} or, in Python, target_kind={other!r}."
    ]


def read_target(target: Any, kind: str) -> tuple[np.ndarray, np.ndarray, bool, list[str]]:
    """Return the distinct values, each row's position there or −1, and `is_numeric`'s answers."""
    numeric, notes = is_numeric(target, kind)
    try:
        encoded = (encode_numbers if numeric else encode_labels)(target, allow_missing=True)
    except ValueError as error:
        raise ValueError(f"The target must be a column of {KINDS[1 + numeric]}. {error}") from None
    return *encoded, numeric, notes
