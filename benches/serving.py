"""Prediction time, file size and ONNX agreement, beside early-stopped LightGBM and CatBoost.

    python benches/serving.py [data folder] [--only PROBLEM ...]

The peers' calls are their lightest: LightGBM's Booster, and one thread for one row.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from measure import best_time
from peers import catboost_default, lightgbm_stopped
from problems import tables

from sievefit import SieveRegressor


def as_array(frame):
    codes = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
    return np.ascontiguousarray(frame.assign(**codes).to_numpy(float))


def race(title, X, y, sizes):
    ours, cat = SieveRegressor().fit(X, y), catboost_default(X, y)
    booster = lightgbm_stopped(X, y).booster_
    for rows in sizes:
        picked = np.random.default_rng(0).integers(len(y), size=rows)
        batch, threads = X.iloc[picked] if hasattr(X, "iloc") else X[picked], 1 if rows == 1 else -1
        calls = {
            "sievefit": ours.predict,
            "lightgbm": partial(booster.predict, num_threads=threads),
            "catboost": partial(cat.predict, thread_count=threads),
        }
        times = {name: best_time(call, batch) for name, call in calls.items()}
        cells = (
            f"{name} {1e6 * t / rows:.3g} us ({t / times['sievefit']:.1f}x)"
            for name, t in times.items()
        )
        print(f"  {title}, {rows} rows, a row:", ", ".join(cells))
    return ours, cat


def onnx_gap(model, array, spread):
    """The greatest difference from `predict`, on rows pushed out of range and with NaN."""
    rng = np.random.default_rng(0)
    probe = array[:500] * rng.choice([1, 1, 1, 3, -2, np.nan], array[:500].shape)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    return np.abs(session.run(None, {"X": probe})[0] - model.predict(probe)).max() / spread


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    for name, load in tables(options.folder).items():
        if name not in (options.only or [name]):
            continue
        print(name)
        data = load()
        on_array = race("array", as_array(data.X), data.y, [1, 100_000])[0]
        ours, cat = race("frame", data.X, data.y, [1, 100_000])
        small = SieveRegressor(max_terms=1000).fit(data.X, data.y)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model"
            for title, save in {
                "sievefit": ours.save,
                "max_terms=1000": small.save,
                "catboost": cat.save_model,
            }.items():
                save(path)
                print(f"  file, {title}: {path.stat().st_size / 1e3:.0f} kB")
        print(
            f"  ONNX against predict: {onnx_gap(on_array, as_array(data.X), data.y.std()):.1e} sd"
        )


if __name__ == "__main__":
    main()
