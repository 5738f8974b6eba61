"""What one value means, whatever its type, and the floats that stand for it."""

import datetime
import hashlib
import math
import re
import zoneinfo
from itertools import repeat
from numbers import Number
from operator import attrgetter, floordiv, sub
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sievefit._tables.text import WHOLE, Spelt, is_naive_date, read_text

Floats: TypeAlias = NDArray[np.floating[Any]]
Meaning: TypeAlias = "Spelt | np.timedelta64[Any]"
Sort: TypeAlias = Literal["number", "date", "duration", "clock", "text"]
Codes: TypeAlias = dict[Any, float]
"""The code of each level met."""

SORTS: dict[type, Sort] = {
    int: "number",
    float: "number",
    datetime.datetime: "date",
    np.timedelta64: "duration",
    datetime.time: "clock",
    str: "text",
}
"""The sort of each type of `Meaning`."""

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)
_SECOND = np.timedelta64(1, "s")
_NATIVE = (np.dtype(np.float64), np.dtype(np.float32))


def dense(values: Any, name: str) -> NDArray[Any]:
    """`values` as an array of any type but complex; a masked entry becomes NaN."""
    if issparse(values):
        raise TypeError(f"Sparse data was passed for {name}; convert it with .toarray()")
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float if values.dtype.kind in "bf" else object), np.nan)
    array = np.asarray(values)
    if isinstance(values, list | tuple):
        # NumPy would turn the numbers of a mixed list into text, and round its large integers.
        kind = array.dtype.kind
        if kind in "USm" or (kind == "f" and (np.abs(array) >= WHOLE).any()):
            array = np.asarray(values, dtype=object)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}")
    return array


def numbers(array: NDArray[Any], name: str) -> Floats:
    """An array as native floats, in place if it can be. Dates and durations become seconds."""
    if array.dtype in _NATIVE and array.flags.aligned:
        return array
    if array.dtype.kind == "M":
        ticks = array.astype("datetime64[us]").view(np.int64)
        return np.where(np.isnat(array), np.nan, ticks / 1e6)
    if array.dtype.kind == "m":
        return np.asarray(array / _SECOND)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold numbers: {error}") from None


def naive_dates(values: list[Any]) -> Floats | None:
    """`as_float` of many values at once, if each is plainly the text of a date without a zone."""
    if set(map(type, values)) != {str} or not all(map(is_naive_date, values)):
        return None
    try:
        return numbers(np.array(values, "datetime64[us]"), "")
    except ValueError:
        # One is a day that no calendar has.
        return None


def naive_date_objects(values: list[Any], types: set[type]) -> Floats | None:
    """`as_float` of many values at once, if all are dates, or all datetimes without a zone.

    `types` has their types. None is missing.
    """
    kinds = types - {type(None)}
    if kinds not in ({datetime.date}, {datetime.datetime}):
        return None
    known = np.fromiter(map(bool, values), bool, len(values)) if kinds != types else slice(None)
    dates, seconds = list(filter(None, values)), np.full(len(values), np.nan)
    if datetime.date in kinds:
        days = np.fromiter(map(datetime.date.toordinal, dates), np.int64, len(dates))
        seconds[known] = (days - _EPOCH.toordinal()) * 86_400
        return seconds
    # In a model with a zone, `fold` tells apart the two times of a repeated hour.
    if any(map(attrgetter("tzinfo"), dates)) or any(map(attrgetter("fold"), dates)):
        return None
    spans = map(sub, dates, repeat(_EPOCH.replace(tzinfo=None)))
    ticks = np.fromiter(map(floordiv, spans, repeat(_MICROSECOND)), np.int64, len(dates))
    seconds[known] = ticks / 1e6
    return seconds


def is_missing(value: Any) -> bool:
    """None, NaN, NaT, or pandas's NA, whose comparisons give neither True nor False."""
    if value is None:
        return True
    differs = value != value
    return bool(differs) if isinstance(differs, bool | np.bool_) else True


def meaning(value: Any) -> Meaning:
    """The value in the one type that its sort has here, or None if it is missing."""
    if isinstance(value, str):
        return read_text(str.__str__(value))
    if type(value) is int:
        return value
    if isinstance(value, list | dict | set | np.ndarray | complex):
        raise TypeError(f"each argument must be a string, a date or a real number, not {value!r}")
    if is_missing(value):
        return None
    if isinstance(value, np.timedelta64):
        return value
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, Number | np.bool_):
        number: Any = value
        return int(number) if math.isfinite(number) and number == int(number) else float(number)
    if isinstance(value, bytes):
        return read_text(value.decode(errors="backslashreplace"))
    return _meaning_in_time(value)


def _meaning_in_time(value: Any) -> Meaning:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    # A pandas Period stands for its start.
    value = getattr(value, "start_time", value)
    if isinstance(value, datetime.datetime):
        return datetime.datetime.combine(value.date(), value.timetz())
    if isinstance(value, datetime.date):
        return datetime.datetime(value.year, value.month, value.day)
    if isinstance(value, datetime.timedelta):
        exact = getattr(value, "to_timedelta64", None)
        return exact() if exact else np.timedelta64(value)
    return value if type(value) is datetime.time else str(value)


def as_float(meant: Meaning) -> float:
    """A number itself; a date, duration or time of day in seconds. A naive date is in UTC."""
    if isinstance(meant, int | float):
        try:
            return float(meant)
        except OverflowError:
            return math.inf
    if isinstance(meant, datetime.datetime):
        aware = meant if meant.tzinfo else meant.replace(tzinfo=datetime.UTC)
        return float((aware - _EPOCH) // _MICROSECOND) / 1e6
    if isinstance(meant, datetime.time):
        return as_float(datetime.datetime.combine(_EPOCH, meant, datetime.UTC))
    return float(meant / _SECOND) if isinstance(meant, np.timedelta64) else math.nan


def hashed(text: str) -> float:
    """The top 52 bits of the text's hash."""
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return float(int.from_bytes(digest, "little") >> 12)


def level_code(meant: Meaning) -> float:
    """A level's code: its own float if it has one, and otherwise a hash of its text.

    No code depends on the other levels, so batches need no shared dictionary.
    """
    if isinstance(meant, str):
        return hashed(meant)
    number = as_float(meant)
    return hashed(str(meant)) if isinstance(meant, int) and number != meant else number + 0.0


def version_1_code(level: Any) -> float:
    """The code that models of format version 1 know a level by."""
    if is_missing(level):
        return math.nan
    if isinstance(level, Number | np.bool_) and abs(level) < WHOLE:  # type: ignore[arg-type]
        return float(level)  # type: ignore[arg-type]
    return hashed(str(level))


def zone_name(zone: Any) -> str:
    """Such as "Europe/Paris", "UTC" or "+05:30", from a `tzinfo` or Arrow's name for one."""
    if isinstance(zone, datetime.tzinfo) and (offset := zone.utcoffset(None)) is not None:
        hours, minutes = divmod(abs(int(offset.total_seconds())) // 60, 60)
        zone = f"{'-' if offset.days < 0 else '+'}{hours:02}:{minutes:02}"
    # dateutil's zones print as the path of their file.
    name = re.sub(r"^tzfile\('(?:.*zoneinfo/)?(.*)'\)$", r"\1", str(zone))
    return "UTC" if name in ("+00:00", "Etc/UTC") else name


def zone_of(name: str) -> datetime.tzinfo | None:
    """The zone of that name, if it is known."""
    try:
        if name == "UTC" or name[0] in "+-":
            return datetime.datetime.strptime(name.replace("UTC", "Z"), "%z").tzinfo
        return zoneinfo.ZoneInfo(name)
    except (LookupError, OSError, ValueError):
        return None
