"""The disk cache: it may be missing, and it must never run one rule for another."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import skdrift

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


def test_the_cache_keeps_rules_apart_and_notices_an_edit(tmp_path):
    rules = copy_package(tmp_path) / "rules.py"
    (hebb,) = fit_in_a_new_process(tmp_path, "hebb")
    assert list(tmp_path.rglob("*.nbi"))
    rosenblatt, cached_hebb = fit_in_a_new_process(tmp_path, "rosenblatt", "hebb")
    assert cached_hebb == hebb
    assert rosenblatt.split()[1:] != hebb.split()[1:]

    old, new = "return self.learning_rate / norm\n", "return 2 * self.learning_rate / norm\n"
    rules.write_text(rules.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert fit_in_a_new_process(tmp_path, "hebb") != [hebb]
