"""The structure under the estimators: which way imports go, and the two parts of a row."""

import ast
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import skdrift
from skdrift._engine.design import Design
from skdrift._engine.learner import Learner
from skdrift._engine.loops import Outcomes
from skdrift._experts.filters import Filters
from skdrift._schema.rows import Layout, Rows
from tests.support import linear_rows

PACKAGE = Path(skdrift.__file__).parent
LAYERS = """
    _numerics _parameters _persistence _text _plotting drift rules _jit _schema _targets streams
    theory _experts _engine _model _explain _estimators _ledger river pipeline simulation
    _evaluation _compile _report evaluate plot __init__ __main__
""".split()  # noqa: SIM905


def test_a_layer_imports_none_of_those_above_it():
    for path in PACKAGE.rglob("*.py"):
        assert not imported_from_above(path), path


def imported_from_above(path):
    layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    above = {f"skdrift.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]}
    found = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            found |= {".".join(f"{prefix}{each.name}".split(".")[:2]) for each in node.names}
    return found & above


@pytest.mark.parametrize("sparse_layout", [False, True])
def test_it_does_not_matter_where_the_dense_part_of_a_row_ends(sparse_layout):
    X, y = linear_rows(200, 100)
    X[np.abs(X) < 0.3] = 0

    def forecasts(n_dense):
        rest = sparse.csr_array(X * (np.arange(100) >= n_dense))
        rows = Rows.of(rest)._replace(dense=X[:, :n_dense])
        design = Design((Filters(),), True, (), Layout(100), sparse=sparse_layout)
        learner = Learner.new(design, standardize=True, fit_intercept=True)
        learner.runner.learn(rows, Outcomes(y.astype(float), np.ones(len(y))))
        return learner.forecasts(rows)

    whole = forecasts(100)
    assert np.mean(whole[:, -1].argmax(axis=1) == y) > 0.8
    for n_dense in 0, 30:
        np.testing.assert_array_equal(forecasts(n_dense), whole)
