"""skdrift's generators as river datasets."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any

from river.datasets import base

from skdrift._parameters import check_integer
from skdrift._persistence import stamp, unstamp
from skdrift.streams._base import Stream


class RiverStream(base.SyntheticDataset):
    """A generator of :mod:`skdrift.streams` as a river synthetic dataset.

    It yields ``({0: x0, 1: x1, ...}, label)``, where the label is True for +1, as river's binary
    models and metrics expect. Each iteration replays the same rows, from a copy of the stream.

    Parameters
    ----------
    stream : generator
        For example a :class:`~skdrift.streams.DriftingTeacher`.
    n_samples : int, default=None
        The number of rows, or None for no end.

    Examples
    --------
    >>> from skdrift.river import RiverStream
    >>> from skdrift.streams import DriftingTeacher
    >>> dataset = RiverStream(DriftingTeacher(n_features=3, random_state=0))
    >>> [(list(x), type(y)) for x, y in dataset.take(1)]
    [([0, 1, 2], <class 'bool'>)]
    """

    def __init__(self, stream: Stream, n_samples: int | None = None) -> None:
        if not isinstance(stream, Stream):
            raise TypeError(f"stream must be a generator of skdrift.streams; got {stream!r}.")
        if n_samples is not None:
            check_integer("n_samples", n_samples, 1)
        super().__init__(base.BINARY_CLF, stream.n_features, n_samples, n_classes=2, n_outputs=1)
        self.stream = copy.deepcopy(stream)

    def __iter__(self) -> Iterator[tuple[dict[int, float], bool]]:
        for row, label in itertools.islice(copy.deepcopy(self.stream), self.n_samples):
            yield dict(enumerate(row.tolist())), bool(label > 0)

    def __getstate__(self) -> dict[str, Any]:
        return stamp(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unstamp(state, self))
