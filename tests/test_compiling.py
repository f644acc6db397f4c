"""Compiling: it may be off, its cache missing or damaged, and numba's private hooks gone."""

import ast
import collections
import importlib
import json
import math
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

import skdrift
from skdrift._jit import digest, hooks, notice, routines
from skdrift._jit.cache import compiled, running_time
from skdrift._jit.compiling import CompileError, Kernel, Method, short_loops, step
from skdrift._jit.routines import Routines, call
from skdrift.rules import Rule
from tests.support import linear_rows

ROOT = Path(__file__).parents[1]
FIT = """
import sys, numpy as np, skdrift
X = np.random.default_rng(0).normal(size=(50, 3))
for rule in sys.argv[1:]:
    print(rule, skdrift.ModulatedPerceptron(rule).fit(X, X[:, 0] > 0).coef_.tolist())
"""


def run(folder, script, *arguments, **environment):
    """Return the lines that a script prints, in a process that has the folder's own cache."""
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | environment
    command = [sys.executable, "-B", "-c", script, *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).splitlines()


def fit_in_a_new_process(folder, *rules, **environment):
    return run(folder, FIT, *rules, **environment)


def copy_package(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(skdrift.__file__).parent, folder / "skdrift", ignore=ignore)


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def test_nothing_outside_the_fence_imports_numba():
    package = Path(skdrift.__file__).parent
    importers = set()
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
            if {name.split(".")[0] for name in names} & {"numba", "llvmlite"}:
                importers.add(path.relative_to(package).parts[0])
    assert importers == {"_jit"}


def test_numba_is_bounded_and_its_oldest_release_is_tested():
    setup = (ROOT / "setup.cfg").read_text(encoding="utf-8")
    oldest, limit = re.search(r"numba>=0\.(\d+),<0\.(\d+)", setup).groups()
    assert int(oldest) <= numba.version_info.minor < int(limit)
    assert f"numba==0.{oldest}.0" in (ROOT / ".ci" / "run").read_text(encoding="utf-8")


# The cache


@pytest.mark.slow
def test_it_works_with_no_writable_cache_folder(tmp_path):
    # A file where each folder would go stops even a user who may write anywhere.
    for folder in copy_package(tmp_path).glob("**/__init__.py"):
        (folder.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    home = str(tmp_path / "home")
    (line,) = fit_in_a_new_process(tmp_path, "hebb", HOME=home, XDG_CACHE_HOME=home)
    assert line.startswith("hebb [[")
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.slow
def test_the_cache_keeps_rules_apart_and_survives_damage_and_notices_an_edit(tmp_path):
    rules = copy_package(tmp_path) / "rules.py"
    (hebb,) = fit_in_a_new_process(tmp_path, "hebb")
    assert list(tmp_path.rglob("*.nbi"))
    rosenblatt, cached_hebb = fit_in_a_new_process(tmp_path, "rosenblatt", "hebb")
    assert cached_hebb == hebb
    assert rosenblatt.split()[1:] != hebb.split()[1:]

    files = [*tmp_path.rglob("_experts/**/*.nbi"), *tmp_path.rglob("_engine/**/*.nbc")]
    assert {path.suffix for path in files} == {".nbi", ".nbc"}
    for path in files:
        path.write_bytes(path.read_bytes()[:100])
    assert fit_in_a_new_process(tmp_path, "hebb", "rosenblatt") == [hebb, rosenblatt]
    assert all(path.stat().st_size > 100 for path in files)

    edit(rules, "return self.learning_rate / norm\n", "return 2 * self.learning_rate / norm\n")
    assert fit_in_a_new_process(tmp_path, "hebb") != [hebb]


SERVE = """
import os, numpy as np, skdrift
from numba.core.event import install_recorder
X = np.random.default_rng(0).normal(size=(300, 3))
models = skdrift.DriftEnsembleClassifier(), skdrift.DriftRegressor(), skdrift.StepPerceptron()
if os.getuid() == 0:  # Root may write anywhere, so it is refused as others would be.
    import tempfile
    def refuse(*arguments, **options): raise PermissionError
    tempfile.TemporaryFile = refuse
with install_recorder("numba:run_pass") as passes:
    for model in models:
        model.fit(X, (X[:, 0] > 0).astype(int)).predict(X)
print(len(passes.buffer))
"""


@pytest.mark.slow
def test_after_the_compile_command_a_read_only_folder_compiles_nothing(tmp_path):
    package = copy_package(tmp_path)
    run(tmp_path, "from skdrift._report.command.main import main; main(['compile'])")
    for path in package.rglob("*"):
        os.utime(path, (0, 0))  # As some image builders do.
        path.chmod(0o555)
    assert run(tmp_path, SERVE) == ["0"]
    for path in package.rglob("*"):
        path.chmod(0o755)


def test_importing_the_package_imports_nothing_heavy():
    script = "import sys, skdrift; print({'numba', 'sklearn', 'scipy'} & set(sys.modules))"
    assert run(ROOT, script) == ["set()"]


PULL = """
import sys, pathlib, numpy as np, skdrift
skdrift.HebbPerceptron
path = pathlib.Path("skdrift/_numerics.py")
if sys.argv[1:]:
    path.write_text(path.read_text("utf-8").replace(*sys.argv[1:]), "utf-8")
X = np.random.default_rng(0).normal(size=(50, 3))
print(skdrift.HebbPerceptron().fit(X, X[:, 0] > 0).predict_proba(X)[0, 0])
"""


@pytest.mark.slow
def test_an_edit_between_import_and_fit_is_not_lost_on_later_processes(tmp_path):
    copy_package(tmp_path)
    before = run(tmp_path, PULL, "0.5 * math.erfc(", "0.4 * math.erfc(")
    assert list(tmp_path.rglob("*.nbc"))
    assert run(tmp_path, PULL) != before


# A small package, in which a kernel depends on something by each of the ways there are.
TOY = {
    "far": """
import collections, numpy as np
from skdrift._jit.compiling import step
Point = collections.namedtuple("Point", ["x", "y"])
Given = collections.namedtuple("Given", ["a", "b"])
SCALE, TABLE, UNUSED = 2.0, np.array([3.0]), 0
@step
def by_module(): return 5.0
def by_default(value=7.0): return value
def by_closure(): return 11.0
def deepest(): return 13.0
def by_helper(): return deepest()
""",
    "near": """
from skdrift._jit.compiling import Kernel
from skdrift import far
from skdrift.far import TABLE, Point, by_default, by_helper
def make(inner):
    def total(given):
        sums = far.SCALE + TABLE[0] + far.by_module() + by_default() + inner() + by_helper()
        return sums + Point(17.0, 19.0).x + given.a
    return total
total = make(far.by_closure)
kernel = Kernel(total)
""",
}
USE_TOY = """
import importlib, pathlib, skdrift.far as far
def edit(old, new):
    path = pathlib.Path(far.__file__)
    path.write_text(path.read_text().replace(old, new))
def show():
    from skdrift import near
    given = far.Given(23.0, 29.0)
    print(near.kernel(given), near.total(given))
"""


@pytest.fixture
def toy(tmp_path):
    """Return what runs a script on the small package, and gives (compiled, plain) answers."""
    package = tmp_path / "skdrift"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(hooks.__file__).parent, package / "_jit", ignore=ignore)
    for name, text in (TOY | {"__init__": ""}).items():
        (package / f"{name}.py").write_text(text)
    return lambda script="show()", **environment: [
        tuple(map(float, line.split())) for line in run(tmp_path, USE_TOY + script, **environment)
    ]


def n_cached(folder):
    return len(list(folder.rglob("*.nbc")))


@pytest.mark.slow
def test_the_cache_notices_each_way_of_depending_on_another_module(toy, tmp_path):
    edits = [(f"{number}.0", f"{number}.5") for number in (13, 11, 7, 5, 3, 2)]
    edits += [('"x", "y"', '"y", "x"'), ('"a", "b"', '"b", "a"')]
    answers = toy()
    for old, new in edits:
        edit(tmp_path / "skdrift" / "far.py", old, new)
        answers += toy()
    assert all(fast == plain for fast, plain in answers)
    assert len(set(answers)) == n_cached(tmp_path) == 1 + len(edits)


@pytest.mark.slow
def test_the_cache_ignores_what_is_unrelated_but_not_how_code_is_compiled(toy, tmp_path):
    far = tmp_path / "skdrift" / "far.py"
    toy(PYTHONHASHSEED="1")
    edit(far, "np.array([3.0]), 0", "np.array([3.0]), 1")
    toy(PYTHONHASHSEED="2")
    assert n_cached(tmp_path) == 1
    edit(far, "import step", "import reduction as step")
    toy()
    edit(tmp_path / "skdrift" / "_jit" / "steps.py", '{"reassoc"}', '{"reassoc", "nsz"}')
    toy()
    toy(NUMBA_BOUNDSCHECK="0" if numba.config.BOUNDSCHECK else "1")
    assert n_cached(tmp_path) == 4


def test_a_field_is_not_taken_for_a_function_of_the_same_name(toy, tmp_path):
    edit(tmp_path / "skdrift" / "far.py", '"a", "b"', '"step", "b"')
    edit(tmp_path / "skdrift" / "near.py", "given.a", "given.step")
    assert toy() == [(81, 81)]
    assert n_cached(tmp_path) == 1


def test_code_that_holds_a_module_in_a_variable_is_not_cached(toy, tmp_path):
    edit(tmp_path / "skdrift" / "near.py", "sums = far.SCALE", "alias = far; sums = alias.SCALE")
    assert toy() == [(81, 81)]
    assert n_cached(tmp_path) == 0


def test_an_edit_between_two_imports_does_not_spoil_the_cache(toy):
    assert toy("edit('13.0', '14.0'); show()") == [(81, 81)]
    assert toy() == [(82, 82)]


def test_a_step_that_is_replaced_in_a_running_process_does_not_spoil_the_cache(toy):
    # As IPython's autoreload does, after numba has made code of the old one.
    toy("""
show()
old = far.deepest
edit("13.0", "14.0")
old.__code__ = importlib.reload(far).deepest.__code__
from skdrift import near
near.kernel(far.Given(23, 29))
""")
    assert toy("from skdrift import near; print(near.kernel(far.Given(23, 29)))") == [(82,)]


def test_a_function_that_has_moved_is_compiled_again():
    """Cached code names its modules, and could not be loaded without the old one."""

    def in_module(name):
        exec("def half(x): return x / 2", found := {"__name__": name})
        return digest.digest(found["half"])

    assert in_module("skdrift.here") == in_module("skdrift.here") != in_module("skdrift.there")


def test_every_module_that_makes_code_is_in_the_digest():
    makes_code = re.compile(r"numba\.njit|register_jitable|builder|JITCodeLibrary\)")
    paths = Path(hooks.__file__).parent.glob("*.py")
    names = {f"skdrift._jit.{p.stem}" for p in paths if makes_code.search(p.read_text("utf-8"))}
    assert {importlib.import_module(name).__name__ for name in names} == set(digest._generators)


def test_a_second_process_compiles_nothing():
    exec(PREDICT, {})
    script = f"""
from numba.core import event
with event.install_recorder("numba:compile") as compiling:
    exec({PREDICT!r})
print([each.data["dispatcher"] for _, each in compiling.buffer])
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"[]"


@pytest.mark.slow
def test_it_can_be_imported_from_a_zip(tmp_path):
    copy_package(tmp_path / "source")
    archive = shutil.make_archive(tmp_path / "package", "zip", tmp_path / "source")
    (line,) = fit_in_a_new_process(
        tmp_path, "hebb", PYTHONPATH=archive, XDG_CACHE_HOME=str(tmp_path)
    )
    assert line.startswith("hebb [[")


# The plain ways

PREDICT = """
import json, pandas, skdrift
from tests.support import orders
rows, y = orders(40, 3)
X = pandas.DataFrame(rows)
names = "DriftClassifier", "OptimalAdaptivePerceptron", "DriftEnsembleClassifier"
models = [getattr(skdrift, name)() for name in names]
given = [model.fit(X, y).predict_proba(X).tolist() for model in models]
"""


@pytest.mark.slow
def test_with_compiling_off_it_gives_the_same_in_plain_python():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", f"{PREDICT}print(json.dumps(given))"]
    plain = json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))
    exec(PREDICT, compiled := {})
    assert_allclose(plain[:2], compiled["given"][:2], atol=1e-7)
    assert_allclose(plain[2], compiled["given"][2], atol=0.1)  # Rounding may move a split.


# The order of a sum may break a tie between two splits, and the hooks may change that order.
SUMS_IN_ORDER = """
import numba.extending
def register_jitable(fastmath=None, register=numba.extending.register_jitable, **options):
    return register(**options)
numba.extending.register_jitable = register_jitable
"""
WITHOUT_HOOKS = """
import pkgutil, numba
def resolve_name(name, resolve=pkgutil.resolve_name):
    return resolve(name + "_gone" * name.startswith("numba.core."))
pkgutil.resolve_name = resolve_name
import sys, skdrift._jit.hooks
assert not skdrift._jit.hooks.HOOKS and "skdrift._jit.linking" not in sys.modules
"""


@pytest.mark.slow
def test_with_no_private_hook_it_gives_the_same(tmp_path):
    def predict(setup):
        script = f"{SUMS_IN_ORDER}{setup}{PREDICT}print(json.dumps(given))"
        return json.loads(*run(ROOT, script, NUMBA_CACHE_DIR=str(tmp_path)))

    assert_allclose(predict(WITHOUT_HOOKS), predict(""), atol=1e-12)


# The hooks. If one of these fails, a release of numba has changed what `_jit/hooks.py` lists.

Pair = collections.namedtuple("Pair", ["first", "second"])


def test_every_hook_is_there():
    assert set(hooks._NEEDS) == hooks.HOOKS


def test_methods_and_steps_count_no_references():
    def allocates(pair):
        return np.zeros(len(pair.first)).sum()

    with pytest.raises(CompileError, match="Only accept returning of array passed into"):
        Method(allocates).bind(Pair(np.zeros(1), np.zeros(1)))
    with pytest.raises(CompileError, match="Only accept returning of array passed into"):
        Kernel(lambda pair: allocates(pair))(Pair(np.zeros(1), np.zeros(1)))


@pytest.mark.parametrize("hooked", [True, False])
def test_a_method_is_called_past_the_dispatcher_if_it_can_be(hooked, monkeypatch):
    def adds(pair, amount):
        pair.second[0, 1] += pair.first[1] * amount
        return pair.second.shape[1]

    if not hooked:
        monkeypatch.setattr("skdrift._jit.compiling.HOOKS", frozenset())
    pair, method = Pair(np.arange(2.0), np.zeros((1, 3))), Method(adds)
    bound = method.bind(pair, 0.0)
    assert method.call(bound.argument, 2.5) == 3
    assert pair.second.tolist() == [[0, 2.5, 0]]
    assert hasattr(method.call, "signatures") != hooked


def test_a_step_is_optimised_only_as_part_of_its_caller(monkeypatch):
    from numba.core.codegen import JITCodeLibrary

    from skdrift._jit.linking import _LinkOnlyLibrary

    calls = []

    def spy_on(kind, name):
        method = getattr(kind, name)

        def spy(library):
            if library.name.endswith("halve"):
                calls.append((kind, name))
            return method(library)

        monkeypatch.setattr(kind, name, spy)

    overridden = ["_optimize_final_module", "_finalize_final_module"]
    for name in overridden:
        spy_on(JITCodeLibrary, name)
        spy_on(_LinkOnlyLibrary, name)

    @step
    def halve(x):
        return x / 2

    assert Kernel(lambda x: halve(x))(3.0) == 1.5
    assert calls == [(_LinkOnlyLibrary, name) for name in overridden]


def test_a_step_is_merged_into_its_caller():
    @step
    def swirl(x):  # Too long for the compiler to merge of its own accord.
        for k in range(len(x)):
            x[k] = math.sin(x[k]) + x[k // 2] ** x[k // 3] + x[k // 5] % x[k // 7]

    def twice(x):
        swirl(x)
        swirl(x[1:])

    (code,) = compiled(twice, (numba.float64[::1],)).inspect_llvm().values()
    assert not re.search(r"call .*swirl", code)


@pytest.mark.skipif(bool(numba.config.BOUNDSCHECK), reason="checked loops are not vectorised")
@pytest.mark.parametrize("mark", [step, short_loops])
def test_short_loops_alone_are_not_vectorised(mark):
    @mark
    def double(x):
        for k in range(len(x)):
            x[k] *= 2

    (code,) = compiled(double, (numba.float64[::1],)).inspect_llvm().values()
    assert ("x double>" in code) == (mark is step)
    assert numba.config.LOOP_VECTORIZE


def test_a_routine_has_no_wrapper_for_python():
    def idle(state, scratch):
        pass

    Routines([(idle, (), ())])
    (code,) = routines._compiled[idle][1].inspect_llvm().values()
    assert "cpython" not in code


def test_a_user_at_a_terminal_is_told_once_of_the_wait(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(notice, "_unsaid", ["skdrift is compiling"])
    for _ in range(2):
        Method(lambda pair: len(pair.first)).bind(Pair(np.zeros(1), np.zeros(1)))
    assert capsys.readouterr().err.count("skdrift is compiling") == 1


# Exceptions


def test_an_exception_in_a_routine_stops_the_loop_and_reaches_the_caller():
    def count(state, scratch, k):
        if k == 3:
            raise ValueError("three")
        state.first[0] += 1

    def loop(pair):
        for k in range(9):
            call(pair.first[0], (k,))

    state, method = Pair(np.zeros(1), np.zeros(1)), Method(loop)
    counting = Routines([(count, state, ())], 0)
    bound = method.bind(Pair(counting.records, np.zeros(1)))
    with pytest.raises(ValueError, match=r"^three$"):
        method.call(bound.argument)
    assert state.first[0] == 3


class Touchy(Rule):
    def modulation(self, stability, lam, noise, norm):
        if stability < -2.5:
            raise ValueError("too wrong")
        return 1.0


def test_an_exception_in_a_users_rule_reaches_the_caller():
    X, y = linear_rows(3000)
    model = skdrift.ModulatedPerceptron(Touchy()).fit(X, y)
    coef = model.coef_.copy()
    deep_in_class_1 = 3 * np.sign(coef)
    with pytest.raises(ValueError, match="too wrong"):
        model.partial_fit(deep_in_class_1, [0])
    with pytest.raises(ValueError, match="too wrong"):
        model.fit(np.r_[X, deep_in_class_1, X], np.r_[y, 0, y])
    assert np.array_equal(model.fit(X, y).coef_, coef)


FAULTY = """
import collections, numpy as np
from skdrift._jit.compiling import Method
from skdrift._jit.routines import Routines, call
One = collections.namedtuple("One", ["array"])
def fail(state, scratch, k):
    if k < 0:
        raise ValueError("negative")
    state.array[k] = 1
def loop(one, k):
    call(one.array[0], (k,))
def attempt(k):
    routines, method = Routines([(fail, One(np.zeros(99)[:1]), ())], 0), Method(loop)
    bound = method.bind(One(routines.records), 0)
    try:
        method.call(bound.argument, k)
    except Exception as error:
        print(repr(error))
"""


def test_exceptions_and_bad_indices_are_raised_from_cached_code_too(toy, tmp_path):
    (tmp_path / "skdrift" / "faulty.py").write_text(FAULTY)
    script = "from skdrift.faulty import attempt; attempt(0); attempt(-1); attempt(1)"
    stamps = []
    for _ in range(2):
        lines = run(tmp_path, script, NUMBA_BOUNDSCHECK="1")
        assert lines == ["ValueError('negative')", "IndexError('index is out of bounds')"]
        stamps.append({path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")})
    assert len(stamps[0]) == 2
    assert stamps[0] == stamps[1]


def test_the_running_time_leaves_out_compiling():
    before = time.process_time(), running_time()
    compiled(lambda x: x + 1, (numba.float64,))
    assert running_time() - before[1] < (time.process_time() - before[0]) / 2
