"""Strings as ONNX nodes: trimmed, and read as `_tables/text.py` reads them.

Every tensor here has shape (rows,), and NaN stands for text that does not convert.
"""

import numpy as np
import onnx
from onnx import TensorProto

from sievefit._onnx.graph import Graph, Value
from sievefit._tables.text import CLOCK, DATE, FLAGS, NUMBER, OFFSET

# A runtime fails on a number that it cannot hold.
_EXTREME = r".*[eE][+-]?0*(?:[3-9]\d\d|[1-9]\d{3,})|.{300,}"
_JULIAN_DAY_OF_1970 = 2440588


def _string(graph: Graph, text: str) -> Value:
    return graph.constant([text], object)


def _matches(text: Value, pattern: str) -> Value:
    return text.op("RegexFullMatch", pattern=pattern)


def _pieces(text: Value, delimiter: str, splits: int) -> list[Value]:
    """The text around its first delimiters; a piece that it lacks is empty."""
    graph = text.graph
    # One more row gives the result its full width, whatever the others hold.
    padded = text.op("Concat", _string(graph, "a" + f"{delimiter}a" * splits), axis=0)
    outputs = [graph.fresh(f"v{len(graph.nodes)}") for _ in range(2)]
    settings = {"delimiter": delimiter} if delimiter else {}
    graph.nodes.append(
        onnx.helper.make_node("StringSplit", [padded.name], outputs, maxsplit=splits, **settings)
    )
    rows = Value(graph, outputs[0]).op("Slice", *(graph.integers(k) for k in (0, -1)))
    return [rows.op("Gather", graph.constant(k, np.int64), axis=1) for k in range(splits + 1)]


def trimmed(text: Value) -> Value:
    """Without the spaces at its ends."""
    return _pieces(text, "", 0)[0]


def lowered(text: Value) -> Value:
    """With A to Z in lower case. Other letters would need a locale that a server may lack."""
    padded = text.op("Concat", _string(text.graph, "a"), axis=0)
    lower = padded.op("StringNormalizer", case_change_action="LOWER", locale="C")
    return lower.op("Slice", *(text.graph.integers(k) for k in (0, -1)))


def _digits(text: Value, before: str = "0") -> Value:
    return _string(text.graph, before).op("StringConcat", text).double()


def _floor(positive: Value) -> Value:
    return positive.op("Cast", to=TensorProto.INT64).double()


def number(text: Value) -> Value:
    valid = _matches(text, NUMBER).op("And", _matches(text, _EXTREME).op("Not"))
    result = valid.op("Where", valid.op("Where", text, _string(text.graph, "0")).double(), np.nan)
    for word, value in FLAGS.items():
        result = _matches(text, f"(?i){word}").op("Where", float(value), result)
    return result


def _microseconds(clock: Value) -> Value:
    hours, minutes, rest = _pieces(clock, ":", 2)
    seconds, fraction = _pieces(rest, ".", 1)
    whole = (_digits(hours) * 60.0 + _digits(minutes)) * 60.0 + _digits(seconds)
    return whole * 1e6 + _floor(_digits(fraction, "0.0") * 1e7 + 1e-4)


def clock(text: Value) -> Value:
    """Seconds since midnight."""
    valid = _matches(text, CLOCK)
    safe = valid.op("Where", text, _string(text.graph, ""))
    return valid.op("Where", _microseconds(safe) / 1e6, np.nan)


def _first_day(year: Value, month: Value) -> Value:
    """Days from 1970 to the start of a month, by the usual formula for the Julian day."""
    early = month.op("Less", 3.0).double()
    years, months = year - early + 4800.0, month + early * 12.0 - 3.0
    leaps = _floor(years / 4.0) - _floor(years / 100.0) + _floor(years / 400.0)
    days = _floor((months * 153.0 + 2.0) / 5.0) + years * 365.0 + leaps
    return days - float(32044 + _JULIAN_DAY_OF_1970)


def _offset(text: Value) -> Value:
    """The seconds in "05:30", "0530" or "05"."""
    first, minutes = map(_digits, _pieces(text, ":", 1))
    hundreds = _floor(first / 100.0)
    packed = hundreds * 60.0 + first - hundreds * 100.0
    return _matches(text, r"\d{4}").op("Where", packed, first * 60.0 + minutes) * 60.0


def date(text: Value, naive_offset: float, *, takes_offsets: bool) -> Value:
    """Seconds since 1970. A date that states no offset from UTC has `naive_offset`."""
    valid = _matches(text, DATE)
    safe = valid.op("Where", text, _string(text.graph, "1970-01"))
    rest, after_t = _pieces(safe, "T", 1)
    calendar, after_space = _pieces(rest, " ", 1)
    rest, _ = _pieces(after_t.op("StringConcat", after_space), "Z", 1)
    rest, east = _pieces(rest, "+", 1)
    time, west = _pieces(rest, "-", 1)
    year, month, day = map(_digits, _pieces(calendar, "-", 2))
    day = _matches(calendar, r"\d+-\d+").op("Where", 1.0, day)
    start = _first_day(year, month)
    length = _first_day(year, month + 1.0) - start
    for part, most in ((year, 9999.0), (month, 12.0), (day, length)):
        within = part.op("GreaterOrEqual", 1.0).op("And", part.op("LessOrEqual", most))
        valid = valid.op("And", within)
    stated = _matches(safe, f".*{CLOCK}{OFFSET}")
    offset = stated.op(
        "Where", _offset(east) - _offset(west) if takes_offsets else np.nan, naive_offset
    )
    whole = (start + day - 1.0) * 86400.0 - offset
    return valid.op("Where", (whole * 1e6 + _microseconds(time)) / 1e6, np.nan)
