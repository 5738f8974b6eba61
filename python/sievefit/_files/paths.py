"""Where pickles find sievefit's classes."""

import sys
from types import ModuleType
from typing import Any

from sievefit import pickles

# The module of each estimator in the pickles of format version 1.
_VERSION_1 = {
    "GreedyRegressor": "_greedy",
    "KernelRidgeRegressor": "_ridge",
    "RelaxedGreedyRegressor": "_relaxed",
    "SeriesFeatures": "_series_basis",
    "SeriesRegressor": "_series",
    "SieveRegressor": "_sieve",
}


def _alias(module: str, name: str, value: Any) -> None:
    alias = sys.modules[f"sievefit.{module}"] = ModuleType(f"sievefit.{module}")
    setattr(alias, name, value)


def publish(public: dict[str, Any]) -> None:
    """New pickles name each public class by its public path, and old ones still find theirs."""
    for each in public.values():
        if isinstance(each, type):
            each.__module__ = "sievefit"
    for name, module in _VERSION_1.items():
        _alias(module, name, public[name])
    _alias("_fitted", "_unpickle", pickles.fitted)
    _alias("_parameters", "Unsaved", pickles.Unsaved)
