"""A table's columns: their names and kinds, and the conversion of any table to a float matrix."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from sievefit import _checks
from sievefit._tables.values import Codes, Floats, dense, is_missing, numbers, series_numbers

Kind = str | dict[str, float]
"""As the core reads it: "number", "time", "category" or {"periodic": period}."""

_FEW_ROWS = 32


def as_frame(table: Any) -> nw.DataFrame[Any] | None:
    if isinstance(table, np.ndarray):
        return None
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def series_of(frame: nw.DataFrame[Any]) -> list[Any]:
    return list(frame.iter_columns())


def _as_table(X: Any) -> NDArray[Any]:
    array = dense(X, "X")
    if array.ndim != 2:
        raise ValueError(
            f"X must have two dimensions, not shape {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it has one column, or X.reshape(1, -1) if it is one row."
        )
    return array


def _array_kind(values: NDArray[Any]) -> Kind:
    if values.dtype.kind == "O":
        if any(isinstance(value, str | bytes) for value in values):
            return "category"
        first = next((value for value in values if not is_missing(value)), None)
        return "time" if isinstance(first, datetime.date | np.datetime64) else "number"
    return {"M": "time", "S": "category", "T": "category", "U": "category"}.get(
        values.dtype.kind, "number"
    )


def _series_kind(series: nw.Series[Any]) -> Kind:
    if series.dtype in (nw.String, nw.Categorical, nw.Enum):
        return "category"
    if series.dtype in (nw.Datetime, nw.Date):
        return "time"
    return "number" if series.dtype.is_numeric() else _array_kind(series.to_numpy())


@dataclass(frozen=True)
class Columns:
    names: list[str]
    kinds: list[Kind]
    types: list[str]
    """The kinds that the values themselves have, before the user's say."""
    named: bool
    """Whether the names are the user's, and so are matched in later frames."""

    @classmethod
    def learn(
        cls,
        X: Any,
        categorical: Iterable[int | str] | None = None,
        periodic: Mapping[int | str, float] | None = None,
    ) -> Self:
        frame = as_frame(X)
        if frame is None:
            kinds = [_array_kind(values) for values in _as_table(X).T]
        else:
            kinds = [_series_kind(series) for series in series_of(frame)]
        if not kinds:
            raise ValueError(
                f"X has 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required."
            )
        given = [] if frame is None else list(frame.columns)
        named = bool(given) and all(isinstance(name, str) for name in given)
        names = given if named else [f"x{k}" for k in range(len(kinds))]
        columns = cls(names, kinds, list(map(str, kinds)), named)

        if isinstance(categorical, str):
            raise TypeError("categorical_features must be a list of columns, not one name")
        chosen: Sequence[Any] = [] if categorical is None else list(categorical)
        if len(chosen) == len(kinds) and all(isinstance(k, bool | np.bool_) for k in chosen):
            chosen = np.flatnonzero(chosen).tolist()
        for column in chosen:
            kinds[columns.index(column, "categorical_features")] = "category"
        if not isinstance(periodic, Mapping | None):
            raise TypeError(f"periodic must map columns to periods, not {periodic!r}")
        for column, period in (periodic or {}).items():
            k = columns.index(column, "periodic")
            if kinds[k] == "category":
                raise ValueError(f"column {column!r} is a category, so it cannot be periodic")
            kinds[k] = {"periodic": _checks.positive(f"the period of {column!r}", period)}
        return columns

    def index(self, column: int | str, where: str) -> int:
        """The position of a column that is given by name or position."""
        if isinstance(column, str) and column in self.names:
            return self.names.index(column)
        whole = isinstance(column, int | np.integer) and not isinstance(column, bool)
        if whole and 0 <= int(column) < len(self.names):
            return int(column)
        raise ValueError(f"{where} names column {column!r}, which X does not have")

    def described(self) -> list[dict[str, Any]]:
        """The columns as the core reads them."""
        pairs = zip(self.names, self.kinds, strict=True)
        return [{"name": name, "kind": kind} for name, kind in pairs]

    def _check_width(self, width: int, owner: str) -> None:
        if width != len(self.names):
            raise ValueError(
                f"X has {width} features, but {owner} is expecting {len(self.names)} features "
                "as input."
            )

    def _places(self, frame: nw.DataFrame[Any], owner: str) -> Sequence[int]:
        """Where each of our columns is in `frame`."""
        given = frame.columns
        if not self.named or given == self.names or not any(isinstance(n, str) for n in given):
            self._check_width(len(given), owner)
            return range(len(given))
        places = {name: k for k, name in enumerate(given)}
        if absent := [name for name in self.names if name not in places]:
            raise ValueError(f"X lacks columns seen in fit: {', '.join(map(repr, absent))}")
        return [places[name] for name in self.names]

    def matrix(self, X: Any, owner: str, codes: Codes | None = None) -> Floats:
        """`X` as floats: itself where it can be read in place. `codes` collects the levels."""
        if type(X) is np.ndarray and X.shape[1:] == (len(self.names),) and X.dtype.kind == "f":
            return numbers(X, "X")
        codes = Codes() if codes is None else codes
        if self._is_short_frame(X):
            table = X.to_numpy()
        elif (frame := as_frame(X)) is not None:
            every = series_of(frame)
            return self._by_columns([every[k] for k in self._places(frame, owner)], codes)
        else:
            table = _as_table(X)
            self._check_width(table.shape[1], owner)
        if table.dtype.kind in "biuf":
            return numbers(table, "X")
        return self._by_columns(list(table.T), codes)

    def _is_short_frame(self, X: Any) -> bool:
        """Whether `X` is a few rows of just our columns, which convert fastest all at once."""
        if "time" in self.types or not (hasattr(X, "to_numpy") and 0 < len(X) <= _FEW_ROWS):
            return False
        return list(getattr(X, "columns", ())) == self.names

    def _by_columns(self, values: list[Any], codes: Codes) -> Floats:
        matrix = np.empty((len(values[0]), len(values)), order="F")
        for k, (column, kind) in enumerate(zip(values, self.kinds, strict=True)):
            is_series = isinstance(column, nw.Series)
            if kind == "category":
                matrix[:, k] = codes.of_series(column) if is_series else codes.of(column.tolist())
            else:
                convert: Any = series_numbers if is_series else numbers
                matrix[:, k] = convert(column, f"column {self.names[k]!r}")
        return matrix

    @property
    def sources(self) -> list[int]:
        """For each of the core's columns, the user's column that it comes from."""
        return list(range(len(self.names)))

    def stored(self) -> dict[str, Any]:
        """The columns as plain values."""
        return {"names": self.names, "kinds": self.kinds, "types": self.types, "named": self.named}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored)

    @classmethod
    def from_version_1(
        cls, stored: dict[str, Any], level_codes: list[float], level_names: list[str]
    ) -> Self:
        """From `columns`, `level_codes` and `level_names` of a file of format version 1."""
        return cls(**stored)
