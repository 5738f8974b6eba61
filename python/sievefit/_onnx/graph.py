"""A small builder of ONNX graphs, in double precision."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike


class Graph:
    def __init__(self, taken: set[str]) -> None:
        """`taken` holds the names of the inputs, which the user chose."""
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._taken = set(taken)

    def fresh(self, stem: str) -> str:
        while stem in self._taken:
            stem += "_"
        self._taken.add(stem)
        return stem

    def constant(self, values: ArrayLike, dtype: type = np.float64) -> "Value":
        name = self.fresh(f"c{len(self.constants)}")
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return Value(self, name)

    def integers(self, *values: int) -> "Value":
        return self.constant(values, np.int64)

    def op(
        self, kind: str, *inputs: "Value | ArrayLike", name: str = "", **settings: Any
    ) -> "Value":
        """Adds a node. An input that is not a `Value` becomes a constant of doubles."""
        names = [(each if isinstance(each, Value) else self.constant(each)).name for each in inputs]
        name = self.fresh(name or f"v{len(self.nodes)}")
        self.nodes.append(onnx.helper.make_node(kind, names, [name], **settings))
        return Value(self, name)


@dataclass(frozen=True)
class Value:
    """A tensor. It must be the left operand, since the right one may be an array."""

    graph: Graph
    name: str

    def op(self, kind: str, *others: "Value | ArrayLike", **settings: Any) -> "Value":
        return self.graph.op(kind, self, *others, **settings)

    def __add__(self, other: "Value | ArrayLike") -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: "Value | ArrayLike") -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: "Value | ArrayLike") -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: "Value | ArrayLike") -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: "Value | ArrayLike") -> "Value":
        return self.op("MatMul", other)

    def clip(self, low: float, high: float) -> "Value":
        return self.op("Clip", low, high)

    def double(self) -> "Value":
        return self.op("Cast", to=onnx.TensorProto.DOUBLE)

    def take(self, columns: ArrayLike) -> "Value":
        return self.op("Gather", self.graph.constant(columns, np.int64), axis=1)

    def row_sums(self) -> "Value":
        return self.op("ReduceSum", self.graph.integers(1))

    def tanh(self) -> "Value":
        """By the formula that the core uses."""
        grown = (self.clip(-20, 20) * 2.0).op("Exp")
        return (grown - 1.0) / (grown + 1.0)


def added(values: Iterable[Value]) -> Value:
    return reduce(operator.add, values)
