"""Rows from memory maps, Parquet files and iterables of batches."""

import datetime
import re
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset
import pyarrow.parquet
import pytest
import sklearn
from problems import Batches, base, every_estimator, fitted, fitted_to_frame, mixed, rmse

from sievefit import GreedyRegressor, SeriesRegressor, SieveRegressor
from sievefit._sievefit import Model

X, y = base(rows=600)
FRAME, Y, _ = mixed()


@every_estimator
def test_uneven_batches_give_the_same_model(make):
    assert np.array_equal(make().fit(Batches(X, y)).predict(X), fitted(make).predict(X))


def test_batches_carry_weights_groups_and_order():
    weights, groups = np.arange(600) % 3, (np.arange(600) // 9).astype(str)
    for cv, extras in [("auto", (weights, groups)), ("blocks", ())]:
        streamed = GreedyRegressor(cv=cv).fit(Batches(X, y, *extras))
        assert np.array_equal(
            streamed.predict(X), GreedyRegressor(cv=cv).fit(X, y, *extras).predict(X)
        )


@every_estimator
def test_a_parquet_folder_gives_the_same_model(make, tmp_path):
    table = FRAME.assign(sales=Y).sort_values("when").astype({"shop": int})
    for k in range(3):
        table[k * 300 : k * 300 + 300].to_parquet(tmp_path / f"{k}.parquet", row_group_size=70)
    parameters = make(**fitted_to_frame(make).get_params()).get_params()
    in_memory = make(**parameters).fit(table.drop(columns="sales"), table["sales"])
    for source in (tmp_path, pyarrow.dataset.dataset(tmp_path)):
        model = make(**parameters).fit(source, "sales")
        assert np.array_equal(model.predict(FRAME), in_memory.predict(FRAME))
        assert model.terms() == in_memory.terms()


def test_named_outputs_weights_and_partitions(tmp_path):
    table = FRAME.assign(a=Y, b=-Y, w=np.arange(800) % 2).drop(columns="shop")
    table.to_parquet(tmp_path, partition_cols=["colour"])
    model = GreedyRegressor().fit(tmp_path, ["a", "b"], sample_weight="w")
    assert sorted(model.feature_names_in_) == ["colour", "hour", "price $x$", "when"]
    assert "on 400 rows" in model.summary()
    assert rmse(model.predict(FRAME), np.c_[Y, -Y]) < 0.3


@pytest.fixture
def large():
    """Twice the rows that a working sample holds in 32 MiB, sorted by the first column."""
    rng = np.random.default_rng(0)
    table = np.zeros((280_000, 4), np.float32)
    table[:, :2] = rng.random((280_000, 2))
    table[:, 0].sort()
    exact = np.sin(4 * table[:, 0]) * table[:, 1]
    with sklearn.config_context(working_memory=32):
        yield table, exact + 0.1 * rng.normal(size=len(table)), exact


@every_estimator
def test_rows_beyond_the_sample_are_read_in_few_passes(make, large):
    table, target, exact = large
    batches = Batches(table, target)
    error = rmse(make().fit(batches).predict(table[::50]), exact[::50])
    assert error < (0.03 if "Relaxed" in make.__name__ else 0.004)
    assert 2 <= batches.passes <= 12


def test_the_refit_on_all_rows_is_their_least_squares_fit(large):
    table, target, _ = large
    model = GreedyRegressor(max_terms=12, n_members=1, bound=None)
    model._tuning = {"shrinkage": 4.0}
    model.fit(table, target)
    state, terms = model._state.views[0], []
    for each in state["sum"]["parts"]:
        ((kind, content),) = each["terms"].items()
        key = {"linear": "slopes", "atoms": "coefficients"}[kind]
        for unit in np.eye(len(content[key])):
            alone = {**each, "terms": {kind: {**content, key: unit}}}
            one = {**state, "sum": {"intercept": 0.0, "parts": [alone]}, "calibration": None}
            terms.append(Model(one).predict(table, None))
    assert 6 < len(terms) <= 12 and kind == "atoms"
    design, fitted = np.column_stack([np.ones(len(table)), *terms]), model.predict(table)
    plain = design @ np.linalg.lstsq(design, target, rcond=None)[0]
    # A fit to the sample alone would be about as far off as noise moves the coefficients there.
    assert rmse(fitted, plain) < 0.6 * rmse(plain, target) * np.sqrt(len(terms) / len(table))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the kernel's account of memory")
def test_a_memory_map_is_read_in_place(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (1_000_000, 128))
    mapped[:, 0] = target = np.random.default_rng(0).random(len(mapped))
    GreedyRegressor(max_terms=1).fit(mapped[:50], target[:50])

    def anonymous():
        status = Path("/proc/self/status").read_text()
        return 1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    def fit():
        with sklearn.config_context(working_memory=256):
            return GreedyRegressor(max_terms=1).fit(mapped, target).predict(mapped)

    before, sizes = anonymous(), []
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(fit)
        while not wait([job], 0.005).done:
            sizes.append(anonymous())
    assert rmse(job.result(), target) < 0.01
    assert max(sizes) - before < 0.8 * mapped.nbytes


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1.0), (3.0, 0.0), (0.0, 1e80)])
def test_an_iterator_does_for_a_target_far_from_zero(shift, scale):
    model = SeriesRegressor(degree=4, domain=(0, 1), smoothing=0)
    expected = shift + scale * model.fit(X, y).predict(X)
    found = model.fit(iter(Batches(X, shift + scale * y))).predict(X)
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-6 * scale)


def test_an_iterator_does_for_one_pass_and_is_refused_unread_for_more():
    batches = iter(Batches(X, y))
    with pytest.raises(TypeError, match="only once"):
        SieveRegressor().fit(batches)
    model = SeriesRegressor(degree=4, domain=(0, 1))
    np.testing.assert_allclose(model.fit(batches).predict(X), model.fit(X, y).predict(X), atol=1e-9)


def test_a_source_that_changes_between_passes_is_refused():
    class Shrinking(Batches):
        def __iter__(self):
            self.cuts[-1] -= 1
            return super().__iter__()

    with pytest.raises(ValueError, match="599 rows and then 598"):
        GreedyRegressor(max_terms=50).fit(Shrinking(X, np.c_[y, y]))


def test_a_bad_batch_is_named():
    def failing():
        yield X, y
        raise OSError("the disk is gone")

    broken = type("Broken", (), {"__iter__": lambda _: failing()})()
    with pytest.raises(OSError, match="batch 1: the disk is gone"):
        GreedyRegressor().fit(broken)
    for bad, message in [
        ((X[:, :2], y), "2 features"),
        ((X, y[1:]), "600 rows, but y has 599"),
        ((X, y + np.inf), "infinity"),
        (X, "tuple"),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"batch 2: .*{message}"):
            GreedyRegressor().fit([(X, y), (X, y), bad])


@pytest.mark.parametrize("damage", ["bytes", "columns"])
def test_a_bad_file_is_named(tmp_path, damage):
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    table.to_parquet(tmp_path / "first.parquet")
    table.drop(columns="b").to_parquet(tmp_path / "second.parquet")
    if damage == "bytes":
        (tmp_path / "second.parquet").write_bytes(b"not parquet")
    with pytest.raises((OSError, ValueError), match=r"second\.parquet"):
        GreedyRegressor().fit(tmp_path, "y")


def test_ctrl_c_between_batches_is_not_swallowed():
    def interrupted():
        yield X, y
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        GreedyRegressor().fit(type("Source", (), {"__iter__": lambda _: interrupted()})())


def quick(**parameters):
    return GreedyRegressor(max_terms=20, n_members=1, **parameters)


@pytest.mark.parametrize(
    "keys",
    [
        [True, False],
        [0.5, 2.25],
        [3, 2**40],
        ["a b/c", "7"],
        ["01", "1"],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        pd.Categorical([3, 4]),
    ],
    ids=str,
)
def test_hive_keys_keep_their_meaning(tmp_path, keys):
    which = np.arange(600) % 2
    table = pd.DataFrame({"a": X[:, 0], "k": pd.Series(keys).array[which], "y": X[:, 0] + which})
    table.to_parquet(tmp_path / "pandas", partition_cols=["k"])
    model, expected = quick().fit(tmp_path / "pandas", "y"), quick().fit(table, "y")
    assert model._state.columns.described() == expected._state.columns.described()
    np.testing.assert_allclose(model.predict(table), table.y, atol=0.01)


def test_polars_partitions_and_one_file_among_them(tmp_path):
    table = pl.DataFrame(
        {"run": np.arange(600) % 3, "a": X[:, 0], "y": X[:, 0] + np.arange(600) % 3}
    )
    table.write_parquet(tmp_path / "polars", partition_by="run")
    np.testing.assert_allclose(
        quick().fit(tmp_path / "polars", "y").predict(table), table["y"], atol=0.01
    )
    (tmp_path / "run=3").mkdir()
    table.drop("run").write_parquet(tmp_path / "run=3" / "part")
    assert quick().fit(tmp_path / "run=3" / "part", "y").feature_names_in_.tolist() == ["a"]


@pytest.mark.parametrize("opened", [str, pyarrow.dataset.dataset])
def test_types_may_drift_between_files(tmp_path, opened):
    values = [[None] * 200, list(range(200)), [*map(str, 200 * X[:199, 0]), "?"]]
    for k, column in enumerate(values):
        part = pyarrow.table({"a": column, "y": y[200 * k :][:200]})
        pyarrow.parquet.write_table(part, tmp_path / f"{k}.parquet")
    whole = {"a": [value for column in values for value in column]}
    expected = quick().fit(whole, y).predict(whole)
    assert np.array_equal(quick().fit(opened(tmp_path), "y").predict(whole), expected)


def test_a_column_that_only_later_files_have_is_not_dropped(tmp_path):
    pd.DataFrame({"a": X[:, 0], "y": y}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).to_parquet(tmp_path / "2.parquet")
    with pytest.raises(ValueError, match=r"2\.parquet: the rows before it lack the columns 'b'"):
        quick().fit(tmp_path, "y")


def test_files_are_predicted_in_the_order_of_their_numbers(tmp_path):
    table = pd.DataFrame(X, columns=list("abc"))
    for k in range(12):
        table[50 * k :][:50].to_parquet(tmp_path / f"part.{k}.parquet")
    model = quick().fit(table, y)
    np.testing.assert_allclose(model.predict(tmp_path), model.predict(table), atol=1e-9)


def test_only_a_misleading_first_batch_costs_a_pass():
    words = np.array([["a"], ["b"]], dtype=object)[np.arange(600) % 2]
    steady, drifting = Batches(np.c_[X, words], y), Batches(np.c_[X, X[:, :1].astype(object)], y)
    drifting.arrays[0][-1, -1] = "?"
    for batches, passes in [(steady, 1), (drifting, 2)]:
        expected = quick().fit(*batches.arrays).predict(batches.arrays[0])
        assert np.array_equal(quick().fit(batches).predict(batches.arrays[0]), expected)
        assert batches.passes == passes


def test_groups_are_the_same_in_any_type():
    groups = np.arange(600) % 7
    spelt = [groups[:200], groups[200:400].astype(float), [f" {g}" for g in groups[400:]]]
    batches = [(X[200 * k :][:200], y[200 * k :][:200], None, g) for k, g in enumerate(spelt)]
    expected = quick().fit(X, y, groups=groups).predict(X)
    assert np.array_equal(quick().fit(batches).predict(X), expected)
