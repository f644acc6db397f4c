"""The two promises: public signatures stay, and old pickles load and go on learning."""

import gzip
import importlib
import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import skdrift
from skdrift._persistence import FORMAT
from tests.pickles.make import accuracy_as_it_learns, probabilities

HERE = Path(__file__).parent
MODULES = [
    "",
    ".drift",
    ".evaluate",
    ".pipeline",
    ".plot",
    ".river",
    ".rules",
    ".simulation",
    ".streams",
    ".theory",
]
PICKLES = sorted(HERE.glob("pickles/format*/*.pickle"))
LIVED = sorted(HERE.glob("pickles/format*/*.pickle.gz"))


def bare_signature(function):
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()
    ]
    return re.sub(r"<class '([\w.]+)'>", r"\1", str(inspect.Signature(parameters)))


def public_api():
    """Yield a line for each public function and class, and for each member that we define."""
    for module in (importlib.import_module(f"skdrift{suffix}") for suffix in MODULES):
        for name in sorted(module.__all__):
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path + bare_signature(thing)
            ours = [c for c in getattr(thing, "__mro__", ()) if c.__module__.startswith("skdrift")]
            for member in sorted(
                {n for c in ours for n in vars(c) if not re.match("_|set_.*_request", n)}
            ):
                value = getattr(thing, member)
                yield f"{path}.{member}{bare_signature(value) if inspect.isfunction(value) else ''}"


def test_the_public_api_is_the_pinned_one():
    assert list(public_api()) == (HERE / "public_api.txt").read_text().splitlines()


def test_every_public_name_is_in_the_manual():
    listed = set((HERE.parent / "docs" / "api.md").read_text().split())
    for suffix in MODULES:
        assert set(importlib.import_module(f"skdrift{suffix}").__all__) <= listed


def test_every_estimator_has_a_pickle():
    latest = {path.name.split(".")[0] for path in LIVED if path.parent.name == f"format{FORMAT}"}
    assert latest >= {*skdrift.__all__, "RiverClassifier", "RiverRegressor"}


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_old_pickle_loads_and_goes_on_learning(path):
    """Each holds a model, its next rows, and its probabilities for them before and after."""
    saved = pickle.loads(path.read_bytes())
    model, X, y = saved["model"], np.array(saved["X"]), saved["y"]
    X = np.pad(X, [(0, 0), (0, getattr(model, "n_features_in_", X.shape[1]) - X.shape[1])])

    if hasattr(model, "learn_one"):
        rows = [dict(enumerate(row)) for row in X.tolist()]
        before = [list(model.predict_proba_one(x).values()) for x in rows]
        for x, label in zip(rows, y, strict=True):
            model.learn_one(x, label)
        after = [list(model.predict_proba_one(x).values()) for x in rows]
    else:
        before, after = model.predict_proba(X), model.partial_fit(X, y).predict_proba(X)
    assert_allclose(before, saved["before"], atol=1e-6)
    if path.stem.startswith(("DriftClassifier", "RiverClassifier")):  # These may be improved.
        agreed = np.argmax(after, axis=1) == np.argmax(saved["after"], axis=1)
        assert agreed.mean() >= 0.9
    else:
        assert_allclose(after, saved["after"], atol=1e-6)


def slow_unless_latest(path):
    return pytest.param(path, marks=[pytest.mark.slow] * (path.parent.name != f"format{FORMAT}"))


@pytest.mark.parametrize(
    "path", [*map(slow_unless_latest, LIVED)], ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_model_that_has_lived_loads_whole_and_goes_on_as_well(path):
    saved = pickle.loads(gzip.decompress(path.read_bytes()))
    model, X = pickle.loads(saved["model"]), saved["X"]
    if isinstance(X, tuple):
        X = sparse.csr_matrix(X, shape=(len(saved["y"]), model.n_features_in_))
    X = pd.DataFrame(X) if isinstance(X, dict) else X
    for loaded in (model, pickle.loads(pickle.dumps(model))):
        errors = np.abs(probabilities(loaded, X) - saved["probabilities"])
        if "Ensemble" in path.name:  # Its sums in single precision differ between processors.
            assert np.quantile(errors, 0.99) < 1e-4
        else:
            assert errors.max() < 1e-9
        for name, value in saved["attributes"].items():
            # An ensemble measures these when asked, and format 2 took them from its trees' gains.
            if not (name == "feature_importances_" and path.match("format2/*Ensemble*")):
                assert_alike(getattr(loaded, name), value)
    repr(model)  # Reads every parameter.
    assert accuracy_as_it_learns(model, X, saved["y"]) > saved["accuracy"] - 0.015


def assert_alike(value, expected):
    if isinstance(expected, dict):
        assert list(value) == list(expected)
        for key in expected:
            assert_alike(value[key], expected[key])
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(value, expected, rtol=1e-7, atol=1e-12)
    else:
        np.testing.assert_array_equal(value, expected)
