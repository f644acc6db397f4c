import dataclasses
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import SGDClassifier

from skdrift import OptimalAdaptivePerceptron, plot, rules
from skdrift.drift import RandomDrift
from skdrift.evaluate import prequential
from skdrift.simulation import simulate
from skdrift.streams import DriftingTeacher


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def run():
    return prequential(OptimalAdaptivePerceptron(), *DriftingTeacher(5, random_state=0).take(300))


def legend(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def marked_rows(collection):
    return [segment[0, 0] for segment in collection.get_segments()]


def test_rolling_error_of_one_result(run, ax):
    assert plot.rolling_error(run, window=30, ax=ax) is ax
    assert_array_equal(ax.lines[0].get_ydata(), run.rolling_error(30))
    assert legend(ax) == ["OptimalAdaptivePerceptron"]


def test_rolling_error_marks_found_and_known_changes(run, ax):
    finder = dataclasses.replace(run, estimator=SimpleNamespace(change_points_=np.array([110])))
    plot.rolling_error({"a": run, "b": finder}, change_points=np.array([100, 200]), ax=ax)
    assert [marked_rows(lines) for lines in ax.collections] == [[110], [100, 200]]
    assert legend(ax) == ["a", "b", "change found by b", "known change"]


def test_a_name_is_shown_as_it_is(run, ax):
    plot.rolling_error({r"$5 \off $": run, "_old": run}, ax=ax)
    assert legend(ax) == [r"\$5 \off \$", "\N{ZERO WIDTH SPACE}_old"]


def test_marks_leave_the_vertical_range_alone(run, ax):
    calm = dataclasses.replace(run, predictions=run.y)
    plot.rolling_error(calm, change_points=[100], ax=ax)
    assert ax.get_ylim()[1] < 0.1


def test_learning_curves_draw_the_theory_through_the_points(ax):
    result = simulate("optimal", [1, 2, 5], RandomDrift(0.1), n_runs=3, random_state=0)
    assert plot.learning_curves({"oracle": result}, ax=ax) is ax
    points, line = ax.lines
    assert_array_equal(points.get_ydata(), result.mean)
    assert_allclose(np.interp(result.alpha, *line.get_data()), result.theory())
    assert points.get_color() == line.get_color()
    (bars,) = ax.collections
    assert_allclose([np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()], result.standard_error)
    assert legend(ax) == ["oracle"]


def test_learning_curves_of_one_run_without_a_theory(ax):
    plot.learning_curves(simulate(SGDClassifier(), [1, 2], n_features=5, random_state=0), ax=ax)
    assert len(ax.lines) == 1
    assert not ax.collections
    assert legend(ax) == ["SGDClassifier"]


def test_modulation_draws_the_rule(ax):
    assert plot.modulation(rules.Optimal(), overlap=0.8, noise=0.1, limit=3, ax=ax) is ax
    x, y = ax.lines[0].get_data()
    assert (x[0], x[-1]) == (-3, 3)
    assert_allclose(y, [rules.Optimal().modulation(point, 0.75, 0.1, 1.0) for point in x])


@pytest.mark.parametrize(
    ("given", "labels"),
    [
        ("step", ["step"]),
        (["step", rules.OLGA(0.5), rules.Step()], ["step", "OLGA(threshold=0.5)", "Step"]),
        ({"mine": "hebb"}, ["mine"]),
    ],
)
def test_modulation_labels(given, labels, ax):
    assert legend(plot.modulation(given, ax=ax)) == labels


def test_without_axes_there_is_a_new_figure():
    first, second = plot.modulation(), plot.modulation()
    assert first.figure is not second.figure
    assert len(first.lines) == 4
    pyplot.close("all")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda run: plot.rolling_error({}), ValueError, "results is empty"),
        (lambda run: plot.rolling_error([0.1]), TypeError, "prequential.*got list"),
        (lambda run: plot.rolling_error(run, window=0), ValueError, "window must be"),
        (lambda run: plot.rolling_error(run, change_points=[-1]), ValueError, "change_points"),
        (lambda run: plot.learning_curves({"a": run}), TypeError, "simulate.*got Prequential"),
        (lambda run: plot.modulation([]), ValueError, "rules is empty"),
        (lambda run: plot.modulation(3), ValueError, "rule must be"),
        (lambda run: plot.modulation(overlap=1), ValueError, "overlap must be"),
        (lambda run: plot.modulation(noise=0.5), ValueError, "noise must be"),
        (lambda run: plot.modulation(norm=0), ValueError, "norm must be"),
        (lambda run: plot.modulation(limit=0), ValueError, "limit must be"),
    ],
)
def test_bad_input_is_named_and_opens_no_figure(call, error, message, run):
    before = pyplot.get_fignums()
    with pytest.raises(error, match=message):
        call(run)
    assert pyplot.get_fignums() == before


def test_without_matplotlib_the_import_works_and_a_plot_names_the_extra():
    code = (
        "import sys; sys.modules['matplotlib'] = None; from skdrift import plot; plot.modulation()"
    )
    outcome = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: skdrift.plot needs matplotlib" in outcome.stderr
    assert "`plot` extra" in outcome.stderr
