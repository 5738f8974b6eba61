"""A tree of plain values as a checksummed safetensors file. docs/format.md has the format."""

import hashlib
import json
import math
from collections import Counter
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

VERSION = 2
_BLANK = "0" * 64
# A shorter list of finite numbers stays in the JSON.
_SHORT = 8
# Equal arrays are stored once for this many uses, which bounds how far a file can expand.
_MOST_USES = 64
# The array that holds the JSON. A header may not pass 100 MB, and level names can.
_CONTENT = "content"


def _narrowest(array: NDArray[Any]) -> NDArray[Any]:
    """The numbers in the smallest type that holds them exactly."""
    if array.dtype.kind != "f":
        return array.astype(np.min_scalar_type(array.max())) if array.min() >= 0 else array
    with np.errstate(over="ignore", under="ignore"):
        single = array.astype(np.float32)
    return single if np.array_equal(single, array, equal_nan=True) else array


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self._names: dict[tuple[str, bytes, int], str] = {}
        self._uses: Counter[tuple[str, bytes]] = Counter()

    def _name(self, array: NDArray[Any]) -> str:
        content = array.dtype.str, array.tobytes()
        copy = self._uses[content] // _MOST_USES
        self._uses[content] += 1
        name = self._names.setdefault((*content, copy), str(len(self._names)))
        self.arrays[name] = array
        return name

    def hoist(self, tree: Any) -> Any:
        """The tree as JSON, with long lists and arrays of numbers moved to `arrays`."""
        if isinstance(tree, dict):
            return {key: self.hoist(value) for key, value in tree.items()}
        if isinstance(tree, np.ndarray):
            if len(tree) > _SHORT and tree.dtype.kind in "iuf":
                return {"$array": self._name(_narrowest(np.ascontiguousarray(tree)))}
            return self.hoist(tree.tolist())
        if isinstance(tree, list | tuple):
            kinds = set(map(type, tree))
            is_whole = kinds == {int} and -(2**63) <= min(tree) <= max(tree) < 2**63
            if len(tree) > _SHORT and (is_whole or kinds == {float}):
                return self.hoist(np.array(tree))
            return [self.hoist(value) for value in tree]
        if isinstance(tree, float) and not math.isfinite(tree):
            return {"$float": str(tree)}
        return tree


def _lower(tree: Any, arrays: dict[str, NDArray[Any]], uses: Counter[str]) -> Any:
    if isinstance(tree, list):
        return [_lower(value, arrays, uses) for value in tree]
    if not isinstance(tree, dict):
        return tree
    if "$array" in tree:
        name = tree["$array"]
        uses[name] += 1
        if uses[name] > _MOST_USES:
            raise ValueError(f"an array is used more than {_MOST_USES} times")
        return arrays[name].ravel().tolist()
    if "$float" in tree:
        return float(tree["$float"])
    return {key: _lower(value, arrays, uses) for key, value in tree.items()}


def pack(tree: Any) -> bytes:
    """Dictionaries, lists, flat arrays, text, numbers and None. Arrays come back as lists."""
    writer = _Writer()
    content = json.dumps(writer.hoist(tree), allow_nan=False, separators=(",", ":"))
    arrays = writer.arrays | {_CONTENT: np.frombuffer(content.encode(), np.uint8)}
    manifest = json.dumps({"sha256": _BLANK, "version": VERSION}, separators=(",", ":"))
    blank: bytes = safetensors.numpy.save(arrays, metadata={"sievefit": manifest})
    return blank.replace(_BLANK.encode(), hashlib.sha256(blank).hexdigest().encode(), 1)


def unpack(data: bytes) -> tuple[Any, int]:
    """The tree and its format version. Any damage raises `ValueError`."""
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
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"the model file has format version {version}, and this sievefit reads up to "
            f"{VERSION}; it needs a newer sievefit"
        )
    try:
        arrays = safetensors.numpy.load(data)
        content = manifest["content"] if version == 1 else json.loads(arrays[_CONTENT].tobytes())
        return _lower(content, arrays, Counter()), version
    except Exception as error:
        raise ValueError(f"the model file is damaged: {error!r}") from None


def require_keys(tree: dict[str, Any], keys: set[str]) -> None:
    """An unknown key may change the meaning of the rest, so it is never passed over."""
    if unknown := sorted(tree.keys() - keys):
        raise ValueError(f"unknown field `{unknown[0]}`")
    if missing := sorted(keys - tree.keys()):
        raise ValueError(f"missing field `{missing[0]}`")
