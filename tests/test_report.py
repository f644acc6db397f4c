"""drift_report, on tables whose drift is known, and on real ones."""

import base64
import datetime as dt
import os
import pickle
import re
import subprocess
import sys
from decimal import Decimal
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics

from benchmarks.verdicts import Case, judge
from skdrift import DriftEnsembleClassifier
from skdrift._report import movements
from skdrift._report.backtest import CONSTANT, FROZEN, OFTEN, OURS, REFITTED
from skdrift._report.charts import _calibration_curve
from skdrift._report.columns import read_columns
from skdrift._report.effects import column_effect
from skdrift._report.history import read_history
from skdrift._report.movements import level
from skdrift._report.rule import examine_rule
from skdrift._report.trees import Inputs, careful_trees
from skdrift.evaluate import DriftReport, backtest, drift_report

pytestmark = pytest.mark.xdist_group("report")

NAME = "DriftEnsembleClassifier"
PRICE = r"<script>$\price$ 价格"
CHURNED = "<b>$left$</b>"
CHANGE = pd.Timestamp("2024-03-01", tz="Europe/Paris")


def customers(n_rows=1200, reverses=True, seed=0):
    """Return 120 days of rows. The effect of the price reverses halfway, and the plan's stays."""
    rng = np.random.default_rng(seed)
    time = CHANGE + pd.to_timedelta(np.linspace(-60, 60, n_rows), "D").round("s")
    price, plan = rng.normal(size=n_rows), rng.choice(["_basic", "pro\x1b"], n_rows)
    score = 5 * price * np.where(reverses & (time >= CHANGE), -1, 1) + 3 * (plan == "_basic") - 3
    label = np.where(rng.random(n_rows) < expit(score), CHURNED, "stayed")
    noise = np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows))
    return pd.DataFrame({"time": time, PRICE: price, "plan": plan, "noise": noise, "y": label})


def with_seasons(frame):
    return frame.assign(hour=frame["time"].dt.hour, weekday=frame["time"].dt.day_of_week)


def drifts(frame, target="y", time=None):
    history = read_history(frame, target, time, None, None)
    return examine_rule(history).drifts


def flat(report):
    return " ".join(str(report).split())


def swapped(backtest, rival):
    """Return the back-test as if our model and a rival had each done as the other did."""

    def swap(by_model):
        return by_model | {OURS: by_model[rival], rival: by_model[OURS]}

    scores = {name: swap(by_model) for name, by_model in backtest.scores.items()}
    return backtest._replace(scores=scores, losses=swap(backtest.losses))


@pytest.fixture(scope="module")
def report():
    frame = customers().sample(frac=1, random_state=0)
    return drift_report(frame, target="y", time="time", delay="1D", progress=False)


def test_a_reversal_is_found_dated_and_explained(report):
    assert report.drifts is True
    (change,) = report.changes
    assert abs(change - CHANGE) < pd.Timedelta("3D")
    text = flat(report)
    assert "The concept drifts, strongly." in text
    assert f"1 abrupt change, at {change:%Y-%m-%d}." in text
    assert f"{NAME} did best." in text
    assert re.search(
        rf"most: - {re.escape(PRICE)} \(\d+%\), reversed.* - plan \(\d+%\), steady", text
    )
    assert "\x1b" not in text


def test_the_scores_are_those_of_a_back_test(report):
    frame, ran = with_seasons(customers()), report._findings.backtest
    assert str(ran.every) == "week"
    model = {OURS: DriftEnsembleClassifier()}
    result = backtest(model, frame, "y", time="time", delay="1D", every="1W", progress=False)
    given, left = (
        result.probabilities[OURS][ran.first :, 0],
        frame["y"][ran.first :] == CHURNED,
    )
    expected = [
        metrics.log_loss(left, given),
        metrics.roc_auc_score(left, given),
        metrics.average_precision_score(left, given),
        metrics.accuracy_score(left, given > 0.5),
    ]
    assert_allclose([scores[OURS] for scores in ran.scores.values()], expected, rtol=1e-3)
    assert ran.curves["AUC"][FROZEN][0] > 0.9 > 0.3 > ran.curves["AUC"][FROZEN][-1]
    assert ran.scores["log-loss"][REFITTED] < ran.scores["log-loss"][FROZEN]


def test_the_ensemble_updated_more_often_is_labelled_and_not_ranked(report):
    ran, model = report._findings.backtest, {OFTEN: DriftEnsembleClassifier()}
    result = backtest(
        model, with_seasons(customers()), "y", time="time", delay="1D", every="1D", progress=False
    )
    assert_allclose(ran.forecasts[OFTEN], result.probabilities[OFTEN][ran.first :], atol=1e-3)
    assert OFTEN not in ran.ranking("log-loss")
    assert re.search(r"CPU time .* ensemble, updated every day [\d.% ]+ s Each row", flat(report))
    assert 0 < ran.seconds[FROZEN] < ran.seconds[REFITTED]
    assert min(ran.seconds.values()) >= 0


@pytest.mark.parametrize(
    ("rival", "sentence"),
    [
        (REFITTED, f"{NAME} is not the best here: the refitted trees did better."),
        (CONSTANT, f"{NAME} is not the best here: on log-loss, no model beat the majority class."),
    ],
)
def test_it_says_so_when_ours_is_not_the_best(report, rival, sentence):
    backtest = swapped(report._findings.backtest, rival)
    text = flat(DriftReport(report._findings._replace(backtest=backtest)))
    assert sentence in text
    assert "It is behind" in text


def test_the_trees_learn_from_the_first_fifth_of_a_short_table():
    X = np.random.default_rng(0).normal(size=(30, 2))
    y = 1 * (X[:, 0] > 0)
    trees, matrix = careful_trees(Inputs.of(read_columns(X), 2), np.arange(30), y)
    assert np.mean(trees.forecast(matrix).argmax(axis=1) == y) > 0.9


def year(seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(4000, 3)), columns=["a", "b", "noise"])
    return frame.assign(time=pd.date_range("2024-01-01", "2024-12-31", 4000)), rng.logistic(
        size=4000
    )


@pytest.mark.slow
def test_a_reversed_product_is_strong_abrupt_and_dated():
    frame, noise = year()
    sign = np.where(frame["time"] < "2024-07-01", 1, -1)
    found = drift_report(
        frame, 4 * sign * frame["a"] * frame["b"] > noise, time="time", progress=False
    )
    assert "The concept drifts, strongly." in flat(found)
    assert (abs(found.changes - np.datetime64("2024-07-01")) < np.timedelta64(3, "D")).tolist() == [
        True
    ]
    assert found.shifted_columns == {}
    assert found._findings.backtest.shares[2:].max() < 0.05


def examine(frame):
    return examine_rule(read_history(frame, "y", "time", None, None))


@pytest.mark.parametrize(("start", "stop"), [(3800, 4000), (3940, 4000), (0, 150), (2000, 2150)])
@pytest.mark.parametrize("change", ["reversal", "reversal of a class", "jump"])
def test_a_short_change_is_found_and_dated(start, stop, change):
    frame, noise = year()
    inside, score = frame.index.isin(range(start, stop)), 3 * frame["a"]
    y = np.where(inside, score + 5 if change == "jump" else -score, score) + noise
    found = examine(frame.assign(y=y > 0 if "class" in change else y))
    assert found.drifts
    assert_allclose(found.change_rows, [row for row in (start, stop) if 0 < row < 4000], atol=40)


@pytest.mark.parametrize("event", ["more noise", "new inputs", "noise that lingers"])
def test_a_recent_bad_spell_under_the_same_rule_is_not_drift(event):
    frame, noise = year()
    if event == "more noise":
        noise[3800:] *= 4
    elif event == "new inputs":
        frame.loc[3800:, "a"] += 5
    else:
        noise = 2 * np.convolve(noise, np.ones(10) / 10, "same")
    assert not examine(frame.assign(y=3 * frame["a"] + frame["b"] + noise)).drifts


def traffic(n_days):
    time = pd.date_range("2024-03-18", periods=24 * n_days, freq="h", tz="Europe/Paris")
    cars = 500 * time.hour.isin([7, 8, 17]) * (time.day_of_week < 5) + 200 * (time.hour > 5)
    return pd.DataFrame({"time": time, "y": np.random.default_rng(0).normal(cars, 20)})


@pytest.mark.parametrize("given", ["by name", "as text", "apart"])
def test_every_model_gets_the_hour_and_the_weekday(given):
    frame = traffic(84)
    time = frame.pop("time") if given == "apart" else "time"
    if given == "as text":
        frame["time"] = frame["time"].dt.tz_localize(None).astype(str)
    found = drift_report(frame.assign(a=0.0), "y", time=time, progress=False)
    errors = found._findings.backtest.scores["RMSE"]
    assert max(errors[model] for model in (FROZEN, REFITTED, OURS)) < errors[CONSTANT] / 2
    assert (found.drifts, found.shifted_columns) == (False, {})
    assert "rows of 1 column," in flat(found)
    assert "most: - the time's hour" in flat(found)


def test_a_week_is_a_season_once_it_has_come_round():
    assert not examine(traffic(14)).drifts
    assert not level(read_history(traffic(14), "y", "time", None, None)).has_moved
    frame, noise = year()
    frame["time"] = pd.date_range("2024-01-01", "2024-01-04 23:00", 4000)
    assert examine(frame.assign(y=frame["a"] * np.sign(frame.index - 2000) + noise)).drifts


DRAWS = np.random.default_rng(0).normal(size=3000)
TARGETS = {
    "level": 50 + 5 * DRAWS,
    "count": np.random.default_rng(0).poisson(8, 3000) * 1.0,
    "amount": np.exp(5 + DRAWS).round(),
    "claim": np.exp(6 + 2 * DRAWS),
    "signed": DRAWS,
}


@pytest.mark.parametrize(
    ("target", "strays", "note"),
    [
        ("level", {-200: 500}, "a code for a missing target: -200 in 500 rows."),
        ("level", {-200: 2500}, "a code"),
        ("amount", {-200: 500}, "a code"),
        ("count", {999: 90}, "a code"),
        ("signed", {-999: 90, -998: 30}, "-999 in 90 rows; -998 in 30 rows."),
        ("level", {500: 1}, "a typo: 500 in 1 row."),
        ("level", {-200: 500, 5e6: 1}, "a typo: 5,000,000 in 1 row."),
        ("amount", {2e6: 2}, "a typo"),
        ("amount", {2e5: 1}, "a typo"),
        ("level", dict.fromkeys(range(4000, 6000, 100), 1), "and 15 more."),
    ],
)
def test_codes_and_typos_in_the_target_are_named_and_left_out(target, strays, note):
    added = np.repeat(list(strays), list(strays.values()))
    y = np.append(added, TARGETS[target][len(added) :])
    history = read_history(DRAWS[:, None], y, np.arange(3000) + 0.5, None, None, "numbers")
    assert_array_equal(history.y, y[len(added) :])
    assert note in " ".join(history.notes)


@pytest.mark.parametrize(
    "y",
    [
        *TARGETS.values(),
        np.where(DRAWS > 2, TARGETS["claim"][::-1], 0),
        np.where(DRAWS > 1, 0, 1000 + DRAWS),
        np.where(DRAWS > 2, 1e6, TARGETS["amount"]),
        TARGETS["amount"].clip(max=999),
        (100 * DRAWS).clip(min=-200),
        np.where(DRAWS > 0, TARGETS["amount"], -100),
        np.append(TARGETS["claim"][1:], 5 * TARGETS["claim"].max()),
        np.resize([9, 19, 29, 999], 3000),
        np.where(DRAWS > 1.5, 999, np.exp(3.5 + DRAWS / 2).round(2)),
        np.where(DRAWS > 1.5, -100, 8 + 4 * DRAWS),
        np.append(8 + DRAWS[1:], -100),
        np.where(DRAWS > 1.5, -1, 0.08 + 0.04 * DRAWS),
        np.where(DRAWS > 2, -25, TARGETS["amount"]),
        TARGETS["count"] - 1,
        np.append(1000 + DRAWS[2:], [0, 0]),
        np.where(DRAWS > -1, 9999, 100 * TARGETS["count"]),
        np.append(np.random.default_rng(0).gamma(2, 500, 2995), [5e4, 8e4, 1e5, 2e5, 6e5]),
        np.pad([80, 95, 110, 130, 150, 170, 200, 9000], 1496),
    ],
)
def test_real_masses_and_heavy_tails_stay_in_the_target(y):
    assert_array_equal(read_history(DRAWS[:, None], y, None, None, None, "numbers").y, y)


@pytest.mark.parametrize(("value", "is_kept"), [(-100, True), (-999, False)])
def test_a_verdict_that_depends_on_odd_targets_says_so(value, is_kept):
    X, y = DRAWS[:600, None], 50 + 5 * DRAWS[:600] + DRAWS[600:1200]
    in_a_spell = drift_report(X, np.where(np.arange(600) < 500, y, value), progress=False)
    assert in_a_spell.drifts == is_kept
    assert "but that depends on whether the odd targets" in flat(in_a_spell)
    assert (f"kept as real: {value} in 100 rows" in flat(in_a_spell)) == is_kept
    scattered = drift_report(X, np.where(DRAWS[-600:] < 1, y, value), progress=False)
    assert "No drift was found: the rule" in flat(scattered)


@pytest.mark.parametrize("order", ["by a column", "newest first", "oldest first"])
def test_the_verdict_is_in_doubt_if_the_rows_may_not_be_in_order_of_time(order):
    frame = customers(300, reverses=False)
    if order == "by a column":
        frame = frame.drop(columns="time").sort_values(PRICE)
    found = drift_report(frame[::-1] if order == "newest first" else frame, "y", progress=False)
    assert (", if the rows are oldest first." in flat(found)) == (order != "oldest first")


def test_an_amount_that_belongs_to_an_id_is_not_named_as_one():
    rng = np.random.default_rng(0)
    route, month = rng.integers(40, size=6000), rng.integers(12, size=6000)
    distance = rng.integers(100, 2000, 40)[route]
    frame = pd.DataFrame({"route": route, "distance": distance, "month": month})
    y = rng.normal(rng.normal(size=40)[route] + rng.normal(size=12)[month])
    assert "ids: 'route'. If" in read_history(frame, y, None, None, None).notes[0]


def test_whole_numbers_that_may_be_ids_are_named_and_counts_are_not():
    rng = np.random.default_rng(0)
    names = ["branch", "customer_id", "rooms", "hour", "paid", "n_stores"]
    frame = pd.DataFrame(rng.integers(24, size=(6000, 6)), columns=names)
    y = rng.normal(rng.normal(size=24)[frame["branch"]]) + np.log1p(frame["rooms"])
    y += 2 * frame["hour"].between(8, 18)
    assert "ids: 'branch', 'customer_id'. If" in read_history(frame, y, None, None, None).notes[0]
    declared = frame.astype(dict.fromkeys(names[:2], "category"))
    assert not read_history(declared, y, None, None, None).notes


CLOCKS = {
    "id": lambda time: 5000 + np.arange(4000) + np.random.default_rng(0).integers(9, size=4000),
    "second date": lambda time: time - pd.Timedelta("100D"),
    "month": lambda time: time.dt.month,
    "month's name": lambda time: time.dt.month_name(),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_column_that_tells_the_time_hides_no_change_and_makes_none(clock):
    frame, noise = year()
    frame["clock"] = CLOCKS[clock](frame["time"])
    sign = np.where(frame["time"] < "2024-07-01", 1, -1)
    assert drifts(frame.assign(y=3 * sign * frame["a"] * frame["b"] > noise), time="time")
    assert not drifts(frame.assign(y=3 * frame["a"] * frame["b"] > noise), time="time")


def test_a_season_that_comes_back_is_an_input_and_the_year_is_not():
    frame, noise = year()
    frame["year"], frame["month"] = np.divmod(np.arange(4000) * 24 // 4000, 12)
    score = frame["a"] + 2 * (frame["month"] > 5)
    assert not drifts(frame.assign(y=score > noise), time="time")
    assert drifts(frame.assign(y=score - 2 * frame["year"] * frame["a"] > noise), time="time")


@pytest.mark.parametrize("seed", range(5))
def test_a_fixed_curve_holds_while_its_input_moves(seed):
    frame, noise = year(seed)
    frame["a"] += np.linspace(-1.5, 1.5, 4000)
    assert not drifts(frame.assign(y=2 * frame["a"].abs() - 2.5 > noise), time="time")


@pytest.mark.parametrize(
    "case",
    [
        ("numbers", "product", "gradual"),
        ("a rare class", "linear", "level"),
        ("numbers", "curve", "shop"),
        ("classes", "curve", "recent"),
        ("numbers", "product", "season"),
    ],
)
def test_known_answers(case):
    said = judge(Case(*case, seed=0))
    assert said == {key: key[0] == "found" for key in said}


@pytest.mark.parametrize("target", ["a rare class", "numbers"])
def test_a_fixed_interaction_holds_while_one_of_its_inputs_moves(target):
    assert not judge(Case(target, "product", "a", seed=100))["false alarm", "the rule changed"]


@pytest.mark.slow
def test_every_figure_is_that_of_the_rows_named():
    frame, noise = year()
    frame["a"] += np.linspace(-1.5, 1.5, 4000)
    frame["season"] = np.array(["winter", "spring", "summer", "autumn"])[
        frame["time"].dt.quarter - 1
    ]
    sign = np.where(frame["time"] < "2024-08-11", 1, -1)
    frame["y"] = (
        10 * (frame["a"] + sign * frame["b"] + 4 * (frame["season"] == "spring") + noise / 2)
    ).round()
    found = drift_report(frame, "y", time="time", progress=False)
    text, days, number = flat(found), r"from ([\d-]+) to ([\d-]+)", r"(-?[\d.]*\d)"
    frame = frame.set_index("time")
    assert "whole numbers were taken as numbers" in text
    assert set(found.shifted_columns) == {"a", "season"}

    def check(shown, value):
        assert float(shown) == pytest.approx(value, rel=6e-4)

    pattern = rf"{days}, against those {days}, its median is {number}, against {number}"
    start, stop, *before, now, then = re.search(pattern, found.shifted_columns["a"]).groups()
    check(now, frame["a"][start:stop].median())
    check(then, frame["a"][slice(*before)].median())
    mean, start, stop = re.search(rf"mean was {number} {days}", text).groups()
    check(mean, frame["y"][start:stop].mean())
    mean, season = re.search(rf"seasonal. Mean: {number} where it is '(\w+)'", text).groups()
    check(mean, frame["y"][frame["season"] == season].mean())
    pattern = rf"- b \(\d+%\), reversed. Mean: {number} where it is up to {number}, and .*?, {days}"
    mean, bound, start, stop = re.search(pattern, text).groups()
    check(mean, frame[start:stop].query(f"b <= {bound}")["y"].mean())
    assert "RMSE" in found.to_html()


@pytest.mark.parametrize(
    ("values", "kind", "numeric", "noted"),
    [
        ([1, 2, 3, 4, 5], "auto", False, True),
        ([1, 2, 3, 4, 5], "numbers", True, False),
        (range(0, 250, 10), "auto", True, True),
        (range(0, 250, 10), "classes", False, False),
        ([0.5, 1, None], "auto", True, False),
        ([0, 1], "auto", False, False),
    ],
)
def test_whole_numbers_could_be_either(values, kind, numeric, noted):
    frame = customers(100).assign(y=pd.Series(np.resize(list(values), 100).tolist()))
    history = read_history(frame, "y", "time", None, None, kind)
    assert (history.numeric, "--target-kind" in str(history.notes)) == (numeric, noted)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_users_text_stays_text(report, tmp_path):
    report.to_html(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "b", "link"}
    assert PRICE in page.text
    assert CHURNED in page.text
    charts = [link.removeprefix("data:image/svg+xml;base64,") for link in page.links]
    texts = ["".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in charts]
    assert len(texts) == 5
    assert "abrupt change" in texts[1]
    assert PRICE in texts[2]
    assert "'_basic'" in texts[3]
    assert f"probability given to '{CHURNED}'" in texts[4]


def test_the_page_has_a_table_of_the_shifted_columns(report):
    frame = customers()
    frame[PRICE] += 5 * (frame.index > 900)
    frame["plan"] = frame["plan"].mask(frame.index > 900, '"><b>')
    frame["noise"] = frame["noise"].mask(frame.index > 900)
    shifts = movements.shifts(read_history(frame, "y", "time", None, None))
    costs = report._findings.costs | {"inputs": 0.1}
    saved = pickle.dumps(DriftReport(report._findings._replace(shifts=shifts, costs=costs)))
    html = pickle.loads(saved).to_html()
    page = Page(html)
    assert not page.tags & {"script", "b"}
    assert f"{PRICE} median" in page.text
    assert """such as '"><b>'0%100%""" in page.text
    assert page.text.count("Later rows, from 2024-04") == 1
    assert len(re.findall(r'<polyline points="[\d., ]+"', html)) == 3


def test_the_page_names_the_extra_that_it_needs(report, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match="`report` extra"):
        report.to_html()


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_steady_table_of_three_classes_without_a_time():
    frame = customers(300, reverses=False)
    frame["y"] = frame["y"].mask(frame["noise"] > 0.5, "Stayed").mask(frame.index < 2)
    frame["postcode"] = np.resize(["02134", "10001"], 300)
    frame["fee"] = np.resize(["1,5", "2,5", "3,5"], 300)
    report = drift_report(pl.from_pandas(frame), "y", progress=False)
    assert report.drifts is False
    assert len(report.changes) == 0
    for words in ("No drift was found", "Left out: 2 rows with no label.", "order them by 'time'"):
        assert words in flat(report)
    assert "'Stayed' and 'stayed' were taken as different classes." in flat(report)
    assert flat(report).count("holds text that looks like") == 1
    assert "'fee' holds text that looks like numbers" in flat(report)
    assert "No drift was found" in report.to_html()


def test_steady_concepts_raise_no_alarm():
    frames = [customers(400, reverses=False, seed=seed) for seed in range(10)]
    assert not any(drifts(frame, time="time") for frame in frames)


def test_a_drift_of_the_features_alone_is_not_a_drift_of_the_concept():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3)) + np.linspace(-1, 1, 3000)[:, None]
    assert not drifts(X, rng.random(3000) < expit(X @ [1, -2, 1.5]))


def test_an_export_sorted_by_label_within_each_day_does_not_drift():
    frame = customers(reverses=False).assign(time=lambda frame: frame["time"].dt.floor("7D"))
    assert not drifts(frame.sort_values(["time", "y"]), time="time")


@pytest.mark.parametrize(
    ("slopes", "trend"),
    [
        ([0, 0, 0], "faint"),
        ([2, 2, 2], "steady"),
        ([2, -2, 2], "reversed"),
        ([0, 1, 3], "stronger"),
        ([-3, -1, 0], "weaker"),
        ([0.5, 4, 0.5], "varies"),
        ([2, 2, -2, 2, 2, 2], "varies"),
        ([2, -2, 2, -2, 2, -2], "varies"),
    ],
)
def test_how_a_column_has_changed(slopes, trend):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 1))
    y = rng.random(6000) < expit(X[:, 0] * np.repeat(slopes, 6000 // len(slopes)) - 1)
    history = read_history(X, y, None, None, None)
    effect = column_effect(history, history.columns[0], np.arange(0, 6001, 1000))
    assert effect.trend == trend
    thirds = pd.qcut(X[:, 0], 3)
    assert_array_equal(effect.hits, pd.crosstab(thirds[y], np.flatnonzero(y) // 1000))


def test_a_rare_level_that_holds_a_rare_class_is_shown():
    rng = np.random.default_rng(0)
    shop = rng.choice(list("abcdefg"), 5000, p=[0.165] * 6 + [0.01])
    y = rng.random(5000) < np.where(shop == "g", 0.6, 0.005)
    history = read_history(pd.DataFrame({"shop": shop}), y, None, None, None)
    effect = column_effect(history, history.columns[0], np.array([0, 2500, 5000]))
    assert "'g'" in [effect.groups[group] for group in effect.pair]
    assert effect.trend == "steady"


def test_the_calibration_curve_of_true_probabilities_is_the_diagonal():
    rng = np.random.default_rng(0)
    stated = expit(2 * rng.normal(size=200_000) - 6)
    said, seen = _calibration_curve(stated, rng.random(200_000) < stated)
    assert_allclose(seen[-6:], said[-6:], rtol=0.15)
    assert said[-1] > 0.4


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_every_library_gives_the_same_columns(convert):
    frame = customers(50).assign(flag=True, wait=pd.Timedelta("3h"), opened=lambda f: f["time"])
    frame.loc[3, ["plan", "wait", "opened"]] = None
    expected, history = (read_history(X, "y", "time", None, None) for X in (frame, convert(frame)))
    kinds = ["number", "category", "number", "number", "number", "date", "number", "number"]
    assert [column.kind for column in history.columns] == kinds
    for one, other in zip(history.columns, expected.columns, strict=True):
        assert_array_equal(one.values, other.values)


TWICE = dt.datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Paris"))


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ([dt.date(1970, 1, 3), None, dt.date(1970, 2, 1)], "date", [2, np.nan, 31]),
        ([dt.datetime(1970, 1, 2, 6), "NA"], "date", [1.25, np.nan]),
        ([pd.Period("1970-02"), None], "date", [31, np.nan]),
        ([TWICE, TWICE.replace(fold=1)], "date", [20_023 + 2.5 / 24] * 2),
        ([dt.time(0), dt.time(18, 30), None], "number", [0, 18.5, np.nan]),
        ([dt.timedelta(minutes=90), None], "number", [1.5, np.nan]),
        ([Decimal("1.5"), 2, "n/a"], "number", [1.5, 2, np.nan]),
        ([True, None], "number", [1, np.nan]),
        (["b", "", "a"], "category", [1, np.nan, 0]),
        ([None, None], "number", [np.nan, np.nan]),
    ],
)
def test_the_trees_see_objects_as_the_classifiers_do(cells, kind, values):
    (column,) = read_columns(pd.DataFrame({"x": pd.Series(cells, dtype=object)}))
    assert column.kind == kind
    assert_allclose(column.values, values, rtol=1e-12)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f, {"target": "churn"}, "no column of that name"),
        (lambda f: f, {"target": PRICE, "target_kind": "classes"}, "must be a column of classes"),
        (lambda f: f.assign(y=list(map(str, range(100)))), {}, "ids or measurements"),
        (lambda f: f.assign(y="a"), {}, "only one class"),
        (lambda f: f[:10], {}, "at least 20 rows"),
        (lambda f: f[["y"]], {"time": None}, "no column to predict from"),
        (lambda f: f.assign(noise=np.inf), {}, "infinity in row 0, column 'noise'"),
        (lambda f: f.assign(time=CHANGE), {}, "same time"),
        (lambda f: f.sort_values("y"), {"time": None}, "sorted by the target"),
        (lambda f: f, {"time": None, "label_time": "time"}, "label_time needs time"),
        (lambda f: f, {"time": None, "delay": "3D"}, "times are row numbers"),
        (lambda f: f, {"delay": "200D"}, "must arrive before the last rows"),
        (
            lambda f: f.assign(known=f["time"].where(f["y"] == CHURNED)),
            {"label_time": "known"},
            "No row of the class 'stayed' has a label_time.* delay",
        ),
        (lambda f: f.to_dict("records"), {}, "frame must be"),
        (lambda f: pl.from_pandas(f).lazy(), {}, "lazy frame; collect it"),
    ],
)
def test_a_table_that_cannot_be_judged_is_refused(change, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        drift_report(change(customers(100)), **{"target": "y", "time": "time"} | options)


@pytest.mark.parametrize("name", ["elec2", "weather", "tables/bank_marketing", "tables/jit_npm"])
def test_real_data_drifts_and_a_shuffled_copy_does_not(name):
    path = Path(os.environ.get("SKDRIFT_STREAMS", "streams")) / f"{name}.csv.gz"
    if not path.exists():
        pytest.skip(f"set SKDRIFT_STREAMS to a folder that holds {name}.csv.gz")
    # The bank's table has the state of the economy, given which its rule holds.
    economy = ["emp.var.rate", "cons.price.idx", "cons.conf.idx", "euribor3m", "nr.employed"]
    frame = pd.read_csv(path).drop(columns=["label_time", *economy], errors="ignore")
    assert drifts(frame, "target", "time" if "time" in frame else None)
    frame = frame.drop(columns="time", errors="ignore")
    assert not drifts(frame.sample(5000, random_state=0), "target")


@pytest.mark.parametrize("module", ["report", "history"])
def test_a_module_of_the_report_can_be_the_first_import(module):
    subprocess.run([sys.executable, "-c", f"import skdrift._report.{module}"], check=True)
