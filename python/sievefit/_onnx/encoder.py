"""The encoder's transforms as ONNX nodes. Every column and feature has shape (rows, 1)."""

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


def _levels(x: Value, levels: dict[str, Any]) -> list[Value]:
    codes, table = levels["codes"], np.reshape(levels["table"], (-1, levels["width"]))
    row = x.op(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_tensor=onnx.numpy_helper.from_array(np.array(codes, dtype=np.float64)),
        values_int64s=list(range(len(codes))),
        default_int64=len(codes),
    )
    return [x.graph.op("Gather", feature, row) for feature in table.T]


def features(x: Value, transform: Any) -> list[Value]:
    """The features of one of the core's columns."""
    match transform:
        case "identity":
            return [x]
        case "missing":
            return [x.op("IsNaN").double()]
        case {"spline": spline}:
            return [_spline(x, spline)]
        case {"circle": {"period": period}}:
            angle = x.op("Mod", period, fmod=1) / period * (2 * np.pi)
            # Older runtimes have no cosine in double precision.
            waves = [(angle + np.pi / 2).op("Sin"), angle.op("Sin")]
            return [x.op("IsNaN").op("Where", 0.0, wave) for wave in waves]
        case _:
            return _levels(x, transform["levels"])
