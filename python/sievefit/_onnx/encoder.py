"""The encoder's transforms as ONNX nodes. Every column and feature has shape (rows, 1)."""

from typing import Any

import numpy as np
import onnx

from sievefit._onnx.graph import Value

_DAY = 86_400.0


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


def _waves(x: Value, period: float) -> list[Value]:
    angle = x.op("Mod", period, fmod=1) / period * (2 * np.pi)
    # Older runtimes have no cosine in double precision.
    return [(angle + np.pi / 2).op("Sin"), angle.op("Sin")]


def _modulo(x: Value, period: float) -> Value:
    return x - (x / period).op("Floor") * period


def _cycle(x: Value, cycle: dict[str, Any]) -> list[Value]:
    """By the formulas of the core's encode/cycle.rs."""
    local = x + cycle["offsets"][0]
    if len(cycle["changes"]):
        passed = x.op("GreaterOrEqual", cycle["changes"]).double()
        local += passed @ np.diff(cycle["offsets"])[:, None]
    match cycle["shape"]:
        case {"wave": period}:
            return _waves(local, period)
        case {"position": period}:
            turn = (_modulo(local, period) / period).clip(0, 1)
        case "weekday":
            return [(_modulo((local / _DAY).op("Floor") + 3.0, 7) - 3.0) * 0.5]
        case _:
            day = _modulo(local / _DAY + 671.0, 1461)
            turn = (
                _modulo(day - (day / 365.0).op("Floor").op("Min", 3.0) * 365.0 - 306.0, 366) / 366.0
            )
    return [(turn - 0.5) * np.sqrt(12)]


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
            return [x.op("IsNaN").op("Where", 0.0, each) for each in _waves(x, period)]
        case {"cycle": cycle}:
            return [x.op("IsNaN").op("Where", 0.0, each) for each in _cycle(x, cycle)]
        case _:
            return _levels(x, transform["levels"])
