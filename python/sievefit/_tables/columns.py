"""A table's columns: the reading of each, and the one conversion of any table to floats."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sievefit._tables.containers import Table, as_table
from sievefit._tables.reading import Holds, Kind, Reading
from sievefit._tables.values import Codes, Floats, numbers
from sievefit._tables.vectors import Distinct, is_instance

# Up to this many rows are read value by value, which spares a library's cost for each column.
_FEW_ROWS = 32
# So many rows would hardly all be of new levels by chance.
MANY_ROWS = 50


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:10])) + f" and {len(names) - 10} more" * (len(names) > 10)


def _are_positions(labels: Sequence[Any]) -> bool:
    return all(str(label) == str(k) for k, label in enumerate(labels))


def places_of(wanted: Sequence[str], labels: Sequence[Any], complaint: str) -> list[int]:
    """Where each of `wanted` is among `labels`. The label 2020 is also "2020"."""
    given = list(map(str, labels))
    places = {label: k for k, label in enumerate(given)}
    if absent := [label for label in wanted if label not in places]:
        raise ValueError(f"{complaint} {_listed(absent)} (found: {_listed(given)})")
    if len(places) < len(given):
        counts = Counter(given)
        if repeated := [label for label in dict.fromkeys(wanted) if counts[label] > 1]:
            raise ValueError(f"X has more than one column named {_listed(repeated)}")
    return [places[label] for label in wanted]


@dataclass(frozen=True)
class Columns:
    """The user's columns. The core gets one for each, and then the levels of those read twice."""

    readings: list[Reading]
    labels: list[str] | None
    """The text of each column's label, by which later frames are matched; None for an array."""
    named: bool
    """Whether the labels are all strings, which scikit-learn counts as names."""

    @classmethod
    def of(cls, table: Table) -> Self:
        """The columns of `table`, as if all held numbers."""
        if table.width == 0:
            raise ValueError(
                f"X has 0 feature(s) (shape={(table.rows, 0)}) while a minimum of 1 is required."
            )
        labels, named = None, False
        if table.labels is not None:
            labels = list(map(str, table.labels))
            named = all(isinstance(label, str) for label in table.labels)
            places_of(labels, labels, "")
        unlabelled = labels is None or (not named and _are_positions(labels))
        names = [f"x{k}" for k in range(table.width)] if unlabelled or not labels else labels
        return cls([Reading(name) for name in names], labels, named)

    @cached_property
    def names(self) -> list[str]:
        return [reading.name for reading in self.readings]

    @cached_property
    def kinds(self) -> list[Kind]:
        """The kind of each of the user's columns, as the core reads it."""
        return [reading.kind for reading in self.readings]

    @cached_property
    def sources(self) -> list[int]:
        """For each of the core's columns, the user's column that it comes from."""
        twice = [k for k, reading in enumerate(self.readings) if reading.use == "both"]
        return [*range(len(self.readings)), *twice]

    def described(self) -> list[dict[str, Any]]:
        """The core's columns."""
        kinds = self.kinds + ["category"] * (len(self.sources) - len(self.kinds))
        pairs = zip(self.sources, kinds, strict=True)
        return [{"name": self.names[k], "kind": kind} for k, kind in pairs]

    def with_clocks(self) -> list[dict[str, Any]]:
        """The core's columns, with what a fit needs for their cycles."""
        pairs = zip(self.described(), self.sources, strict=True)
        return [column | {"clock": self.readings[k].clock} for column, k in pairs]

    def index(self, column: Any, where: str) -> int:
        """The position of a column that is given by position, or else by its label."""
        whole = isinstance(column, int | np.integer) and not isinstance(column, bool)
        if whole and 0 <= int(column) < len(self.names):
            return int(column)
        if str(column) in self.names:
            return self.names.index(str(column))
        raise ValueError(f"{where} names column {column!r}, which X does not have")

    def places(self, table: Table, owner: str) -> Sequence[int]:
        """Where each of our columns is in `table`."""
        given, ours = table.labels, self.labels
        if given is not None and ours is not None and given != ours:
            has_names = any(isinstance(label, str) for label in given)
            if set(ours) <= set(map(str, given)):
                by_label = True
            elif self.named:
                by_label = has_names or not _are_positions(given)
            else:
                # The labels 0, 1, 2 and so on say no more than an array does.
                by_label = not (_are_positions(given) or (has_names and _are_positions(ours)))
            if by_label:
                return places_of(ours, given, "X lacks columns seen in fit:")
        if table.width != len(self.readings):
            raise ValueError(
                f"X has {table.width} features, but {owner} is expecting {len(self.readings)} "
                "features as input."
            )
        return range(table.width)

    @cached_property
    def _takes_floats(self) -> bool:
        """Whether floats are already what the core reads, but for empty columns."""
        return all(
            each.use != "both"
            and not (each.verbatim or each.large or each.single_codes)
            and (each.holds in ("number", "anything") or each.version_1)
            for each in self.readings
        )

    @cached_property
    def _empty(self) -> list[int]:
        return [k for k, reading in enumerate(self.readings) if reading.empty]

    @cached_property
    def _takes_cells(self) -> bool:
        """polars drops the nanoseconds of a duration on its way to Python."""
        return all(reading.holds != "duration" for reading in self.readings)

    @cached_property
    def has_levels(self) -> bool:
        return any(reading.use != "value" for reading in self.readings)

    @cached_property
    def _holds_only_numbers(self) -> bool:
        return self._takes_floats and not (self.has_levels or self._empty)

    @cached_property
    def _cell_readers(self) -> list[Any]:
        first = [each.code if each.use == "levels" else each.number for each in self.readings]
        return first + [self.readings[k].code for k in self.sources[len(first) :]]

    def _is_ready(self, block: Any) -> bool:
        """Whether an array of numbers needs no more than a cast."""
        exact = block.dtype.kind == "f" or block.dtype.itemsize < 8 or not self.has_levels
        return (
            exact and self._takes_floats and all(np.isnan(block[:, k]).all() for k in self._empty)
        )

    def matrix(self, X: Any, owner: str, codes: Codes | None = None) -> Floats:
        """`X` as the core's columns: itself where it can be read in place.

        `codes` collects the levels that are not their own codes.
        """
        if type(X) is np.ndarray and X.dtype.kind == "f":
            fits = X.shape[1:] == (len(self.readings),)
            if fits and self._takes_floats and not self._empty:
                return numbers(X, "X")
        elif is_instance(X, "pandas", "Series") and (self.labels or [""])[0] in map(str, X.index):
            X = dict(X.items())
        elif self._holds_only_numbers and is_instance(X, "pandas", "DataFrame"):
            # pandas gives an array of numbers only if every column holds numbers.
            is_ours = len(X) <= _FEW_ROWS and X.columns.tolist() == self.labels
            if is_ours and (array := X.to_numpy()).dtype.kind in "biuf":
                return numbers(array, "X")
        table = as_table(X)
        places = self.places(table, owner)
        is_short = 0 < table.rows <= _FEW_ROWS and self._takes_cells and codes is None
        if is_short and (rows := table.cells()) is not None:
            pairs = [*zip(self._cell_readers, (places[k] for k in self.sources), strict=True)]
            return np.array([[read(row[k]) for read, k in pairs] for row in rows])
        if self._takes_floats and (block := table.block) is not None:
            block = block if isinstance(places, range) else block[:, places]
            if self._is_ready(block):
                return numbers(block, "X")
        return self._by_columns(table, places, codes)

    def _by_columns(self, table: Table, places: Sequence[int], codes: Codes | None) -> Floats:
        matrix = np.empty((table.rows, len(self.sources)), order="F")
        extra = iter(range(len(self.readings), len(self.sources)))
        for k, (reading, place) in enumerate(zip(self.readings, places, strict=True)):
            if reading.empty:
                matrix[:, k] = np.nan
                continue
            vector = table.vector(place, reading.use != "value")
            if reading.use != "levels":
                matrix[:, k] = reading.numbers(vector)
            if reading.use != "value":
                matrix[:, k if reading.use == "levels" else next(extra)] = reading.codes(vector)
                if codes is not None and isinstance(vector, Distinct):
                    codes.update({value: reading.code(value) for value in vector.values})
        return matrix

    def by_column(self, values: ArrayLike) -> NDArray[np.float64]:
        """A share for each of the core's columns, summed for each of the user's."""
        return np.bincount(self.sources, values).astype(np.float64)

    def strangers(self, x: Floats) -> list[int]:
        """The user's columns that have many values in `x`, and not one that the models know."""
        found = []
        for core, k in enumerate(self.sources):
            reading = self.readings[k]
            if not reading.levels or (core == k and reading.use == "both"):
                continue
            if any(code in reading.levels for code in x[:MANY_ROWS, core].tolist()):
                continue
            codes = x[~np.isnan(x[:, core]), core]
            has_values = reading.use == "both" and not np.isnan(x[:, k]).all()
            if len(codes) >= MANY_ROWS and not has_values:
                found += [] if np.isin(codes, list(reading.levels)).any() else [k]
        return found

    def stored(self) -> dict[str, Any]:
        """The columns as plain values. All levels are in two lists, column after column."""
        return {
            "readings": [reading.stored() for reading in self.readings],
            "labels": self.labels,
            "named": self.named,
            "level_counts": [len(reading.levels) for reading in self.readings],
            "level_codes": [code for reading in self.readings for code in reading.levels],
            "level_names": [name for each in self.readings for name in each.levels.values()],
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        expected = cls([], None, False).stored().keys()
        if odd := sorted(stored.keys() ^ expected):
            raise ValueError(f"its columns have unknown or absent keys: {_listed(odd)}")
        counts, labels = [int(count) for count in stored["level_counts"]], stored["labels"]
        codes, names = map(float, stored["level_codes"]), stored["level_names"]
        if sum(counts) != len(names) or (labels is not None and len(labels) != len(counts)):
            raise ValueError("its columns do not match their labels and levels")
        levels = zip(codes, names, strict=True)
        readings = [
            Reading.from_stored(reading, dict(islice(levels, count)))
            for reading, count in zip(stored["readings"], counts, strict=True)
        ]
        return cls(readings, labels, stored["named"])

    @classmethod
    def from_version_1(
        cls, stored: dict[str, Any], level_codes: Sequence[float], level_names: Sequence[str]
    ) -> Self:
        """From `columns`, `level_codes` and `level_names` of a file of format version 1.

        That has one list of levels for all columns, so each category here gets all of them.
        """
        if odd := sorted(stored.keys() ^ {"names", "kinds", "types", "named"}):
            raise ValueError(f"its columns have unknown or absent keys: {_listed(odd)}")
        levels = dict(zip(map(float, level_codes), level_names, strict=True))
        holds: dict[str, Holds] = {"number": "number", "time": "date", "category": "anything"}
        readings = [
            Reading(
                name,
                holds[type_],
                "levels" if kind == "category" else "value",
                period=kind["periodic"] if isinstance(kind, dict) else None,
                version_1=True,
                categorical=type_ == "category",
                levels=levels if kind == "category" else {},
            )
            for name, kind, type_ in zip(
                stored["names"], stored["kinds"], stored["types"], strict=True
            )
        ]
        return cls(readings, list(stored["names"]) if stored["named"] else None, stored["named"])
