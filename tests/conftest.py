import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    """Values of the papers' formulas, computed apart from this package."""
    return json.loads((Path(__file__).parent / "reference_values.json").read_text())
