"""Accuracy on real data that needs no download: flights from LaGuardia, labelled as they land."""

import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.flights import load_flights
from skdrift import DriftClassifier, DriftEnsembleClassifier
from skdrift.evaluate import backtest

pytestmark = pytest.mark.xdist_group("flights")


@pytest.fixture(scope="module")
def flights():
    return load_flights()


def test_the_flights_are_as_they_were_known(flights):
    """By the source, UA 1714 was due to leave at 5:29, and reached Houston at 8:50, 20 late."""
    first = flights.iloc[0]
    assert first["scheduled"] == pd.Timestamp("2013-01-01 05:29", tz="America/New_York")
    assert first["landed"] == pd.Timestamp("2013-01-01 08:50", tz="America/Chicago")
    assert first["arrival"] == "late"
    assert flights["scheduled"].is_monotonic_increasing


def test_our_classifiers_beat_weekly_retraining_on_flights(flights):
    frame = flights[flights["scheduled"] < "2013-02-15"].drop(columns="tailnum")
    frame = frame.astype(dict.fromkeys(["carrier", "dest", "weekday"], "category"))
    X, y, time = frame.drop(columns=["scheduled", "arrival"]), frame["arrival"], frame["scheduled"]

    def scores(models, time):
        times = {"time": time, "label_time": "landed", "every": "6h", "refit_every": "1W"}
        scoring = ["neg_log_loss", "roc_auc"]
        return backtest(models, X, y, **times, scoring=scoring, progress=False).scores.values()

    # After the first week the peers change only on Mondays, so one call answers for a week.
    monday = time.dt.normalize() - pd.to_timedelta(time.dt.day_of_week, "D")
    trees = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    peers = scores([trees, DummyClassifier()], monday.mask(time < "2013-01-07", time))
    for ours in scores([DriftEnsembleClassifier(), DriftClassifier(delay="auto")], time):
        for peer in peers:
            assert ours["neg_log_loss"] > peer["neg_log_loss"]
            assert ours["roc_auc"] > peer["roc_auc"]
