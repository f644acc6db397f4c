"""The accuracy benchmark on small input, and the writing of tables into the manual."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks import accuracy, accuracy_tables, careful, large, regression, report, series
from benchmarks.data import DataSet
from benchmarks.models import MODELS
from benchmarks.scoring import best_runs
from skdrift.evaluate import prequential
from tests.support import linear_rows


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ["river adaptive forest", "river logistic", "no change"])
def test_one_pass_gives_what_two_runs_do(name, n_classes):
    X, y = linear_rows(230, n_classes=n_classes)
    data = DataSet("rows", "streams", pd.DataFrame(X), y)
    runs = best_runs(MODELS[name], data)
    for protocol, schedule in ("late", {"batch_size": 3, "delay": 3}), ("immediate", {}):
        (model,) = MODELS[name].settings(data, protocol)
        assert_allclose(
            runs[protocol].probabilities, prequential(model, X, y, **schedule).probabilities
        )


def test_results_are_kept_and_only_missing_peers_are_run(tmp_path, monkeypatch, capsys):
    X, y = linear_rows(60, n_classes=3)
    pd.DataFrame(X).assign(target=y).to_csv(tmp_path / "three.csv", index=False)
    (tmp_path / "tables").mkdir()
    shops = pd.DataFrame({"time": range(60), "shop": ["a", "b", None] * 20, "target": y > 0})
    shops.to_csv(tmp_path / "tables" / "shops.csv", index=False)
    saved = tmp_path / "scores.csv"  # It has no target, so it is not a stream.
    common = [str(tmp_path), "--results", str(saved), "--jobs=1"]
    manual = [page.read_bytes() for page in report.PAGES]

    accuracy.main([*common, "--only", "no change"])
    results = pd.read_csv(saved).set_index(accuracy.KEY)
    repeats = np.sum(y[1:] == y[:-1]) + (y[0] == 0)
    assert results.loc["immediate", "no change", "three"]["accuracy"] == round(repeats / 60, 5)

    results.assign(accuracy=0.125).to_csv(saved)
    monkeypatch.setattr(accuracy, "SLOW", ["no change", "majority", "scikit-learn SGD"])
    accuracy.main([*common, "--peers"])
    counts = pd.read_csv(saved)["model"].value_counts().to_dict()
    assert counts == {"no change": 4, "majority": 4, "scikit-learn SGD": 2}
    printed = capsys.readouterr().out.replace("*", "")
    assert "| no change | 12.5 |  | 0.400 | 12.5 |  |" in printed
    assert [page.read_bytes() for page in report.PAGES] == manual


def test_tables_mark_the_best_and_the_losses():
    ours, boosted, patches = "DriftEnsembleClassifier", "LightGBM, refitted", "MOA SAM-kNN"
    results = pd.DataFrame(
        [
            (ours, "a", 0.9, 0.3),
            (ours, "b", 0.7, 0.5),
            (boosted, "a", 0.8, 0.2),
            (boosted, "b", 0.75, 0.6),
            (patches, "a", 0.90001, 0.1),
        ],
        columns=["model", "data", "accuracy", "log_loss"],
    ).assign(protocol="late", group="streams", versions="lightgbm 4")
    tables = accuracy_tables.tables(results)
    assert tables["late_means"].splitlines()[2:] == [
        f"| {ours} | **80.0** | **0.400** |",
        f"| {boosted} | 77.5 | **0.400** |",
    ]
    assert patches not in accuracy_tables.grid_of(results, "late", "streams", "log_loss").index
    assert tables["late_losses"].splitlines()[2:] == [
        f"| a | log-loss | {boosted} | 0.200 | 0.300 |",
        f"| b | accuracy | {boosted} | 75.0 | 70.0 |",
    ]


def test_a_block_replaces_only_what_is_between_its_markers(tmp_path):
    page = tmp_path / "page.md"
    rest = "<!-- begin lost -->\nprose\n<!-- begin b -->\nkept\n<!-- end b -->\n"
    page.write_text(f"top\n<!-- begin a -->\nold\n<!-- end a -->\n{rest}")
    with pytest.warns(UserWarning, match="both markers for lost"):
        report.fill_pages({"a": "$\\alpha$\n", "lost": "new"}, [page])
    assert page.read_text() == f"top\n<!-- begin a -->\n\n$\\alpha$\n\n<!-- end a -->\n{rest}"


def test_the_manual_shows_the_saved_results(tmp_path):
    manual = "".join(page.read_text(encoding="utf-8") for page in report.PAGES)
    shown = re.findall(r"<!-- begin (\w+) -->\n(.*?)<!-- end \1 -->", manual, re.DOTALL)
    tables = accuracy_tables.tables(pd.read_csv(accuracy.RESULTS))
    beside = {"immediate_means": tables.pop("immediate_means")}
    report.publish(beside, write=True, as_csv=beside, folder=tmp_path)
    (written,) = tmp_path.iterdir()
    assert written.read_text("utf-8") == (report.SAVED / written.name).read_text("utf-8")
    for each in (careful, large, regression, series):
        tables |= each.tables(pd.read_csv(each.RESULTS))
    assert {(name, text.strip()) for name, text in shown if name in tables} == {
        (name, text.strip()) for name, text in tables.items()
    }
    assert "{include}" not in manual
