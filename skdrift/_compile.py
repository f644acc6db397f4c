"""`skdrift compile`: filling the cache ahead of time, on all cores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import skdrift
from skdrift._engine import loops, runner
from skdrift._engine.design import Design
from skdrift._estimators.compiled import settings_of
from skdrift._jit.arrays import allocate
from skdrift._jit.routines import Routines
from skdrift._schema.rows import Layout


def fill_cache() -> None:
    """Compile every estimator's code. The loops that all share come first, beside the experts."""
    routines = [delayed(_compile)(index) for index in range(len(_routines()))]
    others = [name for name in skdrift.__all__ if name.endswith(("Perceptron", "Tracker"))]
    with Parallel(-1) as parallel:
        parallel([delayed(_use)(others[0]), *routines])
        parallel(map(delayed(_use), others[1:]))


def _routines() -> list[tuple[Any, Any]]:
    """Return each routine once, with examples of its arguments, the slow ones that learn first."""
    found = {binding[0]: (binding, given) for binding, given in _of_the_ensembles()}
    return sorted(found.values(), key=lambda each: -len(each[1]))


def _of_the_ensembles() -> Iterator[tuple[Any, Any]]:
    for model in (skdrift.DriftEnsembleClassifier(), skdrift.DriftEnsembleRegressor(series=[])):
        settings = settings_of(model)
        design = Design(
            settings.experts, True, (), Layout(1, n_texts=1), settings.numeric
        ).changed()
        bound, _ = runner.bindings(design, allocate(design.declared), np.zeros((1, 2)))
        for bindings, given in zip(bound, loops.EXAMPLES, strict=True):
            yield from ((binding, given) for binding in bindings)


def _compile(index: int) -> None:
    binding, given = _routines()[index]
    Routines([binding], *given)


def _use(name: str) -> None:
    X = np.arange(4.0)[:, None]
    getattr(skdrift, name)().fit(X, [0, 1, 0, 1]).predict(X)
