"""Smooth, compact nonparametric regression with nothing to tune."""

from sievefit import kernels, plot, theory
from sievefit._greedy import GreedyRegressor
from sievefit._load import load
from sievefit._relaxed import RelaxedGreedyRegressor
from sievefit._ridge import KernelRidgeRegressor
from sievefit._series import SeriesRegressor
from sievefit._series_basis import SeriesFeatures
from sievefit._sieve import SieveRegressor

__all__ = [
    "GreedyRegressor",
    "KernelRidgeRegressor",
    "RelaxedGreedyRegressor",
    "SeriesFeatures",
    "SeriesRegressor",
    "SieveRegressor",
    "kernels",
    "load",
    "plot",
    "theory",
]
