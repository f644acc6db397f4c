"""Many streams on a real Dask cluster, on loopback."""

import copy
import pickle
import sys

import dask.array as da
import joblib
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from dask_ml.wrappers import Incremental
from numpy.testing import assert_array_equal

from skdrift import DriftClassifier, OptimalAdaptivePerceptron
from skdrift.evaluate import compare
from tests.support import assert_same_model, linear_rows

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


@pytest.mark.slow
def test_compare_runs_on_the_cluster(client):
    models = [DriftClassifier(delay=0), OptimalAdaptivePerceptron()]
    streams = [linear_rows(3000, seed=seed) for seed in range(3)]
    local = compare(models, streams, progress=False)
    with joblib.parallel_config(backend="dask"):
        remote = compare(models, streams, n_jobs=-1, progress=False)
    assert any(client.run(lambda: "skdrift._evaluation" in sys.modules).values())
    assert list(remote.results) == list(local.results)
    for key, result in remote.results.items():
        assert_array_equal(result.probabilities, local.results[key].probabilities)


def test_incremental_equals_the_model_fitted_in_memory(client):
    X, y = linear_rows(3000, n_classes=3)
    chunked = da.from_array(X, chunks=(400, -1)), da.from_array(y, chunks=400)
    wrapper = Incremental(DriftClassifier(delay=0), shuffle_blocks=False).fit(*chunked)
    expected = DriftClassifier(delay=0).fit(X, y)
    assert_same_model(wrapper.estimator_, expected)
    assert_array_equal(wrapper.predict(chunked[0]).compute(), expected.predict(X))


@pytest.mark.slow
def test_one_model_for_each_of_a_thousand_keys(client):
    def update(models, keys, X, y):
        models = copy.deepcopy(models)  # A task must leave its inputs alone.
        for key in np.unique(keys):
            model = models.setdefault(int(key), DriftClassifier(delay=0))
            model.partial_fit(X[keys == key], y[keys == key])
        return models

    X, y = linear_rows(30_000, 10)
    keys = np.random.default_rng(0).integers(1000, size=len(y))
    shards = [{}] * 4
    for day in np.array_split(np.arange(len(y)), 3):
        for shard in range(4):
            rows = day[keys[day] % 4 == shard]
            shards[shard] = client.submit(update, shards[shard], keys[rows], X[rows], y[rows])
    models = {key: model for shard in client.gather(shards) for key, model in shard.items()}
    assert len(models) == 1000
    for key, model in models.items():
        assert_same_model(model, DriftClassifier(delay=0).fit(X[keys == key], y[keys == key]))
    assert max(len(pickle.dumps(model)) for model in models.values()) < 20_000
