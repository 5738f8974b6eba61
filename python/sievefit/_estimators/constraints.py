"""From `monotonic_cst` to a direction for each of the core's columns."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from sievefit._tables.columns import Columns
from sievefit._wording import counted

Constraints: TypeAlias = Mapping[Any, int] | Sequence[int] | None


def directions(constraints: Constraints, columns: Columns) -> list[float]:
    """1 where the model must rise, -1 where it must fall, and 0 elsewhere."""
    names = columns.names
    if constraints is None:
        return []
    if hasattr(constraints, "items"):
        given = {columns.index(key, "monotonic_cst"): way for key, way in constraints.items()}
    elif np.shape(constraints) == (len(names),):
        given = dict(enumerate(constraints))
    else:
        raise ValueError(
            f"monotonic_cst must be a dictionary, or have an entry for each of the "
            f"{counted(len(names), 'column')}, not {constraints!r}"
        )
    for k, way in given.items():
        if way not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must be -1, 0 or 1, but {names[k]!r} has {way!r}")
        if way and columns.kinds[k] not in ("number", "time"):
            what = "a category" if columns.kinds[k] == "category" else "periodic"
            raise ValueError(f"column {names[k]!r} is {what}, so it cannot be monotonic")
    return [float(given.get(k, 0)) for k in columns.sources]
