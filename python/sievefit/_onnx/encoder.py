"""The encoder's transforms as ONNX nodes. Every column and feature has shape (rows, 1)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from sievefit._onnx.graph import Value


def _spline(x: Value, spline: dict[str, Any]) -> Value:
    knots = np.array(spline["knots"])
    linear, square, cube = np.reshape(spline["cubics"], (-1, 3)).T
    t = ((x * spline["unit"] - knots[:-1]) * (1 / np.maximum(np.diff(knots), 1e-300))).clip(0, 1)
    feature = (((t * cube + square) * t + linear) * t).row_sums() + spline["start"]
    return x.op("IsNaN").op("Where", 0.0, feature)


def _levels(x: Value, levels: dict[str, Any], texts: Mapping[float, str] | None) -> list[Value]:
    codes, table = levels["codes"], np.reshape(levels["table"], (-1, levels["width"]))
    rows = [row for row, code in enumerate(codes) if texts is None or code in texts]
    keys: dict[str, Any] = (
        {"keys_tensor": onnx.numpy_helper.from_array(np.array(codes, dtype=np.float64))}
        if texts is None
        else {"keys_strings": [texts[codes[row]] for row in rows]}
    )
    row = x.op(
        "LabelEncoder", domain="ai.onnx.ml", values_int64s=rows, default_int64=len(codes), **keys
    )
    return [x.graph.op("Gather", feature, row) for feature in table.T]


def features(x: Value, transform: Any, texts: Mapping[float, str] | None) -> list[Value]:
    """The features of one column. For a column of strings, `texts` has each code's string."""
    match transform:
        case "identity":
            return [x]
        case "missing":
            return [x.op("IsNaN").double()]
        case {"spline": spline}:
            return [_spline(x, spline)]
        case {"circle": {"period": period}}:
            angle = x.op("Mod", period, fmod=1) / period * (2 * np.pi)
            return [x.op("IsNaN").op("Where", 0.0, angle.op(kind)) for kind in ("Cos", "Sin")]
        case _:
            return _levels(x, transform["levels"], texts)
