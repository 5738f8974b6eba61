"""The arguments of `fit` as rows for the core: targets, weights, and the keys behind the folds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from sievefit._columns import Columns, as_frame, series_of
from sievefit._values import Codes, Floats, dense, numbers, series_numbers

_FOLDS = 10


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


def _given_folds(cv: Any, X: Any, y: Any, groups: Any, rows: int) -> Floats:
    """Each row's fold: that of the first split to test it, or -1."""
    if isinstance(cv, int) and groups is not None:
        raise ValueError('with groups, cv must be "auto", "blocks" or a splitter, not a number')
    splits: Iterable[tuple[Any, Any]] = check_cv(cv).split(X, y, groups)
    folds = np.full(rows, -1.0)
    for number, (_, test) in enumerate(splits):
        folds[test] = np.where(folds[test] < 0, number % _FOLDS, folds[test])
    if (folds < 0).all():
        raise ValueError("cv yields no rows to hold out")
    return folds[:, None]


def _keys(cv: Any, X: Any, y: Any, groups: Any, rows: int) -> tuple[str, Floats | None]:
    if not isinstance(cv, str):
        return "given", _given_folds(cv, X, y, groups, rows)
    if cv == "auto":
        return ("random", None) if groups is None else ("groups", group_keys(groups))
    if cv != "blocks":
        raise ValueError(f'cv must be "auto", "blocks" or a scikit-learn splitter, not {cv!r}')
    if groups is None:
        return "blocks", np.arange(rows, dtype=np.float64)[:, None]
    # A group stays whole, at the place of its first row.
    _, first, group = np.unique(group_keys(groups)[:, 0], return_index=True, return_inverse=True)
    return "blocks", first[group].astype(np.float64)[:, None]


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
    split, keys = _keys(cv, X, y, groups, len(x))
    return Training(
        columns, outputs, flat, split, lambda k: (x, matrix[:, k : k + 1], weight, keys), codes
    )
