import copy
import gc
import itertools
import math
import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdrift._jit.compiling import Kernel
from skdrift.drift import AdversarialDrift, RandomDrift, SwitchingDrift
from skdrift.streams import DriftingInterval, DriftingTeacher, RotatingSemicircle
from skdrift.streams._moves import flee, wander


def pulsing(alpha):
    return 0.5 * math.sin(0.2 * math.pi * alpha) ** 2


STREAMS = {
    "still": lambda **options: DriftingTeacher(37, **options),
    "random": lambda **options: DriftingTeacher(137, RandomDrift(0.5), **options),
    "pulsing": lambda **options: DriftingTeacher(9, RandomDrift(pulsing), **options),
    "switching": lambda **options: DriftingTeacher(7, SwitchingDrift(2.3), **options),
    "one feature": lambda **options: DriftingTeacher(1, RandomDrift(0.5), **options),
    "interval": lambda **options: DriftingInterval(0.05, **options),
    "interval of one length": lambda **options: DriftingInterval(0.05, length=0.3, **options),
    "semicircle": lambda **options: RotatingSemicircle(0.03, **options),
    "steady semicircle": lambda **options: RotatingSemicircle(0.03, steady=True, **options),
}


@pytest.fixture(params=STREAMS)
def make(request):
    return STREAMS[request.param]


def assert_same_rows(first, second):
    for a, b in zip(first, second, strict=True):
        assert_array_equal(a, b, strict=True)


def test_shapes_and_labels(make):
    stream = make(random_state=0)
    X, y = stream.take(300)
    assert X.shape == (300, stream.n_features)
    assert X.dtype == np.float64
    assert X.flags.c_contiguous
    assert y.dtype == np.int64
    assert set(y) == {-1, 1}
    assert stream.position == 300


def test_rows_do_not_depend_on_the_cuts(make):
    stream = make(noise=0.2, random_state=0)
    pieces = [stream.take(n, return_clean=True) for n in (1, 0, 15, 1, 1, 238, 2, 342)]
    whole = make(noise=0.2, random_state=0).take(600, return_clean=True)
    assert_same_rows(map(np.concatenate, zip(*pieces, strict=True)), whole)


def test_iteration_shares_its_place_with_take(make):
    stream = make(noise=0.2, random_state=0)
    rows, labels = zip(*itertools.islice(stream, 20), strict=True)
    X, y = make(noise=0.2, random_state=0).take(50)
    assert_same_rows((np.array(rows), np.array(labels)), (X[:20], y[:20]))
    assert_same_rows(stream.take(30), (X[20:], y[20:]))


def test_copies_go_on_from_the_same_row(make, tmp_path):
    stream = make(noise=0.2, random_state=0)
    stream.take(33)
    joblib.dump(stream, tmp_path / "stream")
    saved = pickle.dumps(stream)
    assert b"skdrift.streams._" not in saved
    copies = [copy.deepcopy(stream), pickle.loads(saved), joblib.load(tmp_path / "stream", "r")]
    expected = stream.take(100)
    for other in copies:
        assert_same_rows(other.take(100), expected)


@pytest.mark.parametrize("seed", [int, np.int32, np.random.default_rng, np.random.RandomState])
def test_seeds(make, seed):
    assert_same_rows(make(random_state=seed(1)).take(20), make(random_state=seed(1)).take(20))
    assert (make(random_state=seed(1)).take(20)[0] != make(random_state=seed(2)).take(20)[0]).all()


def test_a_shared_generator_gives_independent_streams_and_is_not_kept():
    rng = np.random.default_rng(0)
    first, second = DriftingTeacher(5, random_state=rng), DriftingTeacher(5, random_state=rng)
    alone = DriftingTeacher(5, random_state=np.random.default_rng(0))
    assert (second.take(10)[0] != copy.deepcopy(first).take(10)[0]).all()
    assert_same_rows(first.take(10), alone.take(10))


def test_noise_flips_labels_and_changes_nothing_else(make):
    X, y, y_clean = make(noise=0.2, random_state=0).take(10_000, return_clean=True)
    assert_same_rows((X, y_clean), make(random_state=0).take(10_000))
    assert np.mean(y != y_clean) == pytest.approx(0.2, abs=0.015)


def test_memory_does_not_grow_with_the_rows_given(make):
    stream = make(random_state=0)
    stream.take(10)
    gc.collect()  # This empties Python's free lists, so that earlier tests hide nothing.
    tracemalloc.start()
    try:
        for _ in range(5):
            stream.take(2_000)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 10_000


@pytest.mark.parametrize("name", ["still", "random", "pulsing", "switching"])
def test_the_teacher_shown_labels_the_next_row(name):
    stream = STREAMS[name](random_state=0)
    for _ in range(200):
        teacher = stream.teacher
        X, y = stream.take(1)
        assert np.linalg.norm(teacher) == pytest.approx(1, abs=1e-12)
        assert y[0] == np.sign(X[0] @ teacher)


def test_the_teacher_shown_is_a_copy_and_without_drift_it_stays():
    stream = DriftingTeacher(5, random_state=0)
    before = stream.teacher
    stream.teacher[:] = 0
    stream.take(100)
    assert_array_equal(stream.teacher, before)


def test_rows_are_standard_normal_whatever_the_drift():
    X, _ = DriftingTeacher(4, random_state=0).take(50_000)
    assert_allclose(X.mean(axis=0), 0, atol=0.02)
    assert_allclose(np.cov(X.T), np.eye(4), atol=0.02)
    for drift in RandomDrift(1.0), SwitchingDrift(100):
        assert_array_equal(DriftingTeacher(4, drift, random_state=0).take(50_000)[0], X)


@pytest.mark.parametrize(
    ("amplitude", "integral"),
    [(0.25, lambda alpha: 0.25 * alpha), (lambda alpha: 0.2 * alpha, lambda alpha: 0.1 * alpha**2)],
)
def test_overlap_decays_as_the_exponential_of_the_summed_amplitude(amplitude, integral):
    n, overlaps = 200, []
    for seed in range(16):
        stream = DriftingTeacher(n, RandomDrift(amplitude), random_state=seed)
        first = stream.teacher
        for _ in range(3):
            stream.take(n)
            overlaps.append(first @ stream.teacher)
    expected = np.exp(-integral(np.arange(1, 4)))
    assert_allclose(np.reshape(overlaps, (-1, 3)).mean(axis=0), expected, atol=0.03)


def test_a_bad_amplitude_is_named_and_leaves_the_stream_where_it_was():
    drift = RandomDrift(lambda alpha: 1.0 - alpha)
    stream = DriftingTeacher(10, drift, random_state=0)
    with pytest.raises(ValueError, match=r"amplitude\(1.1\)"):
        stream.take(50)
    assert_same_rows(stream.take(10), DriftingTeacher(10, drift, random_state=0).take(10))


@pytest.mark.parametrize(
    ("n_features", "period", "expected"),
    [
        (5, 1, [5, 10]),
        (30, 0.1, [3, 6, 9, 12]),  # 0.1 * 30 is a little over 3.
        (10, 0.34, [3, 7, 10]),
        (10, 1e-3, list(range(1, 13))),
    ],
)
def test_switches_fall_on_the_nearest_rows(n_features, period, expected):
    stream = DriftingTeacher(n_features, SwitchingDrift(period), random_state=0)
    switches = []
    for _ in range(12):
        before = stream.teacher
        stream.take(1)
        if (stream.teacher != before).any():
            switches.append(stream.position)
    assert switches == expected


def test_a_switch_forgets_the_teacher():
    stream = DriftingTeacher(2_000, SwitchingDrift(0.01), random_state=0)
    before = stream.teacher
    stream.take(20)
    assert abs(before @ stream.teacher) < 0.1


def unit(vector):
    return vector / np.linalg.norm(vector)


def turn_away(teacher, student, amplitude):
    flee(teacher, student, amplitude)


@pytest.fixture(scope="module", params=["python", "compiled"])
def turn(request):
    return flee if request.param == "python" else Kernel(turn_away)


def test_wandering_follows_its_formula():
    teacher, kick = np.random.default_rng(0).standard_normal((2, 8))
    teacher = unit(teacher)
    expected = unit(teacher + np.sqrt(2 * 0.7) * kick / 8)
    wander(teacher, kick, 0.7)
    assert_allclose(teacher, expected, atol=1e-15)


@pytest.mark.parametrize("length", [1e-9, 1.0, 1e9])
def test_fleeing_adds_its_angle_to_the_one_from_the_student(turn, length):
    before, student = map(unit, np.random.default_rng(0).standard_normal((2, 8)))
    after, angle = before.copy(), math.acos(1 - 0.7 / 8**2)
    turn(after, length * student, 0.7)
    assert after @ after == pytest.approx(1, abs=1e-14)
    assert math.acos(after @ before) == pytest.approx(angle, abs=1e-12)
    assert math.acos(after @ student) == pytest.approx(math.acos(before @ student) + angle)


@pytest.mark.parametrize("before", [unit(np.arange(1.0, 6)), np.eye(5)[0]])
@pytest.mark.parametrize("multiple", [0.0, 3.0, -3.0])
def test_a_student_that_gives_no_direction_is_fled_all_the_same(turn, before, multiple):
    after = before.copy()
    turn(after, multiple * before, 0.7)
    assert after @ after == pytest.approx(1, abs=1e-14)
    assert after @ before == pytest.approx(1 - 0.7 / 5**2, abs=1e-14)


@pytest.mark.parametrize("length", [None, 0.3])
def test_the_interval_shown_labels_the_next_row_and_changes_at_its_rate(length):
    stream = DriftingInterval(0.2, length=length, random_state=0)
    changes = 0
    for _ in range(3_000):
        low, high = stream.interval
        X, y = stream.take(1)
        assert 0 <= low < high <= 1
        assert length is None or high - low == pytest.approx(length)
        assert (y[0] == 1) == (low <= X[0, 0] <= high)
        changes += stream.interval != (low, high)
    assert changes / 3_000 == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize(("steady", "share_anticlockwise"), [(False, 0.5), (True, 1.0)])
def test_the_semicircle_shown_labels_the_next_row_and_turns(steady, share_anticlockwise):
    stream = RotatingSemicircle(0.1, steady=steady, random_state=0)
    moves = []
    for _ in range(1_000):
        angle = stream.angle
        middle = 2 * math.pi * (angle - 0.25)
        X, y = stream.take(1)
        assert np.linalg.norm(X) == pytest.approx(1)
        assert y[0] == np.sign(X[0] @ [math.cos(middle), math.sin(middle)])
        moves.append((stream.angle - angle + 0.5) % 1 - 0.5)
    assert_allclose(np.abs(moves), 0.05)
    assert np.mean(np.array(moves) > 0) == pytest.approx(share_anticlockwise, abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DriftingTeacher(drift=AdversarialDrift(0.1)), "skdrift.simulation.simulate"),
        (lambda: DriftingTeacher(drift=0.1), "drift must be a RandomDrift"),
        (lambda: DriftingTeacher(0), "n_features must be an integer >= 1"),
        (lambda: DriftingTeacher(noise=0.5), r"noise must be a number in \[0, 0.5\)"),
        (lambda: DriftingTeacher(random_state=-1), "random_state must be"),
        (lambda: DriftingTeacher(random_state="0"), "random_state must be"),
        (lambda: DriftingTeacher().take(-1), "n must be an integer >= 0"),
        (lambda: DriftingTeacher().take(1e3), "n must be an integer >= 0"),
        (lambda: DriftingInterval(2), "change_rate must be"),
        (lambda: DriftingInterval(length=0), "length must be"),
        (lambda: RotatingSemicircle(math.nan), "gamma must be"),
        (lambda: RotatingSemicircle(steady="yes"), "steady must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_repr_gives_the_arguments():
    assert repr(DriftingTeacher(3, RandomDrift(0.1), random_state=0)) == (
        "DriftingTeacher(n_features=3, drift=RandomDrift(amplitude=0.1), noise=0.0, random_state=0)"
    )
