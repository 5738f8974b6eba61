"""Training rows that arrive in batches: from Parquet files, or any iterable."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sievefit._sievefit import Reduction
from sievefit._tables.columns import Columns, as_frame
from sievefit._tables.training import Training, group_keys, targets, weights
from sievefit._tables.values import Codes

Progress = Callable[[str, int, int | None], object]


def is_column_names(y: Any) -> bool:
    listed = isinstance(y, list | tuple) and len(y) > 0 and all(isinstance(n, str) for n in y)
    return listed or isinstance(y, str)


@dataclass(frozen=True)
class Layout:
    """Where a batch keeps its parts.

    A batch is a data frame, whose columns are named here, or else a tuple `(X, y)` that may go on
    with weights and groups.
    """

    y: str | list[str] | None
    sample_weight: str | None
    groups: str | None

    def __post_init__(self) -> None:
        if self.y is not None and not is_column_names(self.y):
            raise TypeError("for data in files or batches, y must name columns or be None")
        for name in ("sample_weight", "groups"):
            value = getattr(self, name)
            if value is not None and (self.y is None or not isinstance(value, str)):
                raise TypeError(f"for data in files or batches, {name} must name a column, like y")

    def parts(self, batch: Any) -> tuple[Any, Any, Any, Any]:
        """X, y, weights and groups; the last two may be None."""
        if self.y is None:
            if not (isinstance(batch, tuple | list) and 2 <= len(batch) <= 4):
                raise TypeError("a batch must be a tuple (X, y), unless y names its target column")
            X, y, sample_weight, groups = (*batch, None, None)[:4]
            return X, y, sample_weight, groups
        frame = as_frame(batch)
        if frame is None:
            raise TypeError(f"y names columns, so a batch must be a data frame, not {type(batch)}")
        outputs = [self.y] if isinstance(self.y, str) else list(self.y)
        extras = (self.sample_weight, self.groups)
        taken = {*outputs, *filter(None, extras)}
        if absent := sorted(taken.difference(frame.columns)):
            raise ValueError(f"there is no column {', '.join(map(repr, absent))}")
        y = frame[self.y].to_native() if isinstance(self.y, str) else frame[outputs].to_native()
        sample_weight, groups = (name and frame[name].to_numpy() for name in extras)
        return frame.drop(list(taken)).to_native(), y, sample_weight, groups


@dataclass(frozen=True)
class Reader:
    """Adds one output of a batch to a reduction. It pickles, so that workers can hold one."""

    layout: Layout
    columns: Columns
    outputs: int
    output: int
    split: str
    owner: str

    def add(
        self, sums: Reduction, batch: Any, first_row: int, codes: Codes, n_jobs: int | None
    ) -> int:
        """Returns the number of rows in the batch."""
        X, y, sample_weight, groups = self.layout.parts(batch)
        x, matrix = self.columns.matrix(X, self.owner, codes), targets(y)[0]
        if matrix.shape[1] != self.outputs:
            raise ValueError(f"y has {matrix.shape[1]} columns, but began with {self.outputs}")
        if (groups is not None) != (self.split == "groups"):
            raise ValueError("groups must come with every batch or with none")
        keys = None if groups is None else group_keys(groups)
        if self.split == "blocks":
            keys = np.arange(first_row, first_row + len(x), dtype=np.float64)[:, None]
        target = matrix[:, self.output : self.output + 1]
        sums.add((x, target, weights(sample_weight, len(x)), keys), n_jobs)
        return len(x)


def training_from(
    first: Any,
    layout: Layout,
    cv: Any,
    learn_columns: Callable[[Any], Columns],
    owner: str,
    source: Callable[[Reader, Codes], Any],
) -> Training:
    """The rows of `source`, whose batches look like `first`."""
    X, y, _, groups = layout.parts(first)
    if not isinstance(cv, str) or cv not in ("auto", "blocks"):
        raise ValueError('for data in files or batches, cv must be "auto" or "blocks"')
    if cv == "blocks" and groups is not None:
        raise ValueError('for data in files or batches, cv="blocks" cannot go with groups')
    split = "blocks" if cv == "blocks" else "random" if groups is None else "groups"
    columns, (_, outputs, flat), codes = learn_columns(X), targets(y), Codes()
    if isinstance(layout.y, str):
        outputs = [layout.y]

    def rows(output: int) -> Any:
        return source(Reader(layout, columns, len(outputs), output, split, owner), codes)

    return Training(columns, outputs, flat, split, rows, codes)


def blame(name: str, error: Exception) -> Exception:
    """The error again, naming the batch."""
    kind = next((k for k in (TypeError, OSError) if isinstance(error, k)), ValueError)
    return kind(f"{name}: {error}")


def _is_dataset(X: Any) -> bool:
    module = sys.modules.get("pyarrow.dataset")
    return module is not None and isinstance(X, module.Dataset)


def is_stream(X: Any, y: Any) -> bool:
    if isinstance(X, str | os.PathLike | Iterator) or _is_dataset(X):
        return True
    if hasattr(X, "shape"):
        return False
    return isinstance(X, Iterable) and (y is None or is_column_names(y))


class Stream:
    """Batches, each with a name for errors. Every reading must give the same number of rows."""

    def __init__(self, X: Any) -> None:
        self.rows: int | None = None
        self.source = X
        self.ahead: Iterator[tuple[str, Any]] | None = None
        if isinstance(X, str | os.PathLike):
            import pyarrow.dataset

            self.source = pyarrow.dataset.dataset(X, format="parquet", partitioning="hive")

    def require_rereading(self) -> None:
        if isinstance(self.source, Iterator):
            raise TypeError(
                "this fit reads the rows more than once, and an iterator can be read only once; "
                "pass a list of batches, a Parquet path, or an object whose __iter__ starts anew"
            )

    def _read(self) -> Iterator[tuple[str, Any]]:
        name = "batch 0"
        try:
            if not _is_dataset(self.source):
                for number, batch in enumerate(self.source):
                    yield name, batch
                    name = f"batch {number + 1}"
                return
            from sievefit._tables.parquet import pieces

            for name, read in pieces(self.source):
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


@dataclass(frozen=True)
class StreamSource:
    """One output of a stream, as the core reads it."""

    stream: Stream
    reader: Reader
    codes: Codes
    n_jobs: int | None
    progress: Progress | None

    def reduce(self, sums: Reduction) -> Reduction:
        rows = 0
        for name, batch in self.stream:
            try:
                rows += self.reader.add(sums, batch, rows, self.codes, self.n_jobs)
            except (TypeError, ValueError) as error:
                raise blame(name, error) from error
            if self.progress:
                self.progress("rows", rows, self.stream.rows)
        if self.stream.rows not in (None, rows):
            raise ValueError(
                f"the source gave {self.stream.rows} rows and then {rows}; "
                "it must give the same rows each time that it is read"
            )
        self.stream.rows = rows
        return sums
