"""Many rows: scaling, LightGBM, files and Dask.

    python benches/large.py [CASE ...] [--scale 0.01]

Errors are against the true function. Memory is the peak beyond the data and the imports.
"""

import argparse
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from distributed import Client, LocalCluster, wait
from measure import apart, timed, watched
from peers import lightgbm_default
from problems import friedman, generate, ripples, waves

from sievefit import GreedyRegressor, SeriesRegressor, SieveRegressor

NOISE = 0.3
FIXED = {"degree": 20, "domain": (0, 1)}


def error(model, function, columns):
    X, exact = generate(function, 50_000, columns, 0, seed=10**6)
    return float(np.sqrt(np.mean((model.predict(X) - exact) ** 2)))


def report(title, fit, arguments, function, columns):
    model, seconds, megabytes = watched(fit, *arguments)
    terms, found = getattr(model, "n_terms_", "-"), error(model, function, columns)
    print(
        f"{title:48} {seconds:6.2f} s {megabytes:5.0f} MB  error {found:.5f}  {terms} terms",
        flush=True,
    )


def in_memory(title, fit, function, rows, columns):
    data = generate(function, rows, columns, NOISE * (5 if function is friedman else 1))
    report(f"{title}, {function.__name__}, {rows:.0e} x {columns}", fit, data, function, columns)


def boosted(X, y):
    return lightgbm_default(X, y, n_estimators=500, num_leaves=63)


def scaling(scale):
    for function in (waves, friedman):
        for rows in (10**5, 10**6, 10**7):
            apart(in_memory, "sieve", SieveRegressor().fit, function, int(rows * scale), 8)


def lightgbm(scale):
    for function in (waves, friedman):
        apart(in_memory, "lightgbm", boosted, function, int(10**7 * scale), 8)


def memory(scale):
    for function in (waves, ripples):
        apart(in_memory, "greedy", GreedyRegressor().fit, function, int(10**6 * scale), 10)


def threads(scale):
    for make in (SieveRegressor, SeriesRegressor):
        for rows in (10**5, 10**6):
            for jobs in (1, 2):
                title = f"{make.__name__}, n_jobs={jobs}"
                in_memory(title, make(n_jobs=jobs).fit, waves, int(rows * scale), 8)


def write(path, rows, columns, dtype):
    names = [*(f"x{k}" for k in range(columns)), "y"]
    schema = pa.schema([(name, pa.from_numpy_dtype(dtype)) for name in names])
    with pq.ParquetWriter(path, schema) as writer:
        for seed in range(100):
            X, y = generate(waves, rows // 100, columns, NOISE, seed, dtype)
            writer.write_table(pa.table([*X.T, y], schema=schema))


def read_only(path):
    return sum(len(batch) for batch in ds.dataset(path).to_batches())


def from_file(rows, columns, dtype, models):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.parquet"
        write(path, rows, columns, dtype)
        seconds = min(timed(read_only, path)[1] for _ in range(2))
        print(f"reading {rows:.0e} x {columns} alone: {seconds:.2f} s")
        for model in models:
            apart(report, " ".join(str(model).split()), model.fit, (path, "y"), waves, columns)


def series_file(scale):
    models = SeriesRegressor(**FIXED), SeriesRegressor(**FIXED, smoothing=0), SeriesRegressor()
    from_file(int(10**8 * scale), 2, np.float64, models)


def greedy_file(scale):
    from_file(int(10**8 * scale), 8, np.float32, [GreedyRegressor()])


def on_workers(model, columns, rows):
    X, y = generate(waves, rows, columns, NOISE)
    report(f"{type(model).__name__}, two threads", model.fit, (X, y), waves, columns)
    expected = model.predict(X[:10_000])
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster):
        lazy = [da.from_array(each, (rows // 4, -1)[: each.ndim]).persist() for each in (X, y)]
        wait(lazy)
        SeriesRegressor(degree=1, smoothing=0).fit(*lazy)  # the workers import sievefit
        report(f"{type(model).__name__}, two workers", model.fit, lazy, waves, columns)
    print(f"  greatest difference: {np.abs(model.predict(X[:10_000]) - expected).max():.1e}")


def dask(scale):
    on_workers(SeriesRegressor(**FIXED, smoothing=0), 2, int(10**7 * scale))
    on_workers(SieveRegressor(), 8, int(10**7 * scale))


CASES = {
    case.__name__: case
    for case in (memory, scaling, lightgbm, threads, series_file, greedy_file, dask)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the rows")
    options = parser.parse_args()
    for name in options.cases or CASES:
        CASES[name](options.scale)
