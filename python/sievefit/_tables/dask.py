"""Dask arrays and data frames: workers sum their partitions, and only sums reach the client."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.array as da
import dask.bag as db
import numpy as np
from dask.dataframe.utils import meta_nonempty

from sievefit._sievefit import Reduction
from sievefit._tables.batches import Layout, Progress, Reader, blame, is_column_names
from sievefit._tables.values import Codes

_Partial = tuple[Reduction, Codes]
# A partition's rows are numbered from its index times this, which keeps them in order.
_ROWS_PER_PARTITION = 1 << 32


def _by_rows(array: Any) -> Any:
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def _example(collection: Any) -> Any:
    """A small stand-in with the collection's columns and types."""
    if isinstance(collection, da.Array):
        return np.zeros((1, *collection.shape[1:]), collection.dtype)
    return meta_nonempty(collection._meta)


def _parts(values: Any, X: Any, name: str) -> list[Any]:
    """The delayed partitions of `values`, which must line up with those of `X`."""
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]) and not hasattr(values, "divisions"):
        values = da.asarray(values)
        if values.shape[:1] != X.shape[:1]:
            raise ValueError(f"X has {X.shape[0]} rows, but {name} has shape {values.shape}")
        values = values.rechunk({0: X.chunks[0]})
    if not dask.is_dask_collection(values):
        raise TypeError(f"{name} must be a Dask collection with the partitions of X, or a column")
    if isinstance(values, da.Array):
        values = _by_rows(values)
    if values.npartitions != X.npartitions:
        raise ValueError(f"X has {X.npartitions} partitions, but {name} has {values.npartitions}")
    parts = values.to_delayed()
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def partitions(X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Layout, Any, list[Any]]:
    """The layout of the batches, a stand-in for one, and the delayed batches themselves."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if is_column_names(y):
        return Layout(y, sample_weight, groups), _example(X), _parts(X, X, "X")
    X = _by_rows(X) if isinstance(X, da.Array) else X
    given = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
    parts = [
        [None] * X.npartitions if values is None else _parts(values, X, name)
        for name, values in given.items()
    ]
    target = _example(y if dask.is_dask_collection(y) else da.asarray(y))
    return (
        Layout(None, None, None),
        (_example(X), target, None, groups),
        [*zip(*parts, strict=True)],
    )


def _sum_partition(empty: Reduction, reader: Reader, number: int, batch: Any) -> list[_Partial]:
    sums, codes = empty.copy(), Codes()
    try:
        reader.add(sums, batch, number * _ROWS_PER_PARTITION, codes, 1)
    except (TypeError, ValueError) as error:
        raise blame(f"partition {number}", error) from error
    return [(sums, codes)]


def _merge(partials: Iterable[_Partial]) -> _Partial:
    """Leaves its arguments as they are, since Dask may use them again after losing a worker."""
    (first, first_codes), *rest = partials
    if not rest:
        return first, first_codes
    sums, codes = first.copy(), Codes(first_codes)
    for other, other_codes in rest:
        sums.merge(other)
        codes.of(other_codes)
    return sums, codes


@dataclass(frozen=True)
class DaskSource:
    """One output of a Dask collection, as the core reads it."""

    batches: list[Any]
    reader: Reader
    codes: Codes
    progress: Progress | None

    def reduce(self, empty: Reduction) -> Reduction:
        if self.progress:
            self.progress("partitions", 0, len(self.batches))
        shared = [dask.delayed(each, traverse=False) for each in (empty, self.reader)]
        leaves = [
            dask.delayed(_sum_partition)(*shared, number, batch)
            for number, batch in enumerate(self.batches)
        ]
        tree = db.from_delayed(leaves).reduction(_merge, _merge, split_every=4)
        # As a delayed value it runs on threads by default, where a bag would start processes.
        sums, codes = tree.to_delayed().compute()
        self.codes.of(codes)
        if self.progress:
            self.progress("partitions", len(self.batches), len(self.batches))
        return sums  # type: ignore[no-any-return]


def lazily(method: Callable[[Any], Any], X: Any) -> Any:
    """A Dask array of `method` on each partition of `X`."""
    X = _by_rows(X) if isinstance(X, da.Array) else X
    shape = method(_example(X)).shape[1:]
    lengths = X.chunks[0] if isinstance(X, da.Array) else (np.nan,) * X.npartitions
    shared = dask.delayed(partial(method), traverse=False)
    blocks = [
        da.from_delayed(shared(part), (length, *shape), meta=np.empty((0, *shape)))
        for part, length in zip(_parts(X, X, "X"), lengths, strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)
