import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

# Each worker has one core. Threads that wait for work would take the others'.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
threadpool_limits(1)


@pytest.fixture(scope="session")
def reference():
    """Values of the papers' formulas, computed apart from this package."""
    return json.loads((Path(__file__).parent / "reference_values.json").read_text())


@pytest.fixture(scope="session")
def real_stream():
    """Load a stream by name from the folder in SKDRIFT_STREAMS, or skip: none is bundled."""

    def load(name):
        path = Path(os.environ.get("SKDRIFT_STREAMS", "streams")) / f"{name}.csv.gz"
        if not path.exists():
            pytest.skip(f"set SKDRIFT_STREAMS to a folder that holds {path.name}")
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        return table[:, :-1], table[:, -1].astype(int)

    return load


@pytest.fixture(scope="session")
def real_tables():
    """Load the features and labels of each table in SKDRIFT_STREAMS, or skip: none is bundled."""
    paths = sorted(Path(os.environ.get("SKDRIFT_STREAMS", "streams")).glob("tables/*.csv.gz"))
    if not paths:
        pytest.skip("set SKDRIFT_STREAMS to a folder that holds tables/")
    frames = map(pd.read_csv, paths)
    not_features = ["target", "time", "label_time"]
    return [(f.drop(columns=not_features, errors="ignore"), f["target"].to_numpy()) for f in frames]
