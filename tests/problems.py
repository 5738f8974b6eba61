"""Data and estimators that many tests share."""

from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from sievefit import (
    GreedyRegressor,
    KernelRidgeRegressor,
    RelaxedGreedyRegressor,
    SeriesRegressor,
    SieveRegressor,
)

ESTIMATORS = [
    SieveRegressor,
    GreedyRegressor,
    SeriesRegressor,
    KernelRidgeRegressor,
    RelaxedGreedyRegressor,
]
every_estimator = pytest.mark.parametrize("make", ESTIMATORS)
# The relaxed estimator converges as one over its steps, so fine accuracy is not asked of it.
accurate_estimators = pytest.mark.parametrize("make", ESTIMATORS[:4])
budgeted_estimators = pytest.mark.parametrize("make", ESTIMATORS[:2])


def truth(X):
    return np.sin(4 * X[:, 0]) + X[:, 1] ** 2


def base(seed=0, rows=2000, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return X, truth(X) + noise * rng.normal(size=rows)


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - b) ** 2)))


@cache
def fitted(make):
    return make().fit(*base(rows=600))


def mixed(rows=800, seed=0):
    """A frame with every kind of column, its noisy target, and the true function."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    colour, shop = rng.integers(3, size=rows), rng.integers(40, size=rows)
    hour, gap = rng.uniform(0, 24, rows), rng.random(rows) < 0.1
    frame = pd.DataFrame(
        {
            "when": pd.to_datetime(1.7e9 + 3e7 * X[:, 0], unit="s").round("s"),
            "price $x$": np.where(gap, np.nan, np.exp(3 * X[:, 1])),
            "colour": np.array(["red", "grün", "blue"])[colour],
            "shop": pd.Categorical(shop),
            "hour": hour,
        }
    )
    exact = np.sin(4 * X[:, 0]) + np.where(gap, 2, X[:, 1] ** 2) + 0.5 * colour
    exact += 0.3 * np.sin(shop) + 0.5 * np.cos(hour * np.pi / 12)
    return frame, exact + 0.05 * rng.normal(size=rows), exact


@cache
def fitted_to_frame(make):
    periodic = {"periodic": {"hour": 24}} if "periodic" in make().get_params() else {}
    return make(**periodic).fit(*mixed()[:2])


class Batches:
    """Uneven batches of some arrays, counting how often they are read."""

    def __init__(self, *arrays, cuts=(0, 0.001, 0.001, 0.3, 0.37, 1)):
        self.arrays, self.passes = arrays, 0
        self.cuts = [round(cut * len(arrays[0])) for cut in cuts]

    def __iter__(self):
        self.passes += 1
        return (tuple(each[a:b] for each in self.arrays) for a, b in pairwise(self.cuts))
