"""Every container, batch length, file and graph reads a table of any column types alike."""

import datetime as dt
import pickle
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import dask
import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sievefit
from sievefit import GreedyRegressor

ROWS = 72
PARIS = ZoneInfo("Europe/Paris")
# Its hours cross the end of summer time, where one clock hour comes twice.
AUTUMN = dt.datetime(2021, 10, 30, 22, 30, tzinfo=dt.UTC)


@dataclass(frozen=True)
class Kind:
    value: Any
    """From a rank in range(6) to a value."""
    type: Any
    declared: bool = False


KINDS = {
    "float": Kind(lambda k: k / 7, pa.float64()),
    "single": Kind(lambda k: k / 4, pa.float32()),
    "integer": Kind(lambda k: 3 - k, pa.int16()),
    "flag": Kind(lambda k: k > 2, pa.bool_()),
    "decimal": Kind(lambda k: Decimal(k) / 4, pa.decimal128(6, 2)),
    "word": Kind(lambda k: ["a", "A", " b", "grün", "x y", "7"][k], pa.string()),
    "category": Kind(lambda k: "uvwxyz"[k], pa.dictionary(pa.int32(), pa.string())),
    "code": Kind(lambda k: 10 * k, pa.int32(), declared=True),
    "id": Kind(lambda k: 2**60 + k, pa.int64(), declared=True),
    "numerals": Kind(lambda k: ["1", " 2.50", "-3e0", "4.", "?", "8+"][k], pa.string()),
    "postcode": Kind(lambda k: ["007", "7", "07", "1.10", "1.1", "12"][k], pa.string()),
    "text flag": Kind(lambda k: ["True", "false", "TRUE"][k % 3], pa.string()),
    "text date": Kind(
        lambda k: [
            "1900-03",
            "1969-12-31T23:59:59.1234567",
            "2020-02-29",
            "2021-02-29",
            "2022-07-01 08:05",
            "2100-03-01",
        ][k],
        pa.string(),
    ),
    "text offset": Kind(
        lambda k: f"2020-01-0{k + 1}T01:02:03" + ["Z", "+05:30", "-0845", "+01"][k % 4], pa.string()
    ),
    "text clock": Kind(lambda k: f"0{k}:30" + ":15.5" * (k % 2), pa.string()),
    "day": Kind(lambda k: dt.date(1960 + 20 * k, 2, 3) if k < 5 else dt.date.max, pa.date32()),
    "day level": Kind(lambda k: dt.date(2020, 1, 1 + k), pa.date32(), declared=True),
    "instant": Kind(lambda k: dt.datetime(1968 + k, 1, 2, 3, 4, 5, 678), pa.timestamp("ns")),
    "zoned": Kind(
        lambda k: (AUTUMN + dt.timedelta(hours=k)).astimezone(PARIS), pa.timestamp("ms", PARIS.key)
    ),
    "duration": Kind(lambda k: dt.timedelta(seconds=k - 2, microseconds=5), pa.duration("us")),
    "clock": Kind(lambda k: dt.time(4 * k, 5, 6, 7), pa.time64("us")),
    "empty": Kind(lambda k: None, pa.null()),
}


def draw(names, gaps, seed):
    """An Arrow table, and a target that depends on every column."""
    rng = np.random.default_rng(seed)
    ranks = rng.integers(6, size=(len(names), ROWS))
    absent = rng.random(ranks.shape) < gaps
    columns = {
        name: pa.array(
            [None if gap else KINDS[name].value(int(k)) for k, gap in zip(own, gone, strict=True)],
            KINDS[name].type,
        )
        for name, own, gone in zip(names, ranks, absent, strict=True)
    }
    return pa.table(columns), np.where(absent, -2, ranks).sum(axis=0) + rng.normal(size=ROWS) / 9


def containers(table):
    records = table.to_pylist()
    rows = [list(row.values()) for row in records]
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return {
        "arrow": table,
        "batches": table.to_batches(max_chunksize=7),
        "polars": pl.from_arrow(table),
        "lazy": pl.from_arrow(table).lazy(),
        "pandas": table.to_pandas(integer_object_nulls=True),
        "nullable": table.to_pandas(types_mapper=nullable.get),
        "arrow types": table.to_pandas(types_mapper=pd.ArrowDtype),
        "objects": pd.DataFrame(rows, columns=table.column_names, dtype=object),
        "records": records,
        "columns": table.to_pydict(),
        "lists": rows,
        "array": np.array(rows, dtype=object),
    }


def onnx_predictions(model, table):
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())

    def doubles(column):
        if pa.types.is_duration(column.type) or pa.types.is_time(column.type):
            return column.cast(pa.int64()).to_numpy() / 1e6
        return column.cast(pa.float64()).to_numpy()

    def feed(name, element):
        if name == "X":
            return np.column_stack([doubles(column) for column in table.columns])
        column = table[name]
        if element == "tensor(string)":
            return np.array([value or "" for value in column.to_pylist()], object)[:, None]
        if element == "tensor(double)":
            return doubles(column)[:, None]
        if pa.types.is_integer(column.type):
            return column.fill_null(np.iinfo(np.int64).min).to_numpy()[:, None]
        return column.to_numpy().astype("M8[us]").view(np.int64)[:, None]

    inputs = {each.name: feed(each.name, each.type) for each in session.get_inputs()}
    return session.run(None, inputs)[0]


def make(names):
    declared = [k for k, name in enumerate(names) if KINDS[name].declared]
    return GreedyRegressor(categorical_features=declared, n_members=1, max_terms=60, n_jobs=1)


tables = {
    "names": st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=5, unique=True),
    "gaps": st.sampled_from([0, 0.2, 0.9]),
    "seed": st.integers(0, 99),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@settings(max_examples=20)
@given(**tables, length=st.integers(2, ROWS))
@example(names=list(KINDS), gaps=0.1, seed=0, length=33)
@example(names=["float", "single", "integer"], gaps=0.2, seed=0, length=32)
@example(names=[name for name in KINDS if name != "duration"], gaps=0.1, seed=0, length=32)
def test_every_container_and_length_predicts_alike(folder, names, gaps, seed, length):
    table, y = draw(names, gaps, seed)
    model = make(names).fit(table, y)
    expected, columns = model.predict(table), model._state.columns
    matrix = columns.matrix(table, "")
    for start, rows in [(0, ROWS), (0, length), (length - 1, 1)]:
        for kind, X in containers(table.slice(start, rows)).items():
            np.testing.assert_array_equal(columns.matrix(X, ""), matrix[start:][:rows], kind)
    np.testing.assert_allclose(model.predict(table.to_pylist()[0]), expected[:1], atol=1e-9)

    model.save(folder / "model")
    pq.write_table(table, folder / "rows", row_group_size=length)
    for twin in (sievefit.load(folder / "model"), pickle.loads(pickle.dumps(model))):
        assert twin._state.columns.stored() == columns.stored()
        np.testing.assert_allclose(twin.predict(folder / "rows"), expected, atol=1e-9)
    np.testing.assert_allclose(onnx_predictions(model, table), expected, atol=1e-7)


def test_onnx_reads_new_spellings_as_predict_does():
    later = {
        "word": ["GRÜN", "gru\u0308n", " B ", "X Y", "7.0", "a", "new", ""],
        "numerals": ["2.5", " +1 ", "1e999", "9+", "TRUE", ".5", "?", "1.7"],
        "postcode": ["7.0", "0007", "012", "1.100", "1.1", "007", "99", " "],
        "text date": ["2020-02-29T00:00", "2000-13-01", "0000-00-00", "2050-01-31 23:59"] * 2,
        "text offset": ["2020-01-02T00:00Z", "2020-01-03 23:59-08"] * 4,
    }
    model, table = make(later).fit(*draw(later, 0.1, 0)), pa.table(later)
    np.testing.assert_allclose(onnx_predictions(model, table), model.predict(table), atol=1e-7)


@settings(max_examples=8)
@given(**tables, cut=st.integers(1, ROWS - 1))
@example(names=list(KINDS), gaps=0.3, seed=1, cut=1)
def test_every_source_gives_the_same_fit(folder, names, gaps, seed, cut):
    table, y = draw(names, gaps, seed)
    expected = make(names).fit(table, y).predict(table)
    whole = table.append_column("y", pa.array(y))
    pq.write_table(whole, folder / "rows", row_group_size=cut)
    head, tail = containers(table[:cut]), containers(table[cut:])
    # Dask would otherwise turn every column of objects into text.
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(containers(whole)["nullable"], npartitions=3)
    sources = {
        **{kind: (containers(table)[kind], y) for kind in ("polars", "pandas", "lists")},
        "parquet": (folder / "rows", "y"),
        "record batches": (whole.to_batches(max_chunksize=cut), "y"),
        "unlike batches": ([(head["objects"], y[:cut]), (tail["polars"], y[cut:])],),
        "dask": (lazy.drop(columns="y"), lazy["y"]),
    }
    for kind, arguments in sources.items():
        found = make(names).fit(*arguments).predict(table)
        np.testing.assert_allclose(found, expected, atol=1e-9, err_msg=kind)
