"""The arguments of `fit` as rows for the core: targets, weights, and the keys behind the folds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import issparse

from sievefit._tables import sparse as _sparse
from sievefit._tables.columns import Columns
from sievefit._tables.containers import Table, as_frame, as_table
from sievefit._tables.folds import fold_keys
from sievefit._tables.learner import Learner
from sievefit._tables.reading import Reading
from sievefit._tables.text import BLANKS
from sievefit._tables.values import Floats, as_float, dense, meaning, numbers
from sievefit._tables.vectors import Typed, is_series, vector_of
from sievefit._wording import counted

# No working sample holds more values.
_MOST_JOINED = 1 << 23


class Targets(NamedTuple):
    matrix: Floats
    names: list[str]
    flat: bool
    """Whether `y` had one dimension."""


Target: TypeAlias = Callable[[Any], Targets]
"""A way to read `y`."""


@dataclass(frozen=True)
class Training:
    reader: Learner | Columns
    """What has the columns: a learner, or those of an earlier fit."""
    outputs: list[str]
    flat: bool
    """Whether `y` has one dimension."""
    split: str
    rows: Callable[[int], Any]
    """The core's source for one output: arrays, or an object with `reduce`."""
    target: Target
    joined: Callable[[], Any]
    """The same with all outputs as the last columns of X; None if that is too much to copy."""
    first_y: Callable[[], Floats] | None = None
    """For rows in batches, the targets of the first."""

    @property
    def columns(self) -> Columns:
        return self.reader.columns if isinstance(self.reader, Learner) else self.reader


def _amounts(column: Any, name: str) -> Floats:
    """A column that must hold numbers, dates or durations. Text must spell numbers."""
    vector = vector_of(column, name)
    if isinstance(vector, Typed):
        return vector.values
    amounts = []
    for place, value in enumerate(vector.values):
        meant = meaning(value)
        if meant is None or (isinstance(meant, str) and meant.lower() in BLANKS):
            amounts.append(math.nan)
        elif isinstance(meant, int | float) or not (
            isinstance(meant, str) or isinstance(value, str)
        ):
            amounts.append(as_float(meant))
        else:
            row = np.argmax(vector.places == place)
            raise ValueError(f"{name} must hold numbers, but row {row} has {value!r}")
    return vector.spread(amounts)


def require(y: Any) -> None:
    if y is None:
        raise ValueError("this method requires y to be passed, but the target y is None")


def targets(y: Any) -> Targets:
    """Reads `y` as numbers."""
    require(y)
    table = as_frame(y)
    if table is None:
        name = getattr(y, "name", None)
        y = y if is_series(y) else dense(y, "y")
        if is_series(y) or y.ndim == 1:
            name = name if isinstance(name, str) and name else "y"
            amounts = _amounts(y, "y" if name == "y" else f"y ({name!r})")
            return Targets(amounts[:, None], [name], True)
        if y.ndim != 2:
            raise ValueError(f"y must have one or more columns, not shape {y.shape}")
        table = as_table(y, "y")
    if table.width == 0:
        raise ValueError(f"y must have one or more columns, not shape {(table.rows, 0)}")
    names = list(map(str, table.labels or (f"y{k}" for k in range(table.width))))
    if table.block is not None:
        return Targets(numbers(table.block, "y"), names, False)
    columns = [_amounts(table.column(k), f"y ({name!r})") for k, name in enumerate(names)]
    return Targets(np.array(columns).T, names, False)


def with_outputs(x: Floats, y: Floats) -> Floats:
    """An infinite output becomes NaN, which the core leaves for that output's own fit to refuse."""
    return np.hstack([x, np.where(np.isinf(y), np.nan, y)])


def weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight) or getattr(sample_weight, "ndim", None) == 0:
        return np.broadcast_to(_amounts([sample_weight], "sample_weight"), (rows, 1))
    return _amounts(sample_weight, "sample_weight")[:, None]


def group_keys(groups: Any) -> Floats:
    """Each row's group as a level's code, so that it is the same in any type and batch."""
    if isinstance(groups, list | tuple):
        groups = np.fromiter(groups, object, len(groups))
    return Reading("groups", "anything", "levels").codes(vector_of(groups, "groups", True))[:, None]


def in_memory(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    cv: Any,
    reader: Learner | Columns,
    owner: str,
    n_jobs: int | None = None,
    target: Target = targets,
) -> Training:
    """The rows of a table that is in memory or mapped to it."""
    columns = reader.columns if isinstance(reader, Learner) else reader
    in_blocks = issparse(X) and isinstance(reader, Learner)
    x: Any = X.tocsr() if in_blocks else columns.matrix(X, owner)
    rows = x.shape[0]
    matrix, outputs, flat = target(y)
    if rows == 0:
        raise ValueError("X has no rows")
    weight = weights(sample_weight, rows)
    codes = None if groups is None else group_keys(groups)
    for name, values in {"y": matrix, "sample_weight": weight, "groups": codes}.items():
        if values is not None and len(values) != rows:
            raise ValueError(f"X has {counted(rows, 'row')}, but {name} has {len(values):,}")
    # A splitter gets the user's own table, if that has rows as scikit-learn counts them.
    given = X.native if isinstance(X, Table) else X
    split, keys = fold_keys(cv, given if hasattr(given, "shape") else x, y, groups, codes, rows)

    def source(k: int) -> Any:
        others = matrix[:, k : k + 1], weight, keys
        return _sparse.Source(x, columns, others, n_jobs) if in_blocks else (x, *others)

    def joined() -> Any:
        if rows * (x.shape[1] + len(outputs)) > _MOST_JOINED:
            return None
        whole = columns.matrix(X.toarray(), owner) if in_blocks else x
        return with_outputs(whole, matrix), matrix[:, :1], weight, keys

    return Training(reader, outputs, flat, split, source, target, joined)
