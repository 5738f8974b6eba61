"""A fitted model as an ONNX graph."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from sievefit._files.fitted import LEAST_LOG_ODDS, Fitted
from sievefit._onnx import sums
from sievefit._onnx.graph import Graph, Value
from sievefit._onnx.inputs import inputs
from sievefit._tables.learner import known_codes

# Pinned, because runtimes refuse versions newer than their own.
_OPSETS = {"": 21, "ai.onnx.ml": 4}
_IR_VERSION = 10
_LARGEST_EXPONENT = 708.0


def _probabilities(logits: Value, is_binary: bool) -> Value:
    if is_binary:
        logits = logits * np.array([0.0, 1.0])
    likeliest = logits.op("ReduceMax", logits.graph.integers(1))
    odds = (logits - likeliest).clip(LEAST_LOG_ODDS, 0.0).op("Exp")
    return odds / odds.row_sums()


def export(fitted: Fitted) -> onnx.ModelProto:
    graph = Graph({"X", *fitted.columns.names})
    states: list[Any] = fitted.views
    infos, columns = inputs(graph, fitted.columns, known_codes(states))
    predictions = []
    for state in states:
        total = sums.total(state["sum"], columns)
        units = state["units"]
        total = total * units["scale"] + units["offset"]
        if state["link"] == "log":
            total = total.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).op("Exp")
        predictions.append(total.clip(*state["bound"]))

    shape: list[str | int] = ["rows"] if fitted.flat else ["rows", len(states)]
    joined = graph.op("Concat", *predictions, axis=1)
    name = "prediction"
    if fitted.classes is not None:
        joined = _probabilities(joined, fitted.flat)
        shape, name = ["rows", len(fitted.classes)], "probabilities"
    result = joined.op("Reshape", graph.constant([-1, *shape[1:]], np.int64), name=name)
    output = helper.make_tensor_value_info(result.name, TensorProto.DOUBLE, shape)
    return helper.make_model(
        helper.make_graph(graph.nodes, "sievefit", infos, [output], graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="sievefit",
    )
