"""One column of any library, in one of two forms: floats, or its distinct values."""

import datetime
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sievefit._tables.text import WHOLE
from sievefit._tables.values import Floats, Sort, dense, naive_date_objects, numbers, zone_name

_TICKS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_PLAIN = {float, int, bool, type(None)}
_ARROW_ARRAYS = ("Array", "ChunkedArray")


@dataclass(frozen=True)
class Typed:
    """A column whose type says what it holds, as numbers or seconds. NaN is missing."""

    values: Floats
    sort: Sort = "number"
    zone: str | None = None


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct values, and each row's place among them; -1 is missing."""

    values: list[Any]
    places: NDArray[np.integer[Any]]
    categorical: bool = False
    """Whether its type declares it a category."""

    def spread(self, each: Sequence[float] | Floats) -> Floats:
        """From a float for each distinct value to one for each row."""
        return np.asarray(np.append(each, np.nan)[self.places])


Vector: TypeAlias = Typed | Distinct


def is_instance(value: Any, module: str, *names: str) -> bool:
    """`isinstance` for the classes of a library that need not be installed."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, n) for n in names))


def _loses_identity(floats: Floats) -> bool:
    return bool((np.abs(floats) >= WHOLE).any())


def _of_objects(values: list[Any], exact: bool) -> Vector:
    types = set(map(type, values))
    if types <= _PLAIN and not exact:
        return Typed(np.array(values, dtype=np.float64))
    if not exact and (seconds := naive_date_objects(values, types)) is not None:
        return Typed(seconds, "date")
    # Two times of a repeated hour compare equal, and containers cannot be hashed at all.
    if any(issubclass(each, datetime.datetime) or each.__hash__ is None for each in types):
        return Distinct(values, np.arange(len(values)))
    places = {value: k for k, value in enumerate(dict.fromkeys(values))}
    return Distinct(list(places), np.fromiter(map(places.__getitem__, values), np.intp))


def _of_array(array: NDArray[Any], exact: bool) -> Vector:
    kind = array.dtype.kind
    if kind == "M":
        return Typed(numbers(array, ""), "date")
    if kind == "m":
        return Typed(numbers(array, ""), "duration")
    if kind in "biuf":
        floats = numbers(array, "")
        if not (exact and (kind == "b" or (kind != "f" and _loses_identity(floats)))):
            return Typed(floats)
    return _of_objects(array.tolist(), exact)


def _of_pandas(series: Any, exact: bool) -> Vector:
    pd, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return _of_array(dense(series.to_numpy(), "X"), exact)
    if isinstance(dtype, pd.ArrowDtype):
        return _of_arrow(series.array.__arrow_array__(), exact)
    if isinstance(dtype, pd.PeriodDtype):
        return _of_array(series.dt.to_timestamp().to_numpy(), exact)
    if isinstance(dtype, pd.DatetimeTZDtype):
        seconds = numbers(series.dt.tz_convert(None).to_numpy(), "")
        return Typed(seconds, "date", zone_name(dtype.tz))
    if dtype.kind in "biuf" and not exact:
        return Typed(series.to_numpy(np.float64, na_value=np.nan))
    places, values = series.array.factorize()
    return Distinct(values.tolist(), places, isinstance(dtype, pd.CategoricalDtype))


def _of_polars(series: Any, exact: bool) -> Vector:
    pl, dtype = sys.modules["polars"], series.dtype

    def floats(values: Any) -> Floats:
        return np.asarray(values.cast(pl.Float64).to_numpy())

    if dtype == pl.Datetime or dtype == pl.Date:
        zone = getattr(dtype, "time_zone", None)
        seconds = floats(series.dt.epoch("us")) / 1e6
        return Typed(seconds, "date", zone and zone_name(zone))
    if dtype == pl.Duration:
        return Typed(floats(series.to_physical()) / _TICKS[dtype.time_unit], "duration")
    if dtype == pl.Time:
        return Typed(floats(series.to_physical() // 1000) / 1e6, "clock")
    if dtype.is_float() or ((dtype.is_numeric() or dtype == pl.Boolean) and not exact):
        return Typed(floats(series))
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        text = series.cast(pl.String)
        values = text.drop_nulls().unique()
        places = text.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(-1)
        return Distinct(values.to_list(), places.to_numpy(), dtype != pl.String)
    return _of_objects(series.to_list(), exact)


def _of_arrow(array: Any, exact: bool) -> Vector:
    import pyarrow as pa

    kind, types = array.type, pa.types
    if types.is_dictionary(kind) and isinstance(kind.value_type, pa.BaseExtensionType):
        decoded = pa.chunked_array(array).combine_chunks().dictionary_decode()
        return _of_pandas(decoded.to_pandas().astype("category"), exact)
    if types.is_dictionary(kind):
        vector = _arrow_distinct(array.cast(kind.value_type))
        return replace(vector, categorical=True)
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name == "pandas.period":
        return _of_pandas(array.to_pandas(), exact)
    if types.is_timestamp(kind) or types.is_date(kind):
        zone = getattr(kind, "tz", None)
        seconds = numbers(array.to_numpy(zero_copy_only=False), "")
        return Typed(seconds, "date", zone and zone_name(zone))
    if types.is_duration(kind):
        return _of_array(array.to_numpy(zero_copy_only=False), exact)
    if types.is_time(kind):
        ticks = array.cast(pa.time64("us"), safe=False).cast(pa.int64())
        return Typed(ticks.to_numpy(zero_copy_only=False) / 1e6, "clock")
    is_exact = types.is_integer(kind) or types.is_decimal(kind) or types.is_boolean(kind)
    if types.is_floating(kind) or types.is_null(kind) or (is_exact and not exact):
        return Typed(array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    if types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return _of_objects(array.to_pylist(), exact)
    return _arrow_distinct(array)


def _arrow_distinct(array: Any) -> Distinct:
    import pyarrow as pa
    import pyarrow.compute as pc

    if array.type == pa.string_view() or pa.types.is_null(array.type):
        array = array.cast(pa.large_string())
    values = array.unique().drop_null()
    places = pc.index_in(array, values).fill_null(-1)
    return Distinct(values.to_pylist(), places.to_numpy(zero_copy_only=False))


def vector_of(column: Any, name: str, exact: bool = False) -> Vector:
    """`exact` keeps apart values that floats would not, as levels need."""
    if is_instance(column, "pandas", "Series"):
        return _of_pandas(column, exact)
    if is_instance(column, "pandas", "Index"):
        return _of_pandas(column.to_series(), exact)
    if is_instance(column, "polars", "Series"):
        return _of_polars(column, exact)
    if is_instance(column, "pyarrow", *_ARROW_ARRAYS):
        return _of_arrow(column, exact)
    if isinstance(column, list) and column and isinstance(column[0], datetime.date):
        # NumPy would ask each date whether it is an array.
        return _of_objects(column, exact)
    array = dense(column, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not shape {array.shape}")
    return _of_array(array, exact)


def is_series(column: Any) -> bool:
    """Whether this is one column of a data-frame library."""
    kinds = {"pandas": ("Series", "Index"), "polars": ("Series",), "pyarrow": _ARROW_ARRAYS}
    return any(is_instance(column, module, *names) for module, names in kinds.items())
