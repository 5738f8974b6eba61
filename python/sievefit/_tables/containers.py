"""Any table in memory, behind one interface."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sievefit._tables.values import dense
from sievefit._tables.vectors import Distinct, Vector, is_instance, vector_of

# The name under which Arrow and Parquet carry an index that pandas does not show as a column.
_is_hidden_index = re.compile(r"__index_level_\d+__").fullmatch


class Table:
    """Columns of equal length, held as a list."""

    def __init__(self, labels: list[Any] | None, columns: Any, rows: int) -> None:
        self.labels = labels
        """None if the columns have only positions."""
        self.native = columns
        self.rows = rows
        self._distinct: dict[int, Distinct] = {}

    @property
    def width(self) -> int:
        return len(self.native if self.labels is None else self.labels)

    def column(self, k: int) -> Any:
        """Column k in its library's own type."""
        return self.native[k]

    def vector(self, k: int, exact: bool) -> Vector:
        vector = self._distinct.get(k) or vector_of(self.column(k), "a column of X", exact)
        if isinstance(vector, Distinct):
            self._distinct[k] = vector
        return vector

    @cached_property
    def block(self) -> NDArray[Any] | None:
        """The whole table as one array, if it is quick to see that all are plain numbers."""
        return None

    def cells(self) -> Sequence[Sequence[Any]] | None:
        """The rows as Python values, if for a few rows that is quicker than by columns."""
        return None

    def take(self, places: Sequence[int]) -> "Table":
        """Some of the columns, which must have labels."""
        labels = self.labels and [self.labels[k] for k in places]
        return Table(labels, [self.column(k) for k in places], self.rows)


class _Array(Table):
    @property
    def width(self) -> int:
        return int(self.native.shape[1])

    def column(self, k: int) -> Any:
        return self.native[:, k]

    @cached_property
    def block(self) -> NDArray[Any] | None:
        return self.native if self.native.dtype.kind in "biuf" else None

    def cells(self) -> Sequence[Sequence[Any]] | None:
        return self.native.tolist() if self.native.dtype.kind in "OU" else None


class _Records(Table):
    """A list of mappings. A key that a row lacks is missing there."""

    def column(self, k: int) -> Any:
        label = (self.labels or [])[k]
        return np.fromiter((row.get(label) for row in self.native), object, self.rows)

    def cells(self) -> Sequence[Sequence[Any]] | None:
        return [[row.get(label) for label in self.labels or []] for row in self.native]


class _Pandas(Table):
    def column(self, k: int) -> Any:
        return self.native.iloc[:, k]

    @cached_property
    def block(self) -> NDArray[Any] | None:
        types = set(self.native.dtypes)
        if not all(isinstance(each, np.dtype) and each.kind in "biuf" for each in types):
            return None
        # Floats would round the large integers of a mixed frame.
        mixed = len(types) > 1 and any(each.kind in "iu" and each.itemsize == 8 for each in types)
        return None if mixed else np.asarray(self.native.to_numpy(np.result_type(*types, bool)))

    def cells(self) -> Sequence[Sequence[Any]] | None:
        return self.native.to_numpy(dtype=object).tolist()  # type: ignore[no-any-return]

    def take(self, places: Sequence[int]) -> Table:
        return as_table(self.native.iloc[:, list(places)])


class _Polars(Table):
    def column(self, k: int) -> Any:
        return self.native.to_series(k)

    def cells(self) -> Sequence[Sequence[Any]] | None:
        return self.native.rows()  # type: ignore[no-any-return]


def _as_record(row: Any) -> Any:
    """A row that has labels as a mapping, or else None. `itertuples` renames awkward ones to _1."""
    if is_instance(row, "pandas", "Series"):
        return row.to_dict()
    if isinstance(row, tuple) and (fields := getattr(row, "_fields", None)):
        renamed = any(name.startswith("_") for name in fields)
        return None if renamed else dict(zip(fields, row, strict=True))
    return row if isinstance(row, Mapping) else None


def is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and _as_record(X[0]) is not None


def _of_mapping(X: Mapping[Any, Any]) -> Table:
    """One row, or else a column for each key."""
    lengths = {
        len(each) if hasattr(each, "__len__") and not isinstance(each, str | bytes) else None
        for each in X.values()
    }
    if None in lengths or not lengths:
        return _Records(list(X), [X], 1)
    if len(lengths) > 1:
        raise ValueError(f"the columns of X differ in length: {sorted(map(str, lengths))}")
    return Table(list(X), list(X.values()), lengths.pop() or 0)


def as_frame(X: Any) -> Table | None:
    """`X` as a table, if its columns have labels."""
    if isinstance(X, Table):
        return X
    if isinstance(X, np.ndarray):
        names = X.dtype.names
        return Table(list(names), [X[name] for name in names], len(X)) if names else None
    if is_instance(X, "pandas", "DataFrame"):
        return _Pandas(X.columns.tolist(), X, len(X))
    # SciPy's DOK matrices are dictionaries too.
    if isinstance(X, Mapping):
        return None if issparse(X) else _of_mapping(X)
    if isinstance(X, list | tuple):
        if is_records(X):
            rows = X if isinstance(X[0], Mapping) else [_as_record(row) for row in X]
            return _Records(list({key: None for row in rows for key in row}), rows, len(X))
        if not (X and is_instance(X[0], "pyarrow", "RecordBatch")):
            return None
        import pyarrow

        X = pyarrow.Table.from_batches(X)
    if is_instance(X, "polars", "DataFrame"):
        if any(map(_is_hidden_index, X.columns)):
            X = X.drop(list(filter(_is_hidden_index, X.columns)))
        return _Polars(X.columns, X, X.height)
    if is_instance(X, "polars", "LazyFrame"):
        return as_frame(X.collect())
    if is_instance(X, "pyarrow", "Table", "RecordBatch"):
        X = X.select([k for k, name in enumerate(X.column_names) if not _is_hidden_index(name)])
        return Table(X.column_names, X.columns, X.num_rows)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return as_frame(frame.to_arrow()) if isinstance(frame, nw.DataFrame) else None


def as_table(X: Any, name: str = "X") -> Table:
    if (frame := as_frame(X)) is not None:
        return frame
    array = dense(X.toarray() if issparse(X) and name == "X" else X, name)
    if array.ndim != 2:
        raise ValueError(
            f"{name} must have two dimensions, not shape {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it has one column, or X.reshape(1, -1) if it is one row."
        )
    return _Array(None, array, len(array))
