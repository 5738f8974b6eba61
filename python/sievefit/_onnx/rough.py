"""The rough kernel's local sums as ONNX nodes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from sievefit._files import view
from sievefit._onnx.graph import Value, added


def _look_up(table: NDArray[Any], places: Value) -> Value:
    """The table's rows at integer `places`."""
    return places.graph.op("Gather", places.graph.constant(table, table.dtype.type), places)


def _flat(value: Value) -> Value:
    return value.op("Flatten", axis=1)


def _square(value: Value) -> Value:
    return value * value


def _blend(u: list[Value], anchors: NDArray[Any], blended: int) -> tuple[Value, Value]:
    """The cells that have weight at each row, and their weights. Both are (rows, blended)."""
    graph = u[0].graph
    squares = added(_square(each - anchors[:, k]) for k, each in enumerate(u))
    least, cells = (Value(graph, graph.fresh(stem)) for stem in ("least", "cells"))
    count = graph.integers(min(blended + 1, len(anchors)))
    graph.nodes.append(
        onnx.helper.make_node(
            "TopK", [squares.name, count.name], [least.name, cells.name], largest=0
        )
    )
    nearest = np.arange(blended)
    weights = least.take([-1]) - least.take(nearest) + 1e-30
    return cells.take(nearest), weights / weights.row_sums()


def local(z: list[Value], sums: view.LocalSums) -> Iterator[Value]:
    """Each row gathers the members of its own cells, which are padded to one length."""
    graph, rank, lengths = z[0].graph, sums["rank"], sums["lengths"]
    filled = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    members, coefficients = np.zeros(filled.shape, np.int32), np.zeros(filled.shape)
    members[filled], coefficients[filled] = sums["members"], sums["coefficients"]

    point = graph.op("Concat", *z, axis=1) @ sums["map"].reshape(-1, rank)
    u = [point.take([k]) for k in range(rank)]
    cells, weights = _blend(u, sums["anchors"].reshape(-1, rank), sums["blended"])
    own = _flat(_look_up(members, cells))
    centres = sums["centres"].reshape(-1, rank).astype(np.float32)
    squares = added(
        _square(each - _look_up(centres[:, k], own).double()) for k, each in enumerate(u)
    )
    weights = weights.op("Unsqueeze", graph.integers(2))
    kernel = squares.op("Sqrt").op("Neg").op("Exp")
    yield (kernel * _flat(_look_up(coefficients, cells) * weights)).row_sums()
