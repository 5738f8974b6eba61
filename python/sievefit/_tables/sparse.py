"""A SciPy sparse matrix, made dense a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sievefit._sievefit import Reduction
from sievefit._tables.columns import Columns
from sievefit._tables.values import Floats

_VALUES = 1 << 20
# The greedy solver's limit on features, of which each column is at least one.
_MOST_COLUMNS = 8192


def stand_in(X: Any) -> Any:
    """A row of zeros that has the columns of `X`."""
    if X.ndim == 2 and X.shape[1] > _MOST_COLUMNS:
        raise ValueError(
            f"Sparse X has {X.shape[1]} features, and the limit is {_MOST_COLUMNS}. Pass "
            "categories as they are rather than one-hot, or reduce the columns with TruncatedSVD"
        )
    return type(X)((1, *X.shape[1:]), dtype=X.dtype) if X.ndim == 2 else X


def blocks(X: Any) -> Iterator[tuple[slice, Any]]:
    """Some rows, and their values as an array. There is at least one block."""
    X, step = X.tocsr(), max(_VALUES // max(X.shape[-1], 1), 256)
    for start in range(0, max(X.shape[0], 1), step):
        rows = slice(start, start + step)
        yield rows, X[rows].toarray()


@dataclass(frozen=True)
class Source:
    """One output, as the core reads it."""

    X: Any
    columns: Columns
    others: tuple[Floats, Floats | None, Floats | None]
    """y, weights and keys."""
    n_jobs: int | None

    def reduce(self, sums: Reduction) -> Reduction:
        for rows, block in blocks(self.X):
            weights, keys = (None if each is None else each[rows] for each in self.others[1:])
            try:
                sums.add(
                    (self.columns.matrix(block, "the model"), self.others[0][rows], weights, keys),
                    self.n_jobs,
                )
            except ValueError as error:
                raise ValueError(f"the rows from {rows.start}: {error}") from error
        return sums
