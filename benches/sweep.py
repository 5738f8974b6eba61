"""Every public call of every estimator, varying one factor at a time from 10,000 rows of 8 columns.

    python benches/sweep.py [--only CASE ...]

Each cell is our time over CatBoost's on the same input (on the array, for Parquet and Dask). Its
stand-ins are two predictions for an interval, and one for each column and one more for a gradient.
`partial_fit` and Sobol indices stand beside NumPy and SciPy.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import catboost
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
from measure import best_time, timed
from numpy.polynomial.legendre import legvander2d
from peers import catboost_default
from problems import generate
from scipy import stats

import sievefit

ESTIMATORS = [getattr(sievefit, name) for name in sievefit.__all__ if name.endswith("Regressor")]


def target(X):
    return np.abs(X[:, 0] - 0.4) * np.exp(X[:, -1]) + np.cos(
        5 * X[:, : 1 + X.shape[1] // 3].mean(1)
    )


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


# Rows, columns, and the conversion from a C array.
CASES = {
    "base": (10**4, 8, np.asarray),
    "100 rows": (100, 8, np.asarray),
    "1e6 rows": (10**6, 8, np.asarray),
    "1 column": (10**4, 1, np.asarray),
    "100 columns": (10**4, 100, np.asarray),
    "fortran": (10**4, 8, np.asfortranarray),
    "float32": (10**4, 8, np.float32),
    "pandas": (10**4, 8, frame),
    "polars": (10**4, 8, pl.DataFrame),
    "parquet": (10**4, 8, frame),
    "dask": (10**4, 8, lambda X: da.from_array(X, (2500, -1))),
}


def compare(case, folder):
    rows, columns, convert = CASES[case]
    array, y = generate(target, rows, columns, 0.1)
    X, path = convert(array), str(folder / "model")
    training, peer_input = (X, y), array if case in ("parquet", "dask") else X
    if case == "parquet":
        X.assign(y=y).to_parquet(folder / "rows.parquet")
        training = folder / "rows.parquet", "y"
    test, exact = generate(target, 5000, columns, 0, seed=1)
    peer, seconds = timed(catboost_default, peer_input, y)
    once = best_time(peer.predict, peer_input, seconds=0.1)
    theirs = {
        "fit": seconds,
        "error": np.std(peer.predict(test) - exact),
        "predict": once,
        "predict_interval": 2 * once,
        "gradient": (columns + 1) * once,
        "save": best_time(peer.save_model, path, seconds=0.05),
        "load": best_time(catboost.CatBoostRegressor().load_model, path, seconds=0.05),
    }
    for make in ESTIMATORS:
        model, seconds = timed(make().fit, *training)
        ours = {"fit": seconds, "error": np.std(model.predict(test) - exact)}
        for method in map(model.__getattribute__, ("predict", "predict_interval", "gradient")):
            ours[method.__name__] = best_time(lambda m=method: np.asarray(m(X)), seconds=0.05)
        ours["save"] = best_time(model.save, path, seconds=0.05)
        ours["load"] = best_time(sievefit.load, path, seconds=0.05)
        yield (case, make.__name__), {call: ours[call] / theirs[call] for call in theirs}


def series_calls():
    def normal_equations(X, y):
        design = legvander2d(*(2 * X.T - 1), [8, 8])
        return np.linalg.solve(design.T @ design, y @ design)

    model = sievefit.SeriesRegressor(degree=8, index_set="tensor", domain=(0, 1), smoothing=0)
    for rows in (100, 10**4, 10**6):
        data = generate(target, rows, 2, 0.1)
        ratio = best_time(model.partial_fit, *data) / best_time(normal_equations, *data)
        print(f"partial_fit, {rows} rows / NumPy's normal equations: {ratio:.3g}")
    sampled = best_time(
        lambda: stats.sobol_indices(
            func=lambda x: model.predict(x.T), n=4096, dists=[stats.uniform()] * 2
        )
    )
    print(
        f"sobol_indices / SciPy's on 4,096 points: {best_time(model.sobol_indices) / sampled:.3g}"
    )


def import_time(module):
    return min(
        timed(subprocess.check_call, [sys.executable, "-c", f"import {module}"])[1] for _ in "abc"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    with tempfile.TemporaryDirectory() as folder:
        for case in parser.parse_args().only:
            print(
                pd.DataFrame(dict(compare(case, Path(folder)))).T.round(2).to_string(), flush=True
            )
    series_calls()
    ours = import_time("sievefit")
    for peer in ("catboost", "lightgbm"):
        print(f"import ({ours:.2f} s) / {peer}'s: {ours / import_time(peer):.2f}")


if __name__ == "__main__":
    main()
