"""Contributions and Sobol indices against their references.

python benches/explain.py accuracy
python benches/explain.py speed DATA [NAME ...]
python benches/explain.py sobol
"""

import math
import sys

import numpy as np
import problems
from measure import timed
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


def accuracy():
    print("RMS error over the standard deviation of the predictions, in 4 and 8 columns")
    for name, model in MODELS.items():
        errors = []
        for width in (4, 8):
            X, y = problems.generate(problems.waves, 800, width, 0.05)
            model.fit(X, y)
            exact = [shapley(model.predict, X, row) for row in X[:8]]
            gaps = model.contributions(X[:8])[:, :-1] - exact
            errors.append(np.sqrt(np.mean(gaps**2)) / model.predict(X).std())
        print(f"{name:26}{errors[0]:8.2%}{errors[1]:8.2%}")


def speed(folder, *names):
    from peers import lightgbm_stopped

    print("table, microseconds a row: first call of 1,000 rows, later calls, LightGBM; ratios")
    ratios = []
    for name, load in problems.tables(folder).items():
        if names and name not in names:
            continue
        data = load()
        rows = data.X.iloc[np.arange(1000) % len(data.X)]
        ours, peer = SieveRegressor().fit(data.X, data.y), lightgbm_stopped(data.X, data.y)
        first, later = (1e3 * timed(ours.contributions, rows)[1] for _ in range(2))
        theirs = 1e3 * timed(lambda: peer.predict(rows, pred_contrib=True))[1]  # noqa: B023
        ratios.append([first / theirs, later / theirs])
        print(f"{name:20}{first:8.0f}{later:8.0f}{theirs:8.0f}  {np.round(ratios[-1], 3)}")
    print("median", np.median(ratios, axis=0).round(3), "worst", np.max(ratios, axis=0).round(3))


def sobol():
    """The borehole's usual inputs: a normal radius, a log-normal reach, and uniform others."""
    inputs = [stats.norm(0.1, 0.0161812), stats.lognorm(1.0056, scale=math.exp(7.71))]
    inputs += [stats.uniform(low, high - low) for low, high in problems.BOREHOLE[2:]]
    exact = stats.sobol_indices(func=lambda x: problems.borehole(x.T), n=2**17, dists=inputs)
    print("200 runs, 5 seeds: worst error of a total index, widest bar, share inside the bars")
    for make in (SieveRegressor, SeriesRegressor, KernelRidgeRegressor, GreedyRegressor):
        gaps, bars = [], []
        for seed in range(5):
            rng = np.random.default_rng(seed)
            X = np.column_stack([each.rvs(200, random_state=rng) for each in inputs])
            found = make().fit(X, problems.borehole(X)).sobol_indices(dict(enumerate(inputs)))
            gaps.append(np.abs(found.total - exact.total_order))
            bars.append(found.total_error)
        inside = np.mean(np.less_equal(gaps, bars))
        print(f"{make.__name__:22}{np.max(gaps):8.4f}{np.max(bars):8.4f}{inside:6.0%}")


if __name__ == "__main__":
    {"accuracy": accuracy, "speed": speed, "sobol": sobol}[sys.argv[1]](*sys.argv[2:])
