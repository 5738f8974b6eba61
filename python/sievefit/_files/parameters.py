"""An estimator's parameters as plain values, and back."""

import datetime
from collections.abc import Callable, Mapping, Set, ValuesView
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sievefit import kernels

_KERNELS = {
    kernel.__name__: kernel
    for kernel in (
        kernels.Custom,
        kernels.Gaussian,
        kernels.Heaviside,
        kernels.Matern,
        kernels.Ridge,
    )
}

OF_THE_MACHINE = ("n_jobs",)
"""Parameters that suit the machine that trained, and so are not for a file to carry."""


@dataclass(frozen=True)
class Unsaved:
    """Stands for a parameter that was code, such as a splitter. Only a new fit needs it."""

    description: str

    def __call__(self, *_: Any) -> Any:
        raise ValueError(f"{self.description} was not saved with the model; set it again to refit")

    split = get_n_splits = randint = __iter__ = __call__


def plain(value: Any) -> Any:
    """Every container is tagged, so that no text of the user's is ever read as a tag."""
    if isinstance(value, np.timedelta64):
        value = value.astype("m8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, datetime.timedelta):
        return {"seconds": value.total_seconds()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"array": value.ravel().tolist(), "shape": value.shape}
    if isinstance(value, np.ndarray) and value.dtype.kind in "Mm" and value.ndim == 1:
        return {"ticks": value.astype(np.int64).tolist(), "dtype": value.dtype.name}
    if type(value) is datetime.date:
        return {"date": value.isoformat()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "O" and value.ndim == 1:
        return {"objects": [plain(each) for each in value]}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": [plain(each) for each in value]}
    if isinstance(value, Mapping):
        return {"pairs": [[plain(key), plain(each)] for key, each in value.items()]}
    if isinstance(value, Set | range | ValuesView):
        return plain(list(value))
    if hasattr(value, "__array__") and not isinstance(value, np.ndarray):
        # A pandas Index, or any library's Series.
        return plain(np.asarray(value).tolist())
    if type(value) in _KERNELS.values():
        settings = {field.name: plain(getattr(value, field.name)) for field in fields(value)}
        return {"kernel": type(value).__name__, "fields": settings}
    return {"unsaved": value.description if isinstance(value, Unsaved) else repr(value)}


def revive(tree: Any, function: Callable[..., Any] | None) -> Any:
    """`function` goes into a `Custom` kernel."""
    match tree:
        case {"array": values, "shape": shape}:
            return np.array(values).reshape(shape)
        case {"ticks": values, "dtype": dtype}:
            return np.array(values, np.int64).astype(dtype)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case {"seconds": seconds}:
            return datetime.timedelta(seconds=seconds)
        case {"objects": values}:
            return np.fromiter((revive(each, function) for each in values), object, len(values))
        case {"tuple": values}:
            return tuple(revive(each, function) for each in values)
        case {"list": values}:
            return [revive(each, function) for each in values]
        case {"pairs": pairs}:
            return {revive(key, function): revive(each, function) for key, each in pairs}
        case {"kernel": name, "fields": settings}:
            settings = {key: revive(each, function) for key, each in settings.items()}
            if name == "Custom" and function is not None:
                settings["function"] = function
            return _KERNELS[name](**settings)
        case {"unsaved": description}:
            return Unsaved(description)
    return tree
