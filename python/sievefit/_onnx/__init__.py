"""A fitted model as an ONNX graph."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from sievefit._files.fitted import Fitted
from sievefit._onnx.encoder import features
from sievefit._onnx.graph import Graph, Value
from sievefit._onnx.terms import summands
from sievefit._tables.values import level_code

# Pinned, because runtimes refuse versions newer than their own.
_OPSETS = {"": 21, "ai.onnx.ml": 4}
_IR_VERSION = 10


def _inputs(graph: Graph, fitted: Fitted, states: list[Any]) -> tuple[list[Any], list[Value]]:
    """The graph's inputs, and each column as a tensor of shape (rows, 1)."""
    names, types = fitted.columns.names, fitted.columns.types
    if set(types) == {"number"}:
        table = helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", len(names)])
        return [table], [Value(graph, "X").take([k]) for k in range(len(names))]
    hashed = {code for code, text in fitted.levels if level_code(text) == code}
    parts = (part for state in states for part in state["sum"]["parts"])
    numbered = {
        each["column"]
        for part in parts
        for each in part["encoder"]["inputs"]
        if "levels" in each["transform"] and hashed.isdisjoint(each["transform"]["levels"]["codes"])
    }
    inputs, columns = [], []
    for k, (name, kind) in enumerate(zip(names, types, strict=True)):
        column = Value(graph, name)
        element = (
            TensorProto.STRING if kind == "category" and k not in numbered else TensorProto.DOUBLE
        )
        if kind == "time":
            absent = column.op("Equal", graph.constant(np.iinfo(np.int64).min, np.int64))
            element, column = TensorProto.INT64, absent.op("Where", np.nan, column.double() / 1e6)
        inputs.append(helper.make_tensor_value_info(name, element, ["rows", 1]))
        columns.append(column)
    return inputs, columns


def export(fitted: Fitted) -> onnx.ModelProto:
    graph = Graph({"X", *fitted.columns.names})
    states = [model.state() for model in fitted.models]
    inputs, columns = _inputs(graph, fitted, states)
    strings = {
        each.name for each in inputs if each.type.tensor_type.elem_type == TensorProto.STRING
    }
    texts = dict(fitted.levels)
    predictions = []
    for state in states:
        intercept = onnx.numpy_helper.from_array(np.array([state["sum"]["intercept"]]))
        total = columns[0].op("Shape").op("ConstantOfShape", value=intercept)
        for part in state["sum"]["parts"]:
            z = []
            for each in part["encoder"]["inputs"]:
                column = columns[each["column"]]
                z += features(column, each["transform"], texts if column.name in strings else None)
            for summand in summands(z, part["terms"]):
                total += summand
        units = state["units"]
        predictions.append((total * units["scale"] + units["offset"]).clip(*state["bound"]))

    shape: list[str | int] = ["rows"] if fitted.flat else ["rows", len(states)]
    joined = graph.op("Concat", *predictions, axis=1)
    target = graph.constant([-1, *shape[1:]], np.int64)
    result = joined.op("Reshape", target, name="prediction")
    output = helper.make_tensor_value_info(result.name, TensorProto.DOUBLE, shape)
    return helper.make_model(
        helper.make_graph(graph.nodes, "sievefit", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="sievefit",
    )
