"""Several models on several streams, in parallel."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tqdm.auto import tqdm

from skdrift._evaluation.adapters import are_regressors
from skdrift._evaluation.inputs import is_endless
from skdrift._evaluation.jobs import named_models, run_jobs
from skdrift._evaluation.prequential import PrequentialResult, prequential
from skdrift._text import format_table

if TYPE_CHECKING:
    import pandas as pd

_CLASS_SCORES = {"accuracy": ".4f", "log_loss": ".4f", "kappa_temporal": ".3f"}
_NUMBER_SCORES = {"rmse": ".5g", "mae": ".5g"}
_FORMATS = _CLASS_SCORES | _NUMBER_SCORES | {"seconds": ".2f"}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The outcome of :func:`compare`. It prints as a table.

    Attributes
    ----------
    results : dict
        The :class:`PrequentialResult` of each ``(stream name, estimator name)``.
    rows : list of dict
        The table: "stream", "estimator", "accuracy", "log_loss", "kappa_temporal" and "seconds".
        For regressors, the scores are "rmse" and "mae".
    """

    results: dict[tuple[Any, Any], PrequentialResult]
    rows: list[dict[str, Any]]

    def to_frame(self) -> "pd.DataFrame":
        """Return the table as a pandas frame, a row for each stream and estimator."""
        import pandas as pd

        return pd.DataFrame(self.rows)

    def __repr__(self) -> str:
        cells = [[format(row[name], _FORMATS.get(name, "")) for name in row] for row in self.rows]
        return format_table(list(self.rows[0]), cells, n_left=2) if cells else "No runs."


def compare(
    estimators: Mapping[Any, Any] | Iterable[Any],
    streams: Mapping[Any, Any] | Iterable[Any],
    n_jobs: int | None = None,
    *,
    batch_size: int = 1,
    delay: int = 0,
    progress: bool = True,
) -> Comparison:
    """Run :func:`prequential` for every model on every stream.

    Parameters
    ----------
    estimators : dict, list or estimator
        The classifiers, or the regressors, by name. In a list, they are named after their class.
    streams : dict or list
        The streams by name, each an ``(X, y)`` pair or a river dataset. Those in a list are
        numbered.
    n_jobs : int, default=None
        The number of joblib workers. Any joblib backend will do, Dask's included.
    batch_size, delay : int
        As for :func:`prequential`.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    Comparison
        The table of scores, and the result of each run.

    Examples
    --------
    >>> from skdrift import HebbPerceptron, OptimalAdaptivePerceptron
    >>> from skdrift.drift import RandomDrift
    >>> from skdrift.evaluate import compare
    >>> from skdrift.streams import DriftingTeacher
    >>> table = compare(
    ...     {"optimal": OptimalAdaptivePerceptron(), "Hebb": HebbPerceptron()},
    ...     {"drift": DriftingTeacher(50, RandomDrift(0.1), random_state=0).take(10_000)},
    ...     progress=False,
    ... )
    >>> [(row["estimator"], round(row["accuracy"], 1)) for row in table.rows]
    [('optimal', 0.8), ('Hebb', 0.6)]
    """
    if is_endless(streams):
        raise ValueError("This stream has no end. Pass a part of it, as streams=[stream.take(n)].")
    models = named_models(estimators)
    names = _NUMBER_SCORES if are_regressors(models.values()) else _CLASS_SCORES
    sources = streams if isinstance(streams, Mapping) else dict(enumerate(streams))
    data = {name: _as_arguments(name, stream) for name, stream in sources.items()}
    grid = [(stream, model) for stream in data for model in models]
    jobs = (
        (f"estimator {m!r} on stream {s!r}", (models[m], *data[s], batch_size, delay))
        for s, m in grid
    )
    runs = zip(grid, run_jobs(_timed_run, jobs, n_jobs), strict=True)
    results, rows = {}, []
    for key, (result, seconds) in tqdm(runs, total=len(grid), unit="run", disable=not progress):
        scores = {name: getattr(result, name) for name in names}
        results[key] = result
        rows.append({"stream": key[0], "estimator": key[1], **scores, "seconds": seconds})
    return Comparison(results, rows)


def _as_arguments(name: Any, stream: Any) -> tuple[Any, Any]:
    is_pair = isinstance(stream, tuple) and len(stream) == 2
    if is_pair and not isinstance(stream[0], Mapping | str):
        return stream
    if is_pair or hasattr(stream, "shape"):  # A row of a single stream, or its X.
        raise ValueError(
            f"Stream {name!r} must be an (X, y) tuple or a river dataset. "
            f"For a single stream, pass streams=[(X, y)] or streams=[dataset]."
        )
    # An iterator would be used up by the first classifier.
    return list(stream) if isinstance(stream, Iterator) else stream, None


def _timed_run(*arguments: Any) -> tuple[PrequentialResult, float]:
    start = time.perf_counter()
    return prequential(*arguments), time.perf_counter() - start
