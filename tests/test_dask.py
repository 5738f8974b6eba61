"""Dask collections, on a cluster of processes on loopback."""

import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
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
    lazy = da.random.default_rng(0).random((400_000, 40), chunks=(50_000, 40))
    with sklearn.config_context(working_memory=12):
        GreedyRegressor(max_terms=6).fit(lazy, lazy[:, 0] ** 2)
    # The sample and ten draws, of a few megabytes each; then sums.
    assert max(sizes[:11]) < 5e6 < lazy.nbytes / 25
    assert 0 < max(sizes[11:]) < 1e5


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


def labelled():
    table = pd.DataFrame({"a": X[:, 0], "k": np.arange(600) % 3, "key": np.arange(600) * 7 % 50})
    return table.assign(y=table.a + 10 * table.k)


def merged(lazy):
    other = dd.from_pandas(pd.DataFrame({"key": range(50), "z": 1.0}), npartitions=2)
    return lazy.merge(other, on="key", broadcast=False)


@pytest.mark.parametrize("scheduler", ["threads", "distributed"])
@pytest.mark.parametrize("change", [merged, lambda lazy: lazy.shuffle("key")])
def test_rows_stay_paired_through_a_shuffle(client, scheduler, change):
    table, model = labelled(), GreedyRegressor(max_terms=4, n_members=1)
    with dask.config.set(scheduler=client if scheduler == "distributed" else scheduler):
        method = "p2p" if scheduler == "distributed" else "disk"
        with dask.config.set({"dataframe.shuffle.method": method}):
            lazy = change(dd.from_pandas(table, npartitions=3))
            for arguments in [(lazy[["a", "k"]], lazy["y"]), (lazy[["a", "k", "y"]], "y")]:
                np.testing.assert_allclose(model.fit(*arguments).predict(table), table.y, atol=0.01)
            assert model.score(lazy[["a", "k"]], lazy["y"]) > 0.9999
            with pytest.warns(UserWarning, match="persist"):
                unordered = model.predict(lazy)
            np.testing.assert_allclose(np.sort(unordered.compute()), np.sort(table.y), atol=0.01)
            fixed = lazy.persist()
            np.testing.assert_allclose(model.predict(fixed).compute(), fixed.y.compute(), atol=0.01)


def test_views_of_one_parquet_folder(tmp_path):
    table = labelled()
    dd.from_pandas(table, npartitions=6).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    with dask.config.set(scheduler="threads"):
        model = GreedyRegressor(max_terms=4).fit(lazy.drop(columns="y"), lazy["y"])
        np.testing.assert_allclose(model.predict(lazy).compute(), table.y, atol=0.01)
        np.testing.assert_allclose(model.effect(lazy, "k").mean, model.effect(table, "k").mean)
