"""Dask arrays and data frames: workers sum their partitions, and only sums reach the client."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.dataframe.dispatch import concat

from sievefit._sievefit import Reduction
from sievefit._tables import later
from sievefit._tables.batches import Findings, Layout, Progress, Reader, is_column_names
from sievefit._tables.learner import Learner
from sievefit._tables.training import require
from sievefit._tables.values import Floats
from sievefit._wording import counted

_Partial = tuple[Reduction, Findings]
_FAN_IN = 4
# The steps of a Dask frame that leave rows in the order of their arrival.
_UNORDERED = ("DiskShuffle", "P2PShuffle", "HashJoinP2P")
# A partition's rows are numbered from its index times this, which keeps them in order.
_ROWS_PER_PARTITION = 1 << 32


def _by_rows(collection: Any) -> Any:
    if not isinstance(collection, da.Array):
        return collection
    return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))


def example(collection: Any) -> Any:
    """The collection's columns and types, with no rows."""
    if isinstance(collection, da.Array):
        return np.zeros((0, *collection.shape[1:]), collection.dtype)
    return collection._meta


def _delayed(collection: Any) -> list[Any]:
    # Optimised apart, two views of one frame would be split and shuffled in different ways.
    parts = collection.to_delayed(optimize_graph=False)
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _lined_up(values: Any, X: Any, name: str) -> Any:
    """`values` as a collection with the partitions of `X`."""
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]) and not hasattr(values, "divisions"):
        values = da.asarray(values)
        if values.shape[:1] != X.shape[:1]:
            rows = counted(X.shape[0], "row")
            raise ValueError(f"X has {rows}, but {name} has shape {values.shape}")
        values = values.rechunk({0: X.chunks[0]})
    if not dask.is_dask_collection(values):
        raise TypeError(f"{name} must be a Dask collection with the partitions of X, or a column")
    return _by_rows(values)


def partitions(X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Layout, Any, list[Any]]:
    """The layout of the batches, one with no rows, and the delayed batches themselves."""
    require(y)
    X = _by_rows(X)
    if is_column_names(y):
        if isinstance(X, da.Array):
            raise TypeError("y names columns, so X must be a data frame, not a Dask array")
        return Layout(y, sample_weight, groups), example(X), _delayed(X.optimize())
    given = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
    lined = {name: _lined_up(each, X, name) for name, each in given.items() if each is not None}
    parts = {name: _delayed(each) for name, each in lined.items()}
    for name, each in parts.items():
        if len(each) != len(parts["X"]):
            ours = counted(len(parts["X"]), "partition")
            raise ValueError(f"X has {ours}, but {name} has {len(each):,}")
    batches = zip(*(parts.get(name, [None] * len(parts["X"])) for name in given), strict=True)
    return Layout(None, None, None), (example(X), example(lined["y"]), None, groups), [*batches]


def _sum_partition(
    empty: Reduction, reader: Reader, is_first: bool, number: int, batch: Any
) -> _Partial:
    sums, findings = empty.copy(), Findings()
    named = f"partition {number}", batch
    reader.add(sums, named, number * _ROWS_PER_PARTITION, findings if is_first else None, 1)
    return sums, findings


def _merge(*partials: _Partial) -> _Partial:
    """Leaves its arguments as they are, since Dask may use them again after losing a worker."""
    sums, findings = partials[0][0].copy(), Findings()
    for other, _ in partials[1:]:
        sums.merge(other)
    for _, more in partials:
        findings.merge(more)
    return sums, findings


@dataclass(frozen=True)
class DaskSource:
    """One output of a Dask collection, as the core reads it."""

    batches: list[Any]
    reader: Reader
    learner: Learner
    progress: Progress | None

    def reduce(self, empty: Reduction) -> Reduction:
        if self.progress:
            self.progress("partitions", 0, len(self.batches))
        is_first = self.learner.tallies is None
        shared = [dask.delayed(each, traverse=False) for each in (empty, self.reader)]
        level = [
            dask.delayed(_sum_partition)(*shared, is_first, number, batch)
            for number, batch in enumerate(self.batches)
        ]
        while len(level) > 1:
            starts = range(0, len(level), _FAN_IN)
            level = [dask.delayed(_merge)(*level[k : k + _FAN_IN]) for k in starts]
        sums, findings = level[0].compute(optimize_graph=False)
        if is_first:
            findings.settle(self.learner)
        if self.progress:
            self.progress("partitions", len(self.batches), len(self.batches))
        return sums  # type: ignore[no-any-return]


def _order_varies(frame: Any) -> bool:
    steps = frame.optimize(fuse=False).expr.walk()
    return any(type(step).__name__ in _UNORDERED for step in steps)


def lazily(method: Callable[[Any], Any], shape: tuple[int, ...], X: Any) -> Any:
    """A Dask array of `method` on each partition of `X`. `shape` is that of one row's result."""
    X = _by_rows(X)
    is_array = isinstance(X, da.Array)
    if not is_array and _order_varies(X):
        warnings.warn(
            "Dask shuffles the rows of X into a new order each time that it computes them, so "
            "these results may not line up with them; pass X.persist(), whose order is fixed",
            stacklevel=5,
        )
    # A frame is optimised as it is when computed, so that the two can share their work.
    parts = _delayed(X if is_array else X.optimize())
    lengths = X.chunks[0] if is_array else (np.nan,) * len(parts)
    shared = dask.delayed(partial(method), traverse=False)
    blocks = [
        da.from_delayed(shared(part), (length, *shape), meta=np.empty((0, *shape)))
        for part, length in zip(parts, lengths, strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def scored(
    predict: Callable[[Any], Any], read: Callable[[Any], Any], X: Any, y: Any, sample_weight: Any
) -> list[Floats]:
    """`read(y)`, its predictions and the weights, computed together so that their rows pair up."""
    layout, _, batches = partitions(X, y, sample_weight, None)
    shared = [
        dask.delayed(each, traverse=False) for each in (partial(predict), partial(read), layout)
    ]
    tasks = [dask.delayed(later.scored)(*shared, batch) for batch in batches]
    each = dask.compute(*tasks, optimize_graph=False)
    return [np.concatenate(arrays) for arrays in zip(*each, strict=True)]


def on_targets(work: Callable[[Any], Any], X: Any, y: Any) -> list[Any]:
    """`work` on each partition's y."""
    layout, _, batches = partitions(X, y, None, None)
    shared = dask.delayed(layout, traverse=False)
    # Where y is a collection of its own, X need not be computed.
    each = [batch[1] if layout.y is None else shared.parts(batch)[1] for batch in batches]
    return list(dask.compute(*map(dask.delayed(work), each), optimize_graph=False))


def _thinned(part: Any, rows: int) -> Any:
    return part[:: max(len(part) // rows, 1)]


def some_rows(X: Any, rows: int) -> Any:
    """About `rows` rows, spread over all partitions."""
    parts = _delayed(_by_rows(X))
    tasks = [dask.delayed(_thinned)(part, -(-rows // len(parts))) for part in parts]
    each = dask.compute(*tasks, optimize_graph=False)
    return np.concatenate(each) if isinstance(X, da.Array) else concat(each)
