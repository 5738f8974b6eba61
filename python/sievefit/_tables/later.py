"""Files and batches that are given to a fitted model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from sievefit._tables.batches import Layout
from sievefit._tables.stream import Stream, blame, is_files
from sievefit._tables.training import weights
from sievefit._tables.values import Floats
from sievefit._tables.vectors import is_instance
from sievefit._wording import counted

Result = TypeVar("Result")


def _is_table(value: Any) -> bool:
    """As opposed to a row or a cell."""
    if shape := getattr(value, "shape", ()):
        return len(shape) == 2 or (isinstance(value, np.ndarray) and bool(value.dtype.names))
    if isinstance(value, Mapping):
        first = next(iter(value.values()), None)
        return hasattr(first, "__len__") and not isinstance(first, str | bytes)
    return is_instance(value, "polars", "LazyFrame")


def _has_target(batch: Any) -> bool:
    """Whether it is `(X, y)`, perhaps with weights and groups, and not a few rows."""
    if not (isinstance(batch, tuple | list) and 2 <= len(batch) <= 4):
        return False
    X = batch[0]
    if isinstance(X, list | tuple):
        return len(X) > 0 and isinstance(X[0], list | tuple | Mapping | np.ndarray)
    return _is_table(X)


def is_batches(X: Any) -> bool:
    """Whether X is files or batches. With no y to tell by, a list goes by its first item."""
    if not isinstance(X, list | tuple):
        if is_files(X) or isinstance(X, Iterator):
            return True
        is_whole = isinstance(X, Mapping) or hasattr(type(X), "__array__") or hasattr(X, "shape")
        if is_whole or not isinstance(X, Iterable):
            return False
        if not hasattr(X, "__getitem__"):
            return True
    first = next(iter(X), None)
    return _is_table(first) or _has_target(first)


def require_in_memory(X: Any, taker: str, remedy: str) -> None:
    if is_batches(X):
        raise TypeError(f"{taker} takes one table in memory, not files or batches; {remedy}")


def each_batch(stream: Stream, work: Callable[[Any], Result]) -> Iterator[Result]:
    """`work` on each batch. An error names the batch."""
    for name, batch in stream:
        try:
            yield work(batch)
        except (TypeError, ValueError) as error:
            raise blame(name, error) from error


def each_table(X: Any, work: Callable[[Any], Result]) -> Iterator[Result]:
    """`work` on the X of each batch."""
    return each_batch(Stream(X), lambda batch: work(batch[0] if _has_target(batch) else batch))


def scored(
    predict: Callable[[Any], Any], read: Callable[[Any], Any], layout: Layout, batch: Any
) -> tuple[Any, Any, Floats]:
    """A batch's `read(y)`, predictions and weights."""
    table, y, sample_weight, _ = layout.parts(batch)
    truth = read(y)
    weight: Any = weights(1.0 if sample_weight is None else sample_weight, table.rows)
    for name, values in {"y": truth, "sample_weight": weight}.items():
        if len(values) != table.rows:
            raise ValueError(f"X has {counted(table.rows, 'row')}, but {name} has {len(values):,}")
    return truth, predict(table), np.ravel(weight)


def some_rows(matrices: Iterable[Floats], width: int, most: int) -> Floats:
    """Up to `most` rows in their order, each as likely as any other to be among them."""
    rng = np.random.default_rng(0)
    parts: list[Floats] = [np.empty((0, width))]
    lots, rows, limit = [np.empty(0)], 0, 1.0

    def lowest() -> tuple[Floats, Any]:
        drawn = np.concatenate(lots)
        kept = np.sort(np.argsort(drawn)[:most])
        return np.concatenate(parts)[kept], drawn[kept]

    for x in matrices:
        drawn = rng.random(len(x))
        parts.append(x[drawn < limit])
        lots.append(drawn[drawn < limit])
        if (rows := rows + len(lots[-1])) > 2 * most:
            sample, drawn = lowest()
            parts, lots, rows, limit = [sample], [drawn], most, float(drawn.max())
    return lowest()[0]
