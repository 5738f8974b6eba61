"""A tree of plain values as a checksummed safetensors file. docs/production.md has the format."""

import hashlib
import json
import math
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

VERSION = 1
_BLANK = "0" * 64
# A shorter list of finite numbers stays in the header.
_SHORT = 8


def _narrowest(values: list[Any]) -> NDArray[Any]:
    """The numbers in the smallest type that holds them exactly."""
    array = np.array(values)
    if array.dtype.kind != "f":
        return array.astype(np.min_scalar_type(array.max())) if array.min() >= 0 else array
    with np.errstate(over="ignore", under="ignore"):
        single = array.astype(np.float32)
    return single if np.array_equal(single, array, equal_nan=True) else array


def _hoist(tree: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """The tree as JSON, with long lists of numbers moved to `arrays`."""
    if isinstance(tree, dict):
        return {key: _hoist(value, arrays) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        if len(tree) <= _SHORT or set(map(type, tree)) not in ({float}, {int}):
            return [_hoist(value, arrays) for value in tree]
        arrays[name := str(len(arrays))] = _narrowest(list(tree))
        return {"$array": name}
    if isinstance(tree, float) and not math.isfinite(tree):
        return {"$float": str(tree)}
    return tree


def _lower(tree: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(tree, list):
        return [_lower(value, arrays) for value in tree]
    if not isinstance(tree, dict):
        return tree
    if "$array" in tree:
        # Each array is taken once, so a file cannot unpack to more than its size.
        return arrays.pop(tree["$array"]).ravel().tolist()
    if "$float" in tree:
        return float(tree["$float"])
    return {key: _lower(value, arrays) for key, value in tree.items()}


def pack(tree: Any) -> bytes:
    arrays: dict[str, NDArray[Any]] = {}
    manifest = {"sha256": _BLANK, "version": VERSION, "content": _hoist(tree, arrays)}
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":"))
    blank: bytes = safetensors.numpy.save(arrays, metadata={"sievefit": text})
    return blank.replace(_BLANK.encode(), hashlib.sha256(blank).hexdigest().encode(), 1)


def unpack(data: bytes) -> Any:
    """The tree. Any damage raises `ValueError`."""
    if len(data) > 8 and not b'{"__metadata__":{"sievefit":'.startswith(data[8:36]):
        raise ValueError("this is not a sievefit model file, or its header is damaged")
    end = 8 + int.from_bytes(data[:8], "little")
    if end > len(data):
        raise ValueError("the model file is cut short (truncated), or its header is damaged")
    try:
        header = json.loads(data[8:end])
        manifest = json.loads(header.pop("__metadata__")["sievefit"])
        size = end + max((entry["data_offsets"][1] for entry in header.values()), default=0)
        digest, version = manifest["sha256"], int(manifest["version"])
        blank = data.replace(digest.encode(), _BLANK.encode(), 1)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise ValueError("the model file is damaged: its header cannot be read") from None
    if hashlib.sha256(blank).hexdigest() != digest:
        if len(data) < size:
            raise ValueError(
                f"the model file is cut short (truncated): {len(data)} of {size} bytes"
            )
        raise ValueError("the model file is damaged: its checksum does not match")
    if version != VERSION:
        raise ValueError(
            f"the model file has format version {version}, and this sievefit reads version "
            f"{VERSION}; it needs a newer sievefit"
        )
    try:
        return _lower(manifest["content"], safetensors.numpy.load(data))
    except Exception as error:
        raise ValueError(f"the model file is damaged: {error!r}") from None
