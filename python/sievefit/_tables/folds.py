"""From `cv` and `groups` to the keys behind the folds."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from sievefit._tables.values import Floats

_FOLDS = 10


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


def fold_keys(
    cv: Any, X: Any, y: Any, groups: Any, keys: Floats | None, rows: int
) -> tuple[str, Floats | None]:
    """The core's `Split`, and each row's key. `keys` holds the code of each row's group."""
    if not isinstance(cv, str):
        return "given", _given_folds(cv, X, y, groups, rows)
    if cv == "auto":
        return ("random", None) if keys is None else ("groups", keys)
    if cv != "blocks":
        raise ValueError(f'cv must be "auto", "blocks" or a scikit-learn splitter, not {cv!r}')
    if keys is None:
        return "blocks", np.arange(rows, dtype=np.float64)[:, None]
    # A group stays whole, at the place of its first row.
    _, first, group = np.unique(keys[:, 0], return_index=True, return_inverse=True)
    return "blocks", first[group].astype(np.float64)[:, None]
