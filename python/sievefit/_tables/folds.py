"""From `cv` and `groups` to the keys behind the folds."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from sievefit._tables.values import Floats

_FOLDS = 10
_UNTESTED = 15


def _given_folds(cv: Any, X: Any, y: Any, groups: Any, rows: int) -> Floats:
    """Each row's key: the fold that tests it, and a bit for each fold that may not train on it.

    Splits that partition the rows are dealt among ten folds. Of any others the last ten are kept,
    and the last comes first, since it has most to train on in a series.
    """
    if isinstance(cv, int) and groups is not None:
        raise ValueError('with groups, cv must be "auto", "blocks" or a splitter, not a number')
    splits: Iterable[tuple[Any, Any]] = check_cv(cv).split(X, y, groups)
    folds = np.full(rows, _UNTESTED)
    last: deque[tuple[Any, Any]] = deque(maxlen=_FOLDS)
    partition = True
    for number, (train, test) in enumerate(splits):
        last.append((train, test))
        tested = folds[test]
        partition &= len(folds[train]) + len(tested) == rows and bool((tested == _UNTESTED).all())
        folds[test] = number % _FOLDS
    barred = np.zeros(rows, np.int64)
    if not partition:
        folds[:] = _UNTESTED
        for fold, (train, test) in enumerate(reversed(last)):
            folds[test] = np.minimum(folds[test], fold)
            barred |= 1 << fold
            barred[train] &= ~(1 << fold)
    if (folds == _UNTESTED).all():
        raise ValueError("cv yields no rows to hold out")
    return np.asarray(folds + 16.0 * barred)[:, None]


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
