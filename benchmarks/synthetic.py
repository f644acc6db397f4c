"""Made-up rows to time on."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from skdrift.drift import RandomDrift
from skdrift.streams import DriftingTeacher


def teacher_rows(n_rows: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of a drifting teacher, which keeps every learner working."""
    return DriftingTeacher(n_features, RandomDrift(0.01), random_state=0).take(n_rows)


def hashed_rows(n_rows: int, n_columns: int = 2**20) -> tuple[Any, np.ndarray]:
    """Return sparse rows with 50 ones each, scattered as hashed words are."""
    rng = np.random.default_rng(0)
    columns = np.sort([rng.choice(n_columns, 50, replace=False) for _ in range(n_rows)])
    entries = np.ones(columns.size), columns.ravel(), np.arange(0, columns.size + 1, 50)
    return sparse.csr_matrix(entries, shape=(n_rows, n_columns)), rng.choice([-1, 1], n_rows)


def many_classes(n_rows: int, n_features: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, (X @ rng.normal(size=(n_features, n_classes))).argmax(axis=1)


def factor_rows(n_rows: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return columns made of 8 strong factors and noise, and a label mostly of the noise."""
    rng = np.random.default_rng(0)
    factors, noise = rng.normal(size=(n_rows, 8)), rng.normal(size=(n_rows, n_features))
    score = noise @ rng.normal(size=n_features) / np.sqrt(n_features) + 0.3 * factors[:, 0]
    return factors @ rng.normal(size=(8, n_features)) + noise, (score > 0).astype(int)


def hashed_text(n_rows: int, n_classes: int) -> tuple[Any, np.ndarray]:
    """Return hashed texts of 30 words out of 20,000, of which 10 are typical of the class."""
    rng = np.random.default_rng(0)
    y = rng.permutation(n_rows) % n_classes
    words = rng.integers(20_000, size=(n_rows, 30))
    words[:, :10] = 100 * y[:, None] + rng.integers(100, size=(n_rows, 10))
    return HashingVectorizer().transform(" ".join(f"w{word}" for word in row) for row in words), y


def coded_frame(n_rows: int, levels: list[int]) -> tuple[pd.DataFrame, np.ndarray]:
    """Return 10 columns of numbers, then one of integer codes for each count of levels."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 10))).add_prefix("number")
    score = frame.to_numpy() @ rng.normal(size=10)
    for place, n_levels in enumerate(levels):
        frame[f"code{place}"] = codes = rng.integers(n_levels, size=n_rows)
        score += rng.normal(size=n_levels)[codes]
    return frame, (score > 0).astype(int)


def with_strings(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn the codes of a `coded_frame` into strings."""
    return frame.assign(**{c: "level " + frame[c].astype(str) for c in frame.filter(like="code")})
