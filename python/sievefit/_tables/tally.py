"""What a column's values are, counted over any number of batches, and the reading that follows."""

import datetime
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sievefit._tables import text as _text
from sievefit._tables.reading import REMEDIES, SEVERAL_ZONES, Holds, Reading, Use
from sievefit._tables.values import SORTS, Meaning, Sort, meaning, zone_name
from sievefit._tables.vectors import Typed, Vector

# The distinct values of a column that are counted, which bounds memory.
_MOST_VALUES = 1 << 20
# Up to this many distinct numbers or dates in an unknown notation do well enough as levels.
_FEW_NOTATIONS = 16
# The same for amounts with units, which are often a product's sizes.
_FEW_AMOUNTS = 50
# Amounts have few units, whereas codes and addresses end in many ways.
_UNITS = 3


@dataclass
class Tally:
    typed: dict[Sort, int] = field(default_factory=dict)
    """The rows of each sort whose type said so."""
    values: dict[Any, int] = field(default_factory=dict)
    """The rows of every other value."""
    zones: frozenset[str] = frozenset()
    categorical: bool = False

    def add(self, vector: Vector) -> None:
        if isinstance(vector, Typed):
            if rows := len(vector.values) - int(np.count_nonzero(np.isnan(vector.values))):
                self.typed[vector.sort] = self.typed.get(vector.sort, 0) + rows
                self.zones |= set(filter(None, [vector.zone]))
            return
        self.categorical |= vector.categorical
        counts = np.bincount(vector.places + 1, minlength=len(vector.values) + 1)[1:]
        for value, rows in zip(vector.values, counts.tolist(), strict=True):
            if value.__hash__ is None:
                meaning(value)
            self._count(value, rows)

    def _count(self, value: Any, rows: int) -> None:
        if len(self.values) < _MOST_VALUES or value in self.values:
            self.values[value] = self.values.get(value, 0) + rows

    def merge(self, other: "Tally") -> None:
        for sort, rows in other.typed.items():
            self.typed[sort] = self.typed.get(sort, 0) + rows
        for value, rows in other.values.items():
            self._count(value, rows)
        self.zones |= other.zones
        self.categorical |= other.categorical


@dataclass(frozen=True)
class _Census:
    """A tally's values by what they mean."""

    rows: Counter[Sort]
    distinct: Counter[Sort]
    """A typed row counts as a distinct value."""
    texts: dict[str, Meaning]
    """What each unpadded text means."""
    zone: str | None
    large: bool


def _census(tally: Tally) -> _Census:
    rows, distinct = Counter(tally.typed), Counter(tally.typed)
    texts: dict[str, Meaning] = {}
    zones, large = {}, False
    for value, count in tally.values.items():
        if (meant := meaning(value)) is None:
            continue
        sort = SORTS[type(meant)]
        rows[sort] += count
        distinct[sort] += 1
        large |= isinstance(meant, int) and abs(meant) >= _text.WHOLE
        if isinstance(value, str) or sort == "text":
            texts[meant if isinstance(meant, str) else value.strip()] = meant
        if isinstance(meant, datetime.datetime):
            # Few zones serve many values, and not all can be hashed.
            zones[repr(meant.tzinfo)] = meant.tzinfo
    names = tally.zones | {zone_name(zone) for zone in zones.values() if zone}
    zone = SEVERAL_ZONES if len(names) > 1 else next(iter(names), None)
    return _Census(rows, distinct, texts, zone, large)


def _is_verbatim(texts: dict[str, Meaning]) -> bool:
    """Whether one number has two spellings, other than "7" and "7.0"."""
    numerals = {text: meant for text, meant in texts.items() if isinstance(meant, int | float)}
    spellings = Counter(m for text, m in numerals.items() if text.lower() not in _text.FLAGS)
    return any(spellings[m] > 1 and _text.is_odd_spelling(text, m) for text, m in numerals.items())


def _ambiguity(name: str, looks: str, example: str) -> ValueError:
    return ValueError(
        f"column {name!r} has text that looks like {looks}s but does not convert, such as "
        f"{example!r}. {REMEDIES[looks]}; or, if these are levels, name it in "
        "categorical_features or give it a categorical type"
    )


def _converts(name: str, census: _Census, sort: Sort) -> bool:
    """Whether a column's text is mostly values of `sort`. Raises if it only looks so."""
    strays = [text for text, meant in census.texts.items() if isinstance(meant, str)]
    # Only text with a digit can be a number or a date.
    numeric = sorted(text for text in strays if not text.isalpha())
    notations = {text: looks for text in numeric if (looks := _text.resembles(text))}
    units = {text: unit for text in numeric if (unit := _text.unit_of(text))}
    common = dict(Counter(units.values()).most_common(_UNITS))
    amounts = [text for text, unit in units.items() if unit in common and text not in notations]
    converted, rows = census.distinct.total() - census.distinct["text"], census.rows.total()

    def is_many(count: int, few: int) -> bool:
        # In a short table, values that seldom repeat are many, however few.
        return count > min(few, max(rows / 2, 4))

    alike = converted + len(notations) + len(amounts)
    if 2 * alike > converted + len(strays):
        if notations and is_many(alike, _FEW_NOTATIONS):
            example, looks = next(iter(notations.items()))
            raise _ambiguity(name, looks, example)
        if is_many(len(amounts), _FEW_AMOUNTS):
            raise _ambiguity(name, "number", amounts[0])
    most = 2 * census.rows[sort] >= rows or census.distinct[sort] > len(strays)
    return sort != "text" and most and not notations


def decide(name: str, tally: Tally, declared: bool, final: bool) -> Reading:
    """The reading of a column. `declared` makes it a category; `final` says that all is counted."""
    declared |= tally.categorical
    if not tally.values and tally.typed.keys() == {"number"}:
        return Reading(name, use="levels" if declared else "value")
    try:
        census = _census(tally)
    except TypeError as error:
        raise TypeError(f"column {name!r}: {error}") from None
    if not census.rows:
        return Reading(name, use="levels" if declared else "value", empty=final)
    sorts = sorted(census.rows.keys() - {"text"})
    sort: Sort = max(sorts, key=census.rows.__getitem__, default="text")
    use: Use = "value"
    if declared:
        use = "levels"
    elif census.texts:
        try:
            use = "both" if _converts(name, census, sort) else "levels"
        except ValueError:
            if final:
                raise
            use = "levels"
        # Numbers as text may be codes, but dates are only dates.
        is_dates = use == "both" and census.rows.keys() == {"date"}
        if is_dates or all(text.lower() in _text.FLAGS for text in census.texts):
            use = "value"
    holds: Holds = sort
    if use == "levels" and len(census.rows) > 1:
        holds = "anything"
    strays = (text for text, meant in census.texts.items() if isinstance(meant, str))
    is_whole = final and len(tally.values) < _MOST_VALUES
    return Reading(
        name,
        holds,
        use,
        zone=census.zone if holds == "date" else None,
        verbatim=use != "value" and _is_verbatim(census.texts),
        text=bool(census.texts),
        categorical=tally.categorical,
        large=use == "levels" and census.large,
        bare=use == "both" and is_whole and not any(map(_text.unit_of, strays)),
    )


def _spelling(reading: Reading, code: float) -> str:
    """The name of a level that is its own code."""
    if reading.holds == "date":
        instant = np.datetime64(round(code * 1e6), "us")
        if reading.zone:
            return str(np.datetime_as_string(instant, timezone="UTC"))
        return str(np.datetime_as_string(instant, unit="auto"))
    return str(int(code)) if code.is_integer() else repr(code)


def with_levels(reading: Reading, tally: Tally, known: set[float]) -> Reading:
    """The reading with the names of the levels whose codes the models know.

    A level that differs from one of those only in case is named too, so that it stays apart.
    """
    names: dict[float, str] = {}
    for value in tally.values:
        is_number = isinstance(value, float | np.floating)
        if not is_number and (code := reading.code(value)) == code:
            meant = meaning(value)
            name = meant if isinstance(meant, str) else str(value).strip()
            names[code] = min(name, names.get(code, name))
    levels = {code: names.get(code) or _spelling(reading, code) for code in known}
    cases = {name.lower() for name in levels.values()}
    levels |= {code: name for code, name in names.items() if name.lower() in cases}
    return replace(reading, levels=dict(sorted(levels.items())))
