"""The graph's inputs, and the nodes that read them as each column's `Reading` does."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import onnx
from onnx import TensorProto, helper

from sievefit._onnx import text as _text
from sievefit._onnx.graph import Graph, Value
from sievefit._tables.columns import Columns
from sievefit._tables.reading import Reading
from sievefit._tables.text import WHOLE, plain_spellings, read_text
from sievefit._tables.values import as_float, hashed, zone_of

_INT64 = np.iinfo(np.int64)


def _looked_up(keys: Value, codes: Mapping[Any, float], element: int) -> Value:
    """The code of each key, or NaN."""
    if not codes:
        missing = onnx.numpy_helper.from_array(np.array([np.nan]))
        return keys.op("Shape").op("ConstantOfShape", value=missing)
    known: dict[str, Any] = {"keys_strings": list(codes)}
    if element != TensorProto.STRING:
        array = np.array(list(codes), helper.tensor_dtype_to_np_dtype(element))
        known = {"keys_tensor": onnx.numpy_helper.from_array(array)}
    rows = list(range(len(codes)))
    row = keys.op(
        "LabelEncoder", domain="ai.onnx.ml", values_int64s=rows, default_int64=len(rows), **known
    )
    return keys.graph.op("Gather", [*codes.values(), np.nan], row)


def _or_else(first: Value, second: Value) -> Value:
    return first.op("IsNaN").op("Where", second, first)


def _is_int64(name: str) -> bool:
    level = read_text(name)
    return isinstance(level, int | float) and level == int(level) and abs(level) <= _INT64.max


def _has_hashes(reading: Reading) -> bool:
    return any(hashed(name) == code for code, name in reading.levels.items())


def _element(reading: Reading) -> int:
    """The type of a column's input."""
    if reading.version_1 and reading.categorical:
        is_text = not reading.levels or _has_hashes(reading)
        return TensorProto.STRING if is_text else TensorProto.DOUBLE
    if reading.text:
        return TensorProto.STRING
    if reading.holds == "date":
        return TensorProto.INT64
    if reading.large or (reading.version_1 and _has_hashes(reading)):
        fits = all(map(_is_int64, reading.levels.values()))
        return TensorProto.INT64 if fits else TensorProto.STRING
    return TensorProto.DOUBLE


def _value_of_text(text: Value, reading: Reading) -> Value:
    if reading.holds == "date":
        zone = zone_of(reading.zone or "UTC")
        # The graph has no table of summer times.
        offset = None if zone is None else zone.utcoffset(None)
        seconds = math.nan if offset is None else offset.total_seconds()
        return _text.date(text, seconds, takes_offsets=not reading.refuses_zones)
    return _text.clock(text) if reading.holds == "clock" else _text.number(text)


def _code_of_text(text: Value, value: Value, reading: Reading) -> Value:
    exact = {normalize("NFD", name): code for name, code in reading.exact_codes.items()}
    exact |= reading.exact_codes
    for code in reading.levels:
        if (reading.verbatim or abs(code) >= WHOLE) and read_text(reading.levels[code]) == code:
            exact |= dict.fromkeys(plain_spellings(code), code)
    by_case, by_number = {}, {}
    for key, code in reading.loose_codes.items():
        if not isinstance(key, str):
            by_number[key] = code
            continue
        # The graph lowers only A to Z, so the usual cases of other letters are listed.
        for case in (reading.levels[code], key, key.upper(), key.title(), key.capitalize()):
            if case.lower() == key:
                for form in (case, normalize("NFD", case)):
                    by_case[form.encode().lower().decode()] = code
    # A float does not tell large integers apart.
    value = value.op("Abs").op("Less", float(WHOLE)).op("Where", value, np.nan)
    if reading.verbatim:
        value = _looked_up(value, by_number, TensorProto.DOUBLE)
    loose = _or_else(value, _looked_up(_text.lowered(text), by_case, TensorProto.STRING))
    return _or_else(_looked_up(text, exact, TensorProto.STRING), loose)


def _of_text(column: Value, reading: Reading) -> list[Value]:
    if reading.version_1:
        return [_looked_up(column, reading.exact_codes, TensorProto.STRING)]
    graph = column.graph
    text = _text.trimmed(column.op("Reshape", graph.integers(-1)))
    value = _value_of_text(text, reading)
    results = [] if reading.use == "levels" else [value]
    results += [] if reading.use == "value" else [_code_of_text(text, value, reading)]
    return [each.op("Reshape", graph.integers(-1, 1)) for each in results]


def _of_integers(column: Value, reading: Reading) -> Value:
    spelt = {code: read_text(name) for code, name in reading.levels.items()}
    if reading.holds != "date":
        codes = {int(level): code for code, level in spelt.items()}  # type: ignore[arg-type]
        return _looked_up(column, codes, TensorProto.INT64)
    absent = column.op("Equal", column.graph.constant(_INT64.min, np.int64))
    seconds = absent.op("Where", np.nan, column.double() / 1e6)
    if not (reading.version_1 and reading.use == "levels"):
        return seconds
    return _looked_up(seconds, {as_float(d): code for code, d in spelt.items()}, TensorProto.DOUBLE)


def inputs(
    graph: Graph, columns: Columns, known: Mapping[int, set[float]]
) -> tuple[list[onnx.ValueInfoProto], list[Value]]:
    """The graph's inputs, and each of the core's columns as doubles of shape (rows, 1).

    `known` has the codes that the models know in each core column.
    """
    readings = [
        replace(each, levels={c: n for c, n in each.levels.items() if c in known.get(k, ())})
        if each.version_1
        else each
        for k, each in enumerate(columns.readings)
    ]
    elements = [_element(reading) for reading in readings]
    if set(elements) == {TensorProto.DOUBLE} and not any(each.categorical for each in readings):
        table = helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", len(readings)])
        return [table], [Value(graph, "X").take([k]) for k in columns.sources]
    infos, first, extra = [], [], []
    for k, (reading, element) in enumerate(zip(readings, elements, strict=True)):
        # To ONNX an empty name is an input that is left out.
        column = Value(graph, reading.name or graph.fresh(f"x{k}"))
        infos.append(helper.make_tensor_value_info(column.name, element, ["rows", 1]))
        if element == TensorProto.STRING:
            column, *more = _of_text(column, reading)
            extra += more
        elif element == TensorProto.INT64:
            column = _of_integers(column, reading)
        first.append(column)
    return infos, first + extra
