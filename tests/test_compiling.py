"""Compiling: it may be off, and its cache missing or damaged; no rule may run for another."""

import collections
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.errors import NumbaError
from numpy.testing import assert_allclose

import skdrift
from skdrift._jit import compiling as jit
from skdrift._jit.compiling import Method

ROOT = Path(__file__).parents[1]
FIT = """
import sys, numpy as np, skdrift
X = np.random.default_rng(0).normal(size=(50, 3))
for rule in sys.argv[1:]:
    print(rule, skdrift.ModulatedPerceptron(rule).fit(X, X[:, 0] > 0).coef_.tolist())
"""


def fit_in_a_new_process(folder, *rules, **environment):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | environment
    command = [sys.executable, "-c", FIT, *rules]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).splitlines()


def copy_package(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(skdrift.__file__).parent, folder / "skdrift", ignore=ignore)


def test_it_works_with_no_writable_cache_folder(tmp_path):
    # A file where each folder would go stops even a user who may write anywhere.
    for folder in copy_package(tmp_path).glob("**/__init__.py"):
        (folder.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    home = str(tmp_path / "home")
    (line,) = fit_in_a_new_process(tmp_path, "hebb", HOME=home, XDG_CACHE_HOME=home)
    assert line.startswith("hebb [[")
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_cache_keeps_rules_apart_and_survives_damage_and_notices_an_edit(tmp_path):
    rules = copy_package(tmp_path) / "rules.py"
    (hebb,) = fit_in_a_new_process(tmp_path, "hebb")
    assert list(tmp_path.rglob("*.nbi"))
    rosenblatt, cached_hebb = fit_in_a_new_process(tmp_path, "rosenblatt", "hebb")
    assert cached_hebb == hebb
    assert rosenblatt.split()[1:] != hebb.split()[1:]

    files = sorted(tmp_path.rglob("*Hebb*.nbi")) + sorted(tmp_path.rglob("loop.*.nbc"))
    for path in files:
        path.write_bytes(path.read_bytes()[:100])
    assert fit_in_a_new_process(tmp_path, "hebb") == [hebb]
    assert [path.stat().st_size > 100 for path in files] == [True, True]

    old, new = "return self.learning_rate / norm\n", "return 2 * self.learning_rate / norm\n"
    rules.write_text(rules.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert fit_in_a_new_process(tmp_path, "hebb") != [hebb]


def test_it_can_be_imported_from_a_zip(tmp_path):
    copy_package(tmp_path / "source")
    archive = shutil.make_archive(tmp_path / "package", "zip", tmp_path / "source")
    (line,) = fit_in_a_new_process(
        tmp_path, "hebb", PYTHONPATH=archive, XDG_CACHE_HOME=str(tmp_path)
    )
    assert line.startswith("hebb [[")


PREDICT = """
import json, pandas, skdrift
from tests.support import orders
rows, y = orders(40, 3)
X = pandas.DataFrame(rows)
names = "DriftClassifier", "OptimalAdaptivePerceptron", "DriftEnsembleClassifier"
models = [getattr(skdrift, name)() for name in names]
given = [model.fit(X, y).predict_proba(X).tolist() for model in models]
"""


def test_with_compiling_off_it_gives_the_same_in_plain_python():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", f"{PREDICT}print(json.dumps(given))"]
    plain = json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))
    exec(PREDICT, compiled := {})
    assert_allclose(plain[:2], compiled["given"][:2], atol=1e-7)
    assert_allclose(plain[2], compiled["given"][2], atol=0.1)  # Rounding may move a split.


Pair = collections.namedtuple("Pair", ["first", "second"])


def test_numbas_internals_are_as_we_assume():
    """If this fails, a release of numba has changed what `jit.py` relies on."""

    def allocates(pair):
        return np.zeros(len(pair.first)).sum()

    def adds(pair, amount):
        pair.second[0, 1] += pair.first[1] * amount
        return pair.second.shape[1]

    pair = Pair(np.arange(2.0), np.zeros((1, 3)))
    with pytest.raises(NumbaError, match="Only accept returning of array passed into"):
        Method(allocates).bind(pair)
    method = Method(adds)
    bound = method.bind(pair, 0.0)
    assert method.call(bound.argument, 2.5) == 3, "compile() no longer returns an entry point"
    assert pair.second.tolist() == [[0, 2.5, 0]]


def test_a_user_at_a_terminal_is_told_once_of_the_wait(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(jit, "_NOTICE", type(jit._NOTICE)())
    for _ in range(2):
        Method(lambda pair: len(pair.first)).bind(Pair(np.zeros(1), np.zeros(1)))
    assert capsys.readouterr().err.count("skdrift is compiling") == 1
