"""Dask collections, on a cluster of processes on loopback."""

import os
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from problems import base, every_estimator, fitted, fitted_to_frame, mixed

from sievefit import GreedyRegressor, SeriesRegressor, SieveRegressor
from sievefit._tables import dask as _dask

X, y = base(rows=600)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        yield client


def test_no_cluster_is_needed():
    model = GreedyRegressor().fit(da.from_array(X, chunks=100), y)
    assert np.array_equal(model.predict(X), fitted(GreedyRegressor).predict(X))


@every_estimator
def test_arrays_give_the_same_model_and_lazy_predictions(make, client):
    lazy = da.from_array(X, chunks=((7, 300, 0, 293), 2))
    model = make().fit(lazy, da.from_array(y, chunks=50))
    for method in ("predict", "predict_interval", "gradient"):
        found = getattr(model, method)(lazy)
        assert isinstance(found, da.Array)
        np.testing.assert_allclose(found.compute(), getattr(fitted(make), method)(X), atol=1e-10)


def test_frames_give_the_same_model(client):
    frame, target, _ = mixed()
    lazy = dd.from_pandas(frame.assign(y=target), npartitions=6)
    expected = fitted_to_frame(SieveRegressor)
    for arguments in [(lazy, "y"), (lazy.drop(columns="y"), lazy["y"])]:
        model = SieveRegressor(periodic={"hour": 24}).fit(*arguments)
        assert np.array_equal(model.predict(lazy).compute(), expected.predict(frame))
        assert model.terms() == expected.terms()


def test_a_bad_partition_is_named(client):
    spoiled = np.where(np.arange(600) == 450, np.nan, y)
    with pytest.raises(ValueError, match=r"partition 2: y contains NaN.*row 50"):
        GreedyRegressor().fit(da.from_array(X, chunks=200), spoiled)


def test_what_reaches_the_client_does_not_grow_with_the_rows(client, monkeypatch):
    reduce, sizes = _dask.DaskSource.reduce, []

    def measured(source, empty):
        sums = reduce(source, empty)
        sizes.append(len(pickle.dumps(sums)))
        return sums

    monkeypatch.setattr(_dask.DaskSource, "reduce", measured)
    lazy = da.random.default_rng(0).random((1_000_000, 40), chunks=(125_000, 40))
    GreedyRegressor(max_terms=6).fit(lazy, lazy[:, 0] ** 2)
    assert sizes[0] < 105e6 < lazy.nbytes / 3
    assert 0 < max(sizes[1:]) < 1e5


def test_a_worker_may_die_mid_fit(client, tmp_path):
    def die_once(block, block_id=None):
        if block_id == (3, 0) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, chunks=(100, 3)).map_blocks(die_once, meta=X[:0])
    series = {"degree": 5, "domain": (0, 1), "smoothing": 0}
    found = SeriesRegressor(**series).fit(lazy, y).predict(X)
    assert (tmp_path / "died").exists()
    np.testing.assert_allclose(found, SeriesRegressor(**series).fit(X, y).predict(X), atol=1e-9)
