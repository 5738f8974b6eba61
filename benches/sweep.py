"""Every public call of the estimators, through every kind of input. It ends with the worst ratios.

    python benches/sweep.py [PART ...] [--large ROWS] [--csv FILE]

| part       | times                                       | against                               |
|------------|---------------------------------------------|---------------------------------------|
| shapes     | SieveRegressor and its plots                | the nearest call of LightGBM          |
| estimators | the other regressors                        | the same                              |
| tasks      | losses, classes, outputs, dates             | the same, with that loss              |
| inputs     | each container, for a model of 50 terms     | the same call on a plain array        |
| rest       | partial_fit, SeriesFeatures, and the import | NumPy, scikit-learn, and LightGBM     |

LightGBM is stopped early. Where it lacks a call, it is charged for the rows that it would have to
predict: twice for an interval or a deviation, once for each quantile, once more for each column for
a gradient, and the grid or the design for an effect or Sobol indices. Its `dump_model` stands for
`summary`, `terms` and `to_onnx`, and its `plot_importance` for the drawing of a plot.
"""

import gc
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import dask.array as da
import dask.dataframe as dd
import lightgbm
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from measure import best_time, timed
from numpy.polynomial.legendre import legvander2d
from peers import lightgbm_stopped
from problems import generate
from report import parser_of
from scipy import sparse
from scipy.stats import gmean
from sklearn.base import clone, is_classifier
from sklearn.preprocessing import PolynomialFeatures

import sievefit
from sievefit import SieveClassifier, SieveRegressor, plot

SMALL, MIDDLE = 200, 5000
# The most rows in one call: of any, and of `contributions`.
PREDICTED, EXPLAINED = 20_000, 200
# The rows behind an effect's 50 points, and the base rows of a design for Sobol indices.
EFFECT, DESIGN = 50 * 256, 4096

quickly = partial(best_time, seconds=0.01)


class Timing(NamedTuple):
    subject: str
    problem: str
    call: str
    ours: float
    reference: float


def target(X):
    """A ridge, a kink and a jump."""
    x = [X[:, k % X.shape[1]] for k in range(5)]
    ridge = np.tanh(6 * (x[0] - x[1] * x[2] - 0.2))
    return ridge + np.sqrt(np.abs(x[3] - 0.6)) * (1 + x[0]) + 0.5 * (x[4] > 0.7)


def numbers(rows, columns=8):
    return generate(target, rows, columns, 0.2)


def records(rows):
    """A frame with gaps, a few levels, many levels and dates."""
    X, y = numbers(rows)
    frame = pd.DataFrame(X[:, :5]).add_prefix("x")
    frame["x1"] = frame["x1"].where(X[:, 1] > 0.05)
    kind, shop = (4 * X[:, 5]).astype(int), (X[:, 6] ** 2 * rows / 20).astype(int)
    frame["kind"] = pd.Categorical(np.array(["north", "east", "south", "west"])[kind])
    frame["shop"] = pd.Categorical([f"shop {k}" for k in shop])
    frame["when"] = pd.to_datetime(1.6e9 + np.round(1e8 * X[:, 7]), unit="s")
    return frame, y + 0.3 * (kind + np.sin(shop) + np.cos(frame["when"].dt.hour / 4).to_numpy())


def with_calendar(X):
    """For LightGBM, which reads no dates."""
    if not isinstance(X, pd.DataFrame):
        return X
    when = X["when"].dt
    calendar = {"hour": when.hour, "weekday": when.day_of_week, "day": when.day_of_year}
    return X.assign(when=X["when"].astype("int64"), **calendar)


def row_calls(model):
    """Each call that takes rows, with the predictions that it stands for given the columns."""
    calls = {"predict": (model.predict, lambda _: 1), "gradient": (model.gradient, lambda d: d + 1)}
    if is_classifier(model):
        names = ["predict_proba", "predict_log_proba", "decision_function"]
        return calls | {name: (getattr(model, name), lambda _: 1) for name in names}
    return calls | {
        "return_std": (lambda X: model.predict(X, return_std=True)[1], lambda _: 2),
        "predict_interval": (model.predict_interval, lambda _: 2),
        "predict_quantiles": (model.predict_quantiles, lambda _: 3),
    }


def drawn(draw, *arguments):
    draw(*arguments).figure.canvas.draw()
    plt.close("all")


@dataclass
class Race:
    """Our calls beside LightGBM's on one problem."""

    name: str
    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    path: Path
    settings: dict = field(default_factory=dict)

    def __post_init__(self):
        table = with_calendar(self.X)
        columns = self.y.reshape(len(self.y), -1).T
        peers, seconds = timed(
            lambda: [lightgbm_stopped(table, y, **self.settings) for y in columns]
        )
        booster = peers[0].booster_
        calls = {
            "predict": lambda: booster.predict(table[:PREDICTED]),
            "one row": lambda: booster.predict(table[:1], num_threads=1),
            "contributions": lambda: booster.predict(table[:EXPLAINED], pred_contrib=True),
            "save": lambda: booster.save_model(self.path),
            "load": lambda: lightgbm.Booster(model_file=self.path),
            "pickle": lambda: pickle.loads(pickle.dumps(booster)),
            "dump": booster.dump_model,
        }
        # It has a model for each output, and the first is timed for all.
        self.theirs = {name: len(peers) * quickly(call) for name, call in calls.items()}
        self.theirs["fit"], self.booster = seconds, booster
        self.per_row = self.theirs["predict"] / min(len(self.y), PREDICTED)

    def _timing(self, model, call, ours, theirs):
        return Timing(type(model).__name__, self.name, call, ours, theirs)

    def calls(self, model):
        X, y, theirs, width = self.X[:PREDICTED], self.y[:PREDICTED], self.theirs, self.X.shape[1]
        # The first call prepares what later ones reuse.
        for name, call in {
            "fit": lambda: model.fit(self.X, self.y),
            "contributions": lambda: model.contributions(X[:EXPLAINED]),
        }.items():
            yield self._timing(model, name, timed(call)[1], theirs[name])
        pairs = {
            name: (partial(call, X), count(width) * theirs["predict"])
            for name, (call, count) in row_calls(model).items()
        }
        pairs |= {
            "predict one row": (partial(model.predict, X[:1]), theirs["one row"]),
            "score": (partial(model.score, X, y), theirs["predict"]),
            "effect": (partial(model.effect, X, 0), EFFECT * self.per_row),
            "sobol_indices": (model.sobol_indices, DESIGN * (width + 2) * self.per_row),
            "save": (partial(model.save, self.path), theirs["save"]),
            "load": (partial(sievefit.load, self.path), theirs["load"]),
            "pickle": (lambda: pickle.loads(pickle.dumps(model)), theirs["pickle"]),
        }
        pairs |= {n: (getattr(model, n), theirs["dump"]) for n in ("summary", "terms", "to_onnx")}
        for name, (call, reference) in pairs.items():
            yield self._timing(model, name, quickly(call), reference)

    def plots(self, model):
        X, y, theirs = self.X[:PREDICTED], self.y[:PREDICTED], self.theirs
        effect = EFFECT * self.per_row
        picture = min(timed(drawn, lightgbm.plot_importance, self.booster)[1] for _ in range(2))
        for draw, arguments, work in [
            (plot.risk_path, [], 0),
            (plot.effects, [X], 6 * effect),
            (plot.cycles, [X, "when"], 3 * effect),
            (plot.surface, [X], 32 * effect),
            (plot.residuals, [X, y], 3 * theirs["predict"]),
            (plot.waterfall, [X], 0),
            (plot.contributions, [X[:EXPLAINED]], theirs["contributions"]),
        ]:
            seconds = timed(drawn, draw, model, *arguments)[1]
            yield self._timing(model, f"plot.{draw.__name__}", seconds, picture + work)


def shapes(large, path):
    for rows, columns in [(SMALL, 8), (MIDDLE, 1), (MIDDLE, 8), (MIDDLE, 100), (large, 8)]:
        race = Race(f"{rows} x {columns}", *numbers(rows, columns), path)
        yield from race.calls(SieveRegressor())
    for rows in (SMALL, large // 4):
        race, model = Race(f"{rows} records", *records(rows), path), SieveRegressor()
        yield from race.calls(model)
        yield from race.plots(model)


def estimators(large, path):
    names = [name for name in sievefit.__all__ if name.endswith("Regressor")]
    for rows in (SMALL, large // 4):
        race = Race(f"{rows} x 8", *numbers(rows), path)
        for name in sorted({*names} - {"SieveRegressor"}):
            yield from race.calls(getattr(sievefit, name)())


def tasks(large, path):
    for rows in (SMALL, large // 40):
        (X, y), rng = numbers(rows), np.random.default_rng(1)
        mean = np.exp(target(X) - 1)
        counts, amounts = rng.poisson(mean), mean * rng.gamma(4, 0.25, rows)
        for loss, values in {
            "huber": y + 0.2 * rng.standard_t(2, rows),
            "log": amounts,
            "gamma": amounts,
            "poisson": counts,
            "tweedie": rng.gamma(2 * counts, 0.5),
        }.items():
            objective = {"objective": "gamma" if loss == "log" else loss}
            race = Race(f"{rows} rows, {loss}", X, values, path, objective)
            yield from race.calls(SieveRegressor(loss=loss))
        for classes in (2, 5):
            labels = pd.qcut(y, classes, labels=False)
            race = Race(f"{rows} rows, {classes} classes", X, labels, path, {"classes": True})
            yield from race.calls(SieveClassifier())
        race = Race(f"{rows} rows, monotone", X, y, path, {"monotone_constraints": [1] + [0] * 7})
        yield from race.calls(SieveRegressor(monotonic_cst={0: 1}))
        outputs = np.sin(np.outer(target(X), np.linspace(0.5, 2, 5))) + rng.normal(
            0, 0.2, (rows, 5)
        )
        yield from Race(f"{rows} rows, 5 outputs", X, outputs, path).calls(SieveRegressor())
        frame, sales = records(rows)
        order = np.argsort(frame["when"].to_numpy())
        race = Race(f"{rows} rows in time", frame.iloc[order], sales[order], path)
        yield from race.calls(SieveRegressor(cv="blocks"))


def containers(frame, y, path):
    """For each kind of input, the arguments of `fit`, and a function that gives rows to predict."""
    whole, step = frame.assign(y=y), -(-len(y) // 4)
    whole.to_parquet(path)
    plain = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))
    tables = {
        "pandas": frame,
        "pandas, nullable": plain.convert_dtypes(),
        "pandas, Arrow types": plain.convert_dtypes(dtype_backend="pyarrow"),
        "polars": pl.from_pandas(plain),
        "arrow": pa.table(plain),
        "dictionary": {name: column.to_numpy() for name, column in plain.items()},
        "list of rows": plain.to_numpy().tolist(),
        "list of dictionaries": plain.to_dict("records"),
    }
    if "when" in frame:
        tables["pandas, text"] = plain
        tables["pandas, text dates"] = plain.astype({"when": "str"})
        tables["pandas, zoned dates"] = frame.assign(
            when=frame["when"].dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
        )
    else:
        array = np.ascontiguousarray(frame)
        tables["fortran"], tables["float32"] = np.asfortranarray(array), np.float32(array)
        tables["sparse"], tables["dask array"] = sparse.csr_array(array), da.from_array(array, step)
    kinds = {kind: ((X, y), lambda X=X: X) for kind, X in tables.items()}
    batches = [whole[start : start + step] for start in range(0, len(y), step)]
    lazy = dd.from_pandas(whole, npartitions=4)
    return kinds | {
        "parquet": ((path, "y"), lambda: path),
        "batches": ((batches, "y"), lambda: iter(batches)),
        "dask frame": ((lazy, "y"), lambda: lazy),
    }


def through(model, training, rows):
    """The seconds of a fit, and of each call that takes rows."""
    model = clone(model)
    seconds = {"fit": quickly(model.fit, *training)}
    calls = {name: call for name, (call, _) in row_calls(model).items()}
    for name, call in (calls | {"contributions": model.contributions}).items():
        seconds[name] = quickly(lambda call=call: np.asarray(call(rows())))
    return seconds


def inputs(large, path):
    model = sievefit.GreedyRegressor(max_terms=50)
    for rows in (SMALL, large // 10):
        array, y = numbers(rows)
        frame, sales = records(rows)
        codes = {name: frame[name].cat.codes for name in ("kind", "shop")}
        coded = frame.assign(when=frame["when"].astype("int64"), **codes).to_numpy(float)
        for title, table, values, plain, levels in [
            ("numbers", pd.DataFrame(array).add_prefix("x"), y, array, None),
            ("records", frame, sales, coded, [5, 6]),
        ]:
            on_array = clone(model).set_params(categorical_features=levels)
            reference = through(on_array, (plain, values), lambda X=plain: X)
            for kind, arguments in containers(table, values, path).items():
                for call, seconds in through(model, *arguments).items():
                    yield Timing(kind, f"{rows} {title}", call, seconds, reference[call])


def rest(large, path):
    def normal_equations(X, y):
        design = legvander2d(*(2 * X.T - 1), [8, 8])
        return np.linalg.solve(design.T @ design, y @ design)

    def import_time(module):
        return timed(subprocess.check_call, [sys.executable, "-c", f"import {module}"])[1]

    series = sievefit.SeriesRegressor(degree=8, index_set="tensor", domain=(0, 1), smoothing=0)
    for rows in (SMALL, large):
        X, y = numbers(rows, 2)
        seconds = quickly(series.partial_fit, X, y), quickly(normal_equations, X, y)
        yield Timing("SeriesRegressor", f"{rows} x 2", "partial_fit", *seconds)
        features = sievefit.SeriesFeatures(degree=8), PolynomialFeatures(8)
        seconds = (quickly(each.fit_transform, X) for each in features)
        yield Timing("SeriesFeatures", f"{rows} x 2", "fit_transform", *seconds)
    yield Timing("sievefit", "", "import", import_time("sievefit"), import_time("lightgbm"))


def warm_up(path):
    """So that no call is timed while it loads code, or while the collector visits that code."""
    X, y = numbers(50, 2)
    model = sievefit.GreedyRegressor(max_terms=5).fit(da.from_array(X), y)
    list(Race("", X, y, path).calls(model))
    drawn(plot.risk_path, model)
    gc.freeze()


def main():
    parts = {part.__name__: part for part in (shapes, estimators, tasks, inputs, rest)}
    parser = parser_of(__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--large", type=int, default=200_000, help="the most rows")
    parser.add_argument("--csv", type=Path, help="for every timing")
    options, found = parser.parse_args(), {}
    plt.switch_backend("Agg")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "file"
        warm_up(path)
        for name in options.parts or parts:
            timings, seconds = timed(list, parts[name](options.large, path))
            table = found[name] = pd.DataFrame(timings).eval("ratio = ours / reference")
            by_call = table.groupby("call", sort=False)["ratio"].agg([gmean, "median", "max"])
            print(
                f"\n{name}, in {seconds:.0f} s", by_call.round(2).to_string(), sep="\n", flush=True
            )
            if options.csv:
                pd.concat(found).to_csv(options.csv)
    for name, table in found.items():
        group = "subject" if name == "inputs" else "call"
        worst = table.sort_values("ratio", ascending=False).groupby(group).head(2).head(14)
        print(f"\n{name}: the worst ratios, two at most of each {group}, with the seconds")
        print(worst.to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
