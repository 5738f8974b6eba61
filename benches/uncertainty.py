"""How well `return_std` and `predict_quantiles` do.

python benches/uncertainty.py cover | design [--quick]
python benches/uncertainty.py pinball [FOLDER ...] [--only TABLE ...] [--skip TABLE ...] [--rows N]
"""

import warnings

import numpy as np
import pandas as pd
from peers import lightgbm_stopped
from problems import BOREHOLE, borehole, friedman, generate, waves
from report import chosen_tables, show_ratios, table_parser
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern
from sklearn.metrics import mean_pinball_loss, root_mean_squared_error

from sievefit import KernelRidgeRegressor, SieveRegressor


def branin(X):
    a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def hartmann(X):
    """In three variables."""
    scales = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    squares = (scales * (X[:, None] - 1e-4 * np.array(centres)) ** 2).sum(axis=2)
    return -np.exp(-squares) @ [1, 1.2, 3, 3.2]


def unit_borehole(X):
    return borehole(BOREHOLE[:, 0] + X * np.ptp(BOREHOLE, axis=1))


SIMULATORS = {"branin": (branin, 2), "hartmann": (hartmann, 3), "borehole": (unit_borehole, 8)}


def cover(options):
    """The share of fresh points at which mean +- 1.645 std holds the true function."""
    cases = [(name, rows, 0.0) for name in SIMULATORS for rows in (15, 60)]
    sizes, seeds = ((300, 3000), 2) if options.quick else ((300, 3000, 100_000), 8)
    cases += [(name, rows, 0.3) for name in ("friedman", "waves") for rows in sizes]
    functions = SIMULATORS | {"friedman": (friedman, 10), "waves": (waves, 8)}
    for name, rows, noise in cases:
        function, width = functions[name]
        test, truth = generate(function, 3000, width, 0.0, seed=99)
        line = f"{name:9} {rows:6} rows"
        for make in (SieveRegressor, KernelRidgeRegressor)[: 1 + (rows <= 300)]:
            covers = []
            for seed in range(seeds if rows <= 300 else 1):
                model = make().fit(*generate(function, rows, width, noise * truth.std(), seed))
                mean, std = model.predict(test, return_std=True)
                covers.append(np.mean(np.abs(mean - truth) <= 1.645 * std))
            line += f"  {make.__name__} {np.mean(covers):.2f} (least {min(covers):.2f})"
        print(line, flush=True)


def design(options):
    """The error after 10 random runs and 40 more, each at the untried point where the model is
    least sure."""

    def process(width):
        kernel = ConstantKernel() * Matern(np.ones(width), (0.03, 1e3), nu=2.5)
        return GaussianProcessRegressor(kernel, normalize_y=True)

    def final_error(make, function, width, seed, by_std):
        rng = np.random.default_rng(seed)
        X, pool, test = (rng.random((rows, width)) for rows in (10, 500, 2000))
        for _ in range(40):
            chosen = 0
            if by_std:
                std = make(width).fit(X, function(X)).predict(pool, return_std=True)[1]
                chosen = np.argmax(std)
            X, pool = np.vstack([X, pool[chosen]]), np.delete(pool, chosen, axis=0)
        model = make(width).fit(X, function(X))
        return root_mean_squared_error(function(test), model.predict(test)) / function(test).std()

    warnings.simplefilter("ignore")
    seeds = 1 if options.quick else 10
    ways = {
        "sieve": (lambda _: SieveRegressor(), True),
        "sieve, random runs": (lambda _: SieveRegressor(), False),
        "scikit-learn": (process, True),
    }
    for name, simulator in SIMULATORS.items():
        errors = {
            way: [final_error(make, *simulator, seed, by_std) for seed in range(seeds)]
            for way, (make, by_std) in ways.items()
        }
        print(name, pd.DataFrame(errors).agg(["mean", "median", "max"]), sep="\n", flush=True)


def pinball(options):
    """Our pinball loss over that of an early-stopped LightGBM for each level."""
    levels, ratios = (0.1, 0.5, 0.9), {}
    for name, load in chosen_tables(options).items():
        data = load()
        ours = SieveRegressor().fit(data.X, data.y).predict_quantiles(data.X_test, levels)
        ratios[name] = []
        for level, found in zip(levels, ours.T, strict=True):
            peer = lightgbm_stopped(data.X, data.y, objective="quantile", alpha=level)
            losses = [
                mean_pinball_loss(data.y_test, each, alpha=level)
                for each in (found, peer.predict(data.X_test))
            ]
            ratios[name].append(losses[0] / losses[1])
        print(name, np.round(ratios[name], 3), flush=True)
    show_ratios(pd.DataFrame(ratios, levels).T)


def main():
    parts = {part.__name__: part for part in (cover, design, pinball)}
    parser = table_parser(__doc__, parts)
    parser.add_argument("--quick", action="store_true", help="fewer rows and seeds")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
