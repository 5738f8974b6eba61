"""Prediction time, file size and ONNX agreement, beside early-stopped LightGBM and CatBoost.

    python benches/serving.py [FOLDER ...] [--quick] [--array] [--keep FOLDER] [--only TABLE ...]

It ends with our time to predict 100,000 rows over CatBoost's, which is all that `--quick` measures.
The peers' calls are their lightest: LightGBM's Booster, and one thread for one row.
"""

import tempfile
from functools import partial
from pathlib import Path

import catboost
import numpy as np
import onnxruntime
import pandas as pd
from measure import best_time
from peers import CatBoost, lightgbm_stopped, with_named_gaps
from report import chosen_tables, show_ratios, table_parser

from sievefit import SieveRegressor

BULK = 100_000


def as_array(frame):
    codes = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
    return np.ascontiguousarray(frame.assign(**codes).to_numpy(float))


def kept_catboost(X, y, path):
    if not path.exists():
        CatBoost(X, y).model.save_model(path)
    return catboost.CatBoostRegressor().load_model(path)


def race(X, rows, ours, cat, booster):
    """Microseconds a row."""
    picked = np.random.default_rng(0).integers(len(X), size=rows)
    batch, threads = X.iloc[picked] if hasattr(X, "iloc") else X[picked], 1 if rows == 1 else -1
    calls = {
        "sievefit": partial(ours.predict, batch),
        "catboost": partial(cat.predict, with_named_gaps(batch), thread_count=threads),
    }
    if booster:
        calls["lightgbm"] = partial(booster.predict, batch, num_threads=threads)
    times = {name: 1e6 * best_time(call) / rows for name, call in calls.items()}
    cells = (f"{name} {each:.3g}" for name, each in times.items())
    print(f"  {rows} rows, microseconds a row:", ", ".join(cells), flush=True)
    return times


def onnx_gap(model, array, spread):
    """The greatest difference from `predict`, on rows pushed out of range and with NaN."""
    rng = np.random.default_rng(0)
    probe = array[:500] * rng.choice([1, 1, 1, 3, -2, np.nan], array[:500].shape)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    return np.abs(session.run(None, {"X": probe})[0] - model.predict(probe)).max() / spread


def details(X, y, ours, cat, path):
    booster = lightgbm_stopped(X, y).booster_
    race(X, 1, ours, cat, booster)
    small = SieveRegressor(max_terms=1000).fit(X, y)
    savers = {"sievefit": ours.save, "max_terms=1000": small.save, "catboost": cat.save_model}
    for title, save in savers.items():
        save(path)
        print(f"  file, {title}: {path.stat().st_size / 1e3:.0f} kB")
    if isinstance(X, np.ndarray):
        print(f"  ONNX against predict: {onnx_gap(ours, X, y.std()):.1e} sd")
    return booster


def main():
    parser = table_parser(__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--array", action="store_true", help="arrays, with levels as numbers")
    parser.add_argument("--keep", type=Path, help="keeps CatBoost's models for later runs")
    options, ratios = parser.parse_args(), {"without": {}, "with": {}}
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name, load in chosen_tables(options).items():
            data = load()
            X, y = as_array(data.X) if options.array else data.X, data.y
            ours = SieveRegressor().fit(X, y)
            cat = kept_catboost(X, y, folder / f"{name}-{len(y)}-{type(X).__name__}.cbm")
            print(f"{name}: {ours.n_terms_} terms")
            booster = None if options.quick else details(X, y, ours, cat, Path(scratch) / "model")
            times = race(X, BULK, ours, cat, booster)
            kind = "with" if ours.weights_.get("rough", 0) > 0 else "without"
            ratios[kind][name] = times["sievefit"] / times["catboost"]
    for kind, each in ratios.items():
        if each:
            print(f"\ndefault models {kind} the rough kernel")
            show_ratios(pd.DataFrame({"bulk prediction / CatBoost's": each}))


if __name__ == "__main__":
    main()
