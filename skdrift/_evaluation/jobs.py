"""Several models at once: their names, and running them in parallel."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed


def named_models(estimators: Any) -> dict[Any, Any]:
    """Return models by name; one alone, or those in a list, are named after their class."""
    # Asked first, since pipelines and river's ensembles are iterable too.
    if any(hasattr(estimators, name) for name in ("fit", "partial_fit", "learn_one", "predict")):
        estimators = [estimators]
    if isinstance(estimators, Mapping):
        return dict(estimators)
    named, counts = {}, Counter[str]()
    for estimator in estimators:
        name = type(estimator).__name__
        counts[name] += 1
        named[name if counts[name] == 1 else f"{name}-{counts[name]}"] = estimator
    return named


def run_jobs(
    function: Callable[..., Any], jobs: Iterable[tuple[str, tuple[Any, ...]]], n_jobs: int | None
) -> Iterable[Any]:
    """Return each job's result in order, as soon as the backend can hand it over.

    A job is its name, which is added to any error, and the function's arguments.
    scikit-learn's `Parallel` carries its configuration to the workers, which joblib's does not.
    """
    backend, _ = get_active_backend()
    return_as = "generator" if backend.supports_return_generator else "list"
    return Parallel(n_jobs=n_jobs, return_as=return_as)(delayed(_run)(function, *j) for j in jobs)


def _run(function: Callable[..., Any], name: str, arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        error.add_note(f"Raised by {name}.")
        raise
