import json
import os
from pathlib import Path

import numpy as np
import pytest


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
