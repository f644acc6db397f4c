"""How the error grows with the horizon, as measured on rows that are forecast for practice."""

import numpy as np
from sklearn.isotonic import isotonic_regression

from skdrift._jit.arrays import Floats

LONGEST = 64.0  # In steps.

_OCTAVES = np.arange(6.0)  # Longer horizons have too few rows, and are counted with the last.
_MEMORY, _PRIOR_ROWS = 20_000.0, 10.0
_MAX_ERROR = 10.0  # In spreads.
_GROWTH = 0.05, 0.5  # The least and the most exponent of the age. The most is a random walk's.


def blank_record() -> Floats:
    """Return, for each octave of age: the sums of 1, of the errors' sizes and of the spreads."""
    return np.zeros((len(_OCTAVES), 3))


def noted(record: Floats, ages: Floats, errors: Floats, spreads: Floats) -> Floats:
    """Return a record with some more rows."""
    record = record * np.exp(-len(ages) / _MEMORY)
    rows = np.column_stack([ages > 0, np.minimum(np.abs(errors), _MAX_ERROR * spreads), spreads])
    np.add.at(record, _octaves(ages).round().clip(max=_OCTAVES[-1]).astype(int), rows * rows[:, :1])
    return record


def widening(record: Floats, ages: Floats, usual_octave: float) -> Floats:
    """Return the factors on the spreads of rows of these ages. That of the usual age is 1."""
    if not record.sum(axis=0).all():
        return np.ones(len(ages))
    counts, errors, spreads = (record + _PRIOR_ROWS * record.sum(axis=0) / record[:, 0].sum()).T
    logs = isotonic_regression(np.log2(errors / counts), sample_weight=counts)
    growth = np.clip((logs[-2:].mean() - logs[-4:-2].mean()) / 2, *_GROWTH)
    logs += _GROWTH[0] / 2 * _OCTAVES - np.log2(spreads / counts)
    octaves = np.append(usual_octave, _octaves(ages))
    found = np.interp(octaves, _OCTAVES, logs) + growth * (octaves - _OCTAVES[-1]).clip(0)
    return np.where(ages > 0, 2 ** (found[1:] - found[0]), 1.0)


def usual_octave(before: float, ages: Floats, n_before: int) -> float:
    """Return the mean octave of the rows whose errors the quantiles are read from."""
    share = len(ages) / (len(ages) + min(n_before, 4096))
    return before + share * (float(_octaves(ages).mean()) - before)


def _octaves(ages: Floats) -> Floats:
    return np.log2(ages.clip(1.0))
