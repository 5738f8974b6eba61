"""Many rows: LightGBM, scaling, files and Dask.

    python benches/large.py [CASE ...] [--scale 0.01]

Tables have 8 columns of float32, and noise of standard deviation 0.3. Errors are against the true
function. Memory is the peak beyond the data and the imports.
"""

import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from distributed import Client, LocalCluster, wait
from measure import apart, timed, watched
from peers import lightgbm_default
from problems import UNTUNED, generate, peak, waves
from report import parser_of, show_ratios

from sievefit import SeriesRegressor, SieveRegressor

NOISE = 0.3
PIECES = 100
FIXED = {"degree": 20, "domain": (0, 1)}


def pieces(function, rows, columns):
    for seed in range(PIECES):
        yield generate(function, rows // PIECES, columns, NOISE, seed, np.float32)


def table(function, rows, columns):
    return [np.concatenate(each) for each in zip(*pieces(function, rows, columns), strict=True)]


def report(title, fit, arguments, function, columns):
    """The seconds and the error."""
    model, seconds, megabytes = watched(fit, *arguments)
    X, exact = generate(function, 50_000, columns, 0, seed=10**6)
    error = float(np.sqrt(np.mean((model.predict(X) - exact) ** 2)))
    terms = getattr(model, "n_terms_", "-")
    print(
        f"{title:48} {seconds:6.2f} s {megabytes:5.0f} MB  error {error:.5f}  {terms} terms",
        flush=True,
    )
    return np.array([seconds, error])


def in_memory(fit, function, rows):
    title = f"{fit.__name__}, {function.__name__}, {rows:.0e} rows"
    return report(title, fit, table(function, rows, 8), function, 8)


def sieve(X, y):
    return SieveRegressor().fit(X, y)


def boosted(X, y):
    return lightgbm_default(X, y, n_estimators=500, num_leaves=63)


def lightgbm(scale):
    """From 1e4 to 1e7 rows; and there, against 500 trees of 63 leaves."""
    ratios = {}
    for function in UNTUNED:
        ours = [apart(in_memory, sieve, function, int(10**k * scale)) for k in range(4, 8)]
        time, error = ours[-1] / apart(in_memory, boosted, function, int(10**7 * scale))
        growth = {f"1e{5 + k} / 1e{4 + k}": ours[k + 1][0] / ours[k][0] for k in range(3)}
        ratios[function.__name__] = {"time / its time": time, "error / its error": error} | growth
    show_ratios(pd.DataFrame(ratios).T)


def largest(scale):
    for rows in (10**7, 10**8):
        apart(in_memory, sieve, peak, int(rows * scale))


def read_only(path):
    return sum(len(batch) for batch in ds.dataset(path).to_batches())


def from_file(rows, columns, function, models):
    names = [*(f"x{k}" for k in range(columns)), "y"]
    schema = pa.schema([(name, pa.float32()) for name in names])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.parquet"
        with pq.ParquetWriter(path, schema) as writer:
            for X, y in pieces(function, rows, columns):
                writer.write_table(pa.table([*X.T, y], schema=schema))
        seconds = min(timed(read_only, path)[1] for _ in range(2))
        print(f"reading {rows:.0e} x {columns} alone: {seconds:.2f} s")
        for model in models:
            apart(report, " ".join(str(model).split()), model.fit, (path, "y"), function, columns)


def series_file(scale):
    models = SeriesRegressor(**FIXED), SeriesRegressor(**FIXED, smoothing=0), SeriesRegressor()
    from_file(int(10**8 * scale), 2, waves, models)


def sieve_file(scale):
    from_file(int(10**8 * scale), 8, peak, [SieveRegressor()])


def on_workers(model, function, columns, rows):
    # A LocalCluster sets OMP_NUM_THREADS=1 in this process, and leaves it so.
    model.set_params(n_jobs=2)
    X, y = table(function, rows, columns)
    report(f"{type(model).__name__}, two threads", model.fit, (X, y), function, columns)
    expected = model.predict(X[:10_000])
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster):
        lazy = [da.from_array(each, (rows // 4, -1)[: each.ndim]).persist() for each in (X, y)]
        wait(lazy)
        SeriesRegressor(degree=1, smoothing=0).fit(*lazy)  # the workers import sievefit
        report(f"{type(model).__name__}, two workers", model.fit, lazy, function, columns)
    print(f"  greatest difference: {np.abs(model.predict(X[:10_000]) - expected).max():.1e}")


def dask(scale):
    on_workers(SeriesRegressor(**FIXED, smoothing=0), waves, 2, int(10**7 * scale))
    on_workers(SieveRegressor(), peak, 8, int(10**7 * scale))


CASES = {case.__name__: case for case in (lightgbm, largest, series_file, sieve_file, dask)}

if __name__ == "__main__":
    parser = parser_of(__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the rows")
    options = parser.parse_args()
    for name in options.cases or CASES:
        CASES[name](options.scale)
