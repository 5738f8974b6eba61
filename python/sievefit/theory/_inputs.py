"""Checks of the arrays and models that the theory's functions take."""

from typing import Any

import numpy as np

from sievefit.kernels import Array, _points


def vector(values: Any, name: str, length: int) -> Array:
    column = _points(values, name)
    if column.shape != (length, 1):
        raise ValueError(f"{name} must hold {length} numbers, not shape {np.shape(values)}")
    return column[:, 0]


def squared_error(model: Any, X: Any, y: Any) -> float:
    """The mean squared error of a fitted estimator or of a function."""
    y = vector(y, "y", len(X))
    predictions = vector(getattr(model, "predict", model)(X), "the predictions", len(y))
    return float(np.mean((predictions - y) ** 2))
