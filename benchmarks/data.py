"""The real data sets, and the two protocols by which a classifier is run along them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

PROTOCOLS = ("late", "immediate")
GROUPS = ("tables", "streams")
_N_BATCHES = 100


class DataSet(NamedTuple):
    """Rows in time order, with their labels coded from 0."""

    name: str
    group: str
    X: pd.DataFrame
    y: np.ndarray

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    @property
    def batch_size(self) -> int:
        """The size of a batch in the late protocol."""
        return math.ceil(len(self.y) / _N_BATCHES)

    @property
    def late(self) -> dict[str, int]:
        """The arguments of `prequential` for the late protocol."""
        return {"batch_size": self.batch_size, "delay": self.batch_size}


def sampled_batches(n_rows: int) -> list[slice]:
    """Return the twelve batches of the late protocol on which slow peers are scored."""
    size = math.ceil(n_rows / _N_BATCHES)
    return [slice(b * size, (b + 1) * size) for b in range(10, _N_BATCHES, 8) if b * size < n_rows]


def sampled(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[batch] for batch in sampled_batches(len(values))])


def known_before(batch: slice) -> slice:
    """Return the rows whose labels have come when a batch of the late protocol is predicted."""
    return slice(0, 2 * batch.start - batch.stop)


def read_dated(folder: Path) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """Yield the name, rows and targets of each table in a folder whose `time` is a feature."""
    for path in sorted(folder.glob("*.csv.gz")):
        X = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
        if "time" in X:
            X["time"] = pd.to_datetime(X["time"])
        yield path.name.split(".")[0], X, X.pop("target").to_numpy()


def read_folder(folder: Path) -> list[DataSet]:
    """Read the streams in a folder and the tables in its `tables`: the files with a target."""
    return [
        read_file(path, group)
        for group, place in (("streams", folder), ("tables", folder / "tables"))
        for path in sorted([*place.glob("*.csv"), *place.glob("*.csv.gz")])
        if "target" in pd.read_csv(path, nrows=0)
    ]


def read_file(path: Path, group: str) -> DataSet:
    """Read one data set. Its `time` and `label_time` are not features."""
    frame = pd.read_csv(path, low_memory=False)
    labels = frame.pop("target")
    if labels.isna().any():
        raise ValueError(f"{path}: row {labels.isna().argmax()} has no target")
    X = frame.drop(columns=["time", "label_time"], errors="ignore")
    if group == "streams" and (strings := string_columns(X)):
        raise ValueError(f"{path}: {strings[0]!r} is not numeric, so the file belongs in tables/")
    return DataSet(path.name.split(".")[0], group, X, pd.factorize(labels, sort=True)[0])


def string_columns(X: pd.DataFrame) -> list[str]:
    """Return the names of the columns that do not hold numbers."""
    return list(X.select_dtypes(exclude=["number", "bool"]))


def as_categories(X: pd.DataFrame) -> pd.DataFrame:
    """Give the string columns pandas' category dtype."""
    return X.astype(dict.fromkeys(string_columns(X), "category"))


def as_numbers(X: pd.DataFrame) -> np.ndarray:
    """Return an array in which each string is its level's code, and a gap is NaN."""
    X = as_categories(X)
    codes = {name: X[name].cat.codes.where(X[name].notna()) for name in string_columns(X)}
    return X.assign(**codes).to_numpy(dtype=float)
