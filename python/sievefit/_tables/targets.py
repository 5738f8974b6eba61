"""Readings of `y` other than as plain numbers: within a loss's domain, or as labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from sievefit._tables.training import Targets, require, targets
from sievefit._tables.values import dense, is_missing

# Each class has a model, and a prediction on every row in training.
_MOST_CLASSES = 1000


@dataclass(frozen=True)
class Amounts:
    """Reads a `y` that `loss` needs to be positive, or at least not negative."""

    loss: str
    allows_zero: bool

    def __call__(self, y: Any) -> Targets:
        matrix, names, flat = targets(y)
        outside = matrix < 0 if self.allows_zero else matrix <= 0
        if outside.any():
            row, k = np.argwhere(outside)[0]
            raise ValueError(
                f'loss="{self.loss}" needs y {">=" if self.allows_zero else ">"} 0, but column '
                f"{names[k]!r} has {matrix[row, k]:g}, first at row {row}"
            )
        return Targets(np.log(matrix, dtype=float) if self.loss == "log" else matrix, names, flat)


def _distinct(labels: NDArray[Any]) -> NDArray[Any]:
    """Sorted; labels that do not compare go by their text."""
    if labels.dtype != object:
        return np.unique(labels)
    found = set(labels.tolist())
    try:
        ordered = sorted(found)
    except TypeError:
        ordered = sorted(found, key=repr)
    return np.fromiter(ordered, object, len(ordered))


def labels_of(y: Any) -> NDArray[Any]:
    require(y)
    labels = dense(y, "y")
    if isinstance(y, list | tuple) and all(isinstance(label, str) for label in y):
        return labels.astype(str)
    return labels if labels.ndim == 1 else np.asarray(column_or_1d(labels, warn=True))


def classes_in(y: Any) -> NDArray[Any]:
    """The distinct labels of one batch."""
    labels = labels_of(y)
    classes = _distinct(labels)
    if any(map(is_missing, classes.tolist())):
        row = next(i for i, label in enumerate(labels.tolist()) if is_missing(label))
        raise ValueError(f"y contains NaN or another missing label, first at row {row}")
    for label in classes.tolist():
        if isinstance(label, float) and not label.is_integer():
            raise ValueError(
                f"Unknown label type: continuous. y has {label}, and a label that is a number "
                "must be whole; use SieveRegressor, or convert the labels to text"
            )
    return classes


@dataclass(frozen=True)
class Labels:
    """Reads each label as its place among `classes`."""

    classes: NDArray[Any]

    @classmethod
    def of(cls, batches: Iterable[NDArray[Any]]) -> Self:
        """From each batch's `classes_in`."""
        found = [each for each in batches if len(each)]
        if len({each.dtype.kind in "biuf" for each in found}) > 1:
            found = [each.astype(object) for each in found]
        classes = _distinct(np.concatenate(found or [np.empty(0)]))
        if len(classes) > _MOST_CLASSES:
            raise ValueError(f"y has {len(classes):,} classes, and the limit is {_MOST_CLASSES:,}")
        return cls(classes)

    def __call__(self, y: Any) -> Targets:
        labels = labels_of(y)
        if object in (labels.dtype, self.classes.dtype):
            places = {label: k for k, label in enumerate(self.classes.tolist())}
            codes = np.fromiter(map(places.__getitem__, labels.tolist()), float, len(labels))
        else:
            codes = np.searchsorted(self.classes, labels).astype(float)
        name = getattr(y, "name", None)
        return Targets(codes[:, None], [name if isinstance(name, str) and name else "y"], True)
