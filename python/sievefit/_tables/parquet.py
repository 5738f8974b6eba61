"""Parquet files, or a pyarrow dataset, in pieces of bounded size."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs

from sievefit._tables.text import FLAGS, read_text

# The values in a batch: large enough to hide Python's share, small enough to stay near the cache.
_VALUES = 1 << 22
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


def _natural(fragment: Any) -> list[Any]:
    """Puts part.2 before part.10."""
    parts = re.split(r"([0-9]+)", fragment.path)
    return [int(part) if k % 2 else part for k, part in enumerate(parts)]


def _folder_keys(path: str, root: str) -> dict[str, str | None]:
    """The key=value folders between `root` and a file."""
    folders = (each.partition("=") for each in path.removeprefix(root).split("/")[:-1])
    return {
        unquote(key): None if value == _NULL_KEY else unquote(value)
        for key, equals, value in folders
        if equals
    }


def _typed_keys(texts: set[str], pandas_type: str | None) -> dict[str, Any]:
    """What each folder's value was before it became text: they all convert, or none does."""
    values = {text: read_text(text) for text in texts}
    if pandas_type == "unicode" or len(set(values.values())) < len(values):
        return {}
    if all(text.lower() in FLAGS for text in texts):
        return {text: bool(value) for text, value in values.items()}
    sorts = {float if isinstance(value, int) else type(value) for value in values.values()}
    return values if len(sorts) == 1 and str not in sorts else {}


def _pandas_types(schema: Any) -> dict[str, str]:
    columns = (schema.pandas_metadata or {}).get("columns", [])
    return {each["field_name"]: each["pandas_type"] for each in columns}


def _tables(fragment: Any, schema: Any | None, keys: dict[str, Any]) -> Iterator[Any]:
    """A file's rows, without any pandas index. `schema` is that of the user's own dataset."""
    own = fragment.physical_schema
    if schema is not None:
        # pyarrow would fill a column that a file lacks with nulls.
        held = {*own.names, *ds.get_partition_keys(fragment.partition_expression)}
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        if absent := [name for name in schema.names if name not in held and name not in index]:
            raise ValueError(f"it lacks the columns {', '.join(map(repr, absent))}")
    parquet = isinstance(fragment, ds.ParquetFileFragment)
    scanned = own if schema is None else schema
    if parquet:
        # Each file keeps its own types, since the reading of a column allows for them all.
        fields = [own.field(each.name) if each.name in own.names else each for each in scanned]
        scanned = pa.schema(fields, own.metadata)
    index = (scanned.pandas_metadata or {}).get("index_columns", [])
    columns = [name for name in scanned.names if name not in index]
    categories = [name for name, kind in _pandas_types(own).items() if kind == "categorical"]
    size = max(_VALUES // max(len(columns), 1), 1024)
    # One row group at a time: a scan of a whole file reads ahead without limit.
    for piece in fragment.split_by_row_group() if parquet else [fragment]:
        for batch in piece.to_batches(schema=scanned, columns=columns, batch_size=size):
            arrays = dict(zip(columns, batch.columns, strict=True))
            for key in (key for key in keys if key not in arrays and key not in index):
                arrays[key] = pa.repeat(keys[key], len(batch))
            # Parquet keeps only categories of text as such.
            for name in arrays.keys() & categories:
                arrays[name] = arrays[name].dictionary_encode()
            yield pa.table(arrays)


def _hive_keys(fragments: list[Any], root: str) -> list[dict[str, Any]]:
    """The value of each partition column in each file."""
    keys = [_folder_keys(fragment.path, root) for fragment in fragments]
    names = {name for each in keys for name in each}
    types = _pandas_types(fragments[0].physical_schema) if names else {}
    for name in names:
        texts = {text for each in keys if (text := each.get(name)) is not None}
        values = _typed_keys(texts, types.get(name))
        for each in (each for each in keys if name in each):
            each[name] = values.get(each[name] or "", each[name])
    return keys


def pieces(source: Any) -> list[tuple[str, Callable[[], Iterator[Any]]]]:
    """Each file's name, and a function that reads it as tables."""
    if isinstance(source, ds.Dataset):
        fragments, schema = list(source.get_fragments()), source.schema
        keys: list[dict[str, Any]] = [{}] * len(fragments)
    else:
        path = os.fspath(source)
        system, root = fs.FileSystem.from_uri(
            path if "://" in path else os.path.abspath(os.path.expanduser(path))
        )
        files = ds.dataset(root, filesystem=system, format="parquet", schema=pa.schema([]))
        fragments, schema = sorted(files.get_fragments(), key=_natural), None
        keys = _hive_keys(fragments, root)
    return [
        (
            f"file {fragment.path}" if hasattr(fragment, "path") else f"fragment {number}",
            partial(_tables, fragment, schema, keys[number]),
        )
        for number, fragment in enumerate(fragments)
    ]
