"""Training rows that arrive in batches: from Parquet files, Dask, or any iterable."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from sievefit._sievefit import Reduction
from sievefit._tables.columns import Columns, places_of
from sievefit._tables.containers import Table, as_frame, as_table, is_records
from sievefit._tables.learner import Learner, ReadingChanged, Wishes, count
from sievefit._tables.stream import Stream, blame, is_files
from sievefit._tables.tally import Tally
from sievefit._tables.training import Target, Training, group_keys, weights, with_outputs
from sievefit._wording import counted


class Progress(Protocol):
    def __call__(
        self, stage: str, done: int, total: int | None, error: float | None = None
    ) -> object: ...


def is_column_names(y: Any) -> bool:
    listed = isinstance(y, list | tuple) and len(y) > 0 and all(isinstance(n, str) for n in y)
    return listed or isinstance(y, str)


def is_stream(X: Any, y: Any) -> bool:
    if is_files(X) or isinstance(X, Iterator):
        return True
    if hasattr(X, "shape") or not isinstance(X, Iterable) or isinstance(X, Mapping):
        return False
    if isinstance(X, list | tuple) and X and y is not None:
        # A list of rows is one table, even if its y is a list of text.
        first = X[0]
        if isinstance(first, list | tuple | np.ndarray):
            return False
        if is_records(X) and not any(np.ndim(value) for value in first.values()):
            return False
    return y is None or is_column_names(y)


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
                raise TypeError(
                    f"{name} must name a column, like y"
                    if self.y is not None
                    else f"{name} must name a column, like y, or come in each batch after X and y"
                )

    def parts(self, batch: Any) -> tuple[Table, Any, Any, Any]:
        """X, y, weights and groups; the last two may be None."""
        if self.y is None:
            if not (isinstance(batch, tuple | list) and 2 <= len(batch) <= 4):
                raise TypeError("a batch must be a tuple (X, y), unless y names its target column")
            X, y, sample_weight, groups = (*batch, None, None)[:4]
            return as_table(X), y, sample_weight, groups
        frame = as_frame(batch)
        if frame is None:
            raise TypeError(f"y names columns, so a batch must be a data frame, not {type(batch)}")
        outputs = [self.y] if isinstance(self.y, str) else list(self.y)
        extras = (self.sample_weight, self.groups)
        names = [*outputs, *(name for name in extras if name is not None)]
        places = dict(
            zip(names, places_of(names, frame.labels or [], "there is no column"), strict=True)
        )
        if isinstance(self.y, str):
            y = frame.column(places[self.y])
        else:
            y = frame.take([places[name] for name in outputs])
        sample_weight, groups = (None if n is None else frame.column(places[n]) for n in extras)
        rest = sorted(set(range(frame.width)).difference(places.values()))
        return frame.take(rest), y, sample_weight, groups


def named_parts(
    X: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> tuple[Any, Any, Any, Any]:
    """The arguments for a table in memory, taken out of X if y is the name of a column."""
    if not isinstance(y, str):
        return X, y, sample_weight, groups
    if (frame := as_frame(X)) is None:
        raise ValueError(f"y is the name {y!r}, but the columns of X have no names")
    return Layout(y, sample_weight, groups).parts(frame)


@dataclass
class Findings:
    """What the first pass learns of the columns."""

    tallies: list[Tally] = field(default_factory=list)
    refusal: Exception | None = None
    """Why a batch did not suit the provisional reading. Another reading may suit them all."""

    def merge(self, other: "Findings") -> None:
        """Leaves `other` as it is."""
        self.tallies = self.tallies or [Tally() for _ in other.tallies]
        for tally, more in zip(self.tallies, other.tallies, strict=False):
            tally.merge(more)
        self.refusal = self.refusal or other.refusal

    def settle(self, learner: Learner) -> None:
        learner.settle(self.tallies)
        if self.refusal:
            raise self.refusal


@dataclass(frozen=True)
class Reader:
    """Adds one output of a batch to a reduction. It pickles, so that workers can hold one."""

    layout: Layout
    columns: Columns
    outputs: int
    output: int | None
    """None for all of them, as the last columns of X."""
    split: str
    owner: str
    target: Target

    def add(
        self,
        sums: Reduction,
        named_batch: tuple[str, Any],
        first_row: int,
        findings: Findings | None,
        n_jobs: int | None,
    ) -> int:
        """Returns the number of rows in the batch."""
        name, batch = named_batch
        try:
            table, y, sample_weight, groups = self.layout.parts(batch)
            if findings is not None:
                findings.merge(Findings(count(self.columns, table, self.owner)))
                self._refuse_new_columns(table)
            try:
                x = self.columns.matrix(table, self.owner)
            except ValueError as error:
                if findings is None:
                    raise
                findings.refusal = findings.refusal or blame(name, error)
                return table.rows
            keys = self._keys(groups, first_row, len(x))
            matrix, k = self._targets(y), self.output or 0
            if self.output is None and len(matrix) == len(x):
                x = with_outputs(x, matrix)
            sums.add((x, matrix[:, k : k + 1], weights(sample_weight, len(x)), keys), n_jobs)
        except (TypeError, ValueError) as error:
            raise blame(name, error) from error
        return len(x)

    def _refuse_new_columns(self, table: Table) -> None:
        if table.labels and table.width > len(self.columns.names):
            labels = list(map(str, table.labels))
            places_of(labels, self.columns.labels or [], "the rows before it lack the columns")

    def _targets(self, y: Any) -> Any:
        matrix = self.target(y).matrix
        if matrix.shape[1] != self.outputs:
            found = counted(matrix.shape[1], "column")
            raise ValueError(f"y has {found}, but began with {self.outputs}")
        return matrix

    def _keys(self, groups: Any, first_row: int, rows: int) -> Any:
        if (groups is not None) != (self.split == "groups"):
            raise ValueError("groups must come with every batch or with none")
        if self.split == "blocks":
            return np.arange(first_row, first_row + rows, dtype=np.float64)[:, None]
        return None if groups is None else group_keys(groups)


def training_from(
    first: Any,
    layout: Layout,
    cv: Any,
    wishes: Wishes,
    owner: str,
    target: Target,
    source: Callable[[Reader, Learner], Any],
) -> Training:
    """The rows of `source`, whose batches look like `first`."""
    table, y, _, groups = layout.parts(first)
    if not isinstance(cv, str) or cv not in ("auto", "blocks"):
        raise ValueError('for data in files or batches, cv must be "auto" or "blocks"')
    if cv == "blocks" and groups is not None:
        raise ValueError('for data in files or batches, cv="blocks" cannot go with groups')
    split = "blocks" if cv == "blocks" else "random" if groups is None else "groups"
    learner = Learner(table, wishes, owner, is_all=False)
    if layout.y is None:
        _, outputs, flat = target(y)
    else:
        flat = isinstance(layout.y, str)
        outputs = [layout.y] if isinstance(layout.y, str) else list(layout.y)

    def rows(output: int | None = None) -> Any:
        reader = Reader(layout, learner.columns, len(outputs), output, split, owner, target)
        return source(reader, learner)

    return Training(learner, outputs, flat, split, rows, target, rows, lambda: target(y).matrix)


@dataclass(frozen=True)
class StreamSource:
    """One output of a stream, as the core reads it."""

    stream: Stream
    reader: Reader
    learner: Learner
    n_jobs: int | None
    progress: Progress | None

    def reduce(self, sums: Reduction) -> Reduction:
        rows, findings = 0, Findings() if self.learner.tallies is None else None
        for batch in self.stream:
            rows += self.reader.add(sums, batch, rows, findings, self.n_jobs)
            if self.progress:
                self.progress("rows", rows, self.stream.rows)
        if self.stream.rows not in (None, rows):
            raise ValueError(
                f"the source gave {counted(self.stream.rows or 0, 'row')} and then {rows:,}; "
                "it must give the same rows each time that it is read"
            )
        self.stream.rows = rows
        try:
            if findings is not None:
                findings.settle(self.learner)
        except ReadingChanged as change:
            if not isinstance(self.stream.source, Iterator):
                raise
            raise ValueError(
                f"column {change.args[0]!r} changes its type after the first batch, and an "
                "iterator can be read only once; give it one type, or pass a list of batches"
            ) from None
        return sums
