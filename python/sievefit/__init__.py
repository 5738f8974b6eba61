"""Regression and classification on tables, with nothing to tune.

Start with `SieveRegressor` or `SieveClassifier`. `plot` draws a fitted model, and `load` opens a
saved one. `kernels` serves the two kernel estimators, and `theory` has the papers' other objects.
"""

from sievefit import _sievefit, kernels, plot, theory
from sievefit._estimators.classifier import SieveClassifier
from sievefit._estimators.greedy import GreedyRegressor
from sievefit._estimators.relaxed import RelaxedGreedyRegressor
from sievefit._estimators.ridge import KernelRidgeRegressor
from sievefit._estimators.series import SeriesRegressor
from sievefit._estimators.series_basis import SeriesFeatures
from sievefit._estimators.sieve import SieveRegressor
from sievefit._files import paths as _paths
from sievefit._files.load import load

__version__ = _sievefit.VERSION

__all__ = [
    "GreedyRegressor",
    "KernelRidgeRegressor",
    "RelaxedGreedyRegressor",
    "SeriesFeatures",
    "SeriesRegressor",
    "SieveClassifier",
    "SieveRegressor",
    "kernels",
    "load",
    "plot",
    "theory",
]

_paths.publish({name: globals()[name] for name in __all__})
