"""Batches from Parquet files or any iterable, each with a name for errors."""

import os
from collections.abc import Iterator
from typing import Any

from sievefit._tables.vectors import is_instance


def blame(name: str, error: Exception) -> Exception:
    """The error again, naming the batch."""
    kind = next((k for k in (TypeError, OSError) if isinstance(error, k)), ValueError)
    return kind(f"{name}: {error}")


def is_files(X: Any) -> bool:
    return isinstance(X, str | os.PathLike) or is_instance(X, "pyarrow.dataset", "Dataset")


class Stream:
    """Every reading must give the same number of rows."""

    def __init__(self, X: Any) -> None:
        self.rows: int | None = None
        self.source = X
        self.ahead: Iterator[tuple[str, Any]] | None = None
        self.pieces = None
        if is_files(X):
            from sievefit._tables.parquet import pieces

            self.pieces = pieces(X)

    def require_rereading(self) -> None:
        if isinstance(self.source, Iterator):
            raise TypeError(
                "this fit reads the rows more than once, and an iterator can be read only once; "
                "pass a list of batches, a Parquet path, or an object whose __iter__ starts anew"
            )

    def _read(self) -> Iterator[tuple[str, Any]]:
        name = "batch 0"
        try:
            if self.pieces is None:
                for number, batch in enumerate(self.source):
                    yield name, batch
                    name = f"batch {number + 1}"
                return
            for name, read in self.pieces:
                yield from ((name, table) for table in read())
        except Exception as error:
            raise blame(name, error) from error

    def first(self) -> Any:
        """The first batch. The next reading carries on from it, so that none is read twice."""
        batches = self._read()
        ahead = [next(batches, None)]
        if ahead[0] is None:
            raise ValueError("the source has no batches")
        batch = ahead[0][1]
        self.ahead = (item for part in (ahead, batches) for item in part if item is not None)
        return batch

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        ahead, self.ahead = self.ahead, None
        return ahead or self._read()
