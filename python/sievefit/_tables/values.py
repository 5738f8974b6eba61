"""From one column's values, or a numeric array, to the floats that the core reads."""

import datetime
import hashlib
import math
from collections.abc import Iterable
from numbers import Number
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

Floats: TypeAlias = NDArray[np.floating[Any]]

_EPOCH = np.datetime64(0, "s")
_SECOND = np.timedelta64(1, "s")
# The levels whose codes are remembered. Any more are hashed each time that they occur.
_MOST_LEVELS = 1 << 20
_NATIVE = (np.dtype(np.float64), np.dtype(np.float32))


def dense(values: Any, name: str) -> NDArray[Any]:
    """`values` as an array of any type but complex; a masked entry becomes NaN."""
    if issparse(values):
        raise TypeError(f"Sparse data was passed for {name}; convert it with .toarray()")
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(
            values.astype(float if values.dtype.kind in "biuf" else object), np.nan
        )
    array = np.asarray(values)
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # keeps the numbers in a mixed list as numbers
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}")
    return array


def is_missing(value: Any) -> bool:
    """None, NaN, NaT, or pandas's NA, which alone answers a comparison with itself."""
    return value is None or (differs := value != value) is value or bool(differs)


def _number(value: Any) -> float:
    if type(value) is float:
        return value
    if is_missing(value):
        return math.nan
    if isinstance(value, datetime.datetime):
        return (value if value.tzinfo else value.replace(tzinfo=datetime.UTC)).timestamp()
    if isinstance(value, datetime.date | np.datetime64):
        return float((np.datetime64(value) - _EPOCH) / _SECOND)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(np.timedelta64(value) / _SECOND)
    return float(value)


def numbers(array: NDArray[Any], name: str) -> Floats:
    """An array as native floats, in place if it can be. Dates and durations become seconds."""
    if array.dtype in _NATIVE and array.flags.aligned:
        return array
    if array.dtype.kind == "M":
        array = array - _EPOCH
    if array.dtype.kind == "m":
        return np.asarray(array / _SECOND)
    if array.dtype.kind in "biuf":
        return array.astype(np.float64)
    try:
        return np.array([_number(value) for value in array.flat]).reshape(array.shape)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold numbers: {error}") from None


def series_numbers(series: nw.Series[Any], name: str) -> Floats:
    """A data frame's column as floats, with NaN for null."""
    dtype = series.dtype
    if dtype == nw.Datetime or dtype == nw.Date:
        return series.dt.timestamp("us").cast(nw.Float64).to_numpy() / 1e6
    if dtype.is_numeric() or dtype == nw.Boolean:
        series = series.cast(nw.Float64)
    return numbers(dense(series.to_numpy(), name), name)


def level_code(level: Any) -> float:
    """A category's code: a number is its own, and any other level gets a 52-bit hash of its text.

    No code depends on the other levels, so batches need no shared dictionary.
    """
    if is_missing(level):
        return math.nan
    if isinstance(level, Number | np.bool_) and abs(level) < 2**53:  # type: ignore[arg-type]
        return float(level)  # type: ignore[arg-type]
    digest = hashlib.blake2b(str(level).encode(errors="surrogatepass"), digest_size=8).digest()
    return float(int.from_bytes(digest, "little") >> 12)


class Codes(dict[Any, float]):
    """The code of each level met so far."""

    def __missing__(self, level: Any) -> float:
        code = level_code(level)
        if not math.isnan(code) and len(self) < _MOST_LEVELS:
            self[level] = code
        return code

    def of(self, levels: Iterable[Any]) -> Floats:
        return np.fromiter(map(self.__getitem__, levels), np.float64)

    def of_series(self, series: nw.Series[Any]) -> Floats:
        """As `of`, looking up each distinct level once."""
        if series.implementation.is_pandas():
            places, levels = series.to_native().factorize()
            return np.asarray(np.append(self.of(levels.tolist()), np.nan)[places])
        levels = series.drop_nulls().unique().to_list()
        if not levels or series.dtype not in (nw.String, nw.Categorical, nw.Enum):
            return self.of(series.to_list())
        codes = self.of(levels).tolist()
        return series.replace_strict(
            levels, codes, default=np.nan, return_dtype=nw.Float64
        ).to_numpy()
