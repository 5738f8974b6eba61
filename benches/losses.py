"""Counts, classes, prices, constraints and several outputs, beside LightGBM and CatBoost.

    python benches/losses.py PART [data folder] [--only TABLE ...] [--times]

The folder holds `counts`, `classes` and `mixed`: Parquet tables with a column `y`, whose first four
fifths train, and the peers' recorded scores in `peers.csv`. `--times` also fits early-stopped
LightGBM. Every fit has one thread.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import timed
from peers import CatBoost, lightgbm_stopped
from report import parser_of
from scipy.stats import gmean
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import log_loss, mean_absolute_percentage_error, mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from sievefit import SieveClassifier, SieveRegressor

CONSTRAINTS = {
    "used_cars": {"year": 1, "km_driven": -1, "max_power": 1},
    "ames": dict.fromkeys(
        ["Gr_Liv_Area", "Lot_Area", "Total_Bsmt_SF", "Garage_Area", "Year_Built", "Year_Remod_Add"],
        1,
    ),
}
stopped = partial(lightgbm_stopped, n_jobs=1)


def read(path):
    """The table, with text as categories, and its training and test rows."""
    table = pd.read_parquet(path)
    text = table.drop(columns="y").select_dtypes(exclude="number")
    rows = np.split(np.arange(len(table)), [len(table) * 4 // 5])
    return table.astype(dict.fromkeys(text, "category")), *rows


def tables(folder, only):
    peers = pd.read_csv(folder / "peers.csv", index_col="name")
    for name in only or peers.index:
        yield name, peers.loc[name].drop("lightgbm_s"), *read(folder / f"{name}.parquet")


def explained(y, weights, train, test, predictions, power):
    def deviance(means):
        return mean_tweedie_deviance(y[test], means, sample_weight=weights[test], power=power)

    constant = np.full(len(test), np.average(y[train], weights=weights[train]))
    return 1 - deviance(predictions) / deviance(constant)


def claims(table):
    exposure = table["exposure"].to_numpy()
    return table.drop(columns=["y", "exposure"]), table["y"].to_numpy() / exposure, exposure


def counts(folder, only, times):
    for name, peers, table, train, test in tables(folder / "counts", only):
        (X, y, weights), power = claims(table), 1.5 if name.endswith("amount") else 1.0
        rows = X.iloc[train], y[train], weights[train]
        ours = SieveRegressor(loss="tweedie", tweedie_power=power, n_jobs=1)
        _, seconds = timed(ours.fit, *rows)
        score = explained(y, weights, train, test, ours.predict(X.iloc[test]), power)
        total = ours.predict(rows[0]) @ rows[2] / (rows[1] @ rows[2])
        found = {"explained": score, "ratio": score / peers.max(), "total": total, "s": seconds}
        if times:
            loss = "poisson" if power == 1 else "tweedie"
            peer = timed(partial(stopped, objective=loss), *rows)
            found["time ratio"] = seconds / peer[1]
        yield name, found


def datacar(folder, only, times):
    """Five folds of a table on which one split is mostly noise, with the peers fitted afresh."""
    X, y, weights = claims(read(folder / "counts" / "datacar.parquet")[0])
    Z = make_column_transformer(
        (OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category")),
        remainder=SplineTransformer(knots="quantile"),
    ).fit_transform(X)
    ridges = {"alpha": np.logspace(-4, -1, 4)}
    glm = GridSearchCV(PoissonRegressor(solver="newton-cholesky"), ridges, cv=3)
    for fold, (train, test) in enumerate(KFold(5).split(X)):
        rows, fresh = (X.iloc[train], y[train], weights[train]), X.iloc[test]
        each = {
            "ours": SieveRegressor(loss="poisson", n_jobs=1).fit(*rows).predict(fresh),
            "lightgbm": stopped(*rows, objective="poisson").predict(fresh),
            "glm": glm.fit(Z[train], rows[1], sample_weight=rows[2]).predict(Z[test]),
        }
        yield fold, {k: explained(y, weights, train, test, means, 1) for k, means in each.items()}


def classes(folder, only, times):
    for name, peers, table, train, test in tables(folder / "classes", only):
        X, y = table.drop(columns="y"), pd.factorize(table["y"], sort=True)[0]
        ours, seconds = timed(SieveClassifier(n_jobs=1).fit, X.iloc[train], y[train])
        score = log_loss(y[test], ours.predict_proba(X.iloc[test]))
        found = {"log loss": score, "ratio": score / peers.min(), "s": seconds}
        if times:
            peer = timed(partial(stopped, classes=True), X.iloc[train], y[train])
            found["time ratio"] = seconds / peer[1]
        yield name, found


def prices(folder, only, times):
    table, train, test = read(folder / "mixed" / "used_cars.parquet")
    X, y = table.drop(columns="y"), table["y"].to_numpy(float)
    logs = np.log(y)
    boosted = CatBoost(X.iloc[train], logs[train], thread_count=1)
    light = stopped(X.iloc[train], logs[train])
    ours = SieveRegressor(loss="log", n_jobs=1).fit(X.iloc[train], y[train])
    each = {
        "ours": ours.predict(X.iloc[test]),
        "lightgbm": np.exp(light.predict(X.iloc[test])),
        "catboost": np.exp(boosted.predict(X.iloc[test])),
    }
    yield "used_cars", {k: mean_absolute_percentage_error(y[test], v) for k, v in each.items()}


def violations(model, rows, ways):
    """The steps the wrong way, as each constrained column runs far beyond its range."""
    count, grid = 0, np.linspace(-1, 2, 100)
    for column, way in ways.items():
        values = rows[column].min() + grid * np.ptp(rows[column].dropna())
        swept = rows.loc[rows.index.repeat(len(grid))].assign(
            **{column: np.tile(values, len(rows))}
        )
        predictions = model.predict(swept).reshape(len(rows), -1)
        count += np.sum(way * np.diff(predictions) < -1e-12 * np.abs(predictions[:, 1:]))
    return count


def constraints(folder, only, times):
    for name, ways in CONSTRAINTS.items():
        table, train, test = read(folder / "mixed" / f"{name}.parquet")
        X, y = table.drop(columns="y"), table["y"].to_numpy(float)
        rows, listed = (X.iloc[train], y[train]), [ways.get(column, 0) for column in X]
        models = {
            "ours": SieveRegressor(monotonic_cst=ways, n_jobs=1).fit(*rows),
            "lightgbm": stopped(*rows, monotone_constraints=listed),
        }
        errors = {k: model.predict(X.iloc[test]) - y[test] for k, model in models.items()}
        found = {k: np.sqrt(np.mean(each**2)) / y[test].std() for k, each in errors.items()}
        yield name, found | {"violations": violations(models["ours"], X.iloc[test], ways)}


def field(rows, seed):
    """A pulse and a wave at 100 places, whose shapes depend on five inputs."""
    X, places = np.random.default_rng(seed).random((rows, 5)), np.linspace(0, 1, 100)
    height, centre, width, amplitude, phase = X.T[:, :, None]
    pulse = (1 + height) * np.exp(-(((places - centre) / (0.15 + 0.2 * width)) ** 2))
    return X, pulse + 0.5 * amplitude * np.sin(2 * np.pi * (places + phase))


def outputs(folder, only, times):
    """Errors are against the field itself, on five outputs that are also fitted alone."""
    (X, exact), (fresh, truth), some = field(4000, 10), field(4000, 11), range(10, 100, 20)
    for noise in map(float, only or (0, 0.1, 0.3)):
        y = exact + noise * np.random.default_rng(12).normal(size=exact.shape)
        together, seconds = timed(SieveRegressor(n_jobs=1).fit, X, y)
        apart, each = zip(
            *(timed(SieveRegressor(n_jobs=1).fit, X, y[:, k]) for k in some), strict=True
        )
        found = together.predict(fresh)[:, some], np.transpose([m.predict(fresh) for m in apart])
        ours, alone = (np.linalg.norm(predictions - truth[:, some]) for predictions in found)
        yield noise, {"ratio": ours / alone, "s": seconds, "time ratio": seconds / np.mean(each)}


def main():
    parts = {f.__name__: f for f in (counts, datacar, classes, prices, constraints, outputs)}
    parser = parser_of(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--times", action="store_true")
    given = parser.parse_args()
    results = pd.DataFrame(dict(parts[given.part](given.folder, given.only, given.times))).T
    print(results.to_string(float_format="{:.4f}".format))
    for name, values in results.items():
        mean = gmean(values) if "ratio" in name else values.mean()
        ends = f"least {values.min():.4f}, most {values.max():.4f}"
        print(f"{name}: mean {mean:.4f}, median {values.median():.4f}, {ends}")


if __name__ == "__main__":
    main()
