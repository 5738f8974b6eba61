"""Contributions and Sobol indices against their references.

python benches/explain.py accuracy | sobol [--quick]
python benches/explain.py speed [FOLDER ...] [--only TABLE ...] [--skip TABLE ...] [--rows N]
"""

import math
from functools import partial

import numpy as np
import pandas as pd
import problems
from measure import timed
from peers import lightgbm_stopped
from report import chosen_tables, show_ratios, table_parser
from scipy import stats

from sievefit import (
    GreedyRegressor,
    KernelRidgeRegressor,
    RelaxedGreedyRegressor,
    SeriesRegressor,
    SieveRegressor,
    kernels,
)

MODELS = {
    "default": SieveRegressor(),
    "atoms": GreedyRegressor(),
    "atoms, truncated": GreedyRegressor(bound=(0.5, None)),
    "series": SeriesRegressor(),
    "Gaussian kernel": KernelRidgeRegressor(kernel=kernels.Gaussian()),
    "Matern kernel": KernelRidgeRegressor(kernel=kernels.Matern()),
    "rough kernel": KernelRidgeRegressor(kernel="rough"),
    "Heaviside kernel": RelaxedGreedyRegressor(kernel=kernels.Heaviside()),
    "ridge kernel": RelaxedGreedyRegressor(kernel=kernels.Ridge()),
}


def shapley(predict, X, row, draws=512):
    """By the definition, over every coalition, against X's columns taken as independent."""
    width = X.shape[1]
    levels = stats.qmc.Sobol(width, seed=0).random(draws)
    background = np.take_along_axis(np.sort(X, axis=0), (levels * len(X)).astype(int), axis=0)
    members = (np.arange(2**width)[:, None] >> np.arange(width)) & 1
    worth = np.array([predict(np.where(each, row, background)).mean() for each in members])
    values = np.zeros(width)
    for coalition, k in np.argwhere(members == 0):
        orders = width * math.comb(width - 1, members[coalition].sum())
        values[k] += (worth[coalition | 1 << k] - worth[coalition]) / orders
    return values


def accuracy(options):
    widths = [4] if options.quick else [4, 8]
    print(f"RMS error over the standard deviation of the predictions, in {widths} columns")
    for name, model in MODELS.items():
        errors = []
        for width in widths:
            X, y = problems.generate(problems.waves, 800, width, 0.05)
            model.fit(X, y)
            exact = [shapley(model.predict, X, row) for row in X[:8]]
            gaps = model.contributions(X[:8])[:, :-1] - exact
            errors.append(np.sqrt(np.mean(gaps**2)) / model.predict(X).std())
        print(f"{name:26}", *(f"{error:8.2%}" for error in errors), flush=True)


def speed(options):
    """The first call, of 1,000 rows, prepares what later ones reuse."""
    print("table, microseconds a row: first call, later calls, LightGBM")
    ratios = {}
    for name, load in chosen_tables(options).items():
        data = load()
        rows = data.X.iloc[np.arange(1000) % len(data.X)]
        ours, peer = SieveRegressor().fit(data.X, data.y), lightgbm_stopped(data.X, data.y)
        first, later = (1e3 * timed(ours.contributions, rows)[1] for _ in range(2))
        # Its time is in proportion to the rows.
        few = rows[: 100 if options.quick else None]
        theirs = 1e6 * timed(partial(peer.predict, pred_contrib=True), few)[1] / len(few)
        ratios[name] = {"first / LightGBM's": first / theirs, "later / LightGBM's": later / theirs}
        print(f"{name:20}{first:8.0f}{later:8.0f}{theirs:8.0f}", flush=True)
    show_ratios(pd.DataFrame(ratios).T)


def sobol(options):
    """The borehole's usual inputs: a normal radius, a log-normal reach, and uniform others."""
    inputs = [stats.norm(0.1, 0.0161812), stats.lognorm(1.0056, scale=math.exp(7.71))]
    inputs += [stats.uniform(low, high - low) for low, high in problems.BOREHOLE[2:]]
    exact = stats.sobol_indices(func=lambda x: problems.borehole(x.T), n=2**17, dists=inputs)
    seeds = 1 if options.quick else 5
    print(f"200 runs, {seeds} seeds: worst error of a total index, widest bar, share in the bars")
    for make in (SieveRegressor, SeriesRegressor, KernelRidgeRegressor, GreedyRegressor):
        gaps, bars = [], []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            X = np.column_stack([each.rvs(200, random_state=rng) for each in inputs])
            found = make().fit(X, problems.borehole(X)).sobol_indices(dict(enumerate(inputs)))
            gaps.append(np.abs(found.total - exact.total_order))
            bars.append(found.total_error)
        inside = np.mean(np.less_equal(gaps, bars))
        print(f"{make.__name__:22}{np.max(gaps):8.4f}{np.max(bars):8.4f}{inside:6.0%}")


def main():
    parts = {part.__name__: part for part in (accuracy, speed, sobol)}
    parser = table_parser(__doc__, parts)
    parser.add_argument("--quick", action="store_true", help="fewer columns, rows or seeds")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
