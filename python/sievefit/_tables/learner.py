"""From the rows of a fit, and the user's say, to the reading of every column."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from sievefit import _checks
from sievefit._tables.columns import Columns
from sievefit._tables.containers import Table
from sievefit._tables.reading import Reading
from sievefit._tables.tally import Tally, decide, with_levels

Period: TypeAlias = float | datetime.timedelta | np.timedelta64
Periodic: TypeAlias = Mapping[Any, Period | Sequence[Period]] | None


@dataclass(frozen=True)
class Wishes:
    """What an estimator says about its columns."""

    categorical: Iterable[Any] | None = None
    periodic: Periodic = None
    numbers_only: str | None = None
    """Who it is that takes no categories, such as "a literal fit"."""


class ReadingChanged(Exception):
    """All the rows call for another reading than the first batch did, so the fit starts again."""


def count(columns: Columns, table: Table, owner: str) -> list[Tally]:
    """The tally of each column in one table."""
    places, block = columns.places(table, owner), table.block
    has_gap = np.isnan(block[0]) if block is not None and table.rows else None
    tallies = [Tally() for _ in places]
    for tally, reading, k in zip(tallies, columns.readings, places, strict=True):
        if has_gap is not None and not has_gap[k] and reading.use == "value":
            tally.typed["number"] = table.rows
            continue
        try:
            tally.add(table.vector(k, reading.use != "value"))
        except TypeError as error:
            raise TypeError(f"column {reading.name!r}: {error}") from None
    return tallies


def _declared(columns: Columns, categorical: Iterable[Any] | None) -> set[int]:
    if isinstance(categorical, str):
        raise TypeError("categorical_features must be a list of columns, not one name")
    chosen = [] if categorical is None else list(categorical)
    if len(chosen) == len(columns.names) and all(isinstance(k, bool | np.bool_) for k in chosen):
        chosen = np.flatnonzero(chosen).tolist()
    return {columns.index(column, "categorical_features") for column in chosen}


def _periods(columns: Columns, periodic: Periodic) -> dict[int, Any]:
    if not isinstance(periodic, Mapping | None):
        raise TypeError(f"periodic must map columns to periods, not {periodic!r}")
    return {columns.index(column, "periodic"): each for column, each in (periodic or {}).items()}


def _length(reading: Reading, period: Any) -> float:
    """A period in the units of the core's column."""
    name = f"the period of {reading.name!r}"
    if isinstance(period, datetime.timedelta | np.timedelta64):
        if reading.holds == "number" and not reading.empty:
            raise TypeError(f"{name} is a timedelta, but that column holds plain numbers")
        if isinstance(period, np.timedelta64):
            period = np.timedelta64(period).astype("m8[us]") / np.timedelta64(1, "s")
        else:
            period = period.total_seconds()
    return _checks.positive(name, period)


def _with_periods(reading: Reading, stated: Any, raw_reader: str | None) -> Reading:
    """One period wraps a number round a circle. Those of a date, or in a list, add to its trend."""
    is_list = isinstance(stated, list | tuple) or np.ndim(stated) == 1
    periods = tuple(dict.fromkeys(_length(reading, p) for p in (stated if is_list else [stated])))
    if raw_reader is None and (is_list or reading.holds == "date"):
        return replace(reading, cycles=periods)
    if len(periods) != 1:
        raise ValueError(f"{raw_reader} takes one period for {reading.name!r}, not {len(periods)}")
    return replace(reading, period=periods[0])


class Learner:
    """Holds the columns of a fit. They are provisional until all rows have been counted.

    Rows in batches are counted during the fit's first pass, so they cost a pass of their own only
    if the first batch misled.
    """

    def __init__(self, first: Table, wishes: Wishes, owner: str, *, is_all: bool) -> None:
        blank = Columns.of(first)
        self._numbers_only = wishes.numbers_only
        self._declared = _declared(blank, wishes.categorical)
        self._periods = _periods(blank, wishes.periodic)
        for k in self._declared:
            blank.readings[k] = replace(blank.readings[k], use="levels")
        self.columns = blank
        tallies = count(blank, first, owner)
        self.columns = self._decide(tallies, final=is_all)
        self.tallies = tallies if is_all else None

    def _reading(self, k: int, tally: Tally, final: bool) -> Reading:
        name = self.columns.names[k]
        reading = decide(name, tally, k in self._declared, final)
        if reading.use == "levels" and (self._numbers_only or k in self._periods):
            if final and k in self._periods:
                raise ValueError(f"column {name!r} is a category, so it cannot be periodic")
            if final:
                reader = self._numbers_only
                raise ValueError(f"column {name!r} is a category; {reader} takes only numbers")
            reading = Reading(name)
        if reading.use == "both" and self._numbers_only:
            reading = replace(reading, use="value", verbatim=False)
        if k in self._periods:
            reading = _with_periods(reading, self._periods[k], self._numbers_only)
        return reading

    def _decide(self, tallies: list[Tally], final: bool) -> Columns:
        readings = [self._reading(k, tally, final) for k, tally in enumerate(tallies)]
        return replace(self.columns, readings=readings)

    def settle(self, tallies: list[Tally]) -> None:
        """Takes the tallies of all rows. Raises `ReadingChanged` if they were read wrongly."""
        before, self.columns = self.columns, self._decide(tallies, final=True)
        self.tallies = tallies
        for old, new in zip(before.readings, self.columns.readings, strict=True):
            if old != new:
                raise ReadingChanged(new.name)

    def named(self, known: Mapping[int, set[float]]) -> Columns:
        """The columns with the names of their levels, given the known codes of each core column."""
        readings = list(self.columns.readings)
        for column, codes in known.items():
            k = self.columns.sources[column]
            readings[k] = with_levels(readings[k], (self.tallies or [])[k], codes)
        return replace(self.columns, readings=readings)


def known_codes(models: Iterable[Any]) -> dict[int, set[float]]:
    """The codes of the levels that some stored models know, in each of the core's columns."""
    known: dict[int, set[float]] = {}
    for part in (part for model in models for part in model["sum"]["parts"]):
        for each in part["encoder"]["inputs"]:
            if "levels" in each["transform"]:
                codes = np.asarray(each["transform"]["levels"]["codes"]).tolist()
                known.setdefault(each["column"], set()).update(codes)
    return known
