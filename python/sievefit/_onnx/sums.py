"""A sum of parts, and its forecast after the last date, as ONNX nodes."""

from typing import Any

import numpy as np
import onnx

from sievefit._onnx.encoder import features
from sievefit._onnx.graph import Value
from sievefit._onnx.terms import summands


def _parts(sum_: dict[str, Any], columns: list[Value], clocks: dict[int, Value]) -> Value:
    """`clocks` has the dates that a column's splines read in place of its own."""
    intercept = onnx.numpy_helper.from_array(np.array([sum_["intercept"]]))
    total = columns[0].op("Shape").op("ConstantOfShape", value=intercept)
    for part in sum_["parts"]:
        z = []
        for each in part["encoder"]["inputs"]:
            k, transform = each["column"], each["transform"]
            is_set_back = k in clocks and "spline" in transform
            z += features(clocks[k] if is_set_back else columns[k], transform)
        for summand in summands(z, part["terms"]):
            total += summand
    return total


def _forecast(sum_: dict[str, Any], columns: list[Value]) -> Value:
    """The parts are evaluated once, on all rows and then each later row at each reference."""
    forecast, graph = sum_["forecast"], columns[0].graph
    references, horizons = forecast["references"], forecast["horizons"]
    date, count = columns[forecast["column"]], len(references)

    integers = graph.integers
    is_later = date.op("Greater", forecast["after"]).op("Reshape", integers(-1))
    later = is_later.op("NonZero").op("Transpose")
    repeated = later.op("Tile", integers(1, count)).op("Reshape", integers(-1))
    stacked = [each.op("Concat", each.op("Gather", repeated), axis=0) for each in columns]
    horizon = date.op("GatherND", later) - forecast["after"]
    set_back = (horizon * 0.0 + references).op("Reshape", integers(-1, 1))
    values = _parts(sum_, stacked, {forecast["column"]: date.op("Concat", set_back, axis=0)})

    rows = date.op("Shape", end=1)
    earlier = values.op("Slice", rows, integers(2**62)).op("Reshape", integers(-1, count))
    table = np.c_[forecast["weights"].reshape(count, -1).T, forecast["drifts"]]
    ramps = ((horizon - horizons[:-1]) / np.diff(horizons)).clip(0, 1)
    heights = ramps @ np.diff(table, axis=0) + table[0]
    forecasts = (heights.take(range(count)) * earlier).row_sums() + heights.take([count])
    return values.op("Slice", integers(0), rows).op("ScatterND", later, forecasts)


def total(sum_: dict[str, Any], columns: list[Value]) -> Value:
    """The value of a stored sum, given the core's columns."""
    return _forecast(sum_, columns) if sum_["forecast"] else _parts(sum_, columns, {})
