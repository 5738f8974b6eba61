"""How one column is read. It is decided at fit, stored, and applied to all later rows."""

import datetime
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np

from sievefit._tables import text as _text
from sievefit._tables.values import (
    SORTS,
    Floats,
    Meaning,
    as_float,
    level_code,
    meaning,
    naive_dates,
    version_1_code,
    zone_of,
)
from sievefit._tables.vectors import Distinct, Typed, Vector
from sievefit._tables.zones import offsets_of
from sievefit._wording import counted

Kind: TypeAlias = str | dict[str, float]
"""As the core reads it: "number", "time", "category" or {"periodic": period}."""
Holds: TypeAlias = Literal["number", "date", "duration", "clock", "text", "anything"]
Use: TypeAlias = Literal["value", "levels", "both"]

SEVERAL_ZONES = "several"
WORDS = {
    "number": "numbers",
    "date": "dates",
    "duration": "durations",
    "clock": "times of day",
    "text": "text",
    "anything": "levels",
}
REMEDIES = {
    "number": "Convert the column to numbers (read_csv takes thousands= and decimal=)",
    "date": "Convert the column to dates or durations (pandas.to_datetime takes format=)",
}


def loose_key(meant: Meaning) -> str | float:
    """What the spellings of a level share: its lower case, or the number that they spell."""
    return meant.lower() if isinstance(meant, str) else level_code(meant)


@dataclass(frozen=True)
class Reading:
    name: str
    holds: Holds = "number"
    """What its values are. "text" has no level that is a number, and "anything" may."""
    use: Use = "value"
    """What the core gets: the number or seconds, the code of the level, or a column of each."""
    period: float | None = None
    """The length of the circle that its values lie on."""
    cycles: tuple[float, ...] = ()
    """The stated periods that add to its trend."""
    zone: str | None = None
    """The time zone of its dates, and so of later dates that state none. None is for naive dates,
    which later ones must be too; dates with differing zones or offsets give `SEVERAL_ZONES`."""
    verbatim: bool = False
    """Whether it spelt one number in two ways, as "7" and "007", which then are two levels."""
    version_1: bool = False
    """Whether it is from a file of format version 1, which hashed all text as it stood."""

    # The rest changes no float at fit, so readings that differ only there compare equal.
    empty: bool = field(default=False, compare=False)
    """Whether it had no values, so that later ones are ignored."""
    text: bool = field(default=False, compare=False)
    """Whether some of its values came as text."""
    categorical: bool = field(default=False, compare=False)
    """Whether its type declared it a category."""
    large: bool = field(default=False, compare=False)
    """Whether some of its levels are integers too large for floats to tell apart."""
    bare: bool = field(default=False, compare=False)
    """Whether it had stray text but no amount with a unit, so that a later one is a mistake."""
    levels: Mapping[float, str] = field(default_factory=dict, compare=False)
    """The name of each level's code."""

    @property
    def kind(self) -> Kind:
        """Of its first core column."""
        if self.use == "levels":
            return "category"
        if self.period is not None:
            return {"periodic": self.period}
        return "time" if self.holds == "date" else "number"

    @property
    def clock(self) -> dict[str, Any]:
        """The core's `Clock`."""
        return {"periods": list(self.cycles), "zone": offsets_of(self.zone)._asdict()}

    @property
    def refuses_zones(self) -> bool:
        """Nothing says which clock its naive dates kept, so a date with a zone has no place."""
        return self.holds == "date" and self.zone is None and not self.version_1

    @cached_property
    def exact_codes(self) -> dict[str, float]:
        """The code of each known level's name."""
        return {name: code for code, name in self.levels.items()}

    @cached_property
    def loose_codes(self) -> dict[str | float, float]:
        """The code for each `loose_key` that just one known level has."""
        codes: dict[str | float, float] = {}
        for code, name in self.levels.items():
            key = loose_key(self._meaning(name))
            codes[key] = math.nan if key in codes else code
        return {key: code for key, code in codes.items() if not math.isnan(code)}

    @cached_property
    def single_codes(self) -> dict[float, float]:
        """The code of each known fraction that single precision tells from the others, by that."""
        codes: dict[float, float] = {}
        for code in (code for code in self.levels if code % 1 and self.holds != "date"):
            single = float(np.float32(code))
            codes[single] = math.nan if single in codes else code
        return {single: code for single, code in codes.items() if not math.isnan(code)}

    def _float_code(self, number: float) -> float:
        """A float is its own code, unless it is a known level that has changed its precision."""
        if self.large and abs(number) >= _text.WHOLE:
            remedy = "Floats cannot tell its large integers apart; give them as integers or text"
            raise self._refusal(repr(number), remedy)
        if number in self.levels or not self.single_codes or not number % 1 > 0:
            return number + 0.0
        single = float(np.float32(number))
        code = self.single_codes.get(single, number)
        return code if single in (number, code) else number

    def _meaning(self, value: Any) -> Meaning:
        try:
            meant = meaning(value)
        except TypeError as error:
            raise TypeError(f"column {self.name!r}: {error}") from None
        if not isinstance(meant, datetime.datetime):
            return meant
        if meant.tzinfo is not None and self.refuses_zones:
            raise self._zone_refusal(repr(value))
        if meant.tzinfo is None and self.zone:
            if (zone := zone_of(self.zone)) is None:
                raise ValueError(
                    f"column {self.name!r} has dates with time zones ({self.zone}), so it is "
                    f"unclear when {value!r} is; give every date its zone"
                )
            return meant.replace(tzinfo=zone)
        return meant

    def _takes(self, sort: str) -> bool:
        """Whether a value of that sort, which did not come as text, can mean what ours did."""
        return sort == self.holds or self.holds == "anything" or self.version_1

    def _refusal(self, found: str, remedy: str = "") -> ValueError:
        return ValueError(
            f"column {self.name!r} holds {WORDS[self.holds]}, but has {found}. "
            + (remedy or f"Give it as {WORDS[self.holds]}, as in fit")
        )

    def _zone_refusal(self, found: str) -> ValueError:
        return ValueError(
            f"column {self.name!r} had dates without a time zone in fit, but has {found}. Convert "
            "them to the clock that the training dates kept and drop the zone (in pandas, "
            ".dt.tz_convert(zone).dt.tz_localize(None)), or fit on dates with their zone"
        )

    def number(self, value: Any) -> float:
        """One value as a number or in seconds. Stray text is missing, if such text was seen."""
        if self.empty:
            return math.nan
        if type(value) is float and self.holds == "number":
            return value
        meant = self._meaning(value)
        if meant is None:
            return math.nan
        sort = SORTS[type(meant)]
        if sort != "text" and self._takes(sort):
            return as_float(meant)
        if sort == "text" or isinstance(value, str):
            text = str(value).strip()
            if looks := _text.resembles(text):
                raise self._refusal(repr(value), REMEDIES[looks])
            # Such as 20211001, or seconds since 1970.
            if self.holds == "date" and text.isdigit() and text.strip("0") and len(text) >= 8:
                raise self._refusal(repr(value), REMEDIES["date"])
            if self.holds == "number" and self.bare and _text.unit_of(text):
                raise self._refusal(repr(value), "Convert it to a number, without the unit")
            if self.use == "both" or text.lower() in _text.BLANKS:
                return math.nan
        raise self._refusal(repr(value))

    def code(self, value: Any) -> float:
        """The code of one value's level."""
        if self.empty:
            return math.nan
        if self.version_1:
            return version_1_code(value)
        is_text = isinstance(value, str)
        if is_text and (code := self.exact_codes.get(value)) is not None:
            return code
        meant = self._meaning(value)
        if meant is None:
            return math.nan
        if not (is_text or isinstance(meant, str) or self._takes(SORTS[type(meant)])):
            raise self._refusal(repr(value))
        if type(meant) is float and not self.verbatim:
            return self._float_code(meant)
        odd = self.verbatim and is_text and _text.is_odd_spelling(value.strip(), meant)  # type: ignore[arg-type]
        code = level_code(value.strip() if odd else meant)
        if code in self.levels or not (self.verbatim or isinstance(meant, str)):
            return code
        return self.loose_codes.get(loose_key(meant), code)

    def _typed(self, vector: Typed) -> Floats:
        values = vector.values
        if not self._takes(vector.sort) and not np.isnan(values).all():
            raise self._refusal(WORDS[vector.sort])
        if vector.zone and self.refuses_zones and not np.isnan(values).all():
            raise self._zone_refusal(f"dates in {vector.zone}")
        if not (self.zone and vector.sort == "date" and vector.zone is None):
            return values
        # A zone's offset changes only at whole minutes.
        minutes, places = np.unique(np.floor(values / 60) * 60, return_inverse=True)
        clocks = [None if math.isnan(m) else np.datetime64(int(m), "s") for m in minutes.tolist()]
        offsets = np.array([as_float(self._meaning(clock)) for clock in clocks]) - minutes
        return np.asarray((np.rint(values * 1e6) + offsets[places] * 1e6) / 1e6)

    def numbers(self, vector: Vector) -> Floats:
        """`number` for each row."""
        if isinstance(vector, Typed):
            return self._typed(vector)
        if self.refuses_zones and (seconds := naive_dates(vector.values)) is not None:
            return vector.spread(seconds)
        return vector.spread([self.number(value) for value in vector.values])

    def codes(self, vector: Vector) -> Floats:
        """`code` for each row."""
        if isinstance(vector, Typed):
            if not (self.verbatim or self.large or self.single_codes):
                return self._typed(vector)
            values, places = np.unique(self._typed(vector), return_inverse=True)
            vector = Distinct(values.tolist(), places)
        return vector.spread([self.code(value) for value in vector.values])

    def description(self) -> str:
        """For people, such as "dates (Europe/Paris), and as 3 levels"."""
        if self.empty:
            return "ignored, as it was empty"
        levels = counted(len(self.levels), "level")
        if self.use == "levels":
            return levels
        notes = [self.zone] if self.zone else []
        notes += [f"period {each:g}" for each in (self.period, *self.cycles) if each is not None]
        words = WORDS[self.holds] + (f" ({', '.join(notes)})" if notes else "")
        words += " from text" * self.text
        return f"{words}, and {levels}" if self.use == "both" and self.levels else words

    def stored(self) -> dict[str, Any]:
        """The fields that differ from their defaults, but for `levels`."""
        given = ((each, getattr(self, each.name)) for each in fields(self) if each.name != "levels")
        return {each.name: value for each, value in given if value != each.default}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], levels: Mapping[float, str]) -> Self:
        stored = {**stored, "cycles": tuple(stored.get("cycles", ()))}
        reading = cls(**stored, levels=levels)
        if reading.holds not in get_args(Holds) or reading.use not in get_args(Use):
            raise ValueError(f"column {reading.name!r} has an unknown reading")
        return reading
