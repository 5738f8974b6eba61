"""Forecasts from a raw timestamp, against LightGBM given calendar columns.

    python benches/dates.py FOLDER [--cv blocks|split] [--tables a,b] [--calendar] [--jobs N]
    python benches/dates.py --line

FOLDER holds Parquet tables in time order, with a timestamp `t` and a target `y`. Each is fitted up
to four origins, and scored on the twentieth of its rows that follows. `--calendar` gives sievefit
the hour, weekday and day of the year too. `--line` forecasts a noisy straight line.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from measure import timed
from peers import lightgbm_default
from report import parser_of
from sklearn.model_selection import TimeSeriesSplit

from sievefit import SieveRegressor

ORIGINS = (0.65, 0.75, 0.85, 0.95)
SPLITTERS = {"blocks": "blocks", "split": TimeSeriesSplit()}


def with_calendar(X: pd.DataFrame) -> pd.DataFrame:
    t = X["t"].dt
    return X.assign(hour=t.hour + t.minute / 60, weekday=t.day_of_week, day=t.day_of_year)


def peer_error(X: pd.DataFrame, y: pd.Series, train: slice, test: slice) -> float:
    table = with_calendar(X).assign(t=np.arange(len(X)))
    model = lightgbm_default(table[train], y[train], n_jobs=1)
    return float(np.sqrt(np.mean((model.predict(table[test]) - y[test]) ** 2)))


def trial(table: pd.DataFrame, origin: float, options: argparse.Namespace) -> dict[str, float]:
    cut = int(origin * len(table))
    train, test = slice(cut), slice(cut, cut + len(table) // 20)
    X, y = table.drop(columns="y"), table["y"]
    ours = with_calendar(X) if options.calendar else X
    settings = {"cv": SPLITTERS[options.cv]} if options.cv else {}
    model, seconds = timed(
        SieveRegressor(n_jobs=options.jobs, **settings).fit, ours[train], y[train]
    )
    errors = np.abs(model.predict(ours[test]) - y[test])
    low, high = model.predict_interval(ours[test], 0.9).T
    return {
        "error / LightGBM": np.sqrt(np.mean(errors**2)) / peer_error(X, y, train, test),
        "cover": np.mean((low <= y[test]) & (y[test] <= high)),
        "width / needed": np.mean(high - low) / (2 * np.quantile(errors, 0.9)),
        "seconds": seconds,
    }


def series(options: argparse.Namespace) -> None:
    paths = sorted(options.folder.glob("*.parquet"))
    names = options.tables.split(",") if options.tables else [path.stem for path in paths]
    tables = {name: pd.read_parquet(options.folder / f"{name}.parquet") for name in names}
    trials = {(name, at): trial(tables[name], at, options) for name in names for at in ORIGINS}
    results = pd.DataFrame(trials).T
    print(results.round(2).to_string())
    summary = results.agg(["mean", "median", "min", "max"])
    summary.loc["geometric mean"] = np.exp(np.log(results.clip(lower=1e-9)).mean())
    print(summary.round(3).to_string())


def line() -> None:
    """The error as a share of the rise over the data, at some spans beyond them."""
    found = {}
    for rows in (200, 1000, 4000):
        for seed, noise in enumerate((0.03, 0.1, 0.2)):
            days = np.r_[np.arange(rows), np.array([1.25, 1.5, 2]) * rows]
            X = pd.DataFrame({"t": pd.Timestamp("2010-01-01") + pd.to_timedelta(days, "D")})
            y = days[:rows] / rows + noise * np.random.default_rng(seed).normal(size=rows)
            model = SieveRegressor().fit(X[:rows], y)
            found[rows, noise] = model.predict(X[rows:]) - days[rows:] / rows
    results = pd.DataFrame(found, index=[0.25, 0.5, 1]).T.rename_axis(["rows", "noise / rise"])
    print(results.round(3).to_string())


if __name__ == "__main__":
    parser = parser_of(__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--cv", choices=SPLITTERS)
    parser.add_argument("--tables")
    parser.add_argument("--calendar", action="store_true")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--line", action="store_true")
    arguments = parser.parse_args()
    line() if arguments.line else series(arguments)
