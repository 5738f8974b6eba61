"""The arguments of `fit` as rows for the core: targets, weights, and the keys behind the folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sievefit._tables.columns import Columns, as_frame, series_of
from sievefit._tables.folds import fold_keys
from sievefit._tables.values import Codes, Floats, dense, numbers, series_numbers


@dataclass(frozen=True)
class Training:
    columns: Columns
    outputs: list[str]
    flat: bool
    """Whether `y` has one dimension."""
    split: str
    rows: Callable[[int], Any]
    """The core's source for one output: arrays, or an object with `reduce`."""
    codes: Codes
    """The levels of the categories; complete once the rows have been read."""


def targets(y: Any) -> tuple[Floats, list[str], bool]:
    """`y` as a matrix, the names of its columns, and whether it had one dimension."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if (frame := as_frame(y)) is not None:
        matrix = np.array([series_numbers(series, "y") for series in series_of(frame)]).T
        names = [str(name) for name in frame.columns]
    else:
        matrix = numbers(dense(y, "y"), "y")
        if matrix.ndim == 1:
            name = getattr(y, "name", None)
            return matrix[:, None], [name if isinstance(name, str) and name else "y"], True
        names = [f"y{k}" for k in range(matrix.shape[1])] if matrix.ndim == 2 else []
    if not names:
        raise ValueError(f"y must have one or more columns, not shape {matrix.shape}")
    return matrix, names, False


def weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    values = numbers(dense(sample_weight, "sample_weight"), "sample_weight")
    if values.ndim > 1:
        raise ValueError(f"sample_weight must have one dimension, not shape {values.shape}")
    return np.broadcast_to(values, (rows, 1)) if values.ndim == 0 else values[:, None]


def group_keys(groups: Any) -> Floats:
    values = dense(groups, "groups")
    if values.ndim != 1:
        raise ValueError(f"groups must have one dimension, not shape {values.shape}")
    return Codes().of(values.tolist())[:, None]


def in_memory(
    X: Any, y: Any, sample_weight: Any, groups: Any, cv: Any, columns: Columns, owner: str
) -> Training:
    """The rows of a table that is in memory or mapped to it."""
    codes = Codes()
    x = columns.matrix(X, owner, codes)
    matrix, outputs, flat = targets(y)
    if len(x) == 0:
        raise ValueError("X has no rows")
    if len(matrix) != len(x):
        raise ValueError(f"X has {len(x)} rows, but y has {len(matrix)}")
    weight = weights(sample_weight, len(x))
    split, keys = fold_keys(
        cv, X, y, groups, None if groups is None else group_keys(groups), len(x)
    )
    return Training(
        columns, outputs, flat, split, lambda k: (x, matrix[:, k : k + 1], weight, keys), codes
    )
