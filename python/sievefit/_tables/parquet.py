"""A pyarrow dataset in pieces of bounded size."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

# The values in a batch: large enough to hide Python's share, small enough to stay near the cache.
_VALUES = 1 << 22


def _tables(fragment: Any, dataset: Any, columns: list[str]) -> Iterator[Any]:
    parquet = isinstance(fragment, ds.ParquetFileFragment)
    # pyarrow would fill a column that a file lacks with nulls.
    held = {*fragment.physical_schema.names, *ds.get_partition_keys(fragment.partition_expression)}
    if absent := [name for name in columns if name not in held]:
        raise ValueError(f"it lacks the columns {', '.join(map(repr, absent))}")
    # One row group at a time: a scan of a whole file reads ahead without limit.
    for piece in fragment.split_by_row_group() if parquet else [fragment]:
        batches = piece.to_batches(
            schema=dataset.schema, columns=columns, batch_size=max(_VALUES // len(columns), 1024)
        )
        yield from (pa.Table.from_batches([batch]) for batch in batches)


def pieces(dataset: Any) -> Iterator[tuple[str, Callable[[], Iterator[Any]]]]:
    """Each file's name, and a function that reads it as tables. A pandas index is left out."""
    index = (dataset.schema.pandas_metadata or {}).get("index_columns", [])
    columns = [name for name in dataset.schema.names if name not in index]
    for number, fragment in enumerate(dataset.get_fragments()):
        name = f"file {fragment.path}" if hasattr(fragment, "path") else f"fragment {number}"
        yield name, partial(_tables, fragment, dataset, columns)
